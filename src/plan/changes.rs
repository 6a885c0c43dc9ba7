//! Works out where withdrawals and deletions go. They are made only where a later step, or a sink with a key, needs them.

use crate::document::record::{DELETION, WITHDRAWAL};
use crate::operator::changes::Current;
use crate::operator::join::LEFT;
use crate::spec::{Feed, Operation, Spec, Step};

/// Kinds of change, as bits.
#[derive(Debug, Clone, Default)]
pub(super) struct StepChanges {
    /// By side, those that can come to it, and those that it wants.
    pub coming: [u8; 2],
    pub taken: [u8; 2],
    /// Those that its rows can be.
    pub given: u8,
}

/// The kinds that a step passes on from a side, each as the rows that a new record would make.
fn passed(spec: &Spec, step: &Step, side: usize) -> u8 {
    let has_table = || matches!(step.edges[1].feed, Feed::Input(input) if spec.inputs[input].is_table);
    match &step.operation {
        Operation::Pass | Operation::Union => WITHDRAWAL | DELETION,
        Operation::Join(join) if side == LEFT && has_table() && join.track.is_none() => WITHDRAWAL | DELETION,
        Operation::Unnest(_) => WITHDRAWAL,
        // It is on its way to end a version.
        Operation::Order(_) if step.edges[side].latest_by.is_some() => DELETION,
        _ => 0,
    }
}

/// By step.
pub(super) fn trace(spec: &Spec) -> Vec<StepChanges> {
    let (mut all, mut wanted) = (vec![StepChanges::default(); spec.steps.len()], vec![0; spec.steps.len()]);
    for (number, step) in spec.steps.iter().enumerate().rev() {
        let is_keyed = step.output.as_ref().is_some_and(|output| output.key.is_some() || output.has_key_columns);
        wanted[number] |= if is_keyed { WITHDRAWAL | DELETION } else { 0 };
        for (side, edge) in step.edges.iter().enumerate() {
            all[number].taken[side] = match &step.operation {
                operation if operation.takes_withdrawals() => WITHDRAWAL,
                Operation::Join(_) | Operation::Current(_) if edge.latest_by.is_some() => DELETION,
                _ => wanted[number] & passed(spec, step, side),
            };
            if let Feed::Step(earlier) = edge.feed {
                wanted[earlier] |= all[number].taken[side];
            }
        }
    }
    for (number, step) in spec.steps.iter().enumerate() {
        let mut given = match &step.operation {
            Operation::Current(Current::Latest { .. }) => WITHDRAWAL | DELETION,
            Operation::Current(Current::Net { .. }) => 0,
            operation if operation.takes_withdrawals() => WITHDRAWAL,
            Operation::Group(grouping) if grouping.emits_changes => wanted[number] & WITHDRAWAL,
            _ => 0,
        };
        for (side, edge) in step.edges.iter().enumerate() {
            all[number].coming[side] = match edge.feed {
                Feed::Step(earlier) => all[earlier].given,
                Feed::Input(input) if spec.inputs[input].may_delete() => DELETION,
                Feed::Input(_) => 0,
            };
            given |= all[number].coming[side] & all[number].taken[side] & passed(spec, step, side);
        }
        all[number].given = given;
    }
    all
}
