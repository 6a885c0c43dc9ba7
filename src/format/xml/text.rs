//! XML's rules for names, attributes and text, which the library's tokenizer leaves unchecked.

use super::attlist::{Attlists, Attribute, Attributes};
use crate::document::{Kind, Value};
use crate::format::{Flaw, is_space};
use quick_xml::events::BytesStart;

pub(super) fn malformed(at: usize, cause: impl std::fmt::Display) -> Flaw {
    Flaw::Malformed(at, format!("invalid XML: {}", cause.to_string().chars().take(200).collect::<String>()).into())
}

#[inline]
pub fn ends_name(byte: u8) -> bool {
    is_space(byte) || byte == b'>' || byte == b'/'
}

#[inline]
pub(super) fn is_blank(c: char) -> bool {
    c.is_ascii() && is_space(c as u8)
}

#[inline]
pub(super) fn is_name_start(c: char) -> bool {
    matches!(c, 'a'..='z' | 'A'..='Z' | '_' | ':')
        || matches!(c as u32, 0xc0..=0xd6 | 0xd8..=0xf6 | 0xf8..=0x2ff | 0x370..=0x37d | 0x37f..=0x1fff | 0x200c..=0x200d)
        || matches!(c as u32, 0x2070..=0x218f | 0x2c00..=0x2fef | 0x3001..=0xd7ff | 0xf900..=0xfdcf | 0xfdf0..=0xfffd | 0x10000..=0xeffff)
}

/// [`is_name_start`], as far as a character's first byte tells.
pub(super) fn may_start_name(byte: u8) -> bool {
    !byte.is_ascii() || is_name_start(byte.into())
}

#[inline]
pub(super) fn is_name_char(c: char) -> bool {
    is_name_start(c) || matches!(c, '0'..='9' | '-' | '.' | '\u{b7}' | '\u{300}'..='\u{36f}' | '\u{203f}'..='\u{2040}')
}

#[inline]
pub(super) fn check_name(name: &str) -> Result<(), String> {
    if name.starts_with(is_name_start) && name.chars().all(is_name_char) {
        Ok(())
    } else {
        Err(format!("'{name}' is not a name"))
    }
}

pub(super) fn is_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// Checks that UTF-8 text holds only characters that XML allows.
#[inline]
pub(super) fn check_chars(text: &[u8]) -> Result<(), String> {
    if !text.iter().fold(false, |any, &byte| any | (byte < 0x20 && !is_space(byte)) | (byte == 0xef)) {
        return Ok(());
    }
    match String::from_utf8_lossy(text).chars().find(|&c| !is_char(c)) {
        Some(c) => Err(format!("XML cannot hold the character U+{:04X}", c as u32)),
        None => Ok(()),
    }
}

/// Decoded text as a value: trimmed, and null if nothing is left.
#[inline(always)]
pub fn text_value(text: &[u8]) -> Value<'_> {
    match text.trim_ascii() {
        [] => Value::NULL,
        text => Value::new(Kind::Text, text),
    }
}

/// Replacement text by name; `None` for an external entity.
pub(super) type Entities = std::collections::BTreeMap<String, Option<String>>;

/// What the DOCTYPE in force declares, and how much more that may add to a document.
pub struct Expansion<'e> {
    entities: Option<&'e Entities>,
    attlists: Option<&'e Attlists>,
    pub(super) left_bytes: usize,
    pub(super) depth: usize,
    pub(super) met_undeclared: bool,
}

impl<'e> Expansion<'e> {
    pub(super) const MAX_BYTES: usize = 1 << 20;
    pub(super) const MAX_DEPTH: usize = 16;
    /// Defaults count toward the limit only where they make a tag more than this many times as long.
    const FREE_GROWTH: usize = 16;

    pub fn none() -> Self {
        Self::new(None, None)
    }

    pub(super) fn new(entities: Option<&'e Entities>, attlists: Option<&'e Attlists>) -> Self {
        Self { entities, attlists, left_bytes: Self::MAX_BYTES, depth: 0, met_undeclared: false }
    }

    pub(super) fn limit() -> Flaw {
        Flaw::Limit(0, "entities expand past the limit of 1 MiB or 16 levels a document".into())
    }

    /// Whether a tag may have attributes.
    #[inline]
    pub(super) fn may_have_attributes(&self, tag: &BytesStart) -> bool {
        !tag.attributes_raw().is_empty() || self.attlists.is_some()
    }

    /// A tag's own attributes, then those that it has by default.
    #[inline]
    pub(super) fn attributes<'t>(&mut self, tag: &'t BytesStart) -> Result<Attributes<'t>, Flaw>
    where
        'e: 't,
    {
        let mut all = attributes(tag.attributes_raw()).map_err(|cause| malformed(0, cause))?;
        if let Some(list) = self.attlists.and_then(|lists| lists.of(tag.name().0)) {
            let free_bytes = Self::FREE_GROWTH * (tag.len() + "<>".len());
            let cost_bytes = list.apply(&mut all).map(|added_bytes| added_bytes.saturating_sub(free_bytes));
            self.left_bytes = cost_bytes.and_then(|cost| self.left_bytes.checked_sub(cost)).ok_or_else(|| {
                Flaw::Limit(0, "attribute defaults add more than the limit of 4 KiB a tag or 1 MiB a document".into())
            })?;
        }
        Ok(all)
    }

    /// Appends the character that a reference stands for; or returns the text of the entity that it names.
    pub(super) fn resolve(&mut self, reference: &str, out: &mut Vec<u8>) -> Result<Option<&'e str>, Flaw> {
        if let Some(c) = character(reference).map_err(|cause| malformed(0, cause))? {
            out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            return Ok(None);
        }
        let text = match self.entities.and_then(|entities| entities.get(reference)) {
            Some(Some(text)) => text,
            Some(None) => {
                return Err(malformed(
                    0,
                    format_args!("&{reference}; is an external entity, and nothing external is loaded"),
                ));
            }
            None => {
                self.met_undeclared = true;
                return Err(malformed(0, format_args!("the entity &{reference}; is not declared")));
            }
        };
        // Even an empty entity costs something, or a tree of them would take for ever.
        match self.left_bytes.checked_sub(text.len() + 1) {
            Some(left_bytes) if self.depth < Self::MAX_DEPTH => self.left_bytes = left_bytes,
            _ => return Err(Self::limit()),
        }
        Ok(Some(text))
    }
}

