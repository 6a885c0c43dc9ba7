//! Reads every spelling of a place.

use super::geometry::{self, Place, Point, Space};
use super::number::to_f64;
use super::{Kind, Value, local_name};
use crate::error::bail;
use std::str::FromStr;

type Reading = Result<(), String>;

/// Reads one document's places at a time, into a buffer that it keeps.
#[derive(Debug, Default)]
pub struct PlaceReader {
    space: Space,
    shapes: Vec<u8>,
    off_globe: bool,
}

impl PlaceReader {
    pub fn new(space: Space) -> Self {
        Self { space, ..Self::default() }
    }

    /// The place in one value, and whether it had coordinates off the globe, which count as missing.
    #[inline(always)]
    pub fn read(&mut self, value: Value) -> Result<(Place<'_>, bool), String> {
        let mut members = value.members();
        if value.kind == Kind::Object
            && let (Some((b"lat", y)), Some((b"lon", x)), None) = (members.next(), members.next(), members.next())
            && let Some(point) = self.usual_point(x, y)
        {
            return Ok((Place::Point(point), false));
        }
        self.shapes.clear();
        self.off_globe = false;
        self.value(value)?;
        Ok((Place::of(&self.shapes), self.off_globe))
    }

    /// Whether `value` holds a place, even one off the globe.
    pub fn finds_place(&mut self, value: Value) -> bool {
        self.read(value).is_ok_and(|(place, off_globe)| off_globe || !place.is_nowhere())
    }

    /// The place in two values: latitude and longitude, or on a floor plan `x` and `y`.
    #[inline(always)]
    pub fn read_pair(&mut self, first: Value, second: Value) -> Result<(Place<'_>, bool), String> {
        let (x, y) = if self.space == Space::Globe { (second, first) } else { (first, second) };
        if let Some(point) = self.usual_point(x, y) {
            return Ok((Place::Point(point), false));
        }
        self.shapes.clear();
        self.off_globe = false;
        self.coordinates(x, y)?;
        Ok((Place::of(&self.shapes), self.off_globe))
    }

    #[inline(always)]
    fn usual_point(&self, x: Value, y: Value) -> Option<Point> {
        self.space.point(to_f64(x)?, to_f64(y)?)
    }

    #[inline(never)]
    fn value(&mut self, value: Value) -> Reading {
        match value.kind {
            Kind::Missing | Kind::Null => Ok(()),
            Kind::Text => self.text(value.as_str().trim()),
            Kind::Object | Kind::Columns => self.object(value),
            Kind::Array => match value.items().next() {
                Some(first) if to_f64(first).is_some() && first.kind != Kind::Array => {
                    self.position(value).map(|at| self.circle(at, None))
                }
                Some(first) if is_ring(first) => {
                    bail!("these are a polygon's bare coordinates; name the geometry that holds them")
                }
                _ => value.items().try_for_each(|item| self.value(item)),
            },
            _ => bail!("a lone value is not a place; for two fields, write --place LAT,LON"),
        }
    }

    fn object(&mut self, object: Value) -> Reading {
        let named = |names: &[&str]| {
            let is_named =
                |name: &[u8]| names.iter().any(|known| local_name(name).eq_ignore_ascii_case(known.as_bytes()));
            object.members().find(|member| is_named(member.0)).map(|member| member.1)
        };
        let geographic = (named(&["lon", "lng", "long", "longitude"]), named(&["lat", "latitude"]));
        let (x, y) = match (self.space, named(&["x"]), named(&["y"])) {
            (Space::Plane, x, y) if x.is_some() || y.is_some() => (x, y),
            _ => geographic,
        };
        if let (Some(x), Some(y)) = (x, y) {
            return self.coordinates(x, y);
        }
        if let (Some(kind), Some(coordinates)) = (named(&["type"]), named(&["coordinates"])) {
            return self.geojson(&kind.to_text().unwrap_or_default(), coordinates);
        }
        // A GeoJSON Feature or GeometryCollection, or a CAP area.
        let inner = [named(&["geometry", "geometries"]), named(&["polygon"]), named(&["circle"])];
        if inner.iter().any(Option::is_some) {
            return inner.into_iter().flatten().try_for_each(|inner| self.value(inner));
        }
        match object.to_text() {
            Some(text) => self.text(text.trim()),
            None if x.or(y).is_some_and(is_empty) || named(&["areaDesc"]).is_some() => Ok(()),
            None if object.members().all(|member| is_empty(member.1)) => Ok(()),
            None if self.space == Space::Plane => bail!("the object has no x and y"),
            None if named(&["x"]).is_some() => {
                bail!("the object has x and y; for degrees write --place PATH.y,PATH.x, and for metres add --planar")
            }
            None => bail!("the object has no lat and lon and is not GeoJSON; for other names, write --place LAT,LON"),
        }
    }

