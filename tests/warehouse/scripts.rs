//! What is made of a script before any store is opened.

use crate::harness::{Folder, Outcome};

fn explain(statements: &str) -> Outcome {
    let job = format!(
        "CREATE STREAM s WITH (source = 's.ndjson', time = 't');
        CREATE TABLE a AS SELECT k, v FROM s; CREATE TABLE b AS SELECT k, v FROM s; {statements}"
    );
    Folder::with(&[("s.ndjson", "{\"t\":1,\"k\":1,\"v\":1}"), ("job.sql", &job)])
        .run("docjoin run job.sql --warehouse w.db --explain")
}

#[test]
fn a_view_is_refreshed_by_partition_only_where_that_is_right() {
    let cases = "SELECT * FROM a WHERE round(v) > 1 => a, refreshed by
        SELECT @, k, SUM(v) FROM a GROUP BY k, @ ORDER BY 3 => a, refreshed by
        SELECT a.@, rank() OVER (PARTITION BY k, a.@ ORDER BY v) FROM a => a, refreshed by
        SELECT @, COUNT(*) FROM a JOIN b USING (k, @) GROUP BY 1 => a, b, refreshed by
        SELECT x.@ FROM a x LEFT JOIN b AS y ON x.k = y.k AND y.@ = x.@ => a, b, refreshed by
        SELECT @, v FROM a UNION ALL SELECT @, k FROM b => a, b, refreshed by
        SELECT @, v FROM a UNION ALL SELECT k, @ FROM b => a, b, refreshed in full
        SELECT @, MAX(v) FROM a => a, refreshed in full
        SELECT @, MAX(v) FROM a GROUP BY k => a, refreshed in full
        SELECT SUM(v) FROM a GROUP BY @ => a, refreshed in full
        SELECT rowtime AS @ FROM a => a, refreshed in full
        SELECT @ FROM a LIMIT 3 => a, refreshed in full
        SELECT @, SUM(v) OVER (ORDER BY @) FROM a => a, refreshed in full
        SELECT @ FROM a WHERE rowtime > datetime('now', '-1 hour') => a, refreshed in full
        SELECT @ FROM a WHERE k IN (SELECT k FROM b) => a, b, refreshed in full
        SELECT @ FROM a WHERE k IN b => a, b, refreshed in full
        SELECT y.@ FROM a x LEFT JOIN b y ON x.@ = y.@ => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.@ = b.@ AND a.k = b.k OR a.v = 1 => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.k BETWEEN 1 AND a.@ = b.@ => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.@ = a.@ => a, b, refreshed in full
        SELECT a.@ FROM a, (b) => a, b, refreshed in full
        WITH c(n) AS (SELECT extract(hour FROM rowtime) FROM b) SELECT n AS a FROM c => b, refreshed in full";
    for (query, expected) in cases.lines().map(|case| case.split_once(" => ").unwrap()) {
        let outcome = explain(&format!("CREATE MATERIALIZED VIEW w AS {}", query.replace('@', "partition_start")));
        assert!(
            outcome.stdout.contains(&format!("stored w: from {expected}")),
            "{query}\n{}{}",
            outcome.stdout,
            outcome.stderr
        );
    }
}

#[test]
fn mistakes_are_named() {
    let cases = "@ w AS SELECT * FROM x; @ x AS SELECT * FROM y; @ y AS SELECT * FROM a, x => cycle: x reads y reads x
        @ w AS SELECT * FROM a JOIN elsewhere USING (k) => no stored table or view elsewhere
        @ w AS SELECT * FROM s => store its rows first
        @ w AS SELECT * FROM main.a => declared names alone
        @ w AS SELECT 1) FROM a => nothing opens
        @ w AS SELECT 1 => reads no stored table
        @ A AS SELECT * FROM b => declared twice
        @ docjoin_job AS SELECT * FROM b => docjoin's own
        @ w WITH (priority = 0) AS SELECT * FROM b => is not a number from
        CREATE TABLE c AS SELECT * FROM s => list them
        CREATE TABLE c AS SELECT k AS partition_start FROM s => two columns
        CREATE TABLE c WITH (partition = '0s') AS SELECT k FROM s => whole seconds
        CREATE TABLE c AS SELECT k FROM a => only a MATERIALIZED VIEW";
    for (statements, words) in cases.lines().map(|case| case.split_once(" => ").unwrap()) {
        explain(&statements.replace('@', "CREATE MATERIALIZED VIEW")).gives(2, "").says(words).says("job.sql:2:");
    }
}
