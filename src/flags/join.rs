//! The flags of `docjoin join` and `docjoin enrich`.

use super::inputs::InputFlags;
use super::shared::{JobFlags, Optionally, TableFlags, duration, one_of};
use super::wording::FLAGS;
use crate::api::kind::Join;
use crate::api::{Input, JobBuilder, Nearest, Offset};
use crate::document::units;
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use crate::operator::join::JoinType;
use clap::Args;
use std::time::Duration;

const TYPES: [(&str, JoinType); 6] = [
    ("inner", JoinType::Inner),
    ("left", JoinType::Left),
    ("right", JoinType::Right),
    ("full", JoinType::Full),
    ("semi", JoinType::Semi),
    ("anti", JoinType::Anti),
];

#[derive(Debug, Args)]
#[command(next_help_heading = "Conditions (a pair must meet all that are given)")]
pub struct JoinFlags {
    /// Equal keys (repeatable)
    #[arg(long, value_name = "LEFT[=RIGHT]")]
    on: Vec<String>,
    /// The left subtree, as a pattern, accepts the right; right.X=left.Y turns it round
    #[arg(long = "match", value_name = "PATTERN=SUBJECT")]
    pattern: Option<String>,
    /// Times at most this far apart; for spans, the gap between them
    #[arg(long, value_name = "DURATION", value_parser = window, allow_hyphen_values = true)]
    within: Option<Duration>,
    /// Right time less left time lies in this range, as in -5s..1min
    #[arg(long, value_name = "A..B", value_parser = range, allow_hyphen_values = true)]
    between: Option<[Offset; 2]>,
    /// Places at most this far apart; or left.PATH for each document's own radius in metres
    #[arg(long, value_name = "DISTANCE")]
    near: Option<String>,
    /// One side's point lies in the other's area, or its line touches the other's place
    #[arg(long)]
    inside: bool,
    /// Any SQL condition over left.PATH and right.PATH
    #[arg(long = "where", value_name = "EXPR")]
    condition: Option<String>,
    /// Of a left document's matches, only the latest at or before its time
    #[arg(long, conflicts_with_all = ["nearest", "next"])]
    asof: bool,
    /// Of a left document's matches, only the earliest at or after its time
    #[arg(long, conflicts_with = "nearest")]
    next: bool,
    /// Of a left document's matches, only the closest
    #[arg(long, value_name = "BY", value_parser = one_of(&[("time", Nearest::Time), ("place", Nearest::Place)]))]
    nearest: Option<Nearest>,
    /// With --nearest, the closest N
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Which rows to write [default: inner; for enrich, left]
    #[arg(long = "type", value_name = "TYPE", value_parser = one_of(&TYPES))]
    join_type: Option<JoinType>,
    /// Of rows that agree in these values, write only the first, as in 'left.Id, right.Id'
    #[arg(long, value_name = "VALUES")]
    once: Option<String>,
    /// Write such a row again after this much event time
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "once")]
    once_for: Option<Duration>,
    /// Write a row only when the matches of this left key change: $event is enter or exit, and $since the stay's start
    #[arg(long, value_name = "PATH", help_heading = "Tracks")]
    track: Option<String>,
    /// Also write dwell, once a stay has lasted this long
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Tracks")]
    dwell: Option<Duration>,
    /// Also write lost, once a key has been silent this long
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Tracks")]
    lost: Option<Duration>,
    #[command(flatten)]
    inputs: InputFlags<true>,
    /// What to call the two documents of a row [default: left,right]
    #[arg(long, value_name = "A,B", value_parser = names, help_heading = "Output")]
    names: Option<[String; 2]>,
    /// Write these fields instead of whole documents, as in 'left.Id AS event, right.Profile'
    #[arg(long, value_name = "FIELDS", help_heading = "Output")]
    select: Option<String>,
    #[command(flatten)]
    job: JobFlags,
}

#[derive(Debug, Args)]
pub struct EnrichFlags {
    #[command(flatten)]
    join: JoinFlags,
    #[command(flatten)]
    table: TableFlags,
}

fn window(text: &str) -> Result<Duration> {
    let advice = units::distance_m(text).map(|_| message!("; use ", Setting::Near, " for a distance"));
    duration(text).map_err(|why| Error::new(message!(why, advice.unwrap_or_default())).worded(FLAGS))
}

fn range(text: &str) -> Result<[Offset; 2], String> {
    let Some((least, most)) = text.split_once("..") else {
        bail!("write two durations with .. between them, as in -5s..1min")
    };
    match [units::offset_us(least)?, units::offset_us(most)?] {
        [least_us, most_us] if least_us > most_us => bail!("the range is backwards; write {most}..{least}"),
        range_us => Ok(range_us.map(offset)),
    }
}

fn offset(offset_us: i64) -> Offset {
    let gap = Duration::from_micros(offset_us.unsigned_abs());
    if offset_us < 0 { Offset::Before(gap) } else { Offset::After(gap) }
}

fn names(text: &str) -> Result<[String; 2], String> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [left, right] if !left.is_empty() && !right.is_empty() => Ok([left.into(), right.into()]),
        _ => bail!("write two names with a comma between them, as in event,visitor"),
    }
}

impl JoinFlags {
    pub fn builder(self, left: Input, right: Input) -> Result<JobBuilder<Join>> {
        self.apply(JobBuilder::join(left, right))
    }

    fn apply(self, job: JobBuilder<Join>) -> Result<JobBuilder<Join>> {
        let mut job = (self.on.iter().fold(job, |job, key| job.on(key)))
            .with(self.pattern.as_deref(), JobBuilder::pattern)
            .with(self.within, JobBuilder::within)
            .with(self.between, |job, [earliest, latest]| job.between(earliest, latest))
            // It reads a distance such as 100m too.
            .with(self.near.as_deref(), JobBuilder::near_own)
            .when(self.inside, JobBuilder::inside)
            .with(self.condition.as_deref(), JobBuilder::condition)
            .when(self.asof, JobBuilder::as_of)
            .when(self.next, JobBuilder::next)
            .with(self.nearest, JobBuilder::nearest)
            .with(self.top, JobBuilder::top)
            .with(self.track.as_deref(), JobBuilder::track)
            .with(self.dwell, JobBuilder::dwell)
            .with(self.lost, JobBuilder::lost)
            .with(self.join_type, JobBuilder::join_type)
            .with(self.once.as_deref(), JobBuilder::once)
            .with(self.once_for, JobBuilder::once_for)
            .with(self.names, |job, [left, right]| job.names(&left, &right))
            .with(self.select.as_deref(), JobBuilder::<Join>::select);
        let (has_table, uses_time) = (job.has_table(), job.uses_time());
        let [left, right] = job.inputs();
        self.inputs.set(left, "left", |_| true)?;
        self.inputs.set(right, "right", |option| !has_table || option.reaches_table(uses_time))?;
        self.job.apply(job)
    }
}

impl EnrichFlags {
    pub fn builder(self, stream: Input, table: Input) -> Result<JobBuilder<Join>> {
        self.join.apply(self.table.apply(JobBuilder::enrich(stream, table)))
    }
}
