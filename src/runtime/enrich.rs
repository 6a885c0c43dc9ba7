//! A stream against a table: the table first, then each record's rows at once and in order.

use super::Counts;
use super::engine::{Context, Downstream};
use super::graph::Graph;
use super::report::{Report, Spot};
use super::stream::Stream;
use super::table::{self, Loaded};
use crate::connect::{Location, Part};
use crate::document::record::Record;
use crate::error::{Cause, Result};
use crate::filter::ENDED_US;
use crate::format::{Fault, Format};
use crate::join::{Conditions, RIGHT};
use crate::lookup::{Listener, Lookups, Table};
use crate::plan::{Port, TableOptions};
use crate::state::Store;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often a live job looks at its table's files. A change counts once they have been the same twice.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A larger cache of what the operating system caches anyway only costs misses in the processor's.
const DISK_CACHE_BYTES: usize = 16 << 20;

pub struct Enricher<'e, 'g, 'r> {
    context: Context<'r>,
    graph: &'e mut Graph<'g>,
    pub table: Stream<'r>,
    conditions: &'r Conditions,
    options: TableOptions,
    /// Absent while the table is in the join's own memory.
    lookups: Option<Lookups<'r>>,
    /// The files' version that was loaded, and the last that was seen.
    versions: [Option<String>; 2],
    loaded: Instant,
    looked: Instant,
}

/// Counts and reports what a table fetches.
struct Relay<'a, 'r, 'o> {
    context: Context<'r>,
    table: &'a mut Stream<'r>,
    report: &'a mut Report<'o>,
    has_warned: bool,
}

impl Listener for Relay<'_, '_, '_> {
    fn waiting(&mut self, message: &str) -> Result<()> {
        if !std::mem::replace(&mut self.has_warned, true) {
            self.report.warn(message);
        }
        self.context.check_stop()
    }

    fn fetched(&mut self, passed: u64, filtered: u64, rejected: &[(Fault, Vec<u8>)]) -> Result<()> {
        let count = rejected.len() as u64;
        self.table.counts.add(Counts {
            read: passed + filtered + count,
            rejected: count,
            filtered,
            passed,
            ..Counts::default()
        });
        rejected.iter().try_for_each(|(fault, raw)| {
            let spot = Spot { part: Arc::new(Part::new(self.table.input.input.name(), Format::Bson)), position: 0 };
            self.report.reject(RIGHT, &spot, fault, raw)
        })
    }
}

impl<'e, 'g, 'r> Enricher<'e, 'g, 'r> {
    pub fn new(context: Context<'r>, graph: &'e mut Graph<'g>, table: Stream<'r>, conditions: &'r Conditions) -> Self {
        let (options, now) = (context.job.table.clone().unwrap_or_default(), Instant::now());
        Self {
            context,
            graph,
            table,
            conditions,
            options,
            lookups: None,
            versions: [None, None],
            loaded: now,
            looked: now,
        }
    }

    pub fn open(&mut self, report: &mut Report) -> Result<()> {
        if self.connect(report)? {
            return Ok(());
        }
        self.versions[0] = table::version(&self.table.locations);
        let loaded = table::load(self.context, &mut self.table, self.conditions, report)?;
        self.install(loaded)
    }

    fn look_up_in(&mut self, table: Box<dyn Table + 'r>, cache_bytes: usize) {
        self.lookups = Some(Lookups::new(table, if self.options.caches { cache_bytes } else { 0 }, self.options.batch));
    }

    /// Returns whether the table is a collection that keys can be sent to. If not, it is loaded as a file is.
    #[cfg(feature = "mongodb")]
    fn connect(&mut self, report: &mut Report) -> Result<bool> {
        use crate::lookup::mongo::{Fields, MongoTable};
        let [Location::MongoDb { address, .. }] = &self.table.locations[..] else { return Ok(false) };
        let (source, server) =
            (self.table.source, crate::connect::mongo::Server::connect(address, self.context.job.tuning.patience)?);
        server.check_exists()?;
        // These are about the collection as a whole, not about the documents of one key.
        let needs_all = self.conditions.join_type.writes_unmatched(RIGHT)
            || self.conditions.latest_by[RIGHT].is_some()
            || source.rules.dedup.is_some()
            || source.rules.lateness_us.is_some()
            || source.named_records(Format::Bson).is_some_and(|records| !records.is_top());
        let fields = if needs_all {
            None
        } else {
            server.persist(&mut |_| self.context.check_stop(), || Fields::choose(&server, source))?
        };
        let Some(fields) = fields else {
            report
                .note(&format!("{}: this job cannot be answered key by key, so the collection is loaded", server.name));
            return Ok(false);
        };
        if let Some(command) = &fields.missing_index {
            report.warn(&format!("{}: the key has no index, so every batch of lookups reads the whole collection; create it with {command}", server.name));
        }
        self.table.sample = Some((Format::Bson, fields.sample.clone()));
        self.table.reader.hint.readings[Format::Bson as usize] =
            Some(Arc::new(source.reading(Format::Bson, Default::default())));
        let mut table = MongoTable::new(server, source, fields, self.refresh(), self.options.memory_bytes);
        self.graph.meet_table(&mut table.sample(), true)?;
        self.table.reader.hint.resolved = table.resolved();
        self.table.is_looked_up = true;
        self.look_up_in(Box::new(table), self.options.memory_bytes / 2);
        self.graph.set_table(Store::default()).map(|()| true)
    }

