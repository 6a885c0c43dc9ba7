//! A job as one process of a cluster runs it. [`turns`] says who takes each block, [`levels`] takes the records through
//! the exchanges, and [`saving`] takes the checkpoints. Nothing here waits for a peer except by parking the mesh.

mod letters;
mod levels;
mod peers;
mod saving;
mod seats;
mod shards;
mod turns;

use super::budget::Budget;
use super::diagnosis::Witness;
use super::engine::{self, Context, Downstream, Driver, Moment, Supply, Works};
use super::{Stats, TICK, keeper};
use crate::connect::Location;
use crate::error::{Error, Result};
use crate::plan::{Division, Readers};
use crate::spec::ClusterOptions;
use crate::state::Tape;
use letters::{Baton, FINISHED, Head, Mesh, Rest};
use levels::Levels;
use peers::Peers;
use saving::Saver;
use seats::Seat;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};
use turns::{Docket, Taken, Turns};
use xxhash_rust::xxh3::xxh3_128;

/// Left between one run's turns and the next's, since a turn with very many rows uses the row numbers of later ones.
const SPARE_TURNS: u64 = 1 << 12;
/// How long to park while a thread of this process is waited for, since those cannot wake the mesh.
const GLANCE: Duration = Duration::from_micros(250);

/// What a process has to say at the end, so that rank 0 can explain an empty result.
#[derive(Serialize, Deserialize)]
struct Totals {
    seats: Vec<Seat>,
    /// By stage, where it has no match.
    witnesses: Vec<Witness>,
}

pub struct Member<'r> {
    context: Context<'r>,
    division: &'r Division,
    peers: Peers<'r>,
    turns: Turns,
    levels: Levels<'r>,
    saver: Saver<'r>,
    /// Why no turn may follow the last one yet.
    rest: Option<Rest>,
    is_done: bool,
    totals: Vec<Totals>,
}

impl<'r> Member<'r> {
    /// Returns once every process has proved that it has the same job.
    pub fn join(
        context: Context<'r>,
        options: &'r ClusterOptions,
        division: &'r Division,
        locations: &[Vec<Location>],
    ) -> Result<Self> {
        let (job, own) = (context.job, context.job.share());
        let settings: Vec<_> = job.inputs.iter().map(|input| &input.options).collect();
        let files: Vec<_> =
            locations.iter().flatten().map(|location| (location.name(), location.size_bytes())).collect();
        let manner = (job.state.is_some(), job.tuning.block_bytes, job.tuning.max_document_bytes);
        let claims = [
            (
                format!("{}{settings:?}", job.release_identity.as_deref().unwrap_or_default()),
                "it runs another job: the inputs, options or script differ",
            ),
            (format!("{files:?}"), "its input files differ from this process's, in name or in size"),
            (format!("{manner:?}"), "it differs in whether it has --state, or in --max-document"),
        ];
        let claims = claims.map(|(text, otherwise)| (xxh3_128(text.as_bytes()), otherwise));
        let levels = Levels::new(context.plan, division, own);
        let mesh = Mesh::join(options, &claims, levels.channels(), job.tuning.patience, &|| context.check_stop())?;
        let readers = division.readers.iter().copied().filter(|readers| *readers != Readers::All);
        Ok(Self {
            context,
            division,
            peers: Peers::new(mesh, &options.hosts, own),
            turns: Turns::new(own, job.tuning.block_bytes, readers),
            levels,
            saver: Saver::new(context, division),
            rest: None,
            is_done: false,
            totals: Vec::new(),
        })
    }

