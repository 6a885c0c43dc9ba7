//! How fresh the warehouse's tables are. The scheduler is asked directly, since updates go on while the job is blocked.

use super::seconds_between;
use crate::schedule::TableStatus;
use crate::warehouse::Updater;
use crate::warehouse::catalog::StoredTable;
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Stored(pub Option<Arc<Updater>>);

impl Stored {
    pub fn statuses(&self) -> impl Iterator<Item = (&StoredTable, TableStatus)> {
        self.0.iter().flat_map(|updater| updater.tables.iter().zip(updater.statuses()))
    }

    pub fn staleness_s(&self) -> Vec<f64> {
        self.statuses().map(|(_, now)| seconds_between(0, now.pending_us.unwrap_or(0))).collect()
    }

    pub fn to_json(&self) -> Value {
        let tables = self.statuses().map(|(table, now)| {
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
