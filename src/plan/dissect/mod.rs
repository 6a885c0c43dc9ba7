//! Dissection: from a scanned document to the record that operators see. It needs no other document, so it
//! runs on any thread.

mod stencil;
#[cfg(test)]
mod tests;

use super::timing::{Refusal, subject};
use super::{Dissector, Recorder};
use crate::document::geometry::Place;
use crate::document::place::{PlaceReader, has_place_fields};
use crate::document::time::Span;
use crate::document::{Builder, Datum, Kind, Value};
use crate::expr::Scope;
use crate::filter::Candidate;
use crate::format::{Fault, Format, Found, Reading, Reason, Receiver};
use crate::render::Original;
use smallvec::SmallVec;
use std::ops::Range;
use stencil::Stencil;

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
    stencil: Option<Stencil<'a>>,
    /// Whether the job filters, or a watched path has yet to resolve.
    screens: bool,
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
        let copies = dissector.copies(reading);
        let stencil = Stencil::of(dissector, copies);
        Self { recorder, batch, scope, copies, stencil, screens: true, now_us, places, message_start: None }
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

    /// Whether the job wants the document. Notes the watched paths that resolve in it.
    #[inline(never)]
    fn screen(&mut self, found: &Found) -> bool {
        let Self { recorder, batch, places: own_place, .. } = self;
        let (dissector, scope) = (recorder.dissector, &scope_of(found, &self.scope));
        let watches = batch.resolved.count_ones() as usize != dissector.watched.len();
        if watches {
            for (bit, path) in dissector.watched.iter().enumerate() {
                let mut resolves = || match path.is_document() {
                    true => own_place.finds_place(found.value),
                    false => path.resolve(scope).value().kind != Kind::Missing,
                };
                batch.resolved |= u64::from(batch.resolved >> bit & 1 == 0 && resolves()) << bit;
            }
        }
        let Dissector { keep, require, schema, .. } = dissector;
        self.screens = watches || keep.is_some() || !require.is_empty() || schema.is_some();
        keep.as_ref().is_none_or(|keep| keep.holds(scope))
            && require.iter().all(|required| !required.eval(scope).value().is_null())
            && schema.as_ref().is_none_or(|schema| schema.accepts(found.value))
    }

    #[inline(always)]
    fn dissect(&mut self, found: &Found) -> Result<Candidate, Refusal> {
        let Self { recorder, batch, places: own_place, .. } = self;
        let (dissector, scope) = (recorder.dissector, &mut scope_of(found, &self.scope));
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
            let keys: SmallVec<[Datum; 4]> = dissector.dedup_keys.iter().map(|key| key.eval(scope)).collect();
            tolerances.write_identity(&mut out.bytes, keys.iter().map(Datum::value), place)
        });
        Ok(Candidate { time_us, span, record_at, identity_at })
    }

    /// The way for any document and any job.
    #[inline(never)]
    fn take(&mut self, found: &Found) {
        let written_bytes = self.batch.records.bytes.len();
        match self.dissect(found) {
            Ok(candidate) => self.pass(candidate, found),
            Err((reason, message)) => {
                self.batch.records.bytes.truncate(written_bytes);
                self.fault(Fault { range: found.range.clone(), truncated: false, reason, message, fatal: false });
            }
        }
    }

    #[inline(always)]
    fn pass(&mut self, candidate: Candidate, found: &Found) {
        let range = self.in_block(&found.range);
        self.batch.candidates.push((candidate, range))
    }
}

#[inline(always)]
fn scope_of<'f>(found: &'f Found, outer: &Scope<'f>) -> Scope<'f> {
    Scope { document: found.value, reached: found.reached.as_ref(), parents: found.parents, ..*outer }
}

impl Receiver for Dissection<'_> {
    fn document(&mut self, found: &Found) {
        if self.screens && !self.screen(found) {
            self.batch.filtered += 1;
            return;
        }
        let (records, places) = (&mut self.batch.records, &mut self.places);
        match self.stencil.as_ref().and_then(|stencil| stencil.fill(found, places, records)) {
            Some(candidate) => self.pass(candidate, found),
            None => self.take(found),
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
