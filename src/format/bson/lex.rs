//! Scans the values between the literals of a BSON shape.

use crate::document::{Kind, Value, word};
use crate::format::shape::lex::{Class, Hit, Lexer, Scanned, VALUE_BYTES};
use crate::format::shape::vector::{Instructions, LANES, Lanes};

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
    ends: [u32; Self::MAX_DEPTH],
    depth: usize,
}

impl BsonLexer {
    pub const MAX_DEPTH: usize = 8;
}

impl Lexer for BsonLexer {
    #[inline(always)]
    fn stated_bytes(&self, document: &[u8]) -> Option<usize> {
        Some(super::stated_bytes(document).map_or(usize::MAX, |length| length as usize))
    }

    #[inline(always)]
    fn usual(
        &mut self,
        instructions: impl Instructions,
        class: Class,
        value: &[u8; VALUE_BYTES],
        rest_bytes: usize,
    ) -> Option<usize> {
        let length = word(value, 0) as u32;
        match class {
            Class::Text => {
                let (last, ascii_bytes) =
                    (length.wrapping_sub(1) as usize, Lanes::at(instructions, value, 4).bits().trailing_zeros());
                (last < ascii_bytes as usize && value[4 + last] == 0).then_some(5 + last)
            }
            Class::Fixed(kind) => (kind != Kind::Bool || value[0] <= 1).then_some(fixed_bytes(kind)),
            Class::Length => {
                *self.ends.get_mut(self.depth)? = (rest_bytes as u32).checked_sub(length)?;
                self.depth += 1;
                Some(4)
            }
            Class::End => {
                self.depth =
                    self.depth.checked_sub(1).filter(|&depth| self.ends.get(depth) == Some(&(rest_bytes as u32)))?;
                Some(0)
            }
            _ => Some(0),
        }
    }

    /// Only text can be.
    #[inline(always)]
    fn unusual(instructions: impl Instructions, class: Class, bytes: &[u8], at: usize) -> Scanned {
        let (length, rest) = bytes.get(at..).filter(|_| class == Class::Text)?.split_first_chunk()?;
        let (0, text) = rest.get(..u32::from_le_bytes(*length) as usize)?.split_last()? else { return None };
        let is_ascii = rest.first_chunk::<{ 2 * LANES }>().is_some_and(|start| {
            let [low, high] = [Lanes::at(instructions, start, 0).bits(), Lanes::at(instructions, start, LANES).bits()];
            (u64::from(low) | u64::from(high) << LANES).trailing_zeros() as usize >= text.len()
        });
        (is_ascii || is_utf8(text)).then_some((at + 5 + text.len(), true))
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
fn is_utf8(bytes: &[u8]) -> bool {
    // Under this length the library goes byte by byte.
    let mut padded = [0; 64];
    let text = match padded.get_mut(..bytes.len()) {
        Some(start) => {
            start.copy_from_slice(bytes);
            &padded
        }
        None => bytes,
    };
    simdutf8::basic::from_utf8(text).is_ok()
}
