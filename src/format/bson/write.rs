//! Values as BSON. Extended JSON becomes the type that it stands for.

use crate::document::number::Decimal;
use crate::document::{Datum, Kind, Value};
use crate::error::bail;
use crate::format::json;
use bson::spec::ElementType;

/// Writes the type and name that come before an element's value.
pub fn element_head(out: &mut Vec<u8>, element_type: ElementType, name: &[u8]) -> Result<(), String> {
    if name.contains(&0) {
        bail!("BSON cannot hold a name with a zero byte");
    }
    out.push(element_type as u8);
    out.extend_from_slice(name);
    out.push(0);
    Ok(())
}

/// Closes the document whose four bytes of length were left at `start`.
#[inline]
pub fn end_document(out: &mut Vec<u8>, start: usize) {
    out.push(0);
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// An object or array, with its length.
pub fn document(out: &mut Vec<u8>, container: Value) -> Result<(), String> {
    let start = out.len();
    out.extend([0; 4]);
    for (index, (name, member)) in container.members().enumerate() {
        let mut digits = itoa::Buffer::new();
        element(out, if container.kind == Kind::Array { digits.format(index).as_bytes() } else { name }, member)?;
    }
    end_document(out, start);
    Ok(())
}

pub fn element(out: &mut Vec<u8>, name: &[u8], value: Value) -> Result<(), String> {
    let type_at = out.len();
    element_head(out, ElementType::Null, name)?;
    out[type_at] = payload(out, value)?;
    Ok(())
}

/// Writes a value, and returns its type's byte.
fn payload(out: &mut Vec<u8>, value: Value) -> Result<u8, String> {
    let mut put = |element_type: ElementType, bytes: &[u8]| {
        out.extend_from_slice(bytes);
        Ok(element_type as u8)
    };
    match value.kind {
        Kind::Missing | Kind::Null | Kind::Opaque => put(ElementType::Null, &[]),
        Kind::Bool => put(ElementType::Boolean, value.data),
        Kind::Int32 => put(ElementType::Int32, value.data),
        Kind::Int64 => put(ElementType::Int64, value.data),
        Kind::Double => put(ElementType::Double, value.data),
        Kind::Date => put(ElementType::DateTime, value.data),
        Kind::Time => put(ElementType::DateTime, &value.int().div_euclid(1000).to_le_bytes()),
        Kind::ObjectId => put(ElementType::ObjectId, value.data),
        Kind::Text => {
            out.extend_from_slice(&(value.data.len() as u32 + 1).to_le_bytes());
            out.extend_from_slice(value.data);
            out.push(0);
            Ok(ElementType::String as u8)
        }
        Kind::Tagged if let Some(spelt) = value.spelt() => payload(out, spelt.spelling),
        Kind::Tagged => {
            out.extend_from_slice(value.data.get(1..).unwrap_or_default());
            Ok(value.data.first().copied().unwrap_or(ElementType::Null as u8))
        }
        Kind::Number => number(out, value),
        Kind::Array => document(out, value).map(|()| ElementType::Array as u8),
        Kind::Object if let Some(typed) = extended(value) => payload(out, typed.value()),
        Kind::Object | Kind::Columns => document(out, value).map(|()| ElementType::EmbeddedDocument as u8),
    }
}

/// The narrowest type that holds the number exactly.
fn number(out: &mut Vec<u8>, spelt: Value) -> Result<u8, String> {
    let text = spelt.as_str();
    if let Ok(int) = text.parse::<i32>() {
        return payload(out, Value::new(Kind::Int32, &int.to_le_bytes()));
    }
    if let Ok(int) = text.parse::<i64>() {
        return payload(out, Datum::int(int).value());
    }
    let double = Datum::double(text.parse().unwrap_or(f64::NAN));
    let Some(exact) = Decimal::json(spelt.data) else { bail!("'{text}' is not a number") };
    // Seventeen digits with a fraction are how some programs print any double.
    let is_printed_double = exact.digit_count() == 17 && text.contains('.') && double.value().double().is_normal();
    if is_printed_double
        || Decimal::with(double.value(), |shortest| shortest.is_some_and(|shortest| shortest.compare(&exact).is_eq()))
    {
        return payload(out, double.value());
    }
    let Some(decimal) = text.parse::<bson::Decimal128>().ok().filter(|_| exact.magnitude().abs() < 6000) else {
        bail!("BSON has no type that holds the number {} exactly", text.chars().take(50).collect::<String>())
    };
    out.extend_from_slice(&decimal.bytes());
    Ok(ElementType::Decimal128 as u8)
}

/// The BSON value that an Extended JSON object stands for.
fn extended(object: Value) -> Option<Datum<'static>> {
    let (name, _) = object.members().next().filter(|member| member.0.starts_with(b"$"))?;
    if name == b"$date" {
        let time_ms = match object.extended_json()?.value().int() {
            i64::MIN | i64::MAX => crate::document::number::Number::of(object.get(name))
                .and_then(|number| number.datum().value().data.try_into().ok())
                .map(i64::from_le_bytes)?,
            time_us => time_us.div_euclid(1000),
        };
        return Some(Datum::Word(Kind::Date, time_ms.to_le_bytes()));
    }
    let typed = bson::Bson::try_from(json::write::tree(object)).ok().filter(|typed| typed.as_document().is_none())?;
    let holder = bson::RawDocumentBuf::try_from(bson::doc! { "": typed }).ok()?;
    // Length, type, an empty name, the value, the end.
    let [_, _, _, _, element_type, _, bytes @ .., _] = holder.as_bytes() else { return None };
    Some(Datum::owned(Kind::Tagged, [&[*element_type], bytes].concat()))
}
