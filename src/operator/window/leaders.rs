//! Ranks of which only the first few are wanted. Each partition keeps the rows that may yet have one, and a bar that
//! turns most others away.

use super::batch::Batch;
use super::keys::{Entry, Keys};
use super::ranks::Ranks;
use super::sort::{FETCHED_ROWS, Row, Sorter};
use super::{Analytic, prefetch};
use crate::document::Value;
use crate::document::equality::Case;
use crate::document::order::Abbreviation;
use crate::document::record::{self, Record};
use crate::document::time::UTC;
use crate::error::Result;
use crate::expr::{Function, SortKey};
use crate::operator::rows::Rows;
use crate::state::{Disk, Panes, Spillable};
use serde::{Deserialize, Serialize};

/// So that a small bound does not cause a sort every few rows.
const SPARE_ROWS: u64 = 4;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Kept {
    /// End to end.
    #[serde(with = "serde_bytes")]
    records: Vec<u8>,
    /// How many more may come before they are sorted.
    room: u64,
    /// The first key and the offset of a record that no wanted one comes after.
    bar: Option<(Abbreviation, usize)>,
}

impl Spillable for Kept {
    fn heap_bytes(&self) -> usize {
        self.records.capacity()
    }
}

/// Which rows are wanted.
#[derive(Debug)]
pub(super) struct Contest<'p> {
    /// Ranks with one partition and order.
    pub calls: &'p [Analytic],
    /// The one that is bounded, and its greatest result that is wanted.
    pub bounded: &'p Analytic,
    pub greatest: i64,
    /// What orders rows of one time, before their sequence.
    pub position: Vec<SortKey<usize>>,
    pub case: Case,
}

impl Contest<'_> {
    fn keys(&self) -> Keys<'_> {
        Keys { by: &self.bounded.order, zone: self.bounded.aggregate.zone }
    }

    fn position(&self) -> Keys<'_> {
        Keys { by: &self.position, zone: &UTC }
    }

    fn counts_rows(&self) -> bool {
        self.bounded.aggregate.function == Function::RowNumber
    }

    fn admits(&self, kept: &Kept, first: Abbreviation, record: Record) -> bool {
        kept.bar.is_none_or(|(bar, offset)| {
            let both = || [record, Record::at(&kept.records, offset)];
            let order = self.keys().compare_abbreviated([first, bar], || both().map(Record::slots));
            let is_earlier = || {
                let [own, bar] = both().map(|record| Row::timed(record, record.sequence()));
                self.position().compare_rows(own, bar).then(own.turn.cmp(&bar.turn)).is_lt()
            };
            order.is_lt() || (order.is_eq() && (!self.counts_rows() || is_earlier()))
        })
    }

    /// The records that are wanted, in order and with their ranks.
    fn wanted<'r>(&self, records: &'r [u8], entries: &mut Vec<Entry>) -> impl Iterator<Item = (Record<'r>, Ranks)> {
        let slots = |offset| Record::at(records, offset).slots();
        entries.clear();
        entries.extend(record::all(records).map(|(at, it)| Entry::new([it.span().start_us, 0], it.sequence(), at)));
        self.position().sort(entries, slots);
        (0..).zip(entries.iter_mut()).for_each(|(turn, entry)| *entry = Entry::new([0; 2], turn, entry.at));
        self.keys().sort(entries, slots);
        let (mut ranks, function, greatest) = (Ranks::default(), self.bounded.aggregate.function, self.greatest);
        entries.iter().map_while(move |entry| {
            ranks.count(entry.is_tie);
            (ranks.of(function) <= greatest).then(|| (Record::at(records, entry.at), ranks))
        })
    }

    fn group(&self, record: Record, ranks: Ranks) -> [i64; 2] {
        [record.span().start_us, ranks.of(self.calls[0].aggregate.function)]
    }

    fn row<'r>(&self, (record, ranks): (Record<'r>, Ranks), values: &'r mut Vec<u8>) -> Row<'r> {
        values.clear();
        ranks.pack(self.calls.iter().rev(), values);
        Row { group: self.group(record, ranks), turn: record.sequence(), record, values }
    }

    fn add(&self, kept: &mut Kept, record: Record, entries: &mut Vec<Entry>) {
        let first = self.keys().abbreviate(0, record.slots());
        if !self.admits(kept, first, record) {
            return;
        } else if self.greatest == 1 && self.counts_rows() {
            kept.records.clear();
            kept.records.reserve_exact(record.bytes().len());
            kept.bar = Some((first, 0));
            return kept.records.extend_from_slice(record.bytes());
        }
        kept.records.extend_from_slice(record.bytes());
        kept.room = kept.room.saturating_sub(1);
        if kept.room == 0 {
            self.sweep(kept, entries);
        }
    }

    /// Sorting only once the rows have doubled spreads its cost over them.
    fn sweep(&self, kept: &mut Kept, entries: &mut Vec<Entry>) {
        let (mut records, mut last, mut ranks) = (Vec::with_capacity(kept.records.capacity()), None, Ranks::default());
        for (record, own_ranks) in self.wanted(&kept.records, entries) {
            (last, ranks) = (Some((record, records.len())), own_ranks);
            records.extend_from_slice(record.bytes());
        }
        let is_dense = self.bounded.aggregate.function == Function::DenseRank;
        let is_full = if is_dense { ranks.dense_rank } else { ranks.number } >= self.greatest;
        let bar = last.filter(|_| is_full).map(|(last, offset)| (self.keys().abbreviate(0, last.slots()), offset));
        *kept = Kept { records, room: ranks.number.unsigned_abs() + SPARE_ROWS, bar };
    }

    fn start(&self) -> Kept {
        Kept { room: self.greatest.unsigned_abs().saturating_mul(2).saturating_add(SPARE_ROWS), ..Kept::default() }
    }
}

