//! Which tables read which, and how a source inherits priority from its views.

use std::collections::BTreeSet;

/// How far `max-plus` puts a source above its views.
const PLUS_FACTOR: f64 = 2.0;

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Node {
    /// Earlier nodes; none for a base table.
    pub sources: Vec<usize>,
    #[serde(with = "crate::spec::stored::exact")]
    pub priority: f64,
    /// How often it should be updated. A view takes the longest period of the tables under it, and ignores this.
    pub period_us: i64,
}

/// For each node, all that it reads, directly or not, in rising order.
pub fn ancestors(nodes: &[Node]) -> Vec<Vec<usize>> {
    let mut all: Vec<Vec<usize>> = Vec::new();
    for node in nodes {
        let own: BTreeSet<usize> =
            node.sources.iter().flat_map(|source| all[*source].iter().chain([source])).copied().collect();
        all.push(own.into_iter().collect());
    }
    all
}

/// How a stored table takes on the priority of the views above it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Inheritance {
    /// It has only its own.
    None,
    /// Its own plus all of theirs.
    Sum,
    /// The greatest among its own and theirs.
    Max,
    /// At least twice the greatest of the views that read it.
    MaxPlus,
}

pub const INHERITANCES: [(&str, Inheritance); 4] = [
    ("none", Inheritance::None),
    ("sum", Inheritance::Sum),
    ("max", Inheritance::Max),
    ("max-plus", Inheritance::MaxPlus),
];

impl Inheritance {
    pub(super) fn priorities(self, nodes: &[Node]) -> Vec<f64> {
        let mut priorities: Vec<f64> = nodes.iter().map(|node| node.priority).collect();
        for (view, ancestors) in ancestors(nodes).into_iter().enumerate().rev() {
            let greatest = priorities[view] * if self == Self::MaxPlus { PLUS_FACTOR } else { 1.0 };
            match self {
                Self::None => {}
                // Over ancestors, so that a view reached by two ways counts once.
                Self::Sum => ancestors.into_iter().for_each(|table| priorities[table] += nodes[view].priority),
                Self::Max | Self::MaxPlus => {
                    nodes[view].sources.iter().for_each(|&table| priorities[table] = priorities[table].max(greatest))
                }
            }
        }
        priorities
    }
}
