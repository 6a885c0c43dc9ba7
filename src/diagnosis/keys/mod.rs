//! Finds keys that would match but for leading zeros, case, spaces or Unicode normalisation.
//!
//! A join keeps a bounded sample of both sides' keys. It is grouped and thinned by a hash that is blind to those
//! differences, so the two sides keep the same keys.

mod loose;
mod mends;
mod near_misses;
mod respell;

use crate::document::equality::{self, Case, mix};
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::{Kind, Members, Value, pack};
use crate::operator::join::{Conditions, LEFT, RIGHT};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use mends::Wording;

/// How many groups one side may open, and how many spellings it may have in each.
const MAX_GROUPS: usize = 8192;
const MAX_SPELLINGS: usize = 4;
const MAX_KEY_BYTES: usize = 256;
/// Of a record's array keys, this many combinations are looked at.
const MAX_COMBINATIONS: usize = 8;
/// Each of a side's first so many records is looked at, then one in two of as many, and so on down to the sparsest.
const RECORDS_A_STEP: u64 = 1 << 13;
const SPARSEST: u64 = 48;
/// Once two keys are seen to be alike but unequal, each side looks at every one of this many more records.
const EAGER_LOOKS: u32 = 1 << 18;

/// The packed values of one record's keys.
type Key<'k> = &'k [u8];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeySample {
    groups: HashMap<u64, Group>,
    sides: [Progress; 2],
    /// Whether a key may have been passed over, so that what seems a miss may be none.
    pub has_gaps: bool,
    /// Whether a table has confirmed each of the left's misses, in spite of any gaps.
    are_misses_confirmed: bool,
    has_alike_keys: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Progress {
    records: u64,
    /// How many records to pass over before the next look.
    skip: usize,
    eager_looks: u32,
    /// It opens a group only for a hash that starts with this many zero bits.
    zero_bits: u32,
    groups: usize,
}

/// Keys that are loosely equal: packed members, each named by its side. The first opened the group.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Group(SmallVec<[u8; 56]>);

impl Group {
    fn keys(&self, side: usize) -> impl Iterator<Item = Key<'_>> + Clone {
        Members(&self.0).filter(move |member| member.0 == [side as u8]).map(|member| member.1.data)
    }

    /// Returns whether the key is new to this side.
    fn add(&mut self, side: usize, key: Key, scratch: &mut Vec<u8>) -> bool {
        let is_new = !self.keys(side).any(|known| known == key) && self.keys(side).count() < MAX_SPELLINGS;
        if is_new {
            scratch.clear();
            pack(scratch, &[side as u8], Value::new(Kind::Array, key));
            self.0.extend_from_slice(scratch);
        }
        is_new
    }

    fn opener(&self) -> usize {
        Members(&self.0).next().map_or(LEFT, |member| member.0[0].into())
    }

    /// The keys of `side` that equal none of the other's. If the other's spellings overflowed, there is no telling.
    fn misses<'g>(&'g self, side: usize, conditions: &'g Conditions) -> impl Iterator<Item = Key<'g>> {
        let others = self.keys(1 - side);
        let is_known = others.clone().count() < MAX_SPELLINGS;
        self.keys(side).filter(move |key| is_known && !others.clone().any(|other| are_equal(key, other, conditions)))
    }
}

fn values(key: Key<'_>) -> impl Iterator<Item = Value<'_>> + Clone {
    Members(key).map(|member| member.1)
}

fn are_equal(a: Key, b: Key, conditions: &Conditions) -> bool {
    values(a).zip(values(b)).zip(&conditions.keys).all(|((a, b), &case)| equality::equal(a, b, case))
}

/// `key` with another value in one place.
fn with_value(key: Key, place: usize, new: Value) -> Vec<u8> {
    let mut changed = Vec::new();
    values(key).enumerate().for_each(|(at, value)| pack(&mut changed, b"", if at == place { new } else { value }));
    changed
}

#[inline(always)]
fn key_of<'r>(record: Record<'r>, conditions: &Conditions) -> Key<'r> {
    let (all, mut rest) = (record.slots().0, record.slots());
    rest.nth(conditions.keys.len() - 1);
    &all[..all.len() - rest.0.len()]
}

/// As JSON, for a message.
pub fn spell(record: Record, conditions: &Conditions) -> Option<String> {
    (!conditions.keys.is_empty()).then(|| near_misses::spell(key_of(record, conditions)))
}

