//! Finds the stored records that might match a probe. It may show too many, never too few.

use super::boxes::{Boxes, Extent};
use super::cells::{Cells, Reach};
use super::chains::Chains;
use super::disk_map::DiskMap;
use super::grid::Grid;
use super::patterns::Patterns;
use super::{Disk, Lookup, Sorted, Store, Visit};
use crate::document::equality::mix;
use crate::document::geometry::{Bounds, Space};
use crate::document::number::to_f64;
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::pattern;
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    /// A hash of key, grid cell and time bucket: for instants and points under fixed tolerances.
    Hash,
    /// An R-tree for each key: for spans, areas and varying radii.
    Tree,
    /// Key and grid cell, then time order: for the closest in time.
    Timeline,
    /// An inverted index on pattern leaves.
    Leaves,
}

#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub structure: Structure,
    /// The length of the time window that a probe asks for, if time is indexed.
    pub window_us: Option<i64>,
    /// Whether a record is found anywhere in its span, or only at its start.
    pub by_span: bool,
    /// Set if place is indexed.
    pub space: Option<Space>,
    /// The fixed radius that a grid is made for.
    pub radius_m: f64,
    /// The slot with a record's own radius.
    pub radius_slot: Option<usize>,
    /// The slot with a pattern's or subject's terms, and whether the stored records are the patterns.
    pub terms: Option<(usize, bool)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    pub record: Record<'a>,
    pub window: Span,
    pub margin_m: f64,
}

#[derive(Debug)]
pub struct Index {
    layout: Layout,
    grid: Option<Grid>,
    /// Time buckets are the power of two above the window, so a probe meets two at most. A grid's are twice that,
    /// since its entries are cheap to refuse.
    bucket_shift: Option<u32>,
    /// The hash of a job with no place, and of one with.
    chains: Chains,
    marked: Cells,
    /// What either has moved to disk, by hash and offset.
    disk_map: Option<DiskMap<2>>,
    boxes: Boxes,
    /// By key and cell, start, sequence and offset.
    timeline: Sorted<4>,
    patterns: Patterns,
    cells: Vec<u64>,
    lookups: Vec<Lookup>,
    reaches: Vec<Reach>,
}

/// Keys' hashes are well mixed already; cells and buckets are not.
#[inline(always)]
fn address(hash: u64, cell: u64, bucket: i64) -> u64 {
    mix(hash ^ cell, bucket as u64)
}

