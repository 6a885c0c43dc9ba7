//! The least and the greatest: `MIN`, `MAX`, `ARG_MIN` and `ARG_MAX`.

use super::aggregate::Aggregate;
use crate::document::number::{self, Number};
use crate::document::order::Rank;
use crate::document::{Datum, Kind, Sense, Value, exact};
use crate::expr::Function;
use crate::state::{Queue, Spillable};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

/// A row that is, or may become, the least or greatest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contender {
    pub(super) row: u64,
    pub(super) by: Datum<'static>,
    number: Option<Number>,
    /// What `ARG_MIN` and `ARG_MAX` give.
    value: Datum<'static>,
}

impl Spillable for Contender {
    fn heap_bytes(&self) -> usize {
        self.by.value().data.len() + self.value.value().data.len()
    }
}

/// A number that nothing but its size can rank.
#[inline(always)]
fn bare_number(value: Value) -> Option<Number> {
    Number::of(value).filter(|_| value.kind != Kind::Tagged)
}

#[inline(always)]
pub(super) fn each_item<'a>(value: Value<'a>, mut visit: impl FnMut(Value<'a>)) {
    if value.kind == Kind::Array { value.each_item(visit) } else { visit(value) }
}

/// A value that was picked by its order. Numeric text comes out as a number. An epoch stays the time that it is.
pub(super) fn presented(by: Value) -> Datum {
    match by.sense() {
        sense if sense == Some(Sense::Text) || exact::is_exact(by) => by.into(),
        sense
            if matches!(by.spelling().kind, Kind::Text | Kind::Object)
                && let Some(number) = Number::of(by).and_then(|_| number::spelt(by)) =>
        {
            if let Some(sense @ Sense::Time(_)) = sense { sense.given_to(number.value()) } else { number }
        }
        _ => by.into(),
    }
}

impl Aggregate {
    fn is_greatest(&self) -> bool {
        matches!(self.function, Function::Max | Function::ArgMax)
    }

    /// `Less` if `a` is the better.
    #[inline(always)]
    fn compare(&self, a: (Value, Option<Number>), b: &Contender) -> Ordering {
        let order = match (a.1, b.number) {
            (Some(Number::Int(a)), Some(Number::Int(b))) => a.cmp(&b),
            (Some(x), Some(y)) if x.to_f64() != y.to_f64() => x.to_f64().total_cmp(&y.to_f64()),
            _ => return self.order(a.0, b.by.value()),
        };
        if self.is_greatest() { order.reverse() } else { order }
    }

    /// `Less` if the standing `a` is the better.
    pub fn order(&self, a: Value, b: Value) -> Ordering {
        Rank::of(a, self.zone).sort(&Rank::of(b, self.zone), self.is_greatest())
    }

    #[inline(always)]
    pub(super) fn enter(
        &self,
        (contenders, bar): (&mut Queue<Contender>, &mut Option<i64>),
        row: u64,
        values: &[Value],
        slides: bool,
    ) {
        let subject = self.subject(values);
        let (by, value) = self.arguments.get(1).map_or((subject, Value::NULL), |&slot| (values[slot], subject));
        if !slides
            && by.kind != Kind::Array
            && let Some(Number::Int(int)) = bare_number(by)
        {
            if bar.is_some_and(|bar| if self.is_greatest() { int <= bar } else { int >= bar }) {
                return;
            }
            *bar = Some(int);
        }
        each_item(by, |by| self.contend(contenders, row, by, value, slides));
    }

    #[inline(always)]
    fn contend(&self, contenders: &mut Queue<Contender>, row: u64, by: Value, value: Value, slides: bool) {
        if !slides && contenders.back().is_some_and(|best| best.by.value() == by) {
            return;
        }
        let number = bare_number(by);
        if number.is_none() && Rank::of(by, self.zone).is_missing() {
            return;
        }
        let is_beaten = |last: &Contender| self.compare((by, number), last).is_lt();
        while contenders.pop_back_if(is_beaten).is_some() {}
        if slides || contenders.is_empty() {
            let [by, value] = [by, value].map(|value| Datum::from(value).into_owned());
            contenders.push_back(Contender { row, by, number, value });
        }
    }

    pub(super) fn merge_best(&self, own: &mut Queue<Contender>, other: &Queue<Contender>) {
        let wins = |rival: &&Contender| {
            own.front().is_none_or(|best| {
                let order = self.compare((rival.by.value(), rival.number), best);
                order.is_lt() || (order.is_eq() && rival.row < best.row)
            })
        };
        if let Some(rival) = other.front().filter(wins) {
            own.pop_back_if(|_| true);
            own.push_back(rival.clone());
        }
    }

    pub(super) fn best_result<'a>(&self, best: &'a Contender) -> Datum<'a> {
        if self.arguments.len() > 1 { best.value.value().into() } else { presented(best.by.value()) }
    }
}
