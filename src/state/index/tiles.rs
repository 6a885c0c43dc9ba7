//! A grid over boxes that no longer change. A probe that lies in one tile reads that tile's list, and descends no tree.

use super::extent::Extent;

/// A longer list is slower than the tree.
const MAX_LISTED: usize = 32;
/// The tiles are made larger until a box is in no more than this many, on average.
const MAX_COPIES: usize = 24;
/// Tiles for more boxes than this would not stay in the processor's cache.
const MAX_BOXES: usize = 1 << 16;

#[derive(Debug)]
pub struct Tiles {
    low: [f64; 2],
    tiles_per_unit: [f64; 2],
    side: usize,
    /// Where each tile's list starts, and where the last ends.
    starts: Vec<u32>,
    /// Numbers of `boxes`.
    lists: Vec<u32>,
    boxes: Vec<(Extent, usize)>,
}

impl Tiles {
    /// `boxes` come with their records' offsets.
    pub fn new(boxes: impl Iterator<Item = (Extent, usize)>) -> Option<Self> {
        let boxes = Some(Vec::from_iter(boxes.take(MAX_BOXES + 1))).filter(|boxes| boxes.len() <= MAX_BOXES)?;
        let [west, south, _, east, north, _] = boxes.iter().map(|entry| entry.0).reduce(Extent::with)?.corners();
        let (side, starts, lists) = (8 * boxes.len().isqrt(), Vec::new(), Vec::new());
        let mut tiles = Self { low: [west, south], tiles_per_unit: [0.0; 2], side, starts, lists, boxes };
        loop {
            tiles.side = tiles.side.div_ceil(2);
            tiles.tiles_per_unit = [east - west, north - south].map(|size| tiles.side as f64 / size);
            let mut copies = tiles.boxes.iter().flat_map(|entry| tiles.under(entry.0));
            if copies.nth(MAX_COPIES * tiles.boxes.len()).is_none() {
                break;
            }
        }
        let numbered = tiles.boxes.iter().zip(0..);
        let mut copies =
            Vec::from_iter(numbered.flat_map(|(entry, number)| tiles.under(entry.0).map(move |tile| (tile, number))));
        copies.sort_unstable();
        let mut start = 0;
        tiles.starts.extend((0..=tiles.side * tiles.side).map(|tile| {
            start += copies[start..].iter().take_while(|copy| copy.0 < tile).count();
            start as u32
        }));
        tiles.lists = copies.into_iter().map(|copy| copy.1).collect();
        Some(tiles)
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.lists[..]) + size_of_val(&self.boxes[..])
    }

    /// The first and last column, and row, that an extent meets. Those at the edges go on for ever.
    #[inline(always)]
    fn range(&self, extent: Extent) -> [usize; 4] {
        let [west, south, _, east, north, _] = extent.corners();
        let tile = |at: f64, axis: usize| {
            (((at - self.low[axis]) * self.tiles_per_unit[axis]) as u32 as usize).min(self.side - 1)
        };
        [tile(west, 0), tile(east, 0), tile(south, 1), tile(north, 1)]
    }

    fn under(&self, extent: Extent) -> impl Iterator<Item = usize> + use<> {
        let ([west, east, south, north], side) = (self.range(extent), self.side);
        (south..=north).flat_map(move |row| (west..=east).map(move |column| row * side + column))
    }

    /// Shows the boxes that meet `extent`, while `visit` returns true, and returns whether it always did.
    /// `None` if the tree is to be asked instead.
    #[inline(always)]
    pub fn probe(&self, extent: Extent, visit: &mut impl FnMut(usize) -> bool) -> Option<bool> {
        let [west, east, south, north] = self.range(extent);
        let tile = south * self.side + west;
        let list = &self.lists[self.starts[tile] as usize..self.starts[tile + 1] as usize];
        if west != east || south != north || list.len() > MAX_LISTED {
            return None;
        }
        let mut meeting = 0;
        for (bit, &number) in list.iter().enumerate() {
            meeting |= u64::from(self.boxes[number as usize].0.meets(extent)) << bit;
        }
        Some(crate::document::ones(meeting).all(|bit| visit(self.boxes[list[bit] as usize].1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_shows_the_boxes_that_a_list_has() {
        let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..200 {
            let mut draw = |size: f64| {
                let (size, lows) = (size * random.f64(), [(); 2].map(|()| f64::from(random.i8(-50..50))));
                Extent::new([Some([lows[0], lows[0] + size]), Some([lows[1], lows[1] + size]), None])
            };
            let boxes = Vec::from_iter((0..=round).map(|offset| (draw([0.0, 9.0, 300.0][round % 3]), offset)));
            let tiles = Tiles::new(boxes.iter().copied()).unwrap();
            for extent in (0..50).map(|number| draw(f64::from(number % 3))) {
                let mut found = Vec::new();
                if tiles.probe(extent, &mut |offset| (found.push(offset), true).1).is_some() {
                    assert!(
                        found.into_iter().eq(boxes.iter().filter(|entry| entry.0.meets(extent)).map(|entry| entry.1))
                    );
                    answered += 1;
                }
            }
        }
        assert!(answered > 5000, "{answered}");
    }
}
