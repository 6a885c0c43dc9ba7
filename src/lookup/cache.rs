//! A bounded cache of hits and misses, in two generations: when the young fills, the old is dropped whole.

use super::{Ask, Found};
use crate::document::equality::mix;
use foldhash::HashMap;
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
    entries: HashMap<Key, (Found, Instant)>,
    bytes: usize,
    hits: u64,
    offers: u64,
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
        self.young.bytes + self.old.bytes
    }

    /// What was found, and when it was asked for.
    #[inline]
    pub fn get(&mut self, key: Key) -> Option<(Found, Instant)> {
        if let Some(entry) = self.young.entries.get(&key) {
            self.young.hits += 1;
            return Some(entry.clone());
        }
        let (found, fetched) = self.old.entries.remove(&key)?;
        self.old.bytes -= found.len() + ENTRY_BYTES;
        self.young.hits += 1;
        self.insert(key, found.clone(), fetched);
        Some((found, fetched))
    }

    #[inline]
    pub fn offer(&mut self, key: Key, found: Found, fetched: Instant) {
        self.young.offers += 1;
        // Mixed with the key, so that a stream with a period cannot keep one out for ever.
        let is_drawn = mix(key.0, self.young.offers).is_multiple_of(THRIFT);
        if !self.is_thrifty || is_drawn {
            self.insert(key, found, fetched);
        }
    }

    #[inline]
    fn insert(&mut self, key: Key, found: Found, fetched: Instant) {
        let bytes = found.len() + ENTRY_BYTES;
        if 2 * bytes > self.capacity_bytes {
            return;
        }
        if 2 * (self.young.bytes + bytes) > self.capacity_bytes {
            self.is_thrifty = THRIFT * self.young.hits < self.young.offers;
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.entries.clear();
            (self.young.bytes, self.young.hits, self.young.offers) = (0, 0, 0);
        }
        self.young.bytes += bytes;
        if let Some((stale, _)) = self.young.entries.insert(key, (found, fetched)) {
            self.young.bytes -= stale.len() + ENTRY_BYTES;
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
            assert!(cache.memory_bytes() <= 200 * ENTRY_BYTES);
            is_hit
        };
        assert!(!(1..10_000).any(&mut is_hit));
        let hits = (10_000..11_000).filter(|&number| !is_hit(number) && is_hit(0)).count();
        assert!(hits > 800, "{hits}");
    }
}
