//! Takes an epoch through the plan's nodes, from the sources to the sinks.
//!
//! Records go from a node to the later ones by plain calls, so a slow sink slows them all and few wait in between.

use super::admission::Admission;
use super::budget::Spiller;
use super::collector::Downstream;
use super::context::Context;
use super::csv_header::Header;
use super::enrich::{Enricher, Enriching};
use super::exchange::Exchange;
use super::replay;
use super::sequencer::{Epoch, TurnBatch};
use super::sink::Sink;
use super::stage::Stage;
use crate::connect::Output;
use crate::document::record::Record;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::message::Message;
use crate::observe::Report;
use crate::operator::Shard;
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
    /// The most that the stages have held before a source's watermark freed any of it, since this was last reset.
    pub peak_bytes: usize,
    /// By input, its size if it has one.
    sizes_bytes: Vec<Option<u64>>,
    /// The turn that the records at hand came of.
    turn: u64,
}

/// The stages after one.
struct Later<'l, 'r, 'o> {
    stages: &'l mut [Stage<'r>],
    turn: u64,
    report: Option<&'l mut Report<'o>>,
}

impl<'r, 'o> Later<'_, 'r, 'o> {
    /// The stage of `node`, and those after it.
    fn split(&mut self, node: usize) -> (&mut Stage<'r>, Later<'_, 'r, 'o>) {
        let (until, stages) = self.stages.split_at_mut(node + 1 - self.stages[0].number);
        (&mut until[until.len() - 1], Later { stages, turn: self.turn, report: self.report.as_deref_mut() })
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

    fn refuse(&mut self, port: Port, row: &[u8], why: &Message) -> Result<()> {
        let (stage, mut later) = self.split(port.node);
        match (&mut stage.output.sink, stage.node.consumers.first()) {
            (Some(sink), _) => sink.refusals.push(row, Format::Json, why),
            (None, Some(consumer)) => later.refuse(consumer.port, row, why),
            (None, None) => Ok(()),
        }
    }

    fn report(&mut self) -> Result<&mut Report<'o>> {
        self.report.as_deref_mut().ok_or_else(|| Error::new("a table was looked up in while the next epoch was read"))
    }
}

