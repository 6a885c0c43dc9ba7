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
use crate::document::record::Record;
use crate::document::time::UTC;
use crate::error::Result;
use crate::expr::{Function, SortKey};
use crate::operator::rows::Rows;
use crate::state::{Disk, Panes, Spillable};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use smallvec::SmallVec;

/// So that a small bound does not cause a sort every few rows.
const SPARE_ROWS: u64 = 4;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Kept {
    /// Each has an allocation of its own, so that none is copied as others come and go.
    records: SmallVec<[ByteBuf; 1]>,
    bytes: usize,
    /// The most that it has held, which is what its pane has been charged.
    most_bytes: usize,
    /// How many more may come before they are sorted.
    room: u64,
    /// The first key and the number of a record that no wanted one comes after.
    bar: Option<(Abbreviation, usize)>,
}

impl Kept {
    fn record(&self, number: usize) -> Record<'_> {
        Record::whole(&self.records[number])
    }

    fn set_bytes(&mut self, bytes: usize) {
        (self.bytes, self.most_bytes) = (bytes, self.most_bytes.max(bytes));
    }
}

impl Spillable for Kept {
    fn heap_bytes(&self) -> usize {
        self.most_bytes + self.records.capacity() * size_of::<ByteBuf>()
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
        kept.bar.is_none_or(|(bar, number)| {
            let both = || [record, kept.record(number)];
            let order = self.keys().compare_abbreviated([first, bar], || both().map(Record::slots));
            let is_earlier = || {
                let [own, bar] = both().map(|record| Row::timed(record, record.sequence()));
                self.position().compare_rows(own, bar).then(own.turn.cmp(&bar.turn)).is_lt()
            };
            order.is_lt() || (order.is_eq() && (!self.counts_rows() || is_earlier()))
        })
    }

    /// The numbers of the records that are wanted, in order and with their ranks.
    fn wanted(&self, kept: &Kept, entries: &mut Vec<Entry>) -> impl Iterator<Item = (usize, Ranks)> {
        let (slots, all) = (|number| kept.record(number).slots(), kept.records.iter().map(|it| Record::whole(it)));
        prefetch(all.clone());
        entries.clear();
        entries.extend(all.enumerate().map(|(at, it)| Entry::new([it.span().start_us, 0], it.sequence(), at)));
        self.position().sort(entries, slots);
        (0..).zip(entries.iter_mut()).for_each(|(turn, entry)| *entry = Entry::new([0; 2], turn, entry.at));
        self.keys().sort(entries, slots);
        let (mut ranks, function, greatest) = (Ranks::default(), self.bounded.aggregate.function, self.greatest);
        entries.iter().map_while(move |entry| {
            ranks.count(entry.is_tie);
            (ranks.of(function) <= greatest).then_some((entry.at, ranks))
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
            (kept.bytes, kept.bar) = (0, Some((first, 0)));
            // One record needs no sort.
            kept.room = u64::MAX;
        }
        kept.records.push(ByteBuf::from(record.bytes()));
        kept.set_bytes(kept.bytes + record.bytes().len());
        kept.room = kept.room.saturating_sub(1);
        if kept.room == 0 {
            self.sweep(kept, entries);
        }
    }

    /// Sorting only once the rows have doubled spreads its cost over them.
    fn sweep(&self, kept: &mut Kept, entries: &mut Vec<Entry>) {
        let wanted = Vec::from_iter(self.wanted(kept, entries));
        let records = Vec::from_iter(wanted.iter().map(|&(number, _)| std::mem::take(&mut kept.records[number])));
        kept.bytes = records.iter().map(|record| record.len()).sum();
        kept.records.clear();
        kept.records.extend(records);
        let ranks = wanted.last().map_or(Ranks::default(), |last| last.1);
        let is_dense = self.bounded.aggregate.function == Function::DenseRank;
        let is_full = if is_dense { ranks.dense_rank } else { ranks.number } >= self.greatest;
        let last = wanted.len().checked_sub(1).filter(|_| is_full);
        kept.bar = last.map(|last| (self.keys().abbreviate(0, kept.record(last).slots()), last));
        kept.room = ranks.number.unsigned_abs() + SPARE_ROWS;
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

    /// Hands back the records of the partitions that have too many for memory.
    pub fn take(&mut self, records: &[Record], pane_us: impl Fn(Record) -> i64, disk: &Disk) -> Vec<ByteBuf> {
        let batch = Batch::new(records, (&self.contest.bounded.partition, self.contest.case), []);
        if let [first, _, ..] = records {
            let ends = |kept: &Kept| kept.room as usize ^ kept.records.last().map_or(0, |last| last.len());
            self.panes.prefetch(pane_us(*first), &batch.hashes, ends);
        }
        let take = |(at, &record)| self.take_one(pane_us(record), record, (batch.hashes[at], batch.keys(at)), disk);
        records.iter().enumerate().filter_map(take).flatten().collect()
    }

    #[inline]
    fn take_one(
        &mut self,
        pane_us: i64,
        record: Record,
        (hash, keys): (u64, &[Value]),
        disk: &Disk,
    ) -> Option<SmallVec<[ByteBuf; 1]>> {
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
            let is_too_large = disk.is_tight(kept.bytes);
            (added_bytes, is_too_large.then(|| std::mem::replace(kept, contest.start()).records))
        })
    }

    /// Shows each record in the panes before `limit_us`.
    pub fn try_each(&self, limit_us: i64, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.try_each_partition(limit_us, |kept| {
            kept.records.iter().try_for_each(|record| visit(Record::whole(record)))
        })
    }

    fn try_each_partition(&self, limit_us: i64, mut visit: impl FnMut(&Kept) -> Result<()>) -> Result<()> {
        let panes = &self.panes;
        let mut starts_us = panes.starts_us(i64::MIN..limit_us);
        starts_us.try_for_each(|start_us| panes.try_each(start_us, |_, _, kept| visit(kept)))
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
                for (number, ranks) in contest.wanted(kept, &mut entries) {
                    let record = kept.record(number);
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
            self.try_each_partition(limit_us, |kept| {
                for (number, ranks) in contest.wanted(kept, &mut entries) {
                    leaving.push(contest.row((kept.record(number), ranks), &mut values))?;
                }
                rows.check()
            })?;
            self.panes.forget_before(limit_us);
            leaving.finish(&mut |row, _| write(row, rows))?;
        }
        self.panes.forget_before(limit_us);
        Ok(())
    }
}
