//! Arrow's schemas and batches, as Python's code holds them on their way to a consumer.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use pyo3::prelude::*;

#[pyclass(frozen, module = "docjoin._native")]
pub struct Schema(pub SchemaRef);

#[pyclass(frozen, module = "docjoin._native")]
pub struct Batch(pub RecordBatch);
