//! Works out the functions with `OVER` for rows that are in order, however many there are.

use super::keys::Keys;
use super::leads::Leads;
use super::rank::Ranking;
use super::slide::Slide;
use super::sort::{Row, Sorter};
use super::{Analytic, Results, Values, values};
use crate::document::equality::Case;
use crate::document::record::Record;
use crate::document::time::UTC;
use crate::document::{Members, pack};
use crate::error::Result;
use crate::expr::Frame;
use crate::operator::rows::{Order, Rows};
use crate::state::{Disk, Growth, Store};

#[derive(Debug)]
pub(super) struct Over<'p> {
    analytics: &'p [Analytic],
    case: Case,
    /// Whether rows of one time are in the order of their sequences.
    has_sequences: bool,
    /// If there are these, there are no other calls.
    pub leads: Option<Leads<'p>>,
    /// One for each analytic. It stays empty for one that sorts or leads.
    pub slides: Vec<Slide>,
    /// Of the slides, since they last went to disk.
    growth: Growth,
    results: Results,
}

/// A `RANGE` frame has all the rows of a time before it gives a result for any.
fn is_range(analytic: &Analytic) -> bool {
    matches!(analytic.frame, Frame::RangeUs(_))
}

impl<'p> Over<'p> {
    pub fn new(analytics: &'p [Analytic], case: Case, has_sequences: bool) -> Self {
        let leads = analytics.first().is_some_and(Analytic::leads).then(|| Leads::new(analytics, case));
        let slides = analytics.iter().map(|_| Slide::default()).collect();
        Self { analytics, case, has_sequences, leads, slides, growth: Growth::default(), results: Results::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.slides.iter().map(Slide::memory_bytes).chain(self.leads.iter().map(Leads::memory_bytes)).sum()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.slides.iter_mut().for_each(|slide| slide.spill(disk));
        self.leads.iter_mut().for_each(|leads| leads.spill(disk));
        self.growth = Growth::since(self.memory_bytes());
    }

    fn spill_if_tight(&mut self, disk: &Disk) {
        if self.growth.is_tight(disk, self.memory_bytes()) {
            self.spill(disk);
        }
    }

    pub fn expire(&mut self, watermark_us: i64) {
        self.slides.iter_mut().zip(self.analytics).for_each(|(slide, analytic)| slide.expire(analytic, watermark_us));
    }

    /// Packs a record's results, but for those that need a sort. If it `is_in_ranges`, those frames have it already.
    fn slide(&mut self, record: Record, is_in_ranges: bool, packed: &mut Vec<u8>) {
        packed.clear();
        if self.analytics.iter().all(Analytic::sorts) {
            return;
        }
        let (values, time_us) = (values(record), record.span().start_us);
        for (analytic, slide) in self.analytics.iter().zip(&mut self.slides).filter(|entry| !entry.0.sorts()) {
            let number = match is_in_ranges && is_range(analytic) {
                true => slide.find(analytic, self.case, &values),
                false => slide.add(analytic, self.case, time_us, &values),
            };
            pack(packed, b"", slide.result(analytic, number, &values).value());
        }
    }

    /// Adds the records of one time, from `offset` on, to the `RANGE` frames. Returns where they end.
    fn add_to_ranges(&mut self, batch: &Store, mut offset: usize, time_us: i64, disk: &Disk) -> usize {
        while let Some(peer) = (offset < batch.end()).then(|| batch.get(offset))
            && peer.record().span().start_us == time_us
            && disk.check().is_ok()
        {
            for (analytic, slide) in self.analytics.iter().zip(&mut self.slides).filter(|entry| is_range(entry.0)) {
                slide.add(analytic, self.case, time_us, &values(peer.record()));
            }
            self.spill_if_tight(disk);
            offset += peer.record().bytes().len();
        }
        offset
    }

    /// `packed` has the results of the slides, and then those of the sorts, last first.
    pub fn write(&mut self, record: Record, packed: &[u8], order: Order, rows: &mut impl Rows) -> Result<()> {
        let all: Values = Members(packed).map(|member| member.1).collect();
        let mut all = all.into_iter();
        self.results.start(None);
        for analytic in self.analytics {
            let result = if analytic.sorts() { all.next_back() } else { all.next() };
            result.into_iter().for_each(|result| self.results.add(result));
        }
        rows.set_order(order);
        rows.row([Some(record), Some(self.results.finish())])
    }

    /// For a record that has no time, and so neither peers nor ranks.
    pub fn take(&mut self, record: Record, rows: &mut impl Rows) -> Result<()> {
        if let Some(leads) = &mut self.leads {
            return leads.take(record, [0, 0, record.sequence() as i64], rows);
        }
        let mut packed = Vec::new();
        self.slide(record, false, &mut packed);
        self.write(record, &packed, [0, 0, record.sequence() as i64], rows)
    }

    /// `batch` is in time order. It has every record of its times, and of any partition that is sorted.
    pub fn take_all(&mut self, batch: Store, disk: &Disk, rows: &mut impl Rows) -> Result<()> {
        let (case, share, has_ranges) = (self.case, disk.share(4), self.analytics.iter().any(is_range));
        let sorted = Vec::from_iter(self.analytics.iter().rev().filter(|analytic| analytic.sorts()));
        let (alike, has_sequences) = (sorted.chunk_by(|a, b| a.sorts_as(b)), self.has_sequences);
        let mut rankings = alike.map(|calls| Ranking::new(calls, case, has_sequences, &share));
        let (mut ranking, mut offset, mut in_ranges, mut packed) = (rankings.next(), 0, 0, Vec::new());
        let (mut first_us, mut last_us) = (i64::MAX, i64::MAX);
        while offset < batch.end() {
            let stored = batch.get(offset);
            disk.check().and_then(|()| rows.check())?;
            let (record, time_us) = (stored.record(), stored.record().span().start_us);
            (first_us, last_us) = (first_us.min(time_us), time_us);
            let next = offset + record.bytes().len();
            let has_peer = || next < batch.end() && batch.get(next).record().span().start_us == time_us;
            if has_ranges && offset >= in_ranges && has_peer() {
                in_ranges = self.add_to_ranges(&batch, offset, time_us, disk);
            }
            let order = [time_us, 0, record.sequence() as i64];
            if let Some(leads) = &mut self.leads {
                leads.take(record, order, rows)?;
            } else {
                self.slide(record, offset < in_ranges, &mut packed);
                match &mut ranking {
                    Some(it) => it.push(Row { group: [0; 2], turn: offset as u64, record, values: &packed })?,
                    None => self.write(record, &packed, order, rows)?,
                }
            }
            self.spill_if_tight(disk);
            offset = next;
        }
        drop(batch);
        let Some(mut ranking) = ranking else { return Ok(()) };
        for mut next in rankings {
            ranking.finish(|row, _| rows.check().and_then(|()| next.push(row)))?;
            ranking = next;
        }
        // A plain sort is of rows with no time, so it is in its order already.
        if first_us == last_us && ranking.gives_leaving_order() {
            return ranking.finish(|row, order| self.write(row.record, row.values, order, rows));
        }
        let (mut leaving, by_rank) = (Sorter::new(Keys { by: &[], zone: &UTC }, &share), ranking.leaves_by_rank());
        ranking.finish(|row, [time_us, place, last]| {
            let turn = if by_rank { row.turn } else { last as u64 };
            rows.check().and_then(|()| leaving.push(Row { group: [time_us, place], turn, ..row }))
        })?;
        leaving.finish(&mut |Row { group: [time_us, place], turn, record, values }, _| {
            self.write(record, values, [time_us, place, if by_rank { record.sequence() } else { turn } as i64], rows)
        })
    }
}
