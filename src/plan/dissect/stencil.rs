//! The quick way to a record, for a job that reads only plain paths and a document that was taken by shortcut.
//!
//! It leaves out the expressions' machinery, and writes the same bytes as [`super::Recorder`]. It never rejects: a
//! document with anything amiss is left to [`super::Dissection`], which names the fault.

use super::scope_of;
use crate::document::equality::{self, Case, mix};
use crate::document::geometry::Place;
use crate::document::place::{Context, PlaceReader};
use crate::document::time::{Notation, Span, TimeReader};
use crate::document::{Builder, Datum, Kind, Padded, Reached, Value, append_start, pack_opaque, record};
use crate::expr::{self, Expr, Interpreter, Op};
use crate::format::{Found, json};
use crate::operator::filter::Candidate;
use crate::plan::dissector::{Dissector, Slot, write_subtree};
use crate::plan::recorder::has_one_hash;
use crate::render::{Encoding, Field, Fragment};

/// A shortcut's end, and any name after it.
#[derive(Clone, Copy)]
struct Way<'d>(u8, Option<&'d [u8]>);

impl<'d> Way<'d> {
    fn of(expr: &'d Expr) -> Option<Self> {
        let Expr::Path(path) = expr else { return None };
        let (end, done) = path.shortcut?;
        match &path.steps[done..] {
            [] => Some(Self(end, None)),
            [expr::PathStep::Name(name)] => Some(Self(end, Some(name.as_bytes()))),
            _ => None,
        }
    }

    #[inline(always)]
    fn value<'r>(self, reached: &Reached<'r>) -> Option<Value<'r>> {
        let value = reached.value(self.0);
        match self.1 {
            None => Some(value),
            Some(_) if value.kind == Kind::Array => None,
            Some(name) => value.child(name),
        }
    }
}

