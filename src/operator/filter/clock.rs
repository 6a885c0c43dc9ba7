//! An input's event time: the watermark that its documents move, and what is late behind it.

use super::leaps::Leaps;
use super::times::{Candidate, Times};
use crate::document::time::Span;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The watermark of an input that has ended.
pub const ENDED_US: i64 = i64::MAX;

/// What a batch's times are among themselves. The thread that scans it works this out, so that the clock can mostly
/// take the batch whole.
#[derive(Debug, Clone, Copy, Default)]
pub struct BatchTimes {
    pub times: Times,
    /// The furthest that a span starts before the time of an earlier document.
    lag_us: i64,
    /// The first time, and the most that a later one is past all those before it.
    first_us: i64,
    step_us: i64,
    count: usize,
    /// The first document that has the greatest time.
    pub latest: usize,
}

impl BatchTimes {
    pub fn of<'c>(candidates: impl Iterator<Item = &'c Candidate>) -> Self {
        let mut candidates = candidates.peekable();
        let mut all = Self { first_us: candidates.peek().map_or(i64::MIN, |first| first.time_us), ..Self::default() };
        for (number, candidate) in candidates.enumerate() {
            all.step_us = all.step_us.max(candidate.time_us - all.times.greatest_us.max(all.first_us));
            all.count = number + 1;
            all.lag_us = all.lag_us.max(all.times.greatest_us.saturating_sub(candidate.span.start_us));
            all.latest = if candidate.time_us > all.times.greatest_us { number } else { all.latest };
            all.times.extend(Times::of(candidate));
        }
        all
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Clock {
    /// The greatest time that is believed.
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
    /// The watermark is a multiple of this.
    #[serde(skip)]
    pub step_us: Option<i64>,
    /// Of the documents that have no partition, and of each partition's.
    #[serde(default)]
    pub leaps: Leaps,
    #[serde(default)]
    pub partition_leaps: BTreeMap<u32, Leaps>,
}

/// What the clock makes of a document.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    /// What is left of its span after the watermark, or `None` if it is late.
    pub span: Option<Span>,
    /// Its time is too far ahead to be believed, and has not moved the watermark.
    pub is_ahead: bool,
}

impl Clock {
    pub fn new(lateness_us: Option<i64>) -> Self {
        let (partitions, awaited, leaps, partition_leaps, next_sequence) = Default::default();
        let (greatest_us, watermark_us) = (i64::MIN, i64::MIN);
        Self {
            greatest_us,
            watermark_us,
            next_sequence,
            partitions,
            awaited,
            lateness_us,
            step_us: None,
            leaps,
            partition_leaps,
        }
    }

    /// The watermark that a greatest time stands for.
    #[inline]
    pub fn behind_us(&self, greatest_us: i64) -> Option<i64> {
        let watermark_us = greatest_us.saturating_sub(self.lateness_us?);
        Some(watermark_us.saturating_sub(self.step_us.map_or(0, |step_us| watermark_us.rem_euclid(step_us))))
    }

    /// What a document is judged against.
    #[inline]
    pub fn watermark_of_us(&self, partition: Option<u32>) -> i64 {
        let own_us = partition.and_then(|partition| self.behind_us(*self.partitions.get(&partition)?));
        own_us.map_or(self.watermark_us, |own_us| own_us.max(self.watermark_us))
    }

    /// The input's time has reached this.
    #[inline]
    pub fn reach(&mut self, time_us: i64) {
        self.greatest_us = self.greatest_us.max(time_us);
        if let Some(watermark_us) = self.behind_us(self.greatest_us).filter(|_| self.awaited.is_empty()) {
            self.watermark_us = self.watermark_us.max(watermark_us);
        }
    }

    /// Moves the watermark up to that of the slowest of the `awaited` partitions, or of those named before.
    pub fn await_partitions(&mut self, awaited: Option<Vec<u32>>) {
        awaited.into_iter().for_each(|awaited| self.awaited = awaited);
        let slowest_us = self.awaited.iter().map(|&partition| self.watermark_of_us(Some(partition))).min();
        self.watermark_us = slowest_us.unwrap_or(self.watermark_us);
        self.reach(i64::MIN);
    }

    /// Takes the next document, with the wall clock at `now_us`.
    #[inline]
    pub fn take(&mut self, candidate: &Candidate, partition: Option<u32>, now_us: i64) -> Verdict {
        let watermark_us = self.watermark_of_us(partition);
        let reached_us = match partition {
            None => self.leaps.take(candidate.time_us, self.greatest_us, now_us),
            Some(partition) => self.take_in_partition(candidate.time_us, partition, now_us),
        };
        self.reach(reached_us.unwrap_or(i64::MIN));
        let span = Span { start_us: candidate.span.start_us.max(watermark_us), ..candidate.span };
        Verdict { span: (span.end_us >= watermark_us).then_some(span), is_ahead: reached_us < Some(candidate.time_us) }
    }

