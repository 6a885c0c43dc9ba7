//! Dissection: from a scanned document to the record that operators see. It needs no other document, so it
//! runs on any thread.

mod conventions;
mod findings;
mod stencil;
#[cfg(test)]
mod tests;

pub use conventions::{ConventionScan, Conventions};
pub use findings::Unreadable;

use super::projections::Projections;
use super::timing::Refusal;
use super::{Dissector, Recorder};
use crate::document::geometry::Place;
use crate::document::place::{PlaceError, PlaceReader, has_place_fields};
use crate::document::record::{self, Record};
use crate::document::separators::DecimalMark;
use crate::document::time::{Notation, Recent, Span};
use crate::document::{Builder, Datum, Kind, Value};
use crate::expr::{Expr, Interpreter, Scope};
use crate::format::{Fault, Format, Found, Reading, Reason, Receiver};
use crate::message::{Message, message};
use crate::operator::filter::{BatchTimes, Candidate};
use crate::render::Original;
use smallvec::SmallVec;
use std::ops::Range;
use stencil::Stencil;

/// The result of scanning some bytes. Ranges are into those bytes.
#[derive(Debug, Default)]
pub struct Batch {
    pub records: Builder,
    pub candidates: Vec<(Candidate, Range<usize>)>,
    /// The candidates' times, once the scan has ended.
    pub times: BatchTimes,
    /// The sequence of the first candidate. An input's sequences rise, and may have gaps.
    pub first_sequence: u64,
    /// Where in `records` those are that go on.
    pub passing: Vec<Range<usize>>,
    pub faults: Vec<Fault>,
    pub filtered: u64,
    pub notes: Vec<Message>,
    /// Where each document with a place off the globe starts.
    pub off_globe: Vec<usize>,
    /// A bit for each watched path that has resolved, here or before.
    pub resolved: u64,
    pub unreadable: Vec<Unreadable>,
    /// Its own last times, if the input's zone changes its clocks.
    pub recent: Recent,
    /// Whether a time was in the hour that comes twice, so that the batch is right only if [`Background::recent`] was.
    pub needs_recent: bool,
}

/// What the documents before a batch say of how to read it.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Background {
    pub conventions: std::sync::Arc<Conventions>,
    pub recent: Recent,
}

impl Batch {
    /// Once the scan has ended, while the records are still in the scanning thread's cache: sums up their times, and
    /// numbers them from [`Self::first_sequence`].
    pub fn finish(&mut self) {
        self.times = BatchTimes::of(self.candidates.iter().map(|entry| &entry.0));
        self.number_from(self.first_sequence);
    }

    /// Stamps each candidate's record with its span and its sequence, and lists it in [`Self::passing`].
    pub fn number_from(&mut self, first_sequence: u64) {
        let bytes = &mut self.records.bytes;
        self.first_sequence = first_sequence;
        self.passing.clear();
        self.passing.extend(self.candidates.iter().zip(first_sequence..).map(|((candidate, _), sequence)| {
            record::set_timing(bytes, candidate.record_at, candidate.span, sequence);
            candidate.record_at..candidate.record_at + Record::at(bytes, candidate.record_at).bytes().len()
        }));
    }

