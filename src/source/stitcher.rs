//! Puts one input's blocks back together: checks each guess, and scans what lies between them.

use super::parked::OpenPart;
use super::sampler::scan_whole;
use super::scan::{Hint, Scanned, Scanners, count_newlines};
use crate::connect::{Block, Message, Messages, Part, SourcePosition};
use crate::error::Result;
use crate::format::{Anchor, Discovery, Ending, Format, Frame, Reading, Records, SAMPLE_BYTES};
use crate::observe::Locator;
use crate::plan::{Background, Batch, Conventions, SourcePlan};
use serde::{Deserialize, Serialize};
use std::mem::swap;
use std::sync::Arc;

/// Scanned bytes, and where they lie in their part.
pub struct Excerpt<'a> {
    pub part: &'a Arc<Part>,
    pub bytes: &'a [u8],
    /// The part ends with them.
    pub is_last: bool,
    messages: Option<&'a Messages>,
    offset: u64,
    /// The line that follows the last byte.
    end_line: u64,
    /// An index into `bytes`, and its line.
    cursor: (usize, u64),
}

impl Excerpt<'_> {
    /// The message that the byte at `at` is in.
    #[inline]
    pub fn message(&self, at: usize) -> Option<&Message> {
        self.messages?.around(at)
    }

    /// Where the document that starts at `at` is.
    pub fn locate(&mut self, at: usize) -> Locator {
        match self.message(at) {
            Some(message) => {
                Locator { part: self.part.clone(), position: message.offset, message: Some(message.partition) }
            }
            None => Locator::at(self.part.clone(), self.position(at)),
        }
    }

    /// Whether its documents are in a broker's messages.
    pub fn has_messages(&self) -> bool {
        self.messages.is_some()
    }

    /// The line of the byte at `at`, or in BSON its offset. Counted only when asked for, from the last answer.
    fn position(&mut self, at: usize) -> u64 {
        if self.part.format == Format::Bson {
            return self.offset + at as u64;
        }
        let (from, line) = if at.abs_diff(self.cursor.0) < self.bytes.len() - at {
            self.cursor
        } else {
            (self.bytes.len(), self.end_line)
        };
        let between = count_newlines(&self.bytes[at.min(from)..at.max(from)]);
        self.cursor = (at, if at < from { line - between } else { line + between });
        self.cursor.1
    }
}

/// Takes each batch, in the input's order. It may keep the batch's content.
pub type Deliver<'d> = dyn FnMut(&mut Batch, &mut Excerpt) -> Result<()> + 'd;

/// All that another process, or a later run, needs to take the next block.
#[derive(Clone, Serialize, Deserialize)]
pub struct StitcherState {
    pub position: SourcePosition,
    pub frame: Frame,
    #[serde(with = "serde_bytes")]
    pub pending: Vec<u8>,
    pub end: (u64, u64),
    pub stalled_bytes: usize,
    pub read_bytes: u64,
    pub resolved: u64,
    /// For each format that they have been chosen for.
    pub records: Vec<(Format, Records)>,
    pub anchor: Option<(Format, Arc<Anchor>)>,
    pub background: Background,
}

pub struct Stitcher<'r> {
    source: &'r SourcePlan,
    is_live: bool,
    part: Option<Arc<Part>>,
    frame: Frame,
    /// The bytes that no scan has finished with.
    pending: Vec<u8>,
    /// The offset and line that follow them.
    end: (u64, u64),
    /// How many there were when a scan last got nowhere. Waiting for twice that keeps a large document linear.
    stalled_bytes: usize,
    batch: Batch,
    pub hint: Hint,
    pub read_bytes: u64,
    /// Where the input goes on after the bytes that have been taken.
    pub position: SourcePosition,
    /// Whether the input is one file or pipe.
    is_one_part: bool,
    /// Records that were found unasked, and not announced yet.
    pub discovered: Option<Discovery>,
}

impl<'r> Stitcher<'r> {
    pub fn new(source: &'r SourcePlan, is_one_part: bool, is_live: bool) -> Self {
        let (frame, batch) = (Frame::new(Format::Json), Batch::default());
        let hint = Hint { is_unsettled: !Conventions::default().is_settled(&source.dissector), ..Hint::default() };
        Self {
            source,
            is_live,
            part: None,
            frame,
            pending: Vec::new(),
            end: (0, 1),
            stalled_bytes: 0,
            batch,
            hint,
            read_bytes: 0,
            position: SourcePosition::START,
            is_one_part,
            discovered: None,
        }
    }

    pub fn state(&self) -> StitcherState {
        let Self { end, stalled_bytes, read_bytes, .. } = *self;
        let Hint { resolved, anchor, background, readings, .. } = self.hint.clone();
        let (position, frame, pending) = (self.position.clone(), self.frame.clone(), self.pending.clone());
        let chosen = Format::ALL.into_iter().zip(readings);
        let records = chosen.filter_map(|(format, reading)| Some((format, reading?.records.clone()))).collect();
        StitcherState {
            position,
            frame,
            pending,
            end,
            stalled_bytes,
            read_bytes,
            resolved,
            records,
            anchor,
            background,
        }
    }