impl KeySample {
    /// Looks at some of a side's next records. The others cost nothing if `items` can jump over them.
    pub fn observe<'r, T>(
        &mut self,
        conditions: &Conditions,
        side: usize,
        mut items: impl Iterator<Item = T>,
        record: impl Fn(T) -> Record<'r>,
    ) {
        let (mut scratch, Progress { mut records, mut skip, .. }) = (Vec::new(), self.sides[side]);
        while !conditions.keys.is_empty() {
            let remaining = items.size_hint().0;
            let Some(record) = items.nth(skip).map(&record) else {
                (records, skip) = (records + remaining as u64, skip.saturating_sub(remaining));
                break;
            };
            if !record.has(UNMATCHABLE) {
                self.look(side, key_of(record, conditions), &mut scratch);
            }
            records += skip as u64 + 1;
            let own = &mut self.sides[side];
            if self.has_alike_keys && own.eager_looks < EAGER_LOOKS {
                (own.eager_looks, skip) = (own.eager_looks + 1, 0);
                continue;
            }
            // Uneven steps, or two inputs in the same order could be looked at in turns and never meet.
            let choices = 2 * (records / RECORDS_A_STEP).min(SPARSEST - 1) + 1;
            skip = (((mix(records, side as u64) >> 32) * choices) >> 32) as usize;
        }
        self.has_gaps |= records > RECORDS_A_STEP;
        (self.sides[side].records, self.sides[side].skip) = (records, skip);
    }

    /// Looks at a table that is in memory. That waits for the stream's end, when the keys to look out for are known.
    pub fn observe_table<'r>(&mut self, conditions: &Conditions, records: impl Iterator<Item = Record<'r>>) {
        (self.sides[RIGHT].records, self.sides[RIGHT].skip) = (0, 0);
        self.observe(conditions, RIGHT, records, |record| record);
    }

    #[inline(always)]
    fn look(&mut self, side: usize, key: Key, scratch: &mut Vec<u8>) {
        match loose::hash(key) {
            Some(hash) => self.add(side, hash, key, scratch),
            None => self.look_at_items(side, key, scratch),
        }
    }

    #[cold]
    fn look_at_items(&mut self, side: usize, key: Key, scratch: &mut Vec<u8>) {
        let mut keys = vec![key.to_vec()];
        for (place, array) in values(key).enumerate().filter(|entry| entry.1.kind == Kind::Array) {
            let items = array.items().filter(|item| !item.is_null());
            let combined = keys.iter().flat_map(|key| items.clone().map(move |item| with_value(key, place, item)));
            keys = combined.take(MAX_COMBINATIONS).collect();
        }
        self.has_gaps |= keys.len() == MAX_COMBINATIONS;
        keys.iter().for_each(|key| loose::hash(key).into_iter().for_each(|hash| self.add(side, hash, key, scratch)));
    }

    #[inline(always)]
    fn add(&mut self, side: usize, hash: u64, key: Key, scratch: &mut Vec<u8>) {
        if key.len() > MAX_KEY_BYTES {
            self.has_gaps = true;
        } else if let Some(group) = self.groups.get_mut(&hash) {
            if group.add(side, key, scratch) {
                let mut pairs = values(Value::unpack(&group.0).data).zip(values(key));
                self.has_alike_keys |= pairs.any(|(first, new)| !equality::equal(first, new, Case::Exact));
            }
        } else if hash.leading_zeros() >= self.sides[side].zero_bits {
            self.open(side, hash, key, scratch);
        }
    }

    #[inline(never)]
    fn open(&mut self, side: usize, hash: u64, key: Key, scratch: &mut Vec<u8>) {
        self.groups.entry(hash).or_default().add(side, key, scratch);
        let (own, before) = (&mut self.sides[side], self.groups.len());
        own.groups += 1;
        if own.groups > MAX_GROUPS {
            own.zero_bits += 1;
            self.groups.retain(|hash, group| hash.leading_zeros() >= own.zero_bits || group.opener() != side);
            own.groups -= before - self.groups.len();
            self.has_gaps = true;
        }
    }

    /// Takes in the sample of another process.
    pub fn merge(&mut self, other: Self) {
        let mut scratch = Vec::new();
        for (hash, theirs) in other.groups {
            let group = self.groups.entry(hash).or_default();
            [LEFT, RIGHT]
                .into_iter()
                .for_each(|side| theirs.keys(side).for_each(|key| _ = group.add(side, key, &mut scratch)));
        }
        self.has_gaps |= other.has_gaps;
    }

    /// Whether some key is known to be on both sides.
    pub fn has_equal_keys(&self, conditions: &Conditions) -> bool {
        self.groups.values().any(|group| group.misses(LEFT, conditions).count() < group.keys(LEFT).count())
    }

    /// In an order that is the same in every run.
    fn sorted_groups(&self, is_wanted: impl Fn(&Group) -> bool) -> Vec<(u64, &Group)> {
        let mut groups: Vec<_> =
            self.groups.iter().filter(|entry| is_wanted(entry.1)).map(|(&hash, group)| (hash, group)).collect();
        groups.sort_unstable_by_key(|entry| entry.0);
        groups
    }
}
