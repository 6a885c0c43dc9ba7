//! Dissection: from a scanned document to the record that operators see. It needs no other document, so it
//! runs on any thread.

use crate::document::equality::{self, Case, mix};
use crate::document::geometry::Place;
use crate::document::number::to_f64;
use crate::document::place::{PlaceReader, has_place_fields};
use crate::document::record::{self, UNMATCHABLE};
use crate::document::time::{self, FOREVER_US, Span, TimeReader};
use crate::document::{Builder, Datum, Kind, Value, units};
use crate::expr::{Expr, Path, Scope};
use crate::filter::{Candidate, Schema, Tolerances};
use crate::format::{Fault, Format, Found, Reading, Reason, Receiver};
use crate::pattern;
use crate::render::{Encoding, Field, Fragment, Original};
use std::ops::Range;

const MAX_KEY_COMBINATIONS: usize = 100_000;

type Refusal = (Reason, String);

#[derive(Debug)]
pub struct Timing {
    /// Absent for arrival time, which is stamped later, in order.
    pub time: Option<Expr>,
    pub from: Option<Expr>,
    pub until: Option<Expr>,
    /// With no `--until`, a document lasts for ever, not an instant.
    pub open_ended: bool,
    pub reader: TimeReader,
    pub max_ahead_us: Option<i64>,
}

#[derive(Debug)]
pub enum Slot {
    Value(Expr),
    /// A distance in metres; a document without one matches nothing.
    Radius(Expr),
    /// Two slots: the terms, then the subtree.
    Pattern(Expr),
    Subject(Expr),
    Fragment(Fragment),
}

#[derive(Debug)]
pub struct Dissector {
    pub scope: Scope<'static>,
    pub keep: Option<Expr>,
    pub require: Vec<Expr>,
    pub schema: Option<Schema>,
    pub timing: Option<Timing>,
    pub place: Vec<Expr>,
    pub dedup: Option<Tolerances>,
    pub dedup_keys: Vec<Expr>,
    /// Whether the record carries its span, and its place.
    pub is_timed: bool,
    pub is_placed: bool,
    /// The place that a `--where` distance compares, instead of `place`.
    pub compared_place: Option<Expr>,
    /// The part of `--where` that concerns this side alone.
    pub guard: Option<Expr>,
    /// The first slots.
    pub keys: Vec<(Expr, Case)>,
    pub slots: Vec<Slot>,
    /// Those of the slots' values that only the output reads.
    pub selected: Vec<Expr>,
    pub encoding: Encoding,
    /// The paths to warn of if they never resolve.
    pub watched: Vec<Path>,
}

/// The expressions that decide what becomes of a document, by shared or by unique reference.
macro_rules! conditions {
    ($self:ident, $($mutable:tt)?) => {{
        let Dissector { keep, require, timing, place, dedup_keys, compared_place, guard, keys, slots, .. } = $self;
        let times = timing.into_iter().flat_map(|Timing { time, from, until, .. }| [time, from, until]);
        let slots = slots.into_iter().filter_map(|slot| match slot {
            Slot::Value(expr) | Slot::Radius(expr) | Slot::Pattern(expr) | Slot::Subject(expr) => Some(expr),
            Slot::Fragment(_) => None,
        });
        let optional = [keep, compared_place, guard].into_iter().chain(times).flatten();
        keys.into_iter().map(|key| &$($mutable)? key.0).chain(slots).chain(optional).chain(require).chain(place).chain(dedup_keys).collect()
    }};
}

impl Dissector {
    pub fn new(scope: Scope<'static>) -> Self {
        Self {
            scope,
            keep: None,
            require: Vec::new(),
            schema: None,
            timing: None,
            place: Vec::new(),
            dedup: None,
            dedup_keys: Vec::new(),
            is_timed: false,
            is_placed: false,
            compared_place: None,
            guard: None,
            keys: Vec::new(),
            slots: Vec::new(),
            selected: Vec::new(),
            encoding: Encoding::Json,
            watched: Vec::new(),
        }
    }

    pub fn conditions(&self) -> Vec<&Expr> {
        conditions!(self,)
    }

