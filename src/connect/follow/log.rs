//! One *log*: what has been written to one followed file, whichever file holds that by now.

use super::content::{Content, Prefix};
use super::listing::{Listed, Listing};
use super::names;
use crate::connect::position::{FileMark, FollowStep};
use crate::connect::{Block, BlockSender, Part, ReadSettings, SourcePosition};
use crate::error::Result;
use crate::format::Format;
use crate::message::message;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How long a file must rest before its last bytes count as its end, once another has taken its name.
pub const ROTATED_REST: Duration = Duration::from_millis(250);
/// The same once it is gone, or once a newer file has appeared, if it was written in one go.
const DELIVERED_REST: Duration = Duration::from_secs(3);
const ONE_GO: Duration = Duration::from_secs(1);
/// The same for one that grew over time or ends in a CSV row, whose writer may be holding the rest of a line.
pub const GROWN_REST: Duration = Duration::from_secs(600);
/// A writer's buffer is a multiple of this, so a file of such a size is likely to have more to come.
pub const PAGE_BYTES: u64 = 4096;

/// What all the logs of an input are read with.
pub struct Reader<'r> {
    pub how: &'r ReadSettings,
    pub sender: &'r dyn BlockSender,
    pub buffer: Vec<u8>,
    /// When the job first ran.
    pub since: SystemTime,
}

pub struct Log {
    pub number: u64,
    pub mark: FileMark,
    /// `None` while no listed file is known to hold it.
    pub file: Option<Listed>,
    /// When it was last in a listed file.
    pub last_seen: Instant,
    /// Present while the file is held open, and so can be read even if it is moved away or deleted.
    pub content: Option<Content>,
    /// Whether this run has compared the file with the mark.
    is_checked: bool,
    /// When the first and the last bytes that this run has read of it were written.
    written: Option<(SystemTime, SystemTime)>,
}

impl Log {
    pub fn new(number: u64, mark: FileMark) -> Self {
        Self {
            number,
            file: None,
            last_seen: Instant::now(),
            content: None,
            is_checked: mark.has_ended,
            written: None,
            mark,
        }
    }

    pub fn move_to(&mut self, file: &Listed, listing: &Listing) {
        if self.mark.id != Some(file.id) {
            (self.mark.id, self.content, self.is_checked) = (Some(file.id), None, false);
        }
        if self.mark.live_name.is_empty() {
            self.mark.live_name = listing.live_name(file);
        }
        self.mark.name.clone_from(&file.name);
        (self.file, self.last_seen) = (Some(file.clone()), Instant::now());
    }

    /// Whether the file that it is in still has what was read.
    pub fn is_intact(&self, how: &ReadSettings) -> bool {
        let FileMark { offset, fingerprint, .. } = self.mark;
        self.file.as_ref().is_some_and(|file| offset == 0 || Prefix::of(file, offset, how).is(offset, fingerprint))
    }

    /// Leaves the file, which now holds another log.
    fn note_truncation(&mut self) {
        (self.mark.id, self.file, self.content, self.last_seen) = (None, None, None, Instant::now());
    }

    fn open(&mut self, is_final: bool, how: &ReadSettings) -> Result<()> {
        let Some(file) = self.file.as_ref().filter(|_| self.content.is_none()) else { return Ok(()) };
        let FileMark { offset, fingerprint, replay_bytes, .. } = self.mark;
        let max_bytes = replay_bytes.unwrap_or(u64::MAX);
        // Some bytes were too few to tell the format by, and were read only since the file seemed to have ended.
        let content = match Content::open(file, max_bytes, is_final, how)? {
            None if offset > 0 => Content::open(file, max_bytes, true, how)?,
            content => content,
        };
        let Some(mut content) = content else { return Ok(()) };
        content.allow(content.metadata()?.len().min(max_bytes), false);
        content.skip_to(offset)?;
        if offset == 0 || (content.offset == offset && fingerprint.fits(content.edges.fingerprint())) {
            self.content = Some(content);
        } else {
            self.note_truncation();
        }
        Ok(())
    }

