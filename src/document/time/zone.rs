//! Time zones, their short names, and the instants that a local time can be.

use super::{KNOWN_US, TimeFault};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{Timestamp, civil};
use std::sync::{Mutex, PoisonError};

pub static UTC: TimeZone = TimeZone::UTC;

/// What a spelling can mean. The two differ only for a local time in the hour that comes twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instants {
    pub earlier_us: i64,
    pub later_us: i64,
}

impl Instants {
    #[inline(always)]
    pub fn one(time_us: i64) -> Self {
        Self { earlier_us: time_us, later_us: time_us }
    }

    #[inline(always)]
    pub fn only_us(self) -> Option<i64> {
        (self.earlier_us == self.later_us).then_some(self.earlier_us)
    }

    pub fn nearest_us(self, time_us: i64) -> i64 {
        if self.later_us.abs_diff(time_us) < self.earlier_us.abs_diff(time_us) {
            self.later_us
        } else {
            self.earlier_us
        }
    }

    /// The first that is not before `time_us`; failing that, the last.
    pub fn first_since_us(self, time_us: i64) -> i64 {
        if self.earlier_us >= time_us { self.earlier_us } else { self.later_us }
    }
}

pub(super) fn floor_us(time: Timestamp) -> i64 {
    time.as_nanosecond().div_euclid(1000) as i64
}

/// A local time that the clocks skip takes the offset before the change.
pub fn instants(local: civil::DateTime, zone: &TimeZone) -> Option<Instants> {
    let [earlier, later] = match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => [offset; 2],
        AmbiguousOffset::Fold { before, after } => [before, after],
    };
    let Ok(time) = earlier.to_timestamp(local) else {
        return (local.year() == 9999).then_some(Instants::one(*KNOWN_US.end()));
    };
    let repeated_us = i64::from(earlier.seconds() - later.seconds()) * 1_000_000;
    Some(Instants { earlier_us: floor_us(time), later_us: floor_us(time) + repeated_us })
}

pub fn parse_zone(name: &str) -> Result<TimeZone, String> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
    zone.map_err(|_| format!("'{name}' is not a time zone; write one like Europe/Paris, UTC or +05:30"))
}

/// What [`parse_zone`] reads back.
pub fn zone_name(zone: &TimeZone) -> String {
    jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_default()
}

/// One lasting copy of each zone that jobs name, so that an expression's scope can refer to it and stay `Copy`.
pub fn shared_zone(zone: &TimeZone) -> &'static TimeZone {
    static ZONES: Mutex<Vec<&TimeZone>> = Mutex::new(Vec::new());
    let mut zones = ZONES.lock().unwrap_or_else(PoisonError::into_inner);
    zones.iter().copied().find(|known| *known == zone).unwrap_or_else(|| {
        let shared = Box::leak(Box::new(zone.clone()));
        zones.push(shared);
        shared
    })
}

/// Short names, and the minutes east of UTC that each can stand for.
const NAMES: &[(&str, &[i32])] = &[
    ("Z UT UTC GMT WET", &[0]),
    ("CET MET MEZ WEST WAT", &[60]),
    ("CEST MEST MESZ EET CAT SAST", &[120]),
    ("EEST MSK EAT IDT", &[180]),
    ("PKT", &[300]),
    ("NPT", &[345]),
    ("WIB ICT", &[420]),
    ("HKT SGT PHT MYT AWST WITA", &[480]),
    ("JST KST WIT", &[540]),
    ("ACST", &[570]),
    ("AEST CHST", &[600]),
    ("ACDT", &[630]),
    ("AEDT", &[660]),
    ("NZST", &[720]),
    ("NZDT", &[780]),
    ("NDT", &[-150]),
    ("ADT ART BRT", &[-180]),
    ("NST", &[-210]),
    ("EDT", &[-240]),
    ("EST", &[-300]),
    ("MDT", &[-360]),
    ("MST PDT", &[-420]),
    ("AKDT", &[-480]),
    ("AKST HDT", &[-540]),
    ("HST", &[-600]),
    ("AMT", &[-240, 240]),
    ("AST", &[-240, 180]),
    ("BST", &[60, 360]),
    ("CDT", &[-300, -240]),
    ("CST", &[-360, -300, 480]),
    ("GST", &[-120, 240]),
    ("IST", &[60, 120, 330]),
    ("PST", &[-480, 480]),
    ("SST", &[-660, 480]),
];
/// Where nothing says otherwise, these are North America's: RFC 2822 says so, and PST is hardly ever Manila's.
const USUAL_NAMES: [(&str, i32); 3] = [("PST", -480), ("CST", -360), ("CDT", -300)];

/// The offset that a short name stands for at about `local`. `zone` is the input's, which settles a name with
/// several meanings.
pub(super) fn named_offset(
    name: &str,
    local: civil::DateTime,
    zone: &TimeZone,
    is_rfc_2822: bool,
) -> Result<Offset, TimeFault> {
    let is_it = |known: &str| known.eq_ignore_ascii_case(name);
    let offset = |minutes: i32| Offset::from_seconds(minutes * 60).map_err(|_| TimeFault::Range);
    let meanings = NAMES.iter().find(|entry| entry.0.split(' ').any(is_it)).map_or(&[][..], |entry| entry.1);
    if let [only] = meanings {
        return offset(*only);
    }
    let seasons = [local.date(), civil::date(local.year(), 1, 15), civil::date(local.year(), 7, 15)];
    let seasons = seasons.into_iter().filter_map(|date| UTC.to_timestamp(date.into()).ok());
    let mut in_use = seasons.map(|time| zone.to_offset_info(time));
    // A zone that has no letters for its offset, such as +06, answers to any name that can mean that.
    let own = in_use.find(|info| match info.abbreviation() {
        letters if letters.starts_with(char::is_alphabetic) => is_it(letters),
        _ => meanings.contains(&(info.offset().seconds() / 60)),
    });
    let usual = USUAL_NAMES[..if is_rfc_2822 { 3 } else { 1 }].iter().find(|entry| is_it(entry.0));
    match (own, usual) {
        (Some(info), _) => Ok(info.offset()),
        (None, Some(entry)) => offset(entry.1),
        (None, None) => Err(TimeFault::ZoneName { name: name.into(), is_known: !meanings.is_empty() }),
    }
}
