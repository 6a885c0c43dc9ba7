//! A turn's records go through the levels, one exchange after another. Each level takes the turns in order, and takes
//! one only when timely says that every letter for it has come. So a shard sees its records in the inputs' order.

use super::letters::{FINISHED, Head, LEVELS, Letter, Mesh};
use super::turns::Docket;
use crate::connect::Share;
use crate::document::record;
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::join::{LEFT, RIGHT};
use crate::plan::{Division, Plan, Port, Readers, Route};
use crate::runtime::engine::{Downstream, Works};
use crate::runtime::graph;
use crate::runtime::referral;
use crate::runtime::stream::Stream;
use std::collections::VecDeque;

/// Rows that go from one step to another are numbered by their turn, and in these bits within it.
const ROW_BITS: u32 = 26;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Task {
    /// Dedup's shards answer.
    Answer,
    /// What was no duplicate goes into the graph.
    Admit,
    Node(usize),
    Tally(usize),
}

struct Level {
    task: Task,
    /// How many turns it has finished.
    turns: u64,
    /// For each side, the watermark of each process that must be heard; of this one alone, if that is enough.
    heard_us: [Vec<i64>; 2],
}

/// The lanes that a turn has moved on: each with its watermark, and in the turn's holder with its records.
pub type Moves = Vec<(usize, i64, Docket)>;

pub struct Levels<'r> {
    division: &'r Division,
    own: Share,
    levels: Vec<Level>,
    /// Of the turns that are not yet admitted.
    moves: VecDeque<Moves>,
    /// How many turns there were before this run.
    pub earlier_turns: u64,
}

/// Whether an input's duplicates are found by shards, and not by the process that reads it.
pub fn is_referred(plan: &Plan, division: &Division, input: usize) -> bool {
    let rules = &plan.sources[input].rules;
    rules.dedup.is_some() && !rules.prefer_last && division.readers[input] != Readers::All
}

impl Level {
    fn hear(&mut self, letter: &Letter) {
        if let Head::Watermark { side, time_us } = letter.head {
            let voices = self.heard_us[side].len();
            self.heard_us[side][letter.from % voices] = time_us;
        }
    }

    fn least_us(&self, side: usize) -> i64 {
        self.heard_us[side].iter().copied().min().unwrap_or(ENDED_US)
    }
}

impl<'r> Levels<'r> {
    pub fn new(plan: &Plan, division: &'r Division, own: Share) -> Self {
        let level =
            |task, voices: [usize; 2]| Level { task, turns: 0, heard_us: voices.map(|count| vec![i64::MIN; count]) };
        let is_asked = (0..plan.sources.len()).any(|input| is_referred(plan, division, input));
        let mut levels = Vec::from_iter(is_asked.then(|| level(Task::Answer, [0; 2])));
        levels.push(level(Task::Admit, [0; 2]));
        for (node, route) in division.routes.iter().enumerate().filter(|entry| !matches!(entry.1, Route::Here)) {
            let voices = [LEFT, RIGHT].map(|side| match plan.nodes[node].feeds.get(side) {
                Some(&feed) if !route.is_local() && !division.is_in_step(plan, feed) => own.hosts,
                _ => 1,
            });
            levels.push(level(Task::Node(node), voices));
            levels.extend(division.has_tally(plan, node).then(|| level(Task::Tally(node), [own.hosts, 0])));
        }
        Self { division, own, levels, moves: VecDeque::new(), earlier_turns: 0 }
    }

    pub fn channels(&self) -> usize {
        LEVELS + self.levels.len()
    }

    /// How many turns have gone through them all.
    pub fn finished(&self) -> u64 {
        self.levels.last().map_or(0, |level| level.turns)
    }

