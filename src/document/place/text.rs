//! A place in one text: `lat,lon`, a CAP area, a GeoRSS shape, or a `geo:` URI. Other texts are handed on.

use super::crs::{Crs, Order};
use super::{Context, PlaceError, PlaceReader, Reading, angle, excerpt, wkb};
use crate::document::geometry::Space;
use crate::document::number::to_f64;
use crate::document::{Value, local_name};
use crate::error::bail;
use crate::message::{Message, Setting, message};
use smallvec::SmallVec;

type Numbers = SmallVec<[f64; 4]>;

/// Numbers that commas or spaces set apart.
pub fn numbers(text: &str) -> Option<Numbers> {
    let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    words.map(|word| to_f64(Value::text(word))).collect()
}

/// What follows `prefix`, which may be in any case.
pub fn after<'t>(prefix: &str, text: &'t str) -> Option<&'t str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|parts| parts.1)
}

pub fn unreadable(text: &str) -> PlaceError {
    let (text, keys) = (excerpt(text), Message::either([Setting::On, Setting::DedupKey]));
    message!("'{text}' is not 'lat,lon', WKT, or a CAP polygon or circle; a named place is a key, for ", keys).into()
}

impl PlaceReader {
    pub(super) fn text(&mut self, text: &str, context: &Context) -> Reading {
        if text.is_empty() {
            Ok(())
        } else if let Some(bytes) = wkb::from_hex(text) {
            self.wkb(&bytes)
        } else if let Some(numbers) = numbers(text) {
            self.numbers(text, &numbers, local_name(context.name))
        } else if let Some(rest) = after("geo:", text) {
            self.geo_uri(rest)
        } else if let Some(at) = angle::pair(text).filter(|_| self.space == Space::Globe) {
            self.circle(at, None);
            Ok(())
        } else {
            self.wkt(text)
        }
    }

    /// GeoRSS tells its box, line and circle from a polygon or a point by `name` alone.
    fn numbers(&mut self, text: &str, numbers: &[f64], name: &[u8]) -> Reading {
        let order = if self.space == Space::Globe { Order::LatitudeFirst } else { Order::LongitudeFirst };
        let position = |pair: &[f64]| order.position(pair[0], pair[1]);
        // In CAP a comma joins a pair, and a space sets off a circle's radius.
        let radius_follows = || {
            text.matches(',').count() == 1 && !text.rsplit(char::is_whitespace).next().unwrap_or_default().contains(',')
        };
        match *numbers {
            [_, _, radius_km] if radius_follows() && radius_km >= 0.0 => {
                self.circle(position(numbers), Some(radius_km.min(1e12) * 1000.0))
            }
            [_, _, radius_m] if name == b"circle" && !text.contains(',') && radius_m >= 0.0 => {
                self.circle(position(numbers), Some(radius_m.min(1e15)))
            }
            [_, _] | [_, _, _] => self.circle(position(numbers), None),
            [_, _, _, _] if name == b"box" => self.rectangle(position(numbers), position(&numbers[2..]))?,
            [_, _, _, _, ..] if name == b"line" && numbers.len().is_multiple_of(2) => {
                self.line(numbers.chunks(2).map(position).collect())
            }
            _ if numbers.len() >= 6 && numbers.len().is_multiple_of(2) => {
                self.polygon(&[numbers.chunks(2).map(position).collect()])?
            }
            _ => return Err(unreadable(text)),
        }
        Ok(())
    }

    /// RFC 5870, after the scheme. The uncertainty `u` does not make the point an area.
    fn geo_uri(&mut self, uri: &str) -> Reading {
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let (mut coordinates, parameters) = path.split_once(';').unwrap_or((path, ""));
        if let Some(name) = parameters.split(';').find_map(|parameter| after("crs=", parameter)) {
            Crs::named(name).order(self.space)?;
        }
        // Android writes `geo:0,0?q=` before a labelled point, or an address.
        if let ("0,0", Some(search)) = (coordinates, query.split('&').find_map(|part| part.strip_prefix("q="))) {
            coordinates = search.split('(').next().unwrap_or(search);
        }
        match numbers(coordinates) {
            Some(numbers) if matches!(numbers.len(), 2 | 3) => self.numbers("", &numbers[..2], b""),
            _ => bail!("'geo:{}' has no latitude and longitude", excerpt(uri)),
        }
    }
}
