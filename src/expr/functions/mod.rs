//! The functions that expressions can call, a file for each subject. Returning `None` gives null.

mod buckets;
mod formatting;
mod json;
mod lambdas;
mod lists;
mod logic;
mod numbers;
mod objects;
mod places;
mod planned;
mod regexes;
mod results;
mod search;
mod spans;
mod text;
mod time_formats;
mod time_writer;
mod times;

pub use buckets::Bucketed;
pub use results::Gives;

use super::casts::int;
use super::{Expr, Scope};
use crate::document::column::Need;
use crate::document::number::Number;
use crate::document::{Datum, Kind, Value, pack};
use crate::error::bail;
use crate::failure::within_limit;
use std::borrow::Cow;
use std::ops::Range;

type Outcome = Option<Datum<'static>>;
/// Its result may be a part of an argument.
type Body = for<'v> fn(&[Value<'v>], &Scope) -> Option<Datum<'v>>;
/// It is given the text of each argument that is a constant.
type Check = fn(&[Option<&str>]) -> Result<(), String>;

pub(super) static SUBJECTS: [&[Function]; 15] = [
    buckets::FUNCTIONS,
    formatting::FUNCTIONS,
    json::FUNCTIONS,
    lambdas::FUNCTIONS,
    lists::FUNCTIONS,
    logic::FUNCTIONS,
    numbers::FUNCTIONS,
    objects::FUNCTIONS,
    places::FUNCTIONS,
    planned::FUNCTIONS,
    regexes::FUNCTIONS,
    spans::FUNCTIONS,
    text::FUNCTIONS,
    time_formats::FUNCTIONS,
    times::FUNCTIONS,
];

pub struct Function {
    /// Its name and its synonyms, set apart by spaces.
    names: &'static str,
    /// The fewest and most arguments.
    arity: [usize; 2],
    /// What its first arguments must be.
    needs: &'static [Option<Need>],
    pub gives_time: bool,
    /// Whether it gives a part of its text, which may be a number.
    pub cuts_text: bool,
    /// How many of its first arguments are places.
    pub(super) places: usize,
    /// How many of the arguments after its first are lambdas.
    lambdas: usize,
    /// Refuses a constant that would make every result null.
    check: Check,
    pub(super) body: Body,
    /// In place of the body, for a function that works out its own arguments.
    pub(super) with_lambdas: Option<fn(&[Expr], &Scope) -> Outcome>,
}

/// By name alone, so that it is the same in every run.
impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// Under this name, serde does not try to borrow it from its input.
pub type FunctionRef = &'static Function;

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }

    /// What it needs of the argument at `at`.
    pub fn need(&self, arguments: &[Expr], at: usize) -> Option<Need> {
        let size = |expr: &Expr| u8::try_from(int(expr.eval(&Scope::EMPTY).value())?).ok();
        match (self.name(), arguments) {
            ("timestamp", [_, _, ..]) => (at == 0).then_some(Need::Spelling),
            ("::decimal", [_, precision, scale]) => {
                Some(Need::Decimal { precision: size(precision)?, scale: size(scale)? })
            }
            _ => self.needs.get(at).copied().flatten(),
        }
    }

    const fn needing(self, needs: &'static [Option<Need>]) -> Self {
        Self { needs, ..self }
    }

    const fn giving_time(self) -> Self {
        Self { gives_time: true, ..self }
    }

    const fn checking(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// Its first one or two arguments are places. It is given two arguments, and then the context of each.
    pub fn takes_places(&self) -> bool {
        self.places > 0
    }

    /// Whether the argument at `at` is a lambda.
    pub(super) fn binds_at(&self, at: usize) -> bool {
        (1..=self.lambdas).contains(&at)
    }

    pub(super) fn check(&self, arguments: &[Expr]) -> Result<(), String> {
        let (name, count) = (self.name(), arguments.len());
        match self.arity {
            [fewest, most] if (fewest..=most).contains(&count) => {}
            [fewest, MANY] => bail!("{name}() takes at least {fewest} arguments, not {count}"),
            [fewest, most] if fewest == most => bail!("{name}() takes {fewest} argument(s), not {count}"),
            [fewest, most] => bail!("{name}() takes {fewest} to {most} arguments, not {count}"),
        }
        let constants = arguments.iter().map(|argument| match argument {
            Expr::Literal(text) if !text.value().is_null() => Some(text.value().spelling().as_str()),
            _ => None,
        });
        // No check looks further, so none needs to count.
        (self.check)(&constants.chain([None; 5]).collect::<Vec<_>>())
    }
}

