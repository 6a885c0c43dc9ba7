//! The values that options take, where the standard library has no type for them.

use crate::document::units::LONGEST_US;
use std::time::Duration;

/// A distance on the ground, or on a floor plan.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Distance(f64);

impl Distance {
    /// So many metres.
    pub fn metres(metres: f64) -> Self {
        Self(metres)
    }

    /// So many kilometres.
    pub fn kilometres(kilometres: f64) -> Self {
        Self(kilometres * 1000.0)
    }

    /// So many statute miles.
    pub fn miles(miles: f64) -> Self {
        Self(miles * 1609.344)
    }

    /// So many nautical miles.
    pub fn nautical_miles(miles: f64) -> Self {
        Self(miles * 1852.0)
    }

    pub(super) fn checked_m(self) -> Result<f64, String> {
        let why = || format!("{} m is not a distance; give one from 0 to 1e15 m", self.0);
        Some(self.0).filter(|metres| (0.0..=1e15).contains(metres)).ok_or_else(why)
    }
}

/// Where the right document's time lies, seen from the left one's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offset {
    /// The right is earlier by this much.
    Before(Duration),
    /// The right is later by this much.
    After(Duration),
}

impl Offset {
    pub(super) fn checked_us(self) -> Result<i64, String> {
        match self {
            Self::Before(duration) => checked_us(duration).map(|duration_us| -duration_us),
            Self::After(duration) => checked_us(duration),
        }
    }
}

/// Times have whole microseconds, so any rest is dropped.
pub(super) fn checked_us(duration: Duration) -> Result<i64, String> {
    let duration_us = i64::try_from(duration.as_micros()).ok().filter(|&duration_us| duration_us <= LONGEST_US);
    duration_us.ok_or_else(|| "it is longer than the limit of 1000 years".into())
}

/// What makes a match the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nearest {
    /// Its time.
    Time,
    /// Its place.
    Place,
}

/// Which of a set of duplicates gives the content that goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prefer {
    /// The first to come.
    First,
    /// The last to come.
    Last,
}

/// How an input spells its times, where the values do not show it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeFormat {
    /// Seconds since 1970.
    Seconds,
    /// Milliseconds since 1970.
    Milliseconds,
    /// Microseconds since 1970.
    Microseconds,
    /// Nanoseconds since 1970.
    Nanoseconds,
    /// A spreadsheet's serial dates.
    Excel,
    /// A strptime pattern, such as `%d/%m/%Y %H:%M`.
    Pattern(String),
}

impl TimeFormat {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Nanoseconds => "ns",
            Self::Excel => "excel",
            Self::Pattern(pattern) => pattern,
        }
    }
}
