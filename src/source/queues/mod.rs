//! A bounded queue for each source: blocks as they are read, and then as they are scanned on the pool.
//!
//! A source's *lane* is its number among those that are read together.

mod spare;
#[cfg(test)]
mod tests;

use super::scan::{Hint, Scanned, Scanners};
use crate::connect::{Block, Packing, Plain, SourcePosition};
use crate::error::{Error, Result};
use crate::files::read_at;
use crate::format::Anchor;
use crate::message::Message;
use crate::plan::{Batch, Plan};
use rayon::ThreadPool;
use spare::{Spare, own_thread};
use std::collections::VecDeque;
use std::fs::File;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// With up to this many threads, the sequencer scans too. With more, the pool has one besides for it.
pub const FEW_THREADS: usize = 2;
/// How many pieces a reader may queue before it waits.
const MAX_PIECES: usize = 8;

pub enum Piece {
    /// It is cut into blocks at fixed offsets.
    Plain(Plain),
    Block(Block),
    /// Whole rows, which are packed when they are scanned.
    Rows(Block, Packing),
    /// The input has no more, or has failed.
    Last(Result<()>),
}

#[derive(Default)]
struct Lane {
    /// Which of the job's inputs it is.
    input: usize,
    pieces: VecDeque<Piece>,
    /// The blocks being scanned or ready, in order. The first is number `taken`.
    slots: VecDeque<Option<Result<Scanned>>>,
    taken: usize,
    hint: Hint,
    /// No block that has been given out can have a record with this sequence.
    free_sequence: u64,
}

#[derive(Default)]
struct State {
    lanes: Vec<Lane>,
    /// The lanes worth scanning ahead, the most urgent first.
    wanted: Vec<usize>,
    spare_buffers: Spare<Vec<u8>>,
    spare_batches: Spare<Batch>,
    /// How many jobs on the pool scan, or are about to.
    scan_jobs: usize,
    /// Other work waits for a thread, and no more scans start until it has one.
    is_yielding: bool,
    /// A wake-up is a system call, so none is made for nobody.
    is_sequencer_waiting: bool,
    waiting_readers: usize,
    warnings: Vec<Message>,
    closed: bool,
}

impl State {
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

pub struct Queues {
    state: Mutex<State>,
    has_block: Condvar,
    has_room: Condvar,
    pool: Weak<ThreadPool>,
    /// For each of the pool's threads.
    scanners: Vec<Mutex<Scanners>>,
    /// If not, it only takes blocks, and so is free as soon as one is ready.
    sequencer_scans: bool,
    pub block_bytes: usize,
    /// How many blocks of one lane may be in flight.
    depth: usize,
    /// Set once a followed input has sent all that it held at the start.
    pub has_caught_up: std::sync::atomic::AtomicBool,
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
    input: usize,
    number: usize,
    block: Block,
    origin: Origin,
    hint: Hint,
    batch: Batch,
}

/// Where a block's bytes are.
enum Origin {
    Buffer,
    File(Arc<File>, u64),
    Rows(Packing),
}

/// Ends the run if a scan panics, since its block would never come.
struct CloseOnPanic<'q>(&'q Queues);

impl Drop for CloseOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.close();
        }
    }
}

type Guard<'l> = MutexGuard<'l, State>;

impl Queues {
    /// `lanes` gives each source's number among the job's inputs, and how to scan it.
    pub fn new(
        plan: &Arc<Plan>,
        pool: &Arc<ThreadPool>,
        block_bytes: usize,
        lanes: impl Iterator<Item = (usize, Hint)>,
    ) -> Self {
        let lanes = lanes.map(|(input, hint)| Lane { input, hint, ..Lane::default() }).collect();
        let threads = pool.current_num_threads();
        Self {
            state: Mutex::new(State { lanes, ..State::default() }),
            has_block: Condvar::new(),
            has_room: Condvar::new(),
            pool: Arc::downgrade(pool),
            scanners: (0..threads).map(|_| Mutex::new(Scanners::new(plan.clone()))).collect(),
            sequencer_scans: threads <= FEW_THREADS,
            block_bytes,
            depth: 4 + 2 * threads,
            has_caught_up: false.into(),
        }
    }

