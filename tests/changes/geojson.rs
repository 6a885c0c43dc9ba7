//! Rows as GeoJSON features.

use crate::harness::Folder;
use serde_json::{Value, json};

const STOPS: &str = "name,line,lat,lon\nZoo,1,52.5,13.3\nLost,1,,\nDom,2,50.9,6.9\n";
const LINES: &str = "line,colour,route\n1,red,\"LINESTRING(13 52, 14 53)\"\n";
const QUAKES: &str = r#"{"type":"FeatureCollection","features":[
{"type":"Feature","id":"a","properties":{"mag":6},"geometry":{"type":"Point","coordinates":[1,2,30]}},
{"type":"Feature","id":"b","properties":{"mag":2},"geometry":{"type":"Point","coordinates":[3,4,10]}}]}"#;

fn folder(script: &str) -> Folder {
    let sources =
        "CREATE STREAM s WITH (source = 'stops.csv', place = 'lat,lon'); CREATE TABLE l WITH (source = 'lines.csv');";
    let script = format!("{sources} {script}");
    Folder::with(&[("stops.csv", STOPS), ("lines.csv", LINES), ("quakes.json", QUAKES), ("job.sql", &script)])
}

/// The features in `out.geojson` after the command.
fn features(folder: &Folder, command: &str) -> Value {
    folder.run(command).gives(0, "");
    let collection: Value = serde_json::from_str(&folder.read("out.geojson")).unwrap();
    assert_eq!(collection["type"], "FeatureCollection");
    collection["features"].clone()
}

fn feature(geometry: Value, properties: Value) -> Value {
    json!({"type": "Feature", "geometry": geometry, "properties": properties})
}

#[test]
fn a_feature_has_the_left_place_and_the_row() {
    let zoo = feature(json!({"type": "Point", "coordinates": [13.3, 52.5]}), json!({"name": "Zoo", "colour": "red"}));
    let both = json!([zoo, feature(Value::Null, json!({"name": "Lost", "colour": "red"}))]);
    let flags = "stops.csv lines.csv --on line --left-place lat,lon --select left.name,right.colour -o out.geojson";
    let script = "SELECT s.name, l.colour FROM s JOIN l ON s.line = l.line";
    for job in [format!("join {flags}"), format!("enrich {flags} --type inner"), "run job.sql -o out.geojson".into()] {
        assert_eq!(features(&folder(script), &format!("docjoin {job}")), both, "{job}");
    }
}

#[test]
fn a_field_named_geometry_is_the_geometry() {
    let folder = folder("SELECT l.route AS geometry, count(*) AS n FROM s JOIN l ON s.line = l.line GROUP BY l.route");
    let route = json!({"type": "LineString", "coordinates": [[13, 52], [14, 53]]});
    assert_eq!(features(&folder, "docjoin run job.sql -o out.geojson"), json!([feature(route, json!({"n": 2}))]));
}

#[test]
fn a_feature_stays_as_it_is() {
    let quake = &serde_json::from_str::<Value>(QUAKES).unwrap()["features"][0];
    for place in ["", "--place geometry"] {
        let command = format!("docjoin filter quakes.json --keep 'properties.mag > 5' {place} -o out.geojson");
        assert_eq!(features(&folder(""), &command), json!([quake]));
    }
}

#[test]
fn rows_with_no_place_are_refused() {
    folder("").run("docjoin filter stops.csv --select name --to geojson").gives(2, "").says("give --place");
}

#[test]
fn a_collection_stays_whole_as_later_runs_add_to_it() {
    let (folder, mut stops) = (folder(""), "name,lat,lon\nhidden,0,0\n".to_string());
    let job = "filter stops.csv --follow --place lat,lon --keep 'lat > 0' --state state -o out.geojson";
    for (added, count) in [("", 0), ("hidden,0,0\n", 0), ("a,1,2\n", 1), ("b,3,4\nc,5,6\n", 3)] {
        // A rejected row shows how far the job has read.
        stops += &format!("{added}too,many,cells,here\n");
        std::fs::write(folder.path("stops.csv"), &stops).unwrap();
        let mut live = folder.start(job);
        live.says("stops.csv:");
        live.signal("TERM").outcome();
        assert_eq!(features(&folder, "true").as_array().unwrap().len(), count);
    }
}
