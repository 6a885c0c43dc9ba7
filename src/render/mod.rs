//! Turns rows into bytes.
//!
//! Whatever depends on one document alone is rendered when that document is scanned, on any thread, into a
//! *fragment*. Writing a row is then copying its fragments, and a join stores nothing else of a document.

#[cfg(feature = "arrow")]
pub mod arrow;
mod csv_columns;
mod encoding;
mod features;
mod message;
mod read_back;
mod refused;
mod widening;

pub use csv_columns::{CsvColumns, CsvLayout};
pub use encoding::{Encoding, Field, Fragment, Original};
pub use features::{FEATURE_SEPARATOR, Features};
pub use message::messages;
pub use refused::fragments_as_json;

use crate::document::record::{Record, TIMED};
use crate::document::time::Span;
use crate::document::{Datum, Members};
use crate::expr::{Expr, Scope};
use crate::format::bson;
use crate::message::{Message, Setting, message};

/// Comes before a row of a table with key columns, or before a BSON key in place of its row, if that is to be deleted.
/// No row starts so. A message that deletes has an empty body instead.
pub const DELETION: [u8; 4] = [0; 4];

/// How expressions see a pair of records.
#[derive(Debug, Clone)]
pub struct View {
    /// The slots of a side that is missing.
    pub absent: [Vec<u8>; 2],
    pub scope: Scope<'static>,
}

impl View {
    #[inline(always)]
    pub fn slots<'a>(&'a self, pair: [Option<Record<'a>>; 2]) -> [Members<'a>; 2] {
        let slots = |side: usize| pair[side].map_or(Members(&self.absent[side]), Record::slots);
        [slots(0), slots(1)]
    }

    /// A pair's time is the later of the two.
    #[inline(always)]
    pub fn span([left, right]: [Option<Record>; 2]) -> Span {
        // An iterator would copy the pair whole just after it was written in words, which stalls the processor.
        let span = |record: Option<Record>| record.filter(|record| record.has(TIMED)).map(Record::span);
        match (span(left), span(right)) {
            (Some(left), Some(right)) if left.start_us > right.start_us => left,
            (left, right) => right.or(left).unwrap_or_default(),
        }
    }

    #[inline(always)]
    pub fn scope<'a>(&'a self, pair: [Option<Record<'a>>; 2]) -> Scope<'a> {
        let sequences = [pair[0].map(Record::sequence), pair[1].map(Record::sequence)];
        Scope { slots: self.slots(pair), time_us: Some(Self::span(pair).start_us), sequences, ..self.scope }
    }
}

#[derive(Debug, Clone)]
pub enum Piece {
    /// A fragment in one side's slot.
    Slot { side: usize, index: usize },
    /// One that needs the whole row.
    Computed(Fragment),
}

#[derive(Debug, Clone)]
pub struct RowShape {
    pub encoding: Encoding,
    /// A message's key. Otherwise it goes before each BSON row, as the `_id` of a document of its own.
    pub key: Option<Expr>,
    /// Whether some of the fields are the key of a stored table.
    pub has_key_columns: bool,
    /// Each row is a broker's message, so the format's header and footer are left out.
    pub is_message: bool,
    pub pieces: Vec<Piece>,
    /// The row is one document, with no field name around it.
    pub alone: bool,
    /// The fields' names.
    pub names: Vec<String>,
    /// Each piece is one side's document.
    pub is_pair: bool,
    /// Present for GeoJSON.
    pub features: Option<Features>,
}

fn write_key(out: &mut Vec<u8>, key: &Expr, scope: &Scope) -> Result<(), Message> {
    let (key, start) = (key.eval(scope), out.len());
    if key.value().is_null() {
        let why = "is null for a row, and all such rows would replace each other";
        return Err(message!(Setting::OutputKey, " {why}; see ", Setting::Require, " and coalesce()"));
    }
    out.extend([0; 4]);
    bson::write::element(out, b"_id", key.value())?;
    bson::write::end_document(out, start);
    Ok(())
}

impl RowShape {
    /// What a file has before its rows.
    pub fn header(&self) -> Vec<u8> {
        let mut bytes = if self.features.is_some() { features::HEADER.into() } else { Vec::new() };
        self.encoding.start_file(&mut bytes, &self.names);
        bytes
    }

