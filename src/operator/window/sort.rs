//! Sorts any number of rows. Those that memory has no room for go to disk in sorted runs, which are then merged.

use super::keys::{Entry, Keys};
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Kind, Value, pack};
use crate::error::Result;
use crate::state::{Disk, Store, Stored};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

/// How many runs are merged at once.
const FAN_IN: usize = 128;
/// Sorted rows are fetched so many at a time, so that their cache misses overlap.
pub(super) const FETCHED_ROWS: usize = 32;

/// Rows sort by group, then by their record's keys, then by turn.
#[derive(Clone, Copy)]
pub(super) struct Row<'r> {
    pub group: [i64; 2],
    pub turn: u64,
    pub record: Record<'r>,
    /// What has been worked out for it so far, packed.
    pub values: &'r [u8],
}

impl<'r> Row<'r> {
    /// One that sorts by its time first.
    pub fn timed(record: Record<'r>, turn: u64) -> Self {
        Self { group: [record.span().start_us, 0], turn, record, values: &[] }
    }

    /// It is kept as a record, with the group for a span and the turn for a sequence.
    pub fn write(self, bytes: &mut Vec<u8>) {
        let (at, span) = (bytes.len(), Span { start_us: self.group[0], end_us: self.group[1] });
        record::start(bytes, Some(span), Place::NOWHERE);
        [self.record.bytes(), self.values]
            .into_iter()
            .for_each(|part| pack(bytes, b"", Value::new(Kind::Opaque, part)));
        record::finish(bytes, at, &[]);
        record::set_timing(bytes, at, span, self.turn);
    }

    pub fn read(kept: Record<'r>) -> Self {
        let (group, mut slots) = ([kept.span().start_us, kept.span().end_us], kept.slots());
        Self {
            group,
            turn: kept.sequence(),
            record: Record::whole(slots.next_value().data),
            values: slots.next_value().data,
        }
    }
}

impl Keys<'_> {
    /// Apart from their turns.
    pub(super) fn compare_rows<'r>(self, a: Row<'r>, b: Row<'r>) -> Ordering {
        a.group.cmp(&b.group).then_with(|| self.compare_slots(a.record.slots(), b.record.slots()))
    }
}

/// The next row of a run. The first in order is the greatest, as a heap needs.
struct Head<'h> {
    stored: Stored<'h>,
    rest: Range<usize>,
    keys: Keys<'h>,
}

impl Head<'_> {
    fn row(&self) -> Row<'_> {
        Row::read(self.stored.record())
    }
}

impl Ord for Head<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (other.row(), self.row());
        self.keys.compare_rows(a, b).then(a.turn.cmp(&b.turn))
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}

/// Is shown each row, and whether it ties with the one before.
type Visit<'v> = &'v mut dyn FnMut(Row, bool) -> Result<()>;

pub(super) struct Sorter<'s> {
    keys: Keys<'s>,
    disk: Disk,
    /// The rows that are in no run yet.
    unsorted: Vec<u8>,
    entries: Vec<Entry>,
    runs: Vec<Range<usize>>,
    store: Store,
}

impl<'s> Sorter<'s> {
    pub fn new(keys: Keys<'s>, disk: &Disk) -> Self {
        let (unsorted, entries, runs, store) = Default::default();
        Self { keys, disk: disk.clone(), unsorted, entries, runs, store }
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        self.entries.push(Entry::new(row.group, row.turn, self.unsorted.len()));
        row.write(&mut self.unsorted);
        if self.disk.is_tight(self.unsorted.len() + 2 * size_of_val(&self.entries[..])) {
            self.end_run()
        } else {
            Ok(())
        }
    }

    fn end_run(&mut self) -> Result<()> {
        let (keys, unsorted, entries) =
            (self.keys, std::mem::take(&mut self.unsorted), std::mem::take(&mut self.entries));
        self.add_run(|visit| sort(keys, &unsorted, entries, visit))
    }

