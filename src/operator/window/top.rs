//! Keeps a sort under a `LIMIT` to the rows that may yet be among its first.

use super::keys::Keys;
use super::sort::Row;
use crate::document::record::Record;
use crate::expr::SortKey;
use jiff::tz::TimeZone;

/// So that a small limit does not cause a sort every few rows.
const SPARE_ROWS: u64 = 16;

#[derive(Debug)]
pub(super) struct Top {
    pub limit: u64,
    /// The sort's keys, and then the position.
    by: Vec<SortKey<usize>>,
    zone: &'static TimeZone,
    /// No fewer than are waiting.
    pub held: u64,
    /// The record that was at the limit when they were last sorted. Any later one must beat it.
    pub last: Option<Vec<u8>>,
}

impl Top {
    pub fn new(limit: u64, by: Vec<SortKey<usize>>, zone: &'static TimeZone) -> Self {
        Self { limit, by, zone, held: 0, last: None }
    }

    pub fn keys(&self) -> Keys<'_> {
        Keys { by: &self.by, zone: self.zone }
    }

    pub fn admits(&self, record: Record) -> bool {
        let beats = |last| self.keys().compare_rows(Row::timed(record, 0), Row::timed(Record::whole(last), 0)).is_lt();
        self.last.as_deref().is_none_or(beats)
    }

    /// Sorting only once the rows have doubled spreads its cost over them.
    pub fn is_due_for_sweep(&self) -> bool {
        self.held > self.limit.saturating_mul(2).saturating_add(SPARE_ROWS)
    }
}
