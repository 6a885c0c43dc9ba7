//! Times, as microseconds since the epoch.

use super::number::{Decimal, short_int};
use super::{Kind, Value};
use crate::error::bail;
use jiff::fmt::{rfc2822, strtime::BrokenDownTime, temporal::Pieces};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

/// The end of a span that never ends. Only an ended input's watermark is later.
pub const FOREVER_US: i64 = i64::MAX - 1;
/// The years 0000 to 9999, less the last two days, which a zone's offset could push out of them.
const KNOWN_US: std::ops::RangeInclusive<i64> = -62_167_219_200_000_000..=253_402_207_200_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Span {
    pub start_us: i64,
    pub end_us: i64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum TimeFormat {
    #[default]
    Any,
    /// Epoch numbers; ten to this power makes them microseconds.
    Epoch(i32),
    Pattern(String),
}

impl TimeFormat {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "s" => Self::Epoch(6),
            "ms" => Self::Epoch(3),
            "us" => Self::Epoch(0),
            "ns" => Self::Epoch(-3),
            _ if text.contains('%') => Self::Pattern(text.into()),
            _ => bail!("'{text}' is neither s, ms, us, ns nor a strptime pattern such as '%d/%m/%Y %H:%M'"),
        })
    }
}

pub fn parse_zone(name: &str) -> Result<TimeZone, String> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
    zone.map_err(|_| format!("'{name}' is not a time zone; write one like Europe/Paris, UTC or +05:30"))
}

/// How an input spells its times.
#[derive(Debug, Clone)]
pub struct TimeReader {
    pub format: TimeFormat,
    pub zone: TimeZone,
}

impl Default for TimeReader {
    fn default() -> Self {
        Self { format: TimeFormat::Any, zone: TimeZone::UTC }
    }
}

impl TimeReader {
    /// The time in a value; `None` if the value is null or empty.
    #[inline(always)]
    pub fn read_us(&self, value: Value) -> Result<Option<i64>, String> {
        if value.kind == Kind::Text
            && matches!(self.format, TimeFormat::Any)
            && let Some(time_us) = parse_zulu(value.data)
        {
            return Ok(Some(time_us));
        }
        self.read_any_us(value)
    }

    fn read_any_us(&self, value: Value) -> Result<Option<i64>, String> {
        let plain = value.plain();
        let value = plain.value();
        let time_us = match (value.kind, &self.format) {
            (Kind::Missing | Kind::Null, _) => return Ok(None),
            (Kind::Text, _) if value.data.trim_ascii().is_empty() => return Ok(None),
            (Kind::Time, _) => Some(value.int()),
            (Kind::Array, _) => match value.items().count() {
                0 | 1 => return value.items().next().map_or(Ok(None), |only| self.read_us(only)),
                count => bail!("there are {count} times; pick one with an index, such as [0]"),
            },
            (Kind::Object | Kind::Columns, _) => bail!("it is an object, not a time; name the field inside it"),
            (_, TimeFormat::Pattern(pattern)) => {
                let text = value.to_text().unwrap_or_default();
                let time_us = parse_pattern(pattern, text.trim(), &self.zone);
                Some(
                    time_us
                        .map_err(|why| format!("'{}' does not fit --time-format '{pattern}': {why}", excerpt(&text)))?,
                )
            }
            (Kind::Text, _) => self.text_us(value.data.trim_ascii())?,
            (Kind::Int32 | Kind::Int64, _) if let Some(time_us) = self.whole_epoch_us(value.int()) => Some(time_us),
            (Kind::Number, _) if let Some(time_us) = short_int(value.data).and_then(|int| self.whole_epoch_us(int)) => {
                Some(time_us)
            }
            _ => Decimal::with(value, |epoch| epoch.map_or(Ok(None), |epoch| self.epoch_us(epoch)))?,
        };
        match time_us {
            Some(time_us) if KNOWN_US.contains(&time_us) => Ok(Some(time_us)),
            // The last moments of 9999 are a common way to write "never".
            Some(time_us) if (0..253_402_400_000_000_000).contains(&time_us) => Ok(Some(*KNOWN_US.end())),
            Some(_) => bail!("it lies outside the years 0000 to 9999"),
            None => bail!(
                "'{}' is not a time that docjoin can read unaided; describe it with --time-format, such as '%d/%m/%Y %H:%M'",
                excerpt(&value.to_text().unwrap_or_default())
            ),
        }
    }

