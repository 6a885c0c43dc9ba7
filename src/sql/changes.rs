//! Rows that change: each is withdrawn when the next value of its group or key comes.

use super::Planner;
use super::relation::{Changing, Flow};
use crate::expr::{Expr, Fact, Parsed};
use crate::operator::changes::Current;
use crate::operator::window::Window;
use crate::spec::{Edge, Feed, Operation};

impl Planner<'_> {
    /// The same rows as changes, if they are a key's versions.
    pub fn as_changes(&mut self, mut flow: Flow, at: usize) -> Parsed<Flow> {
        let Some(key) = flow.edge.latest_by.clone() else { return Ok(flow) };
        // A version that fails a condition still replaces the one before it.
        let (selection, is_timed) = (std::mem::take(&mut flow.edge.selection), flow.edge.is_timed);
        let latest = Operation::Current(Current::Latest { key, case: self.spec.case });
        let edge = Edge { selection, ..Edge::new(self.add_step(latest, vec![flow.edge], at)?, is_timed) };
        Ok(Flow { edge, changing: Some(Changing { settles_by_time: false, is_emitted: true }), ..flow })
    }

    /// The rows that are never withdrawn, once that is known.
    pub fn net(&mut self, flow: Flow, at: usize) -> Parsed<Flow> {
        let Some(changing) = flow.changing else { return Ok(flow) };
        let (is_timed, by_time) = (flow.edge.is_timed, changing.settles_by_time && flow.edge.is_timed);
        let feed = self.add_step(Operation::Current(Current::Net { by_time }), vec![flow.edge], at)?;
        Ok(Flow { edge: Edge::new(feed, is_timed), position: None, changing: None, ..flow })
    }

    /// Has a group's values be versions, each in force until the next, if the flow comes straight from such groups.
    pub fn as_versions(&self, flow: &mut Flow) -> bool {
        let Feed::Step(step) = flow.edge.feed else { return false };
        let Operation::Group(grouping) = &self.spec.steps[step].operation else { return false };
        if !grouping.emits_changes || grouping.takes_changes || grouping.window != Window::None {
            return false;
        }
        // The keys follow the window's edges among the results.
        let member = |key: usize| [Expr::text(&key.to_string()), Expr::fact(Fact::Result(2 + key))];
        let key = Expr::call("::object", (0..grouping.keys.len()).flat_map(member).collect());
        (flow.edge.latest_by, flow.edge.has_spans, flow.changing) = (Some(key), true, None);
        true
    }
}
