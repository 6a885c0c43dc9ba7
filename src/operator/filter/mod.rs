//! Stage 1, the message filter: the part that depends on order. It drops what is late, then what repeats.

mod dedup;
mod schema;

pub use dedup::{Dedup, Tolerances};
pub use schema::Schema;

use crate::document::record::{self, Record};
use crate::document::time::{FOREVER_US, Span};
use crate::error::Result;
use crate::state::{Disk, Sorted, Spill, Spillable, Tape, keep};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The watermark of an input that has ended.
pub const ENDED_US: i64 = i64::MAX;

#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub lateness_us: Option<i64>,
    pub dedup: Option<Tolerances>,
    /// A duplicate stands in for the document that it repeats.
    pub prefer_last: bool,
}

/// A document that has passed the checks that need no other.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub time_us: i64,
    pub span: Span,
    /// Where its record is in its batch.
    pub record_at: usize,
    /// Where the record of its dedup key and place is, if it has all that dedup compares.
    pub identity_at: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// Passed, but it goes on only through [`Sieve::release`].
    Held,
    Late,
    /// With the position that the document it repeats was judged with.
    Duplicate(u64),
}

#[derive(Debug, Serialize, Deserialize)]
struct Held {
    record: Vec<u8>,
    /// Once the watermark is past this, nothing can stand in for it.
    until_us: i64,
    /// The watermark when it came. Nothing behind it in the queue starts earlier.
    floor_us: i64,
}

impl Spillable for Held {
    fn heap_bytes(&self) -> usize {
        self.record.len()
    }
}

#[derive(Debug)]
pub struct Sieve {
    rules: Rules,
    greatest_us: i64,
    watermark_us: i64,
    passed: u64,
    dedup: Option<Dedup>,
    /// By sequence.
    held: Sorted<1, Held>,
    /// That of the first of those.
    floor_us: Option<i64>,
    /// Where an input has partitions, the greatest time of each; and those that its watermark waits for.
    partitions: BTreeMap<u32, i64>,
    awaited: Vec<u32>,
}

impl Sieve {
    pub fn new(rules: Rules) -> Self {
        let dedup = rules.dedup.map(Dedup::new);
        Self {
            rules,
            greatest_us: i64::MIN,
            watermark_us: i64::MIN,
            passed: 0,
            dedup,
            held: Sorted::default(),
            floor_us: None,
            partitions: BTreeMap::new(),
            awaited: Vec::new(),
        }
    }

    pub fn greatest_us(&self) -> i64 {
        self.greatest_us
    }

    /// What a document is judged against.
    #[inline]
    pub fn watermark_us(&self, partition: Option<u32>) -> i64 {
        let own_us = partition
            .and_then(|partition| Some(self.partitions.get(&partition)?.saturating_sub(self.rules.lateness_us?)));
        own_us.map_or(self.watermark_us, |own_us| own_us.max(self.watermark_us))
    }

    /// No record that is yet to go on starts before this.
    pub fn output_watermark_us(&self) -> i64 {
        self.floor_us.unwrap_or(self.watermark_us)
    }

    fn find_floor(&mut self) {
        self.floor_us = self.held.first().and_then(|first| self.held.read(first, |held| held.floor_us));
    }

    /// From now on, a duplicate passes.
    pub fn give_up_dedup(&mut self) {
        self.dedup = None;
    }

    pub fn memory_bytes(&self) -> usize {
        self.dedup.as_ref().map_or(0, Dedup::memory_bytes) + self.held.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.dedup.iter_mut().for_each(|dedup| dedup.spill(disk, what));
        self.held.spill(disk);
    }

