//! JSON's top level: which values are records, and whether a fault spoils a line or the whole input.

use super::Walker;
use super::parse::{collection_signs, is_feature_collection, is_row, parse_limited, tokens};
use crate::format::scanner::Progress;
use crate::format::{BYTE_ORDER_MARK, Ending, Flaw, Reading, SAMPLE_BYTES, skip_space};
use memchr::{memchr, memmem};

/// Whether a valid document might still be read otherwise at the top level.
pub(super) fn needs_layout_check(document: &[u8]) -> bool {
    memmem::find(document, b"\n{").is_some() || collection_signs(document).0
}

/// The first line that is not blank after the line at hand.
#[derive(PartialEq)]
enum NextLine {
    None,
    /// One whole object from its first column: the next document of NDJSON.
    Document,
    /// Indented further than the line at hand.
    Indented,
    /// Begins as an object or array does.
    Opens,
    Other,
}

impl Walker<'_, '_> {
    #[inline]
    pub(super) fn top_level(&mut self) -> Progress {
        let (at, bytes) = (self.scan.at, self.scan.bytes);
        if self.scan.wants_anchor(0) {
            self.offer_anchor(
                bytes[..at].trim_ascii_end().len().saturating_sub(usize::from(!bytes[..at].ends_with(b"\n"))),
            );
        }
        match bytes[at] {
            b'{' if self.scan.reading.records.is_top() => self.top_record(),
            b'{' | b'[' => self.top_container(),
            // A record separator, as in RFC 7464; and the mark of each file after `cat`.
            0x1e => self.pass(1),
            0xef if self.scan.rest().starts_with(BYTE_ORDER_MARK) => self.pass(BYTE_ORDER_MARK.len()),
            _ => self.top_record(),
        }
    }

    fn pass(&mut self, length: usize) -> Progress {
        self.scan.at += length;
        Some(())
    }

    fn top_record(&mut self) -> Progress {
        // Line after line of known shapes, without the checks on layout that other values need.
        let by_shape = loop {
            let length = self.record_by_shape();
            let Some(end) = length.map(|length| self.scan.at + length).filter(|_| self.frame.lines) else {
                break length;
            };
            let Some(&[b'\n', next]) = self.scan.bytes.get(end..end + 2) else { break length };
            self.scan.deliver(end, None);
            if next != b'{' || self.scan.wants_anchor(0) {
                return Some(());
            }
            self.scan.at += 1;
        };
        let (rest, parsed) = (self.scan.rest(), by_shape.map_or_else(|| self.record_by_library(), Ok));
        let seen = match &parsed {
            Ok(length) | Err(Flaw::Malformed(length, _) | Flaw::Limit(length @ 1.., _)) => {
                &rest[..rest.len().min(*length).min(SAMPLE_BYTES)]
            }
            Err(_) => &rest[..rest.len().min(self.scan.reading.max_document_bytes).min(SAMPLE_BYTES)],
        };
        if by_shape.is_none() && is_feature_collection(seen) {
            return self.top_container();
        }
        match self.check_layout(parsed)? {
            Ok(length) if self.scan.reading.records.is_top() => self.deliver(self.scan.at + length),
            Ok(length) => self.scan.at += length,
            Err(flaw) => self.refuse(flaw)?,
        }
        Some(())
    }

    /// An array or envelope. One that is a line among lines is checked whole before any record leaves it.
    fn top_container(&mut self) -> Progress {
        let (rest, lines) = (self.scan.rest(), self.frame.lines);
        let max_bytes = if lines { self.scan.reading.max_document_bytes } else { SAMPLE_BYTES };
        let parsed = parse_limited(rest, max_bytes, self.scan.is_last(), None, self.scan.packer);
        let first_line = memchr(b'\n', &rest[..rest.len().min(SAMPLE_BYTES)]);
        let streams = match &parsed {
            _ if lines => false,
            Ok(_) => false,
            Err(Flaw::Incomplete) if matches!(self.scan.ending, Ending::More | Ending::Record) => return None,
            Err(flaw) => {
                let spoils_first_line = matches!((flaw, first_line), (Flaw::Malformed(at, _) | Flaw::Limit(at, _), Some(end)) if *at <= end);
                let may_be_line = (spoils_first_line && *flaw != Flaw::too_large(max_bytes))
                    || (rest[0] == b'{' && first_line.is_some());
                if first_line.is_none()
                    && rest.len() < SAMPLE_BYTES
                    && matches!(self.scan.ending, Ending::More | Ending::Record)
                {
                    return None;
                }
                !may_be_line || self.next_line()? != NextLine::Document
            }
        };
        let Reading { records, indexes_records, .. } = self.scan.reading;
        if *indexes_records && records.is_top() && is_row(&rest[..rest.len().min(max_bytes)]) {
            return self.top_record();
        }
        if !streams && let Err(flaw) = self.check_layout(parsed)? {
            return self.refuse(flaw);
        }
        self.open(String::new(), rest[0] == b'[' && self.scan.reading.records.is_top())
    }

