//! Cells for a fixed radius, each at least twice the radius across, so that a probe meets four at most.

use crate::document::geometry::{Bounds, EARTH_RADIUS_M, Place, Point, Space};

const STEPS: f64 = 1024.0;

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

#[derive(Debug, Clone, Copy)]
pub struct Grid {
    space: Space,
    radius_m: f64,
    /// The radius in units of `y`, with a margin for rounding.
    reach: f64,
    rows_per_unit: f64,
    quadrants_per_row: f64,
}

/// Added to a number under 2^51 in size, it rounds that to a whole one, which is then in the sum's lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Rounds down, without the library call that `floor` is on a baseline x86-64.
#[inline(always)]
fn floor(value: f64) -> i64 {
    if value.abs() >= 1e15 {
        std::hint::cold_path();
        return value.floor() as i64;
    }
    let sum = value + ROUNDER;
    sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64 - i64::from(sum - ROUNDER > value)
}

impl Grid {
    pub fn new(radius_m: f64, width_radii: f64, space: Space) -> Self {
        let (reach, finest) = match space {
            Space::Globe => ((radius_m / EARTH_RADIUS_M).to_degrees(), 1e-7),
            Space::Plane => (radius_m, 1e-3),
        };
        let reach = reach * (1.0 + 1e-9) + 1e-9;
        let height = (width_radii * reach).max(finest);
        Self { space, radius_m, reach, rows_per_unit: 1.0 / height, quadrants_per_row: height / 90.0 }
    }

    /// Any function of the row alone is correct; this one is a little under the cosine of its poleward edge.
    #[inline(always)]
    fn columns_per_unit(&self, row: i64) -> f64 {
        if self.space == Space::Plane {
            return self.rows_per_unit;
        }
        let square = (row.max(-1 - row) + 1) as f64 * self.quadrants_per_row;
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

    /// In 1,024ths of a row. Rounding is made up for by [`Self::reach`].
    #[inline(always)]
    pub fn mark(&self, point: Point, time: i32, clashes: u32) -> Mark {
        let steps = |side: f64| (side * (STEPS * self.rows_per_unit) + ROUNDER).to_bits() as i32;
        Mark { x: steps(point.x), y: steps(point.y), time, clashes }
    }

    /// Bounds a cosine from below: it falls by no more than the angle moved. `None` near a pole or the antimeridian.
    #[inline(always)]
    fn narrowest(&self, point: Point) -> Option<f64> {
        let narrowest = point.x_scale - self.reach.to_radians();
        match self.space {
            Space::Plane => Some(1.0),
            Space::Globe => (narrowest > 0.9 * point.x_scale && (180.0 - point.x.abs()) * narrowest > self.reach)
                .then_some(narrowest),
        }
    }

    /// The shortest path to a point within the radius stays where `x` is worth `narrowest` at least.
    #[inline(always)]
    pub fn reach(&self, point: Point, time: i32, time_width: u32, clashes: u32) -> Reach {
        // Far out on a plane, a mark has fewer digits than it needs.
        let is_exact = point.x.abs().max(point.y.abs()) * self.rows_per_unit < 1e11;
        let radius = if is_exact { (self.reach * self.rows_per_unit * STEPS) as f32 + 4.0 } else { f32::INFINITY };
        Reach {
            centre: self.mark(point, time, clashes),
            x_scale: self.narrowest(point).unwrap_or(0.0) as f32,
            radius_squared: radius * radius,
            time_width,
        }
    }

    /// Adds every cell that has a point within the radius.
    #[inline(always)]
    pub fn cells_near(&self, point: Point, cells: &mut Vec<u64>) {
        let Some(narrowest) = self.narrowest(point) else { return self.cells_at_edge(point, cells) };
        let (Point { x, y, .. }, width) = (point, self.reach / narrowest);
        self.cells_in(Bounds { low: [x - width, y - self.reach], high: [x + width, y + self.reach] }, cells);
    }

    #[inline(never)]
    fn cells_at_edge(&self, point: Point, cells: &mut Vec<u64>) {
        Place::Point(point).cover(self.space, self.radius_m, |bounds| self.cells_in(bounds, cells));
        cells.sort_unstable();
        cells.dedup();
    }

    #[inline(always)]
    fn cells_in(&self, bounds: Bounds, cells: &mut Vec<u64>) {
        for row in floor(bounds.low[1] * self.rows_per_unit)..floor(bounds.high[1] * self.rows_per_unit) + 1 {
            let scale = self.columns_per_unit(row);
            for column in floor(bounds.low[0] * scale)..floor(bounds.high[0] * scale) + 1 {
                cells.push(Self::name(row, column));
            }
        }
    }
}
