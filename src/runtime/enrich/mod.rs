//! Keeps a join's table: loads it or connects to it, and loads it anew when it changes.

mod followed;

use super::chunk::Chunk;
use super::collector::NodeCollector;
use super::context::Context;
use super::table::{self, Loaded};
use crate::connect::http::Watch;
use crate::connect::{Location, Part, ReadSettings};
use crate::diagnosis::JoinSample;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::error::{ErrorKind, Result};
use crate::format::{Fault, Format};
use crate::lookup::{Listener, Lookups, Table};
use crate::message::message;
use crate::observe::{Counts, Locator, Report};
use crate::operator::join::{Conditions, Join, RIGHT};
use crate::operator::{Collector, Pair, Rows};
use crate::source::Source;
use crate::spec::TableOptions;
use crate::state::Store;
use followed::FollowedTable;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often a live job looks at its table's files. A change counts once they have been the same twice.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A larger cache of what the operating system caches anyway only costs misses in the processor's.
const DISK_CACHE_BYTES: usize = 16 << 20;

pub struct Enricher<'r> {
    context: Context<'r>,
    pub table: Source<'r>,
    conditions: &'r Conditions,
    options: &'r TableOptions,
    /// Absent while the table is in the join's own memory.
    pub lookups: Option<Lookups<'r>>,
    followed: Option<FollowedTable<'r>>,
    /// Present if the table is an address that is polled.
    watch: Option<Watch>,
    /// The files' version that was loaded, and the last that was seen.
    versions: [Option<String>; 2],
    loaded: Instant,
    looked: Instant,
}

/// A join with a table, and what it writes to.
pub struct Enriching<'e, 'r, 'o> {
    pub join: &'e mut Join,
    pub sample: &'e mut JoinSample,
    pub collector: NodeCollector<'e, 'r, 'o>,
}

/// Takes the rows of lookups, and counts and reports what the table fetches.
struct LookupRows<'a, 'e, 'r, 'o> {
    context: Context<'r>,
    table: &'a mut Source<'r>,
    collector: &'a mut NodeCollector<'e, 'r, 'o>,
    has_warned: bool,
}

impl Rows for LookupRows<'_, '_, '_, '_> {
    fn check(&self) -> Result<()> {
        self.collector.check()
    }

    fn repeats(&self) -> Option<Span> {
        self.collector.repeats()
    }

    fn row(&mut self, pair: Pair) -> Result<()> {
        self.collector.row(pair)
    }
}

impl<'r> Collector for LookupRows<'_, '_, 'r, '_> {
    type Chunk = Chunk<'r>;

    fn new_chunk(&self) -> Chunk<'r> {
        self.collector.new_chunk()
    }

    fn append(&mut self, chunk: Chunk<'r>) -> Result<()> {
        self.collector.append(chunk)
    }
}

impl Listener for LookupRows<'_, '_, '_, '_> {
    fn waiting(&mut self, message: &str) -> Result<()> {
        if !std::mem::replace(&mut self.has_warned, true) {
            self.collector.downstream.report()?.warn(message);
        }
        self.context.check_stop()
    }

    fn unreadable(&mut self, crate::plan::Unreadable { path, count, example, .. }: &crate::plan::Unreadable) {
        let example = || message!(self.table.input.input.name(), ": ", example);
        if let Ok(report) = self.collector.downstream.report() {
            report.count_unreadable(self.table.plan.number, path, *count, example);
        }
    }

    fn fetched(&mut self, passed: u64, filtered: u64, rejected: &[(Fault, Vec<u8>)]) -> Result<()> {
        let count = rejected.len() as u64;
        self.table.filter.counts.add(Counts {
            read: passed + filtered + count,
            rejected: count,
            filtered,
            passed,
            ..Counts::default()
        });
        rejected.iter().try_for_each(|(fault, raw)| {
            let locator = Locator::at(Arc::new(Part::new(self.table.input.input.name(), Format::Bson)), 0);
            self.collector.downstream.report()?.reject(self.table.plan.number, &locator, fault, raw)
        })
    }
}

impl Enriching<'_, '_, '_> {
    /// Shows the table's records: all, or if `is_sample`, the first few.
    fn meet(&mut self, records: &mut dyn Iterator<Item = Record>, is_sample: bool) -> Result<()> {
        // Enough for a run that is stopped before its end, when the keys are looked at in earnest.
        const FIRST_KEYS: usize = 1024;
        let (first, conditions): (Vec<Record>, _) = (records.take(FIRST_KEYS).collect(), self.join.conditions());
        self.sample.is_partial = is_sample;
        self.sample.keys.observe(conditions, RIGHT, first.iter(), |record| *record);
        self.sample.observe(conditions, RIGHT, first.iter().copied().chain(records));
        self.collector.output.note_first(RIGHT, first.first().copied())
    }

    fn set_table(&mut self, table: Store) -> Result<()> {
        self.collector.output.sampler.iter_mut().for_each(|sampler| sampler.set_table(table.resident_records()));
        self.join.set_table(table, &mut self.collector)
    }
}

