//! Ranks pairs of subtrees, such as Target and Profile, as a pattern and its subject.

use super::profile::{Field, Profile, RECORD, Type};
use super::{Survey, names, share};
use crate::document::equality::Case;
use crate::document::local_name;
use crate::pattern;

/// Of each input's objects, only the first are compared.
const MAX_SUBTREES: usize = 128;
/// A larger subtree is content, and no pattern.
const MAX_LEAVES: usize = 64;
/// How many pairs are tried, with how many patterns and subjects each.
const TRIED: (usize, usize, usize) = (6, 100, 500);

pub struct SubtreePair {
    /// The left's and the right's.
    pub ids: [usize; 2],
    pub pattern_side: usize,
    pub score: f64,
    /// The leaves that both have, with values that meet.
    pub shared_leaves: Vec<String>,
    /// Of the pairs of sampled records.
    pub accepted_share: f64,
}

struct Leaf<'c> {
    /// From the subtree down.
    names: Vec<&'c [u8]>,
    field: &'c Field,
    /// The widest bounds, if it is a range.
    bounds: Option<[f64; 2]>,
}

fn bounds(profile: &Profile, field: &Field) -> Option<[f64; 2]> {
    let mut bounds = [f64::NEG_INFINITY, f64::INFINITY];
    for child in field.children.iter().map(|&id| &profile.fields[id]) {
        let end = [b"min", b"max"].iter().position(|name| *name == local_name(&child.name))?;
        if let Some(range) = child.range.filter(|_| child.records == field.records) {
            bounds[end] = range[end];
        }
    }
    (!field.children.is_empty()).then_some(bounds)
}

fn add_leaves<'c>(profile: &'c Profile, field: &Field, above: &[&'c [u8]], leaves: &mut Vec<Leaf<'c>>) {
    for field in field.children.iter().map(|&id| &profile.fields[id]) {
        let (names, bounds) = ([above, &[local_name(&field.name)]].concat(), bounds(profile, field));
        if leaves.len() > MAX_LEAVES {
            return;
        } else if bounds.is_some() || field.scalars > 0 {
            leaves.push(Leaf { names, field, bounds });
        } else {
            add_leaves(profile, field, &names, leaves);
        }
    }
}

fn subtrees(profile: &Profile) -> impl Iterator<Item = (usize, &Field)> {
    profile.nameable().filter(|(_, field)| field.count(Type::Object) > 0).take(MAX_SUBTREES)
}

/// Whether hardly a value comes twice, among too many for that to be chance.
fn is_unique(field: &Field) -> bool {
    field.scalars >= 20 && 10 * field.distinct_values() >= 9 * field.scalars
}

/// How well `leaves`, which are those of `pattern`, fit `subject`; and the names of those that do.
fn fit(pattern: &Field, leaves: &[Leaf], profile: &Profile, subject: &Field) -> Option<(f64, Vec<String>)> {
    let (mut shared, mut met_records, mut looks) = (Vec::new(), 0, 0.0f64);
    let mut has_key = false;
    for leaf in leaves {
        let other = leaf.names.iter().try_fold(subject, |field, name| {
            field.children.iter().map(|&id| &profile.fields[id]).find(|child| local_name(&child.name) == *name)
        });
        let Some(other) = other else { continue };
        let is_in_range = leaf.bounds.zip(other.range).is_some_and(|(a, b)| a[0] <= b[1] && b[0] <= a[1]);
        if !is_in_range && !leaf.field.distinct.meets(&other.distinct) {
            continue;
        }
        met_records += leaf.field.records;
        if names::is_coordinate(&leaf.field.name) || other.distinct_values() < 2 {
            continue;
        }
        shared.push(String::from_utf8_lossy(&leaf.names.join(&b'.')).into());
        has_key |= is_unique(leaf.field) && is_unique(other);
        // A pattern has ranges, lists of choices and leaves left out, where its subject has plain values.
        let is_list = leaf.field.count(Type::Array) > 0 && other.count(Type::Array) == 0;
        let is_optional = share(leaf.field.records, pattern.records) < 0.9 * share(other.records, subject.records);
        let signs = [
            (is_in_range, 1.0),
            (is_list, 0.9),
            (is_optional, 0.8),
            (subject.children.len() > pattern.children.len(), 0.3),
        ];
        looks = looks.max(signs.iter().find(|sign| sign.0).map_or(0.0, |sign| sign.1));
    }
    let coverage = share(met_records, leaves.iter().map(|leaf| leaf.field.records).sum());
    let count = shared.len() as f64;
    // Two copies of one record fit each other too, and are better joined by the leaf that tells records apart.
    let looks = if has_key { 0.0 } else { looks };
    (count >= 2.0 || looks == 1.0).then(|| (coverage * count / (count + 0.4) * (0.4 + 0.6 * looks), shared))
}

fn accepted_share(surveys: [&Survey; 2], pair: &SubtreePair, case: Case) -> f64 {
    let paths = [0, 1].map(|side| surveys[side].profile.path(pair.ids[side]));
    let values = |side: usize, count: usize| {
        let values = surveys[side].sample.values(&paths[side]);
        values.filter(|value| !value.value().is_null()).take(count).collect::<Vec<_>>()
    };
    let (patterns, subjects) = (values(pair.pattern_side, TRIED.1), values(1 - pair.pattern_side, TRIED.2));
    let accepted = patterns.iter().map(|pattern| {
        subjects.iter().filter(|subject| pattern::accepts(pattern.value(), subject.value(), case)).count() as u64
    });
    share(accepted.sum(), (patterns.len() * subjects.len()) as u64)
}

/// The best first, each pair in its better direction.
pub fn rank(surveys: [&Survey; 2], case: Case) -> Vec<SubtreePair> {
    let mut pairs = Vec::new();
    for pattern_side in [0, 1] {
        let (own, other) = (&surveys[pattern_side].profile, &surveys[1 - pattern_side].profile);
        let subjects: Vec<_> = subtrees(other).collect();
        for (id, pattern) in subtrees(own) {
            let mut leaves = Vec::new();
            add_leaves(own, pattern, &[], &mut leaves);
            if leaves.len() > MAX_LEAVES || (id == RECORD && leaves.iter().all(|leaf| leaf.bounds.is_none())) {
                continue;
            }
            for &(subject_id, subject) in &subjects {
                let Some((fit, shared_leaves)) = fit(pattern, &leaves, other, subject) else { continue };
                let ids = if pattern_side == 0 { [id, subject_id] } else { [subject_id, id] };
                let score = fit * (own.presence(id) * other.presence(subject_id)).powf(0.25);
                pairs.push(SubtreePair { ids, pattern_side, score, shared_leaves, accepted_share: 0.0 });
            }
        }
    }
    pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
    pairs.truncate(TRIED.0);
    for pair in &mut pairs {
        pair.accepted_share = accepted_share(surveys, pair, case);
        pair.score *= if pair.accepted_share == 0.0 || pair.accepted_share > 0.9 { 0.2 } else { 1.0 };
    }
    pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut met = std::collections::BTreeSet::new();
    pairs.retain(|pair| met.insert(pair.ids));
    pairs
}
