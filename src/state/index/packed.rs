//! An R-tree in a file, for the boxes that memory has no room for. It is written once and never changed.
//!
//! The leaves come first, ordered so that neighbours in the file are neighbours in key and space. Each later level has
//! an entry for every [`FANOUT`] of the level before, which covers those. The tree is built in bounded memory.

use super::extent::Extent;
use crate::document::word;
use crate::files::{read_at, write_at};
use crate::state::Disk;
use std::borrow::Cow;
use std::cmp::Ordering;
use std::fs::File;
use std::ops::Range;

const FANOUT: usize = 16;
/// How many entries are read or written at a time, when all are. It is a multiple of the fanout.
const BATCH: usize = FANOUT * FANOUT * 2;
const ENTRY_BYTES: usize = 72;

/// A leaf, or what covers several.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// The least and the greatest.
    hashes: [u64; 2],
    extent: Extent,
    offset: usize,
}

impl Entry {
    pub fn leaf(hash: u64, extent: Extent, offset: usize) -> Self {
        Self { hashes: [hash; 2], extent, offset }
    }

    fn with(self, other: Self) -> Self {
        let hashes = [self.hashes[0].min(other.hashes[0]), self.hashes[1].max(other.hashes[1])];
        Self { hashes, extent: self.extent.with(other.extent), offset: 0 }
    }

    /// By hash, and within one hash along an axis.
    fn compare(&self, other: &Self, axis: usize) -> Ordering {
        let along = || self.extent.centre(axis).total_cmp(&other.extent.centre(axis));
        self.hashes[0].cmp(&other.hashes[0]).then_with(along).then(self.offset.cmp(&other.offset))
    }

    fn words(&self) -> impl Iterator<Item = u64> + use<> {
        self.hashes.into_iter().chain([self.offset as u64]).chain(self.extent.corners().map(f64::to_bits))
    }

    fn read(bytes: &[u8; ENTRY_BYTES]) -> Self {
        let extent = Extent::from_corners(std::array::from_fn(|at| f64::from_bits(word(bytes, 24 + 8 * at))));
        Self { hashes: [word(bytes, 0), word(bytes, 8)], offset: word(bytes, 16) as usize, extent }
    }
}

/// Its methods give `None` if the disk fails.
#[derive(Debug)]
struct EntryFile {
    file: File,
    disk: Disk,
    count: usize,
}

impl EntryFile {
    fn new(disk: &Disk) -> Option<Self> {
        Some(Self { file: disk.file()?, disk: disk.clone(), count: 0 })
    }

    fn append(&mut self, entries: &[Entry]) -> Option<()> {
        entries.chunks(BATCH).try_for_each(|batch| {
            let mut bytes = Vec::with_capacity(batch.len() * ENTRY_BYTES);
            batch.iter().flat_map(Entry::words).for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
            self.disk.attempt(write_at(&self.file, (self.count * ENTRY_BYTES) as u64, &bytes))?;
            self.count += batch.len();
            Some(())
        })
    }

    fn read(&self, range: Range<usize>) -> Option<Vec<Entry>> {
        let mut bytes = vec![0; range.len() * ENTRY_BYTES];
        self.disk.attempt(read_at(&self.file, (range.start * ENTRY_BYTES) as u64, &mut bytes))?;
        Some(bytes.as_chunks().0.iter().map(Entry::read).collect())
    }

    /// Divides it at about the median along `axis`. Ties go to each part in turn, so neither gets all.
    fn split(self, axis: usize) -> Option<[Self; 2]> {
        const SAMPLES: usize = 63;
        let places = (0..SAMPLES).map(|number| number * self.count / SAMPLES);
        let mut sample: Vec<Entry> = places.map(|at| self.read(at..at + 1)?.pop()).collect::<Option<_>>()?;
        let median = *sample.select_nth_unstable_by(SAMPLES / 2, |a, b| a.compare(b, axis)).1;
        let (mut parts, mut tie_is_low) = ([Self::new(&self.disk)?, Self::new(&self.disk)?], false);
        for batch in batches(0..self.count) {
            let (low, high): (Vec<Entry>, Vec<Entry>) = self.read(batch)?.into_iter().partition(|entry| {
                let order = entry.compare(&median, axis);
                tie_is_low ^= order.is_eq();
                order.is_lt() || (order.is_eq() && tie_is_low)
            });
            parts[0].append(&low).and(parts[1].append(&high))?;
        }
        Some(parts)
    }
}

