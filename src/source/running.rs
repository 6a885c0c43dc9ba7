//! One input at work: its blocks, its silences and its end.

use super::filtering::Filter;
use super::parked::Parked;
use super::scan::{Hint, Scanned, Scanners};
use super::stitcher::{Stitcher, StitcherState};
use super::unacknowledged::Unacknowledged;
use super::{TICK, now_us, preview};
use crate::connect::{Location, Messages, Part, Share, UNKNOWN_BYTES};
use crate::error::Result;
use crate::format::{Discovery, Ending, Format, PATIENCE};
use crate::message::{Setting, message};
use crate::observe::{Locator, Report};
use crate::operator::filter::{Clock, ENDED_US, Times};
use crate::plan;
use crate::spec::InputSpec;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

/// How much of an input's start is kept, to look for the path that a slip was meant to be.
const SAMPLE_BYTES: usize = 128 << 10;
/// A live input that has been silent this long has paused, and is not merely between two writes.
const QUIET: Duration = TICK.checked_div(4).expect("not zero");
/// How long a pipe's first document waits to show whether it is the only one, where that decides the records.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);
/// An input that brings this much within [`PATIENCE`] is a download under way, and is waited for.
const PROGRESS_BYTES: u64 = 256 << 10;

/// How far an input has got: all that another process, or a later run, needs to take its next block.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    pub stitcher: StitcherState,
    pub clock: Clock,
    pub times: Times,
    pub leader: Option<Locator>,
    pub parts: Vec<Locator>,
    pub has_ended: bool,
    pub is_plain: bool,
    pub ended_ranks: BTreeSet<usize>,
    pub stride_us: i64,
    pub idle_from_us: Option<i64>,
    /// How many documents the present file has had.
    pub read_in_part: u64,
    #[serde(default)]
    pub horizon_us: Option<i64>,
    #[serde(default)]
    pub parked: Parked,
}

pub struct Source<'r> {
    pub input: &'r InputSpec,
    pub plan: &'r plan::SourcePlan,
    pub stitcher: Stitcher<'r>,
    pub filter: Filter<'r>,
    /// `None` if it is live.
    pub size_bytes: Option<u64>,
    pub locations: Vec<Location>,
    /// What this process reads of it, if anything.
    pub share: Option<Share>,
    /// It is a table of which only the documents asked for are read.
    pub is_looked_up: bool,
    pub has_ended: bool,
    /// Its last block was of a plain file, which any process could have read.
    pub is_plain: bool,
    /// The ranks that have read their partitions to the end.
    pub ended_ranks: BTreeSet<usize>,
    /// How far the last block moved its time.
    pub stride_us: i64,
    pub last_heard: Instant,
    last_scanned: Instant,
    is_settled: bool,
    /// Which bytes have been pending, and since when.
    waiting: (Range<u64>, Instant),
    /// The input's time when it last fell silent.
    pub idle_from_us: Option<i64>,
    pub sample: Option<(Format, Vec<u8>)>,
    /// How many documents had been read when the present file began.
    pub(super) read_before_part: u64,
    pub(super) parked: Parked,
    pub unacknowledged: Unacknowledged,
    /// An earlier run was done with the documents before this time, and this one may lack them.
    pub horizon_us: Option<i64>,
    /// When the checkpoint that it resumed from was taken.
    pub checkpointed: Option<SystemTime>,
    pub loading: super::loading::Loading,
}

impl<'r> Source<'r> {
    pub fn new(input: &'r InputSpec, plan: &'r plan::SourcePlan, locations: Vec<Location>) -> Self {
        let size_bytes: Option<u64> = locations.iter().map(Location::size_bytes).sum();
        Self {
            input,
            plan,
            stitcher: Stitcher::new(
                plan,
                locations.len(),
                preview::is_one_part(input, &locations),
                size_bytes.is_none(),
            )
            .polled(locations.iter().any(Location::is_polled)),
            filter: Filter::new(input, plan),
            is_plain: false,
            ended_ranks: BTreeSet::new(),
            size_bytes,
            locations,
            share: Some(Share::WHOLE),
            is_looked_up: false,
            has_ended: false,
            stride_us: 0,
            last_heard: Instant::now(),
            last_scanned: Instant::now(),
            is_settled: true,
            waiting: (0..0, Instant::now()),
            idle_from_us: None,
            sample: None,
            read_before_part: 0,
            parked: Parked::default(),
            unacknowledged: Unacknowledged::default(),
            horizon_us: None,
            checkpointed: None,
            loading: Default::default(),
        }
    }

