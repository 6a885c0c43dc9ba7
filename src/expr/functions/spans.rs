//! The spans that a join's index holds, for a condition that puts a value between two others.

use super::{Function, function};
use crate::document::column::Need;
use crate::document::number::Number;
use crate::document::order::{Class, Rank};
use crate::document::time::KNOWN_US;
use crate::document::{Datum, Kind, Sense, Value};
use crate::failure::fail;
use jiff::tz::TimeZone;

const ORDERED: &[Option<Need>] = &[Some(Need::Order); 2];

pub(super) static FUNCTIONS: &[Function] = &[
    function("::span_start", [2, 2], |a, scope| Some(Datum::time(span_us(a[0], a[1], scope.zone)[0]))).needing(ORDERED),
    function("::span_end", [2, 2], |a, scope| Some(Datum::time(span_us(a[0], a[1], scope.zone)[1]))).needing(ORDERED),
    function("::instant", [1, 1], |a, scope| instant_us(a[0], scope.zone).map(Datum::time)).needing(ORDERED),
];

/// A value's place on the axis of time, which keeps the order of `<`. With it comes a number's scale as an epoch: only
/// numbers of one scale keep their order there.
fn on_axis(value: Value, zone: &TimeZone) -> Option<(i64, Option<f64>)> {
    let number = Number::of(value.spelling()).or(Number::of(value)).map(|_| Number::of(value).map(Number::to_f64));
    match (Class::of(value, zone), number.flatten()) {
        _ if matches!(value.sense(), Some(Sense::Text | Sense::Label)) => None,
        (Class::Time(time_us) | Class::Clock(time_us), None) => Some((time_us, None)),
        (class, Some(number)) => {
            let scales = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (f64::INFINITY, 1e-3)];
            let scale = scales.iter().find(|scale| number.abs() < scale.0)?.1;
            let time_us = (number * scale).round() as i64;
            let is_epoch = !matches!(class, Class::Time(own_us) if own_us.abs_diff(time_us) > 64);
            (is_epoch && KNOWN_US.contains(&time_us)).then_some((time_us, Some(scale)))
        }
        _ => None,
    }
}

/// Where `ASOF` puts a value. That place alone picks the match, so a number that might lose its order there is refused.
fn instant_us(value: Value, zone: &TimeZone) -> Option<i64> {
    /// In seconds, 1973. Anything less comes before the epochs of every other unit.
    const LEAST_EPOCH: f64 = 1e8;
    /// The year 2286. Larger numbers are quantities, which may run on into the next unit.
    const LAST_EPOCH_US: i64 = 10_000_000_000_000_000;
    let place = on_axis(value, zone);
    let is_plain = value.sense().is_none() && value.known_time_us().is_none();
    let Some(number) = Number::of(value).filter(|_| is_plain).map(Number::to_f64) else { return Some(place?.0) };
    let is_exact = |at_us: i64| (at_us as f64 / 1e6 - number).abs() <= number.abs() * 1e-14;
    match place {
        Some((at_us, _)) if at_us.abs() < LAST_EPOCH_US && (number.abs() >= LEAST_EPOCH || is_exact(at_us)) => {
            Some(at_us)
        }
        _ => fail(format!(
            "ASOF orders times, epochs, and numbers below 10,000,000,000 with up to six decimal places, but met {number}; \
             scale or round both sides"
        )),
    }
}

/// A span that has the place of every value from `low` to `high`. In doubt, that is all of time.
fn span_us(low: Value, high: Value, zone: &TimeZone) -> [i64; 2] {
    /// More than a double's rounding.
    const SLACK_US: i64 = 64;
    let (first_us, last_us) = (*KNOWN_US.start(), *KNOWN_US.end());
    // Beside a time, such text is a year.
    let is_year = |it: Value| it.kind == Kind::Text && matches!(Number::of(it), Some(Number::Int(1900..2200)));
    let widened = |at_us: i64, scale: Option<f64>, sign: i64| at_us + sign * scale.map_or(0, |_| SLACK_US);
    match [low, high].map(|end| on_axis(end, zone).filter(|_| !is_year(end))) {
        _ if [low, high].iter().any(|end| Rank::of(*end, zone).is_missing()) => [last_us; 2],
        [Some((low_us, low_scale)), Some((high_us, scale))] if low_scale.zip(scale).is_none_or(|(a, b)| a == b) => {
            [widened(low_us, low_scale, -1), widened(high_us, scale, 1)]
        }
        [Some((low_us, None)), None] => [low_us, last_us],
        _ => [first_us, last_us],
    }
}
