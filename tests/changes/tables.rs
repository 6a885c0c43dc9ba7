//! A table that is followed.

use crate::harness::{Folder, Live};
use std::time::{Duration, Instant};

/// Asks again and again, since nothing shows when a change has been taken.
fn until(job: &mut Live, question: &str, answer: &str) {
    let started = Instant::now();
    while job.send(question).row() != answer {
        assert!(started.elapsed() < Duration::from_secs(60), "{question} never gave {answer}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn the_stream_sees_all_that_the_table_had_and_then_each_change() {
    let rows: String = (0..30_000).map(|number| format!("{{\"id\":{},\"n\":{number}}}\n", number % 5000)).collect();
    for memory in ["", "--memory 100KB"] {
        let folder = Folder::with(&[("t.json", &rows)]);
        let table = "--right-follow --right-latest-by id --right-delete gone";
        let mut job =
            folder.start(&format!("enrich - t.json --on id {table} --select right.n --block-size 16KB {memory}"));
        job.send(r#"{"id":4999}"#).writes(r#"{"n":29999}"#).send(r#"{"id":0}"#).writes(r#"{"n":25000}"#);
        folder.run(r#"echo '{"id":0,"gone":true} {"id":-1,"n":1} {"id":7,"n":2}' >> t.json"#);
        until(&mut job, r#"{"id":7}"#, r#"{"n":2}"#);
        job.send(r#"{"id":0}"#).writes(r#"{"n":null}"#).send(r#"{"id":-1}"#).writes(r#"{"n":1}"#);
        job.close().outcome().gives(0, "");
    }
}

#[test]
fn an_older_version_replaces_nothing_and_a_finite_stream_ends() {
    let table = "id,t,n,gone\n1,20,new,\n1,10,old,\n2,20,,true\n2,10,old,\n";
    let folder = Folder::with(&[("t.csv", table), ("s.csv", "id\n1\n2\n")]);
    let script = "CREATE STREAM s WITH (source = 's.csv');
        CREATE TABLE t WITH (source = 't.csv', follow = true, time = 't', latest_by = 'id', delete = 'gone');
        SELECT s.id, t.n FROM s LEFT JOIN t ON s.id = t.id";
    folder.run(&format!("docjoin run --to csv -e \"{script}\"")).gives(0, "id,n 1,new 2,");
}

#[test]
fn what_a_followed_table_cannot_serve_is_refused() {
    let folder = Folder::with(&[("t.csv", "id,t\n1,1\n")]);
    let enrich = |flags: &str| folder.run(&format!("docjoin enrich t.csv t.csv --on id --right-follow {flags}"));
    enrich("--type full").gives(2, "").says("has no end");
    enrich("--time t --asof --right-latest-by id").gives(2, "").says("join it as a stream");
}
