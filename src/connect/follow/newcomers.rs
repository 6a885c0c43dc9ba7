//! Decides what becomes of each file that holds no known log: an old log goes on in it, it is passed over as a copy, or
//! it starts a new log.

use super::copies::{Newcomer, Succession};
use super::listing::{Listed, Listing};
use super::log::{Log, ROTATED_REST};
use super::logs::Logs;
use super::names;
use crate::connect::position::FileId;
use crate::error::{Error, Result};
use std::collections::{HashMap, HashSet};
use std::time::{Instant, SystemTime};

/// What is remembered of a file that has been looked at and not taken.
struct Sighting {
    first: Instant,
    /// Its size and time of writing when it was passed over, and when it may be looked at again if those change.
    passed_over: Option<((u64, SystemTime), Instant)>,
}

#[derive(Default)]
pub struct Newcomers {
    sightings: HashMap<FileId, Sighting>,
    /// The logs that had no file at the last look, and whether each was still open.
    orphans: Vec<(u64, bool)>,
}

/// The logs' numbers, by the names that they have and had, less any compression.
#[derive(Default)]
struct ByName(HashMap<String, Vec<u64>>);

impl ByName {
    fn add(&mut self, log: &Log) {
        for name in HashSet::from([&log.mark.name, &log.mark.live_name]) {
            self.0.entry(names::uncompressed(name).into()).or_default().push(log.number);
        }
    }

    fn find<'l>(&self, names: &[String], logs: &'l Logs) -> impl Iterator<Item = &'l Log> {
        names.iter().filter_map(|name| self.0.get(name)).flatten().filter_map(|number| logs.all.get(number))
    }
}

