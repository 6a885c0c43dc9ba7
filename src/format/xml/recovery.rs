//! Finds the next safe place after a fault: a record's start tag outside comments and CDATA, a new document,
//! the envelope's end tag, or whatever element follows the broken record's own end tag.

use super::Frame;
use super::text::{ends_name, may_start_name};
use crate::format::{Reading, is_space, skip_space};
use serde::{Deserialize, Serialize};

/// Longer names are not recognised while searching, so the search never has to hold much.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Recovery {
    broken: Option<String>,
    /// What ends the comment, CDATA section or processing instruction that the search is in.
    inside: Option<String>,
    /// Elements opened meanwhile that share a name with the envelope's.
    shadows: usize,
    /// The last thing passed was the broken record's end tag.
    after_own_end: bool,
    /// The search stands at the faulty markup itself, which is no safe place but may open a comment.
    at_fault: bool,
}

/// For what follows a `<`: the length of its opening and its closing, if tags inside it are only text.
fn section(tag: &[u8]) -> Option<(usize, &'static str)> {
    match tag {
        [b'!', b'-', b'-', ..] => Some((3, "-->")),
        _ if tag.starts_with(b"![CDATA[") => Some((8, "]]>")),
        _ if b"?xml".starts_with(tag) => None,
        [b'?', b'x', b'm', b'l', after, ..] if is_space(*after) => None,
        [b'?', first, ..] if may_start_name(*first) => Some((1, "?>")),
        _ => None,
    }
}

impl Recovery {
    pub fn new(broken: Option<String>, at_fault: bool) -> Self {
        Self { broken, inside: None, shadows: 0, after_own_end: false, at_fault }
    }

    /// Returns how many bytes to pass over, and whether the safe place follows them.
    pub fn search(&mut self, bytes: &[u8], frame: &Frame, reading: &Reading, is_last: bool) -> (usize, bool) {
        let mut at = 0;
        loop {
            if let Some(closing) = self.inside.clone() {
                match memchr::memmem::find(&bytes[at..], closing.as_bytes()) {
                    Some(length) => (at, self.inside) = (at + length + closing.len(), None),
                    None => return (if is_last { bytes.len() } else { at.max(bytes.len().saturating_sub(2)) }, false),
                }
            }
            let tag_at = memchr::memchr(b'<', &bytes[at..]).map_or(bytes.len(), |length| at + length);
            self.after_own_end &= skip_space(bytes, at) >= tag_at;
            let Some(tag) = bytes.get(tag_at + 1..) else { return (bytes.len(), false) };
            let is_end = tag.starts_with(b"/");
            let name = &tag[usize::from(is_end)..];
            let name_bytes = name.iter().take(MAX_NAME_BYTES).position(|&byte| ends_name(byte) || byte == b'<');
            let section = section(tag);
            if section.is_none() && name_bytes.is_none() && name.len() < MAX_NAME_BYTES && !is_last {
                return (tag_at, false);
            }
            let name_bytes = section.map_or(name_bytes.unwrap_or(0), |section| section.0);
            self.inside = section.map(|section| section.1.into());
            let name = str::from_utf8(&name[..name_bytes]).unwrap_or_default();
            if !std::mem::take(&mut self.at_fault) && self.is_safe(name, is_end, frame, reading) {
                return (tag_at, true);
            }
            at = tag_at + 1 + usize::from(is_end) + name_bytes;
            at += usize::from(bytes.get(at) == Some(&b'>') && self.inside.is_none());
        }
    }

    fn is_safe(&mut self, name: &str, is_end: bool, frame: &Frame, reading: &Reading) -> bool {
        let is_broken = self.broken.as_deref() == Some(name);
        let in_envelope = frame.levels.iter().any(|level| level.name == name);
        let after_own_end = std::mem::replace(&mut self.after_own_end, is_end && is_broken);
        if is_end {
            let closes_envelope = in_envelope && self.shadows == 0 && !is_broken;
            self.shadows = self.shadows.saturating_sub(in_envelope.into());
            return closes_envelope;
        }
        self.shadows += usize::from(in_envelope);
        let is_named = reading.records.0.iter().chain(&reading.foreign).any(|path| path.ends_with(name));
        // After a fault outside any record, the next element of any name is as good a start as there is.
        let starts_afresh = (after_own_end || self.broken.is_none()) && name.starts_with(super::text::is_name_start);
        !name.is_empty() && (is_broken || is_named || starts_afresh || name == frame.record_name || name == "?xml")
    }
}
