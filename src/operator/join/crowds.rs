//! Stored records that stand at one spot of an index, for a join that wants only the first of them that matches.
//!
//! A *crowd* is filed once, under its leader, and its members queue in the order in which they are preferred. So a probe
//! need not meet them all. Like the index, crowds are worked out from the records, and change no row.

use super::conditions::{Choice, Conditions, LEFT};
use crate::document::equality::Case;
use crate::document::record::{self, MATCHED, Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::document::{Kind, Value, pack};
use crate::state::{Disk, Index, Keyed, Sorted, Store, Structure};
use foldhash::HashMap;

/// A probe may meet this many candidates before crowds are worth looking for, and a crowd this small saves nothing.
pub(super) const FEW: usize = if cfg!(test) { 3 } else { 24 };
/// Past this, the probes that have been noted are forgotten.
const MAX_PROBES_BYTES: usize = 1 << 20;

/// What the members of a crowd have in common beside their place.
#[derive(Debug, Clone)]
pub(super) struct Likeness {
    slots: Vec<usize>,
    times: Times,
    prefers_last: bool,
    /// A record that must learn whether it has a match stands alone until it has one.
    needs_match: bool,
}

#[derive(Debug, Clone, Copy)]
enum Times {
    Any,
    Same,
    /// They start in one period of this length. No probe's window lies inside one, so it meets an end of that.
    Period(i64),
}

impl Likeness {
    /// `None` if the records of `side` form no crowds.
    pub fn of(conditions: &Conditions, side: usize) -> Option<Self> {
        let (layout, once) = (conditions.layout(side), conditions.once.as_ref());
        let prefers_last = conditions.choice == Some(Choice::NearestPlace) && side != LEFT;
        let is_wanted = prefers_last || once.is_some_and(|once| once.sole_side != Some(side));
        // A version's span changes after it is filed, and patterns are filed anew as their kinds come.
        if !is_wanted || conditions.latest_by[side].is_some() || layout.structure == Structure::Leaves {
            return None;
        }
        let pattern = conditions.pattern_side.map(|_| conditions.keys.len() + 1);
        let own = once.iter().flat_map(|once| once.slots[side].iter().copied());
        let window = conditions.window(1 - side, Span::default());
        Some(Self {
            slots: (0..conditions.keys.len()).chain(pattern).chain(layout.radius_slot).chain(own).collect(),
            times: match conditions.uses_time() {
                _ if layout.by_span || once.is_some_and(|once| once.has_window) => Times::Same,
                true => Times::Period(window.end_us.saturating_sub(window.start_us).max(1)),
                false => Times::Any,
            },
            prefers_last,
            needs_match: !prefers_last && conditions.join_type.writes_unmatched(side),
        })
    }
}

#[derive(Debug)]
pub(super) struct Crowds {
    likeness: Likeness,
    /// The index files every record by itself when it changes from this.
    pub structure: Structure,
    /// By what they have in common, how many records have come, and the leader's offset.
    groups: Keyed<(usize, usize)>,
    /// The leader's offset, then a member's rank. The greatest is preferred.
    queues: Sorted<3>,
    /// Whether any has more than a few members.
    pub is_worthwhile: bool,
    scratch: Vec<u8>,
}

impl Crowds {
    pub fn new(likeness: Likeness, structure: Structure) -> Self {
        let (groups, queues, is_worthwhile, scratch) = Default::default();
        Self { likeness, structure, groups, queues, is_worthwhile, scratch }
    }

    pub fn memory_bytes(&self) -> usize {
        self.groups.memory_bytes() + self.queues.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.groups.spill(disk);
        self.queues.spill(disk);
    }

    /// Files the record that `store` has at `offset`. The first of its kind stands alone, and the second is the leader.
    pub fn file(&mut self, record: Record, offset: usize, index: &mut Index, store: &Store) {
        let Likeness { ref slots, times, prefers_last, needs_match } = self.likeness;
        if record.has(UNMATCHABLE) || (needs_match && !record.has(MATCHED)) {
            return index.insert(record, offset, store);
        }
        let span = match (times, record.span()) {
            (Times::Any, _) => Span::default(),
            (Times::Same, span) => span,
            (Times::Period(length_us), Span { start_us, .. }) => {
                let start_us = self.filed_at(start_us).start_us;
                Span { start_us, end_us: start_us.saturating_add(length_us - 1) }
            }
        };
        write_likeness(&mut self.scratch, record, span, slots);
        let number = self.groups.find(&[Value::new(Kind::Opaque, &self.scratch)], Case::Exact, || (0, 0));
        let (count, leader) = self.groups.entry(number).1;
        *count += 1;
        self.is_worthwhile |= *count > FEW;
        match (*count, times) {
            (1, _) => return index.insert(record, offset, store),
            (2, Times::Period(_)) => {
                let mut copy = record.bytes().to_vec();
                for start_us in [span.start_us, span.end_us] {
                    record::set_timing(&mut copy, 0, Span { start_us, end_us: start_us }, 0);
                    index.insert(Record::whole(&copy), offset, store);
                }
            }
            (2, _) => index.insert(record, offset, store),
            _ => {}
        }
        *leader = if *count == 2 { offset } else { *leader };
        let rank = if prefers_last { [record.sequence() as i64, offset as i64] } else { [0, -(offset as i64)] };
        self.queues.insert([*leader as i64, rank[0], rank[1]], ());
    }

    /// An instant at which the index shows the crowds that have members at `time_us`.
    pub fn filed_at(&self, time_us: i64) -> Span {
        let start_us = match self.likeness.times {
            Times::Period(length_us) => time_us.saturating_sub(time_us.rem_euclid(length_us)),
            Times::Any | Times::Same => time_us,
        };
        Span { start_us, end_us: start_us }
    }

    /// Shows the records that a candidate stands for, the preferred first, while `visit` returns true.
    pub fn each_member(crowds: Option<&Self>, candidate: usize, mut visit: impl FnMut(usize) -> bool) {
        let Some(Self { queues, .. }) = crowds else {
            visit(candidate);
            return;
        };
        let leader = candidate as i64;
        let mut members = queues.downwards([leader, i64::MIN, i64::MIN]..=[leader, i64::MAX, i64::MAX]).peekable();
        if members.peek().is_none() {
            visit(candidate);
        }
        members.all(|[.., offset]| visit(offset.unsigned_abs() as usize));
    }
}

/// The likenesses of some recent probes that had many partners, each with the window in which another has only repeats.
#[derive(Debug, Default)]
pub(super) struct Probes {
    windows: HashMap<Vec<u8>, Span>,
    bytes: usize,
}

impl Probes {
    pub fn add(&mut self, likeness: Vec<u8>, window: Span) {
        if self.bytes > MAX_PROBES_BYTES {
            *self = Self::default();
        }
        let bytes = likeness.len();
        self.bytes += if self.windows.insert(likeness, window).is_none() { bytes } else { 0 };
    }

    pub fn window_of(&self, likeness: &[u8]) -> Option<Span> {
        self.windows.get(likeness).copied()
    }
}

/// Replaces `out` by bytes that two records share only if they have the same span, place and `slots`. Values that are
/// equal and spelt differently may match different values, so they are not alike.
pub(super) fn write_likeness(out: &mut Vec<u8>, record: Record, span: Span, slots: &[usize]) {
    out.clear();
    record::start(out, Some(span), record.place());
    for (name, value) in slots.iter().filter_map(|&slot| record.slots().nth(slot)) {
        pack(out, name, value);
    }
}
