//! Where state goes beyond its budget of memory. It is scratch space: its files have no names, and end with the process.

use crate::error::{Error, ErrorKind, Result};
use crate::failure::Failure;
use crate::message::{Setting, message};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

/// An operation that fails here gives nothing, and sets the run's [`Failure`].
#[derive(Clone)]
pub struct Disk {
    shared: Arc<Shared>,
    budget_bytes: usize,
}

struct Shared {
    folder: PathBuf,
    cache_bytes: usize,
    /// One transaction that never commits, since nothing has to outlast a crash.
    tables: OnceLock<Option<(redb::WriteTransaction, redb::Database)>>,
    names: AtomicU64,
    is_used: AtomicBool,
    failure: Failure,
}

impl std::fmt::Debug for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.shared.folder.fmt(f)
    }
}

impl Disk {
    pub fn new(folder: PathBuf, budget_bytes: usize) -> Self {
        let (tables, names, is_used, failure) = Default::default();
        Self {
            shared: Arc::new(Shared { folder, cache_bytes: budget_bytes / 4, tables, names, is_used, failure }),
            budget_bytes,
        }
    }

    /// For a job with no folder of its own. `/tmp` is often in memory itself, and `/var/tmp` is meant for large files.
    pub fn usual_folder() -> PathBuf {
        let is_usable =
            |folder: &PathBuf| std::env::var_os("TMPDIR").is_none() && tempfile::tempfile_in(folder).is_ok();
        Some(PathBuf::from("/var/tmp")).filter(is_usable).unwrap_or_else(std::env::temp_dir)
    }

    /// The same space, for one of `parts` that share the budget.
    pub fn share(&self, parts: usize) -> Self {
        Self { budget_bytes: self.budget_bytes / parts.max(1), ..self.clone() }
    }

    pub fn budget_bytes(&self) -> usize {
        self.budget_bytes
    }

    /// Whether one structure that is being rebuilt has had its share.
    pub fn is_tight(&self, bytes: usize) -> bool {
        bytes > (self.budget_bytes / 2).max(4096)
    }

    /// The folder, once any state has gone there.
    pub fn used_folder(&self) -> Option<&Path> {
        self.shared.is_used.load(Ordering::Relaxed).then_some(&self.shared.folder)
    }

    pub fn failure(&self) -> &Failure {
        &self.shared.failure
    }

    pub fn check(&self) -> Result<()> {
        self.failure().check()
    }

    pub(super) fn attempt<T>(&self, outcome: Result<T, impl std::fmt::Display>) -> Option<T> {
        let explain = |error| {
            message!("cannot keep state beyond ", Setting::Memory, " in ", self.shared.folder.display(), ": {error}")
        };
        outcome.map_err(|error| self.shared.failure.set(Error::of(ErrorKind::State, explain(error)))).ok()
    }

    pub(super) fn file(&self) -> Option<File> {
        self.attempt(self.new_file())
    }

    fn new_file(&self) -> std::io::Result<File> {
        self.shared.is_used.store(true, Ordering::Relaxed);
        tempfile::tempfile_in(&self.shared.folder)
    }

    pub(super) fn new_name(&self) -> String {
        self.shared.names.fetch_add(1, Ordering::Relaxed).to_string()
    }

    pub(super) fn tables(&self) -> Option<&redb::WriteTransaction> {
        let open = || -> Result<_, redb::Error> {
            let file = redb::backends::FileBackend::new(self.new_file()?);
            let cache_bytes = self.shared.cache_bytes.max(256 << 10);
            let database = redb::Builder::new().set_cache_size(cache_bytes).create_with_backend(file)?;
            Ok((database.begin_write()?, database))
        };
        let tables = self.shared.tables.get_or_init(|| self.attempt(open()));
        tables.as_ref().filter(|_| self.check().is_ok()).map(|tables| &tables.0)
    }
}

/// Watches a structure that cannot move all of itself to disk, so that what stays does not make it spill at every step.
#[derive(Debug, Clone, Copy, Default)]
pub struct Growth {
    start_bytes: usize,
}

impl Growth {
    pub fn since(start_bytes: usize) -> Self {
        Self { start_bytes }
    }

    pub fn is_tight(self, disk: &Disk, bytes: usize) -> bool {
        disk.is_tight(bytes.saturating_sub(self.start_bytes))
    }
}

/// What moves to disk. Records go first, since a lookup in an index on disk costs more than reading what it finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spill {
    Records,
    Everything,
}
