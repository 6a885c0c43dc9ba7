//! The sample scripts on generated data, against SQLite and against the flags.

use crate::harness::{FAIR, Folder};
use rusqlite::Connection;

/// Runs the commands, and loads each file that is named into a table of its stem, with a column for each field.
fn load(commands: &str, files: &[&str]) -> Connection {
    let (folder, judge) = (Folder::with(&[]), Connection::open_in_memory().unwrap());
    folder.run(&format!("set -e; cp samples/*.sql samples/statuses.csv .; {commands}")).gives(0, "");
    for file in files {
        folder.run(&format!("docjoin filter {file} -o loaded.json")).gives(0, "");
        let (rows, table) = (folder.values("loaded.json"), file.split('.').next().unwrap());
        let names: Vec<&str> = rows[0].as_object().unwrap().keys().map(String::as_str).collect();
        let list = |spell: fn(&str) -> String| names.iter().map(|name| spell(name)).collect::<Vec<_>>().join(", ");
        judge.execute(&format!("CREATE TABLE {table} ({})", list(|name| format!("{name} NUMERIC"))), []).unwrap();
        let insert =
            format!("INSERT INTO {table} SELECT {} FROM json_each(?)", list(|name| format!("value->>'{name}'")));
        judge.execute(&insert, [serde_json::to_string(&rows).unwrap()]).unwrap();
    }
    judge
}

#[track_caller]
fn assert_same(judge: &Connection, actual: &str, expected: &str) {
    let count = |query: &str| -> i64 {
        judge.query_row(&format!("SELECT count(*) FROM ({query})"), [], |row| row.get(0)).expect(query)
    };
    let missing = count(&format!("SELECT * FROM ({expected}) EXCEPT {actual}"));
    assert_eq!((count(actual), missing), (count(expected), 0), "{actual}");
    assert!(count(actual) > 1, "{actual}");
}

#[test]
fn clickstream() {
    let judge = load(
        "docjoin generate clicks -n 3000 --rate 2 --users 100 --skew 0.8 -o clicks.ndjson
        docjoin generate users -n 100 -o users.ndjson; docjoin run clickstream.sql -o busy.json",
        &["clicks.ndjson", "users.ndjson", "statuses.csv", "busy.json", "per_user.csv", "errors.csv", "sessions.csv"],
    );
    let activity = "SELECT userid, _time / 180000 * 180 AS since, count(*) AS n, sum(status >= 400) AS bad \
        FROM clicks GROUP BY 1, 2";
    assert_same(
        &judge,
        "SELECT username, city, unixepoch(since), requests FROM busy",
        &format!("SELECT username, city, since, n FROM ({activity}) JOIN users ON userid = user_id WHERE n >= 8"),
    );
    assert_same(
        &judge,
        "SELECT unixepoch(since), least, most, mean, least_errors, most_errors, mean_errors FROM per_user",
        &format!(
            "SELECT since, min(n), max(n), round(avg(n) * 100) / 100, min(bad), max(bad), round(avg(bad) * 100) / 100 \
            FROM ({activity}) GROUP BY since"
        ),
    );
    assert_same(
        &judge,
        "SELECT unixepoch(since), definition, errors FROM errors",
        "SELECT (_time / 300000 - value) * 300, definition, count(*) FROM clicks JOIN statuses ON status = code, \
        json_each('[0, 1]') WHERE status >= 400 GROUP BY 1, 2",
    );
    assert_same(
        &judge,
        "SELECT userid, round(seconds * 1000), requests FROM sessions",
        "SELECT userid, max(_time) - min(_time), count(*) FROM (
          SELECT *, total(starts) OVER (PARTITION BY userid ORDER BY _time) AS nth FROM (
            SELECT *, _time - lag(_time) OVER (PARTITION BY userid ORDER BY _time) > 300000 AS starts FROM clicks))
        GROUP BY userid, nth",
    );
}

#[test]
fn taxi() {
    let judge = load(
        "docjoin generate taxi -n 2000 --rate 0.4 --venues 30 -o trips.csv; docjoin run taxi.sql -o busiest.json",
        &["trips.csv", "recent.csv", "busiest.json"],
    );
    assert_same(
        &judge,
        "SELECT unixepoch(time), longest, shortest, cheapest, dearest, mean_fare FROM recent",
        "SELECT unixepoch(dropoff_datetime), max(trip_distance) OVER w, min(trip_distance) OVER w, \
        min(total_amount) OVER w, max(total_amount) OVER w, \
        round(avg(fare_amount) OVER (ORDER BY dropoff_datetime, rowid) * 100) / 100 \
        FROM trips WINDOW w AS (ORDER BY unixepoch(dropoff_datetime) RANGE 1800 PRECEDING)",
    );
    let cell = |end: &str| {
        format!(
            "CAST(({end}_longitude + 74.916578) / 0.005986 + 1 AS INT) || '/' || \
            CAST((41.477183 - {end}_latitude) / 0.004491556 + 1 AS INT)"
        )
    };
    assert_same(
        &judge,
        "SELECT unixepoch(since), origin, destination, trips FROM busiest",
        &format!(
            "SELECT since, a, b, n FROM (SELECT *, row_number() OVER (PARTITION BY since ORDER BY n DESC, a, b) \
            AS place FROM (SELECT unixepoch(dropoff_datetime) / 1800 * 1800 AS since, {} AS a, {} AS b, count(*) AS n \
            FROM trips GROUP BY 1, 2, 3)) WHERE place <= 10",
            cell("pickup"),
            cell("dropoff")
        ),
    );
}

#[test]
fn audience() {
    let judge = load(
        &format!(
            "docjoin generate events -n 400 --rate 2 --venues 20 -o events.xml
            docjoin generate visitors -n 2000 --rate 10 --venues 20 -o visitors.ndjson
            docjoin run audience.sql -o audience.json
            docjoin join events.xml visitors.ndjson {FAIR} --select 'left.Id AS event, right.Id AS visitor' -o pairs.json"
        ),
        &["audience.json", "pairs.json"],
    );
    assert_same(
        &judge,
        "SELECT event, audience FROM audience",
        "SELECT event, count(DISTINCT visitor) FROM pairs GROUP BY 1",
    );
}