    pub fn restore(&mut self, state: StitcherState) {
        (self.position, self.frame, self.pending, self.end) = (state.position, state.frame, state.pending, state.end);
        (self.stalled_bytes, self.read_bytes) = (state.stalled_bytes, state.read_bytes);
        (self.hint.resolved, self.hint.anchor, self.hint.background) = (state.resolved, state.anchor, state.background);
        self.hint.is_unsettled = !self.hint.background.conventions.is_settled(&self.source.dissector);
        for (format, records) in state.records {
            self.hint.readings[format as usize].get_or_insert_with(|| Arc::new(self.source.reading(format, records)));
        }
    }

    pub fn open_part(&self) -> OpenPart {
        let (part, frame, pending) = (self.part.clone(), self.frame.clone(), self.pending.clone());
        OpenPart { part, frame, pending, end: self.end, stalled_bytes: self.stalled_bytes, documents: 0 }
    }

    /// Goes on in another file, and gives back how far it had got in the present one.
    pub fn swap_part(&mut self, mut other: OpenPart) -> OpenPart {
        swap(&mut self.part, &mut other.part);
        swap(&mut self.frame, &mut other.frame);
        swap(&mut self.pending, &mut other.pending);
        swap(&mut self.end, &mut other.end);
        swap(&mut self.stalled_bytes, &mut other.stalled_bytes);
        other
    }

