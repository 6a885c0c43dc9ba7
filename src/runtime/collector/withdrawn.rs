//! Turns changes into a sink's upserts and deletions. A sink with no key gets only the new rows.

use crate::document::pack;
use crate::document::record::WITHDRAWAL;
use crate::error::Result;
use crate::operator::{Pair, Pairs, change_of};
use crate::render::{RowShape, View};
use crate::runtime::sink::Sink;
use foldhash::HashMap;

/// The rows that the present change has withdrawn. Each is deleted only if no row of that change replaces it.
#[derive(Default)]
pub struct Withdrawn {
    sequence: u64,
    rows: Vec<Pairs>,
    /// By packed key, its place there.
    places: HashMap<Vec<u8>, usize>,
}

impl Withdrawn {
    pub fn write(&mut self, sink: &mut Sink, (row, view): (&RowShape, &View), pair: Pair) -> Result<()> {
        let (change, sequence) = change_of(pair);
        let Some(key) = &row.key else {
            return if change == 0 || row.has_key_columns { sink.write(view, pair) } else { Ok(()) };
        };
        if std::mem::replace(&mut self.sequence, sequence) != sequence {
            self.delete_all(sink, view)?;
        }
        let (scope, mut packed) = (view.scope(pair), Vec::new());
        let key = key.eval(&scope);
        pack(&mut packed, b"", key.value());
        self.places.remove(&packed).inspect(|&place| self.rows[place].0.clear());
        if change & WITHDRAWAL == 0 {
            return sink.write(view, pair);
        }
        // Nothing was written under no key.
        if !key.value().is_null() {
            self.places.insert(packed, self.rows.len());
            self.rows.push_mut(Pairs::default()).push(pair);
        }
        Ok(())
    }

    pub fn delete_all(&mut self, sink: &mut Sink, view: &View) -> Result<()> {
        self.places.clear();
        self.rows.drain(..).try_for_each(|row| Pairs::read(&row.0).try_for_each(|pair| sink.write(view, pair)))
    }
}
