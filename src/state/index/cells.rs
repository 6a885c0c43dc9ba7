//! A hash multimap whose entries for one cell lie side by side with their rough time and place, so that a probe
//! refuses most of them without a branch and without reading their records.

use crate::state::chains::Lookup;
use crate::state::grid::{Mark, Reach};
use std::hint::black_box;
use wide::{f32x4, i32x4};

/// A smaller table stays in the processor's cache.
const CACHE_BYTES: usize = 512 << 10;

/// The marks of four entries, field by field, so that one instruction serves them all.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Quad {
    x: [i32; 4],
    y: [i32; 4],
    time: [i32; 4],
    clashes: [i32; 4],
}

impl Quad {
    #[inline(always)]
    fn set(&mut self, lane: usize, Mark { x, y, time, clashes }: Mark) {
        (self.x[lane], self.y[lane], self.time[lane], self.clashes[lane]) = (x, y, time, clashes as i32);
    }

    /// A bit for each of its first `count` marks that is within reach.
    #[inline(always)]
    fn within(&self, reach: &Reach, count: u32) -> u32 {
        let from = |marks: [i32; 4], centre: i32| i32x4::from(marks) - i32x4::splat(centre);
        let x = from(self.x, reach.centre.x).round_float() * f32x4::splat(reach.x_scale);
        let y = from(self.y, reach.centre.y).round_float();
        let near = (x * x + y * y).simd_le(f32x4::splat(reach.radius_squared));
        // With the top bits turned over, a signed comparison orders them as unsigned.
        let untimely =
            from(self.time, reach.centre.time ^ i32::MIN).simd_gt(i32x4::splat(reach.time_width as i32 ^ i32::MIN));
        let fits = (i32x4::from(self.clashes) & i32x4::splat(reach.centre.clashes as i32)).simd_eq(i32x4::ZERO);
        near.to_bitmask() & (fits & !untimely).to_bitmask() & [0, 1, 3, 7, 15][count.min(4) as usize]
    }
}

/// Empty while its capacity is zero.
#[derive(Debug, Clone, Copy, Default)]
struct Run {
    hash: u32,
    /// Its first quad.
    start: u32,
    /// In entries, as is the capacity.
    length: u32,
    capacity: u32,
}

/// The quads that a group of probes has reached into: a probe's number, a quad's, and which of its marks.
pub type Reached = Vec<(u32, u32, u32)>;

#[derive(Debug)]
pub struct Cells {
    /// Open addressing; a power of two of them, at most a quarter used.
    runs: Vec<Run>,
    used: usize,
    /// A run that fills up moves to the end, with twice the room.
    quads: Vec<Quad>,
    /// Four for each quad.
    offsets: Vec<usize>,
}

impl Default for Cells {
    fn default() -> Self {
        Self { runs: vec![Run::default(); 16], used: 0, quads: Vec::new(), offsets: Vec::new() }
    }
}

impl Cells {
    pub fn clear(&mut self) {
        if self.runs.len() > 32 * self.used.max(1) {
            *self = Self::default();
        }
        self.runs.fill(Run::default());
        self.quads.clear();
        self.offsets.clear();
        self.used = 0;
    }