    /// A partition's time is judged by its own progress, or if it has made none, by the input's.
    fn take_in_partition(&mut self, time_us: i64, partition: u32, now_us: i64) -> Option<i64> {
        let own_us = self.partitions.get(&partition).copied();
        let leaps = self.partition_leaps.entry(partition).or_default();
        let reached_us = leaps.take(time_us, own_us.unwrap_or(self.greatest_us), now_us)?;
        self.partitions.insert(partition, own_us.map_or(reached_us, |own_us| own_us.max(reached_us)));
        Some(reached_us)
    }

    /// Takes documents of no partition at once, unless any might be late, lose some of its span or be far ahead.
    pub fn take_whole(&mut self, batch: &BatchTimes, now_us: i64) -> bool {
        let is_on_time = batch.times.earliest_start_us >= self.watermark_us
            && self.lateness_us.is_none_or(|lateness_us| batch.lag_us <= lateness_us);
        let horizon_us = self.leaps.horizon_us(self.greatest_us, now_us);
        let is_believed = batch.times.greatest_us <= horizon_us
            || (batch.first_us <= horizon_us && batch.step_us <= self.leaps.longest_step_us());
        if is_on_time && is_believed {
            self.leaps.pass(batch.count);
            self.reach(batch.times.greatest_us);
        }
        is_on_time && is_believed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::filter::leaps::FAR_US;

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
                batch.iter().filter(|candidate| clock.take(candidate, None, 0).span == Some(candidate.span)).count();
            assert_eq!(whole.take_whole(&BatchTimes::of(batch.iter()), 0), unchanged == 5);
            if unchanged == 5 {
                assert_eq!(whole.watermark_us, clock.watermark_us);
                wholes += 1;
            }
        }
        assert!((50..500).contains(&wholes), "{wholes}");
    }

    #[test]
    fn no_cutting_into_batches_changes_which_times_are_believed() {
        for seed in 0..200 {
            let (mut random, mut base_us) = (fastrand::Rng::with_seed(seed), -3 * FAR_US);
            let (mut each, mut batched) = (Clock::new(Some(FAR_US)), Clock::new(Some(FAR_US)));
            for _ in 0..30 {
                let count = random.usize(..8);
                let draw = |_| {
                    base_us += if random.u8(..30) == 0 { 3 * FAR_US } else { random.i64(0..FAR_US / 2) };
                    let time_us = base_us + if random.u8(..20) == 0 { 1000 * FAR_US } else { 0 };
                    lasting(time_us, [time_us; 2])
                };
                let batch: Vec<_> = (0..count).map(draw).collect();
                batch.iter().for_each(|candidate| _ = each.take(candidate, None, 0));
                if !batched.take_whole(&BatchTimes::of(batch.iter()), 0) {
                    batch.iter().for_each(|candidate| _ = batched.take(candidate, None, 0));
                }
                assert_eq!(format!("{batched:?}"), format!("{each:?}"));
            }
        }
    }

    fn is_on_time(clock: &mut Clock, partition: u32, time_us: i64) -> bool {
        clock.take(&lasting(time_us, [time_us; 2]), Some(partition), 0).span.is_some()
    }

    #[test]
    fn the_watermark_waits_for_the_slowest_partition() {
        let mut clock = Clock::new(Some(0));
        clock.await_partitions(Some(vec![0, 1]));
        assert!(is_on_time(&mut clock, 0, 50) && is_on_time(&mut clock, 1, 20));
        assert!(!is_on_time(&mut clock, 0, 49));
        clock.await_partitions(None);
        assert_eq!(clock.watermark_us, 20);
    }

    #[test]
    fn one_partitions_jump_does_not_vouch_for_anothers_wild_date() {
        let (mut clock, far_us) = (Clock::new(Some(0)), 100 * FAR_US);
        clock.await_partitions(Some(vec![0, 1]));
        assert!((0..10).all(|step| is_on_time(&mut clock, 1, step) && is_on_time(&mut clock, 0, far_us)));
        assert!(!is_on_time(&mut clock, 0, 10));
        assert!(is_on_time(&mut clock, 1, far_us) && is_on_time(&mut clock, 1, 10));
        clock.await_partitions(None);
        assert_eq!(clock.watermark_us, 10);
    }
}
