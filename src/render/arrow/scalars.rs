//! A value as the bytes of one of Arrow's plain types.

use super::{numbers, wkb};
use crate::document::number::bare_int;
use crate::document::time::{self, KNOWN_US};
use crate::document::{Datum, HEAD_BYTES, Kind, Value, append, parse_uuid};
use crate::format::arrow::{DAY_NS, JSON, UUID, WKB, unit_ns};
use crate::format::json;
use arrow_buffer::i256;
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, TimeUnit};
use jiff::civil::{Date, DateTime, date};

const EPOCH: Date = date(1970, 1, 1);

/// The bytes of BSON's plain binary.
pub(super) fn binary(value: Value<'_>) -> Option<&[u8]> {
    if let (Kind::Tagged, [5, _, _, _, _, 0, bytes @ ..]) = (value.kind, value.data) { Some(bytes) } else { None }
}

/// Whether [`unwrapped`] may give another value.
#[inline(always)]
pub(super) fn is_wrapped(value: Value) -> bool {
    matches!(value.kind, Kind::Tagged | Kind::Date | Kind::ObjectId)
        || (value.kind == Kind::Object && value.data.get(HEAD_BYTES) == Some(&b'$'))
}

/// A value as it was spelt, with BSON's types and Extended JSON as the numbers, times and text that they stand for.
#[inline(never)]
pub(super) fn unwrapped(value: Value<'_>) -> Datum<'_> {
    let value = value.spelling();
    let plain = match value.kind {
        Kind::Object => value.extended_json(),
        _ if binary(value).is_some() => None,
        _ => Some(value.plain()),
    };
    // A date that is far off has been cut to fit.
    let is_whole = |plain: &Datum| plain.value().kind != Kind::Time || KNOWN_US.contains(&plain.value().int());
    plain.filter(is_whole).unwrap_or(value.into())
}

/// How values of one type are written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Integer { is_signed: bool },
    Float,
    Double,
    Decimal { precision: u8, scale: i8 },
    Timestamp { unit_ns: i128, has_zone: bool },
    Date { unit_ns: i128 },
    Clock { unit_ns: i128 },
    Duration { unit_ns: i128 },
    Uuid,
    Text,
    Json,
    Binary,
    Geometry,
}

