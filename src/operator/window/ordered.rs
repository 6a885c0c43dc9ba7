//! Puts rows in order of time, then of position, and works out their `OVER` functions.

use super::slide::Slide;
use super::{Analytic, Results, rank};
use crate::document::Datum;
use crate::document::equality::Case;
use crate::document::order::Rank;
use crate::document::record::{self, Record};
use crate::document::time::UTC;
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Rows;
use crate::state::{Disk, Sorted};

/// When a row's turn is known to have come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Release {
    /// Rows with no time are in order as they come.
    AtOnce,
    ByWatermark,
    /// When the watermark has passed its tumbling window, of this many microseconds.
    ByWindow(i64),
    AtEnd,
}

/// A row's results are its analytics'. `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Ordering<K = usize> {
    /// What orders rows of one time, before the order in which they came.
    pub position: Vec<K>,
    pub analytics: Vec<Analytic<K>>,
    pub release: Release,
    pub case: Case,
}

#[derive(Debug)]
pub struct Ordered<'p> {
    ordering: &'p Ordering,
    /// The records of each time, end to end.
    pub(super) waiting: Sorted<1, Vec<u8>>,
    /// One for each analytic; a rank's stays empty.
    pub(super) slides: Vec<Slide>,
    results: Results,
}

impl<'p> Ordered<'p> {
    pub fn new(ordering: &'p Ordering) -> Self {
        let slides = ordering.analytics.iter().map(|_| Slide::default()).collect();
        Self { ordering, waiting: Sorted::default(), slides, results: Results::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.waiting.memory_bytes() + self.slides.iter().map(Slide::memory_bytes).sum::<usize>()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.waiting.spill(disk);
        self.slides.iter_mut().for_each(|slide| slide.spill(disk));
    }

    pub fn take(&mut self, record: Record, rows: &mut impl Rows) -> Result<()> {
        if self.ordering.release == Release::AtOnce {
            return self.write(vec![record], rows);
        }
        self.waiting.update(
            [record.span().start_us],
            || Some(Vec::new()),
            |peers| peers.extend_from_slice(record.bytes()),
        );
        Ok(())
    }

    /// Returns the watermark of its rows.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        const BATCH_BYTES: usize = 64 << 10;
        let is_one_batch = self.ordering.release > Release::ByWatermark;
        let watermark_us = match self.ordering.release {
            _ if watermark_us == ENDED_US => ENDED_US,
            Release::ByWindow(size_us) => watermark_us.saturating_sub(watermark_us.rem_euclid(size_us)),
            Release::AtEnd => i64::MIN,
            _ => watermark_us,
        };
        let mut batch = Vec::new();
        loop {
            while (is_one_batch || batch.len() < BATCH_BYTES)
                && let Some((_, peers)) = self.waiting.pop_first_if(|[time_us]| time_us < watermark_us)
            {
                batch.extend_from_slice(&peers);
            }
            if batch.is_empty() {
                break;
            }

            self.write(record::all(&batch).map(|entry| entry.1).collect(), rows)?;
            batch.clear();
        }
        let slides = self.slides.iter_mut().zip(&self.ordering.analytics);
        slides.for_each(|(slide, analytic)| slide.expire(analytic, watermark_us));
        Ok(watermark_us)
    }

    /// `batch` is in time order, and has every record of its times.
    fn write(&mut self, mut batch: Vec<Record>, rows: &mut impl Rows) -> Result<()> {
        let Ordering { position, analytics, case, .. } = self.ordering;
        let is_peer = |a: &Record, b: &Record| a.span().start_us == b.span().start_us;
        for peers in batch.chunk_by_mut(is_peer).filter(|_| !position.is_empty()) {
            peers.sort_by(|a, b| {
                let mut orders = position
                    .iter()
                    .map(|&slot| Rank::of(a.slot(slot), &UTC).sort(&Rank::of(b.slot(slot), &UTC), false));
                orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
            });
        }
        let mut turns: Vec<usize> = (0..batch.len()).collect();
        let (mut columns, mut deciding_ranks) = (Vec::<Vec<Datum>>::new(), None);
        // The last sort decides, so rows of one time leave in the order of the first rank.
        for (analytic, slide) in analytics.iter().zip(&mut self.slides).rev() {
            let mut column = Vec::with_capacity(batch.len());
            if analytic.aggregate.function.is_rank() {
                let ranks = rank::ranks(analytic, *case, &batch);
                turns.sort_unstable_by_key(|&turn| (batch[turn].span().start_us, ranks[turn], turn));
                column.extend(ranks.iter().copied().map(Datum::int));
                deciding_ranks = Some(ranks);
            } else {
                batch.chunk_by(is_peer).for_each(|peers| slide.take(analytic, *case, peers, &mut column));
            }
            columns.insert(0, column);
        }
        turns.into_iter().try_for_each(|turn| {
            let (record, rank) = (batch[turn], deciding_ranks.as_ref().map_or(0, |ranks| ranks[turn]));
            let [time_us, rank] =
                if self.ordering.release == Release::AtOnce { [0, 0] } else { [record.span().start_us, rank] };
            rows.set_order([time_us, rank, record.sequence() as i64]);
            self.results.start(None);
            columns.iter().for_each(|column| self.results.add(column[turn].value()));
            rows.row([Some(batch[turn]), Some(self.results.finish())])
        })
    }
}
