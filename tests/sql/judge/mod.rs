//! Draws random scripts, and has SQLite work out each of their streams as a table. Each script with no pipe also runs
//! as a cluster.
//!
//! `DOCJOIN_SEEDS=20` runs twenty times as many seeds. `DOCJOIN_SEED=N` runs only the one that a failure printed.

mod aggregates;
mod frames;
mod from;
mod selects;
mod sources;

use crate::harness::Folder;
use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;
use std::collections::BTreeMap;

const SEEDS: u64 = 300;
/// A larger stream is drawn again, since the judge's joins are nested loops.
const MOST_ROWS: i64 = 300;

/// In what order the rows come to whatever depends on it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Order {
    /// By `pos`.
    Arrival,
    /// After a join or a union: by `rt`, then `pos`.
    Merged,
    /// The dialect does not say how rows of one time are ordered.
    Open,
}

/// A stream has the columns `id`, `k`, `v` and `x`. The judge's table of it also has `rt`, which is `ROWTIME` in
/// microseconds, and `pos`, its place in its sources as text that sorts.
#[derive(Debug, Clone)]
struct Stream {
    name: String,
    order: Order,
    is_timed: bool,
    /// Its rows still have the array `xs`.
    has_arrays: bool,
    /// The constructs that its rows have been through.
    features: Vec<&'static str>,
}

impl Stream {
    /// The judge's table has each change as a row. `tests/changes` judges what is built on those.
    fn can_be_built_on(&self) -> bool {
        self.is_timed && !self.features.contains(&"EMIT CHANGES")
    }
}

struct Draw {
    rng: Rng,
    judge: Connection,
    folder: Folder,
    script: String,
    /// What the shell needs to give the script its pipes.
    redirections: String,
    streams: Vec<Stream>,
    tables: usize,
}

impl Draw {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// Has the judge store a query's rows, and returns their table's name.
    fn table(&mut self, query: &str) -> String {
        self.tables += 1;
        let name = format!("s{}", self.tables);
        self.judge.execute_batch(&format!("CREATE TABLE {name} AS {query}")).expect(query);
        name
    }

    fn count(&self, rows: &str) -> i64 {
        self.judge.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
    }

    /// Mostly the newest stream, so that scripts grow deep.
    fn stream(&mut self) -> Stream {
        let timed: Vec<Stream> = self.streams.iter().filter(|stream| stream.can_be_built_on()).cloned().collect();
        if self.rng.bool() { timed[timed.len() - 1].clone() } else { self.pick(&timed) }
    }

    fn expected(&self, stream: &Stream) -> Vec<String> {
        let time = if stream.is_timed { ", rt" } else { "" };
        let mut query =
            self.judge.prepare(&format!("SELECT id, k, v, x{time} FROM {} ORDER BY pos", stream.name)).unwrap();
        let width = query.column_count();
        let cell = |cell: ValueRef| match cell {
            ValueRef::Integer(int) => int.into(),
            ValueRef::Real(real) => real.into(),
            ValueRef::Text(text) => serde_json::from_slice(text).unwrap_or(String::from_utf8_lossy(text).into()),
            _ => Value::Null,
        };
        let rows = query.query_map([], |row| Ok(spelt(&(0..width).map(|at| cell(row.get_ref_unwrap(at))).collect())));
        rows.unwrap().map(Result::unwrap).collect()
    }
}

/// One spelling for a number, whether it came as text or not, and for a time, as microseconds.
fn spelt(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spelt).collect::<Vec<_>>().join(" ")),
        Value::Object(fields) => spelt(&fields.values().cloned().collect()),
        // The nudge keeps common fractions off the edge between two roundings.
        Value::Number(number) => format!("{:.5}", number.as_f64().unwrap() + 1.234e-6),
        Value::String(text) if let Ok(number) = text.parse::<f64>() => spelt(&number.into()),
        Value::String(text) if let Ok(time) = text.parse::<jiff::Timestamp>() => spelt(&time.as_microsecond().into()),
        other => other.to_string(),
    }
}

