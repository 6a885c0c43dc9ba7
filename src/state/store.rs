//! Records, end to end. A record is known by its offset until the next sweep. The oldest may be in a file.

use super::snapshot::{CHUNK_BYTES, Convert, Reader, SHARED_BYTES, Writer};
use super::{Disk, LargeRecords, make_room};
use crate::document::record::{self, RETIRED, Record};
use crate::document::word;
use crate::error::Result;
use crate::files::{read_at, write_at};
use std::fs::File;
use std::sync::Arc;

/// Most records are read in one call of this size.
const USUAL_BYTES: usize = 1024;
/// Only a record's flags and timing ever change, and they lie within this.
const HEAD_BYTES: usize = 40;

/// A record in memory, or a copy of one on disk.
pub enum Stored<'s> {
    Resident(&'s [u8]),
    Copied(Arc<Vec<u8>>),
}

impl Stored<'_> {
    pub fn copy(record: Record) -> Self {
        Self::Copied(Arc::new(record.bytes().into()))
    }

    #[inline(always)]
    pub fn record(&self) -> Record<'_> {
        Record::whole(match self {
            Self::Resident(bytes) => bytes,
            Self::Copied(bytes) => bytes,
        })
    }
}

#[derive(Debug, Default)]
pub struct Store {
    /// The records from `cold_bytes` on.
    hot: Vec<u8>,
    cold_bytes: usize,
    cold: Option<(File, Disk)>,
    large: LargeRecords,
    /// How much the last sweep kept.
    kept_bytes: usize,
}

impl Store {
    pub fn memory_bytes(&self) -> usize {
        self.hot.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.end() == 0
    }

