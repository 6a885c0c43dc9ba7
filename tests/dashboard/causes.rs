//! Why a running job has no rows.

use crate::harness::Folder;
use crate::{Served, length};
use serde_json::{Value, json};
use std::io::Write;

const SHOPS: (&str, &str) = ("shops.ndjson", r#"{"id":1,"at":[4.35,50.85]}"#);

#[test]
fn a_live_job_names_the_cause_on_its_page_and_on_stderr() {
    let folder = Folder::with(&[SHOPS]);
    let cases = [
        ("--on shop_di=id", "the path shop_di never resolved; the nearest that does is shop_id"),
        ("--place at --near 500m", "one side's axes look swapped"),
    ];
    let jobs = cases.map(|(options, cause)| {
        let arguments = format!("join - shops.ndjson {options}");
        let (mut served, mut plain) = (Served::start(&folder, &arguments), folder.start(&arguments));
        [&mut served.job, &mut plain].into_iter().for_each(|job| _ = job.send(r#"{"shop_id":1,"at":[50.85,4.35]}"#));
        (served, plain, cause)
    });
    for (mut served, mut plain, cause) in jobs {
        [&mut served.job, &mut plain].into_iter().for_each(|job| _ = job.says(cause));
        served.state_when(|state| state["diagnosis"].to_string().contains(cause));
    }
}

#[test]
fn the_cause_leaves_the_page_at_the_first_match() {
    let folder = Folder::with(&[SHOPS]);
    let mut served = Served::start(&folder, "join - shops.ndjson --on id");
    served.job.send(r#"{"id":2}"#).says("no match so far");
    served.state_when(|state| length(&state["diagnosis"]) > 0);
    served.job.send(r#"{"id":1}"#);
    served.state_when(|state| length(&state["diagnosis"]) == 0);
}

/// One document is always tried, and against the whole of so small a table, so the sample is known.
#[test]
fn conditions_remove_what_a_loop_finds_them_to() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let all = Vec::from_iter((0..201).map(|_| [0..2, 0..30, 0..200, 0..10].map(|range| random.i32(range))));
        let line = |[k, t, x, v]: &[i32; 4]| format!("{}\n", json!({ "k": k, "t": t, "at": [x, 0], "v": v }));
        let (left, mut counts) = (all[0], [0; 5]);
        for right in &all[1..] {
            let gap = |field: usize| left[field].abs_diff(right[field]);
            let passes = [gap(0) == 0, gap(1) <= 10, gap(2) <= 70, left[3] + right[3] > 6];
            counts[passes.iter().take_while(|&&passes| passes).count()] += 1;
        }
        let folder = Folder::with(&[("right.ndjson", &String::from_iter(all[1..].iter().map(line)))]);
        let options = "--on k --time t --within 10s --place at --planar --near 70.5m --where 'left.v + right.v > 6'";
        let mut served = Served::start(&folder, &format!("enrich - right.ndjson {options}"));
        served.job.send(line(&left).trim());
        let step = &served.state_when(|state| state["steps"][0]["rows"] != 0)["steps"][0];
        let removed = step["candidates"]["checks"].as_array().unwrap().iter().map(|check| &check["removed"]);
        let found = Value::from_iter(removed.chain([&step["candidates"]["passed"]]).cloned());
        assert_eq!((found, &step["matches"]), (json!(counts), &json!(counts[4])), "seed {seed}: {step}");
    }
}

#[test]
fn unreadable_values_are_counted_by_path() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter --keep 'kg > 1'");
    served.job.send(r#"{"kg":"MM"}"#).send(r#"{"kg":2}"#).send(r#"{"kg":"MM"}"#);
    let state = served.state_when(|state| state["inputs"][0]["counts"]["read"] == 3);
    assert_eq!(state["inputs"][0]["unreadable"], json!({ "kg": 2 }));
    served.awaits_metric(r#"unreadable_values_total{input="input",path="kg"} 2"#);
}

#[test]
fn the_input_that_is_behind_holds_the_watermark() {
    let folder = Folder::with(&[]);
    let mut right = folder.fifo("right");
    let mut served = Served::start(&folder, "join - right --on k --time t --lateness 0s --within 5s");
    let holders = |state: &Value| [0, 1].map(|input| state["inputs"][input]["holds_watermark"] == true);
    served.job.send(r#"{"k":1,"t":100}"#);
    served.state_when(|state| holders(state) == [false, true]);
    writeln!(right, r#"{{"k":1,"t":200}}"#).unwrap();
    served.state_when(|state| holders(state) == [true, false]);
    served.awaits_metric(r#"input_holds_watermark{input="left"} 1"#);
}
