//! A job's rows as Arrow's record batches.

use super::delivery::{Background, Delivery, Receipt};
use super::execute::Execution;
use super::handle::Handle;
use crate::connect::batched::{Backlog, Workers};
use crate::error::{Error, Result};
use crate::render::arrow::Columns;
use crate::runtime::Run;
use crate::state::Disk;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use std::task::Poll;
use std::time::{Duration, Instant};

/// How often rows that wait are looked at, while no more come.
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

/// The rows of a running job in Arrow's record batches, from [`Job::batches`](crate::Job::batches).
///
/// All have one schema. Its types are the plan's, where that knows them, and otherwise come from the rows. So a finite
/// job's rows may wait for its end, on disk once they are many, and then every value fits. A live job, or one with
/// checkpoints, takes its types from its first rows, and fails at a value that does not fit them.
///
/// If the job fails or is stopped, the last item is the error. Dropping the iterator stops the job, as with
/// [`Rows`](crate::Rows).
///
/// ```
/// use docjoin::arrow_schema::DataType;
/// use docjoin::{Input, JobBuilder};
///
/// let visitors = Input::path("samples/visitors.ndjson");
/// let mut batches = JobBuilder::filter(visitors).select("Id, Profile.Age").build()?.batches()?;
///
/// assert_eq!(batches.schema()?.field(1).data_type(), &DataType::Int64);
/// let (handle, mut rows) = (batches.handle(), 0);
/// for batch in batches {
///     rows += batch?.num_rows() as u64;
/// }
/// assert_eq!(rows, handle.stats().rows);
/// # Ok::<(), docjoin::Error>(())
/// ```
#[must_use = "dropping the batches stops the job"]
pub struct Batches {
    /// The job waits for this until the caller has had all the rows before. It is dropped before the job is.
    receipt: Option<Receipt>,
    job: Background,
    backlog: Backlog,
    /// Whether rows leave as they come.
    is_live: bool,
    /// Present once the types are final.
    columns: Option<Columns>,
    workers: Workers<RecordBatch>,
    /// Present once the job has ended.
    outcome: Option<Result<()>>,
    /// Whether the last item has been given.
    is_spent: bool,
}

impl Batches {
    pub(super) fn start(mut execution: Execution) -> Result<Self> {
        let (step, dataflow) = (execution.pack_rows(), &execution.spec.dataflow);
        // If this fails, so does the job, and that tells why.
        let run = Run::prepare(dataflow).ok();
        let types = run.as_ref().zip(step).map(|(run, step)| run.row_types(step)).unwrap_or_default();
        let (is_live, workers) = (run.is_some_and(|run| run.is_live()), Workers::new(dataflow.tuning.threads));
        let mut backlog = Backlog::new(types, Backlog::BATCH_BYTES, Disk::usual_folder());
        let (columns, job) =
            (backlog.has_fixed_types().then(|| backlog.fix_types(false)), Background::start(execution)?);
        Ok(Self { receipt: None, job, backlog, is_live, columns, workers, outcome: None, is_spent: false })
    }

    /// For a job whose live inputs are known to end. Its types then wait for all the rows, as a finite job's do.
    #[cfg(feature = "python")]
    pub(crate) fn expect_end(&mut self) {
        self.is_live = false;
    }

    /// A handle that stops the job and reads its counts.
    pub fn handle(&self) -> Handle {
        self.job.handle.clone()
    }

    /// The schema of all the batches. It waits for as many rows as decide that.
    pub fn schema(&mut self) -> Result<SchemaRef> {
        loop {
            if let Poll::Ready(schema) = self.schema_within(Duration::MAX) {
                return schema;
            }
        }
    }

