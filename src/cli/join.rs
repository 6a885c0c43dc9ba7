//! `docjoin join`

use super::inputs::InputFlags;
use super::shared::{ProgramFlags, StepFlags};
use super::{Outcome, execute};
use crate::connect::Input;
use crate::document::units;
use crate::error::{Result, bail};
use crate::operator::join::{Choice, JoinType};
use crate::options;
use crate::spec::{InputSpec, JoinOptions, Spec, TableOptions};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser};
use std::path::PathBuf;

const EXAMPLES: &str = "\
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
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A file, folder, quoted glob, pipe, or mongodb://, kafka:// or mqtt:// URL; - is standard input
    left: PathBuf,
    /// The same; `- -` reads one mixed stream
    right: PathBuf,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    pub(super) program: ProgramFlags,
}

const TYPES: [(&str, JoinType); 6] = [
    ("inner", JoinType::Inner),
    ("left", JoinType::Left),
    ("right", JoinType::Right),
    ("full", JoinType::Full),
    ("semi", JoinType::Semi),
    ("anti", JoinType::Anti),
];

/// Takes one of the names of a table.
pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    table: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(table.iter().map(|entry| entry.0));
    names.try_map(|name| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or("unknown"))
}

/// All that the library takes too.
#[derive(Debug, Parser)]
#[command(name = "join", no_binary_name = true, about = None, long_about = None, next_help_heading = "Conditions (a pair must meet all that are given)")]
pub struct Flags {
    /// Equal keys (repeatable)
    #[arg(long, value_name = "LEFT[=RIGHT]")]
    on: Vec<String>,
    /// The left subtree, as a pattern, accepts the right; right.X=left.Y turns it round
    #[arg(long = "match", value_name = "PATTERN=SUBJECT")]
    pattern: Option<String>,
    /// Times at most this far apart; for spans, the gap between them
    #[arg(long, value_name = "DURATION", value_parser = window_us, allow_hyphen_values = true)]
    within: Option<i64>,
    /// Right time less left time lies in this range, as in -5s..1min
    #[arg(long, value_name = "A..B", value_parser = range_us, allow_hyphen_values = true)]
    between: Option<[i64; 2]>,
    /// Places at most this far apart; or left.PATH for each document's own radius in metres
    #[arg(long, value_name = "DISTANCE")]
    near: Option<String>,
    /// One side's point lies in the other's area
    #[arg(long)]
    inside: bool,
    /// Any SQL condition over left.PATH and right.PATH
    #[arg(long = "where", value_name = "EXPR")]
    condition: Option<String>,
    /// Of a left document's matches, only the latest at or before its time
    #[arg(long, conflicts_with = "nearest")]
    asof: bool,
    /// Of a left document's matches, only the closest
    #[arg(long, value_name = "BY", value_parser = one_of(&[("time", Choice::NearestTime), ("place", Choice::NearestPlace)]))]
    nearest: Option<Choice>,
    /// Which rows to write [default: inner; for enrich, left]
    #[arg(long = "type", value_name = "TYPE", value_parser = one_of(&TYPES))]
    join_type: Option<JoinType>,
    /// Of rows that agree in these values, write only the first, as in 'left.Id, right.Id'
    #[arg(long, value_name = "VALUES")]
    once: Option<String>,
    /// Write such a row again after this much event time
    #[arg(long, value_name = "DURATION", value_parser = units::duration_us, requires = "once")]
    once_for: Option<i64>,
    #[command(flatten)]
    inputs: InputFlags<true>,
    /// What to call the two documents of a row [default: left,right]
    #[arg(long, value_name = "A,B", value_parser = names, help_heading = "Output")]
    names: Option<[String; 2]>,
    #[command(flatten)]
    job: StepFlags,
}

fn window_us(text: &str) -> Result<i64, String> {
    let is_distance = units::distance_m(text).is_ok();
    units::duration_us(text).map_err(|why| if is_distance { why + "; use --near for a distance" } else { why })
}

fn range_us(text: &str) -> Result<[i64; 2], String> {
    let Some((least, most)) = text.split_once("..") else {
        bail!("write two durations with .. between them, as in -5s..1min")
    };
    match [units::offset_us(least)?, units::offset_us(most)?] {
        [least_us, most_us] if least_us > most_us => bail!("the range is backwards; write {most}..{least}"),
        range_us => Ok(range_us),
    }
}

fn names(text: &str) -> Result<[String; 2], String> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [left, right] if !left.is_empty() && !right.is_empty() => Ok([left.into(), right.into()]),
        _ => bail!("write two names with a comma between them, as in event,visitor"),
    }
}

impl Flags {
    pub fn job(self, left: Input, right: Input, output: Option<&ProgramFlags>) -> Result<Spec> {
        self.job_with(left, right, None, output)
    }

    /// With `table`, the right input is one.
    pub(super) fn job_with(
        self,
        left: Input,
        right: Input,
        table: Option<TableOptions>,
        output: Option<&ProgramFlags>,
    ) -> Result<Spec> {
        let mut join = JoinOptions {
            within_us: self.within,
            between_us: self.between,
            inside: self.inside,
            condition: self.condition.as_deref().map(options::condition).transpose()?,
            choice: self.nearest.or(self.asof.then_some(Choice::AsOf)),
            join_type: self.join_type.unwrap_or(if table.is_some() { JoinType::Left } else { JoinType::Inner }),
            once: self.once.as_deref().map_or(Ok(Vec::new()), options::once)?,
            once_for_us: self.once_for,
            names: self.names,
            ..JoinOptions::default()
        };
        join.keys = self.on.iter().map(|text| options::keys(text, &join)).collect::<Result<Vec<_>>>()?.concat();
        join.pattern = self.pattern.map(|text| options::pattern(&text, &join)).transpose()?;
        join.near = self.near.map(|text| options::distance(&text, &join)).transpose()?;
        let right_options =
            self.inputs.options_where("right", |option| table.is_none() || option.reaches_table(join.uses_time()))?;
        let inputs =
            [InputSpec::new("left", left, self.inputs.options("left")?), InputSpec::new("right", right, right_options)];
        let is_enriched = table.is_some();
        let (spec, output) = self.job.spec(table.unwrap_or_default(), output)?;
        if is_enriched { spec.enrich(inputs, join, output) } else { spec.join(inputs, join, output) }
    }
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        execute::job(
            self.flags.job(Input::path(self.left), Input::path(self.right), Some(&self.program))?,
            &self.program,
        )
    }
}
