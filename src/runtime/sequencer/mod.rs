//! Takes the sources' blocks in one order, and gathers them into epochs.
//!
//! Blocks are scanned ahead, on any thread of any process. Taking one is a *turn*: it is stitched to the block before,
//! and moves its source's watermark. That is little work, and seldom any for each document. In a cluster, the process
//! that has the block takes the turn, then tells the others how far the source has got and whose turn is next.

#[cfg(test)]
mod tests;

use super::context::Context;
use super::exchange::{Ending, Exchange, decode, encode};
use crate::connect::{Plain, Share, SourcePosition, broker};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::observe::Report;
use crate::plan::{Port, Readers};
use crate::source::{Accepted, Next, Progress, Queues, Scanned, Schedule, Source, SourceReaders, TICK};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An epoch of files ends at either of these, and never by the clock or the threads, so the rows' order does not either.
const EPOCH_BLOCKS: usize = 8;
const EPOCH_BYTES_PER_HOST: usize = 8 << 20;

/// What all processes do once they have finished an epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Boundary {
    Continue,
    Checkpoint,
    /// The inputs have ended, or no more of them could make a row.
    End,
    Stop,
}

pub struct Epoch {
    /// Those of this process's turns, in order.
    pub batches: Vec<TurnBatch>,
    /// By lane, where its records go, and its watermark after them.
    pub watermarks_us: Vec<(Port, i64)>,
    /// By lane, the time that its input has reached.
    pub times_us: Vec<i64>,
    /// The inputs whose earlier documents were left to an earlier run, and the times that they are whole from.
    pub horizons_us: Vec<(usize, i64)>,
    /// How many bytes of input all its turns had.
    pub bytes: usize,
    pub last_turn: u64,
    /// An error comes after the batches, which still count.
    pub boundary: Result<Boundary>,
}

pub struct TurnBatch {
    pub turn: u64,
    pub lane: usize,
    pub accepted: Accepted,
}

/// What came of a turn.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Turn {
    next_rank: usize,
    /// What the epoch has had so far.
    blocks: usize,
    bytes: usize,
    /// How many turns in a row have had no block.
    empty_turns: usize,
    /// Set if the epoch ends here.
    boundary: Option<Boundary>,
}

pub struct Sequencer<'r> {
    context: Context<'r>,
    share: Share,
    readers: SourceReaders,
    schedule: Schedule,
    epoch_blocks: usize,
    /// The number of the next turn, and what came of the last.
    turn: u64,
    last: Turn,
    /// When live sources were last checked for silence.
    clocked: Instant,
}

impl<'r> Sequencer<'r> {
    /// Starts reading this process's share of each source.
    pub fn start(context: Context<'r>, share: Share, sources: &mut [Source], report: &mut Report) -> Result<Self> {
        for source in sources.iter_mut() {
            let readers = context.division.readers[source.plan.number];
            (source.ended_ranks, source.idle_from_us) = Default::default();
            if readers == Readers::Partitions && !source.has_ended {
                source.await_partitions(Some(
                    (0..share.hosts).map(|rank| Share { rank, ..share }.mute_partition()).collect(),
                ));
            }
            source.share = match readers {
                Readers::Blocks | Readers::Partitions => Some(share),
                Readers::First(_) | Readers::All => Some(Share::WHOLE).filter(|_| share.rank == 0),
            };
        }
        let readers = SourceReaders::start(context.job, context.plan, context.pool, sources, context.stop)?;
        report.expect_repeats(readers.sharing_sources);
        let schedule = Schedule::new(context.plan, readers.sharing_sources > 1);
        // A larger cluster has longer epochs, unless rows are written once: which those are depends on where epochs end.
        let hosts = if context.plan.nodes.iter().any(|node| node.once.is_some()) { 1 } else { share.hosts };
        let epoch_blocks = EPOCH_BLOCKS * hosts.div_ceil(2);
        Ok(Self {
            context,
            share,
            readers,
            schedule,
            epoch_blocks,
            turn: 0,
            last: Turn::default(),
            clocked: Instant::now(),
        })
    }

    pub fn queues(&self) -> &Arc<Queues> {
        &self.readers.queues
    }

