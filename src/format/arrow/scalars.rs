//! What each of Arrow's plain types is as a value.

use super::UUID;
use super::pack::Pack;
use crate::document::time::KNOWN_US;
use crate::document::{Builder, Datum, Kind, Sense, Value, word};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use bigdecimal::BigDecimal;
use bson::spec::{BinarySubtype, ElementType};
use std::cell::RefCell;

/// Marks the twelve bytes of one of Parquet's intervals: its months, days and milliseconds.
pub const PARQUET_INTERVAL: &str = "docjoin.parquet.interval";

const SECOND_NS: i128 = 1_000_000_000;
const DAY_NS: i128 = 86_400 * SECOND_NS;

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
    if let Some(text) = text(array) {
        return Box::new(move |row, name, out| out.leaf(name, Value::new(Kind::Text, text(row))));
    } else if let Some(bytes) = bytes(array) {
        let pack = match (field.extension_type_name(), array.data_type()) {
            (Some(UUID), FixedSizeBinary(16)) => pack_uuid,
            (Some(PARQUET_INTERVAL), FixedSizeBinary(12)) => pack_parquet_interval,
            _ => pack_binary,
        };
        return Box::new(move |row, name, out| pack(out, name, bytes(row)));
    }
    match *array.data_type() {
        Boolean => {
            let truths = array.as_boolean();
            Box::new(move |row, name, out| out.leaf(name, Value::bool(truths.value(row))))
        }
        Int8 if field.extension_type_name() == Some("arrow.bool8") => {
            each::<Int8Type>(array, |out, name, byte| out.leaf(name, Value::bool(byte != 0)))
        }
        Int8 => each::<Int8Type>(array, pack_int32),
        Int16 => each::<Int16Type>(array, pack_int32),
        Int32 => each::<Int32Type>(array, pack_int32),
        UInt8 => each::<UInt8Type>(array, pack_int32),
        UInt16 => each::<UInt16Type>(array, pack_int32),
        UInt32 => each::<UInt32Type>(array, pack_int),
        Int64 => each::<Int64Type>(array, pack_int),
        UInt64 => each::<UInt64Type>(array, pack_int),
        Float16 => each::<Float16Type>(array, pack_float),
        Float32 => each::<Float32Type>(array, pack_float),
        Float64 => each::<Float64Type>(array, |out, name, number| out.leaf(name, Datum::double(number).value())),
        Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale),
        Timestamp(Second, ref zone) => timestamps::<TimestampSecondType>(array, zone.is_some()),
        Timestamp(Millisecond, ref zone) => timestamps::<TimestampMillisecondType>(array, zone.is_some()),
        Timestamp(Microsecond, ref zone) => timestamps::<TimestampMicrosecondType>(array, zone.is_some()),
        Timestamp(Nanosecond, ref zone) => timestamps::<TimestampNanosecondType>(array, zone.is_some()),
        Date32 => counted::<Date32Type>(array, DAY_NS, pack_date),
        Date64 => counted::<Date64Type>(array, unit_ns(Millisecond), pack_date),
        Time32(Second) => counted::<Time32SecondType>(array, SECOND_NS, pack_clock),
        Time32(Millisecond) => counted::<Time32MillisecondType>(array, unit_ns(Millisecond), pack_clock),
        Time64(Microsecond) => counted::<Time64MicrosecondType>(array, unit_ns(Microsecond), pack_clock),
        Time64(Nanosecond) => counted::<Time64NanosecondType>(array, 1, pack_clock),
        Duration(Second) => counted::<DurationSecondType>(array, SECOND_NS, pack_seconds),
        Duration(Millisecond) => counted::<DurationMillisecondType>(array, unit_ns(Millisecond), pack_seconds),
        Duration(Microsecond) => counted::<DurationMicrosecondType>(array, unit_ns(Microsecond), pack_seconds),
        Duration(Nanosecond) => counted::<DurationNanosecondType>(array, 1, pack_seconds),
        Interval(IntervalUnit::YearMonth) => {
            each::<IntervalYearMonthType>(array, |out, name, months| pack_interval(out, name, months, 0, 0))
        }
        Interval(IntervalUnit::DayTime) => each::<IntervalDayTimeType>(array, |out, name, it| {
            pack_interval(out, name, 0, it.days, i64::from(it.milliseconds) * 1_000_000)
        }),
        Interval(IntervalUnit::MonthDayNano) => each::<IntervalMonthDayNanoType>(array, |out, name, it| {
            pack_interval(out, name, it.months, it.days, it.nanoseconds)
        }),
        _ => Box::new(|_, name, out| out.leaf(name, Value::NULL)),
    }
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    pack: impl Fn(&mut Builder, &[u8], T::Native) + 'a,
) -> Pack<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |row, name, out| pack(out, name, values[row]))
}

/// For a type that counts some unit of time. `pack` is given nanoseconds.
fn counted<T>(array: &dyn Array, unit_ns: i128, pack: fn(&mut Builder, &[u8], i128)) -> Pack<'_>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    each::<T>(array, move |out, name, count| pack(out, name, count.into() * unit_ns))
}

