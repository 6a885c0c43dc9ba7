//! Inputs, from what Python has.

use super::errors::InputError;
use super::pack::Packer;
use crate::api::Input;
use crate::connect;
use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_pyarrow::FromPyArrow;
use pyo3::prelude::*;
use std::path::PathBuf;

/// An input with no options yet. Its `name` stands in messages.
#[pyclass(frozen, module = "docjoin._native")]
pub struct Source {
    pub input: Input,
    /// It is read as a live input, but is known to end.
    pub ends: bool,
}

impl From<Input> for Source {
    fn from(input: Input) -> Self {
        Self { input, ends: false }
    }
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn paths(paths: Vec<PathBuf>) -> Self {
        Self::from(Input::paths(paths))
    }

    /// The whole content of a file.
    #[staticmethod]
    fn content(name: String, bytes: &[u8]) -> Self {
        Self::from(Input::of(connect::Input::bytes_in_memory(name, bytes.to_vec().into(), false)))
    }

    /// An Arrow stream that may never end.
    #[staticmethod]
    fn stream(name: String, stream: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self::from(Input::batches(name, RecordBatchStreamReader::from_pyarrow_bound(stream)?)))
    }

    /// All of a data frame's Arrow stream. The batches share the frame's memory.
    #[staticmethod]
    fn frame(name: String, frame: &Bound<PyAny>) -> PyResult<Self> {
        let (py, mut stream) = (frame.py(), RecordBatchStreamReader::from_pyarrow_bound(frame)?);
        let refuse = |error| InputError::new_err(format!("{name}: {error}"));
        let (schema, mut batches) = (stream.schema(), Vec::new());
        // pandas adds such a column for an index that has no name, as after a filter.
        let is_data = |column: &usize| !schema.field(*column).name().starts_with("__index_level_");
        let columns = Vec::from_iter((0..schema.fields().len()).filter(is_data));
        while let Some(batch) = py.detach(|| stream.next()) {
            py.check_signals()?;
            batches.push(batch.and_then(|batch| batch.project(&columns)).map_err(refuse)?);
        }
        let schema = schema.project(&columns).map_err(refuse)?;
        Ok(Self::from(Input::of(connect::Input::batches_in_memory(name, schema.into(), batches))))
    }
}

/// Gathers the documents of a list.
#[pyclass(module = "docjoin._native")]
pub struct Documents {
    name: String,
    packer: Packer,
    rows: Vec<u8>,
}

#[pymethods]
impl Documents {
    #[new]
    fn new(name: String) -> Self {
        Self { packer: Packer::new(&name), name, rows: Vec::new() }
    }

    fn add(&mut self, document: &Bound<PyAny>) -> PyResult<()> {
        self.packer.pack(document).map(|row| self.rows.extend_from_slice(row))
    }

    fn finish(&mut self) -> Source {
        let rows = std::mem::take(&mut self.rows).into();
        Source::from(Input::of(connect::Input::bytes_in_memory(self.name.clone(), rows, true)))
    }
}
