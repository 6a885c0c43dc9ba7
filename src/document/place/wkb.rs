//! Well-known binary in hex.

use super::{Context, PlaceReader, Reading};
use crate::document::{Kind, Value, wkb};

/// The bytes, if the text is hex that starts as a geometry does. PostgreSQL writes `\x` first, and others `0x`.
pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    const SHORTEST_BYTES: usize = 9;
    let digits = text.strip_prefix("\\x").or_else(|| text.strip_prefix("0x")).unwrap_or(text);
    let may_be = digits.len() >= 2 * SHORTEST_BYTES && (digits.starts_with("00") || digits.starts_with("01"));
    may_be.then(|| hex::decode(digits).ok())?
}

impl PlaceReader {
    pub(super) fn wkb(&mut self, bytes: &[u8]) -> Reading {
        let members = wkb::geojson_members(bytes, None).map_err(|why| format!("the hex WKB {why}"))?;
        self.value(Value::new(Kind::Object, &members), &Context::NONE)
    }
}
