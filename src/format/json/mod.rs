//! JSON: lines, concatenated or pretty-printed values, and records inside arrays and envelopes.

mod cursor;
mod envelope;
mod extent;
mod lex;
mod parse;
mod recovery;
mod resync;
mod top;
pub mod write;

pub(super) use extent::opening;
pub(super) use parse::{is_feature_collection, parse};

use super::parents::Later;
use super::scanner::{Progress, Scan};
use super::{Anchor, Flaw, Utf8Runs, skip_space};
use lex::JsonLexer;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Frame {
    /// A top-level value has had a line to itself.
    lines: bool,
    /// The arrays and envelopes that are open.
    levels: Vec<envelope::Level>,
    /// For each open object, what is known of its fields that are still to come.
    #[serde(default)]
    later: Vec<Later>,
    /// A top-level value has ended.
    #[serde(default)]
    follows_another: bool,
    /// How the open envelope began, unless it is known to be whole. The next is likely to begin alike.
    #[serde(default)]
    opening: Option<Vec<u8>>,
    /// In an envelope, the next byte starts a line.
    #[serde(default)]
    starts_line: bool,
    /// Set while passing over a bad value that is too large to hold.
    #[serde(default)]
    search: Option<Box<extent::Search>>,
}

/// What follows a value is looked for through no more blank space than this.
const GAP_BYTES: usize = 4096;

impl Frame {
    pub(super) fn is_in_envelope(&self) -> bool {
        !self.levels.is_empty()
    }
}

struct Walker<'s, 'a> {
    scan: &'s mut Scan<'a>,
    frame: &'s mut Frame,
    text: Utf8Runs<'a>,
}

pub(super) fn scan(scan: &mut Scan, frame: &mut Frame) -> Progress {
    let mut walker = Walker { text: Utf8Runs::new(scan.bytes), scan, frame };
    walker.refresh_parents();
    let progress = walker.walk();
    walker.frame.starts_line = walker.starts_line();
    progress
}

impl Walker<'_, '_> {
    fn walk(&mut self) -> Progress {
        if self.frame.search.is_some() {
            self.go_on_recovering()?;
        }
        while !self.scan.parents.ends_look_ahead {
            let gap_from = self.scan.at;
            self.scan.at = skip_space(self.scan.bytes, gap_from);
            match (self.scan.rest().is_empty(), self.frame.levels.is_empty()) {
                (true, false) if self.scan.is_last() => {
                    return self.scan.reject_rest(Flaw::Incomplete, envelope::WITHIN, self.is_only_value());
                }
                (true, _) => return None,
                (false, true) => self.top_level()?,
                (false, false) => self.in_envelope(gap_from)?,
            }
        }
        None
    }

    /// Whether the byte at hand is in an envelope, and the first of its line.
    fn starts_line(&self) -> bool {
        let before = self.scan.bytes[..self.scan.at].last();
        self.frame.is_in_envelope() && before.map_or(self.frame.starts_line, |&byte| byte == b'\n')
    }

    /// The frame for a scan that starts at the byte at hand.
    fn frame_here(&self) -> super::Frame {
        super::Frame::Json(Frame { starts_line: self.starts_line(), ..self.frame.clone() })
    }

    /// Goes back to the top level.
    fn end_value(&mut self) {
        self.frame.levels.clear();
        (self.frame.opening, self.frame.follows_another) = (None, true);
        self.refresh_parents();
    }

    /// Checks and packs the record at hand, and returns its length.
    #[inline]
    fn record(&mut self) -> Result<usize, Flaw> {
        self.record_by_shape().map_or_else(|| self.record_by_library(), Ok)
    }

    #[inline(always)]
    fn record_by_shape(&mut self) -> Option<usize> {
        if self.scan.bytes.get(self.scan.at) != Some(&b'{') {
            return None;
        }
        // No shape takes such a number.
        self.scan.packer.non_finite.clear();
        let text = self.text.from(self.scan.at).as_bytes();
        self.scan.shapes.scan(JsonLexer, self.scan.reading, text, self.scan.packer)
    }

    /// See [`Scan::deliver_run`].
    #[inline]
    fn deliver_run(&mut self) -> bool {
        let valid_bytes = self.text.from(self.scan.at).len();
        self.scan.deliver_run::<JsonLexer>(valid_bytes, 1, None)
    }

    fn record_by_library(&mut self) -> Result<usize, Flaw> {
        let (reading, rest, is_last) = (self.scan.reading, self.scan.rest(), self.scan.is_last());
        self.scan.shapes.parse(rest, self.scan.packer, |packer| {
            let length = parse::parse_limited(rest, reading.max_document_bytes, is_last, Some(&reading.want), packer)?;
            // Such a value is not learnt as a shape, since the top level must look at more than its syntax.
            if packer.trace.is_some() && (rest[0] != b'{' || parse::collection_signs(&rest[..length]).0) {
                packer.give_up_trace();
            }
            Ok(length)
        })
    }

    /// Hands on the record just packed. Its bytes may be copied out, so any `NaN` or `Infinity` is spelt `null`.
    #[inline]
    fn deliver(&mut self, end: usize) {
        if self.scan.packer.non_finite.is_empty() {
            return self.scan.deliver(end, None);
        }
        let (raw, mut respelt, mut done) = (&self.scan.bytes[self.scan.at..end], Vec::new(), 0);
        for number in self.scan.packer.non_finite.drain(..) {
            respelt.extend([&raw[done..number.start], b"null"].into_iter().flatten());
            done = number.end;
        }
        respelt.extend(&raw[done..]);
        self.scan.deliver_as(&respelt, end, None);
    }

    /// Offers the value at hand as an anchor. The bytes from `gap_from` set it off from the one before.
    fn offer_anchor(&mut self, gap_from: usize) {
        let (depth, at, bytes) = (self.frame.levels.len(), self.scan.at, self.scan.bytes);
        if at == gap_from || at - gap_from > 256 || !matches!(bytes[at], b'{' | b'[') {
            return;
        }
        // Indentation tells a record from the objects inside one; failing that, its first key does.
        let marker = match memchr::memrchr(b'\n', &bytes[gap_from..at]) {
            Some(newline) => gap_from + newline..at + 1,
            None => gap_from..at + bytes[at..].iter().take(40).position(|&byte| byte == b':').unwrap_or(1),
        };
        let frame = self.frame_here();
        self.scan.anchor = Some(Anchor { frame, lead_bytes: at - marker.start, marker: bytes[marker].into(), depth });
    }
}

/// The value that `bytes` start with, packed, and its length; `None` if it is not valid.
pub fn unpack(bytes: &[u8]) -> Option<(crate::document::Builder, usize)> {
    let mut packer = super::shape::Packer::default();
    let length = parse(bytes, Some(crate::document::Want::WHOLE), &mut packer).ok()?;
    Some((packer.builder, length))
}
