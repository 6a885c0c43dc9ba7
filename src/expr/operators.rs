//! What the operators make of values, with SQL's three-valued logic.

use super::{Op, Scope, arithmetic, lists};
use crate::document::equality::{self, Case};
use crate::document::number::{Number, bare_int};
use crate::document::order::order;
use crate::document::{Datum, Kind, Value};
use jiff::tz::TimeZone;
use std::cmp::Ordering;

impl Op {
    /// Whether its result follows from the values of all its arguments, with no look at a document.
    pub fn is_strict(self) -> bool {
        match self {
            Self::Call(function) => function.with_lambdas.is_none() && !function.takes_places(),
            Self::Equal | Self::Compare(..) | Self::Between | Self::Like(_) | Self::IsNull | Self::Arithmetic(_) => {
                true
            }
            _ => false,
        }
    }

    /// The result of a strict operator. `column` is what its first argument has been read as.
    #[inline(always)]
    pub fn on_values<'v>(self, values: &[Value<'v>], column: Option<usize>, scope: &Scope) -> Datum<'v> {
        let zone = scope.zone;
        Datum::truth(match (self, values) {
            (Self::Call(function), _) => {
                return (function.body)(values, scope).unwrap_or_else(|| misfit(values, column, scope).into());
            }
            (Self::Arithmetic(symbol), &[a, b]) => return arithmetic::apply(symbol, a, b, zone),
            (Self::IsNull, [subject]) => Some(subject.is_null()),
            (Self::Equal, [subject, choices @ ..]) => is_any_of(subject, choices, zone),
            (Self::Compare(wanted, or_equal), &[a, b]) => compare(a, b, wanted, or_equal, zone),
            (Self::Between, &[subject, low, high]) => is_between(subject, low, high, zone),
            (Self::Like(folds), [subject, pattern, escape @ ..]) => is_like(*subject, *pattern, escape.first(), folds),
            _ => None,
        })
    }

    /// Calls `then` with [`Self::on_values`]. A function's result is read where it lies, and not moved.
    #[inline(always)]
    pub fn with_result<R>(
        self,
        values: &[Value],
        column: Option<usize>,
        scope: &Scope,
        then: impl FnOnce(Value) -> R,
    ) -> R {
        let (called, applied);
        let value = if let Self::Call(function) = self {
            called = (function.body)(values, scope);
            if let Some(result) = &called { result.value() } else { misfit(values, column, scope) }
        } else {
            applied = self.on_values(values, column, scope);
            applied.value()
        };
        then(value)
    }
}

/// Text counts too, since XML and CSV have nothing else.
#[inline]
pub fn truth_of(value: Value) -> Option<bool> {
    if value.kind == Kind::Bool {
        return Some(value.data == [1]);
    }
    match value.plain().value() {
        text if text.kind == Kind::Text && text.data.eq_ignore_ascii_case(b"true") => Some(true),
        text if text.kind == Kind::Text && text.data.eq_ignore_ascii_case(b"false") => Some(false),
        other => Number::of(other).map(|number| number.to_f64() != 0.0),
    }
}

/// SQL's OR: true if any is, else unknown if any is.
pub(super) fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            None => result = None,
            Some(false) => {}
        }
    }
    result
}

pub(super) fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

/// [`any`] over a value's items.
fn any_item(value: Value, mut test: impl FnMut(Value) -> Option<bool>) -> Option<bool> {
    let mut unknown = false;
    let found = value.any_item(&mut |item| {
        let truth = test(item);
        unknown |= truth.is_none();
        truth == Some(true)
    });
    (found || !unknown).then_some(found)
}

/// [`order`], with no call for whole numbers, or for times that differ.
#[inline(always)]
fn ordered(a: Value, b: Value, zone: &TimeZone) -> Option<Ordering> {
    if let Some(a) = bare_int(a)
        && let Some(b) = bare_int(b)
    {
        return Some(a.cmp(&b));
    }
    match (a.known_time_us(), b.known_time_us()) {
        (Some(a_us), Some(b_us)) if a_us != b_us => Some(a_us.cmp(&b_us)),
        _ => order(a, b, zone),
    }
}

