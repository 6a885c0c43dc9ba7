//! Operators over many rows: groups in windows, sessions, and whatever needs rows in time order.
//!
//! Each takes records, and gives rows whose right side holds its results.

mod accumulate;
mod accumulator;
mod aggregate;
mod analytic;
mod batch;
mod best;
mod columns;
mod extent;
mod frames;
mod groups;
mod keys;
mod ladder;
mod leaders;
mod leads;
mod list;
mod merge;
mod ordered;
mod ordering;
mod over;
mod rank;
mod ranks;
mod sessions;
mod sketch;
mod slide;
mod snapshot;
mod sort;
mod sum;
mod tally;
#[cfg(test)]
mod tests;
mod top;
mod windows;

pub use accumulator::Accumulator;
pub use aggregate::Aggregate;
pub use analytic::Analytic;
pub use extent::Window;
pub use groups::Grouping;
pub use merge::in_shards;
pub use ordering::{Ordering, Release};
pub use ranks::Ranks;
pub use snapshot::KeptCalls;
pub use windows::Windows;

use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Value, pack};
use smallvec::SmallVec;

type Values<'a> = SmallVec<[Value<'a>; 8]>;

/// `collect` is not inlined, and then copies the whole buffer.
#[inline(always)]
fn gather<'a>(items: impl Iterator<Item = Value<'a>>) -> Values<'a> {
    let mut all = Values::new();
    for item in items {
        all.push(item);
    }
    all
}

#[inline(always)]
fn values(record: Record<'_>) -> Values<'_> {
    gather(record.slots().map(|slot| slot.1))
}

#[inline(always)]
fn pick<'a>(values: &[Value<'a>], slots: &[usize]) -> Values<'a> {
    gather(slots.iter().map(|&slot| values[slot]))
}

/// Reads a little of each cache line near the start of records that lie far apart, so that the misses overlap.
#[inline]
fn prefetch<'r>(records: impl Iterator<Item = Record<'r>>) {
    let mut sum = 0;
    for bytes in records.map(Record::bytes) {
        for at in [0, 64, 128, 192, 256, usize::MAX] {
            sum ^= bytes[at.min(bytes.len() - 1)];
        }
    }
    std::hint::black_box(sum);
}

/// The number of a shard's next row. It follows the record's sequence, so that it compares with other shards' numbers.
#[inline(always)]
fn next_row(last: u64, record: Record) -> u64 {
    last.max(record.sequence()) + 1
}

/// The record of a row's results.
#[derive(Debug, Default)]
pub struct Results(Vec<u8>);

impl Results {
    /// With no time of their own, the row has its left side's.
    pub fn start(&mut self, time_us: Option<i64>) {
        self.0.clear();
        record::start(&mut self.0, time_us.map(|time_us| Span { start_us: time_us, end_us: time_us }), Place::NOWHERE);
    }

    pub fn add(&mut self, value: Value) {
        pack(&mut self.0, b"", value);
    }

    pub fn finish(&mut self) -> Record<'_> {
        self.finish_change(0, 0)
    }

    fn finish_change(&mut self, change: u8, sequence: u64) -> Record<'_> {
        record::finish(&mut self.0, 0, &[]);
        record::set_change(&mut self.0, 0, change, sequence);
        Record::at(&self.0, 0)
    }
}
