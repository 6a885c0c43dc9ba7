//! The order of values: numbers as numbers, times as instants, clocks as clocks, and only other text by its letters.

use super::equality::bool_text;
use super::number::{self, Number};
use super::time::{self, BareNumbers, Notation, TimeReader};
use super::{Datum, Kind, Sense, Value};
use jiff::tz::TimeZone;
use std::cmp::Ordering;

/// What a value is ordered as. Classes sort in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Number,
    Time(i64),
    Clock(i64),
    Text,
    Other,
    Null,
}

impl Class {
    /// `zone` is for text that names none.
    pub fn of(value: Value, zone: &TimeZone) -> Self {
        let plain = value.plain();
        let value = plain.value();
        match value.kind {
            Kind::Missing | Kind::Null => Self::Null,
            Kind::Time => Self::Time(value.int()),
            _ if Number::of(value).is_some() => Self::Number,
            Kind::Double => Self::Null,
            Kind::Bool => Self::Text,
            Kind::Text => {
                let time = || time::text_us(value.data, zone).map(Self::Time);
                time::clock_us(value.data).map(Self::Clock).or_else(time).unwrap_or(Self::Text)
            }
            Kind::Object => time::instant_us(value, zone).map_or(Self::Other, Self::Time),
            _ => Self::Other,
        }
    }

    /// Whether it is a number, a time or a clock.
    pub fn is_quantity(self) -> bool {
        self < Self::Text
    }
}

/// Which values come first whichever way a sort goes, and so win a `MIN` or a `MAX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Quantity,
    /// Beside numbers or times, text is a mark for a missing one.
    Text,
    Unreadable,
    Null,
}

/// The start of a value's place in a sort, as one number. It settles most comparisons with no look at the values.
///
/// From the top, it has the precedence, the class, 14 bytes of the value, and whether those are not all of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Abbreviation([u64; 2]);

impl Abbreviation {
    const BYTES: usize = 14;
    const PRECEDENCE_SHIFT: u32 = 120;
    /// Added to a precedence, so that missing values can be put before all others.
    const FRONT: u8 = 2;

    fn new(precedence: u8, body: u128, is_whole: bool) -> Self {
        let all = u128::from(precedence) << Self::PRECEDENCE_SHIFT | body << 1 | u128::from(!is_whole);
        Self([(all >> 64) as u64, all as u64])
    }

    pub fn of_int(int: i64) -> Self {
        Self::new(Self::FRONT, u128::from(int as u64 ^ 1 << 63), true)
    }

    /// Where these differ, they are in the order of their values.
    #[inline(always)]
    pub fn key(self) -> u128 {
        (u128::from(self.0[0]) << 64 | u128::from(self.0[1])) >> 1
    }

    /// Two values with the same key are equal if this is true of both.
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.0[1] & 1 == 0
    }

    /// `None` where only the values can tell.
    #[inline(always)]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        Some(self.key().cmp(&other.key())).filter(|order| order.is_ne() || (self.is_whole() && other.is_whole()))
    }

    fn has(self, precedence: Precedence) -> bool {
        self.0[0] >> (Self::PRECEDENCE_SHIFT - 64) == u64::from(precedence as u8 + Self::FRONT)
    }

    pub fn is_quantity(self) -> bool {
        self.has(Precedence::Quantity)
    }

    pub fn is_missing(self) -> bool {
        !self.is_quantity() && !self.has(Precedence::Text)
    }
}

/// A value made ready to be compared many times.
#[derive(Debug, Clone)]
pub struct Rank<'a> {
    precedence: Precedence,
    class: Class,
    value: Value<'a>,
}

impl<'a> Rank<'a> {
    #[inline]
    pub fn of(value: Value<'a>, zone: &TimeZone) -> Self {
        if matches!(value.kind, Kind::Number | Kind::Int32 | Kind::Int64) {
            return Self { precedence: Precedence::Quantity, class: Class::Number, value };
        }
        let (precedence, class) = match value.sense() {
            Some(Sense::Unreadable | Sense::Ambiguous) => (Precedence::Unreadable, Class::Text),
            Some(Sense::Text) => (Precedence::Text, Class::Text),
            Some(Sense::Label) => (Precedence::Text, Number::of(value).map_or(Class::Text, |_| Class::Number)),
            _ => match Class::of(value, zone) {
                Class::Null => (Precedence::Null, Class::Null),
                class => (if class.is_quantity() { Precedence::Quantity } else { Precedence::Text }, class),
            },
        };
        Self { precedence, class, value }
    }

    /// Whether it is null, or as good as null.
    pub fn is_missing(&self) -> bool {
        self.precedence >= Precedence::Unreadable
    }

    /// An order of all values. Numbers and times come first, then text, and last what is missing.
    #[inline]
    pub fn sort(&self, other: &Self, descends: bool) -> Ordering {
        self.precedence.cmp(&other.precedence).then_with(|| {
            let order = self.class.cmp(&other.class).then_with(|| self.within_class(other));
            if descends { order.reverse() } else { order }
        })
    }

    /// Its class, if it is a number, a time or a clock.
    pub fn quantity(&self) -> Option<Class> {
        (self.precedence == Precedence::Quantity).then_some(self.class)
    }

