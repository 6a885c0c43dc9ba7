//! An ordered map that can move its entries to disk. An entry that is changed comes back into memory.

use super::disk_map::{DiskMap, Key, all_keys};
use super::snapshot::{Reader, Writer};
use super::spillable::{decode, encode, restore_collections, snapshot_collections};
use super::{Disk, Spillable};
use crate::error::Result;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// An entry in memory hides one of the same key on disk.
#[derive(Debug)]
pub struct Sorted<const N: usize, V = ()> {
    hot: BTreeMap<Key<N>, V>,
    heap_bytes: usize,
    cold: Option<DiskMap<N>>,
}

impl<const N: usize, V> Default for Sorted<N, V> {
    fn default() -> Self {
        Self { hot: BTreeMap::new(), heap_bytes: 0, cold: None }
    }
}

fn least<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}

impl<const N: usize, V: Spillable> Sorted<N, V> {
    /// A B-tree's nodes are about two-thirds full.
    pub fn memory_bytes(&self) -> usize {
        self.hot.len() * size_of::<(Key<N>, V)>() * 3 / 2 + self.heap_bytes
    }

    /// A hidden entry counts too.
    pub fn len(&self) -> usize {
        self.hot.len() + self.cold.as_ref().map_or(0, |cold| cold.len)
    }

    #[inline]
    pub fn insert(&mut self, key: Key<N>, value: V) {
        self.heap_bytes += value.heap_bytes();
        self.heap_bytes -= self.hot.insert(key, value).map_or(0, |old| old.heap_bytes());
    }

    fn remove_cold(&mut self, key: Key<N>) -> Option<V> {
        let cold = self.cold.as_mut()?;
        let bytes = cold.remove(key)?;
        decode(cold.disk(), &bytes)
    }

    #[inline]
    pub fn remove(&mut self, key: Key<N>) -> Option<V> {
        let hot = self.hot.remove(&key).inspect(|value| self.heap_bytes -= value.heap_bytes());
        let cold = self.remove_cold(key);
        hot.or(cold)
    }

    /// Shows the entry of `key` to `change`. If there is none, `new` may make it.
    #[inline]
    pub fn update<T>(
        &mut self,
        key: Key<N>,
        new: impl FnOnce() -> Option<V>,
        change: impl FnOnce(&mut V) -> T,
    ) -> Option<T> {
        if let Some(value) = self.hot.get_mut(&key) {
            self.heap_bytes -= value.heap_bytes();
            let outcome = change(value);
            self.heap_bytes += value.heap_bytes();
            return Some(outcome);
        }
        let mut value = self.remove_cold(key).or_else(new)?;
        let outcome = change(&mut value);
        self.insert(key, value);
        Some(outcome)
    }

    /// Shows `change` the last entry whose key is at most `limit`, if no entry is on disk.
    #[inline]
    pub fn update_last<T>(&mut self, limit: Key<N>, change: impl FnOnce(Key<N>, &mut V) -> T) -> Option<T> {
        let (key, value) = self.cold.is_none().then(|| self.hot.range_mut(..=limit).next_back())??;
        self.heap_bytes -= value.heap_bytes();
        let outcome = change(*key, value);
        self.heap_bytes += value.heap_bytes();
        Some(outcome)
    }

    /// Looks at an entry, and leaves it where it is.
    #[inline]
    pub fn read<T>(&self, key: Key<N>, look: impl FnOnce(&V) -> T) -> Option<T> {
        match (self.hot.get(&key), &self.cold) {
            (Some(value), _) => Some(look(value)),
            (None, Some(cold)) => Some(look(&decode(cold.disk(), &cold.get(key)?)?)),
            (None, None) => None,
        }
    }

    #[inline]
    pub fn first(&self) -> Option<Key<N>> {
        least(self.hot.first_key_value().map(|entry| *entry.0), self.cold.as_ref().and_then(DiskMap::first))
    }

    #[inline]
    pub fn pop_first_if(&mut self, is_due: impl FnOnce(Key<N>) -> bool) -> Option<(Key<N>, V)> {
        let key = self.first().filter(|key| is_due(*key))?;
        if self.cold.is_none() {
            return self.hot.pop_first().inspect(|entry| self.heap_bytes -= entry.1.heap_bytes());
        }
        Some((key, self.remove(key)?))
    }

    #[inline]
    pub fn first_in(&self, range: RangeInclusive<Key<N>>) -> Option<Key<N>> {
        let range = Some(range).filter(|range| !range.is_empty())?;
        let cold = self.cold.as_ref().and_then(|cold| cold.entries(range.clone()).next());
        least(self.hot.range(range).next().map(|entry| *entry.0), cold.map(|entry| entry.0))
    }

