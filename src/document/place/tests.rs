//! A place that is written as GeoJSON shows how it was read.

use super::{Context, PlaceReader};
use crate::document::Value;
use crate::document::geometry::{Place, Space};

fn written(text: &str, space: Space) -> String {
    let (mut reader, mut out) = (PlaceReader::new(space), Vec::new());
    reader.read(Value::text(text), || Context::NONE).unwrap().0.write_geojson(space, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn each_kind_of_place_is_written_as_geojson() {
    for (text, kind, coordinates) in [
        ("52.5,13.4", "Point", "[13.4,52.5]"),
        ("MULTIPOINT(1 2, 349.9 4)", "MultiPoint", "[[1,2],[-10.1,4]]"),
        ("LINESTRING Z(1 2 9, 3.25 4 9, 1 2 9)", "LineString", "[[1,2],[3.25,4],[1,2]]"),
        ("LINESTRING(1 2)", "Point", "[1,2]"),
        ("MULTILINESTRING((1 2, 3 4), (5 6, 7 8))", "MultiLineString", "[[[1,2],[3,4]],[[5,6],[7,8]]]"),
        ("LINESTRING(170 0, -170 10)", "MultiLineString", "[[[170,0],[180,5]],[[-180,5],[-170,10]]]"),
        ("LINESTRING(180 0, 190 10, 180 20)", "LineString", "[[-180,0],[-170,10],[-180,20]]"),
        ("POLYGON((4 0, 4 4, 0 4, 0 0, 4 0))", "Polygon", "[[[4,0],[4,4],[0,4],[0,0],[4,0]]]"),
        ("POLYGON((1 1, 1 1, 1 1, 1 1))", "Polygon", "[[[1,1],[1,1],[1,1],[1,1]]]"),
        // Both rings are wound the wrong way, and they touch.
        (
            "POLYGON((0 9, 9 9, 9 0, 0 0, 0 9), (2 1, 1 2, 0 0, 2 1))",
            "Polygon",
            "[[[0,9],[0,0],[9,0],[9,9],[0,9]],[[2,1],[0,0],[1,2],[2,1]]]",
        ),
        (
            "MULTIPOLYGON(((0 0, 1 0, 0 1, 0 0)), ((5 5, 7 5, 5 7, 5 5)))",
            "MultiPolygon",
            "[[[[0,0],[1,0],[0,1],[0,0]]],[[[5,5],[7,5],[5,7],[5,5]]]]",
        ),
        (
            "POLYGON((170 0, -170 0, 170 10, 170 0))",
            "MultiPolygon",
            "[[[[170,0],[180,0],[180,5],[170,10],[170,0]]],[[[-170,0],[-180,5],[-180,0],[-170,0]]]]",
        ),
        (
            "POLYGON((0 70, 120 70, -120 70, 0 70))",
            "Polygon",
            "[[[0,70],[120,70],[180,70],[180,90],[-180,90],[-180,70],[-120,70],[0,70]]]",
        ),
    ] {
        assert_eq!(
            written(text, Space::Globe),
            format!(r#"{{"type":"{kind}","coordinates":{coordinates}}}"#),
            "{text}"
        );
    }
    assert_eq!(written("LINESTRING EMPTY", Space::Globe), "null");
    assert_eq!(
        written("LINESTRING(0 0, 500 0)", Space::Plane),
        r#"{"type":"LineString","coordinates":[[0,0],[500,0]]}"#
    );
    let members = r#"{"type":"Point","coordinates":[1,2]},{"type":"LineString","coordinates":[[3,4],[5,6]]}"#;
    assert_eq!(
        written("GEOMETRYCOLLECTION(POINT(1 2), LINESTRING(3 4, 5 6))", Space::Globe),
        format!(r#"{{"type":"GeometryCollection","geometries":[{members}]}}"#)
    );
}

#[test]
fn an_outline_of_many_edges_is_written_as_it_was_given() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut ring = |count: u32, radius: f64, winding: f64| {
        let corner = |number: u32| {
            let (sine, cosine) = (winding * std::f64::consts::TAU * f64::from(number) / f64::from(count)).sin_cos();
            [cosine, sine].map(|side| 20.0 + side * radius * (1.0 + random.f64() / 1000.0))
        };
        let corners: Vec<_> = (0..count).map(corner).collect();
        [&corners[..], &corners[..1]].concat()
    };
    // The third is an island in the hole, as Esri lists it.
    let rings = [ring(500, 9.0, 1.0), ring(90, 5.0, -1.0), ring(40, 2.0, 1.0)];
    let spelt = |ring: &Vec<[f64; 2]>| ring.iter().map(|[x, y]| format!("{x} {y}")).collect::<Vec<_>>().join(",");
    let text = format!("POLYGON(({}))", rings.each_ref().map(spelt).join("),("));
    let coordinates =
        format!("{:?}", [&rings[..2], &rings[2..]]).replace(' ', "").replace(".0,", ",").replace(".0]", "]");
    assert_eq!(written(&text, Space::Globe), format!(r#"{{"type":"MultiPolygon","coordinates":{coordinates}}}"#));
}

#[test]
fn a_circle_is_written_as_a_polygon_on_its_rim() {
    for (x, y, parts) in [(13.4, 52.5, 1), (179.99, -17.0, 2), (0.0, 90.0, 1)] {
        let text = written(&format!("{y},{x} 5"), Space::Globe);
        let numbers: Vec<f64> = text.split(['[', ',', ']']).filter_map(|word| word.parse().ok()).collect();
        let corners = numbers.chunks(2).filter(|at| at[0].abs() < 180.0).map(|at| Space::Globe.point(at[0], at[1]));
        let distances_m: Vec<_> =
            corners.map(|at| Space::Globe.distance_m(at.unwrap(), Space::Globe.point(x, y).unwrap())).collect();
        assert!(distances_m.len() >= 60 && distances_m.iter().all(|metres| (metres - 5000.0).abs() < 0.1), "{text}");
        assert_eq!(text.matches("]]]").count(), parts, "{text}");
    }
}

#[test]
fn a_large_place_is_not_read_again_by_a_function_in_its_space() {
    let text = format!("LINESTRING({}1 0)", "0 0, ".repeat(300));
    let context = Context::NONE.pack_with_shapes(Value::text(&text), Space::Plane);
    let is_line = |space| matches!(PlaceReader::new(space).read_packed(Value::NULL, &context), Some(Place::Shapes(_)));
    assert!(is_line(Space::Plane) && !is_line(Space::Globe));
}
