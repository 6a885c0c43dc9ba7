//! Runs expressions, with SQL's three-valued logic.

use super::lists::{self, List};
use super::{Expr, Fact, Op, Path, Root, Scope, arithmetic, resolve};
use crate::document::equality::{self, Case};
use crate::document::number::{Number, bare_int};
use crate::document::order::order;
use crate::document::{Datum, Kind, Value};
use jiff::tz::TimeZone;
use smallvec::SmallVec;
use std::cmp::Ordering;

impl Expr {
    /// The end of the shortcut that is the whole of this expression.
    #[inline(always)]
    pub fn shortcut(&self) -> Option<u8> {
        match self {
            Self::Path(path @ Path { shortcut: Some((end, steps)), .. }) if *steps == path.steps.len() => Some(*end),
            _ => None,
        }
    }

    /// [`Self::eval`] for the hot path: a value that is at hand stays in registers, and any other in `holder`.
    #[inline(always)]
    pub fn value<'h, 'a: 'h>(&'a self, scope: &Scope<'a>, holder: &'h mut Option<Datum<'a>>) -> Value<'h> {
        match (self.shortcut(), scope.reached) {
            (Some(end), Some(reached)) => reached.value(end),
            _ => match self {
                Self::Literal(datum) => datum.value(),
                Self::Slot { side, index } => scope.slots[*side].value(*index),
                Self::Path(path @ Path { root: Root::Fact(Fact::Result(index)), .. })
                    if path.steps_in(scope.xml).is_empty() =>
                {
                    scope.slots[1].value(*index)
                }
                _ => holder.insert(self.eval(scope)).value(),
            },
        }
    }

    pub fn eval<'a>(&'a self, scope: &Scope<'a>) -> Datum<'a> {
        match self {
            Self::Path(path) => path.resolve(scope),
            Self::Literal(datum) => datum.value().into(),
            Self::Slot { side, index } => scope.slots[*side].value(*index).into(),
            Self::Apply(op, arguments) => apply(*op, arguments, scope),
            Self::Follow(inner, steps) => resolve::follow_computed(inner.eval(scope).value(), steps, scope),
            Self::Across(_) => Datum::NULL,
            Self::Indexed(plain, lists) => match &**plain {
                Self::Apply(op, arguments) => apply_with_lists(*op, arguments, &lists.0, scope),
                other => other.eval(scope),
            },
        }
    }

    #[inline]
    pub fn holds(&self, scope: &Scope) -> bool {
        self.truth(scope) == Some(true)
    }

    /// `None` is unknown.
    pub fn truth(&self, scope: &Scope) -> Option<bool> {
        match self {
            // The commonest conditions need no value of their own.
            Self::Apply(Op::Compare(wanted, or_equal), sides) => {
                let (first, second) = (&mut None, &mut None);
                let (a, b) = (sides.first()?.operand(scope, first), sides.last()?.operand(scope, second));
                compare(a, b, *wanted, *or_equal, scope.zone)
            }
            Self::Apply(Op::Or, parts) => any(parts.iter().map(|part| part.truth(scope))),
            Self::Apply(Op::And, parts) => not(any(parts.iter().map(|part| not(part.truth(scope))))),
            Self::Apply(Op::Equal, sides) => is_among(sides, scope),
            Self::Apply(Op::Not, negated) => not(negated.first()?.truth(scope)),
            _ => truth_of(self.eval(scope).value()),
        }
    }

