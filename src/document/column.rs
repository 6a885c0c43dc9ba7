//! Decides how the values at one path are read, from what the job needs of them and what the input's first documents
//! show.

use super::number::Number;
use super::order::Class;
use super::separators::{DecimalMark, Marks, ShownMarks};
use super::time::{self, BareNumbers, DateOrder, Notation, TimeFault, TimeFormat, TimeReader};
use super::{Datum, Kind, Sense, Value, exact};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// What a job needs a value to be. Where it needs several of these, the one listed last counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Need {
    /// A function reads it as a time, in a format or zone of its own.
    Spelling,
    /// It is a key beside a time, and so a time if it spells one.
    TimeKey,
    /// It is sorted or compared, as whatever it is.
    Order,
    /// A number, a time or a clock.
    Quantity,
    Place,
    Time,
    Number,
    Decimal {
        precision: u8,
        scale: u8,
    },
}

/// A column of numbers has only a few marks for those that are missing, such as `MM` and `---`.
const MAX_MARKS: usize = 3;
/// These are taken for marks even in a column that shows no number.
const USUAL_MARKS: [&str; 10] = ["MM", "NA", "N/A", "n/a", "NaN", "NULL", "null", "-", "--", "---"];
/// A spreadsheet's serial dates from 1927 to 2173. Smaller numbers are more likely durations.
const SERIAL_DATES: std::ops::Range<f64> = 10_000.0..100_000.0;

/// What a column's first values show.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    quantities: u32,
    texts: u32,
    /// The hashes of the first few different texts, which may be marks for a missing value.
    marks: Vec<u64>,
    /// The first number of a calendar stamp's length, and how many such numbers look like it and do not.
    first_number: Option<i64>,
    stamps: u32,
    epochs: u32,
    /// What the dates such as `03/04/2026` have shown, if there are any.
    dates: Option<DateOrder>,
    has_time: bool,
    /// For text that a function has cut out: what its numbers have shown, and whether one is such as `1,250`.
    separators: ShownMarks,
    needs_separators: bool,
}

impl Evidence {
    /// Notes how a value spells a time, if it is one.
    pub fn observe_notation(&mut self, value: Value) {
        match Number::of(value) {
            // All nines is a mark for a missing one.
            Some(Number::Int(number @ 10_000_000..)) if !(number as u64 + 1).is_multiple_of(10_000_000) => {
                self.first_number.get_or_insert(number);
                *(if time::calendar_stamp(number).is_some() { &mut self.stamps } else { &mut self.epochs }) += 1;
            }
            Some(_) => {}
            None if self.dates.is_none_or(|order| order == DateOrder::Unknown) => {
                self.dates = time::date_order(value.plain().value().data).or(self.dates)
            }
            None => {}
        }
        self.has_time |= !value.is_null() && !is_mark(value);
    }

    /// Notes how text spells a number, if it is one.
    pub fn observe_separators(&mut self, value: Value) {
        let marks = Marks::of(value.plain().value().data);
        self.separators.add(marks);
        self.needs_separators |= marks == Marks::Differ;
    }

    pub fn shows_separators(&self) -> bool {
        !self.separators.is_empty()
    }

    /// Whether the values so far could be read in two ways, which later ones may choose between.
    pub fn is_in_doubt(&self, need: Need) -> bool {
        let has_stamps = matches!(self.notation().numbers, BareNumbers::Stamps(_));
        has_stamps
            || self.dates == Some(DateOrder::Unknown)
            || (need == Need::Order && self.texts > 0)
            || (self.needs_separators && !self.shows_separators())
    }

    /// Whether later values cannot change what has been concluded.
    pub fn is_settled(&self, need: Need) -> bool {
        match need {
            Need::Order => false,
            Need::TimeKey | Need::Quantity | Need::Time => self.has_time && !self.is_in_doubt(need),
            Need::Spelling | Need::Place | Need::Number | Need::Decimal { .. } => true,
        }
    }

    /// Notes whether a value is text, or a number or time.
    pub fn observe_class(&mut self, value: Value) {
        let plain = value.plain();
        match Class::of(value, &time::UTC) {
            Class::Other | Class::Null => {}
            Class::Text if is_censored(value) => {}
            Class::Text if time::date_order(plain.value().data).is_none() => {
                let hash = xxh3_64(plain.value().data);
                self.texts += 1;
                self.marks.extend((self.marks.len() <= MAX_MARKS && !self.marks.contains(&hash)).then_some(hash));
            }
            _ => self.quantities += 1,
        }
    }

