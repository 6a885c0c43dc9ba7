//! `--state`, and what makes a command the same job as the one that wrote it.

use crate::connect::url;
use crate::document::units;
use crate::spec::StateOptions;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use std::path::PathBuf;
use std::time::Duration;

/// Arguments that may differ from one run of a job to the next. A script counts by its text instead.
const FREE: &[&str] = &[
    "warehouse",
    "tracks",
    "schedule",
    "partition_tracks",
    "inherit",
    "state",
    "checkpoint_every",
    "threads",
    "memory",
    "serve",
    "stats",
    "strict",
    "retry_for",
    "index_dir",
    "block_size",
    "no_shapes",
    "lookup_batch",
    "no_cache",
    "max_document",
    "script",
    "sql",
    "cluster",
    "rank",
];
/// Each process of a cluster may give these its own value.
const OWN: &[&str] = &["output", "rejects", "duplicates"];

#[derive(Debug, Args)]
#[command(next_help_heading = "Running")]
pub struct StateFlags {
    /// Checkpoint in this folder, and resume from it when the same command is run again
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// How often [default: 5s, or less often if that would take over 5% of the time]
    #[arg(long, value_name = "DURATION", value_parser = units::duration_us, requires = "state")]
    checkpoint_every: Option<i64>,
    #[arg(skip)]
    identity: String,
}

impl StateFlags {
    pub fn options(&self) -> Option<StateOptions> {
        let every = self.checkpoint_every.map(|every_us| Duration::from_micros(every_us as u64));
        self.state.clone().map(|folder| StateOptions { folder, every, warehouse: None })
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Notes the command and its arguments as they were typed, in the order of their names, and with no secrets.
    pub fn identify(&mut self, command: &str, matches: &ArgMatches) {
        let is_group = |id: &str| matches.try_get_many::<clap::Id>(id).is_ok();
        let counts = |id: &&str| {
            matches.value_source(id) == Some(ValueSource::CommandLine) && !FREE.contains(id) && !is_group(id)
        };
        let line = |id: &str| {
            let values = matches.get_raw(id).filter(|_| !(matches.contains_id("cluster") && OWN.contains(&id)));
            let values = values.into_iter().flatten().map(|value| url::without_secrets(&value.to_string_lossy()));
            format!("{id}={}\n", values.collect::<Vec<_>>().join("\0"))
        };
        let mut lines: Vec<String> = matches.ids().map(clap::Id::as_str).filter(counts).map(line).collect();
        lines.sort();
        self.identity = format!("{command}\n{}", lines.concat());
    }
}
