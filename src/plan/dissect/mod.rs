//! Dissection: from a scanned document to the record that operators see. It needs no other document, so it
//! runs on any thread.

mod column;
mod conventions;
mod debezium;
mod deletions;
mod drafts;
mod evaluation;
mod findings;
mod program;
mod screen;
mod stencil;
#[cfg(test)]
mod tests;
mod vector;
mod way;

pub use conventions::{ConventionScan, Conventions};
pub use drafts::Drafts;
pub use findings::Unreadable;

use super::projections::Projections;
use super::timing::Refusal;
use super::{Dissector, Recorder};
use crate::document::geometry::Place;
use crate::document::place::{PlaceError, PlaceReader, has_place_fields};
use crate::document::record::{self, Record};
use crate::document::separators::DecimalMark;
use crate::document::time::{Notation, Recent, Span};
use crate::document::{Builder, Datum, Value};
use crate::expr::{Expr, Interpreter, Scope};
use crate::format::{Fault, Format, Found, Reading, Reason, Receiver};
use crate::message::{Message, message};
use crate::operator::filter::{BatchTimes, Candidate};
use crate::render::Original;
use column::Chosen;
use screen::Screen;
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
    /// Which of the pool's threads filled it.
    pub thread: usize,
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
            thread: self.thread,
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
    drafts: &'a mut Drafts,
    screen: Screen<'a>,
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
        (batch, drafts): (&'a mut Batch, &'a mut Drafts),
    ) -> Self {
        let scope = Scope { origin, xml: reading.format == Format::Xml, ..dissector.scope };
        let (recorder, places) = (Recorder::new(dissector), PlaceReader::new(scope.space));
        let (copies, Background { conventions, recent }) = (dissector.copies(reading), background);
        let stencil = Stencil::of(dissector, copies);
        Self {
            recorder,
            batch,
            scope,
            copies,
            stencil,
            drafts,
            screen: Screen::new(dissector),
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
        let scope = &Scope { interpreter: Some(&self.interpreter), ..scope_of(found, &self.scope) };
        if let Some(stamped_us) = self.screen.finds_deletion(scope) {
            return self.take_deletion(found, stamped_us);
        }
        let is_wanted = self.screen.passes(scope, &mut self.batch.resolved, &mut self.places);
        let written_bytes = self.batch.records.bytes.len();
        let outcome = is_wanted.and_then(|is_wanted| is_wanted.then(|| self.dissect(found)).transpose());
        self.conclude(found, written_bytes, outcome);
    }

    /// Counts a document as what it has turned out to be. The records had `written_bytes` before it.
    #[inline(always)]
    fn conclude(&mut self, found: &Found, written_bytes: usize, outcome: Result<Option<Candidate>, Refusal>) {
        match outcome {
            Ok(Some(candidate)) => self.batch.candidates.push((candidate, self.in_block(&found.range))),
            Ok(None) => self.batch.filtered += 1,
            Err((reason, message)) => {
                self.batch.records.bytes.truncate(written_bytes);
                self.fault(Fault { range: found.range.clone(), truncated: false, reason, message, fatal: false });
            }
        }
        if self.interpreter.has_findings() {
            self.heed_findings(found);
        }
    }

    /// Takes each document by the stencil where it can.
    fn take_run(&mut self, run: &[Found]) {
        let (drafted, unwanted) = self.draft(run);
        let start = self.message_start.unwrap_or(0);
        self.batch.filtered += u64::from(unwanted.count_ones());
        for (number, found) in run.iter().enumerate() {
            if drafted >> number & 1 != 0 {
                let candidate = self.drafts.take(number, &mut self.batch.records.bytes);
                self.batch.candidates.push((candidate, start + found.range.start..start + found.range.end));
            } else if unwanted >> number & 1 == 0 {
                self.take(found);
            }
        }
    }

    /// Returns a bit for each document whose record has been drafted, and for each that the job does not want.
    fn draft(&mut self, run: &[Found]) -> (u64, u64) {
        let Self { stencil: Some(stencil), screen, batch, places, drafts, .. } = self else { return (0, 0) };
        let (chosen, mut unwanted) =
            (&mut Chosen::all(run, Scope { interpreter: Some(&self.interpreter), ..self.scope }), 0);
        if screen.is_needed(batch.resolved) {
            chosen.keep_of(u64::MAX, |number, _, scope| {
                screen.finds_deletion(scope).is_none().then_some(())?;
                unwanted |= u64::from(!screen.passes(scope, &mut batch.resolved, places).ok()?) << number;
                Some(())
            });
        }
        (unwanted, chosen.documents) = (chosen.documents & unwanted, chosen.documents & !unwanted);
        stencil.fill(chosen, (self.notation, self.now_us), places, drafts);
        (chosen.documents, unwanted)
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
        self.take_in_turn(&Found {
            value: document.value(),
            parents: parents.value(),
            range: found.range.clone(),
            reached: None,
            ..*found
        });
    }

    fn take_row(&mut self, found: &Found) {
        match self.decimal {
            None => self.take_in_turn(found),
            Some(mark) => self.take_with_decimals(found, mark),
        }
    }

    /// Takes a document by itself, since its time may depend on those before it.
    fn take_in_turn(&mut self, found: &Found) {
        if self.recent.is_some() {
            self.follow_clock(found);
        }
        if found.reached.is_some() { self.take_run(std::slice::from_ref(found)) } else { self.take(found) }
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

/// Makes `found` the scope's document.
#[inline(always)]
fn enter<'f>(scope: &mut Scope<'f>, found: &'f Found) {
    scope.markup = if found.context.is_some() { found.raw } else { &[] };
    (scope.document, scope.reached, scope.parents) = (found.value, found.reached.as_ref(), found.parents);
}

#[inline(always)]
fn scope_of<'f>(found: &'f Found, outer: &Scope<'f>) -> Scope<'f> {
    let mut scope = *outer;
    enter(&mut scope, found);
    scope
}

impl Receiver for Dissection<'_> {
    fn document(&mut self, found: &Found) {
        if self.recorder.dissector.cdc().is_some() { self.take_change_event(found) } else { self.take_row(found) }
    }

    fn documents(&mut self, run: &[Found]) {
        match (self.decimal, &self.recent, self.recorder.dissector.cdc()) {
            (None, None, None) => self.take_run(run),
            _ => run.iter().for_each(|found| self.document(found)),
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
