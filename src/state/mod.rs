//! What operators remember: records in the order they came, and indexes over them.
//!
//! Only the records are state. An index is worked out from them, and rebuilt whenever they are swept.
//! Operators keep all that grows in a [`Store`], a [`Sorted`] or a [`Keyed`], since those can go to a [`Disk`] and
//! onto a [`Tape`].

mod boxes;
mod cells;
mod chains;
mod disk;
mod disk_map;
pub mod format_1;
mod grid;
mod index;
mod keyed;
mod patterns;
mod sorted;
mod store;
mod tape;

use chains::Chains;
pub use disk::{Disk, Spill};
pub use grid::Grid;
pub use index::{Index, Layout, Query, Structure};
pub use keyed::Keyed;
pub use sorted::{Sorted, Spillable};
pub use store::Store;
pub(crate) use tape::keep;
pub use tape::{Tape, VERSION};

/// One hash that one of a group of probes asks for.
#[derive(Debug, Clone, Copy)]
struct Lookup {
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
