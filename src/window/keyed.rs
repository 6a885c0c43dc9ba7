//! A map from a few values, in the order that they were first seen. Here null equals null.

use crate::document::equality::{self, Case, equal_whole, mix};
use crate::document::{Members, Value, pack, same_bytes};
use crate::state::{Chains, Visit};

#[derive(Debug, Clone)]
struct Entry<T> {
    hash: u64,
    /// Where its keys end. They start where the entry before ends.
    keys_end: usize,
    item: T,
}

#[derive(Debug, Clone)]
pub struct Keyed<T> {
    keys: Vec<u8>,
    entries: Vec<Entry<T>>,
    index: Chains,
    /// How many the last sweep kept.
    kept: usize,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self { keys: Vec::new(), entries: Vec::new(), index: Chains::default(), kept: 0 }
    }
}

#[inline(always)]
fn keys_of<'k, T>(keys: &'k [u8], entries: &[Entry<T>], number: usize) -> Members<'k> {
    Members(&keys[number.checked_sub(1).map_or(0, |before| entries[before].keys_end)..entries[number].keys_end])
}

impl<T> Keyed<T> {
    pub fn memory_bytes(&self) -> usize {
        self.keys.len() + size_of_val(&self.entries[..]) + self.index.memory_bytes()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The number of the entry for `keys`, which `new` makes if there is none.
    #[inline(always)]
    pub fn find(&mut self, keys: &[Value], case: Case, new: impl FnOnce() -> T) -> usize {
        let mut hash = 0;
        for key in keys {
            hash = mix(hash, equality::hash(*key, case));
        }
        let same = |a: Value, b: Value| {
            (a.kind == b.kind && same_bytes(a.data, b.data))
                || equal_whole(a, b, case)
                || (a.plain().value().is_null() && b.plain().value().is_null())
        };
        let mut found = None;
        self.index.probe(hash, &mut |number| {
            let agrees = keys_of(&self.keys, &self.entries, number).zip(keys).all(|(a, b)| same(a.1, *b));
            found = agrees.then_some(number);
            if agrees { Visit::Stop } else { Visit::Next }
        });
        found.unwrap_or_else(|| {
            keys.iter().for_each(|key| pack(&mut self.keys, b"", *key));
            self.push(hash, new())
        })
    }

    fn push(&mut self, hash: u64, item: T) -> usize {
        self.index.insert(hash, self.entries.len());
        self.entries.push(Entry { hash, keys_end: self.keys.len(), item });
        self.entries.len() - 1
    }

    #[inline(always)]
    pub fn entry(&mut self, number: usize) -> (Members<'_>, &mut T) {
        (keys_of(&self.keys, &self.entries, number), &mut self.entries[number].item)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Members<'_>, &T)> {
        (0..self.len()).map(|number| (keys_of(&self.keys, &self.entries, number), &self.entries[number].item))
    }

    /// Drops what `keep` refuses, but only once the entries have doubled, which makes it a constant cost for each.
    pub fn sweep(&mut self, mut keep: impl FnMut(&T) -> bool) {
        if self.len() <= 2 * self.kept + 16 {
            return;
        }
        let (Self { keys, entries, .. }, mut start) = (std::mem::take(self), 0);
        for Entry { hash, keys_end, item } in entries {
            if keep(&item) {
                self.keys.extend_from_slice(&keys[start..keys_end]);
                self.push(hash, item);
            }
            start = keys_end;
        }
        self.kept = self.len();
    }
}
