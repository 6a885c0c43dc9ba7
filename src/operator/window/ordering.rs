//! A step that puts rows in order, as planned.

use super::Analytic;
use crate::document::equality::Case;
use crate::expr::{Frame, SortKey};
use jiff::tz::TimeZone;

/// When a row's turn is known to have come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Release {
    /// Rows with no time are in order as they come.
    AtOnce,
    ByWatermark,
    /// When the watermark has passed its tumbling window, of this many microseconds.
    ByWindow(i64),
    AtEnd,
    /// Its rows are changes, and it writes changes to their ranks.
    AtEachChange,
}

/// A row's results are its analytics'. `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Ordering<K = usize> {
    /// What orders rows of one time, before the order in which they came.
    pub position: Vec<K>,
    pub analytics: Vec<Analytic<K>>,
    pub release: Release,
    pub case: Case,
    /// Only so many of the first rows are wanted. It is for a plain sort, whose one analytic, if any, has its keys.
    #[serde(default)]
    pub limit: Option<u64>,
    /// Of ranks with one partition and order, one analytic's number, and the greatest of its results that is wanted.
    #[serde(default)]
    pub greatest_rank: Option<(usize, i64)>,
}

impl<K> Ordering<K> {
    /// Whether its calls are `LEAD`s in time order. Each row then waits for a later one.
    pub fn leads(&self) -> bool {
        self.analytics.first().is_some_and(Analytic::leads)
    }

    /// Whether its calls are all ranks, with one partition and order.
    pub fn has_one_ranking(&self) -> bool
    where
        K: PartialEq,
    {
        self.analytics.iter().all(|call| call.aggregate.function.is_rank() && call.sorts_as(&self.analytics[0]))
    }

    pub fn map_slots(&self, zone: &'static TimeZone, mut slot: impl FnMut(&K) -> usize) -> Ordering {
        let Self { release, case, limit, greatest_rank, .. } = *self;
        let position = self.position.iter().map(&mut slot).collect();
        let analytics = self.analytics.iter().map(|call| call.map_slots(zone, &mut slot)).collect();
        Ordering { position, analytics, release, case, limit, greatest_rank }
    }
}

impl Ordering {
    /// How long before a row the rows that its results need can be, if there is a bound.
    pub fn reach_us(&self) -> Option<i64> {
        let reach_us = |analytic: &Analytic| match (analytic.sorts(), self.release) {
            (true, Release::ByWindow(size_us)) => Some(size_us - 1),
            (true, release) => (release == Release::ByWatermark).then_some(0),
            (false, _) if analytic.leads() => Some(0),
            (false, _) if let Frame::RangeUs(range_us) = analytic.frame => range_us,
            (false, _) => None,
        };
        self.analytics.iter().try_fold(0, |most_us, it| Some(reach_us(it)?.max(most_us)))
    }

    /// When it writes its rows and what bounds its memory, in words. `None` is that nothing does.
    pub fn in_words(&self, has_lateness: bool) -> (&'static str, Option<String>) {
        let (written, memory) = match self.release {
            _ if self.leads() && (has_lateness || self.release == Release::AtOnce) => {
                ("when the row that it looks ahead to has come", Some("holds the last rows of each partition"))
            }
            Release::AtOnce => ("at once", Some("bounded by each partition's frame")),
            Release::ByWatermark if has_lateness => {
                ("in time order, behind the watermark", Some("bounded by the lateness and each partition's frame"))
            }
            Release::ByWindow(_) if has_lateness => ("as each window closes", Some("holds the rows of open windows")),
            Release::ByWatermark | Release::ByWindow(_) => ("at the end of the input", None),
            Release::AtEnd => ("at the end of the input", Some("holds every row")),
            Release::AtEachChange => ("as changes, after each change", Some("holds the current rows")),
        };
        let limit = self.limit.map(|rows| format!("bounded by the limit: keeps the first {rows}"));
        let greatest = self.greatest_rank.filter(|_| self.release != Release::AtEachChange);
        let ranks = greatest.map(|(_, rank)| format!("keeps the first {rank} of each partition"));
        (written, limit.or(ranks).or(memory.map(String::from)))
    }

    pub(super) fn position_keys(&self) -> impl Iterator<Item = SortKey<usize>> {
        self.position.iter().map(|&key| SortKey { key, descends: false, nulls_first: false })
    }
}
