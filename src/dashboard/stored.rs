//! How fresh the warehouse's tables are. The scheduler is asked directly, since updates go on while the job is blocked.

use super::seconds_between;
use crate::schedule::TableStatus;
use crate::warehouse::catalog::StoredTable;
use crate::warehouse::{Obstacle, Updater};
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Stored(pub Option<Arc<Updater>>);

impl Stored {
    /// A table is also stale while the store will not take the batch that it lacks.
    pub fn statuses(&self) -> Vec<(&StoredTable, TableStatus)> {
        let Some(updater) = &self.0 else { return Vec::new() };
        let (mut statuses, mut overdue_us) = (updater.statuses(), Vec::new());
        for (number, (table, status)) in updater.tables.iter().zip(&mut statuses).enumerate() {
            let own_us = updater.backlog.overdue(number).map(|time| time.as_micros() as i64);
            let sources_us = table.node.sources.iter().filter_map(|&source| *overdue_us.get(source)?);
            overdue_us.push(sources_us.chain(own_us).max());
            status.pending_us = status.pending_us.max(overdue_us[number]);
        }
        updater.tables.iter().zip(statuses).collect()
    }

    /// How many of a base table's rows the store does not have yet.
    pub fn uncommitted_rows(&self, table: usize) -> u64 {
        self.0.as_ref().map_or(0, |updater| updater.backlog.rows(table))
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.0.as_ref()?.backlog.obstacle()
    }

    pub fn obstacle_to_json(&self) -> Value {
        match self.obstacle() {
            Some(Obstacle::Lock(time)) => json!({ "kind": "lock", "for_s": time.as_secs_f64() }),
            Some(Obstacle::Transaction(time)) => json!({ "kind": "transaction", "for_s": time.as_secs_f64() }),
            None => Value::Null,
        }
    }

    pub fn to_json(&self) -> Value {
        let tables = self.statuses().into_iter().map(|(table, now)| {
            json!({
                "name": table.name,
                "sources": table.node.sources,
                "priority": table.node.priority,
                "refresh": table.refresh(),
                "freshness_ms": now.freshness_us / 1000,
                "staleness_s": now.pending_us.map(|pending_us| seconds_between(0, pending_us)),
                "is_updating": now.is_updating,
            })
        });
        tables.collect()
    }
}
