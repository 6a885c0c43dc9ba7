//! What every format's scanner takes and gives.
//!
//! A scan is a pure step: from a [`Frame`] and some bytes to documents, faults and the next frame. It stops
//! before a document that the bytes cut short. However the input is cut, the same documents come out.

use super::packer::Packer;
use super::parents::{ParentField, Parents};
use super::shape::Shapes;
use super::{Flaw, Format, RecordPath, Records, bson, csv, json, xml};
use crate::document::{Reached, Shortcuts, Value, Want};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// How to read one input in one format.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub format: Format,
    pub records: Records,
    /// The other side's records in a mixed XML stream, whose faults are the other side's to report.
    pub foreign: Option<RecordPath>,
    pub want: Want,
    pub parent_want: Want,
    /// The fields of `parent_want` that a record waits for, if they have not come before it.
    pub parent_fields: Vec<ParentField>,
    /// The job has a path such as `.[0]`, so a top-level array of values is one record.
    pub indexes_records: bool,
    /// Set if every path that the job reads has a shortcut, so that [`Found::value`] may be left out.
    pub shortcuts: Option<Shortcuts>,
    /// XML children that are arrays even when alone.
    pub arrays: Vec<String>,
    /// `--encoding` was given, and overrides what any XML document declares.
    pub forces_encoding: bool,
    pub delimiter: Option<u8>,
    pub columns: Option<Vec<String>>,
    /// `--decimal` was given, so a CSV file's own values need not show it.
    pub has_decimal_mark: bool,
    pub front_end: crate::front_end::FrontEnd,
    pub max_document_bytes: usize,
    pub by_shape: bool,
}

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
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["malformed", "limit", "time", "place", "late"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    /// The document's bytes, or of one past the size limit, its first few.
    pub range: Range<usize>,
    pub truncated: bool,
    pub reason: Reason,
    pub message: String,
    /// There is no safe place to go on from.
    pub fatal: bool,
}

pub struct Found<'a> {
    pub range: Range<usize>,
    pub raw: &'a [u8],
    /// The wanted parts, unless they are in `reached`.
    pub value: Value<'a>,
    pub reached: Option<Reached<'a>>,
    /// An array of the wanted fields of each level of the envelope, the innermost first.
    pub parents: Value<'a>,
    /// For XML, what is declared outside the record.
    pub context: Option<&'a xml::Frame>,
}

pub trait Receiver {
    fn document(&mut self, found: &Found);
    fn fault(&mut self, fault: Fault);
    fn note(&mut self, message: String);
}

/// All that a scan must remember of the bytes before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Frame {
    Json(json::Frame),
    Xml(xml::Frame),
    Bson(bson::Frame),
    Csv(csv::Frame),
}

impl Frame {
    pub fn new(format: Format) -> Self {
        match format {
            Format::Json => Self::Json(json::Frame::default()),
            Format::Xml => Self::Xml(xml::Frame::default()),
            Format::Bson => Self::Bson(bson::Frame::default()),
            Format::Csv => Self::Csv(csv::Frame::default()),
        }
    }
}

/// How to guess where a record starts in a block further on, and the frame to expect there.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Anchor {
    pub frame: Frame,
    /// The bytes around a record's start, which lies `lead_bytes` into them.
    pub(super) marker: Vec<u8>,
    pub(super) lead_bytes: usize,
    /// Anchors nearer the top level are right more often.
    pub(super) depth: usize,
}

impl Anchor {
    pub fn guess(&self, block: &[u8]) -> Option<usize> {
        let mut marks = memchr::memmem::find_iter(block, &self.marker);
        match self.frame {
            Frame::Bson(_) => bson::guess_start(block),
            Frame::Xml(_) => {
                marks.find(|at| block.get(at + self.marker.len()).is_some_and(|&byte| xml::ends_name(byte)))
            }
            _ => marks.next().map(|at| at + self.lead_bytes),
        }
    }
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
        let mut scan =
            Scan { reading, bytes, ending, is_overdue, at: 0, anchor: None, receiver, packer, shapes, parents };
        scan.run(frame);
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
    /// Everything before this is done with.
    pub at: usize,
    pub anchor: Option<Anchor>,
    pub receiver: &'a mut dyn Receiver,
    pub packer: &'a mut Packer,
    pub shapes: &'a mut Shapes,
    pub parents: &'a mut Parents,
}

/// `None` stops a scan: it needs more bytes, or has met a fatal fault.
pub(super) type Progress = Option<()>;

impl<'a> Scan<'a> {
    pub fn run(&mut self, frame: &mut Frame) {
        match frame {
            Frame::Json(frame) => json::scan(self, frame),
            Frame::Xml(frame) => xml::scan(self, frame),
            Frame::Bson(frame) => bson::scan(self, frame),
            Frame::Csv(frame) => csv::scan(self, frame),
        };
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    pub fn is_last(&self) -> bool {
        self.ending == Ending::End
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
    pub fn deliver(&mut self, end: usize, context: Option<&xml::Frame>) {
        self.deliver_as(&self.bytes[self.at..end], end, context);
    }

    /// [`Self::deliver`], with `raw` as the document's spelling.
    #[inline(always)]
    pub fn deliver_as(&mut self, raw: &[u8], end: usize, context: Option<&xml::Frame>) {
        let parents = self.parents.value();
        let by_shortcut = std::mem::take(&mut self.packer.by_shortcut);
        let Packer { builder, landings, .. } = &*self.packer;
        let reached = by_shortcut.then_some(Reached { landings, raw: &self.bytes[self.at..], packed: &builder.bytes });
        let value = if by_shortcut { Value::MISSING } else { builder.value() };
        self.receiver.document(&Found { range: self.at..end, raw, value, reached, parents, context });
        self.at = end;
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

    /// Ends the input at a fault that has no safe place after it.
    pub fn abandon(&mut self, flaw: Flaw, within: &str) -> Progress {
        let at = match &flaw {
            Flaw::Incomplete => self.at,
            Flaw::Malformed(at, _) | Flaw::Limit(at, _) => (self.at + at).min(self.bytes.len()),
        };
        let message = match flaw {
            Flaw::Incomplete => (Reason::Malformed, format!("the input is cut short inside {within}")),
            _ => {
                let (reason, cause) = describe(flaw);
                (reason, format!("{cause}; there is no safe place to go on from inside {within}"))
            }
        };
        self.receiver.fault(Fault {
            range: at..at,
            truncated: true,
            reason: message.0,
            message: message.1,
            fatal: true,
        });
        None
    }

    /// Passes over the rest of a line that was too long. Returns whether its end was met.
    pub fn skip_line(&mut self, terminator: u8) -> bool {
        let end = memchr::memchr(terminator, self.rest());
        self.at += end.map_or(self.rest().len(), |end| end + 1);
        end.is_some()
    }
}

fn describe(flaw: Flaw) -> (Reason, String) {
    match flaw {
        Flaw::Incomplete => (Reason::Malformed, "the document is cut short".into()),
        Flaw::Malformed(_, message) => (Reason::Malformed, message),
        Flaw::Limit(_, message) => (Reason::Limit, message),
    }
}
