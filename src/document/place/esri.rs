//! The geometries of Esri's JSON, as ArcGIS serves them.

use super::{Context, PlaceReader, Reading, geojson, number};
use crate::document::{Kind, Value};

impl PlaceReader {
    /// `None` if the object is no Esri geometry.
    pub(super) fn esri(&mut self, object: Value, context: &Context) -> Option<Reading> {
        let [x, y, rings, points, paths, xmin] =
            ["x", "y", "rings", "points", "paths", "xmin"].map(|name| object.get(name.as_bytes()));
        // Only a declaration tells that `x` and `y` are degrees, and these names are in use for much else.
        let is_esri = rings.kind == Kind::Array
            || paths.items().next().and_then(|path| path.items().next()).is_some_and(|at| at.kind == Kind::Array)
            || (context.declares_crs() && [x, points, paths, xmin].iter().any(|part| part.kind != Kind::Missing));
        is_esri.then(|| {
            context.order(self.space)?;
            let corner = |x: &[u8], y: &[u8]| Reading::Ok([number(object.get(x))?, number(object.get(y))?]);
            match () {
                // Outer rings and holes are in one list, which the even-odd rule needs no help with.
                () if !rings.is_null() => self.polygon(&geojson::rings(rings)?),
                () if !points.is_null() => self.geojson("multipoint", points),
                () if !paths.is_null() => self.geojson("multilinestring", paths),
                () if !xmin.is_null() => self.rectangle(corner(b"xmin", b"ymin")?, corner(b"xmax", b"ymax")?),
                () if is_empty_point(x) => Ok(()),
                () => self.coordinates(x, y),
            }
        })
    }
}

pub fn is_empty_point(x: Value) -> bool {
    x == Value::text("NaN")
}
