//! A document's times, and the range and disorder of many.

use crate::document::time::Span;
use serde::{Deserialize, Serialize};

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
