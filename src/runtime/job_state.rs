//! All that one process holds of a running job, and what it shows of that.

use super::admission::Admission;
use super::budget::Spiller;
use super::context::Context;
use super::exchange::{Exchange, decode, encode};
use super::graph::Graph;
use super::stage::Stage;
use crate::diagnosis::{JoinOutcome, JoinSample, RunningDiagnosis};
use crate::error::Result;
use crate::observe::{Counts, InputCounts, ProcessCounts, Progress, Report, Snapshot, Stats};
use crate::operator::filter::ENDED_US;
use crate::source::Source;
use crate::state::{Disk, Spill};
use std::time::Instant;

pub struct JobState<'r, 'o> {
    /// The inputs that are not tables.
    pub sources: Vec<Source<'r>>,
    pub admission: Admission,
    pub graph: Graph<'r>,
    pub report: Report<'o>,
    pub diagnosis: RunningDiagnosis,
    /// When every process last had a checkpoint on disk.
    pub checkpointed: Option<Instant>,
    /// By rank, the latest that is known of a cluster's processes.
    pub processes: Vec<ProcessCounts>,
}

/// Streams and tables, in the job's order.
pub fn all_inputs<'a, 'r>(sources: &'a [Source<'r>], graph: &'a Graph<'r>) -> Vec<&'a Source<'r>> {
    let mut inputs: Vec<&Source> = sources.iter().chain(graph.tables()).collect();
    inputs.sort_by_key(|input| input.plan.number);
    inputs
}

pub fn joins<'a>(graph: &'a Graph) -> Vec<JoinOutcome<'a>> {
    let outcome =
        |stage: &'a Stage| Some(JoinOutcome { node: stage.number, matches: stage.matches()?, sample: &stage.sample });
    graph.stages.iter().filter_map(outcome).collect()
}

impl<'r, 'o> JobState<'r, 'o> {
    pub fn new(sources: Vec<Source<'r>>, admission: Admission, graph: Graph<'r>, report: Report<'o>) -> Self {
        let (diagnosis, checkpointed, processes) = Default::default();
        Self { sources, admission, graph, report, diagnosis, checkpointed, processes }
    }

    pub fn is_live(&self) -> bool {
        self.sources.iter().any(|source| source.size_bytes.is_none())
    }

    /// With the tables.
    pub fn memory_bytes(&self) -> usize {
        self.graph.memory_bytes() + self.admission.state_bytes()
    }

    pub fn progress(&self) -> Progress {
        Progress {
            read_bytes: self.sources.iter().map(|source| source.stitcher.read_bytes).sum(),
            total_bytes: self.sources.iter().map(Source::total_bytes).sum(),
            documents: self.sources.iter().map(|source| source.filter.counts.read).sum(),
            rows: self.graph.rows(),
        }
    }

    pub fn stats(&self) -> Stats {
        let (inputs, totals) = (all_inputs(&self.sources, &self.graph), &self.report.totals);
        Stats {
            inputs: inputs.iter().map(|input| input.filter.counts).collect(),
            unreadable: (0..inputs.len()).map(|input| totals.unreadable(input)).collect(),
            rows: self.graph.rows(),
            refused_rows: totals.refused_rows,
            peak_state_bytes: totals.peak_state_bytes as u64,
            roles: inputs.iter().map(|input| input.input.role.clone()).collect(),
            times: inputs.iter().map(|input| input.filter.times).collect(),
        }
    }

    /// Does nothing unless the observer watches. The first call starts the sampling.
    pub fn show_snapshot(&mut self, disk: &Disk, is_baseline: bool) {
        if !self.report.observer.watches() {
            return;
        }
        let (is_live, now_us) = (self.is_live(), crate::source::now_us());
        let (steps, samples) = self.graph.stages.iter_mut().map(|stage| stage.show(is_live)).unzip();
        let known = |time_us: i64| (time_us > i64::MIN && time_us < ENDED_US).then_some(time_us);
        let time_us = |instant: Instant| now_us - instant.elapsed().as_micros() as i64;
        let input = |source: &Source| InputCounts {
            counts: source.filter.counts,
            unreadable: self.report.totals.unreadable(source.plan.number),
            read_bytes: source.stitcher.read_bytes,
            total_bytes: source.total_bytes(),
            heard_us: (source.stitcher.read_bytes > 0).then(|| time_us(source.last_heard)),
            newest_us: known(source.filter.times.greatest_us),
            watermark_us: known(source.filter.clock.watermark_us),
            has_ended: source.has_ended,
        };
        let snapshot = Snapshot {
            inputs: all_inputs(&self.sources, &self.graph).into_iter().map(input).collect(),
            steps,
            samples,
            is_baseline,
            state_bytes: self.memory_bytes() as u64,
            peak_state_bytes: self.report.totals.peak_state_bytes as u64,
            has_spilled: disk.used_folder().is_some(),
            checkpointed_us: self.checkpointed.map(time_us),
            diagnosis: self.diagnosis.findings.clone(),
        };
        self.report.observer.snapshot(snapshot);
    }

