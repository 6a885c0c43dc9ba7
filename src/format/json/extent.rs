//! Finds where a broken JSON value ends, by its brackets and by how its lines are laid out.
//!
//! A value that was cut off never closes, and the next one then seems to lie inside it. So each `{` or `[` that starts a
//! line, or opens as the broken value did, is a *candidate* for the next value. What follows a candidate tells: after an
//! inner value comes a comma or a closing bracket, and after a top-level one, anything else.

use super::cursor::Cursor;
use crate::document::MAX_DEPTH;
use crate::format::{BYTE_ORDER_MARK, Ending, Reading, is_space, skip_space};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

pub(super) const OPENING_BYTES: usize = 96;

/// How a value opens: up to its first key's colon. Empty if it has no key that soon.
pub fn opening(bytes: &[u8]) -> &[u8] {
    const COLLECTION: &[u8] = b"\"FeatureCollection\"";
    let head = &bytes[..bytes.len().min(OPENING_BYTES)];
    let length = || {
        let brace = head.iter().position(|&byte| byte != b'[' && !is_space(byte)).filter(|&at| head[at] == b'{')?;
        let key = Some(skip_space(head, brace + 1)).filter(|&at| head.get(at) == Some(&b'"'))? + 1;
        let quote = key + head[key..].iter().position(|byte| b"\"{[\n".contains(byte))?;
        let colon =
            Some(skip_space(head, quote + 1)).filter(|&at| head[quote] == b'"' && head.get(at) == Some(&b':'))?;
        // Its features and their geometries have the same first key.
        let value = skip_space(head, colon + 1);
        Some(if head[value..].starts_with(COLLECTION) { value + COLLECTION.len() } else { colon + 1 })
    };
    &head[..length().unwrap_or(0)]
}

/// A search for the end of a broken value. It can go on in later bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Search {
    pub cursor: Cursor,
    /// How the top-level value opens.
    pub opening: Vec<u8>,
    pub is_in_envelope: bool,
    /// The records lie below the top level, so taking an inner value for a top-level one invents none.
    pub has_envelopes: bool,
    /// Documents have come one a line.
    pub has_lines: bool,
}

/// Where a broken value ends.
#[derive(Debug, PartialEq)]
pub(super) enum Extent {
    /// Before this comma or closing bracket of its envelope.
    Item(usize),
    Closed(usize),
    /// The next top-level value starts here.
    CutOff(usize),
    /// It goes on past the bytes at hand. The search is done with this many.
    Open(usize),
}

#[derive(Clone, Copy)]
struct Candidate {
    at: usize,
    before: Cursor,
    /// The broken value could not have gone on with it.
    is_misplaced: bool,
    /// It opens as the envelope did, and is laid out as a top-level value too.
    is_like_a_poll: bool,
    /// It opens as the envelope did, and has begun a list of records of its own.
    has_records: bool,
}

impl Candidate {
    fn is_poll(&self) -> bool {
        self.is_like_a_poll || self.has_records
    }
}

/// The candidates that have yet to be told from inner values.
#[derive(Default)]
struct Candidates {
    open: VecDeque<Candidate>,
    /// One that has just closed.
    closed: Option<Candidate>,
    /// The next value, unless a misplaced candidate turns out to be an inner one that only lacks its comma.
    likely: Option<Candidate>,
}

impl Candidates {
    /// The broken value ends at `at`, or at the next value that has been found. Before that, a poll that is still open
    /// was cut off in its turn.
    fn cut_at(&self, at: usize) -> Extent {
        let at = self.likely.or(self.closed).map_or(at, |candidate| candidate.at);
        Extent::CutOff(self.open.iter().find(|open| open.is_poll()).map_or(at, |open| open.at.min(at)))
    }

    fn first(&self) -> Option<Candidate> {
        [self.likely, self.open.front().copied(), self.closed].into_iter().flatten().min_by_key(|it| it.at)
    }
}

