//! `DECIMAL`: numbers whose sums, differences and products have no rounding error.

use super::number::{self, Decimal, Number};
use super::{Datum, Kind, Sense, Value};
use bigdecimal::{BigDecimal, RoundingMode};
use bson::spec::ElementType;

/// Past this many digits on either side of the point a number is left to doubles, so that none can take long.
const MAX_DIGITS: i128 = 400;

/// Whether it was declared or stored as a decimal.
#[inline]
pub fn is_exact(value: Value) -> bool {
    match value.kind {
        Kind::Tagged => {
            value.sense() == Some(Sense::Exact) || value.data.first() == Some(&(ElementType::Decimal128 as u8))
        }
        Kind::Object => value.members().next().is_some_and(|member| member.0 == b"$numberDecimal"),
        _ => false,
    }
}

/// A number with the digits that it is spelt with. A double has its shortest.
pub fn digits(value: Value) -> Option<BigDecimal> {
    let spelt = number::spelt(value)?;
    let text = spelt.value().to_text()?;
    let size = Decimal::json(text.as_bytes())?;
    let is_small = size.magnitude().abs().max(text.len() as i128) <= MAX_DIGITS;
    // Zero's size says nothing of its exponent.
    is_small
        .then(|| text.parse::<BigDecimal>().ok())?
        .filter(|it| i128::from(it.fractional_digit_count()).abs() <= 2 * MAX_DIGITS)
}

pub fn datum(number: &BigDecimal) -> Datum<'static> {
    Sense::Exact.given_to(Value::new(Kind::Number, number.to_plain_string().as_bytes()))
}

/// A half goes away from zero.
pub fn rounded(number: &BigDecimal, places: i64) -> BigDecimal {
    number.with_scale_round(places.clamp(-MAX_DIGITS as i64, MAX_DIGITS as i64), RoundingMode::HalfUp)
}

/// `CAST(value AS DECIMAL(precision, scale))`; `None` if it is no number, or too large.
pub fn cast(value: Value, precision: i64, scale: i64) -> Option<BigDecimal> {
    Some(rounded(&digits(value)?, scale)).filter(|number| number.digits() <= precision as u64)
}

/// One of `+ - * %`, if a side is exact and the other is no double.
pub fn apply(symbol: u8, a: Value, b: Value) -> Option<Datum<'static>> {
    if !(is_exact(a) || is_exact(b)) || a.kind == Kind::Double || b.kind == Kind::Double {
        return None;
    }
    let (x, y) = (digits(a)?, digits(b)?);
    let (x_places, y_places) = (x.fractional_digit_count(), y.fractional_digit_count());
    // The library drops zeros where it can take a short cut, and a price must keep its two places.
    let (result, places) = match symbol {
        b'+' => (x + y, x_places.max(y_places)),
        b'-' => (x - y, x_places.max(y_places)),
        b'*' => (x * y, x_places + y_places),
        b'%' if Number::of(b)?.to_f64() != 0.0 => (x % y, x_places.max(y_places)),
        _ => return None,
    };
    Some(datum(&result.with_scale(places.max(0))))
}
