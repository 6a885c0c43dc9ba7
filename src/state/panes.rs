//! A [`Keyed`] map for each stretch of time. On disk they share their tables, so a pane that is there costs no memory.

use super::cold_entries::ColdEntries;
use super::snapshot::{Reader, Writer};
use super::{Disk, Keyed, Spillable};
use crate::document::Members;
use crate::error::Result;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug)]
struct Pane<T> {
    keyed: Keyed<T>,
    /// With what its items hold.
    memory_bytes: usize,
}

impl<T> Pane<T> {
    /// A map's first entries come with room for more.
    const EMPTY_BYTES: usize = 4 * size_of::<Self>();
}

/// Panes go by their start.
#[derive(Debug)]
pub struct Panes<T> {
    hot: BTreeMap<i64, Pane<T>>,
    /// A pane has these on loan while it is changed.
    cold: Option<Box<ColdEntries>>,
    memory_bytes: usize,
}

impl<T> Default for Panes<T> {
    fn default() -> Self {
        Self { hot: BTreeMap::new(), cold: None, memory_bytes: 0 }
    }
}

impl<T: Spillable> Panes<T> {
    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Calls `change` with a pane's map, and adds the bytes that it returns to the pane's.
    #[inline(always)]
    pub fn change<R>(&mut self, start_us: i64, change: impl FnOnce(&mut Keyed<T>) -> (usize, R)) -> R {
        let pane = self.hot.entry(start_us).or_insert_with(|| {
            self.memory_bytes += Pane::<T>::EMPTY_BYTES;
            Pane { keyed: Keyed::in_scope(start_us), memory_bytes: Pane::<T>::EMPTY_BYTES }
        });
        std::mem::swap(&mut pane.keyed.cold, &mut self.cold);
        let (added_bytes, outcome) = change(&mut pane.keyed);
        std::mem::swap(&mut pane.keyed.cold, &mut self.cold);
        pane.memory_bytes += added_bytes;
        self.memory_bytes += added_bytes;
        outcome
    }

    /// The starts of the panes in `range_us`, in order.
    pub fn starts_us(&self, mut range_us: Range<i64>) -> impl Iterator<Item = i64> + Clone {
        std::iter::from_fn(move || {
            let range = Some(range_us.clone()).filter(|range| !range.is_empty())?;
            let cold_us = self.cold.as_ref().and_then(|cold| cold.first_scope(range.start..=range.end - 1));
            let start_us = self.hot.range(range).next().map(|pane| *pane.0).into_iter().chain(cold_us).min()?;
            range_us.start = start_us + 1;
            Some(start_us)
        })
    }

    fn read<R>(&self, start_us: i64, read: impl FnOnce(&Keyed<T>, Option<&ColdEntries>) -> R) -> R {
        match self.hot.get(&start_us) {
            Some(pane) => read(&pane.keyed, self.cold.as_deref()),
            None => read(&Keyed::in_scope(start_us), self.cold.as_deref()),
        }
    }

    /// Shows a pane's entries with their serials, in order, until `visit` fails.
    pub fn try_each(&self, start_us: i64, mut visit: impl FnMut(i64, Members, &T) -> Result<()>) -> Result<()> {
        self.read(start_us, |keyed, cold| {
            keyed.walk(cold, |serial, (_, keys, item)| visit(serial, Members(keys), item))
        })
    }

    /// The items of the panes before `limit_us`, if none is on disk.
    pub fn resident(&self, limit_us: i64) -> Option<impl Iterator<Item = &T>> {
        self.cold.is_none().then(|| self.hot.range(..limit_us).flat_map(|pane| pane.1.keyed.items()))
    }

    /// See [`Keyed::prefetch_hashed`].
    pub fn prefetch(&self, start_us: i64, hashes: &[u64], read: impl Fn(&T) -> usize) {
        if let Some(pane) = self.hot.get(&start_us) {
            pane.keyed.prefetch_hashed(hashes.iter().copied(), read);
        }
    }

    pub fn forget_before(&mut self, start_us: i64) {
        while let Some(first) = self.hot.first_entry().filter(|first| *first.key() < start_us) {
            self.memory_bytes -= first.remove().memory_bytes;
        }
        self.cold.iter_mut().for_each(|cold| cold.remove_scopes_before(start_us));
        self.cold.take_if(|cold| cold.len() == 0);
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.memory_bytes = 0;
        self.hot.retain(|_, pane| {
            pane.keyed.cold = self.cold.take();
            pane.keyed.spill(disk);
            (self.cold, pane.memory_bytes) = (pane.keyed.cold.take(), 0);
            pane.keyed.len() > 0
        });
    }

    pub fn snapshot(&self, start_us: i64, out: &mut Writer) -> Result<()> {
        self.read(start_us, |keyed, cold| keyed.snapshot_with(cold, out))
    }

    /// See [`Keyed::restore_with`].
    pub fn restore(
        &mut self,
        start_us: i64,
        input: &mut Reader,
        adapt: impl Fn(&[u8], &mut T) -> Result<()>,
    ) -> Result<()> {
        self.change(start_us, |keyed| match keyed.restore_with(input, adapt) {
            Ok(items_bytes) => (items_bytes + keyed.memory_bytes(), Ok(())),
            Err(error) => (0, Err(error)),
        })
    }
}
