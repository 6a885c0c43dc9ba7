//! Scans the values between the literals of an XML shape. Anything unusual goes to the code that the library path uses.

use super::text::{self, Expansion};
use crate::document::{Kind, Value};
use crate::format::shape::lex::{Class, Hit, Lexer, Scanned, Stops, VALUE_BYTES, find, raw};
use crate::format::shape::vector::Instructions;

#[derive(Default)]
pub struct XmlLexer;

/// Text that is empty or starts with a space may be null.
#[inline(always)]
fn may_be_null(first: u8) -> bool {
    first <= b' ' || first == b'<'
}

/// An element's text that starts at `at`. It belongs to a leaf only if an end tag follows it.
#[inline(always)]
fn element_text(instructions: impl Instructions, bytes: &[u8], at: usize) -> Scanned {
    let (mut stop, mut is_plain) = (at, true);
    while !may_be_null(bytes[at]) {
        stop = find(instructions, bytes, stop, Stops::Xml(b'>'))?;
        match bytes[stop..] {
            [b'<', b'/', ..] => return Some((stop, is_plain)),
            [b'&', b'a', b'm', b'p', b';', ..] => (stop, is_plain) = (stop + 5, false),
            _ => break,
        }
    }
    unusual_text(None, bytes, at)
}

/// An element's text, or with `quote` an attribute's.
#[cold]
#[inline(never)]
fn unusual_text(quote: Option<u8>, bytes: &[u8], at: usize) -> Scanned {
    let (end, mut text) = (at + memchr::memchr(quote.unwrap_or(b'<'), &bytes[at..])?, Vec::new());
    if quote.is_none() && !bytes[end..].starts_with(b"</") {
        return None;
    }
    text::decode(&bytes[at..end], quote.is_some(), &mut Expansion::none(), &mut text).ok()?;
    (quote.is_some() || !text::text_value(&text).is_null()).then_some((end, false))
}

impl Lexer for XmlLexer {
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
                let length = Stops::Xml(b'>').first(instructions, value);
                (value[length..].first_chunk() == Some(b"</") && !may_be_null(value[0])).then_some(length)
            }
            Class::Attribute(quote) => {
                let length = Stops::Xml(quote).first(instructions, value);
                (value[length] == quote).then_some(length)
            }
            _ => Some(0),
        }
    }

    #[inline(always)]
    fn unusual(instructions: impl Instructions, class: Class, bytes: &[u8], at: usize) -> Scanned {
        if class == Class::Text {
            return element_text(instructions, bytes, at);
        }
        let Class::Attribute(quote) = class else { return Some((at, true)) };
        let stop = find(instructions, bytes, at, Stops::Xml(quote))?;
        if bytes[stop] == quote { Some((stop, true)) } else { unusual_text(Some(quote), bytes, at) }
    }

    #[inline(always)]
    fn plain(_: Class, hit: &Hit, document: &[u8]) -> Option<(Kind, u32, u32)> {
        let text = raw(hit, document);
        (hit.is_plain && *text.first()? != b' ' && *text.last()? != b' ').then_some((Kind::Text, hit.start, hit.end))
    }

    fn decode<'v>(class: Class, hit: &Hit, document: &'v [u8], scratch: &'v mut Vec<u8>) -> Value<'v> {
        scratch.clear();
        // The walk has checked it.
        let _ = text::decode(raw(hit, document), class != Class::Text, &mut Expansion::none(), scratch);
        text::text_value(scratch)
    }
}
