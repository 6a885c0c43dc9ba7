//! Runs a plan: threads, back-pressure and the clock live here and nowhere below.
//!
//! Any thread reads and scans blocks. The calling thread takes them in one order, runs the operators and writes
//! the rows; when no block is ready, it scans one too.

mod diagnosis;
mod graph;
mod lanes;
mod pump;
mod reader;
mod report;
mod sample;
mod scan;
mod schedule;
mod stats;
mod stream;

pub use report::{Observer, printable};
pub use sample::{describe_reading, scan_whole};
pub use stats::{Counts, Progress, Stats};

use crate::connect::Location;
use crate::error::{Error, Result};
use crate::plan::{Job, Plan};
use graph::Graph;
use lanes::{Lanes, Next};
use report::Report;
use scan::Worker;
use schedule::Schedule;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use stream::Stream;

/// How often progress is shown and the clock consulted.
const TICK: Duration = Duration::from_millis(20);

/// A job that is ready to run.
pub struct Run<'j> {
    job: &'j Job,
    plan: Plan,
    /// Each input's files.
    locations: Vec<Vec<Location>>,
}

impl<'j> Run<'j> {
    pub fn prepare(job: &'j Job) -> Result<Self> {
        let plan = Plan::compile(job)?;
        Ok(Self { job, plan, locations: job.inputs.iter().map(|input| input.input.expand()).collect::<Result<_>>()? })
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.locations.iter().flatten()
    }

    pub fn is_live(&self) -> bool {
        self.locations().any(|location| location.size_bytes().is_none())
    }

    pub fn explain(&self) -> Result<String> {
        let inputs = self.job.inputs.iter().zip(&self.plan.sources).zip(&self.locations);
        let readings = inputs
            .map(|((input, source), locations)| describe_reading(input, source, locations))
            .collect::<Result<Vec<_>>>()?;
        Ok(crate::plan::explain(self.job, &self.plan, &readings))
    }

    /// Once `stop` is set, writes the rows that are final and returns an error.
    pub fn execute(&self, output: &mut dyn Write, observer: &mut dyn Observer, stop: &AtomicBool) -> Result<Stats> {
        let Self { job, plan, locations } = self;
        let lanes = Arc::new(Lanes::new(job, plan.sources.len()));
        let shared = pump::start(job, locations, &lanes)?;
        let streams = job
            .inputs
            .iter()
            .zip(&plan.sources)
            .zip(locations)
            .map(|((input, source), locations)| Stream::new(input, source, locations));
        let mut engine = Engine {
            lanes: &lanes,
            streams: streams.collect(),
            schedule: Schedule::new(plan, shared),
            graph: Graph::new(plan, output),
            report: Report::new(job, observer, shared)?,
            worker: Worker::new(plan),
            is_live: self.is_live(),
            peak_state_bytes: 0,
        };
        let outcome = std::thread::scope(|scope| {
            let _closing = lanes::Closing(&lanes);
            for _ in 1..job.tuning.threads {
                let helper = std::thread::Builder::new().name("scan".into()).stack_size(lanes::STACK_BYTES);
                helper
                    .spawn_scoped(scope, || lanes.work(&mut Worker::new(plan)))
                    .map_err(|error| Error::io("cannot start a thread", &error))?;
            }
            engine.run(stop)
        });
        engine.finish(outcome)
    }
}

struct Engine<'r> {
    lanes: &'r Lanes,
    streams: Vec<Stream<'r>>,
    schedule: Schedule,
    graph: Graph<'r>,
    report: Report<'r>,
    worker: Worker<'r>,
    is_live: bool,
    peak_state_bytes: usize,
}

impl Engine<'_> {
    fn run(&mut self, stop: &AtomicBool) -> Result<()> {
        diagnosis::warn_of_growth(&self.streams, self.graph.plan, &mut self.report);
        let mut ticked = Instant::now();
        while self.streams.iter().any(|stream| !stream.has_ended) {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::interrupted());
            }
            let next = self.lanes.next(self.schedule.choose(&self.streams), &mut self.worker)?;
            let Self { streams, graph, report, worker, lanes, .. } = self;
            match next {
                Next::Block(lane, mut scanned) => {
                    streams[lane].take(&mut scanned, worker, graph, report)?;
                    lanes.recycle(lane, *scanned, streams[lane].hint());
                }
                Next::End(lane) => streams[lane].end(graph)?,
                Next::Quiet => {
                    for (lane, stream) in streams.iter_mut().enumerate() {
                        stream.settle_if_quiet(worker, graph, report, lanes.is_drained(lane))?;
                        lanes.set_hint(lane, stream.hint());
                    }
                }
            }
            self.peak_state_bytes = self.peak_state_bytes.max(self.state_bytes());
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                self.tick()?;
            }
            if self.is_live {
                self.graph.flush()?;
                self.report.flush()?;
            }
        }
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.graph.memory_bytes() + self.streams.iter().map(|stream| stream.sieve.memory_bytes()).sum::<usize>()
    }

    fn tick(&mut self) -> Result<()> {
        let latest_us = self.streams.iter().map(|stream| stream.sieve.greatest_us()).max().unwrap_or(i64::MIN);
        for (lane, stream) in self.streams.iter_mut().enumerate() {
            if self.lanes.is_drained(lane) {
                stream.settle_if_quiet(&mut self.worker, &mut self.graph, &mut self.report, true)?;
                stream.follow_clock(latest_us, &mut self.graph)?;
            }
        }
        diagnosis::warn_of_stall(&self.streams, &self.graph, &mut self.report);
        let progress = Progress {
            read_bytes: self.streams.iter().map(|stream| stream.reader.read_bytes).sum(),
            total_bytes: self.streams.iter().map(Stream::total_bytes).sum(),
            documents: self.streams.iter().map(|stream| stream.counts.read).sum(),
            rows: self.graph.rows(),
        };
        self.report.observer.progress(&progress);
        Ok(())
    }

    /// Rows and rejects that are final are written however the run ends.
    fn finish(mut self, outcome: Result<()>) -> Result<Stats> {
        let written = self.graph.finish(outcome.is_ok() || self.is_live, outcome.is_ok());
        if outcome.is_ok() {
            diagnosis::explain_outcome(&self.streams, &self.graph, &mut self.report);
        }
        let stats = Stats {
            inputs: self.streams.iter().map(|stream| stream.counts).collect(),
            rows: self.graph.rows(),
            peak_state_bytes: self.peak_state_bytes as u64,
            roles: self.streams.iter().map(|stream| stream.input.role).collect(),
            times: self.streams.iter().map(|stream| stream.times).collect(),
        };
        let reported = self.report.finish(&stats);
        outcome.and(written).and(reported).map(|()| stats)
    }
}

fn now_us() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
