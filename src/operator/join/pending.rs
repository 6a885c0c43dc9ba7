//! The stored records that a probe must meet, where the rows of all the others would be repeats.
//!
//! A record *rests* after a row, for as long as more would be repeats. The others have copies here, with an index of
//! their own. This is worked out anew whenever offsets change, with none resting.

use crate::document::record::{RETIRED, Record, UNMATCHABLE};
use crate::document::time::{FOREVER_US, Span};
use crate::state::{Disk, Index, Layout, Sorted, Spill, Store};

#[derive(Debug)]
pub(super) struct Pending {
    layout: Layout,
    /// That of a record which has come to rest is retired.
    copies: Store,
    pub index: Index,
    /// By a copy's offset, the record's.
    originals: Sorted<1, u64>,
    /// The last time of a rest that ends, and the record's offset.
    resting: Sorted<2>,
    /// A probe from before this may have a new row with a resting record.
    pub rests_from_us: i64,
    /// How often probes have met a copy in vain since the index was built.
    futile_candidates: usize,
}

impl Pending {
    fn empty(layout: Layout) -> Self {
        let (copies, originals, resting, futile_candidates) = Default::default();
        Self {
            layout,
            copies,
            index: Index::new(layout),
            originals,
            resting,
            rests_from_us: i64::MIN,
            futile_candidates,
        }
    }

    pub fn new(layout: Layout, store: &Store) -> Self {
        let mut pending = Self::empty(layout);
        store.each(|offset, record| pending.add(record, offset, store));
        pending.index.settle();
        pending
    }

    pub fn memory_bytes(&self) -> usize {
        let lists_bytes = self.originals.memory_bytes() + self.resting.memory_bytes();
        self.copies.memory_bytes() + self.index.memory_bytes() + lists_bytes
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.copies.spill(disk);
        if what == Spill::Everything {
            self.index.spill(disk);
            self.originals.spill(disk);
            self.resting.spill(disk);
        }
    }

    /// Adds the record that `store` has at `offset`.
    pub fn add(&mut self, record: Record, offset: usize, store: &Store) {
        if !record.has(UNMATCHABLE | RETIRED) {
            let copy = self.copies.push(record);
            self.originals.insert([copy as i64], offset as u64);
            self.index.insert(record, copy, &self.copies);
        }
        if let Some(disk) = store.disk().filter(|disk| disk.is_tight(self.memory_bytes())) {
            self.spill(disk, Spill::Everything);
        }
    }

    /// The offset of a candidate's record, unless that rests.
    pub fn original(&self, copy: usize) -> Option<usize> {
        self.originals.read([copy as i64], |&offset| offset as usize)
    }

    /// The rows of this candidate are repeats at these times.
    pub fn rest(&mut self, copy: usize, repeats: Span) {
        let Some(offset) = self.originals.remove([copy as i64]) else { return };
        // A row's time is the later of its records'.
        if repeats.start_us > self.copies.get(copy).record().span().start_us {
            self.rests_from_us = self.rests_from_us.max(repeats.start_us);
        }
        self.copies.mark(copy, RETIRED);
        if repeats.end_us < FOREVER_US {
            self.resting.insert([repeats.end_us, offset as i64], ());
        }
    }

    pub fn is_prepared_for(&self, record: Record) -> bool {
        self.resting.first().is_none_or(|[last_us, _]| record.span().start_us <= last_us)
    }

    /// Ends the rests that are over by the time of a probe.
    pub fn prepare_for(&mut self, record: Record, store: &Store) {
        while let Some(([_, offset], ())) = self.resting.pop_first_if(|[last_us, _]| last_us < record.span().start_us) {
            self.add(store.get(offset as usize).record(), offset as usize, store);
        }
        self.index.prepare(record, &self.copies);
        self.index.settle();
    }

    /// Copies the records anew once probes have spent about as long on futile candidates as that takes.
    pub fn note_futile_candidates(&mut self, count: usize, store: &Store) {
        self.futile_candidates += count;
        if self.futile_candidates > self.copies.end() / 16 {
            let (resting, rests_from_us) = (std::mem::take(&mut self.resting), self.rests_from_us);
            let mut old = std::mem::replace(self, Self { resting, rests_from_us, ..Self::empty(self.layout) });
            while let Some((_, offset)) = old.originals.pop_first_if(|_| true) {
                self.add(store.get(offset as usize).record(), offset as usize, store);
            }
            self.index.settle();
        }
    }
}
