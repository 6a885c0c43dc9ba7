//! Runs a job on a thread of its own, and hands its rows to the caller's thread through a bounded queue.

use super::execute::Execution;
use super::handle::Handle;
use crate::connect::Output;
use crate::error::{Error, Result};
use crate::observe::Stats;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// How many buffers of rows may wait for the caller. The job waits when the queue is full.
const QUEUED_BUFFERS: usize = 8;
/// Planning walks expressions by recursion, and the program does that on a stack of this size.
const STACK_BYTES: usize = 8 << 20;

pub(super) enum Delivery {
    Bytes(Vec<u8>),
    Settle(Receipt),
}

/// To be confirmed once the caller is done with all that came before, since a checkpoint will count on that.
pub(super) struct Receipt {
    answer: SyncSender<()>,
    /// Whether the output has been told that no rows follow.
    pub is_last: bool,
}

impl Receipt {
    pub fn confirm(self) {
        let _ = self.answer.send(());
    }
}

/// The job's end of the queue.
struct Queue {
    deliveries: SyncSender<Delivery>,
    has_ended: bool,
}

impl Write for Queue {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.deliveries
            .send(Delivery::Bytes(bytes.into()))
            .map(|()| bytes.len())
            .or(Err(io::ErrorKind::BrokenPipe.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Queue {
    fn settle(&mut self) -> io::Result<()> {
        let (answer, answered) = mpsc::sync_channel(1);
        let receipt = Receipt { answer, is_last: self.has_ended };
        let settled = self.deliveries.send(Delivery::Settle(receipt)).ok().and_then(|()| answered.recv().ok());
        settled.ok_or(io::ErrorKind::BrokenPipe.into())
    }

    fn end(&mut self) -> io::Result<()> {
        self.has_ended = true;
        Ok(())
    }
}

/// A job that is running. Dropping it stops the job, and waits for that.
pub(super) struct Background {
    pub handle: Handle,
    /// Both are `None` once the job has been waited for.
    deliveries: Option<Receiver<Delivery>>,
    thread: Option<JoinHandle<Result<Stats>>>,
}

impl Background {
    pub fn start(execution: Execution) -> Result<Self> {
        let ((queue, deliveries), handle) = (mpsc::sync_channel(QUEUED_BUFFERS), execution.reporter.handle.clone());
        let thread = thread::Builder::new().name("job".into()).stack_size(STACK_BYTES);
        let thread = thread.spawn(move || execution.run(Box::new(Queue { deliveries: queue, has_ended: false })));
        let thread = thread.map_err(|error| Error::io("cannot start a thread", &error))?;
        Ok(Self { handle, deliveries: Some(deliveries), thread: Some(thread) })
    }

    /// Waits for more rows. The caller must be done with the earlier ones. `None` once the job has no more.
    pub fn next_bytes(&mut self) -> Option<Vec<u8>> {
        loop {
            match self.deliveries.as_ref()?.recv().ok()? {
                Delivery::Bytes(bytes) => return Some(bytes),
                Delivery::Settle(receipt) => receipt.confirm(),
            }
        }
    }

    /// `None` once the job has no more.
    pub fn receive(&mut self, timeout: Duration) -> Poll<Option<Delivery>> {
        match self.deliveries.as_ref().map(|deliveries| deliveries.recv_timeout(timeout)) {
            Some(Err(RecvTimeoutError::Timeout)) => Poll::Pending,
            received => Poll::Ready(received.and_then(Result::ok)),
        }
    }

    /// Waits for the job's end, and gives its outcome the first time. A panic of the caller's listener goes on here.
    pub fn finish(&mut self) -> Result<Stats> {
        self.deliveries = None;
        let joined = self.thread.take().map_or_else(|| Ok(Ok(self.handle.stats())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Stops the job, and waits for that.
    pub fn abandon(&mut self) {
        self.deliveries = None;
        if let Some(thread) = self.thread.take() {
            self.handle.stop();
            // The caller has left, and wants no outcome.
            let _ = thread.join();
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.abandon();
    }
}
