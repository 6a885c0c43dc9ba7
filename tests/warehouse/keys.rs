//! Tables with a declared key.

use crate::store::Server;

on_both_stores!(
    every_spelling_upserts_in_order,
    a_refused_row_leaves_the_one_before_it,
    a_key_cannot_be_added_changed_or_removed,
    retention_goes_by_each_keys_last_row,
    changes_leave_the_rows_that_are_current,
    a_log_of_changes_is_mirrored,
);

const SOURCE: &str = "CREATE STREAM s WITH (source = 's.csv', time = 't');";
const ROWS: (&str, &str) = ("s.csv", "t,k,j,v\n10,1,a,1\n4000,2,a,2\n20,1,b,3\n8000,1,a,4\n5,2,a,5\n");

fn every_spelling_upserts_in_order(server: &Server) {
    let (store, select) = (server.store(&[ROWS]), "AS SELECT k, j, v FROM s;");
    let job = format!(
        "{SOURCE} CREATE TABLE a (k INT NOT NULL PRIMARY KEY, v DOUBLE) {select} CREATE TABLE b (K primary key) {select}
        CREATE TABLE c WITH (output_key = 'k') {select} CREATE TABLE d (v INT, PRIMARY KEY (k, j)) {select}
        CREATE TABLE e WITH (output_key = 'j, \"k\"') {select} CREATE TABLE f (PRIMARY KEY (partition_start)) {select}
        CREATE TABLE g (PRIMARY KEY (j, rowtime, partition_start)) AS SELECT j FROM s"
    );
    store.run(&job).gives(0, "").says_nothing();
    for table in ["a", "b", "c"] {
        assert_eq!(store.rows(&format!("SELECT k, v FROM {table}")), ["1|4", "2|5"]);
    }
    assert_eq!(store.rows("SELECT k + v FROM a"), ["5", "7"]);
    for table in ["d", "e"] {
        assert_eq!(store.rows(&format!("SELECT k, j, v FROM {table}")), ["1|a|4", "1|b|3", "2|a|5"]);
    }
    assert_eq!(store.rows("SELECT v FROM f"), ["2", "4", "5"]);
    assert_eq!(store.rows("SELECT COUNT(*) FROM g"), ["5"]);
    assert!(store.try_rows("INSERT INTO d SELECT * FROM d").is_err());
}

fn a_refused_row_leaves_the_one_before_it(server: &Server) {
    let store = server.store(&[("s.csv", "t,k,v\n1,1,10\n1,2,20\n")]);
    let job = format!("{SOURCE} CREATE TABLE t (k INT PRIMARY KEY, v INT) AS SELECT k, v FROM s");
    store.run(&job).gives(0, "");
    store.rows("CREATE UNIQUE INDEX mine ON t (v)");
    store.append("s.csv", "2,1,11\n2,,12\n2,1,20\n2,3,30\n2,4,30\n");
    store.folder.run(&format!("docjoin {} --rejects r.ndjson", store.arguments())).gives(0, "").says("k is null");
    assert_eq!(store.rows("SELECT k, v FROM t"), ["1|11", "2|20", "3|30"]);
    assert_eq!(store.folder.values("r.ndjson").len(), 3);
}

fn a_key_cannot_be_added_changed_or_removed(server: &Server) {
    let store = server.store(&[ROWS]);
    let job = |a: &str, b: &str| {
        format!("{SOURCE} CREATE TABLE a {a} AS SELECT k, v FROM s; CREATE TABLE b {b} AS SELECT k, v FROM s")
    };
    store.run(&job("", "(k PRIMARY KEY)")).gives(0, "");
    store.append("s.csv", "9000,1,a,6\n");
    store.run(&job("(k PRIMARY KEY)", "(k PRIMARY KEY)")).gives(2, "").says("the table a has").says("with the key (k)");
    for changed in ["", "(v PRIMARY KEY)"] {
        store.run(&job("", changed)).gives(2, "").says("the table b has").says("with the key (k), and would now");
    }
    store.run(&job("", "WITH (output_key = 'k')")).gives(0, "");
    assert_eq!(store.rows("SELECT COUNT(*) FROM a"), ["6"]);
    assert_eq!(store.rows("SELECT k, v FROM b"), ["1|6", "2|5"]);
}