    /// The keys in `range`, from the greatest down.
    #[inline]
    pub fn downwards(&self, range: RangeInclusive<Key<N>>) -> impl Iterator<Item = Key<N>> {
        let mut hot = (!range.is_empty())
            .then(|| self.hot.range(range.clone()))
            .into_iter()
            .flatten()
            .rev()
            .map(|entry| *entry.0)
            .peekable();
        let (low, disk_map) = (*range.start(), self.cold.as_ref().filter(|_| !range.is_empty()));
        let mut cold = disk_map.and_then(|disk_map| disk_map.last_in(range));
        std::iter::from_fn(move || {
            let key = hot.peek().copied().max(cold)?;
            hot.next_if_eq(&key);
            if cold == Some(key) {
                cold = before(key).filter(|high| low <= *high).and_then(|high| disk_map?.last_in(low..=high));
            }
            Some(key)
        })
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.heap_bytes = 0;
        let all = std::mem::take(&mut self.hot).into_iter();
        let going = all.filter_map(|(key, mut value)| {
            if !value.spill_collections(disk) {
                return Some((key, encode(disk, &value)));
            }
            self.heap_bytes += value.heap_bytes();
            self.hot.insert(key, value);
            None
        });
        let mut going = going.peekable();
        if going.peek().is_some() {
            self.cold.get_or_insert_with(|| DiskMap::new(disk)).extend(going);
        }
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        self.snapshot_by(N, out)
    }

    /// Writes only the first `parts` of each key.
    pub fn snapshot_by(&self, parts: usize, out: &mut Writer) -> Result<()> {
        let mut write = |key: &Key<N>, value: &V| {
            out.entry(&key[..parts], |entry| value.write_entry(entry))?;
            snapshot_collections(value, out)
        };
        if let Some(cold) = &self.cold {
            let shown = cold.entries(all_keys()).filter(|entry| !self.hot.contains_key(&entry.0));
            let mut decoded = shown.filter_map(|(key, bytes)| Some((key, decode(cold.disk(), &bytes)?)));
            decoded.try_for_each(|(key, value)| write(&key, &value))?;
        }
        self.hot.iter().try_for_each(|(key, value)| write(key, value))?;
        out.end()
    }

    /// `convert` gives what an entry holds from now on, or `None` to drop it.
    pub fn restore(input: &mut Reader, mut convert: impl FnMut(Key<N>, V) -> Result<Option<V>>) -> Result<Self> {
        let mut sorted = Self::default();
        while let Some((key, bytes)) = input.entry()? {
            let mut value = V::read_entry(bytes)?;
            restore_collections(&mut value, input)?;
            convert(key, value)?.into_iter().for_each(|value| sorted.insert(key, value));
            input.disk_for(sorted.memory_bytes()).inspect(|disk| sorted.spill(disk));
        }
        Ok(sorted)
    }
}

impl<const N: usize> Sorted<N> {
    /// Quicker than one insert after another, and much quicker where they outnumber the entries.
    pub fn extend(&mut self, mut keys: Vec<Key<N>>) {
        keys.sort_unstable();
        let entries = keys.iter().map(|key| (*key, ()));
        if 4 * keys.len() > self.hot.len() { self.hot.append(&mut entries.collect()) } else { self.hot.extend(entries) }
    }
}

/// The greatest key that is less than `key`.
fn before<const N: usize>(mut key: Key<N>) -> Option<Key<N>> {
    let last = key.iter().rposition(|part| *part > i64::MIN)?;
    key[last] -= 1;
    key[last + 1..].fill(i64::MAX);
    Some(key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::snapshot;

    #[test]
    fn it_agrees_with_a_map_in_memory_wherever_its_entries_are() {
        let (mut random, disk) = (fastrand::Rng::with_seed(1), Disk::new(std::env::temp_dir(), 0));
        let (mut sorted, mut twin) = (Sorted::<2, u64>::default(), BTreeMap::new());
        for step in 0..4000 {
            let mut draw = || [random.i64(-4..4), [i64::MIN, -1, 0, 1, i64::MAX][random.usize(..5)]];
            let (key, other) = (draw(), draw());
            let within: Vec<_> = twin.keys().copied().filter(|found| (key..=other).contains(found)).collect();
            assert_eq!(sorted.first_in(key..=other), within.first().copied());
            assert!(sorted.downwards(key..=other).eq(within.into_iter().rev()));
            assert_eq!(sorted.read(key, |value| *value), twin.get(&key).copied());
            match random.u8(..12) {
                0 => sorted.spill(&disk),
                1 | 2 => assert_eq!(sorted.remove(key), twin.remove(&key)),
                3 => assert_eq!(sorted.pop_first_if(|_| true), twin.pop_first()),
                4 | 5 => assert_eq!(
                    sorted.update(key, || None, |value| *value += 1),
                    twin.get_mut(&key).map(|value| *value += 1)
                ),
                _ => _ = (sorted.insert(key, step), twin.insert(key, step)),
            }
        }
        disk.check().unwrap();
        let mut input = snapshot::reader_of(snapshot::chunks_of(|out| sorted.snapshot(out)));
        assert_eq!(Sorted::restore(&mut input, |_, value: u64| Ok(Some(value))).unwrap().hot, twin);
    }
}
