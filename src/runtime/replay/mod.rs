//! With no checkpoints, what a broker must keep for the next run, and what that run must not write.
//!
//! A step's rows are made of records from a stretch of time before them. Taking that from the watermarks, back to the
//! sources, gives the earliest document that a future row can need. A broker is told of the documents before it, with
//! that time as the *horizon*. The next run goes the other way, from the horizons to the first row of each step that
//! lacks no document. Those before it were all written, and would now be wrong, so they are dropped.

mod dependence;
#[cfg(test)]
mod tests;

pub use dependence::fit_brokers;

use super::stage::Stage;
use super::written::Written;
use crate::operator::Operator;
use crate::operator::changes::Current;
use crate::operator::filter::{ENDED_US, Tolerances};
use crate::operator::join::{Choice, Conditions, LEFT, RIGHT};
use crate::operator::window::{Release, Window};
use crate::plan::{Node, Plan, Port, SourcePlan};

/// In place of the earliest time that is needed: none of what has come so far, or all of it.
pub const NOTHING: i64 = ENDED_US;
const EVERYTHING: i64 = i64::MIN;

/// How far before a row's time its records can end.
#[derive(Debug, Clone, Copy)]
enum Reach {
    Within(i64),
    /// The row's time is the last of its window.
    Window {
        size_us: i64,
        advance_us: i64,
    },
    Unbounded,
}

impl Reach {
    /// The earliest record that the rows from `rows_us` on need.
    fn back_us(self, rows_us: i64) -> i64 {
        match self {
            _ if rows_us == NOTHING || rows_us == EVERYTHING => rows_us,
            Self::Within(reach_us) => rows_us.saturating_sub(reach_us),
            Self::Window { size_us, advance_us } => round_up(rows_us.saturating_sub(size_us - 1), advance_us),
            Self::Unbounded => EVERYTHING,
        }
    }

    /// The time from which no row needs a record before `horizon_us`.
    fn forward_us(self, horizon_us: i64) -> i64 {
        match self {
            _ if horizon_us == i64::MIN => i64::MIN,
            Self::Within(reach_us) => horizon_us.saturating_add(reach_us),
            Self::Window { size_us, advance_us } => {
                round_up(horizon_us, advance_us).saturating_add(size_us - advance_us)
            }
            // Nothing was passed over for this step's sake.
            Self::Unbounded => i64::MIN,
        }
    }

    fn of_dedup(tolerances: Option<Tolerances>) -> Self {
        tolerances.map_or(Self::Within(0), |it| it.window_us.map_or(Self::Unbounded, Self::Within))
    }

    fn of_once(node: &Node) -> Self {
        Self::of_dedup(node.once.as_ref().map(|once| once.tolerances))
    }

    fn of_join(conditions: &Conditions, side: usize) -> Self {
        let between_us = conditions.between_us.map(|[least_us, most_us]| most_us.max(least_us.saturating_neg()));
        match (conditions.within_us.into_iter().chain(between_us).min(), conditions.choice) {
            _ if conditions.latest_by[side].is_some() || conditions.tracking.is_some() => Self::Unbounded,
            (_, Some(Choice::AsOf)) if side == LEFT => Self::Within(0),
            (Some(gap_us), None | Some(Choice::AsOf | Choice::Next)) => Self::Within(gap_us),
            // The row may have the time of the nearest, and its rivals lie as far on the other side.
            (Some(gap_us), Some(_)) if !conditions.has_spans => Self::Within(gap_us.saturating_mul(2)),
            _ => Self::Unbounded,
        }
    }

    fn of(plan: &Plan, port: Port) -> Self {
        let node = &plan.nodes[port.node];
        let is_timeless = |input: usize| !plan.sources[input].dissector.is_timed;
        match &node.operator {
            _ if plan.dissector(port).is_some_and(|dissector| !dissector.retiming.is_empty()) => Self::Unbounded,
            Operator::Pass | Operator::Unnest | Operator::Limit(_) => Self::Within(0),
            Operator::Current(Current::Net { by_time: true }) => Self::Within(0),
            Operator::Current(_) => Self::Unbounded,
            Operator::Join(_) if is_stateless(node) && node.table.is_some_and(is_timeless) => Self::Within(0),
            Operator::Join(conditions) => Self::of_join(conditions, port.side),
            Operator::Group(grouping) => match grouping.window {
                Window::Hopping { size_us, advance_us } => Self::Window { size_us, advance_us },
                other => other.longest_us().map_or(Self::Unbounded, |longest_us| Self::Within(longest_us - 1)),
            },
            Operator::Order(ordering) => ordering.reach_us().map_or(Self::Unbounded, Self::Within),
        }
    }
}

fn round_up(time_us: i64, step_us: i64) -> i64 {
    time_us.saturating_add((step_us - time_us.rem_euclid(step_us)) % step_us)
}

