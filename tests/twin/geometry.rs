//! Points, areas and the distances between them, by the slowest obvious means.

use crate::lines::Line;

pub const EARTH_RADIUS_M: f64 = 6_371_008.8;

/// Longitude and latitude in degrees, or metres on a floor plan.
#[derive(Clone, Copy, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

/// Closed: the last point repeats the first. Longitudes are not wrapped, so they run on past ±180; a ring round a
/// pole ends a whole turn from where it began.
pub type Ring = Vec<Point>;
/// The outer ring, then any holes.
pub type Polygon = Vec<Ring>;

pub enum Area {
    Circle { centre: Point, radius_m: f64 },
    Polygons(Vec<Polygon>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Site(usize),
    Area(usize),
    Line(usize),
}

/// The few places that a job's documents share, so that equal places and ties are common.
#[derive(Default)]
pub struct World {
    pub planar: bool,
    pub sites: Vec<Point>,
    pub areas: Vec<Area>,
    /// By site, then area; 0 inside.
    pub site_to_area_m: Vec<Vec<f64>>,
    pub lines: Vec<Line>,
}

impl World {
    pub fn distance_m(&self, a: Place, b: Place) -> f64 {
        match (a, b) {
            (Place::Site(a), Place::Site(b)) if self.planar => {
                let (a, b) = (self.sites[a], self.sites[b]);
                ((a.x - b.x).powi(2) + (a.y - b.y).powi(2)).sqrt()
            }
            (Place::Site(a), Place::Site(b)) => haversine_m(self.sites[a], self.sites[b]),
            (Place::Site(site), Place::Area(area)) | (Place::Area(area), Place::Site(site)) => {
                self.site_to_area_m[site][area]
            }
            (Place::Line(a), Place::Line(b)) if a == b => 0.0,
            (Place::Line(a), Place::Line(b)) => self.lines[a.max(b)].to_earlier_lines_m[a.min(b)],
            (Place::Line(line), Place::Site(site)) | (Place::Site(site), Place::Line(line)) => {
                self.lines[line].to_sites_m[site]
            }
            (Place::Line(line), Place::Area(area)) | (Place::Area(area), Place::Line(line)) => {
                self.lines[line].to_areas_m[area]
            }
            (Place::Area(_), Place::Area(_)) => unreachable!("only one side is given areas"),
        }
    }
}

pub fn haversine_m(a: Point, b: Point) -> f64 {
    let half_sine_squared = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let h =
        half_sine_squared(a.y - b.y) + a.y.to_radians().cos() * b.y.to_radians().cos() * half_sine_squared(a.x - b.x);
    2.0 * EARTH_RADIUS_M * h.sqrt().min(1.0).asin()
}

impl Area {
    /// The distance to the boundary, negative inside.
    pub fn signed_distance_m(&self, point: Point) -> f64 {
        match self {
            Area::Circle { centre, radius_m } => haversine_m(*centre, point) - radius_m,
            Area::Polygons(polygons) => {
                let edges = polygons.iter().flatten().flat_map(|ring| ring.windows(2));
                let distance_m = edges.map(|edge| to_edge_m(point, edge[0], edge[1])).fold(f64::INFINITY, f64::min);
                let inside = |rings: &Polygon| {
                    encloses(&rings[0], point) && !rings[1..].iter().any(|hole| encloses(hole, point))
                };
                if polygons.iter().any(inside) { -distance_m } else { distance_m }
            }
        }
    }
}

/// Counts the edges between the point and the far pole, which no area here reaches.
fn encloses(ring: &[Point], point: Point) -> bool {
    let crosses = |edge: &[Point], x: f64| {
        let (a, b) = (edge[0], edge[1]);
        (a.x > x) != (b.x > x) && (a.y + (x - a.x) / (b.x - a.x) * (b.y - a.y) < point.y) == (ring[0].y > 0.0)
    };
    let turns = (-2..=2).map(|turn| point.x + 360.0 * f64::from(turn));
    turns.flat_map(|x| ring.windows(2).filter(move |edge| crosses(edge, x))).count() % 2 == 1
}

/// Ternary search: edges here are short or turn little, so the distance along one has a single minimum.
fn to_edge_m(point: Point, a: Point, b: Point) -> f64 {
    let at = |share: f64| haversine_m(point, Point { x: a.x + share * (b.x - a.x), y: a.y + share * (b.y - a.y) });
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..24 {
        let third = (high - low) / 3.0;
        if at(low + third) < at(high - third) {
            high -= third;
        } else {
            low += third;
        }
    }
    at((low + high) / 2.0).min(at(0.0)).min(at(1.0))
}

#[test]
fn a_hole_is_outside_and_measured_to_its_own_edge() {
    let square = |half: f64| -> Ring {
        let corners = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0)];
        corners.iter().map(|(x, y)| Point { x: x * half, y: y * half }).collect()
    };
    let area = Area::Polygons(vec![vec![square(0.004), square(0.001)]]);
    // A thousandth of a degree on the equator is 111 m.
    for (x, expected_m) in [(0.0, 111.0), (0.002, -111.0), (0.006, 222.0)] {
        assert_eq!(area.signed_distance_m(Point { x, y: 0.0 }).round(), expected_m);
    }
}
