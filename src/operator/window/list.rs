//! Aggregates that keep their rows' values as they came: lists, joined text, the first and the last, and a product.

use super::aggregate::{Aggregate, array, packed};
use crate::document::number::{Number, to_f64};
use crate::document::{Datum, Kind, Value};
use crate::expr::{Function, Parameter};
use crate::failure::within_limit;
use crate::state::{Queue, Spillable};

/// A row's number, and its value. In a call with an order of its own, that is an array of the arguments.
pub(super) type Listed = (u64, Datum<'static>);

impl Spillable for Listed {
    fn heap_bytes(&self) -> usize {
        self.1.value().data.len()
    }
}

impl Aggregate {
    pub(super) fn listed(&self, row: u64, arguments: &[Value]) -> Listed {
        match arguments {
            [subject, ..] if self.modifiers.order.is_empty() => (row, Datum::from(*subject).into_owned()),
            _ => (row, Datum::owned(Kind::Array, packed(arguments))),
        }
    }

    /// Keeps no more than the result needs, now or once the oldest rows have left.
    pub(super) fn list(&self, items: &mut Queue<Listed>, mut item: Listed, slides: bool) {
        match self.function {
            Function::First if !slides => drop(items.pop_back_if(|first| item.0 < first.0)),
            Function::Last => drop(items.pop_back_if(|last| last.0 <= item.0)),
            Function::Product => {
                let Some(factor) = to_f64(item.1.value()) else { return };
                let so_far = items.pop_back_if(|_| !slides).map_or(1.0, |product| product.1.value().double());
                item.1 = Datum::double(so_far * factor);
            }
            _ => return items.push_back(item),
        }
        if items.is_empty() || self.function == Function::Product {
            items.push_back(item);
        }
    }

    pub(super) fn list_result<'a>(&self, items: &'a Queue<Listed>) -> Option<Datum<'a>> {
        let first = items.front()?;
        if matches!(self.function, Function::First | Function::Last) {
            return Some(first.1.value().into());
        } else if self.function == Function::Product {
            return Some(Number::Float(items.iter().map(|item| item.1.value().double()).product()).datum());
        }
        let mut items = Vec::from_iter(items.iter());
        items.sort_by_key(|item| item.0);
        let mut values = Vec::from_iter(items.iter().map(|item| item.1.value()));
        if !self.modifiers.order.is_empty() {
            let sorted = self.keys().sorted(values.len(), |at| values[at].members());
            values = sorted.into_iter().map(|at| values[at].members().next_value()).collect();
        }
        let Parameter::Separator(separator) = &self.modifiers.parameter else {
            return Some(array(values.into_iter().map(Datum::from)));
        };
        let texts = Vec::from_iter(values.into_iter().filter_map(Value::to_text));
        let bytes: usize = texts.iter().map(|text| text.len() + separator.len()).sum();
        within_limit(bytes).filter(|_| !texts.is_empty()).map(|_| Datum::text(texts.join(separator)))
    }
}
