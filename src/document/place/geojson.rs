//! GeoJSON's geometries. The longitude is first, whatever a `crs` says.

use super::{PlaceReader, Position, Reading, is_empty, number};
use crate::document::{Kind, Value};
use crate::error::bail;

impl PlaceReader {
    pub(super) fn geojson(&mut self, kind: &str, coordinates: Value) -> Reading {
        let is = |known: &str| kind.eq_ignore_ascii_case(known);
        match () {
            () if is_empty(coordinates) => Ok(()),
            () if is("point") => position(coordinates).map(|at| self.circle(at, None)),
            () if is("linestring") => positions(coordinates).map(|line| self.line(line)),
            () if is("polygon") => self.polygon(&rings(coordinates)?),
            () if is("multipoint") => coordinates.items().try_for_each(|point| self.geojson("point", point)),
            () if is("multilinestring") => coordinates.items().try_for_each(|line| self.geojson("linestring", line)),
            () if is("multipolygon") => coordinates.items().try_for_each(|polygon| self.geojson("polygon", polygon)),
            () => bail!("a GeoJSON {kind} is not a point, a line or an area"),
        }
    }
}

pub fn position(array: Value) -> Reading<Position> {
    let mut items = array.items();
    match (items.next(), items.next(), items.count()) {
        (Some(x), Some(y), 0..=2) => Ok([number(x)?, number(y)?]),
        _ => bail!("a position is [lon, lat]"),
    }
}

fn positions(array: Value) -> Reading<Vec<Position>> {
    array.items().map(position).collect()
}

pub fn rings(array: Value) -> Reading<Vec<Vec<Position>>> {
    array.items().map(positions).collect()
}

/// Positions that end where they began.
pub fn is_ring(value: Value) -> bool {
    let positions = || value.items().filter(|position| position.kind == Kind::Array);
    positions().count() >= 4 && positions().next().map(|first| first.data) == positions().last().map(|last| last.data)
}