impl Search {
    /// No candidate is held for longer than a document may be. The cursor is left where the search is done.
    pub fn run(&mut self, bytes: &[u8], ending: Ending, reading: &Reading) -> Extent {
        let (is_settled, max_bytes) = (matches!(ending, Ending::End | Ending::Quiet), reading.max_document_bytes);
        let (mut candidates, mut at) = (Candidates::default(), 0);
        while let Some(&byte) = bytes.get(at) {
            if candidates.likely.or(candidates.closed).is_some_and(|first| at - first.at > max_bytes) {
                return self.end(candidates.cut_at(at), &candidates);
            }
            while candidates.open.pop_front_if(|first| at - first.at > max_bytes).is_some() {}
            if self.cursor.is_in_string && !self.cursor.is_escaped && !b"\"\\\n{[".contains(&byte) {
                at += if candidates.first().is_some() { 1 } else { plain_bytes(&bytes[at..]) };
                continue;
            }
            let is_token = if self.cursor.is_in_string { matches!(byte, b'{' | b'[') } else { !is_space(byte) };
            if is_token || byte == 0x1e {
                match self.judge(bytes, at, is_settled, max_bytes, &mut candidates) {
                    Some(Extent::Open(_)) => break,
                    Some(extent) => return self.end(extent, &candidates),
                    None => {}
                }
            }
            if byte == b'{' && self.is_first_record(bytes, at, reading) {
                let poll = candidates.open.iter_mut().rfind(|open| bytes[open.at..].starts_with(&self.opening));
                poll.into_iter().for_each(|poll| poll.has_records = true);
            }
            let is_line_over = byte == b'\n' && !self.is_in_envelope && self.cursor.depth == 0;
            if is_line_over && !self.cursor.is_past_first_line {
                return Extent::Closed(at + 1);
            }
            let was_in_string = self.cursor.is_in_string;
            self.cursor.take(byte);
            if !was_in_string && matches!(byte, b'}' | b']') {
                candidates.closed = candidates.open.pop_back_if(|last| last.before.depth >= self.cursor.depth);
            }
            at += 1;
        }
        let has_cut_poll = ending == Ending::End && candidates.open.iter().any(|open| open.has_records);
        if has_cut_poll || (is_settled && candidates.likely.or(candidates.closed).is_some()) {
            return self.end(candidates.cut_at(at), &candidates);
        }
        if is_settled && !self.is_in_envelope && self.cursor.depth == 0 && self.cursor.is_line_blank {
            return Extent::Closed(at);
        }
        let first = candidates.first();
        self.cursor = first.map_or(self.cursor, |first| first.before);
        Extent::Open(first.map_or(at, |first| first.at))
    }

    /// Whether its brackets have not shown the end of the top-level value.
    pub fn is_unclosed(&self) -> bool {
        self.is_in_envelope || self.cursor.depth > 0
    }

    /// Whether the object at `at` starts a list that is named as the records' is. One that opens as the envelope did is
    /// rather a branch of a tree.
    fn is_first_record(&self, bytes: &[u8], at: usize, reading: &Reading) -> bool {
        let name = || {
            let key = bytes[..at].trim_ascii_end().strip_suffix(b"[")?.trim_ascii_end().strip_suffix(b":")?;
            str::from_utf8(key.trim_ascii_end().strip_suffix(b"\"")?.rsplit(|&byte| byte == b'"').next()?).ok()
        };
        self.is_in_envelope
            && !self.cursor.is_in_string
            && !bytes[at..].starts_with(&self.opening)
            && name().is_some_and(|name| reading.records.are_named(name))
    }

    fn end(&mut self, extent: Extent, candidates: &Candidates) -> Extent {
        if let (Extent::CutOff(_), Some(next)) = (&extent, candidates.likely.or(candidates.closed)) {
            self.cursor = next.before;
        }
        extent
    }

