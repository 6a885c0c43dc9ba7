//! Matches a subtree against a pattern: another subtree of values, choices and ranges.

mod terms;

pub use terms::{Leaf, clashes, may_accept, pattern_leaves, subject_terms, write_pattern_terms, write_subject_terms};

use crate::document::equality::{self, Case};
use crate::document::order::order;
use crate::document::{Kind, Value, local_name, time};
use std::cmp::Ordering;

/// Whether a pattern accepts anything at all, a missing subject too.
fn is_wildcard(pattern: Value) -> bool {
    pattern.is_null() || (pattern.data.is_empty() && (pattern.is_container() || pattern.kind == Kind::Text))
}

/// The bounds of an object with only `min` and/or `max`. An absent bound is null.
fn range(object: Value<'_>) -> Option<[Value<'_>; 2]> {
    let mut bounds = [Value::NULL; 2];
    for (name, bound) in object.members() {
        let bound = if is_wildcard(bound) { Value::NULL } else { bound };
        match if name.len() == 3 { name } else { local_name(name) } {
            b"min" => bounds[0] = bound,
            b"max" => bounds[1] = bound,
            _ => return None,
        }
    }
    Some(bounds)
}

/// The definition of a match. [`may_accept`] and the index only save calls to it.
pub fn accepts(pattern: Value, subject: Value, case: Case) -> bool {
    let plain = pattern.plain();
    let (spelt, pattern) = (pattern, plain.value());
    if is_wildcard(pattern) {
        return true;
    }
    if pattern.kind == Kind::Array {
        return pattern.items().any(|choice| accepts(choice, subject, case));
    }
    if !pattern.is_object() {
        return equality::equal(spelt, subject, case);
    }
    match range(pattern) {
        Some([min, max]) if min.is_null() && max.is_null() => true,
        Some([min, max]) => subject
            .any_item(&mut |item| is_within(item, min, Ordering::Less) && is_within(item, max, Ordering::Greater)),
        None => {
            let holds_in = |item: Value| pattern.members().all(|(name, inner)| member_accepts(name, inner, item, case));
            subject.any_item(&mut |item| holds_in(item)) || (subject.kind == Kind::Array && holds_in(Value::MISSING))
        }
    }
}

fn is_within(item: Value, bound: Value, outside: Ordering) -> bool {
    let is_quantity = || crate::document::order::Class::of(bound, &time::UTC).is_quantity();
    bound.is_null()
        || (order(item, bound, &time::UTC).is_some_and(|order| order != outside)
            && (bound.kind == Kind::Number || is_quantity()))
}

fn member_accepts(name: &[u8], pattern: Value, subject: Value, case: Case) -> bool {
    let name = name.strip_prefix(b"@").unwrap_or(name);
    match subject.child(name) {
        Some(child) => accepts(pattern, child, case),
        None => subject.children(name).into_iter().any(|child| accepts(pattern, child.1, case)),
    }
}
