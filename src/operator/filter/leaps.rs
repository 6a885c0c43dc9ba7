//! Tells a wild date from a stream that really jumps ahead.
//!
//! A time far past both the clock and the stream's progress is not believed until a run of such times has come, with no
//! ordinary one among them. Waiting only delays the watermark, while believing a wild date would make all the rest late.

use serde::{Deserialize, Serialize};

/// A time is far ahead if it leads by more than this.
pub const FAR_US: i64 = 10 * 60 * 1_000_000;
/// A run must be a hundredth of the documents so far, within these bounds.
const RUN_LENGTHS: [u64; 2] = [10, 1000];

/// What one input, or one of its partitions, has shown of jumping ahead.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Leaps {
    documents: u64,
    /// The times of the present run.
    run_us: Vec<i64>,
    /// How long a step the last run showed to be usual, as a day is in a daily forecast.
    stride_us: i64,
}

impl Leaps {
    /// The longest step that is believed at once.
    pub fn longest_step_us(&self) -> i64 {
        self.stride_us.max(FAR_US)
    }

    /// The latest time that is believed at once.
    #[inline]
    pub fn horizon_us(&self, progress_us: i64, now_us: i64) -> i64 {
        progress_us.saturating_add(self.longest_step_us()).max(now_us.saturating_add(FAR_US))
    }

    /// Takes documents that are within the horizon.
    #[inline]
    pub fn pass(&mut self, documents: usize) {
        self.documents += documents as u64;
        if documents > 0 {
            self.run_us.clear();
        }
    }

    /// Takes the next time, and returns the time that the stream is then believed to have reached, if any.
    #[inline]
    pub fn take(&mut self, time_us: i64, progress_us: i64, now_us: i64) -> Option<i64> {
        if time_us <= self.horizon_us(progress_us, now_us) {
            self.pass(1);
            return Some(time_us);
        }
        self.run_us.push(time_us);
        (self.run_us.len() as u64 >= (self.documents / 100).clamp(RUN_LENGTHS[0], RUN_LENGTHS[1]))
            .then(|| self.believe_run())
    }

    /// The run may have wild dates of its own. So its earlier half is believed, and what follows on from that.
    #[cold]
    fn believe_run(&mut self) -> i64 {
        let mut run_us = std::mem::take(&mut self.run_us);
        run_us.sort_unstable();
        let (earlier, later) = run_us.split_at(run_us.len() / 2);
        let middle_us = earlier[earlier.len() - 1];
        (self.documents, self.stride_us) = (self.documents + run_us.len() as u64, middle_us - earlier[0]);
        let step = |reached_us: i64, &time_us: &i64| match time_us - reached_us <= self.longest_step_us() {
            true => time_us,
            false => reached_us,
        };
        later.iter().fold(middle_us, step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY_US: i64 = 86_400_000_000;

    /// The day that is believed after these, when the clock is at day 0.
    fn progress(days: impl IntoIterator<Item = i64>) -> Option<i64> {
        let mut leaps = Leaps::default();
        let take = |progress: Option<i64>, day| progress.max(leaps.take(day * DAY_US, progress.unwrap_or(i64::MIN), 0));
        days.into_iter().fold(None, take).map(|time_us| time_us / DAY_US)
    }

    #[test]
    fn a_few_wild_dates_are_never_believed() {
        assert_eq!(progress([900; 9]), None);
        assert_eq!(progress([[900; 9], [-5; 9], [900; 9]].concat()), Some(-5));
        assert_eq!(progress([vec![-5; 5000], vec![900; 49]].concat()), Some(-5));
    }

    #[test]
    fn a_jump_to_the_clock_is_believed_at_once_and_one_past_it_after_a_run() {
        assert_eq!(progress([-900, 0]), Some(0));
        assert_eq!(progress([vec![-5], vec![900; 10]].concat()), Some(900));
    }

    #[test]
    fn a_forecast_is_followed_step_by_step_but_not_to_its_wild_dates() {
        assert_eq!(progress(100..113), Some(112));
        assert_eq!(progress([9000, 9000, 9001].into_iter().chain(100..113).chain([9000])), Some(112));
    }
}
