//! What each format's lexer, which scans the values between a shape's literals, is given and must do.

use super::vector::{Instructions, LANES, Lanes};
use crate::document::{Kind, Value};
use crate::format::MAX_RUN;

/// As much of a value as a usual one is judged by.
pub const VALUE_BYTES: usize = LANES + 4;
/// A literal and the start of its value, whose bounds are checked once.
pub(super) const WINDOW_BYTES: usize = LANES + VALUE_BYTES;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Class {
    /// A JSON string's content, an XML element's text, or a BSON string.
    Text,
    /// A JSON number, `true`, `false` or `null`.
    Bare,
    /// No value: the document ends with the literal.
    Done,
    /// No value: the next edge's literal goes on from this one's.
    Nothing,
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

/// Where each document of a run stood before its last edge, and stands after it.
pub(super) struct Cursors {
    pub before: [u32; MAX_RUN],
    pub after: [u32; MAX_RUN],
}

/// The bytes from a literal on.
#[derive(Clone, Copy)]
pub struct Ahead<'b, I> {
    pub instructions: I,
    pub bytes: &'b [u8],
    /// The first of them.
    pub window: &'b [u8; WINDOW_BYTES],
}

impl<'b, I: Instructions> Ahead<'b, I> {
    /// `None` if the end comes too near.
    #[inline(always)]
    pub fn at(instructions: I, bytes: &'b [u8], at: usize) -> Option<Self> {
        let window = bytes.get(at..at + WINDOW_BYTES)?.first_chunk()?;
        Some(Self { instructions, bytes: &bytes[at..], window })
    }

    /// [`Lexer::usual`] for the value after a literal.
    #[inline(always)]
    pub fn usual(self, lexer: &mut impl Lexer, class: Class, literal_bytes: usize) -> Option<usize> {
        let value = self.window.get(literal_bytes..)?.first_chunk()?;
        lexer.usual(self.instructions, class, value, self.bytes.len() - literal_bytes)
    }

    #[inline(always)]
    pub fn lanes(self, at: usize) -> Lanes<I> {
        Lanes::at(self.instructions, self.window, at)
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
    /// How many bytes come before the first stop, or 32.
    #[inline(always)]
    pub fn first(self, instructions: impl Instructions, value: &[u8; VALUE_BYTES]) -> usize {
        self.bits(Lanes::at(instructions, value, 0)).trailing_zeros() as usize
    }

    #[inline(always)]
    pub fn bits(self, lanes: Lanes<impl Instructions>) -> u32 {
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

pub trait Lexer: Default {
    /// The length that a document starts with, in a format where it does.
    #[inline(always)]
    fn stated_bytes(&self, _document: &[u8]) -> Option<usize> {
        None
    }

    /// The length of a value that is short and needs no decoding. `rest_bytes` are left from its start.
    fn usual(
        &mut self,
        instructions: impl Instructions,
        class: Class,
        value: &[u8; VALUE_BYTES],
        rest_bytes: usize,
    ) -> Option<usize>;

    /// Checks a value that is not usual.
    fn unusual(instructions: impl Instructions, class: Class, bytes: &[u8], at: usize) -> Scanned;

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