    #[cfg(not(feature = "mongodb"))]
    fn connect(&mut self, _: &mut Report) -> Result<bool> {
        Ok(false)
    }

    fn refresh(&self) -> Duration {
        self.table
            .input
            .options
            .refresh_us
            .map_or(Duration::from_secs(60), |refresh_us| Duration::from_micros(refresh_us as u64))
    }

    fn install(&mut self, loaded: Loaded) -> Result<()> {
        (self.lookups, self.loaded) = (None, Instant::now());
        match loaded {
            Loaded::Memory(store) => {
                self.graph.meet_table(&mut store.iter().map(|entry| entry.1), false)?;
                self.graph.set_table(store)
            }
            Loaded::Disk(table) => {
                let mut first = Store::default();
                table.each(&mut |_, record| Ok(first.push(record) < 1 << 16))?;
                self.graph.meet_table(&mut first.iter().map(|entry| entry.1), true)?;
                self.look_up_in(table, (self.options.memory_bytes / 2).min(DISK_CACHE_BYTES));
                self.graph.set_table(Store::default())
            }
        }
    }

    /// Whether the table's files have been replaced and have come to rest, or a loaded collection is due.
    fn is_outdated(&mut self, locations: &[Location]) -> bool {
        if matches!(locations, [Location::MongoDb { .. }]) {
            return !self.table.is_looked_up && self.loaded.elapsed() >= self.refresh();
        }
        let now = table::version(locations);
        let earlier = std::mem::replace(&mut self.versions[1], now.clone());
        now.is_some() && now == earlier && now != self.versions[0]
    }

    /// Until the new table has loaded whole, the old one serves.
    fn reload(&mut self, locations: Vec<Location>, report: &mut Report) -> Result<()> {
        let (name, mut table) =
            (self.table.input.input.name(), Stream::new(self.table.input, self.table.source, locations, 0));
        (self.versions[0], self.loaded) = (self.versions[1].clone(), Instant::now());
        if self.conditions.join_type.writes_unmatched(RIGHT) {
            if self.versions[0].is_some() && report.tally(RIGHT, "not reloaded", 1) == 0 {
                report
                    .warn(&format!("{name} has changed, but a right or full join keeps the table that it began with"));
            }
            return Ok(());
        }
        self.graph.flush()?;
        match table::load(self.context, &mut table, self.conditions, report) {
            Ok(loaded) => {
                table.counts.add(self.table.counts);
                self.table = table;
                self.versions[0].iter().for_each(|_| report.note(&format!("{name} has changed, and is loaded anew")));
                self.install(loaded)
            }
            Err(error)
                if error.cause == Cause::Fault && self.versions[0].is_some() && !self.context.job.tuning.strict =>
            {
                report.warn(&format!("{error}; the table stays as it was"));
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

impl Downstream for Enricher<'_, '_, '_> {
    fn push(&mut self, port: Port, batch: &[u8], offsets: &[usize], report: &mut Report) -> Result<()> {
        let Some(lookups) = &mut self.lookups else { return self.graph.push(port, batch, offsets, report) };
        let records: Vec<Record> = offsets.iter().map(|&offset| Record::at(batch, offset)).collect();
        let mut relay = Relay { context: self.context, table: &mut self.table, report, has_warned: false };
        self.graph.look_up(&records, lookups, &mut relay)?;
        self.table.reader.hint.resolved |= lookups.table.resolved();
        Ok(())
    }

    fn advance(&mut self, port: Port, watermark_us: i64) -> Result<()> {
        self.graph.advance(port, watermark_us)?;
        match &self.lookups {
            Some(lookups) if watermark_us == ENDED_US => {
                lookups.table.unmatched(&mut |_, record| self.graph.write([None, Some(record)]).map(|()| true))
            }
            _ => Ok(()),
        }
    }

    fn memory_bytes(&self) -> usize {
        self.graph.memory_bytes() + self.lookups.as_ref().map_or(0, Lookups::memory_bytes)
    }

    fn rows(&self) -> u64 {
        self.graph.rows()
    }

    fn flush(&mut self) -> Result<()> {
        self.graph.flush()
    }

    fn tick(&mut self, streams: &[Stream], report: &mut Report) -> Result<()> {
        if streams.iter().all(|stream| stream.size_bytes.is_some() || stream.has_ended)
            || self.looked.elapsed() < LOOK_EVERY
        {
            return Ok(());
        }
        self.looked = Instant::now();
        // A table that is gone for a moment is being replaced.
        match super::locate(self.context.job, self.table.input) {
            Ok(locations) if self.is_outdated(&locations) => self.reload(locations, report),
            _ => Ok(()),
        }
    }
}
