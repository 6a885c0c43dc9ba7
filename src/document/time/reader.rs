//! Reads a value as a time, in an input's format and zone.

use super::zone::{Instants, UTC};
use super::{DateOrder, KNOWN_US, TimeFault, epoch, iso, pattern, text};
use crate::document::number::{Decimal, Number, short_int};
use crate::document::{Kind, Value};
use crate::error::bail;
use jiff::tz::TimeZone;

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum TimeFormat {
    #[default]
    Any,
    /// Epoch numbers; ten to this power makes them microseconds.
    Epoch(i32),
    /// A spreadsheet's serial dates.
    Excel,
    Pattern(String),
}

impl TimeFormat {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "s" => Self::Epoch(6),
            "ms" => Self::Epoch(3),
            "us" => Self::Epoch(0),
            "ns" => Self::Epoch(-3),
            _ if text.eq_ignore_ascii_case("excel") => Self::Excel,
            _ if text.contains('%') => Self::Pattern(text.into()),
            _ => bail!("'{text}' is neither s, ms, us, ns, excel nor a strptime pattern such as '%d/%m/%Y %H:%M'"),
        })
    }
}

/// What a column's numbers are, where no format says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum BareNumbers {
    /// Each is judged by its own digits.
    #[default]
    Unknown,
    Epochs,
    /// Calendar stamps in this pattern, or else epochs that all look like them.
    Stamps(&'static str),
}

/// What a column's values show of how it spells times, which one value alone may not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Notation {
    pub numbers: BareNumbers,
    pub dates: DateOrder,
}

/// How an input spells its times.
#[derive(Debug, Clone)]
pub struct TimeReader {
    pub format: TimeFormat,
    pub zone: TimeZone,
}

impl Default for TimeReader {
    fn default() -> Self {
        Self::unaided(&UTC)
    }
}

impl TimeReader {
    pub fn unaided(zone: &TimeZone) -> Self {
        Self { format: TimeFormat::Any, zone: zone.clone() }
    }

    /// `None` if the value is null or empty.
    #[inline(always)]
    pub fn read(&self, value: Value, notation: Notation) -> Result<Option<Instants>, TimeFault> {
        if value.kind == Kind::Text
            && matches!(self.format, TimeFormat::Any)
            && let Some(time_us) = iso::parse_zulu(value.data)
        {
            return Ok(Some(Instants::one(time_us)));
        }
        read(&self.format, &self.zone, value, notation)
    }

    /// [`Self::read`] for a value by itself.
    pub fn read_us(&self, value: Value) -> Result<Option<i64>, TimeFault> {
        Ok(self.read(value, Notation::default())?.map(|instants| instants.earlier_us))
    }
}

/// The time in a value by itself, with no format given.
#[inline]
pub fn instant_us(value: Value, zone: &TimeZone) -> Option<i64> {
    let known_us = if value.kind == Kind::Text { iso::parse_zulu(value.data) } else { value.known_time_us() };
    known_us.filter(|time_us| KNOWN_US.contains(time_us)).or_else(|| any_instant_us(value, zone))
}

fn any_instant_us(value: Value, zone: &TimeZone) -> Option<i64> {
    Some(read(&TimeFormat::Any, zone, value, Notation::default()).ok()??.earlier_us)
}

fn read(format: &TimeFormat, zone: &TimeZone, value: Value, notation: Notation) -> Result<Option<Instants>, TimeFault> {
    let plain = value.plain();
    let (spelling, value) = (value, plain.value());
    let instants = match (value.kind, format) {
        (Kind::Missing | Kind::Null, _) => return Ok(None),
        (Kind::Text, _) if value.data.trim_ascii().is_empty() => return Ok(None),
        (Kind::Time, _) => Instants::one(value.int()),
        (Kind::Array, _) => match value.items().count() {
            0 | 1 => return value.items().next().map_or(Ok(None), |only| read(format, zone, only, notation)),
            count => return Err(TimeFault::Several(count)),
        },
        (Kind::Object | Kind::Columns, _) => Instants::one(bson_timestamp_us(value).ok_or(TimeFault::Object)?),
        (_, TimeFormat::Pattern(pattern)) => {
            pattern::parse(pattern, spelling.to_text().unwrap_or_default().trim(), zone)?
        }
        (Kind::Int32 | Kind::Int64 | Kind::Number, TimeFormat::Any)
            if notation.numbers == BareNumbers::Epochs
                && let Some(int) =
                    if value.kind == Kind::Number { short_int(value.data) } else { Some(value.int()) }
                && let Some(time_us) = epoch::whole_epoch_us(int) =>
        {
            Instants::one(time_us)
        }
        (Kind::Text, _) => {
            let text = value.data.trim_ascii();
            let zeros = text.iter().take_while(|&&digit| digit == b'0').count();
            let unpadded = if text.iter().all(u8::is_ascii_digit) { &text[zeros.min(text.len() - 1)..] } else { text };
            match (Decimal::plain(unpadded), format) {
                (Some(number), _) => read_number(format, zone, number, notation.numbers)?,
                (None, TimeFormat::Any) => text::parse(text, zone, notation.dates)?,
                (None, _) => return Err(TimeFault::NoNumber),
            }
        }
        _ => Decimal::with(value, |number| {
            read_number(format, zone, number.ok_or(TimeFault::Unknown)?, notation.numbers)
        })?,
    };
    match instants.earlier_us {
        time_us if KNOWN_US.contains(&time_us) => Ok(Some(instants)),
        // The last moments of 9999 are a common way to write "never".
        0..253_402_400_000_000_000 => Ok(Some(Instants::one(*KNOWN_US.end()))),
        _ => Err(TimeFault::Range),
    }
}

fn read_number(
    format: &TimeFormat,
    zone: &TimeZone,
    number: Decimal,
    bare: BareNumbers,
) -> Result<Instants, TimeFault> {
    /// Alone, ten digits that start with 19 are taken for the epochs of 2030 to 2033 that they will soon be.
    const COMING_EPOCHS: std::ops::Range<i64> = 1_900_000_000..2_000_000_000;
    let stamp = match (format, bare) {
        (TimeFormat::Epoch(power), _) => return Ok(Instants::one(epoch::epoch_us(number, Some(*power)))),
        (TimeFormat::Excel, _) => return epoch::serial_date(number, zone).ok_or(TimeFault::Range),
        (_, BareNumbers::Epochs) => None,
        (_, BareNumbers::Stamps(pattern)) => Some(pattern),
        (_, BareNumbers::Unknown) => {
            number.to_int().filter(|int| !COMING_EPOCHS.contains(int)).and_then(epoch::calendar_stamp)
        }
    };
    stamp.map_or_else(|| Ok(Instants::one(epoch::epoch_us(number, None))), |pattern| Err(TimeFault::Stamp(pattern)))
}

/// An oplog's timestamp is a second and a count within it. The count becomes microseconds, which keeps their order.
fn bson_timestamp_us(object: Value) -> Option<i64> {
    let part = |name: &[u8]| match Number::of(object.get(b"$timestamp").get(name))? {
        Number::Int(int) => u32::try_from(int).ok().map(i64::from),
        Number::Float(_) => None,
    };
    Some(part(b"t")? * 1_000_000 + part(b"i")?.min(999_999))
}
