//! Bad JSON, and how any bad document is reported.

use crate::harness::{filter, rejects};
use serde_json::json;

#[test]
fn a_bad_line_never_swallows_the_next() {
    for bad in [
        r#"{"a":"#,
        r#"{"a":["#,
        r#"{"a":"cut"#,
        "[1,,",
        "{",
        r#"{"a":1,}"#,
        r#"{"a":01}"#,
        r#"{"a":nan}"#,
        r#"{"a":1} x"#,
        r#"{"a":1,"unread":"\ud800"}"#,
        "banner",
    ] {
        for (text, line) in
            [(format!("{{\"a\":1}}\n{bad}\n{{\"a\":2}}\n"), 2), (format!("{bad}\n{{\"a\":1}}\n{{\"a\":2}}"), 1)]
        {
            let outcome = filter("in.ndjson", text, &["--select", "a"]);
            outcome.gives(1, r#"{"a":1} {"a":2}"#).says(&format!("in.ndjson:{line}: "));
        }
    }
}

#[test]
fn a_bad_item_or_pretty_value_costs_only_itself() {
    filter("in.json", "[\n{\"a\":1},\n{\"a\":},\n{\"a\":2}\n]", &[]).gives(1, r#"{"a":1} {"a":2}"#).says("in.json:3: ");
    let pretty = "{\n  \"a\": x,\n  \"b\": {\"a\":1}\n}\n{\n  \"a\": 2\n}\n";
    filter("in.json", pretty, &[]).gives(1, r#"{"a":2}"#).says("in.json:1: ").says("1 line(s) further on");
}

#[test]
fn a_stray_bracket_costs_only_its_item() {
    for bad in [r#"{"a":[}"#, r#"{"a":9,"x":{"y":1}},"k":[{"a":99}]}"#] {
        let text = format!("[{{\"a\":1}},\n{bad},\n{{\"a\":2}}]");
        filter("in.json", &text, &[]).gives(1, r#"{"a":1} {"a":2}"#).says("in.json:2: ");
        assert_eq!(rejects("in.json", text, &[]).1.iter().map(|line| &line["raw"]).collect::<Vec<_>>(), [bad]);
    }
}

#[test]
fn an_input_that_is_one_value_and_never_closes_ends_the_run() {
    filter("in.json", "[\n{\"a\":1},\n", &[]).stops("cut short");
    filter("in.json", "{\n  \"a\": [1,\n", &[]).stops("cut short");
}

#[test]
fn any_number_of_cut_lines_leave_the_next_alone() {
    let text = format!("{{\"a\":1}}\n{}{{\"a\":2}}\n{{\"a\":3\n4\n", "{\"a\":[\n".repeat(300));
    let (outcome, lines) = rejects("in.json", text, &[]);
    assert_eq!((outcome.gives(0, r#"{"a":1} {"a":2} 4"#).status, lines.len()), (0, 301));
}

#[test]
fn strict_stops_at_the_first() {
    filter("in.json", "{\"a\":1}\n{\n{\"a\":2}\n", &["--strict"]).stops("in.json:2: ");
}

#[test]
fn rejects_hold_the_line_and_the_original() {
    for (name, text, line, raw) in [
        ("in.json", "{\"a\":1}\r\n\r\n{\"a\":\r\n{\"a\":2}\r\n", 3, "{\"a\":"),
        ("in.xml", "<w>\n<r/>\n<r/>\n<r>\n<a></r>\n<r/></w>", 4, "<r>\n<a></r>"),
        ("in.csv", "a,b\n\"1\n2\",3\n4\r\n5,6\n", 4, "4"),
    ] {
        let (outcome, lines) = rejects(name, text, &[]);
        let message = lines[0]["message"].as_str().unwrap();
        let expected = json!({"input": name, "line": line, "reason": "malformed", "message": message, "raw": raw});
        assert_eq!((outcome.says(message).status, &lines[..]), (0, &[expected][..]));
    }
    assert_eq!(rejects("in.json", b"\"\xff\"\n", &[]).1[0]["raw_base64"], "Iv8i");
}
