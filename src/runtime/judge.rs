//! Stage 1 for one input, in the input's order: every document is counted here, once.

use super::budget::Spiller;
use super::engine::Downstream;
use super::reader::Stretch;
use super::referral::Referrals;
use super::report::{Locator, Report};
use super::stats::Times;
use super::{Counts, now_us};
use crate::document::time::{self, Span};
use crate::document::units::rough_duration_text;
use crate::error::Result;
use crate::format::{Fault, Format, Reason};
use crate::message::{Setting, message};
use crate::operator::filter::{Candidate, Dedup, Sieve, Verdict};
use crate::plan::{Batch, Source};
use crate::spec::InputSpec;
use crate::state::{Disk, Spill, Tape, keep};
use std::ops::Range;

pub struct Judge<'r> {
    pub input: &'r InputSpec,
    pub source: &'r Source,
    pub sieve: Sieve,
    /// In a cluster, these find the duplicates instead of the sieve.
    pub referrals: Option<Referrals>,
    pub counts: Counts,
    pub times: Times,
    /// The document that has the greatest time.
    leader: Option<Locator>,
    /// The parts so far, while duplicates are saved: a position's top bits say which it is in.
    parts: Vec<Locator>,
    /// Where the records of the present batch that go on are.
    passed: Vec<usize>,
}

const POSITION_BITS: u32 = 44;

impl Spiller for Judge<'_> {
    fn state_bytes(&self) -> usize {
        let shards = self.referrals.iter().flat_map(|referrals| &referrals.shards);
        self.sieve.memory_bytes() + shards.map(Dedup::memory_bytes).sum::<usize>()
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        self.sieve.spill(disk, what);
        self.referrals.iter_mut().flat_map(|referrals| &mut referrals.shards).for_each(|shard| shard.spill(disk, what));
    }
}

impl<'r> Judge<'r> {
    pub fn new(input: &'r InputSpec, source: &'r Source) -> Self {
        let (sieve, counts) = (Sieve::new(source.rules.clone()), Counts::default());
        Self {
            input,
            source,
            sieve,
            referrals: None,
            counts,
            times: Times::NONE,
            leader: None,
            parts: Vec::new(),
            passed: Vec::new(),
        }
    }