    /// And after them.
    pub fn footer(&self) -> Vec<u8> {
        let mut bytes = if self.features.is_some() { features::FOOTER.into() } else { Vec::new() };
        self.encoding.end_file(&mut bytes);
        bytes
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, view: &View, pair: [Option<Record>; 2]) -> Result<(), Message> {
        if pair[0].or(pair[1]).is_some_and(|first| first.change() != 0) {
            return self.write_deletion(out, view, pair);
        } else if self.is_message {
            return self.write_message(out, view, pair);
        } else if self.features.is_some() {
            out.push(FEATURE_SEPARATOR);
            return self.write_body(out, view, pair);
        }
        if let Some(key) = &self.key {
            write_key(out, key, &view.scope(pair))?;
        }
        self.write_fields(out, view, pair)
    }

    #[cold]
    fn write_deletion(&self, out: &mut Vec<u8>, view: &View, pair: [Option<Record>; 2]) -> Result<(), Message> {
        let Some(key) = &self.key else {
            out.extend(DELETION);
            return self.write_fields(out, view, pair);
        };
        let scope = view.scope(pair);
        let value = key.eval(&scope);
        if value.value().is_null() {
            let why = " is null for a deletion, which has only its own key; name that with ";
            return Err(message!(Setting::OutputKey, why, Setting::LatestBy));
        } else if !self.is_message {
            out.extend(DELETION);
            return write_key(out, key, &scope);
        }
        let start = message::start(out, value.value());
        message::end(out, start, false);
        Ok(())
    }

    #[inline(never)]
    fn write_message(&self, out: &mut Vec<u8>, view: &View, pair: [Option<Record>; 2]) -> Result<(), Message> {
        let scope = view.scope(pair);
        let key = self.key.as_ref().map_or(Datum::NULL, |key| key.eval(&scope));
        let start = message::start(out, key.value());
        self.write_body(out, view, pair).map(|()| message::end(out, start, self.encoding != Encoding::Bson))
    }

    /// The row, or its feature.
    #[inline(never)]
    fn write_body(&self, out: &mut Vec<u8>, view: &View, pair: [Option<Record>; 2]) -> Result<(), Message> {
        let start = out.len();
        self.write_fields(out, view, pair)?;
        self.features.as_ref().map_or(Ok(()), |features| features.wrap(out, start, self.alone, &view.scope(pair)))
    }

    /// What [`Self::write`] has made, less any key or frame.
    pub fn unframed<'b>(&self, written: &'b [u8]) -> &'b [u8] {
        match written.first_chunk() {
            _ if self.is_message => messages(written).next().map_or(&[], |message| message.1),
            _ if self.features.is_some() => written.get(1..).unwrap_or_default(),
            Some(&length) if self.key.is_some() => {
                written.get(u32::from_le_bytes(length) as usize..).unwrap_or_default()
            }
            _ => written,
        }
    }

    /// The row alone, with no key or frame.
    #[inline(always)]
    pub fn write_fields(&self, out: &mut Vec<u8>, view: &View, pair: [Option<Record>; 2]) -> Result<(), Message> {
        let (start, slots) = (out.len(), view.slots(pair));
        if !self.alone {
            self.encoding.start_row(out);
        }
        for piece in &self.pieces {
            match piece {
                Piece::Slot { side, index } => out.extend_from_slice(slots[*side].value(*index).data),
                Piece::Computed(fragment) => self.compute(out, fragment, view, pair)?,
            }
        }
        if !self.alone {
            self.encoding.end_row(out, start);
        }
        Ok(())
    }

    #[inline(never)]
    fn compute(
        &self,
        out: &mut Vec<u8>,
        fragment: &Fragment,
        view: &View,
        pair: [Option<Record>; 2],
    ) -> Result<(), Message> {
        self.encoding.fragment(out, fragment, &view.scope(pair), None)
    }
}
