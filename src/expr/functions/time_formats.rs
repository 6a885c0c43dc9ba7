//! Times read from text or epochs, and written as text, by strftime's patterns or by Java's.

use super::time_writer::{Translate, write};
use super::times::{check_zones, date, known, zone};
use super::{Function, Outcome, double, function, of_numbers, of_time, optional, text_bytes};
use crate::document::column::Need;
use crate::document::number::Number;
use crate::document::time::{self, TimeFormat, TimeReader};
use crate::document::{Datum, Sense, Value};
use crate::error::bail;
use crate::expr::casts::int;
use crate::expr::{Scope, calendar};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

const SPELLING: &[Option<Need>] = &[Some(Need::Spelling)];
/// As everywhere, a larger epoch counts milliseconds.
const MAX_EPOCH_SECONDS: f64 = 1e11;

pub(super) static FUNCTIONS: &[Function] = &[
    of_time("timestamp", [1, 3], |a, scope| timestamp_us(a, scope).map(Datum::time))
        .giving_time()
        .checking(|constants| reader(constants[1], constants[2], &time::UTC).map(drop)),
    of_time("strftime", [2, 3], |a, scope| {
        let written = |time: Value, pattern: Value| write_in(time, pattern, None, a.get(2), scope);
        written(a[0], a[1]).or_else(|| written(a[1], a[0]).filter(|_| a[0].spelling().data.contains(&b'%')))
    }),
    function("strptime", [2, 2], strptime).needing(SPELLING).giving_time(),
    function("try_strptime", [2, 2], strptime).giving_time(),
    of_time("date_format format_timestamp timestamptostring format_date", [2, 3], write_java).checking(check_java),
    function("parse_timestamp", [2, 3], |a, scope| read_java_us(a, scope).map(Datum::time))
        .needing(SPELLING)
        .giving_time()
        .checking(check_java),
    function("stringtotimestamp", [2, 3], |a, scope| Some(Datum::int(read_java_us(a, scope)?.div_euclid(1000))))
        .needing(SPELLING)
        .checking(check_java),
    function("unix_timestamp", [1, 2], |a, scope| Some(Datum::int(read_java_us(a, scope)?.div_euclid(1_000_000))))
        .checking(check_java),
    function("to_date parse_date", [1, 2], |a, scope| {
        date(calendar::local(read_java_us(a, scope)?, scope.zone)?.date(), scope.zone)
    })
    .giving_time()
    .checking(check_java),
    function("to_timestamp", [1, 2], |a, scope| match Number::of(a[0]) {
        Some(_) if a.len() == 1 => from_epoch(a[0], 1_000_000),
        _ => read_java_us(a, scope).map(Datum::time),
    })
    .giving_time()
    .checking(check_java),
    of_numbers("to_timestamp_ltz", [1, 2], |a, _| {
        from_epoch(a[0], 10i64.pow(6u32.checked_sub(optional(a, 1, 3, int)?.try_into().ok()?)?))
    })
    .giving_time(),
    // Flink's takes seconds and gives text. ksqlDB's takes milliseconds and gives a time.
    function("from_unixtime", [1, 2], |a, scope| match a.get(1) {
        None if double(a[0].spelling())?.abs() >= MAX_EPOCH_SECONDS => from_epoch(a[0], 1000),
        pattern => write_java(
            &[from_epoch(a[0], 1_000_000)?.value(), *pattern.unwrap_or(&Value::text("yyyy-MM-dd HH:mm:ss"))],
            scope,
        ),
    })
    .checking(check_java),
];

fn reader(format: Option<&str>, zone: Option<&str>, own: &TimeZone) -> Result<TimeReader, String> {
    let format = format.filter(|format| !format.is_empty()).map_or(Ok(TimeFormat::Any), TimeFormat::parse)?;
    Ok(TimeReader { format, zone: zone.map_or(Ok(own.clone()), time::parse_zone)? })
}

/// `timestamp(x[, format[, zone]])`. A format or a zone has the spelling read again, whatever its input made of it.
fn timestamp_us(a: &[Value], scope: &Scope) -> Option<i64> {
    let [format, zone] = [1, 2].map(|at| a.get(at).filter(|value| !value.is_null()).map(|it| it.spelling().as_str()));
    if format.is_none() && zone.is_none() {
        return time::instant_us(a[0], scope.zone);
    }
    let value = if matches!(a[0].sense(), Some(Sense::Number(_))) { a[0] } else { a[0].spelling() };
    reader(format, zone, scope.zone).ok()?.read_us(value).ok()?
}

fn from_epoch(count: Value, unit_us: i64) -> Outcome {
    known(match Number::of(count).or_else(|| Number::of(count.spelling()))? {
        Number::Int(count) => count.checked_mul(unit_us)?,
        Number::Float(count) => (count * unit_us as f64).round() as i64,
    })
}