    /// Whether the value ends before the token at `at`.
    fn judge(
        &mut self,
        bytes: &[u8],
        at: usize,
        is_settled: bool,
        max_bytes: usize,
        candidates: &mut Candidates,
    ) -> Option<Extent> {
        let (cursor, rest) = (self.cursor, &bytes[at..]);
        let (is_opener, is_continuation) = (matches!(rest[0], b'{' | b'['), b",:]}\"".contains(&rest[0]));
        let starts_line = cursor.is_line_blank && !cursor.is_line_indented;
        if (is_opener || rest[0] == BYTE_ORDER_MARK[0]) && rest.len() < OPENING_BYTES && !is_settled {
            return Some(Extent::Open(at));
        }
        if rest[0] == 0x1e || (starts_line && rest.starts_with(BYTE_ORDER_MARK)) {
            return (at > 0 || cursor.previous != 0).then(|| candidates.cut_at(at));
        }
        let mut is_second_opinion = false;
        if let Some(closed) = candidates.closed {
            // One with nothing of its own after it is stray, and starts no value.
            let is_bare =
                || matches!(rest[1..rest.len().min(OPENING_BYTES)].trim_ascii_start(), [b',' | b']' | b'}', ..]);
            let is_stray =
                is_opener && !(cursor.is_line_blank || self.is_in_envelope || closed.is_misplaced) && is_bare();
            if is_continuation || is_stray || !(is_opener || cursor.is_line_blank || rest[0] == b'<') {
                self.cursor.has_inner_candidate = true;
                candidates.likely = candidates.likely.filter(|_| !closed.is_misplaced);
            } else if candidates.likely.is_none() && is_opener && starts_line {
                (candidates.likely, is_second_opinion) = (Some(closed), true);
            } else {
                return Some(candidates.cut_at(at));
            }
            candidates.closed = None;
        }
        if !self.is_in_envelope && cursor.depth == 0 && cursor.previous != 0 {
            let is_next_line = cursor.is_line_blank && !cursor.is_line_indented && !is_continuation;
            let is_next_value = is_opener && matches!(cursor.previous, b'}' | b']');
            if !cursor.is_in_string && (is_next_line || is_next_value) && !(is_opener && cursor.has_stray_closer) {
                return Some(Extent::Closed(at));
            }
        }
        if cursor.item.is_some_and(|item| item.0 == cursor.depth) && b",]}".contains(&rest[0]) {
            match self.ends_item(rest, is_settled, max_bytes) {
                Some(true) if candidates.likely.is_none() => return Some(Extent::Item(at)),
                Some(_) => self.cursor.item = None,
                None => return Some(Extent::Open(at)),
            }
        }
        let is_in_lines = self.has_lines && !self.is_in_envelope && cursor.is_compact && !cursor.has_inner_candidate;
        if is_in_lines && starts_line && !cursor.awaits_value() && matches!(rest[0], b'-' | b'0'..=b'9') {
            return Some(candidates.cut_at(at));
        }
        let candidate =
            Some(at).filter(|_| is_opener && cursor.previous != 0).and_then(|at| self.candidate(rest, at))?;
        if candidate.is_misplaced && !is_second_opinion {
            if candidates.likely.is_some() {
                return Some(candidates.cut_at(at));
            }
            candidates.likely = Some(candidate);
        }
        self.cursor.is_in_string = false;
        if candidates.open.len() == MAX_DEPTH
            && let Some(oldest) = candidates.open.pop_front()
            && oldest.is_poll()
        {
            return Some(Extent::CutOff(oldest.at));
        }
        candidates.open.push_back(candidate);
        None
    }

    /// Whether the comma or bracket that `rest` starts with is the envelope's own. `None` if more bytes are needed.
    fn ends_item(&self, rest: &[u8], is_settled: bool, max_bytes: usize) -> Option<bool> {
        let is_in_object = self.cursor.is_in_object();
        if rest[0] != b',' {
            return Some(is_in_object != Some(rest[0] == b']'));
        }
        let is_scalar = self.cursor.item.is_some_and(|item| item.1);
        match rest[1..].iter().take(max_bytes).find(|&&byte| !is_space(byte)) {
            Some(b'"') if is_in_object != Some(false) => Some(true),
            Some(next) => Some(is_in_object != Some(true) && (is_scalar || matches!(next, b'{' | b'['))),
            None => (is_settled || rest.len() > max_bytes).then_some(true),
        }
    }

