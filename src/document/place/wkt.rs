//! Well-known text, with the reference system that PostGIS or GeoSPARQL may put before it.

use super::crs::{Crs, Order};
use super::text::{after, unreadable};
use super::{PlaceReader, Reading};
use std::str::FromStr;
use wkt::Wkt;
use wkt::types::{Coord, LineString, Point, Polygon};

impl PlaceReader {
    pub(super) fn wkt(&mut self, text: &str) -> Reading {
        let srid = after("SRID=", text).and_then(|rest| rest.split_once(';'));
        let (crs, shape) = srid.or_else(|| text.strip_prefix('<')?.split_once('>')).unwrap_or(("", text));
        // Only collections nest, and the parser would follow them to any depth.
        let parse = |shape: &str| Wkt::from_str(shape).ok();
        let shape = Some(shape).filter(|shape| !nests_deeply(shape));
        let shape = shape.and_then(|shape| parse(shape).or_else(|| parse(&without_heights(shape))));
        let shape = shape.ok_or_else(|| unreadable(text))?;
        let order = if crs.is_empty() { None } else { Crs::named(crs.trim()).order(self.space)? };
        self.wkt_shape(&shape, order.unwrap_or(Order::LongitudeFirst))
    }

    fn wkt_shape(&mut self, shape: &Wkt<f64>, order: Order) -> Reading {
        let position = |at: &Coord<f64>| order.position(at.x, at.y);
        let path = |line: &LineString<f64>| line.coords().iter().map(position).collect::<Vec<_>>();
        let rings = |polygon: &Polygon<f64>| polygon.rings().iter().map(path).collect::<Vec<_>>();
        match shape {
            Wkt::Point(point) => point.coord().into_iter().for_each(|at| self.circle(position(at), None)),
            Wkt::MultiPoint(all) => {
                all.points().iter().filter_map(Point::coord).for_each(|at| self.circle(position(at), None))
            }
            Wkt::LineString(line) => self.line(path(line)),
            Wkt::MultiLineString(all) => all.line_strings().iter().for_each(|line| self.line(path(line))),
            Wkt::Polygon(polygon) => self.polygon(&rings(polygon))?,
            Wkt::MultiPolygon(all) => all.polygons().iter().try_for_each(|polygon| self.polygon(&rings(polygon)))?,
            Wkt::GeometryCollection(all) => {
                all.geometries().iter().try_for_each(|shape| self.wkt_shape(shape, order))?
            }
        }
        Ok(())
    }
}

/// PostGIS writes a third and fourth number with no `Z` to announce them, which the parser refuses.
fn without_heights(wkt: &str) -> String {
    let mut flat = String::with_capacity(wkt.len());
    for piece in wkt.split_inclusive([',', ')']) {
        let (body, end) = piece.split_at(piece.trim_end_matches([',', ')']).len());
        let (opening, position) = body.split_at(body.rfind('(').map_or(0, |at| at + 1));
        let words: Vec<&str> = position.split_whitespace().collect();
        let is_position = matches!(words.len(), 3 | 4) && words.iter().all(|word| word.parse::<f64>().is_ok());
        flat.extend([opening, &words[..if is_position { 2 } else { words.len() }].join(" "), end]);
    }
    flat
}

fn nests_deeply(wkt: &str) -> bool {
    let mut depths = wkt.bytes().scan(0, |depth, byte| {
        *depth += i64::from(byte == b'(') - i64::from(byte == b')');
        Some(*depth)
    });
    depths.any(|depth| depth > 16)
}
