//! The loop of a run: one epoch after another, with whatever is due in between.

use super::budget::Budget;
use super::checkpoints::Checkpoints;
use super::context::Context;
use super::enrich::Enricher;
use super::exchange::Exchange;
use super::job_state::JobState;
use super::sequencer::{Boundary, Epoch, Sequencer};
use super::sink::Sink;
use crate::diagnosis;
use crate::error::Result;
use crate::message::{Setting, message};
use crate::source::{Source, TICK};
use std::time::Instant;

/// Returns the boundary that ended the run: the end of the input, or a request to stop.
pub fn drive(
    context: Context,
    state: &mut JobState,
    checkpoints: &mut Checkpoints,
    exchange: &mut dyn Exchange,
) -> Result<Boundary> {
    let mut sequencer = Sequencer::start(context, exchange.share(), &mut state.sources, &mut state.report)?;
    exchange.scan_while_waiting(sequencer.queues());
    let (mut budget, mut ticked) = (Budget::default(), Instant::now());
    let is_live = state.sources.iter().any(|source| source.size_bytes.is_none());
    loop {
        let JobState { sources, admission, graph, report } = state;
        let is_due = |sources: &[Source], is_quiet| checkpoints.is_due(sources, is_quiet);
        let Epoch { batches, bytes, last_turn, boundary } =
            sequencer.next_epoch(sources, graph.is_done(), &is_due, exchange, report);
        // A lone process still writes the rows of what came before a fault. A cluster's others cannot go on with it.
        if exchange.share().hosts > 1 {
            boundary.clone()?;
        }
        let admitted = admission.admit(batches, sources, exchange, report)?;
        graph.run_epoch((&admitted, last_turn), sources, admission, exchange, report)?;
        sequencer.queues().recycle_batches(admitted.into_iter().map(|admitted| admitted.batch.accepted.batch));
        let boundary = boundary?;

        budget.taken_bytes += bytes / exchange.share().hosts;
        weigh(context, &mut budget, state)?;
        if ticked.elapsed() >= TICK {
            ticked = Instant::now();
            tick(context, state)?;
        }
        if is_live {
            state.graph.sinks().try_for_each(Sink::flush).and_then(|()| state.report.flush())?;
        }
        checkpoints.attend(exchange)?;
        match boundary {
            Boundary::Continue => {}
            Boundary::Checkpoint => checkpoints.take(state, exchange, false)?,
            Boundary::End | Boundary::Stop => return checkpoints.take(state, exchange, true).map(|()| boundary),
        }
    }
}

/// Notes the size of the state, and holds it within the limit on memory.
fn weigh(context: Context, budget: &mut Budget, state: &mut JobState) -> Result<()> {
    state.report.note_state(state.memory_bytes());
    let Some(disk) = context.disk else { return Ok(()) };
    // The rest is for what the next epoch adds.
    let left_bytes = budget.hold(disk, disk.budget_bytes() / 8 * 7, state);
    if left_bytes.is_some_and(|left_bytes| left_bytes > disk.budget_bytes().max(1 << 20))
        && state.report.tally(0, "beyond memory", 1) == 0
    {
        state.report.warn(message!(
            "the index of areas, spans, radii or patterns is past ",
            Setting::Memory,
            " by itself, and cannot go to disk; a time condition with ",
            Setting::Lateness,
            " bounds it"
        ));
    }
    disk.check()
}

/// What is done every few milliseconds.
fn tick(context: Context, state: &mut JobState) -> Result<()> {
    state.show_snapshot();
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
