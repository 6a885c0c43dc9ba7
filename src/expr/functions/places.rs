//! Functions of places, and of the cells that cover the globe.

use super::{Body, Function, Outcome, array, copy, count, double, float, function, of_numbers, optional, text, truth};
use crate::document::column::Need;
use crate::document::geometry::{EARTH_RADIUS_M, Place, Point, Space};
use crate::document::place::PlaceReader;
use crate::document::{Datum, Kind, Value};
use crate::expr::Scope;
use crate::expr::casts::int;
use crate::failure::fail;
use geographiclib_rs::{Geodesic, InverseGeodesic};
use h3o::{CellIndex, LatLng, Resolution};
use std::sync::LazyLock;

const MAX_GEOHASH_LENGTH: usize = 12;
/// The cells this many steps around one are about 30,000.
const MAX_DISK_STEPS: u32 = 100;

pub(super) static FUNCTIONS: &[Function] = &[
    of_numbers("point", [2, 2], |a, scope| pair(point(a[0], a[1], scope.space)?)),
    of_numbers("st_point st_makepoint", [2, 2], |a, scope| pair(scope.space.point(double(a[0])?, double(a[1])?)?)),
    function("st_geomfromtext", [1, 1], |a, _| copy(a[0])),
    of_places("distance st_distance_sphere", 2, [2, 2], |a, scope| {
        on_places(a, scope, |a, b| float(a.distance_m(b, scope.space, f64::INFINITY)?))
    }),
    of_places("inside st_within", 2, [2, 2], |a, scope| on_places(a, scope, |a, b| truth(a.is_inside(b, scope.space)))),
    of_places("::geojson", 1, [1, 1], |a, scope| {
        let mut text = Vec::new();
        PlaceReader::new(scope.space).read_packed(a[0], a[2].data)?.write_geojson(scope.space, &mut text);
        Some(Datum::owned(Kind::Text, text))
    }),
    of_places("st_x", 1, [1, 1], |a, scope| float(point_at(a, 0, scope)?.x)),
    of_places("st_y", 1, [1, 1], |a, scope| float(point_at(a, 0, scope)?.y)),
    of_places("bearing", 2, [2, 2], |a, scope| bearing(point_at(a, 0, scope)?, point_at(a, 1, scope)?, scope.space)),
    function("geo_distance", [4, 5], |a, _| {
        let (from, to) = (point(a[0], a[1], Space::Globe)?, point(a[2], a[3], Space::Globe)?);
        let radius = optional(a, 4, earth_radius("km")?, |unit| earth_radius(&unit.to_text()?))?;
        float(Space::Globe.distance_m(from, to) / EARTH_RADIUS_M * radius)
    })
    .needing(&[Some(Need::Number); 4])
    .checking(|constants| match constants[4].map(earth_radius) {
        Some(None) => Err("geo_distance() takes the unit 'KM' or 'MILES'".into()),
        _ => Ok(()),
    }),
    of_places("geohash st_geohash", 1, [1, 2], |a, scope| {
        let Point { x, y, .. } = point_at(a, 0, scope).filter(|_| scope.space == Space::Globe)?;
        let length = if a[1].is_null() { MAX_GEOHASH_LENGTH } else { int(a[1])?.try_into().ok()? };
        text(geohash::encode(geohash::Coord { x, y }, length).ok()?)
    })
    .checking(|constants| check_range(constants[1], 1..=MAX_GEOHASH_LENGTH, "a geohash's length")),
    function("geohash_center", [1, 1], |a, _| {
        let hash = a[0].to_text().filter(|hash| (1..=MAX_GEOHASH_LENGTH).contains(&hash.len()))?;
        let centre = geohash::decode(&hash).ok()?.0;
        array([centre.x, centre.y].map(Datum::double))
    }),
    of_places("h3", 1, [2, 2], |a, scope| {
        let point = point_at(a, 0, scope).filter(|_| scope.space == Space::Globe)?;
        text(cell_at(point, a[1])?.to_string())
    })
    .checking(check_resolution::<1>),
    of_numbers("h3_latlng_to_cell", [3, 3], |a, _| Some(numbered(cell_at(point(a[0], a[1], Space::Globe)?, a[2])?)))
        .checking(check_resolution::<2>),
    function("h3_latlng_to_cell_string", [3, 3], |a, _| {
        text(cell_at(point(a[0], a[1], Space::Globe)?, a[2])?.to_string())
    })
    .needing(&[Some(Need::Number); 2])
    .checking(check_resolution::<2>),
    function("h3_h3_to_string", [1, 1], |a, _| text(cell(a[0])?.to_string())),
    function("h3_string_to_h3", [1, 1], |a, _| cell(a[0]).map(numbered)),
    function("h3_is_valid_cell", [1, 1], |a, _| truth(cell(a[0]).is_some()).filter(|_| !a[0].is_null())),
    function("h3_get_resolution", [1, 1], |a, _| count(cell(a[0])?.resolution().into())),
    function("h3_cell_to_lat", [1, 1], |a, _| float(LatLng::from(cell(a[0])?).lat())),
    function("h3_cell_to_lng", [1, 1], |a, _| float(LatLng::from(cell(a[0])?).lng())),
    function("h3_cell_to_latlng", [1, 1], |a, _| {
        let centre = LatLng::from(cell(a[0])?);
        array([centre.lat(), centre.lng()].map(Datum::double))
    }),
    function("h3_cell_to_parent", [2, 2], |a, _| Some(spelt_like(a[0], cell(a[0])?.parent(resolution(a[1])?)?)))
        .checking(check_resolution::<1>),
    function("h3_grid_distance", [2, 2], |a, _| Some(Datum::int(cell(a[0])?.grid_distance(cell(a[1])?).ok()?.into()))),
    function("h3_grid_disk", [2, 2], |a, _| {
        let steps = u32::try_from(int(a[1])?).ok()?;
        if steps > MAX_DISK_STEPS {
            return fail("h3_grid_disk() is past the limit of 100 steps");
        }
        array(cell(a[0])?.grid_disk::<Vec<_>>(steps).into_iter().map(|cell| spelt_like(a[0], cell)))
    })
    .checking(|constants| check_range(constants[1], 0..=MAX_DISK_STEPS as usize, "the number of steps")),
];

