//! Records in time order within each key and grid cell: the index for the closest in time.

use super::hashed::Scratch;
use super::layout::{Layout, Query};
use crate::document::equality::mix;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::state::{Disk, Grid, Sorted};
use rayon::prelude::*;

/// Keys are spread over this many trees, so that threads can insert side by side.
const TREES: usize = 16;

/// A hash of key and cell, then start, sequence and offset.
type Entry = [i64; 4];

#[derive(Debug, Default)]
struct Tree {
    entries: Sorted<4>,
    /// These wait for [`Timeline::settle`].
    pending: Vec<Entry>,
}

#[derive(Debug)]
pub struct Timeline {
    grid: Option<Grid>,
    trees: Box<[Tree; TREES]>,
}

fn tree_of(line: u64) -> usize {
    mix(line, 0) as usize % TREES
}

impl Timeline {
    pub fn new(layout: &Layout) -> Self {
        Self { grid: layout.grid(), trees: Box::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.trees.iter().map(|tree| tree.entries.memory_bytes() + size_of_val(&tree.pending[..])).sum()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.settle();
        self.trees.iter_mut().for_each(|tree| tree.entries.spill(disk));
    }

    pub fn insert(&mut self, record: Record, offset: usize) {
        let cell = self.grid.as_ref().zip(record.point()).map_or(0, |(grid, point)| grid.cell(point));
        for line in record.hashes().map(|hash| hash ^ cell) {
            let entry = [line as i64, record.span().start_us, record.sequence() as i64, offset as i64];
            self.trees[tree_of(line)].pending.push(entry);
        }
    }

    pub fn settle(&mut self) {
        let unsettled: Vec<&mut Tree> = self.trees.iter_mut().filter(|tree| !tree.pending.is_empty()).collect();
        unsettled.into_par_iter().for_each(|tree| tree.entries.extend(std::mem::take(&mut tree.pending)));
    }

    /// Walks outwards from `time_us`, the last in input order first, until `is_done` in each direction.
    pub fn walk_outwards(
        &self,
        query: Query,
        time_us: i64,
        scratch: &mut Scratch,
        mut is_done: impl FnMut(usize) -> bool,
    ) {
        scratch.find_cells(self.grid.as_ref(), query.record);
        let Span { start_us, end_us } = query.window;
        for line in query.record.hashes().flat_map(|hash| scratch.cells.iter().map(move |cell| hash ^ cell)) {
            let entries = &self.trees[tree_of(line)].entries;
            let between =
                |from_us: i64, to_us: i64| [line as i64, from_us, 0, 0]..=[line as i64, to_us, i64::MAX, i64::MAX];
            let mut walk =
                |from_us, to_us| entries.downwards(between(from_us, to_us)).any(|key| is_done(key[3] as usize));
            walk(start_us, time_us.min(end_us));
            let mut from_us = start_us.max(time_us + 1);
            while let Some([_, next_us, ..]) = entries.first_in(between(from_us, end_us))
                && !walk(next_us, next_us)
            {
                from_us = next_us + 1;
            }
        }
    }
}
