//! Rewrites a stored record as the edited job would have made it from the same document.

use super::derive::{Deriver, FieldAt, Lacking, PREPARED, Prepared};
use super::describe::place_of;
use super::description::{self, Layout, Spelling};
use crate::document::column::{Column, Convention};
use crate::document::equality::hash;
use crate::document::record::{self, COPIED, MATCHED, RETIRED, Record, TIMED, UNMATCHABLE};
use crate::document::separators::DecimalMark;
use crate::document::{Builder, Kind, Members, Sense, Value, pack_opaque};
use crate::expr::{Expr, Interpreter, Scope};
use crate::format::{Format, Found, xml};
use crate::message::Message;
use crate::plan::{Dissector, Recorder, Shown, Slot};
use crate::render::{Field, Fragment, Original};

/// How the documents of the stored job were read.
#[derive(Clone, Default)]
pub struct Readings {
    /// By stored input: its format, and the mark that its numbers were read with.
    pub sources: Vec<(Option<Format>, Option<DecimalMark>)>,
    /// The edited job's, as terms number them.
    pub columns: Vec<Column>,
    pub conventions: Vec<Convention>,
    pub arrays: Vec<String>,
}

/// A stretch of a new fragment.
enum Piece {
    /// A stored fragment, whole.
    Copied {
        slot: usize,
    },
    Renamed {
        field: FieldAt,
        name: String,
    },
    Rendered(Fragment),
}

/// Why one record could not be converted.
pub enum Misfit {
    /// This field's spelling does not show its value.
    Unreadable(String),
    /// A key is read for another need, and now has another meaning.
    Key(String),
    Unwritable(Message),
}

pub struct Conversion {
    stored: Layout,
    readings: Readings,
    prepared: Vec<Prepared>,
    /// They follow the prepared values, as opaque slots.
    fragments: Vec<Vec<Piece>>,
    /// For a record that has no time, and for one that has.
    dissectors: [Dissector; 2],
    /// How many keys must keep their hashes.
    hashed_keys: usize,
    /// A record that now has one of these marks is dropped.
    dropped_marks: u8,
}

fn pieces(deriver: &mut Deriver, fragment: &Fragment, spelling: Spelling) -> Result<Vec<Piece>, Lacking> {
    let (is_row, fields) = (matches!(fragment, Fragment::Alone(_)), fragment.fields());
    let is_same = |slot: &description::Slot| match slot {
        description::Slot::Fragment { spelling: its_spelling, is_row: was_row, fields: stored } => {
            let texts = fields.iter().map(|field| (&field.name, field.expr.canonical()));
            (*its_spelling, *was_row) == (spelling, is_row)
                && stored.iter().map(|field| (&field.name, field.value.clone())).eq(texts)
        }
        _ => false,
    };
    if let Some(slot) = deriver.stored.slots.iter().position(is_same) {
        return Ok(vec![Piece::Copied { slot }]);
    }
    let piece = |field: &Field| {
        let copyable =
            deriver.fields(&field.expr.canonical()).into_iter().find(|&(_, stored, its_spelling, was_row)| {
                !is_row
                    && !was_row
                    && its_spelling == spelling
                    && spelling.encoding().can_rename(&stored.name, &field.name)
            });
        if let Some((at, ..)) = copyable {
            return Ok(Piece::Renamed { field: at, name: field.name.clone() });
        }
        let derived = Field::new(field.name.clone(), deriver.derive(&field.expr)?);
        Ok(Piece::Rendered(if is_row { Fragment::Alone(derived) } else { Fragment::Fields(vec![derived]) }))
    };
    fields.iter().map(piece).collect()
}

/// Appends a value without the senses that a job's needs gave it.
fn unread(name: &[u8], value: Value, out: &mut Builder) {
    match value.sense() {
        Some(Sense::Time(_) | Sense::Label | Sense::Unreadable) => out.leaf(name, value.spelling()),
        None if value.kind == Kind::Array => {
            out.open(name, Kind::Array);
            value.members().for_each(|(name, item)| unread(name, item, out));
            out.close();
        }
        _ => out.leaf(name, value),
    }
}

