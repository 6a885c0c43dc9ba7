//! The members of an object that tell which spelling of a place it is.

use super::crs::declares;
use super::markup;
use crate::document::{Value, local_name};

/// The first member of each meaning.
#[derive(Default)]
pub struct Fields<'v> {
    pub lat: Option<Value<'v>>,
    pub lon: Option<Value<'v>>,
    pub x: Option<Value<'v>>,
    pub y: Option<Value<'v>>,
    /// GeoJSON's `type`.
    pub kind: Option<Value<'v>>,
    pub coordinates: Option<Value<'v>>,
    geometry: Option<Value<'v>>,
    pub is_cap_area: bool,
    /// Whether it has any of the [`super::DECLARATIONS`].
    pub declares: bool,
}

fn is_one_of(name: &[u8], known: &[&str]) -> bool {
    known.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

/// A GeoJSON Feature or GeometryCollection holds places by these names, and so does a CAP area.
fn holds_place(name: &[u8]) -> bool {
    is_one_of(local_name(name), &["geometry", "geometries", "polygon", "circle"])
}

impl<'v> Fields<'v> {
    #[inline]
    pub fn of(object: Value<'v>) -> Self {
        let mut fields = Self::default();
        for (name, value) in object.members() {
            let field = match local_name(name) {
                name if is_one_of(name, &["type"]) => &mut fields.kind,
                name if is_one_of(name, &["coordinates"]) => &mut fields.coordinates,
                name if is_one_of(name, &["lat", "latitude"]) => &mut fields.lat,
                name if is_one_of(name, &["lon", "lng", "long", "longitude"]) => &mut fields.lon,
                name if is_one_of(name, &["geometry", "geometries"]) => &mut fields.geometry,
                b"x" | b"X" => &mut fields.x,
                b"y" | b"Y" => &mut fields.y,
                name => {
                    fields.is_cap_area |= is_one_of(name, &["areaDesc"]);
                    fields.declares |= declares(name);
                    continue;
                }
            };
            field.get_or_insert(value);
        }
        fields
    }

    /// The members that are places in their turn. `name` is the object's own.
    pub fn inner_places(
        &self,
        object: Value<'v>,
        name: &'v [u8],
    ) -> impl Iterator<Item = (&'v [u8], Value<'v>)> + use<'v> {
        let is_feature = self.geometry.is_some();
        object.members().filter(move |&(inner, value)| {
            holds_place(inner) || (!is_feature && markup::holds_geometry(name, inner, value))
        })
    }
}

/// Whether a document that is its own place has any of a place's fields. If not, its place is missing.
pub fn has_place_fields(document: Value) -> bool {
    let Fields { lat, lon, x, y, coordinates, .. } = Fields::of(document);
    !document.is_object()
        || [lat, lon, x, y, coordinates].iter().any(Option::is_some)
        || document.members().any(|(name, value)| holds_place(name) || markup::is_surely_geometry(name, value))
}
