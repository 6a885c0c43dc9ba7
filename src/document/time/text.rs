//! Dates, clocks and zones as people and programs spell them, read with no pattern given.

use super::pattern::{nearest_past, whole_year};
use super::zone::{Instants, instants, named_offset};
use super::{DAY_US, TimeFault, iso};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, civil};
use std::ops::RangeInclusive;

/// Nothing longer is a time, which spares long text any search.
const LONGEST_BYTES: usize = 96;

/// What is left to read.
#[derive(Clone, Copy)]
struct Rest<'t>(&'t str);

impl<'t> Rest<'t> {
    fn eat(&mut self, mark: &str) -> bool {
        let is_next = self.0.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
        self.0 = &self.0[if is_next { mark.len() } else { 0 }..];
        is_next
    }

    fn expect(&mut self, mark: &str) -> Option<()> {
        self.eat(mark).then_some(())
    }

    fn take(&mut self, is_part: impl Fn(char) -> bool) -> &'t str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(|c| !is_part(c)).unwrap_or(self.0.len()));
        taken
    }

    /// Reads with `rule`, or moves nothing.
    fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        rule(&mut ahead).inspect(|_| *self = ahead)
    }

    /// A whole run of digits, if it has that many.
    fn number<N: std::str::FromStr>(&mut self, digits: RangeInclusive<usize>) -> Option<N> {
        self.attempt(|rest| {
            Some(rest.take(|c| c.is_ascii_digit())).filter(|run| digits.contains(&run.len()))?.parse().ok()
        })
    }

    /// What sets the parts of a written date apart.
    fn gap(&mut self) {
        self.take(|c| c.is_whitespace() || matches!(c, ',' | '.' | '-' | '/'));
    }

    /// A word that is an English name, short or whole, for one of strptime's `directives`.
    fn name(&mut self, directives: [&str; 2]) -> Option<BrokenDownTime> {
        self.attempt(|rest| {
            let word = Some(rest.take(|c| c.is_ascii_alphabetic())).filter(|word| (3..=9).contains(&word.len()))?;
            let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
            BrokenDownTime::parse(directives[usize::from(word.len() > 3)], word).ok()
        })
    }

    fn month(&mut self) -> Option<i8> {
        self.name(["%b", "%B"])?.month()
    }

    fn day(&mut self) -> Option<i8> {
        self.number(1..=2).inspect(|_| _ = ["st", "nd", "rd", "th"].iter().any(|suffix| self.eat(suffix)))
    }

    /// `7:05`, `25:10:00` or `2:30:15.5 PM`, as microseconds since midnight.
    fn clock_us(&mut self) -> Option<i64> {
        let hour: i64 = self.number(1..=3)?;
        let sixtieths = |rest: &mut Self| rest.expect(":").and_then(|()| rest.number::<i64>(2..=2));
        let minute = self.attempt(sixtieths).filter(|minute| *minute < 60)?;
        let (second, mut fraction_us) = (self.attempt(sixtieths), 0);
        if second.is_some() && (self.eat(".") || self.eat(",")) {
            let digits = self.take(|c| c.is_ascii_digit()).bytes().chain([b'0'; 6]).take(6);
            fraction_us = digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        }
        let half = self.attempt(|rest| {
            rest.take(char::is_whitespace);
            let word = rest.take(|c| c.is_ascii_alphabetic() || c == '.');
            [["am", "a.m."], ["pm", "p.m."]].iter().position(|half| half.iter().any(|it| it.eq_ignore_ascii_case(word)))
        });
        let hour = match half {
            Some(half) => Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as i64,
            None => hour,
        };
        // A leap second counts as the one before it.
        let second = Some(second.unwrap_or(0)).filter(|second| *second <= 60)?.min(59);
        Some(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction_us)
    }

    /// `+02`, `+0200` or `-3:30`.
    fn offset(&mut self) -> Option<Offset> {
        let sign = if self.eat("+") { 1 } else { self.expect("-").map(|()| -1)? };
        let (hours, minutes): (i32, i32) = match self.number::<i32>(4..=4) {
            Some(both) => (both / 100, both % 100),
            None => (self.number(1..=2)?, if self.eat(":") { self.number(2..=2)? } else { 0 }),
        };
        Offset::from_seconds(sign * (hours * 60 + minutes) * 60).ok().filter(|_| minutes < 60)
    }
}

/// How to read `03/04/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize)]
pub enum DateOrder {
    #[default]
    Unknown,
    DayFirst,
    MonthFirst,
}

/// A date as it is spelt.
#[derive(Clone, Copy)]
enum Date {
    /// A year, if there is one yet, a month and a day.
    Parts(Option<i16>, i8, i8),
    /// With slashes or dashes and the year last, the day may be either of the first two numbers.
    Either(i16, [i8; 2]),
}

