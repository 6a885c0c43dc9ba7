//! What is made of a script before any store is opened.

use crate::harness::{Folder, Outcome};

#[derive(Debug, Clone, Copy)]
enum Dialect {
    Sqlite,
    Postgres,
}

const DIALECTS: [Dialect; 2] = [Dialect::Sqlite, Dialect::Postgres];

fn explain(dialect: Dialect, statements: &str) -> Outcome {
    // The store is never opened, so a port of the test's own can stand in for the server.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let store = match dialect {
        Dialect::Sqlite => "w.db".into(),
        Dialect::Postgres => format!("postgres://{}/w", listener.local_addr().unwrap()),
    };
    let job = format!(
        "CREATE STREAM s WITH (source = 's.ndjson', time = 't');
        CREATE TABLE a AS SELECT k, v FROM s; CREATE TABLE b AS SELECT k, v FROM s; {statements}"
    );
    Folder::with(&[("s.ndjson", "{\"t\":1,\"k\":1,\"v\":1}"), ("job.sql", &job)])
        .run(&format!("docjoin run job.sql --warehouse {store} --explain"))
}

/// Each line of `cases` has a query, with `@` for `partition_start`, and how it is explained.
fn assert_refreshes(dialect: Dialect, cases: &str) {
    for (query, expected) in cases.lines().map(|case| case.split_once(" => ").unwrap()) {
        let view = format!("CREATE MATERIALIZED VIEW w AS {}", query.replace('@', "partition_start"));
        let Outcome { stdout, stderr, .. } = explain(dialect, &view);
        assert!(stdout.contains(&format!("stored w: from {expected}")), "{dialect:?}: {query:.200}\n{stdout}{stderr}");
    }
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
        SELECT y.@ FROM a x LEFT JOIN b y ON x.@ = y.@ => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.@ = b.@ AND a.k = b.k OR a.v = 1 => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.k BETWEEN 1 AND a.@ = b.@ => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.@ = a.@ => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.@ = b.@ AND a.k IS DISTINCT FROM b.k OR a.v = 1 => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON (a.@ = b.@) AND (a.k = b.k OR a.v = 1) => a, b, refreshed by
        SELECT @, k AS age, CASE WHEN v > 0 THEN 1 END FROM a => a, refreshed by
        SELECT @, CURRENT_DATE FROM a => a, refreshed in full
        SELECT @ FROM a GROUP BY @ HAVING MAX(v) > random() => a, refreshed in full
        SELECT @ FROM a EXCEPT SELECT @ FROM b => a, b, refreshed in full
        SELECT a.@ FROM a, (b) => a, b, refreshed in full
        WITH c(n) AS (SELECT extract(hour FROM rowtime) FROM b) SELECT n AS a FROM c => b, refreshed in full";
    DIALECTS.into_iter().for_each(|dialect| assert_refreshes(dialect, cases));
}

