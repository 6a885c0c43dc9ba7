//! An input that a program pushes documents into.

use super::cancel::CHECK_INTERVAL;
use crate::error::{Error, ErrorKind, Result, bail};
use serde::Serialize;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// A send waits while this much has not been read.
const CAPACITY_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    /// The senders or the reader have gone.
    is_closed: bool,
}

#[derive(Default)]
struct Channel {
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// One of a channel's two ends. Dropping it closes the channel.
struct End(Arc<Channel>);

impl End {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.queue().is_closed = true;
        self.0.changed.notify_all();
    }
}

/// Pushes documents into a job. It comes from [`Input::channel`](crate::Input::channel).
///
/// The input ends when the last clone is dropped. About a mebibyte can wait to be read, and beyond that a send waits
/// for the job. So send from another thread than the one that takes the rows, unless there is less than that.
#[derive(Clone)]
pub struct Sender(Arc<End>);

/// The reader's reads are [`io::ErrorKind::Interrupted`] when nothing has come for a moment.
pub fn channel() -> (Sender, impl Read + Send) {
    let channel = Arc::<Channel>::default();
    (Sender(Arc::new(End(channel.clone()))), Receiver { end: End(channel), taken: Cursor::default() })
}

impl Sender {
    /// Sends one document, as a line of JSON. Fails with [`ErrorKind::Input`] if it cannot be JSON, and with
    /// [`ErrorKind::Interrupted`] once the job reads no more.
    pub fn send(&self, document: &(impl Serialize + ?Sized)) -> Result<()> {
        let refuse = |error| Error::of(ErrorKind::Input, format!("the document cannot be sent as JSON: {error}"));
        let mut line = serde_json::to_vec(document).map_err(refuse)?;
        line.push(b'\n');
        self.send_bytes(line)
    }

    /// Sends the input's next bytes, in any format and cut anywhere. The bytes of two calls never mix. Fails with
    /// [`ErrorKind::Interrupted`] once the job reads no more.
    pub fn send_bytes(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        let End(channel) = &*self.0;
        let is_full = |queue: &mut Queue| queue.bytes.len() >= CAPACITY_BYTES && !queue.is_closed;
        let mut queue = channel.changed.wait_while(self.0.queue(), is_full).unwrap_or_else(PoisonError::into_inner);
        if queue.is_closed {
            bail!(Interrupted: "the job reads no more from this input");
        }
        if queue.bytes.is_empty() {
            channel.changed.notify_all();
        }
        queue.bytes.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    /// Whether a send would wait.
    #[cfg(feature = "python")]
    pub(crate) fn is_full(&self) -> bool {
        self.0.queue().bytes.len() >= CAPACITY_BYTES
    }
}

impl std::fmt::Debug for Sender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

struct Receiver {
    end: End,
    /// Bytes that have left the queue.
    taken: Cursor<Vec<u8>>,
}

impl Read for Receiver {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken.position() == self.taken.get_ref().len() as u64 {
            let (changed, is_quiet) =
                (&self.end.0.changed, |queue: &mut Queue| queue.bytes.is_empty() && !queue.is_closed);
            let waited = changed.wait_timeout_while(self.end.queue(), CHECK_INTERVAL, is_quiet);
            let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            self.taken = Cursor::new(std::mem::take(&mut queue.bytes));
            changed.notify_all();
        }
        self.taken.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_is_bounded_and_keeps_each_send_whole() {
        const PIECE_BYTES: usize = 100_000;
        let (sender, mut reader) = channel();
        let mut all = Vec::new();
        std::thread::scope(|scope| {
            for (byte, sender) in [(1, sender.clone()), (2, sender)] {
                scope.spawn(move || {
                    for _ in 0..100 {
                        sender.send_bytes([byte; PIECE_BYTES]).unwrap();
                        assert!(sender.0.queue().bytes.len() < CAPACITY_BYTES + PIECE_BYTES);
                    }
                });
            }
            reader.read_to_end(&mut all).unwrap();
        });
        assert_eq!(all.len(), 200 * PIECE_BYTES);
        assert!(all.chunks(PIECE_BYTES).all(|piece| piece.iter().all(|byte| *byte == piece[0])));
    }

    #[test]
    fn a_send_that_waits_fails_when_the_reader_goes() {
        let (sender, reader) = channel();
        sender.send_bytes(vec![0; CAPACITY_BYTES]).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || drop(reader));
            assert_eq!(sender.send(&1).unwrap_err().kind(), &ErrorKind::Interrupted);
        });
    }
}
