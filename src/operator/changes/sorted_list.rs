//! Byte strings in an order that only the caller can judge. They are kept in short runs, so that a change moves few.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::cmp::Ordering;

const MAX_RUN: usize = if cfg!(test) { 4 } else { 256 };

/// A serial, which breaks ties, and the bytes.
pub(super) type Entry<'e> = (i64, &'e [u8]);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct SortedList {
    /// None is empty.
    runs: Vec<Vec<(i64, ByteBuf)>>,
    bytes: usize,
}

impl SortedList {
    pub fn heap_bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> {
        self.runs.iter().flatten().map(|(serial, bytes)| (*serial, &bytes[..]))
    }

    /// The run and the place in it that an entry has, or would have.
    fn locate(&self, (serial, bytes): Entry, order: impl Fn(&[u8], &[u8]) -> Ordering) -> (usize, usize) {
        let is_before = |known: &(i64, ByteBuf)| order(&known.1, bytes).then(known.0.cmp(&serial)).is_lt();
        let run = self.runs.partition_point(|run| run.last().is_some_and(is_before));
        let run = run.min(self.runs.len().saturating_sub(1));
        (run, self.runs.get(run).map_or(0, |run| run.partition_point(is_before)))
    }

    pub fn insert(&mut self, entry: Entry, order: impl Fn(&[u8], &[u8]) -> Ordering) {
        let (run, at) = self.locate(entry, order);
        self.runs.extend(self.runs.is_empty().then(Vec::new));
        self.runs[run].insert(at, (entry.0, ByteBuf::from(entry.1)));
        self.bytes += size_of::<(i64, ByteBuf)>() + entry.1.len();
        if self.runs[run].len() > MAX_RUN {
            let later = self.runs[run].split_off(MAX_RUN / 2);
            self.runs.insert(run + 1, later);
        }
    }

    pub fn remove(&mut self, entry: Entry, order: impl Fn(&[u8], &[u8]) -> Ordering) {
        let (run, at) = self.locate(entry, order);
        if let Some(own) = self.runs.get_mut(run).filter(|own| own.get(at).is_some_and(|known| known.0 == entry.0)) {
            self.bytes -= size_of::<(i64, ByteBuf)>() + own.remove(at).1.len();
            if own.is_empty() {
                self.runs.remove(run);
            }
        }
    }
}
