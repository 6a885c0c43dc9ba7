//! The bodies of the functions on times. Each works in its scope's zone, unless it is given another.

use super::Scope;
use crate::document::time::{self, TimeFormat, TimeReader};
use crate::document::{Datum, Sense, Value, units};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

pub(super) fn reader(format: Option<&str>, zone: Option<&str>, own: &TimeZone) -> Result<TimeReader, String> {
    let format = format.filter(|format| !format.is_empty()).map_or(Ok(TimeFormat::Any), TimeFormat::parse)?;
    Ok(TimeReader { format, zone: zone.map_or(Ok(own.clone()), time::parse_zone)? })
}

/// `timestamp(x[, format[, zone]])`. A format or a zone has the spelling read again, whatever its input made of it.
pub(super) fn timestamp_us(a: &[Value], scope: &Scope) -> Option<i64> {
    let [format, zone] = [1, 2].map(|at| a.get(at).filter(|value| !value.is_null()).map(|it| it.spelling().as_str()));
    if format.is_none() && zone.is_none() {
        return time::instant_us(a[0], scope.zone);
    }
    let value = if matches!(a[0].sense(), Some(Sense::Number(_))) { a[0] } else { a[0].spelling() };
    reader(format, zone, scope.zone).ok()?.read_us(value).ok()?
}

pub(super) fn zoned(value: Value, zone: Option<&Value>, scope: &Scope) -> Option<jiff::ZonedDateTime> {
    let zone = zone.map_or(Some(scope.zone.clone()), |name| time::parse_zone(name.spelling().as_str()).ok())?;
    Some(Timestamp::from_microsecond(time::instant_us(value, scope.zone)?).ok()?.to_zoned_datetime(zone))
}

/// The date and clock of `f(t[, zone])`.
pub(super) fn local(a: &[Value], scope: &Scope) -> Option<civil::DateTime> {
    zoned(a[0], a.get(1), scope).map(|time| time.datetime())
}

/// The start of a time's day. It is spelt with the zone's offset, since in UTC it may fall on the day before.
pub(super) fn date(value: Value, zone: &TimeZone) -> Option<Datum<'static>> {
    let start_us = truncate_us("day", time::instant_us(value, zone)?, zone)?;
    let start = Timestamp::from_microsecond(start_us).ok()?;
    Some(match zone.to_offset(start) {
        Offset::UTC => Datum::time(start_us),
        offset => Sense::Time(start_us).given_to(Value::text(&start.display_with_offset(offset).to_string())),
    })
}

/// The start of the year, month, week, day or smaller unit that a time is in, by the calendar and clock of `zone`.
pub(super) fn truncate_us(unit: &str, time_us: i64, zone: &TimeZone) -> Option<i64> {
    const DAY_US: i64 = 86_400_000_000;
    let time = Timestamp::from_microsecond(time_us).ok()?;
    let date = zone.to_datetime(time).date();
    let first = match (unit.to_ascii_lowercase().as_str(), units::time_unit_us(unit)) {
        ("year", _) => date.first_of_year(),
        ("month", _) => date.first_of_month(),
        (_, Some(DAY_US)) => date,
        (_, Some(DAY_US..)) => date.tomorrow().ok()?.nth_weekday(-1, civil::Weekday::Monday).ok()?,
        (_, unit_us) => {
            let offset_us = i64::from(zone.to_offset(time).seconds()) * 1_000_000;
            return Some(time_us - (time_us + offset_us).rem_euclid(unit_us?));
        }
    };
    time::instants(first.into(), zone).map(|start| start.earlier_us)
}
