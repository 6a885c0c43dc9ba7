//! The files that one input has loaded into a warehouse, by their content, and which of its present files are new.

use super::edit::Address;
use crate::connect::{Cancellation, Location, ReadSettings, SourcePosition};
use crate::error::Result;
use crate::expr::{Expr, Root};
use crate::plan::SourcePlan;
use crate::source::{Content, Hashed, Prefix, Progress, Queued, version};
use crate::spec::InputSpec;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    address: Address,
    content: Content,
    /// How many of its decoded bytes have been loaded.
    loaded_bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    loaded: Vec<Entry>,
    /// The present load's files, as they were before it. The input's position says how far that has got.
    queue: Vec<Entry>,
    /// How many files come before those in the input's list.
    passed: usize,
    /// What the present files hold, by their [`version`], so that those which stay are not read again.
    listed: BTreeMap<String, Prefix>,
}

/// What a run does with an input's files.
#[derive(Default)]
pub struct Load {
    pub ledger: Ledger,
    /// All of them, with those that have anything new last.
    pub locations: Vec<Location>,
    /// Where the first of those goes on, in the frame that the checkpoint has.
    offset: u64,
    /// What each of those was like before it was hashed.
    versions: Vec<String>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// Which entries have each prefix.
#[derive(Default)]
struct Index {
    entries: BTreeMap<Prefix, Vec<(Address, u64)>>,
    /// Rows that hold their file's name differ with it.
    heeds_names: bool,
}

impl Index {
    fn add(&mut self, entry: &Entry, loaded_bytes: u64) {
        for prefix in entry.content.prefixes() {
            self.entries.entry(prefix).or_default().push((entry.address.clone(), loaded_bytes.min(prefix.length)));
        }
    }

    /// The most that has been loaded of a file that has these prefixes, and as which file.
    fn loaded(&self, address: &Address, prefixes: &[Prefix]) -> Option<&(Address, u64)> {
        let entries = prefixes.iter().filter_map(|prefix| self.entries.get(prefix)).flatten();
        entries.filter(|entry| !self.heeds_names || entry.0 == *address).max_by_key(|entry| entry.1)
    }

    fn has_whole(&self, address: &Address, whole: Prefix) -> bool {
        whole.length == 0 || self.loaded(address, &[whole]).is_some_and(|entry| entry.1 == whole.length)
    }
}

/// A file that has been hashed.
struct Found {
    location: Location,
    version: String,
    entry: Entry,
    /// The prefixes of other files that it has, and its own whole.
    prefixes: Vec<Prefix>,
}

fn reads_file_name(plan: &SourcePlan) -> bool {
    let read = plan.dissector.conditions().into_iter().chain(plan.dissector.fields().map(|field| &field.expr));
    read.flat_map(Expr::paths).any(|path| path.root == Root::Origin)
}

impl Ledger {
    /// Whether an input can be loaded again and again: it has only files, which are not followed.
    pub fn suits(locations: &[Location]) -> bool {
        locations.iter().all(|location| location.metadata().is_some())
    }

    /// Whether its load reads every file, whole and in the input's own order, as any job would.
    pub fn is_plain(&self) -> bool {
        self.passed == 0 && self.queue.iter().all(|entry| entry.loaded_bytes == 0)
    }

    /// Enters the files that the load has read. Returns any that it has begun, and where that goes on.
    fn settle(&mut self, progress: Option<&Progress>) -> Option<(Entry, u64)> {
        let stitcher = progress.map(|progress| &progress.stitcher);
        let (number, offset, pending_bytes) = match stitcher.map(|it| (&it.position, it.pending.len())) {
            Some((&SourcePosition::Parts { number, offset }, pending_bytes)) => (number, offset, pending_bytes as u64),
            _ => (usize::MAX, 0, 0),
        };
        let mut queue = std::mem::take(&mut self.queue).into_iter();
        let done = queue.by_ref().take(number.saturating_sub(self.passed));
        let done = done.map(|entry| Entry { loaded_bytes: entry.content.whole.length, ..entry });
        self.loaded.extend(done.filter(|entry| entry.loaded_bytes > 0));
        let begun = queue.next().filter(|_| offset > 0)?;
        let loaded_bytes = offset.saturating_sub(pending_bytes).max(begun.loaded_bytes);
        Some((Entry { loaded_bytes, ..begun }, offset))
    }

