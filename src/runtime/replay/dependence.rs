//! Tells each broker's client what the job would make of only some of its messages.

use super::{forgets, is_stateless};
use crate::connect::Location;
use crate::connect::broker::Dependence;
use crate::error::Result;
use crate::operator::Operator;
use crate::operator::join::{LEFT, RIGHT};
use crate::plan::{Plan, Port};

/// By node and side, whether all that comes there is read from its start by every run.
fn fixed_sides(plan: &Plan, locations: &[Vec<Location>]) -> Vec<[bool; 2]> {
    let mut is_fixed = vec![[true; 2]; plan.nodes.len()];
    for (source, locations) in plan.sources.iter().zip(locations) {
        is_fixed[source.port.node][source.port.side] &= locations.iter().all(|it| it.size_bytes().is_some());
    }
    for (number, node) in plan.nodes.iter().enumerate() {
        let are_rows_fixed = is_fixed[number] == [true; 2];
        node.consumers.iter().for_each(|later| is_fixed[later.port.node][later.port.side] &= are_rows_fixed);
    }
    is_fixed
}

/// That of one step alone.
fn of_step(plan: &Plan, Port { node, side }: Port, is_other_fixed: bool) -> Dependence {
    let node = &plan.nodes[node];
    match &node.operator {
        _ if is_stateless(node) => Dependence::None,
        Operator::Join(conditions) if is_other_fixed && forgets(conditions, side) => Dependence::None,
        Operator::Join(conditions) => {
            let judges = |side| conditions.join_type.writes_unmatched(side) || conditions.latest_by[side].is_some();
            if judges(LEFT) || judges(RIGHT) || conditions.left_waits() || conditions.takes_changes {
                Dependence::Wrong
            } else {
                Dependence::Incomplete
            }
        }
        Operator::Order(ordering) if ordering.analytics.is_empty() => Dependence::Incomplete,
        _ => Dependence::Wrong,
    }
}

/// `locations` are by input. Fails if a broker cannot serve the job.
pub fn fit_brokers(plan: &Plan, has_state: bool, locations: &mut [Vec<Location>]) -> Result<()> {
    let (is_fixed, mut sides) = (fixed_sides(plan, locations), vec![[Dependence::None; 2]; plan.nodes.len()]);
    for (number, node) in plan.nodes.iter().enumerate().rev() {
        let later = node.consumers.iter().map(|later| sides[later.port.node][later.port.side]);
        let later = later.max().unwrap_or(Dependence::None);
        let own = |side: usize| of_step(plan, Port { node: number, side }, is_fixed[number][1 - side]);
        sides[number] = [LEFT, RIGHT].map(|side| own(side).max(later));
    }
    for (source, locations) in plan.sources.iter().zip(locations) {
        let own = if source.rules.prefer_last { Dependence::Incomplete } else { Dependence::None };
        for location in locations {
            if let Location::Broker(address) = location {
                *address = address.fitted(own.max(sides[source.port.node][source.port.side]), has_state)?.into();
            }
        }
    }
    Ok(())
}