impl Scalar {
    /// `None` for a type that is nested, or is never written.
    pub fn of(field: &Field) -> Option<Self> {
        use DataType::*;
        Some(match (field.extension_type_name().unwrap_or_default(), field.data_type()) {
            (JSON, Utf8) => Self::Json,
            (WKB, Binary) => Self::Geometry,
            (UUID, FixedSizeBinary(16)) => Self::Uuid,
            (_, Utf8 | LargeUtf8 | Utf8View) => Self::Text,
            (_, Binary | LargeBinary | BinaryView | FixedSizeBinary(1..)) => Self::Binary,
            (_, Float32) => Self::Float,
            (_, Float64) => Self::Double,
            (_, &(Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s))) if s >= 0 => {
                Self::Decimal { precision: p, scale: s }
            }
            (_, Timestamp(unit, zone)) => Self::Timestamp { unit_ns: unit_ns(*unit), has_zone: zone.is_some() },
            (_, Date32) => Self::Date { unit_ns: DAY_NS },
            (_, Date64) => Self::Date { unit_ns: unit_ns(TimeUnit::Millisecond) },
            (_, Time32(unit) | Time64(unit)) => Self::Clock { unit_ns: unit_ns(*unit) },
            (_, Duration(unit)) => Self::Duration { unit_ns: unit_ns(*unit) },
            (_, other) if other.is_integer() => Self::Integer { is_signed: other.is_signed_integer() },
            _ => return None,
        })
    }

    /// Appends `value`, which is `given` unwrapped, or gives `None` if the type cannot hold it. A number takes
    /// `width` bytes.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>, width: usize, value: Value, given: Value) -> Option<()> {
        match self {
            Self::Text if value.kind == Kind::Text => append(out, value.data),
            Self::Double => out.extend_from_slice(&numbers::double(value)?.to_le_bytes()),
            Self::Integer { is_signed: true } if let (Some(int), 8) = (bare_int(value), width) => {
                out.extend_from_slice(&int.to_le_bytes())
            }
            Self::Timestamp { unit_ns: 1000, has_zone: true } if value.kind == Kind::Time => {
                out.extend_from_slice(&value.int().to_le_bytes())
            }
            _ => self.write_any(out, width, value, given)?,
        }
        Some(())
    }

    #[inline(never)]
    fn write_any(self, out: &mut Vec<u8>, width: usize, value: Value, given: Value) -> Option<()> {
        let text = || (value.kind == Kind::Text).then(|| value.as_str());
        match self {
            Self::Integer { is_signed } => {
                let int = bare_int(value).map(i128::from);
                write_int(
                    out,
                    width,
                    is_signed,
                    int.or_else(|| numbers::scaled(value, (DECIMAL128_MAX_PRECISION, 0)))?,
                )?
            }
            Self::Float if value.kind == Kind::Number => out.extend(value.as_str().parse::<f32>().ok()?.to_le_bytes()),
            Self::Float => {
                let double = numbers::double(value).filter(|&it| it.is_nan() || f64::from(it as f32) == it)?;
                out.extend((double as f32).to_le_bytes())
            }
            Self::Double => out.extend(numbers::double(value)?.to_le_bytes()),
            Self::Decimal { precision, scale } if width == size_of::<i256>() => {
                let wide = numbers::with_scaled_digits(value, (precision, scale), |digits, is_negative| {
                    let mut signed =
                        digits.map(|digit| i256::from(if is_negative { -(digit as i8) } else { digit as i8 }));
                    signed.try_fold(i256::ZERO, |sum, digit| sum.checked_mul(10.into())?.checked_add(digit))
                });
                out.extend(wide?.to_le_bytes())
            }
            Self::Decimal { precision, scale } => {
                write_int(out, width, true, numbers::scaled(value, (precision.min(DECIMAL128_MAX_PRECISION), scale))?)?
            }
            // DuckDB and PostgreSQL have these as the type's greatest value and its negative.
            Self::Timestamp { .. } | Self::Date { .. } if let Some(end @ ("infinity" | "-infinity")) = text() => {
                let greatest = (1 << (8 * width - 1)) - 1;
                write_int(out, width, true, if end == "infinity" { greatest } else { -greatest })?
            }
            Self::Timestamp { unit_ns, has_zone } => {
                let civil = text().and_then(|text| if has_zone { text.strip_suffix('Z') } else { Some(text) });
                let civil = civil.and_then(|civil| civil.parse().ok()).map(since_epoch_ns);
                write_count(out, width, civil.or_else(|| instant_ns(value, given))?, unit_ns)?
            }
            Self::Date { unit_ns } => {
                let day = text().and_then(|text| text.parse::<Date>().ok()).map(|day| since_epoch_ns(day.into()));
                write_count(out, width, day.or_else(|| instant_ns(value, given))?, unit_ns)?
            }
            Self::Clock { unit_ns } => write_count(out, width, clock_ns(text()?)?, unit_ns)?,
            Self::Duration { unit_ns } => write_count(out, width, seconds_ns(value)?, unit_ns)?,
            Self::Uuid => out.extend(parse_uuid(text()?.as_bytes())?.bytes()),
            Self::Text if value.kind == Kind::Time => out.extend_from_slice(time::to_text(value.int()).as_bytes()),
            Self::Text => out.extend_from_slice(text()?.as_bytes()),
            Self::Json => json::write::value(out, given),
            Self::Binary => out.extend_from_slice(binary(value).filter(|it| width == 0 || it.len() == width)?),
            // What was no geometry when it was read is still its bytes.
            Self::Geometry if let Some(bytes) = binary(value) => out.extend_from_slice(bytes),
            Self::Geometry => wkb::write(out, value)?,
        }
        Some(())
    }
}

fn write_int(out: &mut Vec<u8>, width: usize, is_signed: bool, int: i128) -> Option<()> {
    let rest = int >> (8 * width - usize::from(is_signed));
    (rest == 0 || (rest == -1 && is_signed)).then(|| out.extend_from_slice(&int.to_le_bytes()[..width]))
}

fn write_count(out: &mut Vec<u8>, width: usize, time_ns: i128, unit_ns: i128) -> Option<()> {
    write_int(out, width, true, (time_ns % unit_ns == 0).then(|| time_ns / unit_ns)?)
}

fn since_epoch_ns(time: DateTime) -> i128 {
    time.duration_since(EPOCH.into()).as_nanos()
}

/// A time past the year 9999 has been read as its seconds.
fn instant_ns(value: Value, given: Value) -> Option<i128> {
    let known_ns = value.known_time_us().or(given.known_time_us()).map(|time_us| i128::from(time_us) * 1000);
    known_ns.or_else(|| seconds_ns(value).filter(|time_ns| time_ns.abs() > i128::from(*KNOWN_US.end()) * 1000))
}

fn seconds_ns(seconds: Value) -> Option<i128> {
    numbers::scaled(seconds, (DECIMAL128_MAX_PRECISION, 9))
}

/// A day's end, 24:00:00, is a time of day too.
fn clock_ns(text: &str) -> Option<i128> {
    if text == "24:00:00" { Some(DAY_NS) } else { Some(since_epoch_ns(EPOCH.to_datetime(text.parse().ok()?))) }
}
