//! One input on its way through stage 1: every document is counted here, once.

use super::engine::Downstream;
use super::reader::{Reader, Stretch};
use super::report::{Report, Spot};
use super::scan::{Hint, Scanned, Worker};
use super::stats::Times;
use super::{Counts, TICK, now_us};
use crate::connect::{Location, Part, Receipt, UNKNOWN_BYTES};
use crate::document::time::{self, Span};
use crate::document::units::rough_duration_text;
use crate::error::Result;
use crate::filter::{Candidate, Sieve, Verdict};
use crate::format::{Ending, Fault, Format, Reason};
use crate::plan::{Batch, JobInput, Source};
use crate::state::{Tape, keep};
use std::cell::OnceCell;
use std::ops::{Deref, DerefMut, Range};

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How much of an input's start is kept, to look for the path that a slip was meant to be.
const SAMPLE_BYTES: usize = 128 << 10;
/// A live input that has been silent this long has paused, and is not merely between two writes.
const QUIET: Duration = TICK.checked_div(4).expect("not zero");

pub struct Stream<'r> {
    pub reader: Reader<'r>,
    judge: Judge<'r>,
    /// `None` if it is live.
    pub size_bytes: Option<u64>,
    pub locations: Vec<Location>,
    /// It is a table of which only the documents asked for are read.
    pub is_looked_up: bool,
    pub has_ended: bool,
    /// How far the last block moved its time.
    pub stride_us: i64,
    pub heard: Instant,
    scanned: Instant,
    is_settled: bool,
    /// The input's time when it last fell silent.
    idle_from_us: Option<i64>,
    pub sample: Option<(Format, Vec<u8>)>,
    /// How many documents had been read when the present file began.
    read_before_part: u64,
    /// For the latest block from a broker, until that block is safe.
    pub receipt: Option<Receipt>,
    last_receipt: Option<Receipt>,
    /// When the checkpoint that it resumed from was taken.
    pub checkpointed: Option<SystemTime>,
    /// What its files were like when the run began.
    pub stamps: OnceCell<Vec<super::keeper::Stamp>>,
}

pub struct Judge<'r> {
    pub input: &'r JobInput,
    pub source: &'r Source,
    pub sieve: Sieve,
    pub counts: Counts,
    pub times: Times,
    /// The document that has the greatest time.
    leader: Option<Spot>,
    /// The parts so far, while duplicates are saved: a position's top bits say which it is in.
    parts: Vec<Spot>,
    /// Where the records of the present batch that go on are.
    passed: Vec<usize>,
}

const POSITION_BITS: u32 = 44;

impl<'r> Deref for Stream<'r> {
    type Target = Judge<'r>;

    fn deref(&self) -> &Judge<'r> {
        &self.judge
    }
}

impl DerefMut for Stream<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.judge
    }
}

impl<'r> Stream<'r> {
    pub fn new(input: &'r JobInput, source: &'r Source, locations: Vec<Location>, lane: usize) -> Self {
        let sieve = Sieve::new(source.rules.clone());
        Self {
            reader: Reader::new(source, lane),
            judge: Judge {
                input,
                source,
                sieve,
                counts: Counts::default(),
                times: Times::NONE,
                leader: None,
                parts: Vec::new(),
                passed: Vec::new(),
            },
            size_bytes: locations.iter().map(Location::size_bytes).sum(),
            locations,
            is_looked_up: false,
            has_ended: false,
            stride_us: 0,
            heard: Instant::now(),
            scanned: Instant::now(),
            is_settled: true,
            idle_from_us: None,
            sample: None,
            read_before_part: 0,
            receipt: None,
            last_receipt: None,
            checkpointed: None,
            stamps: OnceCell::new(),
        }
    }

    pub fn keep(&mut self, tape: &mut Tape) -> Result<()> {
        let Judge { sieve, counts, times, leader, parts, .. } = &mut self.judge;
        keep!(tape, self.has_ended, self.stride_us, self.read_before_part, *times, *leader, *parts);
        let taken = UNIX_EPOCH + Duration::from_micros(tape.pass(now_us())?.max(0) as u64);
        self.checkpointed = Some(taken).filter(|_| tape.is_reading()).or(self.checkpointed);
        counts.keep(tape)?;
        self.reader.keep(tape)?;
        sieve.keep(tape)
    }

