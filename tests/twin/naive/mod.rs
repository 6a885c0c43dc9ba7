//! The twin: the contract in nested loops, with every document in memory.

mod join;
mod sieve;
pub mod track;
pub mod values;

use crate::model::{Case, Counts, LEFT, RIGHT};

/// A row, as positions in the left and right inputs.
pub struct Row {
    pub docs: [Option<usize>; 2],
    /// The later of the two starts.
    pub time_us: i64,
    pub event: Option<track::Event>,
}

pub struct Answer {
    /// Before `--once`, which may keep any one of a group.
    pub rows: Vec<Row>,
    pub counts: Vec<Counts>,
    /// Passed documents, of either side, that found a partner and that found none.
    pub matched: u64,
    pub unmatched: u64,
}

pub fn answer(case: &Case) -> Answer {
    let (passed, mut counts): (Vec<_>, Vec<_>) = case.sides.iter().map(|side| sieve::run(case, side)).unzip();
    if case.is_split_by_keep() {
        for (own, other) in [(LEFT, RIGHT), (RIGHT, LEFT)] {
            for doc in &case.sides[other].docs {
                counts[own].read += 1;
                counts[own].rejected += u64::from(doc.malformed);
                counts[own].filtered += u64::from(!doc.malformed);
            }
        }
    }
    let Some(options) = &case.join else {
        let rows =
            passed[LEFT].iter().map(|doc| Row { docs: [Some(doc.position), None], time_us: doc.start_us, event: None });
        let matched = counts[LEFT].passed;
        return Answer { rows: rows.collect(), matched, unmatched: counts[LEFT].read - matched, counts };
    };
    let (rows, matched) = join::run(options, &case.world, [&passed[LEFT], &passed[RIGHT]]);
    let rows = match &options.track {
        Some(tracking) => track::run(case, tracking, [&passed[LEFT], &passed[RIGHT]], &rows),
        None => rows,
    };
    Answer { rows, matched, unmatched: counts[LEFT].passed + counts[RIGHT].passed - matched, counts }
}
