//! Remembers enough of a join's records to say why none matched, or why some did not.

use super::keys::{self, KeySample};
use crate::document::geometry::{Bounds, Space};
use crate::document::record::{Record, UNMATCHABLE};
use crate::message::{Message, Setting, message};
use crate::operator::join::{Conditions, LEFT, RIGHT};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// What a join's records have looked like.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JoinSample {
    sides: [Seen; 2],
    /// Unlike the rest, it is gathered even after something has matched.
    pub keys: KeySample,
    has_areas: bool,
    /// Only a sample of the right side was seen.
    pub is_partial: bool,
    /// Nothing from before a checkpoint was seen.
    pub is_resumed: bool,
    /// In a cluster, another process or an earlier run has found a match.
    pub is_moot: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Seen {
    has_matchable: bool,
    example_key: Option<String>,
    bounds: Option<Bounds>,
}

impl JoinSample {
    pub fn observe<'r>(&mut self, conditions: &Conditions, side: usize, records: impl Iterator<Item = Record<'r>>) {
        let own = &mut self.sides[side];
        // Of all but their places, the first record tells enough.
        let wanted = if conditions.uses_place() { usize::MAX } else { usize::from(!own.has_matchable) };
        for record in records.filter(|record| !record.has(UNMATCHABLE)).take(wanted) {
            if !std::mem::replace(&mut own.has_matchable, true) {
                own.example_key = keys::spell(record, conditions);
            }
            self.has_areas |= record.has_shapes();
            record.place().cover(conditions.space, 0.0, |bounds| {
                own.bounds = Some(own.bounds.map_or(bounds, |all| all.with(bounds)))
            });
        }
    }

    /// The same on all threads, since a job with no match yet looks at the place of every record.
    pub fn observe_all(&mut self, conditions: &Conditions, side: usize, records: &[Record]) {
        if !conditions.uses_place() {
            return self.observe(conditions, side, records.iter().copied());
        }
        let observe = |records: &[Record]| {
            let mut sample = Self::default();
            sample.observe(conditions, side, records.iter().copied());
            sample
        };
        records.par_chunks(4096).map(observe).collect::<Vec<_>>().into_iter().for_each(|sample| self.merge(sample));
    }

    /// Nothing from before the checkpoint that is being read will be seen.
    pub fn resume(&mut self) {
        (self.is_resumed, self.keys.has_gaps) = (true, true);
    }

    /// Takes in what another process has seen.
    pub fn merge(&mut self, other: Self) {
        for (own, theirs) in self.sides.iter_mut().zip(other.sides) {
            own.has_matchable |= theirs.has_matchable;
            own.example_key = own.example_key.take().or(theirs.example_key);
            own.bounds = own.bounds.into_iter().chain(theirs.bounds).reduce(Bounds::with);
        }
        self.keys.merge(other.keys);
        self.has_areas |= other.has_areas;
        self.is_moot |= other.is_moot;
    }

    /// For each side, whether it is known to have had no record that could match.
    pub(super) fn lacks_matchable(&self) -> [bool; 2] {
        [!self.sides[LEFT].has_matchable, !self.sides[RIGHT].has_matchable && !self.is_partial]
    }

    /// Why nothing matched. `near_misses` is what there is to say of those.
    pub(super) fn reasons(&self, conditions: &Conditions, near_misses: Option<Message>) -> Vec<Message> {
        let mut reasons = Vec::from_iter(near_misses);
        if let [Some(left), Some(right)] = self.sides.each_ref().map(|seen| &seen.example_key)
            && reasons.is_empty()
            && !self.keys.has_equal_keys(conditions)
        {
            reasons.push(message!("the left keys look like {left}, and the right keys like {right}"));
        }
        if let ([Some(left), Some(right)], false) = (self.sides.each_ref().map(|seen| seen.bounds), self.is_partial) {
            let grown = |bounds: Bounds| Bounds {
                low: bounds.low.map(|end| end - 0.5),
                high: bounds.high.map(|end| end + 0.5),
            };
            let swapped = Bounds { low: [right.low[1], right.low[0]], high: [right.high[1], right.high[0]] };
            let [left_at, right_at] = [left, right].map(|bounds| {
                let [x, y] = [0, 1].map(|axis| (bounds.low[axis] + bounds.high[axis]) / 2.0);
                if conditions.space == Space::Globe {
                    format!("latitude {y:.2}, longitude {x:.2}")
                } else {
                    format!("x {x:.1}, y {y:.1}")
                }
            });
            let apart = format!("the left places lie around {left_at}, and the right around {right_at}");
            match (grown(left).meets(right), grown(left).meets(swapped)) {
                (false, true) => reasons.push(message!(
                    "{apart}: one side's axes look swapped (an array is [lon, lat]; text and ",
                    Setting::Place,
                    " are LAT,LON)"
                )),
                (false, false) => reasons.push(apart.into()),
                _ => {}
            }
            if conditions.inside && !self.has_areas {
                reasons.push(message!(
                    Setting::Inside,
                    " needs areas or lines on one side, and both have only points; use ",
                    Setting::Near
                ));
            }
        }
        reasons
    }
}
