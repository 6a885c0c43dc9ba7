//! Where checkpoints go: the `--state` folder, or a store that commits them together with the rows.

use super::vault::Vault;
use crate::error::Result;
use crate::state::{Disk, Tape};
use std::fs::File;
use std::time::Duration;

/// Makes a checkpoint last, after the output files that it counts on.
pub type Commit = Box<dyn FnOnce(&[File]) -> Result<()> + Send>;

/// A store that keeps the job's checkpoints.
pub trait Depot: Sync {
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

pub enum Home<'r> {
    Folder(Vault),
    Store(&'r dyn Depot),
}

impl Home<'_> {
    pub fn depot(&self) -> Option<&dyn Depot> {
        if let Self::Store(depot) = self { Some(*depot) } else { None }
    }

    pub fn has_checkpoint(&self) -> bool {
        match self {
            Self::Folder(vault) => vault.has_checkpoint(),
            Self::Store(depot) => depot.has_checkpoint(),
        }
    }

    pub fn load(&self, disk: Option<Disk>, mut keep: impl FnMut(&mut Tape) -> Result<()>) -> Result<()> {
        match self {
            Self::Folder(vault) => vault.load(disk, keep),
            Self::Store(depot) => depot.load(disk, &mut keep),
        }
    }

    pub fn save(&mut self, mut keep: impl FnMut(&mut Tape) -> Result<()>) -> Result<Commit> {
        match self {
            Self::Folder(vault) => {
                vault.save(keep).map(|draft| Box::new(|files: &[File]| draft.commit(files)) as Commit)
            }
            Self::Store(depot) => depot.save(&mut keep),
        }
    }
}
