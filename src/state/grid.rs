//! Cells for a fixed radius, each about twice the radius across, so that a probe meets four at most.

use crate::document::geometry::{Bounds, EARTH_RADIUS_M, Place, Point, Space};

#[derive(Debug, Clone, Copy)]
pub struct Grid {
    space: Space,
    radius_m: f64,
    /// The radius in units of `y`, with a margin for rounding.
    reach: f64,
    rows_per_unit: f64,
}

/// Rounds down, without the library call that `floor` is on a baseline x86-64.
#[inline(always)]
fn floor(value: f64) -> i64 {
    let whole = value as i64;
    whole.saturating_sub(i64::from((whole as f64) > value))
}

impl Grid {
    pub fn new(radius_m: f64, space: Space) -> Self {
        let (reach, finest) = match space {
            Space::Globe => ((radius_m / EARTH_RADIUS_M).to_degrees(), 1e-7),
            Space::Plane => (radius_m, 1e-3),
        };
        let reach = reach * (1.0 + 1e-9) + 1e-9;
        Self { space, radius_m, reach, rows_per_unit: 1.0 / (2.0 * reach).max(finest) }
    }

    /// Any function of the row alone is correct; this one is a little under the cosine of its poleward edge.
    #[inline(always)]
    fn columns_per_unit(&self, row: i64) -> f64 {
        if self.space == Space::Plane {
            return self.rows_per_unit;
        }
        let square = (row.max(-1 - row) + 1) as f64 / (90.0 * self.rows_per_unit);
        let square = (square * square).min(1.0);
        self.rows_per_unit * (1.0 - square) * (1.0 - 0.24 * square)
    }

    #[inline(always)]
    fn name(row: i64, column: i64) -> u64 {
        (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(column as u64)
    }

    #[inline(always)]
    pub fn cell(&self, point: Point) -> u64 {
        let row = floor(point.y * self.rows_per_unit);
        Self::name(row, floor(point.x * self.columns_per_unit(row)))
    }

    /// Adds every cell that has a point within the radius.
    #[inline(always)]
    pub fn cells_near(&self, point: Point, cells: &mut Vec<u64>) {
        let mut add = |bounds: Bounds| {
            for row in floor(bounds.low[1] * self.rows_per_unit)..floor(bounds.high[1] * self.rows_per_unit) + 1 {
                let scale = self.columns_per_unit(row);
                cells.extend(
                    (floor(bounds.low[0] * scale)..floor(bounds.high[0] * scale) + 1)
                        .map(|column| Self::name(row, column)),
                );
            }
        };
        // The cosine falls by no more than the angle moved, so away from the poles no new one is needed.
        let narrowest = if self.space == Space::Plane { 1.0 } else { point.x_scale - self.reach.to_radians() };
        let width = self.reach / narrowest;
        if self.space == Space::Plane || (narrowest > 0.9 * point.x_scale && point.x.abs() + width < 180.0) {
            return add(Bounds {
                low: [point.x - width, point.y - self.reach],
                high: [point.x + width, point.y + self.reach],
            });
        }
        Place::Point(point).cover(self.space, self.radius_m, add);
        cells.sort_unstable();
        cells.dedup();
    }
}
