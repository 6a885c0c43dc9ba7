//! Ranks pairs of paths as keys, by the values they share and by how unlikely that is to be chance.

use super::distinct::{self, Spelling};
use super::profile::{Field, Type};
use super::{Survey, names, share};

/// Of each input's paths, only this many are compared: those with the most distinct values.
const MAX_CANDIDATES: usize = 256;

pub struct KeyPair {
    pub ids: [usize; 2],
    pub score: f64,
    pub shared_values: u64,
}

struct Candidate<'s> {
    id: usize,
    field: &'s Field,
    /// What it names, without words such as `id`.
    words: Vec<String>,
    is_identifier: bool,
    /// Whether it is called `id` or the like, and no more.
    is_bare: bool,
    is_time: bool,
    presence: f64,
}

impl Candidate<'_> {
    fn all(survey: &Survey) -> Vec<Candidate<'_>> {
        let profile = &survey.profile;
        let file = || survey.name.trim_end_matches('/').rsplit('/').next()?.split('.').next();
        let record = survey.record().and_then(|record| record.rsplit(['/', '.']).next());
        let owner = record.or_else(file).unwrap_or_default().as_bytes();
        let may_be_key = |(_, field): &(usize, &Field)| {
            field.scalars > field.count(Type::Boolean) && !names::is_coordinate(&field.name)
        };
        let candidates = profile.nameable().filter(may_be_key).map(|(id, field)| {
            let mut words = names::words(&field.name);
            words.retain(|word| !names::is_identifier_word(word));
            let is_bare = words.is_empty();
            if is_bare {
                // The `id` of `customers.csv`, or of `customer`, is a customer's.
                words = names::words(profile.way_up(id).nth(1).map_or(owner, |parent| &parent.name));
            }
            let (is_identifier, is_time) = (names::is_identifier(&field.name), survey.times.at(id).is_some());
            Candidate { id, field, words, is_identifier, is_bare, is_time, presence: profile.presence(id) }
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.field.distinct_values()));
        candidates.truncate(MAX_CANDIDATES);
        candidates.sort_by_key(|candidate| candidate.id);
        candidates
    }

    /// 1 if no value comes twice.
    fn uniqueness(&self) -> f64 {
        share(self.field.distinct_values().saturating_sub(1), self.field.scalars - 1)
    }

    /// How much of the range of its numbers it leaves unused: counters and serial numbers leave none.
    fn sparseness(&self) -> f64 {
        let [least, most] = self.field.range.unwrap_or_default();
        1.0 - (self.field.distinct_values() as f64 / (most - least + 1.0)).min(1.0)
    }
}

/// For each left and right candidate, how many kept hashes they share.
fn overlaps([left, right]: &[Vec<Candidate>; 2]) -> Vec<Vec<u32>> {
    let mut hashes: Vec<(u64, u16, Spelling)> = Vec::new();
    for (index, candidate) in right.iter().enumerate() {
        hashes.extend(candidate.field.distinct.kept.iter().map(|(hash, spelling)| (*hash, index as u16, *spelling)));
    }
    hashes.sort_unstable_by_key(|entry| entry.0);
    let row = |candidate: &Candidate| {
        let mut shared = vec![0; right.len()];
        for (hash, spelling) in &candidate.field.distinct.kept {
            let same =
                hashes[hashes.partition_point(|entry| entry.0 < *hash)..].iter().take_while(|entry| entry.0 == *hash);
            same.filter(|entry| entry.2.agrees(*spelling)).for_each(|entry| shared[usize::from(entry.1)] += 1);
        }
        shared
    };
    left.iter().map(row).collect()
}

fn name_likeness(a: &Candidate, b: &Candidate) -> f64 {
    // Every table has an `id`, so `customer_id` says more beside one than another `id` does.
    let as_identifiers = match (a.is_identifier && b.is_identifier, a.is_bare == b.is_bare) {
        (false, _) => 0.0,
        (true, true) => 0.3,
        (true, false) => 0.6,
    };
    names::likeness(&a.words, &b.words).max(as_identifiers)
}

fn is_numeric(field: &Field) -> bool {
    2 * field.numbers > field.scalars
}

/// How much it means that values of this kind are equal, from 0 to 1.
fn significance(a: &Candidate, b: &Candidate, likeness: f64) -> f64 {
    let has_fractions = |field: &Field| 10 * field.fractions > field.scalars;
    let is_long = |field: &Field| field.range.is_some_and(|[least, _]| least >= 100_000.0);
    let identifiers = f64::from(u8::from(a.is_identifier) + u8::from(b.is_identifier));
    let sparseness = a.sparseness().min(b.sparseness());
    if a.is_time || b.is_time {
        0.25
    } else if !is_numeric(a.field) && !is_numeric(b.field) {
        // An id goes ahead of a title or a link that is just as unique.
        0.9 + 0.05 * identifiers
    } else if has_fractions(a.field) || has_fractions(b.field) {
        0.05 + 0.15 * likeness + 0.2 * identifiers
    } else if is_long(a.field) && is_long(b.field) && sparseness > 0.9 {
        0.9
    } else {
        (0.05 + 0.1 * sparseness + 0.1 * identifiers + 0.65 * likeness).min(1.0)
    }
}

fn score(a: &Candidate, b: &Candidate, shared: u64, is_cut: bool) -> f64 {
    let (a_distinct, b_distinct) = (a.field.distinct_values(), b.field.distinct_values());
    let (fewer, more) = (a_distinct.min(b_distinct), a_distinct.max(b_distinct));
    let likeness = name_likeness(a, b);
    // A few shared values may be chance, less so when they are all that one side has.
    let mut overlap = share(shared, fewer).sqrt() * share(shared, shared + 1) * (0.8 + 0.2 * share(shared, more));
    if is_cut && likeness == 1.0 && a.is_identifier && b.is_identifier {
        // Only the starts of long inputs are read, and those need not share values.
        overlap = overlap.max(0.25);
    }
    let variety = ((fewer.max(1) as f64).log10() / 3.0).min(1.0);
    let selectivity = 0.6 * a.uniqueness().max(b.uniqueness()) + 0.4 * variety;
    let presence = (a.presence * b.presence).powf(0.25);
    // Texts are seldom equal by chance, so they need less support from their names.
    let doubt = if is_numeric(a.field) || is_numeric(b.field) { 0.25 } else { 0.08 };
    overlap * selectivity.sqrt() * significance(a, b, likeness) * (1.0 - doubt * (1.0 - likeness)) * presence
}

/// The best first.
pub fn rank(surveys: [&Survey; 2]) -> Vec<KeyPair> {
    let candidates = surveys.map(Candidate::all);
    let is_cut = surveys.iter().any(|survey| survey.sampled.cut.is_some());
    let mut pairs = Vec::new();
    for (left, row) in candidates[0].iter().zip(overlaps(&candidates)) {
        for (right, kept) in candidates[1].iter().zip(row) {
            let halvings = left.field.distinct.halvings.max(right.field.distinct.halvings);
            let fewer = left.field.distinct_values().min(right.field.distinct_values());
            let shared_values = distinct::scaled(kept.into(), halvings).min(fewer);
            let score = score(left, right, shared_values, is_cut);
            pairs.extend((score > 0.0).then_some(KeyPair { ids: [left.id, right.id], score, shared_values }));
        }
    }
    pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
    pairs
}
