//! The same script, run again on the files that have come since.

use crate::harness::Outcome;
use crate::store::{Server, Store};
use fastrand::Rng;

on_both_stores!(
    any_way_to_deliver_files_equals_one_run_over_them_all,
    a_provisional_row_gives_back_the_row_that_it_replaced,
    an_edit_applies_to_the_next_load,
);

/// Every kind of state that the end of the input empties.
const JOB: &str = "CREATE STREAM s (id INT, k INT, v INT) WITH (source = '${FILES}', time = 't', lateness = '30s');
    CREATE STREAM once (k INT, v INT) WITH (source = '${FILES}', time = 't', lateness = '30s',
        dedup_key = 'k', dedup_window = '20s', dedup_prefer = 'last');
    CREATE TABLE plain WITH (period = '2ms', partition = '1min') AS SELECT id, k, v FROM s;
    CREATE TABLE latest (k PRIMARY KEY) AS SELECT k, v FROM s;
    CREATE TABLE kept AS SELECT k, v FROM once;
    CREATE TABLE sums WITH (partition = '1min') AS SELECT SUM(v) % 2 AS v FROM s WINDOW TUMBLING (SIZE 25 SECONDS) GROUP BY k;
    CREATE TABLE odd (k PRIMARY KEY) WITH (partition = '1min') AS
        SELECT k, AVG(v) AS v FROM s WINDOW HOPPING (SIZE 20 SECONDS, ADVANCE BY 10 SECONDS) GROUP BY k HAVING COUNT(*) % 2 = 1;
    CREATE TABLE visits AS SELECT k, COUNT(*) AS v FROM s WINDOW SESSION (8 SECONDS) GROUP BY k;
    CREATE TABLE alone AS SELECT a.k, a.v FROM s a ANTI JOIN s b WITHIN 10 SECONDS ON a.k = b.k AND a.v < b.v;
    CREATE TABLE totals AS SELECT k, SUM(v) AS v FROM s GROUP BY k;
    CREATE STREAM filed WITH (sink = 'sums.ndjson') AS SELECT k, SUM(v) AS v FROM s WINDOW TUMBLING (SIZE 25 SECONDS) GROUP BY k;
    CREATE MATERIALIZED VIEW both_ AS SELECT partition_start, v FROM sums UNION ALL SELECT partition_start, v FROM odd";
const QUERIES: [&str; 9] = [
    "* FROM plain",
    "* FROM latest",
    "* FROM kept",
    "* FROM sums",
    "* FROM odd",
    "* FROM visits",
    "* FROM alone",
    "k, v FROM totals",
    "* FROM both_",
];

fn load(store: &Store, files: &str) -> Outcome {
    store.folder.run(&format!("FILES='{files}' docjoin {}", store.arguments()))
}

fn write(store: &Store, name: &str, content: &str) {
    std::fs::write(store.folder.path(name), content).unwrap();
}

fn contents(store: &Store) -> Vec<Vec<String>> {
    let mut filed: Vec<String> = store.folder.read("sums.ndjson").lines().map(String::from).collect();
    filed.sort();
    QUERIES.iter().map(|query| store.rows(&format!("SELECT {query}"))).chain([filed]).collect()
}

