//! Scans the values between a shape's literals. Anything unusual goes to the code that the library path uses.

use super::harvest::Hit;
use super::vector::{Instructions, LANES, Lanes, Work};
use crate::document::number::json_number_bytes;
use crate::document::{Kind, Value};
use crate::format::xml;

/// The longest literal that a window has room for.
pub(super) const HEAD_BYTES: usize = 2 * LANES;
/// A literal and the start of its value, whose bounds are checked once.
pub(super) const WINDOW_BYTES: usize = HEAD_BYTES + LANES + 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Class {
    /// A JSON string's content, an XML element's text, or a BSON string.
    Text,
    /// A JSON number, `true`, `false` or `null`.
    Bare,
    /// No value: the document ends with the literal.
    Done,
    /// An XML attribute's value, up to this quote.
    Attribute(u8),
    /// A BSON value of fixed length.
    Fixed(Kind),
    /// The length that opens a BSON document or array.
    Length,
    /// No bytes: the place where that length says it ends.
    End,
}

/// Where a value ends, and whether its bytes need no decoding.
pub(super) type Scanned = Option<(usize, bool)>;

/// The bytes from a literal on.
#[derive(Clone, Copy)]
pub(in crate::format) struct Ahead<'b, I> {
    pub instructions: I,
    pub bytes: &'b [u8],
    /// The first of them.
    pub window: &'b [u8; WINDOW_BYTES],
}

impl<I: Instructions> Ahead<'_, I> {
    #[inline(always)]
    pub fn lanes(self, at: usize) -> Lanes<I> {
        Lanes::new(self.instructions, self.window[at..].first_chunk().unwrap_or(&[0; LANES]))
    }

    /// The end of the text at `at`, if that is within the lanes, and the first of its `stops` is `last`.
    /// The end comes from one comparison, so that the next edge need not wait for the others.
    #[inline(always)]
    fn short_text(self, at: usize, last: u8, stops: Stops) -> Option<usize> {
        let lanes = self.lanes(at);
        let (ends, stops) = (lanes.equal(last).bits(), stops.bits(lanes));
        (ends & stops & stops.wrapping_neg() != 0).then(|| at + ends.trailing_zeros() as usize)
    }
}

/// The first byte from `at` that `stops` picks out; `None` if the end comes too near first.
#[inline(always)]
fn find(instructions: impl Instructions, bytes: &[u8], mut at: usize, stops: Stops) -> Option<usize> {
    // Two vectors at a time: longer values vary in length, and each further round is a branch to mispredict.
    while let Some(pair) = bytes.get(at..)?.first_chunk::<{ 2 * LANES }>() {
        let (a, b) = (Lanes::new(instructions, pair.first_chunk()?), Lanes::new(instructions, pair.last_chunk()?));
        let bits = u64::from(stops.bits(a)) | u64::from(stops.bits(b)) << LANES;
        if bits != 0 {
            return Some(at + bits.trailing_zeros() as usize);
        }
        at += 2 * LANES;
    }
    None
}

/// The bytes that end a stretch of ordinary text.
#[derive(Clone, Copy)]
enum Stops {
    Json,
    /// With an attribute's quote; or for text `>`, which may end `]]>`.
    Xml(u8),
}

impl Stops {
    #[inline(always)]
    fn bits(self, lanes: Lanes<impl Instructions>) -> u32 {
        match self {
            // Flipped so, the quote comes right after the control characters.
            Self::Json => lanes.flipped(2).at_most(b'"' ^ 2) | lanes.equal(b'\\'),
            // 0xEF may start U+FFFE or U+FFFF, which XML forbids.
            Self::Xml(end) => {
                lanes.equal(b'<') | lanes.equal(end) | lanes.equal(b'&') | lanes.equal(0xef) | lanes.at_most(0x1f)
            }
        }
        .bits()
    }
}

pub(in crate::format) trait Lexer {
    /// Checks the value at `at`, which is at most [`HEAD_BYTES`].
    fn scan(&mut self, class: Class, ahead: Ahead<impl Instructions>, at: usize) -> Scanned;

    /// The kind and the range of a value whose data is among its bytes as they stand.
    fn plain(class: Class, hit: &Hit, document: &[u8]) -> Option<(Kind, u32, u32)>;