    /// [`Self::schema`], or `Pending` after about this long.
    pub fn schema_within(&mut self, timeout: Duration) -> Poll<Result<SchemaRef>> {
        let started = Instant::now();
        loop {
            match (&self.columns, &self.outcome) {
                (Some(columns), _) => return Poll::Ready(Ok(columns.schema.clone())),
                (None, Some(Err(error))) => return Poll::Ready(Err(error.clone())),
                _ => self.advance(timeout.saturating_sub(started.elapsed())),
            }
            if self.columns.is_none() && self.outcome.is_none() && started.elapsed() >= timeout {
                return Poll::Pending;
            }
        }
    }

    /// The next item, or `Pending` after about this long.
    pub fn next_within(&mut self, timeout: Duration) -> Poll<Option<Result<RecordBatch>>> {
        let started = Instant::now();
        while !self.is_spent {
            match self.next_batch() {
                Ok(Some(batch)) => return Poll::Ready(Some(Ok(batch))),
                Err(error) => self.fail(error),
                Ok(None) if let Some(outcome) = &self.outcome => {
                    self.is_spent = true;
                    return Poll::Ready(outcome.clone().err().map(Err));
                }
                Ok(None) => {
                    self.advance(timeout.saturating_sub(started.elapsed()));
                    if self.outcome.is_none() && self.receipt.is_none() && started.elapsed() >= timeout {
                        return Poll::Pending;
                    }
                }
            }
        }
        Poll::Ready(None)
    }

    /// Keeps the workers busy, and gives a batch unless more rows should be fetched first.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(columns) = &self.columns else { return Ok(None) };
        while !self.workers.is_full()
            && let Some(piece) = self.backlog.take(columns.batch_rows())?
        {
            let columns = columns.clone();
            self.workers.start(move || piece.into_batch(&columns))?;
        }
        let is_awaited = self.is_live || self.receipt.is_some() || self.outcome.is_some();
        if is_awaited || self.workers.is_full() || self.workers.has_result() { self.workers.next() } else { Ok(None) }
    }

    /// Takes one delivery from the job, if that comes in time. The caller has had every batch that was ready.
    fn advance(&mut self, timeout: Duration) {
        self.receipt.take().into_iter().for_each(Receipt::confirm);
        let is_idle = self.backlog.is_empty() && self.workers.is_idle();
        let taken = match self.job.receive(if is_idle { timeout } else { timeout.min(LOOK_INTERVAL) }) {
            Poll::Ready(Some(Delivery::Bytes(rows))) => self.backlog.add(&rows),
            Poll::Ready(Some(Delivery::Settle(receipt))) => {
                self.receipt = Some(receipt);
                Ok(())
            }
            Poll::Ready(None) => self.job.finish().map(|_| self.outcome = Some(Ok(()))),
            Poll::Pending => Ok(()),
        };
        if let Err(error) = taken.and_then(|()| self.release()) {
            self.fail(error);
        }
    }

    /// Lets the rows so far leave, if it is time for that.
    fn release(&mut self) -> Result<()> {
        let is_due = self.receipt.is_some() || (self.is_live && self.backlog.is_due());
        if self.outcome.is_none() && (!is_due || self.backlog.is_empty()) {
            return Ok(());
        }
        let more_may_come = self.outcome.is_none() && !self.receipt.as_ref().is_some_and(|receipt| receipt.is_last);
        self.columns.get_or_insert_with(|| self.backlog.fix_types(more_may_come));
        self.backlog.cut()
    }

    /// Ends the job, and drops the rows that have not left.
    fn fail(&mut self, error: Error) {
        self.receipt = None;
        self.job.abandon();
        self.backlog = Backlog::new(Default::default(), Backlog::BATCH_BYTES, Default::default());
        (self.workers, self.outcome) = (Workers::new(1), Some(Err(error)));
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Poll::Ready(item) = self.next_within(Duration::MAX) {
                return item;
            }
        }
    }
}

impl std::iter::FusedIterator for Batches {}

impl std::fmt::Debug for Batches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batches").field("handle", &self.job.handle).finish_non_exhaustive()
    }
}