    pub fn progress(&self) -> Progress {
        let Self { has_ended, is_plain, stride_us, idle_from_us, ref filter, .. } = *self;
        Progress {
            stitcher: self.stitcher.state(),
            clock: filter.clock.clone(),
            times: filter.times,
            leader: filter.leader.clone(),
            parts: filter.parts.clone(),
            has_ended,
            is_plain,
            ended_ranks: self.ended_ranks.clone(),
            stride_us,
            idle_from_us,
            horizon_us: self.horizon_us,
            read_in_part: filter.counts.read.wrapping_sub(self.read_before_part),
            parked: self.parked.clone(),
        }
    }

    /// Goes on from there, with this job's lateness. Any counts must have been restored first.
    pub fn restore(&mut self, progress: Progress) {
        if progress.stitcher.read_bytes > self.stitcher.read_bytes {
            self.last_heard = Instant::now();
        }
        self.stitcher.restore(progress.stitcher);
        self.stitcher.hint.first_sequence = progress.clock.next_sequence;
        let filter = &mut self.filter;
        filter.clock = Clock { lateness_us: filter.clock.lateness_us, step_us: filter.clock.step_us, ..progress.clock };
        (filter.times, filter.leader, filter.parts) = (progress.times, progress.leader, progress.parts);
        (self.has_ended, self.is_plain, self.ended_ranks) =
            (progress.has_ended, progress.is_plain, progress.ended_ranks);
        (self.stride_us, self.idle_from_us, self.horizon_us) =
            (progress.stride_us, progress.idle_from_us, progress.horizon_us);
        self.read_before_part = filter.counts.read.wrapping_sub(progress.read_in_part);
        self.parked = progress.parked;
    }

    /// Whether all its bytes are at hand, so that waiting for its next block is never waiting for a server or a writer.
    pub fn is_at_hand(&self) -> bool {
        self.size_bytes.is_some_and(|size_bytes| size_bytes < UNKNOWN_BYTES)
    }

    pub fn hint(&self) -> &Hint {
        &self.stitcher.hint
    }

    /// Unknown once more has been read than the files hold, as happens when they are compressed.
    pub fn total_bytes(&self) -> Option<u64> {
        self.size_bytes.filter(|&size_bytes| (self.stitcher.read_bytes..UNKNOWN_BYTES).contains(&size_bytes))
    }

    /// Takes a block that starts a file, or follows the last one taken.
    pub(super) fn take_in_order(
        &mut self,
        scanned: &mut Scanned,
        scanners: &mut Scanners,
        report: &mut Report,
    ) -> Result<()> {
        let block = &scanned.block;
        if block.offset == 0 {
            self.read_before_part = self.filter.counts.read;
        }
        self.sample.take_if(|sample| sample.1.is_empty());
        let (_, sample) = self.sample.get_or_insert((block.part.format, Vec::new()));
        if sample.len() as u64 == block.offset && self.stitcher.read_bytes == block.offset {
            sample.extend(block.bytes().iter().take(SAMPLE_BYTES.saturating_sub(sample.len())));
        }
        (self.is_settled, self.is_plain) = (false, scanned.is_plain);
        if block.length > 0 {
            (self.last_heard, self.idle_from_us) = (Instant::now(), None);
        }
        let is_urgent = self.size_bytes.is_none() && self.last_heard - self.last_scanned > TICK;
        let (before_us, filter) = (self.filter.times.greatest_us, &mut self.filter);
        self.stitcher.take(scanned, is_urgent, scanners, &mut |batch, excerpt| {
            self.loading.trim(batch, excerpt);
            filter.take(batch, excerpt, report)
        })?;
        if let Some(messages) = &mut scanned.block.messages {
            self.heed_broker(messages);
        }
        self.stride_us = self.filter.times.greatest_us.saturating_sub(before_us.max(self.filter.times.least_us)).max(0);
        if is_urgent {
            self.last_scanned = Instant::now();
        }
        self.stitcher.hint.first_sequence = self.filter.clock.next_sequence;
        self.announce(report);
        if scanned.block.is_last && self.filter.counts.read == self.read_before_part {
            self.note_barren(&scanned.block.part, report);
        }
        Ok(())
    }

    /// Takes what a broker's block says beside its messages.
    fn heed_broker(&mut self, messages: &mut Messages) {
        let Filter { clock, counts, times, .. } = &mut self.filter;
        if let Some(block) = messages.acknowledgement.take() {
            let latest_end_us = if *times == Times::NONE { ENDED_US } else { times.latest_end_us };
            self.unacknowledged.add(block, (counts.passed > 0).then_some(latest_end_us));
        }
        self.horizon_us = self.horizon_us.filter(|_| messages.horizon_us != Some(i64::MIN)).max(messages.horizon_us);
        if let Some(((partition, watermark_us), lateness_us)) = messages.watermark.zip(clock.lateness_us)
            && watermark_us > clock.watermark_of_us(Some(partition))
        {
            clock.partitions.insert(partition, watermark_us.saturating_add(lateness_us));
        }
        self.await_partitions(messages.awaited.take());
    }

