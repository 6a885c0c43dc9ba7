//! Finds the pages of entries that may hold an address.

use crate::document::word;
use std::ops::RangeInclusive;

pub(super) struct Fences {
    /// Each page's first address, in order.
    pub firsts: Vec<u64>,
    pub checksums: Vec<u64>,
    /// For each value of the leading bits, how many pages start below it. This spares a search most cache misses.
    pages_below: Vec<u32>,
    trailing_bits: u32,
}

impl Fences {
    pub fn new(stored: &[[u8; 16]]) -> Self {
        let [firsts, checksums] = [0, 8].map(|at| stored.iter().map(|fence| word(fence, at)).collect::<Vec<_>>());
        let leading_bits = (firsts.len() / 4).max(2).ilog2();
        let trailing_bits = u64::BITS - leading_bits;
        let mut pages_below = vec![0; (1 << leading_bits) + 1];
        firsts.iter().for_each(|first| pages_below[(first >> trailing_bits) as usize + 1] += 1);
        (1..pages_below.len()).for_each(|at| pages_below[at] += pages_below[at - 1]);
        Self { firsts, checksums, pages_below, trailing_bits }
    }

    #[inline]
    pub fn pages(&self, addresses: RangeInclusive<u64>) -> impl Iterator<Item = usize> {
        let leading = (addresses.start() >> self.trailing_bits) as usize;
        let [from, to] = [leading, leading + 1].map(|at| self.pages_below[at] as usize);
        let below = from + self.firsts[from..to].partition_point(|first| first < addresses.start());
        (below.saturating_sub(1)..self.firsts.len()).take_while(move |&page| self.firsts[page] <= *addresses.end())
    }

    /// Loads what [`Self::pages`] will need. Done for many addresses in a row, their cache misses overlap.
    #[inline]
    pub fn prefetch(&self, address: u64) {
        let page = self.pages_below[(address >> self.trailing_bits) as usize] as usize;
        std::hint::black_box([self.firsts.get(page).copied(), self.checksums.get(page).copied()]);
    }

    pub fn memory_bytes(&self) -> usize {
        16 * self.firsts.len() + 4 * self.pages_below.len()
    }
}
