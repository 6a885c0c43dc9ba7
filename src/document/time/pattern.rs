//! Times in a strptime pattern, and the years that a spelling leaves out or cuts short.

use super::TimeFault;
use super::zone::{Instants, floor_us, instants, named_offset};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

/// A time this far ahead still counts as past, since the writer's zone or clock may differ from the reader's.
const AHEAD_US: i64 = 15 * 3_600_000_000;

/// As `%y` has it: 1969 to 2068.
pub(super) fn whole_year(two_digits: i16) -> i16 {
    two_digits + if two_digits < 69 { 2000 } else { 1900 }
}

/// The latest time that `in_year` gives and that is not yet to come.
pub(super) fn nearest_past(mut in_year: impl FnMut(i16) -> Result<Instants, TimeFault>) -> Result<Instants, TimeFault> {
    /// 29 February can be this many years apart.
    const YEARS_BACK: i16 = 8;
    let now = Timestamp::now();
    let (year, latest_us) = (TimeZone::UTC.to_datetime(now).year(), floor_us(now) + AHEAD_US);
    let is_past = |time: &Instants| time.earlier_us <= latest_us;
    let past = (year - YEARS_BACK..=year + 1).rev().find_map(|year| in_year(year).ok().filter(is_past));
    past.map_or_else(|| in_year(year), Ok)
}

fn misfit(why: jiff::Error) -> TimeFault {
    TimeFault::Pattern(why.to_string())
}

pub(super) fn parse(pattern: &str, text: &str, zone: &TimeZone) -> Result<Instants, TimeFault> {
    // The library only writes %Z, so the name is put into the pattern as it stands.
    let (mut parsed, zone_name) = match pattern.split_once("%Z") {
        Some((before, after)) => {
            let rest = text.get(BrokenDownTime::parse_prefix(before, text).map_err(misfit)?.1..).unwrap_or_default();
            let name = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
            (BrokenDownTime::parse(format!("{before}{name}{after}"), text).map_err(misfit)?, Some(name))
        }
        None => (BrokenDownTime::parse(pattern, text).map_err(misfit)?, None),
    };
    let resolve = |parsed: &BrokenDownTime| {
        if let Ok(time) = parsed.to_timestamp() {
            return Ok(Instants::one(floor_us(time)));
        }
        let local: civil::DateTime = parsed.to_datetime().map_err(misfit)?;
        let own = match (parsed.iana_time_zone(), zone_name) {
            (Some(name), _) => Some(TimeZone::get(name).map_err(misfit)?),
            (None, Some(name)) => Some(TimeZone::fixed(named_offset(name, local, zone, false)?)),
            (None, None) => None,
        };
        instants(local, own.as_ref().unwrap_or(zone)).ok_or(TimeFault::Range)
    };
    let has_day = parsed.day().is_some() || parsed.day_of_year().is_some();
    match parsed.year() {
        Some(year @ 0..100) if !text.contains(&format!("{year:04}")) => {
            parsed.set_year(Some(whole_year(year))).map_err(misfit)?;
            resolve(&parsed)
        }
        None if has_day && parsed.iso_week_year().is_none() => nearest_past(|year| {
            parsed.set_year(Some(year)).map_err(misfit)?;
            resolve(&parsed)
        }),
        _ => resolve(&parsed),
    }
}
