//! One hash of key, grid cell and time bucket: the index of instants and points under fixed tolerances.

use super::cells::{Cells, Reached};
use super::layout::{Layout, Query};
use crate::document::equality::mix;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::pattern;
use crate::state::chains::{Chains, Lookup};
use crate::state::disk_map::DiskMap;
use crate::state::grid::Reach;
use crate::state::{Disk, Grid};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

/// A prober's buffers, so that many threads can probe one index.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(super) cells: Vec<u64>,
    lookups: Vec<Lookup>,
    reaches: Vec<Reach>,
    reached: Reached,
}

impl Scratch {
    /// Finds the cells around a record. With no grid, all records are in cell zero.
    #[inline(always)]
    pub(super) fn find_cells(&mut self, grid: Option<&Grid>, record: Record) {
        self.cells.clear();
        match grid.zip(record.point()) {
            Some((grid, point)) => grid.cells_near(point, &mut self.cells),
            None => self.cells.push(0),
        }
    }
}

#[derive(Debug)]
pub struct Hashed {
    grid: Option<Grid>,
    /// Time buckets are the power of two above the window, so a probe meets two at most. A grid's are twice that,
    /// since its entries are cheap to refuse.
    bucket_shift: Option<u32>,
    terms: Option<(usize, bool)>,
    /// Random, since a job may have no key to hash, and cells and times must not be made to collide either.
    salt: u64,
    /// The entries of a job with no place, and of one with.
    chains: Chains,
    marked: Cells,
    /// What either has moved to disk, by hash and offset.
    spilled: Option<DiskMap<2>>,
}

impl Hashed {
    pub fn new(layout: &Layout) -> Self {
        let shift = |window_us: i64| (64 - window_us.leading_zeros() + u32::from(layout.space.is_some())).min(62);
        let (chains, marked, spilled) = Default::default();
        Self {
            grid: layout.grid(),
            bucket_shift: layout.window_us.map(shift),
            terms: layout.terms,
            salt: RandomState::new().hash_one(()),
            chains,
            marked,
            spilled,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.chains.memory_bytes() + self.marked.memory_bytes()
    }

    pub fn has_spilled(&self) -> bool {
        self.spilled.is_some()
    }

    pub fn clear(&mut self) {
        self.chains.clear();
        self.marked.clear();
        self.spilled = None;
    }

    pub fn spill(&mut self, disk: &Disk) {
        let mut entries: Vec<(u32, usize)> = self.chains.entries().chain(self.marked.entries()).collect();
        (self.chains, self.marked) = Default::default();
        if !entries.is_empty() {
            entries.sort_unstable();
            let keys = entries.into_iter().map(|(hash, offset)| ([hash.into(), offset as i64], []));
            self.spilled.get_or_insert_with(|| DiskMap::new(disk)).extend(keys);
        }
    }

    /// Keys' hashes are well mixed already; cells and buckets are not.
    #[inline(always)]
    fn address(&self, hash: u64, cell: u64, bucket: i64) -> u64 {
        mix(hash ^ cell ^ self.salt, bucket as u64)
    }

    #[inline(always)]
    fn bucket(&self, time_us: i64) -> i64 {
        self.bucket_shift.map_or(0, |shift| time_us >> shift)
    }

    #[inline(always)]
    fn buckets(&self, window: Span) -> Range<i64> {
        self.bucket(window.start_us)..self.bucket(window.end_us) + 1
    }

    /// Where in this bucket a time is, or the nearer end of it.
    #[inline(always)]
    fn tick_in(&self, bucket: i64, time_us: i64) -> u16 {
        let tick = |shift: u32| time_us.saturating_sub(bucket << shift) >> shift.saturating_sub(u16::BITS);
        self.bucket_shift.map_or(0, tick).clamp(0, u16::MAX.into()) as u16
    }

    /// A time for a mark: about a million to a bucket at most.
    #[inline(always)]
    fn ticks(&self, time_us: i64) -> i64 {
        self.bucket_shift.map_or(0, |shift| time_us >> shift.saturating_sub(20))
    }

    #[inline(always)]
    fn clashes(&self, record: Record, is_stored: bool) -> u32 {
        self.terms.map_or(0, |(slot, of_patterns)| pattern::clashes(record.slot(slot).data, of_patterns == is_stored))
    }

    /// A probe's time buckets, and with a grid, its reach. Leaves its cells in `scratch`.
    #[inline(always)]
    fn aim(&self, query: Query, scratch: &mut Scratch) -> (Range<i64>, Option<Reach>) {
        scratch.find_cells(self.grid.as_ref(), query.record);
        let Span { start_us, end_us } = query.window;
        let (from, to) = (self.ticks(start_us), self.ticks(end_us));
        let reach = match (&self.grid, query.record.point()) {
            (Some(grid), Some(point)) => {
                Some(grid.reach(point, from as i32, (to - from) as u32, self.clashes(query.record, false)))
            }
            _ => None,
        };
        (self.buckets(query.window), reach)
    }

    #[inline(always)]
    pub fn insert(&mut self, record: Record, offset: usize) {
        let (start_us, placed) = (record.span().start_us, self.grid.as_ref().zip(record.point()));
        let (cell, bucket) = (placed.map_or(0, |(grid, point)| grid.cell(point)), self.bucket(start_us));
        let mark =
            placed.map(|(grid, point)| grid.mark(point, self.ticks(start_us) as i32, self.clashes(record, true)));
        for hash in record.hashes() {
            match mark {
                Some(mark) => self.marked.insert(self.address(hash, cell, bucket), mark, offset),
                None => self.chains.insert(self.address(hash, cell, bucket), self.tick_in(bucket, start_us), offset),
            }
        }
    }

    /// Reads the slots that inserting these records will, so that the cache misses overlap.
    #[inline]
    pub fn warm<'r>(&self, records: impl Iterator<Item = Record<'r>>) {
        if self.grid.is_none() {
            let head = |record: Record| {
                self.chains.head(self.address(record.first_hash(), 0, self.bucket(record.span().start_us)))
            };
            std::hint::black_box(records.map(head).fold(0, |sum, head| sum ^ head));
        }
    }

