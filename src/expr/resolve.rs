//! Finds the value at a path.

use super::path::Computed;
use super::{Fact, Path, PathStep, Root, Scope};
use crate::document::{Builder, Datum, Kind, Value};

impl Path {
    /// [`Self::resolve`], if each step is a name that selects one member or none.
    #[inline(always)]
    pub(super) fn by_names<'a>(&self, scope: &Scope<'a>) -> Option<Value<'a>> {
        let steps = self.steps_in(scope.xml);
        let (start, steps) = match (self.root, self.shortcut, scope.reached) {
            (Root::Document, Some((end, done)), Some(reached)) => (reached.value(end), &steps[done..]),
            (Root::Document, ..) => (scope.document, steps),
            (Root::Fact(Fact::Result(index)), ..) => (scope.slots[1].value(index), steps),
            _ => return None,
        };
        steps.iter().try_fold(start, named_child)
    }

    #[inline]
    pub fn resolve<'a>(&self, scope: &Scope<'a>) -> Datum<'a> {
        let steps = self.steps_in(scope.xml);
        match self.root {
            Root::Document if let (Some((end, done)), Some(reached)) = (self.shortcut, scope.reached) => {
                follow(reached.value(end), &steps[done..], scope)
            }
            Root::Document => follow(scope.document, steps, scope),
            Root::Origin => follow(scope.origin, steps, scope),
            Root::Fact(Fact::Result(index)) => follow(scope.slots[1].value(index), steps, scope),
            Root::Fact(fact @ (Fact::Event | Fact::Since)) => {
                let index = scope.slots[1].count().saturating_sub(if fact == Fact::Event { 2 } else { 1 });
                follow(scope.slots[1].value(index), steps, scope)
            }
            Root::Fact(fact) => scope.fact(fact).filter(|_| steps.is_empty()).unwrap_or(Datum::MISSING),
            Root::Parent(skipped) => {
                let mut found = scope.parents.members().skip(skipped).map(|level| follow(level.1, steps, scope));
                found.find(|found| found.value().kind != Kind::Missing).unwrap_or(Datum::MISSING)
            }
        }
    }
}

/// Follows steps into a value that is no document's.
pub(super) fn follow_computed(value: Value, steps: &[PathStep], scope: &Scope) -> Datum<'static> {
    follow(value, steps, &Scope { document: value, ..*scope }).into_owned()
}

#[inline(always)]
fn named_child<'a>(value: Value<'a>, step: &PathStep) -> Option<Value<'a>> {
    match step {
        PathStep::Name(name) if value.kind != Kind::Array => value.child(name.as_bytes()),
        _ => None,
    }
}

#[inline]
fn follow<'a>(mut value: Value<'a>, steps: &[PathStep], scope: &Scope) -> Datum<'a> {
    for (done, step) in steps.iter().enumerate() {
        let Some(child) = named_child(value, step) else { return follow_many(value, &steps[done..], scope) };
        value = child;
    }
    value.into()
}

/// Follows steps that may select several values.
fn follow_many<'a>(start: Value<'a>, steps: &[PathStep], scope: &Scope) -> Datum<'a> {
    let (mut values, mut crossed) = (smallvec::SmallVec::<[Value; 8]>::from_elem(start, 1), false);
    for step in steps {
        for value in std::mem::take(&mut values) {
            match step {
                PathStep::Name(name) => {
                    crossed |= value.kind == Kind::Array;
                    value.each_item(|item| {
                        values.extend(item.children(name.as_bytes()).into_iter().map(|child| child.1))
                    });
                }
                PathStep::Fact(_) => {}
                PathStep::Index(index) => values.extend(value.items().nth(*index)),
                PathStep::Itself => values.push(value),
                PathStep::Computed(step) if let Some(index) = step.index(value, scope) => {
                    values.extend(value.items().nth(index as usize).filter(|_| index >= 0.0 && index.fract() == 0.0))
                }
                PathStep::Computed(Computed { may_be_condition: false, .. }) => {}
                PathStep::Where(condition) | PathStep::Computed(Computed { expr: condition, .. }) => {
                    value.each_item(|item| {
                        if item.kind != Kind::Missing && condition.holds(&Scope { document: item, ..*scope }) {
                            values.push(item);
                        }
                    })
                }
            }
        }
    }
    match values[..] {
        [] => Datum::MISSING,
        [only] if !crossed => only.into(),
        _ => {
            let mut array = Builder::default();
            values.iter().flat_map(|value| value.items()).for_each(|item| array.leaf(b"", item));
            Datum::owned(Kind::Array, array.bytes)
        }
    }
}
