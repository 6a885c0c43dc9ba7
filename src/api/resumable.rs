//! Refuses checkpoints for a job that could not go on from one.

use crate::connect::Location;
use crate::error::{Error, Result};
use crate::message::{Setting, message};
use crate::operator::join::RIGHT;
use crate::spec::{Feed, Operation, Spec};

pub fn check(job: &Spec) -> Result<()> {
    let Some(state) = &job.state else { return Ok(()) };
    let setting = if state.warehouse.is_some() { Setting::Warehouse } else { Setting::State };
    if let Some(output) = job.outputs().find(|output| output.is_aligned && output.target.is_some()) {
        let why = message!(
            setting,
            " cannot go on in ",
            output.name(),
            " as a table, whose widths depend on its rows; write ndjson or csv"
        );
        return Err(Error::conflict(setting, Setting::OutputFormat, why));
    }
    for step in &job.steps {
        if let Operation::Join(join) = &step.operation
            && join.join_type.writes_unmatched(RIGHT)
            && let Feed::Input(input) = step.edges[RIGHT].feed
            && job.inputs[input].is_table
            && let [Location::Table(table)] = &job.inputs[input].input.expand(false)?[..]
        {
            let why = " could change between two runs, so a right or full join with it cannot be resumed; save it to a file, or leave out ";
            return Err(Error::conflict(setting, Setting::JoinType, message!(&table.shown, why, setting)));
        }
    }
    Ok(())
}
