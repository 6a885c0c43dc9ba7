//! Counts how many pairs each of a join's conditions removes.
//!
//! An index never offers most pairs, so it cannot tell. A few records are therefore tried against all that the other
//! side holds, for as long as that takes only a small share of the time.

use super::snapshot::CandidateCounts;
use crate::document::record::{RETIRED, Record, UNMATCHABLE};
use crate::operator::join::{Check, Conditions, LEFT};
use std::time::{Duration, Instant};

/// It works for one part of the time in this many.
const TIME_RATIO: u32 = 100;
/// The most time that it saves up, and that one record may take.
const LONGEST: Duration = Duration::from_millis(2);
/// Of the records that come at once, how many are looked at, and how many are tried.
const SEEN_RECORDS: usize = 128;
const TRIED_RECORDS: usize = 64;
/// The clock is read after this many candidates.
const CLOCK_CANDIDATES: u64 = 256;

pub struct CandidateCounter<'c> {
    conditions: &'c Conditions,
    checks: Vec<Check<'c>>,
    /// Records are tried only once this has passed.
    next: Instant,
    pub counts: CandidateCounts,
}

/// Takes a candidate, and returns whether it wants more.
pub type Try<'t> = &'t mut dyn FnMut(Record) -> bool;

fn spread<'s, 'r>(records: &'s [Record<'r>], count: usize) -> impl Iterator<Item = Record<'r>> + 's {
    records.iter().copied().step_by(records.len().div_ceil(count).max(1))
}

fn can_match(record: Record) -> bool {
    !record.has(UNMATCHABLE | RETIRED)
}

impl<'c> CandidateCounter<'c> {
    pub fn new(conditions: &'c Conditions) -> Self {
        let checks = conditions.checks();
        let counts = CandidateCounts { pairs: vec![0; checks.len() + 1], ..Default::default() };
        Self {
            conditions,
            checks,
            next: Instant::now().checked_sub(LONGEST * TIME_RATIO).unwrap_or_else(Instant::now),
            counts,
        }
    }

    /// Counts those that lack what is compared, or fail a condition on their own side.
    pub fn see(&mut self, side: usize, records: &[Record]) {
        let [seen, removed] = &mut self.counts.sides[side];
        for record in spread(records, SEEN_RECORDS) {
            (*seen, *removed) = (*seen + 1, *removed + u64::from(!can_match(record)));
        }
    }

    /// `candidates` shows a record's. With `is_looked_up`, those are only what the table's index finds, and finding none
    /// counts as one pair that the index's condition has removed.
    pub fn try_some(
        &mut self,
        side: usize,
        records: &[Record],
        is_looked_up: bool,
        mut candidates: impl FnMut(Record, Try) -> Option<()>,
    ) {
        let Self { conditions, checks, next, counts } = self;
        for record in spread(records, TRIED_RECORDS).filter(|&record| can_match(record)) {
            let (started, mut tried) = (Instant::now(), 0);
            if started < *next {
                return;
            }
            let outcome = candidates(record, &mut |other| {
                let pair = if side == LEFT { [record, other] } else { [other, record] };
                if can_match(other) {
                    counts.pairs[checks.iter().take_while(|&&check| conditions.passes(check, pair)).count()] += 1;
                }
                tried += 1;
                tried % CLOCK_CANDIDATES != 0 || started.elapsed() < LONGEST
            });
            if is_looked_up && tried == 0 && outcome.is_some() {
                let indexed = checks.iter().position(|check| matches!(check, Check::Key(_) | Check::Place));
                indexed.into_iter().for_each(|check| counts.pairs[check] += 1);
            }
            let earliest = started.checked_sub(LONGEST * TIME_RATIO).unwrap_or(started);
            *next = earliest.max(*next) + started.elapsed() * TIME_RATIO;
        }
    }
}