    /// Whether it is closed, and its file may have changed since it was read.
    fn is_stale(&self) -> bool {
        let stamp = (self.mark.size_bytes, self.mark.modified);
        let has_changed = |file: &Listed| !self.is_checked || (file.size_bytes, file.modified) != stamp;
        self.content.is_none() && self.file.as_ref().is_some_and(has_changed)
    }

    /// Leaves a closed file that has been truncated, and then returns false.
    pub fn check(&mut self, how: &ReadSettings) -> bool {
        let is_truncated = self.is_stale()
            && !self.is_intact(how)
            && self.file.as_ref().is_some_and(|file| matches!(file.open(), Ok(Some(_))));
        if is_truncated {
            self.note_truncation();
        }
        !is_truncated
    }

    /// Sends what the file has gained. Returns whether that was anything.
    pub fn read(&mut self, reader: &mut Reader) -> Result<bool> {
        let (was_checked, before) = (self.is_checked, self.mark.offset);
        if self.is_stale() {
            self.open(false, reader.how)?;
        }
        if let Err(error) = self.drain(false, reader) {
            reader.sender.check()?;
            // Damage to a compressed file costs only that file's remainder.
            let file =
                self.file.as_ref().filter(|file| names::is_compressed(&file.name)).ok_or_else(|| error.clone())?;
            reader.sender.warn(message!(error.message(), "; the rest of the file is passed over"));
            (self.mark.size_bytes, self.mark.modified) = (file.size_bytes, file.modified);
            (self.mark.has_ended, self.content, self.is_checked) = (true, None, true);
            self.send_mark(reader)?;
        }
        if !was_checked && self.content.is_some() {
            // The bytes that were pending at the checkpoint may be a whole document, which must not wait for more.
            self.is_checked = true;
            self.send_mark(reader)?;
        }
        Ok(self.mark.offset > before)
    }

    /// Reads no further than the file's present size, so that a fast writer leaves the other files their turns.
    fn drain(&mut self, is_final: bool, reader: &mut Reader) -> Result<()> {
        let Some(content) = &self.content else { return Ok(()) };
        let metadata = content.metadata()?;
        let modified = metadata.modified().unwrap_or(self.mark.modified);
        // A write soon after another may leave the time as it was.
        let is_quiet = !is_final && modified.elapsed().is_ok_and(|quiet| quiet > DELIVERED_REST);
        if is_quiet && (metadata.len(), modified) == (self.mark.size_bytes, self.mark.modified) {
            return Ok(());
        }
        content.allow(self.mark.replay_bytes.unwrap_or(metadata.len()), is_final);
        while let Some(content) = &mut self.content {
            let length = content.read(&mut reader.buffer)?;
            if content.was_truncated() && length == 0 {
                self.note_truncation();
            } else if length == 0 {
                (self.mark.size_bytes, self.mark.modified) = (metadata.len(), modified);
                break;
            } else {
                self.written = Some((self.written.map_or(modified, |written| written.0), modified));
                let mark = &mut self.mark;
                (mark.offset, mark.fingerprint) = (content.offset, content.edges.fingerprint());
                (mark.format, mark.has_ended) = (content.part.format, false);
                mark.is_in_row =
                    mark.format == Format::Csv && content.edges.is_in_line() && !names::is_compressed(&mark.name);
                // More of the file may be left, so it must not pass for unchanged.
                (mark.size_bytes, mark.modified) = (0, modified);
                let buffer = match length > reader.buffer.len() / 8 {
                    true => std::mem::replace(&mut reader.buffer, reader.sender.buffer()),
                    false => reader.buffer[..length].to_vec(),
                };
                reader.sender.send(Block {
                    offset: self.mark.offset - length as u64,
                    buffer,
                    length,
                    ..self.block(reader)
                })?;
            }
        }
        Ok(())
    }

    /// Whether it was written over time, and not in one go.
    fn has_grown(&self) -> bool {
        let mut spans = self.file.iter().map(|file| (file.born, file.modified)).chain(self.written);
        spans.any(|(first, last)| last.duration_since(first).is_ok_and(|span| span > ONE_GO))
    }

