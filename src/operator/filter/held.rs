//! Where the last duplicate is preferred, holds each record until no duplicate can stand in for it.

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
}

impl Spillable for Held {
    fn heap_bytes(&self) -> usize {
        self.record.len()
    }
}

/// By sequence, which is the order that they go on in.
#[derive(Debug, Default)]
pub struct HeldRecords(pub Sorted<1, Held>);

impl HeldRecords {
    pub fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.0.spill(disk);
    }

    pub fn hold(&mut self, sequence: u64, record: Record, until_us: i64, watermark_us: i64) {
        self.0.insert([sequence as i64], Held { record: record.bytes().into(), until_us, floor_us: watermark_us });
    }

    /// Has a duplicate stand in for the record of that sequence, if the watermark had not passed it.
    pub fn replace(&mut self, sequence: u64, duplicate: Record, watermark_us: i64) {
        let replace = |held: &mut Held| {
            if held.until_us >= watermark_us {
                held.record = duplicate.bytes().into();
                record::set_timing(&mut held.record, 0, duplicate.span(), sequence);
            }
        };
        self.0.update([sequence as i64], || None, replace);
    }

    /// The next records that can go on, end to end.
    pub fn release(&mut self, watermark_us: i64) -> Option<Vec<u8>> {
        let mut batch = Vec::new();
        while let Some(first) = self.0.first().filter(|_| batch.len() < BATCH_BYTES)
            && self.0.read(first, |held| held.until_us < watermark_us.max(i64::MIN + 1)) == Some(true)
        {
            batch.extend(self.0.remove(first)?.record);
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }

    /// No record that is held starts before this.
    pub fn floor_us(&self) -> Option<i64> {
        self.0.read(self.0.first()?, |held| held.floor_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::samples;

    #[test]
    fn a_duplicate_takes_the_place_of_the_first_until_the_watermark_passes() {
        let (bytes, mut held) = (samples::records([("a", 1), ("b", 2), ("a", 3), ("a", 4)]), HeldRecords::default());
        let records = record::list(&bytes);
        held.hold(0, records[0], 10, -5);
        held.hold(1, records[1], 5, -4);
        held.replace(0, records[2], 10);
        held.replace(0, records[3], 11);
        assert_eq!((held.release(10), held.floor_us()), (None, Some(-5)));
        let released = held.release(11).unwrap();
        let timing = |record: Record| (record.sequence(), record.span().start_us);
        assert_eq!(record::list(&released).into_iter().map(timing).collect::<Vec<_>>(), [(0, 3), (1, 2)]);
    }
}
