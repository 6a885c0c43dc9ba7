//! Scans the values between a shape's literals. Anything unusual goes to the code that the library path uses.

use super::vector::{LANES, Lanes, find};
use crate::document::number::json_number_bytes;
use crate::document::{Kind, Value, word};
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

pub trait Lexer {
    /// Checks the value at `at`, and returns its end.
    fn skip(&mut self, class: Class, bytes: &[u8], at: usize, scratch: &mut Vec<u8>) -> Option<usize>;

    /// Checks and decodes the value at `at`.
    fn take<'v>(
        &mut self,
        class: Class,
        bytes: &'v [u8],
        at: usize,
        scratch: &'v mut Vec<u8>,
    ) -> Option<(usize, Value<'v>)>;
}

pub struct JsonLexer;

#[inline(always)]
fn string_stop(bytes: &[u8], at: usize) -> Option<usize> {
    find(bytes, at, |lanes| lanes.equal(b'"') | lanes.equal(b'\\') | lanes.at_most(0x1f))
}

#[cold]
fn escaped_string<'v>(bytes: &[u8], at: usize, scratch: &'v mut Vec<u8>) -> Option<(usize, Value<'v>)> {
    let mut parser = jiter::Jiter::new(&bytes[at - 1..]);
    scratch.clear();
    scratch.extend_from_slice(parser.known_str().ok()?.as_bytes());
    Some((at + parser.current_index() - 2, Value::new(Kind::Text, scratch)))
}

#[inline(always)]
fn bare(bytes: &[u8], at: usize) -> Option<(usize, Value<'_>)> {
    let window: &[u8; LANES] = bytes.get(at..at + LANES)?.first_chunk()?;
    let others = !Lanes::new(window).digits().bits();
    let first = usize::from(window[0] == b'-');
    let mut end = first + (others >> first).trailing_zeros() as usize;
    let mut usual = end > first && (window[first] != b'0' || end == first + 1);
    if window.get(end) == Some(&b'.') {
        let places = (others >> (end + 1)).trailing_zeros() as usize;
        usual &= places > 0;
        end += 1 + places;
    }
    if usual && window.get(end).is_some_and(|after| after | 0x20 != b'e') {
        return Some((at + end, Value::new(Kind::Number, &window[..end])));
    }
    match window {
        [b't', b'r', b'u', b'e', ..] => Some((at + 4, Value::bool(true))),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((at + 5, Value::bool(false))),
        [b'n', b'u', b'l', b'l', ..] => Some((at + 4, Value::NULL)),
        _ => json_number_bytes(&bytes[at..])
            .map(|length| (at + length, Value::new(Kind::Number, &bytes[at..at + length]))),
    }
}

impl Lexer for JsonLexer {
    #[inline(always)]
    fn skip(&mut self, class: Class, bytes: &[u8], at: usize, scratch: &mut Vec<u8>) -> Option<usize> {
        if class != Class::Text {
            return bare(bytes, at).map(|found| found.0);
        }
        let mut from = at;
        loop {
            let stop = string_stop(bytes, from)?;
            match bytes[stop..] {
                [b'"', ..] => return Some(stop),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => from = stop + 2,
                _ => return escaped_string(bytes, at, scratch).map(|found| found.0),
            }
        }
    }

    #[inline(always)]
    fn take<'v>(
        &mut self,
        class: Class,
        bytes: &'v [u8],
        at: usize,
        scratch: &'v mut Vec<u8>,
    ) -> Option<(usize, Value<'v>)> {
        if class != Class::Text {
            return bare(bytes, at);
        }
        let stop = string_stop(bytes, at)?;
        if bytes[stop] == b'"' {
            Some((stop, Value::new(Kind::Text, &bytes[at..stop])))
        } else {
            escaped_string(bytes, at, scratch)
        }
    }
}

pub struct XmlLexer;

/// `>` may end `]]>`, and 0xEF may start U+FFFE or U+FFFF; XML forbids all three.
#[inline(always)]
fn text_stop(bytes: &[u8], at: usize, end: u8) -> Option<usize> {
    find(bytes, at, |lanes| {
        lanes.equal(b'<') | lanes.equal(end) | lanes.equal(b'&') | lanes.equal(0xef) | lanes.at_most(0x1f)
    })
}

