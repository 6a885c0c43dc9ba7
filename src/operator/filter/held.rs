//! Where the last duplicate is preferred, holds each record until no duplicate can stand in for it.

use super::leaps::FAR_US;
use crate::document::record::{self, Record};
use crate::state::{Disk, Sorted, Spillable};
use serde::{Deserialize, Serialize};

/// Records are released in batches of about this size, so that a backlog on disk is never in memory at once.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    #[serde(with = "serde_bytes")]
    pub record: Vec<u8>,
    /// Once the watermark is past this, nothing can stand in for it.
    pub until_us: i64,
    /// The watermark when it came. Nothing behind it in the queue starts earlier.
    pub floor_us: i64,
    /// No duplicate with an earlier time stands in for it.
    #[serde(default)]
    pub newest_us: Option<i64>,
    /// Its time is too far ahead to be believed.
    #[serde(default)]
    pub is_ahead: bool,
}

impl Spillable for Held {
    fn heap_bytes(&self) -> usize {
        self.record.len()
    }
}

/// By sequence, which is the order that they go on in.
#[derive(Debug, Default)]
pub struct HeldRecords {
    pub records: Sorted<1, Held>,
    /// The last one is known not to be far ahead.
    is_last_believed: bool,
}

impl HeldRecords {
    pub fn memory_bytes(&self) -> usize {
        self.records.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.records.spill(disk);
    }

    pub fn hold(&mut self, sequence: u64, held: Held) {
        // One that nothing can stand in for says nothing of how long the others should wait.
        let is_believed = !held.is_ahead && held.until_us > i64::MIN;
        if is_believed && !self.is_last_believed {
            self.hasten_wild_records(held.until_us);
        }
        self.is_last_believed = is_believed;
        self.records.insert([sequence as i64], held);
    }

    /// The watermark may never reach a wild date, and all that come after would wait behind it. So the last records, if
    /// they have turned out to be such, go on with the next.
    fn hasten_wild_records(&mut self, until_us: i64) {
        let is_ahead =
            |&key: &[i64; 1]| self.records.read(key, |held| held.is_ahead || held.until_us == i64::MIN) == Some(true);
        let run: Vec<_> = self.records.downwards([i64::MIN]..=[i64::MAX]).take_while(is_ahead).collect();
        for key in run {
            let hasten = |held: &mut Held| {
                held.until_us = if held.until_us > until_us.saturating_add(FAR_US) { until_us } else { held.until_us }
            };
            self.records.update(key, || None, hasten);
        }
    }

    /// Has a duplicate stand in for the record of that sequence, if the watermark had not passed it.
    pub fn replace(&mut self, sequence: u64, duplicate: Record, time_us: i64, watermark_us: i64) {
        let replace = |held: &mut Held| {
            if held.until_us >= watermark_us && held.newest_us <= Some(time_us) {
                (held.record, held.newest_us) = (duplicate.bytes().into(), held.newest_us.and(Some(time_us)));
                record::set_timing(&mut held.record, 0, duplicate.span(), sequence);
            }
        };
        self.records.update([sequence as i64], || None, replace);
    }

    /// The next records that can go on, end to end.
    pub fn release(&mut self, watermark_us: i64) -> Option<Vec<u8>> {
        let mut batch = Vec::new();
        while let Some(first) = self.records.first().filter(|_| batch.len() < BATCH_BYTES)
            && self.records.read(first, |held| held.until_us < watermark_us.max(i64::MIN + 1)) == Some(true)
        {
            batch.extend(self.records.remove(first)?.record);
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }

    /// No record that is held starts before this.
    pub fn floor_us(&self) -> Option<i64> {
        self.records.read(self.records.first()?, |held| held.floor_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::samples;

    fn until(record: Record, until_us: i64) -> Held {
        Held { record: record.bytes().into(), until_us, floor_us: 0, newest_us: None, is_ahead: false }
    }

    #[test]
    fn a_wild_date_holds_up_no_later_record() {
        let (bytes, mut held) = (samples::records([("a", 9 * FAR_US), ("b", 2)]), HeldRecords::default());
        let records = record::list(&bytes);
        held.hold(0, Held { is_ahead: true, ..until(records[0], 9 * FAR_US) });
        held.hold(1, until(records[1], 5));
        assert_eq!((held.release(5), held.release(6)), (None, Some(bytes.clone())));
    }

    #[test]
    fn a_duplicate_takes_the_place_of_the_first_until_the_watermark_passes() {
        let (bytes, mut held) = (samples::records([("a", 1), ("b", 2), ("a", 3), ("a", 4)]), HeldRecords::default());
        let records = record::list(&bytes);
        held.hold(0, Held { floor_us: -5, ..until(records[0], 10) });
        held.hold(1, until(records[1], 5));
        held.replace(0, records[2], 3, 10);
        held.replace(0, records[3], 4, 11);
        assert_eq!((held.release(10), held.floor_us()), (None, Some(-5)));
        let released = held.release(11).unwrap();
        let timing = |record: Record| (record.sequence(), record.span().start_us);
        assert_eq!(record::list(&released).into_iter().map(timing).collect::<Vec<_>>(), [(0, 3), (1, 2)]);
    }
}
