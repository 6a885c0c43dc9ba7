//! Reads every spelling of a place. This file chooses the spelling, and each of the others reads one.

mod angle;
mod context;
mod crs;
mod elements;
mod epsg;
mod esri;
mod fields;
mod geojson;
mod markup;
mod prepared;
#[cfg(test)]
mod tests;
mod text;
mod wkb;
mod wkt;

pub use context::Context;
pub use crs::DECLARATIONS;
pub use elements::is_geometry_element;
pub use fields::has_place_fields;

use super::column::is_mark;
use super::geometry::{self, Place, Point, Space};
use super::number::to_f64;
use super::{Kind, Members, Value};
use crate::error::bail;
use crate::message::{Message, Setting, message};
use angle::Axis;
use fields::Fields;

/// Why a value gave no place.
#[derive(Debug, Clone, PartialEq)]
pub enum PlaceError {
    /// It is a place, in a reference system of this name that is not degrees.
    Projection(String),
    /// It is no place, for this reason.
    Unreadable(Message),
}

impl From<String> for PlaceError {
    fn from(why: String) -> Self {
        Self::Unreadable(why.into())
    }
}

impl From<Message> for PlaceError {
    fn from(why: Message) -> Self {
        Self::Unreadable(why)
    }
}

type Reading<T = ()> = Result<T, PlaceError>;
/// `x` and `y`: on the globe, longitude and latitude.
type Position = [f64; 2];

/// Reads one document's places at a time, into a buffer that it keeps.
#[derive(Debug, Default)]
pub struct PlaceReader {
    space: Space,
    shapes: Vec<u8>,
    /// Lines that follow each other wait here to become one shape, so that a network has one tree.
    lines: Vec<Vec<Position>>,
    off_globe: bool,
}

impl PlaceReader {
    pub fn new(space: Space) -> Self {
        Self { space, ..Self::default() }
    }

