//! Values as compact JSON. BSON's types become relaxed Extended JSON.

use crate::document::{Kind, Value, append_start, bson_as_json, time};
use std::io::Write;
use wide::{u8x16, u8x32};

/// Whether any byte is a control character, `"` or `\`.
#[inline(always)]
fn needs_escape(text: &[u8]) -> bool {
    if let Some(last) = text.last_chunk() {
        let stops = |chunk: &[u8; 16]| {
            let lanes = u8x16::from(*chunk);
            let equal = |byte| lanes.simd_eq(u8x16::splat(byte));
            lanes.min(u8x16::splat(0x1f)).simd_eq(lanes) | equal(b'"') | equal(b'\\')
        };
        return text.as_chunks().0.iter().fold(stops(last), |all, chunk| all | stops(chunk)).to_bitmask() != 0;
    }
    const ONES: u64 = u64::MAX / 255;
    let in_word = |word: [u8; 8]| {
        let word = u64::from_le_bytes(word);
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        (below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1)) & (ONES * 0x80) != 0
    };
    match (text.last_chunk::<8>(), text.first_chunk::<4>(), text.last_chunk::<4>()) {
        (Some(last), ..) => in_word(*last) || text.as_chunks().0.iter().any(|word| in_word(*word)),
        (_, Some(&[a, b, c, d]), Some(&[e, f, g, h])) => in_word([a, b, c, d, e, f, g, h]),
        _ => text.iter().any(|&byte| byte < 0x20 || byte == b'"' || byte == b'\\'),
    }
}

#[inline(never)]
fn escaped(out: &mut Vec<u8>, text: &[u8]) {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(out, str::from_utf8(text).unwrap_or_default());
}

#[inline(always)]
pub fn string(out: &mut Vec<u8>, text: &[u8]) {
    if needs_escape(text) {
        escaped(out, text);
    } else {
        out.push(b'"');
        out.extend_from_slice(text);
        out.push(b'"');
    }
}

/// [`string`] for the first `length` of `bytes`. With room to read past them, it has no loop.
#[inline(always)]
pub fn string_start(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    let is_plain = bytes.first_chunk::<32>().is_some_and(|start| {
        let lanes = u8x32::from(*start);
        let equal = |byte| lanes.simd_eq(u8x32::splat(byte));
        let stops = lanes.min(u8x32::splat(0x1f)).simd_eq(lanes) | equal(b'"') | equal(b'\\');
        stops.to_bitmask().trailing_zeros() as usize >= length
    });
    if !is_plain {
        return string(out, &bytes[..length]);
    }
    out.push(b'"');
    append_start(out, bytes, length);
    out.push(b'"');
}

#[inline(always)]
pub fn value(out: &mut Vec<u8>, value: Value) {
    match value.kind {
        Kind::Text => string(out, value.data),
        Kind::Number => out.extend_from_slice(value.data),
        _ => other(out, value),
    }
}

fn other(out: &mut Vec<u8>, value: Value) {
    let text = || value.to_text().unwrap_or_default();
    let _ = match value.kind {
        Kind::Object | Kind::Columns | Kind::Array => return container(out, value),
        Kind::Int32 | Kind::Int64 => out.write_all(itoa::Buffer::new().format(value.int()).as_bytes()),
        Kind::Bool => out.write_all(if value.data == [1] { b"true" } else { b"false" }),
        Kind::Double if value.double().is_finite() => {
            out.write_all(ryu::Buffer::new().format_finite(value.double()).as_bytes())
        }
        Kind::Double => write!(out, r#"{{"$numberDouble":"{}"}}"#, text()),
        Kind::Time => write!(out, r#""{}""#, time::to_text(value.int())),
        // Relaxed Extended JSON spells a date as text only in the years 1970 to 9999.
        Kind::Date if (0..253_402_207_200_000).contains(&value.int()) => {
            write!(out, r#"{{"$date":"{}"}}"#, date_text(value.int()))
        }
        Kind::Date => write!(out, r#"{{"$date":{{"$numberLong":"{}"}}}}"#, value.int()),
        Kind::ObjectId => write!(out, r#"{{"$oid":"{}"}}"#, text()),
        Kind::Tagged if let Some(spelt) = value.spelt() => return self::value(out, spelt.spelling),
        Kind::Tagged => write!(out, "{}", bson_as_json(value)),
        _ => out.write_all(b"null"),
    };
}

/// With a fraction of exactly three digits, or none.
fn date_text(time_ms: i64) -> String {
    let whole = time::to_text(time_ms / 1000 * 1_000_000);
    if time_ms % 1000 == 0 { whole } else { format!("{}.{:03}Z", whole.trim_end_matches('Z'), time_ms % 1000) }
}

fn container(out: &mut Vec<u8>, container: Value) {
    let is_array = container.kind == Kind::Array;
    out.push(if is_array { b'[' } else { b'{' });
    for (index, (name, member)) in container.members().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if !is_array {
            string(out, name);
            out.push(b':');
        }
        value(out, member);
    }
    out.push(if is_array { b']' } else { b'}' });
}

/// A valid document as it was spelt, on one line.
#[inline]
pub fn verbatim(out: &mut Vec<u8>, raw: &[u8]) {
    if memchr::memchr2(b'\n', b'\r', raw).is_none() {
        return out.extend_from_slice(raw);
    }
    compact(out, raw);
}

/// Valid JSON without the spaces between its tokens.
pub fn compact(out: &mut Vec<u8>, raw: &[u8]) {
    let (mut in_string, mut escaped) = (false, false);
    out.extend(raw.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || byte > b' '
    }));
}

/// The value as a library's tree, for validating against a schema.
pub fn tree(document: Value) -> serde_json::Value {
    use serde_json::Value as Json;
    match document.kind {
        Kind::Text => document.as_str().into(),
        Kind::Array => document.items().map(tree).collect(),
        Kind::Object | Kind::Columns => Json::Object(
            document.members().map(|(name, member)| (String::from_utf8_lossy(name).into(), tree(member))).collect(),
        ),
        _ => {
            let mut text = Vec::new();
            value(&mut text, document);
            // Only a number beyond a double's range fails to parse.
            serde_json::from_slice(&text)
                .unwrap_or_else(|_| (if text.starts_with(b"-") { f64::MIN } else { f64::MAX }).into())
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_character_that_needs_an_escape_is_found_at_any_place() {
        for (before, after) in (0..40).flat_map(|before| (0..20).map(move |after| (before, after))) {
            for character in ['"', '\\', '\0', '\u{1f}', ' ', '\u{7f}', 'é'] {
                let (text, mut out) = (format!("{}{character}{}", "a".repeat(before), "b".repeat(after)), Vec::new());
                super::string(&mut out, text.as_bytes());
                assert_eq!(out, serde_json::to_vec(&text).unwrap());
            }
        }
    }
}
