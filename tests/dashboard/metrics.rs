//! `/metrics`

use crate::Served;
use crate::harness::Folder;

/// After one document of each outcome, to an output whose name needs escaping.
fn scrape(folder: &Folder) -> String {
    let arguments = r#"join - people.ndjson --on id --left-time t --left-lateness 10s --left-keep 'id > 0' \
        --left-dedup-key id -o 'a"b\c.ndjson'"#;
    let mut served = Served::start(folder, arguments);
    for line in
        [r#"{"id":1,"t":100}"#, r#"{"id":1,"t":101}"#, r#"{"id":0,"t":102}"#, r#"{"id":2,"t":5}"#, r#"{"id":3}"#]
    {
        served.job.send(line);
    }
    assert!(served.get("/metrics").head.contains("content-type: text/plain; version=0.0.4"));
    let awaited = ["documents_read_total{input=\"left\"} 5\n", "input_ended{input=\"right\"} 1\n"];
    served.body_when("/metrics", |body| awaited.iter().all(|line| body.contains(line)))
}

const PEOPLE: [(&str, &str); 1] = [("people.ndjson", "{\"id\":1}\n{\"id\":1}\n")];

#[test]
fn they_give_the_jobs_counts_and_times() {
    let text = scrape(&Folder::with(&PEOPLE));
    let value = |name: &str| {
        let line = text.lines().find_map(|line| line.strip_prefix(&format!("docjoin_{name} ")));
        line.map(|value| value.parse::<f64>().unwrap())
    };
    for outcome in ["rejected", "filtered", "late", "duplicates", "passed"] {
        assert_eq!(value(&format!(r#"documents_total{{input="left",outcome="{outcome}"}}"#)), Some(1.0), "{text}");
    }
    for (name, expected) in [
        (r#"rows_total{output="a\"b\\c.ndjson"}"#, Some(2.0)),
        (r#"matches_total{step="1"}"#, Some(2.0)),
        (r#"read_bytes_total{input="right"}"#, Some(18.0)),
        (r#"event_timestamp_seconds{input="left"}"#, Some(101.0)),
        (r#"watermark_timestamp_seconds{input="left"}"#, Some(91.0)),
        (r#"watermark_lag_seconds{input="right"}"#, None),
        (r#"input_ended{input="left"}"#, Some(0.0)),
        (r#"input_unread_bytes{input="right"}"#, Some(0.0)),
        (r#"input_connected{input="left"}"#, None),
        ("state_spilled", Some(0.0)),
        ("checkpoint_age_seconds", None),
    ] {
        assert_eq!(value(name), expected, "{name} in {text}");
    }
    assert!(value(r#"watermark_lag_seconds{input="left"}"#).unwrap() + 92.0 > value("start_time_seconds").unwrap());
    assert!(value("state_bytes").unwrap() > 0.0);
    assert!(value("state_budget_bytes") > value("state_bytes"));
    assert_eq!(
        value(r#"input_lag_seconds{input="left"}"#).map(|lag_s| (lag_s + 10.0).round()),
        value(r#"watermark_lag_seconds{input="left"}"#).map(f64::round)
    );

    let manual = include_str!("../../docs/dashboard.md");
    for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
    }
}

#[test]
fn they_have_none_of_a_scripts_constants() {
    let folder = Folder::with(&PEOPLE);
    let mut served =
        Served::start(&folder, "enrich - people.ndjson --on id --where \"left.a || right.id <> 'private'\"");
    served.job.send(r#"{"id":1,"a":"b"}"#);
    let text = served.body_when("/metrics", |body| body.contains("docjoin_rows_total{output=\"stdout\"} 2\n"));
    assert!(text.contains("sampled_pairs_removed_total{condition=\"2\"") && !text.contains("private"), "{text}");
}

#[test]
#[ignore = "needs promtool"]
fn prometheus_finds_no_fault_with_them() {
    let folder = Folder::with(&PEOPLE);
    std::fs::write(folder.path("scraped"), scrape(&folder)).unwrap();
    folder.run("promtool check metrics < scraped").gives(0, "").says_nothing();
}
