//! An ordered table on disk, from a few numbers to bytes.

use super::Disk;
use redb::{ReadableTable, Table, TableDefinition};
use std::ops::{Bound, RangeInclusive};
use std::sync::{Arc, Mutex};

pub type Key<const N: usize> = [i64; N];

pub const fn all_keys<const N: usize>() -> RangeInclusive<Key<N>> {
    [i64::MIN; N]..=[i64::MAX; N]
}

#[derive(Debug)]
struct Handle<const N: usize> {
    disk: Disk,
    name: String,
    /// redb lets one thread at a time have a table open.
    open: Mutex<()>,
}

impl<const N: usize> Handle<N> {
    fn definition(&self) -> TableDefinition<'_, Key<N>, &'static [u8]> {
        TableDefinition::new(&self.name)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Table<Key<N>, &[u8]>) -> redb::Result<T>) -> Option<T> {
        let _open = self.open.lock();
        let mut table = self.disk.attempt(self.disk.tables()?.open_table(self.definition()))?;
        self.disk.attempt(work(&mut table))
    }
}

impl<const N: usize> Drop for Handle<N> {
    fn drop(&mut self) {
        self.disk.tables().and_then(|tables| self.disk.attempt(tables.delete_table(self.definition())));
    }
}

#[derive(Debug)]
pub(super) struct DiskMap<const N: usize> {
    handle: Arc<Handle<N>>,
    pub len: usize,
    /// The least key, and no less than the greatest. Most misses and every look at the head need no read.
    bounds: Option<[Key<N>; 2]>,
}

impl<const N: usize> DiskMap<N> {
    pub fn new(disk: &Disk) -> Self {
        Self {
            handle: Arc::new(Handle { disk: disk.clone(), name: disk.new_name(), open: Mutex::default() }),
            len: 0,
            bounds: None,
        }
    }

    pub fn disk(&self) -> &Disk {
        &self.handle.disk
    }

    pub fn first(&self) -> Option<Key<N>> {
        self.bounds.map(|bounds| bounds[0])
    }

    fn meets(&self, range: &RangeInclusive<Key<N>>) -> bool {
        self.bounds.is_some_and(|[least, greatest]| *range.start() <= greatest && least <= *range.end())
    }

    /// Quickest if the keys rise.
    pub fn extend(&mut self, entries: impl IntoIterator<Item = (Key<N>, impl AsRef<[u8]>)>) {
        self.handle.with(|table| {
            entries.into_iter().try_for_each(|(key, value)| {
                self.len += usize::from(table.insert(key, value.as_ref())?.is_none());
                self.bounds =
                    Some(self.bounds.map_or([key; 2], |[least, greatest]| [least.min(key), greatest.max(key)]));
                Ok(())
            })
        });
    }

    pub fn get(&self, key: Key<N>) -> Option<Vec<u8>> {
        self.meets(&(key..=key))
            .then(|| self.handle.with(|table| Ok(table.get(key)?.map(|value| value.value().to_vec()))))??
    }

    pub fn remove(&mut self, key: Key<N>) -> Option<Vec<u8>> {
        let [least, greatest] = self.bounds.filter(|_| self.meets(&(key..=key)))?;
        let outcome = self.handle.with(|table| {
            let value = table.remove(key)?.map(|value| value.value().to_vec());
            Ok((value, if key == least { table.first()?.map(|entry| entry.0.value()) } else { Some(least) }))
        });
        // After a failure it is empty, so that whoever drains it comes to an end.
        let (value, least) = outcome.unwrap_or_default();
        self.bounds = least.map(|least| [least, greatest]);
        self.len -= usize::from(value.is_some());
        value
    }

    pub fn remove_before(&mut self, end: Key<N>) {
        let Some([_, greatest]) = self.bounds.filter(|bounds| bounds[0] < end) else { return };
        let least = self.handle.with(|table| {
            table.retain_in(..end, |_, _| {
                self.len -= 1;
                false
            })?;
            Ok(table.first()?.map(|entry| entry.0.value()))
        });
        self.bounds = least.flatten().map(|least| [least, greatest]);
    }

    pub fn last_in(&self, range: RangeInclusive<Key<N>>) -> Option<Key<N>> {
        let last = |table: &mut Table<Key<N>, &[u8]>| {
            Ok(table.range(range.clone())?.next_back().transpose()?.map(|entry| entry.0.value()))
        };
        self.meets(&range).then(|| self.handle.with(last))??
    }

    /// Reads a few entries at a time and borrows nothing, so the map may change on the way.
    pub fn entries(&self, range: RangeInclusive<Key<N>>) -> impl Iterator<Item = (Key<N>, Vec<u8>)> + use<N> {
        const PAGE_BYTES: usize = 32 << 10;
        let (handle, end) = (self.handle.clone(), Bound::Included(*range.end()));
        let (mut next, mut page_entries) = (self.meets(&range).then_some(Bound::Included(*range.start())), 1);
        let pages = std::iter::from_fn(move || {
            let (start, mut page, mut bytes) = (next.take()?, Vec::new(), 0);
            page_entries = (4 * page_entries).min(1024);
            handle.with(|table| {
                for entry in table.range((start, end))? {
                    let (key, value) = entry?;
                    page.push((key.value(), value.value().to_vec()));
                    bytes += value.value().len();
                    if page.len() == page_entries || bytes >= PAGE_BYTES {
                        next = Some(Bound::Excluded(key.value()));
                        break;
                    }
                }
                Ok(page)
            })
        });
        pages.flatten()
    }
}
