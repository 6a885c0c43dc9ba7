//! An inverted index on pattern leaves.
//!
//! A pattern's *signature* is the paths of up to three of its equalities and two of its ranges. It is filed
//! under the hash of those equalities' values, with the ranges and time as a box. A subject works out its own
//! hash and point under each signature. The same scheme files subjects for patterns to find.

use super::boxes::Boxes;
use super::extent::Extent;
use super::layout::{Layout, Query};
use crate::document::equality::mix;
use crate::document::record::Record;
use crate::pattern::{Leaf, pattern_leaves, subject_terms};
use crate::state::Store;
use foldhash::{HashMap, HashSet};
use smallvec::{SmallVec, smallvec};

/// Each signature costs every subject a probe. Past this many, a new one has a single leaf.
const MAX_WIDE_SIGNATURES: usize = 32;
const MAX_COMBINATIONS: usize = 64;
/// How many of a path's values are counted, to tell how selective it is.
const MAX_COUNTED: usize = 4096;

type Time = Option<[f64; 2]>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Signature {
    equalities: SmallVec<[u64; 3]>,
    ranges: SmallVec<[u64; 2]>,
}

impl Signature {
    fn seed(&self) -> u64 {
        self.equalities.iter().chain(&[0]).chain(&self.ranges).fold(1, |sum, &path| mix(sum, path))
    }