    fn lock(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn threads(&self) -> usize {
        self.scanners.len()
    }

    /// Those of the calling thread.
    pub fn scanners(&self) -> MutexGuard<'_, Scanners> {
        let own = rayon::current_thread_index().unwrap_or(0) % self.scanners.len();
        self.scanners[own].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing more is read or scanned.
    pub fn close(&self) {
        self.lock().closed = true;
        self.has_block.notify_all();
        self.has_room.notify_all();
    }

    /// A buffer of a block's size.
    pub fn buffer(&self) -> Vec<u8> {
        self.lock().spare_buffers.take(0).unwrap_or_else(|| vec![0; self.block_bytes])
    }

    /// Fails once the run is over.
    pub fn check(&self) -> Result<()> {
        if self.lock().closed { Err(Error::interrupted()) } else { Ok(()) }
    }

    pub fn warn(&self, message: Message) {
        self.lock().warnings.push(message);
    }

    pub fn take_warnings(&self) -> Vec<Message> {
        std::mem::take(&mut self.lock().warnings)
    }

    /// Queues a piece, waiting for room. Fails once the run is over.
    pub fn push(self: &Arc<Self>, lane: usize, piece: Piece) -> Result<()> {
        let mut state = self.lock();
        while state.lanes[lane].pieces.len() >= MAX_PIECES && !state.closed {
            state.waiting_readers += 1;
            state = self.has_room.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting_readers -= 1;
        }
        let pieces = &mut state.lanes[lane].pieces;
        match (pieces.back_mut(), piece) {
            // Small reads that pile up are scanned as one.
            (Some(Piece::Block(last)), Piece::Block(block))
                if block.messages.is_none()
                    && !last.is_last
                    && block.offset > 0
                    && block
                        .position
                        .follow_step()
                        .zip(last.position.follow_step())
                        .is_none_or(|(step, before)| !block.is_last && step.continues(before))
                    && last.length + block.length <= self.block_bytes / 2 =>
            {
                last.buffer.truncate(last.length);
                last.buffer.extend_from_slice(block.bytes());
                (last.length, last.is_last, last.position) = (last.buffer.len(), block.is_last, block.position);
            }
            (_, piece) => pieces.push_back(piece),
        }
        if state.is_sequencer_waiting {
            self.has_block.notify_one()
        } else {
            self.spawn_scan(&mut state)
        }
        if state.closed { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// The wanted lane that has the fewest blocks scanned ahead, of those that have one to scan.
    fn neediest(&self, state: &State) -> Option<usize> {
        let has_work = |lane: &Lane| {
            // Until a block shows how records start, scanning ahead would be in vain.
            let depth = if lane.hint.is_known() { self.depth } else { 1 };
            lane.slots.len() < depth
                && matches!(lane.pieces.front(), Some(Piece::Plain(_) | Piece::Block(_) | Piece::Rows(..)))
        };
        let wanted = state.wanted.iter().copied().filter(|&lane| !state.closed && has_work(&state.lanes[lane]));
        wanted.min_by_key(|&lane| state.lanes[lane].slots.len())
    }

    /// Has another thread scan a block, if there is one to scan and a thread to spare.
    fn spawn_scan(self: &Arc<Self>, state: &mut State) {
        let is_needed =
            !state.is_yielding && state.scan_jobs + 1 < self.scanners.len() && self.neediest(state).is_some();
        let Some(pool) = is_needed.then(|| self.pool.upgrade()).flatten() else { return };
        state.scan_jobs += 1;
        let queues = self.clone();
        pool.spawn(move || {
            let (_guard, (mut state, _)) = (CloseOnPanic(&queues), queues.scan_one(queues.lock()));
            state.scan_jobs -= 1;
            queues.spawn_scan(&mut state);
        });
    }

    /// Has the first other thread that is free do `urgent` before it scans again, while this one does `own` and then
    /// waits. The pool must have another thread.
    pub fn before_scans<U: Send, T>(
        self: &Arc<Self>,
        urgent: impl FnOnce() -> U + Send,
        own: impl FnOnce() -> T,
    ) -> (U, T) {
        let (sender, receiver) = std::sync::mpsc::sync_channel(1);
        self.lock().is_yielding = true;
        let (own, urgent) = rayon::in_place_scope(|scope| {
            scope.spawn(move |_| {
                let mut state = self.lock();
                state.is_yielding = false;
                self.spawn_scan(&mut state);
                drop(state);
                drop(sender.send(urgent()));
            });
            (own(), receiver.recv())
        });
        (urgent.expect("the scope passes on a panic of its job"), own)
    }

    fn claim(&self, state: &mut State) -> Option<Task> {
        let index = self.neediest(state)?;
        let lane = &mut state.lanes[index];
        let (block, origin) = match lane.pieces.pop_front()? {
            Piece::Plain(plain) => {
                let (start, end) = (plain.unread.start, plain.block_end(self.block_bytes));
                let (is_last, offset, length) = (end == plain.unread.end, start - plain.start, (end - start) as usize);
                let rest = (!is_last).then(|| Plain { unread: end..plain.unread.end, ..plain.clone() });
                if let Some(rest) = rest.and_then(|rest| rest.at_own_block(self.block_bytes)) {
                    lane.pieces.push_front(Piece::Plain(rest));
                }
                let (buffer, position) = (
                    state.spare_buffers.take(self.depth).unwrap_or_default(),
                    SourcePosition::in_parts(plain.number, end - plain.start, is_last),
                );
                (
                    Block { part: plain.part, offset, buffer, length, is_last, position, messages: None },
                    Origin::File(plain.file, start),
                )
            }
            Piece::Block(block) => (block, Origin::Buffer),
            Piece::Rows(block, packing) => (block, Origin::Rows(packing)),
            Piece::Last(_) => return None,
        };
        lane.slots.push_back(None);
        // A block has fewer documents than bytes, and the one that began before it is numbered when its turn comes.
        let first_sequence = lane.free_sequence.max(lane.hint.first_sequence) + 1;
        lane.free_sequence = first_sequence + block.length as u64;
        let (number, hint) = (lane.taken + lane.slots.len() - 1, Hint { first_sequence, ..lane.hint.clone() });
        let input = lane.input;
        if lane.pieces.len() <= MAX_PIECES / 2 && state.waiting_readers > 0 {
            self.has_room.notify_all();
        }
        Some(Task {
            lane: index,
            input,
            number,
            block,
            origin,
            hint,
            batch: state.spare_batches.take(self.depth).unwrap_or_default(),
        })
    }

    /// Reads and scans a block, with the lock let go meanwhile. Also returns whether there was one.
    fn scan_one<'l>(self: &'l Arc<Self>, mut state: Guard<'l>) -> (Guard<'l>, bool) {
        let Some(Task { lane, input, number, mut block, origin, mut hint, batch }) = self.claim(&mut state) else {
            return (state, false);
        };
        self.spawn_scan(&mut state);
        drop(state);
        let is_plain = matches!(origin, Origin::File(..));
        let read = match origin {
            Origin::Buffer => Ok(()),
            Origin::File(file, offset) => {
                block.buffer.resize(self.block_bytes, 0);
                read_at(&file, offset, &mut block.buffer[..block.length])
                    .map_err(|error| Error::reading(&block.part.name, error))
            }
            Origin::Rows(packing) => {
                hint.anchor = Some((block.part.format, Arc::new(Anchor::at_row())));
                block = block.with_bytes(packing());
                Ok(())
            }
        };
        let mut scanned = read.map(|()| Scanned { is_plain, ..self.scanners().scan_ahead(input, block, &hint, batch) });
        scanned.iter_mut().for_each(|scanned| (scanned.thread, scanned.batch.thread) = (own_thread(), own_thread()));
        let mut state = self.lock();
        let lane = &mut state.lanes[lane];
        lane.slots[number - lane.taken] = Some(scanned);
        if number == lane.taken && state.is_sequencer_waiting {
            self.has_block.notify_one();
        }
        (state, true)
    }

    fn scan_as_sequencer<'l>(self: &'l Arc<Self>, mut state: Guard<'l>) -> (Guard<'l>, bool) {
        if self.sequencer_scans {
            return self.scan_one(state);
        }
        self.spawn_scan(&mut state);
        (state, false)
    }

    /// The next block of the first of `lanes` that has one. Scans others until then, and waits up to `patience`.
    pub fn next(self: &Arc<Self>, lanes: &[usize], patience: Duration) -> Result<Next> {
        let (mut state, mut has_scanned, mut is_timed_out) = (self.lock(), false, patience.is_zero());
        loop {
            if let next @ (Next::Block(..) | Next::End(_)) = state.ready(lanes)? {
                return Ok(next);
            }
            if is_timed_out && has_scanned {
                return Ok(Next::Quiet);
            }
            (state, has_scanned) = self.scan_as_sequencer(state);
            match (has_scanned, is_timed_out) {
                (true, _) => {}
                (false, true) => return Ok(Next::Quiet),
                (false, false) => {
                    state.is_sequencer_waiting = true;
                    let (woken, wait) =
                        self.has_block.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner);
                    (state, is_timed_out) = (woken, wait.timed_out());
                    state.is_sequencer_waiting = false;
                }
            }
        }
    }

