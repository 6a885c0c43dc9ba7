//! Decides what becomes of each file that holds no known log: an old log goes on in it, it is passed over as a copy, or
//! it starts a new log.

use super::copies::{Newcomer, Succession};
use super::listing::{Listed, Listing};
use super::log::{Log, ROTATED_REST};
use super::logs::Logs;
use super::names;
use crate::connect::position::{FileId, FileMark};
use crate::error::Result;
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
    /// The same, by number.
    were_open: HashMap<u64, bool>,
}

/// The places in a list of the entries that have each name, in order.
fn places_by_name<N: IntoIterator<Item = String>>(names: impl Iterator<Item = N>) -> HashMap<String, Vec<usize>> {
    let mut places = HashMap::<String, Vec<usize>>::new();
    for (place, names) in names.enumerate() {
        names.into_iter().for_each(|name| places.entry(name).or_default().push(place));
    }
    places
}

/// The logs' numbers, by the names that they have and had, less any compression.
#[derive(Default)]
struct ByName(HashMap<String, Vec<u64>>);

impl ByName {
    fn of(logs: &Logs) -> Self {
        let mut by_name = Self::default();
        logs.all.values().for_each(|log| by_name.add(log));
        by_name
    }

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
        let has_new_orphan = orphans.iter().any(|(number, is_open)| self.were_open.get(number) != Some(is_open));
        (self.were_open, self.orphans) = (orphans.iter().copied().collect(), orphans);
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
            sighting.passed_over.take_if(|passed_over| has_new_orphan || is_due(*passed_over));
            sighting.passed_over.is_none()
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

