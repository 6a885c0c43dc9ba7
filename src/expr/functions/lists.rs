//! Functions of lists. Positions count from one, or back from the end if they are negative.

use super::{
    Function, MANY, Outcome, array, copy, count, double, float, function, items, joined, optional, text, truth,
};
use crate::document::column::Need;
use crate::document::equality::{self, Case};
use crate::document::number::Number;
use crate::document::order::Rank;
use crate::document::{Datum, Kind, Value};
use crate::expr::casts::int;
use crate::expr::{Scope, arithmetic, operators};
use crate::failure::fail;
use foldhash::HashMap;
use smallvec::SmallVec;
use std::cmp::Ordering;

const NUMBERS: &[Option<Need>] = &[Some(Need::Number)];
const ORDERED: &[Option<Need>] = &[Some(Need::Order)];
/// Of a list of numbers that is made from its bounds.
const MAX_RANGE: i128 = 10_000_000;

pub(super) static FUNCTIONS: &[Function] = &[
    function("::array list_value list_pack array_value", [0, MANY], |a, _| array(a.iter().copied())),
    function("::compare", [2, 2], |a, scope| {
        (!a[0].is_null() && !a[1].is_null()).then(|| Datum::int(compare(a[0], a[1], scope) as i64))
    }),
    function("array_length cardinality list_length", [1, 1], |a, _| count(items(a[0])?.count())),
    function("list_extract list_element array_extract element_at", [2, 2], |a, _| item(a[0], a[1], 1)),
    function("::item", [2, 2], |a, _| item(a[0], a[1], 0)),
    function("list_first", [1, 1], |a, _| copy(items(a[0])?.next()?)),
    function("list_last", [1, 1], |a, _| copy(items(a[0])?.last()?)),
    function("list_slice array_slice slice", [2, 3], |a, _| slice(a[0], int(a[1])?, optional(a, 2, -1, int)?)),
    function("list_contains list_has array_contains array_has", [2, 2], |a, scope| {
        truth(items(a[0]).filter(|_| !a[1].is_null())?.any(|item| operators::same(item, a[1], scope.zone)))
    }),
    function("list_position list_indexof array_position array_indexof", [2, 2], |a, scope| {
        count(items(a[0])?.position(|item| operators::same(item, a[1], scope.zone))? + 1)
    }),
    function("list_has_any array_has_any arrays_overlap", [2, 2], |a, _| {
        let set = Set::of(a[0])?;
        truth(known(a[1])?.any(|item| set.has(item)))
    }),
    function("list_has_all array_has_all", [2, 2], |a, _| {
        let set = Set::of(a[0])?;
        truth(known(a[1])?.all(|item| set.has(item)))
    }),
    function("list_distinct array_distinct", [1, 1], |a, _| array(distinct(known(a[0])?))),
    function("list_unique array_unique", [1, 1], |a, _| count(distinct(known(a[0])?).count())),
    function("array_union", [2, 2], |a, _| array(distinct(known(a[0])?.chain(known(a[1])?)))),
    function("list_intersect array_intersect", [2, 2], |a, _| sifted(a, true)),
    function("array_except", [2, 2], |a, _| sifted(a, false)),
    function("array_remove", [2, 2], |a, scope| {
        array(items(a[0])?.filter(|item| !operators::same(*item, a[1], scope.zone)))
    }),
    function("list_concat list_cat array_concat array_cat", [1, MANY], |a, _| {
        array(a.iter().filter_map(|list| items(*list)).flatten())
    }),
    function("list_append array_append array_push_back", [2, 2], |a, _| {
        array(items(a[0]).into_iter().flatten().chain([a[1]]))
    }),
    function("list_prepend array_prepend", [2, 2], |a, _| {
        array([a[0]].into_iter().chain(items(a[1]).into_iter().flatten()))
    }),
    function("flatten", [1, 1], |a, _| array(known(a[0])?.flat_map(Value::items))),
    function("list_reverse array_reverse", [1, 1], |a, _| array(Vec::from_iter(items(a[0])?).into_iter().rev())),
    function("list_sort array_sort", [1, 3], |a, scope| sorted(a, false, scope)).needing(ORDERED),
    function("list_reverse_sort array_reverse_sort", [1, 2], |a, scope| sorted(a, true, scope)).needing(ORDERED),
    function("array_to_string list_to_string array_join list_string_agg", [1, 2], |a, _| {
        let separator = a.get(1).map_or(Some(",".into()), |separator| separator.to_text())?;
        let parts: Vec<_> = items(a[0])?.filter_map(|item| Some(item.to_text()?.into_owned())).collect();
        joined(&parts, separator.as_bytes())
    }),
    function("list_count", [1, 1], |a, _| count(known(a[0])?.count())),
    function("list_sum array_sum", [1, 1], |a, scope| sum(a[0], scope)).needing(NUMBERS),
    function("list_avg array_avg", [1, 1], |a, scope| mean(a[0], scope)).needing(NUMBERS),
    function("list_min array_min", [1, 1], |a, scope| extreme(a[0], false, scope)).needing(ORDERED),
    function("list_max array_max", [1, 1], |a, scope| extreme(a[0], true, scope)).needing(ORDERED),
    function("list_bool_or", [1, 1], |a, _| truth(items(a[0])?.filter_map(operators::truth_of).max()?)),
    function("list_bool_and", [1, 1], |a, _| truth(items(a[0])?.filter_map(operators::truth_of).min()?)),
    function("list_aggregate list_aggr array_aggregate array_aggr", [2, 2], |a, scope| {
        aggregate(&a[1].to_text()?)?(a[0], scope)
    })
    .checking(|constants| match constants[1].map(aggregate) {
        Some(None) => Err("list_aggregate() takes 'sum', 'avg', 'min', 'max' or 'count'".into()),
        _ => Ok(()),
    }),
    function("range", [1, 3], |a, _| range(a, false)),
    function("generate_series", [1, 3], |a, _| range(a, true)),
];