    /// Its place in the order of [`Self::sort`].
    #[inline]
    pub fn abbreviate(&self, descends: bool, nulls_first: bool) -> Abbreviation {
        let (value, of_int) = (self.value, |int: i64| u128::from(int as u64 ^ 1 << 63));
        let (class, start, is_whole): (u128, _, _) = match self.class {
            Class::Number => {
                let number = Number::of(value).unwrap_or(Number::Int(0));
                let bits = (number.to_f64() + 0.0).to_bits();
                // Decimals of up to 15 digits have a double each.
                let is_whole = match number {
                    Number::Int(int) => int.unsigned_abs() < 1 << 53,
                    Number::Float(float) => {
                        value.kind == Kind::Double
                            || (value.kind == Kind::Number && value.data.len() <= 15 && float.is_normal())
                    }
                };
                (0, u128::from(if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }), is_whole)
            }
            Class::Time(time_us) => (1, of_int(time_us), value.kind == Kind::Time),
            Class::Clock(clock_us) => (2, of_int(clock_us), true),
            Class::Text | Class::Other => {
                let (plain, mut start) = (value.spelling().plain(), [0; 16]);
                let letters = bool_text(plain.value()).data;
                let length = letters.len().min(Abbreviation::BYTES);
                start[16 - Abbreviation::BYTES..][..length].copy_from_slice(&letters[..length]);
                let is_whole = length == letters.len() && letters.last() != Some(&0);
                (if self.class == Class::Text { 3 } else { 4 }, u128::from_be_bytes(start), is_whole)
            }
            Class::Null => (5, 0, true),
        };
        let (body, all_bits) = (class << (8 * Abbreviation::BYTES) | start, (8 << (8 * Abbreviation::BYTES)) - 1);
        let precedence = match self.precedence as u8 {
            missing if nulls_first && self.is_missing() => missing - Precedence::Unreadable as u8,
            precedence => precedence + Abbreviation::FRONT,
        };
        Abbreviation::new(precedence, if descends { body ^ all_bits } else { body }, is_whole)
    }

    fn within_class(&self, other: &Self) -> Ordering {
        let (a, b) = (self.value, other.value);
        match self.class {
            _ if a == b => Ordering::Equal,
            Class::Number => number::compare(a, b).unwrap_or(Ordering::Equal),
            Class::Time(_) => time::finer_digits(a).cmp(&time::finer_digits(b)),
            Class::Text | Class::Other => letters(a, b),
            Class::Clock(_) | Class::Null => Ordering::Equal,
        }
    }
}

fn letters(a: Value, b: Value) -> Ordering {
    let (a, b) = (a.spelling().plain(), b.spelling().plain());
    bool_text(a.value()).data.cmp(bool_text(b.value()).data)
}

/// The order that `<` sees, or `None` where two scalars have none. `zone` is for text that names none.
#[inline]
pub fn order(a: Value, b: Value, zone: &TimeZone) -> Option<Ordering> {
    let is_bare = |value: Value| value.kind != Kind::Tagged;
    (is_bare(a) && is_bare(b)).then(|| number::compare(a, b)).flatten().or_else(|| order_of_any(a, b, zone))
}

fn order_of_any(a: Value, b: Value, zone: &TimeZone) -> Option<Ordering> {
    let senses = [a.sense(), b.sense()];
    let are_text = || [a, b].iter().all(|it| matches!(it.spelling().plain().value().kind, Kind::Text | Kind::Bool));
    if senses.contains(&Some(Sense::Text)) {
        // Beside a real number or time, even declared text is read for what it spells.
        return if are_text() { Some(letters(a, b)) } else { order(without_text(a), without_text(b), zone) };
    }
    let (x, y) = (Rank::of(a, zone), Rank::of(b, zone));
    match (x.class, y.class) {
        _ if x.is_missing() || y.is_missing() => None,
        (Class::Time(time_us), Class::Number) => time_against_number(a, time_us, b, zone),
        (Class::Number, Class::Time(time_us)) => time_against_number(b, time_us, a, zone).map(Ordering::reverse),
        (Class::Number, Class::Number)
        | (Class::Time(_), Class::Time(_))
        | (Class::Clock(_), Class::Clock(_))
        | (Class::Text, Class::Text) => Some(x.class.cmp(&y.class).then_with(|| x.within_class(&y))),
        _ => (senses.contains(&Some(Sense::Label)) && are_text()).then(|| letters(a, b)),
    }
}

fn without_text(value: Value) -> Value {
    if value.sense() == Some(Sense::Text) { value.spelling() } else { value }
}

/// The number is an epoch, a quoted year, or in the time's own unit if that is one that its size would not tell.
fn time_against_number(time: Value, time_us: i64, number: Value, zone: &TimeZone) -> Option<Ordering> {
    let as_epoch = |value: Value| {
        let notation = Notation { numbers: BareNumbers::Epochs, ..Notation::default() };
        Some(TimeReader::default().read(value, notation).ok()??.earlier_us)
    };
    match Number::of(time) {
        Some(_) if as_epoch(time.spelling()) != Some(time_us) => number::compare(time, number),
        Some(_) => Some(
            time_us.cmp(&as_epoch(number)?).then_with(|| time::finer_digits(time).cmp(&time::finer_digits(number))),
        ),
        None => {
            let is_year = number.kind == Kind::Text && matches!(Number::of(number), Some(Number::Int(1900..2200)));
            let start = is_year.then(|| Datum::text(format!("{}-01", number.as_str().trim())));
            Some(time_us.cmp(&time::instant_us(start.as_ref().map_or(number, Datum::value), zone)?))
        }
    }
}
