//! Takes an epoch through the plan's nodes, from the sources to the sinks.
//!
//! Records go from a node to the later ones by plain calls, so a slow sink slows them all and few wait in between.

use super::admission::{Admission, Admitted};
use super::budget::Spiller;
use super::collector::Downstream;
use super::context::Context;
use super::enrich::{Enricher, Enriching};
use super::exchange::Exchange;
use super::sink::Sink;
use super::stage::Stage;
use crate::connect::Output;
use crate::document::record::Record;
use crate::error::Result;
use crate::observe::Report;
use crate::operator::filter::ENDED_US;
use crate::operator::join::{LEFT, RIGHT};
use crate::plan::Port;
use crate::source::Source;
use crate::spec::Feed;
use crate::state::{Disk, Spill};

/// In a cluster, rows that go from one node to another are numbered by their turn, and in these bits within it.
const ROW_BITS: u32 = 26;

pub struct Graph<'r> {
    context: Context<'r>,
    pub stages: Vec<Stage<'r>>,
    /// Every row of the runs before this one had a lower sequence, in every process.
    pub first_sequence: u64,
    /// The turn that the records at hand came of.
    turn: u64,
}

/// The stages after one.
struct Later<'l, 'r, 'o> {
    stages: &'l mut [Stage<'r>],
    turn: u64,
    report: &'l mut Report<'o>,
}

impl<'r, 'o> Later<'_, 'r, 'o> {
    /// The stage of `node`, and those after it.
    fn split(&mut self, node: usize) -> (&mut Stage<'r>, Later<'_, 'r, 'o>) {
        let (until, stages) = self.stages.split_at_mut(node + 1 - self.stages[0].number);
        (&mut until[until.len() - 1], Later { stages, turn: self.turn, report: self.report })
    }

    fn advance(&mut self, port: Port, watermark_us: i64) -> Result<()> {
        let (stage, mut later) = self.split(port.node);
        stage.advance(port.side, watermark_us, &mut later)
    }
}

impl<'o> Downstream<'o> for Later<'_, '_, 'o> {
    fn push(&mut self, port: Port, records: &[Record]) -> Result<()> {
        let (stage, mut later) = self.split(port.node);
        stage.push(port.side, records, later.turn, &mut later)
    }

    fn report(&mut self) -> &mut Report<'o> {
        self.report
    }
}