/// The items that are not null.
fn known(list: Value<'_>) -> Option<impl Iterator<Item = Value<'_>>> {
    Some(items(list)?.filter(|item| !item.is_null()))
}

/// Values by their hashes, which only offer candidates.
#[derive(Default)]
struct Set<'v>(HashMap<u64, SmallVec<[Value<'v>; 1]>>);

impl<'v> Set<'v> {
    fn of(list: Value<'v>) -> Option<Self> {
        let mut set = Self::default();
        known(list)?.for_each(|item| _ = set.add(item));
        Some(set)
    }

    fn has(&self, value: Value) -> bool {
        let mut candidates = equality::hashes(value, Case::Exact).filter_map(|hash| self.0.get(&hash)).flatten();
        candidates.any(|known| equality::equal_whole(*known, value, Case::Exact))
    }

    /// Returns whether it is new.
    fn add(&mut self, value: Value<'v>) -> bool {
        let is_new = !self.has(value);
        equality::hashes(value, Case::Exact)
            .filter(|_| is_new)
            .for_each(|hash| self.0.entry(hash).or_default().push(value));
        is_new
    }
}

fn distinct<'v>(items: impl Iterator<Item = Value<'v>>) -> impl Iterator<Item = Value<'v>> {
    let mut seen = Set::default();
    items.filter(move |item| seen.add(*item))
}

/// The first list's items that the second has, or lacks.
fn sifted(a: &[Value], is_shared: bool) -> Outcome {
    let other = Set::of(a[1])?;
    array(distinct(known(a[0])?.filter(|item| other.has(*item) == is_shared)))
}

/// An object's member, a list's item, or a character. `first` is the position of the first.
fn item(list: Value, index: Value, first: i64) -> Outcome {
    let is_text = first == 1 && list.spelling().kind == Kind::Text;
    if list.is_object() && (index.spelling().kind == Kind::Text || first == 1) {
        return copy(list.child(index.to_text()?.as_bytes())?);
    }
    let position = |length: &dyn Fn() -> usize| match int(index)? {
        back @ ..0 => length().checked_sub(usize::try_from(back.unsigned_abs()).ok()?),
        index => usize::try_from(index - first).ok(),
    };
    if is_text {
        let whole = list.to_text()?;
        let at = position(&|| whole.chars().count());
        return text(at.and_then(|at| whole.chars().nth(at)).into_iter().collect::<String>())
            .filter(|_| !index.is_null());
    }
    copy(items(list)?.nth(position(&|| list.items().count())?)?)
}

