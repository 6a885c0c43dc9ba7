//! What the readers of Parquet and Arrow give.

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use parquet::errors::ParquetError;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A file's batches, in order. After an [`io::ErrorKind::WouldBlock`], it can be asked again.
pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch, Failure>> + Send>;

#[derive(Debug)]
pub(super) enum Failure {
    /// Its bytes could not be had.
    Io(io::Error),
    /// They are not what its format says, which costs only the rest of that file.
    Damage(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::Damage(if let ArrowError::ParquetError(why) = error { why } else { error.to_string() })
    }
}

impl From<ParquetError> for Failure {
    fn from(error: ParquetError) -> Self {
        Self::Damage(error.to_string())
    }
}

/// The libraries panic on some damaged files.
pub(super) fn decoding<T>(decode: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(Failure::Damage("its data is corrupt".into())))
}
