//! Live inputs, which a Python thread sends to. The job's own threads never run Python's code.

use super::pack::Packer;
use super::source::Source;
use crate::api::Input;
use crate::connect::{self, Sender};
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_pyarrow::FromPyArrow;
use arrow_schema::Schema;
use pyo3::prelude::*;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{SyncSender, sync_channel};

/// Tells an input's end from a failure of its source, after which the job must not finish as if it had all.
#[derive(Clone, Default)]
struct Ending(Arc<AtomicBool>);

impl Ending {
    fn check(&self) -> io::Result<()> {
        if self.0.load(SeqCst) { Ok(()) } else { Err(io::Error::other("its source has failed")) }
    }
}

impl Read for Ending {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.check().map(|()| 0)
    }
}

enum Channel {
    Documents(Sender, Packer),
    Bytes(Sender),
    Batches(SyncSender<RecordBatch>),
    Closed,
}

#[pyclass(module = "docjoin._native")]
pub struct Feed {
    channel: Channel,
    ending: Ending,
}

impl Feed {
    fn of_bytes(name: String, packer: Option<Packer>, ends: bool) -> (Self, Source) {
        let ((sender, reader), ending) = (connect::channel(), Ending::default());
        let input = connect::Input::fed(name, reader.chain(ending.clone()), packer.is_some());
        let channel = match packer {
            Some(packer) => Channel::Documents(sender, packer),
            None => Channel::Bytes(sender),
        };
        (Self { channel, ending }, Source { input: Input::of(input), ends })
    }
}

/// Lets go of the GIL only to wait, since getting it back from a busy thread takes milliseconds.
fn send_bytes(py: Python, sender: &Sender, bytes: &[u8]) -> bool {
    if sender.is_full() { py.detach(|| sender.send_bytes(bytes)) } else { sender.send_bytes(bytes) }.is_ok()
}

#[pymethods]
impl Feed {
    #[staticmethod]
    fn documents(name: String, ends: bool) -> (Self, Source) {
        let packer = Packer::new(&name);
        Self::of_bytes(name, Some(packer), ends)
    }

    #[staticmethod]
    fn chunks(name: String) -> (Self, Source) {
        Self::of_bytes(name, None, false)
    }

    #[staticmethod]
    fn batches(name: String, schema: &Bound<PyAny>) -> PyResult<(Self, Source)> {
        let ((sender, sent), ending) = (sync_channel(1), Ending::default());
        let feed = Self { channel: Channel::Batches(sender), ending: ending.clone() };
        let failure = std::iter::once_with(move || ending.check().err()).flatten();
        let batches = sent.into_iter().map(Ok).chain(failure.map(|error| Err(error.into())));
        let batches = RecordBatchIterator::new(batches, Schema::from_pyarrow_bound(schema)?.into());
        Ok((feed, Input::batches(name, batches).into()))
    }

    /// Waits while the job is behind. Returns false once it reads no more.
    fn send(&mut self, item: &Bound<PyAny>) -> PyResult<bool> {
        Ok(match &mut self.channel {
            Channel::Documents(sender, packer) => send_bytes(item.py(), sender, packer.pack(item)?),
            Channel::Bytes(sender) => send_bytes(item.py(), sender, item.extract()?),
            Channel::Batches(sender) => {
                let batch = RecordBatch::from_pyarrow_bound(item)?;
                item.py().detach(|| sender.send(batch).is_ok())
            }
            Channel::Closed => false,
        })
    }

    /// Unless the input `is_whole`, the job fails once it has read what was sent.
    fn close(&mut self, is_whole: bool) {
        self.ending.0.store(is_whole, SeqCst);
        self.channel = Channel::Closed;
    }
}
