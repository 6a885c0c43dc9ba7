//! Sorts rows by partition and order, for the calls that need whole partitions.

use super::frames::Partition;
use super::keys::Keys;
use super::ranks::Ranks;
use super::sort::{Row, Sorter};
use super::{Analytic, pick, values};
use crate::document::equality::Case;
use crate::error::Result;
use crate::operator::rows::Order;
use crate::state::{Disk, Keyed};

/// It must be given the whole of each partition that it is given any of.
pub(super) struct Ranking<'p> {
    /// There is at least one, and all have the same partition and order.
    calls: &'p [&'p Analytic],
    case: Case,
    /// Each goes by the sequence and the turn of the first of its rows to come.
    partitions: Keyed<(usize, usize)>,
    has_sequences: bool,
    sorter: Sorter<'p>,
    disk: Disk,
}

impl<'p> Ranking<'p> {
    /// Unless it `has_sequences`, the rows' sequences say nothing of their order.
    pub fn new(calls: &'p [&'p Analytic], case: Case, has_sequences: bool, disk: &Disk) -> Self {
        let sorter = Sorter::new(Keys { by: &calls[0].order, zone: calls[0].aggregate.zone }, disk);
        Self { calls, case, partitions: Keyed::default(), has_sequences, sorter, disk: disk.clone() }
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        let partition = &self.calls[0].partition;
        if partition.is_empty() {
            return self.sorter.push(Row { group: [0; 2], ..row });
        }
        let first = || (if self.has_sequences { row.record.sequence() as usize } else { 0 }, row.turn as usize);
        let number = self.partitions.find(&pick(&values(row.record), partition), self.case, first);
        let (sequence, turn) = *self.partitions.entry(number).1;
        if self.disk.is_tight(self.partitions.memory_bytes()) {
            self.partitions.spill(&self.disk);
        }
        self.sorter.push(Row { group: [sequence as i64, turn as i64], ..row })
    }

    /// Whether rows of one time leave by their rank in the last call. If not, they leave partition by partition.
    pub fn leaves_by_rank(&self) -> bool {
        self.calls.last().is_some_and(|call| call.aggregate.function.is_rank())
    }

    /// Whether rows of one time come out of it in the order in which they are to leave.
    pub fn gives_leaving_order(&self) -> bool {
        self.calls[0].partition.is_empty() || !self.leaves_by_rank()
    }

    /// Shows each row, with the calls' results added to its values, and with its place among those that leave.
    pub fn finish(self, mut visit: impl FnMut(Row, Order) -> Result<()>) -> Result<()> {
        let (leaves_by_rank, Self { calls, has_sequences, sorter, disk, partitions, .. }) =
            (self.leaves_by_rank(), self);
        drop(partitions);
        let mut show = |row: Row, group: [i64; 2], ranks: Ranks| {
            let time_us = row.record.span().start_us;
            let order = match calls.last().filter(|_| leaves_by_rank) {
                Some(call) => [time_us, ranks.of(call.aggregate.function), row.record.sequence() as i64],
                None => [time_us, group[usize::from(!has_sequences)], ranks.number],
            };
            visit(row, order)
        };
        let (mut group, mut ranks, mut values) = (None, Ranks::default(), Vec::new());
        let (are_ranks, mut held) = (calls.iter().all(|call| call.aggregate.function.is_rank()), Partition::new(&disk));
        sorter.finish(&mut |row, is_tie| {
            if let Some(ended) = group.replace(row.group).filter(|last| *last != row.group) {
                held.finish(calls, |row, ranks| show(row, ended, ranks))?;
                ranks = Ranks::default();
            }
            ranks.count(is_tie);
            if !are_ranks {
                return held.push(row, ranks);
            }
            row.values.clone_into(&mut values);
            ranks.pack(calls.iter().copied(), &mut values);
            show(Row { values: &values, ..row }, row.group, ranks)
        })?;
        held.finish(calls, |row, ranks| show(row, group.unwrap_or_default(), ranks))
    }
}
