//! What operators remember: records in the order they came, and indexes over them.
//!
//! Only the records are state. An index is worked out from them, and rebuilt whenever they are swept.

mod boxes;
mod cells;
mod chains;
mod grid;
mod index;
mod patterns;
mod store;

pub use chains::Chains;
pub use index::{Index, Layout, Query, Structure};
pub use store::Store;

/// One hash that one of a group of probes asks for.
#[derive(Debug, Clone, Copy)]
pub struct Lookup {
    probe: u32,
    hash: u32,
    /// Where it has got to.
    cursor: u32,
}

/// What a probe does after showing a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Next,
    /// Take it out of the index, and go on.
    Remove,
    Stop,
}
