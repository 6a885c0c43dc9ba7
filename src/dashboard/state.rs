//! All that the server knows of the job.

use super::history::{History, Measure};
use super::inbox::{Ending, Inbox, Messages};
use super::layout::Layout;
use super::outputs::{LatestRows, NumericColumns};
use super::places::Places;
use super::rejects::Rejects;
use super::seconds_between;
use super::stored::Stored;
use crate::connect::Absence;
use crate::observe::{ProcessCounts, Progress, Samples, Snapshot};
use crate::stop::Stop;
use std::sync::Arc;

pub struct JobState {
    pub layout: Layout,
    pub stored: Stored,
    pub stop: Stop,
    pub started_us: i64,
    /// When the job last reported its counts.
    pub heard_us: i64,
    /// It stands still once the job has ended.
    pub now_us: i64,
    pub snapshot: Snapshot,
    pub ending: Option<Ending>,
    pub progress: Option<Progress>,
    /// By rank, in a cluster.
    pub processes: Vec<ProcessCounts>,
    pub history: History,
    /// By step, the rows that its output has taken for good, and its latest.
    pub written: Vec<u64>,
    pub rows: Vec<LatestRows>,
    pub columns: NumericColumns,
    pub places: Places,
    pub rejects: Rejects,
    pub messages: Messages,
}

impl JobState {
    pub fn new(layout: Layout, stored: Stored, stop: Stop, now_us: i64) -> Self {
        let (inputs, steps) = (layout.inputs.len(), layout.steps.len());
        let snapshot = Snapshot {
            inputs: vec![Default::default(); inputs],
            steps: vec![Default::default(); steps],
            ..Snapshot::default()
        };
        let (ending, progress, history, columns, rejects, messages) = Default::default();
        Self {
            processes: vec![ProcessCounts::default(); layout.hosts.len()],
            layout,
            stored,
            stop,
            started_us: now_us,
            heard_us: now_us,
            now_us,
            snapshot,
            ending,
            progress,
            history,
            written: vec![0; steps],
            rows: (0..steps).map(|_| LatestRows::default()).collect(),
            columns,
            places: Places::new(steps),
            rejects,
            messages,
        }
    }

    pub fn update(&mut self, news: Inbox, now_us: i64) {
        if let Some((baseline, then_us)) = news.baseline {
            // A resumed job's counts do not start from zero, and the first jump must not be drawn as a rate.
            (self.snapshot, self.history, self.now_us) = (baseline, History::default(), then_us);
            self.count_written();
            self.add_measures();
        }
        self.now_us = now_us;
        if news.snapshot.is_some() || news.progress.is_some() {
            self.heard_us = now_us;
        }
        if let Some(snapshot) = news.snapshot {
            self.snapshot = snapshot;
        }
        (self.progress, self.ending) = (news.progress.or(self.progress), news.ending);
        self.processes = news.processes.unwrap_or(std::mem::take(&mut self.processes));
        self.rejects.add(news.rejects);
        self.messages.add(news.messages.0);
        for (step, samples) in news.samples.0.into_iter().flat_map(|tick| tick.into_iter().enumerate()) {
            self.add_samples(step, samples);
        }
        self.count_written();
        self.places.advance(now_us, self.ending.is_some());
        self.add_measures();
    }

    fn add_samples(&mut self, step: usize, Samples { rows, places }: Samples) {
        self.places.add(step, places);
        if let Some(output) = &self.layout.steps[step].output {
            self.columns.add(step, &rows, &output.reader, &mut self.history);
            self.rows[step].0.add(rows.latest);
        }
    }

    fn count_written(&mut self) {
        for ((step, now), written) in self.layout.steps.iter().zip(&self.snapshot.steps).zip(&mut self.written) {
            *written = match step.output.as_ref().map(|output| output.stored) {
                // The store may know of rows that the job has yet to report.
                Some(Some(table)) => now.rows.saturating_sub(self.stored.uncommitted_rows(table)).max(*written),
                Some(None) => now.rows,
                None => 0,
            };
        }
    }

    fn add_measures(&mut self) {
        let (inputs, now_us) = (self.snapshot.inputs.iter().enumerate(), self.now_us);
        let lags =
            inputs.clone().filter_map(|(at, it)| Some((Measure::LagS(at), seconds_between(it.watermark_us?, now_us))));
        let tables =
            self.stored.statuses().into_iter().map(|table| seconds_between(0, table.1.pending_us.unwrap_or(0)));
        let staleness = tables.enumerate().map(|(table, staleness_s)| (Measure::StalenessS(table), staleness_s));
        for (measure, value) in lags.chain(staleness).chain([(Measure::StateBytes, self.snapshot.state_bytes as f64)]) {
            self.history.add(measure, value, 1.0);
        }
        let mut totals = Vec::from_iter(inputs.map(|(number, input)| (Measure::ReadPerS(number), input.counts.read)));
        totals.extend([(Measure::RowsPerS, self.written.iter().sum()), (Measure::DroppedPerS, self.dropped())]);
        self.history.advance(now_us, &totals, self.ending.is_some());
    }

    /// How many documents have been rejected or late.
    pub fn dropped(&self) -> u64 {
        self.snapshot.inputs.iter().map(|input| input.counts.rejected + input.counts.late).sum()
    }

    /// Present while a server of that input does not answer.
    pub fn absence(&self, input: usize) -> Option<Arc<Absence>> {
        self.layout.inputs[input].servers.iter().find_map(|name| Absence::of(name))
    }

    /// Whether a step that waits for several inputs' watermarks is waiting for this one's, as it is the earliest.
    pub fn holds_watermark(&self, input: usize) -> bool {
        let inputs = &self.snapshot.inputs;
        let watermark_us = |input: usize| match &inputs[input] {
            ended if ended.has_ended => i64::MAX,
            live => live.watermark_us.unwrap_or(i64::MIN),
        };
        self.layout.steps.iter().map(|step| &step.awaited_inputs).filter(|all| all.contains(&input)).any(|all| {
            let (own_us, others_us) = (watermark_us(input), all.iter().map(|&other| watermark_us(other)));
            others_us.clone().all(|other_us| own_us <= other_us) && others_us.max() > Some(own_us)
        })
    }
}