    /// The offset of the next record.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.cold_bytes + self.hot.len()
    }

    /// All its records, if none is on disk.
    #[inline(always)]
    pub fn resident(&self) -> Option<&[u8]> {
        (self.cold_bytes == 0).then_some(&self.hot)
    }

    /// The records of a store that never spills.
    pub fn resident_records(&self) -> impl Iterator<Item = Record<'_>> {
        record::all(&self.hot).map(|entry| entry.1)
    }

    pub fn disk(&self) -> Option<&Disk> {
        self.cold.as_ref().map(|cold| &cold.1)
    }

    #[inline]
    pub fn push(&mut self, record: Record) -> usize {
        self.push_with(|bytes| bytes.extend_from_slice(record.bytes()))
    }

    /// `write` appends whole records.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let offset = self.end();
        make_room(&mut self.hot, USUAL_BYTES);
        write(&mut self.hot);
        offset
    }

    #[inline(always)]
    pub fn get(&self, offset: usize) -> Stored<'_> {
        match offset.checked_sub(self.cold_bytes) {
            Some(at) => Stored::Resident(Record::at(&self.hot, at).bytes()),
            None => Stored::Copied(self.get_cold(offset)),
        }
    }

    #[cold]
    fn get_cold(&self, offset: usize) -> Arc<Vec<u8>> {
        self.large.get(offset as u64).unwrap_or_else(|| {
            let bytes = self.read_record(offset);
            self.large.offer(offset as u64, &bytes, self.disk().map_or(0, Disk::budget_bytes) / 4);
            Arc::new(bytes)
        })
    }

    #[inline(always)]
    pub fn has(&self, offset: usize, flags: u8) -> bool {
        self.get(offset).record().has(flags)
    }

    fn read(&self, offset: usize, length: usize) -> Option<Vec<u8>> {
        let (file, disk) = self.cold.as_ref().filter(|cold| cold.1.check().is_ok())?;
        let mut bytes = vec![0; length.min(self.cold_bytes - offset)];
        disk.attempt(read_at(file, offset as u64, &mut bytes)).map(|()| bytes)
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Option<()> {
        self.cold.as_ref().and_then(|(file, disk)| disk.attempt(write_at(file, offset as u64, bytes)))
    }

    /// The whole records among the next `length` bytes on disk; one at least.
    fn read_records(&self, offset: usize, length: usize) -> Option<Vec<u8>> {
        let (mut bytes, mut end) = (self.read(offset, length)?, 0);
        while let Some(next) = bytes.get(end..end + 8).map(|head| end + word(head, 0) as u32 as usize) {
            match next <= bytes.len() {
                true => end = next,
                false if end == 0 => return self.read(offset, next),
                false => break,
            }
        }
        bytes.truncate(end);
        Some(bytes)
    }

    /// If the disk fails, a retired record stands in.
    #[cold]
    fn read_record(&self, offset: usize) -> Vec<u8> {
        let mut bytes = self.read_records(offset, USUAL_BYTES).unwrap_or_else(record::retired);
        bytes.truncate(Record::at(&bytes, 0).bytes().len());
        bytes
    }

    /// Changes a record's flags or timing.
    #[inline(always)]
    pub fn edit(&mut self, offset: usize, change: impl FnOnce(&mut [u8])) {
        match offset.checked_sub(self.cold_bytes) {
            Some(at) => change(&mut self.hot[at..]),
            None => {
                let mut bytes = self.read_record(offset);
                change(&mut bytes);
                self.large.forget(offset as u64);
                self.write(offset, &bytes[..bytes.len().min(HEAD_BYTES)]);
            }
        }
    }

    #[inline(always)]
    pub fn mark(&mut self, offset: usize, flags: u8) {
        self.edit(offset, |bytes| record::mark(bytes, 0, flags));
    }

    /// Shows the records that are not retired, with their offsets, until `visit` fails.
    pub fn try_each<E>(&self, mut visit: impl FnMut(usize, Record) -> Result<(), E>) -> Result<(), E> {
        let mut show = |start: usize, bytes: &[u8]| {
            record::all(bytes)
                .filter(|entry| !entry.1.has(RETIRED))
                .try_for_each(|(at, record)| visit(start + at, record))
        };
        let mut offset = 0;
        while let Some(bytes) = (offset < self.cold_bytes).then(|| self.read_records(offset, CHUNK_BYTES)).flatten() {
            show(offset, &bytes)?;
            offset += bytes.len();
        }
        show(self.cold_bytes, &self.hot)
    }

    pub fn each(&self, mut visit: impl FnMut(usize, Record)) {
        let Ok(()) = self.try_each(|offset, record| {
            visit(offset, record);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Sweeping only after the store has doubled makes it a constant cost per record.
    pub fn is_due_for_sweep(&self) -> bool {
        self.end() > 2 * self.kept_bytes + 4096
    }

    /// Drops the retired records and those that `keep` refuses. Returns whether any offset changed.
    pub fn sweep(&mut self, keep: impl Fn(Record) -> bool) -> bool {
        let (before_bytes, mut from, mut to) = (self.end(), 0, 0);
        while let Some(mut bytes) = (from < self.cold_bytes).then(|| self.read_records(from, CHUNK_BYTES)).flatten() {
            from += bytes.len();
            compact(&mut bytes, &keep);
            if to + bytes.len() < from {
                self.write(to, &bytes);
            }
            to += bytes.len();
        }
        (self.cold_bytes, self.large) = (to, LargeRecords::default());
        self.cold = self.cold.take().filter(|(file, disk)| to > 0 && disk.attempt(file.set_len(to as u64)).is_some());
        let used_bytes = self.hot.len();
        compact(&mut self.hot, &keep);
        if used_bytes > 8 * self.hot.len().max(1 << 20) {
            self.hot.shrink_to(2 * self.hot.len());
        }
        self.kept_bytes = self.end();
        before_bytes != self.end()
    }

    pub fn spill(&mut self, disk: &Disk) {
        if self.cold.is_none() && !self.hot.is_empty() {
            self.cold = disk.file().map(|file| (file, disk.clone()));
        }
        if self.write(self.cold_bytes, &self.hot).is_some() {
            self.cold_bytes += std::mem::take(&mut self.hot).len();
        }
    }

    #[inline]
    pub fn spill_if_tight(&mut self, disk: &Disk) {
        if disk.is_tight(self.hot.len()) {
            self.spill(disk);
        }
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        // A store that has only grown then starts with the same chunks as before.
        if self.end() >= SHARED_BYTES {
            out.cut()?;
        }
        for start in (0..self.cold_bytes).step_by(CHUNK_BYTES) {
            out.bytes(&self.read(start, CHUNK_BYTES).unwrap_or_default())?;
        }
        out.bytes(&self.hot)?;
        out.end()?;
        out.value(&self.kept_bytes)
    }

    /// Also says whether every record has the offset that it had.
    pub fn restore(input: &mut Reader, side: usize, convert: &mut Convert) -> Result<(Self, bool)> {
        let (mut store, mut stored_bytes, mut has_same_offsets) = (Self::default(), 0, true);
        while let Some(record) = input.record()? {
            convert(side, record, &mut store.hot)?;
            stored_bytes += record.bytes().len();
            has_same_offsets &= store.end() == stored_bytes;
            if let Some(disk) = input.disk_for(store.hot.len()) {
                store.spill(disk);
                disk.check()?;
            }
        }
        store.kept_bytes = input.value()?;
        Ok((store, has_same_offsets))
    }
}

fn compact(bytes: &mut Vec<u8>, keep: impl Fn(Record) -> bool) {
    let (mut from, mut to) = (0, 0);
    while from < bytes.len() {
        let record = Record::at(bytes, from);
        let length = record.bytes().len();
        if !record.has(RETIRED) && keep(record) {
            if from != to {
                bytes.copy_within(from..from + length, to);
            }
            to += length;
        }
        from += length;
    }
    bytes.truncate(to);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::geometry::Place;
    use crate::document::record::MATCHED;
    use crate::document::{Value, pack};

    #[test]
    fn a_large_record_on_disk_is_read_once_until_it_changes_or_moves() {
        let mut store = Store::default();
        let [first, second] = ["a", "b"].map(|letter| {
            let mut bytes = Vec::new();
            record::start(&mut bytes, None, Place::NOWHERE);
            pack(&mut bytes, b"", Value::text(&letter.repeat(100_000)));
            record::finish(&mut bytes, 0, &[0]);
            store.push(Record::whole(&bytes))
        });
        store.spill(&Disk::new(std::env::temp_dir(), 1 << 20));
        assert!(!Arc::ptr_eq(&store.get_cold(first), &store.get_cold(second)));
        assert!(Arc::ptr_eq(&store.get_cold(first), &store.get_cold(first)));
        store.mark(first, MATCHED);
        assert!(store.has(first, MATCHED));
        store.sweep(|record| !record.has(MATCHED));
        assert_eq!(store.get(first).record().slot(0).data[0], b'b');
    }
}
