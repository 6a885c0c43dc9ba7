//! What a join can tell from the values that its rows must not repeat.

use super::conditions::{Conditions, LEFT, Once, RIGHT};
use super::crowds::write_likeness;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::expr::Expr;

fn add_slots(expr: &Expr, slots: &mut [Vec<usize>; 2]) {
    if let Expr::Slot { side, index } = *expr {
        slots[side].push(index);
    }
    expr.parts().iter().for_each(|part| add_slots(part, slots));
}

impl Once {
    /// `None` unless a record can have many rows, and their slots alone decide the `values`.
    pub fn of(values: &[Expr], has_window: bool, conditions: &Conditions) -> Option<Self> {
        let Conditions { join_type, residual, .. } = conditions;
        let has_pairs = !conditions.left_waits() && !conditions.takes_changes && join_type.writes_pairs();
        if !has_pairs || values.iter().any(|value| !value.paths().is_empty() || value.reads_clock()) {
            return None;
        }
        let mut slots = <[Vec<usize>; 2]>::default();
        values.iter().for_each(|value| add_slots(value, &mut slots));
        let is_plain = values.iter().all(|value| matches!(value, Expr::Slot { .. }));
        let sole_side = [LEFT, RIGHT].into_iter().find(|&side| is_plain && slots[1 - side].is_empty());

        let mut deciding = slots.clone();
        residual.iter().for_each(|residual| add_slots(residual, &mut deciding));
        let compared = conditions.keys.len() + 2 * usize::from(conditions.pattern_side.is_some());
        for side in [LEFT, RIGHT] {
            deciding[side].extend((0..compared).chain(conditions.layout(side).radius_slot));
        }
        let is_steady = conditions.latest_by == [None; 2] && !residual.iter().any(Expr::reads_clock);
        Some(Self { slots, has_window, sole_side, deciding: is_steady.then_some(deciding) })
    }

    /// Whether probes that differ only in time have the same rows with the partners that they share.
    pub(super) fn ignores_time(&self, conditions: &Conditions) -> bool {
        !(self.has_window || conditions.uses_time() && conditions.has_spans)
    }

    /// Whether probes look for the records of `side` in a part of their window.
    pub(super) fn needs_timeline(&self, conditions: &Conditions, side: usize) -> bool {
        match self.sole_side {
            Some(sole_side) => sole_side != side && (self.has_window || conditions.uses_time()),
            None => self.deciding.is_some() && conditions.uses_time() && self.ignores_time(conditions),
        }
    }

    /// What a probe shares with those that have the same partners and values, in the same window.
    pub(super) fn likeness(&self, conditions: &Conditions, side: usize, record: Record) -> Option<Vec<u8>> {
        let span = if self.ignores_time(conditions) { Span::default() } else { record.span() };
        let (mut likeness, slots) = (Vec::new(), &self.deciding.as_ref()?[side]);
        write_likeness(&mut likeness, record, span, slots);
        Some(likeness)
    }
}
