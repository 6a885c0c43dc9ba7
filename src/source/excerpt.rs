//! Scanned bytes, and where each of their documents is in its input.

use super::scan::count_newlines;
use crate::connect::{Message, Messages, Part};
use crate::format::{Format, packed};
use crate::observe::Locator;
use std::sync::Arc;

/// Scanned bytes, and where they lie in their part.
pub struct Excerpt<'a> {
    pub part: &'a Arc<Part>,
    pub bytes: &'a [u8],
    pub messages: Option<&'a Messages>,
    pub offset: u64,
    /// The line that follows the last byte.
    pub end_line: u64,
    /// An index into `bytes`, and its line.
    pub cursor: (usize, u64),
}

impl Excerpt<'_> {
    /// The message that the byte at `at` is in.
    #[inline]
    pub fn message(&self, at: usize) -> Option<&Message> {
        self.messages?.around(at)
    }

    /// Where the document that starts at `at` is.
    pub fn locate(&mut self, at: usize) -> Locator {
        match self.message(at) {
            Some(message) => {
                Locator { part: self.part.clone(), position: message.offset, message: Some(message.partition) }
            }
            None => Locator::at(self.part.clone(), self.position(at)),
        }
    }

    /// Whether its documents are in a broker's messages.
    pub fn has_messages(&self) -> bool {
        self.messages.is_some()
    }

    /// The line of the byte at `at`, or its offset or row. Lines are counted only when asked for, from the last answer.
    fn position(&mut self, at: usize) -> u64 {
        if self.part.format == Format::Bson {
            return self.offset + at as u64;
        } else if self.part.format.is_columnar() {
            return packed::row_number(&self.bytes[at..]);
        }
        let (from, line) = if at.abs_diff(self.cursor.0) < self.bytes.len() - at {
            self.cursor
        } else {
            (self.bytes.len(), self.end_line)
        };
        let between = count_newlines(&self.bytes[at.min(from)..at.max(from)]);
        self.cursor = (at, if at < from { line - between } else { line + between });
        self.cursor.1
    }
}
