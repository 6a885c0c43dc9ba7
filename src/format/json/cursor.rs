//! Follows the brackets, strings and lines of JSON that need not be valid.

use crate::format::is_space;
use serde::{Deserialize, Serialize};

/// Where a search stands among the brackets, strings and lines.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub depth: usize,
    /// A bit for each of the outermost levels that is an object.
    objects: u64,
    pub is_in_string: bool,
    pub is_escaped: bool,
    /// The last byte outside strings that is no space, or zero if there is none. A NUL is kept as 1.
    pub previous: u8,
    /// Only spaces have come since a line's start; and there were some.
    pub is_line_blank: bool,
    pub is_line_indented: bool,
    pub is_past_first_line: bool,
    /// The first line has more than opening brackets, as no pretty-printed value's has.
    pub is_compact: bool,
    pub has_indentation: bool,
    /// A candidate has turned out to be an inner value.
    pub has_inner_candidate: bool,
    /// A closing bracket has come out of place, so the depth may be too low.
    #[serde(default)]
    pub has_stray_closer: bool,
    /// While the value may be passed over alone, inside its envelope: its depth, and whether it is a string or a number.
    pub item: Option<(usize, bool)>,
}

impl Cursor {
    /// At a value that starts with `first`, after `previous`, in levels of which these are arrays.
    pub fn in_envelope(arrays: impl Iterator<Item = bool>, previous: u8, first: u8) -> Self {
        let mut cursor = Self::default();
        arrays.for_each(|is_array| cursor.open(!is_array));
        Self { previous, item: Some((cursor.depth, matches!(first, b'"' | b'-' | b'0'..=b'9'))), ..cursor }
    }

    fn open(&mut self, is_object: bool) {
        let bit = 1u64.checked_shl(self.depth.min(64) as u32).unwrap_or(0);
        (self.objects, self.depth) = (if is_object { self.objects | bit } else { self.objects & !bit }, self.depth + 1);
    }

    /// `None` at the top level, or too deep to tell.
    pub fn is_in_object(&self) -> Option<bool> {
        (1..=64).contains(&self.depth).then(|| self.objects >> (self.depth - 1) & 1 == 1)
    }

    /// Whether the grammar allows a value here.
    pub fn awaits_value(&self) -> bool {
        let is_after_comma = self.previous == b',' && self.is_in_object() != Some(true);
        !self.is_in_string && (matches!(self.previous, b':' | b'[') || is_after_comma)
    }

    /// Whether the lines so far are those of one value, and not broken documents one a line.
    pub fn is_one_value(&self) -> bool {
        self.has_indentation || self.has_inner_candidate || !self.is_compact
    }

    pub fn take(&mut self, byte: u8) {
        if byte == b'\n' {
            (self.is_in_string, self.is_escaped, self.is_line_indented) = (false, false, false);
            (self.is_line_blank, self.is_past_first_line) = (true, true);
        } else if self.is_in_string {
            self.is_in_string = byte != b'"' || self.is_escaped;
            self.is_escaped = byte == b'\\' && !self.is_escaped;
        } else if is_space(byte) {
            self.is_line_indented |= self.is_line_blank && byte != b'\r';
        } else {
            self.has_indentation |= self.is_line_blank && self.is_line_indented;
            self.is_compact |= !self.is_past_first_line && !matches!(byte, b'{' | b'[');
            let is_mismatched = self.is_in_object() == Some(byte == b']');
            self.has_stray_closer |= matches!(byte, b'}' | b']') && (is_mismatched || self.previous == b':');
            (self.previous, self.is_line_blank, self.is_in_string) = (byte.max(1), false, byte == b'"');
            match byte {
                b'{' | b'[' => self.open(byte == b'{'),
                b'}' | b']' => {
                    self.item = self.item.filter(|_| !is_mismatched);
                    self.depth = self.depth.saturating_sub(1);
                }
                _ => {}
            }
        }
    }
}