    /// The records that go on. Listing them reads none of their bytes.
    pub fn passing_records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.passing.iter().map(|range| Record::whole(&self.records.bytes[range.clone()]))
    }

    /// Empties it, and keeps its buffers.
    pub fn reset(&mut self, resolved: u64) {
        self.records.clear();
        self.candidates.clear();
        self.passing.clear();
        *self = Self {
            records: std::mem::take(&mut self.records),
            candidates: std::mem::take(&mut self.candidates),
            passing: std::mem::take(&mut self.passing),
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
    interpreter: Interpreter<'a>,
    notation: Notation,
    decimal: Option<DecimalMark>,
    /// The input's last times, if its zone changes its clocks.
    recent: Option<Recent>,
}

impl<'a> Dissection<'a> {
    pub fn new(
        dissector: &'a Dissector,
        reading: &Reading,
        background: &Background,
        origin: Value<'a>,
        now_us: i64,
        batch: &'a mut Batch,
    ) -> Self {
        let scope = Scope { origin, xml: reading.format == Format::Xml, ..dissector.scope };
        let (recorder, places) = (Recorder::new(dissector), PlaceReader::new(scope.space));
        let copies = dissector.copies(reading);
        let stencil = Stencil::of(dissector, copies);
        let Background { conventions, recent } = background;
        Self {
            recorder,
            batch,
            scope,
            copies,
            stencil,
            screens: true,
            now_us,
            places,
            message_start: None,
            interpreter: Interpreter::new(&dissector.columns, conventions.of_columns(dissector)),
            notation: conventions.notation(),
            decimal: dissector.decimal,
            recent: dissector.timing.as_ref().filter(|timing| timing.has_clock_changes()).map(|_| recent.clone()),
        }
    }

    /// What is scanned next starts at `start` in its block, and came from `origin`. A fault in it does not affect the next.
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
            self.note(message!("a message has no records at ", reading.records.in_words(), ", and counts as filtered"));
        }
    }

    fn in_block(&self, range: &Range<usize>) -> Range<usize> {
        let start = self.message_start.unwrap_or(0);
        start + range.start..start + range.end
    }

    /// Whether the job wants the document. Notes the watched paths that resolve in it.
    #[inline(never)]
    fn screen(&mut self, found: &Found) -> Result<bool, Refusal> {
        let Self { recorder, batch, places: own_place, .. } = self;
        let (dissector, scope) =
            (recorder.dissector, &Scope { interpreter: Some(&self.interpreter), ..scope_of(found, &self.scope) });
        let watches = batch.resolved.count_ones() as usize != dissector.watched.len();
        if watches {
            for (bit, path) in dissector.watched.iter().enumerate() {
                let mut resolves = || match path.is_document() {
                    true => own_place.finds_place(found.value, path.place_context(scope)),
                    false => path.resolve(scope).value().kind != Kind::Missing,
                };
                batch.resolved |= u64::from(batch.resolved >> bit & 1 == 0 && resolves()) << bit;
            }
        }
        let Dissector { keep, require, schema, projections, .. } = dissector;
        self.screens = watches || keep.is_some() || !require.is_empty() || schema.is_some() || !projections.is_empty();
        let is_wanted = keep.as_ref().is_none_or(|keep| keep.holds(scope))
            && require.iter().all(|required| !required.eval(scope).value().is_null())
            && schema.as_ref().is_none_or(|schema| schema.accepts(found.value));
        if is_wanted || projections.decide_keeping {
            projections.check(scope, own_place)?;
        }
        Ok(is_wanted)
    }

    #[inline(always)]
    fn dissect(&mut self, found: &Found) -> Result<Candidate, Refusal> {
        let Self { recorder, batch, places: own_place, .. } = self;
        let (dissector, scope) =
            (recorder.dissector, &mut Scope { interpreter: Some(&self.interpreter), ..scope_of(found, &self.scope) });
        let (time_us, span) = match &dissector.timing {
            Some(timing) => timing.span(scope, self.notation, self.now_us)?,
            None => (0, Span::default()),
        };
        let (place, off_globe) = match &dissector.place[..] {
            [whole] => own_place.read(whole.value(scope, &mut None), || whole.place_context(scope)),
            [first, second] => own_place.read_pair(first.value(scope, &mut None), second.value(scope, &mut None)),
            _ => Ok((Place::NOWHERE, false)),
        }
        .or_else(|error| match error {
            PlaceError::Unreadable(_) if dissector.is_own_place() && !has_place_fields(found.value) => {
                Ok((Place::NOWHERE, false))
            }
            PlaceError::Unreadable(_) if is_noted(&dissector.place, scope) => Ok((Place::NOWHERE, false)),
            _ => Err(Projections::refusal(&dissector.place[0], error)),
        })?;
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

    /// Dissects any document of any job, where the stencil cannot.
    #[inline(never)]
    fn take(&mut self, found: &Found) {
        let written_bytes = self.batch.records.bytes.len();
        match self.dissect(found) {
            Ok(candidate) => self.pass(candidate, found),
            Err(refusal) => {
                self.batch.records.bytes.truncate(written_bytes);
                self.refuse(found, refusal);
            }
        }
    }

    /// Places the document's time in the input's run of times. A filtered document shows where that is going too.
    #[inline(never)]
    fn follow_clock(&mut self, found: &Found) -> Option<()> {
        let (timing, recent) = (self.recorder.dissector.timing.as_ref()?, self.recent.as_mut()?);
        let time = timing.time.as_ref()?.eval(&scope_of(found, &self.scope));
        let instants = timing.reader.read(time.value(), self.notation).ok()??;
        let time_us = instants.only_us().unwrap_or_else(|| {
            self.batch.needs_recent = true;
            recent.choose_us(instants, timing.lateness_us)
        });
        [recent, &mut self.batch.recent].into_iter().for_each(|recent| recent.push(time_us, 1));
        self.interpreter.set_time(time_us);
        Some(())
    }

    /// Takes the document with the numbers in its text read, with the input's decimal mark.
    #[inline(never)]
    fn take_with_decimals(&mut self, found: &Found, mark: DecimalMark) {
        let [document, parents] = [found.value, found.parents].map(|value| {
            let mut read = Builder::default();
            mark.read_all(b"", value, &mut read);
            read
        });
        self.take_document(&Found {
            value: document.value(),
            parents: parents.value(),
            range: found.range.clone(),
            reached: None,
            ..*found
        });
    }

    #[inline(always)]
    fn take_document(&mut self, found: &Found) {
        if self.recent.is_some() {
            self.follow_clock(found);
        }
        match if self.screens { self.screen(found) } else { Ok(true) } {
            Ok(true) => {
                let (records, places, reading) =
                    (&mut self.batch.records, &mut self.places, (&self.interpreter, self.notation));
                match self.stencil.as_ref().and_then(|stencil| stencil.fill(found, reading, places, records)) {
                    Some(candidate) => self.pass(candidate, found),
                    None => self.take(found),
                }
            }
            Ok(false) => self.batch.filtered += 1,
            Err(refusal) => self.refuse(found, refusal),
        }
        if self.interpreter.has_findings() {
            self.heed_findings(found);
        }
    }

    fn refuse(&mut self, found: &Found, (reason, message): Refusal) {
        self.fault(Fault { range: found.range.clone(), truncated: false, reason, message, fatal: false });
    }

    #[inline(always)]
    fn pass(&mut self, candidate: Candidate, found: &Found) {
        let range = self.in_block(&found.range);
        self.batch.candidates.push((candidate, range))
    }
}

/// Whether a coordinate is a mark such as `MM`, or a number in doubt. The interpreter then says what becomes of it.
#[cold]
fn is_noted(place: &[Expr], scope: &Scope) -> bool {
    place
        .iter()
        .filter(|expr| scope.interpreter.is_some_and(|it| it.note_place(expr, expr.eval(scope).value())))
        .count()
        > 0
}

#[inline(always)]
fn scope_of<'f>(found: &'f Found, outer: &Scope<'f>) -> Scope<'f> {
    let markup = if found.context.is_some() { found.raw } else { &[] };
    Scope { document: found.value, reached: found.reached.as_ref(), parents: found.parents, markup, ..*outer }
}

impl Receiver for Dissection<'_> {
    fn document(&mut self, found: &Found) {
        match self.decimal {
            None => self.take_document(found),
            Some(mark) => self.take_with_decimals(found, mark),
        }
    }

    fn fault(&mut self, fault: Fault) {
        let (range, fatal) = (self.in_block(&fault.range), fault.fatal && self.message_start.is_none());
        self.batch.faults.push(Fault { range, fatal, ..fault });
    }

    fn note(&mut self, message: Message) {
        self.batch.notes.push(message);
    }
}
