//! Arithmetic on numbers and times. What cannot be computed is null.

use crate::document::number::{Number, bare_int};
use crate::document::{Datum, Kind, Value, exact, time};
use jiff::tz::TimeZone;

/// `zone` is for times that name none.
#[inline(always)]
pub(super) fn apply(symbol: u8, a: Value, b: Value, zone: &TimeZone) -> Datum<'static> {
    match (bare_int(a), bare_int(b)) {
        (Some(a), Some(b)) => on_numbers(symbol, Number::Int(a), Number::Int(b)).datum(),
        _ => on_any(symbol, a, b, zone),
    }
}

fn on_any(symbol: u8, a: Value, b: Value, zone: &TimeZone) -> Datum<'static> {
    let is_time = |value: Value| value.plain().value().kind == Kind::Time;
    let result = match (Number::of(a), Number::of(b)) {
        // A time, less a time, is seconds, even where they are spelt as epochs.
        (x, y) if symbol == b'-' && (x.is_none() || is_time(a)) && (y.is_none() || is_time(b)) => {
            difference(a, b, zone)
        }
        (Some(x), Some(y)) => exact::apply(symbol, a, b).or_else(|| Some(on_numbers(symbol, x, y).datum())),
        (None, Some(seconds)) if matches!(symbol, b'+' | b'-') => {
            shifted(a, if symbol == b'+' { 1.0 } else { -1.0 } * seconds.to_f64(), zone)
        }
        (Some(seconds), None) if symbol == b'+' => shifted(b, seconds.to_f64(), zone),
        _ => None,
    };
    result.unwrap_or(Datum::NULL)
}

/// The seconds between two times, or two clocks.
fn difference(a: Value, b: Value, zone: &TimeZone) -> Option<Datum<'static>> {
    let clock_us = |value: Value| time::clock_us(value.plain().value().data);
    let (a_us, b_us) =
        time::instant_us(a, zone).zip(time::instant_us(b, zone)).or_else(|| clock_us(a).zip(clock_us(b)))?;
    Some(seconds(a_us - b_us))
}

pub(super) fn seconds(duration_us: i64) -> Datum<'static> {
    on_numbers(b'/', Number::Int(duration_us), Number::Int(1_000_000)).datum()
}

fn shifted(time: Value, seconds: f64, zone: &TimeZone) -> Option<Datum<'static>> {
    let shifted = Datum::time(time::instant_us(time, zone)?.checked_add((seconds * 1e6).round() as i64)?);
    time::instant_us(shifted.value(), zone).map(Datum::time)
}

#[inline(always)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_with_whole_numbers_agrees_with_the_general_one() {
        let spelt = ["0", "-0", "7", "-12", "2.5", "9007199254740993", "999999999999999999", "9999999999999999999"];
        let words = [0, -1, 3, i64::MIN, i64::MAX].map(Datum::int);
        let spelt = spelt.iter().map(|text| Value::new(Kind::Number, text.as_bytes()));
        let values: Vec<_> = spelt.chain(words.iter().map(Datum::value)).collect();
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            for &symbol in b"+-*/%" {
                let [quick, general] = [apply, on_any].map(|way| way(symbol, a, b, &TimeZone::UTC));
                assert_eq!(quick, general, "{a:?} {} {b:?}", symbol as char);
            }
        }
    }
}
