//! A map from a few values, in the order that they were first seen. Here null equals null.
//!
//! It can move its entries to disk. One that is found there comes back, and hides its copy until it goes again.

use super::disk_map::{DiskMap, all_keys};
use super::snapshot::{self, Reader, Writer};
use super::sorted::{decode, encode};
use super::{Chains, Disk};
use crate::document::equality::{self, Case, equal_whole, mix};
use crate::document::{Members, Value, pack, same_bytes};
use crate::error::Result;
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::{ByteBuf, Bytes};

/// In memory, a value takes roughly this many times its encoding.
const SWELLING: usize = 4;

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
type Loose<T> = (u64, ByteBuf, T);

/// What follows the entries in a checkpoint.
#[derive(Serialize, Deserialize)]
struct Trailer {
    next_serial: i64,
    kept: usize,
}

#[derive(Debug)]
struct Cold {
    /// By hash and serial.
    places: DiskMap<2>,
    /// By serial.
    entries: DiskMap<1>,
    /// Every lower serial has been here.
    end: i64,
    /// What has come back into memory.
    loaded_bytes: usize,
}

#[derive(Debug)]
pub struct Keyed<T> {
    keys: Vec<u8>,
    entries: Vec<Entry<T>>,
    index: Chains,
    cold: Option<Box<Cold>>,
    serials: i64,
    /// How many the last sweep kept.
    kept: usize,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self { keys: Vec::new(), entries: Vec::new(), index: Chains::default(), cold: None, serials: 0, kept: 0 }
    }
}

#[inline(always)]
fn keys_of<'k, T>(keys: &'k [u8], entries: &[Entry<T>], number: usize) -> Members<'k> {
    Members(&keys[number.checked_sub(1).map_or(0, |before| entries[before].keys_end)..entries[number].keys_end])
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

impl<T: Serialize + DeserializeOwned> Keyed<T> {
    pub fn memory_bytes(&self) -> usize {
        let loaded_bytes = self.cold.as_ref().map_or(0, |cold| cold.loaded_bytes);
        self.keys.len() + size_of_val(&self.entries[..]) + self.index.memory_bytes() + loaded_bytes
    }