impl<'r> Enricher<'r> {
    pub fn new(context: Context<'r>, table: Source<'r>, conditions: &'r Conditions) -> Self {
        let (options, now) = (&context.job.table, Instant::now());
        Self {
            context,
            table,
            conditions,
            options,
            lookups: None,
            followed: None,
            watch: None,
            versions: [None, None],
            loaded: now,
            looked: now,
        }
    }

    pub fn open(&mut self, enriching: &mut Enriching) -> Result<()> {
        if self.table.input.is_followed_table() {
            return self.follow(enriching);
        } else if self.connect(enriching).map_err(|error| error.or_kind(ErrorKind::Input))? {
            return Ok(());
        }
        let how =
            ReadSettings { patience: self.context.job.tuning.patience, ..self.table.input.options.read_settings() };
        let report: &mut Report = enriching.collector.downstream.report()?;
        self.watch = Watch::start(&mut self.table.locations, how, self.context.stop, |warning| report.warn(warning))?;
        self.versions[0] = table::version(&self.table.locations);
        let loaded =
            table::load(self.context, &mut self.table, self.conditions, enriching.collector.downstream.report()?)?;
        self.install(loaded, enriching)
    }

    fn follow(&mut self, enriching: &mut Enriching) -> Result<()> {
        enriching.set_table(Store::default())?;
        let report = enriching.collector.downstream.report()?;
        self.followed = Some(FollowedTable::load(self.context, &mut self.table, enriching.join, report)?);
        let mut first = Store::default();
        enriching.join.table_records().all(|record| first.push(record) < 1 << 16);
        enriching
            .collector
            .output
            .sampler
            .iter_mut()
            .for_each(|sampler| sampler.set_table(enriching.join.table_records()));
        enriching.meet(&mut first.resident_records(), true)
    }

    fn look_up_in(&mut self, table: Box<dyn Table + 'r>, cache_bytes: usize) {
        self.lookups = Some(Lookups::new(table, if self.options.caches { cache_bytes } else { 0 }, self.options.batch));
    }

    /// Returns whether the table is a collection that keys can be sent to. If not, it is loaded as a file is.
    #[cfg(feature = "mongodb")]
    fn connect(&mut self, enriching: &mut Enriching) -> Result<bool> {
        let report: &mut Report = enriching.collector.downstream.report()?;
        use crate::lookup::mongo::{Fields, MongoTable};
        let [Location::MongoDb { address, .. }] = &self.table.locations[..] else { return Ok(false) };
        let (source, stop) = (self.table.plan, self.context.stop.clone());
        let cancellation = crate::connect::Cancellation::new(move || stop.check_overdue());
        let server = crate::connect::mongo::Server::connect(address, self.context.job.tuning.patience, cancellation)?;
        // These are about the collection as a whole, not about the documents of one key.
        let needs_all = self.conditions.join_type.writes_unmatched(RIGHT)
            || self.conditions.latest_by[RIGHT].is_some()
            || source.rules.dedup.is_some()
            || source.rules.lateness_us.is_some()
            || source.named_records(Format::Bson).is_some_and(|records| !records.is_top());
        let fields = if needs_all { None } else { server.persist(async || Fields::choose(&server, source).await)? };
        let Some(fields) = fields else {
            report
                .note(format!("{}: this job cannot be answered key by key, so the collection is loaded", server.name));
            return Ok(false);
        };
        if let Some(command) = &fields.missing_index {
            report.warn(format!("{}: the key has no index, so every batch of lookups reads the whole collection; create it with {command}", server.name));
        }
        self.table.sample = Some((Format::Bson, fields.sample.clone()));
        self.table.stitcher.hint.readings[Format::Bson as usize] =
            Some(Arc::new(source.reading(Format::Bson, Default::default())));
        let mut table = MongoTable::new(server, source, fields, self.staleness(), self.options.memory_bytes)?;
        enriching.meet(&mut table.sample().resident_records(), true)?;
        self.table.stitcher.hint.resolved = table.resolved();
        self.table.is_looked_up = true;
        self.look_up_in(Box::new(table), self.options.memory_bytes / 2);
        enriching.set_table(Store::default()).map(|()| true)
    }

    #[cfg(not(feature = "mongodb"))]
    fn connect(&mut self, _: &mut Enriching) -> Result<bool> {
        Ok(false)
    }

    fn staleness(&self) -> Duration {
        self.table
            .input
            .options
            .refresh_us
            .map_or(Duration::from_secs(60), |refresh_us| Duration::from_micros(refresh_us as u64))
    }

    fn install(&mut self, loaded: Loaded, enriching: &mut Enriching) -> Result<()> {
        (self.lookups, self.loaded) = (None, Instant::now());
        match loaded {
            Loaded::Memory(store) => {
                enriching.meet(&mut store.resident_records(), store.disk().is_some())?;
                enriching.set_table(store)
            }
            Loaded::Disk(table) => {
                let mut first = Store::default();
                table.each(&mut |_, record| Ok(first.push(record) < 1 << 16))?;
                enriching.meet(&mut first.resident_records(), true)?;
                self.look_up_in(table, (self.options.memory_bytes / 2).min(DISK_CACHE_BYTES));
                enriching.set_table(Store::default())
            }
        }
    }

