//! What was asked, as plain settings.

use super::InputOptions;
use crate::connect::Input;
use crate::document::equality::Case;
use crate::format::Format;
use crate::join::{Choice, JoinType};

#[derive(Debug)]
pub struct JobInput {
    /// `left`, `right` or `input`.
    pub role: &'static str,
    pub input: Input,
    pub options: InputOptions,
}

impl JobInput {
    /// How to type an option for this input alone.
    pub fn flag(&self, name: &str) -> String {
        if self.role == "input" { format!("--{name}") } else { format!("--{}-{name}", self.role) }
    }
}

#[derive(Debug, Clone, Default)]
pub struct JoinOptions {
    pub on: Vec<String>,
    pub pattern: Option<String>,
    pub within_us: Option<i64>,
    pub between_us: Option<[i64; 2]>,
    /// A distance, or a side's path.
    pub near: Option<String>,
    pub inside: bool,
    pub condition: Option<String>,
    pub choice: Option<Choice>,
    pub join_type: JoinType,
    pub once: Option<String>,
    pub once_for_us: Option<i64>,
    pub names: Option<[String; 2]>,
}

impl JoinOptions {
    pub fn uses_time(&self) -> bool {
        self.within_us.is_some()
            || self.between_us.is_some()
            || self.once_for_us.is_some()
            || matches!(self.choice, Some(Choice::AsOf | Choice::NearestTime))
    }
}

/// How `enrich` keeps its table.
#[derive(Debug, Clone)]
pub struct TableOptions {
    pub memory_bytes: usize,
    pub index_folder: Option<std::path::PathBuf>,
    /// How many documents are looked up together, at most.
    pub batch: usize,
    pub caches: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { memory_bytes: 1 << 30, index_folder: None, batch: 8192, caches: true }
    }
}

#[derive(Debug, Clone, Default)]
pub struct OutputOptions {
    /// The `_id` that each row is upserted under.
    pub key: Option<String>,
    pub select: Option<String>,
    pub format: Format,
    pub delimiter: u8,
    pub csv_raw: bool,
    pub arrays: Vec<String>,
    pub rejects: Option<std::path::PathBuf>,
    pub duplicates: Option<std::path::PathBuf>,
}

/// Settings that change how fast a job runs or whether it stops, never which rows are right.
#[derive(Debug, Clone)]
pub struct Tuning {
    pub threads: usize,
    pub block_bytes: usize,
    pub max_document_bytes: usize,
    pub by_shape: bool,
    pub strict: bool,
    /// How long a server that goes away is waited for.
    pub patience: std::time::Duration,
}

#[derive(Debug)]
pub struct Job {
    pub inputs: Vec<JobInput>,
    /// Absent for a filter.
    pub join: Option<JoinOptions>,
    /// Present if the right input is a table.
    pub table: Option<TableOptions>,
    pub case: Case,
    pub output: OutputOptions,
    pub tuning: Tuning,
}
