//! Finds a record's partners in the other side's index.

use super::conditions::{Choice, LEFT};
use super::crowds::{Crowds, FEW};
use super::probe::{Best, Chosen, Obstacles, Partners, Prober, Taken};
use super::side::Side;
use crate::document::record::{MATCHED, RETIRED, Record, UNMATCHABLE};
use crate::error::Result;
use crate::state::Scratch;
use foldhash::HashSet;
use smallvec::SmallVec;
use std::cmp::Reverse;

pub(super) struct Indexed;

#[derive(Default)]
pub(super) struct Search {
    pub scratch: Scratch,
    /// The matches of the whole group, if they were found at once: a record's number in it, and a partner's offset.
    pairs: Vec<(u32, usize)>,
    /// Those offsets by record, and where each record's start. With no starts, each record searches by itself.
    sorted: Vec<usize>,
    starts: Vec<u32>,
    /// The matches of one record.
    offsets: Vec<usize>,
    /// How far the last search for a nearest place had to go.
    radius_m: Option<f64>,
}

impl Search {
    /// A counting sort, since a group has few records.
    fn sort_pairs(&mut self, records: usize) {
        let Self { pairs, sorted, starts, .. } = self;
        starts.resize(records + 1, 0);
        pairs.iter().for_each(|pair| starts[pair.0 as usize] += 1);
        (1..=records).for_each(|number| starts[number] += starts[number - 1]);
        sorted.resize(pairs.len(), 0);
        for &(number, offset) in &*pairs {
            starts[number as usize] -= 1;
            sorted[starts[number as usize] as usize] = offset;
        }
    }
}

/// Less is better: the gap, then the last in the right input.
type Rank = (u64, Reverse<(u64, usize)>);
/// The best so far, in order.
type Ranks = SmallVec<[Rank; 1]>;

impl Prober<'_> {
    #[inline(always)]
    pub fn matches(&self, stored: Record) -> bool {
        let (left, right) = if self.side == LEFT { (self.record, stored) } else { (stored, self.record) };
        !stored.has(RETIRED) && self.conditions.hold(left, right)
    }

    /// The rank to beat, once as many have been found as are wanted.
    fn bar(&self, best: &Ranks) -> Option<Rank> {
        best.get(self.conditions.most_chosen() - 1).copied()
    }

    /// Adds a candidate to the `best` if it is among them. Returns whether one that is further off could still be.
    fn consider(&self, best: &mut Ranks, offset: usize, stored: Record, gap: u64) -> bool {
        let rank = (gap, Reverse((stored.sequence(), offset)));
        if self.bar(best).is_some_and(|bar| bar < rank) {
            return false;
        }
        if let Err(at) = best.binary_search(&rank)
            && self.matches(stored)
        {
            best.truncate(self.conditions.most_chosen() - 1);
            best.insert(at, rank);
        }
        self.bar(best) != Some(rank)
    }

    fn nearest_in_time(&self, search: &mut Search, obstacles: &mut Obstacles) -> Ranks {
        let (Side { index, store, .. }, start_us, mut best) = (self.other, self.record.span().start_us, Ranks::new());
        obstacles.is_unprepared =
            !index.probe(self.conditions.query(LEFT, self.record), &mut search.scratch, |offset| {
                let stored = store.get(offset);
                // Only a timeline shows the nearer first.
                self.consider(&mut best, offset, stored.record(), stored.record().span().start_us.abs_diff(start_us))
                    || !index.is_timeline()
            });
        best
    }

    /// Widens the search until it holds enough matches that are no further off than its own margin.
    fn nearest_in_place(&self, search: &mut Search, obstacles: &mut Obstacles) -> Ranks {
        let (Side { index, store, crowds, .. }, space, mut best) = (self.other, self.conditions.space, Ranks::new());
        let mut query = self.conditions.query(LEFT, self.record);
        let (widest_m, last_m) = (query.margin_m.min(space.widest_m()), search.radius_m);
        query.margin_m = last_m.unwrap_or(1.0).min(widest_m);
        loop {
            let mut limit_m = if query.margin_m < widest_m { query.margin_m } else { f64::INFINITY };
            let mut met = 0usize;
            obstacles.is_unprepared = !index.probe(query, &mut search.scratch, |offset| {
                let stored = store.get(offset);
                if let Some(distance_m) = self.record.place().distance_m(stored.record().place(), space, limit_m) {
                    Crowds::each_member(crowds.as_deref(), offset, |member| {
                        let other = (member != offset).then(|| store.get(member));
                        self.consider(
                            &mut best,
                            member,
                            other.as_ref().unwrap_or(&stored).record(),
                            distance_m.abs().to_bits(),
                        )
                    });
                    limit_m = self.bar(&best).map_or(limit_m, |bar| f64::from_bits(bar.0));
                }
                met += 1;
                true
            });
            obstacles.crowded += met.saturating_sub(FEW);
            let has_enough = self.bar(&best).is_some();
            if has_enough {
                search.radius_m = Some((1.5 * limit_m).min(last_m.map_or(f64::MAX, |last_m| 2.0 * last_m)).max(0.01));
            }
            if has_enough || query.margin_m >= widest_m || obstacles.is_unprepared {
                return best;
            }
            query.margin_m = (3.0 * query.margin_m).min(widest_m);
        }
    }

    /// Fills `search.offsets` with one record's matches, some perhaps twice.
    #[inline]
    fn find_matches(&self, search: &mut Search, obstacles: &mut Obstacles) {
        let (Side { index, store, .. }, Search { offsets, scratch, .. }) = (self.other, search);
        let needs_all = self.conditions.join_type.writes_pairs() || self.side != LEFT;
        let mut seen = self.record.has_several_keys().then(HashSet::default);
        let query = self.conditions.query(self.side, self.record);
        obstacles.is_unprepared = !index.probe(query, scratch, |offset| {
            let stored = store.get(offset);
            obstacles.retired += usize::from(self.other.is_outdated(stored.record(), query.window));
            let is_match = seen.as_mut().is_none_or(|seen| seen.insert(offset)) && self.matches(stored.record());
            offsets.extend(is_match.then_some(offset));
            needs_all || !is_match
        });
    }
}

