//! State as a sequence of bytes. One `keep` method both writes and reads each part, so the two cannot drift apart.
//!
//! The bytes are cut into chunks at places that the content picks. What has not changed since the last checkpoint
//! therefore makes the same chunks, which are not written again.

use super::Disk;
use super::disk_map::Key;
use crate::document::equality::mix;
use crate::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise it with any change to what a `keep` method writes, to a record's layout or slots, or to a stored hash.
///
/// Format 2 adds values, which their `keep` methods pass over in format 1, and fields at the ends of values, which
/// format 1 gives as zeros.
pub const VERSION: u64 = 2;
/// More than the fields that any one value has gained.
const ADDED_BYTES: usize = 64;

pub const CHUNK_BYTES: usize = 256 << 10;
/// One entry in this many ends a chunk.
const ENTRIES_PER_CHUNK: u64 = 2048;

enum Direction<'t> {
    Writing(&'t mut dyn FnMut(&[u8]) -> Result<()>),
    /// Fills the buffer with the next chunk.
    Reading(&'t mut dyn FnMut(&mut Vec<u8>) -> Result<()>),
}

pub struct Tape<'t> {
    direction: Direction<'t>,
    chunk: Vec<u8>,
    read_bytes: usize,
    scratch: Vec<u8>,
    disk: Option<Disk>,
    version: u64,
}

fn unreadable(error: postcard::Error) -> Error {
    Error::new(format!("the checkpoint does not fit this job: {error}"))
}

impl<'t> Tape<'t> {
    pub fn writing(take: &'t mut dyn FnMut(&[u8]) -> Result<()>) -> Self {
        Self {
            direction: Direction::Writing(take),
            chunk: Vec::new(),
            read_bytes: 0,
            scratch: Vec::new(),
            disk: None,
            version: VERSION,
        }
    }

    /// What is too large for memory goes to `disk` as it is read.
    pub fn reading(fill: &'t mut dyn FnMut(&mut Vec<u8>) -> Result<()>, disk: Option<Disk>, version: u64) -> Self {
        Self {
            direction: Direction::Reading(fill),
            chunk: Vec::new(),
            read_bytes: 0,
            scratch: Vec::new(),
            disk,
            version,
        }
    }

