//! What each of Arrow's plain types is as a value.

use super::UUID;
use crate::document::time::KNOWN_US;
use crate::document::{Datum, Kind, Sense, Value, append, append_start, word};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, StringViewArray};
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use bigdecimal::BigDecimal;
use bson::spec::{BinarySubtype, ElementType};
use std::cell::RefCell;

/// Marks the twelve bytes of one of Parquet's intervals: its months, days and milliseconds.
pub const PARQUET_INTERVAL: &str = "docjoin.parquet.interval";

const SECOND_NS: i128 = 1_000_000_000;
pub const DAY_NS: i128 = 86_400 * SECOND_NS;

/// Appends the data of a row's value, and gives its kind.
pub(super) type Pack<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Kind + 'a>;

/// A row's bytes.
pub(super) type Bytes<'a> = Box<dyn Fn(usize) -> &'a [u8] + 'a>;

pub(super) fn text(array: &dyn Array) -> Option<Bytes<'_>> {
    Some(match () {
        () if let Some(array) = array.as_string_view_opt() => Box::new(|row| array.value(row).as_bytes()),
        () if let Some(array) = array.as_string_opt::<i32>() => Box::new(|row| array.value(row).as_bytes()),
        () if let Some(array) = array.as_string_opt::<i64>() => Box::new(|row| array.value(row).as_bytes()),
        () => return None,
    })
}

pub(super) fn bytes(array: &dyn Array) -> Option<Bytes<'_>> {
    Some(match () {
        () if let Some(array) = array.as_binary_view_opt() => Box::new(|row| array.value(row)),
        () if let Some(array) = array.as_binary_opt::<i32>() => Box::new(|row| array.value(row)),
        () if let Some(array) = array.as_binary_opt::<i64>() => Box::new(|row| array.value(row)),
        () if let Some(array) = array.as_fixed_size_binary_opt() => Box::new(|row| array.value(row)),
        () => return None,
    })
}

pub(super) fn column<'a>(field: &Field, array: &'a dyn Array) -> Pack<'a> {
    use {DataType::*, TimeUnit::*};
    if let Some(views) = array.as_string_view_opt() {
        return viewed_text(views);
    } else if let Some(text) = text(array) {
        return Box::new(move |row, out| put(out, Value::new(Kind::Text, text(row))));
    } else if let Some(bytes) = bytes(array) {
        let pack = match (field.extension_type_name(), array.data_type()) {
            (Some(UUID), FixedSizeBinary(16)) => uuid,
            (Some(PARQUET_INTERVAL), FixedSizeBinary(12)) => parquet_interval,
            _ => binary,
        };
        return Box::new(move |row, out| pack(out, bytes(row)));
    }
    match *array.data_type() {
        Boolean => {
            let truths = array.as_boolean();
            Box::new(move |row, out| put(out, Value::bool(truths.value(row))))
        }
        Int8 if field.extension_type_name() == Some("arrow.bool8") => {
            each::<Int8Type>(array, |out, byte| put(out, Value::bool(byte != 0)))
        }
        Int8 => each::<Int8Type>(array, int32),
        Int16 => each::<Int16Type>(array, int32),
        Int32 => each::<Int32Type>(array, int32),
        UInt8 => each::<UInt8Type>(array, int32),
        UInt16 => each::<UInt16Type>(array, int32),
        UInt32 => each::<UInt32Type>(array, integer),
        Int64 => each::<Int64Type>(array, integer),
        UInt64 => each::<UInt64Type>(array, integer),
        Float16 => each::<Float16Type>(array, float),
        Float32 => each::<Float32Type>(array, float),
        Float64 => each::<Float64Type>(array, |out, number| put(out, Datum::double(number).value())),
        Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale),
        Timestamp(Second, ref zone) => timestamps::<TimestampSecondType>(array, zone.is_some()),
        Timestamp(Millisecond, ref zone) => timestamps::<TimestampMillisecondType>(array, zone.is_some()),
        Timestamp(Microsecond, ref zone) => timestamps::<TimestampMicrosecondType>(array, zone.is_some()),
        Timestamp(Nanosecond, ref zone) => timestamps::<TimestampNanosecondType>(array, zone.is_some()),
        Date32 => counted::<Date32Type>(array, DAY_NS, date),
        Date64 => counted::<Date64Type>(array, unit_ns(Millisecond), date),
        Time32(Second) => counted::<Time32SecondType>(array, SECOND_NS, clock),
        Time32(Millisecond) => counted::<Time32MillisecondType>(array, unit_ns(Millisecond), clock),
        Time64(Microsecond) => counted::<Time64MicrosecondType>(array, unit_ns(Microsecond), clock),
        Time64(Nanosecond) => counted::<Time64NanosecondType>(array, 1, clock),
        Duration(Second) => counted::<DurationSecondType>(array, SECOND_NS, seconds),
        Duration(Millisecond) => counted::<DurationMillisecondType>(array, unit_ns(Millisecond), seconds),
        Duration(Microsecond) => counted::<DurationMicrosecondType>(array, unit_ns(Microsecond), seconds),
        Duration(Nanosecond) => counted::<DurationNanosecondType>(array, 1, seconds),
        Interval(IntervalUnit::YearMonth) => {
            each::<IntervalYearMonthType>(array, |out, months| interval(out, months, 0, 0))
        }
        Interval(IntervalUnit::DayTime) => each::<IntervalDayTimeType>(array, |out, it| {
            interval(out, 0, it.days, i64::from(it.milliseconds) * 1_000_000)
        }),
        Interval(IntervalUnit::MonthDayNano) => {
            each::<IntervalMonthDayNanoType>(array, |out, it| interval(out, it.months, it.days, it.nanoseconds))
        }
        _ => Box::new(|_, _| Kind::Null),
    }
}