/// Writes one slot after the keys, or a subtree's two.
enum SlotWriter<'d> {
    Value(Way<'d>),
    /// A value, read as the column of this number.
    Column(Way<'d>, usize),
    /// The same, with what is needed to read it as a place.
    Place(Way<'d>, usize, &'d Expr),
    Subtree {
        way: Way<'d>,
        is_pattern: bool,
    },
    /// A fragment of JSON: each field's prefix and value.
    Fields(Vec<(&'d Padded, Content<'d>)>),
    /// The document's own bytes, as a line.
    Line,
}

enum Content<'d> {
    /// A shortcut's end in JSON, whose spelling can be copied.
    Spelt(u8),
    Value(Way<'d>),
    Document,
}

impl<'d> Content<'d> {
    fn of(field: &'d Field, copies: bool) -> Option<Self> {
        match field.expr.shortcut() {
            _ if copies && field.is_document() => Some(Self::Document),
            Some(end) if copies => Some(Self::Spelt(end)),
            _ => Way::of(&field.expr).map(Self::Value),
        }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, reached: &Reached, raw: &[u8]) -> Option<()> {
        match *self {
            Self::Spelt(end) if let Some((spelling, length)) = reached.spelt(end) => {
                append_start(out, spelling, length)
            }
            Self::Spelt(end) => return write_value(out, Way(end, None), reached),
            Self::Value(Way(end, None)) if let Some((text, length)) = reached.text(end) => {
                json::write::string_start(out, text, length)
            }
            Self::Value(way) => return write_value(out, way, reached),
            Self::Document => json::write::verbatim(out, raw),
        }
        Some(())
    }
}

#[inline(never)]
fn write_value(out: &mut Vec<u8>, way: Way, reached: &Reached) -> Option<()> {
    way.value(reached).map(|value| json::write::value(out, value))
}

pub(super) struct Stencil<'d> {
    dissector: &'d Dissector,
    time: Option<(Way<'d>, &'d TimeReader)>,
    place: Vec<Way<'d>>,
    dedup_keys: Vec<u8>,
    keys: Vec<(Way<'d>, Case)>,
    steps: Vec<SlotWriter<'d>>,
}

impl<'d> Stencil<'d> {
    /// `None` if the job needs more than a stencil can do. With `copies`, the input is in the output's format.
    pub fn of(dissector: &'d Dissector, copies: bool) -> Option<Self> {
        if dissector.selection.is_some() || dissector.guard.is_some() || dissector.compared_place.is_some() {
            return None;
        }
        let time = match &dissector.timing {
            Some(timing) => Some((Way::of(timing.plain_time()?)?, &timing.reader)),
            None => None,
        };
        let keys = dissector.keys.iter().map(|(key, case)| Some((Way::of(key)?, *case)));
        let (keys, mut steps) = (keys.collect::<Option<_>>()?, Vec::new());
        let is_json = dissector.encoding == Encoding::Json;
        for slot in &dissector.slots {
            steps.push(match slot {
                Slot::Value(Expr::Apply(Op::Read(column), path)) => {
                    SlotWriter::Column(Way::of(path.first()?)?, *column)
                }
                Slot::Value(expr) => SlotWriter::Value(Way::of(expr)?),
                Slot::Place(expr @ Expr::Apply(Op::Read(column), path)) => {
                    SlotWriter::Place(Way::of(path.first()?)?, *column, expr)
                }
                Slot::Pattern(expr) | Slot::Subject(expr) => {
                    SlotWriter::Subtree { way: Way::of(expr)?, is_pattern: matches!(slot, Slot::Pattern(_)) }
                }
                Slot::Fragment(Fragment::Fields(fields)) if is_json => {
                    let fields = fields.iter().map(|field| Some((&field.json_prefix, Content::of(field, copies)?)));
                    SlotWriter::Fields(fields.collect::<Option<_>>()?)
                }
                Slot::Fragment(Fragment::Alone(field)) if is_json && copies && field.is_document() => SlotWriter::Line,
                Slot::Fragment(_) | Slot::Place(_) | Slot::Radius(_) => return None,
            });
        }
        let place = dissector.place.iter().map(Way::of).collect::<Option<_>>()?;
        let dedup_keys = dissector.dedup_keys.iter().map(Expr::shortcut).collect::<Option<_>>()?;
        Some(Self { dissector, time, place, dedup_keys, keys, steps })
    }

    /// Appends the document's record, or nothing.
    #[inline(always)]
    pub fn fill(
        &self,
        found: &Found,
        (interpreter, notation): (&Interpreter, Notation),
        places: &mut PlaceReader,
        out: &mut Builder,
    ) -> Option<Candidate> {
        let (dissector, reached) = (self.dissector, found.reached.as_ref()?);
        let time_us = match self.time {
            Some((way, reader)) => reader.read(way.value(reached)?, notation).ok()??.only_us()?,
            None => 0,
        };
        let (place, off_globe) = match self.place[..] {
            [whole] => places.read(whole.value(reached)?, || self.context(&dissector.place[0], found)).ok()?,
            [first, second] => places.read_pair(first.value(reached)?, second.value(reached)?).ok()?,
            _ => (Place::NOWHERE, false),
        };
        if off_globe || (dissector.is_placed && place.is_nowhere()) {
            return None;
        }
        let (span, record_at) = (Span { start_us: time_us, end_us: time_us }, out.bytes.len());
        record::start(&mut out.bytes, dissector.is_timed.then_some(span), dissector.carried(place));
        let Some(hash) = self.write_slots(reached, found, interpreter, out) else {
            out.bytes.truncate(record_at);
            return None;
        };
        record::finish(&mut out.bytes, record_at, &[hash]);
        let keys = self.dedup_keys.iter().map(|&end| reached.value(end));
        let identity_at = match &dissector.dedup {
            Some(tolerances) => tolerances.write_identity(&mut out.bytes, keys, place),
            None => None,
        };
        Some(Candidate { time_us, span, record_at, identity_at })
    }

    fn context<'f>(&'f self, place: &'f Expr, found: &'f Found) -> Context<'f> {
        place.place_context(&scope_of(found, &self.dissector.scope))
    }

    /// Returns the hash of the keys.
    #[inline(always)]
    fn write_slots(
        &self,
        reached: &Reached,
        found: &Found,
        interpreter: &Interpreter,
        out: &mut Builder,
    ) -> Option<u64> {
        let (mut hash, raw) = (0, found.raw);
        for &(way, case) in &self.keys {
            let key = way.value(reached)?;
            if !has_one_hash(key) {
                return None;
            }
            hash = mix(hash, equality::hash(key, case));
            out.leaf(b"", key);
        }
        for step in &self.steps {
            match step {
                SlotWriter::Fields(fields) => pack_opaque(&mut out.bytes, |out| {
                    fields.iter().try_for_each(|(prefix, content)| {
                        prefix.append_to(out);
                        content.write(out, reached, raw)
                    })
                })?,
                SlotWriter::Value(way) => out.leaf(b"", way.value(reached)?),
                SlotWriter::Column(way, column) => {
                    let value = way.value(reached)?;
                    out.leaf(b"", interpreter.read(*column, value).as_ref().map_or(value, Datum::value));
                }
                SlotWriter::Place(way, column, expr) => {
                    let value = way.value(reached)?;
                    let read = interpreter.read(*column, value);
                    let value = read.as_ref().map_or(value, Datum::value);
                    out.leaf(&self.context(expr, found).pack(value), value);
                }
                SlotWriter::Subtree { way, is_pattern } => {
                    let subtree = way.value(reached).filter(|subtree| subtree.kind != Kind::Missing)?;
                    write_subtree(&mut out.bytes, subtree, *is_pattern, self.dissector.scope.case);
                }
                SlotWriter::Line => pack_opaque(&mut out.bytes, |out| {
                    json::write::verbatim(out, raw);
                    out.push(b'\n');
                }),
            }
        }
        Some(hash)
    }
}
