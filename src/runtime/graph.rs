//! The plan's operators at work. Records and watermarks go from each to the later ones by plain calls.

use super::budget::{Budget, Spiller};
use super::diagnosis::{self, Witness};
use super::engine::{Context, Downstream};
use super::enrich::Enricher;
use super::outlet::{Emit, Outlet, Sink};
use super::post::Post;
use super::report::Report;
use super::stream::Stream;
use crate::connect::{Output, Resuming};
use crate::document::record::{RETIRED, Record};
use crate::error::Result;
use crate::operator::Machine;
use crate::operator::filter::{Dedup, ENDED_US};
use crate::operator::join::{Join, LEFT, RIGHT};
use crate::plan::Port;
use crate::state::{Disk, Spill, Tape, keep};

pub struct Stage<'r> {
    pub number: usize,
    /// One for each of this process's shards. Outside a cluster, that is one.
    pub machines: Vec<Machine<'r>>,
    /// In a cluster, what records and watermarks go to instead, unless any process can take them at once.
    pub post: Option<Post<'r>>,
    /// What a join's records looked like.
    pub witness: Witness,
    pub enricher: Option<Enricher<'r>>,
    pub outlet: Outlet<'r>,
    pub watermarks_us: [i64; 2],
    /// For each side, whether retired records come that must not reach the operator.
    sifts: [bool; 2],
    /// One block can make any number of rows, so a stage that they come to has a limit of its own.
    budget: Option<(&'r Disk, Budget)>,
}

impl Stage<'_> {
    /// Only a join has them.
    pub fn matches(&self) -> Option<u64> {
        self.outlet
            .node
            .conditions()
            .map(|_| self.machines.iter().filter_map(Machine::join).map(|join| join.matches).sum())
    }

    fn machine_bytes(&self) -> usize {
        self.machines.iter().map(Machine::memory_bytes).sum()
    }

    fn outlet_bytes(&self) -> usize {
        self.outlet.once.as_ref().map_or(0, Dedup::memory_bytes)
            + self.outlet.screen.as_ref().map_or(0, |screen| screen.state_bytes())
    }
}

impl Spiller for Stage<'_> {
    fn state_bytes(&self) -> usize {
        self.outlet_bytes() + if self.enricher.is_none() { self.machine_bytes() } else { 0 }
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        if self.enricher.is_none() {
            self.machines.iter_mut().for_each(|machine| machine.spill(disk, what));
        }
        self.outlet.screen.iter_mut().for_each(|screen| screen.spill(disk, what));
        self.outlet.once.iter_mut().for_each(|once| once.spill(disk, what));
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

/// A join with a table, and what it writes to.
pub struct Enriching<'e, 'r, 'o> {
    pub join: &'e mut Join,
    pub witness: &'e mut Witness,
    pub emit: Emit<'e, 'r, 'o>,
}

/// The stage of `node`, and those after it.
pub(super) fn split<'s, 'r>(stages: &'s mut [Stage<'r>], node: usize) -> (&'s mut Stage<'r>, &'s mut [Stage<'r>]) {
    let (until, later) = stages.split_at_mut(node + 1 - stages[0].number);
    (&mut until[until.len() - 1], later)
}

/// Calls `work` if the node has a table.
fn with_table<'r, T: Default>(
    stages: &mut [Stage<'r>],
    node: usize,
    report: &mut Report,
    work: impl FnOnce(&mut Enricher<'r>, &mut Enriching<'_, 'r, '_>) -> Result<T>,
) -> Result<T> {
    let (Stage { machines, witness, enricher, outlet, .. }, later) = split(stages, node);
    let (Some(Machine::Join(join)), Some(enricher)) = (machines.first_mut(), enricher) else { return Ok(T::default()) };
    let mut enriching = Enriching { join, witness, emit: Emit { outlet, later, report } };
    let outcome = work(enricher, &mut enriching)?;
    enriching.emit.send().map(|()| outcome)
}

pub(super) fn push(
    stages: &mut [Stage],
    port: Port,
    batch: &[u8],
    offsets: &[usize],
    report: &mut Report,
) -> Result<()> {
    let (stage, _) = split(stages, port.node);
    let is_selected = |offset: &usize| !Record::at(batch, *offset).has(RETIRED);
    let selected: Option<Vec<usize>> =
        stage.sifts[port.side].then(|| offsets.iter().copied().filter(is_selected).collect());
    let offsets = selected.as_deref().unwrap_or(offsets);
    match &mut stage.post {
        Some(post) => post.add(port.side, batch, offsets),
        None => deliver(stages, port, 0, batch, offsets, report)?,
    }
    Ok(())
}

