//! Points, circles and polygons, on the globe or on a floor plan.
//!
//! On the globe `x` is longitude and `y` latitude, in degrees; on a floor plan both are metres.

mod antimeridian;
mod outline;
mod polygon;
mod raster;
mod space;

#[cfg(feature = "dashboard")]
pub use outline::Outline;
pub use space::{Bounds, EARTH_RADIUS_M, Point, Radius, Space};

use super::{Kind, Members, Value, pack, word};
use polygon::Polygon;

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

/// Appends a polygon, given its outer ring and its holes, to packed shapes.
pub fn pack_polygon(out: &mut Vec<u8>, rings: &[Vec<[f64; 2]>], space: Space) {
    let edges = match space {
        Space::Globe => antimeridian::edges_on_map(rings),
        Space::Plane => rings.iter().flat_map(|ring| polygon::ring_edges(ring)).collect(),
    };
    pack(out, b"", Value::new(Kind::Opaque, &polygon::encode(&edges)));
}

impl<'a> Shape<'a> {
    #[inline]
    fn decode(bytes: &'a [u8]) -> Self {
        let centre = || Point { x: float(bytes, 0), y: float(bytes, 1), x_scale: float(bytes, 2) };
        match bytes.len() {
            24 => Self::Point(centre()),
            32 => Self::Circle(centre(), float(bytes, 3)),
            _ => Self::Polygon(Polygon(bytes)),
        }
    }

    /// The centre and radius of a point or circle.
    fn disc(self) -> Result<(Point, f64), Polygon<'a>> {
        match self {
            Self::Point(point) => Ok((point, 0.0)),
            Self::Circle(centre, radius_m) => Ok((centre, radius_m)),
            Self::Polygon(polygon) => Err(polygon),
        }
    }

    /// The distance if it is at most `limit_m`; otherwise something greater than that.
    fn distance_m(self, other: Shape, space: Space, limit_m: f64) -> f64 {
        match (self.disc(), other.disc()) {
            (Ok((a, a_radius_m)), Ok((b, b_radius_m))) => space.distance_m(a, b) - a_radius_m - b_radius_m,
            (Ok((centre, radius_m)), Err(polygon)) | (Err(polygon), Ok((centre, radius_m))) => {
                polygon.distance_m(centre, space, limit_m + radius_m) - radius_m
            }
            (Err(a), Err(b)) => a.distance_to_polygon_m(b, space, limit_m),
        }
        .max(0.0)
    }

    #[inline]
    fn holds(self, other: Shape, space: Space) -> bool {
        match (self, other) {
            (Self::Circle(centre, radius_m), Shape::Point(point)) => space.distance_m(centre, point) <= radius_m,
            (Self::Polygon(polygon), Shape::Point(point)) => polygon.contains(point, space),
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
        point.into_iter().chain(Members(packed).map(|member| Shape::decode(member.1.data)))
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

    /// Whether a point of either lies in an area of the other.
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
            match shape.disc() {
                Ok((centre, radius_m)) => space.grow(Bounds::at(centre), radius_m + margin_m, &mut visit),
                Err(polygon) => polygon.boxes(space).for_each(|bounds| space.grow(bounds, margin_m, &mut visit)),
            }
        }
    }
}
