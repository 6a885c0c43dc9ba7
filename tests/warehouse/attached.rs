//! What users put on a view's table outlasts its rebuilding.

use crate::store::{Server, Store};

on_both_stores!(indexes_and_users_views_stay_while_their_columns_do);

const ROWS: (&str, &str) = ("s.ndjson", "{\"t\":10,\"k\":1,\"v\":5}\n{\"t\":20,\"k\":2,\"v\":6}\n");

fn job(columns: &str) -> String {
    format!(
        "CREATE STREAM s (k INT, v INT) WITH (source = 's.ndjson', time = 't'); CREATE TABLE t AS SELECT k, v FROM s;
        CREATE MATERIALIZED VIEW w AS SELECT {columns} FROM t; CREATE MATERIALIZED VIEW top AS SELECT * FROM w"
    )
}

#[track_caller]
fn rebuild(store: &Store, columns: &str) -> String {
    let outcome = store.run(&job(columns));
    outcome.gives(0, "").says("the view w has been rebuilt");
    let rows = store.rows(&format!("SELECT {columns} FROM t"));
    assert_eq!([store.rows("SELECT * FROM w"), store.rows("SELECT * FROM top")], [rows.clone(), rows]);
    outcome.stderr
}

fn indexes_and_users_views_stay_while_their_columns_do(server: &Server) {
    let store = server.store(&[ROWS]);
    store.run(&job("k, v")).gives(0, "");
    for statement in [
        "CREATE UNIQUE INDEX mine_k ON w (k)",
        "CREATE INDEX mine_v ON w (\"v\")",
        "CREATE INDEX mine_top ON top ((k + 1)) WHERE k > 0",
        "CREATE VIEW keys AS SELECT k FROM w",
    ] {
        store.rows(statement);
    }
    let indexes = || {
        store.rows(match server {
            Server::Sqlite => "SELECT name FROM sqlite_master WHERE name LIKE 'mine%'",
            _ => "SELECT indexname FROM pg_indexes WHERE indexname LIKE 'mine%'",
        })
    };
    for columns in ["k, v * 2 AS v", "k, v, 7 AS more", "partition_start, v, k", "CAST(v AS TEXT) AS v, k"] {
        assert!(!rebuild(&store, columns).contains("dropped"));
        assert_eq!(indexes(), ["mine_k", "mine_top", "mine_v"], "{columns}");
        assert_eq!(store.rows("SELECT * FROM keys"), ["1", "2"]);
    }
    assert!(rebuild(&store, "k").contains("your index mine_v has been dropped"));
    assert_eq!(indexes(), ["mine_k", "mine_top"]);
    store.run(&job("k - k AS k")).gives(1, "").says("w: a row is refused");
    assert_eq!([store.rows("SELECT * FROM w"), store.rows("SELECT * FROM top")], [["0"]; 2]);
}

#[test]
fn triggers_stay_in_sqlite() {
    let store = Server::Sqlite.store(&[ROWS]);
    store.run(&job("k, v")).gives(0, "");
    store.rows("CREATE TRIGGER guard BEFORE UPDATE ON w BEGIN SELECT RAISE(ABORT, 'read only'); END");
    rebuild(&store, "v, k");
    assert!(store.try_rows("UPDATE w SET v = 0").unwrap_err().contains("read only"));
}

const EVERYTHING: &str = "CREATE ROLE reader; CREATE ROLE analyst; CREATE ROLE keeper;
    ALTER TABLE w OWNER TO keeper; GRANT SELECT ON w TO reader;
    GRANT SELECT (k), UPDATE (v) ON w TO analyst WITH GRANT OPTION; GRANT SELECT (k) ON w TO PUBLIC;
    COMMENT ON TABLE w IS 'totals'; COMMENT ON COLUMN w.v IS 'it''s money';
    ALTER TABLE w ADD PRIMARY KEY (k), ADD CONSTRAINT positive CHECK (v > 0), ALTER v SET NOT NULL, ALTER v SET DEFAULT 1, SET (fillfactor = 70);
    CREATE UNIQUE INDEX by_v ON w (v, k); ALTER TABLE w REPLICA IDENTITY USING INDEX by_v;
    CREATE STATISTICS paired ON k, v FROM w;
    COMMENT ON INDEX by_v IS 'a'; COMMENT ON CONSTRAINT positive ON w IS 'b'; COMMENT ON STATISTICS paired IS 'c';
    ALTER TABLE w ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON w TO reader USING (k = 1) WITH CHECK (v < 9);
    CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER each_row AFTER INSERT ON w FOR EACH ROW EXECUTE FUNCTION noted();
    CREATE TRIGGER large AFTER UPDATE OF v ON w FOR EACH ROW WHEN (NEW.v > 5) EXECUTE FUNCTION noted();
    ALTER TABLE w DISABLE TRIGGER large; COMMENT ON TRIGGER large ON w IS 'd';
    CREATE PUBLICATION whole FOR TABLE w; CREATE PUBLICATION part FOR TABLE w (k, v) WHERE (k > 1);
    CREATE VIEW report WITH (security_barrier) AS SELECT k, v FROM w; GRANT SELECT ON report TO analyst;
    CREATE VIEW summary AS SELECT SUM(v) FROM report";

#[test]
#[ignore = "needs PostgreSQL"]
fn pg_dump_sees_no_change_but_the_views_own() {
    let server = Server::postgres();
    let store = server.store(&[ROWS]);
    let dump = || {
        let dumped = store.folder.run(&format!("pg_dump --schema-only '{}' | grep -v 'restrict '", store.location));
        assert!(dumped.stdout.contains("CREATE POLICY own"), "{}", dumped.stderr);
        dumped.stdout
    };
    store.run(&job("k, v")).gives(0, "");
    store.rows(EVERYTHING);
    let before = dump();
    // Both columns are made anew on the way there and back.
    for columns in ["k, v + 1 AS v", "1 AS first, v, k", "k, v"] {
        rebuild(&store, columns);
    }
    assert_eq!(dump(), before);
    assert_eq!(store.rows("SELECT * FROM summary"), ["11"]);

    store.run(&job("k")).gives(2, "").says("uses a column that the view no longer has");
    store.run(&job("k, CAST(v AS INT) AS v")).gives(2, "").says("your view report does not fit its new columns");
    store.rows("CREATE MATERIALIZED VIEW frozen AS SELECT k FROM w");
    store.run(&job("v, k")).gives(2, "").says("your materialized view frozen uses a column that moves");
    rebuild(&store, "k, v * 1 AS v");
    store.rows("DROP MATERIALIZED VIEW frozen");
    assert_eq!(dump(), before);
}
