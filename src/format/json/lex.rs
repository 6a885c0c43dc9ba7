//! Scans the values between the literals of a JSON shape. Anything unusual goes to the code that the library path uses.

use crate::document::number::json_number_bytes;
use crate::document::{Kind, Value};
use crate::format::shape::lex::{Class, Hit, Lexer, Scanned, Stops, VALUE_BYTES, raw};
use crate::format::shape::vector::{Instructions, LANES, Lanes};

#[derive(Default)]
pub struct JsonLexer;

/// A string that is long or has escapes, whose content starts at `at`.
#[inline(always)]
fn long_string(instructions: impl Instructions, bytes: &[u8], at: usize) -> Scanned {
    let (mut from, mut is_plain) = (at, true);
    loop {
        let chunk = bytes.get(from..from + 2 * LANES + 1)?;
        let halves = [Lanes::at(instructions, chunk, 0), Lanes::at(instructions, chunk, LANES)];
        let join = |[low, high]: [u32; 2]| u64::from(low) | u64::from(high) << LANES;
        let stops = join([Stops::Json.bits(halves[0]), Stops::Json.bits(halves[1])]);
        // An escaped quote is so common that it is passed over with no branch.
        let quotes_next = join([
            Lanes::at(instructions, chunk, 1).equal(b'"').bits(),
            Lanes::at(instructions, chunk, LANES + 1).equal(b'"').bits(),
        ]);
        let escapes = join([halves[0].equal(b'\\').bits(), halves[1].equal(b'\\').bits()]) & quotes_next;
        let others = stops & !(escapes | escapes << 1);
        is_plain &= escapes & others.wrapping_sub(1) & !others == 0;
        if others == 0 {
            from += 2 * LANES + (escapes >> 63) as usize;
            continue;
        }
        from += others.trailing_zeros() as usize;
        match bytes[from..] {
            [b'"', ..] => return Some((from, is_plain)),
            [b'\\', b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => (from, is_plain) = (from + 2, false),
            _ => return unusual_string(bytes, at),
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

/// For each byte, whether a number cannot go on with it.
static ENDS_NUMBER: [bool; 256] = {
    let (mut ends, mut byte) = ([true; 256], 0);
    while byte < 256 {
        ends[byte] = !matches!(byte as u8, b'0'..=b'9' | b'.' | b'e' | b'E');
        byte += 1;
    }
    ends
};

/// A number with no exponent, whose digits start at `FIRST`.
#[inline(always)]
fn decimal<const FIRST: usize>(instructions: impl Instructions, value: &[u8; VALUE_BYTES]) -> Option<usize> {
    // The last lane never counts as a digit, so that a run of digits ends within the lanes.
    let others = !Lanes::at(instructions, value, FIRST).digits().bits() | 1 << (LANES - 1);
    let mut end = others.trailing_zeros() as usize;
    if end == 0 || (value[FIRST] == b'0' && end > 1) {
        return None;
    }
    if value[FIRST + end] == b'.' {
        let point = std::mem::replace(&mut end, (others & (others - 1)).trailing_zeros() as usize);
        if end == point + 1 {
            return None;
        }
    }
    ENDS_NUMBER[usize::from(value[FIRST + end])].then_some(FIRST + end)
}

#[inline(always)]
fn any_bare(bytes: &[u8], at: usize) -> Scanned {
    match bytes[at..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Some((at + 4, false)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((at + 5, false)),
        _ => any_number(bytes, at),
    }
}

#[inline(never)]
fn any_number(bytes: &[u8], at: usize) -> Scanned {
    json_number_bytes(&bytes[at..]).map(|length| (at + length, true))
}

impl Lexer for JsonLexer {
    #[inline(always)]
    fn usual(
        &mut self,
        instructions: impl Instructions,
        class: Class,
        value: &[u8; VALUE_BYTES],
        _: usize,
    ) -> Option<usize> {
        match class {
            Class::Text => {
                let length = Stops::Json.first(instructions, value);
                (value[length] == b'"').then_some(length)
            }
            // Two copies, so that the digits are loaded without waiting for the sign.
            Class::Bare if value[0] == b'-' => decimal::<1>(instructions, value),
            Class::Bare => decimal::<0>(instructions, value),
            _ => Some(0),
        }
    }

    #[inline(always)]
    fn unusual(instructions: impl Instructions, class: Class, bytes: &[u8], at: usize) -> Scanned {
        match class {
            Class::Text => long_string(instructions, bytes, at),
            Class::Bare => any_bare(bytes, at),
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