#[derive(Debug)]
pub(super) struct Leaders<'p> {
    contest: Contest<'p>,
    /// By the start of the stretch of time whose rows are ranked together.
    panes: Panes<Kept>,
    /// How many records have come. A pane that has gone to disk has forgotten its own last serial.
    taken: i64,
    entries: Vec<Entry>,
}

impl<'p> Leaders<'p> {
    pub fn new(contest: Contest<'p>) -> Self {
        Self { contest, panes: Panes::default(), taken: 0, entries: Vec::new() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.panes.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.panes.spill(disk);
    }

    /// Hands back the records of each partition that has too many for memory.
    pub fn take(&mut self, records: &[Record], pane_us: impl Fn(Record) -> i64, disk: &Disk) -> Vec<Vec<u8>> {
        let batch = Batch::new(records, (&self.contest.bounded.partition, self.contest.case), []);
        if let [first, _, ..] = records {
            let ends = |kept: &Kept| kept.room as usize ^ kept.records.last().map_or(0, |&byte| byte.into());
            self.panes.prefetch(pane_us(*first), &batch.hashes, ends);
        }
        let take = |(at, &record)| self.take_one(pane_us(record), record, (batch.hashes[at], batch.keys(at)), disk);
        records.iter().enumerate().filter_map(take).collect()
    }

    #[inline]
    fn take_one(
        &mut self,
        pane_us: i64,
        record: Record,
        (hash, keys): (u64, &[Value]),
        disk: &Disk,
    ) -> Option<Vec<u8>> {
        let Self { contest, panes, taken, entries } = self;
        *taken += 1;
        panes.change(pane_us, |partitions| {
            let before_bytes = partitions.memory_bytes();
            partitions.skip_to_serial(*taken);
            let number = partitions.find_hashed(hash, keys, contest.case, || contest.start());
            let (added_bytes, kept) = (partitions.memory_bytes() - before_bytes, partitions.entry(number).1);
            let before_bytes = kept.heap_bytes();
            contest.add(kept, record, entries);
            let added_bytes = added_bytes + kept.heap_bytes().saturating_sub(before_bytes);
            let is_too_large = disk.is_tight(kept.records.len());
            (added_bytes, is_too_large.then(|| std::mem::replace(kept, contest.start()).records))
        })
    }

    /// Shows the records of each partition in the panes before `limit_us`.
    pub fn try_each(&self, limit_us: i64, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let panes = &self.panes;
        let mut starts_us = panes.starts_us(i64::MIN..limit_us);
        starts_us.try_for_each(|start_us| panes.try_each(start_us, |_, _, kept| visit(&kept.records)))
    }

    pub fn forget_before(&mut self, limit_us: i64) {
        self.panes.forget_before(limit_us);
    }

    /// Takes out the wanted rows of the panes before `limit_us`. Each has its time and its first rank for a group, and
    /// its ranks for values, the last first.
    pub fn release<R: Rows>(
        &mut self,
        limit_us: i64,
        disk: &Disk,
        rows: &mut R,
        mut write: impl FnMut(Row, &mut R) -> Result<()>,
    ) -> Result<()> {
        let (contest, mut entries, mut values) = (&self.contest, Vec::new(), Vec::new());
        if let Some(partitions) = self.panes.resident(limit_us).filter(|_| !disk.is_tight(self.memory_bytes())) {
            // Records in memory are sorted where they lie.
            let (mut wanted, mut leaving) = (Vec::new(), Vec::new());
            for kept in partitions {
                for (record, ranks) in contest.wanted(&kept.records, &mut entries) {
                    leaving.push(Entry::new(contest.group(record, ranks), record.sequence(), wanted.len()));
                    wanted.push((record, ranks));
                }
                rows.check()?;
            }
            contest.position().sort(&mut leaving, |at| wanted[at].0.slots());
            for next in leaving.chunks(FETCHED_ROWS) {
                prefetch(next.iter().map(|entry| wanted[entry.at].0));
                next.iter().try_for_each(|entry| write(contest.row(wanted[entry.at], &mut values), rows))?;
            }
        } else {
            let mut leaving = Sorter::new(contest.position(), disk);
            self.try_each(limit_us, |records| {
                contest.wanted(records, &mut entries).try_for_each(|it| leaving.push(contest.row(it, &mut values)))?;
                rows.check()
            })?;
            self.panes.forget_before(limit_us);
            leaving.finish(&mut |row, _| write(row, rows))?;
        }
        self.panes.forget_before(limit_us);
        Ok(())
    }
}
