//! Finds a record's partners, but for most of those whose rows would be dropped as repeats.
//!
//! What is written once is decided later, row by row. Here only rows are left out that follow another with the same
//! values, so it makes no difference to the output which of them are.

use super::conditions::{Conditions, LEFT, Once, RIGHT};
use super::crowds::{Crowds, FEW, write_likeness};
use super::indexed::{Indexed, Search};
use super::probe::{Best, GROUP, Obstacles, Partners, Prober};
use super::side::Side;
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::error::Result;
use crate::expr::Expr;
use foldhash::HashSet;

fn add_slots(expr: &Expr, slots: &mut [Vec<usize>; 2]) {
    if let Expr::Slot { side, index } = *expr {
        slots[side].push(index);
    }
    expr.parts().iter().for_each(|part| add_slots(part, slots));
}

impl Once {
    /// `None` unless a record can have many rows, and each of the `values` is one side's.
    pub fn of(values: &[Expr], has_window: bool, conditions: &Conditions) -> Option<Self> {
        let Conditions { join_type, residual, .. } = conditions;
        let has_pairs = conditions.choice.is_none() && join_type.writes_pairs();
        if !has_pairs || !values.iter().all(|value| matches!(value, Expr::Slot { .. })) {
            return None;
        }
        let mut slots = <[Vec<usize>; 2]>::default();
        values.iter().for_each(|value| add_slots(value, &mut slots));
        let is_spent =
            |&side: &usize| slots[1 - side].is_empty() && !has_window && !join_type.writes_unmatched(1 - side);
        let spent_side = [LEFT, RIGHT].into_iter().find(is_spent);

        let mut deciding = slots.clone();
        residual.iter().for_each(|residual| add_slots(residual, &mut deciding));
        let compared = conditions.keys.len() + 2 * usize::from(conditions.pattern_side.is_some());
        for side in [LEFT, RIGHT] {
            deciding[side].extend((0..compared).chain(conditions.layout(side).radius_slot));
        }
        let is_steady = conditions.latest_by == [None; 2] && !residual.iter().any(Expr::reads_clock);
        Some(Self { slots, has_window, spent_side, deciding: (is_steady && spent_side.is_none()).then_some(deciding) })
    }

    /// What a probe shares with those that have the same partners and values.
    fn likeness(&self, Prober { conditions, side, record, .. }: Prober) -> Option<Vec<u8>> {
        let span = if conditions.uses_time() || self.has_window { record.span() } else { Span::default() };
        let (mut likeness, slots) = (Vec::new(), &self.deciding.as_ref()?[side]);
        write_likeness(&mut likeness, record, span, slots);
        Some(likeness)
    }
}

/// Which of a record's matches can give a new row.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    All,
    FirstOfEachCrowd,
    First,
    /// None can, and one shows that it has a match.
    Any,
}

pub(super) struct Unrepeated<'o>(pub &'o Once);

impl Unrepeated<'_> {
    /// Fills `search.offsets` with the matches that are wanted, in the order of storing.
    fn find(&self, prober: Prober, wanted: Wanted, search: &mut Search, obstacles: &mut Obstacles) {
        let (Prober { conditions, side, other, record, .. }, Search { offsets, scratch, .. }) = (prober, search);
        let (mut met, mut next_stored, mut seen) = (0, 0, record.has_several_keys().then(HashSet::default));
        let query = conditions.query(side, record);
        obstacles.is_unprepared = !other.index.probe(query, scratch, |candidate| {
            if seen.as_mut().is_some_and(|seen| !seen.insert(candidate)) {
                return true;
            }
            Crowds::each_member(other.crowds.as_deref(), candidate, |offset| {
                let stored = other.store.get(offset);
                let is_over =
                    other.is_outdated(stored.record(), query.window) || self.0.is_spent(1 - side, stored.record());
                obstacles.retired += usize::from(is_over);
                let is_match = !is_over && prober.matches(stored.record());
                offsets.extend(is_match.then_some(offset));
                !is_match
                    || wanted == Wanted::All
                    || (wanted != Wanted::Any && !self.0.has_values(1 - side, stored.record()))
            });
            met += 1;
            // The index shows its candidates in no order. Where they are many, the first match is soon met in the store.
            if wanted == Wanted::First && met > FEW && next_stored < other.store.end() {
                let stored = other.store.get(next_stored);
                if !stored.record().has(UNMATCHABLE) && prober.matches(stored.record()) {
                    offsets.push(next_stored);
                    return false;
                }
                next_stored += stored.record().bytes().len();
            }
            wanted != Wanted::Any || offsets.is_empty()
        });
        obstacles.crowded += met.saturating_sub(2 * FEW);
        offsets.sort_unstable();
        offsets.dedup();
        offsets.truncate(if wanted == Wanted::First { 1 } else { usize::MAX });
    }
}

impl Partners for Unrepeated<'_> {
    type Search = Search;

    const SKIPS_REPEATS: bool = true;

    /// Where records have few partners, it is quicker to make every row.
    fn look_ahead(&self, first: Prober, group: &[Record], search: &mut Search) {
        search.next_pair = None;
        if first.other.crowds.is_none() && group.len() == GROUP {
            Indexed.look_ahead(first, group, search);
            search.next_pair.take_if(|_| search.pairs.len() > 4 * GROUP);
        }
    }

    fn each_match(
        &self,
        prober: Prober,
        search: &mut Search,
        obstacles: &mut Obstacles,
        mut visit: impl FnMut(usize, Record) -> Result<bool>,
    ) -> Result<()> {
        let (once, Prober { side, other, record, .. }) = (self.0, prober);
        if search.next_pair.is_some() || other.store.is_empty() {
            return Indexed.each_match(prober, search, obstacles, visit);
        }
        let is_known = || once.likeness(prober).is_some_and(|likeness| other.probes.known.contains(&likeness));
        let wanted = match once.has_values(side, record) {
            false => Wanted::All,
            true if once.spent_side == Some(side) => Wanted::First,
            true if !other.probes.known.is_empty() && is_known() => Wanted::Any,
            true => Wanted::FirstOfEachCrowd,
        };
        search.offsets.clear();
        self.find(prober, wanted, search, obstacles);
        let mut is_notable = wanted == Wanted::FirstOfEachCrowd && search.offsets.len() > FEW;
        for &offset in &search.offsets {
            let partner = other.store.get(offset);
            is_notable = is_notable && once.has_values(1 - side, partner.record());
            visit(offset, partner.record())?;
        }
        obstacles.probes.extend(is_notable.then(|| once.likeness(prober)).flatten());
        Ok(())
    }

    fn best_match<'p>(
        &self,
        prober: Prober<'p>,
        search: &mut Search,
        obstacles: &mut Obstacles,
    ) -> Result<Option<Best<'p>>> {
        Indexed.best_match(prober, search, obstacles)
    }

    fn mark_matched(&mut self, other: &mut Side, offset: usize) {
        Indexed.mark_matched(other, offset);
    }
}
