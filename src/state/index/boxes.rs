//! Boxes in three dimensions, by key: a list while a key has few, an R-tree beyond.

use foldhash::HashMap;
use rayon::prelude::*;
use rstar::{AABB, Envelope, RTree, RTreeObject};
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// A list this short is quicker than a tree.
const FEW: usize = 16;

/// The low and high end on each axis.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent(AABB<[f64; 3]>);

impl Extent {
    /// An axis that a job does not use repeats one that it does: a tree split on a constant would prune nothing.
    #[inline]
    pub fn new(axes: [Option<[f64; 2]>; 3]) -> Self {
        let spare = axes.iter().find_map(|axis| *axis).unwrap_or([0.0; 2]);
        // Volumes must stay finite and, to guide insertion, above zero.
        let axes = axes.map(|axis| axis.unwrap_or(spare).map(|end| end.clamp(-1e19, 1e19)));
        Self(AABB::from_corners(axes.map(|axis| axis[0]), axes.map(|axis| axis[1].max(axis[0]) + 1e-9)))
    }

    /// Time as an axis: in seconds, so that the thickness that [`Self::new`] adds is not rounded away.
    #[inline]
    pub fn time_axis(from_us: i64, to_us: i64) -> [f64; 2] {
        [from_us as f64 * 1e-6, to_us as f64 * 1e-6 + 1e-4]
    }
}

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
    tree: Option<Box<RTree<Entry>>>,
}

impl Bucket {
    fn settle(&mut self) {
        let loose = std::mem::take(&mut self.loose);
        match &mut self.tree {
            Some(tree) if 4 * loose.len() < tree.size() => loose.into_iter().for_each(|entry| tree.insert(entry)),
            tree => {
                let settled = tree.take().into_iter().flat_map(|tree| *tree);
                *tree = Some(Box::new(RTree::bulk_load(settled.chain(loose).collect())));
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Boxes {
    buckets: HashMap<u64, Bucket>,
    inserted: usize,
    /// The hashes of the buckets whose lists have grown too long.
    unsettled: Vec<u64>,
}

impl Boxes {
    pub fn clear(&mut self) {
        self.buckets.clear();
        self.unsettled.clear();
        self.inserted = 0;
    }

    pub fn memory_bytes(&self) -> usize {
        self.buckets.len() * size_of::<(u64, Bucket)>() + (self.inserted - self.buckets.len()) * 2 * size_of::<Entry>()
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, extent: Extent, offset: usize) {
        let loose = &mut self.buckets.entry(hash).or_default().loose;
        loose.push(Entry { extent, offset });
        self.unsettled.extend((loose.len() == FEW + 1).then_some(hash));
        self.inserted += 1;
    }

    /// Moves the long lists into their trees, a bucket to a thread.
    #[inline]
    pub fn settle(&mut self) {
        if !self.unsettled.is_empty() {
            let mut taken: Vec<_> =
                self.unsettled.drain(..).filter_map(|hash| self.buckets.remove_entry(&hash)).collect();
            taken.par_iter_mut().for_each(|(_, bucket)| bucket.settle());
            self.buckets.extend(taken);
        }
    }

    /// Shows the entries of `hash` that meet `extent`, while `visit` returns true. Returns whether it always did.
    #[inline]
    pub fn probe(&self, hash: u64, extent: Extent, visit: &mut impl FnMut(usize) -> bool) -> bool {
        let Some(bucket) = self.buckets.get(&hash) else { return true };
        let mut show =
            |entry: &Entry| if visit(entry.offset) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let mut listed = bucket.loose.iter().filter(|entry| entry.extent.0.intersects(&extent.0));
        listed.try_for_each(&mut show).is_continue()
            && bucket
                .tree
                .as_ref()
                .is_none_or(|tree| tree.locate_in_envelope_intersecting_int(extent.0, show).is_continue())
    }
}
