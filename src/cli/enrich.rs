//! `docjoin enrich`

use super::shared::{ProgramFlags, TableFlags};
use super::{Outcome, execute, join};
use crate::connect::Input;
use crate::error::Result;
use crate::spec::Spec;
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
    pub(super) program: ProgramFlags,
}

/// All that the library takes too.
#[derive(Debug, Parser)]
#[command(name = "enrich", no_binary_name = true, about = None, long_about = None)]
#[group(id = "table flags")]
pub struct Flags {
    #[command(flatten)]
    join: join::Flags,
    #[command(flatten)]
    table: TableFlags,
}

impl Flags {
    pub fn job(self, stream: Input, table: Input, output: Option<&ProgramFlags>) -> Result<Spec> {
        self.join.job_with(stream, table, Some(self.table.options()), output)
    }
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        execute::job(
            self.flags.job(Input::path(self.stream), Input::path(self.table), Some(&self.program))?,
            &self.program,
        )
    }
}
