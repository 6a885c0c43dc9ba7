//! The quick way to the records of a run of documents that were taken by shortcut.
//!
//! It works a column at a time: all their times, then all their places, then each key and field. A column has a tight loop
//! for the usual value, and a general one for the rest. The bytes are the same as [`super::Recorder`] writes. It never
//! rejects: a document with anything amiss is left to [`super::Dissection`], which names the fault.

use super::column::Chosen;
use super::drafts::{All, Draft, Drafts, place_of};
use super::evaluation::Evaluation;
use super::program::Program;
use super::way::Way;
use crate::document::equality::{Case, mix};
use crate::document::geometry::Place;
use crate::document::hasher::Hasher;
use crate::document::place::PlaceReader;
use crate::document::record::UNMATCHABLE;
use crate::document::time::{KNOWN_US, Notation, Span, TimeFormat, ZuluReader};
use crate::document::{Datum, Kind, Padded, Reached, Value, append_start, ones, record};
use crate::expr::{Interpreter, Scope};
use crate::format::{MAX_RUN, json};
use crate::plan::dissector::{Dissector, Slot, write_subtree};
use crate::plan::recorder::has_one_hash;
use crate::render::{Encoding, Field, Fragment, Original};
use smallvec::SmallVec;

/// Writes one slot after the keys, or a subtree's two.
enum SlotWriter<'d> {
    Value(Way<'d>),
    Subtree {
        way: Way<'d>,
        is_pattern: bool,
    },
    /// A fragment of JSON, or of packed values.
    Fields(Vec<(&'d Field, Way<'d>)>),
    Other(&'d Slot),
}

pub(super) struct Stencil<'d> {
    dissector: &'d Dissector,
    copies: bool,
    /// The time, if a span is that instant.
    time: Option<Way<'d>>,
    place: Vec<Way<'d>>,
    dedup_keys: Vec<Way<'d>>,
    keys: Vec<(Way<'d>, Case)>,
    steps: Vec<SlotWriter<'d>>,
    selection: Option<Way<'d>>,
    guard: Option<Way<'d>>,
    program: Program<'d>,
}

impl<'d> Stencil<'d> {
    /// `None` if the job needs more than a stencil can do. With `copies`, the input is in the output's format.
    pub fn of(dissector: &'d Dissector, copies: bool) -> Option<Self> {
        if dissector.compared_place.is_some() || (dissector.selection.is_some() && dissector.has_successors) {
            return None;
        }
        let mut program = Program::default();
        let mut way = |expr| Way::through(&mut program, expr);
        let [selection, guard] = [&dissector.selection, &dissector.guard].map(|it| it.as_ref().map(&mut way));
        let keys = dissector.keys.iter().map(|(key, case)| (way(key), *case)).collect();
        let steps = dissector.slots.iter().map(|slot| match slot {
            Slot::Value(expr) => SlotWriter::Value(way(expr)),
            Slot::Pattern(expr) | Slot::Subject(expr) => {
                SlotWriter::Subtree { way: Way::of(expr), is_pattern: matches!(slot, Slot::Pattern(_)) }
            }
            Slot::Fragment(Fragment::Fields(fields))
                if matches!(dissector.encoding, Encoding::Json | Encoding::Packed) =>
            {
                SlotWriter::Fields(fields.iter().map(|field| (field, way(&field.expr))).collect())
            }
            Slot::Fragment(_) | Slot::Place(_) | Slot::Radius(_) => SlotWriter::Other(slot),
        });
        Some(Self {
            dissector,
            copies,
            time: dissector.timing.as_ref().and_then(|timing| timing.plain_time()).map(Way::of),
            place: dissector.place.iter().map(Way::of).collect(),
            dedup_keys: dissector.dedup_keys.iter().map(Way::of).collect(),
            keys,
            steps: steps.collect(),
            selection,
            guard,
            program,
        })
    }

    /// Drafts the record of each document that is still chosen at the end.
    pub fn fill(
        &self,
        chosen: &mut Chosen,
        clock: (Notation, i64),
        places: &mut PlaceReader,
        Drafts(drafts, vectors): &mut Drafts,
    ) {
        let dissector = self.dissector;
        self.read_times(chosen, clock, drafts);
        self.read_places(chosen, places, drafts);
        let mut times_us = [0; MAX_RUN];
        ones(chosen.documents).for_each(|number| times_us[number] = drafts[number].span.start_us);
        let evaluation = &mut Evaluation::new(&self.program.nodes, vectors, times_us);
        let dropped = failing(&self.selection, chosen, evaluation, drafts);
        chosen.documents &= !dropped;
        self.start(chosen, drafts);
        for (way, case) in &self.keys {
            Hasher::with_installed(|hasher| write_keys((way, *case), hasher, chosen, evaluation, drafts));
        }
        self.steps.iter().for_each(|step| self.write_slots(step, chosen, evaluation, drafts));
        for number in ones(chosen.documents) {
            let Draft { record, hash, .. } = &mut drafts[number];
            record::finish(&mut record.bytes, 0, &[*hash]);
        }
        let lacks_place = |&number: &usize| place_of(drafts[number].point, &drafts[number].shapes).is_nowhere();
        let lost = ones(if dissector.is_placed { chosen.documents } else { 0 })
            .filter(lacks_place)
            .fold(0, |bits, number| bits | 1 << number);
        for number in ones(lost | failing(&self.guard, chosen, evaluation, drafts)) {
            record::mark(&mut drafts[number].record.bytes, 0, UNMATCHABLE);
        }
        for number in ones(dropped) {
            drafts[number].record.clear();
            record::add_retired(&mut drafts[number].record.bytes);
        }
        chosen.documents |= dropped;
        self.write_identities(chosen, drafts);
    }

    #[inline(never)]
    fn read_times(&self, chosen: &mut Chosen, (notation, now_us): (Notation, i64), drafts: &mut All) {
        let Some(timing) = &self.dissector.timing else { return };
        let (mut others, mut zulu) = (u64::MAX, ZuluReader::default());
        if let Some(end) = self.time.as_ref().and_then(Way::end).filter(|_| timing.reader.format == TimeFormat::Any) {
            let is_utc = timing.reader.zone.to_fixed_offset().is_ok_and(|offset| offset.seconds() == 0);
            others = chosen.try_each(|number, reached| {
                let time_us = match reached.value(end) {
                    Value { kind: Kind::Text, data: text @ [.., b'Z'] } => zulu.read(text)?,
                    Value { kind: Kind::Text, data: text } if is_utc => zulu.read_zoneless(text)?,
                    time @ Value { kind: Kind::Time, .. } if KNOWN_US.contains(&time.int()) => time.int(),
                    _ => return None,
                };
                let draft = &mut drafts[number];
                (draft.time_us, draft.span) = (time_us, Span { start_us: time_us, end_us: time_us });
                Some(())
            });
        }
        chosen.keep_of(others, |number, _, scope| {
            (drafts[number].time_us, drafts[number].span) = timing.span(scope, notation, now_us).ok()?;
            Some(())
        });
    }

    #[inline(never)]
    fn read_places(&self, chosen: &mut Chosen, reader: &mut PlaceReader, drafts: &mut All) {
        let others = match self.place[..] {
            [] => return,
            [ref whole] if let Some(end) = whole.end() => chosen.try_each(|number, reached| {
                reader.usual(reached.value(end)).map(|point| drafts[number].point = Some(point))
            }),
            _ => u64::MAX,
        };
        chosen.keep_of(others, |number, reached, scope| {
            let (one, other) = (&mut None, &mut None);
            let (place, off_globe) = match &self.place[..] {
                [first, second] => {
                    reader.read_pair(first.value(reached, scope, one), second.value(reached, scope, other))
                }
                whole => reader.read(whole.first()?.value(reached, scope, one), || whole[0].expr.place_context(scope)),
            }
            .ok()?;
            let Draft { point, shapes, .. } = &mut drafts[number];
            *point = None;
            match place {
                Place::Point(only) => *point = Some(only),
                Place::Shapes(packed) => packed.clone_into(shapes),
            }
            (!off_globe).then_some(())
        });
    }

    #[inline(never)]
    fn start(&self, chosen: &Chosen, drafts: &mut All) {
        let dissector = self.dissector;
        for number in ones(chosen.documents) {
            let Draft { span, point, shapes, hash, record, .. } = &mut drafts[number];
            *hash = 0;
            record.clear();
            record::start(
                &mut record.bytes,
                dissector.is_timed.then_some(*span),
                dissector.carried(place_of(*point, shapes)),
            );
        }
    }

    #[inline(never)]
    fn write_slots(&self, step: &SlotWriter, chosen: &mut Chosen, evaluation: &mut Evaluation, drafts: &mut All) {
        match step {
            SlotWriter::Fields(fields) => {
                ones(chosen.documents).for_each(|number| drafts[number].record.open(b"", Kind::Opaque));
                for (field, way) in fields {
                    match self.dissector.encoding {
                        Encoding::Packed => pack_fields(field, way, chosen, evaluation, drafts),
                        _ => self.write_fields(field, way, chosen, evaluation, drafts),
                    }
                }
                ones(chosen.documents).for_each(|number| drafts[number].record.close());
            }
            SlotWriter::Value(way) => {
                let others = match (way.end(), way.number_end(chosen.scope.interpreter)) {
                    (Some(end), _) => {
                        chosen.try_each(|number, reached| reached.pack(end, &mut drafts[number].record.bytes))
                    }
                    (_, Some(end)) => chosen.try_each(|number, reached| {
                        Interpreter::is_number(reached.value(end)).then_some(())?;
                        reached.pack(end, &mut drafts[number].record.bytes)
                    }),
                    _ => u64::MAX,
                };
                write_values(
                    way,
                    chosen,
                    others,
                    evaluation,
                    drafts,
                    #[inline(always)]
                    |draft, value| {
                        draft.record.leaf(b"", value);
                        Some(())
                    },
                );
            }
            SlotWriter::Subtree { way, is_pattern } => write_each(chosen, u64::MAX, drafts, |draft, reached, scope| {
                let holder = &mut None;
                let subtree =
                    Some(way.value(reached, scope, holder)).filter(|subtree| subtree.kind != Kind::Missing)?;
                write_subtree(&mut draft.record.bytes, subtree, *is_pattern, scope.case);
                Some(())
            }),
            SlotWriter::Other(slot) => {
                let run = chosen.run;
                chosen.keep_of(u64::MAX, |number, _, scope| {
                    let (Draft { span, record, .. }, original) =
                        (&mut drafts[number], Original::new(&run[number], self.copies));
                    scope.time_us = Some(span.start_us);
                    self.dissector.write_slot(slot, record, scope, Some(&original)).ok()?.then_some(())
                })
            }
        }
    }

    #[inline(never)]
    fn write_fields(
        &self,
        field: &Field,
        way: &Way,
        chosen: &mut Chosen,
        evaluation: &mut Evaluation,
        drafts: &mut All,
    ) {
        let (prefix, run): (&Padded, _) = (&field.json_prefix, chosen.run);
        let others = match way.end() {
            _ if self.copies && field.is_document() => chosen.try_each(|number, _| {
                prefix.append_to(&mut drafts[number].record.bytes);
                json::write::verbatim(&mut drafts[number].record.bytes, run[number].raw);
                Some(())
            }),
            // JSON's own spelling can be copied.
            Some(end) if self.copies => chosen.try_each(|number, reached| {
                let ((spelling, length), out) = (reached.spelt(end)?, &mut drafts[number].record.bytes);
                prefix.append_to(out);
                append_start(out, spelling, length);
                Some(())
            }),
            Some(end) => chosen.try_each(|number, reached| {
                let ((text, length), out) = (reached.text(end)?, &mut drafts[number].record.bytes);
                prefix.append_to(out);
                json::write::string_start(out, text, length);
                Some(())
            }),
            None => u64::MAX,
        };
        write_values(
            way,
            chosen,
            others,
            evaluation,
            drafts,
            #[inline(always)]
            |draft, value| {
                prefix.append_to(&mut draft.record.bytes);
                json::write::value(&mut draft.record.bytes, value);
                Some(())
            },
        );
    }

    #[inline(never)]
    fn write_identities(&self, chosen: &mut Chosen, drafts: &mut All) {
        let Some(tolerances) = &self.dissector.dedup else { return };
        write_each(chosen, u64::MAX, drafts, |draft, reached, scope| {
            let (out, place) = (&mut draft.record.bytes, place_of(draft.point, &draft.shapes));
            draft.identity_at = match &self.dedup_keys[..] {
                [key] => tolerances.write_identity(out, [key.value(reached, scope, &mut None)].into_iter(), place),
                keys => {
                    let keys: SmallVec<[Datum; 4]> = keys.iter().map(|key| key.expr.eval(scope)).collect();
                    tolerances.write_identity(out, keys.iter().map(Datum::value), place)
                }
            };
            Some(())
        });
    }
}

#[inline(never)]
fn pack_fields(field: &Field, way: &Way, chosen: &mut Chosen, evaluation: &mut Evaluation, drafts: &mut All) {
    let name = Padded::new(field.name.as_bytes());
    let others = way.end().map_or(u64::MAX, |end| {
        chosen.try_each(|number, reached| {
            let ((kind, data, length), record) = (reached.raw_value(end)?, &mut drafts[number].record);
            if !record.short_leaf(&name, kind, data, length) {
                record.leaf(name.bytes(), reached.value(end));
            }
            Some(())
        })
    });
    write_values(way, chosen, others, evaluation, drafts, |draft, value| {
        draft.record.leaf(name.bytes(), value);
        Some(())
    });
}

/// [`Chosen::keep_of`], with each document's draft, and its time in the scope.
#[inline(always)]
fn write_each<'f>(
    chosen: &mut Chosen<'f>,
    documents: u64,
    drafts: &mut All,
    mut work: impl FnMut(&mut Draft, &'f Reached, &Scope<'f>) -> Option<()>,
) {
    chosen.keep_of(documents, |number, reached, scope| {
        scope.time_us = Some(drafts[number].span.start_us);
        work(&mut drafts[number], reached, scope)
    });
}

