//! Records, end to end in one buffer. A record is known by its offset until the next sweep.

use crate::document::record::{self, RETIRED, Record};

#[derive(Debug, Default)]
pub struct Store {
    pub bytes: Vec<u8>,
    /// How much the last sweep kept.
    kept_bytes: usize,
}

impl Store {
    #[inline]
    pub fn push(&mut self, record: Record) -> usize {
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(record.bytes());
        offset
    }

    #[inline(always)]
    pub fn get(&self, offset: usize) -> Record<'_> {
        Record::at(&self.bytes, offset)
    }

    /// The records that are not retired, with their offsets.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Record<'_>)> {
        record::all(&self.bytes).filter(|entry| !entry.1.has(RETIRED))
    }

    /// Sweeping only after the store has doubled makes it a constant cost per record.
    pub fn is_due_for_sweep(&self) -> bool {
        self.bytes.len() > 2 * self.kept_bytes + 4096
    }

    /// Drops the retired records and those that `keep` refuses. Returns whether any offset changed.
    pub fn sweep(&mut self, keep: impl Fn(Record) -> bool) -> bool {
        let (mut from, mut to) = (0, 0);
        while from < self.bytes.len() {
            let record = self.get(from);
            let length = record.bytes().len();
            if !record.has(RETIRED) && keep(record) {
                if from != to {
                    self.bytes.copy_within(from..from + length, to);
                }
                to += length;
            }
            from += length;
        }
        self.bytes.truncate(to);
        self.kept_bytes = to;
        if self.bytes.capacity() > 8 * to.max(1 << 20) {
            self.bytes.shrink_to(2 * to);
        }
        from != to
    }
}