#[test]
fn each_store_has_its_own_syntax() {
    let sqlite = "SELECT @ FROM a WHERE k IN b => a, b, refreshed in full
        SELECT @ FROM [a] WHERE k GLOB '1*' => a, refreshed by
        SELECT a.@ FROM a JOIN b ON a.@ = b.@ AND a.k GLOB b.k OR a.v = 1 => a, b, refreshed in full
        SELECT a.@ FROM a JOIN b ON a.@ = b.@ AND a.k IS b.k OR a.v = 1 => a, b, refreshed in full
        SELECT @, strftime('%s') FROM a => a, refreshed in full
        SELECT @, date(\"now\") FROM a => a, refreshed in full
        SELECT @, value FROM a, json_each(v) => a, refreshed in full";
    assert_refreshes(Dialect::Sqlite, sqlite);
    let postgres = "SELECT @, v::numeric(9, 2), rowtime AT TIME ZONE 'UTC' FROM a WHERE k ILIKE 'x%' => a, refreshed by
        SELECT @, k FROM a UNION ALL TABLE b => a, b, refreshed in full
        SELECT DISTINCT ON (k) @ FROM ONLY a => a, refreshed in full
        SELECT @, COUNT(*) FROM a GROUP BY ROLLUP (@) => a, refreshed in full
        SELECT @ FROM a TABLESAMPLE BERNOULLI (10) => a, refreshed in full
        SELECT @ FROM a WHERE rowtime > timestamp 'yesterday' => a, refreshed in full
        SELECT @, localtimestamp FROM a => a, refreshed in full
        SELECT @ FROM a x (@, v) => a, refreshed in full
        SELECT @ FROM a WHERE k = ANY (SELECT k FROM b) FETCH FIRST 1 ROW ONLY => a, b, refreshed in full";
    assert_refreshes(Dialect::Postgres, postgres);
}

#[test]
fn a_query_that_only_the_store_can_parse_is_refreshed_in_full() {
    // SQLite takes a join's words in any order. The column `top` is not the view.
    let job = "CREATE STREAM s WITH (source = 's.ndjson', time = 't');
        CREATE TABLE a AS SELECT k, v AS top FROM s; CREATE TABLE b AS SELECT k FROM s;
        CREATE MATERIALIZED VIEW w AS SELECT a.partition_start, top FROM a OUTER LEFT JOIN b USING (partition_start);
        CREATE MATERIALIZED VIEW top AS SELECT SUM(top) AS total FROM w";
    let folder = Folder::with(&[("s.ndjson", "{\"t\":1,\"k\":1,\"v\":7}"), ("job.sql", job)]);
    folder
        .run("docjoin run job.sql --warehouse w.db")
        .gives(0, "")
        .says("w cannot be analysed")
        .says("when a or b changes");
    let store = rusqlite::Connection::open(folder.path("w.db")).unwrap();
    assert_eq!(store.query_row("SELECT total FROM top", [], |row| row.get(0)), Ok(7));
}

#[test]
fn a_long_or_deep_query_is_no_crash() {
    let chain = |terms: usize| format!("SELECT @, v{} FROM a", "+1".repeat(terms));
    let (open, close) = ("(".repeat(1000), ")".repeat(1000));
    let cases = [
        chain(4_990) + " => a, refreshed by",
        chain(200_000) + " => a, refreshed in full",
        format!("SELECT @, {open}v{close} FROM a => a, refreshed in full"),
        format!("SELECT @ FROM {open}a{close} => a, refreshed in full"),
    ];
    DIALECTS.into_iter().for_each(|dialect| assert_refreshes(dialect, &cases.join("\n")));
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
        CREATE TABLE c (PRIMARY KEY (kk)) AS SELECT k FROM s => the key has kk, which the query does not select
        CREATE TABLE c (kk INT PRIMARY KEY) AS SELECT k FROM s => names no column kk
        CREATE TABLE c (k PRIMARY KEY, v PRIMARY KEY) AS SELECT k, v FROM s => PRIMARY KEY (a, b)
        CREATE TABLE c (k PRIMARY KEY) WITH (output_key = 'v') AS SELECT k, v FROM s => leave out one
        CREATE TABLE c WITH (output_key = 'k, K') AS SELECT k FROM s => in the key twice
        CREATE TABLE c WITH (output_key = 'k + 1') AS SELECT k FROM s => output_key:
        CREATE TABLE c (k INT NOT NULL) AS SELECT k FROM s => constraints are not supported
        CREATE STREAM c (k INT PRIMARY KEY) WITH (source = 's.ndjson') => a source's PRIMARY KEY is one column of a table
        CREATE TABLE c AS SELECT k FROM a => only a MATERIALIZED VIEW";
    for (statements, words) in cases.lines().map(|case| case.split_once(" => ").unwrap()) {
        explain(Dialect::Sqlite, &statements.replace('@', "CREATE MATERIALIZED VIEW"))
            .gives(2, "")
            .says(words)
            .says("job.sql:2:");
    }
}
