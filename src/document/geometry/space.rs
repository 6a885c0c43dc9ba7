//! Distance between points, and boxes around them.

use std::f64::consts::PI;

pub const EARTH_RADIUS_M: f64 = 6_371_008.8;
/// Boxes are grown by this many degrees or metres, so that rounding never leaves a match outside one.
pub(super) const SLACK: f64 = 1e-9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize)]
pub enum Space {
    #[default]
    Globe,
    Plane,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The cosine of the latitude, worked out once; 1 on a plane.
    pub x_scale: f64,
}

/// Never crosses the antimeridian.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Bounds {
    pub low: [f64; 2],
    pub high: [f64; 2],
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 2], high: [f64::NEG_INFINITY; 2] };

    #[inline]
    pub fn at(point: Point) -> Self {
        Self { low: [point.x, point.y], high: [point.x, point.y] }
    }

    pub(super) fn around(positions: impl IntoIterator<Item = [f64; 2]>) -> Self {
        positions.into_iter().fold(Self::EMPTY, |bounds, at| bounds.with(Self { low: at, high: at }))
    }

    pub fn with(self, other: Bounds) -> Self {
        Self {
            low: [0, 1].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    /// The length of its longer side.
    pub(super) fn size(self) -> f64 {
        (self.high[0] - self.low[0]).max(self.high[1] - self.low[1])
    }

    /// The cosine of the latitude that is nearest to a pole.
    fn least_x_scale(self) -> f64 {
        self.low[1].abs().max(self.high[1].abs()).to_radians().cos()
    }

    #[inline]
    pub fn meets(self, other: Bounds) -> bool {
        (0..2).all(|axis| self.low[axis] <= other.high[axis] && other.low[axis] <= self.high[axis])
    }
}

/// The shorter way round, in degrees.
#[inline(always)]
fn longitude_gap(a: f64, b: f64) -> f64 {
    let gap = (a - b).abs();
    if gap > 180.0 { 360.0 - gap } else { gap }
}

fn arc_m(haversine: f64) -> f64 {
    2.0 * EARTH_RADIUS_M * haversine.sqrt().min(1.0).asin()
}

fn haversine(degrees: f64) -> f64 {
    (degrees.to_radians() / 2.0).sin().powi(2)
}

impl Space {
    /// No two points are further apart.
    pub fn widest_m(self) -> f64 {
        if self == Self::Globe { 2.1e7 } else { 3e15 }
    }

    /// A longitude from 180 to 360 as the same one from -180 to 0.
    #[inline]
    pub fn wrapped(self, x: f64) -> f64 {
        // The rounding makes 349.9 the very number that -10.1 is.
        if self == Self::Globe && x > 180.0 && x <= 360.0 { ((x - 360.0) * 1e12).round() / 1e12 } else { x }
    }

    /// `None` off the globe, or too far out on a plane for squares to be finite.
    #[inline]
    pub fn point(self, x: f64, y: f64) -> Option<Point> {
        match self {
            Self::Globe => (x.abs() <= 180.0 && y.abs() <= 90.0).then(|| self.known_point(x, y)),
            Self::Plane => (x.abs() <= 1e15 && y.abs() <= 1e15).then(|| self.known_point(x, y)),
        }
    }

    #[inline]
    pub(super) fn known_point(self, x: f64, y: f64) -> Point {
        let x_scale = match self {
            Self::Plane => 1.0,
            // Every longitude is the same place at a pole, but cos(π/2) is not quite zero.
            Self::Globe if y.abs() >= 90.0 => 0.0,
            Self::Globe => y.to_radians().cos(),
        };
        Point { x, y, x_scale }
    }

    pub fn distance_m(self, a: Point, b: Point) -> f64 {
        match self {
            Self::Globe => arc_m(haversine(a.y - b.y) + a.x_scale * b.x_scale * haversine(longitude_gap(a.x, b.x))),
            Self::Plane => (a.x - b.x).hypot(a.y - b.y),
        }
    }

    /// No point of `bounds` is nearer to `point` than this.
    pub(super) fn least_distance_m(self, point: Point, bounds: Bounds) -> f64 {
        self.least_scaled_gap_m(Bounds::at(point), || point.x_scale, bounds)
    }

    /// No point of one box is nearer to one of the other than this.
    pub(super) fn least_gap_m(self, a: Bounds, b: Bounds) -> f64 {
        self.least_scaled_gap_m(a, || a.least_x_scale(), b)
    }

    #[inline(always)]
    fn least_scaled_gap_m(self, a: Bounds, a_x_scale: impl FnOnce() -> f64, b: Bounds) -> f64 {
        let [x_gap, y_gap] = [0, 1].map(|axis| (b.low[axis] - a.high[axis]).max(a.low[axis] - b.high[axis]).max(0.0));
        match self {
            _ if x_gap == 0.0 && y_gap == 0.0 => 0.0,
            Self::Plane => x_gap.hypot(y_gap),
            Self::Globe => {
                let both = a.with(b);
                let x_gap = x_gap.min(360.0 - (both.high[0] - both.low[0])).max(0.0);
                arc_m(haversine(y_gap) + a_x_scale() * b.least_x_scale() * haversine(x_gap)) * (1.0 - 1e-12)
            }
        }
    }

    /// The length of a unit of `y`.
    pub(super) fn unit_m(self) -> f64 {
        if self == Self::Globe { EARTH_RADIUS_M.to_radians() } else { 1.0 }
    }

    /// Calls `visit` with the one or two boxes that cover everything within `margin_m` of `bounds`.
    #[inline]
    pub(super) fn grow(self, bounds: Bounds, margin_m: f64, visit: &mut impl FnMut(Bounds)) {
        let Bounds { low: [west, south], high: [east, north] } = bounds;
        if self == Self::Plane {
            let margin = margin_m.min(1e16) * (1.0 + 1e-9) + SLACK;
            return visit(Bounds { low: [west - margin, south - margin], high: [east + margin, north + margin] });
        }
        let height = (margin_m / EARTH_RADIUS_M).to_degrees() * (1.0 + 1e-9) + SLACK;
        let (south, north) = ((south - height).max(-90.0), (north + height).min(90.0));
        let poleward = south.abs().max(north.abs());
        // A path of that length stays in these latitudes, where no degree of longitude is shorter than here.
        let width = if margin_m == 0.0 && poleward < 90.0 { SLACK } else { height / poleward.to_radians().cos() };
        let (west, east) = (west - width, east + width);
        let mut between = |west, east| visit(Bounds { low: [west, south], high: [east, north] });
        if east - west >= 360.0 {
            return between(-180.0, 180.0);
        }
        between(west.max(-180.0), east.min(180.0));
        if west < -180.0 {
            between(west + 360.0, 180.0);
        } else if east > 180.0 {
            between(-180.0, east - 360.0);
        }
    }
}

/// A fixed distance, prepared so that nearly every pair of points is judged without trigonometry.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub struct Radius {
    pub metres: f64,
    space: Space,
    /// The haversine of its angle, or on a plane its square, less and plus a margin for rounding.
    surely_in: f64,
    surely_out: f64,
}

