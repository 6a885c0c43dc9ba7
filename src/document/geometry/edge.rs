//! An edge of a line or a polygon, which is straight in `x` and `y`, and distances to it.

use super::{Bounds, Point, Space};

/// A point this close to an edge, in degrees or metres, is on it: decimal coordinates are seldom exact in binary.
pub(super) const ON_EDGE: f64 = 1e-12;
/// On the globe, an edge up to this long bends too little to come close to anything twice.
const STRAIGHT_DEGREES: f64 = 1.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Edge {
    pub from: [f64; 2],
    pub to: [f64; 2],
}

impl Edge {
    #[inline(always)]
    pub fn bounds(self) -> Bounds {
        Bounds { low: self.from, high: self.from }.with(Bounds { low: self.to, high: self.to })
    }

    #[inline(always)]
    pub fn east(self) -> f64 {
        if self.from[0] > self.to[0] { self.from[0] } else { self.to[0] }
    }

    /// Positive if `at` is to the left.
    #[inline(always)]
    pub fn side(self, at: [f64; 2]) -> f64 {
        (self.to[0] - self.from[0]) * (at[1] - self.from[1]) - (self.to[1] - self.from[1]) * (at[0] - self.from[0])
    }

    pub fn crosses(self, other: Edge) -> bool {
        self.bounds().meets(other.bounds())
            && self.side(other.from) * self.side(other.to) <= 0.0
            && other.side(self.from) * other.side(self.to) <= 0.0
    }

    pub fn along(self, share: f64) -> [f64; 2] {
        [0, 1].map(|axis| self.from[axis] + (self.to[axis] - self.from[axis]) * share)
    }

    fn halves(self) -> [Edge; 2] {
        let middle = self.along(0.5);
        [Edge { from: self.from, to: middle }, Edge { from: middle, to: self.to }]
    }

    /// Whether it passes through the box.
    fn enters(self, bounds: Bounds) -> bool {
        let centre = [0, 1].map(|axis| bounds.low[axis].midpoint(bounds.high[axis]));
        let sweep = |axis: usize| (bounds.high[axis] - centre[axis]) * (self.to[1 - axis] - self.from[1 - axis]).abs();
        self.bounds().meets(bounds) && self.side(centre).abs() <= sweep(0) + sweep(1)
    }

    fn holds(self, Point { x, y, .. }: Point, space: Space) -> bool {
        // A national grid's coordinates are large, and so is their rounding.
        let margin = ON_EDGE * (x.abs().max(y.abs()) / 100.0).max(1.0);
        let passes = |x: f64| self.enters(Bounds { low: [x - margin, y - margin], high: [x + margin, y + margin] });
        passes(x)
            || (space == Space::Globe && x.abs() == 180.0 && passes(-x))
            || (space == Space::Globe && y.abs() == 90.0 && [self.from[1], self.to[1]].contains(&y))
    }

    /// As [`Self::approach`], but with exactly zero for a point on the edge.
    pub fn approach_or_touch(self, point: Point, space: Space, least_m: &mut f64) {
        if self.holds(point, space) { *least_m = 0.0 } else { self.approach(point, space, least_m) }
    }

    /// Lowers `least_m` to the distance from `other`, if that is less.
    pub fn approach_edge(self, other: Edge, space: Space, least_m: &mut f64) {
        if *least_m == 0.0 || space.least_gap_m(self.bounds(), other.bounds()) > *least_m {
            return;
        }
        let [short, long] = if self.bounds().size() <= other.bounds().size() { [self, other] } else { [other, self] };
        if self.crosses(other) {
            *least_m = 0.0;
        } else if space == Space::Globe && short.bounds().size() > STRAIGHT_DEGREES {
            // Two that bend may be nearest between their ends.
            short.halves().into_iter().for_each(|half| half.approach_edge(long, space, least_m));
        } else {
            for (edge, [x, y]) in [(long, short.from), (long, short.to), (short, long.from), (short, long.to)] {
                edge.approach_or_touch(space.known_point(x, y), space, least_m);
            }
        }
    }

    /// Lowers `least_m` to the distance from `point`, if that is less.
    pub fn approach(self, point: Point, space: Space, least_m: &mut f64) {
        if space.least_distance_m(point, self.bounds()) > *least_m {
            return;
        }
        let [width, height] = [0, 1].map(|axis| self.to[axis] - self.from[axis]);
        let distance_m = |share: f64| {
            let [x, y] = self.along(share);
            space.distance_m(point, space.known_point(x, y))
        };
        if space == Space::Plane {
            let share = ((point.x - self.from[0]) * width + (point.y - self.from[1]) * height)
                / (width * width + height * height);
            *least_m = least_m.min(distance_m(if share > 0.0 { share.min(1.0) } else { 0.0 }));
            return;
        }
        // A slanting edge misses most of what is in its box.
        let mut is_in_reach = false;
        space.grow(Bounds::at(point), *least_m, &mut |reach| is_in_reach |= self.enters(reach));
        if !is_in_reach {
            return;
        }
        if width.abs().max(height.abs()) > STRAIGHT_DEGREES {
            // A long edge bends on the globe, and may come close twice.
            self.halves().into_iter().for_each(|half| half.approach(point, space, least_m));
        } else {
            *least_m = least_m.min(distance_m(0.0)).min(distance_m(1.0)).min(least_between_ends(distance_m));
        }
    }
}

/// Golden-section search of 0..1, to a hundred-millionth.
fn least_between_ends(function: impl Fn(f64) -> f64) -> f64 {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    // `best` lies between the two ends, nearer to `close`.
    let (mut distant, mut close, mut best) = (0.0, 1.0, GOLDEN);
    let mut least = function(best);
    for _ in 0..40 {
        let trial = distant + (best - distant) * GOLDEN;
        let value = function(trial);
        if value < least {
            (close, best, least) = (best, trial, value);
        } else {
            (distant, close) = (close, trial);
        }
    }
    least
}
