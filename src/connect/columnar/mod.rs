//! Parquet and Arrow as inputs: their record batches, cut into the rows of blocks.

#[cfg(not(feature = "arrow"))]
mod absent;
#[cfg(feature = "arrow")]
mod batches;
#[cfg(feature = "arrow")]
mod ipc;
#[cfg(feature = "arrow")]
mod parquet;
#[cfg(feature = "arrow")]
mod parquet_types;
pub(super) mod partitions;
#[cfg(feature = "arrow")]
mod projection;
#[cfg(feature = "arrow")]
mod reader;
#[cfg(feature = "arrow")]
mod region;

#[cfg(not(feature = "arrow"))]
pub use absent::Columnar;
#[cfg(feature = "arrow")]
pub use reader::Columnar;
