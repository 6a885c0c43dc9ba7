//! Times as numbers: epochs, a spreadsheet's serial dates, and the calendar stamps that only look like epochs.

use super::zone::{Instants, instants};
use crate::document::number::Decimal;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, civil};

/// The strptime pattern that a whole number's digits fit, if they could be a date with or without a clock.
pub fn calendar_stamp(number: i64) -> Option<&'static str> {
    const PATTERNS: [&str; 4] = ["%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"];
    let pairs = Some(number.checked_ilog10()? + 1).filter(|digits| matches!(digits, 8 | 10 | 12 | 14))? / 2;
    let pair = |nth: u32| number / 100i64.pow(pairs - 1 - nth) % 100;
    let fits_from = |month_at: u32| {
        let ranges = [1..=12, 1..=31, 0..=24, 0..=59, 0..=60];
        (month_at..pairs).zip(ranges).all(|(nth, range)| range.contains(&pair(nth)))
    };
    match (pairs, pair(0)) {
        (_, 19 | 20) if fits_from(2) => Some(PATTERNS[pairs as usize - 4]),
        // Ten digits that start with less are the epochs of our own years.
        (5, century) if century >= 20 && fits_from(1) => Some("%y%m%d%H%M"),
        (6, _) if fits_from(1) => Some("%y%m%d%H%M%S"),
        _ => None,
    }
}

/// `power` of ten makes it microseconds. With none, its size tells the unit.
pub(super) fn epoch_us(epoch: Decimal, power: Option<i32>) -> i64 {
    let power = power.unwrap_or(match epoch.magnitude() {
        ..=11 => 6,
        12..=14 => 3,
        15..=17 => 0,
        _ => -3,
    });
    epoch.floor_scaled(power).unwrap_or(i64::MIN)
}

/// The quick way for whole seconds and milliseconds.
#[inline]
pub(super) fn whole_epoch_us(epoch: i64) -> Option<i64> {
    match epoch {
        0..100_000_000_000 => Some(epoch * 1_000_000),
        100_000_000_000..100_000_000_000_000 => Some(epoch * 1000),
        _ => None,
    }
}

/// Days of local time since the end of 1899.
pub(super) fn serial_date(days: Decimal, zone: &TimeZone) -> Option<Instants> {
    const DAY_MS: i128 = 86_400_000;
    const PLACES: i32 = 12;
    let exact_ms = i128::from(days.floor_scaled(PLACES)?) * DAY_MS;
    // A spreadsheet prints only so many digits, so 14:20 comes as a little less. It is rounded to what they can tell.
    let places = days.digit_count() as i128 - days.magnitude();
    let step_ms = if places >= 8 { 1 } else { 1000 };
    let unit = step_ms * 10i128.pow(PLACES as u32);
    let since_ms = (exact_ms + unit / 2).div_euclid(unit) * step_ms;
    // Spreadsheets count a 29 February 1900, which never was.
    let day_zero = civil::date(1899, 12, if since_ms < 60 * DAY_MS { 31 } else { 30 });
    let since = SignedDuration::from_millis(since_ms.try_into().ok()?);
    instants(civil::DateTime::from(day_zero).checked_add(since).ok()?, zone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_epochs_agree_with_decimals() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let epoch = random.i64(..) >> random.u32(..63);
            if let Some(quick_us) = whole_epoch_us(epoch) {
                assert_eq!(epoch_us(Decimal::json(epoch.to_string().as_bytes()).unwrap(), None), quick_us);
            }
        }
    }
}
