//! Cuts time into numbered buckets of one period, by the clock or by a zone's calendar.

use super::{DAY_US, instants};
use crate::document::units;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use serde::{Deserialize, Serialize};

/// A mean Gregorian month.
const MONTH_US: i64 = 2_629_746_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Period {
    Micros(i64),
    /// A day has 23 or 25 hours where the clocks change.
    Days(i64),
    Months(i64),
}

impl Period {
    /// Such as `15min`, `1 day` or `3 months`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (count, unit) = text.trim().split_at(text.trim().find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
        let months = match unit.trim().to_ascii_lowercase().trim_end_matches('s') {
            "month" => 1,
            "quarter" => 3,
            "year" => 12,
            _ => return units::duration_us(text).map(Self::of_duration),
        };
        let months = count.parse::<i64>().ok().and_then(|count| count.checked_mul(months));
        let months = months.filter(|&months| months <= units::LONGEST_US / MONTH_US);
        months.map(Self::Months).ok_or_else(|| format!("'{text}' is not a whole number of months, up to 1000 years"))
    }

    pub fn of_duration(duration_us: i64) -> Self {
        if duration_us % DAY_US == 0 { Self::Days(duration_us / DAY_US) } else { Self::Micros(duration_us) }
    }

    pub fn mean_us(self) -> i64 {
        match self {
            Self::Micros(micros) => micros,
            Self::Days(days) => days * DAY_US,
            Self::Months(months) => months * MONTH_US,
        }
    }

    /// No bucket is longer.
    pub fn longest_us(self) -> i64 {
        match self {
            Self::Micros(micros) => micros,
            Self::Days(days) => (days + 1) * DAY_US,
            Self::Months(months) => (31 * months + 1) * DAY_US,
        }
    }
}

impl std::fmt::Display for Period {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Micros(micros) => write!(f, "{}", units::duration_text(micros)),
            Self::Days(days) => write!(f, "{days}d"),
            Self::Months(months) => write!(f, "{months} months"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buckets {
    /// More than zero.
    pub period: Period,
    /// When bucket zero starts.
    pub origin_us: i64,
}

impl Buckets {
    /// They count from the year 2000, so that weeks start on Monday and quarters in January.
    pub fn new(period: Period, zone: &TimeZone) -> Option<Self> {
        let day = if matches!(period, Period::Months(_)) { 1 } else { 3 };
        let origin_us = instants(civil::date(2000, 1, day).into(), zone)?.earlier_us;
        (period.mean_us() > 0).then_some(Self { period, origin_us })
    }

    /// The length of each, if they are all alike.
    pub fn fixed_us(self, zone: &TimeZone) -> Option<i64> {
        match self.period {
            Period::Micros(micros) => Some(micros),
            Period::Days(days) => zone.to_fixed_offset().ok().map(|_| days * DAY_US),
            Period::Months(_) => None,
        }
    }

    pub fn start_us(self, number: i64, zone: &TimeZone) -> i64 {
        let by_calendar = || {
            let span = match self.period {
                Period::Days(days) => Span::new().try_days(days.checked_mul(number)?),
                Period::Months(months) => Span::new().try_months(months.checked_mul(number)?),
                Period::Micros(_) => return None,
            };
            let origin = zone.to_datetime(Timestamp::from_microsecond(self.origin_us).ok()?);
            Some(instants(origin.checked_add(span.ok()?).ok()?, zone)?.earlier_us)
        };
        let by_clock = || self.origin_us.saturating_add(number.saturating_mul(self.period.mean_us()));
        self.fixed_us(zone).is_none().then(by_calendar).flatten().unwrap_or_else(by_clock)
    }

    pub fn number(self, time_us: i64, zone: &TimeZone) -> i64 {
        let guess = time_us.saturating_sub(self.origin_us).div_euclid(self.period.mean_us());
        match self.fixed_us(zone) {
            Some(_) => guess,
            // Buckets stray from their mean length, by over a day in a zone that has crossed the date line.
            None => (guess - 1..=guess + 2).rfind(|&it| self.start_us(it, zone) <= time_us).unwrap_or(guess - 2),
        }
    }

    /// The start and end of a time's bucket.
    pub fn around(self, time_us: i64, zone: &TimeZone) -> [i64; 2] {
        let number = self.number(time_us, zone);
        [number, number + 1].map(|number| self.start_us(number, zone))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_starts_at_the_local_midnight_of_its_day_or_month() {
        let mut random = fastrand::Rng::with_seed(1);
        for zone in ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "UTC"] {
            let zone = TimeZone::get(zone).unwrap();
            for _ in 0..2000 {
                let time_us = random.i64(0..2_000_000_000) * 1_000_000;
                let date = zone.to_datetime(Timestamp::from_microsecond(time_us).unwrap()).date();
                for (period, first) in [(Period::Days(1), date), (Period::Months(1), date.first_of_month())] {
                    let [start_us, end_us] = Buckets::new(period, &zone).unwrap().around(time_us, &zone);
                    assert_eq!(start_us, instants(first.into(), &zone).unwrap().earlier_us);
                    assert!((start_us..end_us).contains(&time_us));
                }
            }
        }
    }
}
