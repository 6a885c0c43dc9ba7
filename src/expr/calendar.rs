//! Units of time and intervals, and counting by them in a zone's calendar.

use crate::document::{time, units};
use crate::error::bail;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

const DAY_US: i64 = 86_400_000_000;
const MAX_MONTHS: i64 = 12_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Months(i64),
    FixedUs(i64),
}

impl Unit {
    pub const SECOND: Self = Self::FixedUs(1_000_000);
    pub const DAY: Self = Self::FixedUs(DAY_US);

    pub fn named(name: &str) -> Option<Self> {
        units::time_unit_us(name).map(Self::FixedUs).or_else(|| {
            let name = name.to_ascii_lowercase();
            Some(Self::Months(match name.strip_suffix('s').unwrap_or(&name) {
                "month" | "mon" => 1,
                "quarter" => 3,
                "year" | "yr" | "y" => 12,
                "decade" => 120,
                _ => return None,
            }))
        })
    }

    /// The start of the unit that a time is in.
    pub fn floor_us(self, time_us: i64, zone: &TimeZone) -> Option<i64> {
        let time = Timestamp::from_microsecond(time_us).ok()?;
        let date = zone.to_datetime(time).date();
        let first = match self {
            Self::Months(months) => {
                let month = month_number(date).div_euclid(months) * months;
                civil::Date::new(month.div_euclid(12) as i16, month.rem_euclid(12) as i8 + 1, 1).ok()?
            }
            Self::DAY => date,
            Self::FixedUs(DAY_US..) => date.tomorrow().ok()?.nth_weekday(-1, civil::Weekday::Monday).ok()?,
            Self::FixedUs(unit_us) => return Some(time_us - clock_us(time_us, zone)?.rem_euclid(unit_us)),
        };
        time::instants(first.into(), zone).map(|start| start.earlier_us)
    }

    /// The time that is `count` units later. A day that its month lacks becomes the month's last.
    pub fn add_us(self, time_us: i64, count: i64, zone: &TimeZone) -> Option<i64> {
        let span = match self {
            Self::Months(months) => Span::new().try_months(count.checked_mul(months)?),
            Self::FixedUs(unit_us @ DAY_US..) => Span::new().try_days(count.checked_mul(unit_us / DAY_US)?),
            Self::FixedUs(unit_us) => return time_us.checked_add(count.checked_mul(unit_us)?),
        };
        let moved = local(time_us, zone)?.checked_add(span.ok()?).ok()?;
        time::instants(moved, zone).map(|moved| moved.earlier_us)
    }

    /// How many of its boundaries lie between two times. Weeks are each seven boundaries of days.
    pub fn boundaries(self, from_us: i64, to_us: i64, zone: &TimeZone) -> Option<i64> {
        let number = |time_us| match self {
            Self::Months(months) => Some(month_number(local(time_us, zone)?.date()).div_euclid(months)),
            Self::FixedUs(DAY_US..) => Some(clock_us(time_us, zone)?.div_euclid(DAY_US)),
            Self::FixedUs(unit_us) => Some(self.floor_us(time_us, zone)?.div_euclid(unit_us)),
        };
        let count = number(to_us)? - number(from_us)?;
        Some(if let Self::FixedUs(unit_us @ DAY_US..) = self { count / (unit_us / DAY_US) } else { count })
    }

    /// How many whole ones fit between two times.
    pub fn whole_count(self, from_us: i64, to_us: i64, zone: &TimeZone) -> Option<i64> {
        match self {
            Self::FixedUs(unit_us) => Some(to_us.checked_sub(from_us)? / unit_us),
            _ if to_us < from_us => self.whole_count(to_us, from_us, zone).map(|count| -count),
            Self::Months(months) => {
                let count = Self::Months(1).boundaries(from_us, to_us, zone)?;
                Some((count - i64::from(Self::Months(1).add_us(from_us, count, zone)? > to_us)) / months)
            }
        }
    }
}

fn month_number(date: civil::Date) -> i64 {
    i64::from(date.year()) * 12 + i64::from(date.month()) - 1
}

pub(super) fn local(time_us: i64, zone: &TimeZone) -> Option<civil::DateTime> {
    Some(zone.to_datetime(Timestamp::from_microsecond(time_us).ok()?))
}

/// What the zone's clock shows, counted from the epoch.
fn clock_us(time_us: i64, zone: &TimeZone) -> Option<i64> {
    let offset = zone.to_offset(Timestamp::from_microsecond(time_us).ok()?);
    Some(time_us + i64::from(offset.seconds()) * 1_000_000)
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Interval {
    pub months: i64,
    pub fixed_us: i64,
}

impl Interval {
    /// Such as `90min`, `1 year -2 days` or `1 day 02:30:00`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_numeric = |c: char| c.is_ascii_digit() || ".:+-".contains(c);
        let (mut sum, mut rest) = (Self::default(), text.trim());
        loop {
            let (count, after) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
            let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
            let (sign, digits) = count.strip_prefix('-').map_or((1, count), |digits| (-1, digits));
            match Unit::named(unit.trim()) {
                Some(Unit::Months(months)) => match count.parse::<i32>() {
                    Ok(count) => sum.months += i64::from(count) * months,
                    Err(_) => bail!("in '{text}', months and years are counted in whole numbers"),
                },
                None if unit.trim().is_empty()
                    && let Some(clock_us) = time::clock_us(digits.as_bytes()) =>
                {
                    sum.fixed_us += sign * clock_us
                }
                _ => sum.fixed_us += units::offset_us(&rest[..rest.len() - after.len()])?,
            }
            if sum.months.abs() > MAX_MONTHS || sum.fixed_us.abs() > units::LONGEST_US {
                bail!("'{text}' is longer than the limit of 1000 years");
            }
            if after.is_empty() {
                return Ok(sum);
            }
            rest = after;
        }
    }
}
