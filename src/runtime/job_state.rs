//! All that one process holds of a running job, and what it shows of that.

use super::admission::Admission;
use super::budget::Spiller;
use super::exchange::{Exchange, decode, encode};
use super::graph::Graph;
use super::stage::Stage;
use crate::diagnosis::{JoinOutcome, JoinSample};
use crate::error::Result;
use crate::observe::{Counts, InputCounts, Progress, Report, Sampler, Snapshot, Stats, StepCounts};
use crate::operator::filter::ENDED_US;
use crate::source::Source;
use crate::state::{Disk, Spill};

pub struct JobState<'r, 'o> {
    /// The inputs that are not tables.
    pub sources: Vec<Source<'r>>,
    pub admission: Admission,
    pub graph: Graph<'r>,
    pub report: Report<'o>,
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

impl JobState<'_, '_> {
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
    pub fn show_snapshot(&mut self) {
        if !self.report.observer.watches() {
            return;
        }
        let step = |stage: &mut Stage| {
            let (written, matches) = (stage.output.sink.as_ref().map(|sink| sink.rows), stage.matches());
            let sampler = stage.output.sampler.get_or_insert_with(|| Box::new(Sampler::new(written.unwrap_or(0))));
            (StepCounts { rows: written.unwrap_or(sampler.rows), matches }, sampler.take())
        };
        let known = |time_us: i64| (time_us > i64::MIN && time_us < ENDED_US).then_some(time_us);
        let input = |source: &Source| InputCounts {
            counts: source.filter.counts,
            read_bytes: source.stitcher.read_bytes,
            newest_us: known(source.filter.times.greatest_us),
            watermark_us: known(source.filter.clock.watermark_us),
            has_ended: source.has_ended,
        };
        let (steps, samples) = self.graph.stages.iter_mut().map(step).unzip();
        let inputs = all_inputs(&self.sources, &self.graph).into_iter().map(input).collect();
        let state_bytes = self.memory_bytes() as u64;
        self.report.observer.snapshot(Snapshot { inputs, steps, samples, state_bytes });
    }

    /// At the end, adds the other processes' counts and samples to this one's, so that it can explain the job's
    /// outcome. Returns how many rows all have written. No process finishes its files before all have called this.
    pub fn gather_totals(&mut self, exchange: &mut dyn Exchange) -> Result<u64> {
        type Totals = (Vec<[u64; 6]>, u64, Vec<JoinSample>);
        let (share, mut rows) = (exchange.share(), self.graph.rows());
        if share.hosts == 1 {
            return Ok(rows);
        }
        self.graph.stages.iter_mut().for_each(|stage| stage.sample.is_moot |= stage.matches() != Some(0));
        let counts = self.sources.iter().map(|source| source.filter.counts.numbers()).collect();
        let own: Totals = (counts, rows, self.graph.stages.iter().map(|stage| stage.sample.clone()).collect());
        for (_, bytes) in exchange.gather(encode(&own)?, true)?.iter().enumerate().filter(|entry| entry.0 != share.rank)
        {
            let (counts, its_rows, samples): Totals = decode(bytes)?;
            self.sources
                .iter_mut()
                .zip(counts)
                .for_each(|(source, counts)| source.filter.counts.add(Counts::from_numbers(counts)));
            self.graph.stages.iter_mut().zip(samples).for_each(|(stage, sample)| stage.sample.merge(sample));
            rows += its_rows;
        }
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
