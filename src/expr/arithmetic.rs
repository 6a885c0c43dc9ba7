//! Arithmetic on numbers and times. What cannot be computed is null.

use crate::document::number::Number;
use crate::document::{Datum, Value, time};

pub(super) fn apply(symbol: u8, a: Value, b: Value) -> Datum<'static> {
    let result = match (Number::of(a), Number::of(b)) {
        (Some(a), Some(b)) => Some(on_numbers(symbol, a, b).datum()),
        // A time, less a time, is seconds; a number beside a time is seconds too.
        (None, None) if symbol == b'-' => {
            time::instant_us(a).zip(time::instant_us(b)).map(|(a_us, b_us)| seconds(a_us - b_us))
        }
        (None, Some(seconds)) if matches!(symbol, b'+' | b'-') => {
            shifted(a, if symbol == b'+' { 1.0 } else { -1.0 } * seconds.to_f64())
        }
        (Some(seconds), None) if symbol == b'+' => shifted(b, seconds.to_f64()),
        _ => None,
    };
    result.unwrap_or(Datum::NULL)
}

pub(super) fn seconds(duration_us: i64) -> Datum<'static> {
    on_numbers(b'/', Number::Int(duration_us), Number::Int(1_000_000)).datum()
}

fn shifted(time: Value, seconds: f64) -> Option<Datum<'static>> {
    let shifted = Datum::time(time::instant_us(time)?.checked_add((seconds * 1e6).round() as i64)?);
    time::instant_us(shifted.value()).map(Datum::time)
}

pub fn on_numbers(symbol: u8, a: Number, b: Number) -> Number {
    let exact = match (a, b) {
        (Number::Int(a), Number::Int(b)) => match symbol {
            b'+' => a.checked_add(b),
            b'-' => a.checked_sub(b),
            b'*' => a.checked_mul(b),
            b'/' => a.checked_div(b).filter(|_| a % b == 0),
            _ => a.checked_rem(b),
        },
        _ => None,
    };
    let (a, b) = (a.to_f64(), b.to_f64());
    exact.map(Number::Int).unwrap_or_else(|| {
        Number::Float(match symbol {
            b'+' => a + b,
            b'-' => a - b,
            b'*' => a * b,
            b'/' => a / b,
            _ => a % b,
        })
    })
}
