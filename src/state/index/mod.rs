//! Finds the stored records that might match a probe. It may show too many, never too few.
//!
//! Probing changes nothing, so any number of threads can do it at once. Whatever does change an index is a step of its
//! own: [`Index::insert`], [`Index::prepare`] and [`Index::settle`].

mod boxes;
mod cells;
mod extent;
mod hashed;
mod layout;
mod packed;
mod patterns;
mod tiles;
mod timeline;

pub use hashed::Scratch;
pub use layout::{Layout, Query, Structure};

use super::{Disk, Store};
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::time::Span;
use boxes::Boxes;
use extent::Extent;
use foldhash::HashSet;
use hashed::Hashed;
use patterns::Patterns;
use smallvec::SmallVec;
use timeline::Timeline;

/// A place with no more boxes than this is met twice too seldom to be worth remembering.
const FEW_EXTENTS: usize = 2;

#[derive(Debug)]
enum Entries {
    Hashed(Hashed),
    Trees(Boxes),
    Timeline(Timeline),
    Leaves(Patterns),
}

#[derive(Debug)]
pub struct Index {
    layout: Layout,
    entries: Entries,
}

impl Index {
    pub fn new(layout: Layout) -> Self {
        let entries = match layout.structure {
            Structure::Hash => Entries::Hashed(Hashed::new(&layout)),
            Structure::Tree => Entries::Trees(Boxes::default()),
            Structure::Timeline => Entries::Timeline(Timeline::new(&layout)),
            Structure::Leaves => Entries::Leaves(Patterns::default()),
        };
        Self { layout, entries }
    }

    /// One whose records will come in the order of time.
    pub fn in_order(layout: Layout) -> Self {
        let mut index = Self::new(layout);
        if let Entries::Trees(boxes) = &mut index.entries {
            boxes.is_in_order = layout.by_span;
        }
        index
    }

    pub fn memory_bytes(&self) -> usize {
        match &self.entries {
            Entries::Hashed(hashed) => hashed.memory_bytes(),
            Entries::Trees(boxes) => boxes.memory_bytes(),
            Entries::Timeline(timeline) => timeline.memory_bytes(),
            Entries::Leaves(patterns) => patterns.memory_bytes(),
        }
    }

    pub fn spill(&mut self, disk: &Disk) {
        match &mut self.entries {
            Entries::Hashed(hashed) => hashed.spill(disk),
            Entries::Timeline(timeline) => timeline.spill(disk),
            Entries::Trees(boxes) | Entries::Leaves(Patterns { boxes, .. }) => boxes.spill(disk),
        }
    }

    pub fn change_to(&mut self, structure: Structure, store: &Store) {
        *self = Self::new(Layout { structure, ..self.layout });
        self.rebuild(store);
    }

    pub fn clear(&mut self) {
        match &mut self.entries {
            // These keep their memory.
            Entries::Hashed(hashed) => hashed.clear(),
            Entries::Trees(boxes) => boxes.clear(),
            _ => *self = Self::new(self.layout),
        }
    }

    /// Files the store's records anew, but for the retired.
    pub fn rebuild(&mut self, store: &Store) {
        self.clear();
        let filed = store.try_each(|offset, record| {
            if self.needs_tree_for(record) {
                return Err(());
            }
            self.file(record, offset);
            store.disk().filter(|disk| disk.is_tight(self.memory_bytes())).inspect(|disk| self.spill(disk));
            Ok(())
        });
        filed.unwrap_or_else(|()| self.change_to(Structure::Tree, store));
    }

    /// A grid holds only lone points, so the first line, area or set of places turns the index into a tree.
    #[inline(always)]
    fn needs_tree_for(&self, record: Record) -> bool {
        record.has_shapes() && self.layout.space.is_some() && self.layout.structure != Structure::Tree
    }

    /// Adds a record that `store` already has at `offset`.
    #[inline(always)]
    pub fn insert(&mut self, record: Record, offset: usize, store: &Store) {
        if self.needs_tree_for(record) { self.change_to(Structure::Tree, store) } else { self.file(record, offset) }
    }

