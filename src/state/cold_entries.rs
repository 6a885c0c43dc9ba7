//! The entries of keyed maps on disk. Several maps can share the tables, each under a number of its own, its *scope*.

use super::Disk;
use super::disk_map::DiskMap;
use std::ops::RangeInclusive;

#[derive(Debug)]
pub(super) struct ColdEntries {
    /// By scope, hash and serial.
    places: DiskMap<3>,
    /// By scope and serial.
    entries: DiskMap<2>,
}

impl ColdEntries {
    pub fn new(disk: &Disk) -> Self {
        Self { places: DiskMap::new(disk), entries: DiskMap::new(disk) }
    }

    pub fn disk(&self) -> &Disk {
        self.entries.disk()
    }

    /// Of all scopes.
    pub fn len(&self) -> usize {
        self.entries.len
    }

    /// Stores entries, or replaces them. `places` has their hashes and serials, and `entries` is in the order of those.
    pub fn put(
        &mut self,
        scope: i64,
        places: impl Iterator<Item = (u64, i64)>,
        entries: impl Iterator<Item = (i64, Vec<u8>)>,
    ) {
        let mut places = Vec::from_iter(places.map(|(hash, serial)| [scope, hash as i64, serial]));
        places.sort_unstable();
        self.places.extend(places.into_iter().map(|place| (place, [])));
        self.entries.extend(entries.map(|(serial, bytes)| ([scope, serial], bytes)));
    }

    /// Those with this hash, and their serials.
    pub fn candidates(&self, scope: i64, hash: u64) -> impl Iterator<Item = (i64, Vec<u8>)> {
        let places = self.places.entries([scope, hash as i64, 0]..=[scope, hash as i64, i64::MAX]);
        places.filter_map(move |([.., serial], _)| Some((serial, self.entries.get([scope, serial])?)))
    }

    /// In the order of their serials. It borrows nothing.
    pub fn all(&self, scope: i64) -> impl Iterator<Item = (i64, Vec<u8>)> + use<> {
        self.entries.entries([scope, 0]..=[scope, i64::MAX]).map(|([_, serial], bytes)| (serial, bytes))
    }

    pub fn remove(&mut self, scope: i64, hash: u64, serial: i64) {
        self.places.remove([scope, hash as i64, serial]);
        self.entries.remove([scope, serial]);
    }

    /// The least of `scopes` that has an entry.
    pub fn first_scope(&self, scopes: RangeInclusive<i64>) -> Option<i64> {
        let (least, greatest) = scopes.into_inner();
        let known = self.entries.first().filter(|first| first[0] >= least);
        let first = known.or_else(|| Some(self.entries.entries([least, 0]..=[greatest, i64::MAX]).next()?.0));
        first.map(|key| key[0]).filter(|&scope| scope <= greatest)
    }

    pub fn remove_scopes_before(&mut self, scope: i64) {
        self.places.remove_before([scope, i64::MIN, i64::MIN]);
        self.entries.remove_before([scope, i64::MIN]);
    }
}
