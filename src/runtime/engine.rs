//! Drives inputs to their end.
//!
//! Any thread reads and scans blocks. The calling thread takes them in one order and hands their records on;
//! when no block is ready, it scans one too.

use super::budget::{Budget, Spiller};
use super::graph::Graph;
use super::lanes::{self, Lanes, Next};
use super::report::Report;
use super::scan::Worker;
use super::schedule::Schedule;
use super::stream::Stream;
use super::{Progress, Stats, TICK, pump};
use crate::error::{Error, Result};
use crate::plan::{Plan, Port, Source};
use crate::spec::Spec;
use crate::state::{Disk, Spill};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Where records go once they have passed stage 1.
pub trait Downstream: Spiller {
    /// Takes the records at `offsets` in `batch`, in order.
    fn push(&mut self, port: Port, batch: &[u8], offsets: &[usize], report: &mut Report) -> Result<()>;

    fn advance(&mut self, port: Port, watermark_us: i64, report: &mut Report) -> Result<()>;

    fn memory_bytes(&self) -> usize;

    fn rows(&self) -> u64 {
        0
    }

    /// Whether no more input could make a row.
    fn is_done(&self) -> bool {
        false
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called every few milliseconds.
    fn tick(&mut self, _streams: &[Stream], _report: &mut Report) -> Result<()> {
        Ok(())
    }
}

/// What all the parts of one run share.
#[derive(Clone, Copy)]
pub struct Context<'r> {
    pub job: &'r Spec,
    pub plan: &'r Plan,
    pub stop: &'r AtomicBool,
    /// Present under `--memory`.
    pub disk: Option<&'r Disk>,
}

impl Context<'_> {
    pub fn check_disk(&self) -> Result<()> {
        self.disk.map_or(Ok(()), Disk::check)
    }

    pub fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }
}

/// A point between blocks, where every document taken has gone as far as it can.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Busy,
    /// Nothing has come for a moment.
    Quiet,
    /// The input has ended, or the run was asked to stop.
    Last,
}

/// All the state of a run.
struct Held<'h, 'r>(&'h mut [Stream<'r>], &'h mut dyn Downstream);

impl Spiller for Held<'_, '_> {
    fn state_bytes(&self) -> usize {
        self.1.state_bytes() + self.0.iter().map(|stream| stream.state_bytes()).sum::<usize>()
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        self.0.iter_mut().for_each(|stream| stream.spill(disk, what));
        self.1.spill(disk, what);
    }
}

/// All that a run works on.
pub struct Works<'w, 'r, 'o> {
    pub streams: &'w mut [Stream<'r>],
    pub graph: &'w mut Graph<'r>,
    pub report: &'w mut Report<'o>,
}

/// What takes a job from its start to its end: by itself, or as one process of a cluster.
pub trait Driver<'r> {
    /// Loads the tables, and goes back to any checkpoint.
    fn start(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()>;

    fn drive(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()>;

    /// Adds what the inputs and sinks have not counted themselves. If it is for this process to explain the job's
    /// outcome, returns the rows of all, and leaves all that was counted and seen in `works`.
    fn account(&mut self, stats: &mut Stats, _works: &mut Works<'_, 'r, '_>) -> Option<u64> {
        Some(stats.rows)
    }
}

/// The threads that read and scan, as the thread that takes their blocks sees them.
pub struct Supply<'s> {
    pub lanes: &'s Lanes,
    pub worker: Worker<'s>,
    pub schedule: Schedule,
}

