//! What the page is drawn from.

use crate::client::Served;
use crate::harness::{FAIR, Folder};
use serde_json::{Value, json};

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[test]
fn rows_are_cells_in_every_output_format() {
    let folder = Folder::with(&[]);
    for (options, columns) in [
        ("-o rows.ndjson", ["name", "size.kg"]),
        ("-o rows.xml", ["name", "size.kg"]),
        ("-o rows.bson", ["name", "size.kg"]),
        ("-o rows.parquet", ["name", "size.kg"]),
        ("-o rows.arrows --select 'name, size.kg'", ["name", "kg"]),
        ("-o rows.csv", ["name", "size.kg"]),
        ("-o rows.csv --select 'name, none, size.kg'", ["name", "kg"]),
        ("-o rows.tsv --select 'name, size.kg'", ["name", "kg"]),
        ("-o rows.xml --select 'name, size.kg'", ["name", "kg"]),
    ] {
        let mut served = Served::start(&folder, &format!("filter {options}"));
        served.job.send(r#"{"name":"<a>, \"b\"\n&c","size":{"kg":2.5}}"#);
        let state = served.state_when(|state| state["steps"][0]["rows"] == 1);
        let rows = json!([{ "number": 1, "cells": ["<a>, \"b\"\\n&c", "2.5"] }]);
        assert_eq!(state["steps"][0]["output"]["table"], json!({ "columns": columns, "rows": rows }), "{options}");
        assert_eq!(state["series"], json!([{ "step": 0, "column": columns[1] }]), "{options}");
        let mut history = state["history"].as_array().unwrap().iter();
        assert!(history.any(|moment| moment["series"] == json!([[2.5, 2.5, 2.5]])), "{options}");
    }
}

#[test]
fn a_script_shows_each_input_and_sink() {
    let script = "CREATE STREAM orders WITH (source = '-');
        CREATE TABLE items WITH (source = 'items.csv');
        CREATE STREAM named WITH (sink = 'named.csv') AS
            SELECT i.name, o.amount FROM orders o JOIN items i ON o.item = i.id;
        CREATE STREAM large WITH (sink = 'large.xml') AS SELECT amount FROM named WHERE amount > 5;";
    let folder = Folder::with(&[("job.sql", script), ("items.csv", "id,name\n1,nut\n2,bolt\n")]);
    let mut served = Served::start(&folder, "run job.sql");
    served.job.send(r#"{"item":1,"amount":3}"#).send(r#"{"item":2,"amount":9}"#).send(r#"{"item":7,"amount":9}"#);
    let input = |state: &Value, role: &str| {
        state["inputs"].as_array().unwrap().iter().find(|input| input["role"] == role).unwrap().clone()
    };
    let state = served.state_when(|state| input(state, "orders")["counts"]["read"] == 3);
    assert_eq!(
        [&input(&state, "items")["counts"]["passed"], &input(&state, "items")["is_table"]],
        [&json!(2), &json!(true)]
    );
    let outputs = state["steps"].as_array().unwrap().iter().filter(|step| !step["output"].is_null());
    let newest =
        |step: &Value| json!([step["output"]["name"], step["rows"], step["output"]["table"]["rows"][0]["cells"]]);
    assert_eq!(
        outputs.map(newest).collect::<Value>(),
        json!([["named.csv", 2, ["bolt", "9"]], ["large.xml", 1, ["9"]]])
    );
}

#[test]
fn the_map_has_points_areas_and_matches() {
    let folder = Folder::with(&[("zones.ndjson", r#"{"at":"POLYGON((0 0, 400 0, 0 200, 0 0))"}"#)]);
    let mut served = Served::start(&folder, "enrich - zones.ndjson --left-place at --right-place at --planar --inside");
    served.job.send(r#"{"at":{"x":10,"y":20}}"#).send(r#"{"at":{"x":900,"y":20}}"#);
    let state = served.state_when(|state| state["steps"][0]["rows"] == 2);
    assert_eq!(state["layers"][0]["discs"], json!([[10.0, 20.0, 0.0], [900.0, 20.0, 0.0]]));
    assert_eq!(length(&state["layers"][1]["edges"]), 3);
    assert_eq!([&state["matches"], &state["is_planar"]], [&json!([[[10.0, 20.0], [200.0, 100.0]]]), &json!(true)]);
}

#[test]
fn the_map_has_lines() {
    let folder = Folder::with(&[("roads.ndjson", r#"{"at":"LINESTRING(179 0, -179 2)"}"#)]);
    let mut served = Served::start(&folder, "enrich - roads.ndjson --place at --near 1km");
    served.job.send(r#"{"at":[179,0]}"#);
    let state = served.state_when(|state| state["steps"][0]["rows"] == 1);
    assert_eq!(state["layers"][1]["edges"], json!([[[179.0, 0.0], [180.0, 1.0]], [[-180.0, 1.0], [-179.0, 2.0]]]));
    assert_eq!(state["matches"], json!([[[179.0, 0.0], [-179.5, 1.5]]]));
}

#[test]
fn the_map_has_places_that_a_step_computes() {
    let script = "CREATE STREAM cars WITH (source = '-'); CREATE TABLE shops WITH (source = 'shops.ndjson');
        SELECT s.name FROM cars c CROSS JOIN UNNEST(c.stops) AS stop JOIN shops s ON distance(stop, s.at) <= 500;";
    let folder = Folder::with(&[("job.sql", script), ("shops.ndjson", r#"{"name":"bakery","at":[4,51]}"#)]);
    let mut served = Served::start(&folder, "run job.sql");
    served.job.send(r#"{"stops":[[4,51.001]]}"#).writes(r#"{"name":"bakery"}"#);
    let state = served.state_when(|state| length(&state["matches"]) == 1);
    let discs = state["layers"].as_array().unwrap().iter().flat_map(|layer| layer["discs"].as_array().unwrap().clone());
    assert_eq!(discs.collect::<Value>(), json!([[4.0, 51.0, 0.0], [4.0, 51.001, 0.0]]));
}

#[test]
fn places_that_nothing_compares_are_on_the_map_too() {
    let folder = Folder::with(&[("people.ndjson", r#"{"id":1,"at":[4,51]}"#)]);
    for command in ["filter", "join - people.ndjson --on id"] {
        let mut served = Served::start(&folder, &format!("{command} --place at"));
        served.job.send(r#"{"id":1,"at":[4.5,52]}"#);
        let state = served.state_when(|state| state["steps"][0]["rows"] == 1);
        assert_eq!(state["layers"][0]["discs"], json!([[4.5, 52.0, 0.0]]), "{command}");
    }
}

#[test]
fn what_is_kept_is_bounded_and_the_latest() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter --place at -o rows.ndjson");
    for number in 0..3000 {
        let at = [f64::from(number) / 100.0, 1.0];
        served.job.send(&json!({ "at": at, format!("a{number}"): 1, "text": "x".repeat(1000) }).to_string());
        served.job.send(&format!(r#"{{"at":"nowhere {number}","more":"{}"}}"#, "x".repeat(1000)));
    }
    let state = served.state_when(|state| state["inputs"][0]["counts"]["read"] == 6000);
    let (table, places) = (&state["steps"][0]["output"]["table"], &state["layers"][0]["discs"]);
    assert_eq!([&table["rows"], &state["rejects"], places, &state["series"]].map(length), [20, 20, 400, 8]);
    assert_eq!([&state["rejects"][0]["spot"], &state["rejects"][0]["reason"]], ["stdin:6000", "place"]);
    assert!(state["rejects"][0]["document"].as_str().unwrap().starts_with(r#"{"at":"nowhere 2999""#));
    assert!(!state.to_string().contains(&"x".repeat(400)));
}

#[test]
fn odd_rows_are_shown_or_left_out() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter -o rows.ndjson");
    let deep = format!("{}1{}", r#"{"a":"#.repeat(250), "}".repeat(250));
    served
        .job
        .send(r#"{"a":1e999,"b":"NaN","c":"007"}"#)
        .send(&deep)
        .send(&json!({ "a": "x".repeat(1 << 20) }).to_string());
    let state = served.state_when(|state| state["steps"][0]["rows"] == 3);
    let rows = &state["steps"][0]["output"]["table"]["rows"];
    assert_eq!([&rows[0]["cells"], &rows[2]["cells"]], [&Value::Null, &json!(["1e999", "NaN", "007", null])]);
    assert_eq!(length(&state["series"]), 1);
}

#[test]
fn serving_changes_no_row() {
    let folder = Folder::with(&[]);
    let places = "--left-place Title.Location --right-place Current.Location";
    for options in
        [FAIR, &format!("--on Target.Work=Profile.Work {places}"), &format!("--match Target=Profile {places}")]
    {
        let run =
            |more| folder.run(&format!("docjoin join samples/events.xml samples/visitors.ndjson {options} {more}"));
        let (plain, served) = (run(""), run("--serve 0"));
        assert!(!plain.stdout.is_empty());
        assert_eq!((plain.status, plain.stdout), (served.status, served.stdout));
    }
}