    /// `is_checkpoint_due` is told whether the sources are quiet.
    pub fn next_epoch(
        &mut self,
        sources: &mut [Source],
        is_done: bool,
        is_checkpoint_due: &dyn Fn(&[Source], bool) -> bool,
        exchange: &mut dyn Exchange,
        report: &mut Report,
    ) -> Epoch {
        let mut batches = Vec::new();
        (self.last.blocks, self.last.bytes) = (0, 0);
        let boundary = loop {
            self.readers.queues.want(&self.schedule.choose(sources).soon);
            let taken = match self.last.next_rank == self.share.rank {
                true => self.take_turn(sources, is_done, is_checkpoint_due, exchange, report),
                false => self.hear_turn(sources, is_done, exchange),
            };
            for (lane, source) in sources.iter_mut().enumerate() {
                batches.extend(source.filter.accepted.drain(..).map(|accepted| TurnBatch {
                    turn: self.turn,
                    lane,
                    accepted,
                }));
            }
            self.turn += 1;
            if let Some(boundary) = taken.map(|()| self.last.boundary).transpose() {
                break boundary;
            }
        };
        self.readers.queues.want(&self.schedule.choose(sources).soon);
        self.queues().take_warnings().iter().for_each(|message| report.warn(message));
        let watermarks_us = sources.iter().map(|source| (source.plan.port, source.filter.clock.watermark_us)).collect();
        let horizons_us = sources.iter().filter_map(|source| Some((source.plan.number, source.horizon_us?))).collect();
        let times_us = sources.iter().map(|source| source.filter.clock.greatest_us).collect();
        Epoch {
            batches,
            watermarks_us,
            times_us,
            horizons_us,
            bytes: self.last.bytes,
            last_turn: self.turn - 1,
            boundary,
        }
    }

    fn hear_turn(&mut self, sources: &mut [Source], is_done: bool, exchange: &mut dyn Exchange) -> Result<()> {
        // A process that reads nothing never has a turn, and must still be able to end the run.
        exchange.poll(Ending { is_stopping: self.context.check_stop().is_err(), is_done })?;
        let moved: Vec<(usize, Progress)>;
        (self.last, moved) = decode(&exchange.await_turn(self.turn)?)?;
        for (lane, progress) in moved {
            let source =
                sources.get_mut(lane).ok_or_else(|| Error::of(ErrorKind::Cluster, "a peer has more inputs"))?;
            source.restore(progress);
            self.queues().set_hint(lane, source.hint());
        }
        Ok(())
    }

    fn take_turn(
        &mut self,
        sources: &mut [Source],
        is_done: bool,
        is_checkpoint_due: &dyn Fn(&[Source], bool) -> bool,
        exchange: &mut dyn Exchange,
        report: &mut Report,
    ) -> Result<()> {
        let (next, ending) = self.next_block(sources, is_done, exchange)?;
        let (mut turn, mut moved) = (self.last, Vec::new());
        match next {
            Next::Block(lane, scanned) => {
                (turn.blocks, turn.bytes) = (turn.blocks + 1, turn.bytes + scanned.block.length);
                self.take_block(&mut sources[lane], *scanned, report)?;
                moved.push(lane);
            }
            Next::End(lane) => self.take_end(&mut sources[lane], report).map(|()| moved.push(lane))?,
            Next::Quiet => {}
        }
        turn.empty_turns = if moved.is_empty() { turn.empty_turns + 1 } else { 0 };
        let is_full = turn.blocks >= self.epoch_blocks || turn.bytes >= EPOCH_BYTES_PER_HOST * self.share.hosts;
        let is_last = is_full || moved.is_empty() || moved.iter().any(|&lane| sources[lane].is_spent());
        self.follow_clock(sources, &mut moved, report)?;
        turn.boundary = is_last.then(|| match () {
            () if ending.is_done || sources.iter().all(|source| source.has_ended) => Boundary::End,
            // A load pauses at the end of its files.
            () if sources.iter().all(Source::is_spent) => Boundary::Checkpoint,
            () if ending.is_stopping => Boundary::Stop,
            () if is_checkpoint_due(sources, turn.empty_turns > 0) => Boundary::Checkpoint,
            () => Boundary::Continue,
        });
        let wanted = self.schedule.choose(sources).now.clone();
        let mut ranks = (1..=self.share.hosts).map(|step| (self.share.rank + step) % self.share.hosts);
        let next_rank = ranks.find(|&rank| wanted.iter().any(|&lane| self.reads(rank, &sources[lane])));
        self.last = Turn { next_rank: next_rank.unwrap_or(self.share.rank), ..turn };
        moved.iter().for_each(|&lane| self.queues().set_hint(lane, sources[lane].hint()));
        let progress = || moved.iter().map(|&lane| (lane, sources[lane].progress())).collect::<Vec<_>>();
        exchange.announce_turn(self.turn, &|| encode(&(self.last, progress())))
    }

