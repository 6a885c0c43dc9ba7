//! The buckets of time that windows are made of, and the expressions that stand for one.

use super::{Function, function};
use crate::document::column::Need;
use crate::document::number::Number;
use crate::document::order::Class;
use crate::document::time::{self, Buckets, Period};
use crate::document::{Datum, Value};
use crate::expr::Expr;
use crate::expr::casts::int;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const TIME: &[Option<Need>] = &[Some(Need::Time)];

pub(super) static FUNCTIONS: &[Function] = &[
    // The start of the tumbling window of this size that a time is in, moved later.
    function("::window", [3, 3], |a, scope| {
        let (time_us, size_us) = (time::instant_us(a[0], scope.zone)?, int(a[1])?);
        Some(Datum::time(time_us - time_us.checked_rem_euclid(size_us)? + int(a[2])?))
    })
    .giving_time(),
    function("time_bucket date_bin", [2, 3], |a, scope| {
        let (buckets, zone) = asked_buckets(a[0], a.get(2).copied(), scope.zone)?;
        Some(Datum::time(buckets.start_us(buckets.number(time::instant_us(a[1], scope.zone)?, &zone), &zone)))
    })
    .needing(&[None, Some(Need::Time)])
    .giving_time(),
    // These two take microseconds to add, and then the buckets as `Expr::in_buckets` gives them.
    function("::bucket_number", [5, 5], |a, scope| {
        let (buckets, zone) = given_buckets(&a[2..])?;
        Some(Datum::int(buckets.number(time::instant_us(a[0], scope.zone)? + int(a[1])?, &zone)))
    })
    .needing(TIME),
    function("::bucket_start", [5, 5], |a, _| {
        let (buckets, zone) = given_buckets(&a[2..])?;
        Some(Datum::time(buckets.start_us(int(a[0])?, &zone).checked_add(int(a[1])?)?))
    })
    .giving_time(),
];

/// Those of `time_bucket`, whose last argument is an offset, an origin or a zone.
fn asked_buckets(period: Value, last: Option<Value>, zone: &TimeZone) -> Option<(Buckets, TimeZone)> {
    let micros = |value: Value| Some(Number::of(value)?.to_f64() * 1e6).filter(|micros| micros.abs() < 3e16);
    let period = match micros(period) {
        Some(micros) => Period::of_duration(micros.round() as i64),
        None => Period::parse(&period.to_text()?).ok()?,
    };
    let buckets = Buckets::new(period, zone)?;
    let origin_us = match last.map(|last| (Class::of(last, zone), last)) {
        None => buckets.origin_us,
        Some((Class::Number, offset)) => buckets.origin_us + micros(offset)?.round() as i64,
        Some((Class::Time(origin_us), _)) => origin_us,
        Some((_, name)) => {
            let zone = time::parse_zone(&name.to_text()?).ok()?;
            return Some((Buckets::new(period, &zone)?, zone));
        }
    };
    Some((Buckets { origin_us, ..buckets }, zone.clone()))
}

fn given_buckets(a: &[Value]) -> Option<(Buckets, TimeZone)> {
    let period = match Number::of(a[0]) {
        Some(_) => Period::Micros(int(a[0])?),
        None => Period::parse(a[0].as_str()).ok()?,
    };
    let zone = if a[2].is_null() { TimeZone::UTC } else { time::parse_zone(a[2].as_str()).ok()? };
    Some((Buckets { period, origin_us: int(a[1])? }, zone))
}

/// A value that tells which bucket a time is in.
pub struct Bucketed<'e> {
    pub time: &'e Expr,
    pub buckets: Buckets,
    pub zone: TimeZone,
    /// How far the value is after the bucket's start, if it is such a time.
    pub later_us: Option<i64>,
}

impl Expr {
    /// `function` is `::bucket_number` or `::bucket_start`.
    pub fn in_buckets(self, function: &str, later_us: i64, buckets: Buckets, zone: &TimeZone) -> Self {
        let (period, zone) = match buckets.fixed_us(zone) {
            Some(size_us) => (Self::int(size_us), Self::NULL),
            None => (Self::text(&buckets.period.to_string()), Self::text(&time::zone_name(zone))),
        };
        Self::call(function, vec![self, Self::int(later_us), period, Self::int(buckets.origin_us), zone])
    }

    /// What it is, if it is a bucket of a time. `zone` is the one that it is worked out in, if that is known.
    pub fn as_bucket(&self, zone: Option<&TimeZone>) -> Option<Bucketed<'_>> {
        let whole = |number: &Expr| int(number.constant()?.value());
        let text = |text: &Expr| Some(text.constant()?.value().to_text()?.into_owned());
        let (time, (buckets, zone), later_us) = match self.called()? {
            ("::window", [time, size, later]) => {
                let buckets = Buckets { period: Period::Micros(whole(size)?), origin_us: 0 };
                (time, (buckets, TimeZone::UTC), whole(later))
            }
            ("::bucket_start", [number, later, given @ ..]) => {
                let ("::bucket_number", [time, shift, same @ ..]) = number.called()? else { return None };
                let given = (given == same && whole(shift)? == 0).then_some(given)?;
                let given = given.iter().map(Self::constant).collect::<Option<Vec<_>>>()?;
                (time, given_buckets(&Vec::from_iter(given.iter().map(Datum::value)))?, whole(later))
            }
            ("time_bucket", [period, time, last @ ..]) => {
                let last = last.iter().map(Self::constant).collect::<Option<Vec<_>>>()?;
                (time, asked_buckets(period.constant()?.value(), last.first().map(Datum::value), zone?)?, Some(0))
            }
            ("date_trunc", [unit, time]) => {
                let (buckets, is_exact) = truncating(Period::unit(&text(unit)?)?, zone?)?;
                (time, (buckets, zone?.clone()), is_exact.then_some(0))
            }
            ("strftime", [time, pattern])
                if text(pattern).is_some_and(|it| it.contains("%Y-%m-%d") || it.contains("%F")) =>
            {
                (time, (Buckets::new(Period::Days(1), zone?)?, zone?.clone()), None)
            }
            ("date", [time]) => (time, (Buckets::new(Period::Days(1), zone?)?, zone?.clone()), None),
            _ => return None,
        };
        Some(Bucketed { time, buckets, zone, later_us })
    }
}

/// Buckets that never cut one of `date_trunc`'s, and whether they are just those.
fn truncating(unit: Period, zone: &TimeZone) -> Option<(Buckets, bool)> {
    let Period::Micros(unit_us) = unit else { return Some((Buckets::new(unit, zone)?, true)) };
    let phase = |offset: jiff::tz::Offset| (i64::from(offset.seconds()) * 1_000_000).rem_euclid(unit_us);
    let first = phase(zone.to_offset(Timestamp::UNIX_EPOCH));
    // Some zones have moved their clocks by half an hour.
    let keeps_phase = zone.following(Timestamp::UNIX_EPOCH).take(400).all(|change| phase(change.offset()) == first);
    Some((Buckets::new(if keeps_phase { unit } else { Period::Days(1) }, zone)?, zone.to_fixed_offset().is_ok()))
}
