//! A job's rows as packed values, which become Python's objects with no text in between.

use super::delivery::{Background, Delivery};
use super::execute::Execution;
use crate::error::Result;
use crate::runtime::Run;
use arrow_schema::SchemaRef;
use std::task::{Poll, ready};
use std::time::Duration;

pub struct PackedRows {
    job: Background,
    /// The columns that the plan knows of.
    pub planned: SchemaRef,
}

impl PackedRows {
    pub(super) fn start(mut execution: Execution) -> Result<Self> {
        // If planning fails, so does the job, and that tells why.
        let step = execution.pack_rows();
        let types = step.and_then(|step| Some(Run::prepare(&execution.spec.dataflow).ok()?.row_types(step)));
        Ok(Self { job: Background::start(execution)?, planned: types.unwrap_or_default().columns(false).schema })
    }

    /// The next rows, each a nameless member, or `Pending` after about this long. The caller must be done with the
    /// earlier ones. If the job fails or is stopped, the last item is the error.
    pub fn next_within(&mut self, timeout: Duration) -> Poll<Option<Result<Vec<u8>>>> {
        match ready!(self.job.receive(timeout)) {
            Some(Delivery::Bytes(rows)) => Poll::Ready(Some(Ok(rows))),
            Some(Delivery::Settle(receipt)) => {
                receipt.confirm();
                Poll::Pending
            }
            None => Poll::Ready(self.job.finish().err().map(Err)),
        }
    }
}
