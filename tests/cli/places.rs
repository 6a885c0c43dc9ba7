//! Every spelling of a place gives the place that it means.

use crate::harness::{Folder, Outcome};

/// `at` is at 52.5 N, 10.25 W. The square around it has a hole around `hole`, and `swapped` is `at` misread.
const PROBES: &str =
    r#"{"n":"at","p":[-10.25,52.5]} {"n":"hole","p":[-10.75,52.75]} {"n":"swapped","p":[52.5,-10.25]}"#;
const SQUARE: [[f64; 2]; 5] = [[-11.0, 52.0], [-10.0, 52.0], [-10.0, 53.0], [-11.0, 53.0], [-11.0, 52.0]];
const HOLE: [[f64; 2]; 5] = [[-10.8, 52.7], [-10.7, 52.7], [-10.7, 52.8], [-10.8, 52.8], [-10.8, 52.7]];
const AT: &str = r#"{"n":"at"}"#;
const AT_AND_HOLE: &str = r#"{"n":"at"} {"n":"hole"}"#;

/// The ring's corners by a pattern in which `$x` and `$y` stand for the longitude and latitude.
fn corners(ring: [[f64; 2]; 5], pattern: &str, between: &str) -> String {
    ring.map(|[x, y]| pattern.replace("$x", &x.to_string()).replace("$y", &y.to_string())).join(between)
}

fn near(name: &str, content: &str, options: &str) -> Outcome {
    let folder = Folder::with(&[(name, content), ("probes", PROBES)]);
    folder.run(&format!("docjoin join {name} probes --right-place p --near 1m --select right.n {options}"))
}