    /// `fill` gives its rows in order.
    fn add_run(&mut self, fill: impl FnOnce(Visit) -> Result<()>) -> Result<()> {
        let start = self.store.end();
        fill(&mut |row, _| {
            self.store.push_with(|bytes| row.write(bytes));
            self.store.spill_if_tight(&self.disk);
            Ok(())
        })?;
        self.runs.push(start..self.store.end());
        self.disk.check()
    }

    pub fn finish(mut self, visit: Visit) -> Result<()> {
        if self.runs.is_empty() {
            return sort(self.keys, &self.unsorted, self.entries, visit);
        }
        self.end_run()?;
        while self.runs.len() > FAN_IN {
            let mut fewer = Self::new(self.keys, &self.disk);
            self.runs.chunks(FAN_IN).try_for_each(|runs| fewer.add_run(|visit| self.merge(runs, visit)))?;
            self = fewer;
        }
        self.merge(&self.runs, visit)
    }

    fn merge(&self, runs: &[Range<usize>], visit: Visit) -> Result<()> {
        let head = |run: &Range<usize>| -> Result<_> {
            let stored = (!run.is_empty()).then(|| self.store.get(run.start));
            self.disk.check()?;
            Ok(stored.map(|stored| Head {
                rest: run.start + stored.record().bytes().len()..run.end,
                stored,
                keys: self.keys,
            }))
        };
        let mut heads: BinaryHeap<Head> = runs.iter().filter_map(|run| head(run).transpose()).collect::<Result<_>>()?;
        let mut last: Option<Head> = None;
        while let Some(first) = heads.pop() {
            heads.extend(head(&first.rest)?);
            visit(first.row(), last.is_some_and(|last| self.keys.compare_rows(last.row(), first.row()).is_eq()))?;
            last = Some(first);
        }
        Ok(())
    }
}

fn sort(keys: Keys, bytes: &[u8], mut entries: Vec<Entry>, visit: Visit) -> Result<()> {
    let row = |at: usize| Row::read(Record::at(bytes, at));
    keys.sort(&mut entries, |at| row(at).record.slots());
    entries.chunks(FETCHED_ROWS).try_for_each(|next| {
        let lines = next.iter().flat_map(|entry| [0, 64, 128].map(|ahead| bytes.get(entry.at + ahead)));
        std::hint::black_box(lines.flatten().fold(0, |sum, byte| sum ^ byte));
        next.iter().try_for_each(|entry| visit(row(entry.at), entry.is_tie))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::time::UTC;
    use crate::expr::SortKey;
    use crate::operator::samples;

    #[test]
    fn rows_come_in_the_same_order_with_the_same_ties_however_many_runs_there_are() {
        let mut random = fastrand::Rng::with_seed(2);
        let given: Vec<(i64, &str)> =
            (0..5000).map(|_| (random.i64(0..3), ["a", "b", "c", "d"][random.usize(..4)])).collect();
        let bytes = samples::records(given.iter().map(|&(group, key)| (key, group)));
        let mut turns = Vec::from_iter(0..given.len());
        turns.sort_by_key(|&turn| (given[turn].0, std::cmp::Reverse(given[turn].1)));
        let is_tie = |at: usize| at > 0 && given[turns[at]] == given[turns[at - 1]];
        let expected: Vec<(u64, bool)> = (0..turns.len()).map(|at| (turns[at] as u64, is_tie(at))).collect();
        for budget_bytes in [0, 100_000, 1 << 30] {
            let keys = Keys { by: &[SortKey { key: 0, descends: true, nulls_first: false }], zone: &UTC };
            let (mut sorter, mut sorted) =
                (Sorter::new(keys, &Disk::new(std::env::temp_dir(), budget_bytes)), Vec::new());
            for record in record::list(&bytes) {
                sorter
                    .push(Row { group: [record.span().start_us, 0], turn: record.sequence(), record, values: &[] })
                    .unwrap();
            }
            assert_eq!(sorter.runs.len() > FAN_IN, budget_bytes == 0);
            sorter
                .finish(&mut |row, is_tie| {
                    sorted.push((row.turn, is_tie));
                    Ok(())
                })
                .unwrap();
            assert!(sorted == expected, "in {budget_bytes} bytes");
        }
    }
}