    /// Whether it is CSV that seems to have been written whole, in one go.
    pub fn is_delivered_csv(&self) -> bool {
        self.mark.format == Format::Csv && !self.has_grown() && !self.mark.offset.is_multiple_of(PAGE_BYTES)
    }

    /// Whether its writer seems to have finished with it. With `omits_line_end`, that writer is known to end a CSV file
    /// without one.
    pub fn is_at_rest(&self, listing: &Listing, omits_line_end: bool) -> bool {
        let (born, modified) = self.file.as_ref().map_or((UNIX_EPOCH, UNIX_EPOCH), |file| (file.born, file.modified));
        let rested = born.max(modified).max(self.mark.modified).elapsed().unwrap_or(Duration::MAX);
        let may_go_on = self.has_grown() || (self.mark.is_in_row && !(omits_line_end && self.is_delivered_csv()));
        match &self.file {
            _ if self.mark.replay_bytes.is_some() => true,
            None if self.content.is_none() => {
                listing.has_replaced(&self.mark) || self.last_seen.elapsed() >= DELIVERED_REST
            }
            _ if listing.has_replaced(&self.mark) => rested >= ROTATED_REST,
            None => rested.min(self.last_seen.elapsed()) >= DELIVERED_REST,
            Some(file) => listing.has_successor(file) && rested >= if may_go_on { GROWN_REST } else { DELIVERED_REST },
        }
    }

    /// Has its last bytes scanned as an end, and closes the file. It is read on if it grows after all.
    pub fn end(&mut self, reader: &mut Reader) -> Result<()> {
        let was_listed = self.file.is_some();
        let drained = self.open(true, reader.how).and_then(|()| self.drain(true, reader));
        if let Err(error) = &drained {
            reader.sender.check()?;
            // A compressed file shows that it is unfinished, so its last bytes are no end.
            reader.sender.warn(message!(error.message(), "; the rest is read if the file grows"));
        }
        match self.mark.id {
            // It has been truncated only now, and its copy is yet to be looked for.
            None if was_listed => return Ok(()),
            None => reader.sender.warn(
                format!("{} was truncated or written anew, so it is read again from its start", self.mark.name).into(),
            ),
            Some(_) => {}
        }
        let is_replay = self.mark.replay_bytes.take().inspect(|&read| self.mark.size_bytes = read).is_some();
        (self.mark.has_ended, self.content) = (true, None);
        let position = self.step(Some(self.mark.clone()), is_replay, reader);
        let block = Block { is_last: drained.is_ok(), position, ..self.block(reader) };
        // A row that is cut off may look whole.
        if self.mark.is_in_row && self.has_grown() && !is_replay {
            block.part.damage.get_or_init(|| "the row has no line end, so its writer may have stopped in it".into());
        }
        reader.sender.send(block)
    }

    /// Has the next checkpoint know where it is.
    pub fn send_mark(&self, reader: &Reader) -> Result<()> {
        if self.mark.offset > 0 { reader.sender.send(self.block(reader)) } else { Ok(()) }
    }

    pub fn forget(self, reader: &Reader) -> Result<()> {
        reader.sender.send(Block { position: self.step(None, false, reader), ..self.block(reader) })
    }

    fn step(&self, mark: Option<FileMark>, is_replay: bool, reader: &Reader) -> SourcePosition {
        SourcePosition::FollowStep(Box::new(FollowStep { number: self.number, mark, since: reader.since, is_replay }))
    }

    /// One with no bytes.
    fn block(&self, reader: &Reader) -> Block {
        let closed = || Arc::new(Part::new(self.mark.name.clone(), self.mark.format));
        Block {
            part: self.content.as_ref().map_or_else(closed, |content| content.part.clone()),
            offset: self.mark.offset,
            buffer: Vec::new(),
            length: 0,
            is_last: false,
            position: self.step(Some(self.mark.clone()), self.mark.replay_bytes.is_some(), reader),
            messages: None,
        }
    }
}