/// The character of `#38`, `#x26` or `amp`; `None` for any other name.
pub(super) fn character(reference: &str) -> Result<Option<char>, String> {
    let Some(number) = reference.strip_prefix('#') else {
        return Ok(quick_xml::escape::resolve_xml_entity(reference).and_then(|text| text.chars().next()));
    };
    let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |hex| (hex, 16));
    let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    code.and_then(char::from_u32)
        .filter(|&c| is_char(c))
        .map(Some)
        .ok_or_else(|| format!("&{reference}; is not a character that XML allows"))
}

/// Appends text that has no references, with its line ends as `\n`.
pub(super) fn append_literal(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\r', text) {
        out.extend_from_slice(&text[..at]);
        if text.get(at + 1) != Some(&b'\n') {
            out.push(b'\n');
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

/// Names the first fault, which is the same however much of the text is at hand.
pub(super) fn check_text(text: &[u8]) -> Result<(), String> {
    match memchr::memchr_iter(b'>', text).find(|&at| text[..at].ends_with(b"]]")) {
        Some(at) => check_chars(&text[..at]).and(Err("]]> outside a CDATA section".into())),
        None => check_chars(text),
    }
}

/// Checks and appends text, or an attribute's value, that may have references but no markup.
pub fn decode(mut raw: &[u8], is_attribute: bool, expansion: &mut Expansion, out: &mut Vec<u8>) -> Result<(), Flaw> {
    if is_attribute { check_chars(raw) } else { check_text(raw) }.map_err(|cause| malformed(0, cause))?;
    loop {
        let stop = memchr::memchr2(b'&', b'<', raw).unwrap_or(raw.len());
        let start = out.len();
        append_literal(&raw[..stop], out);
        if is_attribute {
            out[start..].iter_mut().filter(|byte| is_space(**byte)).for_each(|byte| *byte = b' ');
        }
        let Some((&mark, after)) = raw[stop..].split_first() else { return Ok(()) };
        if mark == b'<' {
            return Err(malformed(0, "a < that is not written as &lt;"));
        }
        let end = memchr::memchr(b';', after).ok_or_else(|| malformed(0, "a & that is not written as &amp;"))?;
        if let Some(text) = expansion.resolve(str::from_utf8(&after[..end]).unwrap_or_default(), out)? {
            expansion.depth += 1;
            decode(text.as_bytes(), is_attribute, expansion, out)?;
            expansion.depth -= 1;
        }
        raw = &after[end + 1..];
    }
}

impl Attribute<'_> {
    /// Checks and appends its value.
    #[inline]
    pub fn decode(&self, expansion: &mut Expansion, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let start = out.len();
        decode(self.raw.as_bytes(), true, expansion, out)?;
        if self.is_tokens {
            let spaced = out.split_off(start);
            let tokens: Vec<&[u8]> = spaced.split(|&byte| byte == b' ').filter(|token| !token.is_empty()).collect();
            out.extend(tokens.join(&b' '));
        }
        Ok(())
    }

    /// Its value, in place of what `out` held.
    pub fn value<'o>(&self, expansion: &mut Expansion, out: &'o mut Vec<u8>) -> Result<Value<'o>, Flaw> {
        out.clear();
        self.decode(expansion, out).map(|()| text_value(out))
    }

    pub fn is_namespace(&self) -> bool {
        self.name == "xmlns" || self.name.starts_with("xmlns:")
    }
}

/// The attributes in what follows a start tag's name.
pub(super) fn attributes(mut rest: &str) -> Result<Attributes<'_>, String> {
    let mut all = Attributes::new();
    while !rest.bytes().all(is_space) {
        let (name, after) = rest.split_once('=').ok_or("an attribute has no value")?;
        if !name.bytes().next().is_some_and(is_space) {
            return Err("attributes must be set apart by spaces".into());
        }
        let (name, after) = (name.trim_matches(is_blank), after.trim_start_matches(is_blank));
        check_name(name)?;
        let quote = after
            .bytes()
            .next()
            .filter(|quote| matches!(quote, b'"' | b'\''))
            .ok_or("an attribute's value has no quotes")?;
        let raw;
        (raw, rest) = after[1..].split_once(quote as char).ok_or("an attribute's value is never closed")?;
        all.push(Attribute { name, raw, quote, bytes_after: rest.len(), is_tokens: false });
    }
    if all.len() > 1 {
        let mut names: smallvec::SmallVec<[&str; 8]> = all.iter().map(|attribute| attribute.name).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("the attribute {} comes twice", pair[0]));
        }
    }
    Ok(all)
}
