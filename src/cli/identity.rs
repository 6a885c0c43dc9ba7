//! The text by which state of format 1 knows the command that wrote it.

use crate::connect::url;
use clap::ArgMatches;
use clap::parser::ValueSource;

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

/// The command and its arguments as they were typed, in the order of their names, and with no secrets.
pub fn release_identity(command: &str, matches: &ArgMatches) -> String {
    let is_cluster = matches.ids().any(|id| id == "cluster");
    let is_group = |id: &str| matches.try_get_many::<clap::Id>(id).is_ok();
    let counts =
        |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine) && !FREE.contains(id) && !is_group(id);
    let line = |id: &str| {
        let values = matches.get_raw(id).filter(|_| !(is_cluster && OWN.contains(&id)));
        let values = values.into_iter().flatten().map(|value| url::without_secrets(&value.to_string_lossy()));
        format!("{id}={}\n", values.collect::<Vec<_>>().join("\0"))
    };
    let mut lines: Vec<String> = matches.ids().map(clap::Id::as_str).filter(counts).map(line).collect();
    lines.sort();
    format!("{command}\n{}", lines.concat())
}
