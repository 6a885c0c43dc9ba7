//! Takes a checkpoint between epochs, and acknowledges brokers once it is on disk.

use super::context::Context;
use super::depot::Depot;
use super::enrich::Enricher;
use super::exchange::Exchange;
use super::job_state::JobState;
use super::sink::Sink;
use crate::error::Result;
use crate::source::Source;
use std::time::{Duration, Instant};

const USUAL_INTERVAL: Duration = Duration::from_secs(5);
/// Unless told otherwise, the job works at least this many times as long as its checkpoints take.
const WORK_RATIO: u32 = 20;
/// With no checkpoints, how often brokers hear of the rows that have been written.
const ACKNOWLEDGEMENT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Checkpoints<'r> {
    context: Context<'r>,
    depot: Option<&'r dyn Depot>,
    last: Instant,
    /// How long the last checkpoint held the job up.
    cost: Duration,
    /// How far the job had got then, so that an idle job writes nothing.
    progress: Vec<(u64, i64)>,
}

fn progress(sources: &[Source]) -> Vec<(u64, i64)> {
    sources.iter().map(|source| (source.stitcher.read_bytes, source.filter.clock.watermark_us)).collect()
}

impl<'r> Checkpoints<'r> {
    pub fn new(context: Context<'r>, depot: Option<&'r dyn Depot>) -> Self {
        Self { context, depot, last: Instant::now(), cost: Duration::ZERO, progress: Vec::new() }
    }

    /// Loads the tables, and goes back to any checkpoint.
    pub fn begin(&mut self, state: &mut JobState<'r, '_>, _exchange: &mut dyn Exchange) -> Result<()> {
        state.graph.each_table(&mut state.report, Enricher::open)
    }

    pub fn is_due(&self, sources: &[Source], is_quiet: bool) -> bool {
        let state = &self.context.job.state;
        let usual = if state.is_some() { USUAL_INTERVAL.max(WORK_RATIO * self.cost) } else { ACKNOWLEDGEMENT_INTERVAL };
        let interval =
            state.as_ref().and_then(|options| options.every).or(self.depot.map(Depot::interval)).unwrap_or(usual);
        let mut acknowledgements = sources.iter().flat_map(|source| &source.acknowledgement);
        let is_awaited = acknowledgements.clone().any(|acknowledgement| acknowledgement.is_urgent);
        let soonest = self.cost * if is_quiet { 1 } else { WORK_RATIO };
        self.last.elapsed() >= if is_awaited { soonest.min(interval) } else { interval }
            && (acknowledgements.next().is_some() || (state.is_some() && self.progress != progress(sources)))
    }

    /// Called after every epoch.
    pub fn attend(&mut self, _exchange: &mut dyn Exchange) -> Result<()> {
        Ok(())
    }

    /// Every process calls it after the same epoch.
    pub fn take(&mut self, state: &mut JobState, exchange: &mut dyn Exchange, is_last: bool) -> Result<()> {
        let started = Instant::now();
        state.graph.sinks().try_for_each(Sink::settle).and_then(|()| state.report.flush())?;
        exchange.gather(Vec::new(), false)?;
        let acknowledgements = state.sources.iter_mut().filter_map(|source| source.take_acknowledgement(is_last));
        acknowledgements.for_each(|acknowledgement| (acknowledgement.confirm)(is_last));
        (self.last, self.cost, self.progress) = (Instant::now(), started.elapsed(), progress(&state.sources));
        Ok(())
    }
}
