//! What an operator does, as it is planned.

use super::changes::Current;
use super::join::Conditions;
use super::window::{Grouping, Ordering, Release};

#[derive(Debug)]
pub enum Operator {
    /// A row for each record, on the side that it came from. With two sides, that is their union.
    Pass,
    /// A row for each item of the first slot. Its results are the item, and its number from one.
    Unnest,
    Limit(u64),
    Current(Current),
    Join(Box<Conditions>),
    Group(Grouping),
    Order(Ordering),
}

impl Operator {
    /// Whether it holds rows that a later change may replace or take back.
    pub fn revises(&self) -> bool {
        match self {
            Self::Pass | Self::Unnest | Self::Limit(_) => false,
            Self::Current(_) => true,
            Self::Join(conditions) => conditions.takes_changes,
            Self::Group(grouping) => grouping.takes_changes,
            Self::Order(ordering) => ordering.release == Release::AtEachChange,
        }
    }
}