    pub fn keep(&mut self, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.times, self.leader, self.parts);
        self.counts.keep(tape)?;
        self.sieve.keep(tape)
    }

    pub fn keep_clock(&mut self, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.times, self.leader, self.parts);
        self.sieve.keep_clock(tape)
    }

    /// The input's time has reached this with no document.
    pub fn idle_until(&mut self, time_us: i64) {
        self.sieve.reach(time_us);
        self.leader = None;
    }

    pub fn release(&mut self, downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
        const BATCH_BYTES: usize = 64 << 10;
        let mut batch = Vec::new();
        loop {
            self.passed.clear();
            while let Some(record) = (batch.len() < BATCH_BYTES).then(|| self.sieve.release()).flatten() {
                self.passed.push(batch.len());
                batch.extend_from_slice(&record);
            }
            if batch.is_empty() {
                return Ok(());
            }
            downstream.push(self.source.port, &batch, &self.passed, report)?;
            batch.clear();
        }
    }

    pub fn batch(
        &mut self,
        batch: &mut Batch,
        stretch: &mut Stretch,
        downstream: &mut dyn Downstream,
        report: &mut Report,
    ) -> Result<()> {
        self.passed.clear();
        // What passed before a fault that ends the run still counts.
        let judged = self.judge(batch, stretch, report);
        downstream.push(self.source.port, &batch.records.bytes, &self.passed, report).and(judged)
    }

    fn judge(&mut self, batch: &mut Batch, stretch: &mut Stretch, report: &mut Report) -> Result<()> {
        let (number, is_timed) = (self.source.number, self.source.dissector.timing.is_some());
        batch.notes.iter().for_each(|note| report.note(message!(&stretch.part.name, ": ", note)));
        report.off_globe(number, batch.off_globe.len(), || Locator::new(stretch, batch.off_globe[0]));
        for it in &batch.unreadable {
            report.count_unreadable(number, &it.path, it.count, || {
                message!(Locator::new(stretch, it.at), ": ", &it.example)
            });
        }
        if let Some((first, range)) = batch.candidates.first().filter(|_| self.times == Times::NONE) {
            self.warn_of_serial_date(first.time_us, range.start, stretch, report);
        }
        self.counts.filtered += batch.filtered;
        self.counts.read += batch.filtered;
        let saves_duplicates = report.saves_duplicates() && self.source.rules.dedup.is_some();
        let arrival_us = self.input.options.arrival_time.then(|| now_us().max(self.sieve.greatest_us()));
        let (mut faults, mut leader_at) = (batch.faults.iter().peekable(), None);
        let records = &mut batch.records.bytes;
        for (candidate, range) in &mut batch.candidates {
            while let Some(fault) = faults.next_if(|fault| fault.range.start < range.start) {
                self.reject(fault, stretch, report)?;
            }
            if let Some(arrival_us) = arrival_us {
                restamp(candidate, arrival_us);
            }
            let partition =
                stretch.message(range.start).and_then(|message| message.partition).filter(|_| arrival_us.is_none());
            let (watermark_us, greatest_us) = (self.sieve.watermark_us(partition), self.sieve.greatest_us());
            let position = if saves_duplicates { self.abridge(Locator::new(stretch, range.start)) } else { 0 };
            let input_watermark_us = self.sieve.watermark_us(None);
            self.counts.read += 1;
            match self.sieve.judge(candidate, records, position, partition) {
                Verdict::Passed => {
                    self.counts.passed += 1;
                    self.passed.push(candidate.record_at);
                    if let Some(referrals) = &mut self.referrals {
                        referrals.refer(candidate, records, input_watermark_us, position);
                        let original = || (Locator::new(stretch, range.start), stretch.bytes[range.clone()].to_vec());
                        referrals.originals.extend(saves_duplicates.then(original));
                    }
                }
                Verdict::Held => self.counts.passed += 1,
                Verdict::Duplicate(of) => {
                    self.counts.duplicates += 1;
                    if let Some(of) = self.spot_at(of) {
                        report.duplicate(&Locator::new(stretch, range.start), &stretch.bytes[range.clone()], &of)?;
                    }
                }
                Verdict::Late => {
                    self.leader = leader_at.take().map(|at| Locator::new(stretch, at)).or(self.leader.take());
                    self.late(candidate, range, [watermark_us, greatest_us], stretch, report)?;
                }
            }
            if is_timed {
                self.times.note(candidate);
                leader_at = if candidate.time_us > greatest_us { Some(range.start) } else { leader_at };
            }
        }
        if let Some(at) = leader_at.filter(|_| self.source.rules.lateness_us.is_some()) {
            self.leader = Some(Locator::new(stretch, at));
        }
        faults.try_for_each(|fault| self.reject(fault, stretch, report))
    }

    /// A spreadsheet's dates of 1970 to 2099 can be saved as numbers that pass for seconds of 1 January 1970.
    #[cold]
    fn warn_of_serial_date(&self, time_us: i64, at: usize, stretch: &mut Stretch, report: &mut Report) {
        let options = &self.input.options;
        let is_unaided = options.time.is_some() && options.time_format.is_none() && stretch.part.format == Format::Csv;
        if is_unaided && (25_569..73_051).contains(&(time_us / 1_000_000)) {
            let [excel, seconds] = ["excel", "s"].map(|format| Setting::TimeFormat.with(format));
            let (locator, time) = (Locator::new(stretch, at), time::to_text(time_us));
            report.warn(message!(
                "{locator}: the time is read as {time}; for a spreadsheet's serial dates give ",
                excel,
                ", and for seconds ",
                seconds
            ));
        }
    }

    /// What [`Self::abridge`] was given. `None` unless duplicates are saved.
    pub fn spot_at(&self, abridged: u64) -> Option<Locator> {
        let part = self.parts.get((abridged >> POSITION_BITS) as usize)?;
        Some(Locator { position: abridged & ((1 << POSITION_BITS) - 1), ..part.clone() })
    }

    /// A locator as one number.
    fn abridge(&mut self, locator: Locator) -> u64 {
        // A file never comes again, but a broker's partitions take turns.
        let mut recent =
            self.parts.iter().enumerate().rev().take(if locator.message.is_some() { usize::MAX } else { 1 });
        let is_same = |known: &Locator| {
            (&known.part.name, known.part.format, known.message)
                == (&locator.part.name, locator.part.format, locator.message)
        };
        let (number, position) =
            (recent.find(|entry| is_same(entry.1)).map_or(self.parts.len(), |entry| entry.0), locator.position);
        self.parts.extend((number == self.parts.len()).then_some(locator));
        (number as u64) << POSITION_BITS | position
    }

    #[cold]
    fn reject(&mut self, fault: &Fault, stretch: &mut Stretch, report: &mut Report) -> Result<()> {
        self.counts.read += 1;
        self.counts.rejected += 1;
        // Where files keep coming, the next is a safe place to go on from.
        let goes_on = fault.fatal && stretch.is_last && self.input.options.follow;
        let rest = goes_on.then(|| Fault {
            range: fault.range.start..stretch.bytes.len(),
            truncated: false,
            fatal: false,
            ..fault.clone()
        });
        let fault = rest.as_ref().unwrap_or(fault);
        report.reject(
            self.source.number,
            &Locator::new(stretch, fault.range.start),
            fault,
            &stretch.bytes[fault.range.clone()],
        )
    }

    #[cold]
    fn late(
        &mut self,
        candidate: &Candidate,
        range: &Range<usize>,
        [watermark_us, greatest_us]: [i64; 2],
        stretch: &mut Stretch,
        report: &mut Report,
    ) -> Result<()> {
        self.counts.late += 1;
        let (leader, greatest_us) = match stretch.message(range.start).and_then(|message| message.partition) {
            Some(_) => ("an earlier message".into(), watermark_us + self.source.rules.lateness_us.unwrap_or(0)),
            None => (self.leader.as_ref().map_or("the clock".into(), Locator::to_string), greatest_us),
        };
        let (time, behind) =
            (time::to_text(candidate.span.end_us), rough_duration_text(watermark_us - candidate.span.end_us));
        let message = message!(
            "late: {time} is {behind} behind the watermark, which {leader} moved with the time ",
            time::to_text(greatest_us),
            "; see ",
            self.input.own(Setting::Lateness),
            " and ",
            self.input.own(Setting::MaxAhead),
        );
        let fault = Fault { range: range.clone(), truncated: false, reason: Reason::Late, message, fatal: false };
        report.reject(self.source.number, &Locator::new(stretch, range.start), &fault, &stretch.bytes[range.clone()])
    }
}

/// Gives a document the time at which its turn came, so that arrival times never go backwards.
fn restamp(candidate: &mut Candidate, arrival_us: i64) {
    let moved = |end_us: i64| if end_us == candidate.time_us { arrival_us } else { end_us };
    (candidate.span, candidate.time_us) =
        (Span { start_us: moved(candidate.span.start_us), end_us: moved(candidate.span.end_us) }, arrival_us);
}

impl Times {
    #[inline]
    fn note(&mut self, candidate: &Candidate) {
        self.least_us = self.least_us.min(candidate.time_us);
        self.greatest_us = self.greatest_us.max(candidate.time_us);
        self.disorder_us = self.disorder_us.max(self.greatest_us - candidate.time_us);
        self.earliest_start_us = self.earliest_start_us.min(candidate.span.start_us);
        self.latest_end_us = self.latest_end_us.max(candidate.span.end_us);
    }
}
