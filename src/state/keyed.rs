//! A map from a few values, in the order that they were first seen. Here null equals null.
//!
//! It can move its entries to disk. One that is found there comes back, and hides its copy until it goes again.

use super::chains::Lookup;
use super::cold_entries::ColdEntries;
use super::snapshot::{self, Reader, Writer};
use super::spillable::{Collection, LARGE_BYTES, decode, encode, restore_collections, snapshot_collections};
use super::{Chains, Disk, Spillable};
use crate::document::equality::{self, Case, equal_whole, mix};
use crate::document::hasher::Hasher;
use crate::document::{Members, Value, pack, same_bytes};
use crate::error::Result;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::{ByteBuf, Bytes};
use std::hint::black_box;

/// In memory, a value takes roughly this many times its encoding.
const SWELLING: usize = 4;
/// So few entries are soon all in the cache.
const FEW: usize = 128;

#[derive(Debug)]
struct Entry<T> {
    hash: u64,
    /// It rises in the order that keys were first seen.
    serial: i64,
    /// Where its keys end. They start where the entry before ends.
    keys_end: usize,
    item: T,
}

/// (hash, keys, item)
pub(super) type Loose<T> = (u64, ByteBuf, T);

/// What follows the entries in a checkpoint.
#[derive(Serialize, Deserialize)]
struct Trailer {
    next_serial: i64,
    kept: usize,
}

#[derive(Debug)]
pub struct Keyed<T> {
    keys: Vec<u8>,
    entries: Vec<Entry<T>>,
    index: Chains,
    pub(super) cold: Option<Box<ColdEntries>>,
    /// Which of the maps that share those it is.
    scope: i64,
    /// Roughly what the items hold that have come back from disk.
    loaded_bytes: usize,
    serials: i64,
    /// How many the last sweep kept.
    kept: usize,
    awaits_content: bool,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self::in_scope(0)
    }
}

impl<T> Keyed<T> {
    pub(super) fn in_scope(scope: i64) -> Self {
        let (keys, entries, index) = Default::default();
        Self { keys, entries, index, cold: None, scope, loaded_bytes: 0, serials: 0, kept: 0, awaits_content: false }
    }
}

#[inline(always)]
fn keys_of<'k, T>(keys: &'k [u8], entries: &[Entry<T>], number: usize) -> Members<'k> {
    Members(&keys[number.checked_sub(1).map_or(0, |before| entries[before].keys_end)..entries[number].keys_end])
}

#[inline(always)]
pub(super) fn hash_of(keys: &[Value], case: Case) -> u64 {
    Hasher::with_installed(|hasher| keys.iter().fold(0, |hash, key| mix(hash, hasher.value(*key, case))))
}

/// Writes the snapshot of a map that has these entries.
pub(super) fn snapshot_loose(entries: impl Iterator<Item = Loose<i64>>, out: &mut Writer) -> Result<()> {
    let mut next_serial = 0;
    for loose in entries {
        out.entry(&[next_serial], |entry| snapshot::encode(&loose, entry))?;
        next_serial += 1;
    }
    out.end()?;
    out.value(&Trailer { next_serial, kept: 0 })
}

#[inline(always)]
fn agree(stored: Members, keys: &[Value], case: Case) -> bool {
    let same = |a: Value, b: Value| {
        (a.kind == b.kind && same_bytes(a.data, b.data))
            || equal_whole(a, b, case)
            || (a.plain().value().is_null() && b.plain().value().is_null())
    };
    stored.zip(keys).all(|(a, b)| same(a.1, *b))
}

impl<T: Spillable> Keyed<T> {
    pub fn memory_bytes(&self) -> usize {
        self.keys.len() + size_of_val(&self.entries[..]) + self.index.memory_bytes() + self.loaded_bytes
    }

