//! What the map is drawn from.

use crate::harness::Folder;
use crate::{Served, length};
use serde_json::{Value, json};

/// A field of each of a layer's `points` or `shapes`.
fn each(state: &Value, layer: usize, kind: &str, field: &str) -> Value {
    state["map"]["layers"][layer][kind].as_array().unwrap().iter().map(|mark| mark[field].clone()).collect()
}

#[test]
fn it_has_points_areas_and_matches_and_what_each_is() {
    let folder = Folder::with(&[("zones.ndjson", r#"{"name":"hall","at":"POLYGON((0 0, 400 0, 0 200, 0 0))"}"#)]);
    let options = "--place at --planar --inside --select left.cart,right.name";
    let mut served = Served::start(&folder, &format!("enrich - zones.ndjson {options}"));
    served.job.send(r#"{"cart":7,"at":{"x":10,"y":20}}"#).send(r#"{"cart":8,"at":{"x":900,"y":20}}"#);
    let state = served.state_when(|state| state["steps"][0]["rows"] == 2);
    assert_eq!(each(&state, 0, "points", "discs"), json!([[[10.0, 20.0, 0.0]], [[900.0, 20.0, 0.0]]]));
    assert_eq!(each(&state, 0, "points", "label"), json!([[["cart", "7"]], [["cart", "8"]]]));
    assert_eq!(each(&state, 1, "shapes", "label"), json!([[["name", "hall"]]]));
    let corners = each(&state, 1, "shapes", "rings")[0][0].as_array().unwrap().clone();
    assert!([[0.0, 0.0], [400.0, 0.0], [0.0, 200.0]].iter().all(|at| corners.contains(&json!(at))), "{corners:?}");
    assert_eq!(state["map"]["matches"], json!([[[10.0, 20.0], [200.0, 100.0]]]));
    assert_eq!(state["map"]["is_planar"], true);
}

#[test]
fn it_has_every_area_of_a_table_and_sends_them_once() {
    let zone = |x| format!("{{\"at\":\"POLYGON(({x} 0, {x} 1, {x}.5 0, {x} 0))\"}}\n");
    let folder = Folder::with(&[("zones.ndjson", &String::from_iter((0..3000).map(zone)))]);
    let served = Served::start(&folder, "enrich - zones.ndjson --place at --planar --inside");
    let state = served.state_when(|state| length(&state["map"]["layers"][1]["shapes"]) == 3000);
    let again = format!("/state/5min?token={}&shapes={}", served.token, state["map"]["shapes_version"]);
    let state: Value = serde_json::from_str(&served.get_exactly(&again).body).unwrap();
    assert_eq!(state["map"]["layers"][1]["shapes"], Value::Null);
}

#[test]
fn a_line_is_cut_at_the_antimeridian() {
    let folder = Folder::with(&[("roads.ndjson", r#"{"at":"LINESTRING(179 0, -179 2)"}"#)]);
    let mut served = Served::start(&folder, "enrich - roads.ndjson --place at --near 1km");
    served.job.send(r#"{"at":[179,0]}"#);
    let state = served.state_when(|state| state["steps"][0]["rows"] == 1);
    let lines = json!([[[[179.0, 0.0], [180.0, 1.0]], [[-180.0, 1.0], [-179.0, 2.0]]]]);
    assert_eq!(each(&state, 1, "shapes", "lines"), lines);
    assert_eq!(state["map"]["matches"], json!([[[179.0, 0.0], [-179.5, 1.5]]]));
}

#[test]
fn it_has_the_events_of_tracks() {
    let folder = Folder::with(&[("zones.ndjson", r#"{"zone":"depot","at":"POLYGON((0 0, 2 0, 2 2, 0 2, 0 0))"}"#)]);
    let options = "--place at --left-time t --left-lateness 0s --inside --track van --select 'left.van, $event AS event, right.zone'";
    let mut served = Served::start(&folder, &format!("enrich - zones.ndjson {options}"));
    [1, 3, 5].into_iter().for_each(|x| _ = served.job.send(&json!({ "van": "a", "t": x, "at": [x, 1] }).to_string()));
    let state = served.state_when(|state| length(&state["map"]["events"]) == 2);
    let events = state["map"]["events"].as_array().unwrap().iter().map(|it| json!([it["name"], it["mark"]["discs"]]));
    assert_eq!(Value::from_iter(events), json!([["enter", [[1.0, 1.0, 0.0]]], ["exit", [[3.0, 1.0, 0.0]]]]));
    assert_eq!(each(&state, 1, "shapes", "label"), json!([[["zone", "depot"]]]));
}

#[test]
fn it_has_places_that_a_step_computes() {
    let script = "CREATE STREAM cars WITH (source = '-'); CREATE TABLE shops WITH (source = 'shops.ndjson');
        SELECT s.name FROM cars c CROSS JOIN UNNEST(c.stops) AS stop JOIN shops s ON distance(stop, s.at) <= 500;";
    let folder = Folder::with(&[("job.sql", script), ("shops.ndjson", r#"{"name":"bakery","at":[4,51]}"#)]);
    let mut served = Served::start(&folder, "run job.sql");
    served.job.send(r#"{"stops":[[4,51.001]]}"#).writes(r#"{"name":"bakery"}"#);
    let state = served.state_when(|state| length(&state["map"]["matches"]) == 1);
    let discs = (0..length(&state["map"]["layers"])).map(|layer| each(&state, layer, "points", "discs"));
    let discs = Value::from_iter(discs.filter(|discs| length(discs) > 0));
    assert_eq!(discs, json!([[[[4.0, 51.0, 0.0]]], [[[4.0, 51.001, 0.0]]]]));
}

#[test]
fn it_has_places_that_nothing_compares() {
    let folder = Folder::with(&[("people.ndjson", r#"{"id":1,"at":[4,51]}"#)]);
    for command in ["filter", "join - people.ndjson --on id"] {
        let mut served = Served::start(&folder, &format!("{command} --place at"));
        served.job.send(r#"{"id":1,"at":[4.5,52]}"#);
        let state = served.state_when(|state| state["steps"][0]["rows"] == 1);
        assert_eq!(each(&state, 0, "points", "discs"), json!([[[4.5, 52.0, 0.0]]]), "{command}");
    }
}