    /// Waits for a file's block however long it takes, and for any other's only while nobody has anything to do.
    fn next_block(&mut self, sources: &[Source], is_done: bool, exchange: &mut dyn Exchange) -> Result<(Next, Ending)> {
        let mut own = self.schedule.choose(sources).now.clone();
        own.retain(|&lane| self.reads(self.share.rank, &sources[lane]));
        let is_file = own.iter().any(|&lane| sources[lane].is_at_hand());
        let is_only_reader = own.iter().all(|&lane| self.readers_of(&sources[lane]) != Readers::Partitions);
        let is_idle = self.last.blocks == 0 && (is_only_reader || self.last.empty_turns >= self.share.hosts);
        let patience = if is_file || is_idle { TICK / 8 } else { Duration::ZERO };
        loop {
            let ending = exchange.poll(Ending { is_stopping: self.context.check_stop().is_err(), is_done })?;
            self.context.stop.check_overdue()?;
            let is_over = ending.is_done || sources.iter().all(Source::is_spent);
            // An epoch of files is filled even so, or a resumed run would cut its epochs elsewhere than an unbroken one.
            if is_over || (ending.is_stopping && (self.last.blocks == 0 || !is_file)) {
                return Ok((Next::Quiet, ending));
            }
            match self.queues().next(&own, patience)? {
                Next::Quiet if is_file => {}
                next => return Ok((next, ending)),
            }
        }
    }

    fn readers_of(&self, source: &Source) -> Readers {
        self.context.division.readers[source.plan.number]
    }

    /// Whether a process may have the source's next block.
    fn reads(&self, rank: usize, source: &Source) -> bool {
        match (self.readers_of(source), &source.stitcher.position) {
            (Readers::Blocks, &SourcePosition::Parts { number, offset }) => {
                let block =
                    Plain::block_number(number, if source.is_plain { offset } else { 0 }, self.queues().block_bytes);
                Share { rank, ..self.share }.has(block)
            }
            (Readers::Partitions, _) => !source.ended_ranks.contains(&rank),
            _ => rank == 0,
        }
    }

    /// Each process cuts a file by the size that it found, so they must all have found the same.
    fn check_order(&self, source: &Source, scanned: Option<&Scanned>) -> Result<()> {
        if let (Readers::Blocks, &SourcePosition::Parts { number, offset }) =
            (self.readers_of(source), &source.stitcher.position)
            && source.locations.get(number).map(|location| (location.name(), offset))
                != scanned.map(|scanned| (scanned.block.part.name.clone(), scanned.block.offset))
        {
            bail!(Input: source.input.input.name(), " has changed while the cluster read it");
        }
        Ok(())
    }

    fn take_block(&self, source: &mut Source, mut scanned: Scanned, report: &mut Report) -> Result<()> {
        self.check_order(source, Some(&scanned))?;
        if let SourcePosition::Parts { number, offset: 0 } = source.stitcher.position
            && let Some(location) = source.locations.get(number).filter(|_| source.loading.is_on)
        {
            source.loading.check(location, &source.input.options.read_settings())?;
        }
        let shared_position =
            (self.readers_of(source) == Readers::Partitions).then(|| source.stitcher.position.clone());
        source.take(&mut scanned, &mut self.queues().scanners(), report)?;
        if let Some(before) = shared_position {
            source.stitcher.position = broker::with_other_partitions(&source.stitcher.position, &before);
        }
        self.queues().recycle(scanned);
        Ok(())
    }

    fn take_end(&self, source: &mut Source, report: &mut Report) -> Result<()> {
        self.check_order(source, None)?;
        source.ended_ranks.insert(self.share.rank);
        if self.readers_of(source) != Readers::Partitions || source.ended_ranks.len() == self.share.hosts {
            source.scan_held_messages(&mut self.queues().scanners(), report)?;
            if source.loading.is_on { source.loading.is_paused = true } else { source.end() }
        }
        Ok(())
    }

    /// Every few milliseconds, does what silence calls for in the live sources that this process reads.
    fn follow_clock(&mut self, sources: &mut [Source], moved: &mut Vec<usize>, report: &mut Report) -> Result<()> {
        if self.clocked.elapsed() < TICK / 8 {
            return Ok(());
        }
        self.clocked = Instant::now();
        let latest_us = sources.iter().map(|source| source.filter.clock.greatest_us).max().unwrap_or(i64::MIN);
        for (lane, source) in sources.iter_mut().enumerate() {
            let is_live = source.size_bytes.is_none() && !source.has_ended;
            if is_live && self.reads(self.share.rank, source) && self.queues().is_drained(lane) {
                source.settle_if_quiet(&mut self.queues().scanners(), report)?;
                source.follow_clock(latest_us);
                moved.extend((!moved.contains(&lane)).then_some(lane));
            }
        }
        Ok(())
    }
}
