//! Takes one input's batches in order: counts every document once, reports the malformed and drops the late.

use super::excerpt::Excerpt;
use super::now_us;
use crate::document::record::{self, Record, Sending};
use crate::document::time::{self, Span};
use crate::document::units::rough_duration_text;
use crate::error::Result;
use crate::format::{Fault, Format, Reason};
use crate::message::{Setting, message};
use crate::observe::{Counts, Locator, Report};
use crate::operator::filter::{Candidate, Clock, Times, Verdict};
use crate::plan::{self, Batch};
use crate::spec::InputSpec;
use foldhash::HashMap;
use std::ops::Range;

const POSITION_BITS: u32 = 44;

/// A batch whose candidates are all on time, and numbered. Duplicates are still among them.
pub struct Accepted {
    pub batch: Batch,
    /// The input's clock before the batch.
    pub clock: Clock,
    /// For each candidate, the watermark before it. If there are none, `clock` gives them.
    pub watermarks_us: Vec<i64>,
    /// While duplicates are saved, each candidate as it came.
    pub originals: Vec<Original>,
    /// The numbers of the candidates whose times are too far ahead to be believed.
    pub ahead: Vec<usize>,
}

pub struct Original {
    pub locator: Locator,
    /// See [`Filter::locate`].
    pub packed_locator: u64,
    pub bytes: Vec<u8>,
}

pub struct Filter<'r> {
    input: &'r InputSpec,
    plan: &'r plan::SourcePlan,
    pub clock: Clock,
    pub counts: Counts,
    pub times: Times,
    /// The document that has the greatest time.
    pub leader: Option<Locator>,
    /// The parts so far, while duplicates are saved: a packed locator's top bits say which it is in.
    pub parts: Vec<Locator>,
    /// Where parts take turns: how many of them are listed by name, and their numbers.
    part_numbers: (usize, HashMap<String, Vec<usize>>),
    /// What has been accepted since this was last emptied.
    pub accepted: Vec<Accepted>,
}

impl<'r> Filter<'r> {
    pub fn new(input: &'r InputSpec, plan: &'r plan::SourcePlan) -> Self {
        let (counts, times, leader, parts, part_numbers, accepted) = Default::default();
        Self {
            input,
            plan,
            clock: Clock { step_us: plan.rules.watermark_step_us, ..Clock::new(plan.rules.lateness_us) },
            counts,
            times,
            leader,
            parts,
            part_numbers,
            accepted,
        }
    }

    /// The input's time has reached this with no document.
    pub fn idle_until(&mut self, time_us: i64) {
        self.clock.reach(time_us);
        self.leader = None;
    }

    pub fn take(&mut self, batch: &mut Batch, excerpt: &mut Excerpt, report: &mut Report) -> Result<()> {
        self.report_findings(batch, excerpt, report);
        let (clock, (watermarks_us, originals, ahead)) = (self.clock.clone(), Default::default());
        let mut accepted = Accepted { batch: std::mem::take(batch), clock, watermarks_us, originals, ahead };
        let Batch { faults, candidates, times, .. } = &accepted.batch;
        let saves_duplicates = report.saves_duplicates() && self.plan.rules.dedup.is_some();
        let may_stop = faults.iter().any(|fault| fault.fatal || report.is_strict());
        let options = &self.input.options;
        let is_stamped = options.arrival_time || (options.latest_by.is_some() && options.from.is_some());
        let is_usual = !(may_stop || excerpt.has_messages() || is_stamped || saves_duplicates);
        let is_whole = is_usual && self.clock.take_whole(times, now_us());
        let outcome = if is_whole {
            self.note_times(times.times, || excerpt.locate(candidates[times.latest].1.start));
            self.counts.read += candidates.len() as u64;
            faults.iter().try_for_each(|fault| self.reject(fault, excerpt, report))
        } else {
            self.take_each(&mut accepted, saves_duplicates, excerpt, report)
        };
        if !is_whole || accepted.batch.first_sequence < self.clock.next_sequence {
            accepted.batch.number_from(self.clock.next_sequence);
        }
        self.clock.next_sequence = accepted.batch.first_sequence + accepted.batch.candidates.len() as u64;
        // What came before a fault that ends the run still counts.
        self.counts.passed += accepted.batch.candidates.len() as u64;
        if accepted.batch.candidates.is_empty() {
            *batch = accepted.batch
        } else {
            self.accepted.push(accepted)
        }
        outcome
    }