    /// Where a subject stands under this signature. Calls `each` while it returns true.
    fn locate(&self, terms: &[u8], time: Time, mut each: impl FnMut(u64, Extent) -> bool) -> bool {
        let at = |path: u64| subject_terms(terms).filter(move |term| term.path == path);
        let mut axes = [None, None, time];
        for (axis, &path) in axes.iter_mut().zip(&self.ranges) {
            let numbers = at(path).map(|term| term.number).filter(|number| !number.is_nan());
            *axis = numbers.map(|number| [number; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            if axis.is_none() {
                return true;
            }
        }
        let count = self.equalities.iter().fold(1usize, |count, &path| count.saturating_mul(at(path).count()));
        if count > MAX_COMBINATIONS * MAX_COMBINATIONS && self.equalities.len() > 1 {
            return each(self.seed(), Extent::new(axes));
        }
        let hashes = self
            .equalities
            .iter()
            .fold(smallvec![self.seed()], |hashes, &path| combine(&hashes, at(path).map(|term| term.hash)));
        hashes.into_iter().all(|hash| each(hash, Extent::new(axes)))
    }
}

fn combine(hashes: &[u64], choices: impl Iterator<Item = u64> + Clone) -> SmallVec<[u64; 4]> {
    let mut all: SmallVec<[u64; 4]> =
        hashes.iter().flat_map(|&hash| choices.clone().map(move |choice| mix(hash, choice))).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Where a pattern is filed, or looks for subjects.
struct Position {
    signature: Signature,
    hashes: SmallVec<[u64; 4]>,
    extent: Extent,
}

#[derive(Debug, Default)]
pub struct Patterns {
    pub boxes: Boxes,
    known: HashSet<Signature>,
    /// Signatures by their first path, so that a subject meets only those it might satisfy. Zero for none.
    by_path: HashMap<u64, Vec<Signature>>,
    values: HashMap<u64, HashSet<u64>>,
    /// The least and greatest bound of each path's ranges.
    hulls: HashMap<u64, [f64; 2]>,
}

/// Calls `each` for every position of a subject under the known signatures, while it returns true.
fn locate_subject(
    by_path: &HashMap<u64, Vec<Signature>>,
    terms: &[u8],
    time: Time,
    mut each: impl FnMut(u64, Extent) -> bool,
) {
    let mut paths: SmallVec<[u64; 16]> = subject_terms(terms).map(|term| term.path).chain([0]).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
        .iter()
        .filter_map(|path| by_path.get(path))
        .flatten()
        .all(|signature| signature.locate(terms, time, &mut each));
}

impl Patterns {
    /// Not counting its lists of paths and signatures, which grow with the kinds of pattern and never spill.
    pub fn memory_bytes(&self) -> usize {
        self.boxes.memory_bytes()
    }

    /// Notes a pattern's values and bounds, which tell how selective each path is.
    fn learn(&mut self, terms: &[u8]) {
        for leaf in pattern_leaves(terms) {
            let Some(range) = leaf.range() else {
                let seen = self.values.entry(leaf.path).or_default();
                seen.extend(leaf.choices().take(MAX_COUNTED.saturating_sub(seen.len())));
                continue;
            };
            let [low, high] = self.hulls.entry(leaf.path).or_insert([f64::INFINITY, f64::NEG_INFINITY]);
            for bound in range.into_iter().filter(|bound| bound.is_finite()) {
                (*low, *high) = (low.min(bound), high.max(bound));
            }
        }
    }

    /// Leaves two ranges at most, in the order of their paths. A wide one beside a narrow one would only cut the tree
    /// into slices that every probe has to visit.
    fn keep_narrowest(&self, ranges: &mut Vec<Leaf>) {
        let share = |leaf: &Leaf| {
            let Some(([min, max], &[low, high])) = leaf.range().zip(self.hulls.get(&leaf.path)) else { return 1.0 };
            ((max.min(high) - min.max(low)) / (high - low)).clamp(1e-12, 1.0).min(1.0)
        };
        ranges.sort_by(|a, b| share(a).total_cmp(&share(b)));
        ranges.truncate(if matches!(&ranges[..], [first, second, ..] if share(second) <= share(first).sqrt()) {
            2
        } else {
            1
        });
        ranges.sort_by_key(|leaf| leaf.path);
    }

    /// A subject with too many combinations of values stands under the bare seed instead, so a pattern with
    /// several equalities stands there as well.
    fn locate_pattern(&self, terms: &[u8], time: Time) -> Position {
        let (mut ranges, mut equalities): (Vec<Leaf>, Vec<Leaf>) =
            pattern_leaves(terms).partition(|leaf| leaf.range().is_some());
        equalities.sort_by_key(|leaf| {
            std::cmp::Reverse(self.values.get(&leaf.path).map_or(0, |seen| seen.len()) / leaf.choices().len())
        });
        let mut combinations = 1usize;
        let affordable = equalities.iter().take(3).take_while(|leaf| {
            combinations = combinations.saturating_mul(leaf.choices().len());
            combinations <= MAX_COMBINATIONS
        });
        equalities.truncate(affordable.count().max(1));
        self.keep_narrowest(&mut ranges);
        let signature_of = |equalities: &[Leaf], ranges: &[Leaf]| {
            let mut paths: SmallVec<[u64; 3]> = equalities.iter().map(|leaf| leaf.path).collect();
            paths.sort_unstable();
            Signature { equalities: paths, ranges: ranges.iter().map(|leaf| leaf.path).collect() }
        };
        if self.known.len() >= MAX_WIDE_SIGNATURES && !self.known.contains(&signature_of(&equalities, &ranges)) {
            equalities.truncate(1);
            ranges.truncate(usize::from(equalities.is_empty()));
        }
        equalities.sort_by_key(|leaf| leaf.path);
        let signature = signature_of(&equalities, &ranges);
        let mut hashes =
            equalities.iter().fold(smallvec![signature.seed()], |hashes, leaf| combine(&hashes, leaf.choices()));
        hashes.extend((equalities.len() > 1).then(|| signature.seed()));
        let range = |index: usize| ranges.get(index).and_then(|leaf| leaf.range());
        Position { signature, hashes, extent: Extent::new([range(0), range(1), time]) }
    }

    /// Returns whether the signature is new.
    fn register(&mut self, signature: &Signature) -> bool {
        let is_new = self.known.insert(signature.clone());
        if is_new {
            let first = signature.equalities.first().or(signature.ranges.first());
            self.by_path.entry(first.copied().unwrap_or(0)).or_default().push(signature.clone());
        }
        is_new
    }

    pub fn insert(&mut self, layout: &Layout, record: Record, offset: usize) {
        let (terms, time) = (layout.terms_of(record), layout.stored_time_axis(record));
        if layout.stores_patterns() {
            self.learn(terms);
            let Position { signature, hashes, extent } = self.locate_pattern(terms, time);
            self.register(&signature);
            return hashes.into_iter().for_each(|hash| self.boxes.insert(hash, extent, offset));
        }
        locate_subject(&self.by_path, terms, time, |hash, extent| {
            self.boxes.insert(hash, extent, offset);
            true
        });
    }

    /// Files the subjects in `store` under the signature of a pattern that will probe, if that is new.
    pub fn prepare(&mut self, layout: &Layout, pattern: Record, store: &Store) {
        self.learn(layout.terms_of(pattern));
        let signature = self.locate_pattern(layout.terms_of(pattern), None).signature;
        if self.register(&signature) {
            store.each(|offset, record| {
                signature.locate(layout.terms_of(record), layout.stored_time_axis(record), |hash, extent| {
                    self.boxes.insert(hash, extent, offset);
                    true
                });
                store
                    .disk()
                    .filter(|disk| disk.is_tight(self.boxes.memory_bytes()))
                    .inspect(|disk| self.boxes.spill(disk));
            });
        }
    }

    /// Returns false, having shown nothing, if the probe needs [`Self::prepare`].
    pub fn probe(&self, layout: &Layout, query: Query, mut visit: &mut dyn FnMut(usize) -> bool) -> bool {
        let (terms, time) = (layout.terms_of(query.record), layout.time_axis(query.window));
        if layout.stores_patterns() {
            locate_subject(&self.by_path, terms, time, |hash, extent| self.boxes.probe(hash, extent, &mut visit));
            return true;
        }
        let Position { signature, hashes, extent } = self.locate_pattern(terms, time);
        let is_known = self.known.contains(&signature);
        hashes.into_iter().all(|hash| is_known && self.boxes.probe(hash, extent, &mut visit));
        is_known
    }
}
