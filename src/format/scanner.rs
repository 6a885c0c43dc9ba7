//! What every format's scanner takes and gives.
//!
//! A scan is a pure step: from a [`Frame`] and some bytes to documents, faults and the next frame. It stops
//! before a document that the bytes cut short. However the input is cut, the same documents come out.

use super::parents::Parents;
use super::shape::{Extracted, Lexer, Packer, RunStart, Shapes};
use super::{Anchor, Context, Flaw, Found, Frame, Reading};
use crate::document::Value;
use crate::message::{Message, message};
use std::ops::Range;

/// What follows the bytes given to a scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    More,
    /// The first byte of what looks like a record.
    Record,
    /// Perhaps more, but a live input has paused: settle what can be settled.
    Quiet,
    /// Perhaps more, but a live input has kept the bytes at hand waiting too long for what follows them.
    Overdue,
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Malformed,
    Limit,
    Time,
    Place,
    Late,
    /// A row, by its output.
    Refused,
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["malformed", "limit", "time", "place", "late", "refused"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    /// The document's bytes, or of one past the size limit, its first few.
    pub range: Range<usize>,
    pub truncated: bool,
    pub reason: Reason,
    pub message: Message,
    /// It ends the run.
    pub fatal: bool,
}

pub trait Receiver {
    fn document(&mut self, found: &Found);

    /// No more than [`super::MAX_RUN`] of them.
    fn documents(&mut self, run: &[Found]) {
        run.iter().for_each(|found| self.document(found));
    }

    fn fault(&mut self, fault: Fault);
    fn note(&mut self, message: Message);
}

/// One thread's buffers and learnt shapes, for one [`Reading`].
#[derive(Default)]
pub struct Scanner {
    packer: Packer,
    shapes: Shapes,
    parents: Parents,
}

impl Scanner {
    /// Returns how many bytes are done with, and the best anchor met.
    pub fn scan(
        &mut self,
        reading: &Reading,
        frame: &mut Frame,
        bytes: &[u8],
        ending: Ending,
        receiver: &mut dyn Receiver,
    ) -> (usize, Option<Anchor>) {
        let Self { packer, shapes, parents } = self;
        packer.by_shortcut = false;
        let is_overdue = ending == Ending::Overdue;
        let ending = if is_overdue { Ending::More } else { ending };
        let (at, last_end, anchor, is_abandoned) = (0, None, None, false);
        let mut scan = Scan {
            reading,
            bytes,
            ending,
            is_overdue,
            is_abandoned,
            at,
            last_end,
            anchor,
            receiver,
            packer,
            shapes,
            parents,
        };
        frame.scan(&mut scan);
        (scan.at, scan.anchor)
    }

    #[cfg(any(test, fuzzing))]
    pub(super) fn shapes(&mut self) -> &mut Shapes {
        &mut self.shapes
    }
}

/// A scan under way.
pub(super) struct Scan<'a> {
    pub reading: &'a Reading,
    pub bytes: &'a [u8],
    /// Never [`Ending::Overdue`], which only a look ahead tells from [`Ending::More`].
    pub ending: Ending,
    pub is_overdue: bool,
    /// The rest of the file has been rejected.
    pub is_abandoned: bool,
    /// Everything before this is done with.
    pub at: usize,
    /// Where the last document that was handed on ends.
    pub last_end: Option<usize>,
    pub anchor: Option<Anchor>,
    pub receiver: &'a mut dyn Receiver,
    pub packer: &'a mut Packer,
    pub shapes: &'a mut Shapes,
    pub parents: &'a mut Parents,
}

/// `None` stops a scan: it needs more bytes, or has met a fatal fault.
pub(super) type Progress = Option<()>;

impl<'a> Scan<'a> {
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    pub fn is_last(&self) -> bool {
        self.ending == Ending::End
    }

    /// Whether the bytes at hand are all that there are to go by, for good or for now.
    pub fn is_settled(&self) -> bool {
        matches!(self.ending, Ending::End | Ending::Quiet)
    }

    /// Whether what is buffered is already too much for one document.
    pub fn is_past_limit(&self) -> bool {
        self.rest().len() > self.reading.max_document_bytes
    }

    pub fn wants_anchor(&self, depth: usize) -> bool {
        self.anchor.as_ref().is_none_or(|anchor| anchor.depth > depth)
    }

    /// Hands on the document just packed, and moves past it.
    #[inline(always)]
    pub fn deliver(&mut self, end: usize, context: Context) {
        self.deliver_as(&self.bytes[self.at..end], end, context);
    }

