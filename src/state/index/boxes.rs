//! Boxes in three dimensions, by key: a list while a key has few, an R-tree beyond, and packed trees on disk.

use super::extent::Extent;
use super::packed::{self, PackedTree};
use super::tiles::Tiles;
use crate::state::Disk;
use foldhash::HashMap;
use rayon::prelude::*;
use rstar::{AABB, RTree, RTreeObject};
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// A list this short is quicker than a tree.
const FEW: usize = 16;
/// Trees that come in order are merged once this many are of about one size.
const MERGED_TREES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Entry {
    extent: Extent,
    offset: usize,
}

impl RTreeObject for Entry {
    type Envelope = AABB<[f64; 3]>;

    fn envelope(&self) -> Self::Envelope {
        self.extent.0
    }
}

#[derive(Debug, Default)]
struct Bucket {
    /// Not in the tree yet. They wait for [`Boxes::settle`], since loading many at once is several times quicker.
    loose: SmallVec<[Entry; 1]>,
    /// One, unless the entries come in order.
    trees: Option<Box<SmallVec<[RTree<Entry>; 1]>>>,
}

impl Bucket {
    fn settle(&mut self, is_in_order: bool) {
        let (loose, trees) = (std::mem::take(&mut self.loose), self.trees.get_or_insert_default());
        let (mut kept, mut count) = (if is_in_order { trees.len() } else { 0 }, loose.len());
        if let Some(tree) = trees.last_mut().filter(|tree| !is_in_order && 4 * count < tree.size()) {
            return loose.into_iter().for_each(|entry| tree.insert(entry));
        }
        while let Some(first) = kept.checked_sub(MERGED_TREES - 1).filter(|&first| trees[first].size() <= 4 * count) {
            (kept, count) = (first, count + trees[first..kept].iter().map(RTree::size).sum::<usize>());
        }
        let entries = trees.drain(kept..).flatten().chain(loose).collect();
        trees.push(RTree::bulk_load(entries));
    }
}

#[derive(Debug, Default)]
pub struct Boxes {
    buckets: HashMap<u64, Bucket>,
    inserted: usize,
    /// The hashes of the buckets whose lists have grown too long.
    unsettled: Vec<u64>,
    /// What has gone to disk. Each is less than half the size of the one before, so they are few.
    spilled: Vec<PackedTree>,
    /// Entries come in the order of time. Each batch is then a tree of its own, of which a probe enters few.
    pub is_in_order: bool,
    /// Some record is filed under many boxes, as a line is.
    pub has_chains: bool,
    /// How many probes have come since the last change.
    probes: usize,
    /// Once those outnumber the boxes, a copy of the only bucket's trees.
    tiles: Option<Box<Tiles>>,
}

impl Boxes {
    pub fn clear(&mut self) {
        self.buckets.clear();
        self.unsettled.clear();
        self.spilled.clear();
        (self.inserted, self.probes, self.tiles) = (0, 0, None);
    }

    /// This many probes by place come next. A tree that is probed far more than it changes gets tiles.
    pub fn expect_probes(&mut self, count: usize) {
        let was_due = self.probes > self.inserted;
        self.probes += count;
        if !was_due && self.probes > self.inserted && self.buckets.len() == 1 {
            let entries =
                self.buckets.values().flat_map(|bucket| &bucket.trees).flat_map(|trees| trees.iter().flatten());
            self.tiles = Tiles::new(entries.map(|entry| (entry.extent, entry.offset))).map(Box::new);
        }
    }

    pub fn spill(&mut self, disk: &Disk) {
        let (mut count, mut merged) = (std::mem::take(&mut self.inserted), Vec::new());
        if count == 0 {
            return;
        }
        self.tiles = None;
        while let Some(tree) = self.spilled.pop_if(|tree| tree.len() <= 2 * count) {
            count += tree.len();
            merged.push(tree);
        }
        let leaves = std::mem::take(&mut self.buckets).into_iter().flat_map(|(hash, Bucket { loose, trees })| {
            let entries = trees.into_iter().flat_map(|trees| *trees).flatten().chain(loose);
            entries.map(move |Entry { extent, offset }| packed::Entry::leaf(hash, extent, offset))
        });
        self.unsettled.clear();
        self.spilled.extend(PackedTree::new(leaves, merged, disk));
    }