    /// [`Self::value`] for an operand, which is often a column.
    #[inline(always)]
    fn operand<'h, 'a: 'h>(&'a self, scope: &Scope<'a>, holder: &'h mut Option<Datum<'a>>) -> Value<'h> {
        match (self, scope.reached, scope.interpreter) {
            (Self::Apply(Op::Read(column), path), Some(reached), Some(interpreter))
                if let Some(end) = path.first().and_then(Self::shortcut) =>
            {
                let value = reached.value(end);
                interpreter.read(*column, value).map_or(value, |read| holder.insert(read).value())
            }
            _ => self.value(scope, holder),
        }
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
fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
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

fn not(truth: Option<bool>) -> Option<bool> {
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
fn compare(a: Value, b: Value, wanted: Ordering, or_equal: bool, zone: &TimeZone) -> Option<bool> {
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
fn equal(a: Value, b: Value, zone: &TimeZone) -> Option<bool> {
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

/// Whether the first equals any of the rest.
fn is_among(sides: &[Expr], scope: &Scope) -> Option<bool> {
    let ((subject, choices), holder) = (sides.split_first()?, &mut None);
    let subject = subject.operand(scope, holder);
    any(choices.iter().map(|choice| equal(subject, choice.operand(scope, &mut None), scope.zone)))
}

/// [`apply`], taking the tests of each list together.
fn apply_with_lists<'a>(op: Op, arguments: &'a [Expr], mut lists: &[List], scope: &Scope<'a>) -> Datum<'a> {
    // A test decides if it is true, or under AND if it is false.
    let (count, mut test, mut is_unknown) = (lists::count_tests(op, arguments), 0, false);
    let own_subject = (op == Op::Equal).then(|| arguments[0].eval(scope));
    let deciding = loop {
        if test == count {
            break None;
        }
        if let Some(list) = lists.first().filter(|list| list.tests.start == test) {
            let holder = &mut None;
            let subject = match (&own_subject, lists::equality(op, arguments, test)) {
                (None, Some((subject, _))) => subject.operand(scope, holder),
                (subject, _) => subject.as_ref().map_or(Value::NULL, Datum::value),
            };
            let equals = |constant: Value| equal(subject, constant, scope.zone) == Some(true);
            if let found @ Some(_) = list.find(subject, scope.zone, equals) {
                break found;
            }
            is_unknown |= list.has_null || subject.is_null();
            (test, lists) = (list.tests.end, &lists[1..]);
            continue;
        }
        let truth = match (&own_subject, op) {
            (Some(subject), _) => equal(subject.value(), arguments[test + 1].eval(scope).value(), scope.zone),
            (_, Op::And) => not(arguments[test].truth(scope)),
            (_, Op::Case) => arguments[2 * test].truth(scope),
            _ => arguments[test].truth(scope),
        };
        if truth == Some(true) {
            break Some(test);
        }
        (test, is_unknown) = (test + 1, is_unknown || truth.is_none());
    };
    match op {
        Op::Case => arguments[deciding.map_or(arguments.len() - 1, |test| 2 * test + 1)].eval(scope),
        _ => Datum::truth((deciding.is_some() || !is_unknown).then_some(deciding.is_some() != (op == Op::And))),
    }
}

fn apply<'a>(op: Op, arguments: &'a [Expr], scope: &Scope<'a>) -> Datum<'a> {
    let argument = |index: usize| arguments.get(index).map_or(Datum::NULL, |argument| argument.eval(scope));
    match op {
        Op::Or => Datum::truth(any(arguments.iter().map(|part| part.truth(scope)))),
        Op::And => Datum::truth(not(any(arguments.iter().map(|part| not(part.truth(scope)))))),
        Op::Not => Datum::truth(arguments.first().and_then(|negated| not(negated.truth(scope)))),
        Op::Subquery(..) | Op::Outer(_) => Datum::NULL,
        Op::Equal => Datum::truth(is_among(arguments, scope)),
        Op::Read(column) => {
            let value = argument(0);
            scope.interpreter.and_then(|interpreter| interpreter.read(column, value.value())).unwrap_or(value)
        }
        Op::Case => {
            let chosen = (0..arguments.len() / 2).find(|arm| arguments[2 * arm].holds(scope));
            argument(chosen.map_or(arguments.len() - 1, |arm| 2 * arm + 1))
        }
        Op::Call(function) if let Some(with_lambdas) = function.with_lambdas => {
            with_lambdas(arguments, scope).unwrap_or(Datum::NULL)
        }
        Op::Call(function) if function.takes_places() => {
            let places = [argument(0), if arguments.len() > 1 { argument(1) } else { Datum::NULL }];
            let contexts = [0, 1].map(|index| {
                arguments.get(index).map_or(Datum::NULL, |it| it.packed_place_context(places[index].value(), scope))
            });
            let values = [&places[0], &places[1], &contexts[0], &contexts[1]].map(Datum::value);
            (function.body)(&values, scope).map_or(Datum::NULL, Datum::into_owned)
        }
        _ => {
            let column = arguments.first().and_then(Expr::column);
            let call = |values: &[Value]| op.on_values(values, column, scope).into_owned();
            match arguments {
                [a] => call(&[a.operand(scope, &mut None)]),
                [a, b] => call(&[a.operand(scope, &mut None), b.operand(scope, &mut None)]),
                [a, b, c] => {
                    call(&[a.operand(scope, &mut None), b.operand(scope, &mut None), c.operand(scope, &mut None)])
                }
                _ => {
                    let mut holders = SmallVec::<[_; 8]>::new();
                    holders.resize_with(arguments.len(), || None);
                    let mut values = SmallVec::<[Value; 8]>::from_elem(Value::NULL, arguments.len());
                    for ((value, holder), argument) in values.iter_mut().zip(&mut holders).zip(arguments) {
                        *value = argument.operand(scope, holder);
                    }
                    call(&values)
                }
            }
        }
    }
}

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
                let Some(result) = (function.body)(values, scope) else {
                    scope
                        .interpreter
                        .zip(column)
                        .inspect(|(interpreter, column)| interpreter.note_misfit(*column, values[0]));
                    return Datum::NULL;
                };
                return result;
            }
            (Self::Arithmetic(symbol), &[a, b]) => return arithmetic::apply(symbol, a, b, zone),
            (Self::IsNull, [subject]) => Some(subject.is_null()),
            (Self::Equal, [subject, choices @ ..]) => any(choices.iter().map(|choice| equal(*subject, *choice, zone))),
            (Self::Compare(wanted, or_equal), &[a, b]) => compare(a, b, wanted, or_equal, zone),
            (Self::Between, &[subject, low, high]) => is_between(subject, low, high, zone),
            (Self::Like(folds), [subject, pattern, escape @ ..]) => is_like(*subject, *pattern, escape.first(), folds),
            _ => None,
        })
    }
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
