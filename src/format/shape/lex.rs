//! Scans the values between a shape's literals. Anything unusual goes to the code that the library path uses.

use super::graph::WINDOW_BYTES;
use super::harvest::Hit;
use super::vector::{LANES, Lanes, Marks, find};
use crate::document::number::json_number_bytes;
use crate::document::{Kind, Value};
use crate::format::xml;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// No value: the document ends with the literal.
    Done,
    /// A JSON string's content, an XML element's text, or a BSON string.
    Text,
    /// A JSON number, `true`, `false` or `null`.
    Bare,
    /// An XML attribute's value, up to this quote.
    Attribute(u8),
    /// A BSON value of fixed length.
    Fixed(Kind),
    /// The length that opens a BSON document or array.
    Length,
    /// No bytes: the place where that length says it ends.
    End,
}

type Window = [u8; WINDOW_BYTES];
/// Where a value ends, and whether its bytes need no decoding.
type Scanned = Option<(usize, bool)>;

pub(in crate::format) trait Lexer {
    /// Checks the value at `at`, which is at most 32. `window` is the start of `bytes`.
    fn scan(&mut self, class: Class, bytes: &[u8], window: &Window, at: usize) -> Scanned;

    /// The kind of a value whose data is its bytes as they stand.
    fn plain_kind(class: Class, hit: &Hit, document: &[u8]) -> Option<Kind>;

    fn decode<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v>;

    #[inline(always)]
    fn value<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v> {
        match Self::plain_kind(class, hit, document) {
            Some(kind) => Value::new(kind, raw(hit, document)),
            None => Self::decode(class, hit, document, scratch),
        }
    }
}

#[inline(always)]
fn raw<'d>(hit: &Hit, document: &'d [u8]) -> &'d [u8] {
    &document[hit.start as usize..hit.end as usize]
}

#[inline(always)]
fn lanes_at(window: &Window, at: usize) -> Lanes {
    Lanes::new(window[at..].first_chunk().unwrap_or(&[0; LANES]))
}

/// The first byte from `at` that `mark` picks out. Most values end within the window.
#[inline(always)]
fn first_marked(bytes: &[u8], window: &Window, at: usize, mark: impl Fn(Lanes) -> Marks) -> Option<usize> {
    match mark(lanes_at(window, at)).bits() {
        0 => find(bytes, at + LANES, mark),
        bits => Some(at + bits.trailing_zeros() as usize),
    }
}

pub struct JsonLexer;

#[inline(always)]
fn ends_string(lanes: Lanes) -> Marks {
    lanes.equal(b'"') | lanes.equal(b'\\') | lanes.at_most(0x1f)
}

#[inline(never)]
fn escaped_string(bytes: &[u8], at: usize, mut stop: usize) -> Scanned {
    while let [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] = bytes[stop..] {
        stop = find(bytes, stop + 2, ends_string)?;
    }
    if bytes[stop] == b'"' {
        return Some((stop, false));
    }
    let mut parser = jiter::Jiter::new(&bytes[at - 1..]);
    parser.known_str().ok()?;
    Some((at + parser.current_index() - 2, false))
}