/// Whether a record's rows come at once, and need no other record of a stream.
fn is_stateless(node: &Node) -> bool {
    match &node.operator {
        Operator::Pass | Operator::Unnest | Operator::Limit(_) => true,
        Operator::Join(conditions) => node.table.is_some() && forgets(conditions, LEFT),
        Operator::Order(ordering) => ordering.release == Release::AtOnce && ordering.analytics.is_empty(),
        Operator::Current(_) | Operator::Group(_) => false,
    }
}

/// Whether a record of `side` leaves no trace in a join whose other side has ended.
fn forgets(conditions: &Conditions, side: usize) -> bool {
    let is_symmetric = conditions.choice.is_none() && conditions.join_type.writes_pairs();
    !conditions.join_type.writes_unmatched(1 - side)
        && conditions.latest_by[side].is_none()
        && conditions.tracking.is_none()
        && !conditions.takes_changes
        && (side == LEFT || is_symmetric)
}

fn session_gap_us(node: &Node) -> Option<i64> {
    let Operator::Group(grouping) = &node.operator else { return None };
    if let Window::Session { gap_us } = grouping.window { Some(gap_us) } else { None }
}

/// The earliest record of a side that is needed, given the earliest of the stage's rows that later ones need.
fn needed_at_us(plan: &Plan, stage: &mut Stage, side: usize, wanted_us: i64) -> i64 {
    let (node, reach) = (stage.node, Reach::of(plan, Port { node: stage.number, side }));
    if is_stateless(node) {
        return reach.back_us(wanted_us);
    }
    let rows_us = wanted_us.min(stage.output.watermark_us);
    if let Some(gap_us) = session_gap_us(node).filter(|_| wanted_us == NOTHING) {
        let starts_us = stage.shards.iter_mut().filter_map(|shard| shard.windows()?.earliest_session_us());
        return Reach::Within(gap_us).back_us(starts_us.fold(rows_us, i64::min));
    }
    let is_forgotten = wanted_us == NOTHING
        && stage.watermarks_us[1 - side] == ENDED_US
        && node.conditions().is_some_and(|conditions| forgets(conditions, side));
    match reach.back_us(rows_us) {
        EVERYTHING if is_forgotten => NOTHING,
        needed_us => needed_us,
    }
}

/// For each source, a time before which no document has a part in any row that this process has yet to write.
pub fn needed_from_us<'p>(
    plan: &Plan,
    stages: &mut [Stage],
    sources: impl Iterator<Item = &'p SourcePlan>,
) -> Vec<i64> {
    let mut needed_us = vec![[NOTHING; 2]; plan.nodes.len()];
    for stage in stages.iter_mut().rev() {
        let later_us = stage.node.consumers.iter().map(|consumer| needed_us[consumer.port.node][consumer.port.side]);
        let wanted_us = Reach::of_once(stage.node).back_us(later_us.min().unwrap_or(NOTHING));
        needed_us[stage.number] = match stage.output.sink.as_ref().is_some_and(|sink| sink.holds_rows()) {
            true => [EVERYTHING; 2],
            false => [LEFT, RIGHT].map(|side| needed_at_us(plan, stage, side, wanted_us)),
        };
    }
    let of_source = |SourcePlan { port, rules, .. }: &SourcePlan| {
        let held_us = if rules.prefer_last { stages[port.node].watermarks_us[port.side] } else { NOTHING };
        Reach::of_dedup(rules.dedup).back_us(needed_us[port.node][port.side].min(held_us))
    };
    sources.map(of_source).collect()
}

/// By node. `horizons_us` has the sources whose earlier documents were left to an earlier run.
pub fn written(plan: &Plan, horizons_us: &[(usize, i64)]) -> Vec<Written> {
    let mut whole_from_us = vec![[i64::MIN; 2]; plan.nodes.len()];
    for &(input, horizon_us) in horizons_us {
        let SourcePlan { port, rules, .. } = &plan.sources[input];
        whole_from_us[port.node][port.side] = Reach::of_dedup(rules.dedup).forward_us(horizon_us);
    }
    let of_node = |(number, node): (usize, &Node)| {
        let (sides_us, reach) = (whole_from_us[number], |side| Reach::of(plan, Port { node: number, side }));
        let rows_us = reach(LEFT).forward_us(sides_us[LEFT]).max(reach(RIGHT).forward_us(sides_us[RIGHT]));
        for Port { node: later, side } in node.consumers.iter().map(|consumer| consumer.port) {
            whole_from_us[later][side] = Reach::of_once(node).forward_us(rows_us);
        }
        match session_gap_us(node) {
            Some(gap_us) if sides_us[LEFT] > i64::MIN => {
                Written::SessionsStartingBefore(sides_us[LEFT].saturating_add(gap_us))
            }
            _ if is_stateless(node) || rows_us == i64::MIN => Written::None,
            _ => Written::Before(rows_us),
        }
    };
    plan.nodes.iter().enumerate().map(of_node).collect()
}
