//! What operators remember: records in the order they came, and indexes over them.
//!
//! Only the records are state. An index is worked out from them, and rebuilt whenever they are swept.

mod boxes;
mod chains;
mod grid;
mod index;
mod patterns;
mod store;

pub use index::{Index, Layout, Query, Structure};
pub use store::Store;

/// What a probe does after showing a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Next,
    /// Take it out of the index, and go on.
    Remove,
    Stop,
}
