//! Coordinate reference systems, by the names that GML, GeoJSON, Esri and PostGIS give them.

use super::{PlaceError, Position, Reading, epsg, excerpt};
use crate::document::geometry::Space;
use crate::document::{Kind, Value, local_name};

/// The members that declare something for all the places inside their object.
pub const DECLARATIONS: [&str; 5] = ["crs", "spatialReference", "srsName", "srsDimension", "boundedBy"];

pub fn declares(name: &[u8]) -> bool {
    let name = local_name(name);
    DECLARATIONS.iter().any(|known| known.as_bytes() == name)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    LongitudeFirst,
    LatitudeFirst,
}

impl Order {
    pub fn position(self, first: f64, second: f64) -> Position {
        if self == Self::LongitudeFirst { [first, second] } else { [second, first] }
    }
}

#[derive(Debug, PartialEq)]
pub enum Crs {
    Unstated,
    /// The order is that of GML; most other spellings have their own.
    Degrees {
        order: Option<Order>,
        has_height: bool,
    },
    /// A projection, or something else that is not known to be degrees.
    Other(String),
}

impl Crs {
    /// From a name, a number, a GeoJSON `crs` or an Esri `spatialReference`.
    pub fn of(declaration: Value) -> Self {
        if let Some(name) = declaration.to_text() {
            return Self::named(name.trim());
        }
        let keys: [&[u8]; 7] = [b"latestWkid", b"wkid", b"properties", b"name", b"code", b"href", b"wkt"];
        let inner = keys.into_iter().map(|key| declaration.get(key)).find(|inner| !inner.is_null());
        inner.map_or(Self::Unstated, Self::of)
    }

    pub fn named(name: &str) -> Self {
        let degrees = |order, has_height| Self::Degrees { order, has_height };
        // What most GeoJSON declares, which is read again for each feature.
        if name.ends_with("CRS84") {
            return degrees(Some(Order::LongitudeFirst), false);
        }
        let lower = name.to_ascii_lowercase();
        if let Some((kind, rest)) = name.split_once("[\"") {
            // A definition in well-known text.
            let is_degrees = kind.starts_with("GEOG") && lower.contains("\"degree");
            return if is_degrees { degrees(None, false) } else { Self::other(rest.split('"').next().unwrap_or(rest)) };
        }
        if let Some(code) = code_in(&lower) {
            // The short form and GML 2's URL are from before the defined order was heeded.
            let heeds_definition = lower.starts_with("urn:") || lower.contains("/def/crs");
            return match Self::numbered(code) {
                Self::Degrees { has_height, .. } if heeds_definition && !epsg::has_longitude_first(code) => {
                    degrees(Some(Order::LatitudeFirst), has_height)
                }
                other => other,
            };
        }
        let letters: String = lower.chars().filter(char::is_ascii_alphanumeric).collect();
        match letters.as_str() {
            "" | "unknown" => Self::Unstated,
            "wgs84" | "wgs1984" | "etrs89" | "nad83" => degrees(None, false),
            _ if ["crs84", "crs84h", "crs83", "crs27", "ogc284"].iter().any(|end| letters.ends_with(end)) => {
                degrees(Some(Order::LongitudeFirst), letters.ends_with('h'))
            }
            _ => Self::other(name),
        }
    }

    pub fn numbered(code: u32) -> Self {
        match code {
            // PostGIS's mark for none.
            0 => Self::Unstated,
            _ if epsg::is_degrees(code) => {
                Self::Degrees { order: Some(Order::LongitudeFirst), has_height: epsg::has_height(code) }
            }
            1..32_768 => Self::Other(format!("EPSG:{code}")),
            _ => Self::Other(format!("SRID {code}")),
        }
    }

    fn other(name: &str) -> Self {
        Self::Other(excerpt(name))
    }

    /// The order of the axes, if it has one. A floor plan takes any system's numbers as they stand.
    pub fn order(self, space: Space) -> Reading<Option<Order>> {
        match self {
            Self::Degrees { order, .. } if space == Space::Globe => Ok(order),
            Self::Other(name) if space == Space::Globe => Err(PlaceError::Projection(name)),
            _ => Ok(None),
        }
    }
}

/// The number that ends a name in lower case; of a compound system, that of its horizontal part.
fn code_in(name: &str) -> Option<u32> {
    let Some((_, rest)) = name.split_once("epsg").or_else(|| name.split_once("esri")) else {
        return name.strip_suffix(".0").unwrap_or(name).parse::<i32>().ok().map(|code| code.max(0).unsigned_abs());
    };
    rest.split([',', '&', '+']).next()?.rsplit(|c: char| !c.is_ascii_digit()).find(|run| !run.is_empty())?.parse().ok()
}

/// Whether a member called `crs` names a reference system.
pub fn is_declaration(value: Value) -> bool {
    match value.kind {
        Kind::Object => !value.get(b"properties").is_null(),
        Kind::Text => value.as_str().contains([':', '/']),
        _ => false,
    }
}

/// False only where a place surely names no reference system of its own. It is much quicker than reading the place.
pub fn may_be_declared_in(value: Value) -> bool {
    match value.kind {
        Kind::Text => matches!(value.data.trim_ascii_start(), [b'0' | b'S' | b's' | b'G' | b'g' | b'<' | b'\\', ..]),
        Kind::Array => value.items().take_while(|item| item.kind != Kind::Array).any(may_be_declared_in),
        _ => value.members().any(|(name, member)| declares(name) || may_be_declared_in(member)),
    }
}
