//! Points, circles, lines and polygons, on the globe or on a floor plan.
//!
//! On the globe `x` is longitude and `y` latitude, in degrees; on a floor plan both are metres.

mod antimeridian;
mod edge;
mod geojson;
mod line;
mod outline;
mod polygon;
mod raster;
mod rings;
mod space;

#[cfg(feature = "dashboard")]
pub use outline::Outline;
pub use space::{Bounds, EARTH_RADIUS_M, Point, Radius, Space};

use super::{Kind, Members, Value, pack, word};
use line::Line;
use polygon::Polygon;

/// The name of a line among packed shapes. The others have none, and are told apart by their length.
const LINE: &[u8] = b"line";

/// Where a document is. One point is by far the most common, and needs no decoding.
#[derive(Debug, Clone, Copy)]
pub enum Place<'a> {
    Point(Point),
    /// Packed shapes; none for a missing place.
    Shapes(&'a [u8]),
}

#[derive(Debug, Clone, Copy)]
enum Shape<'a> {
    Point(Point),
    Circle(Point, f64),
    Line(Line<'a>),
    Polygon(Polygon<'a>),
}

fn float(bytes: &[u8], index: usize) -> f64 {
    f64::from_bits(word(bytes, index * 8))
}

/// Appends a point, or with a radius a circle, to packed shapes.
pub fn pack_circle(out: &mut Vec<u8>, centre: Point, radius_m: Option<f64>) {
    let words = [centre.x, centre.y, centre.x_scale, radius_m.unwrap_or(0.0)].map(f64::to_le_bytes);
    pack(out, b"", Value::new(Kind::Opaque, words[..3 + usize::from(radius_m.is_some())].as_flattened()));
}

/// Appends lines of two positions or more to packed shapes, as one shape.
pub fn pack_lines(out: &mut Vec<u8>, lines: Vec<Vec<[f64; 2]>>, space: Space) {
    let parts = match space {
        Space::Globe => lines.iter().flat_map(|line| antimeridian::parts_on_map(line)).collect(),
        Space::Plane => lines,
    };
    pack(out, LINE, Value::new(Kind::Opaque, &line::encode(&parts)));
}

/// Appends a polygon, given its outer ring and its holes, to packed shapes.
pub fn pack_polygon(out: &mut Vec<u8>, rings: &[Vec<[f64; 2]>], space: Space) {
    pack(out, b"", Value::new(Kind::Opaque, &encode_polygon(rings, space)));
}

fn encode_polygon(rings: &[Vec<[f64; 2]>], space: Space) -> Vec<u8> {
    let edges = match space {
        Space::Globe => antimeridian::edges_on_map(rings),
        Space::Plane => rings.iter().flat_map(|ring| polygon::ring_edges(ring)).collect(),
    };
    polygon::encode(&edges)
}

impl<'a> Shape<'a> {
    #[inline]
    fn decode(name: &[u8], bytes: &'a [u8]) -> Self {
        let centre = || Point { x: float(bytes, 0), y: float(bytes, 1), x_scale: float(bytes, 2) };
        match bytes.len() {
            24 => Self::Point(centre()),
            32 => Self::Circle(centre(), float(bytes, 3)),
            _ if name == LINE => Self::Line(Line(bytes)),
            _ => Self::Polygon(Polygon(bytes)),
        }
    }

    /// The distance if it is at most `limit_m`; otherwise something greater than that.
    fn distance_m(self, other: Self, space: Space, limit_m: f64) -> f64 {
        match (self, other) {
            (Self::Point(a), Shape::Point(b)) => space.distance_m(a, b),
            (Self::Circle(centre, radius_m), shape) | (shape, Shape::Circle(centre, radius_m)) => {
                (Shape::Point(centre).distance_m(shape, space, limit_m + radius_m) - radius_m).max(0.0)
            }
            (Self::Point(point), Shape::Line(line)) | (Self::Line(line), Shape::Point(point)) => {
                line.distance_m(point, space, limit_m)
            }
            (Self::Point(point), Shape::Polygon(polygon)) | (Self::Polygon(polygon), Shape::Point(point)) => {
                polygon.distance_m(point, space, limit_m)
            }
            (Self::Line(a), Shape::Line(b)) => a.distance_to_line_m(b, space, limit_m),
            (Self::Line(line), Shape::Polygon(polygon)) | (Self::Polygon(polygon), Shape::Line(line)) => {
                line.distance_to_polygon_m(polygon, space, limit_m)
            }
            (Self::Polygon(a), Shape::Polygon(b)) => a.distance_to_polygon_m(b, space, limit_m),
        }
    }

    #[inline]
    fn holds(self, other: Self, space: Space) -> bool {
        match (self, other) {
            (Self::Circle(centre, radius_m), Shape::Point(point)) => space.distance_m(centre, point) <= radius_m,
            (Self::Polygon(polygon), Shape::Point(point)) => polygon.contains(point, space),
            (Self::Line(_), _) => self.distance_m(other, space, 0.0) == 0.0,
            _ => false,
        }
    }
}

impl<'a> Place<'a> {
    pub const NOWHERE: Place<'static> = Place::Shapes(&[]);

    /// Packed shapes as a place; a lone point is recognised as one.
    pub fn of(shapes: &'a [u8]) -> Self {
        let mut all = Place::Shapes(shapes).shapes();
        match (all.next(), all.next()) {
            (Some(Shape::Point(point)), None) => Self::Point(point),
            _ => Self::Shapes(shapes),
        }
    }

    #[inline]
    pub fn is_nowhere(self) -> bool {
        matches!(self, Self::Shapes([]))
    }

    /// Whether it is all lines.
    #[cfg(feature = "cli")]
    pub fn is_line(self) -> bool {
        !self.is_nowhere() && self.shapes().all(|shape| matches!(shape, Shape::Line(_)))
    }

    /// The first of several places.
    pub fn first(self) -> Self {
        let Self::Shapes(shapes) = self else { return self };
        let mut rest = Members(shapes);
        rest.next();
        Self::of(&shapes[..shapes.len() - rest.0.len()])
    }

    #[inline]
    fn shapes(self) -> impl Iterator<Item = Shape<'a>> {
        let (point, packed) = match self {
            Self::Point(point) => (Some(Shape::Point(point)), &[][..]),
            Self::Shapes(packed) => (None, packed),
        };
        point.into_iter().chain(Members(packed).map(|member| Shape::decode(member.0, member.1.data)))
    }

    /// The least distance between the two, if it is at most `limit_m`.
    pub fn distance_m(self, other: Place, space: Space, limit_m: f64) -> Option<f64> {
        let mut least_m: Option<f64> = None;
        for a in self.shapes() {
            for b in other.shapes() {
                let limit_m = least_m.unwrap_or(limit_m);
                least_m = Some(a.distance_m(b, space, limit_m)).filter(|&distance_m| distance_m <= limit_m).or(least_m);
            }
        }
        least_m
    }

    #[inline(always)]
    pub fn is_near(self, other: Place, radius: &Radius, space: Space) -> bool {
        match (self, other) {
            (Self::Point(a), Place::Point(b)) => radius.spans(a, b),
            _ => self.distance_m(other, space, radius.metres).is_some(),
        }
    }

    /// Whether a point of either lies in an area of the other, or a line of either touches any part of the other.
    #[inline]
    pub fn is_inside(self, other: Place, space: Space) -> bool {
        match (self, other) {
            (Self::Point(point), area) | (area, Place::Point(point)) => {
                area.shapes().any(|shape| shape.holds(Shape::Point(point), space))
            }
            _ => self.shapes().any(|a| other.shapes().any(|b| a.holds(b, space) || b.holds(a, space))),
        }
    }

    /// Calls `visit` with boxes that together cover everything within `margin_m` of the place.
    #[inline(always)]
    pub fn cover(self, space: Space, margin_m: f64, mut visit: impl FnMut(Bounds)) {
        if let Self::Point(point) = self {
            return space.grow(Bounds::at(point), margin_m, &mut visit);
        }
        for shape in self.shapes() {
            match shape {
                Shape::Point(point) => space.grow(Bounds::at(point), margin_m, &mut visit),
                Shape::Circle(centre, radius_m) => space.grow(Bounds::at(centre), radius_m + margin_m, &mut visit),
                Shape::Line(line) => line.cover(space, margin_m, &mut visit),
                Shape::Polygon(polygon) => {
                    polygon.boxes(space).for_each(|bounds| space.grow(bounds, margin_m, &mut visit))
                }
            }
        }
    }
}