#[inline(always)]
pub(super) fn put(out: &mut Vec<u8>, value: Value) -> Kind {
    append(out, value.data);
    value.kind
}

/// Short text lies in its view, and any other in a buffer. Both have room after it, which makes copying quick.
fn viewed_text(array: &StringViewArray) -> Pack<'_> {
    const INLINE_BYTES: usize = 12;
    let (views, buffers): (&[u128], _) = (array.views(), array.data_buffers());
    Box::new(move |row, out| {
        let view = views[row];
        let (length, buffer, offset) = (view as u32 as usize, (view >> 64) as u32 as usize, (view >> 96) as usize);
        if length <= INLINE_BYTES {
            let end = out.len() + length;
            out.extend_from_slice(&(view >> 32).to_le_bytes());
            out.truncate(end);
        } else {
            append_start(out, &buffers[buffer][offset..], length);
        }
        Kind::Text
    })
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    pack: impl Fn(&mut Vec<u8>, T::Native) -> Kind + 'a,
) -> Pack<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |row, out| pack(out, values[row]))
}

/// For a type that counts some unit of time. `pack` is given nanoseconds.
fn counted<T>(array: &dyn Array, unit_ns: i128, pack: fn(&mut Vec<u8>, i128) -> Kind) -> Pack<'_>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    each::<T>(array, move |out, count| pack(out, count.into() * unit_ns))
}

pub fn unit_ns(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => SECOND_NS,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn int32(out: &mut Vec<u8>, int: impl Into<i32>) -> Kind {
    put(out, Value::new(Kind::Int32, &int.into().to_le_bytes()))
}

fn integer(out: &mut Vec<u8>, int: impl TryInto<i64> + itoa::Integer) -> Kind {
    match int.try_into() {
        Ok(int) => put(out, Datum::int(int).value()),
        Err(_) => put(out, Value::new(Kind::Number, itoa::Buffer::new().format(int).as_bytes())),
    }
}

/// With its shortest digits, so that 0.1 stays 0.1.
fn float(out: &mut Vec<u8>, float: impl Into<f32>) -> Kind {
    match float.into() {
        float if float.is_finite() => {
            put(out, Value::new(Kind::Number, ryu::Buffer::new().format_finite(float).as_bytes()))
        }
        float => put(out, Datum::double(float.into()).value()),
    }
}

fn decimals<T: DecimalType<Native: ToString>>(array: &dyn Array, scale: i8) -> Pack<'_> {
    each::<T>(array, move |out, unscaled| {
        let digits = BigDecimal::new(unscaled.to_string().parse().unwrap_or_default(), scale.into()).to_plain_string();
        Sense::Exact.write_with(Value::new(Kind::Number, digits.as_bytes()), out);
        Kind::Tagged
    })
}

pub(super) fn binary(out: &mut Vec<u8>, bytes: &[u8]) -> Kind {
    out.push(ElementType::Binary as u8);
    out.extend((bytes.len() as u32).to_le_bytes());
    out.push(BinarySubtype::Generic.into());
    out.extend_from_slice(bytes);
    Kind::Tagged
}

fn uuid(out: &mut Vec<u8>, bytes: &[u8]) -> Kind {
    put(out, Value::text(&bson::Uuid::from_bytes(bytes.try_into().unwrap_or_default()).to_string()))
}