impl Conversion {
    /// `wanted` has terms for its expressions.
    pub fn new(
        mut deriver: Deriver,
        wanted: &Dissector,
        readings: Readings,
        dropped_marks: u8,
    ) -> Result<Self, Lacking> {
        let (stored, mut fragments, mut slots) = (deriver.stored, Vec::new(), Vec::new());
        for slot in &wanted.slots {
            slots.push(match slot {
                Slot::Value(term) => Some(Slot::Value(deriver.derive(term)?)),
                Slot::Place(term) => Some(Slot::Place(deriver.place(term)?)),
                Slot::Radius(term) => Some(Slot::Radius(deriver.radius(term)?)),
                Slot::Pattern(term) => Some(Slot::Pattern(deriver.derive(term)?)),
                Slot::Subject(term) => Some(Slot::Subject(deriver.derive(term)?)),
                Slot::Fragment(fragment) => {
                    fragments.push(pieces(&mut deriver, fragment, wanted.encoding.into())?);
                    None
                }
            });
        }
        let keys = wanted.keys.iter().map(|(key, case)| Ok((deriver.derive(key)?, *case)));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let selection = deriver.unchecked(wanted.selection.as_ref(), &stored.selection)?;
        let guard = deriver.unchecked(wanted.guard.as_ref(), &[&stored.selection[..], &stored.guard].concat())?;
        let compared_place = match (&wanted.compared_place, wanted.place.first()) {
            _ if !wanted.is_placed || place_of(wanted) == stored.place => None,
            (Some(place), _) => Some(deriver.place(place)?),
            (None, place) => return Err(Lacking(place.cloned().unwrap_or(Expr::NULL))),
        };
        let mut spare = (deriver.prepared.len()..).map(|index| Slot::Value(Expr::Slot { side: PREPARED, index }));
        let slots: Vec<Slot> = slots.into_iter().filter_map(|slot| slot.or_else(|| spare.next())).collect();
        let dissectors = [false, true].map(|is_timed| Dissector {
            is_timed,
            keys: keys.clone(),
            slots: slots.clone(),
            selection: selection.clone(),
            guard: guard.clone(),
            compared_place: compared_place.clone(),
            is_placed: wanted.is_placed,
            shown: Shown::Places,
            has_successors: wanted.has_successors,
            encoding: wanted.encoding,
            ..Dissector::new(wanted.scope)
        });
        let is_stored = |((key, _), slot): &(&(Expr, _), &description::Slot)| matches!(slot, description::Slot::Value { value, .. } if *value == key.canonical());
        let hashed_keys = wanted.keys.iter().zip(&stored.slots[..stored.keys]).take_while(is_stored).count();
        let (stored, prepared) = (stored.clone(), deriver.prepared);
        Ok(Self { stored, readings, prepared, fragments, dissectors, hashed_keys, dropped_marks })
    }

