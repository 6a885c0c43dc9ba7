//! Turns rows into bytes.
//!
//! Whatever depends on one document alone is rendered when that document is scanned, on any thread, into a
//! *fragment*. Writing a row is then copying its fragments, and a join stores nothing else of a document.

mod encoding;
mod table;

pub use encoding::{Encoding, Field, Fragment, Original};
pub use table::Table;

use crate::document::Members;
use crate::document::record::Record;
use crate::expr::Scope;

#[derive(Debug, Clone)]
pub enum Piece {
    /// A fragment in one side's slot.
    Slot { side: usize, index: usize },
    /// A field that needs both sides.
    Computed(Field),
}

#[derive(Debug, Clone)]
pub struct RowShape {
    pub encoding: Encoding,
    pub pieces: Vec<Piece>,
    /// The one piece is a whole row: a document alone.
    pub alone: bool,
    /// The slots of a side that is missing.
    pub absent: [Vec<u8>; 2],
    /// The fields' names.
    pub names: Vec<String>,
    pub scope: Scope<'static>,
}

impl RowShape {
    #[inline(always)]
    pub fn slots<'a>(&'a self, pair: [Option<Record<'a>>; 2]) -> [Members<'a>; 2] {
        let slots = |side: usize| pair[side].map_or(Members(&self.absent[side]), Record::slots);
        [slots(0), slots(1)]
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, slots: [Members; 2]) -> Result<(), String> {
        let start = out.len();
        if !self.alone {
            self.encoding.start_row(out);
        }
        for piece in &self.pieces {
            match piece {
                Piece::Slot { side, index } => out.extend_from_slice(slots[*side].value(*index).data),
                Piece::Computed(field) => self.encoding.field(out, field, &Scope { slots, ..self.scope }, None)?,
            }
        }
        if !self.alone {
            self.encoding.end_row(out, start);
        }
        Ok(())
    }
}
