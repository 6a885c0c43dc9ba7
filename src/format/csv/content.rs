//! What a cell looks like: the evidence for telling rows of data from the other rows of a file.
//!
//! These tests are loose on purpose. They accept any locale's spelling, and never decide what a value means.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Content {
    Words,
    Number,
    /// A date, a clock time or both.
    Time,
    /// Nothing, or a mark for a missing value.
    Missing,
}

const MISSING: &str = "na n/a n.a. nan null none nil nd n.d. n/d missing unknown inf -inf #n/a #na \\n k.a. tbd";
const CALENDAR: &str = "january february march april may june july august september october november december \
    monday tuesday wednesday thursday friday saturday sunday";
/// With the words by which loggers and exports describe a column's processing or type.
const UNITS: &str = "m mm cm km um nm in ft mi nmi meter metre millimeter inch inches feet foot mile \
    s ms us ns sec second min mn minute h hr hour d dy day mo month yr year utc gmt lst local iso yyyy yy dd hh ss \
    g mg ug kg t lb oz gram ton tonne l ml gal liter litre mol mmol umol ppm ppb ppt psu ntu ph cfs \
    c f k deg degc degf degk degt degree celsius fahrenheit kelvin rad north east true \
    pa hpa kpa mpa bar mbar dbar mb psi inhg mmhg atm n nm kn kt kts knot mph kph kmh rpm hz khz mhz db dbm \
    v mv kv volt a ma amp w kw mw watt wh kwh mwh j kj mj kcal ohm lux lx percent pct ratio fraction count bpm \
    b kb gb byte usd eur gbp chf unit unitless dimensionless ts rn smp avg max tot std wvc \
    string text int integer float double number numeric decimal bool boolean date time datetime timestamp";
const COLUMN_NAMES: &str = "id key name title label code type kind category class group status state value text \
    description comment note date time timestamp year month day country region city address street zip station site \
    location place lat lon latitude longitude user username email phone url source target from to item product sku \
    customer number no count total amount price index record field col column tag first last sex gender age language \
    colour color word sample variable parameter series indicator zone area shape geometry wkt";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

impl Content {
    pub fn of(text: &str) -> Self {
        let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
        match text {
            _ if has_digit && is_time(text) => Self::Time,
            _ if has_digit && is_number(text) => Self::Number,
            // In small letters these are units.
            "M" | "MM" => Self::Missing,
            _ if text.chars().all(|mark| "-–—.?*/_ ".contains(mark)) => Self::Missing,
            _ if !has_digit && is_among(MISSING, text) => Self::Missing,
            _ => Self::Words,
        }
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Time)
    }
}

pub(super) fn has_value(cells: &[impl AsRef<str>]) -> bool {
    cells.iter().any(|cell| Content::of(cell.as_ref()).is_value())
}

fn is_number(text: &str) -> bool {
    let bare = text.trim_matches(|mark| "+-−()%$€£¥ \u{a0}".contains(mark));
    let (mantissa, exponent) = bare.split_once(['e', 'E']).unwrap_or((bare, "0"));
    let mut groups = mantissa.split([' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let is_group = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte));
    starts_with_digit(mantissa.trim_start_matches(['.', ',']))
        && exponent.parse::<i16>().is_ok()
        && groups.next().is_some_and(is_group)
        && groups.all(|group| is_group(group) && group.find(['.', ',']).unwrap_or(group.len()) == 3)
}

fn is_time(text: &str) -> bool {
    let is_calendar = |word: &str| {
        word.len() >= 3
            && CALENDAR.split(' ').any(|name| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word)))
    };
    let count = |mark: char| text.matches(mark).count();
    let is_zone = |word: &str| count(':') > 0 && word.len() <= 4 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_known = |word: &str| is_calendar(word) || is_zone(word) || is_among("t z w am pm", word);
    let has_form = match starts_with_digit(text) {
        true => {
            let is_month = text.len() == 7 && text.find(['-', '/']) == Some(4);
            let is_dotted = count('.') == 2 && text.rsplit('.').next().is_some_and(|year| matches!(year.len(), 2 | 4));
            let is_date = is_month || is_dotted || count('-') >= 2 || count('/') == 2;
            is_date || count(':') > 0 || words(text).any(is_calendar)
        }
        false => text.split_once([' ', ',', '-']).is_some_and(|(first, _)| is_calendar(first)),
    };
    has_form && !text.contains([';', '\t', '|']) && words(text).all(is_known)
}

/// Such as `degC`, `m s-1`, `[anything]`, `%` or `degrees_north`.
pub(super) fn is_unit(text: &str) -> bool {
    let is_known = |word: &str| {
        let word = word.trim_start_matches(['µ', 'μ', 'º']);
        is_among(UNITS, word) || (word.len() > 3 && word.strip_suffix('s').is_some_and(|one| is_among(UNITS, one)))
    };
    let is_bracketed = matches!(text.as_bytes(), [b'[', .., b']'] | [b'(', .., b')']);
    let is_quantity = starts_with_digit(text) && !text.starts_with("1/");
    let has_sign = text.contains(['%', '°', '‰', '$', '€', '£']);
    let is_spelt = (has_sign || words(text).next().is_some()) && words(text).all(is_known);
    Content::of(text) == Content::Words && (is_bracketed || (is_spelt && !is_quantity && !is_code(text)))
}

/// Capitals and then digits, such as `S1` or `U2`.
pub(super) fn is_code(text: &str) -> bool {
    let letters = text.trim_end_matches(|it: char| it.is_ascii_digit());
    (1..text.len()).contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Whether it has a word that columns are often called by.
pub(super) fn is_column_name(text: &str) -> bool {
    words(text).any(|word| is_among(COLUMN_NAMES, word))
}

pub(super) fn names_time(text: &str) -> bool {
    words(text).any(|word| is_among("time date datetime timestamp", word))
}

/// Such as `#12`, `#ff0000` or a spreadsheet's `#REF!`.
pub(super) fn is_hashed_value(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|rest| {
        let is_colour = matches!(rest.len(), 3 | 6 | 8) && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_error = is_among("n/a ref! value! div/0! name? num! null!", rest);
        starts_with_digit(rest) || is_colour || is_error
    })
}
