//! How far a job has got, and in which form its rows are taken.

use super::civil::Civil;
use crate::api::{Batches, Job, PackedRows};
use crate::error::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

/// How long one poll waits, and so how long Ctrl-C may.
const WAIT: Duration = Duration::from_millis(50);

pub enum Item {
    Rows(Vec<u8>, Arc<Option<Civil>>),
    Schema(SchemaRef),
    Batch(RecordBatch),
}

#[derive(Default)]
pub enum Stage {
    Ready(Box<Job>),
    Dicts {
        rows: PackedRows,
        civil: Arc<Option<Civil>>,
        /// The caller has asked for more since it was last given some, and so is done with them.
        is_caught_up: bool,
    },
    Arrow {
        batches: Box<Batches>,
        has_given_schema: bool,
    },
    #[default]
    Ended,
}

impl Stage {
    /// With `inputs_end`, Arrow's types are chosen from all the rows.
    pub fn start(&mut self, as_arrow: bool, inputs_end: bool) -> Result<()> {
        *self = match std::mem::take(self) {
            Self::Ready(job) if as_arrow => {
                let mut batches = Box::new(job.batches()?);
                if inputs_end {
                    batches.expect_end();
                }
                Self::Arrow { batches, has_given_schema: false }
            }
            Self::Ready(job) => {
                let rows = job.packed_rows()?;
                Self::Dicts { civil: Civil::in_columns(rows.planned.fields()).into(), rows, is_caught_up: true }
            }
            other => other,
        };
        Ok(())
    }

    pub fn poll(&mut self) -> Poll<Option<Result<Item>>> {
        match self {
            Self::Dicts { rows, civil, is_caught_up } => {
                let polled = rows.next_within(WAIT);
                *is_caught_up = polled.is_pending();
                polled.map_ok(|bytes| Item::Rows(bytes, civil.clone()))
            }
            Self::Arrow { batches, has_given_schema: true } => batches.next_within(WAIT).map_ok(Item::Batch),
            Self::Arrow { batches, has_given_schema } => batches.schema_within(WAIT).map(|schema| {
                *has_given_schema = true;
                Some(schema.map(Item::Schema))
            }),
            Self::Ready(_) | Self::Ended => Poll::Ready(None),
        }
    }

    /// Waits for a job that has been asked to stop. It may take a last checkpoint only if the caller has had all its rows.
    pub fn end(mut self) {
        while matches!(self, Self::Dicts { is_caught_up: true, .. }) && self.poll().is_pending() {}
    }
}