    pub fn conditions_mut(&mut self) -> Vec<&mut Expr> {
        conditions!(self, mut)
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.slots
            .iter()
            .flat_map(|slot| if let Slot::Fragment(Fragment::Fields(fields)) = slot { &fields[..] } else { &[] })
    }

    /// Adds a slot, and returns its index.
    pub fn add(&mut self, slot: Slot) -> usize {
        let index = self.keys.len()
            + self
                .slots
                .iter()
                .map(|slot| 1 + usize::from(matches!(slot, Slot::Pattern(_) | Slot::Subject(_))))
                .sum::<usize>();
        self.slots.push(slot);
        index
    }

    /// The slots of a side that a row lacks.
    pub fn absent_slots(&self) -> Vec<u8> {
        let mut slots = Builder::default();
        self.keys.iter().for_each(|key| slots.leaf(b"", key.0.eval(&self.scope).value()));
        // With no document, only a constant that the format cannot hold fails; it does so for every document too.
        let _ = self.write_slots(&mut slots, &self.scope, None);
        slots.bytes
    }

    /// Returns whether the record can match anything.
    #[inline(always)]
    fn write_slots(&self, out: &mut Builder, scope: &Scope, original: Option<&Original>) -> Result<bool, String> {
        let mut can_match = true;
        for slot in &self.slots {
            match slot {
                Slot::Fragment(fragment) => {
                    out.open(b"", Kind::Opaque);
                    let rendered = self.encoding.fragment(&mut out.bytes, fragment, scope, original);
                    out.close();
                    rendered?;
                }
                Slot::Value(expr) => out.leaf(b"", expr.value(scope, &mut None)),
                Slot::Radius(expr) => {
                    let radius_m = to_f64(expr.value(scope, &mut None)).filter(|radius_m| *radius_m >= 0.0);
                    can_match &= radius_m.is_some();
                    out.leaf(b"", radius_m.map_or(Datum::NULL, Datum::double).value());
                }
                Slot::Pattern(expr) | Slot::Subject(expr) => {
                    let holder = &mut None;
                    let subtree = expr.value(scope, holder);
                    out.open(b"", Kind::Opaque);
                    if matches!(slot, Slot::Pattern(_)) {
                        can_match &= subtree.kind != Kind::Missing;
                        pattern::write_pattern_terms(&mut out.bytes, subtree, 0, scope.case);
                    } else {
                        pattern::write_subject_terms(&mut out.bytes, subtree, 0, scope.case);
                    }
                    out.close();
                    out.leaf(b"", subtree);
                }
            }
        }
        Ok(can_match)
    }
}

impl Timing {
    #[inline(always)]
    fn read(&self, option: &str, expr: &Option<Expr>, scope: &Scope) -> Result<Option<i64>, Refusal> {
        let Some(expr) = expr else { return Ok(None) };
        self.reader
            .read_us(expr.value(scope, &mut None))
            .map_err(|why| (Reason::Time, format!("{} is unreadable: {why}", subject(option, expr))))
    }

    #[inline(always)]
    fn span(&self, scope: &Scope, now_us: i64) -> Result<(i64, Span), Refusal> {
        let time_us = match (self.read("time", &self.time, scope)?, &self.time) {
            (Some(time_us), _) => time_us,
            (None, Some(expr)) => return Err((Reason::Time, format!("{} is missing", subject("time", expr)))),
            (None, None) => now_us,
        };
        if let Some(max_ahead_us) = self.max_ahead_us.filter(|max_ahead_us| time_us > now_us + max_ahead_us) {
            let (time, limit) = (time::to_text(time_us), units::duration_text(max_ahead_us));
            return Err((Reason::Time, format!("the time {time} is further past the clock than --max-ahead {limit}")));
        }
        let start_us = self.read("--from", &self.from, scope)?.unwrap_or(time_us);
        let end_us = self.read("--until", &self.until, scope)?.unwrap_or(if self.until.is_some() || self.open_ended {
            FOREVER_US
        } else {
            start_us
        });
        if end_us < start_us {
            return Err((
                Reason::Time,
                format!("the span is backwards: from {} until {}", time::to_text(start_us), time::to_text(end_us)),
            ));
        }
        Ok((time_us, Span { start_us, end_us }))
    }
}

