//! Rows that a table will not take.

use crate::store::{Server, Store};

on_both_stores!(
    each_is_reported_once_across_kills_and_the_rest_are_loaded,
    a_time_out_of_range_costs_only_its_row,
    a_view_reports_each_once_however_often_it_is_refreshed,
    a_query_that_fails_is_no_rows_fault
);

/// The `id` and the message of each.
fn rejects(store: &Store) -> Vec<(u64, String)> {
    let read = |entry: serde_json::Value| {
        assert_eq!(entry["reason"], "refused", "{entry}");
        let row: serde_json::Value = serde_json::from_str(entry["raw"].as_str().unwrap()).unwrap();
        (row["id"].as_u64().unwrap(), entry["message"].as_str().unwrap().into())
    };
    store.folder.values("rejects.ndjson").into_iter().map(read).collect()
}

fn each_is_reported_once_across_kills_and_the_rest_are_loaded(server: &Server) {
    let job = "CREATE STREAM s (id INT, k INT) WITH (source = 's.ndjson', time = 't', follow = true);
        CREATE TABLE t WITH (period = '5ms') AS SELECT id, k FROM s; CREATE MATERIALIZED VIEW n AS SELECT COUNT(*) AS n FROM t";
    let store = server.store(&[("job.sql", job), ("s.ndjson", "")]);
    let start = || store.folder.start(&format!("{} --rejects rejects.ndjson", store.arguments()));
    // Each fourth row has the key of the one before it.
    let line = |id: u64| format!("{{\"t\":1,\"id\":{id},\"k\":{}}}\n", id - u64::from(id % 4 == 3));
    let mut live = start();
    store.awaits("SELECT n FROM n", "0");
    store.rows("CREATE UNIQUE INDEX mine ON t (k)");
    for life in 0..6 {
        store.append("s.ndjson", &(20 * life..20 * (life + 1)).map(line).collect::<String>());
        match life % 3 {
            0 => {
                let last = format!(r#"\"id\":{},"#, 20 * life + 19);
                let reported = format!("until grep -qsF '{last}' rejects.ndjson; do sleep 0.02; done");
                store.folder.run(&format!("timeout 60 bash << 'END'\n{reported}\nEND")).gives(0, "");
            }
            1 => store.awaits("SELECT COUNT(*) FROM t", &(15 * (life + 1)).to_string()),
            _ => {}
        }
        live.kill();
        live = start();
    }
    live.says("resuming");
    store.awaits("SELECT n FROM n", "90");
    live.signal("TERM").outcome().says("interrupted");
    assert_eq!(Vec::from_iter(rejects(&store).iter().map(|reject| reject.0)), Vec::from_iter((3..120).step_by(4)));
    assert_eq!(store.rows("SELECT COUNT(*) FROM docjoin_refused"), ["0"]);
}

/// Has `table` refuse the rows for which `condition` holds, in the store's most drastic way.
fn guard(server: &Server, store: &Store, table: &str, condition: &str) {
    store.rows(&match server {
        Server::Sqlite => format!(
            "CREATE TRIGGER guard_{table} AFTER INSERT ON {table} WHEN {condition} BEGIN SELECT RAISE(ROLLBACK, 'no'); END"
        ),
        _ => format!(
            "CREATE OR REPLACE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
            CREATE CONSTRAINT TRIGGER guard_{table} AFTER INSERT ON {table} DEFERRABLE INITIALLY DEFERRED
            FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION guard()"
        ),
    });
}

fn a_view_reports_each_once_however_often_it_is_refreshed(server: &Server) {
    let job = |parts: &str| {
        format!(
            "CREATE STREAM s (id INT, k INT) WITH (source = 's.ndjson', time = 't', follow = true);
            CREATE TABLE t WITH (period = '5ms') AS SELECT id, k FROM s;
            CREATE MATERIALIZED VIEW parts AS SELECT partition_start, id, {parts} FROM t;
            CREATE MATERIALIZED VIEW whole AS SELECT id, NULL AS \"a 'b\" FROM parts;
            CREATE MATERIALIZED VIEW n AS SELECT COUNT(*) AS n FROM whole"
        )
    };
    let store = server.store(&[("job.sql", &job("k")), ("s.ndjson", "")]);
    let start = || store.folder.start(&format!("{} --rejects rejects.ndjson", store.arguments()));
    // Each fourth row has the key of the one before it. Every life adds to two of three partitions.
    let line =
        |id: u64| format!("{{\"t\":{},\"id\":{id},\"k\":{}}}\n", 1 + id / 12 % 3 * 3600, id - u64::from(id % 4 == 3));
    let mut live = start();
    store.awaits("SELECT n FROM n", "0");
    store.rows("CREATE UNIQUE INDEX mine ON parts (k)");
    guard(server, &store, "whole", "NEW.id % 4 = 1");
    for life in 0..5 {
        store.append("s.ndjson", &(24 * life..24 * (life + 1)).map(line).collect::<String>());
        if life != 2 {
            store.awaits("SELECT n FROM n", &(12 * (life + 1)).to_string());
        }
        live.kill();
        if life == 3 {
            std::fs::write(store.folder.path("job.sql"), job("k + 0 AS k")).unwrap();
        }
        live = start();
    }
    live.says("resuming");
    store.awaits("SELECT COUNT(*) FROM docjoin_refused WHERE version >= 0", "0");
    live.signal("TERM").outcome().says("interrupted");
    assert_eq!(store.rows("SELECT n FROM n"), ["60"]);

    // Of two rows with one key, a refresh may keep either.
    let entries = store.folder.values("rejects.ndjson");
    let ids = |view: &str| {
        let of_view = rejects(&store).into_iter().zip(&entries).filter(|it| it.1["output"] == view);
        let mut ids: Vec<u64> = of_view.map(|(reject, _)| reject.0).collect();
        ids.sort();
        ids
    };
    assert_eq!(ids("whole"), Vec::from_iter((1..120).step_by(4)));
    assert_eq!(Vec::from_iter(ids("parts").iter().map(|id| id | 1)), Vec::from_iter((3..120).step_by(4)));
    assert!(entries.iter().any(|entry| entry["raw"] == r#"{"id":1,"a 'b":null}"#), "{entries:?}");
}

#[test]
fn a_constraint_that_keeps_earlier_rows_doubles_none() {
    let job = "CREATE STREAM s (id INT) WITH (source = 's.ndjson', time = 't'); CREATE TABLE t AS SELECT id FROM s;
        CREATE MATERIALIZED VIEW w AS SELECT id FROM t";
    let store =
        Server::Sqlite.store(&[("s.ndjson", &[1, 2, 3, 2, 4].map(|id| format!("{{\"t\":1,\"id\":{id}}}\n")).concat())]);
    store.run(job).gives(0, "");
    store.rows("CREATE TABLE seen (id UNIQUE ON CONFLICT FAIL)");
    store.rows("CREATE TRIGGER sees BEFORE INSERT ON w BEGIN INSERT INTO seen VALUES (NEW.id); END");
    store.run(&job.replace("id FROM t", "id + 0 AS id FROM t")).gives(1, "").says("1 refused row(s)");
    assert_eq!(store.rows("SELECT id FROM w"), ["1", "2", "3", "4"]);
}

fn a_query_that_fails_is_no_rows_fault(server: &Server) {
    let job = "CREATE STREAM s (id INT) WITH (source = 's.ndjson', time = 't'); CREATE TABLE t AS SELECT id FROM s;
        CREATE MATERIALIZED VIEW w AS SELECT abs(-9223372036854775807 - id) AS id FROM t";
    let store = server.store(&[("s.ndjson", "{\"t\":1,\"id\":0}\n{\"t\":1,\"id\":1}\n")]);
    store.run(job).gives(2, "").says("the view w failed");
    assert_eq!(store.rows("SELECT COUNT(*) FROM docjoin_refused"), ["0"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_key_of_a_views_own_refuses_and_a_deferred_one_to_it_waits() {
    let job = "CREATE STREAM s (id INT) WITH (source = '-', time = 't'); CREATE TABLE t AS SELECT id FROM s;
        CREATE MATERIALIZED VIEW w AS SELECT id FROM t";
    let server = Server::postgres();
    let store = server.store(&[("job.sql", job)]);
    let mut live = store.folder.start(&store.arguments());
    store.awaits("SELECT COUNT(*) FROM docjoin_job WHERE version > 0", "1");
    live.kill();
    store.rows(
        "ALTER TABLE w ADD PRIMARY KEY (id), ADD CHECK (id <> 2); INSERT INTO w VALUES (3);
        CREATE TABLE mine (id BIGINT REFERENCES w DEFERRABLE INITIALLY DEFERRED); INSERT INTO mine VALUES (3)",
    );
    let command = format!(r#"printf '{{"t":1,"id":%s}}\n' 1 1 2 3 | docjoin {} --stats stats.json"#, store.arguments());
    store.folder.run(&command).gives(1, "").says("duplicate key").says("check constraint");
    assert_eq!(store.rows("SELECT id FROM w"), ["1", "3"]);
    let stats = &store.folder.values("stats.json")[0];
    assert_eq!([&stats["rows"], &stats["refused_rows"]], [4, 2]);
}

const JOB: &str = "CREATE STREAM s (id INT) WITH (source = '-', time = 't'); CREATE TABLE t AS SELECT id, x FROM s;
    CREATE MATERIALIZED VIEW hours AS SELECT partition_start, COUNT(*) AS n FROM t GROUP BY 1";

/// Makes the table, lets `guards` at it, and offers it each case between two good rows. A case is a document's
/// fields, and words of why it is refused.
fn assert_refuses(server: &Server, guards: &[&str], cases: &[(&str, &str)]) {
    let store = server.store(&[("job.sql", JOB), ("s.ndjson", "")]);
    let mut live = store.folder.start(&store.arguments());
    store.awaits("SELECT COUNT(*) FROM docjoin_job WHERE version > 0", "1");
    live.kill();
    guards.iter().for_each(|guard| drop(store.rows(guard)));
    let good = r#"{"t":1,"id":99,"x":"1"}"#;
    let lines = cases.iter().enumerate().map(|(id, case)| format!("{good}\n{{\"id\":{id},{}}}\n", case.0));
    store.append("s.ndjson", &format!("{}{good}\n", String::from_iter(lines)));
    let command = format!("cat s.ndjson | docjoin {} --rejects rejects.ndjson --stats stats.json", store.arguments());
    store.folder.run(&command).gives(0, "");
    let mut rejects = rejects(&store);
    rejects.sort();
    assert_eq!(rejects.len(), cases.len(), "{rejects:?}");
    rejects.iter().zip(cases).for_each(|(reject, case)| assert!(reject.1.contains(case.1), "{reject:?}"));
    assert_eq!(store.rows("SELECT SUM(n) FROM hours"), [(cases.len() + 1).to_string()]);
    let stats = &store.folder.values("stats.json")[0];
    assert_eq!([&stats["rows"], &stats["refused_rows"]], [cases.len() + 1, cases.len()]);
    assert_eq!(store.rows("SELECT COUNT(*) FROM docjoin_refused"), ["0"]);
}

#[test]
fn sqlite_refuses_for_an_index_or_a_trigger() {
    let guards = [
        "CREATE INDEX parsed ON t (json(x))",
        "CREATE TRIGGER guard BEFORE INSERT ON t WHEN NEW.x = '7' BEGIN SELECT RAISE(ABORT, 'no sevens'); END",
        "CREATE TRIGGER undo BEFORE INSERT ON t WHEN NEW.x = '8' BEGIN SELECT RAISE(ROLLBACK, 'no eights'); END",
        "CREATE TRIGGER late AFTER INSERT ON t WHEN NEW.x = '9' BEGIN SELECT RAISE(FAIL, 'no nines'); END",
        "CREATE TABLE log (id CHECK (id <> 4), x)",
        "CREATE TRIGGER logs AFTER INSERT ON t WHEN NEW.x <> '1' BEGIN INSERT OR ROLLBACK INTO log VALUES (NEW.id, NEW.x); END",
        // It would refuse the good rows if a trigger ran twice.
        "CREATE TABLE seen (row UNIQUE)",
        "CREATE TRIGGER once AFTER INSERT ON t BEGIN INSERT INTO seen VALUES (NEW.rowid); END",
    ];
    let cases = [
        (r#""t":1,"x":"{""#, "malformed JSON"),
        (r#""t":1,"x":"7""#, "no sevens"),
        (r#""t":1,"x":"8""#, "no eights"),
        (r#""t":1,"x":"9""#, "no nines"),
        (r#""t":1,"x":"2""#, "CHECK"),
    ];
    assert_refuses(&Server::Sqlite, &guards, &cases);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_refuses_for_a_value_an_index_a_constraint_or_a_trigger() {
    let guards = ["CREATE INDEX ON t (x); CREATE INDEX ON t ((x::jsonb -> 'a')); ALTER TABLE t ADD CHECK (x <> '6');
        CREATE TABLE known AS SELECT generate_series(0, 99) AS id EXCEPT SELECT 0; ALTER TABLE known ADD PRIMARY KEY (id);
        ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES known DEFERRABLE INITIALLY DEFERRED;
        CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no sevens''; END';
        CREATE TRIGGER guard BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.x = '7') EXECUTE FUNCTION guard()"];
    let mut rng = fastrand::Rng::with_seed(0);
    let long = format!(r#""t":1,"x":["{}"]"#, String::from_iter((0..9000).map(|_| rng.alphanumeric())));
    let cases = [
        (r#""t":1,"x":"1""#, "foreign key"),
        (r#""t":1,"x":"a\u0000b""#, "0x00"),
        (r#""t":1,"x":{"a":"\u0000"}"#, "Unicode escape"),
        (r#""t":1,"x":"1e999999""#, "overflows"),
        (r#""t":"0000-01-01T00:00:00Z","x":"1""#, "out of range"),
        (&long, "index row"),
        (r#""t":1,"x":"6""#, "check constraint"),
        (r#""t":1,"x":"7""#, "no sevens"),
    ];
    assert_refuses(&Server::postgres(), &guards, &cases);
}

/// The second window ends after the last time that there is.
fn a_time_out_of_range_costs_only_its_row(server: &Server) {
    let store = server.store(&[("s.ndjson", "{\"t\":1}\n{\"t\":\"9999-12-30T00:00:00Z\"}\n")]);
    let job = "CREATE STREAM s WITH (source = 's.ndjson', time = 't');
        CREATE TABLE t AS SELECT COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1000 DAYS)";
    store.run(job).gives(1, "").says("a row is refused: its time is out of range");
    assert_eq!(store.rows("SELECT n FROM t"), ["1"]);
}
