//! Records in time order within each key and grid cell: the index for the closest in time.
//!
//! Those of one key and cell are a *line*. It is a sorted list while it is short, and in a B-tree beyond that.

use super::hashed::Scratch;
use super::layout::{Layout, Query};
use crate::document::equality::mix;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::state::{Disk, Grid, Sorted};
use foldhash::HashMap;
use rayon::prelude::*;
use smallvec::SmallVec;

/// Lines are spread over this many parts, so that threads can insert side by side.
const PARTS: usize = 16;
/// Inserting into a list this short is quicker than into a tree, wherever the entry goes.
const FEW: usize = 128;

/// A record's start, sequence and offset.
type Entry = [i64; 3];

#[derive(Debug, Default)]
struct Part {
    /// A line whose list is empty is in the tree.
    lists: HashMap<u64, SmallVec<[Entry; 1]>>,
    listed: usize,
    tree: Sorted<4>,
    /// If so, every line is in the tree.
    has_spilled: bool,
    /// These wait for [`Timeline::settle`].
    pending: Vec<(u64, Entry)>,
}

fn key_of(line: u64, [start_us, sequence, offset]: Entry) -> [i64; 4] {
    [line as i64, start_us, sequence, offset]
}

impl Part {
    fn settle(&mut self) {
        let mut for_tree = Vec::new();
        for (line, entry) in self.pending.drain(..) {
            let mut is_new = false;
            let list = (!self.has_spilled).then(|| {
                self.lists.entry(line).or_insert_with(|| {
                    is_new = true;
                    SmallVec::new()
                })
            });
            match list.filter(|list| is_new || !list.is_empty()) {
                Some(list) if list.len() < FEW => {
                    list.insert(list.iter().rposition(|other| *other < entry).map_or(0, |at| at + 1), entry);
                    self.listed += 1;
                }
                list => {
                    let moved = list.map(std::mem::take).unwrap_or_default();
                    self.listed -= moved.len();
                    for_tree.extend(moved.into_iter().chain([entry]).map(|entry| key_of(line, entry)));
                }
            }
        }
        self.tree.extend(for_tree);
    }

    fn memory_bytes(&self) -> usize {
        let lists_bytes =
            self.lists.len() * size_of::<(u64, SmallVec<[Entry; 1]>)>() + self.listed * size_of::<Entry>();
        lists_bytes * 3 / 2 + self.tree.memory_bytes() + size_of_val(&self.pending[..])
    }
}

#[derive(Debug)]
pub struct Timeline {
    grid: Option<Grid>,
    parts: Box<[Part; PARTS]>,
}