fn any_way_to_deliver_files_equals_one_run_over_them_all(server: &Server) {
    let factor = crate::kills::times(1);
    for seed in 0..4 * factor {
        let (mut rng, store) = (Rng::with_seed(seed), server.store(&[("job.sql", JOB)]));
        let (header, mut all, mut days) = ("id,t,k,v\n", String::new(), Vec::new());
        for day in 0..4 {
            let row = |id: u32| format!("{id},{},{},{}\n", 100 + id * 2 - rng.u32(..25), rng.u32(..4), rng.u32(..50));
            let rows: String = (day * 30..day * 30 + 30).map(row).collect();
            all += &rows;
            let (name, content) = match seed % 4 {
                0 => ("day.csv".into(), format!("{header}{rows}")),
                1 => ("day.csv".into(), format!("{header}{}", all.trim_end())),
                // Each sorts before those of earlier days.
                _ => (format!("day{}.csv", 9 - day), format!("{header}{rows}")),
            };
            write(&store, &name, &content);
            days.push(content);
            let files = if seed % 4 == 2 { "day*.csv" } else { &name };
            for _ in 0..rng.u8(..3) {
                let _killed = store.folder.spawn(&format!("env FILES='{files}' docjoin {}", store.arguments()));
                std::thread::sleep(std::time::Duration::from_millis(rng.u64(..200)));
            }
            load(&store, files).gives(0, "");
            write(&store, "again.csv", &days[rng.usize(..days.len())]);
            load(&store, if rng.bool() { "again.csv" } else { files }).gives(0, "").says("had read all its input");
        }
        let whole = server.store(&[("job.sql", JOB), ("all.csv", &format!("{header}{all}"))]);
        load(&whole, "all.csv").gives(0, "");
        assert_eq!(store.rows("SELECT COUNT(*) FROM plain"), ["120"]);
        assert_eq!(contents(&store), contents(&whole), "seed {seed}");
    }
}

fn a_provisional_row_gives_back_the_row_that_it_replaced(server: &Server) {
    let job = "CREATE STREAM s (v DOUBLE) WITH (source = '${FILES}', time = 't', lateness = '0s');
        CREATE TABLE t (k PRIMARY KEY) AS SELECT k, SUM(v) AS v, ARRAY_AGG(k) AS list, MAX(v) > 0 AS is_up
        FROM s WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY k HAVING SUM(v) < 5";
    let first = "t,k,v\n1,a\"é,0.1\n2,a\"é,0.2\n4000,a\"é,2\n4001,b,1\n";
    let store = server.store(&[("job.sql", job), ("1.csv", first), ("2.csv", "t,k,v\n4002,a\"é,9\n4003,b,9\n")]);
    load(&store, "1.csv").gives(0, "");
    assert_eq!(store.rows("SELECT CAST(v AS INTEGER) FROM t"), ["1", "2"]);
    load(&store, "2.csv").gives(0, "");
    let row = r#"a"é|0.30000000000000004|["a\"é","a\"é"]|1970-01-01 00:59:59.999999"#;
    assert_eq!(store.rows("SELECT k, v, list, rowtime FROM t WHERE is_up"), [row]);
}

fn an_edit_applies_to_the_next_load(server: &Server) {
    let job = "CREATE STREAM s (v INT) WITH (source = 's.csv', time = 't');
        CREATE TABLE t AS SELECT SUM(v) AS v FROM s WINDOW TUMBLING (SIZE 1 HOUR);";
    let (store, more) = (server.store(&[("s.csv", "t,v\n1,1\n")]), "CREATE TABLE u AS SELECT SUM(v) AS n FROM s;");
    store.run(job).gives(0, "");
    store.run(&format!("{job} {more}")).gives(2, "").says("read to its end");
    store.append("s.csv", "2,2\n");
    store.run(&format!("{job} {more}")).gives(0, "").says("table u is new");
    assert_eq!(store.rows("SELECT v, n FROM t, u"), ["3|2"]);
    store.append("s.csv", "3,4\n");
    store.run(job).gives(0, "").says("u is no longer declared");
    store.append("s.csv", "4,8\n");
    store.run(&format!("{job} {more}")).gives(0, "");
    assert_eq!(store.rows("SELECT v, n FROM t, u"), ["15|2", "15|8"]);
}

const PLAIN: &str =
    "CREATE STREAM s WITH (source = '${FILES}'); CREATE TABLE t WITH (period = '1ms') AS SELECT v FROM s";