const fn of_places(names: &'static str, places: usize, arity: [usize; 2], body: Body) -> Function {
    let needs: &[Option<Need>] = if places == 1 { &[Some(Need::Place)] } else { &[Some(Need::Place); 2] };
    Function { needs, places, ..function(names, arity, body) }
}

fn check_range(constant: Option<&str>, range: std::ops::RangeInclusive<usize>, what: &str) -> Result<(), String> {
    let fits = constant.is_none_or(|number| number.parse().is_ok_and(|number| range.contains(&number)));
    if fits { Ok(()) } else { Err(format!("{what} is from {} to {}", range.start(), range.end())) }
}

fn check_resolution<const AT: usize>(constants: &[Option<&str>]) -> Result<(), String> {
    check_range(constants[AT], 0..=15, "an H3 resolution")
}

fn on_places(a: &[Value], scope: &Scope, then: impl FnOnce(Place, Place) -> Outcome) -> Outcome {
    let (mut first, mut second) = (PlaceReader::new(scope.space), PlaceReader::new(scope.space));
    then(first.read_packed(a[0], a[2].data)?, second.read_packed(a[1], a[3].data)?)
}

fn only_point(place: Place) -> Option<Point> {
    if let Place::Point(point) = place { Some(point) } else { None }
}

/// The place at `at`, if it is a point.
fn point_at(a: &[Value], at: usize, scope: &Scope) -> Option<Point> {
    only_point(PlaceReader::new(scope.space).read_packed(a[at], a[at + 2].data)?)
}

fn point(latitude: Value, longitude: Value, space: Space) -> Option<Point> {
    only_point(PlaceReader::new(space).read_pair(latitude, longitude).ok()?.0)
}

fn pair(point: Point) -> Outcome {
    array([point.x, point.y].map(Datum::double))
}

/// In degrees clockwise from north, at the start of the shortest way. There is none from a point to itself.
fn bearing(from: Point, to: Point, space: Space) -> Outcome {
    static SPHERE: LazyLock<Geodesic> = LazyLock::new(|| Geodesic::new(EARTH_RADIUS_M, 0.0));
    let degrees = if space == Space::Globe {
        let (at_start, _, _): (f64, f64, f64) = SPHERE.inverse(from.y, from.x, to.y, to.x);
        at_start
    } else {
        (to.x - from.x).atan2(to.y - from.y).to_degrees()
    };
    float(if degrees < 0.0 { (degrees + 360.0) % 360.0 } else { degrees.abs() }).filter(|_| from != to)
}

/// As ksqlDB has it.
fn earth_radius(unit: &str) -> Option<f64> {
    match unit.to_ascii_lowercase().trim_end_matches('s') {
        "km" | "kilometer" | "kilometre" => Some(6371.0),
        "mi" | "mile" => Some(3959.0),
        _ => None,
    }
}

fn resolution(value: Value) -> Option<Resolution> {
    u8::try_from(int(value)?).ok()?.try_into().ok()
}

fn cell_at(point: Point, level: Value) -> Option<CellIndex> {
    Some(LatLng::new(point.y, point.x).ok()?.to_cell(resolution(level)?))
}

/// A cell has 15 digits in hex, and 18 as a number.
fn hex_cell(value: Value) -> Option<CellIndex> {
    value.to_text().filter(|text| text.len() == 15)?.parse().ok()
}

fn cell(value: Value) -> Option<CellIndex> {
    hex_cell(value).or_else(|| u64::try_from(int(value)?).ok()?.try_into().ok())
}

fn numbered(cell: CellIndex) -> Datum<'static> {
    Datum::int(u64::from(cell) as i64)
}

fn spelt_like(given: Value, cell: CellIndex) -> Datum<'static> {
    if hex_cell(given).is_some() { Datum::text(cell.to_string()) } else { numbered(cell) }
}
