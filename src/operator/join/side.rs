//! One side's stored records, and when each is due to be written or forgotten.

use super::conditions::{Choice, Conditions, LEFT};
use super::crowds::{Crowds, Likeness, Probes};
use super::pending::Pending;
use crate::document::record::{self, MATCHED, RETIRED, Record};
use crate::document::time::{FOREVER_US, Span};
use crate::state::{Disk, Index, Sorted, Spill, Store, Structure};

/// Times and offsets. Entries of retired records are dropped as they come up.
type Agenda = Sorted<2>;

/// Where crowds are looked for in vain, that is done ever less often, down to this fraction.
const MAX_PATIENCE: usize = 64;

/// When the stored records start.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread {
    pub first_us: i64,
    /// The latest start, and the last sequence of that.
    pub last: (i64, u64),
    /// A record that comes before an earlier stored one in a timeline starts less than this before it.
    pub disorder_us: i64,
}

impl Spread {
    const NONE: Self = Self { first_us: i64::MAX, last: (i64::MIN, 0), disorder_us: 0 };

    fn add(&mut self, record: Record) {
        let own @ (start_us, _) = (record.span().start_us, record.sequence());
        if own < self.last {
            self.disorder_us = self.disorder_us.max(self.last.0.saturating_sub(start_us).saturating_add(1));
        }
        (self.first_us, self.last) = (self.first_us.min(start_us), self.last.max(own));
    }
}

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
    /// To the next or the nearest in time, a record is first due at its own time.
    pub due_at_start: bool,
    is_timed: bool,
    /// How often probes have met a retired record since the index was built.
    retired_candidates: usize,
    /// The same for those that crowds might spare them, and how many of those count as one.
    crowded_candidates: usize,
    patience: usize,
    likeness: Option<Likeness>,
    /// Present once probes have met a large one.
    pub crowds: Option<Box<Crowds>>,
    /// Whether rows are written once, and probes have found so many matches here that they look for fewer.
    pub is_dense: bool,
    /// These two are kept only then.
    pub pending: Option<Box<Pending>>,
    pub spread: Spread,
    /// Of the other side.
    pub probes: Probes,
    /// Whether the index has records under a longer span than they have by now.
    has_stale_spans: bool,
    /// How often its records' offsets have changed.
    pub generation: u64,
    /// By the partners' watermark that settles them.
    pub due: Agenda,
    starts: Agenda,
    /// Under `latest_by`, each record's offset by its sequence.
    by_sequence: Option<Sorted<1, u64>>,
}