    fn text_us(&self, text: &[u8]) -> Result<Option<i64>, String> {
        let zeros = text.iter().take_while(|&&digit| digit == b'0').count();
        let unpadded = if text.iter().all(u8::is_ascii_digit) { &text[zeros.min(text.len() - 1)..] } else { text };
        match (Decimal::plain(unpadded), &self.format) {
            (Some(epoch), _) => self.epoch_us(epoch),
            (None, TimeFormat::Epoch(_)) => bail!("it is not a number, which --time-format says it is"),
            (None, _) => {
                Ok(parse_iso(text, &self.zone).or_else(|| parse_other(str::from_utf8(text).ok()?, &self.zone)))
            }
        }
    }

    /// The quick way for the whole numbers that cannot be mistaken for a date.
    #[inline]
    fn whole_epoch_us(&self, epoch: i64) -> Option<i64> {
        match (&self.format, epoch) {
            (TimeFormat::Any, 0..19_000_000 | 21_000_000..100_000_000_000) => Some(epoch * 1_000_000),
            (TimeFormat::Any, 100_000_000_000..10_000_000_000_000) => Some(epoch * 1000),
            _ => None,
        }
    }

    fn epoch_us(&self, epoch: Decimal) -> Result<Option<i64>, String> {
        let power = match (&self.format, epoch.magnitude()) {
            (TimeFormat::Epoch(power), _) => *power,
            (_, 8) if let Some(digits) = epoch.to_int().filter(|&digits| is_date(digits)) => {
                bail!(
                    "{digits} could be a date or epoch seconds; say which with --time-format '%Y%m%d' or --time-format s"
                )
            }
            // As milliseconds, these would be five centuries ahead.
            (_, 14) if let Some(digits) = epoch.to_int().filter(|&digits| is_date(digits / 1_000_000)) => {
                bail!(
                    "{digits} looks like a date and time; say so with --time-format '%Y%m%d%H%M%S', or else give --time-format ms"
                )
            }
            (_, ..=11) => 6,
            (_, ..=14) => 3,
            (_, ..=17) => 0,
            _ => -3,
        };
        Ok(Some(epoch.floor_scaled(power).unwrap_or(i64::MIN)))
    }
}

fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}

fn is_date(digits: i64) -> bool {
    let (year, month, day) = (digits / 10_000, digits / 100 % 100, digits % 100);
    (1900..2100).contains(&year) && civil::Date::new(year as i16, month as i8, day as i8).is_ok()
}

/// The time in a value, with no options given.
pub fn instant_us(value: Value) -> Option<i64> {
    TimeReader::default().read_us(value).ok().flatten()
}

/// `YYYY-MM-DDTHH:MM:SS[.fraction]Z`, which nearly every stream uses. Any other text is left to the library.
#[inline(never)]
fn parse_zulu(text: &[u8]) -> Option<i64> {
    /// Byte n is the number that the digits at n and n + 1 spell, if `bytes` has digits where `form` has zeros,
    /// and is the same elsewhere.
    #[inline(always)]
    fn pairs(bytes: &[u8], form: &[u8; 8]) -> Option<[u32; 8]> {
        let digits = u64::from_le_bytes(*bytes.first_chunk()?) ^ u64::from_le_bytes(*form);
        let room = u64::from_le_bytes(form.map(|byte| if byte == b'0' { 0x7f - 9 } else { 0x7f }));
        ((digits.wrapping_add(room) | digits) & (u64::MAX / 255 * 0x80) == 0)
            .then(|| (digits * 10 + (digits >> 8)).to_le_bytes().map(u32::from))
    }
    let (head, tail) = text.split_first_chunk::<19>()?;
    let [century, _, year, _, _, month, ..] = pairs(head, b"0000-00-")?;
    let [day, _, _, hour, _, _, minute, _] = pairs(&head[8..], b"00T00:00")?;
    let (second, fraction_us) = if tail.len() == 5 {
        let [_, second, _, _, hundredths, _, thousandths, _] = pairs(&text[16..], b":00.000Z")?;
        (second, i64::from(hundredths * 10_000 + thousandths * 100))
    } else {
        let fraction_us = match tail {
            b"Z" => 0,
            [b'.', digits @ .., b'Z'] if (1..=6).contains(&digits.len()) && digits[0] != b'-' => {
                short_int(digits)? * [100_000, 10_000, 1000, 100, 10, 1][digits.len() - 1]
            }
            _ => return None,
        };
        (pairs(&head[11..], b"00:00:00")?[6], fraction_us)
    };
    let year = century * 100 + year;
    let month_days = *[0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get(month as usize)?;
    if !(1..9999).contains(&year) || !(1..=month_days).contains(&day) || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    // Counted from March, a year's leap day is its last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = i64::from(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day) - 719_469;
    Some((days * 86_400 + i64::from(hour * 3600 + minute * 60 + second)) * 1_000_000 + fraction_us)
}

fn floor_us(time: Timestamp) -> i64 {
    time.as_nanosecond().div_euclid(1000) as i64
}

/// A repeated or skipped local time takes the offset before the change.
fn local_us(local: civil::DateTime, zone: &TimeZone) -> Option<i64> {
    match zone.to_ambiguous_timestamp(local).compatible() {
        Ok(time) => Some(floor_us(time)),
        Err(_) => (local.year() == 9999).then_some(*KNOWN_US.end()),
    }
}

/// RFC 3339 and ISO 8601.
pub fn parse_iso(text: &[u8], zone: &TimeZone) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match pieces.to_numeric_offset() {
        Some(offset) => local_us(local, &TimeZone::fixed(offset)),
        None => local_us(local, pieces.to_time_zone().ok()?.as_ref().unwrap_or(zone)),
    }
}