#[test]
fn a_file_of_any_format_gives_only_what_it_has_gained() {
    for (name, before, after) in [
        ("s.csv", "v,w\r\n1,x\r\n2,x", "v,w\r\n1,x\r\n2,x\r\n3,x\r\n"),
        ("s.ndjson", "{\"v\":1}\n{\"v\":2}\n", "{\"v\":1}\n{\"v\":2}\n{\"v\":3}"),
        ("s.json", "[\n {\"v\":1},\n {\"v\":2}\n]\n", "[\n {\"v\":1},\n {\"v\":2},\n {\"v\":3}\n]\n"),
        ("s.json", r#"{"a":{"b":[{"v":1},{"v":2}]}}"#, r#"{"a":{"b":[{"v":1},{"v":2},{"v":3}]}}"#),
        (
            "s.xml",
            "<a><b><r><v>1</v></r><r><v>2</v></r></b></a>",
            "<a><b><r><v>1</v></r><r><v>2</v></r><r><v>3</v></r></b></a>",
        ),
    ] {
        let store = Server::Sqlite.store(&[("job.sql", PLAIN), (name, before)]);
        load(&store, name).gives(0, "");
        write(&store, name, after);
        load(&store, name).gives(0, "").says("only the rest is new");
        store.folder.run(&format!("gzip {name}")).gives(0, "");
        load(&store, &format!("{name}.gz")).gives(0, "").says("has nothing new");
        assert_eq!(store.rows("SELECT v FROM t"), ["1", "2", "3"], "{after}");
    }
}

#[test]
fn a_half_written_document_is_loaded_once_it_is_whole_and_each_load_has_its_own_status() {
    let store = Server::Sqlite.store(&[("job.sql", PLAIN), ("s.ndjson", "{\"v\":1}\n{bad}\n{\"v\":2")]);
    load(&store, "s.ndjson").gives(1, "");
    store.append("s.ndjson", "2}\n");
    load(&store, "s.ndjson").gives(0, "");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "22"]);
}

#[test]
fn a_csv_row_that_a_writers_buffer_has_cut_waits_until_it_is_whole_or_has_rested() {
    let start = format!("w,v\n{},1\nx,2", "x".repeat(4096 - 10));
    assert_eq!(start.len(), 4096);
    let set_age = |store: &Store, age| {
        let file = std::fs::File::options().append(true).open(store.folder.path("s.csv")).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(age)).unwrap();
    };
    for (rest, age, last) in [("5\n", 0, "25"), ("\n", 0, "2"), ("", 3600, "2")] {
        let store = Server::Sqlite.store(&[("job.sql", PLAIN), ("s.csv", &start)]);
        for _ in 0..2 {
            load(&store, "s.csv").gives(0, "").says("left for a later load");
            assert_eq!(store.rows("SELECT v FROM t"), ["1"]);
        }
        store.append("s.csv", rest);
        for age in [age, 0] {
            set_age(&store, age);
            assert!(!load(&store, "s.csv").gives(0, "").stderr.contains("warning"));
            assert_eq!(store.rows("SELECT v FROM t"), ["1", last]);
        }
    }
    let store = Server::Sqlite.store(&[("job.sql", PLAIN), ("s.csv", &start)]);
    store.folder.run("gzip s.csv").gives(0, "");
    load(&store, "s.csv.gz").gives(0, "");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "2"]);
}

#[test]
fn a_csv_row_that_was_loaded_in_part_is_told_of_and_mended_by_a_key() {
    let job = PLAIN.replace("TABLE t", "TABLE t (k PRIMARY KEY)").replace("SELECT v", "SELECT k, v");
    let store = Server::Sqlite.store(&[("job.sql", &job), ("s.csv", "k,v\n1,1\n2,2")]);
    load(&store, "s.csv").gives(0, "");
    store.append("s.csv", "5\n");
    load(&store, "s.csv").gives(0, "").says("ended inside a row");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "25"]);
}