    /// Checks how a value is laid out among the lines, which decides what a fault spoils. `None` if that cannot be told
    /// yet.
    fn check_layout(&mut self, parsed: Result<usize, Flaw>) -> Option<Result<usize, Flaw>> {
        let rest = self.scan.rest();
        let extent = match parsed {
            Ok(length) => length,
            Err(Flaw::Incomplete) if !self.scan.is_last() => rest.len(),
            Err(_) => return Some(parsed),
        };
        let one_line = memchr(b'\n', &rest[..extent]).is_none();
        let may_be_cut_off = self.frame.lines || (parsed.is_err() && self.scan.ending == Ending::Quiet);
        if !one_line && may_be_cut_off && self.next_line()? == NextLine::Document {
            return Some(Err(Flaw::Incomplete));
        }
        parsed.ok()?;
        let is_container = matches!(rest[0], b'{' | b'[');
        let after =
            rest[extent..].iter().take(self.scan.reading.max_document_bytes).find(|byte| !matches!(byte, b' ' | b'\t'));
        match after {
            Some(b'\n' | b'\r') => self.frame.lines |= one_line,
            Some(b'{' | b'[' | 0xef | 0x1e) if is_container => {}
            Some(b',') => {
                return Some(Err(Flaw::Malformed(
                    extent,
                    "invalid JSON: a comma after the value, with no array around it".into(),
                )));
            }
            Some(_) => return Some(Err(Flaw::Malformed(extent, "invalid JSON: more text after the value".into()))),
            None if self.scan.is_last()
                || rest.len() - extent >= self.scan.reading.max_document_bytes
                || (is_container && self.scan.ending != Ending::More) => {}
            None => return None,
        }
        Some(Ok(extent))
    }

    /// `None` if more bytes are needed to tell.
    fn next_line(&self) -> Option<NextLine> {
        let max_bytes = self.scan.reading.max_document_bytes;
        let rest = self.scan.rest();
        let rest = &rest[..rest.len().min(2 * max_bytes)];
        let settled = matches!(self.scan.ending, Ending::Quiet | Ending::End) || rest.len() == 2 * max_bytes;
        let start = skip_space(rest, memchr(b'\n', rest).unwrap_or(rest.len()));
        let Some(&first) = rest.get(start) else { return settled.then_some(NextLine::None) };
        if matches!(rest[start - 1], b' ' | b'\t') {
            return Some(if first == b'{' && self.frame.lines { NextLine::Opens } else { NextLine::Indented });
        }
        if first != b'{' || rest[start - 1] != b'\n' {
            return Some(if first == b'[' { NextLine::Opens } else { NextLine::Other });
        }
        let end = memchr(b'\n', &rest[start..]).map(|length| start + length).or(settled.then_some(rest.len()))?;
        let mut line = tokens(&rest[start..end]);
        Some(if line.next_skip().and_then(|()| line.finish()).is_ok() { NextLine::Document } else { NextLine::Opens })
    }

    /// Rejects the line at hand, or gives up if the value is pretty-printed.
    fn refuse(&mut self, flaw: Flaw) -> Progress {
        let (rest, max_bytes) = (self.scan.rest(), self.scan.reading.max_document_bytes);
        let Some(line_bytes) = memchr(b'\n', &rest[..rest.len().min(max_bytes + 1)]) else {
            if self.scan.is_past_limit() {
                self.scan.reject(flaw, None);
                self.frame.skipping_line = true;
                return Some(());
            }
            return self.scan.is_last().then(|| self.reject_line(flaw, rest.len()));
        };
        let in_first_line = flaw != Flaw::too_large(max_bytes)
            && matches!(flaw, Flaw::Malformed(at, _) | Flaw::Limit(at, _) if at <= line_bytes);
        let is_pretty = matches!(rest[0], b'{' | b'[')
            && !(in_first_line && self.frame.lines)
            && match self.next_line()? {
                NextLine::Indented => true,
                NextLine::Other => {
                    !self.frame.lines && (!in_first_line || rest[..line_bytes].trim_ascii_end().ends_with(b","))
                }
                NextLine::None if !in_first_line && !self.scan.is_last() => return None,
                NextLine::None | NextLine::Document | NextLine::Opens => false,
            };
        if is_pretty {
            return self.scan.abandon(flaw, "a pretty-printed JSON value");
        }
        self.reject_line(if in_first_line { flaw } else { Flaw::Incomplete }, line_bytes);
        Some(())
    }

    fn reject_line(&mut self, flaw: Flaw, line_bytes: usize) {
        let line = &self.scan.rest()[..line_bytes];
        self.scan.reject(flaw, Some(self.scan.at + line.strip_suffix(b"\r").unwrap_or(line).len()));
        self.scan.at += line_bytes;
    }
}
