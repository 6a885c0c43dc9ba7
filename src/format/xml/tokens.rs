//! The library's XML tokenizer, with the checks that it leaves out.

use super::text::{self, malformed};
use crate::format::{BYTE_ORDER_MARK, Flaw, is_space};
use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::Event;

pub(super) struct Tokens<'t> {
    pub reader: quick_xml::Reader<&'t [u8]>,
    text: &'t str,
    in_element: bool,
    /// The library passes over a byte-order mark without counting it.
    mark_bytes: usize,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut reader = quick_xml::Reader::from_str(text);
        reader.config_mut().check_comments = true;
        let mark_bytes = if text.as_bytes().starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Self { reader, text, in_element: true, mark_bytes }
    }

    /// Takes end tags whose start tags it has not seen.
    pub fn lenient(text: &'t str) -> Self {
        let mut tokens = Self::new(text);
        tokens.in_element = false;
        tokens.reader.config_mut().check_end_names = false;
        tokens.reader.config_mut().allow_unmatched_ends = true;
        tokens
    }

    pub fn at(&self) -> usize {
        self.mark_bytes + self.reader.buffer_position() as usize
    }

    /// The next token. Comments and processing instructions are checked here.
    #[inline]
    pub fn next(&mut self) -> Result<Event<'t>, Flaw> {
        let start = self.at();
        if let Some(cause) = hopeless_markup(self.text.as_bytes().get(start..).unwrap_or_default(), self.in_element) {
            return Err(malformed(start, cause));
        }
        let event = self.reader.read_event().map_err(|error| self.flaw(&error, start))?;
        let checked = match &event {
            Event::Comment(comment) => text::check_chars(comment.as_bytes()),
            Event::CData(data) => text::check_chars(data.as_bytes()),
            Event::PI(instruction) if instruction.target().eq_ignore_ascii_case("xml") => {
                Err("a misspelt declaration".into())
            }
            Event::PI(instruction) => {
                text::check_name(instruction.target()).and_then(|()| text::check_chars(instruction.as_bytes()))
            }
            _ => Ok(()),
        };
        checked.map_err(|cause| malformed(start, cause)).map(|()| event)
    }

    #[cold]
    fn flaw(&self, error: &Error, start: usize) -> Flaw {
        let rest = &self.text.as_bytes()[start..];
        match error {
            Error::IllFormed(IllFormedError::UnclosedReference)
                if memchr::memchr2(b'<', b'&', &rest[1..]).is_none() =>
            {
                Flaw::Incomplete
            }
            Error::IllFormed(IllFormedError::UnclosedReference) => malformed(start, "a & that is not written as &amp;"),
            Error::IllFormed(cause) => malformed(start, cause),
            Error::Syntax(_) => Flaw::Incomplete,
            other => malformed(start, other),
        }
    }
}

pub(super) const NEW_DOCUMENT: &str = "a new document starts before this one ends";

/// Why the markup that `bytes` starts with cannot be sound. The library would look for its end through all the
/// records that follow, and again from each of them.
#[inline]
fn hopeless_markup(bytes: &[u8], in_element: bool) -> Option<&'static str> {
    let tag = match bytes {
        [b'<', b'!', b'D' | b'd', ..] if in_element => return Some(NEW_DOCUMENT),
        [b'<', b'!', b'-' | b'[' | b'D', ..] | [b'<', b'!'] if opens_section(bytes) => return None,
        [b'<', b'!', ..] => return Some("<! opens no comment, CDATA or DOCTYPE"),
        [b'<', b'?', b'x', b'm', b'l', after, ..] if is_space(*after) => &bytes[1..],
        [b'<', b'?', first, ..] => return (!text::may_start_name(*first)).then_some("<? has no name after it"),
        [b'<', tag @ ..] => tag,
        _ => return None,
    };
    let mut quote = None;
    for (at, &byte) in tag.iter().enumerate() {
        match byte {
            b'<' => return Some("a tag is not closed, or a < is not written as &lt;"),
            b'>' if tag[0] == b'?' && tag[at - 1] == b'?' => break,
            _ if tag[0] == b'?' => {}
            b'>' if quote.is_none() => break,
            b'"' | b'\'' if quote.is_none_or(|open| open == byte) => quote = quote.xor(Some(byte)),
            _ => {}
        }
    }
    None
}

/// Whether `bytes` agree, as far as they go, with the start of a comment, CDATA section or DOCTYPE.
fn opens_section(bytes: &[u8]) -> bool {
    ["<!--", "<![CDATA[", "<!DOCTYPE"].iter().any(|opening| opening.bytes().zip(bytes).all(|(a, b)| a == *b))
}