impl Side {
    pub fn new(conditions: &Conditions, side: usize) -> Self {
        let chooses = conditions.choice.is_some() && side == LEFT;
        let new_index = if conditions.latest_by == [None; 2] { Index::new } else { Index::in_order };
        Self {
            side,
            store: Store::default(),
            index: new_index(conditions.layout(side)),
            watermark_us: i64::MIN,
            writes_later: (chooses || conditions.writes_alone(side)) && !conditions.takes_changes,
            is_indexed: !chooses,
            due_at_start: chooses && matches!(conditions.choice, Some(Choice::Next | Choice::NearestTime)),
            is_timed: conditions.uses_time(),
            retired_candidates: 0,
            crowded_candidates: 0,
            patience: 1,
            likeness: Likeness::of(conditions, side),
            crowds: None,
            is_dense: false,
            pending: None,
            spread: Spread::NONE,
            probes: Probes::default(),
            has_stale_spans: false,
            generation: 0,
            due: Agenda::default(),
            starts: Agenda::default(),
            by_sequence: conditions.latest_by[side].map(|_| Sorted::default()),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let crowds_bytes = self.crowds.as_deref().map_or(0, Crowds::memory_bytes);
        let pending_bytes = self.pending.as_deref().map_or(0, Pending::memory_bytes);
        self.store.memory_bytes() + self.index.memory_bytes() + crowds_bytes + pending_bytes + self.lists_bytes()
    }

    fn lists_bytes(&self) -> usize {
        self.due.memory_bytes() + self.starts.memory_bytes() + self.by_sequence.as_ref().map_or(0, Sorted::memory_bytes)
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.store.spill(disk);
        self.pending.iter_mut().for_each(|pending| pending.spill(disk, what));
        if what == Spill::Everything {
            self.index.spill(disk);
            self.crowds.iter_mut().for_each(|crowds| crowds.spill(disk));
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
            for &record in matchable {
                self.index.prepare(record, &self.store);
                self.pending.iter_mut().for_each(|pending| pending.prepare_for(record, &self.store));
            }
            self.crowds.take_if(|crowds| crowds.structure != self.index.structure());
            self.pending.iter_mut().for_each(|pending| pending.index.settle());
            self.index.settle();
            self.index.expect_probes(records.len());
        }
    }

    /// Whether the index would not show a candidate for this window, had it been built now.
    #[inline(always)]
    pub fn is_outdated(&self, candidate: Record, window: Span) -> bool {
        candidate.has(RETIRED) || (self.has_stale_spans && candidate.span().end_us < window.start_us)
    }

    /// Files the records anew once probes have spent about as long on such candidates as that takes.
    pub fn note_futile_candidates(&mut self, retired: usize, crowded: usize, conditions: &Conditions) {
        self.retired_candidates += retired;
        self.crowded_candidates += crowded;
        let limit = self.store.end() / 16;
        if conditions.once.is_some() && !self.is_dense && self.crowded_candidates > limit {
            self.become_dense(conditions);
            self.reindex(true);
        } else if self.likeness.is_some() && self.crowded_candidates / self.patience > limit {
            self.patience = MAX_PATIENCE.min(2 * self.patience);
            self.reindex(true);
        } else if self.retired_candidates > limit {
            self.reindex(self.crowds.is_some());
        } else {
            return;
        }
        self.index.settle();
    }

    /// Makes what lets a probe pass over repeats.
    fn become_dense(&mut self, conditions: &Conditions) {
        let Some(once) = &conditions.once else { return };
        (self.is_dense, self.spread) = (true, Spread::NONE);
        self.store.each(|_, record| self.spread.add(record));
        let needs_pending =
            |sole_side: usize| sole_side == self.side || conditions.join_type.writes_unmatched(self.side);
        self.pending = (once.sole_side.filter(|&sole_side| needs_pending(sole_side)))
            .map(|_| Box::new(Pending::new(conditions.layout(self.side), &self.store)));
        if once.needs_timeline(conditions, self.side) && self.index.structure() == Structure::Hash {
            self.index.change_to(Structure::Timeline, &self.store);
            // The order of time finds the first match, and a crowd has no one place in it.
            self.likeness.take_if(|_| once.sole_side.is_some());
        }
    }

    fn reindex(&mut self, seeks_crowds: bool) {
        (self.retired_candidates, self.crowded_candidates, self.has_stale_spans) = (0, 0, false);
        self.crowds = None;
        if let Some(likeness) = self.likeness.clone().filter(|_| seeks_crowds) {
            self.crowds = Some(Box::new(Crowds::new(likeness, self.index.structure())));
            self.file_all();
            // Small ones would only slow the probes.
            if self.crowds.take_if(|crowds| !crowds.is_worthwhile).is_none() {
                return;
            }
        }
        if self.is_indexed {
            self.index.rebuild(&self.store);
        }
    }

    fn file_all(&mut self) {
        let store = std::mem::take(&mut self.store);
        self.index.clear();
        store.each(|offset, record| {
            self.file(record, offset, &store);
            let bytes = self.index.memory_bytes() + self.crowds.as_deref().map_or(0, Crowds::memory_bytes);
            if let Some(disk) = store.disk().filter(|disk| disk.is_tight(bytes)) {
                self.index.spill(disk);
                self.crowds.iter_mut().for_each(|crowds| crowds.spill(disk));
            }
        });
        self.store = store;
    }

    fn file(&mut self, record: Record, offset: usize, store: &Store) {
        self.crowds.take_if(|crowds| crowds.structure != self.index.structure());
        match &mut self.crowds {
            Some(crowds) => crowds.file(record, offset, &mut self.index, store),
            None => self.index.insert(record, offset, store),
        }
    }

    #[inline(never)]
    fn file_new(&mut self, offset: usize) {
        let store = std::mem::take(&mut self.store);
        let stored = store.get(offset);
        self.spread.add(stored.record());
        self.pending.iter_mut().for_each(|pending| pending.add(stored.record(), offset, &store));
        self.file(stored.record(), offset, &store);
        self.store = store;
    }

    /// When a record that partners starting up to `deadline_us` can match is first looked at again.
    pub fn first_due_us(&self, record: Record, deadline_us: i64) -> i64 {
        if self.due_at_start { deadline_us.min(record.span().start_us) } else { deadline_us }
    }

    /// Stores a record, to be looked at again when the partners' watermark has passed `due_us`. Returns its offset.
    #[inline]
    pub fn hold(&mut self, record: Record, due_us: i64, matched: bool) -> usize {
        let offset = self.store.push(record);
        if matched {
            self.store.mark(offset, MATCHED);
        }
        if self.is_dense || self.crowds.is_some() {
            self.file_new(offset);
        } else if self.is_indexed {
            self.index.insert(record, offset, &self.store);
        }
        self.list(record, offset, due_us, matched);
        offset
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
        let (offset, stored) = (offset as usize, self.store.get(offset as usize));
        let span = Span { end_us: stored.record().span().end_us.min(end_us), ..stored.record().span() };
        if self.is_indexed && span != stored.record().span() {
            self.has_stale_spans |= !self.index.shorten(stored.record(), offset, span);
        }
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
        self.generation += 1;
        if self.is_dense {
            self.become_dense(conditions);
        }
        self.reindex(self.crowds.is_some());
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