    /// [`Self::deliver`], with `raw` as the document's spelling.
    #[inline(always)]
    pub fn deliver_as(&mut self, raw: &[u8], end: usize, context: Context) {
        let parents = self.parents.value();
        let by_shortcut = std::mem::take(&mut self.packer.by_shortcut);
        let Packer { builder, extracted, .. } = &*self.packer;
        let reached = by_shortcut.then(|| extracted.reached(&self.bytes[self.at..]));
        let value = if by_shortcut { Value::MISSING } else { builder.value() };
        self.receiver.document(&Found { range: self.at..end, raw, value, reached, parents, context });
        (self.at, self.last_end) = (end, Some(end));
    }

    /// The bytes between the last document and the one at hand, if they are few.
    #[inline]
    pub fn gap(&self) -> Option<&'a [u8]> {
        const MAX_GAP_BYTES: usize = 128;
        self.bytes.get(self.last_end?..self.at).filter(|gap| gap.len() <= MAX_GAP_BYTES)
    }

    /// Hands on the document at hand and those after it, for as long as each has a known shape and is followed by the
    /// same [gap](Self::gap) and the same first `opening_bytes`. Such a document and gap must leave the frame as it is.
    /// Only `valid_bytes` of the rest are looked at. Returns whether there were any.
    #[inline]
    pub fn deliver_run<L: Lexer>(&mut self, valid_bytes: usize, opening_bytes: usize, context: Context) -> bool {
        let (bytes, gap) = (&self.bytes[..self.at + valid_bytes], self.last_end.unwrap_or(self.at)..self.at);
        let run = self.shapes.scan_run::<L>(self.reading, RunStart { bytes, gap: gap.clone(), opening_bytes });
        if run.len() == 0 {
            return false;
        }
        let run = found(bytes, run, self.parents, context);
        self.receiver.documents(&run);
        self.last_end = run.last().map(|last| last.range.end);
        self.at = self.last_end.map_or(self.at, |end| end + gap.len());
        true
    }

    /// Rejects the bytes up to `end`, or if that is not known yet, the first few. Moves nothing.
    pub fn reject(&mut self, flaw: Flaw, end: Option<usize>) {
        const EXCERPT_BYTES: usize = 1024;
        let max_bytes = self.reading.max_document_bytes;
        let end = end.filter(|end| end - self.at <= max_bytes);
        let range = self.at..end.unwrap_or(self.bytes.len().min(self.at + EXCERPT_BYTES.min(max_bytes)));
        let (reason, message) = describe(flaw);
        self.receiver.fault(Fault { range, truncated: end.is_none(), reason, message, fatal: false });
    }

    /// Rejects the rest of the file, at a fault that has no safe place after it. The next file is still read.
    pub fn abandon(&mut self, flaw: Flaw, within: &str) -> Progress {
        self.reject_rest(flaw, within, self.reading.is_one_part)
    }

    /// The same, ending the run only if `is_fatal`.
    pub fn reject_rest(&mut self, flaw: Flaw, within: &str, is_fatal: bool) -> Progress {
        if !is_fatal && !self.is_settled() && !self.is_past_limit() {
            return None;
        }
        let at = (self.at + flaw.at()).min(self.bytes.len());
        let cause = |cause| message!(cause, "; there is no safe place to go on from inside {within}");
        let flaw = match flaw {
            Flaw::Incomplete => cut_short(within),
            Flaw::Malformed(at, message) => Flaw::Malformed(at, cause(message)),
            Flaw::Limit(at, message) => Flaw::Limit(at, cause(message)),
        };
        if is_fatal {
            let (reason, message) = describe(flaw);
            self.receiver.fault(Fault { range: at..at, truncated: true, reason, message, fatal: true });
            return None;
        }
        self.reject(flaw, self.is_last().then_some(self.bytes.len()));
        self.pass_rest()
    }

    pub fn pass_rest(&mut self) -> Progress {
        (self.at, self.is_abandoned) = (self.bytes.len(), true);
        None
    }
}

/// The documents of a run, from where each is in `bytes` and what was taken from it.
#[inline(always)]
pub(super) fn found<'f>(
    bytes: &'f [u8],
    run: impl Iterator<Item = (Range<usize>, &'f Extracted)>,
    parents: &'f Parents,
    context: Context<'f>,
) -> Vec<Found<'f>> {
    let parents = parents.value();
    Vec::from_iter(run.map(|(range, extracted)| {
        let (raw, reached) = (&bytes[range.clone()], Some(extracted.reached(bytes)));
        Found { range, raw, value: Value::MISSING, reached, parents, context }
    }))
}

pub(super) fn cut_short(within: &str) -> Flaw {
    Flaw::Malformed(0, message!("the input is cut short inside {within}"))
}

fn describe(flaw: Flaw) -> (Reason, Message) {
    match flaw {
        Flaw::Incomplete => (Reason::Malformed, "the document is cut short".into()),
        Flaw::Malformed(_, message) => (Reason::Malformed, message),
        Flaw::Limit(_, message) => (Reason::Limit, message),
    }
}
