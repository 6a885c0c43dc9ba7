//! Queries over changes, against SQLite over the rows that are current.

use crate::harness::Folder;
use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::Value;

const SOURCE: &str = "CREATE STREAM s WITH (source = 's.csv', time = 'at', lateness = '0s');
    CREATE TABLE c WITH (source = 'c.csv'); CREATE STREAM d WITH (source = 'c.csv');";

/// Each gives `t` the columns k, g and v: as docjoin declares it, and as SQLite finds its current rows.
const CHANGING: [(&str, &str); 4] = [
    (
        "CREATE STREAM t AS SELECT k, COUNT(*) % 3 AS g, SUM(v) AS v FROM s GROUP BY k EMIT CHANGES;",
        "SELECT k, COUNT(*) % 3 AS g, SUM(v) AS v FROM s GROUP BY k",
    ),
    (
        "CREATE STREAM t AS SELECT k, MAX(g) AS g, SUM(v) AS v FROM s GROUP BY k HAVING SUM(v) % 2 = 0 EMIT CHANGES;",
        "SELECT k, MAX(g) AS g, SUM(v) AS v FROM s GROUP BY k HAVING SUM(v) % 2 = 0",
    ),
    (
        "CREATE STREAM t AS SELECT k + 100 * FLOOR(epoch(WINDOWSTART) / 10) AS k, MIN(g) AS g, SUM(v) AS v FROM s \
        WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY k EMIT CHANGES;",
        "SELECT k + 100 * (at / 10) AS k, MIN(g) AS g, SUM(v) AS v FROM s GROUP BY k, at / 10",
    ),
    (
        "CREATE STREAM u WITH (source = 's.csv', latest_by = 'k', delete = 'v = 0'); \
        CREATE STREAM t AS SELECT k, g, v FROM u WHERE v <> 1;",
        "SELECT k, g, v FROM s WHERE at IN (SELECT MAX(at) FROM s GROUP BY k) AND v NOT IN (0, 1)",
    ),
];

/// In both dialects. Each has two columns, a and b.
const QUERIES: [&str; 12] = [
    "SELECT SUM(v) AS a, COUNT(*) AS b FROM t",
    "SELECT g AS a, MIN(v) * 1000 + MAX(v) AS b FROM t GROUP BY g",
    "SELECT g AS a, COUNT(DISTINCT v) AS b FROM t WHERE v > 2 GROUP BY g HAVING COUNT(*) < 3",
    "SELECT k AS a, RANK() OVER (PARTITION BY g ORDER BY v DESC) AS b FROM t",
    "SELECT a, b FROM (SELECT k AS a, ROW_NUMBER() OVER (ORDER BY v, k) AS b FROM t /*EMIT*/) WHERE b <= 3",
    "SELECT x.k AS a, y.k AS b FROM t x JOIN t y ON x.g = y.g AND x.v < y.v",
    "SELECT x.k AS a, y.k AS b FROM t x FULL JOIN t y ON x.g = y.v",
    "SELECT d.name AS a, t.k AS b FROM d LEFT JOIN t ON d.g = t.g AND t.v > 4",
    "SELECT c.name AS a, SUM(t.v) AS b FROM t JOIN c ON c.g = t.g GROUP BY c.name",
    "SELECT c.name AS a, t.k AS b FROM t RIGHT JOIN c ON c.g = t.g",
    "SELECT x.g AS a, COUNT(y.k) AS b FROM t x LEFT JOIN t y ON x.v = y.g GROUP BY x.g",
    "SELECT x.k AS a, x.v AS b FROM t x ANTI JOIN t y ON x.g = y.g AND x.v < y.v",
];

/// The rows `at,k,g,v`.
fn draw(random: &mut Rng, count: i64) -> Vec<[i64; 4]> {
    (0..count).map(|at| [at, random.i64(0..7), random.i64(0..3), random.i64(0..6)]).collect()
}

fn folder(rows: &[[i64; 4]]) -> Folder {
    let lines: String = rows.iter().map(|row| row.map(|cell| cell.to_string()).join(",") + "\n").collect();
    Folder::with(&[("s.csv", &format!("at,k,g,v\n{lines}")), ("c.csv", "g,name\n0,10\n1,11\n1,12\n5,13\n")])
}

fn judge(rows: &[[i64; 4]], current: &str, query: &str) -> Vec<String> {
    let sqlite = Connection::open_in_memory().unwrap();
    let tables = "CREATE TABLE s (at, k, g, v); CREATE TABLE c (g, name); CREATE VIEW d AS SELECT * FROM c;
        INSERT INTO c VALUES (0, 10), (1, 11), (1, 12), (5, 13);";
    sqlite.execute_batch(&format!("{tables} CREATE VIEW t AS {current}")).unwrap();
    rows.iter().for_each(|row| _ = sqlite.execute("INSERT INTO s VALUES (?, ?, ?, ?)", *row).unwrap());
    let query = match query.split_once(" ANTI JOIN t y ON ") {
        Some((start, on)) => format!("{start} WHERE NOT EXISTS (SELECT * FROM t y WHERE {on})"),
        None => query.into(),
    };
    let cell = |value| if let Value::Integer(number) = value { number.to_string() } else { String::new() };
    let mut statement = sqlite.prepare(&query).unwrap();
    let found = statement.query_map([], |row| Ok(format!("{},{}", cell(row.get(0)?), cell(row.get(1)?))));
    found.unwrap().map(Result::unwrap).collect()
}