    /// A stored field's bytes, its name unless it is a whole row, and their format.
    fn field<'r>(&self, record: Record<'r>, at: FieldAt) -> Option<(&'r [u8], Option<&str>, Spelling)> {
        let description::Slot::Fragment { spelling, is_row, fields } = self.stored.slots.get(at.slot)? else {
            return None;
        };
        let (fragment, names) = (record.slot(at.slot).data, fields.iter().map(|field| &*field.name));
        if *is_row {
            return Some((fragment, None, *spelling));
        }
        let bytes = spelling.encoding().split(fragment, &names.take(at.position + 1).collect::<Vec<_>>())?.pop()?;
        Some((bytes, Some(&fields[at.position].name), *spelling))
    }

    fn described(&self, at: FieldAt) -> Option<&description::Field> {
        let description::Slot::Fragment { fields, .. } = self.stored.slots.get(at.slot)? else { return None };
        fields.get(at.position)
    }

    fn unreadable(&self, at: FieldAt) -> Misfit {
        Misfit::Unreadable(self.described(at).map(|field| field.value.clone()).unwrap_or_default())
    }

    /// Appends a field's value as its document had it, and any XML that it was read from to `markup`.
    fn read_back(&self, record: Record, at: FieldAt, out: &mut Builder, markup: &mut Vec<u8>) -> Option<()> {
        let (bytes, name, spelling) = self.field(record, at)?;
        let source = self.described(at)?.source.and_then(|input| self.readings.sources.get(input));
        let (format, decimal) = source.copied().unwrap_or_default();
        let packed = spelling.encoding().value_of(bytes, name, format, &self.readings.arrays)?;
        let value = match packed.value() {
            Value { kind: Kind::Object, data } if format == Some(Format::Csv) => Value::new(Kind::Columns, data),
            value => value,
        };
        match decimal {
            Some(mark) => mark.read_all(b"", value, out),
            None => out.leaf(b"", value),
        }
        markup.extend_from_slice(if spelling == Spelling::Xml { bytes } else { &[] });
        Some(())
    }

    /// Appends the record's new form to `out`, or nothing if it is to be dropped.
    pub fn apply(&self, record: Record, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let (dissector, start) = (&self.dissectors[usize::from(record.has(TIMED))], out.len());
        if record.has(RETIRED) && record.slots().next().is_none() {
            out.extend_from_slice(if self.dropped_marks & RETIRED == 0 { record.bytes() } else { &[] });
            return Ok(());
        }
        let (mut values, mut markup) = (Builder::default(), Vec::new());
        for prepared in &self.prepared {
            match *prepared {
                Prepared::Unread { slot } => unread(b"", record.slot(slot), &mut values),
                Prepared::Field(at) => {
                    self.read_back(record, at, &mut values, &mut markup).ok_or(self.unreadable(at))?
                }
            }
        }
        let interpreter = Interpreter::new(&self.readings.columns, self.readings.conventions.iter().copied());
        interpreter.set_time(record.span().start_us);
        let (slots, time_us) = ([record.slots(), Members(&values.bytes)], Some(record.span().start_us));
        let scope = Scope { slots, time_us, interpreter: Some(&interpreter), ..dissector.scope };

        let mut with_fragments = values.bytes.clone();
        for pieces in &self.fragments {
            pack_opaque(&mut with_fragments, |out| self.write_fragment(out, pieces, record, &scope, &markup))?;
        }
        let (scope, mut new) =
            (Scope { slots: [record.slots(), Members(&with_fragments)], ..scope }, Builder::default());
        Recorder::new(dissector)
            .write(&mut new, &scope, (record.span(), record.place()), None)
            .map_err(Misfit::Unwritable)?;
        let converted = Record::at(&new.bytes, 0);
        if converted.has(self.dropped_marks) {
            return Ok(());
        }
        self.check_keys(record, converted)?;
        out.extend_from_slice(converted.bytes());
        record::set_timing(out, start, record.span(), record.sequence());
        record::add_sending(out, start, record.sending());
        let marks = [UNMATCHABLE, MATCHED, RETIRED, COPIED].into_iter().filter(|&mark| record.has(mark));
        marks.for_each(|mark| record::mark(out, start, mark));
        Ok(())
    }

    fn write_fragment(
        &self,
        out: &mut Vec<u8>,
        pieces: &[Piece],
        record: Record,
        scope: &Scope,
        markup: &[u8],
    ) -> Result<(), Misfit> {
        // XML that is written from stored XML keeps its namespaces.
        let (frame, nothing) = (xml::Frame::default(), Value::MISSING);
        let found =
            Found { range: 0..0, raw: markup, value: nothing, reached: None, parents: nothing, context: Some(&frame) };
        let (original, encoding) = (Original::new(&found, false), self.dissectors[0].encoding);
        pieces.iter().try_for_each(|piece| match piece {
            Piece::Copied { slot } => {
                out.extend_from_slice(record.slot(*slot).data);
                Ok(())
            }
            Piece::Renamed { field, name } => (self.field(record, *field))
                .and_then(|(bytes, old, _)| encoding.rename(out, bytes, [old?, name]))
                .ok_or_else(|| self.unreadable(*field)),
            Piece::Rendered(fragment) => {
                encoding.fragment(out, fragment, scope, Some(&original)).map_err(Misfit::Unwritable)
            }
        })
    }

    /// A stored record is in the shard of its keys' hashes, and stays there.
    fn check_keys(&self, stored: Record, converted: Record) -> Result<(), Misfit> {
        let keys = self.dissectors[0].keys.iter().take(self.hashed_keys).zip(stored.slots().zip(converted.slots()));
        let mut changed = keys.filter(|((_, case), (old, new))| hash(old.1, *case) != hash(new.1, *case));
        changed.next().map_or(Ok(()), |(_, (old, _))| Err(Misfit::Key(old.1.spelling().excerpt())))
    }
}
