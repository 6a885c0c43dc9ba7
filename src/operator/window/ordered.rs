//! Puts rows in order of time, then of position, and works out their `OVER` functions.

use super::Analytic;
use super::over::Over;
use super::sort::{Keys, Row, Sorter};
use super::top::Top;
use crate::document::equality::Case;
use crate::document::record::{self, Record};
use crate::document::time::UTC;
use crate::error::Result;
use crate::expr::{Frame, SortKey};
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Rows;
use crate::state::{Disk, Sorted, Store};
use jiff::tz::TimeZone;

/// The records of one time wait in pieces of at most about this size, so that a piece on disk need not come back.
const PIECE_BYTES: usize = 32 << 10;
/// Rows that need not be ranked together go on in batches of about this size.
const BATCH_BYTES: usize = 64 << 10;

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
    /// Of changing ranks, one analytic's number, and the greatest of its results that is wanted.
    #[serde(default)]
    pub greatest_rank: Option<(usize, i64)>,
}

impl<K> Ordering<K> {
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
            (false, _) if let Frame::RangeUs(range_us) = analytic.frame => range_us,
            (false, _) => None,
        };
        self.analytics.iter().try_fold(0, |most_us, it| Some(reach_us(it)?.max(most_us)))
    }

    /// When it writes its rows and what bounds its memory, in words. `None` is that nothing does.
    pub fn in_words(&self, has_lateness: bool) -> (&'static str, Option<String>) {
        let (written, memory) = match self.release {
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
        (written, limit.or(memory.map(String::from)))
    }

    pub(super) fn position_keys(&self) -> impl Iterator<Item = SortKey<usize>> {
        self.position.iter().map(|&key| SortKey { key, descends: false, nulls_first: false })
    }
}

#[derive(Debug)]
pub struct Ordered<'p> {
    ordering: &'p Ordering,
    /// Records, end to end, by their time and piece.
    pub(super) waiting: Sorted<2, Vec<u8>>,
    /// How many bytes of records have come, which says what piece the next is in.
    taken_bytes: usize,
    top: Option<Top>,
    pub(super) over: Over<'p>,
    /// This shard's share. One watermark can release any number of rows, so it watches its own size meanwhile.
    disk: Disk,
}

impl<'p> Ordered<'p> {
    pub fn new(ordering: &'p Ordering, disk: &Disk) -> Self {
        let over = Over::new(&ordering.analytics, ordering.case);
        let top = ordering.limit.map(|limit| {
            let rank = ordering.analytics.first();
            let by = rank.iter().flat_map(|rank| rank.order.iter().cloned()).chain(ordering.position_keys());
            Top::new(limit, by.collect(), rank.map_or(&crate::document::time::UTC, |rank| rank.aggregate.zone))
        });
        Self { ordering, waiting: Sorted::default(), taken_bytes: 0, top, over, disk: disk.clone() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.waiting.memory_bytes() + self.over.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.waiting.spill(disk);
        self.over.spill(disk);
    }

    pub fn take(&mut self, record: Record, rows: &mut impl Rows) -> Result<()> {
        if self.ordering.release == Release::AtOnce {
            return self.over.take(record, rows);
        }
        if self.top.as_ref().is_none_or(|top| top.admits(record)) {
            self.hold(record.span().start_us, record);
        }
        if let Some(mut top) = self.top.take_if(|top| top.is_due_for_sweep()) {
            self.sweep(&mut top, rows)?;
            self.top = Some(top);
        }
        Ok(())
    }

    /// Drops the waiting records that are past the limit. Those that tie stay in the order that they came.
    fn sweep(&mut self, top: &mut Top, rows: &impl Rows) -> Result<()> {
        let (mut sorter, mut turns) = (Sorter::new(top.keys(), &self.disk.share(2)), 0..);
        while let Some((_, piece)) = self.waiting.pop_first_if(|_| true) {
            record::all(&piece)
                .zip(&mut turns)
                .try_for_each(|((_, record), turn)| sorter.push(Row::timed(record, turn)))?;
            rows.check()?;
        }
        let (mut kept, mut last) = (0, None);
        sorter.finish(&mut |Row { record, .. }, _| {
            if kept < top.limit {
                self.hold(record.span().start_us, record);
                kept += 1;
                last = (kept == top.limit).then(|| record.bytes().to_vec());
                if self.disk.is_tight(self.waiting.memory_bytes()) {
                    self.waiting.spill(&self.disk);
                }
            }
            rows.check()
        })?;
        (top.held, top.last) = (kept, last);
        Ok(())
    }

    pub(super) fn hold(&mut self, time_us: i64, record: Record) {
        let key = [time_us, (self.taken_bytes / PIECE_BYTES) as i64];
        self.waiting.update(key, || Some(Vec::new()), |peers| peers.extend_from_slice(record.bytes()));
        self.taken_bytes += record.bytes().len();
        self.top.iter_mut().for_each(|top| top.held += 1);
    }

    /// Returns the watermark of its rows.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        let watermark_us = match self.ordering.release {
            _ if watermark_us == ENDED_US => ENDED_US,
            Release::ByWindow(size_us) => watermark_us.saturating_sub(watermark_us.rem_euclid(size_us)),
            Release::AtEnd => i64::MIN,
            _ => watermark_us,
        };
        while let Some(batch) = self.release(watermark_us, rows)? {
            let batch = if self.ordering.position.is_empty() { batch } else { self.by_position(batch)? };
            self.over.take_all(batch, &self.disk, rows)?;
        }
        self.over.expire(watermark_us);
        Ok(watermark_us)
    }

    /// The next records before `limit_us`, with all those of their times.
    fn release(&mut self, mut limit_us: i64, rows: &impl Rows) -> Result<Option<Store>> {
        let (mut batch, share) = (Store::default(), self.disk.share(4));
        while let Some(([time_us, _], piece)) = self.waiting.pop_first_if(|[time_us, _]| time_us < limit_us) {
            batch.push_with(|bytes| bytes.extend_from_slice(&piece));
            batch.spill_if_tight(&share);
            if batch.end() >= BATCH_BYTES && self.ordering.release <= Release::ByWatermark {
                limit_us = time_us + 1;
            }
            rows.check()?;
        }
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }

    fn by_position(&self, batch: Store) -> Result<Store> {
        let (by, share) = (Vec::from_iter(self.ordering.position_keys()), self.disk.share(4));
        let (mut sorter, mut offset) = (Sorter::new(Keys { by: &by, zone: &UTC }, &share), 0);
        while offset < batch.end() {
            let stored = batch.get(offset);
            share.check().and_then(|()| sorter.push(Row::timed(stored.record(), offset as u64)))?;
            offset += stored.record().bytes().len();
        }
        drop(batch);
        let mut sorted = Store::default();
        sorter.finish(&mut |row, _| {
            sorted.push(row.record);
            sorted.spill_if_tight(&share);
            Ok(())
        })?;
        Ok(sorted)
    }
}