    fn report_findings(&mut self, batch: &Batch, excerpt: &mut Excerpt, report: &mut Report) {
        let number = self.plan.number;
        batch.notes.iter().for_each(|note| report.note(message!(&excerpt.part.name, ": ", note)));
        report.off_globe(number, batch.off_globe.len(), || excerpt.locate(batch.off_globe[0]));
        for it in &batch.unreadable {
            report.count_unreadable(number, &it.path, it.count, || message!(excerpt.locate(it.at), ": ", &it.example));
        }
        if let Some((first, range)) = batch.candidates.first().filter(|_| self.times == Times::NONE) {
            self.warn_of_serial_date(first.time_us, range.start, excerpt, report);
        }
        self.counts.filtered += batch.filtered;
        self.counts.read += batch.filtered;
    }

    /// `latest` finds the document that has the greatest of `times`.
    #[inline]
    fn note_times(&mut self, times: Times, latest: impl FnOnce() -> Locator) {
        if self.plan.rules.lateness_us.is_some()
            && times.greatest_us > self.times.greatest_us
            && times.greatest_us == self.clock.greatest_us
        {
            self.leader = Some(latest());
        }
        if self.plan.dissector.timing.is_some() {
            self.times.extend(times);
        }
    }

    /// The way for any batch: one document at a time.
    fn take_each(
        &mut self,
        accepted: &mut Accepted,
        saves_duplicates: bool,
        excerpt: &mut Excerpt,
        report: &mut Report,
    ) -> Result<()> {
        let Accepted { batch: Batch { candidates, faults, records, .. }, watermarks_us, originals, ahead, .. } =
            accepted;
        let now_us = now_us();
        let arrival_us = self.input.options.arrival_time.then(|| now_us.max(self.clock.greatest_us));
        let mut faults = faults.iter().peekable();
        for (mut candidate, range) in std::mem::replace(candidates, Vec::with_capacity(candidates.len())) {
            while let Some(fault) = faults.next_if(|fault| fault.range.start < range.start) {
                self.reject(fault, excerpt, report)?;
            }
            arrival_us.into_iter().for_each(|arrival_us| restamp(&mut candidate, arrival_us));
            let partition =
                excerpt.message(range.start).and_then(|message| message.partition).filter(|_| arrival_us.is_none());
            let Clock { watermark_us, greatest_us, .. } = self.clock;
            let own_watermark_us = self.clock.watermark_of_us(partition);
            self.counts.read += 1;
            let Verdict { span: on_time, is_ahead } = self.clock.take(&candidate, partition, now_us);
            if on_time.is_none() {
                self.late(&candidate, &range, [own_watermark_us, greatest_us], excerpt, report)?;
            }
            let mut times = Times::of(&candidate);
            if is_ahead {
                times.greatest_us =
                    if self.clock.greatest_us > greatest_us { self.clock.greatest_us } else { i64::MIN };
                self.note_far_ahead(candidate.time_us, range.start, excerpt, report);
            }
            self.note_times(times, || excerpt.locate(range.start));
            let Some(span) = on_time else { continue };
            ahead.extend(is_ahead.then_some(candidates.len()));
            if self.input.options.latest_by.is_some() && span.start_us != candidate.time_us {
                stamp_sending(&mut candidate, own_watermark_us, &mut records.bytes);
            }
            if saves_duplicates {
                let (locator, bytes) = (excerpt.locate(range.start), excerpt.bytes[range.clone()].to_vec());
                originals.push(Original { packed_locator: self.pack(locator.clone()), locator, bytes });
            }
            watermarks_us.push(watermark_us);
            candidates.push((Candidate { span, ..candidate }, range));
        }
        faults.try_for_each(|fault| self.reject(fault, excerpt, report))
    }

    #[cold]
    fn note_far_ahead(&self, time_us: i64, at: usize, excerpt: &mut Excerpt, report: &mut Report) {
        if self.plan.rules.lateness_us.is_some() && report.tally(self.plan.number, "far ahead", 1) == 0 {
            report.note(format!(
                "{}: {} is far past the clock and the input's progress; the document is kept, but only a run of such \
                times moves the watermark",
                excerpt.locate(at),
                time::to_text(time_us)
            ));
        }
    }

