//! One shard of an operator in format 1.

use super::layout::{Accumulator, Partition, Session};
use super::values::Values;
use crate::checkpoint::manifest::{Name, PartWriter};
use crate::error::{Result, bail};
use crate::operator::Operator;
use crate::operator::join::{Conditions, LEFT, RIGHT};
use crate::operator::window::Window;
use crate::plan::{Plan, Port};
use crate::state::snapshot::Writer;
use serde_json::json;

/// Returns how many matches it had found.
pub fn shard(input: &mut Values, part: &mut PartWriter, plan: &Plan, node: usize, shard: usize) -> Result<u64> {
    let (operator, mut matches) = (&plan.nodes[node].operator, 0);
    if operator.revises() {
        bail!(State: "the state has each change of an EMIT CHANGES query or of a key's versions as a row of its own, and so the wrong results; start the job again with none");
    }
    if let Operator::Join(_) = operator {
        matches = input.next()?;
        // How far its last search for a nearest place went; and beside a table, the stream's watermark.
        (0..if plan.nodes[node].has_state() { 1 } else { 2 }).try_for_each(|_| input.skip())?;
    }
    if !plan.nodes[node].has_state() {
        return Ok(matches);
    }
    let write = |out: &mut Writer| match operator {
        Operator::Pass | Operator::Unnest | Operator::Current(_) => Ok(()),
        Operator::Limit(_) => out.value(&input.next::<u64>()?),
        Operator::Join(conditions) => {
            let is_timed = |side| plan.dissector(Port { node, side }).is_some_and(|dissector| dissector.is_timed);
            join(input, out, conditions, [LEFT, RIGHT].map(is_timed))
        }
        Operator::Group(grouping) if matches!(grouping.window, Window::Session { .. }) => {
            out.value(&json!({ "last_row": input.next::<u64>()? }))?;
            input.keyed::<i64>(out)?;
            input.sorted::<Session>(out)?;
            input.sorted::<()>(out)
        }
        Operator::Group(_) => {
            let (next_start_us, last_row, starts_us): (i64, u64, Vec<i64>) =
                (input.next()?, input.next()?, input.next()?);
            out.value(&json!({ "next_start_us": next_start_us, "last_row": last_row, "starts_us": starts_us }))?;
            starts_us.iter().try_for_each(|_| input.keyed::<Vec<Accumulator>>(out))
        }
        Operator::Order(ordering) => {
            input.sorted_records(out)?;
            ordering.analytics.iter().try_for_each(|_| {
                out.value(&json!({ "last_row": input.next::<u64>()? }))?;
                input.keyed::<Partition>(out)
            })
        }
    };
    part.section(Name::Shard(node, shard), write).map(|()| matches)
}

fn join(input: &mut Values, out: &mut Writer, conditions: &Conditions, is_timed: [bool; 2]) -> Result<()> {
    out.value(&json!({ "is_crowded": false }))?;
    for side in [LEFT, RIGHT] {
        out.value(&json!({ "watermark_us": input.next::<i64>()? }))?;
        input.records(out, conditions.keys.len(), is_timed[side])?;
        // Its lists of deadlines, starts and sequences are worked out from the records.
        (0..2 + usize::from(conditions.latest_by[side].is_some())).try_for_each(|_| input.skip_entries())?;
        out.end()?;
    }
    if conditions.latest_by != [None; 2] {
        out.value(&json!({ "watermarks_us": input.next::<[i64; 2]>()? }))?;
        input.sorted_records(out)?;
        [LEFT, RIGHT].into_iter().try_for_each(|_| input.keyed::<Option<u64>>(out))?;
    }
    Ok(())
}