    /// Whether the table's files have been replaced and have come to rest, or a loaded collection is due.
    fn is_outdated(&mut self, locations: &[Location]) -> bool {
        if matches!(locations, [Location::MongoDb { .. } | Location::Table(_)]) {
            return !self.table.is_looked_up && self.loaded.elapsed() >= self.staleness();
        }
        let now = table::version(locations);
        let earlier = std::mem::replace(&mut self.versions[1], now.clone());
        now.is_some() && now == earlier && now != self.versions[0]
    }

    /// Until the new table has loaded whole, the old one serves.
    fn reload(&mut self, locations: Vec<Location>, enriching: &mut Enriching) -> Result<()> {
        let report: &mut Report = enriching.collector.downstream.report()?;
        let (name, mut table) =
            (self.table.input.input.name(), Source::new(self.table.input, self.table.plan, locations));
        (self.versions[0], self.loaded) = (self.versions[1].clone(), Instant::now());
        if self.conditions.join_type.writes_unmatched(RIGHT) {
            if self.versions[0].is_some() && report.tally(self.table.plan.number, "not reloaded", 1) == 0 {
                report.warn(format!("{name} has changed, but a right or full join keeps the table that it began with"));
            }
            return Ok(());
        }
        let can_stay = self.versions[0].is_some() || matches!(table.locations[..], [Location::Table(_)]);
        match table::load(self.context, &mut table, self.conditions, report) {
            Ok(loaded) => {
                table.filter.counts.add(self.table.filter.counts);
                self.table = table;
                self.versions[0]
                    .iter()
                    .for_each(|_| report.note(format!("{name} has changed, and is loaded anew after each change")));
                self.install(loaded, enriching)
            }
            Err(error) if error.is_fault() && can_stay && !self.context.job.tuning.strict => {
                report.warn(message!(error.message(), "; the table stays as it was"));
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Writes the rows of `records`, unless the join must do that itself. Returns whether it did.
    pub fn look_up(&mut self, records: &[Record], enriching: &mut Enriching<'_, 'r, '_>) -> Result<bool> {
        if self.lookups.is_none() || self.conditions.tracking.is_some() {
            return Ok(false);
        }
        self.enrich(records, enriching.join, &mut enriching.collector).map(|()| true)
    }

    /// Tracked records wait in the join, and are looked up when the watermark gives them their turn.
    pub fn look_up_due(&mut self, watermark_us: i64, enriching: &mut Enriching<'_, 'r, '_>) -> Result<()> {
        if self.lookups.is_none() {
            return Ok(());
        }
        let Enriching { join, collector, .. } = enriching;
        join.with_due_tracks(watermark_us, |join, records| self.enrich(records, join, collector))
    }

    fn enrich(&mut self, records: &[Record], join: &mut Join, collector: &mut NodeCollector<'_, 'r, '_>) -> Result<()> {
        let Some(lookups) = &mut self.lookups else { return Ok(()) };
        let mut rows = LookupRows { context: self.context, table: &mut self.table, collector, has_warned: false };
        lookups.enrich(records, join, &mut rows).map_err(|error| error.or_kind(ErrorKind::Input))?;
        self.table.stitcher.hint.resolved |= lookups.table.resolved();
        Ok(())
    }

    /// The stream has ended.
    pub fn end(&mut self, enriching: &mut Enriching) -> Result<()> {
        let keys = &mut enriching.sample.keys;
        let Some(lookups) = &mut self.lookups else {
            keys.observe_table(self.conditions, enriching.join.table_records());
            return Ok(());
        };
        keys.ask_table(self.conditions, lookups);
        lookups.table.unmatched(&mut |_, record| enriching.collector.row([None, Some(record)]).map(|()| true))
    }

    pub fn memory_bytes(&self) -> usize {
        self.lookups.as_ref().map_or(0, Lookups::memory_bytes)
    }

    /// Called often while the job is live.
    pub fn refresh(&mut self, enriching: &mut Enriching) -> Result<()> {
        if let Some(followed) = &mut self.followed {
            return followed.update(&mut self.table, enriching.join, enriching.collector.downstream.report()?);
        } else if self.looked.elapsed() < LOOK_EVERY {
            return Ok(());
        }
        self.looked = Instant::now();
        if let Some(watch) = &self.watch {
            let report: &mut Report = enriching.collector.downstream.report()?;
            let Some(locations) = watch.changed(|warning| report.warn(warning))? else { return Ok(()) };
            self.versions[1] = table::version(&locations);
            return self.reload(locations, enriching);
        }
        // A table that is gone for a moment is being replaced.
        match self.table.input.input.expand(false) {
            Ok(locations) if self.is_outdated(&locations) => self.reload(locations, enriching),
            _ => Ok(()),
        }
    }
}
