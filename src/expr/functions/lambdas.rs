//! The functions that take a lambda. Its second variable counts the items from one, except in `list_reduce`.

use super::{Function, Outcome, array, copy, function, items};
use crate::document::{Datum, MAX_DEPTH, Value};
use crate::expr::scope::Variables;
use crate::expr::{Expr, Scope};
use crate::failure::fail;

pub(super) static FUNCTIONS: &[Function] = &[
    function("::variable", [2, 2], |a, scope| {
        let mut lambdas = std::iter::successors(scope.variables, |variables| variables.outer);
        copy(*lambdas.nth(a[0].int() as usize)?.values.get(a[1].int() as usize)?)
    }),
    binding("list_transform transform array_transform list_apply array_apply apply", [2, 2], 1, |a, scope| {
        each(a.first()?, a.get(1), None, scope)
    }),
    binding("list_filter filter array_filter", [2, 2], 1, |a, scope| each(a.first()?, None, a.get(1), scope)),
    binding("::comprehension", [3, 3], 2, |a, scope| each(a.first()?, a.get(1), a.get(2), scope)),
    binding("list_reduce array_reduce reduce", [2, 3], 1, |a, scope| {
        let (list, step) = (a.first()?.eval(scope), a.get(1)?);
        let mut items = items(list.value())?;
        let start = a.get(2).map(|start| start.eval(scope)).or_else(|| items.next().map(Datum::from))?.into_owned();
        items.try_fold(start, |sum, item| {
            let sum = given([sum.value(), item], scope, |scope| step.eval(scope).into_owned());
            if fits(sum.value(), MAX_DEPTH) { Some(sum) } else { fail("list_reduce() is past the limit of 256 levels") }
        })
    }),
];

const fn binding(
    names: &'static str,
    arity: [usize; 2],
    lambdas: usize,
    body: fn(&[Expr], &Scope) -> Outcome,
) -> Function {
    Function { lambdas, with_lambdas: Some(body), ..function(names, arity, |_, _| None) }
}

fn given<R>(values: [Value; 2], scope: &Scope, then: impl FnOnce(&Scope) -> R) -> R {
    then(&Scope { variables: Some(&Variables { values, outer: scope.variables }), ..*scope })
}

/// The items that meet the condition, changed.
fn each(list: &Expr, change: Option<&Expr>, condition: Option<&Expr>, scope: &Scope) -> Outcome {
    let list = list.eval(scope);
    array(items(list.value())?.zip(1..).filter_map(|(item, number)| {
        given([item, Datum::int(number).value()], scope, |scope| {
            let is_kept = condition.is_none_or(|condition| condition.holds(scope));
            is_kept.then(|| change.map_or(item.into(), |change| change.eval(scope).into_owned()))
        })
    }))
}

/// Whether it nests no deeper than this. A reduction could otherwise add a level for each item.
fn fits(value: Value, levels: usize) -> bool {
    value.members().all(|member| levels > 0 && fits(member.1, levels - 1))
}
