//! What the values of a map must be able to do, and the collections that can grow inside one.

use super::Disk;
use super::snapshot::{self, Reader, Writer};
use crate::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A collection past this size is large.
pub(super) const LARGE_BYTES: usize = 16 << 10;

/// A collection inside a value. A small one is serialised with that value. A large one goes to disk by itself, and is
/// serialised as null: in a checkpoint, its content follows the value's entry.
pub trait Collection {
    fn is_large(&self) -> bool;
    /// Whether it was deserialised from null, and has yet to be restored.
    fn awaits_content(&self) -> bool;
    fn spill_content(&mut self, disk: &Disk);
    fn snapshot_content(&self, out: &mut Writer) -> Result<()>;
    fn restore_content(&mut self, input: &mut Reader) -> Result<()>;
}

/// A value that can go to disk, and into a checkpoint.
pub trait Spillable: Serialize + DeserializeOwned {
    /// Roughly what it holds outside itself. It must be quick.
    fn heap_bytes(&self) -> usize {
        0
    }

    /// Appends it as a checkpoint's entry holds it.
    fn write_entry(&self, out: &mut Vec<u8>) -> Result<()> {
        snapshot::encode(self, out)
    }

    fn read_entry(bytes: &[u8]) -> Result<Self> {
        snapshot::decode(bytes)
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        std::iter::empty()
    }

    /// In the same order.
    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        std::iter::empty()
    }

    /// Moves its large collections to disk, and returns whether it has any. If so, it stays in memory itself, since it
    /// would come back whole at its next change.
    fn spill_collections(&mut self, disk: &Disk) -> bool {
        self.collections_mut().filter(|it| it.is_large()).map(|it| it.spill_content(disk)).count() > 0
    }
}

/// Writes what the entry of a value has left out.
pub(super) fn snapshot_collections(value: &impl Spillable, out: &mut Writer) -> Result<()> {
    value.collections().filter(|it| it.is_large()).try_for_each(|it| it.snapshot_content(out))
}

/// Completes a value whose entry has just been read. Returns whether that had left anything out.
pub(super) fn restore_collections(value: &mut impl Spillable, input: &mut Reader) -> Result<bool> {
    let mut awaiting = value.collections_mut().filter(|it| it.awaits_content());
    awaiting.try_fold(false, |_, it| it.restore_content(input).map(|()| true))
}

impl Spillable for () {}
impl Spillable for u64 {}
impl Spillable for i64 {}
impl Spillable for Option<u64> {}
impl Spillable for (i64, u64, usize) {}
impl Spillable for (usize, usize) {}

impl Spillable for Vec<u8> {
    fn heap_bytes(&self) -> usize {
        self.capacity()
    }

    fn write_entry(&self, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(self);
        Ok(())
    }

    fn read_entry(bytes: &[u8]) -> Result<Self> {
        Ok(bytes.into())
    }
}

pub(super) fn encode(disk: &Disk, value: &impl Serialize) -> Vec<u8> {
    disk.attempt(postcard::to_stdvec(value)).unwrap_or_default()
}

pub(super) fn decode<T: DeserializeOwned>(disk: &Disk, bytes: &[u8]) -> Option<T> {
    disk.attempt(postcard::from_bytes(bytes))
}
