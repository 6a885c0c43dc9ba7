//! Runs expressions.

use super::lists::{self, List};
use super::operators::{any, compare, equal, not, truth_of};
use super::{Expr, Op, Path, Scope, resolve};
use crate::document::{Datum, Value};
use smallvec::SmallVec;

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
                _ => self.held_value(scope, holder),
            },
        }
    }

    /// Moving a datum stalls the processor, so a path of plain names makes none.
    fn held_value<'h, 'a: 'h>(&'a self, scope: &Scope<'a>, holder: &'h mut Option<Datum<'a>>) -> Value<'h> {
        let path = if let Self::Apply(Op::Read(_), path) = self { path.first() } else { Some(self) };
        if let Some(Self::Path(path)) = path
            && let Some(Value { kind, data }) = path.by_names(scope)
        {
            let value = Value { kind, data };
            return match self.column().zip(scope.interpreter).and_then(|(column, it)| it.read(column, value)) {
                Some(read) => holder.insert(read).value(),
                None => value,
            };
        }
        holder.insert(self.eval(scope)).value()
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
                let (a, b) = (sides.first()?.value(scope, first), sides.last()?.value(scope, second));
                compare(a, b, *wanted, *or_equal, scope.zone)
            }
            Self::Apply(Op::Or, parts) => any(parts.iter().map(|part| part.truth(scope))),
            Self::Apply(Op::And, parts) => not(any(parts.iter().map(|part| not(part.truth(scope))))),
            Self::Apply(Op::Equal, sides) => is_among(sides, scope),
            Self::Apply(Op::Not, negated) => not(negated.first()?.truth(scope)),
            _ => truth_of(self.eval(scope).value()),
        }
    }
}

/// Whether the first equals any of the rest.
fn is_among(sides: &[Expr], scope: &Scope) -> Option<bool> {
    let ((subject, choices), holder) = (sides.split_first()?, &mut None);
    let subject = subject.value(scope, holder);
    any(choices.iter().map(|choice| equal(subject, choice.value(scope, &mut None), scope.zone)))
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
                (None, Some((subject, _))) => subject.value(scope, holder),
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
                [a] => call(&[a.value(scope, &mut None)]),
                [a, b] => call(&[a.value(scope, &mut None), b.value(scope, &mut None)]),
                [a, b, c] => call(&[a.value(scope, &mut None), b.value(scope, &mut None), c.value(scope, &mut None)]),
                _ => {
                    let mut holders = SmallVec::<[_; 8]>::new();
                    holders.resize_with(arguments.len(), || None);
                    let mut values = SmallVec::<[Value; 8]>::from_elem(Value::NULL, arguments.len());
                    for ((value, holder), argument) in values.iter_mut().zip(&mut holders).zip(arguments) {
                        *value = argument.value(scope, holder);
                    }
                    call(&values)
                }
            }
        }
    }
}
