//! Lets a read that waits notice that its run is over, so that the thread which makes it can be joined.

use crate::error::{Error, Result};
use crate::stop::Stop;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a read waits before it asks whether it is still wanted.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Tells a reader whether anyone still wants its bytes. The default always does.
#[derive(Clone, Default)]
pub struct Cancellation(Option<Arc<dyn Fn() -> Result<()> + Send + Sync>>);

impl Cancellation {
    /// `check` fails once the bytes are not wanted.
    pub fn new(check: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(check)))
    }

    pub fn check(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |check| check())
    }

    /// Fails as soon as it is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = duration.checked_sub(started.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(CHECK_INTERVAL));
        }
        self.check()
    }

    /// Gives up on `work` once the run does.
    #[cfg(any(feature = "http", feature = "mqtt"))]
    pub async fn unless_cancelled<T, E: From<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let cancelled = async {
            loop {
                tokio::time::sleep(CHECK_INTERVAL).await;
                self.check()?;
            }
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            outcome = cancelled => outcome,
        }
    }

    /// A reader that fails once it is cancelled. It notices that before each read of `inner`, and repeats those that
    /// are [`ErrorKind::Interrupted`], so `inner` should give that error when it has waited for [`CHECK_INTERVAL`].
    pub fn guard<R: Read>(&self, inner: R) -> impl Read + use<R> {
        Guarded(inner, self.clone())
    }
}

impl std::fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Cancellation")
    }
}

struct Guarded<R>(R, Cancellation);

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.1.check().map_err(io::Error::other)?;
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }
}

/// A thread that reads inputs. Dropping it waits for the thread, so its reads must have been cancelled by then.
pub struct ReadingThread {
    thread: Option<JoinHandle<()>>,
    may_block: bool,
    stop: Option<Stop>,
}

impl ReadingThread {
    /// If `may_block`, a read cannot be cancelled. The thread is then waited for only a moment, and otherwise ends by
    /// itself when that read returns.
    pub fn spawn(may_block: bool, read: impl FnOnce() + Send + 'static) -> Result<Self> {
        let thread = std::thread::Builder::new().name("read".into()).spawn(read);
        Ok(Self {
            thread: Some(thread.map_err(|error| Error::io("cannot start a thread", &error))?),
            may_block,
            stop: None,
        })
    }

    /// For a server's client whose calls cannot be cancelled: it is waited for only until this is overdue.
    pub fn leave_at(&mut self, stop: &Stop) {
        self.stop = Some(stop.clone());
    }
}

impl Drop for ReadingThread {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        let started = Instant::now();
        while (self.may_block || self.stop.is_some()) && !thread.is_finished() {
            if self.stop.as_ref().is_none_or(Stop::is_overdue) && started.elapsed() > 5 * CHECK_INTERVAL {
                return;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        // A panic has been reported as the input's failure.
        let _ = thread.join();
    }
}