    /// Two values that are each a number, or each a list of as many numbers.
    fn coordinates(&mut self, x: Value, y: Value) -> Reading {
        if is_empty(x) || is_empty(y) {
            return Ok(());
        }
        if x.items().count() != y.items().count() {
            bail!("there are not as many latitudes as longitudes");
        }
        for (x, y) in x.items().zip(y.items()).filter(|(x, y)| !is_empty(*x) && !is_empty(*y)) {
            self.circle([number(x)?, number(y)?], None);
        }
        Ok(())
    }

    fn position(&self, array: Value) -> Result<[f64; 2], String> {
        let mut items = array.items();
        match (items.next(), items.next(), items.count()) {
            (Some(x), Some(y), 0..=2) => Ok([number(x)?, number(y)?]),
            _ => bail!("a position is [lon, lat]"),
        }
    }

    fn geojson(&mut self, kind: &str, coordinates: Value) -> Reading {
        if is_empty(coordinates) {
            return Ok(());
        }
        match kind.to_ascii_lowercase().as_str() {
            "point" => self.position(coordinates).map(|at| self.circle(at, None)),
            "multipoint" => coordinates.items().try_for_each(|point| self.geojson("point", point)),
            "multipolygon" => coordinates.items().try_for_each(|polygon| self.geojson("polygon", polygon)),
            "polygon" => {
                let ring = |ring: Value| ring.items().map(|position| self.position(position)).collect();
                let rings = coordinates.items().map(ring).collect::<Result<Vec<_>, _>>()?;
                self.polygon(&rings)
            }
            _ => bail!("a GeoJSON {kind} is neither a point nor an area"),
        }
    }

    fn text(&mut self, text: &str) -> Reading {
        if text.is_empty() {
            return Ok(());
        }
        let unreadable = || {
            let excerpt: String = text.chars().take(60).collect();
            format!(
                "'{excerpt}' is not 'lat,lon', WKT, or a CAP polygon or circle; a named place is a key, for --on or --dedup-key"
            )
        };
        if text.starts_with(|c: char| c.is_ascii_alphabetic()) {
            // Only collections nest, and the parser would follow them to any depth.
            let shape = text.rsplit(';').next().filter(|shape| !nests_deeply(shape));
            return self.wkt(&shape.and_then(|shape| wkt::Wkt::from_str(shape).ok()).ok_or_else(unreadable)?);
        }
        let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
        let numbers: smallvec::SmallVec<[f64; 4]> =
            words.map(|word| to_f64(Value::text(word))).collect::<Option<_>>().ok_or_else(unreadable)?;
        let position = |pair: &[f64]| if self.space == Space::Globe { [pair[1], pair[0]] } else { [pair[0], pair[1]] };
        // In CAP a comma joins a pair, and a space sets off a circle's radius.
        let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
        let radius_follows = text.matches(',').count() == 1 && !last_word.contains(',');
        match numbers[..] {
            [_, _, radius_km] if radius_follows && radius_km >= 0.0 => {
                self.circle(position(&numbers), Some(radius_km.min(1e12) * 1000.0))
            }
            [_, _] | [_, _, _] => self.circle(position(&numbers), None),
            _ if numbers.len() >= 6 && numbers.len().is_multiple_of(2) => {
                return self.polygon(&[numbers.chunks(2).map(position).collect()]);
            }
            _ => return Err(unreadable()),
        }
        Ok(())
    }

