//! Ranks over changes: after each, the rows whose ranks have changed are replaced.

use super::sorted_list::SortedList;
use super::{Outcome, Serials};
use crate::document::record::{Record, WITHDRAWAL};
use crate::document::{Datum, Members, pack};
use crate::error::Result;
use crate::operator::rows::Pairs;
use crate::operator::window::{Analytic, Ordering, Ranks as Counted, Results};
use crate::state::snapshot::{Reader, Writer};
use crate::state::{Disk, Keyed, Sorted, Spillable};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Partition {
    rows: SortedList,
    /// The rows that were last written, each with its ranks, and after its serial.
    shown: Vec<ByteBuf>,
    is_changed: bool,
}

impl Spillable for Partition {
    fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes() + self.shown.len() * self.shown.first().map_or(0, |row| row.len())
    }
}

/// All its analytics have one partition and order.
#[derive(Debug)]
pub(super) struct Ranks<'p> {
    ordering: &'p Ordering,
    partitions: Keyed<Partition>,
    held_bytes: usize,
    serials: Serials,
    next_serial: i64,
    /// The packed keys of the partitions that the present change has touched.
    changed: Vec<Vec<u8>>,
}

const SERIAL_BYTES: usize = 8;

impl<'p> Ranks<'p> {
    pub fn new(ordering: &'p Ordering) -> Self {
        let (partitions, held_bytes, serials, next_serial, changed) = Default::default();
        Self { ordering, partitions, held_bytes, serials, next_serial, changed }
    }

    pub fn memory_bytes(&self) -> usize {
        self.partitions.memory_bytes() + self.held_bytes + self.serials.0.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.partitions.spill(disk);
        self.serials.0.spill(disk);
        self.held_bytes = 0;
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        out.value(&self.next_serial)?;
        self.partitions.snapshot(out)?;
        self.serials.0.snapshot(out)
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        self.next_serial = input.value()?;
        (self.partitions, self.held_bytes) = Keyed::restore(input)?;
        Sorted::restore(input, |_, ()| Ok(Some(()))).map(|serials| self.serials.0 = serials)
    }

    pub fn take(&mut self, record: Record) {
        let Some(analytic) = self.ordering.analytics.first() else { return };
        let keys = Vec::from_iter(analytic.partition.iter().map(|&slot| record.slot(slot)));
        let number = self.partitions.find(&keys, self.ordering.case, Partition::default);
        let partition = self.partitions.entry(number).1;
        let before_bytes = partition.rows.heap_bytes();
        let order = |a: &[u8], b: &[u8]| analytic.compare(Record::whole(a), Record::whole(b));
        if record.change() == 0 {
            self.serials.add(record, self.next_serial);
            partition.rows.insert((self.next_serial, record.bytes()), order);
            self.next_serial += 1;
        } else if let Some(serial) = self.serials.withdraw(record) {
            partition.rows.remove((serial, record.bytes()), order);
        }
        self.held_bytes = (self.held_bytes + partition.rows.heap_bytes()).saturating_sub(before_bytes);
        if !std::mem::replace(&mut partition.is_changed, true) {
            let packed = self.changed.push_mut(Vec::new());
            keys.into_iter().for_each(|key| pack(packed, b"", key));
        }
    }

    pub fn revise(&mut self, outcome: &mut Outcome) {
        for keys in self.changed.drain(..) {
            let keys = Vec::from_iter(Members(&keys).map(|key| key.1));
            let number = self.partitions.find(&keys, self.ordering.case, Partition::default);
            let partition = self.partitions.entry(number).1;
            let ranked = ranked(self.ordering, &partition.rows);
            for (change, rows, others) in [(WITHDRAWAL, &partition.shown, &ranked), (0, &ranked, &partition.shown)] {
                let others = HashSet::from_iter(others.iter());
                let differing = rows.iter().filter(|row| !others.contains(row));
                differing.flat_map(|row| Pairs::read(&row[SERIAL_BYTES..])).for_each(|pair| outcome.add(change, pair));
            }
            (partition.shown, partition.is_changed) = (ranked, false);
        }
    }

    pub fn sweep(&mut self) {
        self.partitions.sweep(|partition| !partition.rows.is_empty());
    }
}

/// The rows that are wanted, as [`Partition::shown`] has them.
fn ranked(ordering: &Ordering, rows: &SortedList) -> Vec<ByteBuf> {
    let (mut all, mut results, mut last, mut ranks) = (Vec::new(), Results::default(), None, Counted::default());
    for (serial, row) in rows.iter() {
        let record = Record::whole(row);
        ranks.count(last.replace(record).is_some_and(|last| ordering.analytics[0].compare(last, record).is_eq()));
        let result = |analytic: &Analytic| ranks.of(analytic.aggregate.function);
        if ordering.greatest_rank.is_some_and(|(call, greatest)| result(&ordering.analytics[call]) > greatest) {
            break;
        }
        results.start(None);
        ordering.analytics.iter().for_each(|analytic| results.add(Datum::int(result(analytic)).value()));
        let mut shown = Pairs(serial.to_le_bytes().into());
        shown.push([Some(record), Some(results.finish())]);
        all.push(ByteBuf::from(shown.0));
    }
    all
}
