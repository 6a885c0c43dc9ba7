//! A request to stop a run, and the time that the run has to do so in order.

use crate::error::{Error, Result};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long a run may go on with the epoch at hand. After that it ends at its last checkpoint.
const GRACE: Duration = Duration::from_secs(1);

/// Its clones are the same request.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<OnceLock<Instant>>);

impl Stop {
    pub fn ask(&self) {
        self.0.get_or_init(Instant::now);
    }

    pub fn is_asked(&self) -> bool {
        self.0.get().is_some()
    }

    /// Fails once a stop has been asked for. A wait for more input, or for a server, calls this.
    pub fn check(&self) -> Result<()> {
        if self.is_asked() { Err(Error::interrupted()) } else { Ok(()) }
    }

    #[inline]
    pub fn is_overdue(&self) -> bool {
        self.0.get().is_some_and(|asked| asked.elapsed() >= GRACE)
    }

    /// Fails once the time to stop in order has run out. Work that a last checkpoint needs calls this.
    #[inline]
    pub fn check_overdue(&self) -> Result<()> {
        if self.is_overdue() { Err(Error::interrupted()) } else { Ok(()) }
    }
}