    /// Any other value.
    fn decode<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v>;

    #[inline(always)]
    fn value<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v> {
        match Self::plain(class, hit, document) {
            Some((kind, start, end)) => Value::new(kind, &document[start as usize..end as usize]),
            None => Self::decode(class, hit, document, scratch),
        }
    }
}

#[inline(always)]
fn raw<'d>(hit: &Hit, document: &'d [u8]) -> &'d [u8] {
    &document[hit.start as usize..hit.end as usize]
}

pub struct JsonLexer;

/// A string that is long or has escapes, and where its content starts.
struct LongString<'b>(&'b [u8], usize);

impl Work for LongString<'_> {
    type Output = Scanned;

    #[inline(always)]
    fn run(self, instructions: impl Instructions) -> Scanned {
        let Self(bytes, at) = self;
        let (mut stop, mut is_plain) = (at, true);
        loop {
            stop = find(instructions, bytes, stop, Stops::Json)?;
            match bytes[stop..] {
                [b'"', ..] => return Some((stop, is_plain)),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {
                    (stop, is_plain) = (stop + 2, false)
                }
                _ => return unusual_string(bytes, at),
            }
        }
    }
}

#[cold]
#[inline(never)]
fn unusual_string(bytes: &[u8], at: usize) -> Scanned {
    let mut parser = jiter::Jiter::new(&bytes[at - 1..]);
    parser.known_str().ok()?;
    Some((at + parser.current_index() - 2, false))
}

#[inline(always)]
fn bare(ahead: Ahead<impl Instructions>, at: usize) -> Scanned {
    // Two copies, so that the sign is a branch, and the digits are loaded without waiting for it.
    if ahead.window[at] == b'-' { unsigned(ahead, at, at + 1) } else { unsigned(ahead, at, at) }
}

/// The value at `at`, whose digits start at `first` if it is a number.
#[inline(always)]
fn unsigned(ahead: Ahead<impl Instructions>, at: usize, first: usize) -> Scanned {
    let window = ahead.window;
    // The last lane never counts as a digit, so that a run of digits ends within the lanes.
    let others = !ahead.lanes(first).digits().bits() | 1 << (LANES - 1);
    let whole = others.trailing_zeros() as usize;
    if whole == 0 || (window[first] == b'0' && whole > 1) {
        return unusual_bare(ahead.bytes, at);
    }
    let mut end = first + whole;
    if window[end] == b'.' {
        end = first + (others & (others - 1)).trailing_zeros() as usize;
        if end == first + whole + 1 {
            return None;
        }
    }
    if window[end] | 0x20 == b'e' || end >= first + LANES - 1 {
        unusual_bare(ahead.bytes, at)
    } else {
        Some((end, true))
    }
}

