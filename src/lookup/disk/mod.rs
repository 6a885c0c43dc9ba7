//! A table's dissected records in a file, with a sorted index of their addresses.
//!
//! | part | content |
//! | --- | --- |
//! | head | `docjoinI`, and the format's version |
//! | records | each after a checksum of 4 bytes, in the table's order |
//! | entries | (address, offset and length) in order, in pages |
//! | fences | for each page, its first address and its checksum |
//! | summary | JSON, then its length, then a checksum of the fences and it |
//!
//! Numbers are little-endian words of 8 bytes. Only the fences, and a few large records, stay in memory.

mod address;
mod build;
mod fences;
#[cfg(test)]
mod fixture;
mod location;

pub use address::is_selective;
pub use build::Builder;
pub use location::IndexLocation;

use super::{Ask, Fetched, Found, Listener, Table, add_entry};
use crate::document::record::Record;
use crate::document::{Value, word};
use crate::error::{Error, ErrorKind, Result};
use crate::files::read_at;
use crate::operator::join::{Conditions, Offer, RIGHT};
use crate::state::LargeRecords;
use address::Addresses;
use fences::Fences;
use rayon::prelude::*;
use smallvec::SmallVec;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_64;

/// Change the last word with the layout of this file or of a record, or with any hash that is stored.
const HEAD: [u8; 16] = *b"docjoinI\x01\0\0\0\0\0\0\0";
const ENTRY_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;
/// An entry's second word has the offset above this many bits of length. A longer record states its own.
const LENGTH_BITS: u32 = 20;
const LONG: u64 = (1 << LENGTH_BITS) - 1;

pub struct DiskTable {
    file: File,
    /// Removed if it turns out to be damaged, so that the next run builds it again.
    path: Option<PathBuf>,
    entries_at: u64,
    entry_count: u64,
    page_entries: u64,
    fences: Fences,
    addresses: Addresses,
    large: LargeRecords,
    /// What the builder was given to keep.
    pub note: serde_json::Value,
    /// For a right or full join: a bit for each 16 bytes of records, since none is shorter.
    matched: Option<Vec<u64>>,
    budget_bytes: usize,
}

impl DiskTable {
    /// `None` if the file is of another version, is damaged, or needs more memory than the budget.
    pub fn open(file: File, path: Option<PathBuf>, conditions: &Conditions, budget_bytes: usize) -> Option<Self> {
        let size = file.metadata().ok()?.len();
        let read = |at: u64, length: u64| {
            let mut bytes =
                vec![0; usize::try_from(length).ok().filter(|&length| length <= budget_bytes.max(1 << 16) / 2)?];
            read_at(&file, at, &mut bytes).ok().map(|()| bytes)
        };
        let tail = read(size.checked_sub(16)?, 16).filter(|_| read(0, 16).is_some_and(|head| head == HEAD))?;
        let summary_at = (size - 16).checked_sub(word(&tail, 0))?;
        let summary: serde_json::Value = serde_json::from_slice(&read(summary_at, word(&tail, 0))?).ok()?;
        let number = |name: &str| summary[name].as_u64();
        let (entries_at, entry_count, page_entries) =
            (number("entries_at")?, number("entries")?, number("page_entries")?);
        let fences_at = entries_at.checked_add(entry_count.checked_mul(ENTRY_BYTES as u64)?)?;
        let checked = read(fences_at, (size - 16).checked_sub(fences_at)?)
            .filter(|checked| xxh3_64(checked) == word(&tail, 8))?;
        let fences = checked.get(..summary_at.checked_sub(fences_at)? as usize)?.as_chunks::<16>().0;
        Some(Self {
            fences: Fences::new(fences),
            addresses: Addresses::resume(conditions, number("levels")?, summary["longest_us"].as_i64()?),
            large: LargeRecords::default(),
            note: summary["note"].clone(),
            matched: conditions.join_type.writes_unmatched(RIGHT).then(|| vec![0; (entries_at / 16 / 64 + 1) as usize]),
            file,
            path,
            entries_at,
            entry_count,
            page_entries,
            budget_bytes,
        })
    }

    fn failure(&self, error: &io::Error) -> Error {
        let name = self
            .path
            .as_ref()
            .map_or("the table's index".into(), |path| format!("the table's index {}", path.display()));
        // Another thread may have met the damage first.
        let is_removed = self.path.as_ref().is_some_and(|path| std::fs::remove_file(path).is_ok() || !path.exists());
        Error::of(
            ErrorKind::State,
            format!("{name}: {error}{}", if is_removed { "; it has been removed, so run again" } else { "" }),
        )
    }

    fn verify(&self, is_sound: bool) -> Result<()> {
        if is_sound { Ok(()) } else { Err(self.failure(&io::Error::other("it is damaged"))) }
    }