/// Has one of a stage's machines take records.
pub(super) fn deliver(
    stages: &mut [Stage],
    port: Port,
    own: usize,
    batch: &[u8],
    offsets: &[usize],
    report: &mut Report,
) -> Result<()> {
    let (stage, _) = split(stages, port.node);
    if let Some((disk, mut budget)) = stage.budget.take() {
        budget.hold(disk, disk.budget_bytes(), stage);
        budget.taken_bytes += batch.len();
        stage.budget = Some((disk, budget));
    }
    let records = offsets.iter().map(|&offset| Record::at(batch, offset));
    let Some(first) = records.clone().next() else { return Ok(()) };
    stage.outlet.introduce(port.side, Some(first))?;
    stage.outlet.tap.iter_mut().for_each(|tap| tap.places(port.side, records.clone()));
    let is_looked_up =
        with_table(stages, port.node, report, |enricher, enriching| enricher.look_up(records.clone(), enriching))?;
    let (Stage { machines, witness, outlet, .. }, later) = split(stages, port.node);
    outlet.screen.iter_mut().for_each(|screen| screen.machine = own);
    let (machine, mut emit) = (&mut machines[own], Emit { outlet, later, report });
    if !is_looked_up {
        machine.push(port.side, batch, offsets, &mut emit)?;
    }
    if let Some(join) = machine.join() {
        witness.keys.observe(join.conditions(), port.side, offsets.iter(), |&offset| Record::at(batch, offset));
        if join.matches == 0 {
            witness.observe(join.conditions(), port.side, records);
        }
    }
    // A limit may have been reached, whatever the watermark.
    if matches!(machine, Machine::Limit(0)) { emit.advance(ENDED_US) } else { emit.send() }
}

pub(super) fn advance(stages: &mut [Stage], port: Port, watermark_us: i64, report: &mut Report) -> Result<()> {
    if let Some(post) = &mut split(stages, port.node).0.post {
        post.watermarks_us[port.side] = Some(watermark_us);
        return Ok(());
    }
    let output_us = reach(stages, port, watermark_us, report)?;
    emit(stages, port.node, report).advance(output_us)
}

pub(super) fn emit<'e, 'r, 'o>(
    stages: &'e mut [Stage<'r>],
    node: usize,
    report: &'e mut Report<'o>,
) -> Emit<'e, 'r, 'o> {
    let (stage, later) = split(stages, node);
    Emit { outlet: &mut stage.outlet, later, report }
}

/// Has a stage's machines take a watermark, and returns that of their rows.
pub(super) fn reach(stages: &mut [Stage], port: Port, watermark_us: i64, report: &mut Report) -> Result<i64> {
    if watermark_us == ENDED_US {
        split(stages, port.node).0.outlet.introduce(port.side, None)?;
        with_table(stages, port.node, report, |enricher, enriching| enricher.end(enriching))?;
    }
    let (Stage { machines, outlet, watermarks_us, .. }, later) = split(stages, port.node);
    let mut emit = Emit { outlet, later, report };
    watermarks_us[port.side] = watermark_us;
    machines.iter_mut().enumerate().try_fold(ENDED_US, |least_us, (own, machine)| {
        emit.outlet.screen.iter_mut().for_each(|screen| screen.machine = own);
        Ok(least_us.min(machine.advance(port.side, *watermarks_us, &mut emit)?))
    })
}

pub struct Graph<'r> {
    pub stages: Vec<Stage<'r>>,
}

