//! The flags that every job has, and what the flags' modules share.

use super::cluster::ClusterFlags;
use super::wording::FLAGS;
use crate::api::JobBuilder;
use crate::api::kind::Query;
use crate::document::units;
use crate::error::Result;
use crate::spec::OutputFormat;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::PathBuf;
use std::time::Duration;

/// Takes one of the names of a table.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    table: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(table.iter().map(|entry| entry.0));
    names.try_map(|name| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or("unknown"))
}

pub fn duration(text: &str) -> Result<Duration, String> {
    units::duration_us(text).map(|duration_us| Duration::from_micros(duration_us.unsigned_abs()))
}

/// Calls a builder's method only for a flag that was given.
pub trait Optionally: Sized {
    fn with<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }

    fn when(self, is_given: bool, set: impl FnOnce(Self) -> Self) -> Self {
        if is_given { set(self) } else { self }
    }
}

impl<K> Optionally for JobBuilder<K> {}

/// How tables are kept.
#[derive(Debug, Args)]
#[command(next_help_heading = "Table")]
pub struct TableFlags {
    /// Where the index of a table larger than --memory is kept [default: docjoin in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    index_dir: Option<PathBuf>,
    /// How many documents are looked up together, at most
    #[arg(long, value_name = "N", hide = true)]
    lookup_batch: Option<usize>,
    /// Look every key up afresh
    #[arg(long, hide = true)]
    no_cache: bool,
}

impl TableFlags {
    pub fn apply<K>(self, job: JobBuilder<K>) -> JobBuilder<K> {
        job.with(self.index_dir, JobBuilder::index_dir)
            .with(self.lookup_batch, JobBuilder::lookup_batch)
            .when(self.no_cache, JobBuilder::no_cache)
    }
}

/// What a job writes, and how it runs.
#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct JobFlags {
    /// ndjson, xml, bson, csv, parquet, arrow, geojson, or table for aligned columns [default: by -o's extension, else ndjson]
    #[arg(long, value_name = "FORMAT", value_parser = OutputFormat::parse)]
    to: Option<OutputFormat>,
    /// Make this XML child an array even when it is alone (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    array: Vec<String>,
    /// Do not put ' before CSV text that a spreadsheet would run as a formula
    #[arg(long)]
    csv_raw: bool,
    /// Save each rejected or late document here, with the reason
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Save each duplicate here, with the line that it repeats
    #[arg(long, value_name = "FILE")]
    duplicates: Option<PathBuf>,
    /// Fold case in keys of every kind and in patterns
    #[arg(long, help_heading = "Running")]
    ignore_case: bool,
    /// Stop at the first rejected or late document
    #[arg(long, help_heading = "Running")]
    strict: bool,
    /// Reject documents larger than this
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = units::size_bytes, help_heading = "Running")]
    max_document: usize,
    /// Keep state beyond this on disk; the rows are the same [default: a quarter of what the machine or
    /// control group allows; for a table, 1GiB at most]
    #[arg(long, value_name = "SIZE", value_parser = units::size_bytes, help_heading = "Running")]
    memory: Option<usize>,
    /// How many threads to use [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = "Running")]
    threads: Option<u16>,
    /// How long to wait for a server that goes away in mid-run
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration, help_heading = "Running")]
    retry_for: Duration,
    /// How much input a thread takes at a time
    #[arg(long, value_name = "SIZE", value_parser = units::size_bytes, hide = true)]
    block_size: Option<usize>,
    /// Read every document with the library parsers
    #[arg(long, hide = true)]
    no_shapes: bool,
    /// Write the rows to a file, or to an https://, mongodb://, kafka:// or mqtt:// URL. A finite job's file appears
    /// whole or not at all; a live job's grows, or is a folder of Parquet or Arrow parts
    #[arg(short, long, value_name = "FILE|URL")]
    output: Option<PathBuf>,
    /// Each Kafka message's key, or what fills {key} in an MQTT topic; in MongoDB, the _id to upsert each row under
    #[arg(long, value_name = "EXPR")]
    output_key: Option<String>,
    /// Send -o's webhook this HTTP header, with the value of this environment variable (repeatable)
    #[arg(long, value_name = "NAME=VARIABLE")]
    output_header_env: Vec<String>,
    /// Write the counts here, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Serve a read-only dashboard at / and Prometheus metrics at /metrics, on loopback unless a host is given.
    /// Port 0 picks a free one. The page needs the token in the printed address, which DOCJOIN_SERVE_TOKEN can fix
    #[arg(long, value_name = "[HOST:]PORT", help_heading = "Running")]
    serve: Option<String>,
    /// Checkpoint in this folder, and resume from it when the same command is run again
    #[arg(long, value_name = "DIR", help_heading = "Running")]
    state: Option<PathBuf>,
    /// How often [default: 5s, or less often if that would take over 5% of the time]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "state", help_heading = "Running")]
    checkpoint_every: Option<Duration>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl JobFlags {
    pub fn apply<K: Query>(self, job: JobBuilder<K>) -> Result<JobBuilder<K>> {
        let job = self.output_header_env.into_iter().fold(job.worded(FLAGS), JobBuilder::output_headers);
        let job = (self.array.into_iter().fold(job, JobBuilder::array))
            .with(self.output, JobBuilder::output)
            .with(self.output_key.as_deref(), JobBuilder::output_key)
            .with(self.to, JobBuilder::written_as)
            .when(self.csv_raw, JobBuilder::csv_raw)
            .with(self.rejects, JobBuilder::rejects)
            .with(self.duplicates, JobBuilder::duplicates)
            .with(self.stats, JobBuilder::stats)
            .when(self.ignore_case, JobBuilder::ignore_case)
            .when(self.strict, JobBuilder::strict)
            .max_document(self.max_document)
            .with(self.memory, JobBuilder::memory)
            .with(self.threads.map(usize::from), JobBuilder::threads)
            .retry_for(self.retry_for)
            .with(self.block_size, JobBuilder::block_size)
            .when(self.no_shapes, JobBuilder::no_shapes)
            .with(self.serve, JobBuilder::serve)
            .with(self.state, JobBuilder::state)
            .with(self.checkpoint_every, JobBuilder::checkpoint_every);
        let job = job.with(self.cluster.cluster.as_ref(), |job, file| job.built_from("hosts file", file));
        Ok(job.with(self.cluster.read()?, |job, (hosts, rank)| job.cluster(hosts, rank)))
    }
}
