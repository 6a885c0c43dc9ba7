//! Remembers enough of a join's records to say why none matched.

use crate::document::equality::{self, Case, mix};
use crate::document::geometry::{Bounds, Space};
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::{Kind, Value};
use crate::format::json;
use crate::join::{Conditions, LEFT, RIGHT};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

/// How many of a side's keys are remembered.
const KEYS: usize = 2048;

/// What a join's records have looked like.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Witness {
    sides: [Seen; 2],
    keys_meet: bool,
    /// A left and a right key that differ only in case or outer spaces.
    near_miss: Option<[String; 2]>,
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
    matchable: u64,
    hashes: HashSet<u64>,
    /// Keys as JSON, by a hash that is blind to case and outer spaces.
    loosely: HashMap<u64, String>,
    example: Option<String>,
    bounds: Option<Bounds>,
}

fn spell(record: Record, keys: usize) -> String {
    let mut text = Vec::new();
    for (_, key) in record.slots().take(keys) {
        text.extend_from_slice(if text.is_empty() { b"" } else { b", " });
        json::write::value(&mut text, key);
    }
    String::from_utf8_lossy(&text).chars().take(80).collect()
}

impl Witness {
    #[inline]
    pub fn observe(&mut self, conditions: &Conditions, side: usize, record: Record) {
        let is_sated = self.sides[side].loosely.len() >= KEYS && self.sides[1 - side].matchable == 0;
        if !record.has(UNMATCHABLE) && (!is_sated || conditions.uses_place()) {
            self.look(conditions, side, record);
        }
    }

    fn look<'r>(&mut self, conditions: &Conditions, side: usize, record: Record<'r>) {
        let [left, right] = &mut self.sides;
        let (own, other) = if side == LEFT { (left, right) } else { (right, left) };
        let keys = conditions.keys.len();
        own.matchable += 1;
        self.has_areas |= record.has_shapes();
        record.place().cover(conditions.space, 0.0, |bounds| {
            own.bounds = Some(own.bounds.map_or(bounds, |all| all.with(bounds)))
        });
        if keys == 0 || self.keys_meet {
            return;
        }
        let trimmed = |key: Value<'r>| Value {
            data: if key.kind == Kind::Text { key.data.trim_ascii() } else { key.data },
            ..key
        };
        let loose = record.slots().take(keys).fold(0, |sum, key| mix(sum, equality::hash(trimmed(key.1), Case::Fold)));
        self.keys_meet = record.hashes().any(|hash| other.hashes.contains(&hash));
        if let (None, Some(theirs)) = (&self.near_miss, other.loosely.get(&loose)) {
            self.near_miss = Some(if side == LEFT {
                [spell(record, keys), theirs.clone()]
            } else {
                [theirs.clone(), spell(record, keys)]
            });
        }
        if own.loosely.len() < KEYS && own.hashes.len() < 4 * KEYS {
            own.hashes.extend(record.hashes().take(KEYS));
            own.loosely.entry(loose).or_insert_with(|| spell(record, keys));
            own.example.get_or_insert_with(|| spell(record, keys));
        }
    }

    /// Takes in what another process has seen. It has `None` if it has found a match.
    pub fn merge(&mut self, other: Option<Self>) {
        let Some(other) = other else { return self.is_moot = true };
        for (own, theirs) in self.sides.iter_mut().zip(other.sides) {
            own.matchable += theirs.matchable;
            own.loosely.extend(theirs.loosely);
            own.example = own.example.take().or(theirs.example);
            own.bounds = own.bounds.into_iter().chain(theirs.bounds).reduce(Bounds::with);
        }
        let [left, right] = &self.sides;
        let met = left.loosely.iter().filter_map(|(hash, key)| Some([key.clone(), right.loosely.get(hash)?.clone()]));
        self.near_miss = self.near_miss.take().or(other.near_miss).or(met.min());
        self.keys_meet |= other.keys_meet;
        self.has_areas |= other.has_areas;
        self.is_moot |= other.is_moot;
    }

    /// For each side, whether it is known to have had no record that could match.
    pub(super) fn lacks_matchable(&self) -> [bool; 2] {
        [self.sides[LEFT].matchable == 0, self.sides[RIGHT].matchable == 0 && !self.is_partial]
    }

    pub(super) fn reasons(&self, conditions: &Conditions) -> Vec<String> {
        let mut reasons = Vec::new();
        match (&self.near_miss, &self.sides[LEFT].example, &self.sides[RIGHT].example) {
            _ if self.keys_meet => {}
            (Some([left, right]), ..) if left.to_lowercase() == right.to_lowercase() => {
                reasons.push(format!("some keys differ only in case, such as {left} and {right}; add --ignore-case"));
            }
            (Some([left, right]), ..) => {
                reasons.push(format!("some keys differ only in case or outer spaces, such as {left} and {right}; try --on '(trim(PATH))=(trim(PATH))' or --ignore-case"));
            }
            (_, Some(left), Some(right)) => {
                reasons.push(format!("the left keys look like {left}, and the right keys like {right}"))
            }
            _ => {}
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
                (false, true) => reasons.push(format!(
                    "{apart}: one side's axes look swapped (an array is [lon, lat]; text and --place are LAT,LON)"
                )),
                (false, false) => reasons.push(apart),
                _ => {}
            }
            if conditions.inside && !self.has_areas {
                reasons.push("--inside needs areas on one side, and both have only points; use --near".into());
            }
        }
        reasons
    }
}
