//! Parts of times, and sums and differences of them. Each works in its scope's zone, unless it is given another.

use super::{Function, Outcome, double, function, of_numbers, of_time, optional, text};
use crate::document::column::Need;
use crate::document::number::Number;
use crate::document::time::Period;
use crate::document::{Datum, Sense, Value, time};
use crate::expr::calendar::{self, Interval};
use crate::expr::casts::int;
use crate::expr::{Scope, arithmetic};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};

/// For the functions that take a unit or a zone first.
const TIMES_LAST: &[Option<Need>] = &[None, Some(Need::Time), Some(Need::Time)];

pub(super) static FUNCTIONS: &[Function] = &[
    function("now proctime get_current_timestamp", [0, 0], |_, _| Some(Datum::time(Timestamp::now().as_microsecond())))
        .giving_time(),
    of_time("epoch", [1, 1], |a, scope| time::instant_us(a[0], scope.zone).map(arithmetic::seconds)),
    of_time("epoch_ms", [1, 1], |a, scope| Some(Datum::int(time::instant_us(a[0], scope.zone)?.div_euclid(1000)))),
    of_time("epoch_us", [1, 1], |a, scope| time::instant_us(a[0], scope.zone).map(Datum::int)),
    of_time("epoch_ns", [1, 1], |a, scope| time::instant_us(a[0], scope.zone)?.checked_mul(1000).map(Datum::int)),
    of_time("year", [1, 2], |a, scope| Some(Datum::int(part("year")?(local(a, scope)?)))),
    of_time("month", [1, 2], |a, scope| Some(Datum::int(part("month")?(local(a, scope)?)))),
    of_time("day dayofmonth", [1, 2], |a, scope| Some(Datum::int(part("day")?(local(a, scope)?)))),
    of_time("hour", [1, 2], |a, scope| Some(Datum::int(part("hour")?(local(a, scope)?)))),
    of_time("minute", [1, 2], |a, scope| Some(Datum::int(part("minute")?(local(a, scope)?)))),
    of_time("second", [1, 2], |a, scope| Some(Datum::int(part("second")?(local(a, scope)?)))),
    of_time("dayofweek dow weekday", [1, 2], |a, scope| Some(Datum::int(part("dayofweek")?(local(a, scope)?)))),
    of_time("isodow", [1, 2], |a, scope| Some(Datum::int(part("isodow")?(local(a, scope)?)))),
    of_time("dayofyear doy", [1, 2], |a, scope| Some(Datum::int(part("dayofyear")?(local(a, scope)?)))),
    of_time("week weekofyear", [1, 2], |a, scope| Some(Datum::int(part("week")?(local(a, scope)?)))),
    of_time("isoyear", [1, 2], |a, scope| Some(Datum::int(part("isoyear")?(local(a, scope)?)))),
    of_time("yearweek", [1, 2], |a, scope| Some(Datum::int(part("yearweek")?(local(a, scope)?)))),
    of_time("quarter", [1, 2], |a, scope| Some(Datum::int(part("quarter")?(local(a, scope)?)))),
    of_time("decade", [1, 2], |a, scope| Some(Datum::int(part("decade")?(local(a, scope)?)))),
    of_time("century", [1, 2], |a, scope| Some(Datum::int(part("century")?(local(a, scope)?)))),
    of_time("millisecond", [1, 2], |a, scope| Some(Datum::int(part("millisecond")?(local(a, scope)?)))),
    of_time("microsecond", [1, 2], |a, scope| Some(Datum::int(part("microsecond")?(local(a, scope)?)))),
    function("date_part datepart", [2, 3], |a, scope| {
        let name = a[0].to_text()?.to_ascii_lowercase();
        match part(&name) {
            Some(part) => Some(Datum::int(part(local(&a[1..], scope)?))),
            None => time::instant_us(a[1], scope.zone).filter(|_| name == "epoch").map(arithmetic::seconds),
        }
    })
    .needing(&[None, Some(Need::Time)])
    .checking(|constants| match constants[0].map(str::to_ascii_lowercase) {
        Some(name) if name != "epoch" && part(&name).is_none() => Err(format!("'{name}' is not a part of a time")),
        _ => Ok(()),
    }),
    of_time("dayname", [1, 2], |a, scope| text(local(a, scope)?.strftime("%A").to_string())),
    of_time("monthname", [1, 2], |a, scope| text(local(a, scope)?.strftime("%B").to_string())),
    of_time("date", [1, 1], |a, scope| date(local(a, scope)?.date(), scope.zone)).giving_time(),
    of_time("::today", [1, 1], |a, scope| date(local(a, scope)?.date(), scope.zone)).giving_time(),
    of_time("last_day", [1, 1], |a, scope| date(local(a, scope)?.date().last_of_month(), scope.zone)).giving_time(),
    function("::time", [1, 1], |a, scope| {
        let clock = time::clock_us(a[0].plain().value().data).filter(|_| Number::of(a[0]).is_none());
        let given = clock.and_then(|clock_us| calendar::local(clock_us, &time::UTC));
        text(given.or_else(|| local(a, scope))?.time().to_string())
    })
    .needing(&[Some(Need::Quantity)]),
    by_unit("date_trunc datetrunc", 2, |a, scope| {
        unit(a[0])?.floor_us(time::instant_us(a[1], scope.zone)?, scope.zone).map(Datum::time)
    })
    .giving_time(),
    by_unit("::date_ceil", 2, |a, scope| {
        let (unit, time_us) = (unit(a[0])?, time::instant_us(a[1], scope.zone)?);
        let start_us = unit.floor_us(time_us, scope.zone)?;
        known(unit.add_us(start_us, i64::from(start_us < time_us), scope.zone))
    })
    .giving_time(),
    by_unit("date_diff datediff", 3, |a, scope| between(a, scope, Period::boundaries)),
    by_unit("date_sub timestampdiff", 3, |a, scope| between(a, scope, Period::whole_count)),
    of_time("add_months", [2, 2], |a, scope| added(a, Period::Months(1), scope)).giving_time(),
    of_time("::add_days", [2, 2], |a, scope| added(a, Period::DAY, scope)).giving_time(),
    // An interval with months, and perhaps seconds. The parser makes `add_months` of a sum with a time.
    function("::months", [1, 2], |a, _| match optional(a, 1, 0.0, double)? {
        0.0 => text(format!("{} months", int(a[0])?)),
        seconds => text(format!("{} months {seconds} seconds", int(a[0])?)),
    }),
    function("::seconds", [1, 1], |a, _| match Number::of(a[0]) {
        Some(seconds) => Some(seconds.datum()),
        None => Interval::parse(&a[0].to_text()?)
            .ok()
            .filter(|it| it.months == 0)
            .map(|it| arithmetic::seconds(it.fixed_us)),
    }),
    of_numbers("make_date", [3, 3], |a, scope| date(made_date(a)?, scope.zone)).giving_time(),
    function("make_timestamp make_timestamptz", [1, 6], |a, scope| {
        let [_, _, _, hour, minute, seconds] = *a else { return known(int(a[0]).filter(|_| a.len() == 1)?) };
        let clock = Time::new(int(hour)?.try_into().ok()?, int(minute)?.try_into().ok()?, 0, 0).ok()?;
        let start_us = time::instants(made_date(a)?.to_datetime(clock), scope.zone)?.earlier_us;
        known(start_us.checked_add((double(seconds)? * 1e6).round() as i64)?)
    })
    .giving_time(),
    of_numbers("make_timestamp_ms", [1, 1], |a, _| known(int(a[0])?.checked_mul(1000)?)).giving_time(),
    function("timezone", [2, 2], |a, scope| in_zone(a[1], &zone(a[0])?, scope))
        .needing(TIMES_LAST)
        .giving_time()
        .checking(|constants| check_zones(&constants[..1])),
    function("convert_tz", [3, 3], |a, scope| {
        let time_us = instant_in_us(a[0], &zone(a[1])?).or_else(|| time::instant_us(a[0], scope.zone))?;
        text(calendar::local(time_us, &zone(a[2])?)?.strftime("%F %T%.f").to_string())
    })
    .needing(&[Some(Need::Time)])
    .checking(|constants| check_zones(&constants[1..])),
];