    /// Has each log that lost its file go on in a copy, if there is one. Returns the other newcomers, or `None` if files
    /// were renamed meanwhile. At the start of a run, the whole folder may be a copy.
    pub fn give_to_orphans<'l>(
        &mut self,
        newcomers: Vec<Newcomer<'l>>,
        (listing, is_start): (&Listing, bool),
        logs: &mut Logs,
    ) -> Option<Vec<Newcomer<'l>>> {
        if newcomers.is_empty() || self.orphans.is_empty() {
            return Some(newcomers);
        }
        let by_original = places_by_name(newcomers.iter().map(|newcomer| newcomer.originals.clone()));
        let mut newcomers: Vec<_> = newcomers.into_iter().map(Some).collect();
        for &(number, _) in self.orphans.iter().filter(|orphan| !orphan.1) {
            let Some(log) = logs.all.get_mut(&number) else { continue };
            let (mark, reader) = (&log.mark, &logs.reader);
            let is_same = |it: &Newcomer| mark.name.is_empty() || (mark.id.is_some() && mark.name == it.file.name);
            let is_heir = |it: &Newcomer| match it.is_named_after(mark) {
                true => it.continues(mark, reader),
                false => is_start && is_same(it) && it.has_all_of(mark, reader),
            };
            // One that is older than the last read may only start alike.
            let first = |is_older| {
                let fits = |it: &Newcomer| (it.file.modified < mark.modified) == is_older && is_heir(it);
                let mut named = by_original.get(names::uncompressed(&mark.name)).into_iter().flatten().copied();
                match mark.name.is_empty() {
                    true => newcomers.iter().position(|it| it.as_ref().is_some_and(fits)),
                    false => named.find(|&place| newcomers[place].as_ref().is_some_and(fits)),
                }
            };
            if let Some(heir) = first(false).or_else(|| first(true)).and_then(|place| newcomers[place].take()) {
                log.move_to(heir.file, listing);
            }
        }
        let newcomers: Vec<_> = newcomers.into_iter().flatten().collect();
        if newcomers.is_empty() || logs.orphans().is_empty() {
            return Some(newcomers);
        }
        if newcomers.iter().any(|newcomer| newcomer.file.has_moved()) {
            return None;
        }
        let (by_name, mut others) = (ByName::of(logs), Vec::new());
        let marks = || self.orphans.iter().map(|orphan| logs.all.get(&orphan.0).map(|log| &log.mark));
        let names = |mark: &FileMark| [names::uncompressed(&mark.name).into(), mark.live_name.clone()];
        let related = places_by_name(marks().map(|mark| mark.into_iter().flat_map(names)));
        let is_plain =
            |entry: &(usize, Option<&FileMark>)| entry.1.is_some_and(|mark| !names::is_compressed(&mark.name));
        let plain: Vec<usize> = marks().enumerate().filter(is_plain).map(|entry| entry.0).collect();
        for newcomer in newcomers {
            let started = Instant::now();
            let Some(is_copy) = self.is_copy(&newcomer, &by_name, logs) else { continue };
            // It can succeed only a log of a related name, or if it is compressed, any that is not.
            let mut places = if names::is_compressed(&newcomer.file.name) { plain.clone() } else { Vec::new() };
            places.extend(newcomer.originals.iter().filter_map(|name| related.get(name)).flatten());
            places.sort_unstable();
            places.dedup();
            let orphans = places.into_iter().filter_map(|place| logs.all.get(&self.orphans[place].0));
            let mut orphans = orphans.filter(|log| log.file.is_none() && !is_copy);
            let found = orphans.find_map(|log| Some((log.number, newcomer.succession(log, &logs.reader)?)));
            match found.and_then(|(number, succession)| Some((logs.all.get_mut(&number)?, succession))) {
                _ if newcomer.file.has_moved() => return None,
                None if !is_copy => others.push(newcomer),
                Some((log, Succession::Whole)) => log.move_to(newcomer.file, listing),
                Some((log, Succession::Short(prefix))) => {
                    (log.mark.offset, log.mark.fingerprint) = (prefix.length, prefix.edges.fingerprint());
                    log.move_to(newcomer.file, listing);
                }
                _ => self.pass_over(newcomer.file, started),
            }
        }
        Some(others)
    }

    /// Starts a log for each that is no copy.
    pub fn adopt(&mut self, newcomers: Vec<Newcomer>, listing: &Listing, logs: &mut Logs) -> Result<()> {
        let mut by_name = if newcomers.is_empty() { ByName::default() } else { ByName::of(logs) };
        for newcomer in newcomers {
            let (file, started) = (newcomer.file, Instant::now());
            // Files that were rotated away before the job began are not its input.
            if !file.is_matched && file.modified < logs.reader.since {
                self.pass_over(file, started);
                continue;
            }
            // The file that it replaces comes first, unless that never rests.
            let is_replaced = |log: &Log| log.mark.live_name == file.name && !log.mark.has_ended;
            let waits = self.sightings.get(&file.id).is_some_and(|it| it.first.elapsed() < 2 * ROTATED_REST)
                && by_name.find(&newcomer.originals[..1], logs).any(is_replaced);
            match self.is_copy(&newcomer, &by_name, logs) {
                // The next listing has it in its place among the others.
                _ if file.has_moved() => break,
                Some(false) if !waits => by_name.add(logs.start(file, None, listing)?),
                // One that cannot be opened has only seemed a copy.
                Some(true) => file.open().map(|_| self.pass_over(file, started))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` if a log that it could be a copy of has changed since the listing, so that the comparison shows nothing.
    fn is_copy(&self, newcomer: &Newcomer, by_name: &ByName, logs: &Logs) -> Option<bool> {
        // A file that takes the place of a rotated one is no copy of that, whatever it holds.
        let related = || by_name.find(&newcomer.originals, logs).filter(|log| log.mark.live_name != newcomer.file.name);
        if related().any(|log| newcomer.duplicates(log, &logs.reader)) {
            return Some(true);
        }
        let has_changed = |log: &Log| match &log.file {
            Some(file) => file.has_moved() || (newcomer.is_named_after(&log.mark) && !log.is_intact(logs.reader.how)),
            None => log.mark.offset > 0 && !self.were_open.contains_key(&log.number),
        };
        (!related().any(has_changed)).then_some(false)
    }
}
