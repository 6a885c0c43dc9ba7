//! Writes times by a pattern. A stream's next time is likely in the same second, so each thread keeps its last texts.

use super::Outcome;
use crate::document::{Datum, Kind, same_bytes};
use crate::failure::within_limit;
use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use std::cell::RefCell;
use std::ops::Range;

const MAX_KEPT: usize = 8;
const MAX_KEPT_PATTERN_BYTES: usize = 256;
const SECOND_US: i64 = 1_000_000;

/// Gives the strftime pattern for one of another kind, and is told whether the time's offset is zero.
pub(super) type Translate = fn(&str, bool) -> Result<String, String>;

struct Writer {
    given: Vec<u8>,
    is_translated: bool,
    zone: TimeZone,
    /// For strftime: where the offset is not zero, and where it is.
    patterns: [String; 2],
    /// Offsets are whole seconds and change on one, so only a fraction can differ within a second.
    unit_us: i64,
    /// The last text, and the times that it is right for.
    text: String,
    span_us: Range<i64>,
}

impl Writer {
    fn new(given: &[u8], zone: &TimeZone, translate: Option<Translate>) -> Option<Self> {
        let spelt = str::from_utf8(given).ok()?;
        let pattern = |is_zulu| translate.map_or(Ok(spelt.into()), |translate| translate(spelt, is_zulu)).ok();
        let patterns = [pattern(false)?, pattern(true)?];
        Some(Self {
            given: given.into(),
            is_translated: translate.is_some(),
            zone: zone.clone(),
            unit_us: if patterns[0].contains(['f', 'N']) { 1 } else { SECOND_US },
            patterns,
            text: String::new(),
            span_us: 0..0,
        })
    }

    fn write(&mut self, time_us: i64) -> Option<Box<[u8]>> {
        if !self.span_us.contains(&time_us) {
            let time = Timestamp::from_microsecond(time_us).ok()?.to_zoned_datetime(self.zone.clone());
            self.text = strtime::format(&self.patterns[usize::from(time.offset().is_zero())], &time).ok()?;
            // Before 1970, `%s` rounds towards zero.
            let unit_us = if time_us < 0 { 1 } else { self.unit_us };
            let start_us = time_us - time_us % unit_us;
            self.span_us = start_us..start_us + unit_us;
        }
        within_limit(self.text.len()).map(|_| self.text.as_bytes().into())
    }
}

pub(super) fn write(time_us: i64, zone: &TimeZone, pattern: &[u8], translate: Option<Translate>) -> Outcome {
    thread_local! {
        static WRITERS: RefCell<Vec<Writer>> = const { RefCell::new(Vec::new()) };
    }
    let text = WRITERS.with_borrow_mut(|writers| {
        let is_it = |it: &&mut Writer| {
            same_bytes(&it.given, pattern) && it.is_translated == translate.is_some() && it.zone == *zone
        };
        if let Some(writer) = writers.iter_mut().find(is_it) {
            return writer.write(time_us);
        }
        let mut writer = Writer::new(pattern, zone, translate)?;
        let text = writer.write(time_us);
        if pattern.len() <= MAX_KEPT_PATTERN_BYTES {
            writers.truncate(MAX_KEPT - 1);
            writers.insert(0, writer);
        }
        text
    })?;
    Some(Datum::Owned(Kind::Text, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_text_is_what_would_be_written_afresh() {
        let mut random = fastrand::Rng::with_seed(2);
        let zones = [TimeZone::UTC, TimeZone::get("Europe/Berlin").unwrap()];
        for _ in 0..20_000 {
            // Around the epoch, and around a change of the clocks.
            let time_us = random.choice([0, 1_774_746_000 * SECOND_US]).unwrap() + random.i64(-8..8) * 250_000;
            let pattern = random.choice(["%F %T %z", "%s", "%S%.f", "%3f", "%N", "%c"]).unwrap();
            let zone = &zones[random.usize(..2)];
            let time = Timestamp::from_microsecond(time_us).unwrap().to_zoned_datetime(zone.clone());
            let afresh = strtime::format(pattern, &time).ok().map(Datum::text);
            assert_eq!(write(time_us, zone, pattern.as_bytes(), None), afresh, "{pattern} {time_us}");
        }
    }
}
