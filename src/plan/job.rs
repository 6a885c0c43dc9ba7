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

#[derive(Debug, Clone, Default)]
pub struct OutputOptions {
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
}

#[derive(Debug)]
pub struct Job {
    pub inputs: Vec<JobInput>,
    /// Absent for a filter.
    pub join: Option<JoinOptions>,
    pub case: Case,
    pub output: OutputOptions,
    pub tuning: Tuning,
}
