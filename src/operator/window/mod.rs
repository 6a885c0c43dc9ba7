//! Operators over many rows: groups in windows, sessions, and whatever needs rows in time order.
//!
//! Each takes records, and gives rows whose right side holds its results.

mod accumulator;
mod analytic;
mod extent;
mod groups;
mod merge;
mod ordered;
mod over;
mod rank;
mod sessions;
mod slide;
mod snapshot;
mod sort;
mod sum;
#[cfg(test)]
mod tests;
mod top;
mod windows;

pub use accumulator::{Accumulator, Aggregate};
pub use analytic::Analytic;
pub use extent::Window;
pub use groups::Grouping;
pub use merge::in_shards;
pub use ordered::{Ordering, Release};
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