impl<'r> Graph<'r> {
    /// `outputs` are in the order of the nodes that write, and `table` gives an input that is a table.
    pub fn new<'w: 'r>(
        context: Context<'r>,
        outputs: Vec<&'r mut (dyn Output + 'w)>,
        sources: &[Source],
        table: impl Fn(usize) -> Source<'r>,
    ) -> Self {
        let mut outputs = outputs.into_iter().zip(context.job.outputs());
        let stages = context.plan.nodes.iter().enumerate().map(|(number, node)| {
            let sink = node.row.as_ref().and_then(|row| {
                let (output, options) = outputs.next()?;
                let sink = Sink::new(row, output, context.disk, context.job.wording);
                // Until a file of batches is written, its rows are in no file that a checkpoint can count on.
                let is_spooled = options.container().is_some() && context.job.state.is_some();
                Some(sink.with_header(is_spooled, || Header::choose(context, options, sources)))
            });
            Stage::new(context, number, sink, node.table.map(&table))
        });
        let mut sizes_bytes = vec![None; context.job.inputs.len()];
        sources.iter().for_each(|source| sizes_bytes[source.plan.number] = source.size_bytes);
        Self { context, sizes_bytes, stages: stages.collect(), first_sequence: 0, peak_bytes: 0, turn: 0 }
    }

    fn all<'l, 'o>(&'l mut self, report: Option<&'l mut Report<'o>>) -> Later<'l, 'r, 'o> {
        Later { stages: &mut self.stages, turn: self.turn, report }
    }

    /// Does `work` for each node that has a table.
    pub fn each_table(
        &mut self,
        report: &mut Report,
        work: impl Fn(&mut Enricher<'r>, &mut Enriching<'_, 'r, '_>) -> Result<()>,
    ) -> Result<()> {
        let mut all = self.all(Some(report));
        (0..all.stages.len()).try_for_each(|node| {
            let (stage, mut later) = all.split(node);
            stage.with_table(&mut later, &work)
        })
    }

    /// Less goes first in an epoch. A record whose partners have all come by its turn is never stored, so the larger
    /// input goes last, and so does a side that chooses among the other's records.
    fn precedence(&self, port: Port) -> impl Ord + use<> {
        let node = &self.context.plan.nodes[port.node];
        let chooses = port.side == LEFT && node.conditions().is_some_and(|conditions| conditions.left_waits());
        let size_bytes =
            if let Some(&Feed::Input(input)) = node.feeds.get(port.side) { self.sizes_bytes[input] } else { None };
        (chooses, size_bytes.unwrap_or(u64::MAX))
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

    /// Takes an epoch's records and watermarks as far as they can go. Only a job whose tables are looked up in needs
    /// the `report`, and only one that holds records back needs the `admission`.
    pub fn run_epoch(
        &mut self,
        epoch: &Epoch,
        exchange: &mut dyn Exchange,
        shared: Option<(&mut Admission, &mut Report)>,
    ) -> Result<()> {
        if !epoch.horizons_us.is_empty() {
            let written = replay::written(self.context.plan, &epoch.horizons_us);
            self.stages.iter_mut().zip(written).for_each(|(stage, written)| stage.output.written = written);
        }
        let (mut admission, mut report) = shared.unzip();
        let (mut lanes, is_alone) =
            (Vec::from_iter(epoch.watermarks_us.iter().enumerate()), exchange.share().hosts == 1);
        lanes.sort_by_key(|(_, (port, _))| self.precedence(*port));
        for (lane, &(port, mut watermark_us)) in lanes {
            let own: Vec<&TurnBatch> = epoch.batches.iter().filter(|batch| batch.lane == lane).collect();
            // Other processes' turns lie between this one's, and shards must get the records in the order of all.
            for run in own.chunk_by(|a, b| is_alone || a.turn == b.turn) {
                let count: usize = run.iter().map(|batch| batch.accepted.batch.passing.len()).sum();
                let mut records = Vec::with_capacity(count.next_power_of_two());
                run.iter().for_each(|batch| records.extend(batch.accepted.batch.passing_records()));
                self.begin_turn(run[0].turn, Some(port.node));
                self.all(report.as_deref_mut()).push(port, &records)?;
                if !is_alone {
                    (0..self.stages.len()).try_for_each(|node| self.send(node, report.as_deref_mut()))?;
                }
            }
            self.turn = epoch.last_turn;
            if let Some(admission) = &mut admission {
                watermark_us = admission
                    .release(lane, watermark_us, |records| self.all(report.as_deref_mut()).push(port, records))?;
            }
            self.peak_bytes = self.peak_bytes.max(self.memory_bytes());
            if let (LEFT, [Shard::Join(join)]) = (port.side, &mut self.stages[port.node].shards[..]) {
                join.note_input_time(epoch.times_us[lane]);
            }
            self.all(report.as_deref_mut()).advance(port, watermark_us)?;
        }
        self.begin_turn(epoch.last_turn, None);
        for node in 0..self.stages.len() {
            let mut sides = [LEFT, RIGHT];
            sides.sort_by_key(|&side| self.precedence(Port { node, side }));
            let mut all = self.all(report.as_deref_mut());
            let (stage, mut later) = all.split(node);
            stage.exchange(sides, exchange, &mut later)?;
            stage.send(&mut later)?;
            for consumer in &stage.node.consumers {
                let watermark_us = match (stage.output.watermark_us, consumer.lag_us.filter(|_| consumer.is_timed)) {
                    (ENDED_US, _) => ENDED_US,
                    (watermark_us, Some(lag_us)) => watermark_us.saturating_sub(lag_us),
                    (_, None) => i64::MIN,
                };
                later.advance(consumer.port, watermark_us)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, node: usize, report: Option<&mut Report>) -> Result<()> {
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

    /// Tells of the rows that the outputs have refused so far.
    pub fn report_refusals(&mut self, report: &mut Report) -> Result<()> {
        let outputs = self.context.job.outputs();
        self.sinks().zip(outputs).try_for_each(|(sink, output)| {
            sink.refusals.drain(|row, format, why| report.refuse(&output.name(), row, format, why))
        })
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