    fn wkt(&mut self, shape: &wkt::Wkt<f64>) -> Reading {
        let mut points = |points: &[wkt::types::Point<f64>]| {
            points.iter().filter_map(|point| point.coord()).for_each(|at| self.circle([at.x, at.y], None));
            Ok(())
        };
        let polygons = match shape {
            wkt::Wkt::Point(point) => return points(std::slice::from_ref(point)),
            wkt::Wkt::MultiPoint(all) => return points(all.points()),
            wkt::Wkt::GeometryCollection(all) => return all.geometries().iter().try_for_each(|shape| self.wkt(shape)),
            wkt::Wkt::Polygon(polygon) => std::slice::from_ref(polygon),
            wkt::Wkt::MultiPolygon(all) => all.polygons(),
            _ => bail!("a WKT line is neither a point nor an area"),
        };
        polygons.iter().filter(|polygon| !polygon.rings().is_empty()).try_for_each(|polygon| {
            let rings = polygon.rings().iter().map(|ring| ring.coords().iter().map(|at| [at.x, at.y]).collect());
            self.polygon(&rings.collect::<Vec<_>>())
        })
    }

    fn circle(&mut self, [x, y]: [f64; 2], radius_m: Option<f64>) {
        match self.space.point(x, y) {
            Some(centre) => geometry::pack_circle(&mut self.shapes, centre, radius_m),
            None => self.off_globe = true,
        }
    }

    fn polygon(&mut self, rings: &[Vec<[f64; 2]>]) -> Reading {
        if rings.iter().any(|ring| ring.len() < 3) {
            bail!("a polygon's ring needs at least three positions");
        }
        // Outlines cut at the antimeridian often overshoot it by a rounding error.
        let inward = |side: f64| side * (1.0 - 1e-12);
        if rings.iter().flatten().all(|&[x, y]| self.space.point(inward(x), inward(y)).is_some()) {
            geometry::pack_polygon(&mut self.shapes, rings);
        } else {
            self.off_globe = true;
        }
        Ok(())
    }
}

/// Whether a document that is its own place has any of a place's fields. If not, its place is missing.
pub fn has_place_fields(document: Value) -> bool {
    const NAMES: &str = "lat latitude lon lng long longitude x y coordinates geometry geometries polygon circle";
    let is_known = |name| NAMES.split(' ').any(|known| local_name(name).eq_ignore_ascii_case(known.as_bytes()));
    !matches!(document.kind, Kind::Object | Kind::Columns) || document.members().any(|member| is_known(member.0))
}

/// Positions that end where they began.
fn is_ring(value: Value) -> bool {
    let positions = || value.items().filter(|position| position.kind == Kind::Array);
    positions().count() >= 4 && positions().next().map(|first| first.data) == positions().last().map(|last| last.data)
}

fn nests_deeply(wkt: &str) -> bool {
    let mut depths = wkt.bytes().scan(0, |depth, byte| {
        *depth += i64::from(byte == b'(') - i64::from(byte == b')');
        Some(*depth)
    });
    depths.any(|depth| depth > 16)
}

fn is_empty(value: Value) -> bool {
    value.is_null()
        || (value.kind == Kind::Text && value.data.trim_ascii().is_empty())
        || (value.is_container() && value.data.is_empty())
}

fn number(value: Value) -> Result<f64, String> {
    to_f64(value).ok_or_else(|| {
        let text: String = value.to_text().unwrap_or_default().chars().take(60).collect();
        let hint = if text.contains(',') { "; write a decimal point, not a comma" } else { "" };
        format!("the coordinate '{text}' is not a number{hint}")
    })
}
