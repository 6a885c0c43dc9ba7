//! The content of a checkpoint's section: a run of values, records and entries. See `docs/checkpoints.md`.
//!
//! The bytes are cut into chunks at places that the content picks. What has not changed since the last checkpoint
//! therefore makes the same chunks, which are not written again.

use super::Disk;
use super::disk_map::Key;
use crate::document::equality::mix;
use crate::document::record::{self, Record};
use crate::document::word;
use crate::error::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;

pub const CHUNK_BYTES: usize = 256 << 10;
/// A smaller chunk is written again each time, which costs less than keeping a file for it.
pub const SHARED_BYTES: usize = 16 << 10;
/// One entry in this many ends a chunk.
const ENTRIES_PER_CHUNK: u64 = 2048;

/// Appends what a stored record of a side becomes as it is restored, or nothing to drop it.
pub type Convert<'c> = dyn FnMut(usize, Record, &mut Vec<u8>) -> Result<()> + 'c;

/// The [`Convert`] that leaves a record as it is.
pub fn unchanged(_side: usize, record: Record, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(record.bytes());
    Ok(())
}

/// What some records, end to end, become; `None` if all are dropped.
pub fn converted(side: usize, records: &[u8], convert: &mut Convert) -> Result<Option<Vec<u8>>> {
    let mut out = Vec::with_capacity(records.len());
    record::all(records).try_for_each(|(_, record)| convert(side, record, &mut out))?;
    Ok(Some(out).filter(|out| !out.is_empty()))
}

/// The checksums held, so the bytes are as written, and yet they are not what this job stores.
pub fn misfit(why: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::State, format!("the checkpoint does not fit this job: {why}"))
}

/// Appends `value` as CBOR.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    cbor4ii::serde::to_writer(out, value)
        .map_err(|error| Error::of(ErrorKind::State, format!("cannot write a checkpoint: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    cbor4ii::serde::from_slice(bytes).map_err(misfit)
}

pub struct Writer<'w> {
    put_chunk: &'w mut dyn FnMut(&[u8]) -> Result<()>,
    chunk: Vec<u8>,
    item: Vec<u8>,
}

impl<'w> Writer<'w> {
    pub fn new(put_chunk: &'w mut dyn FnMut(&[u8]) -> Result<()>) -> Self {
        Self { put_chunk, chunk: Vec::new(), item: Vec::new() }
    }

    /// Returns the last bytes, if they are too few for a chunk.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        if self.chunk.len() >= SHARED_BYTES {
            self.cut()?;
        }
        Ok(self.chunk)
    }

    /// Ends the chunk.
    pub(super) fn cut(&mut self) -> Result<()> {
        if !self.chunk.is_empty() {
            (self.put_chunk)(&self.chunk)?;
            self.chunk.clear();
        }
        Ok(())
    }

    pub fn bytes(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((fitting, rest)) = bytes.split_at_checked(CHUNK_BYTES - self.chunk.len()) {
            self.chunk.extend_from_slice(fitting);
            self.cut()?;
            bytes = rest;
        }
        self.chunk.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes what `fill` appends, after its length.
    fn item(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut item = std::mem::take(&mut self.item);
        item.clear();
        fill(&mut item)?;
        let too_large = |_| Error::of(ErrorKind::State, "one group's state is past 4 GiB");
        self.bytes(&u32::try_from(item.len()).map_err(too_large)?.to_le_bytes())?;
        self.bytes(&item).map(|()| self.item = item)
    }

    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        self.item(|item| encode(value, item))
    }

    /// `value` appends what the entry holds.
    pub fn entry(&mut self, key: &[i64], value: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.item(|item| {
            item.extend(key.iter().flat_map(|part| part.to_le_bytes()));
            value(item)
        })?;
        let hash = key.iter().fold(1, |sum, part| mix(sum, *part as u64));
        if hash.is_multiple_of(ENTRIES_PER_CHUNK) { self.cut() } else { Ok(()) }
    }

    /// Ends a run of entries or of records.
    pub fn end(&mut self) -> Result<()> {
        self.item(|_| Ok(()))
    }
}

pub struct Reader<'r> {
    chunks: Box<dyn Iterator<Item = Result<Cow<'r, [u8]>>> + 'r>,
    chunk: Cow<'r, [u8]>,
    read_bytes: usize,
    item: Vec<u8>,
    /// What is too large for memory goes here as it is read.
    pub disk: Option<Disk>,
}

impl<'r> Reader<'r> {
    pub fn new(chunks: impl Iterator<Item = Result<Cow<'r, [u8]>>> + 'r) -> Self {
        Self { chunks: Box::new(chunks), chunk: Cow::default(), read_bytes: 0, item: Vec::new(), disk: None }
    }

