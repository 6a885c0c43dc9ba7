//! A call of an aggregate, as planned.

use super::keys::Keys;
use super::{Values, pick};
use crate::document::{Datum, Kind, Value, pack, time};
use crate::expr::{Call, Function, Modifiers};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Aggregate<K = usize> {
    pub function: Function,
    pub arguments: Vec<K>,
    #[serde(default)]
    pub modifiers: Modifiers,
    /// For ordering times that name none. Planning puts it in.
    #[serde(skip, default = "utc")]
    pub zone: &'static TimeZone,
}

fn utc() -> &'static TimeZone {
    &time::UTC
}

#[inline(always)]
pub(super) fn is_null(value: Value) -> bool {
    value.is_null() || (value.kind == Kind::Tagged && value.plain().value().is_null())
}

pub(super) fn packed(values: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| pack(&mut bytes, b"", value));
    bytes
}

pub(super) fn array<'d>(items: impl IntoIterator<Item = Datum<'d>>) -> Datum<'static> {
    let mut bytes = Vec::new();
    items.into_iter().for_each(|item| pack(&mut bytes, b"", item.value()));
    if bytes.is_empty() { Datum::NULL } else { Datum::owned(Kind::Array, bytes) }
}

impl<K> Aggregate<K> {
    pub fn new(function: Function, arguments: Vec<K>) -> Self {
        Self { function, arguments, modifiers: Modifiers::default(), zone: utc() }
    }

    /// `arguments` stand for the call's own.
    pub fn of(call: &Call, arguments: Vec<K>) -> Self {
        Self { modifiers: call.modifiers.clone(), ..Self::new(call.function, arguments) }
    }

    pub fn map_slots(&self, zone: &'static TimeZone, slot: impl FnMut(&K) -> usize) -> Aggregate {
        let arguments = self.arguments.iter().map(slot).collect();
        Aggregate { function: self.function, arguments, modifiers: self.modifiers.clone(), zone }
    }
}

impl Aggregate {
    /// The first argument.
    #[inline(always)]
    pub fn subject<'a>(&self, values: &[Value<'a>]) -> Value<'a> {
        self.arguments.first().map_or(Value::bool(true), |&slot| values[slot])
    }

    /// Its own order, over its arguments.
    pub(super) fn keys(&self) -> Keys<'_> {
        Keys { by: &self.modifiers.order, zone: self.zone }
    }

    /// Whether a row with these arguments counts.
    pub(super) fn takes(&self, arguments: &[Value]) -> bool {
        let deciding = if self.modifiers.keeps_nulls { self.modifiers.filter } else { Some(0) };
        deciding.and_then(|at| arguments.get(at)).is_none_or(|&value| !is_null(value))
    }

    #[inline(always)]
    fn is_traced_by_subject(&self) -> bool {
        self.arguments.len() < 2 || matches!(self.function, Function::ArgMin | Function::ArgMax | Function::Lag)
    }

    /// What taking a row out again needs: its subject, or else an array of its arguments.
    #[inline(always)]
    pub fn trace<'a>(&self, values: &[Value<'a>]) -> Datum<'a> {
        match self.is_traced_by_subject() {
            true => self.subject(values).into(),
            false => Datum::owned(Kind::Array, packed(&pick(values, &self.arguments))),
        }
    }

    /// The arguments in a [`Self::trace`].
    #[inline(always)]
    pub(super) fn traced<'a>(&self, trace: Value<'a>) -> Values<'a> {
        if self.is_traced_by_subject() {
            Values::from_slice(&[trace])
        } else {
            trace.members().map(|it| it.1).collect()
        }
    }

    /// The default of `LAG` or `LEAD`.
    pub(super) fn default<'a>(&self, values: &[Value<'a>]) -> Value<'a> {
        self.arguments.get(1).map_or(Value::NULL, |&slot| values[slot])
    }
}
