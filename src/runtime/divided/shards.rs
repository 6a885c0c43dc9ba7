//! How many shards each stage has, and how they go into a checkpoint that any number of processes can read.

use super::levels::is_referred;
use crate::connect::Share;
use crate::error::Result;
use crate::operator::Machine;
use crate::operator::filter::Dedup;
use crate::plan::{Division, Placing, Plan, Route};
use crate::runtime::engine::Works;
use crate::runtime::graph::Stage;
use crate::runtime::post::Post;
use crate::runtime::referral::Referrals;
use crate::runtime::tally::{Ballots, Screen};
use crate::state::{Tape, keep};
use serde::{Deserialize, Serialize};

/// So that later runs on two, three or six times as many processes, or on fewer, still share the state evenly.
const KEPT_SHARDS_PER_HOST: usize = 6;

/// Fixed by a job's first run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shards {
    /// Where state is divided.
    divided: usize,
    /// Where each has a copy of one side.
    copied: usize,
}

impl Shards {
    pub fn new(hosts: usize, is_kept: bool) -> Self {
        Self { divided: hosts * if is_kept { KEPT_SHARDS_PER_HOST } else { 1 }, copied: hosts }
    }

    fn of(self, route: &Route) -> usize {
        match route {
            Route::Here | Route::Union | Route::One(_) => 1,
            Route::Copy(_) => self.copied,
            Route::Keys | Route::Slots(..) | Route::Cells { .. } => self.divided,
        }
    }

    /// Gives the streams and stages this process's shards.
    pub fn install<'r>(
        self,
        plan: &'r Plan,
        division: &'r Division,
        placing: Placing,
        own: Share,
        works: &mut Works<'_, 'r, '_>,
    ) {
        for stream in works.streams.iter_mut().filter(|stream| is_referred(plan, division, stream.source.number)) {
            stream.sieve.give_up_dedup();
            stream.referrals =
                stream.source.rules.dedup.map(|tolerances| Referrals::new(tolerances, self.divided, placing, own));
        }
        for ((stage, node), route) in works.graph.stages.iter_mut().zip(&plan.nodes).zip(&division.routes) {
            let count = self.of(route);
            stage.post = (!matches!(route, Route::Here)).then(|| Post::new(route, node, count, placing, own.rank));
            if !route.is_local() {
                stage.machines = own.of(count).map(|_| Machine::new(&node.operator)).collect();
                let screened = node.conditions().filter(|_| count > 1);
                stage.outlet.screen = screened.map(|conditions| Box::new(Screen::new(route, conditions, count, own)));
            }
        }
    }
}

/// Whose tape it is, and who writes or reads it.
#[derive(Clone, Copy)]
pub struct Handover {
    pub writer: Share,
    pub own: Share,
}

impl Handover {
    /// Has `keep` take each of the writer's shards. One that is now another process's is read into a `new` and dropped.
    fn each<T>(
        self,
        count: usize,
        own: &mut [T],
        new: impl Fn() -> T,
        mut keep: impl FnMut(&mut T) -> Result<()>,
    ) -> Result<()> {
        self.writer.of(count).try_for_each(|shard| match self.own.has(shard) {
            true => keep(&mut own[shard / self.own.hosts]),
            false => keep(&mut new()),
        })
    }

    /// All that the writer's shards hold.
    pub fn keep(self, division: &Division, works: &mut Works, tape: &mut Tape) -> Result<()> {
        for Referrals { tolerances, questions, shards, .. } in
            works.streams.iter_mut().flat_map(|stream| &mut stream.referrals)
        {
            self.each(questions.len(), shards, || Dedup::new(*tolerances), |shard| shard.keep(tape))?;
        }
        for (stage, route) in works.graph.stages.iter_mut().zip(&division.routes) {
            if tape.is_reading() {
                stage.witness.resume();
            }
            stage.witness.is_moot |=
                tape.pass(stage.witness.is_moot || stage.matches() > Some(0))? && tape.is_reading();
            // A local stage holds no records, and is told its watermarks again.
            let Some(count) = stage.post.as_ref().map(|post| post.shards).filter(|_| !route.is_local()) else {
                continue;
            };
            let Stage { machines, outlet, watermarks_us, enricher, .. } = stage;
            keep!(tape, *watermarks_us);
            let new = || Machine::new(&outlet.node.operator);
            self.each(count, machines, new, |machine| machine.keep(tape, enricher.is_some()))?;
            if let Some(screen) = &mut outlet.screen {
                self.each(count, &mut screen.ballots, Ballots::default, |ballots| ballots.keep(tape))?;
            }
        }
        Ok(())
    }
}

/// What rank 0 alone has.
pub fn keep_undivided(works: &mut Works, tape: &mut Tape) -> Result<()> {
    let mut holding = works.streams.iter_mut().filter(|stream| stream.source.rules.prefer_last);
    holding.try_for_each(|stream| stream.sieve.keep(tape))?;
    works.graph.stages.iter_mut().try_for_each(|stage| {
        stage.enricher.iter_mut().try_for_each(|enricher| enricher.keep(tape))?;
        stage.outlet.once.iter_mut().try_for_each(|once| once.keep(tape))
    })
}
