//! All the logs of one followed input.

use super::listing::{Listed, Listing};
use super::log::{Log, Reader};
use crate::connect::position::{FileId, FileMark, Fingerprint, FollowPosition};
use crate::error::Result;
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};
use xxhash_rust::xxh3::xxh3_64;

/// Past this many open files, the others are opened only when a listing shows that they have changed.
const MAX_OPEN: usize = 64;
/// How long a log that has lost its file may still turn up in a copy.
const REMEMBERED: Duration = Duration::from_secs(60);
/// So many CSV files in a row whose last lines have no end show that their writer leaves it out.
const HABIT_FILES: usize = 3;

pub struct Logs<'r> {
    pub reader: Reader<'r>,
    pub all: BTreeMap<u64, Log>,
    open: Vec<u64>,
}

fn unread(id: FileId) -> FileMark {
    let (name, live_name, format, offset, fingerprint, size_bytes, has_ended, replay_bytes) = Default::default();
    let (id, modified, is_in_row) = (Some(id), UNIX_EPOCH, false);
    FileMark {
        id,
        name,
        live_name,
        format,
        offset,
        fingerprint,
        size_bytes,
        modified,
        has_ended,
        replay_bytes,
        is_in_row,
    }
}

impl<'r> Logs<'r> {
    pub fn new(position: &FollowPosition, reader: Reader<'r>) -> Self {
        let of_format_1 = position.current.iter().map(|(id, offset, tail)| {
            let fingerprint = Fingerprint { head: None, tail: xxh3_64(tail) };
            (0, FileMark { offset: *offset, fingerprint, ..unread(*id) })
        });
        let marks = of_format_1.chain(position.marks.clone());
        Self { reader, all: marks.map(|(number, mark)| (number, Log::new(number, mark))).collect(), open: Vec::new() }
    }

    pub fn marks(&self) -> impl Iterator<Item = &FileMark> + Clone {
        self.all.values().map(|log| &log.mark)
    }

    /// Those that no listed file is known to hold, from the last written.
    pub fn orphans(&self) -> Vec<&Log> {
        let mut orphans: Vec<_> = self.all.values().filter(|log| log.file.is_none() && log.mark.offset > 0).collect();
        orphans.sort_by_key(|log| std::cmp::Reverse((log.mark.modified, log.number)));
        orphans
    }

    /// Reads on in the open files. Returns whether any had more, and whether any was truncated.
    pub fn read_open(&mut self) -> Result<(bool, bool)> {
        let (mut has_read, mut has_lost) = (false, false);
        for number in &self.open {
            let Some(log) = self.all.get_mut(number).filter(|log| log.content.is_some()) else { continue };
            has_read |= log.read(&mut self.reader)?;
            has_lost |= log.content.is_none();
        }
        Ok((has_read, has_lost))
    }

    /// Finds each log's file by its identity, and reads on in those that have changed. Returns false if one turns out
    /// to be truncated, since its copy may be newer than the listing.
    pub fn locate(&mut self, listing: &Listing) -> Result<bool> {
        let mut is_settled = true;
        for log in self.all.values_mut() {
            let Some(file) = log.mark.id.and_then(|id| listing.files.get(&id)) else {
                log.file = None;
                continue;
            };
            let is_renamed = log.mark.name != file.name && !log.mark.name.is_empty();
            log.move_to(file, listing);
            let is_truncated = !log.check(self.reader.how);
            if is_renamed || is_truncated {
                log.send_mark(&self.reader)?;
            }
            is_settled &= !is_truncated;
        }
        Ok(is_settled)
    }

    /// Reads on in every log, from the oldest, and ends or forgets those that are over.
    pub fn read_all(&mut self, listing: &Listing) -> Result<()> {
        self.open.clear();
        let delivered = self.all.values().rev().filter(|log| log.is_delivered_csv()).take(HABIT_FILES);
        let omits_line_end = delivered.filter(|log| log.mark.is_in_row).count() == HABIT_FILES;
        for log in self.all.values_mut() {
            read(log, (listing, omits_line_end), &mut self.reader, &mut self.open)?;
        }
        let is_gone = |log: &Log| log.file.is_none() && log.mark.has_ended && log.last_seen.elapsed() >= REMEMBERED;
        self.all.extract_if(.., |_, log| is_gone(log)).try_for_each(|(_, log)| log.forget(&self.reader))
    }

    /// Reads a new file. Its first `replay_bytes` give no documents.
    pub fn start(&mut self, file: &Listed, replay_bytes: Option<u64>, listing: &Listing) -> Result<&Log> {
        // Zero is for the file that format 1 was in.
        let number = self.all.last_key_value().map_or(1, |last| last.0 + 1);
        let log = self.all.entry(number).or_insert(Log::new(number, FileMark { replay_bytes, ..unread(file.id) }));
        log.move_to(file, listing);
        read(log, (listing, false), &mut self.reader, &mut self.open).map(|()| &*log)
    }
}

fn read(
    log: &mut Log,
    (listing, omits_line_end): (&Listing, bool),
    reader: &mut Reader,
    open: &mut Vec<u64>,
) -> Result<()> {
    let was_listed = log.file.is_some();
    log.read(reader)?;
    if !log.mark.has_ended && log.file.is_some() == was_listed && log.is_at_rest(listing, omits_line_end) {
        log.end(reader)?;
    }
    log.content.take_if(|_| log.mark.has_ended || (open.len() >= MAX_OPEN && log.file.is_some()));
    open.extend(log.content.is_some().then_some(log.number));
    Ok(())
}
