//! A join's conditions one by one, to tell which of them a pair fails.

use super::conditions::{Conditions, LEFT, RIGHT};
use crate::document::equality;
use crate::document::record::Record;
use crate::expr::{Expr, Op};

#[derive(Debug, Clone, Copy)]
pub enum Check<'c> {
    /// The key in this slot.
    Key(usize),
    Time,
    Place,
    Pattern,
    /// A part of the residual condition.
    Part(&'c Expr),
}

fn parts(condition: &Expr) -> Vec<Check<'_>> {
    match condition.unindexed() {
        Expr::Apply(Op::And, all) => all.iter().flat_map(parts).collect(),
        _ => vec![Check::Part(condition)],
    }
}

impl Conditions {
    /// A pair is a match if it passes them all.
    pub fn checks(&self) -> Vec<Check<'_>> {
        let others = [
            (self.bounds_time() || self.orders_times()).then_some(Check::Time),
            (self.near.is_some() || self.inside).then_some(Check::Place),
            self.pattern_side.map(|_| Check::Pattern),
        ];
        let keys = (0..self.keys.len()).map(Check::Key);
        keys.chain(others.into_iter().flatten()).chain(self.residual.iter().flat_map(parts)).collect()
    }

    pub fn passes(&self, check: Check, pair: [Record; 2]) -> bool {
        let (left, right) = (pair[LEFT], pair[RIGHT]);
        match check {
            Check::Key(slot) => equality::equal(left.slot(slot), right.slot(slot), self.keys[slot]),
            Check::Time => self.times_agree(left.span(), right.span()),
            Check::Place => self.places_agree(left, right),
            Check::Pattern => self.pattern_accepts(pair.map(|record| {
                let mut slots = record.slots();
                self.keys.iter().for_each(|_| _ = slots.next());
                slots
            })),
            Check::Part(part) => self.meets(part, left, right),
        }
    }
}
