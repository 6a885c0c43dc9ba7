//! A call with `OVER`, as planned.

use super::Aggregate;
use super::sort::{Keys, Row};
use crate::document::record::Record;
use crate::expr::{Frame, SortKey};

/// A function with its `OVER`. `LAG`'s frame is the rows back to the one that it gives.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Analytic<K = usize> {
    pub aggregate: Aggregate<K>,
    pub partition: Vec<K>,
    /// For ranks alone.
    pub order: Vec<SortKey<K>>,
    pub frame: Frame,
}

impl Analytic {
    /// By a rank's order.
    pub fn compare(&self, a: Record, b: Record) -> std::cmp::Ordering {
        let [a, b] = [a, b].map(|record| Row { group: [0; 2], turn: 0, record, values: &[] });
        Keys { by: &self.order, zone: self.aggregate.zone }.compare_rows(a, b)
    }
}
