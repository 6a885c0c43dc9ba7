//! A bounded cache of hits and misses, in two generations: when the young fills, the old is dropped whole.

use super::{Ask, Found};
use foldhash::HashMap;
use std::time::Instant;

pub(super) type Key = (u64, u64);

/// The map's slot and the allocation's header, roughly.
const ENTRY_BYTES: usize = 96;

#[inline]
pub(super) fn key(ask: &Ask) -> Key {
    (
        ask.hash,
        if ask.value.is_null() {
            0
        } else {
            xxhash_rust::xxh3::xxh3_64_with_seed(ask.value.data, ask.value.kind as u64)
        },
    )
}

#[derive(Default)]
struct Generation {
    entries: HashMap<Key, (Found, Instant)>,
    bytes: usize,
}

pub(super) struct Cache {
    young: Generation,
    old: Generation,
    capacity_bytes: usize,
}

impl Cache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { young: Generation::default(), old: Generation::default(), capacity_bytes }
    }

    pub fn memory_bytes(&self) -> usize {
        self.young.bytes + self.old.bytes
    }

    /// What was found, and when it was asked for.
    #[inline]
    pub fn get(&mut self, key: Key) -> Option<(Found, Instant)> {
        if let Some(entry) = self.young.entries.get(&key) {
            return Some(entry.clone());
        }
        let (found, fetched) = self.old.entries.remove(&key)?;
        self.old.bytes -= found.len() + ENTRY_BYTES;
        self.insert(key, found.clone(), fetched);
        Some((found, fetched))
    }

    #[inline]
    pub fn insert(&mut self, key: Key, found: Found, fetched: Instant) {
        let bytes = found.len() + ENTRY_BYTES;
        if 2 * bytes > self.capacity_bytes {
            return;
        }
        if 2 * (self.young.bytes + bytes) > self.capacity_bytes {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.entries.clear();
            self.young.bytes = 0;
        }
        self.young.bytes += bytes;
        if let Some((stale, _)) = self.young.entries.insert(key, (found, fetched)) {
            self.young.bytes -= stale.len() + ENTRY_BYTES;
        }
    }
}