impl Date {
    fn of(date: civil::Date) -> Self {
        Self::Parts(Some(date.year()), date.month(), date.day())
    }

    /// `2026-05-16`, `2026/5/16`, `2026-05`, `2026-W20-6` or `2026-136`.
    fn year_first(rest: &mut Rest) -> Option<Self> {
        let year = rest.number(4..=4)?;
        if rest.eat("-W") || rest.eat("W") {
            let (week, day) = match rest.number::<i16>(3..=3) {
                Some(both) => ((both / 10) as i8, (both % 10) as i8),
                None => (rest.number(2..=2)?, if rest.eat("-") { rest.number(1..=1)? } else { 1 }),
            };
            let weekday = civil::Weekday::from_monday_one_offset(day).ok()?;
            return Some(Self::of(civil::ISOWeekDate::new(year, week, weekday).ok()?.date()));
        }
        let mark = ["-", "/", "."].into_iter().find(|mark| rest.eat(mark))?;
        // Codes such as 1234-123 are more common than the days of such years.
        let may_be_short = mark == "-" && (1900..2200).contains(&year);
        if may_be_short && let Some(day) = rest.number(3..=3) {
            return Some(Self::of(civil::Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()?));
        }
        let is_month_alone = may_be_short && rest.0.len() == 2;
        let month = rest.number(1..=2).or_else(|| rest.month())?;
        Some(Self::Parts(
            Some(year),
            month,
            if is_month_alone { 1 } else { rest.expect(mark).and_then(|()| rest.day())? },
        ))
    }

    /// `16.05.2026`, `05/16/2026` or `16-05-2026`.
    fn year_last(rest: &mut Rest) -> Option<Self> {
        let is_padded = rest.0.len() == "16.05.26".len() && !rest.0.contains('-');
        let first = rest.number(1..=2)?;
        let mark = [". ", ".", "/", "-"].into_iter().find(|mark| rest.eat(mark))?;
        let second = rest.number(1..=2)?;
        rest.expect(mark)?;
        // With no clock after them and no padding, three short numbers may as well be a version.
        let short = |rest: &mut Rest| rest.number(2..=2).filter(|_| is_padded || rest.0.contains(':')).map(whole_year);
        let year = rest.number(4..=4).or_else(|| short(rest))?;
        Some(if mark.starts_with('.') {
            Self::Parts(Some(year), second, first)
        } else {
            Self::Either(year, [first, second])
        })
    }

    /// `16 May 2026`, `16/May/2026`, `16-May-26`, `May 16th, 2026`, `May 2026`, or the `May 16` of logs.
    fn named_month(rest: &mut Rest) -> Option<Self> {
        let day = rest.day();
        rest.gap();
        let month = rest.month()?;
        let is_dashed = rest.0.starts_with('-');
        rest.gap();
        if day.is_none()
            && rest.0.len() == 4
            && let Some(year) = rest.number(4..=4)
        {
            return Some(Self::Parts(Some(year), month, 1));
        }
        let (is_day_first, day) = (day.is_some(), day.or_else(|| rest.day())?);
        let year = rest.attempt(|rest| {
            rest.gap();
            // With no clock after it, a short year could as well be the day, unless it is in a spreadsheet's dashes.
            let short = |rest: &mut Rest| {
                let is_year = |rest: &Rest| {
                    is_day_first
                        && ((is_dashed && rest.0.is_empty()) || (rest.0.starts_with(' ') && rest.0.contains(':')))
                };
                rest.number(2..=2).filter(|_| is_year(rest)).map(whole_year)
            };
            rest.number(4..=4).or_else(|| short(rest))
        });
        Some(Self::Parts(year, month, day))
    }

    fn read(rest: &mut Rest) -> Option<Self> {
        if rest.name(["%a", "%A"]).is_some() {
            rest.gap();
        }
        [Self::year_first, Self::year_last, Self::named_month].into_iter().find_map(|rule| rest.attempt(rule))
    }
}

/// A time's parts as they are spelt.
struct Written<'t> {
    date: Date,
    clock_us: i64,
    offset: Option<Offset>,
    zone_name: &'t str,
}

