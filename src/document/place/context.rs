//! A value's name and the reference system declared around it, which decide how it is read as a place.

use super::Reading;
use super::crs::{self, Crs, Order};
use super::elements::{Element, is_geometry_element, prefix};
use crate::document::geometry::Space;
use crate::document::number::to_f64;
use crate::document::{Kind, Members, Value, local_name, pack};

#[derive(Debug, Clone, Copy)]
pub struct Context<'v> {
    /// The value's own name, and that of the object that it is in.
    pub(super) name: &'v [u8],
    pub(super) holder: &'v [u8],
    /// The nearest declaration of each.
    crs: Value<'v>,
    dimension: Value<'v>,
}

impl<'v> Context<'v> {
    pub const NONE: Context<'static> =
        Context { name: b"", holder: b"", crs: Value::MISSING, dimension: Value::MISSING };

    /// The context of a member of the value that this is the context of.
    #[inline]
    pub fn member(&self, name: &'v [u8]) -> Self {
        Self { name, holder: self.name, ..*self }
    }

    /// With what `object` declares.
    pub fn within(&self, object: Value<'v>) -> Self {
        let mut context = *self;
        for (name, value) in object.members() {
            match local_name(name) {
                b"srsName" | b"spatialReference" if !value.is_null() => context.crs = value,
                // Other things go by this name, such as the codes of British railway stations.
                b"crs" if crs::is_declaration(value) => context.crs = value,
                b"srsDimension" => context.dimension = value,
                // In GML, geometries inherit from the envelope of their feature or collection.
                b"boundedBy" => context = value.members().fold(context, |context, extent| context.within(extent.1)),
                _ => {}
            }
        }
        context
    }

    /// Whether the value is one of the bare numbers of a geometry, or all of them.
    pub fn is_coordinate(&self) -> bool {
        matches!(local_name(self.name), b"x" | b"y" | b"X" | b"Y" | b"coordinates")
    }

    pub(super) fn or_degrees(self) -> Self {
        if self.crs.is_null() { Self { crs: Value::text("CRS84"), ..self } } else { self }
    }

    pub(super) fn declares_crs(&self) -> bool {
        !self.crs.is_null()
    }

    /// The order of the axes, if it is declared. On the globe, a projection is an error.
    #[inline]
    pub(super) fn order(&self, space: Space) -> Reading<Option<Order>> {
        if self.crs.is_null() { Ok(None) } else { Crs::of(self.crs).order(space) }
    }

    /// How many numbers make a position, if that is declared.
    pub(super) fn dimension(&self) -> Option<usize> {
        to_f64(self.dimension).map(|dimension| dimension as usize)
    }

    pub(super) fn has_height(&self) -> bool {
        matches!(Crs::of(self.crs), Crs::Degrees { has_height: true, .. })
    }

    /// Whether the value is the text of a geometry's numbers. A `pos` or `coordinates` anywhere else is plain text.
    pub(super) fn holds_positions(&self) -> bool {
        let is_in_geometry = || is_geometry_element(self.holder) || prefix(self.name).starts_with(b"gml");
        match local_name(self.name) {
            b"posList" => true,
            b"pos" | b"lowerCorner" | b"upperCorner" => is_in_geometry() || self.declares_crs(),
            b"coordinates" if matches!(self.holder, b"Track" | b"Model" | b"Surface") => false,
            b"coordinates" | b"coord" => is_in_geometry() || matches!(prefix(self.name), b"kml:" | b"gx:"),
            _ => false,
        }
    }

    /// Whether the value's items are the positions of one ring or line.
    pub(super) fn lists_one_path(&self) -> bool {
        matches!(local_name(self.name), b"pos" | b"coord")
            && matches!(Element::named(self.holder), Some(Element::Ring | Element::Line))
    }

    /// Whether the value would be read otherwise under another name.
    fn reads_by_name(&self) -> bool {
        is_geometry_element(self.name)
            || self.holds_positions()
            || matches!(local_name(self.name), b"box" | b"line" | b"circle")
    }

    /// As bytes that can go along with `value`. There are none where they would not change how it is read.
    pub fn pack(&self, value: Value) -> Vec<u8> {
        let is_declared = (self.declares_crs() || !self.dimension.is_null()) && value.get(b"type").is_null();
        let mut packed = Vec::new();
        if is_declared || self.reads_by_name() {
            self.pack_parts(&mut packed);
        }
        packed
    }

    pub(super) fn pack_parts(&self, out: &mut Vec<u8>) {
        let [name, holder] = [self.name, self.holder].map(|name| Value::new(Kind::Opaque, name));
        [name, holder, self.crs, self.dimension].into_iter().for_each(|part| pack(out, b"", part));
    }

    /// Undoes [`Self::pack`].
    pub fn unpack(packed: &'v [u8]) -> Self {
        let mut parts = Members(packed);
        let [name, holder, crs, dimension] = [(); 4].map(|()| parts.next_value());
        Self { name: name.data, holder: holder.data, crs, dimension }
    }
}
