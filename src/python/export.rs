//! A job's batches as a stream of Arrow's C interface, which a consumer may read and release on any thread.

use super::arrow::{Batch, Schema};
use super::job::Job;
use crate::observe::printable;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many consumers' threads are in Python.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);

/// Keeps consumers' threads out of Python from now on, and tells whether all have left. Python would end one that it
/// met while it exits, which hangs or aborts the process.
#[pyfunction]
pub fn shut_out_consumers() -> bool {
    IS_EXITING.store(true, SeqCst);
    ATTACHED.load(SeqCst) == 0
}

fn attach<R>(call: impl FnOnce(Python) -> R) -> Option<R> {
    ATTACHED.fetch_add(1, SeqCst);
    let outcome = if IS_EXITING.load(SeqCst) { None } else { Python::try_attach(call) };
    ATTACHED.fetch_sub(1, SeqCst);
    outcome
}

struct Callbacks {
    next_batch: Py<PyAny>,
    on_error: Py<PyAny>,
}

impl Callbacks {
    /// The interface has only text for an error.
    fn take(&self, py: Python) -> Result<Option<RecordBatch>, String> {
        let batch = self.next_batch.call0(py).and_then(|batch| Ok(batch.extract::<Option<Py<Batch>>>(py)?));
        batch.map(|batch| batch.map(|batch| batch.get().0.clone())).map_err(|error| {
            let text = error.to_string();
            self.on_error.call1(py, (error.into_value(py),)).map_or_else(|later| later.to_string(), |_| text)
        })
    }
}

struct Stream {
    job: Py<Job>,
    /// They hold the result, which stops the job when it is collected. So they are dropped with the GIL.
    callbacks: Option<Callbacks>,
    is_read: bool,
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let callbacks = self.callbacks.as_ref()?;
        self.is_read = true;
        let taken = attach(|py| callbacks.take(py)).unwrap_or_else(|| Err("Python is exiting".into()));
        // The text must have no zero byte.
        taken.map_err(|why| ArrowError::ExternalError(printable(&why).into())).transpose()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A consumer may ask for a stream only to see its schema, and then for another.
        if self.is_read {
            self.job.get().close();
        }
        attach(|_| drop(self.callbacks.take()));
    }
}

/// `next_batch` gives a batch each time that it is called, and `None` at the end. `on_error` is given what that raises.
#[pyfunction]
pub fn arrow_stream<'py>(
    job: Py<Job>,
    schema: &Bound<'py, Schema>,
    next_batch: Py<PyAny>,
    on_error: Py<PyAny>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let stream = Stream { job, callbacks: Some(Callbacks { next_batch, on_error }), is_read: false };
    let reader = RecordBatchIterator::new(stream, schema.get().0.clone());
    PyCapsule::new_with_value(schema.py(), FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
}