impl Index {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            grid: layout.space.map(|space| Grid::new(layout.radius_m, 2.0, space)),
            bucket_shift: layout
                .window_us
                .map(|window_us| (64 - window_us.leading_zeros() + u32::from(layout.space.is_some())).min(62)),
            chains: Chains::default(),
            marked: Cells::default(),
            boxes: Boxes::default(),
            disk_map: None,
            timeline: Sorted::default(),
            patterns: Patterns::default(),
            cells: vec![0],
            lookups: Vec::new(),
            reaches: Vec::new(),
        }
    }

    pub fn structure(&self) -> Structure {
        self.layout.structure
    }

    pub fn memory_bytes(&self) -> usize {
        self.chains.memory_bytes()
            + self.marked.memory_bytes()
            + self.boxes.memory_bytes()
            + self.timeline.memory_bytes()
            + self.patterns.memory_bytes()
    }

    /// Trees and pattern leaves stay in memory.
    pub fn spill(&mut self, disk: &Disk) {
        let mut entries: Vec<(u32, usize)> = self.chains.entries().chain(self.marked.entries()).collect();
        (self.chains, self.marked) = Default::default();
        if !entries.is_empty() {
            entries.sort_unstable();
            let keys = entries.into_iter().map(|(hash, offset)| ([hash.into(), offset as i64], []));
            self.disk_map.get_or_insert_with(|| DiskMap::new(disk)).extend(keys);
        }
        self.timeline.spill(disk);
    }

    /// Turns a tree of instants and lone points, probed at the layout's radius, into a grid, which can go to disk.
    pub fn flatten(&mut self, store: &Store) {
        if self.layout.structure == Structure::Tree {
            self.layout.structure = Structure::Hash;
            self.rebuild(store);
        }
    }

    /// Files the store's records anew.
    pub fn rebuild(&mut self, store: &Store) {
        self.clear();
        store.each(|offset, record| {
            if !record.has(UNMATCHABLE) {
                self.insert(record, offset);
            }
            store.disk().filter(|disk| disk.is_tight(self.memory_bytes())).inspect(|disk| self.spill(disk));
        });
    }

    fn clear(&mut self) {
        self.chains.clear();
        self.marked.clear();
        self.boxes.clear();
        (self.disk_map, self.timeline) = Default::default();
        self.patterns = Patterns::default();
    }

    /// A grid holds only lone points, so the first area or set of places turns the index into a tree.
    #[inline]
    pub fn make_ready_for(&mut self, record: Record, store: &Store) {
        if record.has_shapes() && self.layout.space.is_some() && self.layout.structure != Structure::Tree {
            self.layout.structure = Structure::Tree;
            self.rebuild(store);
        }
    }

    #[inline(always)]
    fn cell(&self, record: Record) -> u64 {
        match (&self.grid, record.point()) {
            (Some(grid), Some(point)) => grid.cell(point),
            _ => 0,
        }
    }

    #[inline(always)]
    fn bucket(&self, time_us: i64) -> i64 {
        self.bucket_shift.map_or(0, |shift| time_us >> shift)
    }

    /// A time for a mark: about a million to a bucket at most.
    #[inline(always)]
    fn ticks(&self, time_us: i64) -> i64 {
        self.bucket_shift.map_or(0, |shift| time_us >> shift.saturating_sub(20))
    }

    #[inline(always)]
    fn clashes(&self, record: Record, is_stored: bool) -> u32 {
        self.layout
            .terms
            .map_or(0, |(slot, of_patterns)| pattern::clashes(record.slot(slot).data, of_patterns == is_stored))
    }

    /// The time buckets of a probe of the hash, and with a grid, its reach. Finds its cells.
    #[inline(always)]
    fn aim(&mut self, query: Query) -> (std::ops::Range<i64>, Option<Reach>) {
        self.find_cells(query.record);
        let Span { start_us, end_us } = query.window;
        let (from, to) = (self.ticks(start_us), self.ticks(end_us));
        let reach = match (&self.grid, query.record.point()) {
            (Some(grid), Some(point)) => {
                Some(grid.reach(point, from as i32, (to - from) as u32, self.clashes(query.record, false)))
            }
            _ => None,
        };
        (self.bucket(start_us)..self.bucket(end_us) + 1, reach)
    }

    fn time_axis(&self, span: Span) -> Option<[f64; 2]> {
        self.layout.window_us.map(|_| Extent::time_axis(span.start_us, span.end_us))
    }

    fn stored_time_axis(&self, record: Record) -> Option<[f64; 2]> {
        let span = record.span();
        self.time_axis(if self.layout.by_span { span } else { Span { end_us: span.start_us, ..span } })
    }

    #[inline]
    fn extents(&self, record: Record, time: Option<[f64; 2]>, margin_m: f64) -> SmallVec<[Extent; 2]> {
        const MAX_ENTRIES: usize = 100_000;
        let Some(space) = self.layout.space else { return SmallVec::from_elem(Extent::new([None, None, time]), 1) };
        let mut all = SmallVec::<[Bounds; 2]>::new();
        record.place().cover(space, margin_m, |bounds| all.push(bounds));
        if all.len() > 2 && all.len() * record.hashes().len() > MAX_ENTRIES {
            all = SmallVec::from_elem(all.iter().fold(Bounds::EMPTY, |sum, bounds| sum.with(*bounds)), 1);
        }
        all.iter()
            .map(|bounds| {
                Extent::new([Some([bounds.low[0], bounds.high[0]]), Some([bounds.low[1], bounds.high[1]]), time])
            })
            .collect()
    }

    #[inline]
    pub fn insert(&mut self, record: Record, offset: usize) {
        if self.layout.structure != Structure::Hash {
            return self.insert_unhashed(record, offset);
        }
        let (cell, bucket) = (self.cell(record), self.bucket(record.span().start_us));
        let mark = self.grid.as_ref().zip(record.point()).map(|(grid, point)| {
            grid.mark(point, self.ticks(record.span().start_us) as i32, self.clashes(record, true))
        });
        for hash in record.hashes() {
            match mark {
                Some(mark) => self.marked.insert(address(hash, cell, bucket), mark, offset),
                None => self.chains.insert(address(hash, cell, bucket), offset),
            }
        }
    }

    fn insert_unhashed(&mut self, record: Record, offset: usize) {
        let time = self.stored_time_axis(record);
        let (slot, of_patterns) = self.layout.terms.unwrap_or_default();
        match self.layout.structure {
            Structure::Leaves if of_patterns => self.patterns.insert_pattern(record.slot(slot).data, time, offset),
            Structure::Leaves => self.patterns.insert_subject(record.slot(slot).data, time, offset),
            Structure::Timeline => {
                let cell = self.cell(record);
                for hash in record.hashes() {
                    self.timeline.insert(
                        [(hash ^ cell) as i64, record.span().start_us, record.sequence() as i64, offset as i64],
                        (),
                    );
                }
            }
            Structure::Hash | Structure::Tree => {
                let margin_m = self.layout.radius_slot.and_then(|slot| to_f64(record.slot(slot))).unwrap_or(0.0);
                for extent in self.extents(record, time, margin_m) {
                    record.hashes().for_each(|hash| self.boxes.insert(hash, extent, offset));
                }
            }
        }
    }

    /// Reads the slots that inserting these records will, so that the cache misses overlap.
    #[inline]
    pub fn warm<'r>(&self, records: impl Iterator<Item = Record<'r>>) {
        if self.layout.structure == Structure::Hash && self.grid.is_none() {
            let heads = records
                .map(|record| self.chains.head(address(record.first_hash(), 0, self.bucket(record.span().start_us))));
            std::hint::black_box(heads.fold(0, |sum, head| sum ^ head));
        }
    }

    /// Lists the candidates of a group of probes, each with its probe's number, in no order. This is much
    /// quicker than one probe after another. Returns false if the probes are not of the usual, small kind.
    #[inline]
    pub fn gather<'q>(&mut self, queries: impl Iterator<Item = Query<'q>>, found: &mut Vec<(u32, usize)>) -> bool {
        const LIMIT: usize = 1 << 14;
        found.clear();
        self.lookups.clear();
        self.reaches.clear();
        for (probe, query) in (0..).zip(queries) {
            if self.layout.structure != Structure::Hash || !query.record.is_usual() || self.disk_map.is_some() {
                return false;
            }
            let ((buckets, reach), key) = (self.aim(query), query.record.first_hash());
            self.reaches.extend(reach);
            for bucket in buckets {
                let lookup = |&cell| Lookup { probe, hash: address(key, cell, bucket) as u32, cursor: 0 };
                self.lookups.extend(self.cells.iter().map(lookup));
            }
        }
        match self.grid {
            Some(_) => self.marked.gather(&mut self.lookups, &self.reaches, found, LIMIT),
            None => self.chains.gather(&mut self.lookups, found, LIMIT),
        }
    }

    #[inline(always)]
    fn find_cells(&mut self, record: Record) {
        if let (Some(grid), Some(point)) = (&self.grid, record.point()) {
            self.cells.clear();
            grid.cells_near(point, &mut self.cells);
        }
    }

    /// Shows the candidates, some perhaps twice. Not for a timeline.
    #[inline(always)]
    pub fn probe(&mut self, query: Query, store: &Store, mut visit: impl FnMut(usize) -> Visit) {
        if self.layout.structure != Structure::Hash {
            return self.probe_unhashed(query, store, &mut visit);
        }
        let (buckets, reach) = self.aim(query);
        for hash in query.record.hashes() {
            for bucket in buckets.clone() {
                let goes_on = match &reach {
                    None => self.chains.probe(address(hash, 0, bucket), &mut visit),
                    Some(reach) => {
                        self.cells.iter().all(|&cell| self.marked.probe(address(hash, cell, bucket), reach, &mut visit))
                    }
                };
                if !goes_on || (self.disk_map.is_some() && !self.probe_disk_map(hash, bucket, &mut visit)) {
                    return;
                }
            }
        }
    }

    /// Returns whether to go on.
    #[cold]
    fn probe_disk_map(&mut self, hash: u64, bucket: i64, visit: &mut dyn FnMut(usize) -> Visit) -> bool {
        let Some(disk_map) = &mut self.disk_map else { return true };
        for address in self.cells.iter().map(|&cell| i64::from(address(hash, cell, bucket) as u32)) {
            for (key, _) in disk_map.entries([address, 0]..=[address, i64::MAX]) {
                match visit(key[1] as usize) {
                    Visit::Next => {}
                    Visit::Remove => drop(disk_map.remove(key)),
                    Visit::Stop => return false,
                }
            }
        }
        true
    }

    fn probe_unhashed(&mut self, query: Query, store: &Store, mut visit: &mut dyn FnMut(usize) -> Visit) {
        let time = self.time_axis(query.window);
        let (slot, of_patterns) = self.layout.terms.unwrap_or_default();
        match self.layout.structure {
            Structure::Leaves if of_patterns => self.patterns.probe_patterns(query.record.slot(slot).data, time, visit),
            Structure::Leaves => {
                let mut patterns = std::mem::take(&mut self.patterns);
                type Filer<'f> = dyn FnMut(&[u8], Option<[f64; 2]>, usize) + 'f;
                let stored = |file: &mut Filer| {
                    store.each(|offset, record| file(record.slot(slot).data, self.stored_time_axis(record), offset));
                };
                patterns.probe_subjects(query.record.slot(slot).data, time, stored, visit);
                self.patterns = patterns;
            }
            _ => {
                let extents = self.extents(query.record, time, query.margin_m);
                extents
                    .into_iter()
                    .all(|extent| query.record.hashes().all(|hash| self.boxes.probe(hash, extent, &mut visit)));
            }
        }
    }

    /// Walks a timeline outwards from `time_us`, the last in input order first, until `is_done` in each direction.
    pub fn walk_outwards(&mut self, query: Query, time_us: i64, mut is_done: impl FnMut(usize) -> bool) {
        self.find_cells(query.record);
        let Span { start_us, end_us } = query.window;
        for line in query.record.hashes().flat_map(|hash| self.cells.iter().map(move |cell| hash ^ cell)) {
            let between =
                |from_us: i64, to_us: i64| [line as i64, from_us, 0, 0]..=[line as i64, to_us, i64::MAX, i64::MAX];
            let mut walk =
                |from_us, to_us| self.timeline.downwards(between(from_us, to_us)).any(|key| is_done(key[3] as usize));
            walk(start_us, time_us.min(end_us));
            let mut from_us = start_us.max(time_us + 1);
            while let Some([_, next_us, ..]) = self.timeline.first_in(between(from_us, end_us))
                && !walk(next_us, next_us)
            {
                from_us = next_us + 1;
            }
        }
    }
}