#[inline]
pub(super) fn compare(a: Value, b: Value, wanted: Ordering, or_equal: bool, zone: &TimeZone) -> Option<bool> {
    let holds = |a: Value, b: Value| ordered(a, b, zone).map(|order| order == wanted || (or_equal && order.is_eq()));
    if a.kind != Kind::Array && b.kind != Kind::Array {
        return holds(a, b);
    }
    any_item(a, |a| any_item(b, |b| holds(a, b)))
}

/// Whether `time` is a time, and `text` is any spelling of it. A key beside a time is read so when it is scanned.
#[inline(always)]
fn spells_time(text: Value, time: Value, zone: &TimeZone) -> bool {
    lists::is_time(time)
        && text.any_item(&mut |text| {
            text.plain().value().kind == Kind::Text
                && Number::of(text).is_none()
                && order(time, text, zone).is_some_and(|order| order.is_eq())
        })
}

/// The definition of `=`.
#[inline(always)]
pub(super) fn equal(a: Value, b: Value, zone: &TimeZone) -> Option<bool> {
    if a.is_null() || b.is_null() {
        return None;
    }
    Some(equality::equal(a, b, Case::Exact) || spells_time(b, a, zone) || spells_time(a, b, zone))
}

/// `IS NOT DISTINCT FROM`: null is the same as null, and arrays are compared whole.
pub(super) fn same(a: Value, b: Value, zone: &TimeZone) -> bool {
    match (a.is_null(), b.is_null()) {
        (false, false) if a.kind == Kind::Array || b.kind == Kind::Array => equality::equal_whole(a, b, Case::Exact),
        (false, false) => equal(a, b, zone) == Some(true),
        (a, b) => a == b,
    }
}

/// The null of a function that gave nothing. It is noted if the first argument is a column's.
#[inline(always)]
fn misfit(values: &[Value], column: Option<usize>, scope: &Scope) -> Value<'static> {
    scope.interpreter.zip(column).inspect(|(interpreter, column)| interpreter.note_misfit(*column, values[0]));
    Value::new(Kind::Null, &[])
}

#[inline(always)]
fn is_any_of(subject: &Value, choices: &[Value], zone: &TimeZone) -> Option<bool> {
    if subject.kind == Kind::Text && choices.iter().all(|choice| choice.kind == Kind::Text) {
        return Some(choices.iter().any(|choice| equality::equal_text(subject.data, choice.data)));
    }
    any(choices.iter().map(|choice| equal(*subject, *choice, zone)))
}

fn is_between(subject: Value, low: Value, high: Value, zone: &TimeZone) -> Option<bool> {
    let above = |a: Value, b: Value| ordered(a, b, zone).map(|order| order.is_gt());
    let is_within = |item: Value| not(any([above(low, item), above(item, high)]));
    if subject.kind == Kind::Array { any_item(subject, is_within) } else { is_within(subject) }
}

fn is_like(subject: Value, pattern: Value, escape: Option<&Value>, folds: bool) -> Option<bool> {
    let (pattern, escape) = (pattern.to_text()?, escape.and_then(|escape| escape.to_text()?.chars().next()));
    any_item(subject, |item| {
        let text = item.to_text()?;
        Some(if folds {
            like(&text.to_lowercase(), &pattern.to_lowercase(), escape)
        } else {
            like(&text, &pattern, escape)
        })
    })
}

/// Only the last `%` is ever retried, so the time is at most the product of the lengths.
fn like(text: &str, pattern: &str, escape: Option<char>) -> bool {
    let (mut text, mut pattern, mut retry) = (text.chars(), pattern.chars(), None);
    loop {
        let agrees = match pattern.next() {
            mark @ Some(_) if mark == escape => pattern.next().is_some_and(|wanted| text.next() == Some(wanted)),
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            None if text.as_str().is_empty() => return true,
            wanted => wanted.is_some() && text.next() == wanted,
        };
        if !agrees {
            let Some((retry_text, retry_pattern)) = &mut retry else { return false };
            if retry_text.next().is_none() {
                return false;
            }
            (text, pattern) = (retry_text.clone(), retry_pattern.clone());
        }
    }
}
