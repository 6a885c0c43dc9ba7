//! Matches a subtree against a pattern: another subtree of values, choices and ranges.

mod members;
mod terms;
#[cfg(test)]
mod tests;

pub use terms::{Leaf, clashes, may_accept, pattern_leaves, subject_terms, write_pattern_terms, write_subject_terms};

use crate::document::equality::{self, Case};
use crate::document::order::order;
use crate::document::{Kind, Value, local_name, pack, time};
use members::ByName;
use std::cmp::Ordering;
use terms::is_value;

/// Past this size, the members of an object, a list or their terms are looked up and not gone through.
const WIDE_BYTES: usize = 1024;
/// The first few are gone through even so, since most subjects fail at one of them.
const FEW: usize = 16;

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
    accepts_with_terms(pattern, &[], subject, case)
}

/// The same, for a pattern whose `terms` are at hand. They say where in a long list each choice is.
#[inline]
pub fn accepts_with_terms(pattern: Value, terms: &[u8], subject: Value, case: Case) -> bool {
    Matcher { pattern, terms, case }.accepts(pattern, subject)
}

/// What is the same for all the parts of one pattern.
struct Matcher<'p> {
    pattern: Value<'p>,
    terms: &'p [u8],
    case: Case,
}

impl Matcher<'_> {
    fn accepts(&self, part: Value, subject: Value) -> bool {
        let plain = part.plain();
        let (spelt, part) = (part, plain.value());
        if is_wildcard(part) {
            return true;
        }
        if part.kind == Kind::Array {
            return match part.data.len() > WIDE_BYTES {
                true => self.long_list_accepts(part, subject),
                false => part.items().any(|choice| self.accepts(choice, subject)),
            };
        }
        if !part.is_object() {
            return equality::equal(spelt, subject, self.case);
        }
        match range(part) {
            Some([min, max]) if min.is_null() && max.is_null() => true,
            Some([min, max]) => subject
                .any_item(&mut |item| is_within(item, min, Ordering::Less) && is_within(item, max, Ordering::Greater)),
            None => {
                let holds_in = |item: Value| match part.data.len().min(item.data.len()) > WIDE_BYTES && item.is_object()
                {
                    true => self.wide_object_accepts(part, item),
                    false => part.members().all(|(name, inner)| self.member_accepts(name, inner, item)),
                };
                subject.any_item(&mut |item| holds_in(item))
                    || (subject.kind == Kind::Array && holds_in(Value::MISSING))
            }
        }
    }

    fn member_accepts(&self, name: &[u8], part: Value, subject: Value) -> bool {
        let name = name.strip_prefix(b"@").unwrap_or(name);
        match subject.child(name) {
            Some(child) => self.accepts(part, child),
            None => subject.children(name).into_iter().any(|child| self.accepts(part, child.1)),
        }
    }

    #[inline(never)]
    fn wide_object_accepts(&self, object: Value, subject: Value) -> bool {
        let (mut members, mut by_name, mut bytes) = (object.members(), None, Vec::new());
        members.by_ref().take(FEW).all(|(name, inner)| self.member_accepts(name, inner, subject))
            && members.all(|(name, inner)| {
                let narrowed = by_name.get_or_insert_with(|| ByName::new(subject)).narrowed(name, &mut bytes);
                self.member_accepts(name, inner, narrowed)
            })
    }

    #[inline(never)]
    fn long_list_accepts(&self, list: Value, subject: Value) -> bool {
        if let Some(leaf) = terms::leaf_of_list(self.terms, self.pattern, list) {
            return subject.any_item(&mut |item| {
                let mut offsets = equality::hashes(item, self.case).flat_map(|hash| leaf.offsets_of(hash));
                offsets
                    .any(|at| equality::equal_whole(Value::unpack(list.data.get(at..).unwrap_or(&[])), item, self.case))
            });
        }
        if subject.kind != Kind::Array {
            return list.items().any(|choice| self.accepts(choice, subject));
        }
        // Two long arrays of values are compared by their hashes.
        let mut values = Vec::new();
        list.items().filter(|&choice| is_value(choice)).for_each(|choice| pack(&mut values, b"", choice));
        equality::equal(Value::new(Kind::Array, &values), subject, self.case)
            || list.items().any(|choice| !is_value(choice) && self.accepts(choice, subject))
    }
}

fn is_within(item: Value, bound: Value, outside: Ordering) -> bool {
    let is_quantity = || crate::document::order::Class::of(bound, &time::UTC).is_quantity();
    bound.is_null()
        || (order(item, bound, &time::UTC).is_some_and(|order| order != outside)
            && (bound.kind == Kind::Number || is_quantity()))
}
