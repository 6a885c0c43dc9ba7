//! Temporary files that have names, and so must be removed however the process ends.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::NamedTempFile;

/// The paths of this process's drafts.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary file. It is removed when it is dropped, or by `remove_all`.
#[derive(Debug)]
pub struct Draft(pub NamedTempFile);

impl Draft {
    pub fn new(file: NamedTempFile) -> Self {
        drafts().push(file.path().into());
        Self(file)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        drafts().retain(|path| path != self.0.path());
    }
}

/// For a process that is about to end without dropping them.
#[cfg(feature = "cli")]
pub fn remove_all() {
    drafts().iter().for_each(|path| _ = std::fs::remove_file(path));
}
