//! Puts rows in order of time, then of position, and works out their `OVER` functions.

use super::keys::Keys;
use super::leaders::{Contest, Leaders};
use super::ordering::{Ordering, Release};
use super::over::Over;
use super::sort::{Row, Sorter};
use super::top::Top;
use crate::document::record::{self, Record};
use crate::document::time::UTC;
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Rows;
use crate::state::{Disk, Sorted, Store};

/// The records of one time wait in pieces of at most about this size, so that a piece on disk need not come back.
const PIECE_BYTES: usize = 32 << 10;
/// Rows that need not be ranked together go on in batches of about this size.
const BATCH_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Ordered<'p> {
    ordering: &'p Ordering,
    /// Records, end to end, by their time and piece.
    pub(super) waiting: Sorted<2, Vec<u8>>,
    /// How many bytes of records have come, which says what piece the next is in.
    taken_bytes: usize,
    top: Option<Top>,
    /// If there are these, records wait there, unless a partition has too many.
    pub(super) leaders: Option<Leaders<'p>>,
    pub(super) over: Over<'p>,
    /// This shard's share. One watermark can release any number of rows, so it watches its own size meanwhile.
    disk: Disk,
}

impl<'p> Ordered<'p> {
    pub fn new(ordering: &'p Ordering, disk: &Disk) -> Self {
        let over = Over::new(&ordering.analytics, ordering.case, ordering.position.is_empty());
        let leaders = ordering.greatest_rank.and_then(|(call, greatest)| {
            let (calls, position, case) = (&ordering.analytics, ordering.position_keys().collect(), ordering.case);
            Some(Leaders::new(Contest { calls, bounded: calls.get(call)?, greatest: greatest.max(1), position, case }))
        });
        let top = ordering.limit.map(|limit| {
            let rank = ordering.analytics.first();
            let by = rank.iter().flat_map(|rank| rank.order.iter().cloned()).chain(ordering.position_keys());
            Top::new(limit, by.collect(), rank.map_or(&crate::document::time::UTC, |rank| rank.aggregate.zone))
        });
        Self { ordering, waiting: Sorted::default(), taken_bytes: 0, top, leaders, over, disk: disk.clone() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.waiting.memory_bytes() + self.over.memory_bytes() + self.leaders.as_ref().map_or(0, Leaders::memory_bytes)
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.waiting.spill(disk);
        self.over.spill(disk);
        self.leaders.iter_mut().for_each(|leaders| leaders.spill(disk));
    }

    pub fn take_all(&mut self, records: &[Record], rows: &mut impl Rows) -> Result<()> {
        if self.ordering.release != Release::AtOnce && self.top.is_none() {
            self.admit(records, |record| record.span().start_us);
            return Ok(());
        }
        records.iter().try_for_each(|&record| self.take(record, rows))
    }

    fn take(&mut self, record: Record, rows: &mut impl Rows) -> Result<()> {
        if self.ordering.release == Release::AtOnce {
            return self.over.take(record, rows);
        }
        if self.top.as_ref().is_none_or(|top| top.admits(record)) {
            self.admit(&[record], |record| record.span().start_us);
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
                self.spill_waiting_if_tight();
            }
            rows.check()
        })?;
        (top.held, top.last) = (kept, last);
        Ok(())
    }

    pub(super) fn admit(&mut self, records: &[Record], time_us: impl Fn(Record) -> i64) {
        let Some(leaders) = &mut self.leaders else {
            return records.iter().for_each(|&record| self.hold(time_us(record), record));
        };
        let pane_us = |record: Record| match (self.ordering.release, time_us(record)) {
            (Release::ByWindow(size_us), time_us) => time_us.saturating_sub(time_us.rem_euclid(size_us)),
            (Release::AtEnd, _) => 0,
            (_, time_us) => time_us,
        };
        let overflow = leaders.take(records, pane_us, &self.disk);
        overflow.iter().map(|record| Record::whole(record)).for_each(|it| self.hold(it.span().start_us, it));
        if !overflow.is_empty() {
            self.spill_waiting_if_tight();
        }
    }

    fn spill_waiting_if_tight(&mut self) {
        if self.disk.is_tight(self.waiting.memory_bytes()) {
            self.waiting.spill(&self.disk);
        }
    }

    /// Writes the leaders before `limit_us`. If some of their rivals wait with the other records, they join those.
    fn release_leaders(&mut self, leaders: &mut Leaders, limit_us: i64, rows: &mut impl Rows) -> Result<()> {
        if self.waiting.first().is_some_and(|[time_us, _]| time_us < limit_us) {
            leaders.try_each(limit_us, |record| {
                self.hold(record.span().start_us, record);
                self.spill_waiting_if_tight();
                rows.check()
            })?;
            leaders.forget_before(limit_us);
        }
        leaders.release(
            limit_us,
            &self.disk.share(2),
            rows,
            |Row { group: [time_us, rank], turn, record, values }, rows| {
                self.over.write(record, values, [time_us, rank, turn as i64], rows)
            },
        )
    }

    fn hold(&mut self, time_us: i64, record: Record) {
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
        if let Some(mut leaders) = self.leaders.take() {
            let released = self.release_leaders(&mut leaders, watermark_us, rows);
            self.leaders = Some(leaders);
            released?;
        }
        while let Some(batch) = self.release(watermark_us, rows)? {
            let batch = if self.ordering.position.is_empty() && self.leaders.is_none() {
                batch
            } else {
                self.by_position(batch)?
            };
            self.over.take_all(batch, &self.disk, rows)?;
        }
        self.over.expire(watermark_us);
        match &mut self.over.leads {
            Some(leads) if watermark_us == ENDED_US => leads.end(&self.disk.share(2), rows).map(|()| ENDED_US),
            Some(leads) => Ok(leads.earliest_us().map_or(watermark_us, |earliest_us| earliest_us.min(watermark_us))),
            None => Ok(watermark_us),
        }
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
            // Leaders do not wait in the order that they came.
            let turn = if self.leaders.is_some() { stored.record().sequence() } else { offset as u64 };
            share.check().and_then(|()| sorter.push(Row::timed(stored.record(), turn)))?;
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
