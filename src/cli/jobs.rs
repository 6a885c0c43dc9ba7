//! `docjoin join`, `enrich`, `filter` and `run`: the inputs that each takes beside its flags.

use super::Outcome;
use super::execute::{self, Explanation};
use crate::api::{Input, JobBuilder};
use crate::error::Result;
use crate::flags::{EnrichFlags, FilterFlags, JoinFlags, ScriptFlags};
use clap::{Args, Subcommand};
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum JobCommand {
    /// Join two streams
    Join(Box<Explainable<Join>>),
    /// Join a stream with master data in a file or a database
    Enrich(Box<Explainable<Enrich>>),
    /// Drop invalid, late and duplicate documents; with no options, convert between formats
    Filter(Box<Explainable<Filter>>),
    /// Run a streaming SQL script: chains of joins, windows and aggregates
    Run(Box<Explainable<Run>>),
}

#[derive(Args)]
pub struct Explainable<Flags: Args> {
    #[command(flatten)]
    job: Flags,
    /// Print the plan and stop; with =sql, print the job as a script for `docjoin run`
    #[arg(long, value_name = "AS", num_args = 0..=1, require_equals = true, default_missing_value = "plan")]
    #[arg(help_heading = "Running")]
    explain: Option<Explanation>,
}

impl JobCommand {
    /// `identity` is how state of format 1 knows the command.
    pub fn run(self, identity: String) -> Result<Outcome> {
        let (spec, explanation) = match self {
            Self::Join(command) => {
                let Join { left, right, flags } = command.job;
                let job = flags.builder(Input::path(left), Input::path(right))?;
                (job.release_identity(identity).spec()?, command.explain)
            }
            Self::Enrich(command) => {
                let Enrich { stream, table, flags } = command.job;
                let job = flags.builder(Input::path(stream), Input::path(table))?;
                (job.release_identity(identity).spec()?, command.explain)
            }
            Self::Filter(command) => {
                let Filter { paths, flags } = command.job;
                (flags.builder(Input::paths(paths))?.release_identity(identity).spec()?, command.explain)
            }
            Self::Run(command) => {
                let Run { script, sql, flags } = command.job;
                let given = || JobBuilder::sql(sql.unwrap_or_default()).named("-e".into());
                let job = flags.apply(script.map_or_else(given, JobBuilder::sql_file))?;
                (job.release_identity(identity).spec()?, command.explain)
            }
        };
        execute::job(spec, explanation)
    }
}

const JOIN_EXAMPLES: &str = "\
Examples:
  docjoin join orders.ndjson customers.csv --on customer=id --type left
  docjoin join quakes.geojson countries.geojson --place geometry --inside
  docjoin join trades.ndjson quotes.bson --on symbol --time t --asof
  docjoin join events.xml visitors.ndjson \\
      --left-time Title.Time --left-place Title.Location \\
      --left-dedup-key Target --left-dedup-radius 25m --left-dedup-window 5s \\
      --right-time Time --right-place Current.Location \\
      --match Target=Profile --near 100m --within 60s

Durations: 500ms 10s 5min 2h 1d. Distances: 25m 1.5km 3mi 2nmi. All bounds are inclusive.";

#[derive(Debug, Args)]
#[command(after_help = JOIN_EXAMPLES)]
pub struct Join {
    /// A file, folder, quoted glob, pipe, or postgres://, mongodb://, kafka:// or mqtt:// URL; - is standard input
    left: PathBuf,
    /// The same; `- -` reads one mixed stream
    right: PathBuf,
    #[command(flatten)]
    flags: JoinFlags,
}

const ENRICH_EXAMPLES: &str = "\
Examples:
  docjoin enrich orders.ndjson customers.bson.gz --on customer=_id
  docjoin enrich - mongodb://localhost/shop.products --on sku --select 'left.sku, right.name'
  docjoin enrich positions.ndjson districts.geojson --left-place . --right-place geometry --inside

The stream is `left`, and the table `right`. The default --type is left. Options of the message
filter reach the table only as --right-X, and time options only under a time condition.";

#[derive(Debug, Args)]
#[command(after_help = ENRICH_EXAMPLES)]
pub struct Enrich {
    /// A file, folder, quoted glob, pipe or collection; - is standard input
    stream: PathBuf,
    /// A file in any format, shop.db?table=NAME, postgres://host/database?table=NAME, or
    /// mongodb://host/database.collection
    table: PathBuf,
    #[command(flatten)]
    flags: EnrichFlags,
}

const FILTER_EXAMPLES: &str = "\
Examples:
  docjoin filter dump.bson.gz -o dump.ndjson
  docjoin filter readings.csv --keep \"value > 30 AND sensor LIKE 'roof%'\" --select 'sensor, value'
  docjoin filter events.xml --time Title.Time --place Title.Location \\
      --dedup-key Target --dedup-radius 25m --dedup-window 5s";

#[derive(Debug, Args)]
#[command(after_help = FILTER_EXAMPLES)]
pub struct Filter {
    /// Files, folders, quoted globs or pipes, read one after another; - is standard input
    #[arg(value_name = "INPUT", default_value = "-")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    flags: FilterFlags,
}

const RUN_EXAMPLES: &str = "\
Examples:
  docjoin run job.sql -o result.csv
  docjoin run -e \"CREATE STREAM clicks WITH (source = '-', time = '_time', lateness = '5s');
      SELECT userid, WINDOWSTART AS since, COUNT(*) AS n
      FROM clicks WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY userid\"

WITH takes the input options of `docjoin filter --help`, spelt with underscores.";

#[derive(Debug, Args)]
#[command(after_help = RUN_EXAMPLES)]
pub struct Run {
    /// The script. The files that it names are relative to it
    #[arg(value_name = "JOB.sql", required_unless_present = "sql", conflicts_with = "sql")]
    script: Option<PathBuf>,
    /// The script's text, instead of a file
    #[arg(short = 'e', long = "execute", value_name = "SQL", allow_hyphen_values = true)]
    sql: Option<String>,
    #[command(flatten)]
    flags: ScriptFlags,
}