    /// What `keep` writes, in one piece.
    pub fn record(keep: impl FnOnce(&mut Tape) -> Result<()>) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        let mut take = |bytes: &[u8]| {
            all.extend_from_slice(bytes);
            Ok(())
        };
        let mut tape = Tape::writing(&mut take);
        keep(&mut tape).and_then(|()| tape.cut()).map(|()| all)
    }

    /// Has `keep` read what [`Self::record`] gave.
    pub fn play(bytes: Vec<u8>, keep: impl FnOnce(&mut Tape) -> Result<()>) -> Result<()> {
        let mut bytes = Some(bytes);
        let mut fill = |chunk: &mut Vec<u8>| {
            *chunk = bytes.take().ok_or_else(|| unreadable(postcard::Error::DeserializeUnexpectedEnd))?;
            Ok(())
        };
        keep(&mut Tape::reading(&mut fill, None, VERSION))
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.direction, Direction::Reading(_))
    }

    /// The format that it was written in.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn disk(&self) -> Option<&Disk> {
        self.disk.as_ref()
    }

    /// Ends the chunk that is being written.
    pub fn cut(&mut self) -> Result<()> {
        if let Direction::Writing(take) = &mut self.direction
            && !self.chunk.is_empty()
        {
            take(&self.chunk)?;
            self.chunk.clear();
        }
        Ok(())
    }

    pub(super) fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((fitting, rest)) = bytes.split_at_checked(CHUNK_BYTES - self.chunk.len()) {
            self.chunk.extend_from_slice(fitting);
            self.cut()?;
            bytes = rest;
        }
        self.chunk.extend_from_slice(bytes);
        Ok(())
    }

    /// Appends the next `length` bytes to `out`.
    pub(super) fn read(&mut self, mut length: usize, out: &mut Vec<u8>) -> Result<()> {
        while let (1.., Direction::Reading(fill)) = (length, &mut self.direction) {
            if self.read_bytes == self.chunk.len() {
                fill(&mut self.chunk)?;
                self.read_bytes = 0;
            }
            let taken = length.min(self.chunk.len() - self.read_bytes);
            out.extend_from_slice(&self.chunk[self.read_bytes..][..taken]);
            (self.read_bytes, length) = (self.read_bytes + taken, length - taken);
        }
        Ok(())
    }

    /// Writes `value` in postcard's encoding, then `encoded`, both after their length.
    fn put(&mut self, value: &(impl Serialize + ?Sized), encoded: &[u8]) -> Result<()> {
        self.scratch.clear();
        let bytes = postcard::to_extend(value, std::mem::take(&mut self.scratch)).map_err(unreadable)?;
        let length =
            u32::try_from(bytes.len() + encoded.len()).map_err(|_| Error::new("one group's state is past 4 GiB"))?;
        [&length.to_le_bytes(), &bytes[..], encoded].into_iter().try_for_each(|part| self.write(part))?;
        self.scratch = bytes;
        Ok(())
    }

    fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut bytes = std::mem::take(&mut self.scratch);
        bytes.clear();
        self.read(4, &mut bytes)?;
        self.read(bytes.first_chunk().map_or(0, |length| u32::from_le_bytes(*length) as usize), &mut bytes)?;
        bytes.resize(bytes.len() + if self.version < VERSION { ADDED_BYTES } else { 0 }, 0);
        self.scratch = bytes;
        postcard::from_bytes(&self.scratch[4..]).map_err(unreadable)
    }

    /// Writes the value, or replaces it with what was written.
    pub fn value<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) -> Result<()> {
        if self.is_reading() { self.take().map(|read| *value = read) } else { self.put(value, &[]) }
    }

    /// [`Self::value`] for one that is worked out, and not held.
    pub fn pass<T: Serialize + DeserializeOwned>(&mut self, mut value: T) -> Result<T> {
        self.value(&mut value).map(|()| value)
    }

    fn after_entry(&mut self, key: &[i64]) -> Result<()> {
        let hash = key.iter().fold(1, |sum, part| mix(sum, *part as u64));
        if hash.is_multiple_of(ENTRIES_PER_CHUNK) { self.cut() } else { Ok(()) }
    }

    pub(super) fn entry<const N: usize>(&mut self, key: Key<N>, value: &impl Serialize) -> Result<()> {
        self.put(&Some((&key[..], value)), &[]).and_then(|()| self.after_entry(&key))
    }

    pub(super) fn encoded_entry<const N: usize>(&mut self, key: Key<N>, value: &[u8]) -> Result<()> {
        self.put(&Some(&key[..]), value).and_then(|()| self.after_entry(&key))
    }

    /// The length of the last value read.
    pub(super) fn last_bytes(&self) -> usize {
        self.scratch.len()
    }

    pub(super) fn end_entries(&mut self) -> Result<()> {
        self.put(&None::<()>, &[])
    }

    pub(super) fn next_entry<const N: usize, V: DeserializeOwned>(&mut self) -> Result<Option<(Key<N>, V)>> {
        let Some((key, value)) = self.take::<Option<(smallvec::SmallVec<[i64; 4]>, V)>>()? else { return Ok(None) };
        Ok(Some((key[..].try_into().map_err(|_| unreadable(postcard::Error::DeserializeBadEncoding))?, value)))
    }
}

/// `keep!(tape, a, b)` writes or reads each of those places in turn.
macro_rules! keep {
    ($tape:expr, $($place:expr),+) => { $($tape.value(&mut $place)?;)+ };
}
pub(crate) use keep;
