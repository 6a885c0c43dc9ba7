//! Keeps the rows that an output has refused until the report is at hand, which is between epochs.

use crate::error::{Error, Result};
use crate::format::Format;
use crate::message::{Message, Wording};
use std::io::{self, BufReader, Read, Seek, Write};
use tempfile::SpooledTempFile;

/// One epoch can make any number of rows, so those past this go to a temporary file.
const MEMORY_BYTES: usize = 1 << 20;

pub struct Refusals {
    wording: Wording,
    /// Each row with its format and why it was refused, after the length of those.
    entries: SpooledTempFile,
    count: u64,
}

fn failure(error: io::Error) -> Error {
    Error::io("cannot keep the rows that an output refused", &error)
}

impl Refusals {
    pub fn new(wording: Wording) -> Self {
        Self { wording, entries: SpooledTempFile::new(MEMORY_BYTES), count: 0 }
    }

    pub fn push(&mut self, row: &[u8], format: Format, why: &Message) -> Result<()> {
        let entry = postcard::to_stdvec(&(row, format, self.wording.word(why))).map_err(Error::new)?;
        self.entries.write_all(&[&entry.len().to_le_bytes(), &entry[..]].concat()).map_err(failure)?;
        self.count += 1;
        Ok(())
    }

    /// Calls `report` with each row, its format and why it was refused.
    pub fn drain(&mut self, mut report: impl FnMut(&[u8], Format, &str) -> Result<()>) -> Result<()> {
        let Self { mut entries, count, .. } = std::mem::replace(self, Self::new(self.wording));
        if count == 0 {
            return Ok(());
        }
        entries.rewind().map_err(failure)?;
        let mut entries = BufReader::new(entries);
        (0..count).try_for_each(|_| {
            let mut length = usize::to_le_bytes(0);
            entries.read_exact(&mut length).map_err(failure)?;
            let mut entry = vec![0; usize::from_le_bytes(length)];
            entries.read_exact(&mut entry).map_err(failure)?;
            let (row, format, why) = postcard::from_bytes(&entry).map_err(Error::new)?;
            report(row, format, why)
        })
    }
}
