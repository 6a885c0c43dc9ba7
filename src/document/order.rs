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
