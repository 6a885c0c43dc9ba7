//! What a line is near to and what it touches, wherever it is kept.

use crate::harness::Folder;

/// The rounded distance between two places in WKT, and whether they are `inside`, by function and by index.
#[track_caller]
fn are_apart(a: &str, b: &str, options: &str, metres: u32) {
    let folder = Folder::with(&[("a", &format!(r#"{{"g":"{a}"}}"#)), ("b", &format!(r#"{{"g":"{b}"}}"#))]);
    let select = "--select 'round(distance(left.g, right.g)) AS m, inside(left.g, right.g) AS touch'";
    let row = format!(r#"{{"m":{metres},"touch":{}}}"#, metres == 0);
    let (within, short) = (format!("--near {}m", metres + 1), format!("--near {}m", metres.saturating_sub(1)));
    for (condition, matches) in [(&*within, true), (&*short, metres == 0), ("--inside", metres == 0)] {
        for inputs in ["a b", "b a"] {
            let job = format!("docjoin join {inputs} --place g {options} {condition} {select}");
            folder.run(&job).gives(0, if matches { &row } else { "" });
        }
    }
}

#[test]
fn a_line_is_as_far_as_its_nearest_part() {
    let field = "POLYGON((0 0, 9 0, 9 9, 0 9, 0 0), (2 2, 7 2, 7 7, 2 7, 2 2))";
    for (a, b, metres) in [
        ("LINESTRING(0 0, 1 0)", "POINT(0.5 0.0005)", 56),
        ("LINESTRING(0.1 50.2, 3.1 56.2)", "POINT(0.8 51.6)", 0),
        ("LINESTRING(0 -1, 0 1)", "LINESTRING(-1 0, 1 0)", 0),
        ("LINESTRING(0 0, 30 0)", "LINESTRING(-5 0.001, 40 0.001)", 111),
        ("LINESTRING(-1 1, 10 1)", field, 0),
        ("LINESTRING(0.5 1, 1 1)", field, 0),
        ("LINESTRING(3 2.001, 4 3)", field, 111),
        ("LINESTRING(-1 0, 1 0)", "0.002,0 0.1", 122),
        ("LINESTRING(-1 0, 1 0)", "0.002,0 0.3", 0),
        ("LINESTRING(179 0, -179 0)", "POINT(-179.5 0.001)", 111),
        ("LINESTRING(179 0, -179 0)", "POINT(170 0)", 1_000_756),
        ("LINESTRING(179 0, 180 0)", "LINESTRING(-180 -1, -180 1)", 0),
        ("LINESTRING(0 89, 0 90)", "LINESTRING(120 90, 120 89)", 0),
        ("LINESTRING(0 89, 0 89.999)", "LINESTRING(180 89.999, 180 89)", 222),
        ("LINESTRING(-60 89.999, 60 89.999)", "POINT(0 90)", 111),
    ] {
        are_apart(a, b, "", metres);
    }
    are_apart("LINESTRING(0 0, 800 600)", "POINT(370 340)", "--planar", 50);
    are_apart("LINESTRING(500000.1 5800000.2, 500003.1 5800006.2)", "POINT(500000.8 5800001.6)", "--planar", 0);
}

#[test]
fn long_lines_give_the_same_rows_in_memory_on_disk_and_after_a_checkpoint() {
    let road = |number: u32| {
        let position =
            |step: u32| format!("[{},{}]", f64::from(step) / 1000.0, f64::from(number * 10 + step % 2) / 1000.0);
        let positions = (0..3000).map(position).collect::<Vec<_>>().join(",");
        format!(r#"{{"road":{number},"g":{{"type":"LineString","coordinates":[{positions}]}}}}"#) + "\n"
    };
    let stop =
        |number: u32| format!(r#"{{"g":[{},{}]}}"#, f64::from(number) / 2.0, f64::from(number * 10) / 1000.0 - 0.001);
    let stops: Vec<_> = (0..4).map(|number| stop(number) + "\n").collect();
    let folder = Folder::with(&[("roads", &(0..4).map(road).collect::<String>()), ("stops", &stops.concat())]);
    let options = "--place g --near 200m --select 'right.road, round(distance(left.g, right.g)) AS m'";
    let rows: Vec<_> = (0..4).map(|number| format!(r#"{{"road":{number},"m":111}}"#)).collect();
    for job in [
        "join stops roads",
        "join stops roads --nearest place",
        "join stops roads --nearest place --memory 16KiB",
        "enrich stops roads --memory 16KiB --index-dir .",
    ] {
        folder.run(&format!("docjoin {job} {options}")).gives(0, &rows.join(" "));
    }
    std::fs::write(folder.path("live"), &stops[0]).unwrap();
    for (stop, row) in stops[1..3].iter().zip(&rows) {
        let mut job = folder.start(&format!("join live roads --left-follow --state state {options}"));
        job.writes(row).signal("TERM").outcome();
        std::io::Write::write_all(
            &mut std::fs::File::options().append(true).open(folder.path("live")).unwrap(),
            stop.as_bytes(),
        )
        .unwrap();
    }
}

#[test]
fn patterns_takes_lines_for_places_and_not_for_areas() {
    let road = |number: u32| format!("r{number};LINESTRING({number} 50, {number}.5 50.5)\n");
    let stop = |number: u32| format!("50.2503,{number}.25\n");
    let folder = Folder::with(&[
        ("roads.csv", &("road;course\n".to_owned() + &(1..30).map(road).collect::<String>())),
        ("stops.csv", &("lat,lon\n".to_owned() + &(1..30).map(stop).collect::<String>())),
    ]);
    let survey = folder.run("docjoin patterns stops.csv roads.csv").stdout;
    assert!(survey.contains("--right-place course") && survey.contains("--near 100m"), "{survey}");
}
