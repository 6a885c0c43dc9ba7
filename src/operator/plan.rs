//! What an operator does, as it is planned.

use super::join::Conditions;
use super::window::{Grouping, Ordering};

#[derive(Debug)]
pub enum Operator {
    /// A row for each record, on the side that it came from. With two sides, that is their union.
    Pass,
    /// A row for each item of the first slot. Its results are the item, and its number from one.
    Unnest,
    Limit(u64),
    Join(Box<Conditions>),
    Group(Grouping),
    Order(Ordering),
}
