//! As-of and nearest joins: a left record waits until no better match can come, then chooses one.

use super::{Choice, Join, JoinType, LEFT, RIGHT, Rows};
use crate::document::equality::Case;
use crate::document::record::{MATCHED, RETIRED, Record};
use crate::document::{Kind, Value};
use crate::error::Result;
use crate::state::{Keyed, Sorted, Structure, Visit};
use std::cmp::Reverse;

/// Less is better: the gap in microseconds or the bits of a distance, then the last in the right input.
type Rank = (u64, Reverse<(u64, usize)>);

/// While no more than this many wait for their nearest in time, each is looked at whenever the watermark moves.
const CLOSELY_WATCHED: usize = 256;

impl Join {
    pub(super) fn take_for_choice(&mut self, side: usize, record: Record, rows: &mut impl Rows) -> Result<()> {
        let deadline_us = self.conditions.window(side, record.span()).end_us;
        match side {
            LEFT if deadline_us < self.sides[RIGHT].watermark_us => {
                let best = self.choose(record);
                self.write_choice(record, best, rows)
            }
            RIGHT if deadline_us < self.sides[LEFT].floor_us() => self.give_up(side, record, rows),
            _ => {
                self.sides[side].hold(record, deadline_us, false);
                Ok(())
            }
        }
    }

    /// Writes the row of a left record that is due, unless a nearer match may still come.
    pub(super) fn decide_stored(&mut self, offset: usize, rows: &mut impl Rows) -> Result<()> {
        let store = std::mem::take(&mut self.sides[LEFT].store);
        let held = store.get(offset);
        let (record, watermark_us) = (held.record(), self.sides[RIGHT].watermark_us);
        let (best, start_us) = (self.choose(record), record.span().start_us);
        let mut final_us = self.conditions.window(LEFT, record.span()).end_us;
        if let (Some(Choice::NearestTime), Some((gap_us, _))) = (self.conditions.choice, best) {
            final_us = final_us.min(start_us + gap_us as i64);
        }
        let written = (final_us < watermark_us).then(|| self.write_choice(record, best, rows));
        let left = &mut self.sides[LEFT];
        left.store = store;
        if written.is_some() {
            left.store.mark(offset, RETIRED);
        } else {
            // Doubling the wait keeps the looks at any one record few.
            let pause_us = if left.scheduled() < CLOSELY_WATCHED { 0 } else { watermark_us - start_us };
            left.schedule(offset, final_us.min(watermark_us + pause_us));
        }
        written.unwrap_or(Ok(()))
    }

    fn write_choice(&mut self, left: Record, best: Option<Rank>, rows: &mut impl Rows) -> Result<()> {
        let Some((_, Reverse((_, offset)))) = best else { return self.give_up(LEFT, left, rows) };
        self.matches += 1;
        let store = &mut self.sides[RIGHT].store;
        store.mark(offset, MATCHED);
        match self.conditions.join_type {
            JoinType::Anti => Ok(()),
            JoinType::Semi => rows.row([Some(left), None]),
            _ => rows.row([Some(left), Some(store.get(offset).record())]),
        }
    }

    fn choose(&mut self, left: Record) -> Option<Rank> {
        let (conditions, right) = (&self.conditions, &mut self.sides[RIGHT]);
        let (store, start_us) = (&right.store, left.span().start_us);
        let mut query = conditions.query(LEFT, left);
        let mut best: Option<Rank> = None;
        // Returns whether nothing further off need be looked at.
        let consider = |best: &mut Option<Rank>, offset: usize, stored: Record, gap: u64| {
            let rank = (gap, Reverse((stored.sequence(), offset)));
            if best.is_some_and(|best| best < rank) {
                return true;
            }
            let matches = !stored.has(RETIRED) && conditions.hold(left, stored);
            *best = if matches { Some(rank) } else { *best };
            matches
        };
        if conditions.choice != Some(Choice::NearestPlace) {
            let mut by_time = |offset| {
                let held = store.get(offset);
                consider(&mut best, offset, held.record(), held.record().span().start_us.abs_diff(start_us))
            };
            if right.index.structure() == Structure::Timeline {
                right.index.walk_outwards(query, start_us, by_time);
            } else {
                right.index.probe(query, store, |offset| {
                    by_time(offset);
                    Visit::Next
                });
            }
            return best;
        }
        // Widen the search until it holds a match that is no further off than its own margin.
        let widest_m = query.margin_m.min(conditions.space.widest_m());
        query.margin_m = self.search_m.min(widest_m);
        loop {
            let mut limit_m = if query.margin_m < widest_m { query.margin_m } else { f64::INFINITY };
            right.index.probe(query, store, |offset| {
                let held = store.get(offset);
                if let Some(distance_m) = left.place().distance_m(held.record().place(), conditions.space, limit_m) {
                    consider(&mut best, offset, held.record(), distance_m.abs().to_bits());
                    limit_m = best.map_or(limit_m, |best| f64::from_bits(best.0));
                }
                Visit::Next
            });
            if best.is_some() || query.margin_m >= widest_m {
                self.search_m = best.map_or(self.search_m, |_| (1.5 * limit_m).clamp(0.01, 2.0 * self.search_m));
                return best;
            }
            query.margin_m = (3.0 * query.margin_m).min(widest_m);
        }
    }

    /// Of the right records at or before `floor_us`, retires all but each key's latest.
    pub(super) fn retire_superseded(&mut self, floor_us: i64, rows: &mut impl Rows) -> Result<()> {
        let (store, keys) = (std::mem::take(&mut self.sides[RIGHT].store), self.conditions.keys.len());
        let (mut latest, mut superseded) = (Keyed::default(), Sorted::<1>::default());
        store.each(|offset, record| {
            if record.span().start_us > floor_us {
                return;
            }
            // As bytes, since equal keys that are spelt differently may match different keys.
            let mut after_keys = record.slots();
            after_keys.by_ref().take(keys).for_each(drop);
            let keys = Value::new(Kind::Opaque, &record.slots().0[..record.slots().0.len() - after_keys.0.len()]);
            let entry = (record.span().start_us, record.sequence(), offset);
            let number = latest.find(&[keys], Case::Exact, || entry);
            let kept = latest.entry(number).1;
            if *kept != entry {
                superseded.insert([entry.min(*kept).2 as i64], ());
            }
            *kept = entry.max(*kept);
            if let Some(disk) =
                store.disk().filter(|disk| disk.is_tight(latest.memory_bytes() + superseded.memory_bytes()))
            {
                latest.spill(disk);
                superseded.spill(disk);
            }
        });
        self.sides[RIGHT].store = store;
        while let Some(([offset], ())) = superseded.pop_first_if(|_| true) {
            self.give_up(RIGHT, self.sides[RIGHT].store.get(offset as usize).record(), rows)?;
            self.sides[RIGHT].store.mark(offset as usize, RETIRED);
        }
        Ok(())
    }
}