fn write_in(time: Value, pattern: Value, translate: Option<Translate>, name: Option<&Value>, scope: &Scope) -> Outcome {
    let (time_us, pattern) = (time::instant_us(time, scope.zone)?, text_bytes(&pattern)?);
    match name {
        Some(name) => write(time_us, &zone(*name)?, &pattern, translate),
        None => write(time_us, scope.zone, &pattern, translate),
    }
}

/// Unlike `timestamp`, it takes a pattern with no day, month or year, for the first of each and 1900.
fn read_us(spelling: &str, pattern: &str, zone: &TimeZone) -> Option<i64> {
    let reader = TimeReader { format: TimeFormat::Pattern(pattern.into()), zone: zone.clone() };
    reader.read_us(Value::text(spelling)).ok().flatten().or_else(|| {
        let mut parts = BrokenDownTime::parse(pattern, spelling.trim()).ok()?;
        parts.set_year(parts.year().or(Some(1900))).ok()?;
        parts.set_month(parts.month().or(Some(1))).ok()?;
        parts.set_day(parts.day().or(Some(1))).ok()?;
        let zone = parts.offset().map_or(zone.clone(), TimeZone::fixed);
        Some(time::instants(parts.to_datetime().ok()?, &zone)?.earlier_us)
    })
}

/// Of a list of patterns, the first that fits counts.
fn strptime(a: &[Value], scope: &Scope) -> Outcome {
    let spelling = a[0].to_text()?;
    // DuckDB's milliseconds and nanoseconds are fractions like any other.
    let read =
        |pattern: Value| read_us(&spelling, &pattern.to_text()?.replace("%g", "%f").replace("%n", "%f"), scope.zone);
    a[1].items().find_map(read).map(Datum::time)
}

fn check_java(constants: &[Option<&str>]) -> Result<(), String> {
    from_java(constants[1].unwrap_or_default(), false).and_then(|_| check_zones(&constants[2..]))
}

/// `f(t, pattern[, zone])`.
fn write_java(a: &[Value], scope: &Scope) -> Outcome {
    write_in(a[0], a[1], Some(from_java), a.get(2), scope)
}

/// `f(text[, pattern[, zone]])`.
fn read_java_us(a: &[Value], scope: &Scope) -> Option<i64> {
    let Some(pattern) = a.get(1) else { return time::instant_us(a[0], scope.zone) };
    let (spelling, pattern, zone) = (a[0].to_text()?, pattern.to_text()?, optional(a, 2, scope.zone.clone(), zone)?);
    let is_zulu = spelling.ends_with('Z') && pattern.ends_with('X');
    read_us(&spelling, &from_java(&pattern, is_zulu).ok()?, if is_zulu { &time::UTC } else { &zone })
}

/// The strftime pattern for one of Java's `DateTimeFormatter`. With `is_zulu`, an ISO offset is `Z`.
fn from_java(mut rest: &str, is_zulu: bool) -> Result<String, String> {
    let (mut pattern, mut is_quoted) = (String::new(), false);
    while let Some(letter) = rest.chars().next() {
        let is_field = !is_quoted && letter.is_ascii_alphabetic();
        let count = if is_field {
            rest.len() - rest.trim_start_matches(letter).len()
        } else {
            1 + usize::from(rest.starts_with("\'\'"))
        };
        let (run, after) = rest.split_at(count * letter.len_utf8());
        rest = after;
        pattern += match (letter, count) {
            ('\'', 1) => {
                is_quoted = !is_quoted;
                ""
            }
            ('\'', _) => "'",
            ('%', _) if !is_quoted => {
                bail!("this function takes a pattern like 'yyyy-MM-dd HH:mm'; strftime and strptime take %Y")
            }
            ('%', _) => "%%",
            _ if !is_field => run,
            ('y' | 'u', 2) => "%y",
            ('y' | 'u', _) => "%Y",
            ('Y', _) => "%G",
            ('M' | 'L', _) => ["%-m", "%m", "%b", "%B"][count.min(4) - 1],
            ('d', _) => ["%-d", "%d"][count.min(2) - 1],
            ('D', _) => ["%-j", "%j"][count.min(2) - 1],
            ('w', _) => ["%-V", "%V"][count.min(2) - 1],
            ('E', _) => {
                if count < 4 {
                    "%a"
                } else {
                    "%A"
                }
            }
            ('H', _) => ["%-H", "%H"][count.min(2) - 1],
            ('h', _) => ["%-I", "%I"][count.min(2) - 1],
            ('m', _) => ["%-M", "%M"][count.min(2) - 1],
            ('s', _) => ["%-S", "%S"][count.min(2) - 1],
            ('S', ..=9) => ["%1f", "%2f", "%3f", "%4f", "%5f", "%6f", "%7f", "%8f", "%9f"][count - 1],
            ('a', _) => "%p",
            ('X', _) if is_zulu => "Z",
            ('X' | 'x', _) => ["%:::z", "%z", "%:z"][count.min(3) - 1],
            ('Z', _) => "%z",
            ('z', _) => "%Z",
            ('V', _) => "%Q",
            _ => bail!("{run:.9} is no part of a time's pattern; letters that stand for themselves go in quotes"),
        };
    }
    Ok(pattern)
}
