//! The part of a file that is an input, which several threads can read at once.

use crate::files::{Positioned, read_at};
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Region {
    file: Arc<File>,
    range: Range<u64>,
    /// From its start.
    offset: u64,
}

impl Region {
    pub fn new(file: Arc<File>, range: Range<u64>) -> Self {
        Self { file, range, offset: 0 }
    }

    pub fn has(&self, bytes: &[u8], offset: u64) -> bool {
        self.get_bytes(offset, bytes.len()).is_ok_and(|found| found == bytes)
    }

    pub fn ends_with(&self, bytes: &[u8]) -> bool {
        self.has(bytes, self.len().saturating_sub(bytes.len() as u64))
    }
}

impl Read for Region {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = Positioned(&*self.file, self.range.start.saturating_add(self.offset));
        rest.take(self.len().saturating_sub(self.offset)).read(buffer).inspect(|&read| self.offset += read as u64)
    }
}

impl Seek for Region {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(bytes) => self.len().checked_add_signed(bytes),
            SeekFrom::Current(bytes) => self.offset.checked_add_signed(bytes),
        };
        self.offset = offset.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}

impl Length for Region {
    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl ChunkReader for Region {
    type T = BufReader<Self>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        // It is asked for the header of a page.
        Ok(BufReader::with_capacity(256, Self { offset, ..self.clone() }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes, ParquetError> {
        if offset.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("it points past its own end".into()));
        }
        let mut bytes = vec![0; length];
        read_at(&self.file, self.range.start + offset, &mut bytes)?;
        Ok(bytes.into())
    }
}
