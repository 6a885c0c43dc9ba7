//! A warehouse from one run to the next, and beside its other users.

use crate::store::Server;
use std::time::Duration;

on_both_stores!(
    views_are_rebuilt_and_failures_lose_nothing,
    what_docjoin_did_not_create_is_left_alone,
    a_reader_keeps_its_snapshot_and_a_second_process_is_refused,
    names_and_values_pass_unchanged,
    only_changed_partitions_are_refreshed,
    decimals_keep_every_digit,
    a_newer_format_of_checkpoint_is_called_newer,
    an_edited_job_keeps_its_tables,
    a_stop_leaves_slow_or_blocked_work_to_the_next_run,
);

const ROWS: (&str, &str) = ("s.ndjson", "{\"t\":10,\"v\":1}\n{\"t\":4000,\"v\":2}\n");
const JOB: &str = "CREATE STREAM s (v INT) WITH (source = 's.ndjson', time = 't');
    CREATE TABLE t WITH (period = '5ms') AS SELECT v FROM s;";

fn followed(views: &str) -> String {
    JOB.replace("time = 't'", "time = 't', follow = true") + views
}

fn views_are_rebuilt_and_failures_lose_nothing(server: &Server) {
    let store = server.store(&[ROWS]);
    let with = |value: &str| {
        format!(
            "{JOB} CREATE MATERIALIZED VIEW w AS SELECT {value} AS v FROM t; CREATE MATERIALIZED VIEW top AS SELECT MAX(v) AS v FROM w"
        )
    };
    // It overflows only once there are rows.
    store.run(&with("abs(-9223372036854775807 - v * v / v / v)")).gives(2, "").says("the view w failed");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "2"]);
    store.run(&with("v * 10")).gives(0, "").says("the view top has been rebuilt");
    assert_eq!(store.rows("SELECT v FROM top"), ["20"]);
    store.run(&with("nothing_known")).gives(2, "").says("the view w failed").says("nothing_known");
    assert_eq!(store.rows("SELECT v FROM top"), ["20"]);
    store.run(JOB).gives(0, "").says("the view w is no longer declared");
    store.run(&JOB.replace("SELECT v", "SELECT v + 1 AS v")).gives(2, "").says("SELECT was");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "2"]);
    store.rows("UPDATE docjoin_job SET format = 3");
    store.run(JOB).gives(2, "").says("format 3");
}

fn what_docjoin_did_not_create_is_left_alone(server: &Server) {
    let (store, job) = (server.store(&[ROWS]), format!("{JOB} CREATE MATERIALIZED VIEW mine AS SELECT v FROM t"));
    for _ in 0..2 {
        store.rows("CREATE TABLE mine AS SELECT 7 AS v");
        store.run(&job).gives(2, "").says("mine that docjoin did not create");
        assert_eq!(store.rows("SELECT v FROM mine"), ["7"]);
        store.rows("DROP TABLE mine");
        store.run(&job).gives(0, "");
        assert_eq!(store.rows("SELECT v FROM mine"), ["1", "2"]);
        store.rows("DROP TABLE mine");
    }
}

