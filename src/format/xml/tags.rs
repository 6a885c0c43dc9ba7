//! The tags in text that need not be well-formed, for finding a way past a fault.

use super::text::{ends_name, may_start_name};
use crate::format::{is_space, starts_with_any_case};

/// Longer names are not recognised, so a search never has to hold much.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Start,
    End,
    /// An XML declaration or a DOCTYPE.
    Prolog,
    /// A comment, CDATA section or processing instruction, and what closes it.
    Section(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Tag<'t> {
    pub kind: Kind,
    pub name: &'t str,
    /// From the `<` to the end of the name or the section's opening.
    pub length: usize,
}

/// Whether `bytes` start with what only a new document can.
pub(super) fn opens_document(bytes: &[u8]) -> bool {
    matches!(bytes, [b'<', b'?', b'x', b'm', b'l', after, ..] if is_space(*after))
        || starts_with_any_case(bytes, "<!doctype")
}

impl<'t> Tag<'t> {
    /// The one at the `<` that `bytes` start with. `None` if they end too soon, unless they are the last.
    pub fn at(bytes: &'t [u8], is_last: bool) -> Option<Self> {
        let section = |length, closing| Some(Self { kind: Kind::Section(closing), name: "", length });
        let kind = match &bytes[1..] {
            [b'!', b'-', b'-', ..] => return section(4, "-->"),
            tag if tag.starts_with(b"![CDATA[") => return section(9, "]]>"),
            _ if opens_document(bytes) => Kind::Prolog,
            tag @ [b'?', first, ..] if may_start_name(*first) && !b"?xml".starts_with(tag) => return section(2, "?>"),
            [b'/', ..] => Kind::End,
            _ => Kind::Start,
        };
        let from = 1 + usize::from(kind == Kind::End);
        let length = bytes[from..].iter().take(MAX_NAME_BYTES).position(|&byte| ends_name(byte) || byte == b'<');
        let length = from + length.or((is_last || bytes.len() - from >= MAX_NAME_BYTES).then_some(0))?;
        Some(Self { kind, name: str::from_utf8(&bytes[from..length]).unwrap_or_default(), length })
    }
}

/// Whether the start tag that `bytes` start with ends in `/>`. `None` if they end before it does.
pub(super) fn is_empty_tag(bytes: &[u8]) -> Option<bool> {
    let mut quote = None;
    for (at, &byte) in bytes.iter().enumerate().skip(1) {
        match byte {
            b'>' if quote.is_none() => return Some(bytes[at - 1] == b'/'),
            // Its quotes are broken.
            b'<' => return Some(bytes[..at].trim_ascii_end().ends_with(b"/>")),
            b'"' | b'\'' if quote.is_none_or(|open| open == byte) => quote = quote.xor(Some(byte)),
            _ => {}
        }
    }
    None
}

/// How many spaces stand before `at` on its line, if nothing else does.
pub(super) fn indentation(bytes: &[u8], at: usize) -> Option<usize> {
    let spaces = bytes[..at].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    bytes[..at - spaces].ends_with(b"\n").then_some(spaces)
}
