//! Judges from the sample whether enough misses are near ones to be worth a warning, and words it.

use super::mends::{Mender, Mends, Wording};
use super::{Group, Key, KeySample, values};
use crate::document::Value;
use crate::format::json;
use crate::message::{Message, message};
use crate::operator::join::{Conditions, LEFT, RIGHT};
use std::cell::LazyCell;

/// A left and a right key, and what each of their values needs to be equal.
struct NearMiss<'s> {
    keys: [Key<'s>; 2],
    mends: Vec<Mends>,
}

impl NearMiss<'_> {
    fn all_mends(&self) -> Mends {
        self.mends.iter().copied().fold(Mends::default(), Mends::with)
    }
}

pub(super) fn spell(key: Key) -> String {
    let mut text = Vec::new();
    for value in values(key) {
        text.extend_from_slice(if text.is_empty() { b"" } else { b", " });
        json::write::value(&mut text, value);
    }
    let text: String = String::from_utf8_lossy(&text).chars().take(80).collect();
    if values(key).count() > 1 { format!("({text})") } else { text }
}

/// Two normal forms of a text look the same until their code points are shown.
fn with_code_points(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii() { c.into() } else { format!("\\u{:04x}", u32::from(c)) }).collect()
}

/// Capitals in mid-word beside small letters, which no change of case writes.
fn has_mixed_case(value: Value) -> bool {
    let is_capital_within = |pair: &[u8]| pair[0].is_ascii_alphanumeric() && pair[1].is_ascii_uppercase();
    value.data.iter().any(u8::is_ascii_lowercase) && value.data.windows(2).any(is_capital_within)
}

impl KeySample {
    /// The warning, if many misses are near ones. With `minds_right`, the right side's misses count too.
    pub fn near_misses(&self, conditions: &Conditions, minds_right: bool, wording: &Wording) -> Option<Message> {
        let sides = if minds_right { &[LEFT, RIGHT][..] } else { &[LEFT] };
        let mut found = sides.iter().map(|&side| (side, self.find(conditions, side)));
        let (_, near) = found.find(|(side, near)| self.are_many(near.len(), conditions, *side))?;
        let example = near.iter().max_by_key(|miss| miss.all_mends().count())?;
        let mut mends = example.mends.clone();
        near.iter().for_each(|miss| mends.iter_mut().zip(&miss.mends).for_each(|(all, its)| *all = all.with(*its)));
        let causes = mends.iter().copied().fold(Mends::default(), Mends::with).causes();
        let shown = |text: String| if example.all_mends().is_of_unicode() { with_code_points(&text) } else { text };
        let ([left, right], advice) = (example.keys.map(spell).map(shown), wording.advice(&mends));
        Some(message!("some keys differ only in {causes}, such as {left} and {right}; ", advice))
    }

    /// A near miss of `side` from each group that has one.
    fn find<'s>(&'s self, conditions: &'s Conditions, side: usize) -> Vec<NearMiss<'s>> {
        // Random ids are alike by chance, and a sample with gaps cannot show how often.
        let (mender, is_case_telling) = (Mender::new(), LazyCell::new(|| self.has_gaps && self.has_random_case()));
        let near_miss = |keys: [_; 2]| {
            let pairs = values(keys[LEFT]).zip(values(keys[RIGHT]));
            let mends = pairs.zip(&conditions.keys).map(|((a, b), &case)| mender.find(a, b, case));
            let miss = NearMiss { keys, mends: mends.collect::<Option<_>>()? };
            (!(miss.all_mends().is_only_case() && *is_case_telling)).then_some(miss)
        };
        let shared = self
            .sorted_groups(|group| group.keys(1 - side).next().and(group.misses(side, conditions).next()).is_some());
        let in_group = shared.into_iter().filter_map(|(_, group)| {
            let key = group.misses(side, conditions).next()?;
            group.keys(1 - side).find_map(|other| near_miss(if side == LEFT { [key, other] } else { [other, key] }))
        });
        in_group.collect()
    }

    /// Whether both sides' keys look like ids of random letters in both cases.
    fn has_random_case(&self) -> bool {
        [LEFT, RIGHT].into_iter().all(|side| {
            let keys = || self.groups.values().flat_map(|group| group.keys(side));
            3 * keys().filter(|key| values(key).any(has_mixed_case)).count() > keys().count()
        })
    }

    fn are_many(&self, near: usize, conditions: &Conditions, side: usize) -> bool {
        if near == 0 {
            return false;
        }
        let count = |test: &dyn Fn(&Group) -> bool| self.groups.values().filter(|group| test(group)).count();
        let [left_alike, right_alike] = [LEFT, RIGHT].map(|side| count(&|group| group.keys(side).count() > 1));
        let shared = count(&|group| group.keys(LEFT).next().and(group.keys(RIGHT).next()).is_some());
        let misses = count(&|group| group.misses(side, conditions).next().is_some());
        // Where such differences tell keys apart, each side has keys that are alike, and chance alone makes twice
        // the geometric mean of those counts alike across the sides.
        let is_beyond_chance = near * near >= 25 * left_alike * right_alike;
        let is_share_of_misses = (!self.has_gaps || self.are_misses_confirmed) && 10 * near >= misses;
        let is_share_of_matches = near == shared || (near >= 4 && 1000 * near >= shared);
        is_beyond_chance && (is_share_of_misses || is_share_of_matches)
    }
}
