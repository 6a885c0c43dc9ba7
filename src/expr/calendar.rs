//! Units of time and intervals, and counting by them in a zone's calendar.

use crate::document::time::{self, Buckets, Period};
use crate::document::units;
use crate::error::bail;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

const MAX_MONTHS: i64 = 12_000;

impl Period {
    pub(super) const SECOND: Self = Self::Micros(1_000_000);
    pub(super) const DAY: Self = Self::Days(1);

    /// One of the unit of this name.
    pub fn unit(name: &str) -> Option<Self> {
        units::time_unit_us(name).map(Self::of_duration).or_else(|| {
            match name.to_ascii_lowercase().trim_end_matches('s') {
                "mon" => Some(Self::Months(1)),
                "yr" | "y" => Some(Self::Months(12)),
                "decade" => Some(Self::Months(120)),
                _ => Self::parse(&format!("1 {name}")).ok(),
            }
        })
    }

    /// The start of the unit that a time is in.
    pub(super) fn floor_us(self, time_us: i64, zone: &TimeZone) -> Option<i64> {
        if let Self::Micros(unit_us) = self {
            let offset = zone.to_offset(Timestamp::from_microsecond(time_us).ok()?);
            return Some(time_us - (time_us + i64::from(offset.seconds()) * 1_000_000).rem_euclid(unit_us));
        }
        Buckets::new(self, zone).map(|buckets| buckets.start_us(buckets.number(time_us, zone), zone))
    }

    /// The time that is `count` units later. A day that its month lacks becomes the month's last.
    pub(super) fn add_us(self, time_us: i64, count: i64, zone: &TimeZone) -> i64 {
        Buckets { period: self, origin_us: time_us }.start_us(count, zone)
    }

    /// How many of its boundaries lie between two times. Weeks are each seven boundaries of days.
    pub(super) fn boundaries(self, from_us: i64, to_us: i64, zone: &TimeZone) -> Option<i64> {
        let number = |time_us| match self {
            Self::Micros(unit_us) => Some(self.floor_us(time_us, zone)?.div_euclid(unit_us)),
            _ => Some(Buckets::new(self, zone)?.number(time_us, zone)),
        };
        match self {
            Self::Days(days @ 2..) => Some(Self::DAY.boundaries(from_us, to_us, zone)? / days),
            _ => Some(number(to_us)? - number(from_us)?),
        }
    }

    /// How many whole ones fit between two times.
    pub(super) fn whole_count(self, from_us: i64, to_us: i64, zone: &TimeZone) -> Option<i64> {
        match self {
            _ if to_us < from_us => self.whole_count(to_us, from_us, zone).map(|count| -count),
            Self::Months(_) => Some(Buckets { period: self, origin_us: from_us }.number(to_us, zone).max(0)),
            _ => Some((to_us - from_us) / self.mean_us()),
        }
    }
}

pub(super) fn local(time_us: i64, zone: &TimeZone) -> Option<civil::DateTime> {
    Some(zone.to_datetime(Timestamp::from_microsecond(time_us).ok()?))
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
            match Period::unit(unit.trim()) {
                Some(Period::Months(months)) => match count.parse::<i32>() {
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