    #[inline]
    pub fn gather<'q>(
        &self,
        queries: impl Iterator<Item = (u32, Query<'q>)>,
        scratch: &mut Scratch,
        found: &mut Vec<(u32, usize)>,
    ) -> bool {
        const LIMIT: usize = 1 << 14;
        scratch.lookups.clear();
        scratch.reaches.clear();
        for (probe, query) in queries {
            if !query.record.is_usual() || self.spilled.is_some() {
                return false;
            }
            if self.grid.is_none() {
                for bucket in self.buckets(query.window) {
                    let lookup = Lookup::new(probe, self.address(query.record.first_hash(), 0, bucket));
                    let ticks =
                        [self.tick_in(bucket, query.window.start_us), self.tick_in(bucket, query.window.end_us)];
                    scratch.lookups.push(Lookup { ticks, ..lookup });
                }
                continue;
            }
            let ((buckets, reach), key) = (self.aim(query, scratch), query.record.first_hash());
            // A number that was passed over needs an entry too, though nothing reads it.
            reach.into_iter().for_each(|reach| scratch.reaches.resize(probe as usize + 1, reach));
            for bucket in buckets {
                for &cell in &scratch.cells {
                    scratch.lookups.push(Lookup::new(probe, self.address(key, cell, bucket)));
                }
            }
        }
        match self.grid {
            Some(_) => self.marked.gather(&mut scratch.lookups, &scratch.reaches, &mut scratch.reached, found, LIMIT),
            None => self.chains.gather(&mut scratch.lookups, found, LIMIT),
        }
    }

    #[inline(always)]
    pub fn probe(&self, query: Query, scratch: &mut Scratch, visit: &mut impl FnMut(usize) -> bool) {
        let (buckets, reach) = self.aim(query, scratch);
        for hash in query.record.hashes() {
            for bucket in buckets.clone() {
                for address in scratch.cells.iter().map(|&cell| self.address(hash, cell, bucket)) {
                    let goes_on = match &reach {
                        None => self.chains.probe(address, visit),
                        Some(reach) => self.marked.probe(address, reach, visit),
                    };
                    if !goes_on || self.spilled.as_ref().is_some_and(|spilled| !probe_disk(spilled, address, visit)) {
                        return;
                    }
                }
            }
        }
    }
}

/// Returns whether to go on.
#[cold]
fn probe_disk(spilled: &DiskMap<2>, address: u64, visit: &mut dyn FnMut(usize) -> bool) -> bool {
    let address = i64::from(address as u32);
    spilled.entries([address, 0]..=[address, i64::MAX]).all(|(key, _)| visit(key[1] as usize))
}
