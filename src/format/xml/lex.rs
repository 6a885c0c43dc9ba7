//! Scans the values between the literals of an XML shape. Anything unusual goes to the code that the library path uses.

use super::text::{self, Expansion};
use crate::document::{Kind, Value};
use crate::format::shape::lex::{Ahead, Class, Hit, Lexer, Scanned, Stops, find, raw};
use crate::format::shape::vector::{Instructions, Work};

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
    text::decode(&bytes[at..end], quote.is_some(), &mut Expansion::none(), &mut text).ok()?;
    (quote.is_some() || !text::text_value(&text).is_null()).then_some((end, false))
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
        let _ = text::decode(raw(hit, document), class != Class::Text, &mut Expansion::none(), scratch);
        text::text_value(scratch)
    }
}
