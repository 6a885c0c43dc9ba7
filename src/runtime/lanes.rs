//! The queues between the threads: one lane for each input, with a bound on everything in it.

use super::TICK;
use super::scan::{Hint, Scanned, Worker};
use super::schedule::Choice;
use crate::connect::{Block, Plain, SourcePosition};
use crate::error::{Error, Result};
use crate::files::read_at;
use crate::plan::Batch;
use crate::spec::Spec;
use std::collections::VecDeque;
use std::fs::File;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// Parsers recurse once for each level of a document.
pub const STACK_BYTES: usize = 16 << 20;
/// How many pieces a pump may queue before it waits.
const MAX_PIECES: usize = 8;

pub enum Piece {
    /// It is cut into blocks at fixed offsets.
    Plain(Plain),
    Block(Block),
    /// The input has no more, or has failed.
    Last(Result<()>),
}

#[derive(Default)]
struct Lane {
    pieces: VecDeque<Piece>,
    /// The blocks being scanned or ready, in order. The first is number `taken`.
    slots: VecDeque<Option<Result<Scanned>>>,
    taken: usize,
    hint: Hint,
}

#[derive(Default)]
struct Queues {
    lanes: Vec<Lane>,
    /// The lanes worth scanning ahead, the most urgent first.
    wanted: Vec<usize>,
    spare_buffers: Vec<Vec<u8>>,
    spare_batches: Vec<Batch>,
    /// How many threads wait on each condition; a wake-up is a system call, so none is made for nobody.
    waiting: [usize; 3],
    warnings: Vec<String>,
    closed: bool,
}

impl Queues {
    fn ready(&mut self, lanes: &[usize]) -> Result<Next> {
        for &index in lanes {
            let lane = &mut self.lanes[index];
            if let Some(scanned) = lane.slots.pop_front_if(|slot| slot.is_some()).flatten() {
                lane.taken += 1;
                return scanned.map(|scanned| Next::Block(index, Box::new(scanned)));
            }
            if let (true, Some(Piece::Last(outcome))) = (lane.slots.is_empty(), lane.pieces.front()) {
                return outcome.clone().map(|()| Next::End(index));
            }
        }
        if self.closed { Err(Error::new("a scanning thread failed")) } else { Ok(Next::Quiet) }
    }
}

/// Who waits, and so for what.
#[derive(Clone, Copy)]
enum Role {
    Sequencer,
    Worker,
    Pump,
}

pub struct Lanes {
    queues: Mutex<Queues>,
    conditions: [Condvar; 3],
    pub block_bytes: usize,
    /// How many blocks of one lane may be in flight.
    depth: usize,
}

pub enum Next {
    Block(usize, Box<Scanned>),
    End(usize),
    /// Nothing came for a moment.
    Quiet,
}

/// A block to read and scan, and the slot that it goes in.
struct Task {
    lane: usize,
    number: usize,
    block: Block,
    file: Option<(Arc<File>, u64)>,
    hint: Hint,
    batch: Batch,
}

/// Lets the other threads go when dropped, also by a panic.
pub struct Closing<'l>(pub &'l Lanes);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.conditions.iter().for_each(Condvar::notify_all);
    }
}

type Guard<'l> = MutexGuard<'l, Queues>;

impl Lanes {
    pub fn new(job: &Spec, count: usize) -> Self {
        let queues = Queues { lanes: (0..count).map(|_| Lane::default()).collect(), ..Queues::default() };
        Self {
            queues: Mutex::new(queues),
            conditions: Default::default(),
            block_bytes: job.tuning.block_bytes,
            depth: 4 + 2 * job.tuning.threads,
        }
    }

