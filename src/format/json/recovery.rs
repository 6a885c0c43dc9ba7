//! Rejects a broken JSON value whole, and goes on after it: with the next item of its envelope if its brackets allow, and
//! otherwise with the next top-level value.

use super::cursor::Cursor;
use super::envelope::{Expect, WITHIN};
use super::extent::{Extent, Search, opening};
use super::parse::parse;
use super::{Walker, resync};
use crate::format::scanner::{Progress, cut_short};
use crate::format::{Ending, Flaw};
use crate::message::message;

impl Walker<'_, '_> {
    fn search(&self) -> Search {
        let (frame, rest, reading) = (&*self.frame, self.scan.rest(), self.scan.reading);
        let (mut cursor, own) = match frame.levels.last() {
            None => (Cursor::default(), opening(rest)),
            Some(level) => {
                let arrays = frame.levels.iter().map(|level| level.is_array);
                (Cursor::in_envelope(arrays, level.last_token(), rest[0]), frame.opening.as_deref().unwrap_or_default())
            }
        };
        let is_in_envelope = frame.is_in_envelope();
        cursor.is_line_blank = is_in_envelope && self.starts_line();
        let has_envelopes = reading.keeps_values_whole || !reading.records.is_top();
        Search { cursor, opening: own.into(), is_in_envelope, has_envelopes, has_lines: frame.lines }
    }

    fn run(&self, search: &mut Search) -> Extent {
        search.run(self.scan.rest(), self.scan.ending, self.scan.reading)
    }

    /// Waits for the rest of a value. If the input has paused, that value may have been cut off, with the next after it.
    pub(super) fn await_rest(&mut self) -> Progress {
        let is_paused = self.scan.ending == Ending::Quiet && self.scan.rest().ends_with(b"\n");
        let is_cut_off = is_paused && matches!(self.run(&mut self.search()), Extent::CutOff(_));
        if is_cut_off { self.recover(Flaw::Incomplete) } else { None }
    }

    /// Rejects the value at hand, which has this flaw.
    #[cold]
    pub(super) fn recover(&mut self, flaw: Flaw) -> Progress {
        let (rest, max_bytes, mut search) = (self.scan.rest(), self.scan.reading.max_document_bytes, self.search());
        let end = resync::record_end(self.scan, self.frame, search.cursor, &flaw)?;
        let extent = end.map_or_else(|| self.run(&mut search), Extent::Item);
        let is_lines = !search.is_in_envelope && !search.cursor.is_one_value();
        // A live input's bad line is told of at once.
        let is_bad_line =
            is_lines && self.scan.ending == Ending::Quiet && flaw != Flaw::Incomplete && rest.ends_with(b"\n");
        let extent = match extent {
            Extent::Open(done) if done > max_bytes => {
                self.scan.reject(flaw, None);
                return self.pass(Extent::Open(done), search);
            }
            Extent::Open(_) if self.scan.is_last() && !is_lines && self.is_only_value() && search.is_unclosed() => {
                return self.scan.abandon(flaw, self.within());
            }
            Extent::Open(_) if self.scan.is_last() || is_bad_line => Extent::CutOff(rest.len()),
            Extent::Open(_) => return None,
            extent => extent,
        };
        let (Extent::Item(length) | Extent::Closed(length) | Extent::CutOff(length) | Extent::Open(length)) = extent;
        if length > max_bytes {
            self.scan.reject(flaw, None);
            if self.scan.is_last() && length == rest.len() && !is_lines && search.is_unclosed() {
                return self.pass(Extent::Open(length), search);
            }
        } else if is_lines && matches!(extent, Extent::CutOff(_)) {
            self.reject_lines(flaw, length);
        } else {
            let is_beyond = matches!(extent, Extent::CutOff(_)) && (flaw.at() >= length || self.has_no_place(&flaw));
            let flaw =
                if is_beyond && search.is_in_envelope { cut_short(WITHIN) } else { self.locate(flaw, is_beyond) };
            self.scan.reject(flaw, Some(self.scan.at + rest[..length].trim_ascii_end().len()));
        }
        self.pass(extent, search)
    }

    /// Whether the flaw only says that the value's end was not found.
    fn has_no_place(&self, flaw: &Flaw) -> bool {
        *flaw == Flaw::Incomplete || *flaw == Flaw::too_large(self.scan.reading.max_document_bytes)
    }