    /// The `{` or `[` that `rest` starts with, if it may be the next top-level value.
    fn candidate(&self, rest: &[u8], at: usize) -> Option<Candidate> {
        let cursor = self.cursor;
        let is_in_list = self.has_lines && cursor.is_compact;
        let starts_line = cursor.is_line_blank && (!cursor.is_line_indented || is_in_list);
        let is_outdented = starts_line && !cursor.is_line_indented && cursor.has_indentation && !self.is_in_envelope;
        let is_misplaced = !cursor.awaits_value();
        let opens_alike = match &self.opening[..] {
            [] => {
                (self.has_envelopes || self.is_in_envelope)
                    && is_misplaced
                    && !cursor.is_line_blank
                    && !opening(rest).is_empty()
            }
            own => {
                rest.starts_with(own)
                    && (is_misplaced || self.has_envelopes || self.is_in_envelope || own.contains(&b'\n'))
            }
        };
        // In a pretty-printed value, it stands before a line's indentation or the last brace.
        let is_stray = !cursor.is_compact && matches!(rest, [_, b' ', b' ', ..] | [_, b'\t' | b'}', ..]);
        let is_after_end = cursor.has_stray_closer && cursor.depth == 0 && is_misplaced;
        let is_line_of_its_own = starts_line
            && !is_stray
            && (is_misplaced || is_outdented || if self.is_in_envelope { self.has_lines } else { cursor.is_compact });
        let is_like_a_poll =
            opens_alike && self.is_in_envelope && self.has_envelopes && (starts_line || self.opening.contains(&b'\n'));
        // A bare array's opening takes in that of its first record. Only its place tells it from a list in a record.
        let is_set_apart = starts_line || cursor.depth == 1 || self.opening.windows(2).any(|pair| pair == b"\n ");
        let has_records = opens_alike && self.is_in_envelope && !self.has_envelopes && rest[0] == b'[' && is_set_apart;
        let candidate = Candidate { at, before: cursor, is_misplaced, is_like_a_poll, has_records };
        (opens_alike || is_line_of_its_own || is_after_end).then_some(candidate)
    }
}

/// How many of the first bytes of a string's rest mean nothing to a search: at least one.
fn plain_bytes(bytes: &[u8]) -> usize {
    let near = &bytes[..bytes.len().min(1024)];
    let stops = [memchr::memchr3(b'"', b'\\', b'\n', near), memchr::memchr2(b'{', b'[', near)];
    stops.into_iter().flatten().min().unwrap_or(near.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` has a `|` where the broken value that it starts with ends.
    #[track_caller]
    fn ends(text: &str, extent: fn(usize) -> Extent) {
        let bytes = text.replace('|', "").into_bytes();
        let (cursor, opening) = (Cursor::default(), opening(&bytes).into());
        let mut search = Search { cursor, opening, is_in_envelope: false, has_envelopes: false, has_lines: true };
        let reading = Reading { max_document_bytes: 1000, ..Reading::default() };
        assert_eq!(search.run(&bytes, Ending::End, &reading), extent(text.find('|').unwrap()));
    }

    #[test]
    fn inner_values_that_start_a_line_belong_to_it() {
        ends("{\"a\":x,\"b\":[\n{\"c\":1},\n{\"c\":2}\n]}\n|{\"a\":1}", Extent::Closed);
        ends("{\"a\":[\n{\"c\":1}\n{\"c\":2}\n]}\n|{\"a\":1}", Extent::Closed);
        ends("{\n \"a\": 1},\n \"b\": [\n  1\n ]\n}\n|{\"a\":1}", Extent::Closed);
        ends("{\"a\":\"{\"a\":1}\"}\n|{\"a\":1}", Extent::CutOff);
    }

    #[test]
    fn one_that_was_cut_off_ends_where_the_next_starts() {
        ends("{\"a\":[\n|{\"c\":1}\n{\"c\":2}\n", Extent::CutOff);
        ends("{\"a\":\"cu|{\"a\":1}\n", Extent::CutOff);
        ends("{\n \"a\": [\n  {\"c\":1},\n  |{\n \"a\": []\n}\n", Extent::CutOff);
    }
}
