//! Inputs that stay open.

use crate::harness::Folder;
use std::io::Write;

const TIMED: &str = "--on k --time t --within 1s --lateness 0s --select 'left.k, right.t'";

#[test]
fn a_row_is_written_while_both_pipes_stay_open() {
    let folder = Folder::with(&[]);
    let mut right = folder.fifo("right");
    let mut job = folder.start("join - right --on k --select 'left.k, right.v'");
    for k in 1..=3 {
        write!(right, "<r><k>{k}</k><v>x</v></r>").unwrap();
        job.send(&format!("{{\"k\":{k}}}")).writes(&format!(r#"{{"k":{k},"v":"x"}}"#));
    }
    drop(right);
    job.close().outcome().gives(0, "").says_nothing();
}

#[test]
fn one_mixed_stream_is_joined_as_it_comes() {
    let folder = Folder::with(&[]);
    let mut job = folder.start("join - - --left-record a --right-record b --on k --select 'left.n, right.m'");
    job.send("<a k='1' n='x'/>").send("<b k='2' m='y'/>").send("<b k='1' m='z'/>").writes(r#"{"n":"x","m":"z"}"#);
    job.send("<a k='2' n='w'/>").writes(r#"{"n":"w","m":"y"}"#).close().outcome().gives(0, "");
}

#[test]
fn an_unmatched_row_waits_for_the_other_sides_watermark() {
    let folder = Folder::with(&[("left.json", "{\"k\":1,\"t\":10}\n{\"k\":2,\"t\":20}\n")]);
    let mut job = folder.start(&format!("join left.json - --type left {TIMED}"));
    job.send(r#"{"k":9,"t":15}"#).writes(r#"{"k":1,"t":null}"#);
    job.send(r#"{"k":2,"t":21}"#).writes(r#"{"k":2,"t":21}"#).close().outcome().gives(0, "");
}

#[test]
fn idle_lets_a_silent_inputs_time_advance() {
    let folder = Folder::with(&[("left.json", "{\"k\":1,\"t\":10}\n")]);
    let mut job = folder.start(&format!("join left.json - --type left {TIMED} --idle 100ms"));
    job.send(r#"{"k":9,"t":10}"#).writes(r#"{"k":1,"t":null}"#).close().outcome().gives(0, "");
}

#[test]
fn a_stalled_watermark_names_idle() {
    let folder = Folder::with(&[]);
    let mut right = folder.fifo("right");
    let mut job = folder.start(&format!("join - right --type left {TIMED}"));
    writeln!(right, r#"{{"k":9,"t":1}}"#).unwrap();
    let message = job.send(r#"{"k":1,"t":10}"#).says("right has been silent");
    assert!(message.contains("stalled") && message.contains("--right-idle"), "{message}");
    drop(right);
    job.writes(r#"{"k":1,"t":null}"#);
}

#[test]
fn arrival_time_is_the_clock() {
    let folder = Folder::with(&[]);
    let sides = "join - - --left-require a --right-require b --on k --arrival-time --select 'left.a, right.b'";
    let mut job = folder.start(&format!("{sides} --within 1h"));
    job.send(r#"{"k":1,"a":1}"#).send(r#"{"k":1,"b":2}"#).writes(r#"{"a":1,"b":2}"#);
    // The clock alone closes the window, and a partner after that finds nothing.
    let mut job = folder.start(&format!("{sides} --within 50ms --type left"));
    job.send(r#"{"k":1,"a":1}"#).writes(r#"{"a":1,"b":null}"#);
    job.send(r#"{"k":1,"b":2}"#).close().outcome().gives(0, "");
}

#[test]
fn a_timed_job_that_can_forget_nothing_says_so_once() {
    let folder = Folder::with(&[]);
    let outcome = folder.run("echo '{\"t\":1}{\"t\":1}' | docjoin filter --time t --dedup-window 1s");
    assert_eq!(outcome.gives(0, r#"{"t":1}"#).stderr.matches("--lateness").count(), 1);
}

#[test]
fn a_signal_keeps_the_final_rows_and_the_counts_and_invents_none() {
    for signal in ["TERM", "INT"] {
        let folder = Folder::with(&[("left.json", "{\"k\":1}\n{\"k\":2}\n")]);
        let mut job = folder.start("join left.json - --on k --type left --select left.k -o rows.xml --stats stats");
        job.send(r#"{"k":1}"#).send("{bad}").says("stdin:2: ");
        job.signal(signal).outcome().gives(2, "").says("interrupted");
        folder.run("docjoin filter rows.xml").gives(0, r#"{"k":"1"}"#);
        assert_eq!(folder.values("stats")[0]["rows"], 1);
    }
}