fn unit_ns(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => SECOND_NS,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn pack_int32(out: &mut Builder, name: &[u8], int: impl Into<i32>) {
    out.leaf(name, Value::new(Kind::Int32, &int.into().to_le_bytes()));
}

fn pack_int(out: &mut Builder, name: &[u8], int: impl TryInto<i64> + itoa::Integer) {
    match int.try_into() {
        Ok(int) => out.leaf(name, Datum::int(int).value()),
        Err(_) => out.leaf(name, Value::new(Kind::Number, itoa::Buffer::new().format(int).as_bytes())),
    }
}

/// With its shortest digits, so that 0.1 stays 0.1.
fn pack_float(out: &mut Builder, name: &[u8], float: impl Into<f32>) {
    match float.into() {
        float if float.is_finite() => {
            out.leaf(name, Value::new(Kind::Number, ryu::Buffer::new().format_finite(float).as_bytes()))
        }
        float => out.leaf(name, Datum::double(float.into()).value()),
    }
}

fn decimals<T: DecimalType<Native: ToString>>(array: &dyn Array, scale: i8) -> Pack<'_> {
    each::<T>(array, move |out, name, unscaled| {
        let digits = BigDecimal::new(unscaled.to_string().parse().unwrap_or_default(), scale.into()).to_plain_string();
        out.open(name, Kind::Tagged);
        Sense::Exact.write_with(Value::new(Kind::Number, digits.as_bytes()), &mut out.bytes);
        out.close();
    })
}

pub(super) fn pack_binary(out: &mut Builder, name: &[u8], bytes: &[u8]) {
    out.open(name, Kind::Tagged);
    out.bytes.push(ElementType::Binary as u8);
    out.bytes.extend((bytes.len() as u32).to_le_bytes());
    out.bytes.push(BinarySubtype::Generic.into());
    out.bytes.extend_from_slice(bytes);
    out.close();
}

fn pack_uuid(out: &mut Builder, name: &[u8], bytes: &[u8]) {
    out.leaf(name, Value::text(&bson::Uuid::from_bytes(bytes.try_into().unwrap_or_default()).to_string()));
}

/// A time with no zone is the text that its clock showed, so that the input's zone applies to it.
fn timestamps<T: ArrowTimestampType>(array: &dyn Array, has_zone: bool) -> Pack<'_> {
    let per_second = (SECOND_NS / unit_ns(T::UNIT)) as i64;
    // The next time is likely in the same minute.
    let minute = RefCell::new((i64::MIN, String::new()));
    each::<T>(array, move |out, name, count| {
        let (second, fraction_ns) =
            (count.div_euclid(per_second), count.rem_euclid(per_second) * unit_ns(T::UNIT) as i64);
        let time_us = second.saturating_mul(1_000_000).saturating_add(fraction_ns / 1000);
        if count.unsigned_abs() >= i64::MAX.unsigned_abs() {
            return out.leaf(name, Value::text(if count > 0 { "infinity" } else { "-infinity" }));
        } else if has_zone && fraction_ns % 1000 == 0 && KNOWN_US.contains(&time_us) {
            return out.leaf(name, Datum::time(time_us).value());
        }
        let (known, text) = &mut *minute.borrow_mut();
        if *known != second.div_euclid(60) {
            let Some(day) = date_text(second.div_euclid(86_400).into()) else {
                return pack_seconds(out, name, i128::from(count) * unit_ns(T::UNIT));
            };
            *known = second.div_euclid(60);
            *text = format!("{day}T{:02}:{:02}:", known.rem_euclid(1440) / 60, known.rem_euclid(60));
        }
        out.open(name, Kind::Text);
        out.bytes.extend_from_slice(text.as_bytes());
        let second = second.rem_euclid(60) as u8;
        out.bytes.extend([b'0' + second / 10, b'0' + second % 10]);
        write_fraction(&mut out.bytes, fraction_ns as u32);
        out.bytes.extend(has_zone.then_some(b'Z'));
        out.close();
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

fn pack_date(out: &mut Builder, name: &[u8], time_ns: i128) {
    match date_text(time_ns.div_euclid(DAY_NS)) {
        Some(date) => out.leaf(name, Value::text(&date)),
        None if time_ns.abs() == i128::from(i32::MAX) * DAY_NS => {
            out.leaf(name, Value::text(if time_ns > 0 { "infinity" } else { "-infinity" }))
        }
        None => pack_seconds(out, name, time_ns),
    }
}

fn pack_clock(out: &mut Builder, name: &[u8], time_ns: i128) {
    let seconds = time_ns.div_euclid(SECOND_NS);
    out.open(name, Kind::Text);
    out.bytes.extend(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60).as_bytes());
    write_fraction(&mut out.bytes, time_ns.rem_euclid(SECOND_NS) as u32);
    out.close();
}

fn write_seconds(out: &mut Vec<u8>, time_ns: i128) {
    out.extend((time_ns < 0).then_some(b'-'));
    out.extend_from_slice(itoa::Buffer::new().format(time_ns.abs() / SECOND_NS).as_bytes());
    write_fraction(out, (time_ns.abs() % SECOND_NS) as u32);
}

fn pack_seconds(out: &mut Builder, name: &[u8], time_ns: i128) {
    out.open(name, Kind::Number);
    write_seconds(&mut out.bytes, time_ns);
    out.close();
}

/// Months have no length in seconds, so an interval that has some is ISO 8601 text.
fn pack_interval(out: &mut Builder, name: &[u8], months: i32, days: i32, time_ns: i64) {
    if months == 0 {
        return pack_seconds(out, name, i128::from(days) * DAY_NS + i128::from(time_ns));
    }
    out.open(name, Kind::Text);
    out.bytes.extend(format!("P{months}M{days}DT").as_bytes());
    write_seconds(&mut out.bytes, time_ns.into());
    out.bytes.push(b'S');
    out.close();
}

fn pack_parquet_interval(out: &mut Builder, name: &[u8], bytes: &[u8]) {
    let (months, days, time_ms) = (word(bytes, 0) as i32, word(bytes, 4) as i32, word(bytes, 4) >> 32);
    pack_interval(out, name, months, days, time_ms as i64 * 1_000_000);
}