fn batches(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(BATCH).map(move |start| start..range.end.min(start + BATCH))
}

/// Halves the entries along each axis in turn, down to the leaves of one node.
fn arrange(entries: &mut [Entry], axis: usize) {
    if entries.len() > FANOUT {
        let middle = entries.len().next_power_of_two() / 2;
        entries.select_nth_unstable_by(middle, |a, b| a.compare(b, axis));
        let (low, high) = entries.split_at_mut(middle);
        [low, high].into_iter().for_each(|half| arrange(half, (axis + 1) % 3));
    }
}

#[derive(Debug)]
pub struct PackedTree {
    file: EntryFile,
    /// Where each level lies in the file, from the leaves up.
    levels: Vec<Range<usize>>,
    /// The last entries of the file, which every probe reads.
    top: Vec<Entry>,
}

impl PackedTree {
    /// A tree of the `leaves` and of those of the `merged`. `None` if the disk fails.
    pub fn new(leaves: impl Iterator<Item = Entry>, merged: Vec<Self>, disk: &Disk) -> Option<Self> {
        let (mut all, mut leaves) = (EntryFile::new(disk)?, leaves.peekable());
        while leaves.peek().is_some() {
            all.append(&Vec::from_iter(leaves.by_ref().take(BATCH)))?;
        }
        for tree in merged {
            batches(0..tree.len()).try_for_each(|batch| all.append(&tree.file.read(batch)?))?;
        }
        let mut file = Self::arranged(all)?;
        let (mut levels, mut level) = (Vec::new(), 0..file.count);
        while level.len() > FANOUT {
            for batch in batches(level.clone()) {
                let cover = |node: &[Entry]| node.iter().copied().reduce(Entry::with);
                file.append(&Vec::from_iter(file.read(batch)?.chunks(FANOUT).filter_map(cover)))?;
            }
            levels.push(level.clone());
            level = level.end..file.count;
        }
        levels.push(level);
        Some(Self { top: file.read(file.count.saturating_sub(BATCH)..file.count)?, file, levels })
    }

    /// The same as [`arrange`], but splits on disk what is too large for memory.
    fn arranged(all: EntryFile) -> Option<EntryFile> {
        let (mut arranged, mut piece) = (EntryFile::new(&all.disk)?, Vec::new());
        let mut parts = vec![(all, 0)];
        while let Some((part, axis)) = parts.pop() {
            if part.count > 2 * BATCH && part.disk.is_tight(4 * part.count * ENTRY_BYTES) {
                parts.extend(part.split(axis)?.into_iter().rev().map(|half| (half, (axis + 1) % 3)));
                continue;
            }
            piece.extend(part.read(0..part.count)?);
            arrange(&mut piece, axis);
            // What would not fill a node goes with the next piece, so that no node lies across two.
            let whole = if parts.is_empty() { piece.len() } else { piece.len() - piece.len() % (FANOUT * FANOUT) };
            arranged.append(&piece[..whole])?;
            piece.drain(..whole);
        }
        Some(arranged)
    }

    pub fn len(&self) -> usize {
        self.levels[0].len()
    }

    /// Shows the leaves of `hash` that meet `extent`, while `visit` returns true. Returns whether it always did.
    pub fn probe(&self, hash: u64, extent: Extent, visit: &mut dyn FnMut(usize) -> bool) -> bool {
        self.probe_node(self.levels.len() - 1, 0, (hash, extent), visit)
    }

    fn probe_node(
        &self,
        level: usize,
        node: usize,
        probe: (u64, Extent),
        visit: &mut dyn FnMut(usize) -> bool,
    ) -> bool {
        let start = self.levels[level].start + node * FANOUT;
        let range = start..self.levels[level].end.min(start + FANOUT);
        let entries = match start.checked_sub(self.file.count - self.top.len()) {
            Some(at) => Cow::Borrowed(&self.top[at..][..range.len()]),
            None => Cow::Owned(self.file.read(range).unwrap_or_default()),
        };
        let meets =
            |entry: &Entry| (entry.hashes[0]..=entry.hashes[1]).contains(&probe.0) && entry.extent.meets(probe.1);
        (node * FANOUT..).zip(entries.iter()).filter(|child| meets(child.1)).all(|(child, entry)| match level {
            0 => visit(entry.offset),
            _ => self.probe_node(level - 1, child, probe, visit),
        })
    }
}