#[test]
fn a_partner_that_comes_a_day_later_replaces_the_unmatched_row() {
    let job = "CREATE STREAM o WITH (source = 'o.csv'); CREATE STREAM p WITH (source = '${FILES}');
        CREATE TABLE t AS SELECT o.id, p.v FROM o LEFT JOIN p ON o.id = p.id";
    let files = [("job.sql", job), ("o.csv", "id\n1\n2\n"), ("1.csv", "id,v\n1,5\n"), ("2.csv", "id,v\n2,6\n")];
    let store = Server::Sqlite.store(&files);
    load(&store, "1.csv").gives(0, "");
    assert_eq!(store.rows("SELECT id, v FROM t"), ["1|5", "2|null"]);
    assert!(!load(&store, "2.csv").gives(0, "").stderr.contains("warning"));
    assert_eq!(store.rows("SELECT id, v FROM t"), ["1|5", "2|6"]);
}

#[test]
fn copies_in_one_folder_count_once_unless_the_rows_have_their_files_names() {
    let files = [("a.csv", "v,w\n1,x\n2,x\n"), ("b.csv", "v,w\n1,x\n"), ("c.csv", "v,w\n1,x\n2,x\n")];
    for (select, count) in [("SELECT v", "2"), ("SELECT v, $file AS name", "5")] {
        let store = Server::Sqlite.store(&files);
        write(&store, "job.sql", &PLAIN.replace("SELECT v", select));
        for _ in 0..2 {
            load(&store, "*.csv").gives(0, "");
            assert_eq!(store.rows("SELECT COUNT(*) FROM t"), [count]);
        }
    }
}

#[test]
fn new_content_is_seen_behind_the_same_size_and_time() {
    let store = Server::Sqlite.store(&[("job.sql", PLAIN), ("s.csv", "v,w\n1,x\n")]);
    load(&store, "s.csv").gives(0, "");
    store.folder.run("sed s/1/2/ s.csv > new && touch -r s.csv new && cp -p new s.csv").gives(0, "");
    load(&store, "s.csv").gives(0, "");
    assert_eq!(store.rows("SELECT v FROM t"), ["1", "2"]);
}

#[test]
fn an_earlier_day_is_late_only_for_a_window() {
    let job = PLAIN.replace("}')", "}', time = 't', lateness = '1s')");
    let files = [("1.csv", "t,v\n10,1\n"), ("2.csv", "t,v\n90000,2\n")];
    for (select, status, rows) in
        [("v FROM s", 0, &["1", "2"][..]), ("MAX(v) AS v FROM s WINDOW TUMBLING (SIZE 1 HOUR)", 1, &["2"])]
    {
        let store = Server::Sqlite.store(&files);
        write(&store, "job.sql", &job.replace("v FROM s", select));
        load(&store, "2.csv").gives(0, "");
        load(&store, "1.csv").gives(status, "");
        assert_eq!(store.rows("SELECT v FROM t"), rows);
    }
}

#[test]
fn a_file_whose_load_was_cut_short_gives_its_rest_whenever_it_comes_back() {
    let rows = |ids: std::ops::Range<u32>| {
        ids.map(|id| format!("{{\"v\":{id},\"pad\":\"{:1000}\"}}\n", "")).collect::<String>()
    };
    let long = format!("{}{{bad}}\n{}", rows(0..12_000), rows(12_000..12_010));
    for is_replaced in [false, true] {
        let mut failed = (0..50).map(|_| {
            let store = Server::Sqlite.store(&[("job.sql", PLAIN), ("b.ndjson", &long), ("a.ndjson", "{\"v\":-1}\n")]);
            store.folder.run(&format!("FILES=b.ndjson docjoin {} --strict", store.arguments())).gives(2, "");
            store
        });
        // On a slow disk, a run may fail before its first batch.
        let store = failed.find(|store| store.rows("SELECT COUNT(*) FROM t") != ["0"]).unwrap();
        if is_replaced {
            load(&store, "a.ndjson").gives(0, "").says("b.ndjson has been replaced or removed");
        }
        load(&store, "*.ndjson").gives(1, "").says("b.ndjson:12001");
        assert_eq!(store.rows("SELECT COUNT(*), COUNT(DISTINCT v) FROM t"), ["12011|12011"]);
    }
}
