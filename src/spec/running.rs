//! How a job runs: threads, limits, checkpoints, the cluster and tables.

use super::machine::MEMORY_BUDGET_BYTES;
use super::stored;
use crate::document::units::size_text;
use crate::error::{Error, Result};
use crate::message::{Setting, message};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// Settings that change how fast a job runs or whether it stops, never which rows are right.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub threads: usize,
    pub block_bytes: usize,
    pub max_document_bytes: usize,
    pub by_shape: bool,
    pub strict: bool,
    /// State beyond this goes to disk. See [`Self::budget_bytes`].
    pub memory_bytes: Option<usize>,
    /// How long a server that goes away is waited for.
    pub patience: Duration,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)),
            block_bytes: Self::BLOCK_BYTES,
            max_document_bytes: 64 << 20,
            by_shape: true,
            strict: false,
            memory_bytes: None,
            patience: Duration::from_secs(30),
        }
    }
}

impl Tuning {
    pub const BLOCK_BYTES: usize = 256 << 10;
    /// Packed values have 28 bits for the length of a name.
    pub const LARGEST_DOCUMENT_BYTES: usize = 255 << 20;
    const LARGEST_BLOCK_BYTES: usize = 64 << 20;

    /// By default, that of the machine that runs the job.
    pub fn budget_bytes(&self) -> usize {
        self.memory_bytes.unwrap_or_else(|| *MEMORY_BUDGET_BYTES)
    }

    pub fn check(&self) -> Result<()> {
        let limits = [
            (Setting::MaxDocument, self.max_document_bytes, Self::LARGEST_DOCUMENT_BYTES),
            (Setting::BlockSize, self.block_bytes, Self::LARGEST_BLOCK_BYTES),
        ];
        limits.into_iter().find(|(_, given, most)| given > most).map_or(Ok(()), |(setting, _, most)| {
            Err(Error::invalid(setting, message!(setting, " is at most ", size_text(most))))
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StateOptions {
    #[serde(with = "stored::folder")]
    pub folder: PathBuf,
    pub every: Option<Duration>,
    /// The warehouse that keeps the checkpoints, as it may be shown. `folder` then has only the state that is spilled.
    pub warehouse: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClusterOptions {
    /// Each process's `host:port`, by rank.
    pub hosts: Vec<String>,
    pub rank: usize,
}

/// How tables are kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableOptions {
    pub memory_bytes: usize,
    #[serde(with = "stored::path")]
    pub index_folder: Option<PathBuf>,
    /// How many documents are looked up together, at most.
    pub batch: usize,
    pub caches: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { memory_bytes: (*MEMORY_BUDGET_BYTES).min(1 << 30), index_folder: None, batch: 16_384, caches: true }
    }
}