/// Of a list or of text, with both ends.
fn slice(list: Value, first: i64, last: i64) -> Outcome {
    let ends = |length: usize| {
        let [first, last] = [first, last].map(|end| if end < 0 { length as i64 + 1 + end } else { end });
        (last.max(0) as usize, first.max(1) as usize - 1)
    };
    if let Some(whole) = list.to_text() {
        let (taken, skipped) = ends(whole.chars().count());
        return text(whole.chars().take(taken).skip(skipped).collect::<String>());
    }
    let (taken, skipped) = ends(items(list)?.count());
    array(list.items().take(taken).skip(skipped))
}

/// Lists and objects go member by member.
fn compare(a: Value, b: Value, scope: &Scope) -> Ordering {
    let is_nested = |value: Value| value.plain().value().is_container();
    if !is_nested(a) || !is_nested(b) {
        let by_kind = (a.is_null(), is_nested(a)).cmp(&(b.is_null(), is_nested(b)));
        return by_kind.then_with(|| Rank::of(a, scope.zone).sort(&Rank::of(b, scope.zone), false));
    }
    let orders = a.members().zip(b.members()).map(|(a, b)| compare(a.1, b.1, scope));
    orders.into_iter().find(|order| order.is_ne()).unwrap_or_else(|| a.members().count().cmp(&b.members().count()))
}

fn sorted(a: &[Value], is_reversed: bool, scope: &Scope) -> Outcome {
    let has = |word: &str| a[1..].iter().any(|it| it.to_text().is_some_and(|it| it.eq_ignore_ascii_case(word)));
    let descends = is_reversed || has("DESC") || has("false");
    let (mut nested, plain): (Vec<_>, Vec<_>) = known(a[0])?.partition(|item| item.plain().value().is_container());
    let mut ranked: Vec<_> = plain.into_iter().map(|item| (Rank::of(item, scope.zone), item)).collect();
    ranked.sort_by(|a, b| a.0.sort(&b.0, descends));
    nested.sort_by(|a, b| if descends { compare(*b, *a, scope) } else { compare(*a, *b, scope) });
    let (values, nulls) = (ranked.iter().map(|it| it.1).chain(nested), a[0].items().filter(|item| item.is_null()));
    if has("NULLS FIRST") { array(nulls.chain(values)) } else { array(values.chain(nulls)) }
}

fn numbers(list: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    list.items().filter(|item| Number::of(*item).is_some())
}

fn sum(list: Value, scope: &Scope) -> Outcome {
    numbers(list).next()?;
    Some(numbers(list).fold(Datum::int(0), |sum, item| arithmetic::apply(b'+', sum.value(), item, scope.zone)))
}

fn mean(list: Value, scope: &Scope) -> Outcome {
    float(double(sum(list, scope)?.value())? / numbers(list).count() as f64)
}

fn extreme(list: Value, is_greatest: bool, scope: &Scope) -> Outcome {
    super::logic::extreme(&Vec::from_iter(items(list)?), is_greatest, scope)
}

fn aggregate(name: &str) -> Option<fn(Value, &Scope) -> Outcome> {
    Some(match name.to_ascii_lowercase().as_str() {
        "sum" => sum,
        "avg" | "mean" => mean,
        "min" => |list, scope| extreme(list, false, scope),
        "max" => |list, scope| extreme(list, true, scope),
        "count" => |list, _| count(known(list)?.count()),
        _ => return None,
    })
}

/// `([start,] end[, step])`.
fn range(a: &[Value], has_end: bool) -> Outcome {
    let (start, end) = if a.len() == 1 { (0, int(a[0])?) } else { (int(a[0])?, int(a[1])?) };
    let [start, end, step] = [start, end, optional(a, 2, 1, int)?].map(i128::from);
    let length = (end - start + step - if has_end { 0 } else { step.signum() }).checked_div(step)?;
    if length > MAX_RANGE {
        return fail("range() is past the limit of 10,000,000 numbers");
    }
    array((0..length).map(|at| Datum::int((start + at * step) as i64)))
}
