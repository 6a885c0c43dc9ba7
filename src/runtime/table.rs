//! Loads a table: into memory while it fits, onto disk once it does not, or from the index of an earlier run.

use super::admission::Admission;
use super::budget::{Budget, Spiller};
use super::context::Context;
use super::exchange::Alone;
use super::sequencer::{Boundary, Sequencer};
use crate::connect::{Location, Share};
use crate::document::record::Record;
use crate::document::units::size_text;
use crate::error::{Error, ErrorKind, Result};
use crate::lookup::disk::{self, Builder, DiskTable, IndexLocation};
use crate::message::{Setting, message};
use crate::observe::{Counts, Progress, Report};
use crate::operator::join::{Conditions, RIGHT};
use crate::source::Source;
use crate::state::{Disk, Store};
use std::io;
use tempfile::NamedTempFile;

/// What an index in memory adds to a record, at most.
const INDEX_BYTES: usize = 64;

pub enum Loaded {
    /// For the join to keep.
    Memory(Store),
    Disk(Box<DiskTable>),
}

struct Loader<'l> {
    conditions: &'l Conditions,
    budget_bytes: usize,
    index_location: &'l IndexLocation,
    scratch: Disk,
    store: Store,
    count: usize,
    disk: Option<(Builder, NamedTempFile)>,
}

impl Loader<'_> {
    fn add(&mut self, record: Record) -> io::Result<()> {
        // A deletion has taken the place of its key's last version, unless it is to end that in the join.
        if record.change() != 0 && self.conditions.latest_by[RIGHT].is_none() {
            return Ok(());
        }
        // A growing store is held twice while it is copied.
        let fits =
            self.memory_bytes() + self.store.memory_bytes() + record.bytes().len() + INDEX_BYTES <= self.budget_bytes;
        // A version's end is known only once all are in, so versions cannot be indexed here. The join spills them.
        if self.conditions.latest_by[RIGHT].is_some() && !fits {
            self.store.spill_if_tight(&self.scratch);
        } else if self.disk.is_none() && !fits {
            let draft = self.index_location.draft()?;
            let mut builder = Builder::new(
                draft.reopen()?,
                tempfile::tempfile_in(&self.index_location.folder)?,
                self.conditions,
                self.budget_bytes,
            )?;
            std::mem::take(&mut self.store).try_each(|_, record| builder.add(record))?;
            self.disk = Some((builder, draft));
        }
        match &mut self.disk {
            Some((builder, _)) => return builder.add(record),
            None => self.store.push(record),
        };
        self.count += if self.store.disk().is_none() { record.hashes().len() } else { 0 };
        Ok(())
    }
}

fn unwritable(index_location: &IndexLocation, error: &io::Error) -> Error {
    let why = format!("cannot write the table's index in {}: {error}", index_location.folder.display());
    Error::of(ErrorKind::State, message!(why, "; see ", Setting::IndexDir, " and ", Setting::Memory))
}

impl Loader<'_> {
    /// Takes all of `source`, in epochs as a stream is taken.
    fn load(&mut self, context: Context, source: &mut Source, report: &mut Report) -> Result<()> {
        let sources = std::slice::from_mut(source);
        let (mut sequencer, mut admission) =
            (Sequencer::start(context, Share::WHOLE, sources, report)?, Admission::new(sources, Share::WHOLE));
        let mut budget = Budget::default();
        loop {
            let mut epoch = sequencer.next_epoch(sources, false, &|_, _| false, &mut Alone, report);
            admission.admit(&mut epoch.batches, sources, &mut Alone, report)?;
            let records: Vec<Record> =
                epoch.batches.iter().flat_map(|batch| batch.accepted.batch.passing_records()).collect();
            let mut add = |records: &[Record]| {
                records
                    .iter()
                    .try_for_each(|&record| self.add(record))
                    .map_err(|error| unwritable(self.index_location, &error))
            };
            add(&records)?;
            admission.release(0, sources[0].filter.clock.watermark_us, add)?;
            sequencer.queues().recycle_batches(epoch.batches.into_iter().map(|batch| batch.accepted.batch));
            report.note_state(self.memory_bytes() + admission.state_bytes());
            budget.taken_bytes += epoch.bytes;
            budget.hold(context.disk, context.disk.budget_bytes(), &mut admission);
            let Source { stitcher, filter, .. } = &sources[0];
            let (read_bytes, documents) = (stitcher.read_bytes, filter.counts.read);
            report.observer.progress(&Progress {
                read_bytes,
                total_bytes: sources[0].total_bytes(),
                documents,
                rows: 0,
            });
            match context.check_disk().and(epoch.boundary)? {
                Boundary::End => return Ok(()),
                Boundary::Stop => return Err(Error::interrupted()),
                Boundary::Continue | Boundary::Checkpoint => {}
            }
        }
    }

    fn memory_bytes(&self) -> usize {
        self.disk.as_ref().map_or(self.store.memory_bytes() + self.count * INDEX_BYTES, |disk| disk.0.memory_bytes())
    }
}

