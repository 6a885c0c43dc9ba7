//! A table that is not in memory cannot be searched loosely. It is asked for other spellings of keys that it lacks.

use super::{Group, Key, KeySample, key_of, loose, values, with_value};
use crate::document::Value;
use crate::document::equality::{self, mix};
use crate::document::geometry::Place;
use crate::document::record::{self, Record, UNMATCHABLE};
use crate::lookup::Lookups;
use crate::operator::join::{Conditions, LEFT, RIGHT};
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use std::collections::BTreeSet;

/// How many groups' keys are looked up again, and of those that the table lacks, how many are respelt.
const MAX_CHECKED: usize = 2048;
const MAX_RESPELT: usize = 256;

fn title_case(text: &str) -> String {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        first.to_uppercase() + &rest.to_lowercase()
    };
    text.split_inclusive([' ', '-']).map(capitalised).collect()
}

/// `widths` are those that the table is seen to pad its keys to.
fn spellings(text: &str, widths: &BTreeSet<usize>) -> BTreeSet<String> {
    let (trimmed, mut all) = (text.trim(), BTreeSet::new());
    let bare = trimmed.trim_start_matches('0');
    all.extend([trimmed.into(), bare.into(), trimmed.replace(' ', ""), format!("{trimmed} "), format!(" {trimmed}")]);
    all.extend([trimmed.to_lowercase(), trimmed.to_uppercase(), title_case(trimmed)]);
    all.insert(ComposingNormalizerBorrowed::new_nfc().normalize(trimmed).into());
    all.insert(ComposingNormalizerBorrowed::new_nfkc().normalize(trimmed).into());
    all.insert(DecomposingNormalizerBorrowed::new_nfd().normalize(trimmed).into());
    all.extend(widths.iter().map(|width| format!("{trimmed:<width$}")));
    if trimmed.starts_with(|c: char| c.is_ascii_digit()) {
        let near_widths = bare.len() + 1..=bare.len() + 3;
        all.extend(widths.iter().copied().chain(near_widths).map(|width| format!("{bare:0>width$}")));
    }
    all.remove(text);
    all
}

impl KeySample {
    /// Narrows the sample to left keys that the table has been asked about, and adds what it has for them.
    pub fn ask_table(&mut self, conditions: &Conditions, lookups: &mut Lookups) {
        let is_lacking = |group: &Group| group.misses(LEFT, conditions).next().is_some();
        let widths = self.padded_widths();
        let unsettled = self.narrow(MAX_CHECKED, is_lacking);
        let is_answered = self.ask(conditions, lookups, &unsettled).and_then(|()| {
            let mut respelt = Vec::new();
            for key in self.narrow(MAX_RESPELT, is_lacking) {
                for (place, text) in
                    values(&key).enumerate().filter_map(|(place, value)| Some((place, value.to_text()?)))
                {
                    respelt
                        .extend(spellings(&text, &widths).iter().map(|new| with_value(&key, place, Value::text(new))));
                }
            }
            self.ask(conditions, lookups, &respelt)
        });
        (self.has_gaps, self.are_misses_confirmed) = (true, is_answered.is_some());
    }

    fn padded_widths(&self) -> BTreeSet<usize> {
        const MAX_WIDTHS: usize = 3;
        let texts =
            self.groups.values().flat_map(|group| group.keys(RIGHT)).flat_map(values).filter_map(Value::to_text);
        let padded = texts.filter(|text| text.starts_with('0') || text.ends_with(' '));
        padded.map(|text| text.chars().count()).collect::<BTreeSet<_>>().into_iter().rev().take(MAX_WIDTHS).collect()
    }

    /// Of the groups that meet `test`, drops all but `most`, and returns the left keys of those.
    fn narrow(&mut self, most: usize, test: impl Fn(&Group) -> bool) -> Vec<Vec<u8>> {
        let groups = self.sorted_groups(&test);
        let keys = groups.iter().take(most).flat_map(|entry| entry.1.keys(LEFT)).map(Key::into).collect();
        if let Some(&(first_dropped, _)) = groups.get(most) {
            self.groups.retain(|&hash, group| hash < first_dropped || !test(group));
        }
        keys
    }

    fn ask(&mut self, conditions: &Conditions, lookups: &mut Lookups, keys: &[Vec<u8>]) -> Option<()> {
        let (mut probes, mut scratch) = (Vec::new(), Vec::new());
        for key in keys {
            let hashes = values(key).zip(&conditions.keys).map(|(value, &case)| equality::hash(value, case));
            let at = probes.len();
            record::start(&mut probes, None, Place::NOWHERE);
            probes.extend_from_slice(key);
            record::finish(&mut probes, at, &[hashes.fold(0, mix)]);
        }
        lookups.peek(record::all(&probes).map(|entry| entry.1), |found: Record| {
            let key = key_of(found, conditions);
            // A lookup by one of several keys may find many records that are of no interest.
            if !found.has(UNMATCHABLE) && loose::hash(key).is_none_or(|hash| self.groups.contains_key(&hash)) {
                self.look(RIGHT, key, &mut scratch);
            }
        })
    }
}
