//! Windows that conditions and keys imply, and those of other dialects. `tests/duckdb` checks their rows at length.

use crate::harness::{Folder, Live};

const STREAM: &str = "CREATE STREAM s WITH (source = '-', time = 't', lateness = '0s');";

fn start(query: &str) -> (Folder, Live) {
    let folder = Folder::with(&[("job.sql", &format!("{STREAM} {query}")), ("keys.csv", "k,name\n1,one\n")]);
    let live = folder.start("run job.sql");
    (folder, live)
}

#[test]
fn a_bucket_of_the_time_is_written_when_the_watermark_has_passed_it() {
    for query in [
        "SELECT COUNT(*) AS n FROM s GROUP BY date_trunc('minute', t)",
        "SELECT COUNT(*) AS n FROM s GROUP BY time_bucket(INTERVAL '7' MINUTE, t), k",
        "SELECT COUNT(*) AS n FROM s GROUP BY t::DATE",
        "SELECT COUNT(*) AS n FROM s JOIN 'keys.csv' USING (k) GROUP BY date_trunc('hour', t), name",
        "SELECT COUNT(*) AS n FROM s WHERE k IN (SELECT k FROM 'keys.csv') GROUP BY date_trunc('hour', t)",
        "SELECT COUNT(*) AS n FROM s WHERE k = (SELECT MAX(k) FROM 'keys.csv') GROUP BY date_trunc('hour', t)",
        "SELECT COUNT(*) AS n FROM TUMBLE(s, t, INTERVAL '1' HOUR) GROUP BY window_start, window_end",
        "SELECT MAX(n) AS n FROM (SELECT date_trunc('hour', t) AS h, COUNT(*) AS n FROM s GROUP BY h, k) GROUP BY h",
        "SELECT COUNT(*) AS n FROM s a JOIN s b ON b.t BETWEEN a.t - INTERVAL '0' SECOND AND a.t GROUP BY date(a.t)",
    ] {
        let (_folder, mut live) = start(query);
        live.send(r#"{"k":1,"t":1}"#).send(r#"{"k":1,"t":2}"#).send(r#"{"k":1,"t":200000}"#).writes(r#"{"n":2}"#);
    }
}

#[test]
fn a_row_that_a_band_leaves_unmatched_is_written_when_the_watermark_has_passed_it() {
    for condition in [
        "b.t > a.t AND b.t <= a.t + INTERVAL '5' SECOND",
        "b.t BETWEEN a.t + 1 AND a.t + 5",
        "b.t > a.t AND b.t - a.t < 5",
        "b.t > a.t AND date_diff('second', a.t, b.t) < 5",
        "b.t > a.t AND b.t < a.until",
        "b.k <> a.k AND date_trunc('minute', a.t) = date_trunc('minute', b.t)",
    ] {
        let (_folder, mut live) =
            start(&format!("SELECT t FROM s a WHERE NOT EXISTS (SELECT 1 FROM s b WHERE {condition})"));
        live.send(r#"{"k":1,"t":1,"until":6}"#).send(r#"{"k":2,"t":1000,"until":1001}"#).writes(r#"{"t":1}"#);
    }
}

#[test]
fn explain_names_the_index_of_a_band_and_any_step_that_loops() {
    let plan = |from: &str| {
        let script = format!("CREATE STREAM s WITH (source = 's.json', time = 't'); SELECT a.t FROM {from}");
        Folder::with(&[("s.json", "{\"t\":1}"), ("job.sql", &script)]).run("docjoin run job.sql --explain").stdout
    };
    assert!(plan("s a, s b WHERE b.t BETWEEN a.t AND a.t + INTERVAL '1' SECOND").contains("between 0s and 1s"));
    assert!(plan("'s.json' a JOIN 's.json' b ON a.x BETWEEN b.low AND b.high").contains("R-tree on time"));
    assert!(plan("s a JOIN s b ON a.t <> b.t").contains("it tries every pair"));
}

#[test]
fn a_row_is_late_only_once_its_window_and_its_grace_are_over() {
    let folder = Folder::with(&[(
        "job.sql",
        "CREATE STREAM s WITH (source = '-', timestamp = 't', value_format = 'JSON');
        SELECT SUM(t) AS sum FROM s WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 10 SECONDS)",
    )]);
    let outcome = folder.run(r#"printf '{"t":%s}\n' 50 1 69 2 70 4 60 | docjoin run job.sql"#);
    outcome.gives(1, r#"{"sum":53} {"sum":199}"#).says(":6: ");
}

#[test]
fn an_empty_window_counts_nothing_and_repeats_only_what_it_is_asked_to() {
    let rows = |fill: &str| {
        let script = format!(
            "{STREAM} SELECT k, epoch(WINDOWSTART) AS at, COUNT(*) AS n, MAX(v) AS v \
            FROM s WINDOW TUMBLING (SIZE 10 SECONDS, FILL {fill}) GROUP BY k HAVING k = 1"
        );
        let data = r#"{"k":1,"t":1,"v":5} {"k":2,"t":15,"v":6} {"k":1,"t":25,"v":7} {"k":2,"t":95,"v":8}"#;
        Folder::with(&[("job.sql", &script), ("s.json", data)]).run("docjoin run job.sql < s.json")
    };
    let around =
        |v| format!(r#"{{"k":1,"at":0,"n":1,"v":5}} {{"k":1,"at":10,"n":0,"v":{v}}} {{"k":1,"at":20,"n":1,"v":7}}"#);
    rows("NULL").gives(0, &around("null"));
    rows("PREVIOUS").gives(0, &around("5"));
}

#[test]
fn a_script_for_flink_reads_and_writes_its_files() {
    let folder = Folder::with(&[
        ("bid.csv", "1,2026-01-01 00:00:01\n2,2026-01-01 00:00:09\n4,2026-01-01 00:00:31\n"),
        (
            "job.sql",
            "CREATE TABLE bid (price BIGINT, at TIMESTAMP(3), WATERMARK FOR at AS at - INTERVAL '4' SECOND)
              WITH ('connector' = 'filesystem', 'path' = 'bid.csv', 'format' = 'csv');
            CREATE TABLE totals (total BIGINT) WITH ('connector' = 'print');
            CREATE TEMPORARY VIEW windowed AS SELECT * FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(at), INTERVAL '10' SECOND));
            INSERT INTO totals SELECT SUM(price) FROM windowed GROUP BY window_start, window_end;
            COPY (SELECT MAX(price) AS most FROM bid) TO 'most.csv' (HEADER)",
        ),
    ]);
    folder.run("docjoin run job.sql && cat most.csv").gives(0, r#"{"total":3} {"total":4} most 4"#);
}

#[test]
fn a_total_has_its_row_even_of_no_rows() {
    let query =
        "SELECT k, GROUPING(k) AS level, COUNT(*) AS n, MAX(k) AS most FROM 'k.csv' WHERE k > 1 GROUP BY ROLLUP (k)";
    let outcome = Folder::with(&[("k.csv", "k\n1\n")]).run(&format!("docjoin run -e \"{query}\""));
    outcome.gives(0, r#"{"k":null,"level":1,"n":0,"most":null}"#);
}

#[test]
fn flags_shape_a_row_as_a_script_does() {
    let folder = Folder::with(&[("a.json", r#"{"id":1,"v":2,"w":3}"#), ("b.csv", "id,V\n1,x\n")]);
    let select = |list: &str| folder.run(&format!("docjoin join a.json b.csv --on id --select '{list}'"));
    select("*").gives(0, r#"{"id":1,"v":2,"w":3,"id_1":"1","V":"x"}"#);
    select("left.id, right.id").gives(0, r#"{"id":1,"id_1":"1"}"#);
    select("left.* EXCLUDE w REPLACE (left.v * 2 AS v), right.* EXCLUDE (ID) RENAME (v AS word)")
        .gives(0, r#"{"id":1,"v":4,"word":"x"}"#);
    select("unnest(left.v)").gives(2, "").says("a script's SELECT");
}