fn run(folder: &Folder, script: &str, flags: &str) -> Vec<String> {
    let outcome = folder.run(&format!("docjoin run --to csv {flags} -e \"{SOURCE} {script}\""));
    assert_eq!(outcome.status, 0, "{script}: {}", outcome.stderr);
    outcome.stdout.lines().skip(1).map(String::from).collect()
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

#[test]
fn a_query_ends_with_the_rows_that_it_has_over_the_current_ones() {
    let seeds: u64 = std::env::var("DOCJOIN_SEEDS").map_or(1, |times| times.parse().unwrap());
    let pairs = CHANGING.into_iter().flat_map(|changing| QUERIES.map(|query| (changing, query)));
    for (seed, ((declared, current), query)) in (0..).zip((0..seeds).flat_map(|_| pairs.clone())) {
        let mut random = Rng::with_seed(seed);
        let rows = draw(&mut random, 60);
        let (folder, expected) = (folder(&rows), sorted(judge(&rows, current, query)));
        let flags = random.choice(["", "--memory 1B --index-dir indexes", "--block-size 64B"]).unwrap();
        // A sort by anything but time takes the rows that are left once all changes have come.
        let changes = format!("SELECT * FROM ({} EMIT CHANGES) ORDER BY a", query.replace("/*EMIT*/", "EMIT CHANGES"));
        for query in [query.replace("/*EMIT*/", ""), changes] {
            let found = sorted(run(&folder, &format!("{declared} {query}"), flags));
            assert_eq!(found, expected, "seed {seed}: {declared} {query} {flags}");
        }
    }
}

#[test]
fn each_change_shows_the_value_after_one_whole_row_and_none_in_between() {
    let query = "SELECT SUM(v) * 100 + COUNT(*) AS a, MAX(v) AS b FROM t";
    for (seed, (declared, current)) in (0..).zip(CHANGING) {
        let rows = draw(&mut Rng::with_seed(seed), 40);
        let mut expected = Vec::from_iter((0..=rows.len()).flat_map(|count| judge(&rows[..count], current, query)));
        expected.dedup();
        assert_eq!(run(&folder(&rows), &format!("{declared} {query} EMIT CHANGES"), ""), expected[1..], "{declared}");
    }
}

#[test]
fn a_plain_filter_sees_each_change_and_a_timed_join_the_value_of_its_time() {
    let folder = folder(&[[0, 1, 0, 5], [10, 1, 0, 7], [20, 2, 0, 1], [30, 1, 0, -9]]);
    let totals = "CREATE STREAM t AS SELECT k, SUM(v) AS v FROM s GROUP BY k EMIT CHANGES;";
    let run = |query: &str| run(&folder, &format!("{totals} {query}"), "");
    assert_eq!(run("SELECT k, v FROM t WHERE v > 1"), ["1,5", "1,12", "1,3"]);
    assert_eq!(
        run("SELECT ARG_MAX(k, v) AS k, ARRAY_AGG(v) AS v FROM t EMIT CHANGES")[2..],
        ["1,\"[12,1]\"", "1,\"[1,3]\""]
    );
    for join in ["JOIN (SELECT * FROM t WHERE v > 4) t WITHIN 0 SECONDS", "ASOF JOIN (SELECT * FROM t WHERE v > 4) t"] {
        assert_eq!(
            sorted(run(&format!("SELECT s.at, t.v FROM s {join} ON t.k = 1"))),
            ["0,5", "10,12", "20,12"],
            "{join}"
        );
    }
}

#[test]
fn windows_of_windows_count_each_group_once() {
    let folder = folder(&[[0, 1, 0, 5], [1, 1, 0, 7], [12, 1, 0, 1], [25, 2, 0, 2]]);
    let tens =
        "CREATE STREAM t AS SELECT k, SUM(v) AS v FROM s WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY k EMIT CHANGES;";
    let query =
        format!("{tens} SELECT epoch(WINDOWSTART) AS since, SUM(v) AS v FROM t WINDOW TUMBLING (SIZE 20 SECONDS)");
    assert_eq!(run(&folder, &query, ""), ["0,13", "20,2"]);
    assert_eq!(run(&folder, &format!("{query} EMIT CHANGES"), ""), ["0,5", "0,12", "0,13", "20,2"]);
}