    /// The place in one value, and whether it had coordinates off the globe, which count as missing.
    /// The usual point needs no `context`, so that is worked out only when asked for.
    #[inline(always)]
    pub fn read<'v>(&mut self, value: Value<'v>, context: impl FnOnce() -> Context<'v>) -> Reading<(Place<'_>, bool)> {
        if let Some(point) = self.usual(value) {
            return Ok((Place::Point(point), false));
        }
        self.shapes.clear();
        self.off_globe = false;
        self.value(value, &context()).inspect_err(|_| self.lines.clear())?;
        self.pack_lines();
        Ok((Place::of(&self.shapes), self.off_globe))
    }

    /// The point in an object of just `lat` and `lon`.
    #[inline(always)]
    pub fn usual(&self, value: Value) -> Option<Point> {
        let mut members = Members(if value.kind == Kind::Object { value.data } else { &[] });
        let ((b"lat", y), (b"lon", x), []) = (members.next()?, members.next()?, members.0) else { return None };
        self.usual_point(x, y)
    }

    /// The place in two values: latitude and longitude, or on a floor plan `x` and `y`.
    #[inline(always)]
    pub fn read_pair(&mut self, first: Value, second: Value) -> Reading<(Place<'_>, bool)> {
        let (x, y) = if self.space == Space::Globe { (second, first) } else { (first, second) };
        if let Some(point) = self.usual_point(x, y) {
            return Ok((Place::Point(point), false));
        }
        self.shapes.clear();
        self.off_globe = false;
        self.coordinates(x, y)?;
        Ok((Place::of(&self.shapes), self.off_globe))
    }

    /// Whether `document` is a record with a place of its own, even one off the globe or in a projection.
    pub fn finds_place<'v>(&mut self, document: Value<'v>, context: Context<'v>) -> bool {
        // An Esri feature's reference system is declared on an envelope, which may not be known yet.
        let context = if document.get(b"geometry").is_object() { context.or_degrees() } else { context };
        !markup::is_view_or_extent(document)
            && match self.read(document, || context) {
                Ok((place, off_globe)) => off_globe || !place.is_nowhere(),
                Err(error) => matches!(error, PlaceError::Projection(_)),
            }
    }

    /// The name of the projection that a place, or one coordinate of it, is declared to be in.
    pub fn projection<'v>(&mut self, value: Value<'v>, context: Context<'v>) -> Option<String> {
        let outcome = match context.order(self.space) {
            Ok(_) if !crs::may_be_declared_in(value) => return None,
            Err(error) if to_f64(value).is_some() => error,
            _ => self.read(value, || context).err()?,
        };
        if let PlaceError::Projection(name) = outcome { Some(name) } else { None }
    }

    #[inline(always)]
    fn usual_point(&self, x: Value, y: Value) -> Option<Point> {
        self.space.point(to_f64(x)?, to_f64(y)?)
    }

    #[inline(never)]
    fn value<'v>(&mut self, value: Value<'v>, context: &Context<'v>) -> Reading {
        match value.kind {
            Kind::Missing | Kind::Null => Ok(()),
            // Alone, `10,20` is two coordinates, though it would pass for one number.
            Kind::Tagged if let Some(spelt) = value.spelt() => self.value(spelt.spelling, context),
            Kind::Text if context.holds_positions() => self.markup_positions(value, context),
            Kind::Text => self.text(value.as_str().trim(), context),
            Kind::Object | Kind::Columns => self.object(value, context),
            Kind::Array => match value.items().next() {
                Some(first) if is_coordinate(first) => {
                    if context.is_coordinate() {
                        context.order(self.space)?;
                    }
                    geojson::position(value).map(|at| self.circle(at, None))
                }
                Some(first) if geojson::is_ring(first) => {
                    bail!("these are a polygon's bare coordinates; name the geometry that holds them")
                }
                _ if context.lists_one_path() => self.markup_positions(value, context),
                _ => value.items().try_for_each(|item| self.value(item, context)),
            },
            _ => {
                Err(message!("a lone value is not a place; for two fields, write ", Setting::Place.with("LAT,LON"))
                    .into())
            }
        }
    }

    fn object<'v>(&mut self, object: Value<'v>, outer: &Context<'v>) -> Reading {
        let fields = Fields::of(object);
        let context = &if fields.declares { outer.within(object) } else { *outer };
        let (x, y) = match self.space {
            Space::Plane if fields.x.or(fields.y).is_some() => (fields.x, fields.y),
            _ => (fields.lon, fields.lat),
        };
        if let (Some(x), Some(y)) = (x, y) {
            return if esri::is_empty_point(x) { Ok(()) } else { self.coordinates(x, y) };
        }
        if let (Some(kind), Some(coordinates)) = (fields.kind, fields.coordinates)
            && (coordinates.kind == Kind::Array || !is_geometry_element(context.name))
        {
            context.order(self.space)?;
            return self.geojson(&kind.to_text().unwrap_or_default(), coordinates);
        }
        let mut inner = fields.inner_places(object, context.name).peekable();
        if inner.peek().is_some() {
            return inner.try_for_each(|(name, inner)| self.value(inner, &context.member(name)));
        }
        if let Some(outcome) = self.markup(object, context).or_else(|| self.esri(object, context)) {
            return outcome;
        }
        match object.to_text() {
            Some(text) => self.text(text.trim(), context),
            None if x.or(y).is_some_and(is_empty) || fields.is_cap_area => Ok(()),
            None if object.members().all(|member| is_empty(member.1)) => Ok(()),
            None if self.space == Space::Plane => bail!("the object has no x and y"),
            None if fields.x.is_some() => {
                let degrees = Setting::Place.with("PATH.y,PATH.x");
                Err(message!(
                    "the object has x and y; for degrees write ",
                    degrees,
                    ", and for metres add ",
                    Setting::Planar
                )
                .into())
            }
            None => {
                let why = "the object has no lat and lon and is not GeoJSON, KML or GML";
                Err(message!("{why}; for other names, write ", Setting::Place.with("LAT,LON")).into())
            }
        }
    }

    /// Two values that are each a coordinate, or each a list of as many.
    fn coordinates(&mut self, x: Value, y: Value) -> Reading {
        if is_empty(x) || is_empty(y) {
            return Ok(());
        }
        if x.items().count() != y.items().count() {
            bail!("there are not as many latitudes as longitudes");
        }
        for (x, y) in x.items().zip(y.items()).filter(|(x, y)| !is_empty(*x) && !is_empty(*y)) {
            let Some(at) = angle::position(self.coordinate(y)?, self.coordinate(x)?) else {
                bail!("both coordinates are latitudes, or both are longitudes")
            };
            self.circle(at, None);
        }
        Ok(())
    }

    fn coordinate(&self, value: Value) -> Reading<(f64, Option<Axis>)> {
        let as_angle = || angle::one(&value.to_text().filter(|_| self.space == Space::Globe)?);
        let is_in_doubt = value.sense() == Some(super::Sense::Ambiguous);
        match to_f64(value).map(|number| (number, None)).or_else(as_angle).filter(|_| !is_in_doubt) {
            Some(coordinate) => Ok(coordinate),
            None => Err(not_a_number(value)),
        }
    }

    fn circle(&mut self, [x, y]: Position, radius_m: Option<f64>) {
        self.pack_lines();
        match self.space.point(self.space.wrapped(x), y) {
            Some(centre) => geometry::pack_circle(&mut self.shapes, centre, radius_m),
            None => self.off_globe = true,
        }
    }

    fn polygon(&mut self, rings: &[Vec<Position>]) -> Reading {
        if rings.iter().any(|ring| ring.len() < 3) {
            bail!("a polygon's ring needs at least three positions");
        }
        if !rings.iter().all(|ring| self.are_in_space(ring)) {
            self.off_globe = true;
        } else if !rings.is_empty() {
            self.pack_lines();
            geometry::pack_polygon(&mut self.shapes, rings, self.space);
        }
        Ok(())
    }

    /// A trip that has only begun is a line of one position, and counts as that point.
    fn line(&mut self, positions: Vec<Position>) {
        match positions[..] {
            [] => {}
            [at] => self.circle(at, None),
            _ if self.are_in_space(&positions) => self.lines.push(positions),
            _ => self.off_globe = true,
        }
    }

    #[inline]
    fn pack_lines(&mut self) {
        if !self.lines.is_empty() {
            geometry::pack_lines(&mut self.shapes, std::mem::take(&mut self.lines), self.space);
        }
    }

    fn are_in_space(&self, positions: &[Position]) -> bool {
        // Outlines cut at the antimeridian often overshoot it by a rounding error.
        let inward = |side: f64| side * (1.0 - 1e-12);
        positions.iter().all(|&[x, y]| self.space.point(self.space.wrapped(inward(x)), inward(y)).is_some())
    }

    /// A box runs east from its first corner, however far that is.
    fn rectangle(&mut self, [west, south]: Position, [east, north]: Position) -> Reading {
        let is_across = self.space == Space::Globe && east < west;
        let width = if is_across { east + 360.0 - west } else { east - west };
        // In thirds, no edge is long enough to be sent the other way round.
        let between = |x: f64| if is_across && x > 360.0 { x - 360.0 } else { x };
        let sides = [west, between(west + width / 3.0), between(west + width / 1.5), east];
        self.polygon(&[sides.iter().map(|&x| [x, south]).chain(sides.iter().rev().map(|&x| [x, north])).collect()])
    }
}

