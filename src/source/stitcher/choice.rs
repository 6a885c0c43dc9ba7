//! Chooses the records of each format, from the first value that shows where they are.
//!
//! Files and messages that end before that are held, and scanned in their order once the choice is made. A live input's documents are
//! not kept waiting, unless they look like empty polls: they are read by the best choice so far.

use super::messages::HeldMessage;
use super::{Deliver, Stitcher};
use crate::connect::SourcePosition;
use crate::error::Result;
use crate::format::{Discovery, Ending, Format, Reading, Records, SAMPLE_BYTES, Tentative, preamble_bytes};
use crate::source::parked::OpenPart;
use crate::source::preview::scan_whole;
use crate::source::scan::Scanners;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// More than this before the first value is scanned without waiting for it.
const MAX_PREAMBLE_BYTES: usize = 64 << 10;
const MAX_HELD_PARTS: usize = 1000;

/// What is kept while the records of some format are still to be chosen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Undecided {
    /// By format.
    tentative: Vec<Option<Tentative>>,
    /// Files that have ended, each with any damage to its compression.
    held: Vec<(OpenPart, Option<String>)>,
    #[serde(default)]
    pub(super) held_messages: Vec<HeldMessage>,
}

impl Undecided {
    pub fn held_parts(&self) -> usize {
        self.held.len()
    }

    fn tentative(&self, format: Format) -> Option<&Tentative> {
        self.tentative.get(format as usize)?.as_ref()
    }

    fn has_room(&self) -> bool {
        let sizes =
            self.held.iter().map(|it| it.0.pending.len()).chain(self.held_messages.iter().map(|it| it.bytes.len()));
        sizes.clone().count() < MAX_HELD_PARTS && sizes.sum::<usize>() < SAMPLE_BYTES
    }

    /// Whether the messages so far look like empty polls, and more of them may be held.
    pub(super) fn holds_messages(&self, format: Format) -> bool {
        self.tentative(format).is_some_and(Tentative::seems_empty) && self.has_room()
    }
}

impl Stitcher<'_> {
    pub(super) fn new_reading(&self, format: Format, records: Records) -> Arc<Reading> {
        let has_array_polls = self.has_array_polls && records.is_top();
        Arc::new(Reading { is_one_part: self.is_one_part, has_array_polls, ..self.source.reading(format, records) })
    }

    /// By the records that are chosen, or else by the best so far.
    pub fn best_reading(&self, format: Format) -> Arc<Reading> {
        self.hint.readings[format as usize].clone().unwrap_or_else(|| {
            let tentative = self.undecided.tentative(format);
            self.new_reading(format, tentative.map(|it| it.records.clone()).unwrap_or_default())
        })
    }

    fn discover(&self, format: Format, start: (&[u8], Ending)) -> Option<Discovery> {
        self.source.records(format, start, self.is_one_part, self.undecided.tentative(format))
    }

    fn adopt_discovery(&mut self, format: Format, found: Discovery) {
        self.undecided.tentative.resize(Format::ALL.len(), None);
        self.undecided.tentative[format as usize].clone_from(&found.tentative);
        self.has_array_polls |= found.has_array_polls;
        if found.tentative.is_none() {
            self.hint.readings[format as usize] = Some(self.new_reading(format, found.records.clone()));
            self.discovered = Some(found).filter(|_| self.source.named_records(format).is_none());
        }
    }

    pub(super) fn discover_in_messages<'m>(&mut self, format: Format, contents: impl Iterator<Item = &'m [u8]>) {
        for content in contents {
            if self.hint.readings[format as usize].is_some() {
                break;
            }
            self.discover(format, (content, Ending::End))
                .into_iter()
                .for_each(|found| self.adopt_discovery(format, found));
        }
    }

    /// Whether another file will come after the one that has just ended.
    fn awaits_files(&self) -> bool {
        match self.position {
            SourcePosition::Parts { number, .. } => number < self.locations,
            ref position => self.is_polled || matches!(position, SourcePosition::Followed(_)),
        }
    }

    /// Scans the bytes that no scan has finished with, unless they must wait for the choice of records.
    pub fn scan_pending(&mut self, mut ending: Ending, scanners: &mut Scanners, deliver: &mut Deliver) -> Result<()> {
        let Some(part) = self.part.clone() else { return Ok(()) };
        let (format, damage) = (part.format, part.damage().filter(|_| ending == Ending::End));
        let is_final = ending == Ending::End && !self.awaits_files();
        self.stalled_bytes = self.pending.len();
        if self.hint.readings[format as usize].is_none() {
            let preamble_bytes = preamble_bytes(format, &self.pending);
            if preamble_bytes > MAX_PREAMBLE_BYTES {
                self.scan_start(&self.best_reading(format), preamble_bytes, (Ending::More, None), scanners, deliver)?;
            }
            let Some(mut found) = self.discover(format, (&self.pending, ending)) else { return Ok(()) };
            found.tentative.take_if(|_| is_final);
            let waits = found.tentative.as_ref().is_some_and(|tentative| !self.is_live || tentative.seems_empty());
            self.is_waiting = waits && self.is_live;
            if waits && ending != Ending::End {
                return Ok(());
            }
            self.adopt_discovery(format, found);
            if waits && self.undecided.has_room() {
                self.undecided.held.push((self.open_part(), damage.map(String::from)));
                self.pending.clear();
                return Ok(());
            }
            // It was the choice of records that was overdue. They have yet to wait for anything.
            ending = if ending == Ending::Overdue { Ending::More } else { ending };
        }
        let reading = self.best_reading(format);
        if self.undecided.held_parts() > 0 && (is_final || self.must_follow_held_parts(&reading)) {
            self.scan_held_parts(scanners, deliver)?;
        }
        self.scan_start(&reading, self.pending.len(), (ending, damage), scanners, deliver)?;
        // The rest of an envelope must be read as its start was.
        if self.frame.is_in_envelope() && self.hint.readings[format as usize].is_none() {
            self.adopt_discovery(format, Discovery { records: reading.records.clone(), ..Discovery::default() });
        }
        Ok(())
    }

    /// Whether the held files must be scanned before the pending bytes. An error page may go first, having no documents.
    fn must_follow_held_parts(&self, reading: &Reading) -> bool {
        let mut has_documents = self.frame.is_in_envelope() || (self.pending.len() as u64) < self.end.0;
        if !has_documents {
            scan_whole(reading, &self.pending, |_, _| has_documents = true);
        }
        has_documents || !self.undecided.has_room()
    }

    fn scan_held_parts(&mut self, scanners: &mut Scanners, deliver: &mut Deliver) -> Result<()> {
        for (held, damage) in std::mem::take(&mut self.undecided.held) {
            let Some(reading) = held.part.as_ref().map(|part| self.best_reading(part.format)) else { continue };
            let present = self.swap_part(held);
            self.scan_start(&reading, self.pending.len(), (Ending::End, damage.as_deref()), scanners, deliver)?;
            self.swap_part(present);
        }
        Ok(())
    }
}
