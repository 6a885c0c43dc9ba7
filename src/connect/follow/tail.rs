//! Reads one growing file. It ends when the file is truncated, or when a newer file has appeared and this one has
//! stopped growing.

use super::Follower;
use crate::connect::position::FileId;
use crate::files::{Positioned, read_at};
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

pub const POLL: Duration = Duration::from_millis(5);
/// A writer may go on with the old file for a moment after the new one has appeared.
const REST: Duration = Duration::from_millis(250);
const RECENT_BYTES: usize = 256;

/// The last bytes read. If the file no longer has them there, it has been written anew.
#[derive(Default)]
pub struct Recent(pub Vec<u8>);

impl Recent {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(RECENT_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(RECENT_BYTES));
    }

    pub fn ends_at(&self, file: &File, offset: u64) -> bool {
        let mut found = vec![0; self.0.len()];
        read_at(file, offset - found.len() as u64, &mut found).is_ok() && found == self.0
    }
}

pub struct Tail {
    pub follower: Arc<Follower>,
    pub file: Arc<File>,
    pub id: FileId,
    pub offset: u64,
    pub recent: Recent,
}

impl Tail {
    fn is_at_rest(&self) -> bool {
        let age = self.file.metadata().and_then(|metadata| metadata.modified()).map(|modified| modified.elapsed());
        !matches!(age, Ok(Ok(age)) if age < REST)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_over = false;
        loop {
            let length = Positioned(&*self.file, self.offset).read(buffer)?;
            // After the read, so that bytes of a file written anew are never taken for the old one's.
            if !self.recent.ends_at(&self.file, self.offset) {
                self.follower.note_truncation();
                return Ok(0);
            }
            if length > 0 || is_over || buffer.is_empty() {
                self.recent.add(&buffer[..length]);
                self.offset += length as u64;
                return Ok(length);
            }
            is_over = self.follower.has_successor(self.id).map_err(io::Error::other)? && self.is_at_rest();
            if !is_over {
                std::thread::sleep(POLL);
            }
        }
    }
}
