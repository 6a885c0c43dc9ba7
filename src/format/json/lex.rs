//! Scans the values between the literals of a JSON shape. Anything unusual goes to the code that the library path uses.

use crate::document::number::json_number_bytes;
use crate::document::{Kind, Value};
use crate::format::shape::lex::{Ahead, Class, Hit, Lexer, Scanned, Stops, find, raw};
use crate::format::shape::vector::{Instructions, LANES, Work};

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