    /// How many entries are in memory.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn disk(&self) -> Option<&Disk> {
        self.cold.as_deref().map(ColdEntries::disk)
    }

    /// The number of the entry for `keys`, which `new` makes if there is none. It holds until a sweep or a spill.
    #[inline(always)]
    pub fn find(&mut self, keys: &[Value], case: Case, new: impl FnOnce() -> T) -> usize {
        self.find_hashed(hash_of(keys, case), keys, case, new)
    }

    /// The same, given the mix of the keys' hashes.
    #[inline(always)]
    pub fn find_hashed(&mut self, hash: u64, keys: &[Value], case: Case, new: impl FnOnce() -> T) -> usize {
        self.search(hash, keys, case).or_else(|| self.search_as_spelt(keys, case)).unwrap_or_else(|| {
            keys.iter().for_each(|key| pack(&mut self.keys, b"", *key));
            self.serials += 1;
            self.push(hash, self.serials - 1, new())
        })
    }

    /// The same, if there is one.
    #[inline]
    pub fn find_existing(&mut self, keys: &[Value], case: Case) -> Option<usize> {
        self.search(hash_of(keys, case), keys, case).or_else(|| self.search_as_spelt(keys, case))
    }

    /// Loads the entries of these single keys ahead of their finds, so that the cache misses overlap. `read` gives
    /// something from the far end of an item.
    pub fn prefetch<'k>(&self, keys: impl Iterator<Item = Value<'k>>, case: Case, read: impl Fn(&T) -> usize) {
        self.prefetch_hashed(keys.map(|key| hash_of(&[key], case)), read);
    }

    /// The same, given the hashes of any keys.
    pub fn prefetch_hashed(&self, hashes: impl Iterator<Item = u64>, read: impl Fn(&T) -> usize) {
        if self.len() <= FEW {
            return;
        }
        let mut lookups = Vec::from_iter(hashes.map(|hash| Lookup::new(0, hash)));
        let (limit, mut found) = (2 * lookups.len(), Vec::with_capacity(2 * lookups.len()));
        self.index.gather(&mut lookups, &mut found, limit);
        let entries =
            || found.iter().map(|&(_, number)| (&self.entries[number.saturating_sub(1)], &self.entries[number]));
        black_box(entries().fold(0, |sum, (before, entry)| sum ^ before.keys_end ^ entry.keys_end ^ read(&entry.item)));
        black_box(entries().fold(0, |sum, (_, entry)| sum ^ self.keys[entry.keys_end - 1]));
    }

    /// The next new entry has this serial, or a later one.
    #[inline(always)]
    pub fn skip_to_serial(&mut self, serial: i64) {
        self.serials = self.serials.max(serial);
    }

    #[inline(always)]
    fn search(&mut self, hash: u64, keys: &[Value], case: Case) -> Option<usize> {
        let mut found = None;
        self.index.probe(hash, &mut |number| {
            found = agree(keys_of(&self.keys, &self.entries, number), keys, case).then_some(number);
            found.is_none()
        });
        found.or_else(|| self.fetch(hash, keys, case))
    }

    /// Finds an entry whose keys are only spelt as these are.
    #[inline(never)]
    fn search_as_spelt(&mut self, keys: &[Value], case: Case) -> Option<usize> {
        self.search(equality::spelling_hash_of_all(keys.iter().copied(), case)?, keys, case)
    }

    #[inline(never)]
    fn fetch(&mut self, hash: u64, keys: &[Value], case: Case) -> Option<usize> {
        let cold = self.cold.as_deref()?;
        let (serial, loose) = cold.candidates(self.scope, hash).find_map(|(serial, bytes)| {
            let loose = decode::<Loose<T>>(cold.disk(), &bytes).filter(|loose| agree(Members(&loose.1), keys, case))?;
            self.loaded_bytes += SWELLING * bytes.len();
            Some((serial, loose))
        })?;
        Some(self.adopt(serial, loose))
    }

    fn adopt(&mut self, serial: i64, (hash, keys, item): Loose<T>) -> usize {
        self.keys.extend_from_slice(&keys);
        self.push(hash, serial, item)
    }

    fn push(&mut self, hash: u64, serial: i64, item: T) -> usize {
        self.index.insert(hash, 0, self.entries.len());
        self.entries.push(Entry { hash, serial, keys_end: self.keys.len(), item });
        self.entries.len() - 1
    }

    #[inline(always)]
    pub fn entry(&mut self, number: usize) -> (Members<'_>, &mut T) {
        (keys_of(&self.keys, &self.entries, number), &mut self.entries[number].item)
    }

    #[inline(always)]
    pub fn item(&self, number: usize) -> &T {
        &self.entries[number].item
    }

    #[inline(always)]
    pub fn item_mut(&mut self, number: usize) -> &mut T {
        &mut self.entries[number].item
    }

    /// The items in memory.
    pub(super) fn items(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.item)
    }

    fn loose(&self, number: usize) -> (u64, &Bytes, &T) {
        (
            self.entries[number].hash,
            Bytes::new(keys_of(&self.keys, &self.entries, number).0),
            &self.entries[number].item,
        )
    }

    /// The numbers of the entries in memory, in the order of their serials.
    fn by_serial(&self) -> Vec<usize> {
        let mut numbers: Vec<usize> = (0..self.len()).collect();
        numbers.sort_by_key(|&number| self.entries[number].serial);
        numbers
    }

    /// Shows its entries in memory and those in `cold`, by serial.
    pub(super) fn walk<E>(
        &self,
        cold: Option<&ColdEntries>,
        mut visit: impl FnMut(i64, (u64, &Bytes, &T)) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut hot = self.by_serial().into_iter().map(|number| (self.entries[number].serial, number)).peekable();
        for (disk, (serial, bytes)) in
            cold.iter().flat_map(|cold| cold.all(self.scope).map(|entry| (cold.disk(), entry)))
        {
            while let Some((earlier, number)) = hot.next_if(|entry| entry.0 < serial) {
                visit(earlier, self.loose(number))?;
            }
            if hot.peek().is_none_or(|entry| entry.0 != serial)
                && let Some((hash, keys, item)) = decode::<Loose<T>>(disk, &bytes)
            {
                visit(serial, (hash, Bytes::new(&keys), &item))?;
            }
        }
        hot.try_for_each(|(serial, number)| visit(serial, self.loose(number)))
    }

    /// Shows every entry with its serial, in order, until `visit` fails.
    pub fn try_each<E>(&self, mut visit: impl FnMut(i64, Members, &T) -> Result<(), E>) -> Result<(), E> {
        self.walk(self.cold.as_deref(), |serial, (_, keys, item)| visit(serial, Members(keys), item))
    }

    pub fn each(&self, mut visit: impl FnMut(i64, Members, &T)) {
        let Ok(()) = self.try_each(|serial, keys, item| {
            visit(serial, keys, item);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Drops what `keep` refuses, but only once the entries have doubled, which makes it a constant cost for each.
    pub fn sweep(&mut self, mut keep: impl FnMut(&T) -> bool) {
        if self.len() + self.cold.as_ref().map_or(0, |cold| cold.len()) <= 2 * self.kept + 16 {
            return;
        }
        self.disk().cloned().inspect(|disk| self.spill(disk));
        if let Some(cold) = &mut self.cold {
            // Those that stay in memory may still hide old copies.
            self.entries.iter().for_each(|entry| cold.remove(self.scope, entry.hash, entry.serial));
        }
        self.retain_in_memory(|_, item| keep(item));
        if let Some(cold) = &mut self.cold {
            for (serial, bytes) in cold.all(self.scope) {
                if let Some((hash, ..)) = decode::<Loose<T>>(cold.disk(), &bytes).filter(|loose| !keep(&loose.2)) {
                    cold.remove(self.scope, hash, serial);
                }
            }
        }
        self.kept = self.len() + self.cold.as_ref().map_or(0, |cold| cold.len());
    }

    fn retain_in_memory(&mut self, mut keep: impl FnMut(usize, &T) -> bool) {
        let (keys, entries, mut start) = (std::mem::take(&mut self.keys), std::mem::take(&mut self.entries), 0);
        (self.index, self.loaded_bytes) = Default::default();
        for (number, Entry { hash, serial, keys_end, item }) in entries.into_iter().enumerate() {
            if keep(number, &item) {
                self.keys.extend_from_slice(&keys[start..keys_end]);
                self.push(hash, serial, item);
            }
            start = keys_end;
        }
    }

    pub fn spill(&mut self, disk: &Disk) {
        let staying: Vec<bool> = self.entries.iter_mut().map(|entry| entry.item.spill_collections(disk)).collect();
        let going: Vec<usize> = self.by_serial().into_iter().filter(|&number| !staying[number]).collect();
        if !going.is_empty() {
            let mut cold = self.cold.take().unwrap_or_else(|| Box::new(ColdEntries::new(disk)));
            let places = going.iter().map(|&number| (self.entries[number].hash, self.entries[number].serial));
            let entries = going.iter().map(|&number| (self.entries[number].serial, encode(disk, &self.loose(number))));
            cold.put(self.scope, places, entries);
            self.cold = Some(cold);
            self.retain_in_memory(|number, _| staying[number]);
        }
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        self.snapshot_with(self.cold.as_deref(), out)
    }

    pub(super) fn snapshot_with(&self, cold: Option<&ColdEntries>, out: &mut Writer) -> Result<()> {
        self.walk(cold, |serial, loose| {
            out.entry(&[serial], |entry| snapshot::encode(&loose, entry))?;
            snapshot_collections(loose.2, out)
        })?;
        out.end()?;
        out.value(&Trailer { next_serial: self.serials, kept: self.kept })
    }

    /// Also returns roughly how many bytes the items in memory hold.
    pub fn restore(input: &mut Reader) -> Result<(Self, usize)> {
        let mut keyed = Self::default();
        keyed.restore_with(input, |_, _| Ok(())).map(|held_bytes| (keyed, held_bytes))
    }

    /// Fills an empty map, showing `adapt` each entry's packed keys and its item.
    pub(super) fn restore_with(
        &mut self,
        input: &mut Reader,
        adapt: impl Fn(&[u8], &mut T) -> Result<()>,
    ) -> Result<usize> {
        let mut held_bytes = 0;
        while let Some(([serial], bytes)) = input.entry()? {
            let mut loose: Loose<T> = snapshot::decode(bytes)?;
            // The names of its fields already make an entry about twice as large as it is on disk.
            held_bytes += SWELLING / 2 * bytes.len();
            if restore_collections(&mut loose.2, input)? {
                held_bytes += loose.2.heap_bytes();
            }
            adapt(&loose.1, &mut loose.2)?;
            self.adopt(serial, loose);
            if let Some(disk) = input.disk_for(self.memory_bytes() + held_bytes) {
                self.spill(disk);
                held_bytes = 0;
            }
        }
        Trailer { next_serial: self.serials, kept: self.kept } = input.value()?;
        Ok(held_bytes)
    }
}

impl<T: Spillable> Collection for Keyed<T> {
    fn is_large(&self) -> bool {
        self.cold.is_some() || self.memory_bytes() > LARGE_BYTES
    }

    fn awaits_content(&self) -> bool {
        self.awaits_content
    }

    fn spill_content(&mut self, disk: &Disk) {
        self.spill(disk);
    }

    fn snapshot_content(&self, out: &mut Writer) -> Result<()> {
        self.snapshot(out)
    }

    fn restore_content(&mut self, input: &mut Reader) -> Result<()> {
        Self::restore(input).map(|restored| *self = restored.0)
    }
}

/// For one that is part of a value.
impl<T: Spillable> Serialize for Keyed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = || Vec::from_iter(self.by_serial().into_iter().map(|number| self.loose(number)));
        (!self.is_large()).then(entries).serialize(serializer)
    }
}

impl<'de, T: Spillable> Deserialize<'de> for Keyed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Some(entries) = Option::<Vec<Loose<T>>>::deserialize(deserializer)? else {
            return Ok(Self { awaits_content: true, ..Self::default() });
        };
        let mut keyed = Self { serials: entries.len() as i64, ..Self::default() };
        (0..).zip(entries).for_each(|(serial, loose)| _ = keyed.adopt(serial, loose));
        Ok(keyed)
    }
}
