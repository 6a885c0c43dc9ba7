//! One node of the plan at work: this process's shards of its operator, and what goes into and out of them.

mod rounds;
mod watching;

use super::budget::{Budget, Spiller};
use super::collector::{Downstream, NodeCollector, NodeOutput};
use super::context::Context;
use super::enrich::{Enricher, Enriching};
use super::sharding::Sharding;
use super::sink::Sink;
use super::votes::{Ballots, Voter};
use crate::diagnosis::JoinSample;
use crate::document::record::{RETIRED, Record};
use crate::error::Result;
use crate::observe::CandidateCounter;
use crate::operator::filter::{Dedup, ENDED_US};
use crate::operator::join::LEFT;
use crate::operator::window::in_shards;
use crate::operator::{Pairs, Shard};
use crate::plan::{Node, Port, Route};
use crate::source::Source;
use crate::state::{Disk, Spill};
use rayon::prelude::*;
use rounds::Outbox;

/// The state is weighed after this part of its budget has come as records, but not after fewer bytes than the least.
const WEIGHINGS: usize = 64;
const LEAST_WEIGHED_BYTES: usize = 256 << 10;
/// More than this seldom comes at once, so cutting it up would only cost a look at each record.
const MOST_WEIGHED_BYTES: usize = 4 << 20;

pub struct Stage<'r> {
    context: Context<'r>,
    pub number: usize,
    pub node: &'r Node,
    pub route: &'r Route,
    pub sharding: Sharding,
    /// This process's, each with the ballots that it counts.
    pub shards: Vec<Shard<'r>>,
    pub ballots: Vec<Ballots>,
    pub watermarks_us: [i64; 2],
    /// Present where records reach their shards through the exchange.
    outbox: Option<Outbox>,
    /// Whether records have come to a side since its watermark did.
    has_news: [bool; 2],
    /// The watermark of the shards' rows, while votes must still be counted.
    shards_watermark_us: i64,
    /// What a join's records looked like.
    pub sample: JoinSample,
    /// Present while a join is watched.
    candidates: Option<CandidateCounter<'r>>,
    pub enricher: Option<Enricher<'r>>,
    pub output: NodeOutput<'r>,
    /// One epoch can make any number of rows, so a stage that they come to watches its own size.
    budget: Budget,
}

impl<'r> Stage<'r> {
    pub fn new(context: Context<'r>, number: usize, sink: Option<Sink<'r>>, table: Option<Source<'r>>) -> Self {
        let (node, route) = (&context.plan.nodes[number], &context.division.routes[number]);
        let has_right_stream = node.feeds.len() > 1 && node.table.is_none();
        let mut stage = Self {
            context,
            number,
            node,
            route,
            sharding: Sharding::first_for_node(node, route, context.job.share(), context.job.state.is_some()),
            shards: Vec::new(),
            ballots: Vec::new(),
            watermarks_us: [i64::MIN, if has_right_stream { i64::MIN } else { ENDED_US }],
            outbox: None,
            has_news: [true, has_right_stream],
            shards_watermark_us: i64::MIN,
            sample: JoinSample::default(),
            candidates: None,
            enricher: table.zip(node.conditions()).map(|(table, conditions)| Enricher::new(context, table, conditions)),
            output: NodeOutput::new(node, sink, context.stop),
            budget: Budget::default(),
        };
        stage.set_sharding(stage.sharding);
        stage
    }

    /// Forgets what its shards hold.
    pub fn set_sharding(&mut self, sharding: Sharding) {
        (self.sharding, self.output.votes) = (sharding, (0..sharding.count).map(|_| Pairs::default()).collect());
        let share = self.context.disk.share(sharding.own().count());
        (self.shards, self.ballots) =
            sharding.own().map(|_| (Shard::new(&self.node.operator, &share), Ballots::default())).unzip();
        let is_spread = self.context.job.share().hosts > 1 && !matches!(self.route, Route::Here);
        self.outbox = (is_spread || self.voter(0).is_some())
            .then(|| Outbox { packets: Vec::new(), watermarks_us: [i64::MIN; 2] });
    }

