//! Finds where a list of records goes on after one whose brackets or quotes do not pair.
//!
//! Counting cannot tell that, so the place is judged by what follows it. From a record of the list, the rest parses as
//! the rest of the envelope. From an item of a list inside the broken record, closing brackets are left over.

use super::cursor::Cursor;
use super::extent::opening;
use super::parse::parse;
use super::{Frame, GAP_BYTES};
use crate::format::scanner::Scan;
use crate::format::shape::Packer;
use crate::format::{BYTE_ORDER_MARK, Ending, Flaw, SAMPLE_BYTES, is_space, skip_space};

/// The length of the key that `bytes` start with, if a colon follows it. `None` if they end too soon to tell.
pub(super) fn key_bytes(bytes: &[u8]) -> Option<Option<usize>> {
    if *bytes.first()? != b'"' {
        return Some(None);
    }
    let length = 2 + memchr::memchr2(b'"', b'\n', &bytes[1..])?;
    Some((bytes[length - 1] == b'"' && *bytes.get(skip_space(bytes, length))? == b':').then_some(length))
}

/// Whether more of the object at hand follows its first `length` bytes, which a stray brace has then closed. `None` until
/// that has come.
#[inline]
pub(super) fn is_closed_early(scan: &Scan, length: usize) -> Option<bool> {
    let (object, after) = scan.rest().split_at(length);
    let after = &after[..after.len().min(GAP_BYTES)];
    // Its own first key starts the next record, which lacks its brace.
    let is_member = |bytes: &[u8]| {
        Some(key_bytes(bytes)?.is_some_and(|length| !object[1..].trim_ascii_start().starts_with(&bytes[..length])))
    };
    let goes_on = || {
        let at = skip_space(after, 0);
        Some(match *after.get(at)? {
            b',' => is_member(after[at + 1..].trim_ascii_start())?,
            b'"' => is_member(&after[at..])?,
            b'}' => true,
            b'0'..=b'9' | b'.' | b'e' | b'E' if at == 0 => {
                let is_other = |byte: &&u8| !byte.is_ascii_digit() && !b".eE+- \r\n\t".contains(byte);
                b",}".contains(after.iter().find(is_other)?)
            }
            _ => false,
        })
    };
    goes_on().or((scan.is_settled() || scan.ending == Ending::Record || after.len() == GAP_BYTES).then_some(false))
}

pub(super) fn closed_early(length: usize) -> Flaw {
    Flaw::Malformed(length, "invalid JSON: the object goes on after its closing brace".into())
}

/// What the brackets so far say, while one of them may be stray or missing.
struct Count {
    cursor: Cursor,
    list_depth: usize,
    has_quoted_closer: bool,
    has_odd_quotes: bool,
}

impl Count {
    fn take(&mut self, byte: u8) {
        let is_in_string = self.cursor.is_in_string;
        self.has_quoted_closer |= is_in_string && matches!(byte, b'}' | b']');
        self.has_odd_quotes |= byte == if is_in_string { b'\n' } else { b'\\' };
        self.cursor.take(byte);
    }

    /// Unless an odd quote has hidden some of them.
    fn is_sure(&self) -> bool {
        !(self.has_quoted_closer && (self.has_odd_quotes || self.cursor.is_in_string))
    }

    fn may_be_in_list(&self) -> bool {
        !self.is_sure() || self.cursor.depth <= self.list_depth + 1
    }

    fn is_paired(&self) -> bool {
        let Cursor { item, depth, previous, is_in_string, .. } = self.cursor;
        !self.has_odd_quotes && !is_in_string && previous == b'}' && item == Some((depth, false))
    }
}

/// What the bytes at one place turn out to be.
enum Verdict {
    /// The broken record ends before this comma or bracket of its list.
    End(usize),
    /// A part of it, as are those before this place.
    Inside(usize),
    /// Not this search's to judge: the next top-level value may start there.
    Other,
}

struct Resync<'r> {
    bytes: &'r [u8],
    /// No more is looked at.
    is_all: bool,
    is_paused: bool,
    flaw_at: usize,
    frame: &'r Frame,
    packer: &'r mut Packer,
}

/// The comma or bracket after the broken record at hand, unless that is no object in a list, its brackets pair, or its
/// envelope may have been cut off. `None` if more bytes are needed.
pub(super) fn record_end(scan: &mut Scan, frame: &Frame, cursor: Cursor, flaw: &Flaw) -> Option<Option<usize>> {
    let rest = scan.rest();
    let is_object = rest[0] == b'{' || rest.starts_with(b"\"{") || (flaw.at() == 0 && rest[0] == b'"');
    let (&Flaw::Malformed(flaw_at, _), true) =
        (flaw, is_object && frame.levels.last().is_some_and(|level| level.awaits_record()))
    else {
        return Some(None);
    };
    let bytes = &rest[..rest.len().min(scan.reading.max_document_bytes.max(SAMPLE_BYTES))];
    let (is_all, is_paused) = (scan.is_last() || bytes.len() < rest.len(), scan.ending == Ending::Quiet);
    let mut resync = Resync { bytes, is_all, is_paused, flaw_at, frame, packer: scan.packer };
    resync.run(cursor).or((is_all || is_paused).then_some(None))
}

