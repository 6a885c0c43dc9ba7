//! One side's stored records, and when each is due to be written or forgotten.

use super::conditions::{Choice, Conditions, JoinType, LEFT};
use crate::document::record::{self, MATCHED, RETIRED, Record};
use crate::document::time::{FOREVER_US, Span};
use crate::state::{Disk, Index, Sorted, Spill, Store};

/// Times and offsets. Entries of retired records are dropped as they come up.
type Agenda = Sorted<2>;

#[derive(Debug)]
pub(super) struct Side {
    side: usize,
    pub store: Store,
    pub index: Index,
    pub watermark_us: i64,
    /// Whether a stored record may be written without a later partner's time: unmatched, alone, or by choice.
    pub writes_later: bool,
    /// Left records that choose do the probing, and are never probed.
    is_indexed: bool,
    /// To the nearest in time, a record is first due at its own time.
    pub due_at_start: bool,
    is_timed: bool,
    /// How often probes have met a retired record since the index was built.
    retired_candidates: usize,
    /// By the partners' watermark that settles them.
    pub due: Agenda,
    starts: Agenda,
    /// Under `latest_by`, each record's offset by its sequence.
    by_sequence: Option<Sorted<1, u64>>,
}

impl Side {
    pub fn new(conditions: &Conditions, side: usize) -> Self {
        let chooses = conditions.choice.is_some() && side == LEFT;
        let join_type = conditions.join_type;
        Self {
            side,
            store: Store::default(),
            index: Index::new(conditions.layout(side)),
            watermark_us: i64::MIN,
            writes_later: chooses || join_type.writes_unmatched(side) || (join_type == JoinType::Semi && side == LEFT),
            is_indexed: !chooses,
            due_at_start: chooses && conditions.choice == Some(Choice::NearestTime),
            is_timed: conditions.uses_time(),
            retired_candidates: 0,
            due: Agenda::default(),
            starts: Agenda::default(),
            by_sequence: conditions.latest_by[side].map(|_| Sorted::default()),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.store.memory_bytes() + self.index.memory_bytes() + self.lists_bytes()
    }

    fn lists_bytes(&self) -> usize {
        self.due.memory_bytes() + self.starts.memory_bytes() + self.by_sequence.as_ref().map_or(0, Sorted::memory_bytes)
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.store.spill(disk);
        if what == Spill::Everything {
            self.index.spill(disk);
            self.spill_lists(disk);
        }
    }

    fn spill_lists(&mut self, disk: &Disk) {
        self.due.spill(disk);
        self.starts.spill(disk);
        self.by_sequence.iter_mut().for_each(|offsets| offsets.spill(disk));
    }

    /// Gets the index ready for these records to probe. It learns from the first few how to file patterns.
    pub fn prepare_for(&mut self, records: &[Record]) {
        if !self.store.is_empty() && self.is_indexed {
            let matchable = records.iter().take(64).filter(|record| !record.has(record::UNMATCHABLE | RETIRED));
            matchable.for_each(|&record| self.index.prepare(record, &self.store));
            self.index.settle();
        }
    }

    /// Files the records anew once probes have spent about as long on retired ones as that takes.
    pub fn note_retired_candidates(&mut self, count: usize) {
        self.retired_candidates += count;
        if self.retired_candidates > self.store.end() / 16 {
            self.reindex();
            self.index.settle();
        }
    }

    fn reindex(&mut self) {
        self.retired_candidates = 0;
        if self.is_indexed {
            self.index.rebuild(&self.store);
        }
    }

    /// When a record that partners starting up to `deadline_us` can match is first looked at again.
    pub fn first_due_us(&self, record: Record, deadline_us: i64) -> i64 {
        if self.due_at_start { deadline_us.min(record.span().start_us) } else { deadline_us }
    }

    /// Stores a record, to be looked at again when the partners' watermark has passed `due_us`.
    #[inline]
    pub fn hold(&mut self, record: Record, due_us: i64, matched: bool) {
        let offset = self.store.push(record);
        if matched {
            self.store.mark(offset, MATCHED);
        }
        if self.is_indexed {
            self.index.insert(record, offset, &self.store);
        }
        self.list(record, offset, due_us, matched);
    }

    #[inline]
    fn list(&mut self, record: Record, offset: usize, due_us: i64, matched: bool) {
        if let Some(by_sequence) = &mut self.by_sequence {
            by_sequence.insert([record.sequence() as i64], offset as u64);
        }
        if self.writes_later && !matched && (self.is_timed || self.starts.len() == 0) {
            let start_us = record.span().start_us;
            // An untimed join settles nothing before the end, so it holds the watermark back altogether.
            self.starts.insert([if self.is_timed { start_us } else { i64::MIN }, offset as i64], ());
            self.schedule(offset, due_us);
        }
    }

    fn schedule(&mut self, offset: usize, due_us: i64) {
        if due_us < FOREVER_US {
            self.due.insert([due_us, offset as i64], ());
        }
    }

    pub fn scheduled(&self) -> usize {
        self.due.len()
    }

    pub fn pop_due(&mut self, floor_us: i64) -> Option<usize> {
        self.due.pop_first_if(|[due_us, _]| due_us < floor_us).map(|([_, offset], ())| offset as usize)
    }

    /// No record of this side that is yet to come, or yet to be written, starts before this.
    pub fn floor_us(&mut self) -> i64 {
        let is_done = |[_, offset]: [i64; 2]| self.is_timed && self.store.has(offset as usize, RETIRED | MATCHED);
        while self.starts.pop_first_if(is_done).is_some() {}
        self.starts.first().map_or(self.watermark_us, |[start_us, _]| start_us.min(self.watermark_us))
    }

    /// Ends a stored record's span, now that its successor has come.
    pub fn cut_short(&mut self, sequence: u64, end_us: i64, conditions: &Conditions) {
        let Some(offset) = self.by_sequence.as_mut().and_then(|offsets| offsets.remove([sequence as i64])) else {
            return;
        };
        let (offset, span) = (offset as usize, self.store.get(offset as usize).record().span());
        let span = Span { end_us: span.end_us.min(end_us), ..span };
        self.store.edit(offset, |bytes| record::set_timing(bytes, 0, span, sequence));
        if self.writes_later {
            self.schedule(offset, conditions.window(self.side, span).end_us);
        }
    }

    pub fn forget_all(&mut self, conditions: &Conditions) {
        if !self.store.is_empty() {
            *self = Self { watermark_us: self.watermark_us, ..Self::new(conditions, self.side) };
        }
    }

    /// Drops what no partner starting from `floor_us` can match, and files the rest anew.
    pub fn sweep(&mut self, conditions: &Conditions, floor_us: i64) {
        let side = self.side;
        if self.store.sweep(|record| conditions.window(side, record.span()).end_us >= floor_us) {
            self.refile(conditions);
        }
    }

    pub fn adopt(&mut self, store: Store, conditions: &Conditions) {
        self.store = store;
        self.refile(conditions);
    }

    fn refile(&mut self, conditions: &Conditions) {
        self.reindex();
        (self.due, self.starts) = Default::default();
        self.by_sequence.iter_mut().for_each(|offsets| *offsets = Sorted::default());
        if !self.writes_later && self.by_sequence.is_none() {
            return;
        }
        let store = std::mem::take(&mut self.store);
        store.each(|offset, record| {
            let due_us = self.first_due_us(record, conditions.window(self.side, record.span()).end_us);
            self.list(record, offset, due_us, record.has(MATCHED));
            store.disk().filter(|disk| disk.is_tight(self.lists_bytes())).inspect(|disk| self.spill_lists(disk));
        });
        self.store = store;
    }
}
