//! An input's event time: the watermark that its documents move, and what is late behind it.

use crate::document::time::Span;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The watermark of an input that has ended.
pub const ENDED_US: i64 = i64::MAX;

/// A document that has passed the checks that need no other.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub time_us: i64,
    pub span: Span,
    /// Where its record is in its batch.
    pub record_at: usize,
    /// Where the record of its dedup key and place is, if it has all that dedup compares.
    pub identity_at: Option<usize>,
}

/// The times that some documents have had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub least_us: i64,
    pub greatest_us: i64,
    /// The furthest that a document was behind one before it.
    pub disorder_us: i64,
    pub earliest_start_us: i64,
    pub latest_end_us: i64,
}

impl Default for Times {
    fn default() -> Self {
        Self::NONE
    }
}

impl Times {
    pub const NONE: Self = Self {
        least_us: i64::MAX,
        greatest_us: i64::MIN,
        disorder_us: 0,
        earliest_start_us: i64::MAX,
        latest_end_us: i64::MIN,
    };

    #[inline(always)]
    pub fn of(Candidate { time_us, span, .. }: &Candidate) -> Self {
        Self {
            least_us: *time_us,
            greatest_us: *time_us,
            disorder_us: 0,
            earliest_start_us: span.start_us,
            latest_end_us: span.end_us,
        }
    }

    /// Adds those of the documents that came next.
    #[inline(always)]
    pub fn extend(&mut self, next: Self) {
        self.disorder_us = self.disorder_us.max(next.disorder_us).max(self.greatest_us.saturating_sub(next.least_us));
        self.least_us = self.least_us.min(next.least_us);
        self.greatest_us = self.greatest_us.max(next.greatest_us);
        self.earliest_start_us = self.earliest_start_us.min(next.earliest_start_us);
        self.latest_end_us = self.latest_end_us.max(next.latest_end_us);
    }
}

/// What a batch's times are among themselves. The thread that scans it works this out, so that the clock can mostly
/// take the batch whole.
#[derive(Debug, Clone, Copy, Default)]
pub struct BatchTimes {
    pub times: Times,
    /// The furthest that a span starts before the time of an earlier document.
    lag_us: i64,
    /// The first document that has the greatest time.
    pub latest: usize,
}

impl BatchTimes {
    pub fn of<'c>(candidates: impl Iterator<Item = &'c Candidate>) -> Self {
        let mut all = Self::default();
        for (number, candidate) in candidates.enumerate() {
            all.lag_us = all.lag_us.max(all.times.greatest_us.saturating_sub(candidate.span.start_us));
            all.latest = if candidate.time_us > all.times.greatest_us { number } else { all.latest };
            all.times.extend(Times::of(candidate));
        }
        all
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Clock {
    pub greatest_us: i64,
    /// No document that is yet to pass starts before this.
    pub watermark_us: i64,
    /// Every document so far has a lower sequence.
    pub next_sequence: u64,
    /// Where an input has partitions, the greatest time of each; and those that its watermark waits for.
    pub partitions: BTreeMap<u32, i64>,
    pub awaited: Vec<u32>,
    /// With none, the watermark never moves.
    pub lateness_us: Option<i64>,
}

impl Clock {
    pub fn new(lateness_us: Option<i64>) -> Self {
        let (partitions, awaited) = Default::default();
        Self { greatest_us: i64::MIN, watermark_us: i64::MIN, next_sequence: 0, partitions, awaited, lateness_us }
    }

    /// What a document is judged against.
    #[inline]
    pub fn watermark_of_us(&self, partition: Option<u32>) -> i64 {
        let own_us =
            partition.and_then(|partition| Some(self.partitions.get(&partition)?.saturating_sub(self.lateness_us?)));
        own_us.map_or(self.watermark_us, |own_us| own_us.max(self.watermark_us))
    }

    /// The input's time has reached this.
    #[inline]
    pub fn reach(&mut self, time_us: i64) {
        self.greatest_us = self.greatest_us.max(time_us);
        if let Some(lateness_us) = self.lateness_us.filter(|_| self.awaited.is_empty()) {
            self.watermark_us = self.watermark_us.max(self.greatest_us.saturating_sub(lateness_us));
        }
    }

    /// Moves the watermark up to that of the slowest of the `awaited` partitions, or of those named before.
    pub fn await_partitions(&mut self, awaited: Option<Vec<u32>>) {
        awaited.into_iter().for_each(|awaited| self.awaited = awaited);
        let slowest_us = self.awaited.iter().map(|&partition| self.watermark_of_us(Some(partition))).min();
        self.watermark_us = slowest_us.unwrap_or(self.watermark_us);
        self.reach(i64::MIN);
    }

    /// Takes the next document. Returns what is left of its span after the watermark, or `None` if it is late.
    #[inline]
    pub fn take(&mut self, candidate: &Candidate, partition: Option<u32>) -> Option<Span> {
        let watermark_us = self.watermark_of_us(partition);
        self.reach(candidate.time_us);
        if let Some(partition) = partition {
            let greatest_us = self.partitions.entry(partition).or_insert(i64::MIN);
            *greatest_us = candidate.time_us.max(*greatest_us);
        }
        let span = Span { start_us: candidate.span.start_us.max(watermark_us), ..candidate.span };
        (span.end_us >= watermark_us).then_some(span)
    }

    /// Takes documents of no partition at once, unless any might be late or lose some of its span.
    pub fn take_whole(&mut self, batch: &BatchTimes) -> bool {
        let is_on_time = batch.times.earliest_start_us >= self.watermark_us
            && self.lateness_us.is_none_or(|lateness_us| batch.lag_us <= lateness_us);
        if is_on_time {
            self.reach(batch.times.greatest_us);
        }
        is_on_time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lasting(time_us: i64, [start_us, end_us]: [i64; 2]) -> Candidate {
        Candidate { time_us, span: Span { start_us, end_us }, record_at: 0, identity_at: None }
    }

    #[test]
    fn a_batch_is_taken_whole_just_when_each_document_would_pass_unchanged() {
        let (mut random, mut clock, mut wholes) = (fastrand::Rng::with_seed(2), Clock::new(Some(10)), 0);
        for round in 0..500 {
            let mut draw = |step: i64| {
                let time_us = 5 * round + step - random.i64(0..12);
                lasting(time_us, [time_us - random.i64(0..3), time_us + random.i64(0..3)])
            };
            let (batch, mut whole) = ([0, 1, 2, 3, 4].map(&mut draw), clock.clone());
            let unchanged =
                batch.iter().filter(|candidate| clock.take(candidate, None) == Some(candidate.span)).count();
            assert_eq!(whole.take_whole(&BatchTimes::of(batch.iter())), unchanged == 5);
            if unchanged == 5 {
                assert_eq!(whole.watermark_us, clock.watermark_us);
                wholes += 1;
            }
        }
        assert!((50..500).contains(&wholes), "{wholes}");
    }

    #[test]
    fn the_watermark_waits_for_the_slowest_partition() {
        let mut clock = Clock::new(Some(0));
        clock.await_partitions(Some(vec![0, 1]));
        assert!(
            clock.take(&lasting(50, [50; 2]), Some(0)).is_some()
                && clock.take(&lasting(20, [20; 2]), Some(1)).is_some()
        );
        assert!(clock.take(&lasting(49, [49; 2]), Some(0)).is_none());
        clock.await_partitions(None);
        assert_eq!(clock.watermark_us, 20);
    }
}