    /// Looks for the cause if nothing is being found. Once the run `is_over`, it does so however short that was.
    pub fn diagnose(&mut self, Context { job, plan, .. }: Context, is_over: bool) {
        let (is_live, is_watched) = (self.is_live(), self.report.observer.watches());
        if (is_watched && is_over) || ((is_watched || is_live) && self.diagnosis.is_due()) {
            let (inputs, mut joins) = (all_inputs(&self.sources, &self.graph), joins(&self.graph));
            for join in &mut joins {
                join.matches += self.processes.iter().filter_map(|process| process.matches.get(join.node)).sum::<u64>();
            }
            let report = (is_live && !is_over).then_some(&mut self.report);
            self.diagnosis.look(job, plan, &inputs, &joins, is_over, report);
        }
    }

    fn own_counts(&self) -> ProcessCounts {
        let (Progress { documents, rows, .. }, state_bytes) = (self.progress(), self.memory_bytes() as u64);
        let matches = self.graph.stages.iter().map(|stage| stage.matches().unwrap_or(0)).collect();
        ProcessCounts { documents, rows, state_bytes, matches }
    }

    /// Tells a cluster's other processes how this one is doing, and hears of them.
    pub fn swap_counts(&mut self, exchange: &mut dyn Exchange) -> Result<()> {
        if exchange.share().hosts > 1 {
            let known = exchange.post(encode(&self.own_counts())?);
            let counts = |bytes: &Vec<u8>| if bytes.is_empty() { Ok(Default::default()) } else { decode(bytes) };
            self.processes = known.iter().map(counts).collect::<Result<_>>()?;
            self.report.observer.processes(&self.processes);
        }
        Ok(())
    }

    /// At the end, adds the other processes' counts and samples to this one's, so that it can explain the job's
    /// outcome. Returns how many rows all have written. No process finishes its files before all have called this.
    pub fn gather_totals(&mut self, exchange: &mut dyn Exchange) -> Result<u64> {
        type Totals = (Vec<[u64; 6]>, ProcessCounts, Vec<JoinSample>);
        let (share, mut rows) = (exchange.share(), self.graph.rows());
        if share.hosts == 1 {
            return Ok(rows);
        }
        self.graph.stages.iter_mut().for_each(|stage| stage.sample.is_moot |= stage.matches() != Some(0));
        let counts = self.sources.iter().map(|source| source.filter.counts.numbers()).collect();
        self.processes = vec![self.own_counts(); share.hosts];
        let own: Totals =
            (counts, self.own_counts(), self.graph.stages.iter().map(|stage| stage.sample.clone()).collect());
        for (rank, bytes) in
            exchange.gather(encode(&own)?, true)?.iter().enumerate().filter(|entry| entry.0 != share.rank)
        {
            let (counts, process, samples): Totals = decode(bytes)?;
            self.sources
                .iter_mut()
                .zip(counts)
                .for_each(|(source, counts)| source.filter.counts.add(Counts::from_numbers(counts)));
            self.graph.stages.iter_mut().zip(samples).for_each(|(stage, sample)| stage.sample.merge(sample));
            rows += process.rows;
            self.processes[rank] = process;
        }
        self.report.observer.processes(&self.processes);
        Ok(rows)
    }
}

impl Spiller for JobState<'_, '_> {
    fn state_bytes(&self) -> usize {
        self.graph.state_bytes() + self.admission.state_bytes()
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        self.admission.spill(disk, what);
        self.graph.spill(disk, what);
    }
}
