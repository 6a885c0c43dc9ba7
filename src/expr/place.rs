//! Finds the name and the declared reference system that go with an expression's value, when it is read as a place.

use super::{Expr, Op, Path, PathStep, Root, Scope};
use crate::document::place::{Context, DECLARATIONS};
use crate::document::{Datum, Kind, Value, Want};
use crate::format::{Format, Reading};

impl Expr {
    /// The arguments of every function in it that takes places.
    pub fn place_arguments(&self) -> Vec<&Expr> {
        match self {
            Self::Apply(Op::Call(function), arguments) if function.takes_places() => {
                arguments.iter().take(function.places).collect()
            }
            other => other.parts().iter().flat_map(Self::place_arguments).collect(),
        }
    }

    #[inline]
    pub fn place_context<'a>(&'a self, scope: &Scope<'a>) -> Context<'a> {
        match self {
            _ if let Some(path) = self.as_path() => path.place_context(scope),
            Self::Slot { side, index } => Context::unpack(slot_name(scope, *side, *index)),
            _ => Context::NONE,
        }
    }

    /// The context of its `value`, as something that a function can be given.
    pub(super) fn packed_place_context<'a>(&self, value: Value, scope: &Scope<'a>) -> Datum<'a> {
        match self {
            Self::Slot { side, index } => Value::new(Kind::Opaque, slot_name(scope, *side, *index)).into(),
            _ if let Some(path) = self.as_path() => Datum::owned(Kind::Opaque, path.place_context(scope).pack(value)),
            _ => Datum::NULL,
        }
    }
}

/// Slots have no names, so a slot that holds a place keeps the place's context there instead.
fn slot_name<'a>(scope: &Scope<'a>, side: usize, index: usize) -> &'a [u8] {
    let mut slots = scope.slots[side];
    slots.nth(index).map_or(&[], |slot| slot.0)
}

impl Path {
    /// The names on the way to the value, and what is declared along it and in the envelope.
    pub fn place_context<'a>(&'a self, scope: &Scope<'a>) -> Context<'a> {
        let steps = &self.steps[if scope.xml { self.record_steps } else { 0 }..];
        let mut context = Context::NONE;
        if self.root != Root::Document {
            return self.names().fold(context, |context, name| context.member(name.as_bytes()));
        }
        let levels: smallvec::SmallVec<[Value; 4]> =
            scope.parents.members().map(|level| level.1).filter(|level| !level.data.is_empty()).collect();
        context = levels.iter().rev().fold(context, |context, level| context.within(*level));
        context = context.member(element_name(scope.markup));
        // A document that is taken by shortcut declares nothing above the shortcut's end.
        let shortcut = self.shortcut.zip(scope.reached);
        let mut value = scope.document;
        for (done, step) in steps.iter().enumerate() {
            if let Some(((end, _), reached)) = shortcut.filter(|((_, length), _)| *length == done) {
                value = reached.value(end);
            }
            value = match step {
                PathStep::Name(name) if value.is_null() => {
                    context = context.member(name.as_bytes());
                    continue;
                }
                PathStep::Name(name) => {
                    // Of several items, the first that has the name speaks for all.
                    let child = |item: Value<'a>| Some((item, *item.children(name.as_bytes()).first()?));
                    let Some((holder, (name, child))) = value.items().find_map(child) else { break };
                    context = context.within(holder).member(name);
                    child
                }
                PathStep::Index(index) => value.items().nth(*index).unwrap_or(Value::MISSING),
                _ => value,
            };
        }
        context
    }

    /// Adds what [`Self::place_context`] looks for in the document, and in its envelope.
    pub fn add_place_declarations(&self, reading: &mut Reading) {
        let want_all =
            |want: &mut Want| DECLARATIONS.iter().for_each(|name| want.descend(name.as_bytes()).take_whole());
        if self.root == Root::Document {
            want_all(&mut reading.parent_want);
            let names = self.names().skip(if reading.format == Format::Xml { self.record_steps } else { 0 });
            names.fold(&mut reading.want, |want, name| {
                want_all(want);
                want.descend(name.as_bytes())
            });
        }
    }
}

/// The name in the start tag that `markup` begins with.
fn element_name(markup: &[u8]) -> &[u8] {
    let tag = markup.get(1..).unwrap_or_default();
    tag.split(|byte| matches!(byte, b'>' | b'/' | ..=b' ')).next().unwrap_or_default()
}