    /// Says which lanes are worth scanning ahead.
    pub fn want(self: &Arc<Self>, lanes: &[usize]) {
        let mut state = self.lock();
        lanes.clone_into(&mut state.wanted);
        self.spawn_scan(&mut state);
    }

    /// Scans a block ahead. Returns false if none was waiting.
    pub fn help(self: &Arc<Self>) -> bool {
        self.scan_as_sequencer(self.lock()).1
    }

    /// Says what a lane's blocks have shown of how to scan those after them.
    pub fn set_hint(&self, lane: usize, hint: &Hint) {
        self.lock().lanes[lane].hint = hint.clone();
    }

    /// Keeps a block's buffer, and any batch that was not handed on.
    pub fn recycle(&self, Scanned { block, batch, thread, .. }: Scanned) {
        if block.buffer.len() == self.block_bytes {
            self.lock().spare_buffers.put(thread, block.buffer, 4 * self.depth);
        }
        self.recycle_batches([batch].into_iter());
    }

    /// Keeps the buffers of batches that are of a block's kind of size.
    pub fn recycle_batches(&self, batches: impl Iterator<Item = Batch>) {
        let fitting = self.block_bytes / 64..=16 * self.block_bytes.max(4096);
        let spare = &mut self.lock().spare_batches;
        for batch in batches.filter(|batch| fitting.contains(&batch.records.bytes.capacity())) {
            spare.put(batch.thread, batch, 16 * self.depth);
        }
    }

    /// Whether everything that has come on a lane has been taken.
    pub fn is_drained(&self, lane: usize) -> bool {
        let lane = &self.lock().lanes[lane];
        lane.slots.is_empty() && lane.pieces.is_empty()
    }
}