fn a_reader_keeps_its_snapshot_and_a_second_process_is_refused(server: &Server) {
    let job = followed("CREATE MATERIALIZED VIEW total AS SELECT SUM(v) AS v FROM t");
    let store = server.store(&[ROWS, ("job.sql", &job)]);
    let mut live = store.folder.start(&store.arguments());
    store.awaits("SELECT v FROM total", "3");
    store.run(&job).gives(2, "").says("another docjoin is running");
    store.append("s.ndjson", "{\"t\":20,\"v\":4}\n");
    store.awaits("SELECT v FROM total", "7");
    store.rows(if matches!(server, Server::Sqlite) { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ" });
    assert_eq!(store.rows("SELECT v FROM total"), ["7"]);
    // The bad line's warning shows that the one before it has been read.
    store.append("s.ndjson", "{\"t\":30,\"v\":8}\n{\"v\":0}\n");
    live.says("s.ndjson:5");
    live.signal("TERM").outcome().says("interrupted");
    assert_eq!(store.rows("SELECT v FROM total"), ["7"]);
    store.rows("COMMIT");
    assert_eq!(store.rows("SELECT v FROM total"), ["15"]);
}

fn names_and_values_pass_unchanged(server: &Server) {
    let line = r#"{"t":"1969-12-31T23:59:59.5Z","x":"a'\t\\N\n\"é","id":123456789012345678901234,"o":{"p":[1]},"d":{"$oid":"0123456789abcdef01234567"}}"#;
    let store = server.store(&[("s.ndjson", line)]);
    let job = r#"CREATE STREAM s WITH (source = 's.ndjson', time = 't');
        CREATE TABLE "a""; --b" AS SELECT x AS "x"")", id AS userId, o, d, gone, ROWTIME FROM s;
        CREATE MATERIALIZED VIEW Copy AS SELECT *, 6 & 3 AS bits FROM "a""; --b" -- the end"#;
    store.run(job).gives(0, "");
    let row = "a'\t\\N\n\"é|123456789012345678901234|{\"p\":[1]}|0123456789abcdef01234567|null|1969-12-31 23:59:59.5|1969-12-31 23:00:00|2";
    assert_eq!(store.rows("SELECT * FROM Copy WHERE userId IS NOT NULL"), [row]);
}

fn only_changed_partitions_are_refreshed(server: &Server) {
    let job = followed("CREATE MATERIALIZED VIEW hours AS SELECT partition_start, SUM(v) AS v FROM t GROUP BY 1");
    let store = server.store(&[ROWS, ("job.sql", &job)]);
    let _live = store.folder.start(&store.arguments());
    store.awaits("SELECT SUM(v) FROM hours", "3");
    // A mark that a refresh of the second hour would wipe out.
    store.rows("UPDATE hours SET v = 100 WHERE v = 2");
    store.append("s.ndjson", "{\"t\":20,\"v\":4}\n");
    store.awaits("SELECT SUM(v) FROM hours", "105");
}

fn a_newer_format_of_checkpoint_is_called_newer(server: &Server) {
    let store = server.store(&[ROWS]);
    store.run(&format!("{JOB} CREATE MATERIALIZED VIEW w AS SELECT v FROM t")).gives(0, "");
    store.rows("UPDATE docjoin_job SET state_format = 3");
    store.run(JOB).gives(2, "").says("state format 3, which is newer");
    assert_eq!(store.rows("SELECT v FROM w"), ["1", "2"]);
}

#[test]
fn a_newer_version_of_one_section_is_called_newer() {
    let store = Server::Sqlite.store(&[ROWS]);
    store.run(&format!("{JOB} CREATE MATERIALIZED VIEW w AS SELECT v FROM t")).gives(0, "");
    // So little state lies wholly in the manifest, which is then the only chunk.
    let (file, section) = (rusqlite::Connection::open(store.folder.path("w.db")).unwrap(), b"counts\xa3\x67version");
    let mut manifest: Vec<u8> = file.query_row("SELECT content FROM docjoin_chunks", [], |row| row.get(0)).unwrap();
    let version = memchr::memmem::find(&manifest, section).unwrap() + section.len();
    manifest[version] += 1;
    let hash = xxhash_rust::xxh3::xxh3_128(&manifest).to_le_bytes();
    file.execute("UPDATE docjoin_chunks SET hash = ?1, content = ?2", (hash, manifest)).unwrap();
    file.execute("UPDATE docjoin_job SET manifest = ?1", [hash]).unwrap();
    store.run(JOB).gives(2, "").says("version 2 of the section counts, which is newer");
    assert_eq!(store.rows("SELECT v FROM w"), ["1", "2"]);
}

/// The fixture was stopped with a window open.
#[test]
fn a_warehouse_with_state_of_format_2_resumes() {
    let read = [include_str!("../fixtures/warehouse-v2/s.ndjson"), "{\"t\":25,\"v\":8}\n{\"t\":40,\"v\":0}\n"].concat();
    let store =
        Server::Sqlite.store(&[("job.sql", include_str!("../fixtures/warehouse-v2/job.sql")), ("s.ndjson", &read)]);
    let file = rusqlite::Connection::open(store.folder.path("w.db")).unwrap();
    file.execute_batch(include_str!("../fixtures/warehouse-v2/dump.sql")).unwrap();
    let mut live = store.folder.start(&store.arguments());
    live.says("resuming");
    store.awaits("SELECT v FROM hours", "15");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "12", "2"]);
}

