//! Dissection: from a scanned document to the record that operators see. It needs no other document, so it
//! runs on any thread.

use super::timing::{Refusal, subject};
use super::{Dissector, Recorder};
use crate::document::geometry::Place;
use crate::document::place::{PlaceReader, has_place_fields};
use crate::document::time::Span;
use crate::document::{Builder, Kind, Value};
use crate::expr::Scope;
use crate::filter::Candidate;
use crate::format::{Fault, Format, Found, Reading, Reason, Receiver};
use crate::render::Original;
use std::ops::Range;

/// What one scan of some bytes came to. Ranges are into those bytes.
#[derive(Debug, Default)]
pub struct Batch {
    pub records: Builder,
    pub candidates: Vec<(Candidate, Range<usize>)>,
    pub faults: Vec<Fault>,
    pub filtered: u64,
    pub notes: Vec<String>,
    /// Where each document with a place off the globe starts.
    pub off_globe: Vec<usize>,
    /// A bit for each watched path that has resolved, here or before.
    pub resolved: u64,
}

impl Batch {
    /// Empties it, and keeps its buffers.
    pub fn reset(&mut self, resolved: u64) {
        self.records.clear();
        self.candidates.clear();
        *self = Self {
            records: std::mem::take(&mut self.records),
            candidates: std::mem::take(&mut self.candidates),
            resolved,
            ..Self::default()
        };
    }
}

/// A dissector at work on one batch.
pub struct Dissection<'a> {
    recorder: Recorder<'a>,
    batch: &'a mut Batch,
    scope: Scope<'a>,
    copies: bool,
    now_us: i64,
    places: PlaceReader,
    message_start: Option<usize>,
}

impl<'a> Dissection<'a> {
    pub fn new(
        dissector: &'a Dissector,
        reading: &Reading,
        origin: Value<'a>,
        now_us: i64,
        batch: &'a mut Batch,
    ) -> Self {
        let scope = Scope { origin, xml: reading.format == Format::Xml, ..dissector.scope };
        let (recorder, places) = (Recorder::new(dissector), PlaceReader::new(scope.space));
        Self { recorder, batch, scope, copies: dissector.copies(reading), now_us, places, message_start: None }
    }

    /// What is scanned next starts at `start` in its block, and came from `origin`. Nothing in it can spoil the next.
    pub fn start_message(&mut self, start: usize, origin: Value<'a>) {
        (self.message_start, self.scope.origin) = (Some(start), origin);
    }

    /// How many documents the batch has met.
    pub fn count(&self) -> u64 {
        (self.batch.candidates.len() + self.batch.faults.len()) as u64 + self.batch.filtered
    }

    /// Counts a message that holds no record, so that none goes unaccounted for.
    pub fn pass_over(&mut self, reading: &Reading) {
        self.batch.filtered += 1;
        if self.batch.notes.is_empty() {
            self.note(format!("a message has no records at {}, and counts as filtered", reading.records.in_words()));
        }
    }

    fn in_block(&self, range: &Range<usize>) -> Range<usize> {
        let start = self.message_start.unwrap_or(0);
        start + range.start..start + range.end
    }

    /// `None` if the document is filtered.
    #[inline(always)]
    fn dissect(&mut self, found: &Found) -> Result<Option<Candidate>, Refusal> {
        let Self { recorder, batch, places: own_place, .. } = self;
        let dissector = recorder.dissector;
        let (document, reached, parents) = (found.value, found.reached.as_ref(), found.parents);
        let scope = &mut Scope { document, reached, parents, ..self.scope };
        if batch.resolved.count_ones() as usize != dissector.watched.len() {
            for (bit, path) in dissector.watched.iter().enumerate() {
                let mut resolves = || match path.is_document() {
                    true => own_place.finds_place(found.value),
                    false => path.resolve(scope).value().kind != Kind::Missing,
                };
                batch.resolved |= u64::from(batch.resolved >> bit & 1 == 0 && resolves()) << bit;
            }
        }
        if dissector.keep.as_ref().is_some_and(|keep| !keep.holds(scope))
            || dissector.require.iter().any(|required| required.eval(scope).value().is_null())
            || dissector.schema.as_ref().is_some_and(|schema| !schema.accepts(found.value))
        {
            return Ok(None);
        }
        let (time_us, span) = match &dissector.timing {
            Some(timing) => timing.span(scope, self.now_us)?,
            None => (0, Span::default()),
        };
        let (place, off_globe) = match &dissector.place[..] {
            [whole] => own_place.read(whole.value(scope, &mut None)),
            [first, second] => own_place.read_pair(first.value(scope, &mut None), second.value(scope, &mut None)),
            _ => Ok((Place::NOWHERE, false)),
        }
        .or_else(|why| match dissector.is_own_place() && !has_place_fields(found.value) {
            true => Ok((Place::NOWHERE, false)),
            false => Err(why),
        })
        .map_err(|why| (Reason::Place, format!("{} is unreadable: {why}", subject("place", &dissector.place[0]))))?;
        batch.off_globe.extend(off_globe.then_some(self.message_start.unwrap_or(0) + found.range.start));

        let (record_at, out) = (batch.records.bytes.len(), &mut batch.records);
        scope.time_us = Some(span.start_us);
        let original = Original::new(found, self.copies);
        recorder.write(out, scope, (span, place), Some(&original)).map_err(|why| (Reason::Limit, why))?;
        let identity_at = dissector.dedup.and_then(|tolerances| {
            tolerances.write_identity(&mut out.bytes, dissector.dedup_keys.iter().map(|key| key.eval(scope)), place)
        });
        Ok(Some(Candidate { time_us, span, record_at, identity_at }))
    }
}

impl Receiver for Dissection<'_> {
    fn document(&mut self, found: &Found) {
        let written_bytes = self.batch.records.bytes.len();
        match self.dissect(found) {
            Ok(Some(candidate)) => {
                let range = self.in_block(&found.range);
                self.batch.candidates.push((candidate, range))
            }
            Ok(None) => self.batch.filtered += 1,
            Err((reason, message)) => {
                self.batch.records.bytes.truncate(written_bytes);
                self.fault(Fault { range: found.range.clone(), truncated: false, reason, message, fatal: false });
            }
        }
    }

    fn fault(&mut self, fault: Fault) {
        let (range, fatal) = (self.in_block(&fault.range), fault.fatal && self.message_start.is_none());
        self.batch.faults.push(Fault { range, fatal, ..fault });
    }

    fn note(&mut self, message: String) {
        self.batch.notes.push(message);
    }
}
