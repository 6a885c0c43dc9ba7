//! The decoded bytes of a file that may still grow. Reading them never waits, so one thread can follow many files.

use super::listing::Listed;
use crate::connect::decode::decode;
use crate::connect::position::Fingerprint;
use crate::connect::{Part, ReadSettings};
use crate::error::{Error, Result};
use crate::files::{Positioned, read_at};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use xxhash_rust::xxh3::xxh3_64;

/// How many bytes each half of a fingerprint covers. Stored positions rest on it.
pub const EDGE_BYTES: usize = 256;

/// The first and the last of the bytes that have been read.
#[derive(Clone, Default)]
pub struct Edges {
    pub head: Vec<u8>,
    tail: Vec<u8>,
}

impl Edges {
    fn before(file: &File, offset: u64) -> io::Result<Self> {
        let mut head = vec![0; offset.min(EDGE_BYTES as u64) as usize];
        let mut tail = head.clone();
        read_at(file, 0, &mut head)?;
        read_at(file, offset - tail.len() as u64, &mut tail).map(|()| Self { head, tail })
    }

    fn add(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(EDGE_BYTES - self.head.len()));
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(EDGE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(EDGE_BYTES));
    }

    pub fn is_in_line(&self) -> bool {
        self.tail.iter().rfind(|&&byte| byte != b' ').is_some_and(|byte| !b"\r\n".contains(byte))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint { head: Some(xxh3_64(&self.head)), tail: xxh3_64(&self.tail) }
    }
}

/// What a [`Content`] shares with the [`Raw`] that lies under its decoders.
struct Shared {
    file: File,
    /// No more than this is read for now.
    size_bytes: AtomicU64,
    /// The file ends there. Otherwise a read there would block, which the decoders can go on from.
    is_final: AtomicBool,
    has_blocked: AtomicBool,
    was_truncated: AtomicBool,
}

struct Raw {
    shared: Arc<Shared>,
    offset: u64,
    edges: Edges,
}

impl Read for Raw {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Shared { file, size_bytes, is_final, has_blocked, was_truncated } = &*self.shared;
        let wanted = size_bytes.load(Relaxed).saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        let length = Positioned(file, self.offset).read(&mut buffer[..wanted])?;
        // After the read, so that bytes of a file written anew are never taken for the old one's.
        if !Edges::before(file, self.offset).is_ok_and(|found| found.fingerprint() == self.edges.fingerprint()) {
            was_truncated.store(true, Relaxed);
            return Err(ErrorKind::WouldBlock.into());
        }
        if length == 0 && !is_final.load(Relaxed) {
            has_blocked.store(true, Relaxed);
            return Err(ErrorKind::WouldBlock.into());
        }
        self.edges.add(&buffer[..length]);
        self.offset += length as u64;
        Ok(length)
    }
}

pub struct Content {
    pub part: Arc<Part>,
    pub offset: u64,
    pub edges: Edges,
    shared: Arc<Shared>,
    decoded: Box<dyn Read + Send>,
    is_plain: bool,
}

impl Content {
    /// `None` if the file is no longer there, or has too few bytes yet to tell how to decode it.
    pub fn open(listed: &Listed, max_bytes: u64, is_final: bool, how: &ReadSettings) -> Result<Option<Self>> {
        let Some((file, size_bytes)) = listed.open()? else { return Ok(None) };
        let (size_bytes, is_final, (has_blocked, was_truncated)) =
            (size_bytes.min(max_bytes).into(), is_final.into(), Default::default());
        let shared = Arc::new(Shared { file, size_bytes, is_final, has_blocked, was_truncated });
        let raw = Raw { shared: shared.clone(), offset: 0, edges: Edges::default() };
        match decode(&listed.name, Box::new(raw), true, how) {
            Ok((part, is_plain, decoded)) => {
                Ok(Some(Self { part, offset: 0, edges: Edges::default(), shared, decoded, is_plain }))
            }
            Err(_) if shared.has_blocked.load(Relaxed) || shared.was_truncated.load(Relaxed) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn metadata(&self) -> Result<Metadata> {
        self.shared.file.metadata().map_err(|error| Error::io(&self.part.name, &error))
    }

    /// Lets reads go on up to this size of the file.
    pub fn allow(&self, size_bytes: u64, is_final: bool) {
        self.shared.size_bytes.store(size_bytes, Relaxed);
        self.shared.is_final.store(is_final, Relaxed);
    }

    /// Whether the file no longer has what was read from it.
    pub fn was_truncated(&self) -> bool {
        self.shared.was_truncated.load(Relaxed)
    }

    /// Zero if there is no more for now.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let length = match self.decoded.read(buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            outcome => outcome.map_err(|error| Error::reading(&self.part.name, error))?,
        };
        self.edges.add(&buffer[..length]);
        self.offset += length as u64;
        Ok(length)
    }

    /// Stops short if the file does.
    pub fn skip_to(&mut self, offset: u64) -> Result<()> {
        let within = offset.min(self.shared.size_bytes.load(Relaxed));
        if self.is_plain
            && offset > 0
            && let Ok(edges) = Edges::before(&self.shared.file, within)
        {
            self.decoded = Box::new(Raw { shared: self.shared.clone(), offset: within, edges: edges.clone() });
            (self.offset, self.edges) = (within, edges);
        }
        let mut buffer = vec![0; 32 << 10];
        while self.offset < offset {
            let wanted = (offset - self.offset).min(buffer.len() as u64) as usize;
            if self.read(&mut buffer[..wanted])? == 0 {
                break;
            }
        }
        Ok(())
    }
}

/// The start of a file's decoded bytes, as far as they could be read.
#[derive(Default)]
pub struct Prefix {
    pub length: u64,
    pub edges: Edges,
    /// Nothing was amiss, such as a compressed file that is only half written.
    pub is_sound: bool,
}

impl Prefix {
    pub fn of(file: &Listed, max_bytes: u64, how: &ReadSettings) -> Self {
        let Ok(Some(mut content)) = Content::open(file, u64::MAX, true, how) else { return Self::default() };
        let is_sound = content.skip_to(max_bytes).is_ok() && !content.was_truncated();
        Self { length: content.offset, edges: content.edges, is_sound }
    }

    pub fn is(&self, length: u64, fingerprint: Fingerprint) -> bool {
        self.length == length && fingerprint.fits(self.edges.fingerprint())
    }
}