impl<'r> Graph<'r> {
    /// `outputs` are in the order of the nodes that write, and `table` gives an input that is a table.
    pub fn new<'w: 'r>(
        context: Context<'r>,
        outputs: Vec<&'r mut (dyn Output + 'w)>,
        table: impl Fn(usize) -> Source<'r>,
    ) -> Self {
        let mut outputs = outputs.into_iter();
        let stages = context.plan.nodes.iter().enumerate().map(|(number, node)| {
            let sink = node.row.as_ref().and_then(|row| Some(Sink::new(row, outputs.next()?, context.disk)));
            Stage::new(context, number, sink, node.table.map(&table))
        });
        Self { context, stages: stages.collect(), first_sequence: 0, turn: 0 }
    }

    fn all<'l, 'o>(&'l mut self, report: &'l mut Report<'o>) -> Later<'l, 'r, 'o> {
        Later { stages: &mut self.stages, turn: self.turn, report }
    }

    /// Does `work` for each node that has a table.
    pub fn each_table(
        &mut self,
        report: &mut Report,
        work: impl Fn(&mut Enricher<'r>, &mut Enriching<'_, 'r, '_>) -> Result<()>,
    ) -> Result<()> {
        let mut all = self.all(report);
        (0..all.stages.len()).try_for_each(|node| {
            let (stage, mut later) = all.split(node);
            stage.with_table(&mut later, &work)
        })
    }

    /// Less goes first in an epoch. A record whose partners have all come by its turn is never stored, so the larger
    /// input goes last, and so does a side that chooses among the other's records.
    fn precedence(&self, port: Port, sources: &[Source]) -> impl Ord + use<> {
        let node = &self.context.plan.nodes[port.node];
        let chooses = port.side == LEFT && node.conditions().is_some_and(|conditions| conditions.choice.is_some());
        let source = sources.iter().find(|source| node.feeds.get(port.side) == Some(&Feed::Input(source.plan.number)));
        (chooses, source.and_then(|source| source.size_bytes).unwrap_or(u64::MAX))
    }

    /// Has the nodes that the turn's records can reach from `first` number their rows by it; with none, all nodes. The
    /// others may still have earlier turns of another input to take.
    fn begin_turn(&mut self, turn: u64, first: Option<usize>) {
        self.turn = turn;
        let (share, least) = (self.context.job.share(), self.first_sequence + (turn << ROW_BITS));
        let mut reached = Vec::from_iter(first);
        for stage in self.stages.iter_mut().filter(|_| share.hosts > 1) {
            if first.is_none() || reached.contains(&stage.number) {
                stage.output.number_from(least, share);
                reached.extend(stage.node.consumers.iter().map(|consumer| consumer.port.node));
            }
        }
    }

    /// Takes the records of an epoch that ended with `last_turn`, and its watermarks, as far as they can go.
    pub fn run_epoch(
        &mut self,
        (admitted, last_turn): (&[Admitted], u64),
        sources: &[Source],
        admission: &mut Admission,
        exchange: &mut dyn Exchange,
        report: &mut Report,
    ) -> Result<()> {
        let (mut lanes, is_alone) = (Vec::from_iter(0..sources.len()), exchange.share().hosts == 1);
        lanes.sort_by_key(|&lane| self.precedence(sources[lane].plan.port, sources));
        for lane in lanes {
            let port = sources[lane].plan.port;
            let own: Vec<&Admitted> = admitted.iter().filter(|admitted| admitted.batch.lane == lane).collect();
            // Other processes' turns lie between this one's, and shards must get the records in the order of all.
            for run in own.chunk_by(|a, b| is_alone || a.batch.turn == b.batch.turn) {
                let mut records = Vec::with_capacity(run.iter().map(|admitted| admitted.len()).sum());
                run.iter().for_each(|admitted| admitted.add_records_to(&mut records));
                self.begin_turn(run[0].batch.turn, Some(port.node));
                self.all(report).push(port, &records)?;
                if !is_alone {
                    (0..self.stages.len()).try_for_each(|node| self.send(node, report))?;
                }
            }
            self.turn = last_turn;
            let watermark_us =
                admission.release(lane, &sources[lane], |records| self.all(report).push(port, records))?;
            self.all(report).advance(port, watermark_us)?;
        }
        self.begin_turn(last_turn, None);
        for node in 0..self.stages.len() {
            let mut sides = [LEFT, RIGHT];
            sides.sort_by_key(|&side| self.precedence(Port { node, side }, sources));
            let mut all = self.all(report);
            let (stage, mut later) = all.split(node);
            stage.exchange(sides, exchange, &mut later)?;
            stage.send(&mut later)?;
            for consumer in &stage.node.consumers {
                let is_told = consumer.is_timed || stage.output.watermark_us == ENDED_US;
                later.advance(consumer.port, if is_told { stage.output.watermark_us } else { i64::MIN })?;
            }
        }
        Ok(())
    }

    fn send(&mut self, node: usize, report: &mut Report) -> Result<()> {
        let mut all = self.all(report);
        let (stage, mut later) = all.split(node);
        stage.send(&mut later)
    }

    pub fn tables(&self) -> impl Iterator<Item = &Source<'r>> {
        self.stages.iter().flat_map(|stage| &stage.enricher).map(|enricher| &enricher.table)
    }

    pub fn sinks(&mut self) -> impl Iterator<Item = &mut Sink<'r>> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.output.sink)
    }

    pub fn rows(&self) -> u64 {
        self.stages.iter().flat_map(|stage| &stage.output.sink).map(|sink| sink.rows).sum()
    }

    /// Whether no more input could make a row.
    pub fn is_done(&self) -> bool {
        self.stages.iter().all(|stage| stage.output.sink.is_none() || stage.output.watermark_us == ENDED_US)
    }

    /// With the tables.
    pub fn memory_bytes(&self) -> usize {
        self.stages.iter().map(Stage::memory_bytes).sum()
    }

    /// Finishes every sink, even after one has failed.
    pub fn finish(&mut self, closes: bool, is_complete: bool) -> Result<()> {
        self.sinks().map(|sink| sink.finish(closes, is_complete)).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Spiller for Graph<'_> {
    fn state_bytes(&self) -> usize {
        self.stages.iter().map(Stage::state_bytes).sum()
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        self.stages.iter_mut().for_each(|stage| stage.spill(disk, what));
    }
}