    #[inline(always)]
    fn file(&mut self, record: Record, offset: usize) {
        match &mut self.entries {
            _ if record.has(UNMATCHABLE) => {}
            Entries::Hashed(hashed) => hashed.insert(record, offset),
            Entries::Timeline(timeline) => timeline.insert(record, offset),
            Entries::Leaves(patterns) => patterns.insert(&self.layout, record, offset),
            Entries::Trees(boxes) => insert_boxes(boxes, &self.layout, record, offset),
        }
    }

    /// Files a record under a shorter span than it has. Returns false if it may still be shown for the old one.
    pub fn shorten(&mut self, record: Record, offset: usize, span: Span) -> bool {
        match &mut self.entries {
            _ if !self.layout.by_span || record.has(UNMATCHABLE) => true,
            Entries::Trees(boxes) => {
                let extents = |span| self.layout.stored_extents(record, self.layout.time_axis(span));
                let mut changes = extents(record.span()).into_iter().zip(extents(span));
                changes.all(|(old, new)| record.hashes().all(|hash| boxes.shrink(hash, offset, old, new)))
            }
            _ => false,
        }
    }

    /// Call it between inserting and probing. It puts what was inserted in order, on all threads.
    #[inline]
    pub fn settle(&mut self) {
        match &mut self.entries {
            Entries::Hashed(_) => {}
            Entries::Timeline(timeline) => timeline.settle(),
            Entries::Trees(boxes) | Entries::Leaves(Patterns { boxes, .. }) => boxes.settle(),
        }
    }

    /// After [`Self::settle`], this many probes come next.
    pub fn expect_probes(&mut self, count: usize) {
        if let (Entries::Trees(boxes), Some(_)) = (&mut self.entries, self.layout.space) {
            boxes.expect_probes(count);
        }
    }

    /// Makes the index able to answer a probe by `record`.
    #[inline]
    pub fn prepare(&mut self, record: Record, store: &Store) {
        if self.needs_tree_for(record) {
            self.change_to(Structure::Tree, store);
        } else if let (Entries::Leaves(patterns), false) = (&mut self.entries, self.layout.stores_patterns()) {
            patterns.prepare(&self.layout, record, store);
        }
    }

    /// Reads what inserting these records will, so that the cache misses overlap.
    #[inline]
    pub fn warm<'r>(&self, records: impl Iterator<Item = Record<'r>>) {
        if let Entries::Hashed(hashed) = &self.entries {
            hashed.warm(records);
        }
    }

    /// Lists the candidates of a group of numbered probes, in no order. This is much quicker than one probe after
    /// another. Returns false if the probes are not of the usual, small kind.
    #[inline]
    pub fn gather<'q>(
        &self,
        queries: impl Iterator<Item = (u32, Query<'q>)>,
        scratch: &mut Scratch,
        found: &mut Vec<(u32, usize)>,
    ) -> bool {
        found.clear();
        matches!(&self.entries, Entries::Hashed(hashed) if hashed.gather(queries, scratch, found))
    }

    /// Shows the candidates, some perhaps twice, while `visit` returns true. A timeline shows them outwards in time, and
    /// `visit` stops one direction at a time. Returns false, having shown none, if it needs [`Self::prepare`] first.
    #[inline(always)]
    #[must_use]
    pub fn probe(&self, query: Query, scratch: &mut Scratch, mut visit: impl FnMut(usize) -> bool) -> bool {
        match &self.entries {
            _ if self.needs_tree_for(query.record) => return false,
            Entries::Hashed(hashed) => hashed.probe(query, scratch, &mut visit),
            Entries::Timeline(timeline) => {
                timeline.walk_outwards(query, query.record.span().start_us, scratch, |offset| !visit(offset))
            }
            Entries::Leaves(patterns) => return patterns.probe(&self.layout, query, &mut visit),
            Entries::Trees(boxes) => probe_boxes(boxes, &self.layout, query, &mut visit),
        }
        true
    }

    /// Shows a timeline's candidates from the earliest on. `is_done` stops one key and cell at a time. Returns false as
    /// [`Self::probe`] does, and for any other index.
    #[must_use]
    pub fn probe_in_order(&self, query: Query, scratch: &mut Scratch, is_done: impl FnMut(usize) -> bool) -> bool {
        match &self.entries {
            Entries::Timeline(timeline) if !self.needs_tree_for(query.record) => {
                timeline.walk_upwards(query, scratch, is_done);
                true
            }
            _ => false,
        }
    }

    /// Whether its one table on disk must be read for every probe. A timeline has several.
    pub fn is_on_disk(&self) -> bool {
        matches!(&self.entries, Entries::Hashed(hashed) if hashed.has_spilled())
    }

    pub fn structure(&self) -> Structure {
        self.layout.structure
    }

    pub fn is_timeline(&self) -> bool {
        self.layout.structure == Structure::Timeline
    }
}

