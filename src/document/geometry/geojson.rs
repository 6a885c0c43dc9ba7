//! Writes a place as a GeoJSON geometry, by RFC 7946.

use super::polygon::Polygon;
use super::rings::{self, Ring};
use super::{EARTH_RADIUS_M, Place, Point, Shape, Space, encode_polygon};
use std::f64::consts::{FRAC_PI_2, TAU};

/// GeoJSON has no circles, so one becomes a polygon with this many corners.
const CIRCLE_CORNERS: u32 = 64;

type Writer<'w> = &'w dyn Fn(&mut Vec<u8>);

impl Place<'_> {
    /// Appends the place's geometry, or `null` if it is nowhere. What crosses the antimeridian is cut there.
    pub fn write_geojson(self, space: Space, out: &mut Vec<u8>) {
        if let Self::Point(point) = self {
            return geometry(out, "Point", &[[point.x, point.y]], position);
        }
        let (mut points, mut lines, mut polygons) = (Vec::new(), Vec::new(), Vec::new());
        for shape in self.shapes() {
            match shape {
                Shape::Circle(centre, radius_m) if let Some(ring) = circle(centre, radius_m, space) => {
                    polygons.extend(rings::of(Polygon(&encode_polygon(&[ring], space))))
                }
                Shape::Point(point) | Shape::Circle(point, _) => points.push([point.x, point.y]),
                Shape::Line(line) => lines.extend(line.parts()),
                Shape::Polygon(polygon) => polygons.extend(rings::of(polygon)),
            }
        }
        let kinds: [(usize, Writer); 3] = [
            (points.len(), &|out| geometry(out, "Point", &points, position)),
            (lines.len(), &|out| geometry(out, "LineString", &lines, |out, line| list(out, line, position))),
            (polygons.len(), &|out| geometry(out, "Polygon", &polygons, |out, rings| list(out, rings, closed_ring))),
        ];
        match kinds.iter().filter(|kind| kind.0 > 0).map(|kind| kind.1).collect::<Vec<_>>()[..] {
            [] => out.extend_from_slice(b"null"),
            [write] => write(out),
            ref several => {
                out.extend_from_slice(br#"{"type":"GeometryCollection","geometries":"#);
                list(out, several, |out, write| write(out));
                out.push(b'}');
            }
        }
    }
}

/// One item as a geometry of this kind, or several as its multiple.
fn geometry<T>(out: &mut Vec<u8>, kind: &str, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
    let start = [r#"{"type":""#, if items.len() > 1 { "Multi" } else { "" }, kind, r#"","coordinates":"#];
    start.iter().for_each(|text| out.extend_from_slice(text.as_bytes()));
    match items {
        [item] => write(out, item),
        _ => list(out, items, write),
    }
    out.push(b'}');
}

fn list<T>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Vec<u8>, T)) {
    out.push(b'[');
    for (number, item) in items.into_iter().enumerate() {
        out.extend((number > 0).then_some(b','));
        write(out, item);
    }
    out.push(b']');
}

fn position(out: &mut Vec<u8>, [x, y]: &[f64; 2]) {
    out.extend_from_slice(format!("[{x},{y}]").as_bytes());
}

/// Even a ring with no area must have four positions.
fn closed_ring(out: &mut Vec<u8>, ring: &Ring) {
    let ends = ring.iter().take(1).cycle().take(4usize.saturating_sub(ring.len()).max(1));
    list(out, ring.iter().chain(ends), position);
}

/// `None` if it has no size, or is half the globe or more, which a ring would not tell from the rest.
fn circle(centre: Point, radius_m: f64, space: Space) -> Option<Ring> {
    let angle = radius_m / EARTH_RADIUS_M;
    let corner = |number: u32| {
        let (north, east) = (TAU * f64::from(number) / f64::from(CIRCLE_CORNERS)).sin_cos();
        if space == Space::Plane {
            return [centre.x + east * radius_m, centre.y + north * radius_m];
        }
        // As a unit vector: out through the centre's meridian, to the east of that, and along the earth's axis.
        let (rise, (across, along)) = (centre.y.to_radians().sin(), angle.sin_cos());
        let (out, aside) = (along * centre.x_scale - across * north * rise, across * east);
        let up = along * rise + across * north * centre.x_scale;
        let x = centre.x + aside.atan2(out).to_degrees();
        [(x + 180.0).rem_euclid(360.0) - 180.0, up.atan2(out.hypot(aside)).to_degrees()]
    };
    let rounded = |at: [f64; 2]| at.map(|side| (side * 1e7).round() / 1e7);
    (radius_m > 0.0 && (space == Space::Plane || angle < FRAC_PI_2))
        .then(|| (0..CIRCLE_CORNERS).map(corner).map(rounded).collect())
}