/// [`write_each`], with each document's value.
#[inline(always)]
fn write_values(
    way: &Way,
    chosen: &mut Chosen,
    documents: u64,
    evaluation: &mut Evaluation,
    drafts: &mut All,
    mut work: impl FnMut(&mut Draft, Value) -> Option<()>,
) {
    let Some(node) = way.node else {
        return write_each(chosen, documents, drafts, |draft, reached, scope| {
            work(draft, way.value(reached, scope, &mut None))
        });
    };
    let values = evaluation.values(node, documents, chosen);
    chosen.retain(documents, |number, reached, _| work(&mut drafts[number], values.at(number, reached)));
}

/// The chosen documents that a condition does not hold for.
#[inline(never)]
fn failing(condition: &Option<Way>, chosen: &mut Chosen, evaluation: &mut Evaluation, drafts: &All) -> u64 {
    let Some(condition) = condition else { return 0 };
    if let Some(node) = condition.node {
        return !evaluation.judge(node, u64::MAX, chosen).holds & chosen.documents;
    }
    let mut failed = 0;
    chosen.keep_of(u64::MAX, |number, _, scope| {
        scope.time_us = Some(drafts[number].span.start_us);
        failed |= u64::from(!condition.expr.holds(scope)) << number;
        Some(())
    });
    failed & chosen.documents
}

#[inline(never)]
fn write_keys(
    (way, case): (&Way, Case),
    hasher: &Hasher,
    chosen: &mut Chosen,
    evaluation: &mut Evaluation,
    drafts: &mut All,
) {
    let others = way.end().map_or(u64::MAX, |end| {
        chosen.try_each(|number, reached| {
            let Draft { hash, record, .. } = &mut drafts[number];
            let key = Some(reached.value(end)).filter(|key| has_one_hash(*key))?;
            reached.pack(end, &mut record.bytes)?;
            *hash = mix(*hash, hasher.value(key, case));
            Some(())
        })
    });
    write_values(way, chosen, others, evaluation, drafts, |draft, key| {
        has_one_hash(key).then_some(())?;
        draft.hash = mix(draft.hash, hasher.value(key, case));
        draft.record.leaf(b"", key);
        Some(())
    });
}
