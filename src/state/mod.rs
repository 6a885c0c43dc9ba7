//! What operators remember: records in the order they came, and indexes over them.
//!
//! Only the records are state. An index is worked out from them, and rebuilt whenever they are swept.
//! Operators keep all that grows in a [`Store`], a [`Sorted`], a [`Keyed`] or [`Panes`], since those can go to a
//! [`Disk`] and into a [`snapshot`]. What grows inside one of their values is a [`Collection`].

mod chains;
mod cold_entries;
mod counts;
mod disk;
mod disk_map;
mod grid;
mod hashing;
mod index;
mod keyed;
mod large;
mod panes;
mod queue;
pub mod snapshot;
mod sorted;
mod spillable;
mod store;

use chains::Chains;
pub use counts::Counts;
pub use disk::{Disk, Growth, Spill};
pub use grid::Grid;
pub use hashing::mix_column;
pub use index::{Index, Layout, Query, Scratch, Structure};
pub use keyed::Keyed;
pub use large::LargeRecords;
pub use panes::Panes;
pub use queue::Queue;
pub use sorted::Sorted;
pub use spillable::{Collection, Spillable};
pub use store::{Store, Stored};

/// Has a list that has grown large take much more room at once. Growing is copying into new pages, while room that is
/// never used costs only addresses.
#[inline(always)]
fn make_room<T>(list: &mut Vec<T>, count: usize) {
    const LARGE_BYTES: std::ops::Range<usize> = 500 << 10..32 << 20;
    if list.capacity() - list.len() < count && LARGE_BYTES.contains(&size_of_val(&list[..])) {
        list.reserve(2 * LARGE_BYTES.end / size_of::<T>());
    }
}
