//! The flags that every job has.

use crate::document::equality::Case;
use crate::document::units;
use crate::error::Result;
use crate::format::Format;
use crate::options;
use crate::spec::{OutputOptions, Select, Spec, TableOptions, Tuning};
use clap::Args;
use std::path::PathBuf;

/// The flags of a job of one step.
#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct StepFlags {
    /// Write these fields instead of whole documents, as in 'left.Id AS event, right.Profile'
    #[arg(long, value_name = "FIELDS")]
    select: Option<String>,
    #[command(flatten)]
    job: JobFlags,
}

/// How tables are kept.
#[derive(Debug, Args)]
#[command(next_help_heading = "Table")]
pub struct TableFlags {
    /// Where the index of a table larger than --memory is kept [default: docjoin in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    index_dir: Option<PathBuf>,
    /// How many documents are looked up together, at most
    #[arg(long, value_name = "N", default_value_t = TableOptions::default().batch as u32, value_parser = clap::value_parser!(u32).range(1..), hide = true)]
    lookup_batch: u32,
    /// Look every key up afresh
    #[arg(long, hide = true)]
    no_cache: bool,
}

impl TableFlags {
    pub fn options(self) -> TableOptions {
        TableOptions {
            memory_bytes: TableOptions::default().memory_bytes,
            index_folder: self.index_dir,
            batch: self.lookup_batch as usize,
            caches: !self.no_cache,
        }
    }
}

/// What a job writes, and how it runs.
#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct JobFlags {
    /// ndjson, xml, bson or csv [default: by -o's extension, else ndjson]
    #[arg(long, value_name = "FORMAT", value_parser = Format::parse)]
    to: Option<Format>,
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
    /// Keep state beyond this on disk; the rows are the same [default: no limit; for a table, 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size_bytes, help_heading = "Running")]
    memory: Option<usize>,
    /// How many threads to use [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = "Running")]
    threads: Option<u16>,
    /// How long to wait for a server that goes away in mid-run
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = units::duration_us, help_heading = "Running")]
    retry_for: i64,
    /// How much input a thread takes at a time
    #[arg(long, value_name = "SIZE", value_parser = units::size_bytes, hide = true)]
    block_size: Option<usize>,
    /// Read every document with the library parsers
    #[arg(long, hide = true)]
    no_shapes: bool,
}

/// What only the program has: where the rows and the counts go.
#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct ProgramFlags {
    /// Write the rows to a file, or to a mongodb://, kafka:// or mqtt:// URL. A finite job's file appears whole
    /// or not at all; a live job's grows
    #[arg(short, long, value_name = "FILE|URL")]
    pub output: Option<PathBuf>,
    /// Each Kafka message's key; in MongoDB, the _id to upsert each row under
    #[arg(long, value_name = "EXPR")]
    pub output_key: Option<String>,
    /// Write the counts here, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Serve a read-only dashboard at / and Prometheus metrics at /metrics, on loopback unless a host is given.
    /// Port 0 picks a free one
    #[arg(long, value_name = "[HOST:]PORT", help_heading = "Running")]
    pub serve: Option<String>,
    /// Print the plan and stop
    #[arg(long, help_heading = "Running")]
    pub explain: bool,
    #[command(flatten)]
    pub(super) state: super::state::StateFlags,
    #[command(flatten)]
    cluster: super::cluster::ClusterFlags,
}

impl StepFlags {
    /// A job with no inputs or steps yet, and its output.
    pub fn spec(self, table: TableOptions, program: Option<&ProgramFlags>) -> Result<(Spec, OutputOptions)> {
        let select = self.select.as_deref().map_or(Ok(Select::Documents), options::fields)?;
        let output = OutputOptions { select, ..self.job.output(program)? };
        Ok((self.job.spec(table, program)?, output))
    }
}

impl JobFlags {
    /// Where the rows go, and in what form.
    pub fn output(&self, program: Option<&ProgramFlags>) -> Result<OutputOptions> {
        let key = program.and_then(|program| program.output_key.as_deref()).map(options::output_key).transpose()?;
        let output = OutputOptions::new(program.and_then(|program| program.output.clone()), self.to, key)?;
        Ok(OutputOptions { csv_raw: self.csv_raw, ..output })
    }

    pub fn shapes_output(&self) -> bool {
        self.to.is_some() || self.csv_raw
    }

    /// A job with no inputs or steps yet.
    pub fn spec(self, table: TableOptions, program: Option<&ProgramFlags>) -> Result<Spec> {
        let usual = Tuning::default();
        let Self { array: arrays, rejects, duplicates, strict, .. } = self;
        Ok(Spec {
            inputs: Vec::new(),
            steps: Vec::new(),
            release_identity: program.map(|program| program.state.identity().into()),
            wording: super::wording::FLAGS,
            cluster: program.map_or(Ok(None), |program| program.cluster.options())?,
            state: program.and_then(|program| program.state.options()),
            table: TableOptions { memory_bytes: self.memory.unwrap_or(table.memory_bytes), ..table },
            case: if self.ignore_case { Case::Fold } else { Case::Exact },
            zone: None,
            arrays,
            rejects,
            duplicates,
            tuning: Tuning {
                threads: self.threads.map_or(usual.threads, usize::from),
                block_bytes: self.block_size.unwrap_or(usual.block_bytes),
                max_document_bytes: self.max_document,
                by_shape: !self.no_shapes,
                patience: std::time::Duration::from_micros(self.retry_for as u64),
                strict,
                memory_bytes: self.memory,
            },
        })
    }
}
