//! The loop of a run: one epoch after another, with whatever is due in between.

use super::budget::{Budget, Spiller};
use super::checkpoints::Checkpoints;
use super::context::Context;
use super::enrich::Enricher;
use super::exchange::{Alone, Exchange};
use super::job_state::JobState;
use super::sequencer::{Boundary, Epoch, Sequencer};
use super::sink::Sink;
use super::stage::Stage;
use crate::diagnosis;
use crate::error::Result;
use crate::message::{Setting, message};
use crate::operator::Operator;
use crate::source::{FEW_THREADS, Source, TICK};
use bytesize::ByteSize;
use std::time::{Duration, Instant};

/// How often a cluster's processes tell each other their counts.
const POST_INTERVAL: Duration = Duration::from_millis(500);

/// Returns the boundary that ended the run: the end of the input, or a request to stop.
pub fn drive(
    context: Context,
    state: &mut JobState,
    checkpoints: &mut Checkpoints,
    exchange: &mut dyn Exchange,
) -> Result<Boundary> {
    let mut sequencer = Sequencer::start(context, exchange.share(), &mut state.sources, &mut state.report)?;
    exchange.scan_while_waiting(sequencer.queues());
    let (mut budget, mut ticked, mut posted) = (Budget::default(), Instant::now(), Instant::now());
    let is_live = state.is_live();
    let (may_overlap, mut next) = (may_overlap(context, state), None);
    loop {
        let JobState { sources, admission, graph, report, .. } = state;
        let (queues, is_done) = (sequencer.queues().clone(), graph.is_done());
        let mut gather = || {
            let is_due = |sources: &[Source], is_quiet| checkpoints.is_due(sources, is_quiet);
            let mut epoch = sequencer.next_epoch(sources, is_done, &is_due, exchange, report);
            // A lone process still writes the rows of what came before a fault. A cluster's others cannot go on with it.
            if exchange.share().hosts > 1 {
                epoch.boundary.clone()?;
            }
            admission.admit(&mut epoch.batches, sources, exchange, report).map(|()| epoch)
        };
        let epoch = next.take().unwrap_or_else(&mut gather)?;
        if may_overlap && matches!(epoch.boundary, Ok(Boundary::Continue)) {
            let (ran, gathered) = queues.before_scans(|| graph.run_epoch(&epoch, &mut Alone, None), gather);
            next = ran.map(|()| Some(gathered))?;
        } else {
            graph.run_epoch(&epoch, exchange, Some((admission, report)))?;
        }
        let Epoch { batches, bytes, boundary, .. } = epoch;
        queues.recycle_batches(batches.into_iter().map(|batch| batch.accepted.batch));
        let boundary = boundary?;

        budget.taken_bytes += bytes / exchange.share().hosts;
        weigh(context, &mut budget, state)?;
        if ticked.elapsed() >= TICK {
            (ticked, state.checkpointed) = (Instant::now(), checkpoints.concluded);
            tick(context, state)?;
        }
        if posted.elapsed() >= POST_INTERVAL {
            posted = Instant::now();
            state.swap_counts(exchange)?;
        }
        state.graph.report_refusals(&mut state.report)?;
        if is_live {
            state.graph.sinks().try_for_each(Sink::flush).and_then(|()| state.report.flush())?;
        }
        if boundary == Boundary::End {
            state.graph.sinks().try_for_each(Sink::end)?;
        }
        checkpoints.attend(exchange)?;
        match boundary {
            Boundary::Continue => {}
            Boundary::Checkpoint if state.sources.iter().all(Source::is_spent) => {
                checkpoints.loads.is_pausing = true;
                checkpoints.take(state, exchange, false)?;
                state.sources.iter_mut().for_each(Source::end);
            }
            Boundary::Checkpoint => checkpoints.take(state, exchange, false)?,
            Boundary::End | Boundary::Stop => return checkpoints.take_last(state, exchange).map(|()| boundary),
        }
    }
}

/// Whether the next epoch may be sequenced, and rid of its duplicates, while this one goes through the graph. Those are
/// the two longest serial paths. With two threads, the second is better spent on scanning.
fn may_overlap(context: Context, state: &JobState) -> bool {
    let is_independent = |source: &Source| source.is_at_hand() && !source.plan.rules.prefer_last;
    let needs_sequencer = |stage: &Stage| {
        matches!(stage.node.operator, Operator::Limit(_))
            || stage.enricher.as_ref().is_some_and(|table| table.lookups.is_some())
    };
    context.job.tuning.threads > FEW_THREADS
        && context.job.cluster.is_none()
        && state.sources.iter().all(is_independent)
        && !state.graph.stages.iter().any(needs_sequencer)
}

/// Notes the size of the state, and holds it within the limit on memory.
fn weigh(context: Context, budget: &mut Budget, state: &mut JobState) -> Result<()> {
    let peak_bytes = std::mem::take(&mut state.graph.peak_bytes) + state.admission.state_bytes();
    state.report.note_state(peak_bytes.max(state.memory_bytes()));
    let disk = context.disk;
    // The rest is for what the next epoch adds.
    budget.hold(disk, disk.budget_bytes() / 8 * 7, state);
    if let Some(folder) = disk.used_folder().filter(|_| context.job.tuning.memory_bytes.is_none())
        && state.report.tally(0, "spilled", 1) == 0
    {
        let budget = ByteSize(disk.budget_bytes() as u64);
        let what = format!("the state has outgrown its {budget} of memory, so part of it goes to {}", folder.display());
        state.report.note(message!(what, "; see ", Setting::Memory));
    }
    disk.check()
}

/// What is done every few milliseconds.
fn tick(context: Context, state: &mut JobState) -> Result<()> {
    state.diagnose(context, false);
    state.show_snapshot(context.disk, false);
    state.report.observer.progress(&state.progress());
    state.report.observer.counting(&state.stats());
    diagnosis::warn_of_stall(&state.sources, context.plan, &mut state.report);
    if state.sources.iter().all(|source| source.size_bytes.is_some() || source.has_ended) {
        return Ok(());
    }
    state.report.warn_of_unreadable(false);
    // Loading a table anew takes a while, and rows that are final must not wait for that.
    state.graph.sinks().try_for_each(Sink::flush)?;
    state.graph.each_table(&mut state.report, Enricher::refresh)
}