/// The fixture was killed with a batch not yet loaded, and a window open.
#[test]
fn a_warehouse_of_format_1_resumes() {
    let job = include_str!("../fixtures/warehouse-v1/job.sql");
    let store = Server::Sqlite.store(&[("job.sql", job), ("s.ndjson", "")]);
    rusqlite::Connection::open(store.folder.path("w.db"))
        .unwrap()
        .execute_batch(include_str!("../fixtures/warehouse-v1/dump.sql"))
        .unwrap();
    let mut live = store.folder.start(&store.arguments());
    live.send(r#"{"t":25,"v":8}"#).close().outcome().gives(0, "").says("resuming");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "12", "2"]);
    assert_eq!(store.rows("SELECT v FROM hours"), ["15"]);
}

#[cfg(feature = "dashboard")]
fn decimals_keep_every_digit(server: &Server) {
    let store = server.store(&[("s.csv", "t,v\n1,0.15\n2,0.21\n70,12345678901234567.89\n71,0.02\n")]);
    let job = "CREATE STREAM s (v DECIMAL(20, 2)) WITH (source = 's.csv', time = 't');
        CREATE TABLE t AS SELECT SUM(v * 3) AS v FROM s WINDOW TUMBLING (SIZE 1 MINUTE)";
    store.run(job).gives(0, "");
    assert_eq!(store.rows("SELECT CAST(v AS TEXT) FROM t"), ["1.08", "37037036703703703.73"]);
}

fn an_edited_job_keeps_its_tables(server: &Server) {
    let store = server.store(&[ROWS]);
    let run_until = |job: &str, line: &str, [query, value]: [&str; 2]| {
        std::fs::write(store.folder.path("job.sql"), job).unwrap();
        store.append("s.ndjson", line);
        let mut live = store.folder.start(&store.arguments());
        store.awaits(query, value);
        live.signal("TERM").outcome()
    };
    let total = "CREATE MATERIALIZED VIEW total AS SELECT SUM(v) AS v FROM t;";
    run_until(&followed(total), "", ["SELECT v FROM total", "3"]);
    let more = "CREATE TABLE u WITH (period = '5ms') AS SELECT v * 10 AS w FROM s;
        CREATE MATERIALIZED VIEW both_ AS SELECT (SELECT SUM(v) FROM t) + (SELECT SUM(w) FROM u) AS v";
    let gained = followed(&format!("{total} {more}")).replace("SELECT v FROM s", "SELECT v FROM s WHERE v <> 5");
    run_until(&gained, "{\"t\":20,\"v\":4}\n{\"t\":21,\"v\":5}\n", ["SELECT v FROM both_", "97"])
        .says("table u is new");

    store
        .run(&followed("").replace("SELECT v", "SELECT v, v AS again"))
        .gives(2, "")
        .says("the table t has v INTEGER, ");
    store.run(&followed("").replace("time = 't'", "time = 'v'")).gives(2, "").says("time of s was t, and is now v");
    assert_eq!(store.rows("SELECT v FROM both_"), ["97"]);

    run_until(&followed(total), "{\"t\":22,\"v\":6}\n", ["SELECT v FROM total", "13"]).says("u is no longer declared");
    assert_eq!(store.rows("SELECT w FROM u"), ["40", "50"]);
    run_until(&gained, "{\"t\":23,\"v\":7}\n", ["SELECT v FROM both_", "180"]);
}

/// Through the library, which cannot end the process as the program does when a stop takes too long.
fn a_stop_leaves_slow_or_blocked_work_to_the_next_run(server: &Server) {
    let store = server.store(&[ROWS]);
    let job = |view: &str| followed(view).replace("s.ndjson", store.folder.path("s.ndjson").to_str().unwrap());
    let is_sqlite = matches!(server, Server::Sqlite);
    let location = if is_sqlite { store.folder.path("w.db").to_str().unwrap().into() } else { store.location.clone() };
    let stop_after = |script: String, meanwhile: &dyn Fn()| {
        let job = docjoin::JobBuilder::sql(script)
            .warehouse(&location)
            .retry_for(Duration::from_secs(100_000))
            .build()
            .unwrap();
        let (handle, running) = (job.handle(), std::thread::spawn(|| job.run(std::io::sink())));
        meanwhile();
        handle.stop();
        assert_eq!(running.join().unwrap().unwrap_err().kind(), &docjoin::ErrorKind::Interrupted);
    };
    let endless = "CREATE MATERIALIZED VIEW w AS WITH RECURSIVE c(n) AS (SELECT v FROM t UNION ALL SELECT n FROM c) SELECT MAX(n) AS v FROM c";
    stop_after(job(endless), &|| store.awaits("SELECT SUM(v) FROM t", "3"));

    let total = job("CREATE MATERIALIZED VIEW w AS SELECT SUM(v) AS v FROM t");
    stop_after(total.clone(), &|| {
        store.awaits("SELECT v FROM w", "3");
        store.rows(if is_sqlite { "BEGIN IMMEDIATE" } else { "BEGIN; LOCK docjoin_job" });
        store.append("s.ndjson", "{\"t\":20,\"v\":4}\n");
    });
    store.rows("COMMIT");
    stop_after(total, &|| store.awaits("SELECT v FROM w", "7"));
}

#[cfg(feature = "dashboard")]
#[test]
fn a_new_sqlite_file_is_private_and_an_old_one_keeps_its_mode() {
    let folder = crate::harness::Folder::with(&[ROWS, ("job.sql", &followed(""))]);
    let mut live = folder.start("run job.sql --warehouse w.db --serve 0");
    live.says("the dashboard is at");
    folder.run("stat -c %a w.db w.db-wal w.db-shm w.db.lock").gives(0, "600 600 600 600");
    live.kill();
    folder.run("chmod 640 w.db").gives(0, "");
    folder.start("run job.sql --warehouse w.db --serve 0").says("the dashboard is at");
    folder.run("stat -c %a w.db").gives(0, "640");
}