    /// Finds what is new in an input's files. `progress` is how far the last load got; with none, it read all.
    pub fn next_load(
        mut self,
        progress: Option<&Progress>,
        (input, plan): (&InputSpec, &SourcePlan),
        locations: &[Location],
        cancellation: &Cancellation,
    ) -> Result<Load> {
        let (begun, mut load) = (self.settle(progress), Load::default());
        let mut index = Index { heeds_names: reads_file_name(plan), ..Index::default() };
        self.loaded.iter().chain(begun.iter().map(|it| &it.0)).for_each(|entry| index.add(entry, entry.loaded_bytes));
        let how = ReadSettings { cancellation: cancellation.clone(), ..input.options.read_settings() };
        let mut files = self.hash_unknown(locations, &how, &index, &mut load)?;

        if let Some((begun, offset)) = begun {
            let is_it = |file: &Found| {
                file.prefixes.contains(&begun.content.whole)
                    && (!index.heeds_names || file.entry.address == begun.address)
            };
            match files.iter().position(|file| is_it(file) && file.entry.content.whole == begun.content.whole) {
                Some(at) => {
                    files[..=at].rotate_right(1);
                    load.offset = offset;
                }
                None => {
                    if begun.loaded_bytes < begun.content.whole.length && !files.iter().any(is_it) {
                        let (name, bytes) = (&begun.address.name, begun.loaded_bytes);
                        load.warnings.push(format!("{name} has been replaced or removed with only its first {bytes} bytes loaded; give it to a later run to load the rest"));
                    }
                    self.loaded.push(begun);
                }
            }
        }
        let mut queued = Vec::new();
        for Found { location, version, mut entry, prefixes } in files {
            let (name, length) = (location.name(), entry.content.whole.length);
            let before = index.loaded(&entry.address, &prefixes).filter(|before| before.1 > 0);
            entry.loaded_bytes = before.map_or(0, |before| before.1);
            let is_begun = queued.is_empty() && load.offset > 0;
            load.notes.extend(before.filter(|_| !is_begun).map(|(earlier, bytes)| match *bytes < length {
                true => format!(
                    "{name} starts with {bytes} bytes that were loaded from {}; only the rest is new",
                    earlier.name
                ),
                false => format!("{name} has nothing new: its content was loaded from {}", earlier.name),
            }));
            if entry.loaded_bytes < length || length == 0 || is_begun {
                // A shorter file that it starts with may come after it.
                let shorter =
                    prefixes.iter().filter(|prefix| (entry.loaded_bytes + 1..length).contains(&prefix.length));
                entry.content.stems.extend(shorter);
                index.add(&entry, length);
                queued.push(location);
                load.versions.push(version);
                self.queue.push(entry);
            } else {
                load.locations.push(location);
            }
        }
        self.passed = load.locations.len();
        load.locations.extend(queued);
        Ok(Load { ledger: self, ..load })
    }

    /// Hashes the files, in `locations`' order, except those that are known to be loaded. `load` lists those.
    fn hash_unknown(
        &mut self,
        locations: &[Location],
        how: &ReadSettings,
        index: &Index,
        load: &mut Load,
    ) -> Result<Vec<Found>> {
        let (listed, mut files) = (std::mem::take(&mut self.listed), BTreeMap::new());
        let mut known: BTreeSet<Prefix> = index.entries.keys().copied().collect();
        let mut by_size = Vec::from_iter(locations.iter().enumerate());
        // A file is then hashed after those that it may start with.
        by_size.sort_by_cached_key(|entry| entry.1.size_bytes());
        let mut passed = BTreeMap::new();
        for (number, location) in by_size {
            let (version, address) = (version(location), Address::of(location.name().as_ref()));
            if let Some(&whole) = listed.get(&version).filter(|&&whole| index.has_whole(&address, whole)) {
                self.listed.insert(version, whole);
                passed.insert(number, location.clone());
                continue;
            }
            let Hashed { content, mut prefixes, is_in_row } = Content::of(location, how, &known)?;
            known.extend(content.prefixes());
            prefixes.push(content.whole);
            if is_in_row {
                let name = location.name();
                load.warnings.push(format!("{name} seems to be in the middle of being written, so its last row is left for a later load; if that row is whole, end it with a line break"));
            } else {
                self.listed.insert(version.clone(), content.whole);
            }
            let entry = Entry { address, content, loaded_bytes: 0 };
            files.insert(number, Found { location: location.clone(), version, entry, prefixes });
        }
        load.locations.extend(passed.into_values());
        Ok(files.into_values().collect())
    }
}

impl Load {
    pub fn has_news(&self) -> bool {
        self.ledger.queue.iter().any(|entry| entry.content.whole.length > 0)
    }

    pub fn start(&self) -> SourcePosition {
        SourcePosition::Parts { number: self.ledger.passed, offset: self.offset }
    }

    /// The files that are to be read.
    pub fn queue(&self) -> impl Iterator<Item = (&Location, Queued)> {
        let queued = |(Entry { content: Content { whole, .. }, loaded_bytes, .. }, version): (&Entry, &String)| {
            Queued { content: *whole, version: version.clone(), new: *loaded_bytes..whole.length }
        };
        self.locations[self.ledger.passed..].iter().zip(self.ledger.queue.iter().zip(&self.versions).map(queued))
    }
}