impl Newcomers {
    /// The files that are worth looking at, in the order of reading.
    pub fn find<'l>(&mut self, listing: &'l Listing, logs: &Logs) -> Vec<Newcomer<'l>> {
        let taken: HashSet<FileId> = logs.all.values().filter_map(|log| log.mark.id).collect();
        self.sightings.retain(|id, _| listing.files.contains_key(id) && !taken.contains(id));
        let orphans: Vec<_> = logs.orphans().iter().map(|log| (log.number, log.content.is_some())).collect();
        // A copy that was passed over may be all that is left of one.
        let has_new_orphan = orphans.iter().any(|orphan| !self.orphans.contains(orphan));
        self.orphans = orphans;
        let mut files: Vec<&Listed> =
            listing.files.values().filter(|file| file.size_bytes > 0 && !taken.contains(&file.id)).collect();
        files.retain(|file| {
            let is_first = !self.sightings.contains_key(&file.id);
            let sighting =
                self.sightings.entry(file.id).or_insert(Sighting { first: Instant::now(), passed_over: None });
            if names::has_unreadable_compression(&file.name) {
                if is_first && file.is_matched {
                    let why = "has a compression that docjoin does not read, so it is passed over; use gzip or zstd";
                    logs.reader.sender.warn(format!("{} {why}", file.name).into());
                }
                return false;
            }
            let is_due = |(stamp, due)| stamp != (file.size_bytes, file.modified) && Instant::now() >= due;
            has_new_orphan || sighting.passed_over.is_none_or(is_due)
        });
        files.sort_by_cached_key(|file| listing.reading_order(file));
        files.into_iter().map(Newcomer::new).collect()
    }

    fn pass_over(&mut self, file: &Listed, started: Instant) {
        // A large copy that is under way is compared less often.
        let due = Instant::now() + 20 * started.elapsed();
        if let Some(sighting) = self.sightings.get_mut(&file.id) {
            sighting.passed_over = Some(((file.size_bytes, file.modified), due));
        }
    }

    /// Has each log that lost its file go on in a copy, if there is one. Returns the other newcomers. At the start of
    /// a run, the whole folder may be a copy.
    pub fn give_to_orphans<'l>(
        &mut self,
        mut newcomers: Vec<Newcomer<'l>>,
        (listing, is_start): (&Listing, bool),
        logs: &mut Logs,
    ) -> Vec<Newcomer<'l>> {
        for &(number, _) in self.orphans.iter().filter(|orphan| !orphan.1) {
            let Some(log) = logs.all.get_mut(&number) else { continue };
            let (mark, reader) = (&log.mark, &logs.reader);
            let is_same = |it: &Newcomer| mark.name.is_empty() || (mark.id.is_some() && mark.name == it.file.name);
            let heir = newcomers.iter().position(|it| match it.is_named_after(mark) {
                true => it.continues(mark, reader),
                false => is_start && is_same(it) && it.has_all_of(mark, reader),
            });
            heir.into_iter().for_each(|heir| log.move_to(newcomers.remove(heir).file, listing));
        }
        if newcomers.is_empty() || logs.orphans().is_empty() {
            return newcomers;
        }
        let by_name = by_name(logs);
        newcomers.retain(|newcomer| {
            let started = Instant::now();
            let is_copy = is_copy(newcomer, &by_name, logs);
            let mut orphans = self.orphans.iter().filter_map(|orphan| logs.all.get(&orphan.0));
            let found = orphans.find_map(|log| {
                match (log.file.is_none() && !is_copy).then(|| newcomer.succession(log, &logs.reader))? {
                    Succession::Unrelated => None,
                    succession => Some((log.number, succession)),
                }
            });
            match found.and_then(|(number, succession)| Some((logs.all.get_mut(&number)?, succession))) {
                None if !is_copy => return true,
                Some((log, Succession::Whole)) => log.move_to(newcomer.file, listing),
                Some((log, Succession::Short(prefix))) => {
                    (log.mark.offset, log.mark.fingerprint) = (prefix.length, prefix.edges.fingerprint());
                    log.move_to(newcomer.file, listing);
                }
                _ => self.pass_over(newcomer.file, started),
            }
            false
        });
        newcomers
    }

    /// Starts a log for each that is no copy.
    pub fn adopt(&mut self, newcomers: Vec<Newcomer>, listing: &Listing, logs: &mut Logs) -> Result<()> {
        let mut by_name = if newcomers.is_empty() { ByName::default() } else { by_name(logs) };
        for newcomer in newcomers {
            let (file, started) = (newcomer.file, Instant::now());
            // Files that were rotated away before the job began are not its input.
            if !file.is_matched && file.modified < logs.reader.since {
                self.pass_over(file, started);
                continue;
            }
            if is_copy(&newcomer, &by_name, logs) {
                // One that cannot be opened has only seemed a copy.
                if let Err(error) = std::fs::File::open(&file.path)
                    && error.kind() != std::io::ErrorKind::NotFound
                {
                    return Err(Error::io(&file.name, &error));
                }
                self.pass_over(file, started);
                continue;
            }
            // The file that it replaces comes first, unless that never rests.
            let is_replaced = |log: &Log| log.mark.live_name == file.name && !log.mark.has_ended;
            let sighting = self.sightings.get_mut(&file.id).filter(|it| it.first.elapsed() < 2 * ROTATED_REST);
            match sighting.filter(|_| by_name.find(&newcomer.originals[..1], logs).any(is_replaced)) {
                Some(sighting) => sighting.passed_over = None,
                None => by_name.add(logs.start(file, None, listing)?),
            }
        }
        Ok(())
    }
}

fn by_name(logs: &Logs) -> ByName {
    let mut by_name = ByName::default();
    logs.all.values().for_each(|log| by_name.add(log));
    by_name
}

fn is_copy(newcomer: &Newcomer, by_name: &ByName, logs: &Logs) -> bool {
    // A file that takes the place of a rotated one is no copy of that, whatever it holds.
    let mut related = by_name.find(&newcomer.originals, logs).filter(|log| log.mark.live_name != newcomer.file.name);
    related.any(|log| newcomer.duplicates(log, &logs.reader))
}
