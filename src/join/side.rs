//! One side's stored records, and when each is due to be written or forgotten.

use super::{Choice, Conditions, JoinType, LEFT};
use crate::document::record::{self, MATCHED, RETIRED, Record, UNMATCHABLE};
use crate::document::time::{FOREVER_US, Span};
use crate::state::{Index, Store};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Offsets, the earliest time first. Entries of retired records are dropped as they come up.
type Agenda = BinaryHeap<Reverse<(i64, usize)>>;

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
    due_at_start: bool,
    is_timed: bool,
    /// By the partners' watermark that settles them.
    due: Agenda,
    starts: Agenda,
    /// Under `--latest-by`, each record's offset by its sequence.
    by_sequence: Option<HashMap<u64, usize>>,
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
            due: Agenda::new(),
            starts: Agenda::new(),
            by_sequence: conditions.latest_by[side].map(|_| HashMap::default()),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let entries = self.due.len() + self.starts.len() + self.by_sequence.as_ref().map_or(0, HashMap::len);
        self.store.bytes.len() + self.index.memory_bytes() + 16 * entries
    }

    /// Stores a record that partners starting up to `deadline_us` can match.
    #[inline]
    pub fn keep(&mut self, record: Record, deadline_us: i64, matched: bool) {
        let offset = self.store.push(record);
        if matched {
            record::mark(&mut self.store.bytes, offset, MATCHED);
        }
        self.file(offset, deadline_us);
    }

    #[inline]
    fn file(&mut self, offset: usize, deadline_us: i64) {
        let record = self.store.get(offset);
        if self.is_indexed && !record.has(UNMATCHABLE) {
            self.index.insert(record, offset);
        }
        if let Some(by_sequence) = &mut self.by_sequence {
            by_sequence.insert(record.sequence(), offset);
        }
        if self.writes_later && !record.has(MATCHED) && (self.is_timed || self.starts.is_empty()) {
            let start_us = record.span().start_us;
            // An untimed join settles nothing before the end, so it holds the watermark back altogether.
            self.starts.push(Reverse((if self.is_timed { start_us } else { i64::MIN }, offset)));
            self.schedule(offset, if self.due_at_start { deadline_us.min(start_us) } else { deadline_us });
        }
    }

    pub fn schedule(&mut self, offset: usize, due_us: i64) {
        if due_us < FOREVER_US {
            self.due.push(Reverse((due_us, offset)));
        }
    }

    pub fn scheduled(&self) -> usize {
        self.due.len()
    }

    pub fn pop_due(&mut self, floor_us: i64) -> Option<usize> {
        self.due.peek().filter(|first| first.0.0 < floor_us)?;
        self.due.pop().map(|first| first.0.1)
    }

    /// No record of this side that is yet to come, or yet to be written, starts before this.
    pub fn floor_us(&mut self) -> i64 {
        while self.is_timed && self.starts.peek().is_some_and(|first| self.store.get(first.0.1).has(RETIRED | MATCHED))
        {
            self.starts.pop();
        }
        self.starts.peek().map_or(self.watermark_us, |first| first.0.0.min(self.watermark_us))
    }

    /// Ends a stored record's span, now that its successor has come.
    pub fn cut_short(&mut self, sequence: u64, end_us: i64, conditions: &Conditions) {
        let Some(offset) = self.by_sequence.as_mut().and_then(|offsets| offsets.remove(&sequence)) else { return };
        let span = self.store.get(offset).span();
        let span = Span { end_us: span.end_us.min(end_us), ..span };
        record::set_timing(&mut self.store.bytes, offset, span, sequence);
        if self.writes_later {
            self.schedule(offset, conditions.window(self.side, span).end_us);
        }
    }

    pub fn forget_all(&mut self, conditions: &Conditions) {
        if !self.store.bytes.is_empty() {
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
        self.index.clear();
        self.due.clear();
        self.starts.clear();
        self.by_sequence.iter_mut().for_each(HashMap::clear);
        let mut offset = 0;
        while offset < self.store.bytes.len() {
            let record = self.store.get(offset);
            let length = record.bytes().len();
            self.file(offset, conditions.window(self.side, record.span()).end_us);
            offset += length;
        }
    }
}
