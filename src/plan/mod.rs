//! A [`Spec`](crate::spec::Spec) is compiled once to a [`Plan`]: what to take from each document, and the
//! operators that those slots go through.

mod binder;
mod cautions;
mod changes;
mod compile;
mod demands;
mod dissect;
mod dissector;
mod division;
mod explain;
mod join;
mod key_order;
mod needs;
mod output;
mod places;
mod projections;
mod recorder;
mod rewrite;
mod source;
mod timing;
#[cfg(feature = "arrow")]
mod types;

pub use dissect::{Background, Batch, ConventionScan, Conventions, Dissection, Drafts, Unreadable};
pub use dissector::{Dissector, Shown, Slot};
pub use division::{Division, Placing, Readers, Route, shard_of};
pub use explain::explain;
pub use key_order::KeyList;
pub use recorder::Recorder;
pub use rewrite::simplify;
pub use source::SourcePlan;
#[cfg(feature = "arrow")]
pub use types::row_types;

use crate::expr::Expr;
use crate::operator::Operator;
use crate::operator::changes::Current;
use crate::operator::filter::Tolerances;
use crate::operator::join::{Conditions, RIGHT};
use crate::operator::window::{Release, Window};
use crate::render::{RowShape, View};
use crate::spec::Feed;

/// One input of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Port {
    pub node: usize,
    pub side: usize,
}

/// A later node that takes a node's rows, and what it takes from each.
#[derive(Debug)]
pub struct Consumer {
    pub port: Port,
    pub dissector: Dissector,
    /// Whether the rows have times, and so a watermark.
    pub is_timed: bool,
    /// How far their watermark is behind the node's. With `None`, they have none before the end.
    pub lag_us: Option<i64>,
    pub has_spans: bool,
    /// Whether each is a group's value, which lasts until the next.
    pub lasts: bool,
}

/// The values that rows must not repeat.
#[derive(Debug)]
pub struct Once {
    pub values: Vec<Expr>,
    pub tolerances: Tolerances,
}

/// A step of the job, compiled.
#[derive(Debug)]
pub struct Node {
    pub operator: Operator,
    pub feeds: Vec<Feed>,
    /// The input that is its table.
    pub table: Option<usize>,
    /// For a join by a fixed radius, the one that shards' cells are made for. It is no less than the join's own.
    pub cell_radius_m: Option<f64>,
    pub view: View,
    pub once: Option<Once>,
    /// The kinds of change that its rows can be.
    pub gives_changes: u8,
    pub row: Option<RowShape>,
    pub consumers: Vec<Consumer>,
}

impl Node {
    pub fn conditions(&self) -> Option<&Conditions> {
        if let Operator::Join(conditions) = &self.operator { Some(conditions) } else { None }
    }

    /// Whether a checkpoint holds its shards. A table is loaded again, unless its unmatched records are to be written.
    pub fn has_state(&self) -> bool {
        match &self.operator {
            Operator::Pass | Operator::Unnest => false,
            Operator::Join(conditions) => {
                self.table.is_none() || conditions.join_type.writes_unmatched(RIGHT) || conditions.tracking.is_some()
            }
            Operator::Limit(_) | Operator::Current(_) | Operator::Group(_) | Operator::Order(_) => true,
        }
    }

    /// How many aggregates, or calls with `OVER`, it works out.
    pub fn calls(&self) -> usize {
        match &self.operator {
            Operator::Group(grouping) => grouping.aggregates.len(),
            Operator::Order(ordering) => ordering.analytics.len(),
            _ => 0,
        }
    }

    /// Whether it writes nothing until its input ends.
    pub fn waits_for_end(&self) -> bool {
        match &self.operator {
            Operator::Group(grouping) => {
                grouping.window == Window::None && !grouping.emits_changes && !grouping.is_distinct
            }
            Operator::Order(ordering) => ordering.release == Release::AtEnd,
            Operator::Current(current) => *current == Current::Net { by_time: false },
            _ => false,
        }
    }

    /// Whether rows or state wait here until a watermark passes.
    pub fn waits_for_watermark(&self) -> bool {
        match &self.operator {
            Operator::Join(conditions) => {
                (conditions.uses_time() && self.table.is_none()) || conditions.tracking.is_some()
            }
            Operator::Group(grouping) => grouping.window != Window::None,
            Operator::Order(ordering) => matches!(ordering.release, Release::ByWatermark | Release::ByWindow(_)),
            Operator::Current(current) => *current == Current::Net { by_time: true },
            Operator::Pass | Operator::Unnest | Operator::Limit(_) => false,
        }
    }
}

#[derive(Debug)]
pub struct Plan {
    pub sources: Vec<SourcePlan>,
    pub nodes: Vec<Node>,
}

impl Plan {
    /// What makes the records that come to a port.
    pub fn dissector(&self, port: Port) -> Option<&Dissector> {
        match self.nodes[port.node].feeds.get(port.side)? {
            Feed::Input(input) => Some(&self.sources[*input].dissector),
            Feed::Step(node) => {
                self.nodes[*node].consumers.iter().find(|consumer| consumer.port == port).map(|found| &found.dissector)
            }
        }
    }

    fn dissector_mut(&mut self, port: Port) -> Option<&mut Dissector> {
        match *self.nodes[port.node].feeds.get(port.side)? {
            Feed::Input(input) => Some(&mut self.sources[input].dissector),
            Feed::Step(node) => {
                let mut consumers = self.nodes[node].consumers.iter_mut();
                consumers.find(|consumer| consumer.port == port).map(|found| &mut found.dissector)
            }
        }
    }
}
