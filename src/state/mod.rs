//! What operators remember: records in the order they came, and indexes over them.
//!
//! Only the records are state. An index is worked out from them, and rebuilt whenever they are swept.
//! Operators keep all that grows in a [`Store`], a [`Sorted`], a [`Keyed`] or [`Panes`], since those can go to a
//! [`Disk`] and into a [`snapshot`]. What grows inside one of their values is a [`Collection`].

mod chains;
mod cold_entries;
mod disk;
mod disk_map;
mod grid;
mod index;
mod keyed;
mod panes;
mod queue;
pub mod snapshot;
mod sorted;
mod spillable;
mod store;

use chains::Chains;
pub use disk::{Disk, Growth, Spill};
pub use grid::Grid;
pub use index::{Index, Layout, Query, Scratch, Structure};
pub use keyed::Keyed;
pub use panes::Panes;
pub use queue::Queue;
pub use sorted::Sorted;
pub use spillable::{Collection, Spillable};
pub use store::{Store, Stored};
