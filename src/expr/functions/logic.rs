//! Choices among values, comparisons of whole values, and types.

use super::{Function, MANY, Outcome, copy, function, text, truth};
use crate::document::equality::{self, Case};
use crate::document::number::Number;
use crate::document::order::Rank;
use crate::document::{Datum, Kind, Value, exact};
use crate::expr::{Scope, casts, operators};
use crate::pattern;

pub(super) static FUNCTIONS: &[Function] = &[
    function("coalesce ifnull nvl", [1, MANY], |a, _| {
        a.iter().find(|value| !value.is_null()).and_then(|value| copy(*value))
    }),
    function("nullif", [2, 2], |a, _| copy(a[0]).filter(|_| !equality::equal(a[0], a[1], Case::Exact))),
    function("greatest", [1, MANY], |a, scope| extreme(a, true, scope)),
    function("least", [1, MANY], |a, scope| extreme(a, false, scope)),
    function("::same", [2, 2], |a, scope| truth(operators::same(a[0], a[1], scope.zone))),
    function("::among", [2, MANY], |a, scope| {
        let known = || a[1..].iter().filter(|choice| !choice.is_null());
        let is_found = known().any(|choice| operators::same(a[0], *choice, scope.zone));
        truth(is_found).filter(|_| is_found || !a.iter().any(|value| value.is_null()))
    }),
    function("matches", [2, 2], |a, scope| {
        truth(a[0].kind != Kind::Missing && pattern::accepts(a[0], a[1], scope.case))
    }),
    function("::fingerprint", [1, 1], |a, _| Some(Datum::int(xxhash_rust::xxh3::xxh3_64(a[0].data) as i64))),
    function("::text", [1, 1], |a, _| casts::text(a[0])),
    function("::boolean", [1, 1], |a, _| truth(operators::truth_of(a[0])?)),
    function("typeof", [1, 1], |a, _| text(type_name(a[0]))),
];

pub(super) fn extreme(a: &[Value], is_greatest: bool, scope: &Scope) -> Outcome {
    let ranked = a.iter().map(|value| (Rank::of(*value, scope.zone), *value)).filter(|entry| !entry.0.is_missing());
    copy(ranked.min_by(|a, b| a.0.sort(&b.0, is_greatest))?.1)
}

fn type_name(value: Value) -> &'static str {
    match value.plain().value().kind {
        Kind::Missing | Kind::Null => "NULL",
        Kind::Bool => "BOOLEAN",
        Kind::Text => "VARCHAR",
        Kind::Time => "TIMESTAMP",
        Kind::Array => "LIST",
        Kind::Object | Kind::Columns => "STRUCT",
        _ if exact::is_exact(value) => "DECIMAL",
        _ if let Some(Number::Int(_)) = Number::of(value) => "BIGINT",
        _ => "DOUBLE",
    }
}