impl Resync<'_> {
    fn run(&mut self, cursor: Cursor) -> Option<Option<usize>> {
        let mut count = Count { cursor, list_depth: cursor.depth, has_quoted_closer: false, has_odd_quotes: false };
        let mut from = self.before_openers(self.flaw_at).max(1);
        for (at, &byte) in self.bytes.iter().enumerate() {
            if at >= self.flaw_at
                && count.is_paired()
                && (byte == b']' || (byte == b',' && self.after(at + 1)? != b'"'))
            {
                return Some(None);
            }
            let verdict = match byte {
                _ if at < from => Verdict::Inside(from),
                b'{' | b'[' => self.judge_value(at, count.may_be_in_list())?,
                b']' if count.may_be_in_list() => self.judge_rest(at, at)?,
                _ => Verdict::Inside(at + 1),
            };
            match verdict {
                Verdict::End(end) => return Some(Some(end)),
                Verdict::Inside(further) => from = further,
                Verdict::Other => return Some(None),
            }
            count.take(byte);
        }
        None
    }

    /// A string that lacks its closing quote takes in the next value's first brackets, and the flaw shows only then.
    fn before_openers(&self, at: usize) -> usize {
        let before = &self.bytes[..at.min(self.bytes.len())];
        before.iter().rposition(|&byte| !b"{[\"".contains(&byte) && !is_space(byte)).map_or(0, |last| last + 1)
    }

    /// The first byte from `at` on that is no space.
    fn after(&self, at: usize) -> Option<u8> {
        self.bytes.get(skip_space(self.bytes, at)).copied()
    }

    /// Where the value from `at` on ends, or else where its flaw is. `None` if the bytes end first.
    fn value(&mut self, at: usize) -> Option<Result<usize, usize>> {
        match parse(&self.bytes[at..], None, self.packer) {
            Err(Flaw::Incomplete) => None,
            parsed => Some(parsed.map(|length| at + length).map_err(|flaw| at + flaw.at())),
        }
    }

    fn judge_value(&mut self, at: usize, may_be_in_list: bool) -> Option<Verdict> {
        let (before, own) = (self.bytes[..at].trim_ascii_end(), &self.bytes[at..]);
        let follows_comma = before.ends_with(b",");
        let end = match self.value(at)? {
            Ok(end) => end,
            Err(flaw_at) => {
                let opening = opening(&self.bytes[at..flaw_at.clamp(at, self.bytes.len())]);
                let is_poll = !opening.is_empty() && (!follows_comma || Some(opening) == self.frame.opening.as_deref());
                return Some(if is_poll {
                    Verdict::Other
                } else {
                    Verdict::Inside(self.before_openers(flaw_at).max(at + 1))
                });
            }
        };
        let (next, opening) = (self.after(end)?, opening(&own[..end - at]));
        // A stray brace before a key looks like the next record after a missing one, but for that key.
        let may_be_next = at != self.flaw_at || (!opening.is_empty() && self.bytes.starts_with(opening));
        match next {
            b',' | b']' if own[0] == b'{' && follows_comma && may_be_in_list && may_be_next => {
                self.judge_rest(before.len() - 1, end)
            }
            _ if opening.is_empty() || b",:]}\"".contains(&next) => Some(Verdict::Inside(end)),
            _ => Some(Verdict::Other),
        }
    }

    /// Whether the broken record ends at `end`, as the bytes from `at` on show, where an item of the list would have ended.
    fn judge_rest(&mut self, end: usize, at: usize) -> Option<Verdict> {
        let mut list_end = None;
        let is_envelope = match self.pass_members(at, true) {
            // The next fault is another record's.
            Some(None) => Some(true),
            Some(Some(at)) => self.ends_envelope(*list_end.insert(at)),
            None => None,
        };
        let is_over = self.is_all || (self.is_paused && self.bytes.trim_ascii_end().len() < self.bytes.len());
        let is_envelope = is_envelope.or((is_over || (self.is_paused && list_end.is_some())).then_some(true))?;
        Some(list_end.filter(|_| !is_envelope).map_or(Verdict::End(end), Verdict::Inside))
    }

    /// Goes from after a member to after the closing bracket, unless there is a fault. `None` if the bytes end first.
    fn pass_members(&mut self, mut at: usize, is_array: bool) -> Option<Option<usize>> {
        while self.after(at)? == b',' {
            at = skip_space(self.bytes, skip_space(self.bytes, at) + 1);
            if !is_array {
                let Some(key_bytes) = key_bytes(&self.bytes[at..])? else { return Some(None) };
                at = skip_space(self.bytes, at + key_bytes) + 1;
            }
            let Ok(end) = self.value(at)? else { return Some(None) };
            at = end;
        }
        Some((self.after(at)? == if is_array { b']' } else { b'}' }).then(|| skip_space(self.bytes, at) + 1))
    }

    /// Whether the bytes from `at` on close the levels around the list, with only the next top-level value after them.
    fn ends_envelope(&mut self, mut at: usize) -> Option<bool> {
        for level in self.frame.levels.iter().rev().skip(1) {
            let Some(end) = self.pass_members(at, level.is_array)? else { return Some(false) };
            at = end;
        }
        Some(match self.after(at)? {
            b'{' | b'[' => match self.value(at)? {
                Ok(end) => !b",]}".contains(&self.after(end)?),
                Err(_) => true,
            },
            next => [b'<', 0x1e, BYTE_ORDER_MARK[0]].contains(&next),
        })
    }
}
