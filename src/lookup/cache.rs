//! A bounded cache of hits and misses that all threads share. It has two generations: when the young has filled, the
//! old is dropped whole.

use super::{Ask, Found};
use crate::document::equality::mix;
use dashmap::DashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;

pub(super) type Key = (u64, u64);

/// The map's slot and the allocation's header, roughly.
const ENTRY_BYTES: usize = 96;
/// After a generation with fewer hits than one in this many, only one offer in this many is kept. That costs keys
/// that never repeat little, and a key that does repeat still gets in.
const THRIFT: u64 = 16;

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
    entries: DashMap<Key, (Found, Instant), foldhash::fast::RandomState>,
    bytes: AtomicUsize,
    hits: AtomicU64,
    offers: AtomicU64,
    /// It has had no room for an entry.
    is_full: AtomicBool,
}

pub(super) struct Cache {
    young: Generation,
    old: Generation,
    capacity_bytes: usize,
    is_thrifty: bool,
}

impl Cache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { young: Generation::default(), old: Generation::default(), capacity_bytes, is_thrifty: false }
    }

    pub fn memory_bytes(&self) -> usize {
        self.young.bytes.load(Relaxed) + self.old.bytes.load(Relaxed)
    }

    /// What was found, and when it was asked for.
    #[inline]
    pub fn get(&self, key: Key) -> Option<(Found, Instant)> {
        let cached = |generation: &Generation| generation.entries.get(&key).map(|entry| entry.clone());
        let entry = cached(&self.young).or_else(|| cached(&self.old).inspect(|old| self.insert(key, old.clone())))?;
        self.young.hits.fetch_add(1, Relaxed);
        Some(entry)
    }

    #[inline]
    pub fn offer(&self, key: Key, found: Found, fetched: Instant) {
        // Mixed with the key, so that a stream with a period cannot keep one out for ever.
        let is_drawn = mix(key.0, self.young.offers.fetch_add(1, Relaxed)).is_multiple_of(THRIFT);
        if !self.is_thrifty || is_drawn {
            self.insert(key, (found, fetched));
        }
    }

    fn insert(&self, key: Key, entry: (Found, Instant)) {
        let (young, bytes) = (&self.young, entry.0.len() + ENTRY_BYTES);
        let grow = |held: usize| Some(held + bytes).filter(|sum| 2 * sum <= self.capacity_bytes);
        if young.bytes.fetch_update(Relaxed, Relaxed, grow).is_err() {
            young.is_full.fetch_or(2 * bytes <= self.capacity_bytes, Relaxed);
        } else if let Some((stale, _)) = young.entries.insert(key, entry) {
            young.bytes.fetch_sub(stale.len() + ENTRY_BYTES, Relaxed);
        }
    }

    /// Call it between batches. Once the young generation is full, it becomes the old.
    pub fn age(&mut self) {
        if *self.young.is_full.get_mut() {
            self.is_thrifty = THRIFT * *self.young.hits.get_mut() < *self.young.offers.get_mut();
            let entries = std::mem::replace(&mut self.old, std::mem::take(&mut self.young)).entries;
            entries.clear();
            self.young.entries = entries;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_repeats_gets_in_among_keys_that_never_do() {
        let mut cache = Cache::new(200 * ENTRY_BYTES);
        let mut is_hit = |number: u64| {
            let is_hit = cache.get((number, 0)).is_some();
            if !is_hit {
                cache.offer((number, 0), Found::default(), Instant::now());
            }
            cache.age();
            assert!(cache.memory_bytes() <= 200 * ENTRY_BYTES);
            is_hit
        };
        assert!(!(1..10_000).any(&mut is_hit));
        let hits = (10_000..11_000).filter(|&number| !is_hit(number) && is_hit(0)).count();
        assert!(hits > 800, "{hits}");
    }
}