/// A time with no zone is the text that its clock showed, so that the input's zone applies to it.
fn timestamps<T: ArrowTimestampType>(array: &dyn Array, has_zone: bool) -> Pack<'_> {
    let per_second = (SECOND_NS / unit_ns(T::UNIT)) as i64;
    // The next time is likely in the same minute.
    let minute = RefCell::new((i64::MIN, String::new()));
    each::<T>(array, move |out, count| {
        let (second, fraction_ns) =
            (count.div_euclid(per_second), count.rem_euclid(per_second) * unit_ns(T::UNIT) as i64);
        let time_us = second.saturating_mul(1_000_000).saturating_add(fraction_ns / 1000);
        if count.unsigned_abs() >= i64::MAX.unsigned_abs() {
            return put(out, Value::text(if count > 0 { "infinity" } else { "-infinity" }));
        } else if has_zone && fraction_ns % 1000 == 0 && KNOWN_US.contains(&time_us) {
            return put(out, Datum::time(time_us).value());
        }
        let (known, text) = &mut *minute.borrow_mut();
        if *known != second.div_euclid(60) {
            let Some(day) = date_text(second.div_euclid(86_400).into()) else {
                return seconds(out, i128::from(count) * unit_ns(T::UNIT));
            };
            *known = second.div_euclid(60);
            *text = format!("{day}T{:02}:{:02}:", known.rem_euclid(1440) / 60, known.rem_euclid(60));
        }
        out.extend_from_slice(text.as_bytes());
        let second = second.rem_euclid(60) as u8;
        out.extend([b'0' + second / 10, b'0' + second % 10]);
        write_fraction(out, fraction_ns as u32);
        out.extend(has_zone.then_some(b'Z'));
        Kind::Text
    })
}

/// With no zeros at its end.
#[inline]
fn write_fraction(out: &mut Vec<u8>, fraction_ns: u32) {
    if fraction_ns > 0 {
        let (at, mut digits) = (out.len(), itoa::Buffer::new());
        out.extend_from_slice(digits.format(SECOND_NS as u32 + fraction_ns).trim_end_matches('0').as_bytes());
        out[at] = b'.';
    }
}

/// `None` past the year 9999.
fn date_text(days: i128) -> Option<String> {
    let span = jiff::Span::new().try_days(i64::try_from(days).ok()?).ok()?;
    Some(jiff::civil::date(1970, 1, 1).checked_add(span).ok()?.to_string())
}

fn date(out: &mut Vec<u8>, time_ns: i128) -> Kind {
    match date_text(time_ns.div_euclid(DAY_NS)) {
        Some(date) => put(out, Value::text(&date)),
        None if time_ns.abs() == i128::from(i32::MAX) * DAY_NS => {
            put(out, Value::text(if time_ns > 0 { "infinity" } else { "-infinity" }))
        }
        None => seconds(out, time_ns),
    }
}

fn clock(out: &mut Vec<u8>, time_ns: i128) -> Kind {
    let second = time_ns.div_euclid(SECOND_NS);
    out.extend(format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60).as_bytes());
    write_fraction(out, time_ns.rem_euclid(SECOND_NS) as u32);
    Kind::Text
}

fn write_seconds(out: &mut Vec<u8>, time_ns: i128) {
    out.extend((time_ns < 0).then_some(b'-'));
    out.extend_from_slice(itoa::Buffer::new().format(time_ns.abs() / SECOND_NS).as_bytes());
    write_fraction(out, (time_ns.abs() % SECOND_NS) as u32);
}

fn seconds(out: &mut Vec<u8>, time_ns: i128) -> Kind {
    write_seconds(out, time_ns);
    Kind::Number
}

/// Months have no length in seconds, so an interval that has some is ISO 8601 text.
fn interval(out: &mut Vec<u8>, months: i32, days: i32, time_ns: i64) -> Kind {
    if months == 0 {
        return seconds(out, i128::from(days) * DAY_NS + i128::from(time_ns));
    }
    out.extend(format!("P{months}M{days}DT").as_bytes());
    write_seconds(out, time_ns.into());
    out.push(b'S');
    Kind::Text
}

fn parquet_interval(out: &mut Vec<u8>, bytes: &[u8]) -> Kind {
    let (months, days, time_ms) = (word(bytes, 0) as i32, word(bytes, 4) as i32, word(bytes, 4) >> 32);
    interval(out, months, days, time_ms as i64 * 1_000_000)
}
