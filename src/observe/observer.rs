//! Who hears how a run is going.

use super::snapshot::{ProcessCounts, Snapshot};
use super::stats::{Progress, Stats};
use crate::format::{Format, Reason};
use std::fmt::Display;

/// Hears how a run is going.
pub trait Observer: Send {
    /// `message` has no control characters.
    fn warning(&mut self, message: &str);

    fn note(&mut self, message: &str) {
        self.warning(message);
    }

    /// A note that the user should see even where notes are not shown, such as why there are no rows.
    fn advice(&mut self, message: &str) {
        self.note(message);
    }

    fn progress(&mut self, _progress: &Progress) {}

    /// The counts so far, at every tick.
    fn counting(&mut self, _stats: &Stats) {}

    /// Whether it wants a [`Snapshot`] at every tick.
    fn watches(&self) -> bool {
        false
    }

    fn snapshot(&mut self, _snapshot: Snapshot) {}

    /// By rank, the latest that is known of a cluster's processes.
    fn processes(&mut self, _all: &[ProcessCounts]) {}

    /// Hears of every rejected or late document, and every refused row. `spot` is where it was read, or its output.
    fn rejected(&mut self, _spot: &dyn Display, _format: Format, _reason: Reason, _message: &str, _raw: &[u8]) {}

    /// Called however the run ends.
    fn counted(&mut self, _stats: &Stats) {}
}

impl<F: FnMut(&str) + Send> Observer for F {
    fn warning(&mut self, message: &str) {
        self(message);
    }
}

/// Text from a document must not be able to steer a terminal.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
