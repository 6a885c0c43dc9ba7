//! Knows a file by its decoded bytes, whatever its name or compression, and finds the known files that it starts with.

use super::sampler::{Piece, offer};
use crate::connect::{GROWN_REST, Location, PAGE_BYTES, ReadSettings};
use crate::error::Result;
use crate::format::Format;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use xxhash_rust::xxh3::Xxh3Default;

/// How far from a file's end the closing of its envelope is looked for, and how many levels of that.
const CLOSING_BYTES: usize = 1024;
const CLOSING_LEVELS: usize = 4;

/// A file's first bytes, or all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Prefix {
    pub length: u64,
    hash: [u8; 16],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Content {
    pub whole: Prefix,
    /// Those that another file may share with it. An array or an envelope grows before its closing, and not after.
    pub stems: Vec<Prefix>,
}

/// What reading a whole file has shown.
pub struct Hashed {
    pub content: Content,
    /// Those of the known prefixes that it has.
    pub prefixes: Vec<Prefix>,
    /// Its writer seems to be inside a CSV row, which can look whole. `content` then ends before that row.
    pub is_in_row: bool,
}

/// Differs whenever the file may have been written. A copy can be given the time of writing that its original had.
pub fn version(location: &Location) -> String {
    let Some(metadata) = location.metadata() else { return String::new() };
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        format!("{} {}.{}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = format!("{:?}", metadata.modified().ok());
    format!("{} {changed} {}", metadata.len(), location.name())
}

/// The lengths of `tail` without one level after another of what may close an envelope.
fn unclosed(format: Format, mut tail: &[u8]) -> Vec<usize> {
    let mut lengths = Vec::new();
    for _ in 0..CLOSING_LEVELS {
        tail = tail.trim_ascii_end();
        let closing = match (format, tail) {
            (Format::Json, [.., b']' | b'}']) => Some(tail.len() - 1),
            (Format::Xml, [.., b'>']) => memchr::memrchr(b'<', tail).filter(|&at| tail[at + 1] == b'/'),
            _ => None,
        };
        let Some(at) = closing else { break };
        let may_hold_records = tail[at] != b'}';
        tail = tail[..at].trim_ascii_end();
        lengths.extend(may_hold_records.then_some(tail.len()));
    }
    lengths
}

struct Hasher<'k> {
    state: Xxh3Default,
    length: u64,
    known: &'k BTreeSet<Prefix>,
    found: Vec<Prefix>,
    /// Up to the last line end.
    lines: Option<Prefix>,
}

impl Hasher<'_> {
    fn prefix(&self) -> Prefix {
        Prefix { length: self.length, hash: self.state.digest128().to_le_bytes() }
    }

    fn take(&mut self, bytes: &[u8]) {
        let (lines, rest) = bytes.split_at(memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1));
        if !lines.is_empty() {
            self.update(lines);
            self.lines = Some(self.prefix());
        }
        self.update(rest);
    }

    fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let next = self.known.range(Prefix { length: self.length + 1, hash: [0; 16] }..).next();
            let wanted = next.map_or(u64::MAX, |next| next.length - self.length);
            let taken;
            (taken, bytes) = bytes.split_at(wanted.min(bytes.len() as u64) as usize);
            self.state.update(taken);
            self.length += taken.len() as u64;
            let reached = (taken.len() as u64 == wanted).then(|| self.prefix());
            self.found.extend(reached.filter(|prefix| self.known.contains(prefix)));
        }
    }
}

/// Whether a file ends where a writer's buffer would, and has not rested since. A compressed file, whose size is not the
/// decoded `length`, shows by itself whether it is whole.
fn awaits_buffer(location: &Location, length: u64) -> bool {
    let modified = location.metadata().filter(|file| file.len() == length).and_then(|file| file.modified().ok());
    length.is_multiple_of(PAGE_BYTES) && modified.is_some_and(|time| time.elapsed().unwrap_or_default() < GROWN_REST)
}

impl Content {
    pub fn of(location: &Location, how: &ReadSettings, known: &BTreeSet<Prefix>) -> Result<Hashed> {
        let mut hasher = Hasher { state: Xxh3Default::new(), length: 0, known, found: Vec::new(), lines: None };
        let (mut format, mut tail, mut wanted) = (Format::Json, Vec::new(), Ok(()));
        offer(location, how, &mut |piece| {
            match piece {
                Piece::Start(part, _) => format = part.format,
                Piece::Bytes(bytes) => {
                    tail.extend_from_slice(&bytes);
                    let early_bytes = tail.len().saturating_sub(CLOSING_BYTES);
                    hasher.take(tail.drain(..early_bytes).as_slice());
                }
                Piece::End => {}
            }
            wanted = how.cancellation.check();
            wanted.is_ok()
        })?;
        wanted?;
        let (mut stems, mut taken) = (Vec::new(), 0);
        for length in unclosed(format, &tail).into_iter().rev() {
            hasher.take(&tail[std::mem::replace(&mut taken, length)..length]);
            stems.push(hasher.prefix());
        }
        hasher.take(&tail[taken..]);
        // A row that an earlier load has taken stays taken.
        let known_bytes = hasher.found.last().map_or(0, |prefix| prefix.length);
        let lines = hasher.lines.filter(|lines| {
            format == Format::Csv
                && (known_bytes..hasher.length).contains(&lines.length)
                && awaits_buffer(location, hasher.length)
        });
        let content = Self { whole: lines.unwrap_or(hasher.prefix()), stems };
        Ok(Hashed { content, prefixes: hasher.found, is_in_row: lines.is_some() })
    }

    pub fn prefixes(&self) -> impl Iterator<Item = Prefix> {
        self.stems.iter().copied().chain([self.whole])
    }
}
