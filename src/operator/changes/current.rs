//! Keeps the rows that stand: to make changes of a key's versions, or final rows of changes.

use super::{Outcome, Serials};
use crate::document::equality::Case;
use crate::document::record::{DELETION, Record, WITHDRAWAL};
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::rows::{Rows, alone};
use crate::state::snapshot::{Reader, Writer};
use crate::state::{Disk, Keyed, Sorted, Spillable};
use serde::{Deserialize, Serialize};

/// Its rows are its input's. `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Current<K = usize> {
    /// Each record replaces the one that has its key, unless that has a later time.
    Latest { key: K, case: Case },
    /// Writes the rows that were never withdrawn: at the end, or `by_time`, once the watermark has passed them.
    Net { by_time: bool },
}

#[derive(Debug, Serialize, Deserialize)]
struct Version {
    time_us: i64,
    /// Empty once it is deleted.
    #[serde(with = "serde_bytes")]
    record: Vec<u8>,
}

impl Spillable for Version {
    fn heap_bytes(&self) -> usize {
        self.record.len()
    }
}

#[derive(Debug)]
pub(super) struct Latest {
    key: usize,
    case: Case,
    versions: Keyed<Version>,
    held_bytes: usize,
}

impl Latest {
    pub fn new(key: usize, case: Case) -> Self {
        Self { key, case, versions: Keyed::default(), held_bytes: 0 }
    }

    pub fn memory_bytes(&self) -> usize {
        self.versions.memory_bytes() + self.held_bytes
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.versions.spill(disk);
        self.held_bytes = 0;
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        self.versions.snapshot(out)
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        Keyed::restore(input).map(|restored| (self.versions, self.held_bytes) = restored)
    }

    pub fn take(&mut self, record: Record, outcome: &mut Outcome) {
        let (key, time_us, deletes) = (record.slot(self.key), record.span().start_us, record.change() != 0);
        if key.plain().value().is_null() {
            // It is no version, and no deletion lacks a key.
            return outcome.add(0, alone(0, record));
        }
        let mut is_new = false;
        let number = self.versions.find(&[key], self.case, || {
            is_new = true;
            Version { time_us, record: Vec::new() }
        });
        let version = self.versions.entry(number).1;
        if version.time_us > time_us {
            return;
        } else if !version.record.is_empty() {
            outcome.add(WITHDRAWAL, alone(0, Record::whole(&version.record)));
        } else if deletes && is_new {
            // A sink may have it from an earlier run.
            outcome.add(WITHDRAWAL | DELETION, alone(0, record));
        }
        let bytes = if deletes { &[] } else { record.bytes() };
        self.held_bytes = (self.held_bytes + bytes.len()).saturating_sub(version.record.len());
        *version = Version { time_us, record: bytes.into() };
        if !deletes {
            outcome.add(0, alone(0, record));
        }
    }

    /// A deleted key is remembered while an earlier version may still come.
    pub fn advance(&mut self, watermark_us: i64) {
        self.versions.sweep(|version| !version.record.is_empty() || version.time_us > watermark_us);
    }
}

#[derive(Debug, Default)]
pub(super) struct Net {
    by_time: bool,
    /// By time and serial.
    rows: Sorted<2, Vec<u8>>,
    serials: Serials,
    next_serial: i64,
}

impl Net {
    pub fn new(by_time: bool) -> Self {
        Self { by_time, ..Self::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.rows.memory_bytes() + self.serials.0.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.rows.spill(disk);
        self.serials.0.spill(disk);
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        out.value(&self.next_serial)?;
        self.rows.snapshot(out)?;
        self.serials.0.snapshot(out)
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        self.next_serial = input.value()?;
        self.rows = Sorted::restore(input, |_, row| Ok(Some(row)))?;
        Sorted::restore(input, |_, ()| Ok(Some(()))).map(|serials| self.serials.0 = serials)
    }

    pub fn take(&mut self, record: Record) {
        let time_us = record.span().start_us;
        if record.change() == 0 {
            self.serials.add(record, self.next_serial);
            self.rows.insert([time_us, self.next_serial], record.bytes().into());
            self.next_serial += 1;
        } else if let Some(serial) = self.serials.withdraw(record) {
            self.rows.remove([time_us, serial]);
        }
    }

    /// Returns the watermark of its rows.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        let watermark_us = if self.by_time || watermark_us == ENDED_US { watermark_us } else { i64::MIN };
        while let Some((_, row)) = self.rows.pop_first_if(|[time_us, _]| time_us < watermark_us) {
            self.serials.withdraw(Record::whole(&row));
            rows.row(alone(0, Record::whole(&row)))?;
        }
        Ok(watermark_us)
    }
}
