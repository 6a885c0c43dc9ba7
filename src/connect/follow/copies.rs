//! Tells a copy of a log from a new file. It takes both a related name and the same content, since two polls or two
//! days' logs may well start alike.

use super::content::{EDGE_BYTES, Prefix};
use super::listing::Listed;
use super::log::{Log, Reader};
use super::names;
use crate::connect::position::FileMark;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// Some programs keep a copy's time of writing only to the second or two.
const TIME_PRECISION: Duration = Duration::from_secs(2);

/// A file that holds no known log.
pub struct Newcomer<'l> {
    pub file: &'l Listed,
    /// The names of the files that it could be a copy of.
    pub originals: Vec<String>,
    /// Its first decoded bytes, once they have been asked for.
    head: std::cell::OnceCell<Vec<u8>>,
}

/// How a newcomer stands to a log that has lost its file.
pub enum Succession {
    /// It has all that was read, and the log goes on in it.
    Whole,
    /// It was made before the last bytes were read, as happens when a file is copied and then truncated.
    Short(Prefix),
    /// It is too early to tell, or to leave the file that is still open.
    Undecided,
}

fn starts_like(head: &[u8], mark: &FileMark) -> bool {
    let head = head.get(..mark.offset.min(EDGE_BYTES as u64) as usize);
    mark.fingerprint.head.is_none() || head.map(xxh3_64) == mark.fingerprint.head
}

impl<'l> Newcomer<'l> {
    pub fn new(file: &'l Listed) -> Self {
        Self { file, originals: names::originals(&file.name), head: Default::default() }
    }

    /// Whether its name is made from the one that the log had last.
    pub fn is_named_after(&self, mark: &FileMark) -> bool {
        self.file.name != mark.name && self.originals.iter().any(|name| name == names::uncompressed(&mark.name))
    }

    fn is_older_than(&self, mark: &FileMark) -> bool {
        mark.modified.duration_since(self.file.modified).is_ok_and(|older| older > TIME_PRECISION)
    }

    pub fn has_all_of(&self, mark: &FileMark, reader: &Reader) -> bool {
        let head = self.head.get_or_init(|| Prefix::of(self.file, EDGE_BYTES as u64, reader.how).edges.head);
        starts_like(head, mark) && Prefix::of(self.file, mark.offset, reader.how).is(mark.offset, mark.fingerprint)
    }

    /// Whether it has all that was read, and is not an older file that only happens to.
    pub fn continues(&self, mark: &FileMark, reader: &Reader) -> bool {
        !self.is_older_than(mark) && self.has_all_of(mark, reader)
    }

    /// `None` if it has nothing to do with `log`, which has lost its file.
    pub fn succession(&self, log: &Log, reader: &Reader) -> Option<Succession> {
        let (file, mark) = (self.file, &log.mark);
        let is_related = self.is_named_after(mark) || self.originals[1..].contains(&mark.live_name);
        let is_compression = names::is_compressed(&file.name) && !names::is_compressed(&mark.name);
        if self.is_named_after(mark) && log.content.is_some() {
            return Some(Succession::Undecided);
        }
        // It may have been renamed, unseen, before it was compressed.
        if is_compression && self.continues(mark, reader) {
            return Some(Succession::Whole);
        }
        if !is_related || names::is_compressed(&mark.name) || file.modified < reader.since {
            return None;
        }
        let prefix = Prefix::of(file, mark.offset, reader.how);
        // It may have been finished since it was first compared.
        if is_compression && prefix.is(mark.offset, mark.fingerprint) && !self.is_older_than(mark) {
            return Some(Succession::Whole);
        }
        let may_be_its_start =
            prefix.length < mark.offset && (prefix.length < EDGE_BYTES as u64 || starts_like(&prefix.edges.head, mark));
        match may_be_its_start {
            true if !prefix.is_sound => Some(Succession::Undecided),
            true if file.modified <= mark.modified => Some(Succession::Short(prefix)),
            _ => None,
        }
    }

    /// Whether it has, so far, nothing but the start of a log that still has its file.
    pub fn duplicates(&self, log: &Log, reader: &Reader) -> bool {
        let Some(original) = &log.file else { return false };
        if !self.is_named_after(&log.mark) && self.file.modified > original.modified {
            return false;
        }
        let agrees_up_to = |max_bytes| {
            let own = Prefix::of(self.file, max_bytes, reader.how);
            own.length == 0 || Prefix::of(original, own.length, reader.how).is(own.length, own.edges.fingerprint())
        };
        agrees_up_to(EDGE_BYTES as u64) && agrees_up_to(u64::MAX)
    }
}