/// The mark, such as `MM` or `---`, that a value has in place of a place or of a coordinate.
pub fn missing_mark(value: Value) -> Option<Value> {
    let Fields { lat, lon, x, y, .. } = Fields::of(value);
    let first_item = (value.kind == Kind::Array).then(|| value.items().next()).flatten();
    [Some(value), first_item, lat, lon, x, y].into_iter().flatten().find(|part| is_mark(*part) && !is_empty(*part))
}

/// A geometry in hex may have only digits too, but is far longer than a coordinate.
fn is_coordinate(value: Value) -> bool {
    const HEX_POINT_BYTES: usize = 42;
    let is_hex = value.kind == Kind::Text && value.data.len() >= HEX_POINT_BYTES && !value.data.contains(&b'.');
    value.kind != Kind::Array && !is_hex && to_f64(value).is_some()
}

fn is_empty(value: Value) -> bool {
    value.is_null()
        || (value.kind == Kind::Text && value.data.trim_ascii().is_empty())
        || (value.is_container() && value.data.is_empty())
}

fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}

fn number(value: Value) -> Reading<f64> {
    to_f64(value).ok_or_else(|| not_a_number(value))
}

fn not_a_number(value: Value) -> PlaceError {
    let text = excerpt(&value.to_text().unwrap_or_default());
    let hint = if text.contains(',') {
        message!("; for a decimal comma, give ", Setting::Decimal.with(","))
    } else {
        Message::default()
    };
    message!("the coordinate '{text}' is not a number", hint).into()
}
