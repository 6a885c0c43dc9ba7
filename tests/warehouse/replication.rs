//! PostgreSQL's logical replication of a warehouse.

use crate::store::{Server, Store};

/// Publishes every table, docjoin's own too, to a server that starts with their definitions.
fn subscribe(store: &Store, copy: &Store) {
    let schema = &store.rows("SELECT current_schema()")[0];
    store.rows("CREATE PUBLICATION everything FOR ALL TABLES");
    let (from, to) = (&store.location, &copy.location);
    let copied =
        store.folder.run(&format!("pg_dump --schema-only --no-publications '{from}' | psql -qX -o /dev/null '{to}'"));
    copied.gives(0, "").says_nothing();
    copy.rows(&format!("SET search_path = {schema}"));
    copy.rows(&format!("CREATE SUBSCRIPTION everything CONNECTION '{from}' PUBLICATION everything"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_subscriber_follows_loads_refreshes_expiry_and_a_rebuilding() {
    let job = "CREATE STREAM s (v INT) WITH (source = 's.ndjson', time = 't', follow = true);
        CREATE TABLE t WITH (period = '5ms', retain = '1h') AS SELECT v FROM s;
        CREATE TABLE last (PRIMARY KEY (k)) WITH (period = '5ms') AS SELECT 'one' AS k, v FROM s;
        CREATE MATERIALIZED VIEW hours AS SELECT partition_start, SUM(v) AS v FROM t GROUP BY 1;
        CREATE MATERIALIZED VIEW alike AS SELECT v, CAST(NULL AS TEXT) AS nothing FROM t";
    let servers = [Server::postgres(), Server::postgres()];
    let store = servers[0].store(&[("job.sql", job), ("s.ndjson", &"{\"t\":10,\"v\":1}\n".repeat(2))]);
    let copy = servers[1].store(&[]);
    let sums = "SELECT (SELECT SUM(v) FROM t), (SELECT SUM(v) FROM hours), (SELECT SUM(v) FROM alike)";
    let mut live = store.folder.start(&store.arguments());
    store.awaits(sums, "2|2|2");
    subscribe(&store, &copy);
    copy.awaits("SELECT COUNT(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r')", "0");
    store.append("s.ndjson", "{\"t\":20,\"v\":4}\n");
    copy.awaits(sums, "6|6|6");
    store.append("s.ndjson", "{\"t\":20000,\"v\":8}\n");
    copy.awaits(sums, "8|8|8");
    copy.awaits("SELECT k, v FROM last", "one|8");
    live.signal("TERM").outcome().says("interrupted");

    std::fs::write(store.folder.path("job.sql"), job.replace("SELECT v, CAST", "SELECT v * 10 AS v, CAST")).unwrap();
    let _live = store.folder.start(&store.arguments());
    copy.awaits(sums, "8|8|80");
    assert_eq!(copy.rows("SELECT * FROM t"), ["8|1970-01-01 05:33:20|1970-01-01 05:00:00"]);
}

/// The fixture was killed with a batch not yet loaded, and a window open.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_warehouse_of_format_1_resumes_under_a_publication() {
    let server = Server::postgres();
    let store = server.store(&[("job.sql", include_str!("../fixtures/warehouse-v1/job.sql"))]);
    store.rows(include_str!("../fixtures/warehouse-v1-postgres/dump.sql"));
    store.rows("CREATE PUBLICATION everything FOR ALL TABLES");
    assert!(store.try_rows("DELETE FROM hours").unwrap_err().contains("replica identity"));
    let mut live = store.folder.start(&store.arguments());
    live.send(r#"{"t":25,"v":8}"#).close().outcome().gives(0, "").says("resuming");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "12", "2"]);
    assert_eq!(store.rows("SELECT * FROM hours"), ["1970-01-01 00:00:00|15"]);
    store.rows("DELETE FROM t; DELETE FROM raw");
}
