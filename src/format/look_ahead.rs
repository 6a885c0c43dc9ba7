//! A second scan that runs ahead of a record, to find the `$parent` fields that come after it. It delivers nothing.

use super::parents::{FieldLocation, Later};
use super::scanner::Scan;
use super::{Ending, Fault, Found, Frame, Receiver};
use crate::document::units::size_text;
use crate::message::{Message, Setting, message};
use std::cell::Cell;
use std::time::Duration;

/// How long a slow or silent live input may keep records waiting for a field of their envelope.
pub const PATIENCE: Duration = Duration::from_secs(5);

const FIRST_LOOK_BYTES: usize = 512;

/// Discards what a look ahead finds, since the main scan will find it all again.
struct Discard<'u> {
    has_stopped: &'u Cell<bool>,
}

impl Receiver for Discard<'_> {
    fn document(&mut self, _: &Found) {}

    fn fault(&mut self, fault: Fault) {
        self.has_stopped.set(self.has_stopped.get() || fault.fatal);
    }

    fn note(&mut self, _: Message) {}
}

impl Scan<'_> {
    /// Finds the fields that the record at hand lacks, in the rest of its envelope. `known` is what earlier looks have
    /// found. Returns that and more, or `None` if more bytes are needed.
    #[cold]
    pub fn look_ahead(&mut self, mut frame: Frame, known: &[Later]) -> Option<Vec<Later>> {
        let (reading, rest, depth) = (self.reading, self.rest(), self.parents.depth);
        let (bytes, is_past_limit) = (&rest[..rest.len().min(reading.max_document_bytes)], self.is_past_limit());
        let mut parents = self.parents.start_search(known);
        let (has_stopped, is_last) = (Cell::new(false), self.is_last() && !is_past_limit);
        let mut ahead = Scan {
            reading,
            bytes: &[],
            ending: Ending::More,
            is_overdue: false,
            is_abandoned: false,
            at: 0,
            last_end: None,
            anchor: None,
            receiver: &mut Discard { has_stopped: &has_stopped },
            packer: self.packer,
            shapes: self.shapes,
            parents: &mut parents,
        };
        // A scan first checks the encoding of all that it is given, so the bytes are given in growing amounts.
        while ahead.bytes.len() < bytes.len() && !ahead.parents.ends_look_ahead && !has_stopped.get() {
            ahead.bytes = &bytes[..bytes.len().min(2 * ahead.bytes.len() + FIRST_LOOK_BYTES)];
            ahead.ending = if is_last && ahead.bytes.len() == bytes.len() { Ending::End } else { Ending::More };
            frame.scan(&mut ahead);
        }
        let mut later = parents.end_search()?;
        if parents.ends_look_ahead {
            return Some(later);
        }
        let cause = match () {
            // The main scan will report the fault.
            _ if has_stopped.get() || is_last => None,
            _ if is_past_limit => Some(message!(
                "within ",
                size_text(reading.max_document_bytes),
                " after them; to look further, raise ",
                Setting::MaxDocument
            )),
            _ if self.is_overdue => Some(message!("in the ", PATIENCE.as_secs(), "s that they waited for it")),
            _ => return None,
        };
        for field in parents.lacking.iter().filter(|field| field.find_later(&later, depth) == FieldLocation::Unknown) {
            let what = match &field.name {
                Some(name) => format!("{}{name} is null", "$parent.".repeat(field.skipped + 1)),
                None => "$parent is cut short".into(),
            };
            if let Some(cause) = &cause {
                self.receiver.note(message!("{what} for some records: it did not come before them, nor ", cause));
            }
        }
        later.iter_mut().for_each(|rest| rest.is_complete = true);
        Some(later)
    }
}
