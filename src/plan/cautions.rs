//! Which steps wait for the end of an input, or try every pair. On an input that never ends, that matters.

use super::Plan;
use crate::operator::Operator;
use crate::operator::join::{Conditions, JoinType, LEFT, RIGHT};
use crate::operator::window::Window;
use crate::spec::Feed;

impl Plan {
    /// For each node, the first of the inputs before it that passes the test.
    pub fn first_inputs(&self, test: impl Fn(usize) -> bool) -> Vec<Option<usize>> {
        let mut firsts = Vec::new();
        for node in &self.nodes {
            let of_feed = |feed: &Feed| match *feed {
                Feed::Input(input) => Some(input).filter(|&input| test(input) && node.table != Some(input)),
                Feed::Step(step) => firsts[step],
            };
            firsts.push(node.feeds.iter().find_map(of_feed));
        }
        firsts
    }

    /// For each node, whether some of its rows come with no watermark though they have times.
    pub(super) fn stalled(&self) -> Vec<bool> {
        let mut is_stalled = vec![false; self.nodes.len()];
        for (number, node) in self.nodes.iter().enumerate() {
            let holds_back =
                is_stalled[number] || node.conditions().is_some_and(|_| self.waiting_side(number).is_some());
            node.consumers.iter().for_each(|later| is_stalled[later.port.node] |= holds_back || later.lag_us.is_none());
        }
        is_stalled
    }

    /// The side of a join with no time condition whose end some rows wait for.
    fn waiting_side(&self, node: usize) -> Option<usize> {
        let conditions = self.nodes[node].conditions().filter(|it| !it.uses_time() && !it.takes_changes)?;
        let is_picky = conditions.choice.is_some() || conditions.join_type.writes_unmatched(LEFT);
        let waits_for_right = is_picky && conditions.join_type != JoinType::Semi && self.nodes[node].table.is_none();
        if waits_for_right { Some(RIGHT) } else { conditions.join_type.writes_unmatched(RIGHT).then_some(LEFT) }
    }

    /// What a step does that a user would not expect, if the inputs that `never_ends` picks do not end.
    pub fn caution(&self, number: usize, never_ends: impl Fn(usize) -> bool) -> Option<&'static str> {
        let (node, firsts) = (&self.nodes[number], self.first_inputs(&never_ends));
        let goes_on = |side: usize| match node.feeds[side] {
            Feed::Input(input) => never_ends(input),
            Feed::Step(step) => firsts[step].is_some(),
        };
        let is_one_row = |feed: &Feed| matches!(*feed, Feed::Step(step) if matches!(&self.nodes[step].operator, Operator::Group(it) if it.keys.is_empty() && it.window == Window::None));
        let is_indexed =
            |it: &&Conditions| !it.keys.is_empty() || it.uses_time() || it.uses_place() || it.pattern_side.is_some();
        let pairs_at_once = |it: &Conditions| {
            let is_plain = it.choice.is_none() && it.tracking.is_none() && it.latest_by == [None; 2];
            is_plain && it.join_type == JoinType::Inner
        };
        let needs_watermark = node.waits_for_watermark() && !node.conditions().is_some_and(pairs_at_once);
        Some(match node.conditions() {
            _ if node.waits_for_end() => "waits for the end, since it has no window; see WINDOW and EMIT CHANGES",
            _ if needs_watermark && self.stalled()[number] => {
                "waits for the end, since it goes by a time that has no watermark; declare that as the source's time"
            }
            Some(conditions) if !is_indexed(&conditions) && !node.feeds.iter().any(is_one_row) => {
                "tries every pair, since no key, time or place narrows its join"
            }
            _ if self.waiting_side(number).is_some_and(goes_on) => {
                "waits for the end to write some rows, since its join has no condition on time"
            }
            _ => return None,
        })
    }
}
