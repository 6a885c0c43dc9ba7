//! `LEAD` over rows in time order. A row waits only until the one that it looks ahead to has come.

use super::keys::Keys;
use super::sort::{Row, Sorter};
use super::{Analytic, Results, pick, values};
use crate::document::equality::Case;
use crate::document::record::Record;
use crate::document::time::UTC;
use crate::error::Result;
use crate::operator::rows::{Order, Rows};
use crate::state::{Collection, Disk, Keyed, Queue, Sorted, Spillable};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The watermark is held back to a multiple of this.
const STEP_US: i64 = 1_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Held(ByteBuf);

impl Spillable for Held {
    fn heap_bytes(&self) -> usize {
        self.0.len()
    }
}

/// A partition's last records.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Tail(Queue<Held>);

impl Spillable for Tail {
    fn heap_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        [&self.0 as &dyn Collection].into_iter()
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        [&mut self.0 as &mut dyn Collection].into_iter()
    }
}

#[derive(Debug)]
pub(super) struct Leads<'p> {
    /// There is at least one, and all have the same partition and offset.
    calls: &'p [Analytic],
    case: Case,
    tails: Keyed<Tail>,
    held_bytes: usize,
    /// How many records wait from each step of time.
    waiting: Sorted<1, i64>,
    results: Results,
}

fn step_of(record: Record) -> [i64; 1] {
    [record.span().start_us.div_euclid(STEP_US)]
}

impl<'p> Leads<'p> {
    pub fn new(calls: &'p [Analytic], case: Case) -> Self {
        let (tails, held_bytes, waiting, results) = Default::default();
        Self { calls, case, tails, held_bytes, waiting, results }
    }

    pub fn memory_bytes(&self) -> usize {
        self.tails.memory_bytes() + self.held_bytes + self.waiting.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.tails.spill(disk);
        self.waiting.spill(disk);
        self.held_bytes = 0;
    }

    /// Returns the record that has waited for this one.
    pub fn hold(&mut self, record: Record) -> Option<ByteBuf> {
        let call = &self.calls[0];
        let number = self.tails.find(&pick(&values(record), &call.partition), self.case, Tail::default);
        let Tail(tail) = self.tails.entry(number).1;
        let before_bytes = tail.memory_bytes();
        tail.push_back(Held(ByteBuf::from(record.bytes())));
        let is_due = Some(tail.len() as u64) > call.aggregate.modifiers.count();
        let due = tail.pop_front_if(|_| is_due).map(|held| held.0);
        self.held_bytes = (self.held_bytes + tail.memory_bytes()).saturating_sub(before_bytes);
        self.waiting.update(step_of(record), || Some(0), |count| *count += 1);
        if let Some(step) = due.as_ref().map(|due| step_of(Record::whole(due))) {
            let left = self.waiting.update(step, || None, |count| std::mem::replace(count, *count - 1) - 1);
            left.filter(|left| *left == 0).and_then(|_| self.waiting.remove(step));
        }
        due
    }

    pub fn take(&mut self, record: Record, order: Order, rows: &mut impl Rows) -> Result<()> {
        self.hold(record).map_or(Ok(()), |due| self.write(Record::whole(&due), Some(record), order, rows))
    }

    fn write(&mut self, record: Record, later: Option<Record>, order: Order, rows: &mut impl Rows) -> Result<()> {
        let values = values(later.unwrap_or(record));
        self.results.start(None);
        for Analytic { aggregate, .. } in self.calls {
            self.results.add(if later.is_some() { aggregate.subject(&values) } else { aggregate.default(&values) });
        }
        rows.set_order(order);
        rows.row([Some(record), Some(self.results.finish())])
    }

    /// No record that waits is earlier.
    pub fn earliest_us(&self) -> Option<i64> {
        self.waiting.first().map(|[step]| step.saturating_mul(STEP_US))
    }

    /// Shows the records that wait, each partition's in their order.
    pub fn try_each(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.tails.try_each(|_, _, Tail(tail)| tail.iter().try_for_each(|held| visit(Record::whole(&held.0))))
    }

    /// Writes the rows that no other will follow.
    pub fn end(&mut self, disk: &Disk, rows: &mut impl Rows) -> Result<()> {
        let mut sorter = Sorter::new(Keys { by: &[], zone: &UTC }, disk);
        self.try_each(|record| rows.check().and_then(|()| sorter.push(Row::timed(record, record.sequence()))))?;
        *self = Self::new(self.calls, self.case);
        sorter.finish(&mut |row, _| self.write(row.record, None, [i64::MAX, row.group[0], row.turn as i64], rows))
    }
}