    /// Takes in the next turn.
    pub fn enter(&mut self, turn: u64, mut moves: Moves, streams: &mut [Stream], mesh: &mut Mesh) {
        for (lane, _, docket) in &mut moves {
            let Some(referrals) = &mut streams[*lane].referrals else { continue };
            (docket.originals, referrals.count) = (std::mem::take(&mut referrals.originals), 0);
            for (shard, questions) in referrals.questions.iter_mut().enumerate().filter(|entry| !entry.1.is_empty()) {
                let head = Head::Questions { lane: *lane, shard };
                mesh.send(LEVELS, shard % self.own.hosts, turn, head, std::mem::take(questions));
            }
        }
        self.moves.push_back(moves);
        mesh.close_before(LEVELS, turn + 1);
    }

    /// Takes one turn through one level, the last that can go on. Returns how many bytes came, or `None` if none can.
    pub fn work(&mut self, entered: u64, works: &mut Works, mesh: &mut Mesh) -> Result<Option<usize>> {
        let is_ready = |number: &usize| {
            let Level { task, turns, .. } = self.levels[*number];
            let before = number.checked_sub(1).map_or(entered, |before| self.levels[before].turns);
            turns < before && ((*number, task) == (0, Task::Admit) || turns < mesh.frontier(LEVELS + number))
        };
        let Some(number) = (0..self.levels.len()).rev().find(is_ready) else { return Ok(None) };
        let Level { task, turns: turn, .. } = self.levels[number];
        let mut letters = mesh.take(LEVELS + number, turn);
        letters.sort_by_key(|letter| letter.from);
        letters.iter().for_each(|letter| self.levels[number].hear(letter));
        let first_row = (self.earlier_turns + turn) << ROW_BITS;
        works.graph.stages.iter_mut().for_each(|stage| stage.outlet.number_from(first_row, self.own));
        match task {
            Task::Answer => self.answer(turn, &letters, works.streams, mesh),
            Task::Admit => self.admit(&letters, works)?,
            Task::Node(node) => self.deliver(number, node, &letters, works, mesh)?,
            Task::Tally(node) => self.count(number, node, &letters, works)?,
        }
        self.dispatch(turn, works, mesh);
        self.levels[number].turns += 1;
        mesh.close_before(if number + 1 < self.levels.len() { LEVELS + number + 1 } else { FINISHED }, turn + 1);
        Ok(Some(letters.iter().map(|letter| letter.body.len()).sum()))
    }

    fn answer(&self, turn: u64, letters: &[Letter], streams: &mut [Stream], mesh: &mut Mesh) {
        for letter in letters {
            if let Head::Questions { lane, shard } = letter.head
                && let Some(referrals) = &mut streams[lane].referrals
            {
                let answers = referrals.answer(shard / self.own.hosts, &letter.body);
                mesh.send(LEVELS + 1, letter.from, turn, Head::Answers { lane }, answers);
            }
        }
        for (lane, watermark_us, _) in &self.moves[(turn - self.levels[1].turns) as usize] {
            streams[*lane].referrals.iter_mut().for_each(|referrals| referrals.expire(*watermark_us));
        }
    }

    fn admit(&mut self, letters: &[Letter], Works { streams, graph, report }: &mut Works) -> Result<()> {
        for (lane, watermark_us, mut docket) in self.moves.pop_front().unwrap_or_default() {
            let own = letters.iter().filter(|letter| matches!(letter.head, Head::Answers { lane: its } if its == lane));
            let (stream, mut duplicates) =
                (&mut streams[lane], own.flat_map(|letter| referral::answers(&letter.body)).collect::<Vec<_>>());
            duplicates.sort_unstable();
            stream.counts.passed -= duplicates.len() as u64;
            stream.counts.duplicates += duplicates.len() as u64;
            for (number, of) in duplicates {
                docket.offsets[number] = usize::MAX;
                if let Some(((locator, raw), of)) = docket.originals.get(number).zip(stream.spot_at(of)) {
                    report.duplicate(locator, raw, &of)?;
                }
            }
            docket.offsets.retain(|&offset| offset != usize::MAX);
            graph.push(stream.source.port, &docket.records, &docket.offsets, report)?;
            graph.advance(stream.source.port, watermark_us, report)?;
        }
        Ok(())
    }

