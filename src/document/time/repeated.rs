//! The hour that comes twice when the clocks go back: which pass a local time is in, going by the times before it.

use super::Instants;
use serde::{Deserialize, Serialize};

/// A step back by less than this is disorder, even with no `--lateness`.
const LEAST_DISORDER_US: i64 = 300_000_000;

/// An input's last few distinct times, each with how many documents in a row had it. The latest is last.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recent(Vec<(i64, u64)>);

/// Two are looked at. The third shows that the second's count is whole.
const KEPT: usize = 3;

impl Recent {
    pub fn push(&mut self, time_us: i64, documents: u64) {
        match self.0.last_mut() {
            Some(last) if last.0 == time_us => last.1 += documents,
            _ => {
                self.0.drain(..usize::from(self.0.len() == KEPT));
                self.0.push((time_us, documents));
            }
        }
    }

    /// Goes on with the times that came next.
    pub fn extend(&mut self, next: &Self) {
        next.0.iter().for_each(|&(time_us, documents)| self.push(time_us, documents));
    }

    /// The instant that keeps the input moving the way that it was.
    pub fn choose_us(&self, instants: Instants, lateness_us: Option<i64>) -> i64 {
        let Instants { earlier_us, later_us } = instants;
        let Some((&(last_us, documents), before)) = self.0.split_last() else { return earlier_us };
        let repeated_us = later_us - earlier_us;
        let disorder_us = lateness_us.unwrap_or(0).max(LEAST_DISORDER_US).min(repeated_us / 2 - 1);
        let (step_us, documents_before) = before.last().map_or((0, 0), |run| (last_us - run.0, run.1));
        // Hourly data spells both passes alike, so the second begins once the first has had its share of documents.
        let is_due = step_us.abs() == repeated_us && documents >= documents_before;
        if step_us >= -disorder_us {
            instants.first_since_us(if is_due { last_us + 1 } else { last_us - disorder_us })
        } else if later_us <= if is_due { last_us - 1 } else { last_us + disorder_us } {
            later_us
        } else {
            earlier_us
        }
    }
}
