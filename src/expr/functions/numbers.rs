//! Functions of numbers.

use super::{Function, Outcome, count, double, float, function, of_numbers, optional, truth};
use crate::document::number::Number;
use crate::document::{Datum, Kind, Value};
use crate::expr::arithmetic;
use crate::expr::casts::{self, int, whole};

pub(super) static FUNCTIONS: &[Function] = &[
    of_numbers("abs", [1, 1], |a, _| casts::abs(a[0])),
    of_numbers("sign", [1, 1], |a, _| Some(Datum::int(double(a[0])?.partial_cmp(&0.0)? as i64))),
    of_numbers("floor", [1, 1], |a, _| whole(a[0], f64::floor)),
    of_numbers("ceil ceiling", [1, 1], |a, _| whole(a[0], f64::ceil)),
    of_numbers("trunc truncate", [1, 2], |a, _| truncated(a[0], optional(a, 1, 0, int)?)),
    of_numbers("round", [1, 2], |a, _| casts::round(a[0], a.get(1).map_or(Some(0), |places| int(*places))?)),
    of_numbers("mod", [2, 2], |a, scope| Some(arithmetic::apply(b'%', a[0], a[1], scope.zone))),
    of_numbers("pow power", [2, 2], |a, _| float(double(a[0])?.powf(double(a[1])?))),
    of_numbers("sqrt", [1, 1], |a, _| float(double(a[0])?.sqrt())),
    of_numbers("exp", [1, 1], |a, _| float(double(a[0])?.exp())),
    of_numbers("ln", [1, 1], |a, _| float(double(a[0])?.ln())),
    of_numbers("log10", [1, 1], |a, _| float(double(a[0])?.log10())),
    of_numbers("sin", [1, 1], |a, _| float(double(a[0])?.sin())),
    of_numbers("cos", [1, 1], |a, _| float(double(a[0])?.cos())),
    of_numbers("atan2", [2, 2], |a, _| float(double(a[0])?.atan2(double(a[1])?))),
    of_numbers("radians", [1, 1], |a, _| float(double(a[0])?.to_radians())),
    of_numbers("degrees", [1, 1], |a, _| float(double(a[0])?.to_degrees())),
    of_numbers("log2", [1, 1], |a, _| float(double(a[0])?.log2())),
    of_numbers("cbrt", [1, 1], |a, _| float(double(a[0])?.cbrt())),
    of_numbers("tan", [1, 1], |a, _| float(double(a[0])?.tan())),
    of_numbers("asin", [1, 1], |a, _| float(double(a[0])?.asin())),
    of_numbers("acos", [1, 1], |a, _| float(double(a[0])?.acos())),
    of_numbers("atan", [1, 1], |a, _| float(double(a[0])?.atan())),
    of_numbers("sinh", [1, 1], |a, _| float(double(a[0])?.sinh())),
    of_numbers("cosh", [1, 1], |a, _| float(double(a[0])?.cosh())),
    of_numbers("tanh", [1, 1], |a, _| float(double(a[0])?.tanh())),
    of_numbers("cot", [1, 1], |a, _| float(double(a[0])?.tan().recip())),
    of_numbers("log", [1, 2], |a, _| {
        float(double(*a.last()?)?.log10() / if a.len() > 1 { double(a[0])?.log10() } else { 1.0 })
    }),
    function("pi", [0, 0], |_, _| float(std::f64::consts::PI)),
    of_numbers("divide", [2, 2], |a, _| match (Number::of(a[0])?, Number::of(a[1])?) {
        (Number::Int(a), Number::Int(b)) => a.checked_div(b).map(Datum::int),
        (a, b) => float(a.to_f64() / b.to_f64()),
    }),
    of_numbers("round_even", [2, 2], |a, _| {
        let scale = 10f64.powi(int(a[1])?.clamp(-300, 300) as i32);
        float((double(a[0])? * scale).round_ties_even() / scale)
    }),
    function("isnan", [1, 1], |a, _| truth(any_double(a[0])?.is_nan())),
    function("isinf", [1, 1], |a, _| truth(any_double(a[0])?.is_infinite())),
    function("isfinite", [1, 1], |a, _| truth(any_double(a[0])?.is_finite())),
    of_numbers("bitand", [2, 2], |a, _| Some(Datum::int(int(a[0])? & int(a[1])?))),
    of_numbers("bitor", [2, 2], |a, _| Some(Datum::int(int(a[0])? | int(a[1])?))),
    of_numbers("xor bitxor", [2, 2], |a, _| Some(Datum::int(int(a[0])? ^ int(a[1])?))),
    of_numbers("bit_count", [1, 1], |a, _| count(int(a[0])?.count_ones() as usize)),
    of_numbers("::integer", [1, 1], |a, _| casts::integer(a[0])),
    of_numbers("::double", [1, 1], |a, _| float(double(a[0])?)),
    of_numbers("::decimal", [1, 3], |a, _| casts::decimal(a)),
];

/// With those that are no number or have no end.
fn any_double(value: Value) -> Option<f64> {
    let plain = value.plain();
    if plain.value().kind == Kind::Double {
        return Some(plain.value().double());
    }
    double(value).or_else(|| value.to_text()?.parse().ok())
}

/// In decimal, since 0.29 times 100 is less than 29 as a double.
fn truncated(value: Value, places: i64) -> Outcome {
    if places == 0 {
        return whole(value, f64::trunc);
    }
    let digits = crate::document::exact::digits(value)?;
    let places = places.clamp(-300, digits.fractional_digit_count().max(0));
    let kept = digits.with_scale_round(places, bigdecimal::RoundingMode::Down);
    Some(Number::parse(kept.to_plain_string().as_bytes())?.datum())
}
