//! Changes the order in which a plan hashes a list of keys. The rows stay the same.

use super::{Plan, Port};
use crate::expr::{Expr, Fact, Root};
use crate::operator::Operator;
use crate::operator::join::{LEFT, RIGHT};

/// A group's results are its window's start and end, and then its keys.
const FIRST_KEY_RESULT: usize = 2;

#[derive(Debug, Clone, Copy)]
pub enum KeyList {
    Dedup {
        input: usize,
    },
    /// The paths to warn of. They are not hashed, but processes tell each other of them by number.
    Watched {
        input: usize,
    },
    Join {
        node: usize,
    },
    Once {
        node: usize,
    },
    Group {
        node: usize,
    },
    Partition {
        node: usize,
        call: usize,
    },
}

fn reorder<T: Clone>(items: &mut Vec<T>, order: &[usize]) {
    *items = order.iter().map(|&at| items[at].clone()).collect();
}

impl Plan {
    /// `order` has the present place of each key.
    pub fn reorder_keys(&mut self, list: KeyList, order: &[usize]) {
        match list {
            KeyList::Dedup { input } => reorder(&mut self.sources[input].dissector.dedup_keys, order),
            KeyList::Watched { input } => reorder(&mut self.sources[input].dissector.watched, order),
            KeyList::Once { node } => {
                self.nodes[node].once.iter_mut().for_each(|once| reorder(&mut once.values, order))
            }
            KeyList::Join { node } => {
                for side in [LEFT, RIGHT] {
                    self.dissector_mut(Port { node, side }).into_iter().for_each(|it| reorder(&mut it.keys, order));
                }
                if let Operator::Join(conditions) = &mut self.nodes[node].operator {
                    reorder(&mut conditions.keys, order);
                }
            }
            KeyList::Partition { node, call } => {
                if let Operator::Order(ordering) = &mut self.nodes[node].operator {
                    reorder(&mut ordering.analytics[call].partition, order);
                }
            }
            KeyList::Group { node } => {
                let node = &mut self.nodes[node];
                if let Operator::Group(grouping) = &mut node.operator {
                    reorder(&mut grouping.keys, order);
                }
                node.expressions_mut().into_iter().for_each(|expr| follow_keys(expr, order));
                node.consumers.iter_mut().for_each(|later| later.dissector.rewrite(|expr| follow_keys(expr, order)));
                self.index_lists();
            }
        }
    }
}

/// Has an expression over a group's results read each key at its new place.
fn follow_keys(expr: &mut Expr, order: &[usize]) {
    for path in expr.paths_mut() {
        if let Root::Fact(Fact::Result(index)) = &mut path.root
            && let Some(place) = order.iter().position(|&old| FIRST_KEY_RESULT + old == *index)
        {
            *index = FIRST_KEY_RESULT + place;
        }
    }
}
