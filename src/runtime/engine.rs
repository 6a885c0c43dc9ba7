//! Drives inputs to their end.
//!
//! Any thread reads and scans blocks. The calling thread takes them in one order and hands their records on;
//! when no block is ready, it scans one too.

use super::lanes::{self, Lanes, Next};
use super::report::Report;
use super::scan::Worker;
use super::schedule::Schedule;
use super::stream::Stream;
use super::{Progress, TICK, pump};
use crate::error::{Error, Result};
use crate::plan::{Job, Plan, Port, Source};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Where records go once they have passed stage 1.
pub trait Downstream {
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
    pub job: &'r Job,
    pub plan: &'r Plan,
    pub stop: &'r AtomicBool,
}

impl Context<'_> {
    pub fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }
}

pub fn drive(
    context: Context,
    streams: &mut [Stream],
    downstream: &mut dyn Downstream,
    report: &mut Report,
) -> Result<()> {
    let lanes = Arc::new(Lanes::new(context.job, streams.len()));
    let _closing = lanes::Closing(&lanes);
    let shared = pump::start(streams, &lanes)?;
    report.expect_repeats(shared);
    let sources: Vec<&Source> = streams.iter().map(|stream| stream.source).collect();
    std::thread::scope(|scope| {
        let _closing = lanes::Closing(&lanes);
        for _ in 1..context.job.tuning.threads {
            let helper = std::thread::Builder::new().name("scan".into()).stack_size(lanes::STACK_BYTES);
            helper
                .spawn_scoped(scope, || lanes.work(&mut Worker::new(&sources)))
                .map_err(|error| Error::io("cannot start a thread", &error))?;
        }
        let (mut schedule, mut worker, mut ticked) =
            (Schedule::new(context.plan, shared > 1), Worker::new(&sources), Instant::now());
        let is_live = streams.iter().any(|stream| stream.size_bytes.is_none());
        while streams.iter().any(|stream| !stream.has_ended) && !downstream.is_done() {
            context.check_stop()?;
            let is_quiet = match lanes.next(schedule.choose(streams), &mut worker)? {
                Next::Block(lane, mut scanned) => {
                    streams[lane].take(&mut scanned, &mut worker, downstream, report)?;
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
            report.note_state(
                downstream.memory_bytes() + streams.iter().map(|stream| stream.sieve.memory_bytes()).sum::<usize>(),
            );
            if is_due {
                ticked = Instant::now();
                tick(&lanes, streams, downstream, report)?;
            }
            if is_live {
                downstream.flush()?;
                report.flush()?;
            }
        }
        Ok(())
    })
}

fn tick(lanes: &Lanes, streams: &mut [Stream], downstream: &mut dyn Downstream, report: &mut Report) -> Result<()> {
    let latest_us = streams.iter().map(|stream| stream.sieve.greatest_us()).max().unwrap_or(i64::MIN);
    for (_, stream) in streams.iter_mut().enumerate().filter(|entry| lanes.is_drained(entry.0)) {
        stream.follow_clock(latest_us, downstream, report)?;
    }
    downstream.tick(streams, report)?;
    report.observer.progress(&Progress {
        read_bytes: streams.iter().map(|stream| stream.reader.read_bytes).sum(),
        total_bytes: streams.iter().map(Stream::total_bytes).sum(),
        documents: streams.iter().map(|stream| stream.counts.read).sum(),
        rows: downstream.rows(),
    });
    Ok(())
}
