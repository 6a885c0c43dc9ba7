//! What each format's lexer, which scans the values between a shape's literals, is given and must do.

use super::vector::{Instructions, LANES, Lanes};
use crate::document::{Kind, Value};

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
pub type Scanned = Option<(usize, bool)>;

/// An edge that a walk took, and its value's bytes.
#[derive(Debug, Clone, Copy)]
pub struct Hit {
    pub edge: u16,
    /// The bytes are the value, with nothing to decode.
    pub is_plain: bool,
    pub start: u32,
    pub end: u32,
}

/// The bytes from a literal on.
#[derive(Clone, Copy)]
pub struct Ahead<'b, I> {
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
    pub fn short_text(self, at: usize, last: u8, stops: Stops) -> Option<usize> {
        let lanes = self.lanes(at);
        let (ends, stops) = (lanes.equal(last).bits(), stops.bits(lanes));
        (ends & stops & stops.wrapping_neg() != 0).then(|| at + ends.trailing_zeros() as usize)
    }
}

/// The first byte from `at` that `stops` picks out; `None` if the end comes too near first.
#[inline(always)]
pub fn find(instructions: impl Instructions, bytes: &[u8], mut at: usize, stops: Stops) -> Option<usize> {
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
pub enum Stops {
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

pub trait Lexer {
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
pub fn raw<'d>(hit: &Hit, document: &'d [u8]) -> &'d [u8] {
    &document[hit.start as usize..hit.end as usize]
}
