//! Where checkpoints go: the `--state` folder, or a store that commits them together with the rows.

use crate::error::Result;
use crate::state::{Disk, Tape};
use std::fs::File;
use std::time::Duration;

/// Makes a checkpoint last, after the output files that it counts on.
pub type Commit = Box<dyn FnOnce(&[File]) -> Result<()> + Send>;

/// A store that keeps the job's checkpoints.
pub trait Depot: Send + Sync {
    /// How often it wants one.
    fn interval(&self) -> Duration;

    /// Whether the run should stop. The store's owner tells why.
    fn has_failed(&self) -> bool;

    fn has_checkpoint(&self) -> bool;

    /// Plays the latest checkpoint to `keep`.
    fn load(&self, disk: Option<Disk>, keep: &mut dyn FnMut(&mut Tape) -> Result<()>) -> Result<()>;

    /// Takes what `keep` puts on the tape. The commit before must have ended.
    fn save(&self, keep: &mut dyn FnMut(&mut Tape) -> Result<()>) -> Result<Commit>;
}