    /// The disk, if a structure of this size has had its share of memory.
    pub fn disk_for(&self, memory_bytes: usize) -> Option<&Disk> {
        self.disk.as_ref().filter(|disk| disk.is_tight(memory_bytes))
    }

    /// Appends the next `length` bytes to the item.
    fn read(&mut self, mut length: usize) -> Result<()> {
        while length > 0 {
            if self.read_bytes == self.chunk.len() {
                (self.chunk, self.read_bytes) = (self.chunks.next().ok_or_else(|| misfit("it ends too soon"))??, 0);
            }
            let taken = length.min(self.chunk.len() - self.read_bytes);
            self.item.extend_from_slice(&self.chunk[self.read_bytes..][..taken]);
            (self.read_bytes, length) = (self.read_bytes + taken, length - taken);
        }
        Ok(())
    }

    /// Begins an item. Values, entries and records all start with a length.
    fn length(&mut self) -> Result<usize> {
        self.item.clear();
        self.read(4).map(|()| self.item.first_chunk().map_or(0, |length| u32::from_le_bytes(*length) as usize))
    }

    pub fn item(&mut self) -> Result<&[u8]> {
        self.length().and_then(|length| self.read(length)).map(|()| &self.item[4..])
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        decode(self.item()?)
    }

    /// The next record, unless the records have ended.
    pub fn record(&mut self) -> Result<Option<Record<'_>>> {
        match self.length()? {
            0 => Ok(None),
            1..16 => Err(misfit("a record is too short")),
            length => self.read(length - 4).map(|()| Some(Record::whole(&self.item))),
        }
    }

    /// The next entry's key and what it holds, unless the entries have ended.
    pub fn entry<const N: usize>(&mut self) -> Result<Option<(Key<N>, &[u8])>> {
        let entry = self.item()?.split_at_checked(8 * N);
        Ok(entry.map(|(key, value)| (std::array::from_fn(|part| word(key, 8 * part) as i64), value)))
    }
}

/// A section's chunks in memory.
#[cfg(test)]
pub fn chunks_of(write: impl FnOnce(&mut Writer) -> Result<()>) -> Vec<Vec<u8>> {
    let mut chunks = Vec::new();
    let mut put_chunk = |chunk: &[u8]| {
        chunks.push(chunk.to_vec());
        Ok(())
    };
    let mut writer = Writer::new(&mut put_chunk);
    let rest = write(&mut writer).and_then(|()| writer.finish()).unwrap();
    chunks.into_iter().chain([rest]).collect()
}

#[cfg(test)]
pub fn reader_of(chunks: Vec<Vec<u8>>) -> Reader<'static> {
    Reader::new(chunks.into_iter().map(|chunk| Ok(chunk.into())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::Deserialize;

    fn entries(keys: std::ops::Range<i64>) -> Vec<Vec<u8>> {
        chunks_of(|out| keys.into_iter().try_for_each(|key| out.entry(&[key], |item| encode(&key, item))))
    }

    #[test]
    fn values_and_entries_have_the_written_layout() {
        let chunks = chunks_of(|out| {
            out.value(&std::collections::BTreeMap::from([("n", 5)]))?;
            out.entry(&[258], |item| encode(&true, item))?;
            out.end()
        });
        let expected = [&[4, 0, 0, 0, 0xa1, 0x61, b'n', 5][..], &[9, 0, 0, 0, 2, 1, 0, 0, 0, 0, 0, 0, 0xf5], &[0; 4]];
        assert_eq!(chunks.concat(), expected.concat());
    }

    #[test]
    fn a_value_can_gain_lose_and_reorder_its_fields() {
        #[derive(Serialize)]
        struct Before(#[serde(serialize_with = "fields")] ());
        fn fields<S: serde::Serializer>(_: &(), serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map([("lost", 1), ("second", 2), ("first", 3)])
        }
        #[derive(Debug, PartialEq, Deserialize)]
        struct After {
            first: u8,
            #[serde(default)]
            gained: bool,
            second: u64,
        }
        let after: After = reader_of(chunks_of(|out| out.value(&Before(())))).value().unwrap();
        assert_eq!(after, After { first: 3, gained: false, second: 2 });
    }

    #[test]
    fn entries_that_stay_make_the_same_chunks_when_others_come_and_go() {
        let (before, after) = (entries(0..50_000), entries(700..50_700));
        assert!(before.len() > 10 && after.iter().filter(|chunk| !before.contains(chunk)).count() <= 4);
    }

    #[test]
    fn a_section_that_ends_too_soon_is_an_error() {
        assert!(reader_of(vec![vec![9, 0, 0, 0, 1]]).value::<u8>().is_err());
        assert!(reader_of(vec![vec![2, 0, 0, 0]]).record().is_err());
    }
}