    fn begin(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()> {
        self.saver.open(&mut self.peers, works.report)?;
        self.saver.shards.install(self.context.plan, self.division, self.saver.placing, self.peers.own, works);
        if self.context.job.state.is_some() {
            keeper::promises(self.context.job, works.streams).iter().for_each(|promise| works.report.note(promise));
        }
        match self.saver.origin {
            Some((_, label)) => {
                self.levels.earlier_turns = label.turns + SPARE_TURNS;
                // What the tables have to report is in the files already.
                works.report.without_ledgers(|report| works.graph.open(report))?;
                self.saver.resume(&mut self.turns, works)?;
            }
            None => works.graph.open(works.report)?,
        }
        self.turns.deal(works.streams);
        if self.context.job.state.is_none() { Ok(()) } else { self.save_and_wait(works, false) }
    }

    fn save(&mut self, works: &mut Works, is_last: bool) -> Result<()> {
        let turns_in_all = self.levels.earlier_turns + self.turns.count;
        self.saver.save(&mut self.turns, turns_in_all, works, is_last)
    }

    fn save_and_wait(&mut self, works: &mut Works, is_last: bool) -> Result<()> {
        self.save(works, is_last)?;
        self.saver.attend(&mut self.peers.mesh)?;
        while !self.saver.is_clear() {
            (!is_last).then(|| self.context.check_stop()).transpose()?;
            self.peers.listen(GLANCE)?;
            self.saver.attend(&mut self.peers.mesh)?;
        }
        Ok(())
    }

    /// Whether it may take the next turn. The slowest process holds all back, which bounds the letters in flight.
    fn holds_baton(&self) -> bool {
        let window = 2 * self.peers.own.hosts as u64 + 4;
        self.rest.is_none()
            && self.turns.holder == self.peers.own.rank
            && self.turns.count < self.peers.mesh.frontier(FINISHED) + window
    }

    /// Takes the next turn, or hears of it. Returns false if it must wait.
    fn go_on(&mut self, supply: &mut Supply, works: &mut Works) -> Result<bool> {
        if self.rest.is_none()
            && let Some((baton, places)) = self.peers.batons.remove(&self.turns.count)
        {
            Tape::play(places, |tape| self.turns.keep_lanes(&baton, works.streams, tape))?;
            self.enter(&baton, Vec::new(), supply, works);
            return Ok(true);
        }
        let is_over = self.is_done && self.peers.done + 1 == self.peers.own.hosts;
        let has_ended = is_over || works.streams.iter().all(|stream| stream.has_ended);
        let last = has_ended.then_some(Rest::End).or(self.peers.is_stopping.then_some(Rest::Interruption));
        let taken = if self.holds_baton() { self.turns.take(supply, works, last.is_some())? } else { None };
        let Some(Taken { mut baton, dockets }) = taken else { return Ok(false) };
        let moment = if baton.empty_turns > 0 { Moment::Quiet } else { Moment::Busy };
        baton.rest = last.or(baton.rest).or(self.saver.is_due(works.streams, moment).then_some(Rest::Checkpoint));
        let places = Tape::record(|tape| self.turns.keep_lanes(&baton, works.streams, tape))?;
        self.peers.announce(&Head::Baton(baton.clone()), &places);
        self.enter(&baton, dockets, supply, works);
        Ok(true)
    }

    fn enter(&mut self, baton: &Baton, dockets: Vec<Docket>, supply: &mut Supply, works: &mut Works) {
        let mut dockets = dockets.into_iter();
        // A run's first turn tells the graph where every lane stands.
        let lanes = (0..works.streams.len()).filter(|lane| baton.turn == 0 || baton.lanes.contains(lane));
        let moves = lanes.map(|lane| {
            let docket = baton.lanes.contains(&lane).then(|| dockets.next()).flatten();
            (lane, works.streams[lane].sieve.output_watermark_us(), docket.unwrap_or_default())
        });
        self.levels.enter(baton.turn, moves.collect(), works.streams, &mut self.peers.mesh);
        self.turns.pass(baton, supply, works.streams);
        self.rest = baton.rest;
    }

    /// Returns after the last turn has gone through every level.
    fn work(&mut self, mut supply: Supply, works: &mut Works) -> Result<()> {
        let (mut budget, mut ticked, mut wait) = (Budget::default(), Instant::now(), Duration::ZERO);
        let is_live = works.streams.iter().any(|stream| stream.size_bytes.is_none());
        supply.lanes.want(supply.schedule.choose(works.streams));
        loop {
            self.peers.listen(std::mem::take(&mut wait))?;
            self.saver.attend(&mut self.peers.mesh)?;
            if self.context.check_stop().is_err() && !std::mem::replace(&mut self.peers.is_stopping, true) {
                self.peers.announce(&Head::Stop, &[]);
            }
            if works.graph.is_done() && !std::mem::replace(&mut self.is_done, true) {
                self.peers.announce(&Head::Done, &[]);
            }
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                engine::tick(supply.lanes, works.streams, works.graph, works.report)?;
            }
            // The baton comes first, since all the others may be waiting for it.
            if self.go_on(&mut supply, works)? || (self.holds_baton() && supply.lanes.help(&mut supply.worker)) {
                continue;
            }
            if let Some(bytes) = self.levels.work(self.turns.count, works, &mut self.peers.mesh)? {
                budget.taken_bytes += bytes + self.context.job.tuning.block_bytes / self.peers.own.hosts;
                engine::weigh(self.context, &mut budget, works.streams, works.graph, works.report)?;
                if is_live {
                    works.graph.flush().and_then(|()| works.report.flush())?;
                }
                continue;
            }
            match self.rest.filter(|_| self.levels.finished() == self.turns.count && self.saver.is_clear()) {
                Some(Rest::Checkpoint) => self.save(works, false).map(|()| self.rest = None)?,
                Some(Rest::End | Rest::Interruption) => return self.save_and_wait(works, true),
                None if supply.lanes.help(&mut supply.worker) => {}
                None if self.holds_baton() || !self.saver.is_clear() => wait = GLANCE * if is_live { 4 } else { 1 },
                None => wait = TICK / 8,
            }
        }
    }