    fn adopt(&mut self, conventions: Conventions) {
        self.hint.is_unsettled = !conventions.is_settled(&self.source.dissector);
        self.hint.background.conventions = Arc::new(conventions);
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Where the bytes that no scan has finished with start, and end, among all that have been read.
    pub fn pending_range(&self) -> std::ops::Range<u64> {
        self.read_bytes.saturating_sub(self.pending.len() as u64)..self.read_bytes
    }

    /// `is_urgent` scans even what is likely still to be cut short.
    pub fn take(
        &mut self,
        scanned: &mut Scanned,
        is_urgent: bool,
        scanners: &mut Scanners,
        deliver: &mut Deliver,
    ) -> Result<()> {
        let Scanned { block, newlines, guess, is_scanned, batch, .. } = scanned;
        let (bytes, part) = (block.bytes(), &block.part);
        self.part = Some(part.clone());
        self.position.advance(&block.position);
        self.read_bytes += bytes.len() as u64;
        if block.messages.is_some() {
            self.is_one_part = false;
            return self.take_messages(block, batch, *is_scanned, scanners, deliver);
        }
        if block.offset == 0 {
            (self.frame, self.end, self.stalled_bytes) = (Frame::new(part.format), (0, 1), 0);
            self.pending.clear();
        }
        let block_end = (self.end.0 + bytes.len() as u64, self.end.1 + *newlines);
        let limit_bytes = self.hint.readings[part.format as usize]
            .as_ref()
            .map_or(usize::MAX, |reading| reading.max_document_bytes + 8);
        let enough_bytes = if self.stalled_bytes < limit_bytes {
            limit_bytes.min(2 * self.stalled_bytes)
        } else {
            self.stalled_bytes / 4 * 5
        };
        let waits = self.pending.len() + bytes.len() < enough_bytes && !block.is_last && !is_urgent;
        let mut from = 0;
        if let Some(guess) = guess.take().filter(|_| !waits) {
            from = guess.start;
            // BSON has no lines.
            self.append(&bytes[..from], count_newlines(&bytes[..from]).min(*newlines));
            if self.has_pending() {
                self.scan_pending(Ending::Record, scanners, deliver)?;
            }
            if !self.has_pending() && guess.assumed.is_none_or(|anchor| anchor.frame == self.frame) {
                let (bytes, offset) = (&bytes[from..], self.end.0);
                self.learn(part.format, guess.anchor, batch);
                deliver(
                    batch,
                    &mut Excerpt {
                        part,
                        bytes,
                        is_last: block.is_last,
                        messages: None,
                        offset,
                        end_line: block_end.1,
                        cursor: (0, self.end.1),
                    },
                )?;
                self.pending.extend_from_slice(&block.bytes()[guess.end..]);
                (self.frame, self.end, self.stalled_bytes) = (guess.frame, block_end, self.pending.len());
                return Ok(());
            }
        }
        self.append(&bytes[from..], block_end.1 - self.end.1);
        if waits { Ok(()) } else { self.scan_pending(block.ending(), scanners, deliver) }
    }

    /// How to read a format, once `start` has shown where its records are.
    fn reading(&mut self, format: Format, start: &[u8], ending: Ending) -> Option<Arc<Reading>> {
        let reading = &mut self.hint.readings[format as usize];
        // An empty file says nothing of where the next one's records are.
        if reading.is_none() && !(if format == Format::Bson { start } else { start.trim_ascii() }).is_empty() {
            let found = self.source.records(format, (start, ending), self.is_one_part);
            self.discovered = found.clone().filter(|_| self.source.named_records(format).is_none());
            *reading = found.map(|found| Arc::new(self.source.reading(format, found.records)));
        }
        reading.clone()
    }

    fn take_messages(
        &mut self,
        block: &Block,
        batch: &mut Batch,
        is_scanned: bool,
        scanners: &mut Scanners,
        deliver: &mut Deliver,
    ) -> Result<()> {
        let (part, bytes, messages) = (&block.part, block.bytes(), block.messages.as_deref());
        if let Some(messages) = messages.filter(|messages| !is_scanned && !messages.all.is_empty()) {
            let sound = messages.all.iter().filter(|message| message.flaw.is_none());
            let mut contents = sound.map(|message| &bytes[message.range.clone()]);
            // A message with no whole document says nothing of where the records are, but must still be rejected.
            let mut reading = Arc::new(self.source.reading(part.format, Records::default()));
            let is_whole = |content: &&[u8]| {
                let mut is_whole = false;
                scan_whole(&reading, content, |_, _| is_whole = true);
                is_whole
            };
            let first = match self.source.named_records(part.format) {
                Some(_) => contents.next(),
                None => contents.find(is_whole),
            };
            reading = self.reading(part.format, first.unwrap_or_default(), Ending::End).unwrap_or(reading);
            if self.hint.is_unsettled {
                let mut conventions = Conventions::clone(&self.hint.background.conventions);
                for message in messages.all.iter().filter(|message| message.flaw.is_none()) {
                    let (start, bytes) = ((&*reading, Frame::new(part.format)), &bytes[message.range.clone()]);
                    scanners.survey(
                        self.source.number,
                        messages.origin(message),
                        start,
                        bytes,
                        Ending::End,
                        &mut conventions,
                    );
                }
                self.adopt(conventions);
            }
            batch.reset(self.hint.resolved);
            scanners.scan_messages(self.source.number, block, (&reading, &self.hint.background), batch);
        }
        self.learn(part.format, None, batch);
        deliver(batch, &mut Excerpt { part, bytes, is_last: false, messages, offset: 0, end_line: 1, cursor: (0, 1) })
    }

    fn append(&mut self, bytes: &[u8], newlines: u64) {
        self.pending.extend_from_slice(bytes);
        self.end = (self.end.0 + bytes.len() as u64, self.end.1 + newlines);
    }

    fn learn(&mut self, format: Format, anchor: Option<Anchor>, batch: &Batch) {
        self.hint.resolved |= batch.resolved;
        self.hint.background.recent.extend(&batch.recent);
        if let Some(anchor) = anchor {
            self.hint.anchor = Some((format, Arc::new(anchor)));
        }
    }

    pub fn scan_pending(&mut self, ending: Ending, scanners: &mut Scanners, deliver: &mut Deliver) -> Result<()> {
        let Some(part) = self.part.clone() else { return Ok(()) };
        self.stalled_bytes = self.pending.len();
        let pending = std::mem::take(&mut self.pending);
        let is_new = self.hint.readings[part.format as usize].is_none();
        let reading = self.reading(part.format, &pending, ending);
        // It was the choice of records that was overdue. They have yet to wait for anything.
        let ending = if is_new && ending == Ending::Overdue { Ending::More } else { ending };
        self.pending = pending;
        let Some(reading) = reading else { return Ok(()) };
        if self.hint.is_unsettled {
            let mut conventions = Conventions::clone(&self.hint.background.conventions);
            scanners.survey(
                self.source.number,
                part.origin(),
                (&reading, self.frame.clone()),
                &self.pending,
                ending,
                &mut conventions,
            );
            // A file may clear up a doubt before any of it is read. A live input's rows cannot wait for that.
            let is_early = ending == Ending::More && !self.is_live && self.pending.len() < SAMPLE_BYTES;
            if is_early && conventions.is_in_doubt(&self.source.dissector) {
                return Ok(());
            }
            self.adopt(conventions);
        }
        let mut batch = std::mem::take(&mut self.batch);
        batch.reset(self.hint.resolved);
        let (length, anchor) = scanners.scan(
            (self.source.number, &part),
            (&reading, &self.hint.background),
            &mut self.frame,
            &self.pending,
            ending,
            &mut batch,
        );
        // A few bytes between guesses show less than the block before them did.
        self.learn(part.format, anchor.filter(|_| ending != Ending::Record), &batch);
        let (bytes, (end_offset, end_line)) = (&self.pending[..], self.end);
        deliver(
            &mut batch,
            &mut Excerpt {
                part: &part,
                bytes,
                is_last: ending == Ending::End,
                messages: None,
                offset: end_offset - bytes.len() as u64,
                end_line,
                cursor: (bytes.len(), end_line),
            },
        )?;
        self.pending.drain(..length);
        self.pending.shrink_to((2 * self.pending.len()).max(4 << 20));
        (self.batch, self.stalled_bytes) = (batch, self.pending.len());
        Ok(())
    }
}
