//! A job, as the package's Python code drives it. No call waits for long, or holds the GIL while it does.

use super::arrow::{Batch, Schema};
use super::errors::{Error, exception};
use super::options::Options;
use super::source::Source;
use super::stage::{Item, Stage};
use super::unpack::Unpacker;
use super::wording::KEYWORDS;
use crate::api::{self, Handle};
use crate::connect::Location;
use crate::document::Members;
use crate::message::{Setting, message};
use crate::observe::Observer;
use crate::spec::InputSpec;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Poll;
use std::thread::{self, JoinHandle};

/// Passes on each message, with whether it is only a note.
struct Listener(Sender<(bool, String)>);

impl Observer for Listener {
    fn warning(&mut self, message: &str) {
        let _ = self.0.send((false, message.into()));
    }

    fn advice(&mut self, message: &str) {
        self.warning(message);
    }

    fn note(&mut self, message: &str) {
        let _ = self.0.send((true, message.into()));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyclass(frozen, module = "docjoin._native")]
pub struct Job {
    stage: Arc<Mutex<Stage>>,
    handle: Handle,
    messages: Mutex<Receiver<(bool, String)>>,
    is_closed: AtomicBool,
    /// The thread that waits for the job once it is closed, since that may be stuck in a call to a server.
    closer: OnceLock<Option<JoinHandle<()>>>,
    /// Whether any rows are for the caller, and not for a file or a server.
    #[pyo3(get)]
    has_rows: bool,
    /// Whether its inputs are known to end.
    #[pyo3(get)]
    ends: bool,
    saves_rejects: bool,
}

#[pymethods]
impl Job {
    #[new]
    fn new(py: Python, options: &Bound<Options>, sources: Vec<(String, Py<Source>)>) -> PyResult<Self> {
        let flags = options.try_borrow_mut()?.0.take().ok_or_else(|| Error::new_err("the options have been used"))?;
        let inputs = sources.iter().map(|(name, source)| (name.clone(), source.get().input.clone())).collect();
        let job = py.detach(|| api::Job::new(flags.spec(inputs)?)).map_err(exception)?;
        let ends = |input: &InputSpec| {
            let is_finite = |all: Vec<Location>| all.iter().all(|it| it.size_bytes().is_some());
            input.is_table
                || sources.iter().any(|(name, source)| source.get().ends && name.eq_ignore_ascii_case(&input.role))
                || (input.options.poll_us.is_none() && input.input.expand(input.options.follow).is_ok_and(is_finite))
        };
        let ((sender, messages), asked) = (mpsc::channel(), &job.spec().dataflow);
        let (mut listener, has_rows) = (Listener(sender), asked.outputs().any(|output| output.target.is_none()));
        job.notes().iter().for_each(|note| listener.advice(note));
        let (ends, saves_rejects, handle) = (asked.inputs.iter().all(ends), asked.rejects.is_some(), job.handle());
        let stage = Arc::new(Mutex::new(Stage::Ready(job.observed_by(listener).into())));
        Ok(Self {
            stage,
            handle,
            messages: Mutex::new(messages),
            is_closed: false.into(),
            closer: OnceLock::new(),
            has_rows,
            ends,
            saves_rejects,
        })
    }

    fn explain(&self, py: Python, as_sql: bool) -> PyResult<String> {
        py.detach(|| match std::mem::take(&mut *lock(&self.stage)) {
            Stage::Ready(job) => if as_sql { job.explain_sql() } else { job.explain() }.map_err(exception),
            _ => Err(Error::new_err("the job has been started")),
        })
    }

    fn start(&self, py: Python, as_arrow: bool) -> PyResult<()> {
        py.detach(|| lock(&self.stage).start(as_arrow, self.ends)).map_err(exception)
    }

    /// Waits a moment. Returns whether the next thing has come, and that: a list of dicts; a schema, and after it a
    /// batch; or `None` at the end. Once the job is closed, nothing comes.
    fn poll<'py>(&self, py: Python<'py>) -> PyResult<(bool, Option<Bound<'py, PyAny>>)> {
        let polled = py.detach(|| lock(&self.stage).poll());
        let (Poll::Ready(item), false) = (polled, self.is_closed()) else { return Ok((false, None)) };
        let object = item.transpose().map_err(exception)?.map(|item| match item {
            Item::Rows(bytes, civil) => {
                let mut unpacker = Unpacker::new(py);
                let rows = Members(&bytes).map(|(_, row)| unpacker.value(row, Option::as_ref(&civil)));
                rows.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
            }
            Item::Schema(schema) => Schema(schema).into_bound_py_any(py),
            Item::Batch(batch) => Batch(batch).into_bound_py_any(py),
        });
        Ok((true, object.transpose()?))
    }

    /// Each is whether it is a note, and its text.
    fn take_messages(&self) -> Vec<(bool, String)> {
        lock(&self.messages).try_iter().collect()
    }

    /// The warning that stands for the command's exit status 1.
    fn losses(&self) -> Option<String> {
        let losses = self.handle.stats().losses().filter(|_| !self.saves_rejects)?;
        Some(KEYWORDS.word(message!("{losses} were not saved; ", Setting::Rejects.with("FILE"), " keeps them")))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Unpacker::new(py).json(&self.handle.stats().to_json())
    }

    /// Stops the job, and returns at once.
    pub fn close(&self) {
        self.closer.get_or_init(|| {
            self.is_closed.store(true, SeqCst);
            self.handle.stop();
            let stage = self.stage.clone();
            thread::Builder::new().name("close".into()).spawn(move || std::mem::take(&mut *lock(&stage)).end()).ok()
        });
    }

    #[getter]
    fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// Whether it has been closed, and its threads have ended.
    #[getter]
    fn has_ended(&self) -> bool {
        self.closer.get().is_some_and(|closer| closer.as_ref().is_none_or(JoinHandle::is_finished))
    }
}