    pub fn notation(&self) -> Notation {
        // About one epoch in a hundred looks like a stamp, and hardly any stamp does not.
        let stamp =
            self.first_number.map(|first| time::calendar_stamp(first).filter(|_| self.stamps >= 4 * self.epochs));
        let numbers =
            stamp.map_or(BareNumbers::Unknown, |stamp| stamp.map_or(BareNumbers::Epochs, BareNumbers::Stamps));
        Notation { numbers, dates: self.dates.unwrap_or_default() }
    }

    pub fn convention(&self) -> Convention {
        let has_few_marks = self.marks.len() <= MAX_MARKS;
        let is_usual = |hash: &u64| USUAL_MARKS.iter().any(|mark| xxh3_64(mark.as_bytes()) == *hash);
        let content = match self.quantities {
            1.. if has_few_marks || self.quantities >= 10 * self.texts => Content::Quantities,
            _ if !has_few_marks && self.texts > self.quantities => Content::Text,
            0 if self.texts > 0 && self.marks.iter().all(is_usual) => Content::Marks,
            _ => Content::Unknown,
        };
        Convention { content, notation: self.notation(), decimal: self.separators.only() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
enum Content {
    #[default]
    Unknown,
    Quantities,
    /// Nothing but [`USUAL_MARKS`].
    Marks,
    Text,
}

/// How a column's values are read, as concluded from its [`Evidence`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Convention {
    content: Content,
    pub notation: Notation,
    decimal: Option<DecimalMark>,
}

impl Convention {
    /// Whether text that is no number or time stands for a missing one.
    fn is_missing(self, value: Value) -> bool {
        match self.content {
            Content::Quantities => is_mark(value) || is_censored(value),
            Content::Marks => USUAL_MARKS.iter().any(|mark| mark.as_bytes() == value.plain().value().data),
            Content::Unknown | Content::Text => false,
        }
    }
}

/// What is wrong with a value.
#[derive(Debug, Clone, PartialEq)]
pub enum Defect {
    /// It is not what is needed, and so counts as null.
    Unreadable,
    /// It could be either of two numbers.
    Separator,
    /// It could be either of two times.
    Time(TimeFault),
}

#[derive(Debug, Clone, Serialize)]
pub struct Column {
    /// Its path, as messages and `--stats` give it.
    pub name: String,
    pub need: Need,
    /// Whether it is the input's `--time`, `--from` or `--until`.
    pub is_time: bool,
    #[serde(skip)]
    pub times: TimeReader,
    /// Whether a function cuts it out of a path's text, as `1.250` out of `1.250 €`. No scan has read its separators.
    pub is_cut_out: bool,
    /// The input's `--decimal`.
    pub decimal: Option<DecimalMark>,
}

/// Whether it is text with no digit, as marks for a missing value are.
pub fn is_mark(value: Value) -> bool {
    let plain = value.plain();
    plain.value().kind == Kind::Text && !plain.value().data.iter().any(u8::is_ascii_digit)
}

/// Whether it is a bound in place of a measurement, as a laboratory's `<0.5` is.
fn is_censored(value: Value) -> bool {
    matches!(value.plain().value().data, [b'<' | b'>', rest @ ..] if Marks::of(rest) != Marks::Neither)
}

impl Column {
    /// Whether [`Self::read`] leaves every bare number as it is.
    pub fn passes_numbers(&self, convention: Convention) -> bool {
        let is_label = self.need == Need::Order && convention.content == Content::Text;
        !self.is_time && !self.is_cut_out && !is_label && !matches!(self.need, Need::Time | Need::Decimal { .. })
    }

    /// Whether [`Self::read`] gives text that [`time::ZuluReader`] reads that time as its sense.
    pub fn reads_zulu(&self, convention: Convention) -> bool {
        let is_wanted = match self.need {
            Need::Spelling | Need::Place => false,
            Need::Number | Need::Decimal { .. } => self.is_time,
            Need::Order => self.is_time || convention.content != Content::Text,
            Need::TimeKey | Need::Quantity | Need::Time => true,
        };
        is_wanted && !self.is_cut_out && self.times.format == TimeFormat::Any
    }

    /// A scalar with its sense, or `None` if it is right as it is. `near_us` is its document's time.
    pub fn read(&self, value: Value, convention: Convention, near_us: i64) -> Result<Option<Datum<'static>>, Defect> {
        if value.kind == Kind::Text
            && self.reads_zulu(convention)
            && let Some(time_us) = time::ZuluReader::default().read(value.data)
        {
            return Ok(Some(Sense::Time(time_us).given_to(value)));
        }
        let number = if self.is_cut_out { self.separated_number(value, convention)? } else { None };
        let read = self.read_scanned(number.as_ref().map_or(value, Datum::value), convention, near_us)?;
        Ok(read.or(number))
    }

    fn separated_number(&self, value: Value, convention: Convention) -> Result<Option<Datum<'static>>, Defect> {
        let text = if value.kind == Kind::Text { value.data } else { return Ok(None) };
        let mark = match (self.decimal, Marks::of(text)) {
            (Some(mark), _) => Some(mark),
            (None, Marks::Differ) if text.contains(&b',') => Some(convention.decimal.ok_or(Defect::Separator)?),
            (None, Marks::Differ) => convention.decimal,
            (None, marks) => marks.likeliest(),
        };
        Ok(mark.and_then(|mark| mark.read(text)))
    }

