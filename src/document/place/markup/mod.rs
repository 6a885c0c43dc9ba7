//! Reads the geometries of KML and GML, and finds them in GeoRSS.

mod positions;

use super::elements::{Element, is_geometry_element, prefix};
use super::{Context, PlaceReader, Position, Reading};
use crate::document::{Kind, Value, local_name};
use crate::error::bail;

fn children(element: Value<'_>) -> impl Iterator<Item = (&[u8], Value<'_>)> {
    element.members().filter(|member| !member.0.starts_with(b"@"))
}

fn is_boundary(name: &[u8]) -> bool {
    matches!(local_name(name), b"outerBoundaryIs" | b"innerBoundaryIs" | b"exterior" | b"interior")
}

fn is_georss(name: &[u8]) -> bool {
    prefix(name).ends_with(b":") && matches!(local_name(name), b"point" | b"line" | b"box" | b"where")
}

/// Whether the member is a feature's property around one GML geometry. Each schema has its own names for these.
fn is_gml_property(name: &[u8], value: Value) -> bool {
    let is_gml = |(name, geometry): (&[u8], Value)| {
        is_geometry_element(name) && (prefix(name).starts_with(b"gml") || !geometry.get(b"@srsName").is_null())
    };
    let mut inner = children(value);
    value.kind == Kind::Object
        && inner.next().is_some_and(is_gml)
        && inner.next().is_none()
        && local_name(name) != b"boundedBy"
}

/// Whether a member of the object called `holder` is a geometry, or is there to hold some.
pub fn holds_geometry(holder: &[u8], name: &[u8], value: Value) -> bool {
    let is_element = value.items().any(|item| item.kind == Kind::Object);
    match Element::named(holder) {
        _ if is_element && is_geometry_element(name) => true,
        Some(Element::Collection) => {
            let name = local_name(name);
            is_element && [&b"Member"[..], b"Members", b"atches", b"Location"].iter().any(|end| name.ends_with(end))
        }
        Some(_) => false,
        None => is_georss(name) || (!is_boundary(name) && is_gml_property(name, value)),
    }
}

/// As [`holds_geometry`], but not by names such as `Model` and `Surface` alone, which other documents use too.
pub fn is_surely_geometry(name: &[u8], value: Value) -> bool {
    let is_distinct = !prefix(name).is_empty() || matches!(name, b"Point" | b"LineString" | b"MultiGeometry");
    holds_geometry(b"", name, value) && (is_distinct || !is_geometry_element(name))
}

/// Whether the object is where KML's viewer looks, or the bounds of GML features. It has coordinates, but is no record.
pub fn is_view_or_extent(object: Value) -> bool {
    const VIEW: &str =
        "longitude latitude altitude heading tilt range roll altitudeMode horizFov TimeStamp TimeSpan ViewerOptions";
    let names = || children(object).map(|child| local_name(child.0));
    let is_view = names().any(|name| matches!(name, b"tilt" | b"range"))
        && names().all(|name| VIEW.split(' ').any(|known| known.as_bytes() == name));
    is_view || (names().count() == 1 && names().all(|name| Element::named(name) == Some(Element::Envelope)))
}

impl PlaceReader {
    /// `None` if the object is not KML or GML. It holds no other geometry.
    pub(super) fn markup<'v>(&mut self, object: Value<'v>, context: &Context<'v>) -> Option<Reading> {
        if context.holds_positions() {
            return Some(self.markup_positions(object, context));
        }
        let has_boundary = || children(object).any(|child| is_boundary(child.0) && child.1.is_container());
        let element = Element::named(context.name).or_else(|| has_boundary().then_some(Element::Polygon))?;
        (object.get(b"#text").is_null()).then(|| self.element(element, object, context))
    }

    fn element<'v>(&mut self, element: Element, object: Value<'v>, context: &Context<'v>) -> Reading {
        let mut rings = Vec::new();
        if element == Element::Polygon {
            for (name, boundaries) in children(object).filter(|child| is_boundary(child.0)) {
                // Google Earth puts several rings in one boundary, though KML allows one.
                for (name_of_ring, all) in boundaries.items().flat_map(children) {
                    let context = context.member(name).member(name_of_ring);
                    all.items()
                        .try_for_each(|ring| positions::of(ring, &context, self.space).map(|all| rings.push(all)))?;
                }
            }
        } else if element != Element::Collection {
            rings.push(positions::of(object, context, self.space)?);
        }
        rings.retain(|ring| !ring.is_empty());
        let is_known = |name: &[u8]| is_boundary(name) || context.member(name).holds_positions();
        match &rings[..] {
            [] if children(object).all(|child| child.1.is_null())
                || children(object).any(|child| is_known(child.0)) =>
            {
                Ok(())
            }
            [] => bail!("the {} has no coordinates", String::from_utf8_lossy(local_name(context.name))),
            [positions] => self.shape(element, positions),
            _ => self.polygon(&rings),
        }
    }

    /// The numbers of a geometry, where a path leads straight to them.
    pub(super) fn markup_positions<'v>(&mut self, value: Value<'v>, context: &Context<'v>) -> Reading {
        let positions = positions::of(value, context, self.space)?;
        let element = match (Element::named(context.holder), &positions[..]) {
            (_, [] | [_]) => Element::Point,
            (Some(element @ (Element::Point | Element::Line | Element::Ring | Element::Envelope)), _) => element,
            (_, [first, .., last]) if first == last => Element::Ring,
            _ => Element::Line,
        };
        self.shape(element, &positions)
    }

    fn shape(&mut self, element: Element, positions: &[Position]) -> Reading {
        match (element, positions) {
            (Element::Point, _) => positions.iter().for_each(|&at| self.circle(at, None)),
            (Element::Ring | Element::Polygon, _) => self.polygon(&[positions.into()])?,
            (Element::Envelope, &[lower, upper]) => self.rectangle(lower, upper)?,
            (Element::Envelope, _) => bail!("a GML envelope needs two corners"),
            (Element::Line | Element::Collection, _) => self.line(positions.into()),
        }
        Ok(())
    }
}
