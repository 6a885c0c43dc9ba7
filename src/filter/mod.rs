//! Stage 1, the message filter: the part that depends on order. It drops what is late, then what repeats.

mod dedup;
mod schema;

pub use dedup::{Dedup, Tolerances};
pub use schema::Schema;

use crate::document::record::{self, Record};
use crate::document::time::{FOREVER_US, Span};
use std::collections::VecDeque;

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

#[derive(Debug)]
struct Held {
    record: Box<[u8]>,
    /// Once the watermark is past this, nothing can stand in for it.
    until_us: i64,
    /// The watermark when it came. Nothing behind it in the queue starts earlier.
    floor_us: i64,
}

#[derive(Debug)]
pub struct Sieve {
    rules: Rules,
    greatest_us: i64,
    watermark_us: i64,
    passed: u64,
    dedup: Option<Dedup>,
    held: VecDeque<Held>,
    held_bytes: usize,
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
            held: VecDeque::new(),
            held_bytes: 0,
        }
    }

    pub fn greatest_us(&self) -> i64 {
        self.greatest_us
    }

    /// What documents are judged against.
    pub fn watermark_us(&self) -> i64 {
        self.watermark_us
    }

    /// No record that is yet to go on starts before this.
    pub fn output_watermark_us(&self) -> i64 {
        self.held.front().map_or(self.watermark_us, |held| held.floor_us)
    }

    pub fn memory_bytes(&self) -> usize {
        self.dedup.as_ref().map_or(0, Dedup::memory_bytes) + self.held_bytes
    }

    /// The input's time has reached this.
    #[inline]
    pub fn reach(&mut self, time_us: i64) {
        self.greatest_us = self.greatest_us.max(time_us);
        if let Some(lateness_us) = self.rules.lateness_us {
            self.watermark_us = self.greatest_us.saturating_sub(lateness_us);
        }
    }

    pub fn end(&mut self) {
        self.watermark_us = ENDED_US;
        self.dedup = None;
    }

    /// Judges the next document, and stamps its record in `batch` with its final span and its sequence.
    #[inline]
    pub fn judge(&mut self, candidate: &Candidate, batch: &mut [u8], position: u64) -> Verdict {
        let watermark_us = self.watermark_us;
        self.reach(candidate.time_us);
        if candidate.span.end_us < watermark_us {
            return Verdict::Late;
        }
        let span = Span { start_us: candidate.span.start_us.max(watermark_us), ..candidate.span };
        record::set_timing(batch, candidate.record_at, span, self.passed);
        if self.dedup.is_some() {
            return self.deduplicate(candidate, span, batch, position, watermark_us);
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
            let place = self.held.len().checked_sub((self.passed - sequence) as usize);
            if let Some(held) =
                place.and_then(|place| self.held.get_mut(place)).filter(|held| held.until_us >= watermark_us)
            {
                record::set_timing(batch, candidate.record_at, span, sequence);
                let stand_in = Record::at(batch, candidate.record_at).bytes();
                self.held_bytes =
                    self.held_bytes + stand_in.len() - std::mem::replace(&mut held.record, stand_in.into()).len();
            }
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
        let record: Box<[u8]> = Record::at(batch, candidate.record_at).bytes().into();
        self.held_bytes += record.len();
        self.held.push_back(Held { record, until_us, floor_us: watermark_us });
        Verdict::Held
    }

    /// The next held record that can go on.
    pub fn release(&mut self) -> Option<Box<[u8]>> {
        let held = self.held.pop_front_if(|held| held.until_us < self.watermark_us.max(i64::MIN + 1))?;
        self.held_bytes -= held.record.len();
        Some(held.record)
    }

    /// Forgets what the watermark has passed.
    pub fn expire(&mut self) {
        if let Some(dedup) = &mut self.dedup {
            dedup.expire(self.watermark_us);
        }
    }
}