    fn read_scanned(
        &self,
        value: Value,
        convention: Convention,
        near_us: i64,
    ) -> Result<Option<Datum<'static>>, Defect> {
        if value.sense() == Some(Sense::Ambiguous) && !matches!(self.need, Need::Spelling | Need::TimeKey | Need::Place)
        {
            return Err(Defect::Separator);
        }
        let plain = value.plain();
        let Value { kind, data } = plain.value();
        if plain.value().is_null() || kind == Kind::Time {
            return Ok(None);
        }
        if kind == Kind::Text && data.trim_ascii().is_empty() {
            // An empty value is plainly missing, so it is not reported.
            let is_missing = self.need > Need::Order || convention.content == Content::Quantities;
            return Ok(is_missing.then(|| Sense::Unreadable.given_to(value)));
        }
        let is_number = Number::of(value).is_some();
        match self.need {
            Need::Spelling | Need::Place => return Ok(None),
            _ if self.is_time => {}
            Need::Decimal { precision, scale } => {
                return exact::cast(value, precision.into(), scale.into()).map(|_| None).ok_or(Defect::Unreadable);
            }
            Need::Number => return if is_number || kind == Kind::Bool { Ok(None) } else { Err(Defect::Unreadable) },
            Need::Order if convention.content == Content::Text => {
                let is_label = value.sense().is_none() && Class::of(value, &self.times.zone).is_quantity();
                return Ok(is_label.then(|| Sense::Label.given_to(value)));
            }
            Need::TimeKey | Need::Time if is_number && let Some(instants) = self.number_in_own_format(value) => {
                return Ok(Some(Sense::Time(instants.nearest_us(near_us)).given_to(value)));
            }
            Need::TimeKey | Need::Order | Need::Quantity if is_number || time::clock_us(data).is_some() => {
                return Ok(None);
            }
            Need::TimeKey | Need::Order | Need::Quantity | Need::Time => {}
        }
        match self.time(value, is_number, convention.notation) {
            // A number is read as a time only in the input's own time column.
            Ok(_) if is_number && !self.is_time => Ok(None),
            Ok(instants) => Ok(instants.map(|instants| Sense::Time(instants.nearest_us(near_us)).given_to(value))),
            Err(_) if self.need == Need::TimeKey => Ok(None),
            Err(fault) if fault.is_ambiguity() => Err(Defect::Time(fault)),
            Err(_) if self.need == Need::Order && !self.is_time && !convention.is_missing(value) => Ok(None),
            Err(_) => Err(Defect::Unreadable),
        }
    }

    /// A serial date or a calendar stamp, in an input whose own time is one.
    fn number_in_own_format(&self, value: Value) -> Option<time::Instants> {
        let may_fit = match self.times.format {
            TimeFormat::Excel => SERIAL_DATES.contains(&Number::of(value)?.to_f64()),
            TimeFormat::Pattern(_) => true,
            TimeFormat::Any | TimeFormat::Epoch(_) => false,
        };
        may_fit.then(|| self.times.read(value, Notation::default()).ok()?)?
    }

    /// An input's other times are tried in its pattern first, since one file seldom has two.
    fn time(&self, value: Value, is_number: bool, notation: Notation) -> Result<Option<time::Instants>, TimeFault> {
        let unaided = || TimeReader::unaided(&self.times.zone).read(value, notation);
        match self.times.format {
            _ if self.is_time => self.times.read(value, notation),
            TimeFormat::Pattern(_) if !is_number && !is_mark(value) => {
                self.times.read(value, notation).or_else(|_| unaided())
            }
            _ => unaided(),
        }
    }

    /// What the column's values should have been, for a message about one that is not.
    pub fn expectation(&self) -> String {
        match self.need {
            Need::Place => "a place".into(),
            Need::Decimal { precision, scale } => format!("a DECIMAL({precision}, {scale})"),
            _ if self.is_time => "a time".into(),
            Need::Spelling => "a time in that format".into(),
            Need::Time | Need::TimeKey => "a time".into(),
            Need::Number => "a number".into(),
            Need::Order | Need::Quantity => "a number or a time".into(),
        }
    }
}