    fn lock(&self) -> Guard<'_> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Also returns whether the wait timed out, which only the sequencer's does.
    fn wait<'l>(&self, mut queues: Guard<'l>, role: Role) -> (Guard<'l>, bool) {
        let limit = if matches!(role, Role::Sequencer) { TICK / 8 } else { std::time::Duration::from_secs(3600) };
        queues.waiting[role as usize] += 1;
        let (mut queues, wait) =
            self.conditions[role as usize].wait_timeout(queues, limit).unwrap_or_else(PoisonError::into_inner);
        queues.waiting[role as usize] -= 1;
        (queues, wait.timed_out())
    }

    fn wake(&self, queues: &Queues, role: Role) {
        match role {
            _ if queues.waiting[role as usize] == 0 => {}
            Role::Pump => self.conditions[role as usize].notify_all(),
            _ => self.conditions[role as usize].notify_one(),
        }
    }

    /// A buffer of a block's size.
    pub fn buffer(&self) -> Vec<u8> {
        self.lock().spare_buffers.pop().unwrap_or_else(|| vec![0; self.block_bytes])
    }

    /// Fails once the run is over.
    pub fn check(&self) -> Result<()> {
        if self.lock().closed { Err(Error::interrupted()) } else { Ok(()) }
    }

    pub fn warn(&self, message: String) {
        self.lock().warnings.push(message);
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.lock().warnings)
    }

    /// Queues a piece, waiting for room. Fails once the run is over.
    pub fn push(&self, lane: usize, piece: Piece) -> Result<()> {
        let mut queues = self.lock();
        while queues.lanes[lane].pieces.len() >= MAX_PIECES && !queues.closed {
            queues = self.wait(queues, Role::Pump).0;
        }
        let pieces = &mut queues.lanes[lane].pieces;
        match (pieces.back_mut(), piece) {
            // Small reads that pile up are scanned as one.
            (Some(Piece::Block(last)), Piece::Block(block))
                if block.messages.is_none()
                    && !last.is_last
                    && block.offset > 0
                    && last.length + block.length <= self.block_bytes / 2 =>
            {
                last.buffer.truncate(last.length);
                last.buffer.extend_from_slice(block.bytes());
                (last.length, last.is_last, last.position) = (last.buffer.len(), block.is_last, block.position);
            }
            (_, piece) => pieces.push_back(piece),
        }
        self.wake(&queues, if queues.waiting[Role::Sequencer as usize] > 0 { Role::Sequencer } else { Role::Worker });
        if queues.closed { Err(Error::interrupted()) } else { Ok(()) }
    }

    fn claim(&self, queues: &mut Queues) -> Option<Task> {
        let has_work = |lane: &Lane| {
            // Until a block shows how records start, scanning ahead would be in vain.
            let depth = if lane.hint.is_known() { self.depth } else { 1 };
            lane.slots.len() < depth && matches!(lane.pieces.front(), Some(Piece::Plain(_) | Piece::Block(_)))
        };
        let index = queues
            .wanted
            .iter()
            .copied()
            .filter(|&lane| has_work(&queues.lanes[lane]))
            .min_by_key(|&lane| queues.lanes[lane].slots.len())?;
        let lane = &mut queues.lanes[index];
        let (block, file) = match lane.pieces.pop_front()? {
            Piece::Plain(plain) => {
                let (start, end) = (plain.unread.start, plain.block_end(self.block_bytes));
                let (is_last, offset, length) = (end == plain.unread.end, start - plain.start, (end - start) as usize);
                let rest = (!is_last).then(|| Plain { unread: end..plain.unread.end, ..plain.clone() });
                if let Some(rest) = rest.and_then(|rest| rest.at_own_block(self.block_bytes)) {
                    lane.pieces.push_front(Piece::Plain(rest));
                }
                let (buffer, position) = (
                    queues.spare_buffers.pop().unwrap_or_default(),
                    SourcePosition::in_parts(plain.number, end - plain.start, is_last),
                );
                (
                    Block { part: plain.part, offset, buffer, length, is_last, position, messages: None },
                    Some((plain.file, start)),
                )
            }
            Piece::Block(block) => (block, None),
            Piece::Last(_) => return None,
        };
        lane.slots.push_back(None);
        let (number, hint) = (lane.taken + lane.slots.len() - 1, lane.hint.clone());
        if lane.pieces.len() <= MAX_PIECES / 2 {
            self.wake(queues, Role::Pump);
        }
        Some(Task { lane: index, number, block, file, hint, batch: queues.spare_batches.pop().unwrap_or_default() })
    }

    fn perform<'l>(&'l self, queues: Guard<'l>, task: Task, worker: &mut Worker) -> Guard<'l> {
        // There may be another task for another thread.
        self.wake(&queues, Role::Worker);
        drop(queues);
        let Task { lane, number, mut block, file, hint, batch } = task;
        let is_plain = file.is_some();
        let read = file.map_or(Ok(()), |(file, offset)| {
            block.buffer.resize(self.block_bytes, 0);
            read_at(&file, offset, &mut block.buffer[..block.length])
                .map_err(|error| Error::io(&block.part.name, &error))
        });
        let scanned = read.map(|()| Scanned { is_plain, ..worker.scan_ahead(lane, block, &hint, batch) });
        let mut queues = self.lock();
        let lane = &mut queues.lanes[lane];
        lane.slots[number - lane.taken] = Some(scanned);
        if number == lane.taken {
            self.wake(&queues, Role::Sequencer);
        }
        queues
    }

    /// A helper thread's whole life.
    pub fn work(&self, worker: &mut Worker) {
        let _closing = Closing(self);
        let mut queues = self.lock();
        while !queues.closed {
            queues = match self.claim(&mut queues) {
                Some(task) => self.perform(queues, task, worker),
                None => self.wait(queues, Role::Worker).0,
            };
        }
    }

    /// The next block of the first lane of `choice.now` that has one, scanning some meanwhile.
    pub fn next(&self, choice: &Choice, worker: &mut Worker) -> Result<Next> {
        let mut queues = self.lock();
        queues.wanted.clone_from(&choice.soon);
        loop {
            if let next @ (Next::Block(..) | Next::End(_)) = queues.ready(&choice.now)? {
                return Ok(next);
            }
            let timed_out;
            (queues, timed_out) = match self.claim(&mut queues) {
                Some(task) => (self.perform(queues, task, worker), false),
                None => self.wait(queues, Role::Sequencer),
            };
            if timed_out {
                return Ok(Next::Quiet);
            }
        }
    }

    /// The same for `lanes`, with no scanning or waiting.
    pub fn ready(&self, lanes: &[usize]) -> Result<Next> {
        self.lock().ready(lanes)
    }

    /// Says which lanes are worth scanning ahead.
    pub fn want(&self, choice: &Choice) {
        let mut queues = self.lock();
        queues.wanted.clone_from(&choice.soon);
        self.wake(&queues, Role::Worker);
    }

    /// Scans a block ahead. Returns false if none was waiting.
    pub fn help(&self, worker: &mut Worker) -> bool {
        let mut queues = self.lock();
        self.claim(&mut queues).map(|task| drop(self.perform(queues, task, worker))).is_some()
    }

    /// Takes back a block's buffers, with what it showed of how to scan those after it.
    pub fn recycle(&self, lane: usize, scanned: Scanned, hint: &Hint) {
        let mut queues = self.lock();
        queues.lanes[lane].hint = hint.clone();
        if queues.spare_buffers.len() < 4 * self.depth && scanned.block.buffer.len() == self.block_bytes {
            queues.spare_buffers.push(scanned.block.buffer);
        }
        if scanned.batch.records.bytes.capacity() <= 16 * self.block_bytes.max(4096) {
            queues.spare_batches.push(scanned.batch);
        }
        self.wake(&queues, Role::Worker);
    }

    pub fn set_hint(&self, lane: usize, hint: &Hint) {
        self.lock().lanes[lane].hint = hint.clone();
    }

    /// Whether everything that has come on a lane has been taken.
    pub fn is_drained(&self, lane: usize) -> bool {
        let lane = &self.lock().lanes[lane];
        lane.slots.is_empty() && lane.pieces.is_empty()
    }
}
