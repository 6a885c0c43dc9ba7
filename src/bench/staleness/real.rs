//! Runs a trial against a real store, through the same code that `docjoin run` writes its rows to.

use super::tally::Tally;
use super::workload::Workload;
use crate::checkpoint::{Manifest, Store};
use crate::document::time;
use crate::error::{Error, Result};
use crate::schedule::Settings;
use crate::warehouse::catalog::{Base, Content, ROWTIME, StoredTable, Type, View};
use crate::warehouse::store::{Address, Cell, Session};
use crate::warehouse::{Staging, Warehouse};
use std::io::Write;
use std::time::{Duration, Instant};

const KEYS: u64 = 1000;
/// A tick's rows have a partition of their own, so that a trial's last updates cost what its first do.
const PARTITION_US: i64 = 1_000_000;

fn tables(workload: &Workload) -> Vec<StoredTable> {
    let view = |query| Content::View(View { query, is_partitioned: true });
    let content = |sources: &[usize]| match sources {
        [] => {
            let columns = [("k", Type::Integer), ("v", Type::Integer), (ROWTIME, Type::Time)];
            let columns = columns.map(|(name, kind)| (name.into(), kind)).into();
            Content::Base(Base { columns, partition_us: PARTITION_US, retain_us: None, key: Vec::new() })
        }
        [a] => view(format!("SELECT partition_start, k, SUM(v) AS v FROM t{a} GROUP BY partition_start, k")),
        [a, b, ..] => view(format!(
            "SELECT partition_start, k, a.v + b.v AS v FROM t{a} a JOIN t{b} b USING (partition_start, k)"
        )),
    };
    let nodes = workload.nodes.iter().enumerate();
    nodes
        .map(|(at, node)| StoredTable { name: format!("t{at}"), node: node.clone(), content: content(&node.sources) })
        .collect()
}

fn sleep_until(started: Instant, time_us: i64) {
    std::thread::sleep(Duration::from_micros(time_us as u64).saturating_sub(started.elapsed()));
}

fn deliver(workload: &Workload, staging: &Staging, started: Instant) -> Result<()> {
    for (tick, counts) in (1..).zip(&workload.batches) {
        let time = time::to_text(tick * PARTITION_US);
        let line = |row: u64| format!("{{\"k\":{},\"v\":{row},\"rowtime\":\"{time}\"}}\n", row % KEYS);
        for (table, &rows) in counts.iter().enumerate() {
            let mut output = staging.output(table);
            (0..rows).try_for_each(|row| output.write_all(line(row).as_bytes())).map_err(|error| error.to_string())?;
        }
        sleep_until(started, tick * workload.tick_us);
        staging.clone().seal(&Manifest::default())?()?;
    }
    Ok(())
}

/// Each query sums the last three partitions of one table. Gives their response times.
fn ask(workload: &Workload, session: &mut Session, started: Instant) -> Result<Vec<f64>> {
    let respond = |&(asked_us, table): &(i64, usize)| {
        sleep_until(started, asked_us);
        let (asked, since) = (Instant::now(), Cell::Time((asked_us / workload.tick_us - 2) * PARTITION_US));
        session.execute(&format!("SELECT COUNT(*), SUM(v) FROM t{table} WHERE partition_start >= $1"), &[since])?;
        Ok(asked.elapsed().as_secs_f64())
    };
    workload.queries.iter().map(respond).collect()
}

fn measure(workload: &Workload, settings: Settings, address: &Address, tally: &mut Tally) -> Result<()> {
    let mut warehouse = Warehouse::open(address, &tables(workload), settings, &mut |_| Ok(()), 1)?;
    let (mut reader, updater, started) = (warehouse.readers.remove(0), warehouse.updater.clone(), Instant::now());
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| ask(workload, &mut reader, started));
        let loading = scope.spawn(|| deliver(workload, &warehouse.staging, started).and(warehouse.finish()));
        while !loading.is_finished() {
            std::thread::sleep(Duration::from_micros(workload.sample_us() as u64));
            tally.sample(workload, started.elapsed().as_micros() as i64, &updater.statuses());
        }
        let ended = |_| Error::new("a trial ended abnormally");
        loading.join().map_err(ended)??;
        asking.join().map_err(ended)?.map(|responses_s| tally.responses_s.extend(responses_s))
    })
}

/// In a scratch schema on the server, or else in a temporary file.
pub fn run(workload: &Workload, settings: Settings, server: Option<&str>, tally: &mut Tally) -> Result<()> {
    let address = |location: &str, schema| Address {
        location: location.into(),
        schema,
        patience: Duration::from_secs(30),
        stop: Default::default(),
    };
    let Some(server) = server else {
        let folder = tempfile::tempdir().map_err(|error| Error::io("cannot make a temporary folder", &error))?;
        return measure(workload, settings, &address(&folder.path().join("trial.db").to_string_lossy(), None), tally);
    };
    let schema = format!("docjoin_bench_{:016x}", fastrand::u64(..));
    let address = address(server, Some(schema.clone()));
    let execute = |sql: String| {
        let done = address.open(1).and_then(|mut opened| opened.sessions[0].execute(&sql, &[]));
        done.map_err(|error| Error::new(format!("--postgres {}: {error}", address.name())))
    };
    execute(format!("CREATE SCHEMA {schema}"))?;
    measure(workload, settings, &address, tally).and(execute(format!("DROP SCHEMA {schema} CASCADE")))
}