/// Returns the features of the streams that were compared and had rows.
fn check(seed: u64) -> Vec<&'static str> {
    let (script, redirections, streams) = Default::default();
    let (rng, judge, folder) = (Rng::with_seed(seed), Connection::open_in_memory().unwrap(), Folder::with(&[]));
    let mut draw = Draw { rng, judge, folder, script, redirections, streams, tables: 0 };
    draw.sources();
    let (mut written, mut left) = (Vec::new(), draw.rng.u32(1..=4));
    while left > 0 {
        let Some((query, stream)) = draw.query() else { continue };
        if draw.count(&stream.name) > MOST_ROWS || (left > 1 && draw.count(&stream.name) < 5) {
            continue;
        }
        left -= 1;
        let (name, time) = (&stream.name, if stream.is_timed { ", ROWTIME" } else { "" });
        draw.script += &format!("CREATE STREAM {name} AS {query};\n");
        if left == 0 || !stream.can_be_built_on() || draw.one_in(4) {
            let select = format!("SELECT id, k, v, x{time} FROM {name}");
            draw.script += &format!("CREATE STREAM out_{name} WITH (sink = '{name}-{{rank}}.json') AS {select};\n");
            written.push(stream.clone());
        }
        draw.streams.push(stream);
    }
    std::fs::write(draw.folder.path("job.sql"), &draw.script).unwrap();
    let (threads, block_bytes) = (draw.pick(&[1, 2, 4]), draw.pick(&[64, 64, 200, 1000, 1 << 20]));
    let memory = ["1GiB", "1B", "1GiB", "2KB"][seed as usize % 4];
    let command = format!(
        "run job.sql --memory {memory} --threads {threads} --block-size {block_bytes} --rejects late-{{rank}}.json{}",
        draw.redirections
    );
    let case = format!("DOCJOIN_SEED={seed}\ndocjoin {command}\n{}", draw.script);
    let outcome = draw.folder.run(&format!("docjoin {command}"));
    assert_eq!(outcome.status, 0, "{case}{}", outcome.stderr);
    compare(&draw, &written, &["0"], &case);
    if draw.redirections.is_empty() {
        let (count, case) = (draw.rng.usize(2..=3), format!("in a cluster\n{case}"));
        for outcome in draw.folder.run_cluster(count, &command) {
            assert_eq!(outcome.status, 0, "{case}{}", outcome.stderr);
        }
        compare(&draw, &written, &["0", "1", "2"][..count], &case);
    }
    let with_rows = written.iter().filter(|stream| draw.count(&stream.name) > 0);
    with_rows.flat_map(|stream| stream.features.clone()).collect()
}

/// `ranks` are what stands for the rank in the names of the files.
fn compare(draw: &Draw, written: &[Stream], ranks: &[&str], case: &str) {
    for stream in written {
        let rows = ranks.iter().flat_map(|rank| draw.folder.values(&format!("{}-{rank}.json", stream.name)));
        let (mut actual, mut expected) = (rows.map(|row| spelt(&row)).collect::<Vec<_>>(), draw.expected(stream));
        if stream.order != Order::Arrival || ranks.len() > 1 {
            actual.sort();
            expected.sort();
        }
        let same = actual.iter().zip(&expected).take_while(|(a, b)| a == b).count();
        let [actual, expected] = [&actual, &expected].map(|rows| (rows.len(), &rows[same..rows.len().min(same + 4)]));
        assert_eq!(actual, expected, "{}: the count, and the rows from number {same}\n{case}", stream.name);
    }
}

#[test]
fn random_scripts_give_the_rows_that_sqlite_does() {
    const FEATURES: &str = "late row, pipe, used twice, JOIN, LEFT JOIN, RIGHT JOIN, FULL JOIN, ASOF JOIN, \
        ASOF LEFT JOIN, SEMI JOIN, ANTI JOIN, table, UNNEST, UNION ALL, WHERE, outer chain into a window, TUMBLING, \
        HOPPING, SESSION, no window, EMIT CHANGES, HAVING, FILTER, RANGE, ROWS, LAG, rank of rows, rank of groups, \
        ORDER BY, LIMIT, COUNT(*), COUNT(v), SUM(v), MIN(v), MAX(v), AVG(v), STDDEV(v), COUNT(DISTINCT v), \
        ARG_MIN(id; v), ARG_MAX(id; v), ARRAY_AGG(v), MEDIAN(v), SUM(DISTINCT v), MAX(v; 3), COUNT_IF(2 < v), \
        EARLIEST_BY_OFFSET(v), LAST(v), ARRAY_AGG(id ORDER BY v), any frame, any order, LEAD in time order, IGNORE NULLS";
    let setting = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = setting("DOCJOIN_SEED") {
        check(seed);
        return;
    }
    let mut seeds_with = BTreeMap::<String, u32>::new();
    for seed in 0..SEEDS * setting("DOCJOIN_SEEDS").unwrap_or(1) {
        for feature in std::collections::BTreeSet::from_iter(check(seed)) {
            *seeds_with.entry(feature.replace(',', ";")).or_default() += 1;
        }
    }
    let rare: Vec<&str> = FEATURES.split(", ").filter(|name| seeds_with.get(*name).is_none_or(|n| *n < 5)).collect();
    assert!(rare.is_empty(), "too few seeds gave rows with {rare:?}: {seeds_with:?}");
}