/// The place at `path` finds these probes: by `--place`, and by a function however that is run.
#[track_caller]
fn finds(name: &str, content: &str, record: &str, path: &str, rows: &str) {
    let folder = Folder::with(&[(name, content), ("probes", PROBES)]);
    let join = format!("docjoin join {name} probes --left-record {record} --select right.n");
    let left = if path == "." { "left".into() } else { format!("left.{path}") };
    let inputs = format!(
        "CREATE STREAM l WITH (source = '{name}', record = '{record}'); CREATE STREAM r WITH (source = 'probes')"
    );
    let script =
        format!("{inputs}; SELECT r.n FROM l JOIN r ON 1 = 1 WHERE distance(l.{path}, r.p) + 0 < 1 ORDER BY r.n");
    let mut jobs = vec![
        format!("{join} --left-place {path} --right-place p --near 1m"),
        format!("{join} --where 'distance({left}, right.p) <= 1'"),
        format!("{join} --where 'distance({left}, right.p) + 0 < 1'"),
    ];
    jobs.extend((path != ".").then(|| format!(r#"docjoin run -e "{script}""#)));
    for job in jobs {
        let outcome = folder.run(&job);
        let found = outcome.stdout.lines().collect::<Vec<_>>().join(" ");
        assert_eq!((outcome.status, found.as_str()), (0, rows), "{job}\n{content}\n{}", outcome.stderr);
    }
}

#[test]
fn a_point_in_one_value() {
    let texts = [
        "geo:52.5,-10.25",
        "GEO:52.5,-10.25,120;crs=wgs84;u=35",
        "geo:0,0?q=52.5,-10.25(Pier)",
        "52.5°, -10.25°",
        "52.5° −10.25°",
        "52.5N 10.25W",
        "10.25 W, 52.5 N",
        "52,5° N, 10,25° W",
        r#"52°30'00"N 10°15'00"W"#,
        "52° 30′ 0″ N, 10° 15′ 0″ W",
        "52º30'0''N;10º15'0''W",
        "N 52° 30.000 W 010° 15.000",
        "52°30' -10°15'",
        "52 30 00 N 10 15 00 W",
        "52:30:00N 10:15:00W",
        "52-30-00.0N 010-15-00.0W",
        "52d30m0sN 10d15m0sW",
        "52 deg 30' 0.00\" N, 10 deg 15' 0.00\" W",
        "523000N0101500W",
        "5230.00N/01015.00W",
        "52.5,349.75",
        "SRID=4269;POINT(-10.25 52.5)",
        "SRID=4979;POINT(-10.25 52.5 7)",
        "srid=0;MULTIPOINT(-10.25 52.5 7 8)",
        "POINT ZM (-10.25 52.5 7 8)",
        "POINTM(349.75 52.5 7)",
        "<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(52.5 -10.25)",
    ];
    let objects = [
        r#"{"lat":"52°30'N","lon":"10°15'W"}"#,
        r#"{"lat":52.5,"lon":349.75}"#,
        r#"{"x":-10.25,"y":52.5,"spatialReference":{"wkid":4326}}"#,
        r#"{"points":[[-10.25,52.5,3]],"spatialReference":{"wkid":104199,"latestWkid":4258.0}}"#,
        r#"{"x":-10.25,"y":52.5,"spatialReference":{"wkt":"GEOGCS[\"GCS_WGS_1984\",UNIT[\"Degree\",0.01745]]"}}"#,
        r#"{"type":"Point","coordinates":[-10.25,52.5],"crs":{"properties":{"name":"urn:ogc:def:crs:EPSG::4326"}}}"#,
    ];
    for value in texts.map(|text| serde_json::json!(text).to_string()).into_iter().chain(objects.map(String::from)) {
        let outcome = near("a", &format!(r#"{{"crs":"KGX","g":{value}}}"#), "--left-place g");
        assert_eq!((outcome.stdout.trim(), outcome.stderr.as_str()), (AT, ""), "{value}");
    }
}

#[test]
fn a_point_in_two_fields() {
    for row in ["52.5N;10.25W", "10.25W;52.5N", "52°30′;-10°15′", "N52 30;W10 15", "52:30:00;-10:15:00", "52.5;349.75"]
    {
        near("a.csv", &format!("a;b\n{row}\n"), "--left-place a,b").gives(0, AT);
    }
    let below_one = Folder::with(&[("a.csv", "a;b\n0°30'S;-0°15'\n")]);
    below_one.run("docjoin filter a.csv --select 'point(a, b) AS p'").gives(0, r#"{"p":[-0.25,-0.5]}"#);
}

#[test]
fn what_only_resembles_a_place_finds_nothing() {
    let texts = [
        "52N 10S",
        "-52.5N 10.25W",
        "52°75'N 10°15'W",
        "geo:52.5",
        "geo:0,0?q=Pier",
        "0101000000000000008024",
        "N1 W",
        "1°°",
    ];
    for text in texts {
        let outcome = near("a", &format!(r#"{{"g":"{text}"}}"#), "--left-place g");
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains("unreadable"), "{text}: {}", outcome.stderr);
    }
}

/// A geometry's WKB, given what follows its head as counts (`Err`) and coordinates (`Ok`).
fn wkb(is_big_endian: bool, kind: u32, rest: &[Result<f64, u32>]) -> String {
    let hex = |mut bytes: Vec<u8>| {
        if is_big_endian {
            bytes.reverse();
        }
        bytes.iter().map(|byte| format!("{byte:02X}")).collect::<String>()
    };
    let part = |part: &Result<f64, u32>| part.map_or_else(|n| n.to_le_bytes().into(), |x| x.to_le_bytes().into());
    format!("0{}", u8::from(!is_big_endian))
        + &[&[Err(kind)], rest].concat().iter().map(part).map(hex).collect::<String>()
}

#[test]
fn hex_wkb_in_either_byte_order() {
    const SRID: u32 = 0x2000_0000;
    for big in [false, true] {
        let ring =
            |ring: [[f64; 2]; 5]| [Err(5)].into_iter().chain(ring.into_iter().flat_map(|[x, y]| [x, y, 9.0].map(Ok)));
        let rings: Vec<_> = [Err(2)].into_iter().chain(ring(SQUARE)).chain(ring(HOLE)).collect();
        let point = wkb(!big, 1, &[Ok(-10.25), Ok(52.5)]);
        let empty = wkb(big, 1, &[Ok(f64::NAN), Ok(f64::NAN)]);
        for hex in [
            format!("\\x{}", point.to_lowercase()),
            wkb(big, 1 | SRID | 0xc000_0000, &[Err(4326), Ok(-10.25), Ok(52.5), Ok(1.0), Ok(2.0)]),
            wkb(big, 3001, &[Ok(-10.25), Ok(52.5), Ok(1.0), Ok(2.0)]),
            wkb(big, 4 | SRID, &[Err(4258), Err(2)]) + &empty + &point,
            wkb(big, 2003, &rings),
            wkb(big, 0x8000_0006, &[Err(1)]) + &wkb(big, 0x8000_0003, &rings),
        ] {
            near("a.csv", &format!("n,g\n1,{hex}\n"), "--left-place g").gives(0, AT);
        }
        let projected = wkb(big, 1 | SRID, &[Err(25832), Ok(-10.25), Ok(52.5)]);
        near("a.csv", &format!("n,g\n1,{projected}\n"), "--left-place g").gives(1, "").says("EPSG:25832");
        near("a.csv", &format!("n,g\n1,{}\n", wkb(big, 3, &[Err(u32::MAX)])), "--left-place g").says("cut short");
    }
}

#[test]
fn kml_by_its_placemark_its_geometry_or_its_coordinates() {
    let ring =
        |ring| format!("<LinearRing><coordinates>\n{}\n</coordinates></LinearRing>", corners(ring, "$x,$y,0", "\n"));
    let (outer, inner) = (ring(SQUARE), ring(HOLE));
    let polygon = format!(
        "<Polygon><outerBoundaryIs>{outer}</outerBoundaryIs><innerBoundaryIs>{inner}</innerBoundaryIs></Polygon>"
    );
    let point = |at: &str| format!("<Point id='p'><extrude>1</extrude><coordinates>{at}</coordinates></Point>");
    let several = format!("<MultiGeometry>{polygon}{}{}</MultiGeometry>", point("0,0"), point("-10.75,52.75"));
    let track = "<gx:Track><when>2026</when><gx:coord>0 0 1</gx:coord><gx:coord>-10.25 52.5 1</gx:coord></gx:Track>";
    for (geometry, paths, rows) in [
        (point("-10.25,52.5,0"), &[".", "Point", "Point.coordinates"][..], AT),
        (point("-10.25, 52.5"), &["Point.coordinates"], AT),
        (polygon.clone(), &[".", "Polygon"], AT),
        (polygon.clone(), &["Polygon.outerBoundaryIs.LinearRing.coordinates"], AT_AND_HOLE),
        (several.clone(), &[".", "MultiGeometry"], AT_AND_HOLE),
        (several.clone(), &["MultiGeometry.Point.coordinates"], r#"{"n":"hole"}"#),
        (track.into(), &[".", "Track", "Track.coord"], AT),
    ] {
        let view = "<LookAt><longitude>52.5</longitude><latitude>-10.25</latitude><range>9</range></LookAt>";
        let kml = format!("<kml><Document>{view}<Placemark><name>a</name>{geometry}</Placemark></Document></kml>");
        for path in paths {
            finds("a.kml", &kml, "Placemark", path, rows);
        }
        // The records are found unaided.
        near("a.kml", &kml, &format!("--left-place {}", paths[0])).gives(0, rows);
    }
    let kml = format!("<kml><Placemark>{}</Placemark></kml>", point("-10.25,52.5"));
    near("a.kml", &kml, "--left-place coordinates").gives(0, AT);
    let keep = "docjoin filter a.kml --keep 'distance(Point.coordinates, point(52.5, -10.25)) < 1' | wc -l";
    Folder::with(&[("a.kml", &kml)]).run(keep).gives(0, "1");
    near("a.xml", "<site><coordinates>52.5,-10.25</coordinates></site>", "--left-place coordinates").gives(0, AT);
}

fn gml(extent: &str, geometry: &str) -> String {
    let feature = format!("<x:site><x:name>a</x:name><x:geom>{geometry}</x:geom></x:site>");
    format!("<wfs:FeatureCollection>{extent}<gml:featureMember>{feature}</gml:featureMember></wfs:FeatureCollection>")
}

#[test]
fn gml_takes_its_axis_order_from_the_nearest_srs_name() {
    for (name, at) in [
        ("urn:ogc:def:crs:EPSG::4326", "52.5 -10.25"),
        ("urn:x-ogc:def:crs:EPSG:6.6:4269", "52.5 -10.25"),
        ("http://www.opengis.net/def/crs/EPSG/0/4979", "52.5 -10.25 3"),
        ("urn:ogc:def:crs,crs:EPSG::4258,crs:EPSG::5783", "52.5 -10.25 3"),
        ("EPSG:4326", "-10.25 52.5"),
        ("http://www.opengis.net/gml/srs/epsg.xml#4326", "-10.25 52.5"),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", "-10.25 52.5"),
        ("CRS:84", "-10.25 52.5"),
    ] {
        let point = |attribute: &str| format!("<gml:Point {attribute}><gml:pos>{at}</gml:pos></gml:Point>");
        let declared = format!("srsName='{name}'");
        let corners = "<gml:lowerCorner>-60 -60</gml:lowerCorner><gml:upperCorner>60 60</gml:upperCorner>";
        let extent = format!("<gml:boundedBy><gml:Envelope {declared}>{corners}</gml:Envelope></gml:boundedBy>");
        for file in [gml("", &point(&declared)), gml(&extent, &point(""))] {
            [".", "geom", "geom.Point", "geom.Point.pos"]
                .iter()
                .for_each(|path| finds("a.gml", &file, "site", path, AT));
            near("a.gml", &file, "--left-place .").gives(0, AT);
            near("a.gml", &file, "--left-place pos").gives(0, AT);
        }
        let several =
            format!("<gml:MultiPoint {declared}><gml:pointMember>{}</gml:pointMember></gml:MultiPoint>", point(""));
        for path in ["geom", "geom.MultiPoint.pointMember.Point.pos"] {
            finds("a.gml", &gml("", &several), "site", path, AT);
        }
    }
}

#[test]
fn gml_areas_in_any_dimension() {
    let list = |attribute: &'static str, pattern: &'static str| {
        move |ring| format!("<gml:posList {attribute}>{}</gml:posList>", corners(ring, pattern, " "))
    };
    let spellings: [(&str, &dyn Fn(_) -> String); 8] = [
        ("", &list("", "$y $x")),
        ("", &list("", "$y $x 4")),
        ("", &list("srsDimension='3'", "$y $x 4")),
        ("srsName='CRS:84' srsDimension='3'", &list("", "$x $y 4")),
        ("", &|ring| corners(ring, "<gml:pos>$y $x</gml:pos>", "")),
        ("", &|ring| corners(ring, "<gml:coord><gml:X>$x</gml:X><gml:Y>$y</gml:Y></gml:coord>", "")),
        ("srsName='EPSG:4326'", &|ring| format!("<gml:coordinates>{}</gml:coordinates>", corners(ring, "$x,$y", " "))),
        ("", &|ring| {
            let tuples = corners(ring, "$x $y", ";").replace('.', ",");
            format!("<gml:coordinates decimal=',' cs=' ' ts=';'>{tuples}</gml:coordinates>")
        }),
    ];
    let within = |names: &str, inner: String| {
        names.rsplit(' ').fold(inner, |inner, name| format!("<gml:{name}>{inner}</gml:{name}>"))
    };
    for (attributes, spell) in spellings {
        let rings = |outer, inner| within(outer, spell(SQUARE)) + &within(inner, spell(HOLE));
        let usual = || rings("exterior LinearRing", "interior LinearRing");
        for (element, content) in [
            ("Polygon", rings("outerBoundaryIs LinearRing", "innerBoundaryIs LinearRing")),
            ("Polygon", rings("exterior Ring curveMember Curve segments LineStringSegment", "interior LinearRing")),
            ("MultiSurface", within("surfaceMember Polygon", usual())),
            ("MultiSurface", within("surfaceMembers Surface patches PolygonPatch", usual())),
        ] {
            let file = gml("", &format!("<gml:{element} {attributes}>{content}</gml:{element}>"));
            near("a.gml", &file, "--left-place geom").gives(0, AT);
        }
    }
    let polygon = format!(
        "<gml:Polygon srsName='CRS:84'>{}</gml:Polygon>",
        within("exterior LinearRing", list("", "$x $y")(SQUARE))
    );
    finds("a.gml", &gml("", &polygon), "site", "geom.Polygon.exterior.LinearRing.posList", AT_AND_HOLE);
    let envelope =
        within("Envelope", within("lowerCorner", "52 -170".into()) + &within("upperCorner", "53 170".into()));
    finds("a.gml", &gml("", &envelope), "site", "geom", AT_AND_HOLE);
}

#[test]
fn georss_in_its_simple_and_its_gml_form() {
    for (name, content, rows) in [
        ("point", "52.5 -10.25".into(), AT),
        ("circle", "52.501 -10.25 200".into(), AT),
        ("box", "52 170 53 -10.5".into(), r#"{"n":"hole"}"#),
        ("polygon", corners(SQUARE, "$y $x", " "), AT_AND_HOLE),
        ("where", "<gml:Point><gml:pos>52.5 -10.25</gml:pos></gml:Point>".into(), AT),
    ] {
        let feed = format!("<feed><entry><title>a</title><georss:{name}>{content}</georss:{name}></entry></feed>");
        finds("a.atom", &feed, "entry", ".", rows);
        near("a.atom", &feed, &format!(r#"--left-place '"{name}"'"#)).gives(0, rows);
    }
}

fn esri(wkid: u32, geometry: &str) -> String {
    let feature = format!(r#"{{"attributes":{{"lat":52.5,"lon":-10.25}},"geometry":{geometry}}}"#);
    format!(r#"{{"geometryType":"any","spatialReference":{{"wkid":{wkid}}},"features":[{feature},{feature}]}}"#)
}

#[test]
fn esri_features_take_the_spatial_reference_of_their_envelope() {
    let rings = format!(r#"{{"rings":[[{}],[{}]]}}"#, corners(SQUARE, "[$x,$y]", ","), corners(HOLE, "[$x,$y]", ","));
    for geometry in [r#"{"x":-10.25,"y":52.5}"#, &rings] {
        let twice = format!("{AT} {AT}");
        finds("a.json", &esri(4326, geometry), "features", "geometry", &twice);
        near("a.json", &esri(4326, geometry), "--left-place geometry").gives(0, &twice);
    }
}

#[test]
fn a_projection_is_rejected_by_name_unless_the_job_is_planar() {
    let crs = r#"{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::27700"}}"#;
    let feature = r#"{"type":"Feature","geometry":{"type":"Point","coordinates":[-10.25,52.5]}}"#;
    let collection = format!(r#"{{"type":"FeatureCollection","crs":{crs},"features":[{feature}]}}"#);
    let point = gml("", "<gml:Point srsName='EPSG:28992'><gml:pos>-10.25 52.5</gml:pos></gml:Point>");
    let service = esri(102_100, r#"{"x":-10.25,"y":52.5}"#);
    for (content, path, name) in [
        (r#"{"g":"SRID=3857;POINT(-10.25 52.5)"}"#, "g", "EPSG:3857"),
        (r#"{"g":"geo:-10.25,52.5;crs=Moon-2011"}"#, "g", "Moon-2011"),
        (r#"{"g":{"x":-10.25,"y":52.5,"spatialReference":{"wkid":4807}}}"#, "g", "EPSG:4807"),
        (&collection, "geometry", "EPSG:27700"),
        (&collection, "geometry.coordinates", "EPSG:27700"),
        (&point, "geom", "EPSG:28992"),
        (&point, "geom.Point.pos", "EPSG:28992"),
        (&service, "geometry", "102100"),
    ] {
        near("a", content, &format!("--left-place {path}")).gives(1, "").says(name).says("add --planar");
        assert!(near("a", content, &format!("--left-place {path} --planar")).stdout.starts_with(AT), "{content}");
        let folder = Folder::with(&[("a", content)]);
        folder.run(&format!("docjoin filter a --keep 'distance({path}, point(0, 0)) > 0'")).gives(1, "").says(name);
        let script = format!("CREATE STREAM s WITH (source = 'a'); SELECT distance({path}, point(0, 0)) FROM s");
        folder.run(&format!(r#"docjoin run -e "{script}""#)).gives(1, "").says(name).says("planar = 'true'");
    }
    near("a", &collection, "--left-place .").gives(1, "").says("27700");
    near("a", &service, "--left-place geometry.y,geometry.x").gives(1, "").says("102100");
    // The declaration is about the geometry, and not about fields that are degrees by their names.
    near("a", &service, "--left-place attributes.lat,attributes.lon").gives(0, &format!("{AT} {AT}"));
}

#[test]
fn areas_across_the_antimeridian_and_round_a_pole() {
    let points = "n,lat,lon\ndate,-17,180\neast,-17,178\nwest,-17,181.5\nhole,-18.5,-179.5\nfar,-17,28\nice,-80,28\npole,-90,0\n";
    let hole = "(179 -18.8, -179 -18.8, -179 -18.2, 179 -18.2, 179 -18.8)";
    let cap = "(0 -70, 120 -70, -120 -70, 0 -70)";
    for (rings, names) in [
        (format!("(177 -19, -178 -19, -178 -16, 177 -16, 177 -19), {hole}"), "date east west"),
        (format!("(182 -19, 177 -19, 177 -16, 182 -16, 182 -19), {hole}"), "date east west"),
        ("(177 -19, -180 -19, -180 -16, 177 -16, 177 -19)".into(), "date east"),
        ("(350 -19, 30 -19, 30 -16, 350 -16, 350 -19)".into(), "far"),
        ("(-180 -18, 180 -18, 180 0, -180 0, -180 -18)".into(), "date east west far"),
        ("(0 -18, 360 -18, 360 0, 0 0, 0 -18)".into(), "date east west far"),
        ("(-180 -70, 0 -70, 180 -70, 180 -90, -180 -90, -180 -70)".into(), "ice pole"),
        (cap.into(), "ice pole"),
        (format!("{cap}, (0 -85, -120 -85, 120 -85, 0 -85)"), "ice"),
    ] {
        let folder = Folder::with(&[("p.csv", points), ("z", &format!(r#"{{"g":"POLYGON({rings})"}}"#))]);
        for condition in ["--inside", "--near 10km", "--where 'inside(point(left.lat, left.lon), right.g)'"] {
            let job = format!("docjoin enrich p.csv z --type inner --left-place lat,lon --right-place g {condition}");
            folder.run(&format!("{job} --select left.n --to csv")).gives(0, &format!("n {names}"));
        }
    }
}

/// It passes `at` between its positions, and goes round `hole` without holding it.
const ROUTE: [[f64; 2]; 5] = [[-11.0, 52.5], [-10.0, 52.5], [-10.0, 53.0], [-11.0, 53.0], [-11.0, 52.5]];

#[test]
fn a_line_in_json_or_in_text() {
    let (json, wkt) = (format!("[{}]", corners(ROUTE, "[$x,$y]", ",")), corners(ROUTE, "$x $y", ", "));
    let hex: String = ROUTE.as_flattened().iter().map(|side| format!("{:016X}", side.to_bits().swap_bytes())).collect();
    let line = format!(r#"{{"type":"LineString","coordinates":{json}}}"#);
    for value in [
        format!(r#"{{"type":"Feature","geometry":{line}}}"#),
        format!(r#"{{"type":"GeometryCollection","geometries":[{line},{{"type":"Point","coordinates":[0,0]}}]}}"#),
        format!(
            r#"{{"type":"MultiLineString","coordinates":[[[52,-10.25],[52.4,-10.25]],{json},[[53,-10.25],[54,-10.25]]]}}"#
        ),
        format!(r#"{{"paths":[{json}]}}"#),
        format!(r#""LINESTRING({wkt})""#),
        format!(r#""SRID=4326;MULTILINESTRING(({}))""#, corners(ROUTE, "$x $y 7", ",")),
        format!(r#""0102000020E610000005000000{hex}""#),
        format!(r#""010500000001000000010200000005000000{hex}""#),
        line.clone(),
    ] {
        let content = format!(r#"{{"features":[{{"g":{value}}}]}}"#);
        finds("a.json", &content, "features", "g", AT);
    }
    let collection = format!(r#"{{"type":"FeatureCollection","features":[{{"type":"Feature","geometry":{line}}}]}}"#);
    near("a.geojson", &collection, "--left-place .").gives(0, AT);
    near("a", r#"{"g":{"type":"LineString","coordinates":[1,2]}}"#, "--left-place g").gives(1, "").says("[lon, lat]");
    near("a", r#"{"g":"LINESTRING(-10.25 52.5, 0 95)"}"#, "--left-place g").gives(0, "").says("counts as missing");
}

#[test]
fn a_line_in_kml_gml_or_georss() {
    let line = format!("<LineString><coordinates>{}</coordinates></LineString>", corners(ROUTE, "$x,$y,0", "\n"));
    let track = format!("<gx:Track><when>2026</when>{}</gx:Track>", corners(ROUTE, "<gx:coord>$x $y 1</gx:coord>", ""));
    for (geometry, paths) in [
        (line.clone(), &[".", "LineString", "LineString.coordinates"][..]),
        (format!("<MultiGeometry>{line}{line}</MultiGeometry>"), &[".", "MultiGeometry.LineString.coordinates"]),
        (track.clone(), &[".", "Track.coord"]),
        (format!("<gx:MultiTrack>{track}</gx:MultiTrack>"), &["."]),
    ] {
        let kml = format!("<kml><Placemark><name>a</name>{geometry}</Placemark></kml>");
        paths.iter().for_each(|path| finds("a.kml", &kml, "Placemark", path, AT));
        near("a.kml", &kml, "--left-place .").gives(0, AT);
    }
    let list = |pattern| format!("<gml:posList>{}</gml:posList>", corners(ROUTE, pattern, " "));
    // If these were joined, the gap between them would pass `swapped`.
    let apart = ["-10.25 52 -10.25 52.4", "-10.25 53 -10.25 54"]
        .map(|numbers| format!("<gml:LineString><gml:posList>{numbers}</gml:posList></gml:LineString>"));
    let curve =
        format!("<gml:segments><gml:LineStringSegment>{}</gml:LineStringSegment></gml:segments>", list("$y $x"));
    let members = format!("{}<gml:Curve>{curve}</gml:Curve>", apart.concat());
    for (element, attributes, content) in [
        ("LineString", "", list("$y $x")),
        ("LineString", "srsName='EPSG:4326' srsDimension='3'", list("$x $y 9")),
        ("LineString", "srsName='urn:ogc:def:crs:EPSG::4326'", corners(ROUTE, "<gml:pos>$y $x</gml:pos>", "")),
        ("LineString", "", format!("<gml:coordinates>{}</gml:coordinates>", corners(ROUTE, "$x,$y", " "))),
        ("Curve", "", curve.clone()),
        ("MultiCurve", "", format!("<gml:curveMembers>{members}</gml:curveMembers>")),
        (
            "MultiLineString",
            "srsName='CRS:84'",
            format!("<gml:lineStringMember><gml:LineString>{}</gml:LineString></gml:lineStringMember>", list("$x $y")),
        ),
    ] {
        let file = gml("", &format!("<gml:{element} {attributes}>{content}</gml:{element}>"));
        finds("a.gml", &file, "site", "geom", AT);
        near("a.gml", &file, "--left-place .").gives(0, AT);
    }
    let projected = gml("", &format!("<gml:LineString srsName='EPSG:28992'>{}</gml:LineString>", list("$x $y")));
    near("a.gml", &projected, "--left-place geom").gives(1, "").says("EPSG:28992");
    // On a floor plan, `hole` is within the metre too.
    near("a.gml", &projected, "--left-place geom --planar").gives(0, AT_AND_HOLE);
    let feed = format!("<feed><entry><georss:line>{}</georss:line></entry></feed>", corners(ROUTE, "$y $x", " "));
    finds("a.atom", &feed, "entry", ".", AT);
}

#[test]
fn a_list_may_start_with_hex_that_has_only_digits() {
    let pole = "010100000000000000000000000000000000805640";
    let folder = Folder::with(&[("a", &format!(r#"{{"p":["{pole}","10,20"]}}"#))]);
    folder.run("docjoin filter a --select 'distance(p, point(90, 0)) < 1 AS at'").gives(0, r#"{"at":true}"#);
}
