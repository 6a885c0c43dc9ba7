//! Values as CSV cells.

use crate::document::number::Number;
use crate::document::{Kind, Value, pack};
use crate::format::json;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Style {
    pub delimiter: u8,
    /// Leave text that a spreadsheet would run as a formula as it is.
    pub raw: bool,
}

/// Null is an empty cell; an array or object is its JSON.
pub fn cell(out: &mut Vec<u8>, value: Value, style: Style) {
    let mut as_json = Vec::new();
    let text = value.to_text();
    if text.is_none() && !value.plain().value().is_null() {
        json::write::value(&mut as_json, value);
    }
    let text = text.as_deref().map_or(&as_json[..], str::as_bytes);
    let starts_formula = matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@'))
        || matches!(text.first(), Some(b'\t' | b'\r'));
    let is_formula = starts_formula
        && !style.raw
        && Number::parse(text).or(Number::of(value).filter(|_| value.kind != Kind::Array)).is_none()
        && value.kind != Kind::Double;
    // A spreadsheet in another locale splits at the other delimiters, which would start a cell inside this one.
    let quoted =
        text.iter().any(|&byte| matches!(byte, b'"' | b'\n' | b'\r' | b',' | b';' | b'\t') || byte == style.delimiter);
    out.extend(quoted.then_some(b'"'));
    out.extend(is_formula.then_some(b'\''));
    for &byte in text {
        out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
    }
    out.extend(quoted.then_some(b'"'));
}

/// Packs each leaf of `value` under its dotted path, as the bytes of its cell.
pub fn flatten(out: &mut Vec<u8>, path: &mut Vec<u8>, value: Value, style: Style) {
    let is_leaf = !value.is_object() || value.data.is_empty() || value.extended_json().is_some();
    if is_leaf {
        let mut text = Vec::new();
        cell(&mut text, value, style);
        return pack(out, if path.is_empty() { b"value" } else { path }, Value::new(Kind::Opaque, &text));
    }
    for (name, member) in value.members() {
        let outer = path.len();
        path.extend((outer > 0).then_some(b'.'));
        path.extend_from_slice(name);
        flatten(out, path, member, style);
        path.truncate(outer);
    }
}