    pub fn memory_bytes(&self) -> usize {
        self.tiles.as_ref().map_or(0, |tiles| tiles.memory_bytes())
            + self.buckets.len() * size_of::<(u64, Bucket)>()
            + (self.inserted - self.buckets.len()) * 2 * size_of::<Entry>()
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, extent: Extent, offset: usize) {
        let loose = &mut self.buckets.entry(hash).or_default().loose;
        loose.push(Entry { extent, offset });
        self.unsettled.extend((loose.len() == FEW + 1).then_some(hash));
        (self.inserted, self.probes, self.tiles) = (self.inserted + 1, 0, None);
    }

    /// Gives an entry another box. Returns false if it is not in memory.
    pub fn shrink(&mut self, hash: u64, offset: usize, old: Extent, new: Extent) -> bool {
        let Some(bucket) = self.buckets.get_mut(&hash) else { return false };
        (self.probes, self.tiles) = (0, None);
        if bucket.loose.len() > FEW {
            bucket.settle(self.is_in_order);
        }
        let (old, new) = (Entry { extent: old, offset }, Entry { extent: new, offset });
        let mut trees = bucket.trees.iter_mut().flat_map(|trees| trees.iter_mut().rev());
        bucket.loose.iter_mut().find(|entry| **entry == old).map(|entry| *entry = new).is_some()
            || trees.any(|tree| tree.remove(&old).map(|_| tree.insert(new)).is_some())
    }

    /// Moves the long lists into their trees, a bucket to a thread.
    #[inline]
    pub fn settle(&mut self) {
        if !self.unsettled.is_empty() {
            let mut taken: Vec<_> =
                self.unsettled.drain(..).filter_map(|hash| self.buckets.remove_entry(&hash)).collect();
            taken.par_iter_mut().for_each(|(_, bucket)| bucket.settle(self.is_in_order));
            self.buckets.extend(taken);
        }
    }

    /// Shows the entries of `hash` that meet `extent`, while `visit` returns true. Returns whether it always did.
    #[inline]
    pub fn probe(&self, hash: u64, extent: Extent, visit: &mut impl FnMut(usize) -> bool) -> bool {
        if !self.spilled.iter().all(|tree| tree.probe(hash, extent, visit)) {
            return false;
        }
        let Some(bucket) = self.buckets.get(&hash) else { return true };
        if !bucket.loose.iter().all(|entry| !entry.extent.meets(extent) || visit(entry.offset)) {
            return false;
        }
        let Some(trees) = &bucket.trees else { return true };
        if let Some(tiles) = &self.tiles
            && let Some(goes_on) = tiles.probe(extent, visit)
        {
            return goes_on;
        }
        let mut show =
            |entry: &Entry| if visit(entry.offset) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        trees.iter().all(|tree| tree.locate_in_envelope_intersecting_int(extent.0, &mut show).is_continue())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_finds_what_a_list_has_wherever_the_boxes_are() {
        let (mut random, disk) = (fastrand::Rng::with_seed(4), Disk::new(std::env::temp_dir(), 0));
        let (mut boxes, mut list) = (Boxes::default(), Vec::new());
        let mut draw = |size: f64| {
            let (hash, size) = (random.u64(..3) * random.u64(..40), size * random.f64());
            (hash, Extent::new([(); 3].map(|()| random.u8(..100)).map(|low| Some([low.into(), f64::from(low) + size]))))
        };
        for offset in 0..6000 {
            let entry = if offset % 3 == 0 { (0, Extent::new([None; 3])) } else { draw(10.0) };
            // One record can have the same box any number of times.
            let offset_given = if offset % 3 == 0 { 0 } else { offset };
            boxes.insert(entry.0, entry.1, offset_given);
            list.push((entry, offset_given));
            boxes.is_in_order = offset > 3000;
            if offset % 7 == 0 {
                let (((hash, extent), its), smaller) = (&mut list[offset - offset % 200 / 2], draw(1.0).1);
                *extent = if boxes.shrink(*hash, *its, *extent, smaller) { smaller } else { *extent };
            }
            if offset % 700 == 0 {
                boxes.spill(&disk);
            }
            if offset % 50 == 0 {
                let ((hash, extent), mut found) = (if offset % 500 == 0 { entry } else { draw(60.0) }, Vec::new());
                boxes.settle();
                boxes.probe(hash, extent, &mut |offset| {
                    found.push(offset);
                    true
                });
                let listed = list.iter().filter(|((its, other), _)| *its == hash && other.meets(extent));
                let mut expected = Vec::from_iter(listed.map(|entry| entry.1));
                [&mut found, &mut expected].into_iter().for_each(|offsets| offsets.sort_unstable());
                assert_eq!(found, expected);
            }
        }
        assert!(boxes.spilled.len() > 1 && disk.check().is_ok());
    }
}