    /// At the end of a run the latest is given again, since a broker must be left in order.
    pub fn take_receipt(&mut self, is_last: bool) -> Option<Receipt> {
        let fresh = self.receipt.take().inspect(|fresh| self.last_receipt = Some(fresh.clone()));
        if is_last { self.last_receipt.take() } else { fresh }
    }

    pub fn hint(&self) -> &Hint {
        &self.reader.hint
    }

    /// Unknown once more has been read than the files hold, as happens when they are compressed.
    pub fn total_bytes(&self) -> Option<u64> {
        self.size_bytes.filter(|&size_bytes| (self.reader.read_bytes..UNKNOWN_BYTES).contains(&size_bytes))
    }

    pub fn take(
        &mut self,
        scanned: &mut Scanned,
        worker: &mut Worker,
        downstream: &mut dyn Downstream,
        report: &mut Report,
    ) -> Result<()> {
        let block = &scanned.block;
        if block.offset == 0 {
            self.read_before_part = self.counts.read;
        }
        self.sample.take_if(|sample| sample.1.is_empty());
        let (_, sample) = self.sample.get_or_insert((block.part.format, Vec::new()));
        if sample.len() as u64 == block.offset && self.reader.read_bytes == block.offset {
            sample.extend(block.bytes().iter().take(SAMPLE_BYTES.saturating_sub(sample.len())));
        }
        self.is_settled = false;
        if block.length > 0 {
            (self.heard, self.idle_from_us) = (Instant::now(), None);
        }
        let is_urgent = self.size_bytes.is_none() && self.heard - self.scanned > TICK;
        let (before_us, judge) = (self.times.greatest_us, &mut self.judge);
        self.reader
            .take(scanned, is_urgent, worker, &mut |batch, stretch| judge.batch(batch, stretch, downstream, report))?;
        if let Some(messages) = &mut scanned.block.messages {
            self.receipt = messages.receipt.take().or(self.receipt.take());
            let awaited = messages.awaited.take().filter(|_| !self.input.options.arrival_time);
            self.sieve.await_partitions(awaited);
        }
        self.stride_us = self.times.greatest_us.saturating_sub(before_us.max(self.times.least_us)).max(0);
        if is_urgent {
            self.scanned = Instant::now();
        }
        self.announce(report);
        if scanned.block.is_last && self.counts.read == self.read_before_part {
            self.note_barren(&scanned.block.part, report);
        }
        self.advance(downstream, report)
    }

    /// Once a live input pauses, makes what can be made of the bytes in hand.
    pub fn settle_if_quiet(
        &mut self,
        worker: &mut Worker,
        downstream: &mut dyn Downstream,
        report: &mut Report,
        is_drained: bool,
    ) -> Result<()> {
        if self.size_bytes.is_some()
            || self.is_settled
            || !is_drained
            || !self.reader.has_pending()
            || self.heard.elapsed() < QUIET
        {
            return Ok(());
        }
        self.is_settled = true;
        let judge = &mut self.judge;
        self.reader.scan_pending(Ending::Quiet, worker, &mut |batch, stretch| {
            judge.batch(batch, stretch, downstream, report)
        })?;
        self.announce(report);
        self.advance(downstream, report)
    }

    fn announce(&mut self, report: &mut Report) {
        if let Some(records) = self.reader.discovered.take() {
            let records = records.in_words();
            report.note(&format!(
                "{}: the records are {records}; to choose others, give {}",
                self.input.input.name(),
                self.input.flag("record")
            ));
        }
    }

    /// The first file chose the records, and a later one may be laid out otherwise.
    fn note_barren(&self, part: &Part, report: &mut Report) {
        let reading = self.hint().readings[part.format as usize].as_ref();
        let is_chosen =
            (self.locations.len() > 1 || self.input.options.follow) && self.source.named_records(part.format).is_none();
        if let Some(records) = reading.map(|reading| &reading.records).filter(|records| is_chosen && !records.is_top())
        {
            report.note(&format!("{} has no records at {}, so it gives no rows", part.name, records.in_words()));
        }
    }