fn retention_goes_by_each_keys_last_row(server: &Server) {
    let store = server.store(&[("s.csv", "t,k\n1,kept\n2,gone\n")]);
    let job = format!(
        "{SOURCE} CREATE TABLE t (k PRIMARY KEY) WITH (retain = '1h') AS SELECT k FROM s;
        CREATE MATERIALIZED VIEW w AS SELECT partition_start, k FROM t"
    );
    store.run(&job).gives(0, "");
    store.append("s.csv", "18000,kept\n");
    store.run(&job).gives(0, "");
    assert_eq!(store.rows("SELECT * FROM w"), ["1970-01-01 05:00:00|kept"]);
}

fn changes_leave_the_rows_that_are_current(server: &Server) {
    let job = format!(
        "CREATE STREAM s (k INT, v INT) WITH (source = 's.csv', time = 't');
        CREATE STREAM u (k INT, v INT) WITH (source = 's.csv', time = 't', latest_by = 'k', delete = 'v = 0');
        CREATE STREAM sums AS SELECT k, SUM(v) AS v FROM s GROUP BY k EMIT CHANGES;
        CREATE TABLE log AS SELECT k, v FROM s;
        CREATE TABLE latest (k PRIMARY KEY) WITH (partition = '5s') AS SELECT k, v FROM u;
        CREATE TABLE even (k PRIMARY KEY) AS SELECT k, SUM(v) AS v FROM s GROUP BY k HAVING SUM(v) % 2 = 0 EMIT CHANGES;
        CREATE TABLE best (place PRIMARY KEY) AS
            SELECT place, k FROM (SELECT k, ROW_NUMBER() OVER (ORDER BY v DESC, k) AS place FROM sums EMIT CHANGES) WHERE place <= 3;
        CREATE MATERIALIZED VIEW parts AS {PARTS}"
    );
    const PARTS: &str = "SELECT partition_start, COUNT(*) AS n FROM latest GROUP BY partition_start";
    let ranked = "SELECT ROW_NUMBER() OVER (ORDER BY SUM(v) DESC, k) AS place, k FROM log GROUP BY k";
    let (store, mut rng) = (server.store(&[("s.csv", "t,k,v\n")]), fastrand::Rng::with_seed(1));
    for day in 0..8 {
        (day * 15..day * 15 + 15)
            .for_each(|t| store.append("s.csv", &format!("{t},{},{}\n", rng.u8(..7), rng.u8(..4))));
        store.run(&job).gives(0, "");
        for (stored, expected) in [
            (
                "k, v FROM latest",
                "SELECT k, v FROM log WHERE v <> 0 AND rowtime IN (SELECT MAX(rowtime) FROM log GROUP BY k)",
            ),
            ("k, v FROM even", "SELECT k, SUM(v) FROM log GROUP BY k HAVING SUM(v) % 2 = 0"),
            ("place, k FROM best", &format!("SELECT * FROM ({ranked}) AS r WHERE place <= 3")),
            ("* FROM parts", PARTS),
        ] {
            assert_eq!(store.rows(&format!("SELECT {stored}")), store.rows(expected), "{stored} on day {day}");
        }
    }
}

fn a_log_of_changes_is_mirrored(server: &Server) {
    let event = |op: &str, id: u8, name: &str| {
        let side = if op == "d" { "before" } else { "after" };
        format!("{{\"op\":\"{op}\",\"{side}\":{{\"id\":{id},\"name\":{name}}},\"ts_ms\":1778932800000}}\n")
    };
    let store = server.store(&[("log.ndjson", &(event("r", 1, "\"kettle\"") + &event("c", 2, "\"teapot\"")))]);
    let job = "CREATE STREAM s WITH (source = 'log.ndjson', cdc = 'debezium', latest_by = 'id');
        CREATE TABLE t (id INT PRIMARY KEY) AS SELECT id, name FROM s";
    store.run(job).gives(0, "");
    let events = [event("u", 1, "\"urn\""), event("d", 2, "null"), event("d", 9, "\"\\u0000\"")];
    std::fs::write(store.folder.path("log.ndjson"), events.concat()).unwrap();
    store.run(job).gives(0, "");
    assert_eq!(store.rows("SELECT id, name FROM t"), ["1|urn"]);
}