/// What tells one version of a table's files from another. `None` for anything but files and polled answers.
pub fn version(locations: &[Location]) -> Option<String> {
    let stamp = |location: &Location| {
        let Location::Path(path) = location else { return location.answer_version() };
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        // A copy can keep the size and the time of writing, but not the time of its own last change.
        #[cfg(unix)]
        let change = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let change = metadata.created().ok();
        Some(format!("{path:?} {} {:?} {change:?}\n", metadata.len(), metadata.modified().ok()))
    };
    locations.iter().map(stamp).collect()
}

/// Every process of a cluster loads the table, and only the first counts and reports its documents.
pub fn load(context: Context, source: &mut Source, conditions: &Conditions, report: &mut Report) -> Result<Loaded> {
    if context.job.share().rank == 0 {
        return read(context, source, conditions, report);
    }
    let loaded = report.in_silence(|report| read(context, source, conditions, report));
    source.filter.counts = Counts::default();
    loaded
}

/// Reads `source` to its end, unless an index of it is at hand.
fn read(context: Context, source: &mut Source, conditions: &Conditions, report: &mut Report) -> Result<Loaded> {
    let (job, name) = (context.job, source.input.input.name());
    let table = &job.table;
    let before = version(&source.locations);
    // The index holds what this job takes from each document, so it serves no other.
    let purpose = source.plan.fingerprint(job, conditions);
    let whereabouts = std::path::absolute(&name).unwrap_or_default();
    let index_location = IndexLocation::new(
        table.index_folder.as_deref(),
        &whereabouts.to_string_lossy(),
        before.as_deref().unwrap_or_default(),
        &purpose,
    );
    let is_reusable = before.is_some() && !source.plan.reads_clock();
    let open = |file, path| DiskTable::open(file, path, conditions, table.memory_bytes);
    let found = index_location.find().filter(|_| is_reusable).and_then(|file| open(file, Some(index_location.path())));
    if let Some(found) = found.filter(|found| recall(found, source, report).is_some()) {
        return Ok(Loaded::Disk(Box::new(found)));
    }

    let mut loader = Loader {
        conditions,
        budget_bytes: table.memory_bytes,
        index_location: &index_location,
        scratch: context.disk.share(4 * context.disk.budget_bytes().div_ceil(table.memory_bytes)),
        store: Store::default(),
        count: 0,
        disk: None,
    };
    loader.load(context, source, report)?;
    let Some((builder, draft)) = loader.disk else {
        return Ok(Loaded::Memory(loader.store));
    };
    let (counts, unreadable) = (source.filter.counts.numbers(), report.totals.unreadable(source.plan.number));
    let file = builder
        .finish(serde_json::json!({ "counts": counts, "resolved": source.hint().resolved, "unreadable": unreadable }))
        .map_err(|error| unwritable(&index_location, &error))?;
    let is_kept = is_reusable && version(&source.locations) == before;
    if is_kept {
        index_location.publish(draft).map_err(|error| unwritable(&index_location, &error))?;
        report.note(message!(
            "{name} needs more than ",
            Setting::Memory.with(size_text(table.memory_bytes).replace(' ', "")),
            ", so it is indexed in ",
            index_location.folder.display()
        ));
    }
    if !disk::is_selective(conditions) {
        report.warn(message!(
            "{name} is on disk, and no key, distance, pattern or window narrows a lookup, ",
            "so each reads all of it; raise ",
            Setting::Memory
        ));
    }
    let built = open(file, is_kept.then(|| index_location.path()))
        .ok_or_else(|| unwritable(&index_location, &io::Error::other("it cannot be read back")))?;
    Ok(Loaded::Disk(Box::new(built)))
}

/// Gives the source the counts that building the index had. `None` if the documents themselves are needed.
fn recall(table: &DiskTable, source: &mut Source, report: &mut Report) -> Option<()> {
    let numbers: Vec<u64> = table.note["counts"].as_array()?.iter().filter_map(|count| count.as_u64()).collect();
    let counts @ Counts { rejected, late, duplicates, .. } = Counts::from_numbers(numbers.try_into().ok()?);
    if (rejected + late > 0 && report.needs_each_reject()) || (duplicates > 0 && report.saves_duplicates()) {
        return None;
    }
    if rejected + late > 0 {
        report.warn(format!(
            "{}: {} document(s) were rejected or late when it was indexed",
            source.input.input.name(),
            rejected + late
        ));
    }
    for (path, count) in table.note["unreadable"].as_object()? {
        let example =
            || message!(source.input.input.name(), ": {path} was unreadable when it was indexed, and counts as null");
        report.count_unreadable(source.plan.number, path, count.as_u64()?, example);
    }
    source.stitcher.hint.resolved = table.note["resolved"].as_u64()?;
    source.filter.counts = counts;
    Some(())
}
