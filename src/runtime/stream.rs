//! One input at work: its blocks, its silences and its end.

use super::engine::Downstream;
use super::judge::Judge;
use super::reader::Reader;
use super::report::Report;
use super::scan::{Hint, Scanned, Worker};
use super::{TICK, now_us};
use crate::connect::{Acknowledgement, Location, Part, Share, UNKNOWN_BYTES};
use crate::error::Result;
use crate::format::{Discovery, Ending, Format, PATIENCE};
use crate::message::{Setting, message};
use crate::plan::Source;
use crate::spec::InputSpec;
use crate::state::{Tape, keep};
use std::cell::OnceCell;
use std::ops::{Deref, DerefMut, Range};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How much of an input's start is kept, to look for the path that a slip was meant to be.
const SAMPLE_BYTES: usize = 128 << 10;
/// A live input that has been silent this long has paused, and is not merely between two writes.
const QUIET: Duration = TICK.checked_div(4).expect("not zero");
/// How long a pipe's first document waits to show whether it is the only one, where that decides the records.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);
/// An input that brings this much within [`PATIENCE`] is a download under way, and is waited for.
const PROGRESS_BYTES: u64 = 256 << 10;

pub struct Stream<'r> {
    pub reader: Reader<'r>,
    judge: Judge<'r>,
    /// `None` if it is live.
    pub size_bytes: Option<u64>,
    pub locations: Vec<Location>,
    /// What this process reads of it, if anything.
    pub share: Option<Share>,
    /// It is a table of which only the documents asked for are read.
    pub is_looked_up: bool,
    pub has_ended: bool,
    /// How far the last block moved its time.
    pub stride_us: i64,
    pub heard: Instant,
    scanned: Instant,
    is_settled: bool,
    /// Which bytes have been pending, and since when.
    waiting: (Range<u64>, Instant),
    /// The input's time when it last fell silent.
    pub idle_from_us: Option<i64>,
    pub sample: Option<(Format, Vec<u8>)>,
    /// How many documents had been read when the present file began.
    read_before_part: u64,
    /// For the latest block from a broker, until that block is safe.
    pub acknowledgement: Option<Acknowledgement>,
    last_acknowledgement: Option<Acknowledgement>,
    /// When the checkpoint that it resumed from was taken.
    pub checkpointed: Option<SystemTime>,
    /// What its files were like when the run began.
    pub stamps: OnceCell<Vec<super::keeper::Stamp>>,
}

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
    pub fn new(input: &'r InputSpec, source: &'r Source, locations: Vec<Location>, lane: usize) -> Self {
        let size_bytes: Option<u64> = locations.iter().map(Location::size_bytes).sum();
        Self {
            reader: Reader::new(source, lane, super::sampler::is_one_part(input, &locations), size_bytes.is_none()),
            judge: Judge::new(input, source),
            size_bytes,
            locations,
            share: Some(Share::WHOLE),
            is_looked_up: false,
            has_ended: false,
            stride_us: 0,
            heard: Instant::now(),
            scanned: Instant::now(),
            is_settled: true,
            waiting: (0..0, Instant::now()),
            idle_from_us: None,
            sample: None,
            read_before_part: 0,
            acknowledgement: None,
            last_acknowledgement: None,
            checkpointed: None,
            stamps: OnceCell::new(),
        }
    }

    pub fn keep(&mut self, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.has_ended, self.stride_us, self.read_before_part);
        let taken = UNIX_EPOCH + Duration::from_micros(tape.pass(now_us())?.max(0) as u64);
        self.checkpointed = Some(taken).filter(|_| tape.is_reading()).or(self.checkpointed);

        self.reader.keep(tape)?;
        self.judge.keep(tape)
    }

    /// What another process needs to take the next block: all but the counts, and the documents that dedup remembers.
    pub fn keep_place(&mut self, tape: &mut Tape) -> Result<()> {
        let read_bytes = self.reader.read_bytes;
        keep!(tape, self.has_ended, self.stride_us, self.idle_from_us);
        // An anchor only saves time, so one with a frame of format 1 is passed over.
        if tape.version() == 1 {
            tape.pass(())?
        } else {
            tape.value(&mut self.reader.hint.anchor)?
        }
        self.read_before_part =
            self.counts.read.wrapping_sub(tape.pass(self.counts.read.wrapping_sub(self.read_before_part))?);
        self.reader.keep(tape)?;
        if self.reader.read_bytes > read_bytes {
            self.heard = Instant::now();
        }
        self.judge.keep_clock(tape)
    }

    /// At the end of a run the latest is given again, since a broker must be left in order.
    pub fn take_acknowledgement(&mut self, is_last: bool) -> Option<Acknowledgement> {
        let fresh = self.acknowledgement.take().inspect(|fresh| self.last_acknowledgement = Some(fresh.clone()));
        if is_last { self.last_acknowledgement.take() } else { fresh }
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
            self.acknowledgement = messages.acknowledgement.take().or(self.acknowledgement.take());
            let awaited = messages.awaited.take();
            self.await_partitions(awaited);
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

    /// Of this process's partitions, has the watermark wait for these, or for the same as before.
    pub fn await_partitions(&mut self, own: Option<Vec<u32>>) {
        let is_foreign = |partition: &u32| self.share.is_some_and(|share| !share.has(*partition as usize));
        let foreign = self.sieve.awaited().iter().copied().filter(is_foreign);
        let all = own.filter(|_| !self.input.options.arrival_time).map(|own| foreign.chain(own).collect());
        self.sieve.await_partitions(all);
    }

    /// Once a live input pauses, makes what can be made of the bytes in hand.
    pub fn settle_if_quiet(
        &mut self,
        worker: &mut Worker,
        downstream: &mut dyn Downstream,
        report: &mut Report,
        is_drained: bool,
    ) -> Result<()> {
        if self.size_bytes.is_some() || !is_drained || !self.reader.has_pending() {
            return Ok(());
        }
        let ending = match self.is_overdue() {
            true => Ending::Overdue,
            false if self.is_settled || self.heard.elapsed() < QUIET => return Ok(()),
            false => Ending::Quiet,
        };
        self.is_settled = ending == Ending::Quiet;
        let judge = &mut self.judge;
        self.reader
            .scan_pending(ending, worker, &mut |batch, stretch| judge.batch(batch, stretch, downstream, report))?;
        self.announce(report);
        self.advance(downstream, report)
    }

    /// Whether the same bytes have been pending too long, with little after them. If so, a new wait begins.
    fn is_overdue(&mut self) -> bool {
        let (pending, (before, since)) = (self.reader.pending_range(), &self.waiting);
        let has_moved =
            before.is_empty() || pending.start != before.start || pending.end >= before.end + PROGRESS_BYTES;
        let is_overdue =
            !has_moved && since.elapsed() >= if self.hint().is_known() { PATIENCE } else { FIRST_PATIENCE };
        if has_moved || is_overdue {
            self.waiting = (pending, Instant::now());
        }
        is_overdue
    }

    fn announce(&mut self, report: &mut Report) {
        let Some(Discovery { records, rival }) = self.reader.discovered.take() else { return };
        let tie = match rival {
            Some(rival) => format!(", though the paths also resolve at {}", rival.in_words()),
            None if records.is_top() => return,
            None => String::new(),
        };
        let (name, flag) = (self.input.input.name(), self.input.own(Setting::Record));
        report.note(message!("{name}: the records are ", records.in_words(), "{tie}; to choose others, give ", flag));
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
            && self.sieve.awaited().is_empty()
        {
            let own_us = Some(self.sieve.greatest_us()).filter(|&own_us| own_us > i64::MIN);
            let from_us = *self.idle_from_us.get_or_insert(own_us.unwrap_or(latest_us - silent_us));
            self.idle_until(from_us + silent_us);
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
