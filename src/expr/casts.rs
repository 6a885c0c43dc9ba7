//! The bodies of the casts, and the rounding that they share with `round`.

use super::operators;
use crate::document::number::{Decimal, Number};
use crate::document::order::Class;
use crate::document::{Datum, Sense, Value, exact, time};

type Outcome = Option<Datum<'static>>;

/// Towards zero.
#[inline(always)]
pub(super) fn int(value: Value) -> Option<i64> {
    match Number::of(value)? {
        Number::Int(int) => Some(int),
        Number::Float(float) => (float.abs() < i64::MAX as f64).then_some(float as i64),
    }
}

pub(super) fn integer(value: Value) -> Outcome {
    let exact = || Decimal::with(value.plain().value(), |decimal| decimal?.to_int());
    match Number::of(value) {
        Some(_) => exact().or_else(|| int(value)),
        None => operators::truth_of(value.spelling()).map(i64::from),
    }
    .map(Datum::int)
}

/// Takes a value, and perhaps a precision and a scale.
pub(super) fn decimal(a: &[Value]) -> Outcome {
    match *a {
        [value, precision, scale] => {
            exact::cast(value, int(precision)?, int(scale)?).map(|number| exact::datum(&number))
        }
        _ => crate::document::number::spelt(a[0]).map(|number| Sense::Exact.given_to(number.value())),
    }
}

/// Text that would be taken for a number or a time is marked as text.
pub(super) fn text(value: Value) -> Outcome {
    let text = Datum::text(value.to_text()?.into_owned());
    Some(if Class::of(text.value(), &time::UTC).is_quantity() { Sense::Text.given_to(text.value()) } else { text })
}

pub(super) fn whole(value: Value, round: fn(f64) -> f64) -> Outcome {
    match Number::of(value)? {
        Number::Float(float) if float.abs() < i64::MAX as f64 => Some(Datum::int(round(float) as i64)),
        already_whole => Some(already_whole.datum()),
    }
}

pub(super) fn round(value: Value, places: i64) -> Outcome {
    if let Some(number) = exact::is_exact(value).then(|| exact::digits(value)).flatten() {
        return Some(exact::datum(&exact::rounded(&number, places.min(number.fractional_digit_count()))));
    }
    match (places, Number::of(value)?) {
        (0, _) | (1.., Number::Int(_)) => whole(value, f64::round),
        (1.., number) => {
            let scale = 10f64.powi(places.min(300) as i32);
            let rounded = (number.to_f64() * scale).round() / scale;
            Some(if rounded.is_finite() { Datum::double(rounded) } else { number.datum() })
        }
        (_, number) => {
            let unit = 10f64.powi(places.unsigned_abs().min(300) as i32);
            whole(Datum::double((number.to_f64() / unit).round() * unit).value(), f64::round)
        }
    }
}

pub(super) fn abs(value: Value) -> Outcome {
    match Number::of(value)? {
        _ if let Some(number) = exact::is_exact(value).then(|| exact::digits(value)).flatten() => {
            Some(exact::datum(&number.abs()))
        }
        Number::Int(int) if int != i64::MIN => Some(Datum::int(int.abs())),
        other => Some(Number::Float(other.to_f64().abs()).datum()),
    }
}
