//! A table that keeps changing: each record is added, or replaces or deletes the one that has its key.

use super::conditions::Conditions;
use super::crowds::Probes;
use super::side::Side;
use crate::document::record::{RETIRED, Record};
use crate::document::time::FOREVER_US;
use crate::state::{Disk, Keyed, Spillable};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Version {
    time_us: i64,
    /// Its record's offset, and the side's generation in which that held. `None` once it is deleted.
    place: Option<(usize, u64)>,
}

impl Spillable for Version {}

#[derive(Debug, Default)]
pub(super) struct Followed {
    versions: Keyed<Version>,
    generation: u64,
}

impl Followed {
    pub fn memory_bytes(&self) -> usize {
        self.versions.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.versions.spill(disk);
    }

    /// `None` if the record has no key.
    fn version(&mut self, conditions: &Conditions, record: Record) -> Option<&mut Version> {
        let key = Some(record.slot(conditions.table_key_slot?)).filter(|key| !key.plain().value().is_null())?;
        let number = self.versions.find(&[key], conditions.case, || Version { time_us: i64::MIN, place: None });
        Some(self.versions.entry(number).1)
    }

    pub fn update(&mut self, conditions: &Conditions, table: &mut Side, records: &[Record]) {
        if table.store.is_due_for_sweep() {
            table.sweep(conditions, i64::MIN);
        }
        let generation = table.generation;
        if std::mem::replace(&mut self.generation, generation) != generation {
            table.store.each(|offset, record| {
                let version = (!record.has(RETIRED)).then(|| self.version(conditions, record)).flatten();
                version.into_iter().for_each(|version| version.place = Some((offset, generation)));
            });
        }
        for &record in records {
            let (version, time_us) = (self.version(conditions, record), record.span().start_us);
            if version.as_ref().is_some_and(|version| version.time_us > time_us) {
                continue;
            }
            let offset = (record.change() == 0).then(|| table.hold(record, FOREVER_US, false));
            if let Some(version) = version {
                let new = Version { time_us, place: offset.map(|offset| (offset, generation)) };
                let replaced = std::mem::replace(version, new).place.filter(|place| place.1 == generation);
                replaced.inspect(|place| table.store.mark(place.0, RETIRED));
            }
        }
        // A deletion is kept to outlast earlier versions that come after it, which takes times.
        self.versions.sweep(|version| version.place.is_some() || version.time_us != 0);
        table.probes = Probes::default();
    }
}