const MANY: usize = usize::MAX;

const fn function(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    let (gives_time, cuts_text, check) = (false, false, |_: &[Option<&str>]| Ok(()));
    Function { names, arity, needs: &[], gives_time, cuts_text, places: 0, lambdas: 0, check, body, with_lambdas: None }
}

const fn cutting(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { cuts_text: true, ..function(names, arity, body) }
}

const fn of_numbers(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { needs: &[Some(Need::Number); 2], ..function(names, arity, body) }
}

const fn of_time(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { needs: &[Some(Need::Time)], ..function(names, arity, body) }
}

fn text(text: impl Into<String>) -> Outcome {
    let text = text.into();
    within_limit(text.len()).map(|_| Datum::text(text))
}

/// [`Value::to_text`], but it does not check again that text is UTF-8.
#[inline(always)]
fn text_bytes<'a>(value: &Value<'a>) -> Option<Cow<'a, [u8]>> {
    if value.kind == Kind::Text { Some(value.data.into()) } else { Some(value.to_text()?.as_bytes().to_vec().into()) }
}

/// A range of [`text_bytes`], which is copied only if they were.
#[inline(always)]
fn text_part(whole: Cow<'_, [u8]>, range: Range<usize>) -> Option<Datum<'_>> {
    Some(match whole {
        Cow::Borrowed(whole) => Value::new(Kind::Text, whole.get(range)?).into(),
        Cow::Owned(whole) => Datum::owned(Kind::Text, whole.get(range)?.into()),
    })
}

fn truth(truth: bool) -> Outcome {
    Some(Value::bool(truth).into())
}

fn float(float: f64) -> Outcome {
    Some(Number::Float(float).datum())
}

fn count(count: usize) -> Outcome {
    Some(Datum::int(count as i64))
}

fn copy(value: Value) -> Outcome {
    Some(Datum::from(value).into_owned())
}

fn double(value: Value) -> Option<f64> {
    Number::of(value).map(Number::to_f64)
}

/// An argument that may be left out, but not null.
fn optional<T>(a: &[Value], at: usize, default: T, read: impl FnOnce(Value) -> Option<T>) -> Option<T> {
    a.get(at).map_or(Some(default), |value| read(*value))
}

/// The items of a list. Any other value but null is a list of one, as a lone XML child is.
fn items(list: Value<'_>) -> Option<impl Iterator<Item = Value<'_>> + Clone> {
    (!list.is_null()).then(|| list.items())
}

fn container<'v, N: AsRef<[u8]>>(kind: Kind, members: impl IntoIterator<Item = (N, impl Into<Datum<'v>>)>) -> Outcome {
    let mut bytes = Vec::new();
    for (name, member) in members {
        let (name, member) = (name.as_ref(), member.into());
        within_limit(bytes.len() + name.len() + member.value().data.len() + 1)?;
        pack(&mut bytes, name, if member.value().is_null() { Value::NULL } else { member.value() });
    }
    Some(Datum::owned(kind, bytes))
}

fn array<'v>(items: impl IntoIterator<Item = impl Into<Datum<'v>>>) -> Outcome {
    container(Kind::Array, items.into_iter().map(|item| ("", item)))
}

/// The parts with `separator` between them.
fn joined(parts: &[impl AsRef<[u8]>], separator: &[u8]) -> Outcome {
    let length: usize = parts.iter().map(|part| part.as_ref().len() + separator.len()).sum();
    let mut all = Vec::with_capacity(within_limit(length)?);
    for (at, part) in parts.iter().enumerate() {
        all.extend_from_slice(if at > 0 { separator } else { b"" });
        all.extend_from_slice(part.as_ref());
    }
    Some(Datum::owned(Kind::Text, all))
}