#[cold]
#[inline(never)]
fn unusual_bare(bytes: &[u8], at: usize) -> Scanned {
    match bytes[at..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Some((at + 4, false)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((at + 5, false)),
        _ => json_number_bytes(&bytes[at..]).map(|length| (at + length, true)),
    }
}

impl Lexer for JsonLexer {
    #[inline(always)]
    fn scan(&mut self, class: Class, ahead: Ahead<impl Instructions>, at: usize) -> Scanned {
        match class {
            Class::Text if let Some(end) = ahead.short_text(at, b'"', Stops::Json) => Some((end, true)),
            Class::Text => ahead.instructions.run(LongString(ahead.bytes, at)),
            Class::Bare => bare(ahead, at),
            _ => Some((at, true)),
        }
    }

    #[inline(always)]
    fn plain(class: Class, hit: &Hit, _: &[u8]) -> Option<(Kind, u32, u32)> {
        hit.is_plain.then_some((if class == Class::Text { Kind::Text } else { Kind::Number }, hit.start, hit.end))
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

/// Text belongs to a leaf only if an end tag follows it.
#[inline(always)]
fn element_text(ahead: Ahead<impl Instructions>, at: usize) -> Scanned {
    // Text that is empty or starts with a space may be null.
    if ahead.window[at] <= b' ' || ahead.window[at] == b'<' {
        return unusual_text(None, ahead.bytes, at);
    }
    match ahead.short_text(at, b'<', Stops::Xml(b'>')) {
        Some(end) => (ahead.window[end + 1] == b'/').then_some((end, true)),
        None => ahead.instructions.run(LongText(ahead.bytes, at)),
    }
}

/// An element's text that is long or has entities, and where it starts.
struct LongText<'b>(&'b [u8], usize);

impl Work for LongText<'_> {
    type Output = Scanned;

    #[inline(always)]
    fn run(self, instructions: impl Instructions) -> Scanned {
        let Self(bytes, at) = self;
        let (mut stop, mut is_plain) = (at, true);
        loop {
            stop = find(instructions, bytes, stop, Stops::Xml(b'>'))?;
            match bytes[stop..] {
                [b'<', b'/', ..] => return Some((stop, is_plain)),
                [b'&', b'a', b'm', b'p', b';', ..] => (stop, is_plain) = (stop + 5, false),
                _ => return unusual_text(None, bytes, at),
            }
        }
    }
}

/// An element's text, or with `quote` an attribute's.
#[cold]
#[inline(never)]
fn unusual_text(quote: Option<u8>, bytes: &[u8], at: usize) -> Scanned {
    let (end, mut text) = (at + memchr::memchr(quote.unwrap_or(b'<'), &bytes[at..])?, Vec::new());
    if quote.is_none() && !bytes[end..].starts_with(b"</") {
        return None;
    }
    xml::decode(&bytes[at..end], quote.is_some(), &mut xml::Expansion::none(), &mut text).ok()?;
    (quote.is_some() || !xml::text_value(&text).is_null()).then_some((end, false))
}

impl Lexer for XmlLexer {
    #[inline(always)]
    fn scan(&mut self, class: Class, ahead: Ahead<impl Instructions>, at: usize) -> Scanned {
        if class == Class::Text {
            return element_text(ahead, at);
        }
        let Class::Attribute(quote) = class else { return Some((at, true)) };
        if let Some(end) = ahead.short_text(at, quote, Stops::Xml(quote)) {
            return Some((end, true));
        }
        let stop = find(ahead.instructions, ahead.bytes, at, Stops::Xml(quote))?;
        if ahead.bytes[stop] == quote { Some((stop, true)) } else { unusual_text(Some(quote), ahead.bytes, at) }
    }

    #[inline(always)]
    fn plain(_: Class, hit: &Hit, document: &[u8]) -> Option<(Kind, u32, u32)> {
        let text = raw(hit, document);
        (hit.is_plain && *text.first()? != b' ' && *text.last()? != b' ').then_some((Kind::Text, hit.start, hit.end))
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
    fn scan(&mut self, class: Class, ahead: Ahead<impl Instructions>, at: usize) -> Scanned {
        let Ahead { bytes, window, .. } = ahead;
        let length = u32::from_le_bytes(*window[at..].first_chunk()?) as usize;
        let end = match class {
            Class::Text => {
                let ascii_bytes = ahead.lanes(at + 4).bits().trailing_zeros() as usize;
                let is_valid = if (1..=ascii_bytes).contains(&length) {
                    window[at + 3 + length] == 0
                } else {
                    is_bson_text(bytes.get(at + 4..(at + 4).checked_add(length)?)?)
                };
                is_valid.then_some(at + 4 + length)?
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
    fn plain(class: Class, hit: &Hit, _: &[u8]) -> Option<(Kind, u32, u32)> {
        match class {
            Class::Fixed(kind) => Some((kind, hit.start, hit.end)),
            Class::Text => Some((Kind::Text, hit.start + 4, hit.end - 1)),
            _ => None,
        }
    }

    /// Only lengths are left, and they are no values.
    fn decode<'v>(_: Class, _: &Hit, _: &'v [u8], _: &'v mut Vec<u8>) -> Value<'v> {
        Value::MISSING
    }
}

#[inline(never)]
fn is_bson_text(bytes: &[u8]) -> bool {
    // Under this length the library goes byte by byte.
    let mut padded = [0; 64];
    let text = match padded.get_mut(..bytes.len()) {
        Some(start) => {
            start.copy_from_slice(bytes);
            &padded
        }
        None => bytes,
    };
    bytes.last() == Some(&0) && simdutf8::basic::from_utf8(text).is_ok()
}
