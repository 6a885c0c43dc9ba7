//! What GeoArrow's extension types say of a column.

use crate::document::wkb::TYPES;
use arrow_schema::Field;
use serde_json::Value as Json;

pub const WKB: &str = "geoarrow.wkb";

/// GeoJSON's name for the type of a column that holds its coordinates in lists.
pub fn listed_type(extension: &str) -> Option<&'static str> {
    let name = extension.strip_prefix("geoarrow.")?;
    TYPES[..6].iter().copied().find(|known| known.eq_ignore_ascii_case(name))
}

/// The name of the column's reference system, unless that is GeoJSON's own, or is not known.
pub(super) fn crs(field: &Field) -> Option<String> {
    let metadata: Json = serde_json::from_str(field.extension_type_metadata()?).ok()?;
    // PROJJSON may come as text.
    let parsed = metadata["crs"].as_str().and_then(|text| serde_json::from_str(text).ok());
    let crs: &Json = parsed.as_ref().unwrap_or(&metadata["crs"]);
    let name = match (crs, &crs["id"]) {
        (Json::String(name), _) => name.replace("srid:", "EPSG:"),
        (_, id) if let Some(authority) = id["authority"].as_str() => {
            format!("{authority}:{}", id["code"].as_str().map_or_else(|| id["code"].to_string(), String::from))
        }
        _ if crs["type"] == "GeographicCRS" => return None,
        _ => format!("PROJJSON:{}", crs["name"].as_str()?),
    };
    Some(name).filter(|name| !matches!(name.as_str(), "" | "OGC:CRS84" | "EPSG:4326" | "EPSG:0"))
}
