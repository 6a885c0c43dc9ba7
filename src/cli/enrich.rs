//! `docjoin enrich`

use super::shared::ProgramFlags;
use super::{Outcome, execute, join};
use crate::connect::Input;
use crate::document::units;
use crate::error::{Result, bail};
use crate::plan::{Job, TableOptions};
use clap::{Args, Parser};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  docjoin enrich orders.ndjson customers.bson.gz --on customer=_id
  docjoin enrich - mongodb://localhost/shop.products --on sku --select 'left.sku, right.name'
  docjoin enrich positions.ndjson districts.geojson --left-place . --right-place geometry --inside

The stream is `left`, and the table `right`. The default --type is left. Options of the message
filter reach the table only as --right-X, and time options only under a time condition.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A file, folder, quoted glob, pipe or collection; - is standard input
    stream: PathBuf,
    /// A file in any format, or mongodb://host/database.collection
    table: PathBuf,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    program: ProgramFlags,
}

/// All that the library takes too.
#[derive(Debug, Parser)]
#[command(name = "enrich", no_binary_name = true, about = None, long_about = None)]
#[group(id = "table flags")]
pub struct Flags {
    #[command(flatten)]
    join: join::Flags,
    /// A file that needs more than this is indexed on disk; it also bounds the cache
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = units::size_bytes, help_heading = "Table")]
    memory: usize,
    /// Where such indexes are kept [default: docjoin in the user's cache folder]
    #[arg(long, value_name = "DIR", help_heading = "Table")]
    index_dir: Option<PathBuf>,
    /// How many documents are looked up together, at most
    #[arg(long, value_name = "N", default_value_t = TableOptions::default().batch as u32, value_parser = clap::value_parser!(u32).range(1..), hide = true)]
    lookup_batch: u32,
    /// Look every key up afresh
    #[arg(long, hide = true)]
    no_cache: bool,
}

impl Flags {
    pub fn job(self, stream: Input, table: Input, output: Option<&ProgramFlags>) -> Result<Job> {
        if stream.is_stdin() && table.is_stdin() {
            bail!(
                "the stream and the table cannot both be standard input; for one mixed stream, use `docjoin join - -`"
            );
        }
        let options = TableOptions {
            memory_bytes: self.memory,
            index_folder: self.index_dir,
            batch: self.lookup_batch as usize,
            caches: !self.no_cache,
        };
        let mut job = self.join.job_with(stream, table, Some(options), output)?;
        let [stream, table] = &mut job.inputs[..] else { return Ok(job) };
        if stream.options.latest_by.is_some() {
            bail!(
                "--latest-by on the stream would hold its rows back and reorder them; use `docjoin join`, or --right-latest-by for the table"
            );
        }
        if table.options.follow {
            bail!(
                "a table is kept fresh without --right-follow: a replaced file is loaded anew, and a collection is watched"
            );
        }
        // With no time to last through, a later document simply replaces the one before.
        if let Some(key) = table.options.latest_by.take_if(|_| !job.join.as_ref().is_some_and(|join| join.uses_time()))
        {
            if !table.options.dedup_keys.is_empty()
                || table.options.dedup_radius_m.is_some()
                || table.options.dedup_window_us.is_some()
            {
                bail!("--right-latest-by already keeps one document a key; leave out the table's dedup options");
            }
            (table.options.dedup_keys, table.options.prefer_last) = (vec![key], Some(true));
        }
        Ok(job)
    }
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        execute::job(
            &self.flags.job(Input::path(self.stream), Input::path(self.table), Some(&self.program))?,
            &self.program,
        )
    }
}