    /// No process finishes its files before all have written theirs.
    fn part(&mut self, works: &mut Works) -> Result<()> {
        let seats = [&[Seat::of(self.peers.own.rank, works)?], &self.saver.carried[..]].concat();
        let witnesses = works.graph.stages.iter().map(|stage| {
            let mut witness = stage.witness.clone();
            witness.is_moot |= stage.matches() != Some(0);
            witness
        });
        self.peers.is_parting = true;
        self.totals = self.peers.confer(&Totals { seats, witnesses: witnesses.collect() }, self.context)?;
        Ok(())
    }
}

impl<'r> Driver<'r> for Member<'r> {
    fn start(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()> {
        self.begin(works).inspect_err(|error| self.peers.blame_self(error))
    }

    fn drive(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()> {
        let Works { streams, graph, report } = works;
        let outcome = engine::supply(self.context, streams, report, |supply, streams, report| {
            self.work(supply, &mut Works { streams, graph, report })
        });
        outcome.and_then(|()| self.part(works)).inspect_err(|error| self.peers.blame_self(error))?;
        if self.rest == Some(Rest::End) { Ok(()) } else { Err(Error::interrupted()) }
    }

    fn account(&mut self, stats: &mut Stats, works: &mut Works<'_, 'r, '_>) -> Option<u64> {
        self.saver.carried.iter().for_each(|seat| seat.add_to(stats, works));
        if self.peers.own.rank > 0 || self.totals.is_empty() {
            return None;
        }
        let mut all = stats.clone();
        for Totals { seats, witnesses } in self.totals.drain(1..) {
            seats.iter().for_each(|seat| seat.add_to(&mut all, works));
            works.graph.stages.iter_mut().zip(witnesses).for_each(|(stage, witness)| stage.witness.merge(witness));
        }
        works.streams.iter_mut().for_each(|stream| stream.counts = all.inputs[stream.source.number]);
        Some(all.rows)
    }
}
