//! Packed rows as Arrow's record batches.
//!
//! [`Types`] start as what the plan knows, and widen to hold each row that they are shown. They then give the
//! [`Columns`] that rows are built into. A value that its column cannot hold exactly is an error.

mod column;
mod fields;
mod kept;
mod misfit;
mod names;
mod numbers;
mod scalars;
mod shape;
mod wkb;

pub use fields::leaves;
pub use numbers::Numbers;
pub use shape::{Object, Shape};

use crate::document::{Kind, Members, Value, pack};
use crate::error::{Error, ErrorKind, Result, bail};
use arrow_array::{RecordBatch, RecordBatchOptions, make_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use column::Column;
use shape::{MAX_COLUMNS, Survey};
use std::sync::Arc;

/// The column of a row that is no object.
pub const VALUE: &str = "value";
/// A batch has at most about this many cells, since a null takes as much room as a value.
const BATCH_CELLS: usize = 4 << 20;

/// What is known so far of an output's columns.
#[derive(Debug, Clone, Default)]
pub struct Types {
    row: Object,
    survey: Survey,
}

/// The members of a row. `holder` keeps those of one that is no object.
#[inline(always)]
fn members<'a>(row: Value<'a>, holder: &'a mut Vec<u8>) -> Members<'a> {
    if row.is_object() {
        return row.members();
    }
    pack(holder, VALUE.as_bytes(), row);
    Members(holder)
}

impl Types {
    /// With `wraps_lone_items`, a value in a column of lists is a list of one, as a lone XML child is.
    pub fn new(row: Object, wraps_lone_items: bool) -> Self {
        Self { row, survey: Survey { wraps_lone_items, ..Survey::default() } }
    }

    /// Whether no row can change them.
    pub fn are_fixed(&self) -> bool {
        self.row.is_fixed()
    }

    /// Starts from the columns that earlier rows were written with.
    pub fn go_on_from(&mut self, schema: &Schema) {
        self.row.go_on_from(schema.fields());
    }

    #[inline]
    pub fn observe(&mut self, row: Value) -> Result<()> {
        if self.row.observe(members(row, &mut Vec::new()), &mut self.survey, 0).is_none() {
            bail!(Output: "the rows have more than {MAX_COLUMNS} different fields, which is the limit on columns; ",
                "select those that you need, or put each row in one column, as in '. AS document'");
        }
        Ok(())
    }

    /// A column that has had only nulls has no type. Where `more_may_come`, it is taken for text.
    pub fn columns(&self, more_may_come: bool) -> Columns {
        let untyped = if more_may_come { DataType::Utf8 } else { DataType::Null };
        let schema = Arc::new(Schema::new(self.row.fields(&untyped)));
        Columns { schema, wraps_lone_items: self.survey.wraps_lone_items }
    }
}

/// Columns whose types are final.
#[derive(Debug, Clone)]
pub struct Columns {
    pub schema: SchemaRef,
    wraps_lone_items: bool,
}

impl Columns {
    /// The most rows that a batch should have.
    pub fn batch_rows(&self) -> usize {
        BATCH_CELLS.div_ceil(leaves(self.schema.fields()).len().max(1))
    }

    pub fn batch<'r>(&self, rows: impl Iterator<Item = Value<'r>>) -> Result<RecordBatch> {
        let whole = Field::new("", DataType::Struct(self.schema.fields().clone()), true);
        let (mut column, mut count) = (Column::new(&whole, self.wraps_lone_items), 0);
        for row in rows {
            let holder = &mut Vec::new();
            column.put(count, Value::new(Kind::Object, members(row, holder).0)).map_err(|misfit| misfit.error())?;
            count += 1;
        }
        let batch = column.finish(count).and_then(|data| {
            let (arrays, options) = (data.child_data().iter().cloned().map(make_array), RecordBatchOptions::new());
            RecordBatch::try_new_with_options(
                self.schema.clone(),
                arrays.collect(),
                &options.with_row_count(Some(count)),
            )
        });
        batch.map_err(|error| Error::of(ErrorKind::Output, error))
    }
}