impl<'t> Written<'t> {
    fn read(text: &'t str) -> Option<Self> {
        // Mail and JavaScript end with a comment, and Go with a reading of its own clock.
        let text =
            text.split_once(" (").filter(|_| text.ends_with(')')).or(text.split_once(" m=")).map_or(text, |cut| cut.0);
        // Web servers log a time in brackets.
        let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
        let rest = &mut Rest(text);
        let mut date = Date::read(rest)?;
        let clock_us = rest.attempt(|rest| {
            _ = ["T", ":", "_", " at"].iter().any(|mark| rest.eat(mark));
            rest.take(|c| c.is_whitespace() || c == ',');
            rest.clock_us().filter(|clock_us| *clock_us <= DAY_US)
        });
        rest.eat(" Uhr");
        let name = |rest: &mut Rest<'t>| {
            rest.take(char::is_whitespace);
            let is_region = rest.0.contains('/');
            rest.take(|c| c.is_ascii_alphabetic() || (is_region && !c.is_whitespace()))
        };
        let zone_name = name(rest);
        rest.take(char::is_whitespace);
        let offset = rest.attempt(Rest::offset);
        if offset.is_some() {
            // Go names the zone after its offset, and gives the offset again if the zone has no name.
            name(rest);
            rest.attempt(Rest::offset);
        }
        if let Date::Parts(year @ None, ..) = &mut date {
            clock_us?;
            rest.gap();
            *year = rest.number(4..=4);
        }
        // A word after a bare date is more likely a label than a zone.
        let is_zone = clock_us.is_some() || ["", "Z", "UTC", "GMT"].contains(&zone_name);
        (rest.0.is_empty() && is_zone).then_some(Self { date, clock_us: clock_us.unwrap_or(0), offset, zone_name })
    }
}

/// A quick test that nearly all other text fails.
fn may_be_time(text: &[u8]) -> Option<&str> {
    let has_digits = || text.iter().fold(0u8, |count, byte| count.wrapping_add(byte.is_ascii_digit().into())) >= 3;
    ((7..=LONGEST_BYTES).contains(&text.len()) && has_digits()).then(|| str::from_utf8(text).ok())?
}

/// `zone` is for text that names none, and settles a name with several meanings.
pub(super) fn parse(text: &[u8], zone: &TimeZone, order: DateOrder) -> Result<Instants, TimeFault> {
    let text = may_be_time(text).ok_or(TimeFault::Unknown)?;
    if let Some(instants) =
        text.starts_with(|c: char| !c.is_alphabetic()).then(|| iso::parse(text.as_bytes(), zone)).flatten()
    {
        return Ok(instants);
    }
    let Written { date, clock_us, offset, zone_name } = Written::read(text).ok_or(TimeFault::Unknown)?;
    let (year, month, day) = match (date, order) {
        (Date::Parts(year, month, day), _) => (year, month, day),
        (Date::Either(year, [day, month]), DateOrder::DayFirst) => (Some(year), month, day),
        (Date::Either(year, [month, day]), DateOrder::MonthFirst) => (Some(year), month, day),
        (Date::Either(..), DateOrder::Unknown) => return Err(TimeFault::DayOrMonth),
    };
    let in_year = |year: i16| {
        let midnight = civil::DateTime::from(civil::Date::new(year, month, day).map_err(|_| TimeFault::Unknown)?);
        let local = midnight.checked_add(SignedDuration::from_micros(clock_us)).unwrap_or(civil::DateTime::MAX);
        let own = match offset {
            Some(offset) => TimeZone::fixed(offset),
            None if zone_name.is_empty() => return instants(local, zone).ok_or(TimeFault::Range),
            None if zone_name.contains('/') => TimeZone::get(zone_name).map_err(|_| TimeFault::Unknown)?,
            None => {
                let is_rfc_2822 = jiff::fmt::rfc2822::parse(text).is_ok();
                TimeZone::fixed(named_offset(zone_name, local, zone, is_rfc_2822)?)
            }
        };
        instants(local, &own).ok_or(TimeFault::Range)
    };
    year.map_or_else(|| nearest_past(in_year), in_year)
}

/// The instant that text spells, if that needs nothing else to be known.
pub fn text_us(text: &[u8], zone: &TimeZone) -> Option<i64> {
    iso::parse_zulu(text).or_else(|| Some(parse(text.trim_ascii(), zone, DateOrder::Unknown).ok()?.earlier_us))
}

/// A time of day, or a timetable's time past midnight, as microseconds since midnight.
pub fn clock_us(text: &[u8]) -> Option<i64> {
    let text = Some(text.trim_ascii()).filter(|text| text.iter().take(4).any(|&byte| byte == b':'))?;
    let mut rest = Rest(str::from_utf8(text).ok()?);
    rest.clock_us().filter(|_| rest.0.is_empty())
}

/// What a date such as `31/01/2026` shows of the order of its day and month. `None` for any other text.
pub fn date_order(text: &[u8]) -> Option<DateOrder> {
    match Written::read(may_be_time(text.trim_ascii())?)?.date {
        Date::Either(_, [13..=31, 1..=12]) => Some(DateOrder::DayFirst),
        Date::Either(_, [1..=12, 13..=31]) => Some(DateOrder::MonthFirst),
        Date::Either(..) => Some(DateOrder::Unknown),
        Date::Parts(..) => None,
    }
}
