//! Times, as microseconds since the epoch.

mod buckets;
mod epoch;
mod fault;
mod iso;
mod pattern;
mod reader;
mod repeated;
#[cfg(test)]
mod tests;
mod text;
mod zone;

pub use buckets::{Buckets, Period};
pub use epoch::calendar_stamp;
pub use fault::TimeFault;
pub use iso::{ZuluReader, parse_iso, parse_utc_text};
pub use reader::{BareNumbers, Notation, TimeFormat, TimeReader, instant_us};
pub use repeated::Recent;
pub use text::{DateOrder, clock_us, date_order, text_us};
pub use zone::{Instants, UTC, instants, parse_zone, shared_zone, zone_name};

use super::{Kind, Value};
use jiff::Timestamp;

/// The end of a span that never ends. Only an ended input's watermark is later.
pub const FOREVER_US: i64 = i64::MAX - 1;
/// The years 0000 to 9999, less the last two days, which a zone's offset could push out of them.
pub const KNOWN_US: std::ops::RangeInclusive<i64> = -62_167_219_200_000_000..=253_402_207_200_000_000;
const DAY_US: i64 = 86_400_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Span {
    pub start_us: i64,
    pub end_us: i64,
}

impl Span {
    pub const ALWAYS: Self = Self { start_us: i64::MIN, end_us: FOREVER_US };
}

/// RFC 3339 in UTC, with a fraction only where there is one.
pub fn to_text(time_us: i64) -> String {
    Timestamp::from_microsecond(time_us).map_or_else(|_| (time_us / 1000).to_string(), |time| time.to_string())
}

/// The digits of a time's spelling that count less than a microsecond. They tell apart what would be one instant.
pub fn finer_digits(spelling: Value) -> Vec<u8> {
    const NANOSECOND_DIGITS: usize = 19;
    let Some(text) = spelling.to_text().filter(|_| spelling.kind != Kind::Time) else { return Vec::new() };
    let finer = match text.rsplit_once(['.', ',']) {
        Some((_, fraction)) => fraction.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.get(6..)),
        None if text.len() == NANOSECOND_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit()) => text.get(16..),
        None => None,
    };
    finer.unwrap_or_default().trim_end_matches('0').into()
}
