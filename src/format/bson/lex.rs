//! Scans the values between the literals of a BSON shape.

use crate::document::{Kind, Value};
use crate::format::shape::lex::{Ahead, Class, Hit, Lexer, Scanned};
use crate::format::shape::vector::Instructions;

/// The length of a value of a kind that has only one.
#[inline(always)]
pub fn fixed_bytes(kind: Kind) -> usize {
    match kind {
        Kind::Null => 0,
        Kind::Bool => 1,
        Kind::Int32 => 4,
        Kind::ObjectId => 12,
        _ => 8,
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
            Class::Fixed(kind) => (kind != Kind::Bool || window[at] <= 1).then_some(at + fixed_bytes(kind))?,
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