    pub fn keep(&mut self, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.greatest_us, self.watermark_us, self.passed, self.partitions, self.awaited);
        self.dedup.take_if(|_| self.watermark_us == ENDED_US);
        self.dedup.iter_mut().try_for_each(|dedup| dedup.keep(tape))?;
        self.held.keep(tape)?;
        self.find_floor();
        Ok(())
    }

    /// All but the documents that it remembers.
    pub fn keep_clock(&mut self, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.greatest_us, self.watermark_us, self.passed, self.partitions, self.awaited, self.floor_us);
        Ok(())
    }

    /// The input's time has reached this.
    #[inline]
    pub fn reach(&mut self, time_us: i64) {
        self.greatest_us = self.greatest_us.max(time_us);
        if let Some(lateness_us) = self.rules.lateness_us.filter(|_| self.awaited.is_empty()) {
            self.watermark_us = self.watermark_us.max(self.greatest_us.saturating_sub(lateness_us));
        }
    }

    /// Moves the watermark up to that of the slowest of the `awaited` partitions, or of those named before.
    pub fn await_partitions(&mut self, awaited: Option<Vec<u32>>) {
        awaited.into_iter().for_each(|awaited| self.awaited = awaited);
        let slowest_us = self.awaited.iter().map(|&partition| self.watermark_us(Some(partition))).min();
        self.watermark_us = slowest_us.unwrap_or(self.watermark_us);
        self.reach(i64::MIN);
    }

    pub fn awaited(&self) -> &[u32] {
        &self.awaited
    }

    pub fn end(&mut self) {
        self.watermark_us = ENDED_US;
        self.dedup = None;
    }

    /// Judges the next document, and stamps its record in `batch` with its final span and its sequence.
    #[inline]
    pub fn judge(&mut self, candidate: &Candidate, batch: &mut [u8], position: u64, partition: Option<u32>) -> Verdict {
        let watermarks_us = [self.watermark_us(partition), self.watermark_us];
        let watermark_us = watermarks_us[0];
        self.reach(candidate.time_us);
        if let Some(partition) = partition {
            let greatest_us = self.partitions.entry(partition).or_insert(i64::MIN);
            *greatest_us = candidate.time_us.max(*greatest_us);
        }
        if candidate.span.end_us < watermark_us {
            return Verdict::Late;
        }
        let span = Span { start_us: candidate.span.start_us.max(watermark_us), ..candidate.span };
        record::set_timing(batch, candidate.record_at, span, self.passed);
        if self.dedup.is_some() {
            return self.deduplicate(candidate, span, batch, position, watermarks_us[1]);
        }
        self.passed += 1;
        Verdict::Passed
    }

    fn deduplicate(
        &mut self,
        candidate: &Candidate,
        span: Span,
        batch: &mut [u8],
        position: u64,
        watermark_us: i64,
    ) -> Verdict {
        let lifetime = Span { start_us: candidate.time_us, end_us: span.end_us };
        let repeated = self.dedup.as_mut().zip(candidate.identity_at);
        let repeated = repeated.and_then(|(dedup, at)| {
            dedup.admit(Record::at(batch, at), lifetime, watermark_us, [self.passed, position])
        });
        if let Some([sequence, position]) = repeated {
            self.held.update(
                [sequence as i64],
                || None,
                |held| {
                    if held.until_us >= watermark_us {
                        record::set_timing(batch, candidate.record_at, span, sequence);
                        held.record = Record::at(batch, candidate.record_at).bytes().into();
                    }
                },
            );
            return Verdict::Duplicate(position);
        }
        self.passed += 1;
        if !self.rules.prefer_last {
            return Verdict::Passed;
        }
        let window_us = self.rules.dedup.and_then(|tolerances| tolerances.window_us);
        let until_us = candidate
            .identity_at
            .map_or(i64::MIN, |_| window_us.map_or(FOREVER_US, |window_us| candidate.time_us + window_us));
        let record = Record::at(batch, candidate.record_at).bytes().into();
        self.held.insert([self.passed as i64 - 1], Held { record, until_us, floor_us: watermark_us });
        self.floor_us.get_or_insert(watermark_us);
        Verdict::Held
    }

    /// The next held record that can go on.
    pub fn release(&mut self) -> Option<Vec<u8>> {
        let first = self.held.first()?;
        self.held
            .read(first, |held| held.until_us)
            .filter(|until_us| *until_us < self.watermark_us.max(i64::MIN + 1))?;
        let released = self.held.remove(first);
        self.find_floor();
        released.map(|held| held.record)
    }

    /// Forgets what the watermark has passed.
    pub fn expire(&mut self) {
        if let Some(dedup) = &mut self.dedup {
            dedup.expire(self.watermark_us);
        }
    }
}
