//! A call with `OVER`, as planned.

use super::Aggregate;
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
