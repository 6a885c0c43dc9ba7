//! A batch, cut into rows enough for one block, which any thread can pack.

use super::pack::{Column, Within};
use super::size;
use crate::document::{Builder, Want, append};
use crate::format::packed;
use arrow_array::{Array, RecordBatch};
use arrow_schema::Field;
use std::ops::Range;
use std::sync::Arc;

/// A packed value's length has 32 bits.
const MAX_ROW_BYTES: usize = 1 << 30;

/// What all the rows of one file have.
pub struct Layout {
    pub want: Want,
    /// Members that follow the columns.
    pub constants: Vec<u8>,
    pub block_bytes: usize,
}

pub struct Rows {
    layout: Arc<Layout>,
    batch: Arc<RecordBatch>,
    /// Within the batch.
    range: Range<usize>,
    /// How many rows of the file come before the batch.
    batch_start: u64,
    size_bytes: usize,
}

fn columns(batch: &RecordBatch) -> impl Iterator<Item = (&Field, &dyn Array)> {
    batch.schema_ref().fields().iter().map(|field| &**field).zip(batch.columns().iter().map(|array| &**array))
}

impl Rows {
    /// Cuts at the same rows, whichever of them are then skipped.
    pub fn cut(layout: &Arc<Layout>, batch: RecordBatch, batch_start: u64) -> Result<Vec<Self>, String> {
        let (batch, mut all, mut start) = (Arc::new(batch), Vec::new(), 0);
        let members = size::members(columns(&batch), &layout.want);
        let size = |rows: Range<usize>| (packed::ROW_BYTES + layout.constants.len()) * rows.len() + members(rows);
        let mut count = layout.block_bytes.div_ceil(256);
        while start < batch.num_rows() {
            let range = start..batch.num_rows().min(start + count);
            let size_bytes = size(range.clone());
            if size_bytes > layout.block_bytes && range.len() > 1 {
                count = range.len() / 2;
                continue;
            } else if size_bytes > MAX_ROW_BYTES {
                return Err(format!("row {} is larger than the limit of 1 GiB", batch_start + start as u64 + 1));
            } else if size_bytes < layout.block_bytes / 4 {
                count = 2 * range.len();
            }
            start = range.end;
            all.push(Self { layout: layout.clone(), batch: batch.clone(), range, batch_start, size_bytes });
        }
        Ok(all)
    }

    /// Which of the file's rows they are, from 0.
    pub fn numbers(&self) -> Range<u64> {
        self.batch_start + self.range.start as u64..self.batch_start + self.range.end as u64
    }

    /// Without those among the file's first `count`, if that leaves any.
    pub fn after(mut self, count: u64) -> Option<Self> {
        let skipped = Some(count.saturating_sub(self.numbers().start)).filter(|_| count < self.numbers().end)?;
        self.range.start += skipped as usize;
        Some(self)
    }

    pub fn pack(&self) -> Vec<u8> {
        let Layout { want, constants, .. } = &*self.layout;
        let members = Column::wanted(columns(&self.batch), Within { want, is_coordinates: false });
        let mut out = Builder::default();
        out.bytes.reserve(self.size_bytes + self.size_bytes / 4);
        for row in self.range.clone() {
            packed::open_row(&mut out, self.batch_start + row as u64 + 1);
            members.iter().for_each(|member| member.pack(row, &mut out.bytes));
            append(&mut out.bytes, constants);
            out.close();
        }
        out.bytes
    }
}
