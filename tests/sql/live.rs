//! Scripts over inputs that stay open.

use crate::harness::{Folder, Live};

fn start(options: &str, query: &str) -> (Folder, Live) {
    let script = format!("CREATE STREAM s WITH (source = '-', {options}); {query}");
    let folder = Folder::with(&[("job.sql", &script)]);
    let job = folder.start("run job.sql");
    (folder, job)
}

const TIMED: &str = "time = 't', lateness = '1s'";

#[test]
fn a_window_is_written_when_the_watermark_passes_it() {
    let (_folder, mut job) = start(TIMED, "SELECT SUM(t) AS sum FROM s WINDOW TUMBLING (SIZE 10 SECONDS)");
    job.send(r#"{"t":1}"#).send(r#"{"t":10}"#).send(r#"{"t":9}"#).send(r#"{"t":11}"#).writes(r#"{"sum":10}"#);
    job.close().outcome().gives(0, r#"{"sum":21}"#).says_nothing();
}

#[test]
fn rows_that_where_drops_still_close_windows() {
    let (_folder, mut job) = start(TIMED, "SELECT COUNT(*) AS n FROM s WINDOW SESSION (5 SECONDS) WHERE t < 10");
    job.send(r#"{"t":1}"#).send(r#"{"t":6}"#).send(r#"{"t":13}"#).writes(r#"{"n":2}"#).close().outcome().gives(0, "");
}

#[test]
fn an_outer_join_of_a_pipe_with_itself_feeds_a_ranked_window() {
    let (_folder, mut job) = start(
        TIMED,
        "SELECT a.k, COUNT(*) AS n, COUNT(b.k) AS paired FROM s a LEFT JOIN s b WITHIN 2 SECONDS \
        ON a.k = b.k AND a.t < b.t WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY a.k \
        QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY n DESC) = 1",
    );
    job.send(r#"{"k":1,"t":1}"#).send(r#"{"k":1,"t":2}"#).send(r#"{"k":2,"t":9}"#).send(r#"{"k":3,"t":30}"#);
    job.writes(r#"{"k":1,"n":2,"paired":1}"#).close().outcome().gives(0, r#"{"k":3,"n":1,"paired":0}"#);
}

#[test]
fn sliding_rows_leave_in_time_order_behind_the_watermark() {
    let (_folder, mut job) = start(TIMED, "SELECT t, LAG(t) OVER () AS was FROM s");
    job.send(r#"{"t":2}"#).send(r#"{"t":1}"#).send(r#"{"t":4}"#);
    job.writes(r#"{"t":1,"was":null}"#).writes(r#"{"t":2,"was":1}"#).close().outcome().gives(0, r#"{"t":4,"was":2}"#);
}

#[test]
fn changes_leave_at_once_and_a_limit_ends_the_run() {
    let (_folder, mut job) = start("format = 'json'", "SELECT SUM(n) AS sum FROM s EMIT CHANGES LIMIT 2");
    job.send(r#"{"n":2}"#).writes(r#"{"sum":2}"#).send(r#"{"n":3}"#).outcome().gives(0, r#"{"sum":5}"#);
}

#[test]
fn the_clock_alone_closes_a_window_of_arrival_time() {
    let (_folder, mut job) = start("arrival_time = true", "SELECT MAX(n) AS n FROM s WINDOW TUMBLING (SIZE 20 ms)");
    job.send(r#"{"n":7}"#).writes(r#"{"n":7}"#).send(r#"{"n":3}"#).writes(r#"{"n":3}"#).close().outcome().gives(0, "");
}

#[test]
fn a_query_that_waits_for_the_end_of_a_pipe_says_so() {
    for (options, query, words) in [
        (TIMED, "SELECT COUNT(*) FROM s", "waits for the end, since it has no window"),
        (TIMED, "SELECT * FROM s a JOIN s b ON a.k <> b.k", "tries every pair"),
        (TIMED, "SELECT * FROM s a LEFT JOIN s b USING (k)", "its join has no condition on time"),
        (TIMED, "SELECT COUNT(*) FROM s GROUP BY TUMBLE(other, INTERVAL '1' HOUR)", "a time that has no watermark"),
        ("time = 't'", "SELECT COUNT(*) FROM s WINDOW TUMBLING (SIZE 1 SECOND)", "lateness"),
    ] {
        start(options, query).1.says(words);
    }
}

#[test]
fn a_join_on_a_band_of_numbers_does_not_wait_nor_say_that_it_does() {
    let (_folder, mut job) = start(TIMED, "SELECT b.n FROM s a JOIN s b ON b.n BETWEEN a.n + 1 AND a.n + 2");
    job.send(r#"{"t":1,"n":7}"#).send(r#"{"t":2,"n":8}"#).writes(r#"{"n":8}"#);
    assert!(!job.close().outcome().stderr.contains("waits for the end"));
}