#[cold]
fn subject(option: &str, expr: &Expr) -> String {
    if let Expr::Path(path) = expr { format!("the {option} at {path}") } else { format!("the computed {option}") }
}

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
    dissector: &'a Dissector,
    batch: &'a mut Batch,
    scope: Scope<'a>,
    copies: bool,
    now_us: i64,
    places: [PlaceReader; 2],
    hashes: Vec<u64>,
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
        let places = [(); 2].map(|()| PlaceReader::new(scope.space));
        Self { dissector, batch, scope, copies: dissector.copies(reading), now_us, places, hashes: Vec::new() }
    }

    /// `None` if the document is filtered.
    #[inline(always)]
    fn dissect(&mut self, found: &Found) -> Result<Option<Candidate>, Refusal> {
        let Self { dissector, batch, hashes, places: [own_place, compared_place], .. } = self;
        let scope =
            &Scope { document: found.value, reached: found.reached.as_ref(), parents: found.parents, ..self.scope };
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
        batch.off_globe.extend(off_globe.then_some(found.range.start));

        let (record_at, out) = (batch.records.bytes.len(), &mut batch.records);
        let joined_place = match &dissector.compared_place {
            Some(expr) => compared_place.read(expr.value(scope, &mut None)).map_or(Place::NOWHERE, |read| read.0),
            None if dissector.is_placed => place,
            None => Place::NOWHERE,
        };
        hashes.clear();
        hashes.push(0);
        record::start(&mut out.bytes, dissector.is_timed.then_some(span), joined_place);
        for (key, case) in &dissector.keys {
            let holder = &mut None;
            let key = key.value(scope, holder);
            hash_key(key, *case, hashes)?;
            out.leaf(b"", key);
        }
        let can_match = dissector
            .write_slots(out, scope, Some(&Original::new(found, self.copies)))
            .map_err(|why| (Reason::Limit, why))?;
        record::finish(&mut out.bytes, record_at, hashes);
        let is_lost = dissector.is_placed && joined_place.is_nowhere();
        if !can_match
            || hashes.is_empty()
            || is_lost
            || dissector.guard.as_ref().is_some_and(|guard| !guard.holds(scope))
        {
            record::mark(&mut out.bytes, record_at, UNMATCHABLE);
        }
        let identity_at = dissector.dedup.and_then(|tolerances| {
            tolerances.write_identity(&mut out.bytes, dissector.dedup_keys.iter().map(|key| key.eval(scope)), place)
        });
        Ok(Some(Candidate { time_us, span, record_at, identity_at }))
    }
}

/// Extends each of `hashes` by each of the key's items. A null key leaves none.
#[inline(always)]
fn hash_key(key: Value, case: Case, hashes: &mut Vec<u64>) -> Result<(), Refusal> {
    match &mut hashes[..] {
        [only] if key.kind != Kind::Array && !key.is_null() => *only = mix(*only, equality::hash(key, case)),
        _ => *hashes = combinations(key, case, hashes)?,
    }
    Ok(())
}

fn combinations(key: Value, case: Case, hashes: &[u64]) -> Result<Vec<u64>, Refusal> {
    let mut items = Vec::new();
    key.each_item(|item| items.extend((!item.is_null()).then(|| equality::hash(item, case))));
    items.sort_unstable();
    items.dedup();
    if hashes.len() * items.len() > MAX_KEY_COMBINATIONS {
        return Err((Reason::Limit, "its keys have more than the limit of 100,000 combinations".into()));
    }
    Ok(hashes.iter().flat_map(|&hash| items.iter().map(move |&item| mix(hash, item))).collect())
}

impl Receiver for Dissection<'_> {
    fn document(&mut self, found: &Found) {
        let written_bytes = self.batch.records.bytes.len();
        match self.dissect(found) {
            Ok(Some(candidate)) => self.batch.candidates.push((candidate, found.range.clone())),
            Ok(None) => self.batch.filtered += 1,
            Err((reason, message)) => {
                self.batch.records.bytes.truncate(written_bytes);
                self.fault(Fault { range: found.range.clone(), truncated: false, reason, message, fatal: false });
            }
        }
    }

    fn fault(&mut self, fault: Fault) {
        self.batch.faults.push(fault);
    }

    fn note(&mut self, message: String) {
        self.batch.notes.push(message);
    }
}