    fn deliver(
        &self,
        number: usize,
        node: usize,
        letters: &[Letter],
        works: &mut Works,
        mesh: &mut Mesh,
    ) -> Result<()> {
        let (level, stages, report) = (&self.levels[number], &mut works.graph.stages[..], &mut *works.report);
        // After a checkpoint, no later step knows this one's watermark.
        let mut is_stirred = [level.turns == 0; 2];
        for letter in letters {
            if let Head::Records { shard, side } = letter.head {
                let offsets: Vec<usize> = record::all(&letter.body).map(|entry| entry.0).collect();
                graph::deliver(stages, Port { node, side }, shard / self.own.hosts, &letter.body, &offsets, report)?;
                is_stirred[side] = true;
            }
        }
        let mut output_us = (level.turns == 0 && stages[node].watermarks_us == [ENDED_US; 2]).then_some(ENDED_US);
        for side in [LEFT, RIGHT] {
            let (known_us, heard_us) = (stages[node].watermarks_us[side], level.least_us(side));
            if known_us < ENDED_US && (heard_us > known_us || is_stirred[side]) {
                output_us = Some(graph::reach(stages, Port { node, side }, heard_us.max(known_us), report)?);
            }
        }
        let (Some(time_us), mut emit) = (output_us, graph::emit(stages, node, report)) else { return Ok(()) };
        if self.levels.get(number + 1).is_none_or(|next| next.task != Task::Tally(node)) {
            return emit.advance(time_us);
        }
        let mut send = |rank, head, body| mesh.send(LEVELS + number + 1, rank, level.turns, head, body);
        (0..self.own.hosts).for_each(|rank| send(rank, Head::Watermark { side: LEFT, time_us }, Vec::new()));
        let votes = emit.outlet.screen.iter_mut().flat_map(|screen| screen.votes.iter_mut().enumerate());
        for (shard, votes) in votes.filter(|entry| !entry.1.is_empty()) {
            send(shard % self.own.hosts, Head::Votes { shard }, std::mem::take(votes));
        }
        emit.send()
    }

    fn count(&self, number: usize, node: usize, letters: &[Letter], works: &mut Works) -> Result<()> {
        let (mut emit, watermark_us) =
            (graph::emit(&mut works.graph.stages, node, works.report), self.levels[number].least_us(LEFT));
        // The rows that it lets out must not come to it again.
        let Some(mut screen) = emit.outlet.screen.take() else { return Ok(()) };
        for letter in letters {
            if let Head::Votes { shard } = letter.head {
                screen.count(shard / self.own.hosts, &letter.body, &mut emit)?;
            }
        }
        screen.close_before(watermark_us, &mut emit)?;
        emit.outlet.screen = Some(screen);
        emit.advance(watermark_us)
    }

    /// Sends what has gathered in the stages' posts.
    fn dispatch(&self, turn: u64, works: &mut Works, mesh: &mut Mesh) {
        for (number, level) in self.levels.iter().enumerate() {
            let Task::Node(node) = level.task else { continue };
            let Some(post) = &mut works.graph.stages[node].post else { continue };
            let is_local = self.division.routes[node].is_local();
            for bag in post.collect() {
                let rank = if is_local { self.own.rank } else { bag.shard % self.own.hosts };
                mesh.send(LEVELS + number, rank, turn, Head::Records { shard: bag.shard, side: bag.side }, bag.records);
            }
            for side in [LEFT, RIGHT] {
                let Some(time_us) = post.watermarks_us[side].take() else { continue };
                let is_heard = |rank: &usize| level.heard_us[side].len() > 1 || *rank == self.own.rank;
                for rank in (0..self.own.hosts).filter(is_heard) {
                    mesh.send(LEVELS + number, rank, turn, Head::Watermark { side, time_us }, Vec::new());
                }
            }
        }
    }
}