    /// How many entries are in memory.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn disk(&self) -> Option<&Disk> {
        self.cold.as_ref().map(|cold| cold.entries.disk())
    }

    /// The number of the entry for `keys`, which `new` makes if there is none. It holds until a sweep or a spill.
    #[inline(always)]
    pub fn find(&mut self, keys: &[Value], case: Case, new: impl FnOnce() -> T) -> usize {
        let mut hash = 0;
        for key in keys {
            hash = mix(hash, equality::hash(*key, case));
        }
        self.search(hash, keys, case).or_else(|| self.search_as_spelt(keys, case)).unwrap_or_else(|| {
            keys.iter().for_each(|key| pack(&mut self.keys, b"", *key));
            self.serials += 1;
            self.push(hash, self.serials - 1, new())
        })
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
        let Cold { places, entries, loaded_bytes, .. } = &mut **self.cold.as_mut()?;
        let (serial, loose) =
            places.entries([hash as i64, 0]..=[hash as i64, i64::MAX]).find_map(|([_, serial], _)| {
                let bytes = entries.get([serial])?;
                *loaded_bytes += SWELLING * bytes.len();
                Some((
                    serial,
                    decode::<Loose<T>>(entries.disk(), &bytes).filter(|loose| agree(Members(&loose.1), keys, case))?,
                ))
            })?;
        Some(self.adopt(serial, loose))
    }

    fn adopt(&mut self, serial: i64, (hash, keys, item): Loose<T>) -> usize {
        self.keys.extend_from_slice(&keys);
        self.push(hash, serial, item)
    }

    fn push(&mut self, hash: u64, serial: i64, item: T) -> usize {
        self.index.insert(hash, self.entries.len());
        self.entries.push(Entry { hash, serial, keys_end: self.keys.len(), item });
        self.entries.len() - 1
    }

    #[inline(always)]
    pub fn entry(&mut self, number: usize) -> (Members<'_>, &mut T) {
        (keys_of(&self.keys, &self.entries, number), &mut self.entries[number].item)
    }

    fn loose(&self, number: usize) -> (u64, &Bytes, &T) {
        (
            self.entries[number].hash,
            Bytes::new(keys_of(&self.keys, &self.entries, number).0),
            &self.entries[number].item,
        )
    }

    fn walk<E>(&self, mut visit: impl FnMut(i64, (u64, &Bytes, &T)) -> Result<(), E>) -> Result<(), E> {
        let numbered = self.entries.iter().enumerate().map(|(number, entry)| (entry.serial, number));
        if let Some(Cold { entries, end, .. }) = self.cold.as_deref() {
            let loaded: HashMap<i64, usize> = numbered.clone().filter(|entry| entry.0 < *end).collect();
            for ([serial], bytes) in entries.entries(all_keys()) {
                if let Some(&number) = loaded.get(&serial) {
                    visit(serial, self.loose(number))?;
                } else if let Some((hash, keys, item)) = decode::<Loose<T>>(entries.disk(), &bytes) {
                    visit(serial, (hash, Bytes::new(&keys), &item))?;
                }
            }
        }
        let end = self.cold.as_ref().map_or(0, |cold| cold.end);
        numbered.filter(|entry| entry.0 >= end).try_for_each(|(serial, number)| visit(serial, self.loose(number)))
    }

    /// Shows every entry with its serial, in order, until `visit` fails.
    pub fn try_each<E>(&self, mut visit: impl FnMut(i64, Members, &T) -> Result<(), E>) -> Result<(), E> {
        self.walk(|serial, (_, keys, item)| visit(serial, Members(keys), item))
    }

    pub fn each(&self, mut visit: impl FnMut(i64, Members, &T)) {
        let Ok(()) = self.try_each(|serial, keys, item| {
            visit(serial, keys, item);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Drops what `keep` refuses, but only once the entries have doubled, which makes it a constant cost for each.
    pub fn sweep(&mut self, mut keep: impl FnMut(&T) -> bool) {
        if self.len() + self.cold.as_ref().map_or(0, |cold| cold.entries.len) <= 2 * self.kept + 16 {
            return;
        }
        self.disk().cloned().inspect(|disk| self.spill(disk));
        if let Some(Cold { places, entries, .. }) = self.cold.as_deref_mut() {
            for ([serial], bytes) in entries.entries(all_keys()) {
                if let Some((hash, ..)) = decode::<Loose<T>>(entries.disk(), &bytes).filter(|loose| !keep(&loose.2)) {
                    places.remove([hash as i64, serial]);
                    entries.remove([serial]);
                }
            }
            self.kept = entries.len;
            return;
        }
        let (Self { keys, entries, serials, .. }, mut start) = (std::mem::take(self), 0);
        for Entry { hash, serial, keys_end, item } in entries {
            if keep(&item) {
                self.keys.extend_from_slice(&keys[start..keys_end]);
                self.push(hash, serial, item);
            }
            start = keys_end;
        }
        (self.kept, self.serials) = (self.len(), serials);
    }

    pub fn spill(&mut self, disk: &Disk) {
        let Some(end) = self.entries.iter().map(|entry| entry.serial + 1).max() else { return };
        let new =
            || Box::new(Cold { places: DiskMap::new(disk), entries: DiskMap::new(disk), end: 0, loaded_bytes: 0 });
        let mut cold = self.cold.take().unwrap_or_else(new);
        let fresh = self.entries.iter().filter(|entry| entry.serial >= cold.end);
        let mut places: Vec<[i64; 2]> = fresh.map(|entry| [entry.hash as i64, entry.serial]).collect();
        places.sort_unstable();
        cold.places.extend(places.into_iter().map(|place| (place, [])));
        let mut numbers: Vec<usize> = (0..self.len()).collect();
        numbers.sort_by_key(|&number| self.entries[number].serial);
        cold.entries.extend(
            numbers.into_iter().map(|number| ([self.entries[number].serial], encode(disk, &self.loose(number)))),
        );
        (cold.end, cold.loaded_bytes) = (cold.end.max(end), 0);
        *self = Self { cold: Some(cold), serials: self.serials, kept: self.kept, ..Self::default() };
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        self.walk(|serial, loose| out.entry(&[serial], |entry| snapshot::encode(&loose, entry)))?;
        out.end()?;
        out.value(&Trailer { next_serial: self.serials, kept: self.kept })
    }

    /// Also returns roughly how many bytes the items in memory hold.
    pub fn restore(input: &mut Reader) -> Result<(Self, usize)> {
        Self::restore_with(input, |_, _| Ok(()))
    }

    /// The same, showing `change` each entry's packed keys and its item.
    pub fn restore_with(input: &mut Reader, change: impl Fn(&[u8], &mut T) -> Result<()>) -> Result<(Self, usize)> {
        let (mut keyed, mut held_bytes) = (Self::default(), 0);
        while let Some(([serial], bytes)) = input.entry()? {
            let mut loose: Loose<T> = snapshot::decode(bytes)?;
            change(&loose.1, &mut loose.2)?;
            keyed.adopt(serial, loose);
            // The names of its fields already make an entry about twice as large as it is on disk.
            held_bytes += SWELLING / 2 * bytes.len();
            if let Some(disk) = input.disk_for(keyed.memory_bytes() + held_bytes) {
                keyed.spill(disk);
                held_bytes = 0;
            }
        }
        Trailer { next_serial: keyed.serials, kept: keyed.kept } = input.value()?;
        Ok((keyed, held_bytes))
    }
}

/// For one that is part of a value, and so never spills by itself.
impl<T: Serialize + DeserializeOwned> Serialize for Keyed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.len()).map(|number| self.loose(number)))
    }
}

impl<'de, T: Serialize + DeserializeOwned> Deserialize<'de> for Keyed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Vec::<Loose<T>>::deserialize(deserializer)?;
        let mut keyed = Self { serials: entries.len() as i64, ..Self::default() };
        (0..).zip(entries).for_each(|(serial, loose)| _ = keyed.adopt(serial, loose));
        Ok(keyed)
    }
}