impl Radius {
    pub fn new(metres: f64, space: Space) -> Self {
        let measure = match space {
            Space::Globe => ((metres / EARTH_RADIUS_M).min(PI) / 2.0).sin().powi(2),
            Space::Plane => metres * metres,
        };
        Self { metres, space, surely_in: measure * (1.0 - 1e-9), surely_out: measure * (1.0 + 1e-9) + 1e-300 }
    }

    #[inline(always)]
    pub fn spans(&self, a: Point, b: Point) -> bool {
        let (at_least, at_most) = match self.space {
            Space::Plane => {
                let square = (a.x - b.x).powi(2) + (a.y - b.y).powi(2);
                (square, square)
            }
            Space::Globe => {
                // t² (1 − t²/3) ≤ sin² t ≤ t²
                let half_angle_squared = |degrees: f64| (degrees * (PI / 360.0)).powi(2);
                let (y, x) = (half_angle_squared(a.y - b.y), half_angle_squared(longitude_gap(a.x, b.x)));
                let at_most = y + a.x_scale * b.x_scale * x;
                (at_most * (1.0 - (x + y) * (1.0 / 3.0)), at_most)
            }
        };
        at_least <= self.surely_out && (at_most < self.surely_in || self.space.distance_m(a, b) <= self.metres)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_radius_and_the_boxes_agree_with_the_distance() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut near = 0;
        for _ in 0..100_000 {
            let spread = 10f64.powi(random.i32(-5..3));
            let mut around = |at: f64| at + (random.f64() - 0.5) * spread;
            let (x, y) = [(180.0, 0.0), (0.0, 90.0), (10.0, -60.0)][near % 3];
            let mut point =
                || Space::Globe.known_point((around(x) + 540.0) % 360.0 - 180.0, around(y).clamp(-90.0, 90.0));
            let (a, b) = (point(), point());
            let radius_m = random.f64() * spread * 80_000.0;
            let within = Space::Globe.distance_m(a, b) <= radius_m;
            assert_eq!(Radius::new(radius_m, Space::Globe).spans(a, b), within, "{a:?} {b:?} {radius_m}");
            let mut covered = false;
            Space::Globe.grow(Bounds::at(a), radius_m, &mut |bounds| covered |= bounds.meets(Bounds::at(b)));
            assert!(covered || !within, "{a:?} {b:?} {radius_m}");
            near += usize::from(within);
        }
        assert!((20_000..90_000).contains(&near), "{near}");
    }
}
