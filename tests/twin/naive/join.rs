//! Stages 2 and 3: every left document against every right one.

use serde_json::Value;

use super::Row;
use super::sieve::Passed;
use super::values::{Key, accepts, each_at, field, integer_at};
use crate::geometry::{Place, World};
use crate::model::{Join, JoinType, LEFT, Pick, RIGHT, Radius};

/// A document with its keys read once: for each `--on`, every item.
struct Entry<'a> {
    doc: Passed<'a>,
    keys: Vec<Vec<Key>>,
}

/// The rows, and how many documents found a partner.
pub fn run(join: &Join, world: &World, passed: [&[Passed]; 2]) -> (Vec<Row>, u64) {
    let [lefts, rights] = [LEFT, RIGHT].map(|side| {
        let keys_at = |doc, path| each_at(doc, path).into_iter().map(|key| Key::new(key, join.ignore_case)).collect();
        let keys = |doc| join.on.iter().map(|paths| keys_at(doc, paths[side])).collect();
        passed[side].iter().map(|&doc| Entry { doc, keys: keys(doc.fields) }).collect::<Vec<_>>()
    });
    let mut rows = Vec::new();
    let mut lefts_matched = 0;
    let mut right_is_matched = vec![false; rights.len()];
    for left in &lefts {
        let partners = partners(join, world, left, &rights);
        lefts_matched += u64::from(!partners.is_empty());
        let written_alone = match join.kind {
            JoinType::Left | JoinType::Full | JoinType::Anti => partners.is_empty(),
            JoinType::Semi => !partners.is_empty(),
            JoinType::Inner | JoinType::Right => false,
        };
        if written_alone {
            rows.push(Row { docs: [Some(left.doc.position), None], time_us: left.doc.start_us, event: None });
        }
        for index in partners {
            right_is_matched[index] = true;
            if !join.writes_left_alone() {
                let (left, right) = (&left.doc, &rights[index].doc);
                let time_us = left.start_us.max(right.start_us);
                rows.push(Row { docs: [Some(left.position), Some(right.position)], time_us, event: None });
            }
        }
    }
    if matches!(join.kind, JoinType::Right | JoinType::Full) {
        for (right, _) in rights.iter().zip(&right_is_matched).filter(|(_, matched)| !**matched) {
            rows.push(Row { docs: [None, Some(right.doc.position)], time_us: right.doc.start_us, event: None });
        }
    }
    (rows, lefts_matched + right_is_matched.iter().filter(|matched| **matched).count() as u64)
}

fn partners(join: &Join, world: &World, left: &Entry, rights: &[Entry]) -> Vec<usize> {
    let most = if join.pick.is_some() { join.top.unwrap_or(1) } else { usize::MAX };
    let mut best: Vec<(f64, usize)> = Vec::new();
    // Backwards, and each goes behind those that are as good, so that a tie goes to the last.
    for (index, right) in rights.iter().enumerate().rev() {
        if !times_meet(join, &left.doc, &right.doc) {
            continue;
        }
        let gap = join.pick.map_or(0.0, |pick| gap(pick, world, &left.doc, &right.doc));
        let rank = best.partition_point(|other| other.0 <= gap);
        if gap.is_finite() && rank < most && contents_meet(join, world, left, right) {
            best.insert(rank, (gap, index));
            best.truncate(most);
        }
    }
    best.into_iter().map(|found| found.1).collect()
}

/// In microseconds or metres; infinite when `right` cannot be picked.
fn gap(pick: Pick, world: &World, left: &Passed, right: &Passed) -> f64 {
    match pick {
        Pick::Asof if right.start_us > left.start_us => f64::INFINITY,
        Pick::Next if right.start_us < left.start_us => f64::INFINITY,
        Pick::Asof | Pick::Next | Pick::NearestTime => (left.start_us - right.start_us).abs() as f64,
        Pick::NearestPlace => least_distance_m(world, left, right),
    }
}

fn times_meet(join: &Join, left: &Passed, right: &Passed) -> bool {
    if let Some(within_us) = join.within_us
        && (left.start_us - right.end_us > within_us || right.start_us - left.end_us > within_us)
    {
        return false;
    }
    let lag_us = right.start_us - left.start_us;
    join.between_us.is_none_or(|(low_us, high_us)| low_us <= lag_us && lag_us <= high_us)
        && left.start_us <= left.end_us
        && right.start_us <= right.end_us
}

fn contents_meet(join: &Join, world: &World, left: &Entry, right: &Entry) -> bool {
    let fields = [left.doc.fields, right.doc.fields];
    let share_an_item = |(a, b): (&Vec<Key>, &Vec<Key>)| a.iter().any(|a| b.iter().any(|b| a.equals(b)));
    left.keys.iter().zip(&right.keys).all(share_an_item)
        && join.near.is_none_or(|radius| {
            let radius_m = match radius {
                Radius::Metres(metres) => Some(metres),
                Radius::OwnOf(side) => integer_at(fields[side], "reach").map(|metres| metres as f64),
            };
            radius_m.is_some_and(|radius_m| least_distance_m(world, &left.doc, &right.doc) <= radius_m)
        })
        && (!join.inside || place_pairs(&left.doc, &right.doc).any(|(a, b)| is_inside(world, a, b)))
        && join.residual.is_none_or(|test| (test.holds)(integer_at(fields[LEFT], "n"), integer_at(fields[RIGHT], "n")))
        && join.pattern_side.is_none_or(|side| {
            let subject = field(fields[1 - side], "have").unwrap_or(&Value::Null);
            field(fields[side], "want").is_some_and(|pattern| accepts(pattern, subject, join.ignore_case))
        })
}

fn is_inside(world: &World, a: Place, b: Place) -> bool {
    !matches!((a, b), (Place::Site(_), Place::Site(_))) && world.distance_m(a, b) == 0.0
}

fn place_pairs(left: &Passed, right: &Passed) -> impl Iterator<Item = (Place, Place)> {
    left.places.iter().flat_map(|&a| right.places.iter().map(move |&b| (a, b)))
}

fn least_distance_m(world: &World, left: &Passed, right: &Passed) -> f64 {
    place_pairs(left, right).map(|(a, b)| world.distance_m(a, b)).fold(f64::INFINITY, f64::min)
}
