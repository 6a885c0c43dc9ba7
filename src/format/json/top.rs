//! JSON's top level: which values are records, and which hold them.

use super::extent::OPENING_BYTES;
use super::parse::{is_feature_collection, is_row, parse_limited};
use super::resync::{closed_early, is_closed_early, key_bytes};
use super::{GAP_BYTES, Walker, opening};
use crate::format::scanner::Progress;
use crate::format::{BYTE_ORDER_MARK, Ending, Flaw, Reading, SAMPLE_BYTES};
use memchr::memchr;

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
            b'{' if self.scan.reading.has_array_polls && self.scan.pass_error_object()? => Some(()),
            b'{' if self.scan.reading.records.is_top() => self.top_record(),
            b'{' | b'[' if !self.scan.reading.keeps_values_whole => self.top_container(),
            b'<' if self.scan.pass_page()? => Some(()),
            // A record separator, as in RFC 7464; and the mark of each file after `cat`.
            0x1e => self.pass_mark(1),
            0xef if self.scan.rest().starts_with(BYTE_ORDER_MARK) => self.pass_mark(BYTE_ORDER_MARK.len()),
            _ => self.top_record(),
        }
    }

    fn pass_mark(&mut self, length: usize) -> Progress {
        self.scan.at += length;
        Some(())
    }

    fn top_record(&mut self) -> Progress {
        // Line after line of known shapes, without the checks on layout that other values need.
        let by_shape = loop {
            let is_line = self.frame.lines && matches!(self.scan.gap(), Some(b"\n" | b"\r\n"));
            if is_line && !self.scan.reading.has_array_polls && self.deliver_run() {
                continue;
            }
            let length = self.record_by_shape();
            let Some(end) = length.map(|length| self.scan.at + length).filter(|_| self.frame.lines) else {
                break length;
            };
            let Some(&[b'\n', next]) = self.scan.bytes.get(end..end + 2) else { break length };
            self.scan.deliver(end, None);
            if next != b'{' || self.scan.wants_anchor(0) || self.scan.reading.has_array_polls {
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
        if by_shape.is_none() && !self.scan.reading.keeps_values_whole && is_feature_collection(seen) {
            return self.top_container();
        }
        if parsed == Err(Flaw::Incomplete) && !self.scan.is_last() {
            return self.await_rest();
        }
        // One on a line of its own is whole, whatever the next line has.
        if let (Ok(length), b'{', false) = (&parsed, rest[0], self.frame.lines)
            && (*length == 2 || memchr(b'\n', &rest[..*length]).is_some())
            && is_closed_early(self.scan, *length)?
        {
            return self.recover(closed_early(*length));
        }
        match self.check_layout(parsed, false)? {
            Ok(length) if self.scan.reading.records.is_top() => self.deliver(self.scan.at + length),
            Ok(length) => self.scan.at += length,
            Err(flaw) => return self.recover(flaw),
        }
        self.frame.follows_another = true;
        Some(())
    }

    /// An array or envelope. Its start is checked before any record leaves it, since a line such as `[1] done` is neither.
    fn top_container(&mut self) -> Progress {
        let rest = self.scan.rest();
        let parsed = parse_limited(rest, SAMPLE_BYTES, self.scan.is_last(), None, self.scan.packer);
        if parsed == Err(Flaw::Incomplete) && !self.scan.is_settled() {
            return None;
        }
        let Reading { records, indexes_records, .. } = self.scan.reading;
        let sample = &rest[..rest.len().min(SAMPLE_BYTES)];
        // What follows a flaw may not have come, so it must not count.
        let sound_bytes = if let Err(Flaw::Malformed(at, _)) = parsed { at + 1 } else { sample.len() };
        if *indexes_records && records.is_top() && is_row(&sample[..sample.len().min(sound_bytes)]) {
            return self.top_record();
        }
        let item = sample[1..].trim_ascii_start();
        // A key there is that of a record that lacks its brace.
        let has_documents = match key_bytes(item) {
            _ if rest[0] == b'{' || matches!(item, [b'{' | b'[', ..]) => true,
            None if rest.len() < SAMPLE_BYTES && !self.scan.is_settled() => return None,
            key => key.flatten().is_some(),
        };
        let is_unfinished = match &parsed {
            Ok(_) => false,
            Err(Flaw::Incomplete) => has_documents || !self.scan.is_last() || !self.frame.lines,
            Err(flaw) => has_documents || *flaw == Flaw::too_large(SAMPLE_BYTES),
        };
        if is_unfinished {
            // A flaw can come before all of the opening has.
            if rest.len() < OPENING_BYTES && !self.scan.is_settled() {
                return None;
            }
            self.frame.opening = Some(opening(rest).into());
        } else if let Err(flaw) = self.check_layout(parsed, has_documents)? {
            return self.recover(flaw);
        }
        self.enter(String::new(), rest[0] == b'[' && records.is_top());
        Some(())
    }

    /// Checks what follows a value on its line. With `is_poll`, that may be a server's complaint in place of the next.
    /// `None` if it has not come yet.
    fn check_layout(&mut self, parsed: Result<usize, Flaw>, is_poll: bool) -> Option<Result<usize, Flaw>> {
        let (rest, Ok(length)) = (self.scan.rest(), &parsed) else { return Some(parsed) };
        let (length, is_container) = (*length, matches!(rest[0], b'{' | b'['));
        let flaw = |cause: &str| Some(Err(Flaw::Malformed(length, format!("invalid JSON: {cause}").into())));
        match rest[length..].iter().take(GAP_BYTES).find(|byte| !matches!(byte, b' ' | b'\t')) {
            Some(b'\n' | b'\r') => self.frame.lines = self.frame.lines || memchr(b'\n', &rest[..length]).is_none(),
            Some(b'{' | b'[' | b'<' | 0xef | 0x1e) if is_container => {}
            Some(b',') => return flaw("a comma after the value, with no array around it"),
            Some(byte) if is_poll && byte.is_ascii_alphanumeric() => {}
            Some(_) => return flaw("more text after the value"),
            None if self.scan.is_last()
                || rest.len() - length >= GAP_BYTES
                || (is_container && self.scan.ending != Ending::More) => {}
            None => return None,
        }
        Some(Ok(length))
    }
}