/// Text belongs to a leaf only if an end tag follows it.
#[inline(always)]
fn is_end_tag(bytes: &[u8], at: usize) -> bool {
    matches!(bytes[at..], [b'<', b'/', ..])
}

#[cold]
fn unusual_text<'v>(class: Class, bytes: &[u8], at: usize, scratch: &'v mut Vec<u8>) -> Option<(usize, Value<'v>)> {
    let quote = if let Class::Attribute(quote) = class { Some(quote) } else { None };
    let end = at + memchr::memchr(quote.unwrap_or(b'<'), &bytes[at..])?;
    scratch.clear();
    xml::decode(&bytes[at..end], quote.is_some(), &mut xml::Expansion::none(), scratch).ok()?;
    let value = xml::text_value(scratch);
    (quote.is_some() || (is_end_tag(bytes, end) && !value.is_null())).then_some((end, value))
}

impl Lexer for XmlLexer {
    #[inline(always)]
    fn skip(&mut self, class: Class, bytes: &[u8], at: usize, scratch: &mut Vec<u8>) -> Option<usize> {
        if class == Class::Text && *bytes.get(at)? > b' ' {
            let mut stop = text_stop(bytes, at, b'>')?;
            while bytes[stop..].starts_with(b"&amp;") {
                stop = text_stop(bytes, stop + 5, b'>')?;
            }
            if is_end_tag(bytes, stop) && stop > at {
                return Some(stop);
            }
        }
        self.take(class, bytes, at, scratch).map(|found| found.0)
    }

    #[inline(always)]
    fn take<'v>(
        &mut self,
        class: Class,
        bytes: &'v [u8],
        at: usize,
        scratch: &'v mut Vec<u8>,
    ) -> Option<(usize, Value<'v>)> {
        let stop = text_stop(bytes, at, if let Class::Attribute(quote) = class { quote } else { b'>' })?;
        let value = xml::text_value(&bytes[at..stop]);
        match class {
            Class::Attribute(quote) if bytes[stop] == quote => Some((stop, value)),
            Class::Text if bytes[stop] == b'<' => {
                (is_end_tag(bytes, stop) && !value.is_null()).then_some((stop, value))
            }
            _ => unusual_text(class, bytes, at, scratch),
        }
    }
}

#[derive(Default)]
pub struct BsonLexer {
    /// Where each open document says it ends.
    ends: [usize; Self::MAX_DEPTH],
    depth: usize,
}

impl BsonLexer {
    pub const MAX_DEPTH: usize = 8;
}

#[inline(always)]
fn is_utf8(bytes: &[u8], at: usize, text: &[u8]) -> bool {
    match (Lanes::load(bytes, at), Lanes::load(bytes, at + LANES)) {
        (Some(a), Some(b))
            if text.len() < 2 * LANES && (a.high_bits() | b.high_bits() << LANES) & ((1 << text.len()) - 1) == 0 =>
        {
            true
        }
        _ => simdutf8::basic::from_utf8(text).is_ok(),
    }
}

impl Lexer for BsonLexer {
    #[inline(always)]
    fn skip(&mut self, class: Class, bytes: &[u8], at: usize, scratch: &mut Vec<u8>) -> Option<usize> {
        self.take(class, bytes, at, scratch).map(|found| found.0)
    }

    #[inline(always)]
    fn take<'v>(&mut self, class: Class, bytes: &'v [u8], at: usize, _: &'v mut Vec<u8>) -> Option<(usize, Value<'v>)> {
        let length = word(bytes, at) as u32 as usize;
        match class {
            Class::Text => {
                let (0, text) = bytes.get(at + 4..(at + 4).checked_add(length)?)?.split_last()? else { return None };
                is_utf8(bytes, at + 4, text).then_some((at + 4 + length, Value::new(Kind::Text, text)))
            }
            Class::Fixed(kind) => {
                let data = bytes.get(at..at + crate::format::bson::fixed_bytes(kind))?;
                (kind != Kind::Bool || data[0] <= 1).then_some((at + data.len(), Value::new(kind, data)))
            }
            Class::Length => {
                bytes.get(at..at + 4)?;
                *self.ends.get_mut(self.depth)? = at.checked_add(length)?;
                self.depth += 1;
                Some((at + 4, Value::MISSING))
            }
            _ => {
                self.depth = self.depth.checked_sub(1).filter(|&depth| self.ends.get(depth) == Some(&at))?;
                Some((at, Value::MISSING))
            }
        }
    }
}