    /// A spreadsheet's dates of 1970 to 2099 can be saved as numbers that pass for seconds of 1 January 1970.
    #[cold]
    fn warn_of_serial_date(&self, time_us: i64, at: usize, excerpt: &mut Excerpt, report: &mut Report) {
        let options = &self.input.options;
        let is_unaided = options.time.is_some() && options.time_format.is_none() && excerpt.part.format == Format::Csv;
        if is_unaided && (25_569..73_051).contains(&(time_us / 1_000_000)) {
            let [excel, seconds] = ["excel", "s"].map(|format| Setting::TimeFormat.with(format));
            let (locator, time) = (excerpt.locate(at), time::to_text(time_us));
            report.warn(message!(
                "{locator}: the time is read as {time}; for a spreadsheet's serial dates give ",
                excel,
                ", and for seconds ",
                seconds
            ));
        }
    }

    /// What [`Self::pack`] was given. `None` unless duplicates are saved.
    pub fn locate(&self, packed: u64) -> Option<Locator> {
        let part = self.parts.get((packed >> POSITION_BITS) as usize)?;
        Some(Locator { position: packed & ((1 << POSITION_BITS) - 1), ..part.clone() })
    }

    /// A locator as one number.
    fn pack(&mut self, locator: Locator) -> u64 {
        // A file never comes again, but followed files and a broker's partitions take turns.
        let takes_turns = locator.message.is_some() || self.input.options.follow;
        let is_same = |known: &Locator| {
            (&known.part.name, known.part.format, known.message)
                == (&locator.part.name, locator.part.format, locator.message)
        };
        let mut found = self.parts.last().filter(|last| is_same(last)).map(|_| self.parts.len() - 1);
        if takes_turns && found.is_none() {
            let (listed, numbers) = &mut self.part_numbers;
            for (number, known) in self.parts.iter().enumerate().skip(std::mem::replace(listed, self.parts.len())) {
                numbers.entry(known.part.name.clone()).or_default().push(number);
            }
            let mut named = numbers.get(&locator.part.name).into_iter().flatten().copied();
            found = named.rfind(|&number| self.parts.get(number).is_some_and(is_same));
        }
        let (number, position) = (found.unwrap_or(self.parts.len()), locator.position);
        self.parts.extend((number == self.parts.len()).then_some(locator));
        (number as u64) << POSITION_BITS | position
    }

    #[cold]
    fn reject(&mut self, fault: &Fault, excerpt: &mut Excerpt, report: &mut Report) -> Result<()> {
        self.counts.read += 1;
        self.counts.rejected += 1;
        report.reject(self.plan.number, &excerpt.locate(fault.range.start), fault, &excerpt.bytes[fault.range.clone()])
    }

    #[cold]
    fn late(
        &mut self,
        candidate: &Candidate,
        range: &Range<usize>,
        [watermark_us, greatest_us]: [i64; 2],
        excerpt: &mut Excerpt,
        report: &mut Report,
    ) -> Result<()> {
        self.counts.late += 1;
        let (leader, greatest_us) = match excerpt.message(range.start).and_then(|message| message.partition) {
            Some(_) => ("an earlier message".into(), watermark_us + self.plan.rules.lateness_us.unwrap_or(0)),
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
            self.input.own(Setting::MaxAhead)
        );
        let fault = Fault { range: range.clone(), truncated: false, reason: Reason::Late, message, fatal: false };
        report.reject(self.plan.number, &excerpt.locate(range.start), &fault, &excerpt.bytes[range.clone()])
    }
}

/// Gives a document the time at which its turn came, so that arrival times never go backwards.
fn restamp(candidate: &mut Candidate, arrival_us: i64) {
    let moved = |end_us: i64| if end_us == candidate.time_us { arrival_us } else { end_us };
    (candidate.span, candidate.time_us) =
        (Span { start_us: moved(candidate.span.start_us), end_us: moved(candidate.span.end_us) }, arrival_us);
}

/// Gives a version that does not start at its time a new record, which says when it was sent.
fn stamp_sending(candidate: &mut Candidate, watermark_us: i64, records: &mut Vec<u8>) {
    let (time_us, old_at) = (candidate.time_us, std::mem::replace(&mut candidate.record_at, records.len()));
    records.extend_from_within(old_at..old_at + Record::at(records, old_at).bytes().len());
    let sending = Sending { time_us, withdraws_from_us: watermark_us.max(time_us + 1) };
    record::add_sending(records, candidate.record_at, Some(sending));
}
