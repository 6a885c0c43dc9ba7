//! A UUID is one value in all its spellings: the text in lower case.

use super::{Kind, Value};
use base64::Engine;

const TEXT_BYTES: usize = 36;

/// Whether this is a UUID's text with a capital in it.
#[inline(always)]
pub(super) fn has_capitals(text: &[u8]) -> bool {
    text.len() == TEXT_BYTES && is_uuid_with_capitals(text)
}

#[inline(never)]
fn is_uuid_with_capitals(text: &[u8]) -> bool {
    text[8] == b'-' && text.iter().any(u8::is_ascii_uppercase) && parse_uuid(text).is_some()
}

/// Reads the text with hyphens. Thirty-two bare digits are as likely a digest.
pub fn parse_uuid(text: &[u8]) -> Option<bson::Uuid> {
    bson::Uuid::parse_str(str::from_utf8(text).ok().filter(|text| text.len() == TEXT_BYTES)?).ok()
}

/// The UUID in BSON's binary of subtype 4, or in Extended JSON's `$uuid` or `$binary`.
pub(super) fn wrapped(value: Value) -> Option<bson::Uuid> {
    let bytes = match (value.kind, value.data) {
        (Kind::Tagged, [5, 16, 0, 0, 0, 4, bytes @ ..]) => bytes.try_into().ok()?,
        (Kind::Object, _) => {
            let (name, inner) = value.members().next()?;
            let (base64, subtype) = match (name, value.members().count()) {
                (b"$uuid", 1) => return parse_uuid(inner.data).filter(|_| inner.kind == Kind::Text),
                (b"$binary", 1) => (inner.get(b"base64"), inner.get(b"subType")),
                (b"$binary", 2) => (inner, value.get(b"$type")),
                _ => return None,
            };
            matches!(subtype.data, b"04" | b"4").then_some(())?;
            base64::prelude::BASE64_STANDARD.decode(base64.data).ok()?.try_into().ok()?
        }
        _ => return None,
    };
    Some(bson::Uuid::from_bytes(bytes))
}