    /// Every (hash, offset).
    pub fn entries(&self) -> impl Iterator<Item = (u32, usize)> {
        self.runs.iter().flat_map(|run| {
            self.offsets[4 * run.start as usize..][..run.length as usize].iter().map(|&offset| (run.hash, offset))
        })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.runs[..]) + size_of_val(&self.quads[..]) + size_of_val(&self.offsets[..])
    }

    /// The run of `hash`, or the empty one where it would go.
    #[inline(always)]
    fn find(runs: &[Run], hash: u32) -> usize {
        let mask = runs.len() - 1;
        let is_taken = |slot: usize| (runs[slot].hash ^ hash).min(runs[slot].capacity) != 0;
        // The first step is too common for a branch.
        let mut slot = (hash as usize + usize::from(is_taken(hash as usize & mask))) & mask;
        while is_taken(slot) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, mark: Mark, offset: usize) {
        if 4 * self.used >= self.runs.len() {
            self.grow();
        }
        let slot = Self::find(&self.runs, hash as u32);
        let run = &mut self.runs[slot];
        if run.length == run.capacity {
            self.used += usize::from(run.capacity == 0);
            let (start, capacity) = (self.quads.len(), (2 * run.capacity).max(4));
            if run.length > 0 {
                let old = run.start as usize..(run.start + run.length / 4) as usize;
                self.offsets.extend_from_within(4 * old.start..4 * old.end);
                self.quads.extend_from_within(old);
            }
            for _ in run.length / 4..capacity / 4 {
                self.quads.push(Quad::default());
                self.offsets.extend_from_slice(&[0; 4]);
            }
            *run = Run { hash: hash as u32, start: start as u32, capacity, ..*run };
        }
        let entry = 4 * run.start as usize + run.length as usize;
        self.quads[entry / 4].set(entry % 4, mark);
        self.offsets[entry] = offset;
        run.length += 1;
    }

    #[cold]
    fn grow(&mut self) {
        let mut runs = vec![Run::default(); 2 * self.runs.len()];
        for run in self.runs.iter().filter(|run| run.capacity != 0) {
            let slot = Self::find(&runs, run.hash);
            runs[slot] = *run;
        }
        self.runs = runs;
    }

    /// Lists the entries within reach for many hashes, each with its probe's number. Returns false if there are
    /// over `limit`. One step at a time for all, so that their cache misses overlap.
    #[inline(never)]
    pub fn gather(
        &self,
        lookups: &mut [Lookup],
        reaches: &[Reach],
        reached: &mut Reached,
        found: &mut Vec<(u32, usize)>,
        limit: usize,
    ) -> bool {
        let (runs, quads) = (&self.runs[..], &self.quads[..]);
        lookups.iter_mut().for_each(|lookup| lookup.cursor = Self::find(runs, lookup.hash) as u32);
        let (mut occupied, mut total) = (0, 0);
        for index in 0..lookups.len() {
            let lookup = lookups[index];
            let length = runs[lookup.cursor as usize].length;
            lookups[occupied] = lookup;
            occupied += usize::from(length > 0);
            total += length as usize;
        }
        if total > limit {
            return false;
        }
        if self.memory_bytes() > CACHE_BYTES {
            let ends = lookups[..occupied]
                .iter()
                .map(|lookup| runs[lookup.cursor as usize])
                .map(|run| quads[run.start as usize].x[0] ^ quads[(run.start + (run.length - 1) / 4) as usize].x[0]);
            black_box(ends.fold(0, |sum, x| sum ^ x));
        }
        reached.resize(reached.len().max(total), (0, 0, 0));
        let (reached, mut count) = (&mut reached[..], 0);
        for lookup in &lookups[..occupied] {
            let (reach, run) = (&reaches[lookup.probe as usize], runs[lookup.cursor as usize]);
            let (mut quad, mut left) = (run.start, run.length);
            while left > 0 {
                let lanes = quads[quad as usize].within(reach, left);
                reached[count] = (lookup.probe, quad, lanes);
                count += usize::from(lanes != 0);
                (quad, left) = (quad + 1, left.saturating_sub(4));
            }
        }
        for &(probe, quad, mut lanes) in &reached[..count] {
            while lanes != 0 {
                found.push((probe, self.offsets[4 * quad as usize + lanes.trailing_zeros() as usize]));
                lanes &= lanes - 1;
            }
        }
        true
    }

    /// Shows the entries of `hash` that are within reach, while `visit` returns true. Returns whether it always did.
    #[inline(always)]
    pub fn probe(&self, hash: u64, reach: &Reach, visit: &mut impl FnMut(usize) -> bool) -> bool {
        let run = self.runs[Self::find(&self.runs, hash as u32)];
        for number in 0..run.length.div_ceil(4) {
            let quad = (run.start + number) as usize;
            let mut lanes = self.quads[quad].within(reach, run.length - 4 * number);
            while lanes != 0 {
                if !visit(self.offsets[4 * quad + lanes.trailing_zeros() as usize]) {
                    return false;
                }
                lanes &= lanes - 1;
            }
        }
        true
    }
}
