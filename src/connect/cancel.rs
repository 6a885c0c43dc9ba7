//! Lets a read that waits notice that its run is over, so that the thread which makes it can be joined.

use crate::error::Result;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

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
