//! `--to table`

use crate::harness::Folder;

fn table(rows: &str) -> String {
    let outcome = Folder::with(&[("in.ndjson", rows)]).run("docjoin filter in.ndjson --to table");
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.stdout
}

#[test]
fn columns_line_up_and_data_cannot_steer_the_terminal() {
    let rows = r#"{"name":"東京","n":1.50,"more":{"a": [1, "x y"]}} {"n":"-20","name":"a\n\u001b","\u0007":null}"#;
    let lines = [
        r"name          n  more             \u{7}",
        r"---------  ----  ---------------  -----",
        r#"東京       1.50  {"a":[1,"x y"]}"#,
        r"a\n\u{1b}   -20                   null",
    ];
    assert_eq!(table(rows), lines.join("\n") + "\n");
    assert_eq!(table(""), "");
}

#[test]
fn a_long_file_has_a_new_header_only_for_a_new_column() {
    let rows: String = (0..3000).map(|n| format!("{{\"n\":{},\"s\":\"{}\"}}\n", n * n, "x".repeat(1000))).collect();
    let headers = |text: &str| text.lines().filter(|line| line.starts_with('-')).count();
    let (plain, widened) = (table(&rows), table(&(rows + r#"{"z":1}"#)));
    assert_eq!((headers(&plain), plain.lines().count(), headers(&widened)), (1, 3002, 2));
}

#[test]
fn names_that_never_repeat_start_new_tables() {
    let rows: String = (0..3000).map(|n| format!("{{\"k{n}\":\"v\"}}\n")).collect();
    let text = table(&rows);
    assert_eq!(text.matches('v').count(), 3000);
    assert!(text.lines().all(|line| line.len() < 2000));
}

#[test]
fn a_live_job_prints_each_row_at_once() {
    let folder = Folder::with(&[]);
    let mut job = folder.start("filter --to table");
    job.send(r#"{"a":10}"#).writes(" a").writes("--").writes("10");
    job.send(r#"{"a":2}"#).writes(" 2");
    job.send(r#"{"b":"x"}"#).writes("").writes(" a  b").writes("--  -").writes("    x");
    job.close().outcome().gives(0, "");
}

#[test]
fn it_goes_to_a_file_but_not_to_a_server_or_a_checkpoint() {
    let folder = Folder::with(&[("in.csv", "a\n1\n")]);
    let script = "CREATE STREAM s WITH (source = 'in.csv');
        CREATE STREAM t WITH (sink = 't.txt', format = 'table') AS SELECT a FROM s";
    folder.run(&format!("docjoin run -e \"{script}\" && cat t.txt")).gives(0, "a - 1");
    folder.run("docjoin filter in.csv --to table -o t.txt --state s").gives(2, "").says("--state cannot go on");
    let refused = docjoin::Job::filter(docjoin::Input::path("in.csv"), ["--to=table", "-o=http://localhost/hook"]);
    assert!(refused.unwrap_err().to_string().contains("not for a server"));
}
