//! A box in three dimensions.

use rstar::{AABB, Envelope};

/// The low and high end on each axis.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent(pub(super) AABB<[f64; 3]>);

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

    /// The low ends, then the high.
    pub fn corners(self) -> [f64; 6] {
        std::array::from_fn(|at| [self.0.lower(), self.0.upper()][at / 3][at % 3])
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
        self.0.intersects(&other.0)
    }
}
