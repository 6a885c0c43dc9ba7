//! A hash multimap whose entries for one cell lie side by side with their rough time and place, so that a probe
//! refuses most of them without a branch and without reading their records.

use super::{Lookup, Visit};

/// Where and when a record is, to within what [`Reach`] allows for. Each wraps around.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mark {
    pub x: i32,
    pub y: i32,
    pub time: i32,
    /// A pattern's bits, or the bits that a subject lacks. A pair that shares one is no match.
    pub clashes: u32,
}

/// The marks that a probe could match.
#[derive(Debug, Clone, Copy)]
pub struct Reach {
    pub centre: Mark,
    /// No more than a unit of `x` is worth in units of `y`; zero if `x` tells nothing.
    pub x_scale: f32,
    pub radius_squared: f32,
    /// How far after the centre's time.
    pub time_width: u32,
}

impl Reach {
    #[inline(always)]
    fn holds(&self, mark: Mark) -> bool {
        let x = mark.x.wrapping_sub(self.centre.x) as f32 * self.x_scale;
        let y = mark.y.wrapping_sub(self.centre.y) as f32;
        (x * x + y * y <= self.radius_squared)
            & (mark.time.wrapping_sub(self.centre.time) as u32 <= self.time_width)
            & (mark.clashes & self.centre.clashes == 0)
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Entry {
    mark: Mark,
    offset: usize,
}

/// Empty while its capacity is zero.
#[derive(Debug, Clone, Copy, Default)]
struct Run {
    hash: u32,
    start: u32,
    length: u32,
    capacity: u32,
}

#[derive(Debug)]
pub struct Cells {
    /// Open addressing; a power of two of them, at most a quarter used.
    runs: Vec<Run>,
    used: usize,
    /// A run that fills up moves to the end, with twice the room.
    entries: Vec<Entry>,
}

impl Default for Cells {
    fn default() -> Self {
        Self { runs: vec![Run::default(); 16], used: 0, entries: Vec::new() }
    }
}

impl Cells {
    pub fn clear(&mut self) {
        if self.runs.len() > 32 * self.used.max(1) {
            *self = Self::default();
        }
        self.runs.fill(Run::default());
        self.entries.clear();
        self.used = 0;
    }

    /// Every (hash, offset).
    pub fn entries(&self) -> impl Iterator<Item = (u32, usize)> {
        self.runs.iter().flat_map(|run| {
            self.entries[run.start as usize..][..run.length as usize].iter().map(|entry| (run.hash, entry.offset))
        })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.runs[..]) + size_of_val(&self.entries[..])
    }

    /// The run of `hash`, or the empty one where it would go.
    #[inline(always)]
    fn find(runs: &[Run], hash: u32) -> usize {
        let mut slot = hash as usize & (runs.len() - 1);
        while (runs[slot].hash != hash) & (runs[slot].capacity != 0) {
            slot = (slot + 1) & (runs.len() - 1);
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
            let (start, capacity) = (self.entries.len(), (2 * run.capacity).max(2));
            self.entries.extend_from_within(run.start as usize..(run.start + run.length) as usize);
            self.entries.resize(start + capacity as usize, Entry::default());
            *run = Run { hash: hash as u32, start: start as u32, capacity, ..*run };
        }
        self.entries[(run.start + run.length) as usize] = Entry { mark, offset };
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
    #[inline]
    pub fn gather(
        &self,
        lookups: &mut [Lookup],
        reaches: &[Reach],
        found: &mut Vec<(u32, usize)>,
        limit: usize,
    ) -> bool {
        let (runs, mask) = (&self.runs[..], self.runs.len() - 1);
        let touched = lookups.iter().fold(0, |sum, lookup| sum ^ runs[lookup.hash as usize & mask].start);
        let (mut occupied, mut total) = (0, 0);
        for index in 0..lookups.len() {
            let slot = Self::find(runs, lookups[index].hash);
            lookups[occupied] = Lookup { cursor: slot as u32, ..lookups[index] };
            occupied += usize::from(runs[slot].length > 0);
            total += runs[slot].length as usize;
        }
        if total > limit {
            return false;
        }
        let entries = |lookup: &Lookup| {
            let run = runs[lookup.cursor as usize];
            &self.entries[run.start as usize..][..run.length as usize]
        };
        let ends = lookups[..occupied]
            .iter()
            .map(entries)
            .map(|run| run[0].mark.x ^ run[run.len() / 2].mark.x ^ run[run.len() - 1].mark.x);
        std::hint::black_box(ends.fold(touched as i32, |sum, x| sum ^ x));
        let mut count = 0;
        found.resize(total, (0, 0));
        for lookup in &lookups[..occupied] {
            let reach = reaches[lookup.probe as usize];
            for entry in entries(lookup) {
                found[count] = (lookup.probe, entry.offset);
                count += usize::from(reach.holds(entry.mark));
            }
        }
        found.truncate(count);
        true
    }

    /// Shows the entries of `hash` that are within reach. Returns whether to go on.
    #[inline(always)]
    pub fn probe(&mut self, hash: u64, reach: &Reach, visit: &mut impl FnMut(usize) -> Visit) -> bool {
        let slot = Self::find(&self.runs, hash as u32);
        let run = &mut self.runs[slot];
        // From the newest, so that the entry which takes a removed one's place has been seen.
        let mut end = run.length as usize;
        while end > 0 {
            let (first, entries) = (end.saturating_sub(64), &mut self.entries[run.start as usize..]);
            let mut near =
                entries[first..end].iter().fold(0u64, |bits, entry| bits << 1 | u64::from(reach.holds(entry.mark)));
            while near != 0 {
                let index = end - 1 - near.trailing_zeros() as usize;
                near &= near - 1;
                match visit(entries[index].offset) {
                    Visit::Next => {}
                    Visit::Stop => return false,
                    Visit::Remove => {
                        run.length -= 1;
                        entries[index] = entries[run.length as usize];
                    }
                }
            }
            end = first;
        }
        true
    }
}
