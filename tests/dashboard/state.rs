//! What the page is drawn from.

use crate::harness::{FAIR, Folder};
use crate::{Served, length};
use serde_json::{Value, json};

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
        let spread = json!([2.5, 2.5, 2.5]);
        let plotted = json!([{ "step": 0, "name": columns[1], "spread": spread, "is_sample": false }]);
        assert_eq!(state["columns"], plotted, "{options}");
        assert!(state["history"]["measures"]["column/0"].as_array().unwrap().contains(&spread), "{options}");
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
    let last = state["steps"].as_array().unwrap().last().unwrap();
    assert_eq!(last["title"], "large: select");
    assert!(last["feeds"][0].as_str().unwrap().starts_with("named"), "{last}");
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
    let (table, places) = (&state["steps"][0]["output"]["table"], &state["map"]["layers"][0]["points"]);
    let rejects = &state["rejects"][0];
    assert_eq!([&table["rows"], &rejects["latest"], &state["columns"]].map(length), [20, 5, 8]);
    assert!((500..=2000).contains(&length(places)), "{}", length(places));
    assert_eq!([&rejects["latest"][0]["spot"], &rejects["reason"]], ["stdin:6000", "place"]);
    assert!(rejects["latest"][0]["document"].as_str().unwrap().starts_with(r#"{"at":"nowhere 2999""#));
    assert!(!state.to_string().contains(&"x".repeat(400)));
}

#[test]
fn a_burst_shows_its_last_rows_and_its_true_mean() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter -o rows.ndjson");
    served.job.send(&Vec::from_iter((1..=10_000).map(|number| format!(r#"{{"n":{number}}}"#))).join("\n"));
    let is_drawn = |state: &Value| {
        let rates = state["history"]["measures"]["rows_per_s"].as_array().into_iter().flatten();
        state["steps"][0]["rows"] == 10_000 && rates.filter_map(|spread| spread[2].as_f64()).any(|rate| rate > 0.0)
    };
    let state = served.state_when(is_drawn);
    let latest = (9981..=10_000).rev().map(|number| json!({ "number": number, "cells": [number.to_string()] }));
    assert_eq!(state["steps"][0]["output"]["table"]["rows"], Value::from_iter(latest));
    assert_eq!(state["columns"][0]["spread"], json!([1.0, 5000.5, 10_000.0]));
    assert_eq!(state["columns"][0]["is_sample"], false);
}

#[test]
fn a_mean_of_only_some_rows_is_called_a_sample() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter -o rows.ndjson");
    served.job.send(r#"{"n":1}"#).send(&json!({ "n": 3, "text": "x".repeat(1 << 20) }).to_string());
    assert_eq!(served.state_when(|state| state["steps"][0]["rows"] == 2)["columns"][0]["is_sample"], true);
}

#[test]
fn each_reason_keeps_its_own_rejects() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter --time t --lateness 0s");
    served.job.send(r#"{"t":1000}"#).send(r#"{"t": oops}"#);
    (0..100).for_each(|time| _ = served.job.send(&format!(r#"{{"t":{time}}}"#)));
    let state = served.state_when(|state| state["inputs"][0]["counts"]["late"] == 100);
    let newest = |it: &Value| json!([it["reason"], it["count"], it["latest"][0]["document"]]);
    assert_eq!(
        Value::from_iter(state["rejects"].as_array().unwrap().iter().map(newest)),
        json!([["malformed", 1, r#"{"t": oops}"#], ["late", 100, r#"{"t":99}"#]])
    );
}

#[test]
fn it_has_the_budget_and_the_last_checkpoints_age() {
    let folder = Folder::with(&[("in.ndjson", "{\"a\":1}\n")]);
    let served = Served::start(&folder, "filter in.ndjson --follow --state state --memory 64MiB -o rows.ndjson");
    let state = served.state_when(|state| state["checkpoint_age_s"].is_number());
    assert_eq!([&state["has_checkpoints"], &state["memory"]["budget_bytes"]], [&json!(true), &json!(64 << 20)]);
    served.body_when("/metrics", |body| body.contains("\ndocjoin_checkpoint_age_seconds "));
}

#[cfg(feature = "cluster")]
#[test]
fn each_process_of_a_cluster_shows_every_share() {
    let lines = String::from_iter((0..300).map(|key| format!("{{\"k\":{key}}}\n")));
    let folder = Folder::with(&[("a.ndjson", &lines), ("b.ndjson", &lines)]);
    let job = "join a.ndjson b.ndjson --follow --on k -o rows-{rank}.ndjson --serve 0";
    let processes = Vec::from_iter(folder.start_cluster(2, job).into_iter().map(Served::of));
    for (rank, served) in processes.iter().enumerate() {
        let shares = |state: &Value, field: &str| [0, 1].map(|rank| state["processes"][rank][field].as_u64().unwrap());
        let total = |state: &Value, field| shares(state, field).iter().sum::<u64>();
        let state = served.state_when(|state| total(state, "rows") == 300 && total(state, "documents") == 600);
        assert_eq!([&state["processes"][rank]["is_own"], &state["processes"][1 - rank]["is_own"]], [true, false]);
        assert!(!shares(&state, "rows").contains(&0) && !shares(&state, "state_bytes").contains(&0), "{state}");
        served.awaits_metric(&format!("process_rows_total{{rank=\"1\"}} {}", shares(&state, "rows")[1]));
    }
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
    assert_eq!(length(&state["columns"]), 1);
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
