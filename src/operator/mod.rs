//! Operators: state machines that take records and watermarks, and give rows.
//!
//! They have no clock and no I/O, and start no threads. They hand independent pieces of work to the pool that they are
//! called from, and their rows are the same, in the same order, on a pool of any size.

pub mod changes;
pub mod filter;
pub mod join;
mod morsel;
mod plan;
mod rows;
#[cfg(test)]
pub mod samples;
mod shard;
pub mod window;

pub use plan::Operator;
#[cfg(test)]
pub use rows::Collected;
pub use rows::{Collector, Pair, Pairs, Rows, alone, change_of};
pub use shard::Shard;