const fn by_unit(names: &'static str, count: usize, body: super::Body) -> Function {
    function(names, [count; 2], body).needing(TIMES_LAST).checking(|constants| match constants[0] {
        Some(name) if Period::unit(name).is_none() => Err(format!("'{name}' is not a unit of time")),
        _ => Ok(()),
    })
}

pub(super) fn check_zones(constants: &[Option<&str>]) -> Result<(), String> {
    constants.iter().flatten().try_for_each(|name| time::parse_zone(name).map(drop))
}

fn unit(name: Value) -> Option<Period> {
    Period::unit(&name.to_text()?)
}

pub(super) fn zone(name: Value) -> Option<TimeZone> {
    time::parse_zone(name.spelling().as_str()).ok()
}

/// Null outside the years that a time can have.
pub(super) fn known(time_us: i64) -> Outcome {
    time::instant_us(Datum::time(time_us).value(), &time::UTC).map(Datum::time)
}

/// The date and clock of `f(t[, zone])`.
fn local(a: &[Value], scope: &Scope) -> Option<DateTime> {
    let time_us = time::instant_us(a[0], scope.zone)?;
    match a.get(1) {
        Some(name) => calendar::local(time_us, &zone(*name)?),
        None => calendar::local(time_us, scope.zone),
    }
}

