//! Puts one input's blocks back together: checks each guess, and scans what lies between them.

mod choice;
mod messages;
#[cfg(test)]
mod tests;

pub use choice::Undecided;

use super::excerpt::Excerpt;
use super::parked::OpenPart;
use super::scan::{Hint, Scanned, Scanners, count_newlines};
use crate::connect::{Part, SourcePosition};
use crate::error::Result;
use crate::format::{Anchor, Discovery, Ending, Fault, Format, Frame, Reading, Reason, Records, SAMPLE_BYTES};
use crate::message::message;
use crate::plan::{Background, Batch, Conventions, SourcePlan};
use serde::{Deserialize, Serialize};
use std::mem::swap;
use std::sync::Arc;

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
    #[serde(default)]
    pub undecided: Undecided,
    #[serde(default)]
    pub has_array_polls: bool,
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
    /// How many files or streams it has.
    locations: usize,
    /// Its parts are an address's answers, so another may always come.
    is_polled: bool,
    pub undecided: Undecided,
    /// Its JSON has come as top-level arrays.
    has_array_polls: bool,
    /// A live input's documents are waiting for one that shows where the records are.
    pub is_waiting: bool,
    /// Records that were found unasked, and not announced yet.
    pub discovered: Option<Discovery>,
}

impl<'r> Stitcher<'r> {
    pub fn new(source: &'r SourcePlan, locations: usize, is_one_part: bool, is_live: bool) -> Self {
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
            locations,
            is_polled: false,
            undecided: Undecided::default(),
            has_array_polls: false,
            is_waiting: false,
            discovered: None,
        }
    }

    pub fn polled(self, is_polled: bool) -> Self {
        Self { is_polled, ..self }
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
            undecided: self.undecided.clone(),
            has_array_polls: self.has_array_polls,
        }
    }

    pub fn restore(&mut self, state: StitcherState) {
        (self.position, self.frame, self.pending, self.end) = (state.position, state.frame, state.pending, state.end);
        (self.stalled_bytes, self.read_bytes) = (state.stalled_bytes, state.read_bytes);
        (self.hint.resolved, self.hint.anchor, self.hint.background) = (state.resolved, state.anchor, state.background);
        self.hint.is_unsettled = !self.hint.background.conventions.is_settled(&self.source.dissector);
        self.has_array_polls = state.has_array_polls;
        for (format, records) in state.records {
            if self.hint.readings[format as usize].is_none() {
                self.hint.readings[format as usize] = Some(self.new_reading(format, records));
            }
        }
        self.undecided = state.undecided;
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
        self.part = Some(block.part.clone());
        self.position.advance(&block.position);
        self.read_bytes += block.length as u64;
        if block.messages.is_some() {
            return self.take_messages(block, batch, *is_scanned, scanners, deliver);
        }
        let (bytes, part) = (block.bytes(), &block.part);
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
        let is_usual = self.undecided.held_parts() == 0 && !(block.is_last && part.damage().is_some());
        if let Some(guess) = guess.take().filter(|_| !waits && is_usual) {
            from = guess.start;
            // A binary format has no lines.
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

    /// Scans the first `length` of the pending bytes. `damage` is why they are the last, if they end too soon.
    fn scan_start(
        &mut self,
        reading: &Reading,
        mut length: usize,
        (ending, damage): (Ending, Option<&str>),
        scanners: &mut Scanners,
        deliver: &mut Deliver,
    ) -> Result<()> {
        let Some(part) = self.part.clone() else { return Ok(()) };
        // A row that is cut off may look whole.
        if damage.is_some() && part.format == Format::Csv {
            length = memchr::memrchr2(b'\n', b'\r', &self.pending).map_or(0, |at| at + 1);
        }
        if self.hint.is_unsettled {
            let mut conventions = Conventions::clone(&self.hint.background.conventions);
            scanners.survey(
                self.source.number,
                part.origin(),
                (reading, self.frame.clone()),
                &self.pending[..length],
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
            (reading, &self.hint.background),
            &mut self.frame,
            &self.pending[..length],
            ending,
            &mut batch,
        );
        if let Some(damage) = damage {
            reject_damaged_end(&mut batch, &self.pending, length, damage, self.is_one_part);
        }
        // A few bytes between guesses show less than the block before them did.
        self.learn(part.format, anchor.filter(|_| ending != Ending::Record), &batch);
        let (bytes, (end_offset, end_line)) = (&self.pending[..], self.end);
        deliver(
            &mut batch,
            &mut Excerpt {
                part: &part,
                bytes,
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

/// Rejects what is left of `bytes` after the `scanned` ones, or says why the scan's last fault came about.
fn reject_damaged_end(batch: &mut Batch, bytes: &[u8], scanned: usize, damage: &str, is_fatal: bool) {
    let last = batch.faults.pop_if(|last| last.fatal || last.range.end >= bytes.trim_ascii_end().len());
    let range = last.map_or(scanned, |last| last.range.start)..bytes.len();
    let message = message!("{damage}");
    batch.faults.push(Fault { range, truncated: true, reason: Reason::Malformed, message, fatal: is_fatal });
}
