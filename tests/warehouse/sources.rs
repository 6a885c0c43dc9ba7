//! A database's tables and views as inputs.

use crate::kills;
use crate::stopped::StoppedJob;
use crate::store::{PASSWORD, Server, Store};

on_both_stores!(
    a_table_is_an_input_and_a_lookup,
    values_keep_their_types,
    a_name_is_only_a_name,
    a_live_job_loads_it_anew,
    a_resumed_job_goes_on_only_after_the_same_rows,
    each_row_is_read_once_whatever_is_killed,
);

fn address(store: &Store, table: &str) -> String {
    format!("{}{}table={table}", store.location, if store.location.contains('?') { '&' } else { '?' })
}

fn shop(server: &Server) -> Store {
    let store = server.store(&[("orders.csv", "user\n2\n3\n")]);
    store.rows("CREATE TABLE users (id INTEGER, name TEXT)");
    store.rows("INSERT INTO users VALUES (1, 'Ada'), (2, 'Bo')");
    store
}

fn a_table_is_an_input_and_a_lookup(server: &Server) {
    let store = shop(server);
    store.rows("CREATE VIEW firsts AS SELECT name FROM users WHERE id = 1");
    let (users, firsts, run) = (address(&store, "users"), address(&store, "firsts"), |job: &str| store.folder.run(job));
    run(&format!("docjoin filter '{firsts}'")).gives(0, r#"{"name":"Ada"}"#).says_nothing();
    run(&format!("docjoin enrich orders.csv '{users}' --on user=id --select right.name --format csv"))
        .gives(0, r#"{"name":"Bo"} {"name":null}"#);
    run(&format!("docjoin join '{users}' '{firsts}' --on name --select left.id")).gives(0, r#"{"id":1}"#);
    let sources = format!("CREATE STREAM o WITH (source = 'orders.csv'); CREATE TABLE u WITH (source = '{users}')");
    run(&format!("docjoin run -e \"{sources}; SELECT u.name FROM o JOIN u ON o.user = u.id\""))
        .gives(0, r#"{"name":"Bo"}"#);
    run(&format!("docjoin filter '{users}' --follow")).gives(2, "").says("--refresh");
    run(&format!("docjoin enrich orders.csv '{users}' --on user=id --type full --state s"))
        .gives(2, "")
        .says("resumed");
}

fn values_keep_their_types(server: &Server) {
    let store = server.store(&[]);
    let (more, values, fields) = match server {
        Server::Sqlite => (
            "b BLOB, k JSONB, bad JSON, raw TEXT",
            "x'00ff', jsonb('[1]'), '{', CAST(x'ff' AS TEXT)",
            r#""k":[1],"bad":"{","raw":{"$binary":{"base64":"/w==","subType":"00"}}"#,
        ),
        Server::Postgres { .. } => (
            "b BYTEA, k JSONB, exact NUMERIC, t TIMESTAMPTZ, day DATE, list INTEGER[]",
            r"'\x00ff', '[1]', 12345678901234567890.10, '2026-05-16 16:00:00.000001+02', '2026-05-16', '{1,NULL}'",
            r#""k":[1],"exact":12345678901234567890.10,"t":"2026-05-16T14:00:00.000001Z","day":"2026-05-16","list":[1,null]"#,
        ),
    };
    store.rows(&format!("CREATE TABLE t (i BIGINT, d DOUBLE PRECISION, s TEXT, y BOOLEAN, z TEXT, j JSON, {more})"));
    let shared = "9007199254740993, 0.30000000000000004, 'a\"\n', TRUE, NULL, '{\"a\":\n [1.0, \"b c\"]}'";
    store.rows(&format!("INSERT INTO t VALUES ({shared}, {values})"));
    let shared = r#""i":9007199254740993,"d":0.30000000000000004,"s":"a\"\n","y":true,"z":null,"j":{"a":[1.0,"b c"]}"#;
    let row = format!(r#"{{{shared},"b":{{"$binary":{{"base64":"AP8=","subType":"00"}}}},{fields}}}"#);
    store.folder.run(&format!("docjoin filter '{}'", address(&store, "t"))).gives(0, &row);
}

fn a_name_is_only_a_name(server: &Server) {
    let store = shop(server);
    store.rows(r#"CREATE TABLE "Odd""; name" AS SELECT 1 AS "a""b""#);
    let filter = |table| store.folder.run(&format!("docjoin filter '{}'", address(&store, table)));
    filter("Odd%22;%20name").gives(0, r#"{"a\"b":1}"#);
    let refused = filter("users WHERE id > 1");
    assert!(!refused.gives(2, "").says("users WHERE id > 1").stderr.contains(PASSWORD));
    if let Server::Postgres { .. } = server {
        filter(&format!("{}.users", store.rows("SELECT current_schema()")[0])).says_nothing();
        let refused = store.folder.run(&format!("docjoin filter '{}'", store.location));
        assert!(!refused.gives(2, "").says("?table=schema.name").stderr.contains(PASSWORD));
    }
}

#[test]
fn a_sqlite_file_with_one_table_needs_no_name() {
    let store = shop(&Server::Sqlite);
    for name in ["w.db", "sqlite:w.db", "sqlite://w.db?table=Users"] {
        store.folder.run(&format!("docjoin filter '{name}' --select id")).gives(0, r#"{"id":1} {"id":2}"#);
    }
    store.rows("CREATE TABLE items (id)");
    store.folder.run("docjoin filter w.db").gives(2, "").says("?table=NAME to choose one of items, users");
    store.folder.run("docjoin filter 'none.db?table=a'").gives(2, "").says("No such file");
    assert!(!store.folder.path("none.db").exists());
    store.folder.run("printf '%-511s\\n' {} > lines.db; docjoin filter lines.db").gives(0, "{}");
}

fn a_live_job_loads_it_anew(server: &Server) {
    let store = shop(server);
    let users = address(&store, "users");
    let mut job = store.folder.start(&format!("enrich - '{users}' --on id --select right.name --refresh 10ms"));
    job.send(r#"{"id":1}"#).writes(r#"{"name":"Ada"}"#);
    store.rows("UPDATE users SET name = 'Cy'");
    let mut is_new = |_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        job.send(r#"{"id":1}"#).row() == r#"{"name":"Cy"}"#
    };
    assert!((0..3000).any(&mut is_new));
    store.rows("DROP TABLE users");
    job.says("the table stays as it was");
    job.send(r#"{"id":1}"#).writes(r#"{"name":"Cy"}"#);
}

fn a_resumed_job_goes_on_only_after_the_same_rows(server: &Server) {
    let store = server.store(&[]);
    let numbers = "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 20000)";
    store.rows(&format!("CREATE TABLE t AS {numbers} SELECT n, CAST(n AS TEXT) AS v FROM s"));
    // The run fails near its end, after many checkpoints.
    store.rows("UPDATE t SET v = 'never' WHERE n = 20000");
    let flags = "--time v --strict --select n --block-size 4KiB --checkpoint-every 1us -o rows.ndjson";
    let run = |state| store.folder.run(&format!("docjoin filter '{}' {flags} --state {state}", address(&store, "t")));
    run("first").gives(2, "").says("never");
    store.rows("UPDATE t SET v = '1' WHERE n = 20000");
    run("first").gives(0, "").says("resum");
    let rows = store.folder.values("rows.ndjson");
    assert!(rows.iter().map(|row| row["n"].as_u64().unwrap()).eq(1..=20000));

    store.rows("UPDATE t SET v = 'never' WHERE n = 20000");
    run("second").gives(2, "").says("never");
    store.rows("DELETE FROM t WHERE n IN (1, 20000)");
    run("second").gives(2, "").says("have changed since the checkpoint");
}

fn each_row_is_read_once_whatever_is_killed(server: &Server) {
    let store = server.store(&[]);
    store.rows("CREATE TABLE t (k INTEGER)");
    store.rows(
        "WITH RECURSIVE n(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM n WHERE k < 5000) INSERT INTO t SELECT k FROM n",
    );
    let job = || format!("filter '{}' --block-size 1KB --state state -o rows {}", address(&store, "t"), kills::flags());
    let mut killed = 0;
    while killed < kills::times(4) {
        store.folder.run("rm -rf state rows").gives(0, "");
        for _ in 0..4 {
            let mut live = store.folder.start(&job());
            kills::wait_a_moment(80);
            killed += u64::from(kills::count(live.kill()));
        }
        store.folder.run(&format!("docjoin {} && seq -f '{{\"k\":%g}}' 5000 | cmp - rows", job())).gives(0, "");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stored_position_in_a_table_of_postgres_resumes() {
    let server = Server::postgres();
    let Server::Postgres { port, .. } = &server else { unreachable!() };
    let job = StoppedJob::new("state-v2-servers/postgres", &format!("127.0.0.1:{port}"));
    server.store(&[]).rows(&job.lines("table.sql").concat());
    assert_eq!(job.resume(), job.expected());
}
