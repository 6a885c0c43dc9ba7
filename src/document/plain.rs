//! Unwraps a value to the scalar that it stands for: Extended JSON, BSON's types, an XML element with attributes.

use super::number::{Decimal, Number};
use super::value::HEAD_BYTES;
use super::{Builder, Datum, Kind, Sense, Spelt, Value, time, uuid};
use bson::spec::ElementType;
use std::borrow::Cow;

impl<'a> Value<'a> {
    /// The same value as one of `Missing`, `Null`, `Bool`, `Number`, `Text`, `Int32`, `Int64`, `Double`, `Time`
    /// or a container.
    #[inline(always)]
    pub fn plain(self) -> Datum<'a> {
        match self.kind {
            // A wrapping shows in the first byte of the first name.
            Kind::Object if matches!(self.data.get(HEAD_BYTES), Some(b'$' | b'@' | b'#')) => self.unwrapped(),
            Kind::Date | Kind::ObjectId | Kind::Tagged => self.unwrapped(),
            _ => Datum::Borrowed(self),
        }
    }

    fn unwrapped(self) -> Datum<'a> {
        match self.kind {
            Kind::Date => Datum::time(self.int().saturating_mul(1000)),
            Kind::ObjectId => Datum::owned(Kind::Text, hex(self.data)),
            Kind::Tagged => match self.spelt() {
                Some(Spelt { sense: Sense::Time(time_us), .. }) => Datum::time(time_us),
                Some(Spelt { sense: Sense::Number(digits), .. }) => Value::new(Kind::Text, digits).into(),
                Some(Spelt { spelling, .. }) => spelling.plain(),
                None => self.uuid_text().unwrap_or_else(|| plain_bson(self)),
            },
            _ => {
                self.extended_json().or_else(|| self.element_text().map(Value::plain)).unwrap_or(Datum::Borrowed(self))
            }
        }
    }

    fn uuid_text(self) -> Option<Datum<'a>> {
        uuid::wrapped(self).map(|uuid| Datum::text(uuid.to_string()))
    }

    /// The text of an element that has only attributes beside it.
    fn element_text(self) -> Option<Value<'a>> {
        let mut others = self.members().filter(|member| !member.0.starts_with(b"@"));
        others.next().filter(|member| member.0 == b"#text" && others.next().is_none()).map(|member| member.1)
    }

    /// The value that an Extended JSON wrapper stands for.
    pub fn extended_json(self) -> Option<Datum<'a>> {
        let mut members = self.members();
        let (name, inner) = members.next().filter(|member| member.0.starts_with(b"$"))?;
        match (name, inner.kind) {
            (b"$uuid" | b"$binary", _) => self.uuid_text(),
            _ if members.next().is_some() => None,
            (b"$oid", Kind::Text) if inner.data.len() == 24 && is_hex(inner.data) => {
                Some(Datum::owned(Kind::Text, inner.data.to_ascii_lowercase()))
            }
            (b"$numberInt" | b"$numberLong" | b"$numberDouble" | b"$numberDecimal", Kind::Text | Kind::Number) => {
                spelt_number(inner.data)
            }
            (b"$date", Kind::Text) => match time::parse_iso(inner.data) {
                Some(time_us) => Some(Datum::time(time_us)),
                None => Decimal::plain(inner.data)?.floor_scaled(3).map(Datum::time),
            },
            (b"$date", Kind::Number | Kind::Object) => match Number::of(inner)? {
                Number::Int(time_ms) => Some(Datum::time(time_ms.saturating_mul(1000))),
                Number::Float(time_ms) => Some(Datum::time((time_ms * 1000.0).floor() as i64)),
            },
            _ => None,
        }
    }

    /// A scalar as text, the way XML and CSV spell it. `None` for null and containers.
    pub fn to_text(self) -> Option<Cow<'a, str>> {
        match self.spelling().plain() {
            Datum::Borrowed(value) if matches!(value.kind, Kind::Text | Kind::Number) => Some(value.as_str().into()),
            plain => {
                let value = plain.value();
                Some(Cow::Owned(match value.kind {
                    Kind::Text | Kind::Number => value.as_str().into(),
                    Kind::Bool => (value.data == [1]).to_string(),
                    Kind::Int32 | Kind::Int64 => value.int().to_string(),
                    Kind::Double => double_text(value.double()),
                    Kind::Time => time::to_text(value.int()),
                    _ => return None,
                }))
            }
        }
    }
}

fn hex(bytes: &[u8]) -> Vec<u8> {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect::<Vec<_>>().into_flattened()
}

/// With no branch, since whether a random id has a digit or a letter next cannot be predicted.
fn is_hex(text: &[u8]) -> bool {
    text.iter().fold(true, |all, byte| all & ((byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6)))
}

/// Without an exponent, so that the text still equals the number.
fn double_text(double: f64) -> String {
    match double {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if double.fract() == 0.0 && double.abs() < 1e16 => format!("{double:.1}"),
        _ => double.to_string(),
    }
}

fn spelt_number(text: &[u8]) -> Option<Datum<'_>> {
    match text {
        b"Infinity" => Some(Datum::double(f64::INFINITY)),
        b"-Infinity" => Some(Datum::double(f64::NEG_INFINITY)),
        b"NaN" => Some(Datum::double(f64::NAN)),
        _ => Decimal::json(text).map(|_| Value::new(Kind::Number, text).into()),
    }
}

fn plain_bson(value: Value) -> Datum<'static> {
    if value.data.first() == Some(&(ElementType::Undefined as u8)) {
        return Datum::NULL;
    }
    bson_as_wrapper(value).value().plain().into_owned()
}

/// A value of kind `Tagged` as the object that Extended JSON has for it.
pub(super) fn bson_as_wrapper(value: Value) -> Builder {
    let mut builder = Builder::default();
    builder.json(b"", &bson_as_json(value));
    builder
}

/// A value of kind `Tagged` as relaxed Extended JSON.
pub fn bson_as_json(value: Value) -> serde_json::Value {
    let Some((&element_type, bytes)) = value.data.split_first() else { return serde_json::Value::Null };
    let length = (bytes.len() as u32 + 7).to_le_bytes();
    let document = [&length[..], &[element_type, 0], bytes, &[0]].concat();
    let element = bson::RawDocument::from_bytes(&document).ok().and_then(|raw| raw.get("").ok().flatten());
    let parsed = element.and_then(|element| bson::Bson::try_from(element).ok());
    parsed.map_or(serde_json::Value::Null, bson::Bson::into_relaxed_extjson)
}
