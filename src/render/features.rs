//! Makes a GeoJSON feature of a row of JSON.

use crate::document::Kind;
use crate::expr::{Expr, Scope};
use crate::format::json;
use crate::message::{Message, Setting, message};

pub(super) const HEADER: &[u8] = b"{\"type\":\"FeatureCollection\",\"features\":[\n";
pub(super) const FOOTER: &[u8] = b"]}\n";
/// In a collection it starts each feature's line, since a live job cannot know which is the last. The sink drops the first.
pub const FEATURE_SEPARATOR: u8 = b',';

#[derive(Debug, Clone)]
pub struct Features {
    /// Gives its text. With none, only rows that are features already can be written.
    pub geometry: Option<Expr>,
}

fn is_feature(row: &[u8]) -> bool {
    memchr::memmem::find(row, b"\"Feature\"").and_then(|_| json::unpack(row)).is_some_and(|(row, _)| {
        row.value().get(b"type").data == b"Feature" && row.value().get(b"geometry").kind != Kind::Missing
    })
}

impl Features {
    pub fn no_place() -> Message {
        message!("GeoJSON needs a geometry for each row; give ", Setting::Place, ", or select a field named geometry")
    }

    /// The row is the line that `out` has from `start` on. `is_whole` says that it is one value, and not a list of fields.
    pub(super) fn wrap(&self, out: &mut Vec<u8>, start: usize, is_whole: bool, scope: &Scope) -> Result<(), Message> {
        if is_whole && is_feature(&out[start..]) {
            return Ok(());
        }
        let geometry = self.geometry.as_ref().ok_or_else(Self::no_place)?.eval(scope);
        let geometry = Some(geometry.value()).filter(|text| !text.is_null()).map_or(&b"null"[..], |text| text.data);
        let (open, close): (&[u8], &[u8]) = if out[start] == b'{' { (b"", b"}\n") } else { (b"{\"value\":", b"}}\n") };
        out.pop();
        out.splice(
            start..start,
            [b"{\"type\":\"Feature\",\"geometry\":", geometry, b",\"properties\":", open].concat(),
        );
        out.extend_from_slice(close);
        Ok(())
    }
}