/// RFC 2822, and the spellings that can be read only one way: the year first, or the month by name.
fn parse_other(text: &str, zone: &TimeZone) -> Option<i64> {
    const DATES: [&str; 8] =
        ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"];
    const CLOCKS: [&str; 6] = ["", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f %z", " %I:%M %p", " %I:%M:%S %p"];
    if let Ok(time) = rfc2822::DateTimeParser::new().parse_timestamp(text) {
        return Some(floor_us(time));
    }
    let (text, zone) =
        [" UTC", " GMT", " Z"].iter().find_map(|utc| text.strip_suffix(utc)).map_or((text, zone), |bare| (bare, &UTC));
    if let Some(time_us) = parse_iso(text.as_bytes(), zone) {
        return Some(time_us);
    }
    // A year of fewer digits could as well be the day.
    let whole_year =
        |date: &&&str| BrokenDownTime::parse_prefix(date, text).is_ok_and(|(parsed, _)| parsed.year() >= Some(1000));
    let mut patterns = DATES.iter().filter(whole_year).flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    patterns.find_map(|pattern| parse_pattern(&pattern, text, zone).ok())
}

static UTC: TimeZone = TimeZone::UTC;

fn parse_pattern(pattern: &str, text: &str, zone: &TimeZone) -> Result<i64, String> {
    let parsed = BrokenDownTime::parse(pattern, text).map_err(|why| why.to_string())?;
    let time_us = if let Ok(time) = parsed.to_timestamp() {
        Some(floor_us(time))
    } else if parsed.iana_time_zone().is_some() {
        Some(floor_us(parsed.to_zoned_datetime().map_err(|why| why.to_string())?.timestamp()))
    } else {
        local_us(parsed.to_datetime().map_err(|why| why.to_string())?, zone)
    };
    time_us.ok_or_else(|| "it is out of range".into())
}

/// The instant that RFC 3339 text in UTC names exactly: the only text that equals a date.
pub fn parse_utc_text(text: &[u8]) -> Option<i64> {
    if text.len() < 20 || text[4] != b'-' || text[10] | 0x20 != b't' {
        return None;
    }
    let local = text.strip_suffix(b"Z").or(text.strip_suffix(b"z")).or(text.strip_suffix(b"+00:00"))?;
    let finer_than_us = local.get(26..).is_some_and(|rest| rest.iter().any(|&digit| digit != b'0'));
    parse_zulu(text).or_else(|| parse_iso(text, &UTC).filter(|_| !finer_than_us))
}

/// RFC 3339 in UTC, with a fraction only where there is one.
pub fn to_text(time_us: i64) -> String {
    Timestamp::from_microsecond(time_us).map_or_else(|_| (time_us / 1000).to_string(), |time| time.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reader_agrees_with_the_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for _ in 0..50_000 {
            let time_us = random.i64(KNOWN_US);
            let mut text = to_text(time_us - time_us % [1, 1000, 1_000_000][random.usize(..3)]).into_bytes();
            if random.bool() {
                let at = random.usize(..text.len());
                text[at] = b"0123456789-:TZ. +"[random.usize(..17)];
            }
            if let Some(quick_us) = parse_zulu(&text) {
                assert_eq!(Some(quick_us), parse_iso(&text, &UTC), "{}", text.escape_ascii());
                taken += 1;
            }
        }
        assert!(taken > 25_000);
    }

    #[test]
    fn whole_epochs_agree_with_decimals() {
        let (mut random, reader) = (fastrand::Rng::with_seed(2), TimeReader::default());
        for _ in 0..20_000 {
            let epoch = random.i64(..) >> random.u32(..63);
            if let Some(quick_us) = reader.whole_epoch_us(epoch) {
                assert_eq!(reader.epoch_us(Decimal::json(epoch.to_string().as_bytes()).unwrap()), Ok(Some(quick_us)));
            }
        }
    }
}
