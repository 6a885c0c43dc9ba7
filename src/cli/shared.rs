//! The flags that every job has.

use crate::connect::url;
use crate::document::equality::Case;
use crate::document::units;
use crate::error::{Result, bail};
use crate::format::Format;
use crate::plan::{Job, JobInput, JoinOptions, OutputOptions, Tuning};
use clap::Args;
use std::path::PathBuf;

/// Packed values have 28 bits for the length of a name.
pub(super) const LARGEST_DOCUMENT_BYTES: usize = 255 << 20;

/// What a job writes, and how it runs.
#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct JobFlags {
    /// Write these fields instead of whole documents, as in 'left.Id AS event, right.Profile'
    #[arg(long, value_name = "FIELDS")]
    select: Option<String>,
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
    /// How many threads to use [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = "Running")]
    threads: Option<u16>,
    /// How long to wait for a server that goes away in mid-run
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = units::duration_us, help_heading = "Running")]
    retry_for: i64,
    /// How much input a thread takes at a time
    #[arg(long, value_name = "SIZE", default_value = "256KiB", value_parser = units::size_bytes, hide = true)]
    block_size: usize,
    /// Read every document with the library parsers
    #[arg(long, hide = true)]
    no_shapes: bool,
}

/// What only the program has: where the rows and the counts go.
#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct ProgramFlags {
    /// Write the rows to a file or to mongodb://host/database.collection. A finite job's file appears whole
    /// or not at all; a live job's grows
    #[arg(short, long, value_name = "FILE|URL")]
    pub output: Option<PathBuf>,
    /// In MongoDB, upsert each row under this _id instead of inserting it
    #[arg(long, value_name = "EXPR")]
    pub output_key: Option<String>,
    /// Write the counts here, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Print the plan and stop
    #[arg(long, help_heading = "Running")]
    pub explain: bool,
}

impl JobFlags {
    /// Where the rows go may give their format.
    pub fn job(self, inputs: Vec<JobInput>, join: Option<JoinOptions>, output: Option<&ProgramFlags>) -> Result<Job> {
        let name = output
            .and_then(|output| output.output.as_ref())
            .map(|path| path.to_string_lossy().to_ascii_lowercase())
            .unwrap_or_default();
        let (key, is_collection) = (output.and_then(|output| output.output_key.clone()), url::is_mongodb(&name));
        if key.is_some() && !is_collection {
            bail!("--output-key is the _id to upsert under, so it needs -o mongodb://host/database.collection");
        }
        if is_collection && self.to.is_some_and(|format| format != Format::Bson) {
            bail!("a collection holds BSON; leave out --to");
        }
        let name = if is_collection { ".bson".into() } else { name };
        if let Some(extension) =
            [".gz", ".zst", ".parquet", ".xlsx"].into_iter().find(|extension| name.ends_with(extension))
        {
            bail!("docjoin does not write {extension} files; write ndjson, xml, bson or csv, and pipe it on");
        }
        if let Some((scheme, _)) = name.split_once("://") {
            bail!("docjoin cannot write to {scheme}:// addresses; give -o a file, or pipe the rows on");
        }
        if self.max_document > LARGEST_DOCUMENT_BYTES || self.block_size > 64 << 20 {
            bail!("--max-document is at most {}, and --block-size 64 MiB", units::size_text(LARGEST_DOCUMENT_BYTES));
        }
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        let Self { select, csv_raw, array: arrays, rejects, duplicates, strict, .. } = self;
        let (format, delimiter) =
            (self.to.or(Format::of_file(&name)).unwrap_or_default(), if name.ends_with(".tsv") { b'\t' } else { b',' });
        Ok(Job {
            inputs,
            join,
            table: None,
            case: if self.ignore_case { Case::Fold } else { Case::Exact },
            output: OutputOptions { key, select, format, delimiter, csv_raw, arrays, rejects, duplicates },
            tuning: Tuning {
                threads: self.threads.map_or(cores, usize::from),
                block_bytes: self.block_size,
                max_document_bytes: self.max_document,
                by_shape: !self.no_shapes,
                patience: std::time::Duration::from_micros(self.retry_for as u64),
                strict,
            },
        })
    }
}
