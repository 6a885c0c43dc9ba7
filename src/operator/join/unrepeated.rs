//! Finds a record's partners, but for most of those whose rows would be dropped as repeats.
//!
//! What is written once is decided later, row by row. Here only rows are left out that the collector has said it would
//! drop, so it makes no difference to the output which of them are.

use super::conditions::Once;
use super::crowds::{Crowds, FEW};
use super::indexed::{Indexed, Search};
use super::pending::Pending;
use super::probe::{Chosen, Obstacles, Partners, Prober, Taken};
use super::side::Side;
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::error::Result;
use crate::state::{Query, Scratch};
use foldhash::HashSet;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(super) struct Unrepeated<'o>(pub &'o Once);

/// One record's search, on a side that is dense.
struct Sparing<'s, V> {
    prober: Prober<'s>,
    query: Query<'s>,
    scratch: &'s mut Scratch,
    obstacles: &'s mut Obstacles,
    visit: V,
    /// How many rows it has made.
    shown: usize,
    /// Whether each of them had its values.
    has_values: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    FirstOfEachCrowd,
    First,
    Any,
}

/// A match's offset, and the candidate that stood for it.
type Found = (usize, usize);

impl<V: FnMut(usize, Record) -> Result<Taken>> Sparing<'_, V> {
    /// Makes a row, and returns when more with its values are repeats.
    fn show(&mut self, offset: usize) -> Result<Option<Span>> {
        let repeats = (self.visit)(offset, self.prober.other.store.get(offset).record())?.repeats;
        (self.shown, self.has_values) = (self.shown + 1, self.has_values && repeats.is_some());
        Ok(repeats)
    }

    /// The matches that are wanted of those that start in `windows`, in the order of storing. There may be more.
    fn find(&mut self, windows: &[Span], wanted: Wanted) -> Vec<Found> {
        let (prober @ Prober { other, record, .. }, mut found) = (self.prober, Vec::new());
        let (mut met, mut next_stored, mut seen) = (0, 0, record.has_several_keys().then(HashSet::default));
        for &window in windows {
            let is_prepared = other.index.probe(Query { window, ..self.query }, self.scratch, |candidate| {
                if seen.as_mut().is_some_and(|seen| !seen.insert(candidate)) {
                    return true;
                }
                Crowds::each_member(other.crowds.as_deref(), candidate, |offset| {
                    let stored = other.store.get(offset);
                    self.obstacles.retired += usize::from(other.is_outdated(stored.record(), self.query.window));
                    let is_match = prober.matches(stored.record());
                    found.extend(is_match.then_some((offset, candidate)));
                    !is_match
                });
                met += 1;
                // The index shows its candidates in no order. Where they are many, the first match is soon met in the store.
                if wanted == Wanted::First && met > FEW && next_stored < other.store.end() {
                    let stored = other.store.get(next_stored);
                    if !stored.record().has(UNMATCHABLE) && prober.matches(stored.record()) {
                        found.push((next_stored, next_stored));
                        return false;
                    }
                    next_stored += stored.record().bytes().len();
                }
                wanted != Wanted::Any || found.is_empty()
            });
            self.obstacles.is_unprepared |= !is_prepared;
        }
        self.obstacles.crowded += met.saturating_sub(2 * FEW);
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Shows the matches that were stored after `last`. A crowd has the same values all through, so its first will do.
    fn show_each_crowd(&mut self, windows: &[Span], last: Option<usize>) -> Result<()> {
        let (prober @ Prober { other, .. }, found) = (self.prober, self.find(windows, Wanted::FirstOfEachCrowd));
        let mut queue =
            BinaryHeap::from_iter(found.into_iter().map(|(offset, leader)| Reverse((offset, Some(leader)))));
        while let Some(Reverse((offset, leader))) = queue.pop() {
            let has_values = if Some(offset) > last { self.show(offset)?.is_some() } else { self.has_values };
            if let Some(leader) = leader.filter(|_| !has_values) {
                Crowds::each_member(other.crowds.as_deref(), leader, |member| {
                    let is_wanted = member > offset && prober.matches(other.store.get(member).record());
                    queue.extend(is_wanted.then_some(Reverse((member, None))));
                    true
                });
            }
        }
        Ok(())
    }

    /// Shows one match, if there is any, so that the record counts as matched.
    fn show_any(&mut self) -> Result<()> {
        let Prober { conditions, side, .. } = self.prober;
        if self.shown == 0 && conditions.join_type.writes_unmatched(side) {
            self.find(&[self.query.window], Wanted::Any).first().map(|found| self.show(found.0)).transpose()?;
        }
        Ok(())
    }

    /// For a record that has all the values: shows its first match, and the others unless they are all repeats.
    fn show_first(&mut self) -> Result<()> {
        let Some(&(first, _)) = self.find(&[self.query.window], Wanted::First).first() else { return Ok(()) };
        let (own_us, stored) = (self.prober.record.span().start_us, self.prober.other.spread);
        let covers_all =
            |repeats: Span| repeats.start_us <= own_us.max(stored.first_us) && stored.last.0 <= repeats.end_us;
        if self.show(first)?.is_some_and(covers_all) {
            return Ok(());
        }
        self.show_each_crowd(&[self.query.window], Some(first))
    }

    /// The same on a timeline, which can pass over the times at which its rows are repeats.
    fn show_first_of_each_period(&mut self) -> Result<()> {
        let (prober @ Prober { other, .. }, mut query, mut last) = (self.prober, self.query, None);
        while query.window.start_us <= query.window.end_us {
            let is_new = |offset| Some(offset) > last && prober.matches(other.store.get(offset).record());
            let mut earliest = None::<(i64, usize)>;
            self.obstacles.is_unprepared = !other.index.probe_in_order(query, self.scratch, |offset| {
                let found = is_new(offset).then(|| (other.store.get(offset).record().span().start_us, offset));
                earliest = earliest.into_iter().chain(found).min();
                found.is_some()
            });
            let Some((start_us, offset)) = earliest else { break };
            // Later ones that were stored before it have their rows first.
            let (mut before, end_us) = (Vec::new(), start_us.saturating_add(other.spread.disorder_us - 1));
            if start_us <= end_us {
                let window = Span { start_us, end_us: end_us.min(query.window.end_us) };
                _ = other.index.probe_in_order(Query { window, ..query }, self.scratch, |later| {
                    before.extend((later < offset && is_new(later)).then_some(later));
                    false
                });
            }
            before.sort_unstable();
            before.dedup();
            before.into_iter().try_for_each(|earlier| self.show(earlier).map(drop))?;
            last = Some(offset);
            match self.show(offset)? {
                Some(repeats) => query.window.start_us = repeats.end_us + 1,
                None => return self.show_each_crowd(&[self.query.window], last),
            }
        }
        Ok(())
    }

    /// The matches that do not rest.
    fn find_pending(&mut self, pending: &Pending) -> Vec<Found> {
        let (prober @ Prober { other, record, .. }, mut found) = (self.prober, Vec::new());
        self.obstacles.is_unprepared = !pending.is_prepared_for(record)
            || !pending.index.probe(self.query, self.scratch, |copy| {
                match pending.original(copy).map(|offset| (offset, other.store.get(offset))) {
                    Some((offset, stored)) if !other.is_outdated(stored.record(), self.query.window) => {
                        found.extend(prober.matches(stored.record()).then_some((offset, copy)));
                    }
                    _ => self.obstacles.resting += 1,
                }
                true
            });
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The record has all the values. The other side's pending records are those that may not know of a match yet.
    fn with_own_values(&mut self) -> Result<()> {
        let other = self.prober.other;
        let unmarked = other.pending.as_ref().map_or(Vec::new(), |pending| self.find_pending(pending));
        if self.obstacles.is_unprepared {
            return Ok(());
        }
        if other.index.is_timeline() { self.show_first_of_each_period() } else { self.show_first() }?;
        for (offset, copy) in unmarked.into_iter().filter(|_| self.shown > 0).collect::<Vec<_>>() {
            // With no values, it has shown every match already.
            if self.has_values {
                self.show(offset)?;
            }
            self.obstacles.rests.push((copy, Span::ALWAYS));
        }
        Ok(())
    }

    /// The partners have all the values.
    fn with_partners_values(&mut self) -> Result<()> {
        let (other, start_us) = (self.prober.other, self.prober.record.span().start_us);
        let Some(pending) = other.pending.as_ref().filter(|pending| pending.rests_from_us <= start_us) else {
            return self.show_each_crowd(&[self.query.window], None);
        };
        for (offset, copy) in self.find_pending(pending) {
            let repeats = self.show(offset)?;
            self.obstacles.rests.extend(repeats.map(|repeats| (copy, repeats)));
        }
        if self.obstacles.is_unprepared { Ok(()) } else { self.show_any() }
    }

    /// Both sides have values. Where a probe just like this has been, it would find only repeats.
    fn with_shared_values(&mut self, once: &Once) -> Result<()> {
        let (Prober { conditions, side, other, record, .. }, window) = (self.prober, self.query.window);
        let likeness = once.likeness(conditions, side, record);
        let probed = likeness.as_ref().and_then(|likeness| other.probes.window_of(likeness));
        let Some(probed) = probed.filter(|probed| probed.start_us <= window.end_us && window.start_us <= probed.end_us)
        else {
            self.show_each_crowd(&[window], None)?;
            let is_notable = self.has_values && self.shown > FEW;
            self.obstacles.probes.extend(likeness.filter(|_| is_notable).map(|likeness| (likeness, window)));
            return Ok(());
        };
        let earlier = (window.start_us < probed.start_us).then(|| Span { end_us: probed.start_us - 1, ..window });
        let later = (probed.end_us < window.end_us).then(|| Span { start_us: probed.end_us + 1, ..window });
        let mut windows = Vec::from_iter(earlier.into_iter().chain(later));
        if !windows.is_empty() {
            let crowds = other.crowds.iter().flat_map(|crowds| windows.iter().map(|it| crowds.filed_at(it.start_us)));
            windows.extend(crowds.collect::<Vec<_>>());
            self.show_each_crowd(&windows, None)?;
            let both =
                Span { start_us: window.start_us.min(probed.start_us), end_us: window.end_us.max(probed.end_us) };
            let is_notable = self.has_values && !self.obstacles.is_unprepared;
            self.obstacles.probes.extend(likeness.filter(|_| is_notable).map(|likeness| (likeness, both)));
        }
        self.show_any()
    }
}

impl Partners for Unrepeated<'_> {
    type Search = Search;

    const SKIPS_REPEATS: bool = true;

    fn look_ahead(&self, first: Prober, group: &[Record], search: &mut Search) {
        if !first.other.is_dense {
            Indexed.look_ahead(first, group, search);
        }
    }

    fn each_match(
        &self,
        prober: Prober,
        search: &mut Search,
        obstacles: &mut Obstacles,
        mut visit: impl FnMut(usize, Record) -> Result<Taken>,
    ) -> Result<()> {
        let Prober { conditions, side, other, record, .. } = prober;
        if !other.is_dense || other.store.is_empty() {
            let mut shown = 0usize;
            Indexed.each_match(prober, search, obstacles, |offset, partner| {
                shown += 1;
                visit(offset, partner)
            })?;
            obstacles.crowded += shown.saturating_sub(FEW);
            return Ok(());
        }
        let (query, scratch) = (conditions.query(side, record), &mut search.scratch);
        let mut sparing = Sparing { prober, query, scratch, obstacles, visit, shown: 0, has_values: true };
        match self.0.sole_side {
            Some(sole_side) if sole_side == side => sparing.with_own_values(),
            Some(_) => sparing.with_partners_values(),
            None => sparing.with_shared_values(self.0),
        }
    }

    fn best_matches<'p>(
        &self,
        prober: Prober<'p>,
        search: &mut Search,
        obstacles: &mut Obstacles,
    ) -> Result<Chosen<'p>> {
        Indexed.best_matches(prober, search, obstacles)
    }

    fn mark_matched(&mut self, other: &mut Side, offset: usize) {
        Indexed.mark_matched(other, offset);
    }
}