    /// A message gives the line that its document starts on, which in a long one is little help.
    fn locate(&self, flaw: Flaw, is_beyond: bool) -> Flaw {
        let rest = self.scan.rest();
        match (bytecount::count(&rest[..flaw.at().min(rest.len())], b'\n'), flaw) {
            _ if is_beyond => Flaw::Incomplete,
            (lines @ 1.., Flaw::Malformed(at, cause)) => {
                Flaw::Malformed(at, message!(cause, ", {lines} line(s) further on"))
            }
            (_, flaw) => flaw,
        }
    }

    /// Rejects each line of the next `length` bytes. The first has `flaw`, unless that lies further on.
    fn reject_lines(&mut self, flaw: Flaw, length: usize) {
        let (start, mut first) = (self.scan.at, Some(flaw).filter(|flaw| !self.has_no_place(flaw)));
        for line in self.scan.rest()[..length].split_inclusive(|&byte| byte == b'\n') {
            if !line.trim_ascii().is_empty() {
                let own = first.take().filter(|flaw| flaw.at() < line.len());
                let flaw = own.or_else(|| parse(line, None, self.scan.packer).err()).unwrap_or(Flaw::Incomplete);
                self.scan.reject(flaw, Some(self.scan.at + line.trim_ascii_end().len()));
            }
            self.scan.at += line.len();
        }
        self.scan.at = start;
    }

    /// Moves past a value that has been rejected, or as far into it as the search has got.
    fn pass(&mut self, extent: Extent, search: Search) -> Progress {
        match extent {
            Extent::Item(length) => self.expect(Expect::CommaOrEnd, length),
            Extent::Closed(length) | Extent::CutOff(length) => {
                self.scan.at += length;
                self.end_value();
            }
            Extent::Open(_) if self.scan.is_last() => {
                self.scan.at = self.scan.bytes.len();
                if self.is_only_value()
                    && search.is_unclosed()
                    && (search.is_in_envelope || search.cursor.is_one_value())
                {
                    return self.scan.abandon(Flaw::Malformed(0, "a bracket is not closed".into()), self.within());
                }
                self.end_value();
            }
            Extent::Open(length) => {
                (self.scan.at, self.frame.search) = (self.scan.at + length, Some(Box::new(search)));
                return None;
            }
        }
        Some(())
    }

    /// Goes on through a value that was too large to hold.
    #[cold]
    pub(super) fn go_on_recovering(&mut self) -> Progress {
        let mut search = *self.frame.search.take()?;
        let extent = self.run(&mut search);
        self.pass(extent, search)
    }

    fn within(&self) -> &'static str {
        if self.frame.is_in_envelope() { WITHIN } else { "a pretty-printed JSON value" }
    }

    /// Whether the top-level value at hand is the first of an input that is one file or pipe.
    pub(super) fn is_only_value(&self) -> bool {
        self.scan.reading.is_one_part && !self.frame.follows_another
    }

    /// Whether the value at hand, inside an envelope that may have been cut off, could be the next top-level value.
    #[inline]
    pub(super) fn may_be_next_value(&self) -> bool {
        self.frame.opening.as_ref().is_some_and(|opening| {
            // An array that was cut off at its bracket has not shown how it opens.
            matches!(&self.frame.levels[..], [top] if top.last_token() == b'[' && self.scan.rest()[0] == b'[')
                || (!opening.is_empty() && self.scan.rest().starts_with(opening))
                // A block may end inside the opening.
                || (!self.scan.is_settled() && opening.starts_with(self.scan.rest()))
                || (self.frame.lines && self.starts_line())
        })
    }

    /// Whether such a value of this length is indeed the next, as what follows it shows. `None` until that has come.
    pub(super) fn is_next_value(&self, length: usize) -> Option<bool> {
        let after = &self.scan.rest()[length..];
        let after = &after[..after.len().min(super::GAP_BYTES)];
        match after.trim_ascii_start().first() {
            Some(next) => Some(!b",]}".contains(next)),
            None if self.scan.is_last() || (self.scan.ending == Ending::Quiet && after.contains(&b'\n')) => Some(true),
            None => (after.len() == super::GAP_BYTES).then_some(false),
        }
    }

    /// The same for such a value that is broken: whether it is the next, and was cut off in its turn.
    pub(super) fn is_next_value_cut_off(&self) -> Option<bool> {
        match self.run(&mut self.search()) {
            Extent::Open(done) if !self.scan.is_settled() && done <= self.scan.reading.max_document_bytes => None,
            extent => Some(extent == Extent::CutOff(0)),
        }
    }

    /// Reports that the envelope ends here unfinished, and goes on at the top level.
    pub(super) fn cut_off(&mut self) -> Progress {
        self.scan.reject(cut_short(WITHIN), Some(self.scan.at));
        self.end_value();
        Some(())
    }
}
