//! The real scheduler on a virtual clock. An update takes α + β·rows, give or take a fifth.

use super::tally::Tally;
use super::workload::Workload;
use crate::schedule::{Assignment, Scheduler, Settings, ancestors};
use fastrand::Rng;

/// The mean number of rows in a tick, at which [`ROW_TRACKS`] holds.
pub const ROWS: u64 = 10_000;
/// How many tracks the rows alone keep busy on average, and the most that one update's α is of a tick.
const ROW_TRACKS: f64 = 1.4;
const OVERHEAD_TICKS: f64 = 0.04;
/// What a query takes of a tick when a track is idle. Otherwise it shares the machine with the updates.
const QUERY_TICKS: f64 = 0.05;

/// Each table's α and β, in microseconds.
fn costs(workload: &Workload, rng: &mut Rng) -> Vec<(f64, f64)> {
    let (tick_us, ticks) = (workload.tick_us as f64, workload.batches.len() as f64);
    let all_rows = workload.batches.iter().flatten().sum::<u64>() as f64;
    let share = |(table, ancestors): (usize, Vec<usize>)| {
        let rows = |base: usize| workload.batches.iter().map(|batch| batch[base] as f64).sum::<f64>() / ticks;
        ancestors.into_iter().chain([table]).map(rows).sum::<f64>() / (all_rows / ticks)
    };
    let shares: Vec<f64> = ancestors(&workload.nodes).into_iter().enumerate().map(share).collect();
    let drawn: Vec<(f64, f64)> = shares.iter().map(|_| (0.25 + 0.75 * rng.f64(), 0.5 + rng.f64())).collect();
    let work: f64 = shares.iter().zip(&drawn).map(|(share, cost)| share * cost.1 * ROWS as f64).sum();
    drawn
        .into_iter()
        .map(|(alpha, beta)| (alpha * OVERHEAD_TICKS * tick_us, beta / work * ROW_TRACKS * tick_us))
        .collect()
}

/// Goes on after the last batch until every table is fresh, so that no backlog goes uncounted.
pub fn run(workload: &Workload, settings: Settings, tally: &mut Tally) {
    let mut rng = Rng::with_seed(!workload.seed);
    let (costs, mut scheduler) = (costs(workload, &mut rng), Scheduler::new(&workload.nodes, settings, 0));
    let (mut batches, mut queries) = ((1..).zip(&workload.batches).peekable(), workload.queries.iter().peekable());
    // Each with its cost and its end.
    let mut running: Vec<(Assignment, i64, i64)> = Vec::new();
    let (mut now_us, mut sample_us) = (0, workload.sample_us());
    while !scheduler.is_drained() {
        let ends = running.iter().map(|job| job.2).chain(scheduler.wake_us(now_us));
        let Some(next_us) = ends.chain(batches.peek().map(|batch| batch.0 * workload.tick_us)).min() else { break };
        while sample_us < next_us {
            tally.sample(workload, sample_us, &scheduler.statuses(sample_us));
            sample_us += workload.sample_us();
        }
        while queries.next_if(|query| query.0 < next_us).is_some() {
            let slowdown = ((running.len() + 1) as f64 / settings.tracks as f64).max(1.0);
            tally.responses_s.push(QUERY_TICKS * workload.tick_us as f64 / 1e6 * slowdown);
        }
        now_us = next_us;
        for (start, cost_us, _) in running.extract_if(.., |job| job.2 <= now_us) {
            scheduler.finish(start, start.version, cost_us, now_us);
        }
        if let Some((tick, rows)) = batches.next_if(|batch| batch.0 * workload.tick_us <= now_us) {
            scheduler.arrive(tick, now_us, rows);
        }
        if batches.peek().is_none() {
            scheduler.drain();
        }
        while let Some(start) = scheduler.next(now_us) {
            let (alpha_us, beta_us) = costs[start.table];
            let cost_us = ((alpha_us + beta_us * start.rows as f64) * (0.8 + 0.4 * rng.f64())).ceil() as i64;
            running.push((start, cost_us, now_us + cost_us));
        }
    }
}