#[inline(never)]
fn unusual_bare(bytes: &[u8], at: usize) -> Scanned {
    match bytes[at..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Some((at + 4, false)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((at + 5, false)),
        _ => json_number_bytes(&bytes[at..]).map(|length| (at + length, true)),
    }
}

/// The end comes from one mask, so the next edge need not wait for the checks.
#[inline(always)]
fn bare(bytes: &[u8], window: &Window, at: usize) -> Scanned {
    let first = if window[at] == b'-' { at + 1 } else { at };
    let lanes = lanes_at(window, first);
    let (digits, points) = (lanes.digits().bits(), lanes.equal(b'.').bits());
    let length = (!(digits | points)).trailing_zeros() as usize;
    let points = points & ((1 << length) - 1);
    // Starts with a digit, has at most one point and a digit after it, and no digit after a first zero.
    let faults = (!digits & 1)
        | (points & points.wrapping_sub(1))
        | (points << 1 & !digits)
        | (u32::from(window[first] == b'0') << 1 & digits);
    if faults == 0 && length < LANES && window[first + length] | 0x20 != b'e' {
        Some((first + length, true))
    } else {
        unusual_bare(bytes, at)
    }
}

impl Lexer for JsonLexer {
    #[inline(always)]
    fn scan(&mut self, class: Class, bytes: &[u8], window: &Window, at: usize) -> Scanned {
        if class == Class::Text {
            let stop = first_marked(bytes, window, at, ends_string)?;
            if *bytes.get(stop)? == b'"' { Some((stop, true)) } else { escaped_string(bytes, at, stop) }
        } else if class == Class::Bare {
            bare(bytes, window, at)
        } else {
            Some((at, true))
        }
    }

    #[inline(always)]
    fn plain_kind(class: Class, hit: &Hit, _: &[u8]) -> Option<Kind> {
        hit.is_plain.then_some(if class == Class::Text { Kind::Text } else { Kind::Number })
    }

    fn decode<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v> {
        match raw(hit, document) {
            _ if class == Class::Text => {
                scratch.clear();
                scratch.extend_from_slice(
                    jiter::Jiter::new(&document[hit.start as usize - 1..]).known_str().unwrap_or_default().as_bytes(),
                );
                Value::new(Kind::Text, scratch)
            }
            b"null" => Value::NULL,
            word => Value::bool(word == b"true"),
        }
    }
}

pub struct XmlLexer;

/// `>` may end `]]>`, and 0xEF may start U+FFFE or U+FFFF; XML forbids all three.
#[inline(always)]
fn ends_text(lanes: Lanes, end: u8) -> Marks {
    lanes.equal(b'<') | lanes.equal(end) | lanes.equal(b'&') | lanes.equal(0xef) | lanes.at_most(0x1f)
}

/// Text belongs to a leaf only if an end tag follows it.
#[inline(always)]
fn is_end_tag(bytes: &[u8], at: usize) -> bool {
    bytes.get(at..at + 2) == Some(b"</")
}

#[inline(never)]
fn unusual_text(class: Class, bytes: &[u8], at: usize, mut stop: usize) -> Scanned {
    if class == Class::Text && bytes[at] > b' ' {
        while bytes[stop..].starts_with(b"&amp;") {
            stop = find(bytes, stop + 5, |lanes| ends_text(lanes, b'>'))?;
        }
        if bytes[stop] == b'<' {
            return (is_end_tag(bytes, stop) && stop > at).then_some((stop, false));
        }
    }
    let quote = if let Class::Attribute(quote) = class { Some(quote) } else { None };
    let (end, mut text) = (at + memchr::memchr(quote.unwrap_or(b'<'), &bytes[at..])?, Vec::new());
    if quote.is_none() && !is_end_tag(bytes, end) {
        return None;
    }
    xml::decode(&bytes[at..end], quote.is_some(), &mut xml::Expansion::none(), &mut text).ok()?;
    (quote.is_some() || !xml::text_value(&text).is_null()).then_some((end, false))
}

impl Lexer for XmlLexer {
    #[inline(always)]
    fn scan(&mut self, class: Class, bytes: &[u8], window: &Window, at: usize) -> Scanned {
        if class == Class::Text {
            let stop = first_marked(bytes, window, at, |lanes| ends_text(lanes, b'>'))?;
            return if is_end_tag(bytes, stop) && stop > at && window[at] != b' ' {
                Some((stop, true))
            } else {
                unusual_text(class, bytes, at, stop)
            };
        }
        let Class::Attribute(quote) = class else { return Some((at, true)) };
        let stop = first_marked(bytes, window, at, |lanes| ends_text(lanes, quote))?;
        if *bytes.get(stop)? == quote { Some((stop, true)) } else { unusual_text(class, bytes, at, stop) }
    }

    #[inline(always)]
    fn plain_kind(_: Class, hit: &Hit, document: &[u8]) -> Option<Kind> {
        let text = raw(hit, document);
        (hit.is_plain && *text.first()? != b' ' && *text.last()? != b' ').then_some(Kind::Text)
    }

    fn decode<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v> {
        scratch.clear();
        // The walk has checked it.
        let _ = xml::decode(raw(hit, document), class != Class::Text, &mut xml::Expansion::none(), scratch);
        xml::text_value(scratch)
    }
}

#[derive(Default)]
pub struct BsonLexer {
    /// For each open document, how many bytes it says are left at its end.
    ends: [usize; Self::MAX_DEPTH],
    depth: usize,
}

impl BsonLexer {
    pub const MAX_DEPTH: usize = 8;
}

impl Lexer for BsonLexer {
    #[inline(always)]
    fn scan(&mut self, class: Class, bytes: &[u8], window: &Window, at: usize) -> Scanned {
        let length = u32::from_le_bytes(*window[at..].first_chunk()?) as usize;
        let end = match class {
            Class::Text => {
                let (0, text) = bytes.get(at + 4..(at + 4).checked_add(length)?)?.split_last()? else { return None };
                let is_short_ascii =
                    text.len() <= LANES && lanes_at(window, at + 4).high_bits() & ((1 << text.len()) - 1) == 0;
                (is_short_ascii || is_utf8(text)).then_some(at + 4 + length)?
            }
            Class::Fixed(kind) => {
                (kind != Kind::Bool || window[at] <= 1).then_some(at + crate::format::bson::fixed_bytes(kind))?
            }
            Class::Length => {
                *self.ends.get_mut(self.depth)? = (bytes.len() - at).checked_sub(length)?;
                self.depth += 1;
                at + 4
            }
            Class::End => {
                self.depth =
                    self.depth.checked_sub(1).filter(|&depth| self.ends.get(depth) == Some(&(bytes.len() - at)))?;
                at
            }
            _ => at,
        };
        Some((end, true))
    }

    #[inline(always)]
    fn plain_kind(class: Class, _: &Hit, _: &[u8]) -> Option<Kind> {
        if let Class::Fixed(kind) = class { Some(kind) } else { None }
    }

    #[inline(always)]
    fn decode<'v>(_: Class, hit: &Hit, document: &'v [u8], _: &'v mut Vec<u8>) -> Value<'v> {
        Value::new(Kind::Text, &document[hit.start as usize + 4..hit.end as usize - 1])
    }
}

#[inline(never)]
fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok()
}