impl Partners for Indexed {
    type Search = Search;

    #[inline]
    fn look_ahead(&self, first: Prober, group: &[Record], search: &mut Search) {
        let (Prober { conditions, side, other, .. }, Search { scratch, pairs, starts, .. }) = (first, &mut *search);
        let needs_all = conditions.choice.is_none() && conditions.join_type.writes_pairs();
        starts.clear();
        let Some(stored) = other.store.resident().filter(|stored| needs_all && !stored.is_empty()) else { return };
        let matchable = (0..).zip(group).filter(|entry| !entry.1.has(UNMATCHABLE | RETIRED));
        if !other.index.gather(
            matchable.map(|(number, &record)| (number, conditions.query(side, record))),
            scratch,
            pairs,
        ) {
            return;
        }
        // Reading a little of each candidate first has their cache misses overlap.
        let byte = |at: usize| stored.get(at).copied().unwrap_or(0);
        std::hint::black_box(
            pairs.iter().fold(0, |sum, pair| sum ^ byte(pair.1) ^ byte(pair.1 + 60) ^ byte(pair.1 + 120)),
        );
        pairs.retain(|&(number, offset)| {
            Prober { record: group[number as usize], ..first }.matches(Record::at(stored, offset))
        });
        search.sort_pairs(group.len());
    }

    #[inline(always)]
    fn each_match(
        &self,
        prober: Prober,
        search: &mut Search,
        obstacles: &mut Obstacles,
        mut visit: impl FnMut(usize, Record) -> Result<Taken>,
    ) -> Result<()> {
        let offsets = match search.starts.get(prober.number_in_group..) {
            Some(&[start, end, ..]) => &mut search.sorted[start as usize..end as usize],
            _ if prober.other.store.is_empty() => return Ok(()),
            _ => {
                search.offsets.clear();
                prober.find_matches(search, obstacles);
                &mut search.offsets[..]
            }
        };
        if !offsets.is_sorted() {
            offsets.sort_unstable();
        }
        let mut last = None;
        for &offset in offsets.iter().filter(|&&offset| last.replace(offset) != Some(offset)) {
            visit(offset, prober.other.store.get(offset).record())?;
        }
        Ok(())
    }

    fn best_matches<'p>(
        &self,
        prober: Prober<'p>,
        search: &mut Search,
        obstacles: &mut Obstacles,
    ) -> Result<Chosen<'p>> {
        let best = match prober.conditions.choice {
            _ if prober.other.store.is_empty() => Ranks::new(),
            Some(Choice::NearestPlace) => prober.nearest_in_place(search, obstacles),
            _ => prober.nearest_in_time(search, obstacles),
        };
        Ok(best
            .into_iter()
            .map(|(gap, Reverse((_, id)))| Best { gap, id, record: prober.other.store.get(id) })
            .collect())
    }

    fn mark_matched(&mut self, other: &mut Side, offset: usize) {
        other.store.mark(offset, MATCHED);
    }
}
