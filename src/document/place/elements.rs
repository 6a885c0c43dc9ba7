//! The names of the geometry elements of KML and GML.

use crate::document::local_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Point,
    Ring,
    Polygon,
    Envelope,
    Line,
    /// It holds other geometries.
    Collection,
}

impl Element {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match local_name(name) {
            b"Point" => Self::Point,
            b"LinearRing" | b"Ring" => Self::Ring,
            b"Polygon" | b"PolygonPatch" | b"Triangle" | b"Rectangle" => Self::Polygon,
            b"Envelope" | b"EnvelopeWithTimePeriod" | b"Box" => Self::Envelope,
            b"LineString" | b"LineStringSegment" | b"Curve" | b"OrientableCurve" | b"Track" => Self::Line,
            b"MultiGeometry" | b"MultiPoint" | b"MultiPolygon" | b"MultiSurface" | b"MultiTrack" | b"Surface"
            | b"MultiLineString" | b"MultiCurve" | b"CompositeCurve" | b"CompositeSurface" | b"Model" => {
                Self::Collection
            }
            _ => return None,
        })
    }
}

pub fn is_geometry_element(name: &[u8]) -> bool {
    Element::named(name).is_some()
}

pub fn prefix(name: &[u8]) -> &[u8] {
    &name[..name.len() - local_name(name).len()]
}
