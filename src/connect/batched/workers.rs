//! Work that goes on beside its caller, a thread for each piece, and whose results come in order.

use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::thread::{self, JoinHandle};

/// Each holds a piece and what it makes of that, so this bounds the memory.
const MAX_THREADS: usize = 8;
/// A value is written by recursion, once for each of its levels.
const STACK_BYTES: usize = 8 << 20;

pub struct Workers<T> {
    running: VecDeque<JoinHandle<Result<T>>>,
    limit: usize,
}

impl<T: Send + 'static> Workers<T> {
    pub fn new(threads: usize) -> Self {
        Self { running: VecDeque::new(), limit: threads.clamp(1, MAX_THREADS) }
    }

    pub fn is_full(&self) -> bool {
        self.running.len() >= self.limit
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether [`Self::next`] would not wait.
    pub fn has_result(&self) -> bool {
        self.running.front().is_some_and(JoinHandle::is_finished)
    }

    pub fn start(&mut self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<()> {
        let thread = thread::Builder::new().name("batch".into()).stack_size(STACK_BYTES).spawn(work);
        thread.map(|thread| self.running.push_back(thread)).map_err(|error| Error::io("cannot start a thread", &error))
    }

    /// Waits for the oldest.
    pub fn next(&mut self) -> Result<Option<T>> {
        let join = |thread: JoinHandle<_>| thread.join().unwrap_or_else(|_| Err(Error::new("a thread failed")));
        self.running.pop_front().map(join).transpose()
    }
}

/// No thread outlives its job.
impl<T> Drop for Workers<T> {
    fn drop(&mut self) {
        self.running.drain(..).for_each(|thread| drop(thread.join()));
    }
}
