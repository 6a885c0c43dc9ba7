//! Random jobs and their inputs, all from one seed.

mod docs;
mod lines;
mod options;
mod places;
mod times;
mod values;

use fastrand::Rng;

use crate::formats;
use crate::model::{Case, LEFT, RIGHT};

/// Something that a property wants in every one of its jobs.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    On,
    IgnoreCase,
    Match,
    Where,
    Within,
    Between,
    Spans,
    LatestBy,
    Deletions,
    Asof,
    Next,
    NearestTime,
    Near,
    OwnRadius,
    Planar,
    Areas,
    Lines,
    Inside,
    NearestPlace,
    Top,
    Track,
    Dwell,
    Lost,
    Once,
    OnceFor,
    Lateness,
    WildDates,
    Dedup,
    PreferLast,
    /// `filter` instead of `join`.
    Filter,
    /// `join - -`, through the binary.
    Mixed,
    /// Thousands of documents, so that state expires.
    Long,
    /// No features but the wanted ones.
    Plain,
}

pub fn case(seed: u64, wanted: &[Feature]) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let mut case = options::draw(rng, wanted);
    let script = docs::Script::draw(rng, wanted.contains(&Feature::Long), wanted.contains(&Feature::WildDates));
    let mut records = Vec::new();
    for index in 0..case.sides.len() {
        let docs = script.docs(rng, &case, index);
        let side = &mut case.sides[index];
        side.docs = docs;
        records.push(formats::records(rng, side));
        side.bytes = formats::assemble(rng, side.format, &records[index]);
    }
    if case.mixed.is_some() {
        let mixed = interleave(rng, [&records[LEFT], &records[RIGHT]]);
        case.mixed = Some(formats::assemble(rng, case.sides[LEFT].format, &mixed));
    }
    case
}

/// Keeps each side's own order. The bias lets one side run far ahead of the other.
fn interleave(rng: &mut Rng, mut records: [&[Vec<u8>]; 2]) -> Vec<Vec<u8>> {
    let left_percent = pick(rng, &[10, 50, 50, 90]);
    let mut mixed = Vec::new();
    while records.iter().any(|rest| !rest.is_empty()) {
        let side = if chance(rng, left_percent) { LEFT } else { RIGHT };
        mixed.extend(records[side].split_off_first().cloned());
    }
    mixed
}

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(..100) < percent
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