enum Line<'l> {
    Listed(&'l [Entry]),
    InTree(&'l Sorted<4>, u64),
}

fn part_of(line: u64) -> usize {
    mix(line, 0) as usize % PARTS
}

impl Timeline {
    pub fn new(layout: &Layout) -> Self {
        Self { grid: layout.grid(), parts: Box::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.parts.iter().map(Part::memory_bytes).sum()
    }

    pub fn spill(&mut self, disk: &Disk) {
        for part in self.parts.iter_mut() {
            let lists = std::mem::take(&mut part.lists).into_iter();
            part.pending.extend(lists.flat_map(|(line, list)| list.into_iter().map(move |entry| (line, entry))));
            (part.listed, part.has_spilled) = (0, true);
            part.settle();
            part.pending.shrink_to_fit();
            part.tree.spill(disk);
        }
    }

    #[inline]
    pub fn insert(&mut self, record: Record, offset: usize) {
        let cell = self.grid.as_ref().zip(record.point()).map_or(0, |(grid, point)| grid.cell(point));
        for line in record.hashes().map(|hash| hash ^ cell) {
            let entry = [record.span().start_us, record.sequence() as i64, offset as i64];
            self.parts[part_of(line)].pending.push((line, entry));
        }
    }

    pub fn settle(&mut self) {
        let unsettled: Vec<&mut Part> = self.parts.iter_mut().filter(|part| !part.pending.is_empty()).collect();
        unsettled.into_par_iter().for_each(Part::settle);
    }

    /// Walks outwards from `time_us`, the last in input order first, until `is_done` in each direction.
    #[inline]
    pub fn walk_outwards(
        &self,
        query: Query,
        time_us: i64,
        scratch: &mut Scratch,
        mut is_done: impl FnMut(usize) -> bool,
    ) {
        self.each_line(query, scratch, |line| match line {
            Line::Listed(list) => walk_list(list, query.window, time_us, &mut is_done),
            Line::InTree(tree, line) => walk_tree(tree, line, query.window, time_us, &mut is_done),
        });
    }

    /// Walks each line from the start of the window, in the order of time and then of the input, until `is_done`.
    pub fn walk_upwards(&self, query: Query, scratch: &mut Scratch, mut is_done: impl FnMut(usize) -> bool) {
        let (first, last) = ([query.window.start_us, 0, 0], [query.window.end_us, i64::MAX, i64::MAX]);
        self.each_line(query, scratch, |line| match line {
            Line::Listed(list) => {
                let later = list[list.partition_point(|entry| *entry < first)..].iter();
                _ = later.take_while(|entry| **entry <= last).any(|entry| is_done(entry[2] as usize));
            }
            Line::InTree(tree, line) => {
                let mut from = key_of(line, first);
                while let Some(key) = tree.first_in(from..=key_of(line, last))
                    && !is_done(key[3] as usize)
                {
                    from = [key[0], key[1], key[2], key[3] + 1];
                }
            }
        });
    }

    #[inline(always)]
    fn each_line(&self, query: Query, scratch: &mut Scratch, mut walk: impl FnMut(Line)) {
        scratch.find_cells(self.grid.as_ref(), query.record);
        for hash in query.record.hashes() {
            for line in scratch.cells.iter().map(|cell| hash ^ cell) {
                let part = &self.parts[part_of(line)];
                match part.lists.get(&line) {
                    Some(list) if !list.is_empty() => walk(Line::Listed(list)),
                    None if !part.has_spilled => {}
                    _ => walk(Line::InTree(&part.tree, line)),
                }
            }
        }
    }
}

#[inline(always)]
fn walk_list(list: &[Entry], Span { start_us, end_us }: Span, time_us: i64, is_done: &mut impl FnMut(usize) -> bool) {
    let (earlier, later) = list.split_at(list.partition_point(|entry| entry[0] <= time_us.min(end_us)));
    _ = earlier.iter().rev().take_while(|entry| entry[0] >= start_us).any(|entry| is_done(entry[2] as usize));
    if end_us > time_us {
        let later = &later[later.partition_point(|entry| entry[0] < start_us)..];
        let instants = later.chunk_by(|a, b| a[0] == b[0]).take_while(|instant| instant[0][0] <= end_us);
        _ = instants.flat_map(|instant| instant.iter().rev()).any(|entry| is_done(entry[2] as usize));
    }
}

fn walk_tree(
    tree: &Sorted<4>,
    line: u64,
    Span { start_us, end_us }: Span,
    time_us: i64,
    is_done: &mut dyn FnMut(usize) -> bool,
) {
    let between = |from_us: i64, to_us: i64| key_of(line, [from_us, 0, 0])..=key_of(line, [to_us, i64::MAX, i64::MAX]);
    let mut walk = |from_us, to_us| tree.downwards(between(from_us, to_us)).any(|key| is_done(key[3] as usize));
    walk(start_us, time_us.min(end_us));
    let mut from_us = start_us.max(time_us + 1);
    while let Some([_, next_us, ..]) = tree.first_in(between(from_us, end_us))
        && !walk(next_us, next_us)
    {
        from_us = next_us + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_walked_as_a_tree_is() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut list = Vec::from_iter((0..random.i64(0..12)).map(|number| [random.i64(0..9), number, number]));
            list.sort_unstable();
            let mut tree = Sorted::default();
            tree.extend(list.iter().map(|&entry| key_of(7, entry)).collect());
            let ([start_us, end_us, time_us], last) = ([(); 3].map(|()| random.i64(-1..10)), random.usize(..16));
            let (window, mut shown) = (Span { start_us, end_us }, [Vec::new(), Vec::new()]);
            let mut show = |way: usize, offset| (shown[way].push(offset), offset % 8 == last).1;
            walk_list(&list, window, time_us, &mut |offset| show(0, offset));
            walk_tree(&tree, 7, window, time_us, &mut |offset| show(1, offset));
            assert_eq!(shown[0], shown[1]);
        }
    }
}