/// Reads the streams for as long as `work` goes on.
pub fn supply<'r, 'o>(
    context: Context,
    streams: &mut [Stream<'r>],
    report: &mut Report<'o>,
    work: impl FnOnce(Supply, &mut [Stream<'r>], &mut Report<'o>) -> Result<()>,
) -> Result<()> {
    let lanes = Arc::new(Lanes::new(context.job, streams.len()));
    let _closing = lanes::Closing(&lanes);
    let shared = pump::start(context.job, streams, &lanes)?;
    streams.iter().enumerate().for_each(|(lane, stream)| lanes.set_hint(lane, stream.hint()));
    report.expect_repeats(shared);
    let sources: Vec<&Source> = streams.iter().map(|stream| stream.source).collect();
    let outcome = std::thread::scope(|scope| {
        let _closing = lanes::Closing(&lanes);
        for _ in 1..context.job.tuning.threads {
            let helper = std::thread::Builder::new().name("scan".into()).stack_size(lanes::STACK_BYTES);
            helper
                .spawn_scoped(scope, || lanes.work(&mut Worker::new(&sources)))
                .map_err(|error| Error::io("cannot start a thread", &error))?;
        }
        let (worker, schedule) = (Worker::new(&sources), Schedule::new(context.plan, shared > 1));
        work(Supply { lanes: &lanes, worker, schedule }, streams, report)
    });
    lanes.take_warnings().iter().for_each(|message| report.warn(message));
    outcome
}

/// Notes the size of the state, and holds it within `--memory`.
pub fn weigh(
    context: Context,
    budget: &mut Budget,
    streams: &mut [Stream],
    downstream: &mut dyn Downstream,
    report: &mut Report,
) -> Result<()> {
    report.note_state(downstream.memory_bytes() + streams.iter().map(|stream| stream.state_bytes()).sum::<usize>());
    let Some(disk) = context.disk else { return Ok(()) };
    // The rest is for what the next block adds.
    let left_bytes = budget.hold(disk, disk.budget_bytes() / 8 * 7, &mut Held(streams, downstream));
    if left_bytes.is_some_and(|left_bytes| left_bytes > disk.budget_bytes().max(1 << 20))
        && report.tally(0, "beyond memory", 1) == 0
    {
        report.warn("the index of areas, spans, radii or patterns is past --memory by itself, and cannot go to disk; a time condition with --lateness bounds it");
    }
    disk.check()
}

/// `rest` is called at each moment between blocks.
pub fn drive<D: Downstream>(
    context: Context,
    streams: &mut [Stream],
    downstream: &mut D,
    report: &mut Report,
    mut rest: impl FnMut(&mut [Stream], &mut D, &mut Report, Moment) -> Result<()>,
) -> Result<()> {
    supply(context, streams, report, |Supply { lanes, mut worker, mut schedule }, streams, report| {
        let (mut budget, mut ticked) = (Budget::default(), Instant::now());
        let is_live = streams.iter().any(|stream| stream.size_bytes.is_none());
        while streams.iter().any(|stream| !stream.has_ended) && !downstream.is_done() {
            if let Err(stopped) = context.check_stop() {
                return rest(streams, downstream, report, Moment::Last).and(Err(stopped));
            }
            let is_quiet = match lanes.next(schedule.choose(streams), &mut worker)? {
                Next::Block(lane, mut scanned) => {
                    streams[lane].take(&mut scanned, &mut worker, downstream, report)?;
                    budget.taken_bytes += scanned.block.length;
                    lanes.recycle(lane, *scanned, streams[lane].hint());
                    false
                }
                Next::End(lane) => streams[lane].end(downstream, report).map(|()| false)?,
                Next::Quiet => true,
            };
            let is_due = ticked.elapsed() >= TICK;
            for (lane, stream) in streams.iter_mut().enumerate().filter(|_| is_live && (is_quiet || is_due)) {
                stream.settle_if_quiet(&mut worker, downstream, report, lanes.is_drained(lane))?;
                lanes.set_hint(lane, stream.hint());
            }
            weigh(context, &mut budget, streams, downstream, report)?;
            if is_due {
                ticked = Instant::now();
                let latest_us = latest_us(streams);
                for (_, stream) in streams.iter_mut().enumerate().filter(|entry| lanes.is_drained(entry.0)) {
                    stream.follow_clock(latest_us, downstream, report)?;
                }
                tick(lanes, streams, downstream, report)?;
            }
            if is_live {
                downstream.flush()?;
                report.flush()?;
            }
            rest(streams, downstream, report, if is_quiet { Moment::Quiet } else { Moment::Busy })?;
        }
        rest(streams, downstream, report, Moment::Last)
    })
}

/// The job's time.
pub fn latest_us(streams: &[Stream]) -> i64 {
    streams.iter().map(|stream| stream.sieve.greatest_us()).max().unwrap_or(i64::MIN)
}

pub fn tick(lanes: &Lanes, streams: &[Stream], downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
    lanes.take_warnings().iter().for_each(|message| report.warn(message));
    downstream.tick(streams, report)?;
    report.observer.progress(&Progress {
        read_bytes: streams.iter().map(|stream| stream.reader.read_bytes).sum(),
        total_bytes: streams.iter().map(Stream::total_bytes).sum(),
        documents: streams.iter().map(|stream| stream.counts.read).sum(),
        rows: downstream.rows(),
    });
    Ok(())
}
