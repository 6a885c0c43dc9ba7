//! When the next checkpoint is due.

use super::engine::Moment;
use super::stream::Stream;
use crate::spec::Spec;
use std::time::{Duration, Instant};

const USUAL_INTERVAL: Duration = Duration::from_secs(5);
/// Unless told otherwise, the job works at least this many times as long as its checkpoints take.
const WORK_RATIO: u32 = 20;
/// With no `--state`, how often brokers hear of the rows that have been written.
const RECEIPT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Pace {
    last: Instant,
    /// How long the last checkpoint held the job up.
    cost: Duration,
    /// How far the job had got then, so that an idle job writes nothing.
    progress: Vec<(u64, i64)>,
}

fn progress(streams: &[Stream]) -> Vec<(u64, i64)> {
    streams.iter().map(|stream| (stream.reader.read_bytes, stream.sieve.output_watermark_us())).collect()
}

impl Pace {
    pub fn new() -> Self {
        Self { last: Instant::now(), cost: Duration::ZERO, progress: Vec::new() }
    }

    /// `period` is how often a warehouse wants one.
    pub fn is_due(&self, job: &Spec, streams: &[Stream], period: Option<Duration>, moment: Moment) -> bool {
        let usual = if job.state.is_some() { USUAL_INTERVAL.max(WORK_RATIO * self.cost) } else { RECEIPT_INTERVAL };
        let interval = job.state.as_ref().and_then(|options| options.every).or(period).unwrap_or(usual);
        let mut acknowledgements = streams.iter().flat_map(|stream| &stream.acknowledgement);
        let is_awaited = acknowledgements.clone().any(|acknowledgement| acknowledgement.is_urgent);
        let soonest = self.cost * if moment == Moment::Quiet { 1 } else { WORK_RATIO };
        self.last.elapsed() >= if is_awaited { soonest.min(interval) } else { interval }
            && (acknowledgements.next().is_some() || (job.state.is_some() && self.progress != progress(streams)))
    }

    /// One that began at `started` has been taken.
    pub fn note(&mut self, started: Instant, streams: &[Stream]) {
        *self = Self { last: Instant::now(), cost: started.elapsed(), progress: progress(streams) };
    }
}