impl<'r> Graph<'r> {
    /// `outputs` are in the order of the nodes that write, and `table` gives an input that is a table.
    pub fn new<'w: 'r>(
        context: Context<'r>,
        outputs: Vec<&'r mut (dyn Output + 'w)>,
        table: impl Fn(usize) -> Stream<'r>,
    ) -> Self {
        let (plan, mut outputs) = (context.plan, outputs.into_iter());
        let stages = plan.nodes.iter().enumerate().map(|(number, node)| {
            let sink = node.row.as_ref().and_then(|row| Some(Sink::new(row, outputs.next()?, context.disk)));
            let enricher = node
                .table
                .zip(node.conditions())
                .map(|(input, conditions)| Enricher::new(context, table(input), conditions));
            let has_right_stream = node.feeds.len() > 1 && node.table.is_none();
            let sifts = [LEFT, RIGHT].map(|side| {
                plan.dissector(Port { node: number, side })
                    .is_some_and(|side| side.selection.is_some() && !side.has_successors)
            });
            Stage {
                number,
                machines: vec![Machine::new(&node.operator)],
                post: None,
                witness: Witness::default(),
                enricher,
                outlet: Outlet::new(node, sink),
                watermarks_us: [i64::MIN, if has_right_stream { i64::MIN } else { ENDED_US }],
                sifts,
                budget: context.disk.map(|disk| (disk, Budget::default())),
            }
        });
        Self { stages: stages.collect() }
    }

    /// Loads the tables, or connects to them.
    pub fn open(&mut self, report: &mut Report) -> Result<()> {
        (0..self.stages.len()).try_for_each(|node| with_table(&mut self.stages, node, report, Enricher::open))
    }

    pub fn tables(&self) -> impl Iterator<Item = &Stream<'r>> {
        self.stages.iter().flat_map(|stage| &stage.enricher).map(|enricher| &enricher.table)
    }

    pub fn sinks(&mut self) -> impl Iterator<Item = &mut Sink<'r>> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.outlet.sink)
    }

    pub fn settle(&mut self) -> Result<()> {
        self.sinks().try_for_each(Sink::settle)
    }

    pub fn files(&mut self) -> impl Iterator<Item = std::fs::File> {
        self.sinks().filter_map(|sink| sink.output.file()?.handle())
    }

    pub fn keep(&mut self, tape: &mut Tape) -> Result<()> {
        self.stages.iter_mut().try_for_each(|stage| {
            keep!(tape, stage.watermarks_us);
            if tape.is_reading() {
                stage.witness.resume();
            }
            stage.enricher.iter_mut().try_for_each(|enricher| enricher.keep(tape))?;
            stage.machines.iter_mut().try_for_each(|machine| machine.keep(tape, stage.enricher.is_some()))?;
            stage.outlet.keep(tape)
        })
    }

    pub fn keep_outputs(&mut self, tape: &mut Tape, resuming: Resuming) -> Result<()> {
        self.sinks().try_for_each(|sink| sink.keep_output(tape, resuming))
    }

    pub fn finish(&mut self, closes: bool, is_complete: bool) -> Result<()> {
        self.sinks().map(|sink| sink.finish(closes, is_complete)).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Downstream for Graph<'_> {
    fn push(&mut self, port: Port, batch: &[u8], offsets: &[usize], report: &mut Report) -> Result<()> {
        push(&mut self.stages, port, batch, offsets, report)
    }

    fn advance(&mut self, port: Port, watermark_us: i64, report: &mut Report) -> Result<()> {
        advance(&mut self.stages, port, watermark_us, report)
    }

    fn memory_bytes(&self) -> usize {
        let bytes = |stage: &Stage| {
            stage.machine_bytes() + stage.outlet_bytes() + stage.enricher.as_ref().map_or(0, Enricher::memory_bytes)
        };
        self.stages.iter().map(bytes).sum()
    }

    fn rows(&self) -> u64 {
        self.stages.iter().flat_map(|stage| &stage.outlet.sink).map(|sink| sink.rows).sum()
    }

    fn is_done(&self) -> bool {
        self.stages.iter().all(|stage| stage.outlet.sink.is_none() || stage.outlet.watermark_us == ENDED_US)
    }

    fn flush(&mut self) -> Result<()> {
        self.sinks().try_for_each(Sink::flush)
    }

    fn tick(&mut self, streams: &[Stream], report: &mut Report) -> Result<()> {
        super::watch::show(self, streams, report);
        diagnosis::warn_of_stall(streams, self, report);
        if streams.iter().all(|stream| stream.size_bytes.is_some() || stream.has_ended) {
            return Ok(());
        }
        report.warn_of_unreadable(false);
        self.flush()?;
        (0..self.stages.len()).try_for_each(|node| with_table(&mut self.stages, node, report, Enricher::refresh))
    }
}
