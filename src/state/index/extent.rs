//! A box in three dimensions.

use crate::document::geometry::Bounds;
use rstar::{AABB, Envelope};

/// The low and high end on each axis.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent(pub(super) AABB<[f64; 3]>);

impl Extent {
    /// An axis that a job does not use repeats one that it does: a tree split on a constant would prune nothing.
    #[inline(always)]
    pub fn new([x, y, z]: [Option<[f64; 2]>; 3]) -> Self {
        let spare = x.or(y).or(z).unwrap_or([0.0; 2]);
        // Volumes must stay finite and, to guide insertion, above zero.
        let ends = |axis: Option<[f64; 2]>| {
            let [low, high] = axis.unwrap_or(spare);
            let low = low.clamp(-1e19, 1e19);
            (low, high.clamp(-1e19, 1e19).max(low) + 1e-9)
        };
        let (x, y, z) = (ends(x), ends(y), ends(z));
        Self(AABB::from_bounds([x.0, y.0, z.0], [x.1, y.1, z.1]))
    }

    #[inline(always)]
    pub fn around(Bounds { low, high }: Bounds, time: Option<[f64; 2]>) -> Self {
        Self::new([Some([low[0], high[0]]), Some([low[1], high[1]]), time])
    }

    /// Time as an axis: in seconds, so that the thickness that [`Self::new`] adds is not rounded away.
    #[inline]
    pub fn time_axis(from_us: i64, to_us: i64) -> [f64; 2] {
        [from_us as f64 * 1e-6, to_us as f64 * 1e-6 + 1e-4]
    }

    /// The low ends, then the high.
    #[inline(always)]
    pub fn corners(self) -> [f64; 6] {
        let ([a, b, c], [x, y, z]) = (self.0.lower(), self.0.upper());
        [a, b, c, x, y, z]
    }

    pub fn from_corners([a, b, c, x, y, z]: [f64; 6]) -> Self {
        Self(AABB::from_corners([a, b, c], [x, y, z]))
    }

    pub fn centre(self, axis: usize) -> f64 {
        self.0.lower()[axis].midpoint(self.0.upper()[axis])
    }

    /// The least that covers both.
    pub fn with(self, other: Self) -> Self {
        Self(self.0.merged(&other.0))
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        // With no branch, since whether a box in a short list is met cannot be guessed.
        let ([a, b], [x, y]) = ([self.0.lower(), self.0.upper()], [other.0.lower(), other.0.upper()]);
        let meets = |axis: usize| (a[axis] <= y[axis]) & (x[axis] <= b[axis]);
        meets(0) & meets(1) & meets(2)
    }
}
