//! A call with `OVER`, as planned.

use super::Aggregate;
use super::keys::Keys;
use super::sort::Row;
use crate::document::record::Record;
use crate::expr::{Frame, Function, SortKey};
use jiff::tz::TimeZone;

/// A function with its `OVER`. In time order, `LAG`'s frame is the rows back to the one that it gives.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Analytic<K = usize> {
    pub aggregate: Aggregate<K>,
    pub partition: Vec<K>,
    /// Empty where it runs in time order.
    pub order: Vec<SortKey<K>>,
    pub frame: Frame,
}

impl<K> Analytic<K> {
    pub fn map_slots(&self, zone: &'static TimeZone, mut slot: impl FnMut(&K) -> usize) -> Analytic {
        let key = |by: &SortKey<K>| SortKey { key: slot(&by.key), descends: by.descends, nulls_first: by.nulls_first };
        let (order, partition) = (self.order.iter().map(key).collect(), self.partition.iter().map(&mut slot).collect());
        Analytic { aggregate: self.aggregate.map_slots(zone, slot), partition, order, frame: self.frame }
    }

    /// Whether it is worked out from whole partitions of the rows that wait. If so, it has no state of its own.
    pub fn sorts(&self) -> bool {
        self.aggregate.function.is_rank() || matches!(self.frame, Frame::Between(_))
    }

    /// Whether it is a `LEAD` in time order.
    pub fn leads(&self) -> bool {
        self.aggregate.function == Function::Lead && !self.sorts()
    }

    pub fn sorts_as(&self, other: &Self) -> bool
    where
        K: PartialEq,
    {
        (&self.partition, &self.order) == (&other.partition, &other.order)
    }
}

impl Analytic {
    /// By a rank's order.
    pub fn compare(&self, a: Record, b: Record) -> std::cmp::Ordering {
        let [a, b] = [a, b].map(|record| Row { group: [0; 2], turn: 0, record, values: &[] });
        Keys { by: &self.order, zone: self.aggregate.zone }.compare_rows(a, b)
    }
}
