//! Which stretches of time a grouping's windows are.

use crate::document::time::{self, Buckets};
use crate::document::units::duration_text;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Window {
    /// The whole input.
    None,
    /// A tumbling window advances by its size.
    Hopping {
        size_us: i64,
        advance_us: i64,
    },
    Session {
        gap_us: i64,
    },
    /// Tumbling windows that do not count from the epoch, or that differ in length.
    Calendar {
        buckets: Buckets,
        #[serde(serialize_with = "write_zone", deserialize_with = "read_zone")]
        zone: Zone,
    },
    /// Those of each tumbling window of this size start with it, and end a step after each other.
    Cumulating {
        size_us: i64,
        step_us: i64,
    },
}

/// Under this name, serde does not try to borrow it from its input.
type Zone = &'static TimeZone;

fn write_zone<S: Serializer>(zone: &Zone, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&time::zone_name(zone))
}

fn read_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Zone, D::Error> {
    time::parse_zone(&String::deserialize(deserializer)?)
        .map(|zone| time::shared_zone(&zone))
        .map_err(de::Error::custom)
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

fn floor_us(time_us: i64, step_us: i64) -> i64 {
    time_us - time_us.rem_euclid(step_us)
}

impl Window {
    pub fn tumbling(buckets: Buckets, zone: &TimeZone) -> Self {
        match buckets.fixed_us(zone) {
            Some(size_us) if buckets.origin_us % size_us == 0 => Self::Hopping { size_us, advance_us: size_us },
            _ => Self::Calendar { buckets, zone: time::shared_zone(zone) },
        }
    }

    /// The start and end of the first window that has this time or comes after it, and is not before `next_us`, which is
    /// what [`Self::after`] gave.
    pub(super) fn first(self, time_us: i64, next_us: i64) -> [i64; 2] {
        match self {
            Self::Hopping { size_us, advance_us } => {
                let start_us = next_us.max(floor_us(time_us - size_us, advance_us) + advance_us);
                [start_us, start_us + size_us]
            }
            Self::Calendar { buckets, zone } => buckets.around(time_us.max(next_us), zone),
            Self::Cumulating { size_us, step_us } => {
                let time_us = time_us.max(next_us);
                [floor_us(time_us, size_us), floor_us(time_us, step_us) + step_us]
            }
            Self::None | Self::Session { .. } => [0; 2],
        }
    }

    /// Where the windows after this one go on from, and the earliest time that they have.
    pub(super) fn after(self, [start_us, end_us]: [i64; 2]) -> (i64, i64) {
        match self {
            Self::Hopping { advance_us, .. } => (start_us + advance_us, start_us + advance_us),
            Self::Cumulating { size_us, .. } => (end_us, floor_us(end_us, size_us)),
            _ => (end_us, end_us),
        }
    }

    /// The start and end of each window that has this time. The whole input has none, and a session's are not known yet.
    pub fn around(self, time_us: i64) -> impl Iterator<Item = [i64; 2]> {
        let is_bounded = !matches!(self, Self::None | Self::Session { .. });
        let next = move |&window: &[i64; 2]| is_bounded.then(|| self.first(time_us, self.after(window).0));
        std::iter::successors(Some(self.first(time_us, i64::MIN)), next)
            .take_while(move |window| !is_bounded || window[0] <= time_us)
    }

    /// The longest stretch around a time that no window's edge cuts. A row goes into one such *pane*, and windows
    /// merge them.
    pub(super) fn pane(self, time_us: i64) -> Range<i64> {
        let length_us = match self {
            Self::Hopping { size_us, advance_us } => greatest_common_divisor(size_us, advance_us),
            Self::Cumulating { step_us, .. } => step_us,
            _ => return self.first(time_us, time_us)[0]..self.first(time_us, time_us)[1],
        };
        floor_us(time_us, length_us)..floor_us(time_us, length_us) + length_us
    }

    /// No window is longer. `None` if they have no bound.
    pub fn longest_us(self) -> Option<i64> {
        match self {
            Self::Hopping { size_us, .. } | Self::Cumulating { size_us, .. } => Some(size_us),
            Self::Calendar { buckets, zone } => Some(buckets.fixed_us(zone).unwrap_or(buckets.period.longest_us())),
            Self::None | Self::Session { .. } => None,
        }
    }
}

impl std::fmt::Display for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::None => write!(f, "none"),
            Self::Hopping { size_us: 1, advance_us: 1 } => write!(f, "the rows of one time"),
            Self::Hopping { size_us, advance_us } if size_us == advance_us => {
                write!(f, "tumbling, {}", duration_text(size_us))
            }
            Self::Hopping { size_us, advance_us } => {
                write!(f, "hopping, {} every {}", duration_text(size_us), duration_text(advance_us))
            }
            Self::Session { gap_us } => write!(f, "session, ending after {}", duration_text(gap_us)),
            Self::Calendar { buckets: Buckets { period, origin_us }, zone } => {
                write!(f, "tumbling, {period} in {}, from {}", time::zone_name(zone), time::to_text(origin_us))
            }
            Self::Cumulating { size_us, step_us } => {
                write!(f, "cumulating, by {} up to {}", duration_text(step_us), duration_text(size_us))
            }
        }
    }
}
