//! Why a value gives no time, and what to tell the user about it.

use crate::document::Value;
use crate::message::{Message, Setting, message};

/// Why a value gives no time.
#[derive(Debug, Clone, PartialEq)]
pub enum TimeFault {
    Unknown,
    Several(usize),
    Object,
    NoNumber,
    Range,
    /// With the library's reason.
    Pattern(String),
    /// With the pattern that it fits.
    Stamp(&'static str),
    DayOrMonth,
    ZoneName {
        name: String,
        is_known: bool,
    },
}

impl TimeFault {
    /// Whether the value is a time all right, but could be either of two.
    pub fn is_ambiguity(&self) -> bool {
        matches!(self, Self::Stamp(_) | Self::DayOrMonth | Self::ZoneName { is_known: true, .. })
    }

    /// `with_format` says how to give a format where this value is read.
    pub fn explain(&self, value: Value, with_format: &dyn Fn(&str) -> Message) -> Message {
        let text = value.excerpt();
        match self {
            Self::Unknown => message!(
                "{text} is not a time that docjoin can read unaided; describe it, as in ",
                with_format("%d/%m/%Y %H:%M")
            ),
            Self::Several(count) => message!("there are {count} times; pick one with an index, such as [0]"),
            Self::Object => "it is an object, not a time; name the field inside it".into(),
            Self::NoNumber => message!("{text} is not a number, which its format says it is"),
            Self::Range => "it lies outside the years 0000 to 9999".into(),
            Self::Pattern(why) => message!("{text} does not fit its format: {why}"),
            Self::Stamp(pattern) => {
                let unit = if pattern.ends_with("%S") || *pattern == "%Y%m%d%H%M" { "ms" } else { "s" };
                let formats = Message::either([*pattern, unit].map(with_format));
                message!("{text} could be a date or an epoch; say which with ", formats)
            }
            Self::DayOrMonth => {
                let formats = either_pattern(&value.to_text().unwrap_or_default()).map(|it| with_format(&it));
                message!("{text} could start with the day or the month; say which with ", Message::either(formats))
            }
            Self::ZoneName { name, is_known } => {
                let fault = if *is_known { "has several meanings" } else { "is not known" };
                let example = Setting::Timezone.with(example_zone(name));
                message!("the zone {name} in {text} {fault}; give the zone that uses it, as in ", example)
            }
        }
    }
}

/// The two patterns that text such as `03/04/2026 14:00` may be in.
fn either_pattern(text: &str) -> [String; 2] {
    let (date, clock) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let mark = if date.contains('/') { '/' } else { '-' };
    let year = if date.rsplit(mark).next().is_some_and(|year| year.len() == 2) { "%y" } else { "%Y" };
    let clock = match (clock.matches(':').count(), clock.ends_with(['m', 'M'])) {
        (0, _) => "",
        (1, false) => " %H:%M",
        (1, true) => " %I:%M %p",
        (_, false) => " %H:%M:%S",
        (_, true) => " %I:%M:%S %p",
    };
    [format!("%d{mark}%m{mark}{year}{clock}"), format!("%m{mark}%d{mark}{year}{clock}")]
}

/// For each name with several meanings, the zone of most of those who use it.
const LIKELIEST_ZONES: [(&str, &str); 8] = [
    ("AMT", "America/Manaus"),
    ("AST", "America/Halifax"),
    ("BST", "Europe/London"),
    ("CDT", "America/Chicago"),
    ("CST", "America/Chicago"),
    ("GST", "Asia/Dubai"),
    ("IST", "Asia/Kolkata"),
    ("SST", "Asia/Singapore"),
];

/// A zone to suggest for a short name.
fn example_zone(name: &str) -> &'static str {
    LIKELIEST_ZONES.iter().find(|entry| entry.0.eq_ignore_ascii_case(name)).map_or("Area/City", |entry| entry.1)
}