    fn voter(&self, shard: usize) -> Option<Voter<'r>> {
        let conditions = self.node.conditions().filter(|_| self.sharding.count > 1)?;
        Some(Voter { conditions, route: self.route, sharding: self.sharding, shard })
    }

    fn has_votes(&self) -> bool {
        self.sharding.count > 1 && self.context.division.has_votes(self.context.plan, self.number)
    }

    /// Only a join has them.
    pub fn matches(&self) -> Option<u64> {
        self.node.conditions().map(|_| self.shards.iter().filter_map(Shard::join).map(|join| join.matches).sum())
    }

    /// With any table.
    pub fn memory_bytes(&self) -> usize {
        let table_bytes = self.shards.iter().map(|shard| shard.memory_bytes() - shard.state_bytes());
        self.state_bytes() + table_bytes.chain(self.enricher.iter().map(Enricher::memory_bytes)).sum::<usize>()
    }

    /// Calls `work` if the node has a table.
    pub fn with_table<'o, T: Default>(
        &mut self,
        downstream: &mut dyn Downstream<'o>,
        work: impl FnOnce(&mut Enricher<'r>, &mut Enriching<'_, 'r, 'o>) -> Result<T>,
    ) -> Result<T> {
        let (Some(Shard::Join(join)), Some(enricher)) = (self.shards.first_mut(), &mut self.enricher) else {
            return Ok(T::default());
        };
        let collector = NodeCollector { output: &mut self.output, downstream, voter: None };
        work(enricher, &mut Enriching { join, sample: &mut self.sample, collector })
    }

    /// Takes a side's next records, which came of this turn.
    pub fn push(&mut self, side: usize, records: &[Record], turn: u64, downstream: &mut dyn Downstream) -> Result<()> {
        let dissector = self.context.plan.dissector(Port { node: self.number, side });
        self.candidates.iter_mut().for_each(|counter| counter.see(side, records));
        let has_retired = dissector.is_some_and(|side| side.selection.is_some() && !side.has_successors);
        let (unwanted, marks) = (dissector.map_or(0, |side| side.drops_changes), if has_retired { RETIRED } else { 0 });
        let is_wanted = |record: &Record| !record.has(marks) && record.change() & unwanted == 0;
        let selected =
            (marks | unwanted != 0).then(|| records.par_iter().with_min_len(4096).copied().filter(is_wanted));
        let selected: Option<Vec<Record>> = selected.map(ParallelIterator::collect);
        let records = selected.as_deref().unwrap_or(records);
        if let Some(outbox) = &mut self.outbox {
            outbox.packets.extend(self.sharding.pack(self.node, self.route, side, records, turn));
            return Ok(());
        }
        self.in_weighed_pieces(records, |stage, records| match stage.sharding.count {
            1 => stage.deliver(side, 0, records, downstream),
            _ => stage.deliver_to_windows(stage.sharding.partition(stage.route, records), downstream),
        })
    }

    /// Calls `take` with all the records; or under a small budget, with a few at a time, spilling in between.
    fn in_weighed_pieces(
        &mut self,
        records: &[Record],
        mut take: impl FnMut(&mut Self, &[Record]) -> Result<()>,
    ) -> Result<()> {
        let weighed_bytes = (self.context.disk.budget_bytes() / WEIGHINGS).max(LEAST_WEIGHED_BYTES);
        let Some(first) = records.first() else { return Ok(()) };
        if weighed_bytes > MOST_WEIGHED_BYTES {
            self.weigh(records.len() * first.bytes().len());
            return take(self, records);
        }
        let mut piece_bytes = 0;
        let mut pieces = records.split_inclusive(|record| {
            piece_bytes = piece_bytes % weighed_bytes + record.bytes().len();
            piece_bytes >= weighed_bytes
        });
        pieces.try_for_each(|piece| {
            self.weigh(piece.iter().map(|record| record.bytes().len()).sum());
            take(self, piece)
        })
    }

    fn weigh(&mut self, coming_bytes: usize) {
        let (mut budget, disk) = (std::mem::take(&mut self.budget), self.context.disk);
        budget.hold(disk, disk.budget_bytes(), self);
        self.budget = Budget { taken_bytes: budget.taken_bytes + coming_bytes };
    }

    /// Has one shard take records, on all threads.
    fn deliver(
        &mut self,
        side: usize,
        shard: usize,
        records: &[Record],
        downstream: &mut dyn Downstream,
    ) -> Result<()> {
        self.has_news[side] = true;
        self.output.note_first(side, records.first().copied())?;
        self.output.sampler.iter_mut().for_each(|sampler| sampler.add_latest(side, records));
        if !self.with_table(downstream, |enricher, enriching| enricher.look_up(records, enriching))? {
            let collector = &mut NodeCollector { voter: self.voter(shard), output: &mut self.output, downstream };
            self.shards[self.sharding.own_index(shard)].push(side, records, collector)?;
        }
        self.count_candidates(side, shard, records);
        if let Some(conditions) = self.node.conditions() {
            self.sample.keys.observe(conditions, side, records.iter(), |record| *record);
            if self.matches() == Some(0) {
                self.sample.observe_all(conditions, side, records);
            }
        }
        Ok(())
    }

    /// Has each of this process's shards take its records, a shard to a thread.
    fn deliver_to_windows(&mut self, by_shard: Vec<Vec<Vec<Record>>>, downstream: &mut dyn Downstream) -> Result<()> {
        self.has_news[LEFT] = true;
        self.output
            .sampler
            .iter_mut()
            .for_each(|sampler| sampler.add(LEFT, by_shard.iter().flatten().flatten().copied()));
        let shards =
            self.shards.iter_mut().filter_map(Shard::windows).zip(by_shard).filter(|entry| !entry.1.is_empty());
        let collector = &mut NodeCollector { output: &mut self.output, downstream, voter: None };
        in_shards(
            shards.collect(),
            |(shard, pieces), rows| pieces.iter().try_for_each(|piece| shard.push(piece, rows)),
            (self.context.disk, self.context.stop),
            collector,
        )
        .map(drop)
    }

    /// No record of `side` will start before `watermark_us`.
    pub fn advance(&mut self, side: usize, watermark_us: i64, downstream: &mut dyn Downstream) -> Result<()> {
        match &mut self.outbox {
            Some(outbox) => outbox.watermarks_us[side] = watermark_us,
            None => self.advance_shards(side, watermark_us, downstream)?,
        }
        Ok(())
    }

    fn advance_shards(&mut self, side: usize, watermark_us: i64, downstream: &mut dyn Downstream) -> Result<()> {
        let (known_us, has_news) = (self.watermarks_us[side], std::mem::take(&mut self.has_news[side]));
        if self.watermarks_us == [ENDED_US; 2] {
            self.shards_watermark_us = ENDED_US;
        } else if known_us < ENDED_US && (watermark_us > known_us || has_news) {
            self.watermarks_us[side] = known_us.max(watermark_us);
            let watermark_us = self.watermarks_us[side];
            self.with_table(downstream, |enricher, enriching| enricher.look_up_due(watermark_us, enriching))?;
            if watermark_us == ENDED_US {
                self.output.note_first(side, None)?;
                self.with_table(downstream, Enricher::end)?;
            }
            self.shards_watermark_us =
                self.each_shard_advances(side, downstream)?.into_iter().min().unwrap_or(ENDED_US);
        }
        if !self.has_votes() {
            self.output.advance(self.shards_watermark_us);
        }
        Ok(())
    }

    /// Returns the watermark of each one's rows.
    fn each_shard_advances(&mut self, side: usize, downstream: &mut dyn Downstream) -> Result<Vec<i64>> {
        let (voter, watermarks_us) = (self.voter(0), self.watermarks_us);
        let collector = &mut NodeCollector { output: &mut self.output, downstream, voter };
        if voter.is_none() && self.sharding.count > 1 {
            let shards = self.shards.iter_mut().filter_map(Shard::windows).collect();
            return in_shards(
                shards,
                |shard, rows| shard.advance(watermarks_us[LEFT], rows),
                (self.context.disk, self.context.stop),
                collector,
            );
        }
        let advance = |(shard, number): (&mut Shard, usize)| {
            collector.voter = voter.map(|voter| Voter { shard: number, ..voter });
            shard.advance(side, watermarks_us, collector)
        };
        self.shards.iter_mut().zip(self.sharding.own()).map(advance).collect()
    }

    /// Hands its rows so far to the later nodes.
    pub fn send(&mut self, downstream: &mut dyn Downstream) -> Result<()> {
        self.output.end_change()?;
        NodeCollector { output: &mut self.output, downstream, voter: None }.send()
    }
}

impl Spiller for Stage<'_> {
    fn state_bytes(&self) -> usize {
        (self.shards.iter().map(Shard::state_bytes))
            .chain(self.ballots.iter().map(Ballots::memory_bytes))
            .chain(self.output.once.iter().map(Dedup::memory_bytes))
            .sum()
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        self.shards.iter_mut().for_each(|shard| shard.spill(disk, what));
        self.ballots.iter_mut().for_each(|ballots| ballots.spill(disk));
        self.output.once.iter_mut().for_each(|once| once.spill(disk, what));
    }
}