    /// Of this process's partitions, has the watermark wait for these, or for the same as before.
    pub fn await_partitions(&mut self, own: Option<Vec<u32>>) {
        let is_foreign = |partition: &u32| self.share.is_some_and(|share| !share.has(*partition as usize));
        let foreign = self.filter.clock.awaited.iter().copied().filter(is_foreign);
        let all = own.filter(|_| !self.input.options.arrival_time).map(|own| foreign.chain(own).collect());
        self.filter.clock.await_partitions(all);
    }

    /// Once a live input pauses, scans the bytes that were waiting for more.
    pub fn settle_if_quiet(&mut self, scanners: &mut Scanners, report: &mut Report) -> Result<()> {
        self.settle_parked(scanners, report)?;
        if self.size_bytes.is_some() || !self.stitcher.has_pending() {
            return Ok(());
        }
        let ending = match self.is_overdue() {
            true => Ending::Overdue,
            false if self.is_settled || self.last_heard.elapsed() < QUIET => return Ok(()),
            false => Ending::Quiet,
        };
        self.is_settled = ending == Ending::Quiet;
        self.scan_pending(ending, scanners, report)
    }

    pub(super) fn scan_pending(&mut self, ending: Ending, scanners: &mut Scanners, report: &mut Report) -> Result<()> {
        let filter = &mut self.filter;
        self.stitcher.scan_pending(ending, scanners, &mut |batch, excerpt| filter.take(batch, excerpt, report))?;
        self.announce(report);
        Ok(())
    }

    /// Scans the messages that still wait for the choice of records, when no more will come.
    pub fn scan_held_messages(&mut self, scanners: &mut Scanners, report: &mut Report) -> Result<()> {
        let filter = &mut self.filter;
        self.stitcher.scan_held_messages(scanners, &mut |batch, excerpt| filter.take(batch, excerpt, report))
    }

    /// Whether the same bytes have been pending too long, with little after them. If so, a new wait begins.
    fn is_overdue(&mut self) -> bool {
        let (pending, (before, since)) = (self.stitcher.pending_range(), &self.waiting);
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
        let (name, flag) = (|| self.input.input.name(), || self.input.own(Setting::Record));
        if std::mem::take(&mut self.stitcher.is_waiting) && report.tally(self.plan.number, "no records yet", 1) == 0 {
            let why = ": its documents so far look like empty polls; waiting for one that shows the records, or name them with ";
            report.advise(message!(name(), why, flag()));
        }
        let Some(Discovery { records, rival, .. }) = self.stitcher.discovered.take() else { return };
        let tie = match rival {
            Some(rival) => format!(", though the paths also resolve at {}", rival.in_words()),
            None if records.is_top() => return,
            None => String::new(),
        };
        report.note(message!(
            name(),
            ": the records are ",
            records.in_words(),
            "{tie}; to choose others, give ",
            flag()
        ));
    }

    /// An earlier file chose the records, and a later one may be laid out otherwise.
    fn note_barren(&self, part: &Part, report: &mut Report) {
        let reading = self.hint().readings[part.format as usize].as_ref();
        let is_chosen =
            (self.locations.len() > 1 || self.input.options.follow) && self.plan.named_records(part.format).is_none();
        if let Some(records) = reading.map(|reading| &reading.records).filter(|records| is_chosen && !records.is_top())
        {
            report.advise(format!("{} has no records at {}, so it gives no rows", part.name, records.in_words()));
        }
    }

    /// Lets a silent input's time advance. One that has never spoken starts from `latest_us`, the job's time.
    pub fn follow_clock(&mut self, latest_us: i64) {
        let (options, silent_us) = (&self.input.options, self.last_heard.elapsed().as_micros() as i64);
        if self.has_ended || self.size_bytes.is_some() {
            return;
        }
        if options.arrival_time {
            self.filter.clock.reach(now_us());
        } else if options.idle_us.is_some_and(|idle_us| silent_us >= idle_us)
            && latest_us > i64::MIN
            && self.filter.clock.awaited.is_empty()
        {
            let own_us = Some(self.filter.clock.greatest_us).filter(|&own_us| own_us > i64::MIN);
            let from_us = *self.idle_from_us.get_or_insert(own_us.unwrap_or(latest_us - silent_us));
            self.filter.idle_until(from_us + silent_us);
        }
    }

    pub fn end(&mut self) {
        (self.has_ended, self.filter.clock.watermark_us) = (true, ENDED_US);
    }
}