    /// Shows the places of the records whose address is in `range`, while `visit` returns true. Those of one address
    /// come in the table's order.
    fn locate(
        &self,
        range: RangeInclusive<u64>,
        buffer: &mut Vec<u8>,
        mut visit: impl FnMut(u64) -> Result<bool>,
    ) -> Result<()> {
        for page in self.fences.pages(range.clone()) {
            let start = page as u64 * self.page_entries;
            buffer.resize(self.page_entries.min(self.entry_count - start) as usize * ENTRY_BYTES, 0);
            read_at(&self.file, self.entries_at + start * ENTRY_BYTES as u64, buffer)
                .map_err(|error| self.failure(&error))?;
            self.verify(xxh3_64(buffer) == self.fences.checksums[page])?;
            let entries = buffer.as_chunks::<ENTRY_BYTES>().0.iter();
            for entry in entries.filter(|entry| range.contains(&word(*entry, 0))) {
                if !visit(word(entry, 8))? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn record<'b>(&self, place: u64, buffer: &'b mut Vec<u8>) -> Result<Record<'b>> {
        let (offset, mut length) = (place >> LENGTH_BITS, place & LONG);
        let mut read = |length: u64| {
            buffer.resize(CHECKSUM_BYTES + length as usize, 0);
            read_at(&self.file, offset, buffer).map(|()| word(buffer, 0) >> 32).map_err(|error| self.failure(&error))
        };
        if length == LONG {
            length = read(4)?;
            self.verify(offset + length <= self.entries_at && length >= 16)?;
        }
        read(length)?;
        self.verify(xxh3_64(&buffer[CHECKSUM_BYTES..]) as u32 == word(buffer, 0) as u32)?;
        Ok(Record::at(buffer, CHECKSUM_BYTES))
    }

    /// Offers every record, in the table's order.
    pub fn each(&self, offer: Offer) -> Result<()> {
        let (mut offset, mut buffer) = (HEAD.len() as u64, Vec::new());
        while offset < self.entries_at && offer(offset, self.record(offset << LENGTH_BITS | LONG, &mut buffer)?)? {
            offset += buffer.len() as u64;
        }
        Ok(())
    }

    fn fetch_some(&self, asks: &[Ask], mut left_bytes: usize) -> Result<Vec<Option<Found>>> {
        let (mut buffer, mut places, mut found) = (Vec::new(), Vec::new(), Vec::new());
        asks.iter().for_each(|ask| self.fences.prefetch(ask.hash));
        let fetch = |ask: &Ask| {
            places.clear();
            let mut bytes = 0;
            self.locate(ask.hash..=ask.hash, &mut buffer, |place| {
                places.push(place);
                bytes += if place & LONG == LONG { u32::MAX as usize } else { 8 + (place & LONG) as usize };
                Ok(bytes <= left_bytes)
            })?;
            let Some(left) = left_bytes.checked_sub(bytes) else { return Ok(None) };
            left_bytes = left;
            found.clear();
            for &place in &places {
                add_entry(&mut found, place >> LENGTH_BITS, self.record(place, &mut buffer)?);
            }
            Ok(Some(Found::from(&found[..])))
        };
        asks.iter().map(fetch).collect()
    }
}

impl Table for DiskTable {
    fn asks<'a>(&self, record: Record<'a>, asks: &mut SmallVec<[Ask<'a>; 1]>) -> bool {
        let by_key = self.addresses.are_keys();
        asks.extend(record.hashes().filter(|_| by_key).map(|hash| Ask { hash, value: Value::MISSING }));
        by_key
    }

    fn fetch(&mut self, asks: &[Ask], _: bool, _: &mut dyn Listener) -> Result<Fetched> {
        /// Fewer are not worth a thread.
        const SHARE: usize = 128;
        let shares: Vec<&[Ask]> = asks.chunks(SHARE).collect();
        let share_bytes = self.budget_bytes / 4 / shares.len().max(1);
        let found = shares.par_iter().map(|share| self.fetch_some(share, share_bytes)).collect::<Result<Vec<_>>>()?;
        Ok(Fetched::Each(found.into_iter().flatten().collect()))
    }

    fn search(&self, record: Record, offer: Offer) -> Result<()> {
        let Some(ranges) = self.addresses.ranges(record, &self.fences.firsts) else { return self.each(offer) };
        let (mut page, mut buffer, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let mut offer = |place: u64| {
            let offset = place >> LENGTH_BITS;
            if let Some(bytes) = self.large.get(offset) {
                return offer(offset, Record::whole(&bytes));
            }
            let record = self.record(place, &mut buffer)?;
            self.large.offer(offset, record.bytes(), self.budget_bytes / 4);
            offer(offset, record)
        };
        // A join may want only the first of a hot key.
        if let [range] = &ranges[..]
            && range.start() == range.end()
        {
            let mut last = None;
            return self
                .locate(range.clone(), &mut page, |place| Ok(last.replace(place) == Some(place) || offer(place)?));
        }
        for range in ranges {
            self.locate(range, &mut page, |place| {
                places.push(place);
                Ok(true)
            })?;
        }
        places.sort_unstable();
        places.dedup();
        for place in places {
            if !offer(place)? {
                break;
            }
        }
        Ok(())
    }

    fn is_fixed(&self) -> bool {
        true
    }

    fn matched(&mut self, offset: u64) {
        if let Some(bits) = self.matched.as_mut().and_then(|matched| matched.get_mut((offset / 16 / 64) as usize)) {
            *bits |= 1 << (offset / 16 % 64);
        }
    }

    fn matched_bits(&mut self) -> Option<&mut Vec<u64>> {
        self.matched.as_mut()
    }

    fn unmatched(&self, offer: Offer) -> Result<()> {
        let Some(matched) = &self.matched else { return Ok(()) };
        self.each(&mut |offset, record| {
            if matched[(offset / 16 / 64) as usize] >> (offset / 16 % 64) & 1 == 0 {
                offer(offset, record)
            } else {
                Ok(true)
            }
        })
    }

    fn memory_bytes(&self) -> usize {
        self.fences.memory_bytes() + 8 * self.matched.as_ref().map_or(0, Vec::len)
    }
}
