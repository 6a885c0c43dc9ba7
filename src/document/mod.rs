//! The one model that every format is read into, and the one place that decides what a value means.
//!
//! Keys, patterns, conditions, sorts, aggregates, indexes and lookups all ask [`equality`] and [`order`]. What only
//! an input can tell, such as its zone or its decimal mark, is attached to the value as a [`Sense`] when it is scanned.

mod builder;
pub mod column;
pub mod equality;
pub mod exact;
pub mod geometry;
pub mod hasher;
pub mod number;
pub mod order;
pub mod place;
mod plain;
pub mod record;
pub mod separators;
mod shortcut;
mod spelt;
pub mod time;
pub mod units;
mod uuid;
mod value;
mod want;
pub mod wkb;

pub use builder::{Builder, Padded, append, append_start, close_object, may_repeat, pack, pack_opaque, pack_written};
pub use plain::bson_as_json;
pub use shortcut::{Reached, Shortcuts, ValueLocation, ValueLocations};
pub use spelt::{Sense, Spelt};
pub use uuid::parse_uuid;
pub use value::{Datum, HEAD_BYTES, Kind, Members, Value, local_name};
pub use want::Want;

/// The deepest nesting that a document may have.
pub const MAX_DEPTH: usize = 256;

/// The little-endian word at `at`; zero past the end.
#[inline(always)]
pub fn word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..at.wrapping_add(8)).and_then(<[u8]>::first_chunk).map_or(0, |chunk| u64::from_le_bytes(*chunk))
}

/// Slice equality without a call to `memcmp`, which costs more than comparing a short name or key.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        0 => true,
        length @ 1..4 => a[0] == b[0] && a[length / 2] == b[length / 2] && a[length - 1] == b[length - 1],
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

/// The numbers of the bits that are set, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = std::num::NonZero::new(bits)?.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(lowest)
    })
}