fn insert_boxes(boxes: &mut Boxes, layout: &Layout, record: Record, offset: usize) {
    let extents = layout.stored_extents(record, layout.stored_time_axis(record));
    boxes.has_chains |= extents.len() > FEW_EXTENTS;
    for extent in extents {
        record.hashes().for_each(|hash| boxes.insert(hash, extent, offset));
    }
}

fn probe_boxes(boxes: &Boxes, layout: &Layout, query: Query, visit: &mut dyn FnMut(usize) -> bool) {
    let extents = layout.extents(query.record, layout.time_axis(query.window), query.margin_m);
    if !boxes.has_chains && extents.len() <= FEW_EXTENTS {
        return probe_extents(boxes, &extents, query, visit);
    }
    // Two lines side by side meet in each of their boxes, and must not be measured that many times.
    let (mut first, mut rest) = (SmallVec::<[usize; 8]>::new(), HashSet::default());
    probe_extents(boxes, &extents, query, &mut |offset| {
        if first.contains(&offset) {
            true
        } else if first.len() < first.inline_size() {
            first.push(offset);
            visit(offset)
        } else {
            !rest.insert(offset) || visit(offset)
        }
    })
}

fn probe_extents(boxes: &Boxes, extents: &[Extent], query: Query, mut visit: &mut dyn FnMut(usize) -> bool) {
    for &extent in extents {
        for hash in query.record.hashes() {
            if !boxes.probe(hash, extent, &mut visit) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Value;
    use crate::document::geometry::Space;
    use crate::document::place::{Context, PlaceReader};
    use crate::document::record;

    fn record(wkt: &str) -> Vec<u8> {
        let (mut reader, mut bytes) = (PlaceReader::new(Space::Globe), Vec::new());
        record::start(&mut bytes, None, reader.read(Value::text(wkt), || Context::NONE).unwrap().0);
        record::finish(&mut bytes, 0, &[0]);
        bytes
    }

    #[test]
    fn of_many_long_roads_a_probe_meets_those_beside_it_once() {
        let (structure, space) = (Structure::Tree, Some(Space::Globe));
        let layout =
            Layout { structure, window_us: None, by_span: false, space, radius_m: 0.0, radius_slot: None, terms: None };
        let (mut index, mut store) = (Index::new(layout), Store::default());
        // The box around any of them has the point below in it.
        let road = |number: u32| format!("LINESTRING({0} 0, 1{0} 10)", f64::from(number) / 25.0);
        for bytes in (0..100).map(|number| record(&road(number))) {
            index.insert(Record::whole(&bytes), store.push(Record::whole(&bytes)), &store);
        }
        index.settle();
        for probe in [record("POINT(7 5)"), record(&road(50))] {
            let (query, mut met) = (Query { record: Record::whole(&probe), window: Span::ALWAYS, margin_m: 100.0 }, 0);
            assert!(index.probe(query, &mut Scratch::default(), |_| {
                met += 1;
                true
            }));
            assert!((1..=12).contains(&met), "{met}");
        }
    }
}