/// The start of a day. It is spelt with the zone's offset, since in UTC it may fall on the day before.
pub(super) fn date(day: Date, zone: &TimeZone) -> Outcome {
    let start_us = time::instants(day.into(), zone)?.earlier_us;
    let start = Timestamp::from_microsecond(start_us).ok()?;
    Some(match zone.to_offset(start) {
        Offset::UTC => Datum::time(start_us),
        offset => Sense::Time(start_us).given_to(Value::text(&start.display_with_offset(offset).to_string())),
    })
}

fn made_date(a: &[Value]) -> Option<Date> {
    Date::new(int(a[0])?.try_into().ok()?, int(a[1])?.try_into().ok()?, int(a[2])?.try_into().ok()?).ok()
}

/// Milliseconds and microseconds count from the minute. Weeks are ISO's.
#[inline(always)]
fn part(name: &str) -> Option<fn(DateTime) -> i64> {
    fn microseconds(time: DateTime) -> i64 {
        i64::from(time.second()) * 1_000_000 + i64::from(time.subsec_nanosecond() / 1000)
    }
    Some(match name {
        "year" | "years" | "y" => |time| time.year().into(),
        "month" | "months" | "mon" => |time| time.month().into(),
        "day" | "days" | "dayofmonth" | "d" => |time| time.day().into(),
        "hour" | "hours" | "h" => |time| time.hour().into(),
        "minute" | "minutes" | "min" => |time| time.minute().into(),
        "second" | "seconds" | "s" => |time| time.second().into(),
        "millisecond" | "milliseconds" | "ms" => |time| microseconds(time) / 1000,
        "microsecond" | "microseconds" | "us" => microseconds,
        "dayofweek" | "dow" | "weekday" => |time| time.weekday().to_sunday_zero_offset().into(),
        "isodow" => |time| time.weekday().to_monday_one_offset().into(),
        "dayofyear" | "doy" => |time| time.day_of_year().into(),
        "week" | "weeks" | "weekofyear" => |time| time.date().iso_week_date().week().into(),
        "isoyear" => |time| time.date().iso_week_date().year().into(),
        "yearweek" => |time| {
            let week = time.date().iso_week_date();
            i64::from(week.year()) * 100 + i64::from(week.week())
        },
        "quarter" | "quarters" => |time| (i64::from(time.month()) + 2) / 3,
        "decade" => |time| i64::from(time.year()) / 10,
        "century" => |time| (i64::from(time.year()) + 99) / 100,
        _ => return None,
    })
}

fn between(a: &[Value], scope: &Scope, count: fn(Period, i64, i64, &TimeZone) -> Option<i64>) -> Outcome {
    count(unit(a[0])?, time::instant_us(a[1], scope.zone)?, time::instant_us(a[2], scope.zone)?, scope.zone)
        .map(Datum::int)
}

fn added(a: &[Value], unit: Period, scope: &Scope) -> Outcome {
    known(unit.add_us(time::instant_us(a[0], scope.zone)?, int(a[1])?, scope.zone))
}

/// The instant at which a zone's clock shows this time. `None` if its spelling has an offset of its own.
fn instant_in_us(value: Value, zone: &TimeZone) -> Option<i64> {
    let read_us = |zone: &TimeZone| time::instant_us(value.spelling(), zone);
    (read_us(&time::UTC) != read_us(&TimeZone::fixed(jiff::tz::offset(1)))).then(|| read_us(zone))?
}

/// `AT TIME ZONE` gives a time with no offset that zone, and gives any other as the zone's clock shows it.
fn in_zone(value: Value, zone: &TimeZone, scope: &Scope) -> Outcome {
    match instant_in_us(value, zone) {
        Some(time_us) => Some(Datum::time(time_us)),
        None => text(calendar::local(time::instant_us(value, scope.zone)?, zone)?.to_string()),
    }
}