    /// Lets a silent input's time advance. One that has never spoken starts from `latest_us`, the job's time.
    pub fn follow_clock(&mut self, latest_us: i64, downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
        let (options, silent_us) = (&self.input.options, self.heard.elapsed().as_micros() as i64);
        if self.has_ended || self.size_bytes.is_some() {
            return Ok(());
        }
        if options.arrival_time {
            self.sieve.reach(now_us());
        } else if options.idle_us.is_some_and(|idle_us| silent_us >= idle_us)
            && latest_us > i64::MIN
            && !self.sieve.awaits_partitions()
        {
            let own_us = Some(self.sieve.greatest_us()).filter(|&own_us| own_us > i64::MIN);
            let from_us = *self.idle_from_us.get_or_insert(own_us.unwrap_or(latest_us - silent_us));
            self.sieve.reach(from_us + silent_us);
            self.leader = None;
        }
        self.advance(downstream, report)
    }

    pub fn end(&mut self, downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
        self.has_ended = true;
        self.sieve.end();
        self.advance(downstream, report)
    }

    fn advance(&mut self, downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
        self.release(downstream, report)?;
        self.sieve.expire();
        downstream.advance(self.source.port, self.sieve.output_watermark_us(), report)
    }
}

impl Judge<'_> {
    fn release(&mut self, downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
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

    fn batch(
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
        batch.notes.iter().for_each(|note| report.note(&format!("{}: {note}", stretch.part.name)));
        report.off_globe(number, batch.off_globe.len(), || Spot::new(stretch, batch.off_globe[0]));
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
            let position = if saves_duplicates { self.abridge(Spot::new(stretch, range.start)) } else { 0 };
            self.counts.read += 1;
            match self.sieve.judge(candidate, records, position, partition) {
                Verdict::Passed => {
                    self.counts.passed += 1;
                    self.passed.push(candidate.record_at);
                }
                Verdict::Held => self.counts.passed += 1,
                Verdict::Duplicate(of) => {
                    self.counts.duplicates += 1;
                    if let Some(part) = self.parts.get((of >> POSITION_BITS) as usize) {
                        let of = Spot { position: of & ((1 << POSITION_BITS) - 1), ..part.clone() };
                        report.duplicate(&Spot::new(stretch, range.start), &stretch.bytes[range.clone()], &of)?;
                    }
                }
                Verdict::Late => {
                    self.leader = leader_at.take().map(|at| Spot::new(stretch, at)).or(self.leader.take());
                    self.late(candidate, range, [watermark_us, greatest_us], stretch, report)?;
                }
            }
            if is_timed {
                self.times.note(candidate);
                leader_at = if candidate.time_us > greatest_us { Some(range.start) } else { leader_at };
            }
        }
        if let Some(at) = leader_at.filter(|_| self.source.rules.lateness_us.is_some()) {
            self.leader = Some(Spot::new(stretch, at));
        }
        faults.try_for_each(|fault| self.reject(fault, stretch, report))
    }

    /// A spot as one number.
    fn abridge(&mut self, spot: Spot) -> u64 {
        // A file never comes again, but a broker's partitions take turns.
        let mut recent = self.parts.iter().enumerate().rev().take(if spot.message.is_some() { usize::MAX } else { 1 });
        let is_same = |known: &Spot| {
            (&known.part.name, known.part.format, known.message) == (&spot.part.name, spot.part.format, spot.message)
        };
        let (number, position) =
            (recent.find(|entry| is_same(entry.1)).map_or(self.parts.len(), |entry| entry.0), spot.position);
        self.parts.extend((number == self.parts.len()).then_some(spot));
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
            &Spot::new(stretch, fault.range.start),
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
            None => (self.leader.as_ref().map_or("the clock".into(), Spot::to_string), greatest_us),
        };
        let (time, behind) =
            (time::to_text(candidate.span.end_us), rough_duration_text(watermark_us - candidate.span.end_us));
        let message = format!(
            "late: {time} is {behind} behind the watermark, which {leader} moved with the time {}; see {} and {}",
            time::to_text(greatest_us),
            self.input.flag("lateness"),
            self.input.flag("max-ahead"),
        );
        let fault = Fault { range: range.clone(), truncated: false, reason: Reason::Late, message, fatal: false };
        report.reject(self.source.number, &Spot::new(stretch, range.start), &fault, &stretch.bytes[range.clone()])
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
