//! `docjoin generate`

use super::execute::check_printable;
use super::{Outcome, console};
use crate::bench::generate::{
    self, Delivery, KINDS, REPEAT_WINDOW_MS, Settings, StreamKind, USUAL_USERS, most_duplicates, nexmark,
};
use crate::connect::batched::{Batching, Container};
use crate::connect::{Appears, Output, OutputFile, PartFolder, Writer};
use crate::document::{time, units};
use crate::error::{Result, bail};
use crate::format::Format;
use crate::message::{Setting, Wording};
use crate::spec::{InputOptions, Written, check_extension};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const EXAMPLES: &str = "\
Examples:
  docjoin generate events --duration 1h -o events.xml
  docjoin generate visitors --duration 1h -o visitors.ndjson
  docjoin join events.xml visitors.ndjson --on Message=Heard

  docjoin generate events -n 100000 --duplicate-ratio 90% --skew 1.2 -o noisy.bson
  docjoin generate taxi --duration 1h -o trips.csv
  docjoin generate visitors --pace 50 --start now | docjoin filter --keep 'Profile.Age < 18'

The same options give the same documents in every format. Streams with the same --seed and --venues share a town.";

const USUAL_DURATION_US: i64 = 60_000_000;
/// What a stream with no end takes as its length, for the number of messages that visitors may have heard.
const NOMINAL_COUNT: u64 = 1_000_000;
/// The years 1000 to 9000, which leave room for any disorder within RFC 3339's four digits.
const TIMES_MS: RangeInclusive<i64> = -30_610_224_000_000..=221_845_392_000_000;
const LARGEST_PADDING_BYTES: usize = 8 << 20;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Arguments {
    /// Which stream
    #[arg(value_parser = kinds())]
    kind: &'static StreamKind,
    /// Write only this kind of nexmark's events. The count, rate and pace are still those of all three
    #[arg(long, value_name = "KIND", value_parser = nexmark_kinds())]
    only: Option<&'static StreamKind>,
    /// How many documents [default: a minute of event time; with --pace, no end]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// Instead of a count: how much event time to cover
    #[arg(long, value_name = "DURATION", value_parser = units::duration_us, conflicts_with = "count")]
    duration: Option<i64>,
    /// Another seed gives other documents
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The share of documents that repeat the Id before them, within 25m and 5s [default: events 0.5, others 0]
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    duplicate_ratio: Option<f64>,
    /// The share of visitors that an event's Target accepts [default: 0.04], or whose Heard is an event's Message
    /// [default: 0.5]; or of clicks whose user is known [default: 0.95]
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    match_ratio: Option<f64>,
    /// The Zipf exponent of venues, users and heard messages: 0 is even, 1 is typical, 3 makes one hot key
    #[arg(long, value_name = "EXPONENT", default_value = "0", value_parser = |text: &str| number(text, 0.0..=100.0))]
    skew: f64,
    /// How far out of order the times may be [default: nexmark 0s, others 2s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration_us)]
    disorder: Option<i64>,
    /// Documents in a second of event time [default: events 80, visitors 200, clicks 10, users 20, taxi 5, nexmark
    /// 10000; with --start now, the pace]
    #[arg(long, value_name = "N", value_parser = per_second)]
    rate: Option<f64>,
    /// The first event time: a date, an RFC 3339 time, or now [default: 2026-09-21T14:13:20Z]
    #[arg(long, value_name = "TIME", value_parser = start)]
    start: Option<Start>,
    /// How many venues the town has
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = value_parser!(u64).range(1..))]
    venues: u64,
    /// How many users click, or drive a cab
    #[arg(long, value_name = "N", default_value_t = USUAL_USERS, value_parser = value_parser!(u64).range(1..=1 << 32))]
    users: u64,
    /// How many events there are for visitors to have heard [default: 2 for every 5 visitors]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    messages: Option<u64>,
    /// Make each document this much longer, as in 10KB
    #[arg(long, value_name = "SIZE", value_parser = units::size_bytes)]
    padding: Option<usize>,
    /// Write this many documents in a second of real time [default: as fast as possible]
    #[arg(long, value_name = "N", value_parser = per_second, help_heading = "Output")]
    pace: Option<f64>,
    /// ndjson, xml, bson, csv, parquet or arrow [default: by -o's extension, else ndjson]
    #[arg(long, value_name = "FORMAT", value_parser = Format::parse, help_heading = "Output")]
    to: Option<Format>,
    /// Write here. The file appears whole or not at all; with --pace it grows, or is a folder of Parquet or Arrow parts
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Start {
    Now,
    At { time_ms: i64 },
}

fn kinds() -> impl TypedValueParser<Value = &'static StreamKind> {
    PossibleValuesParser::new(KINDS.map(|kind| PossibleValue::new(kind.name).help(kind.help)))
        .try_map(|name| KINDS.into_iter().find(|kind| kind.name == name).ok_or("unknown"))
}

fn nexmark_kinds() -> impl TypedValueParser<Value = &'static StreamKind> {
    PossibleValuesParser::new(nexmark::ALONE.map(|entry| PossibleValue::new(entry.0).help(entry.1.help)))
        .try_map(|name| nexmark::ALONE.into_iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or("unknown"))
}

fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("write a number from {} to {}", range.start(), range.end()))
}

fn per_second(text: &str) -> Result<f64, String> {
    number(text.strip_suffix("/s").unwrap_or(text), 0.001..=1e12)
}

pub(super) fn ratio(text: &str) -> Result<f64, String> {
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    let part =
        number(digits, 0.0..=whole).map_err(|_| "write a ratio from 0 to 1, as in 0.25, or a percentage, as in 25%")?;
    Ok(part / whole)
}

fn start(text: &str) -> Result<Start, String> {
    match time::parse_iso(text.as_bytes()).map(|time_us| time_us.div_euclid(1000)) {
        Some(time_ms) if TIMES_MS.contains(&time_ms) => Ok(Start::At { time_ms }),
        None if text == "now" => Ok(Start::Now),
        _ => bail!("write now, or a time in the years 1000 to 8999 such as 2026-05-16 or 2026-05-16T14:00:00Z"),
    }
}

/// Refuses a ratio that a stream of this rate could not reach.
pub(super) fn check_duplicates(duplicate_ratio: f64, rate_per_s: f64) -> Result<()> {
    let most = most_duplicates(rate_per_s);
    if duplicate_ratio > most {
        bail!(
            "--duplicate-ratio is at most {} at a rate of {rate_per_s} a second, since a repeat is within {} of its original",
            (most * 1e4).floor() / 1e4,
            units::duration_text(REPEAT_WINDOW_MS * 1000)
        );
    }
    Ok(())
}

impl Arguments {
    fn settings(&self) -> Result<Settings> {
        if self.only.is_some_and(|only| only.name != self.kind.name) {
            bail!("--only chooses among the events of nexmark, and {} has one kind", self.kind.name);
        }
        let clock_rate_per_s = self.pace.filter(|_| self.start == Some(Start::Now));
        let rate_per_s = self.rate.or(clock_rate_per_s).unwrap_or(Settings::new(self.kind, 0).rate_per_s);
        let duration_us = self.duration.or(self.pace.is_none().then_some(USUAL_DURATION_US));
        let count =
            self.count.or(duration_us.map(|duration_us| (duration_us as f64 * rate_per_s / 1e6).round() as u64));
        let usual = Settings::new(self.kind, count.unwrap_or(NOMINAL_COUNT));
        let start_ms = match self.start {
            Some(Start::Now) => jiff::Timestamp::now().as_millisecond(),
            Some(Start::At { time_ms }) => time_ms,
            None => usual.start_ms,
        };
        let settings = Settings {
            kind: self.only.unwrap_or(self.kind),
            seed: self.seed,
            count: count.unwrap_or(u64::MAX),
            start_ms,
            rate_per_s,
            disorder_ms: self.disorder.map_or(usual.disorder_ms, |disorder_us| disorder_us / 1000),
            duplicate_ratio: self.duplicate_ratio.unwrap_or(usual.duplicate_ratio.min(most_duplicates(rate_per_s))),
            match_ratio: self.match_ratio.unwrap_or(usual.match_ratio),
            skew: self.skew,
            venues: self.venues,
            users: self.users,
            messages: self.messages.unwrap_or(usual.messages),
            padding_bytes: self.padding.unwrap_or(0),
        };
        check_duplicates(settings.duplicate_ratio, rate_per_s)?;
        if settings.padding_bytes > LARGEST_PADDING_BYTES {
            bail!("--padding is at most {}", units::size_text(LARGEST_PADDING_BYTES));
        }
        let end_ms = start_ms.saturating_add((count.unwrap_or(0) as f64 * 1e3 / rate_per_s) as i64);
        if end_ms > *TIMES_MS.end() {
            bail!("the stream would run past the year 9000; lower --count or raise --rate");
        }
        Ok(settings)
    }

    pub(super) fn run(self) -> Result<Outcome> {
        let settings = self.settings()?;
        let path = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let name = path.map(|path| path.to_string_lossy().to_ascii_lowercase()).unwrap_or_default();
        let written = Written::Rows(self.to);
        path.map_or(Ok(()), |path| check_extension(Setting::Output, path, written))?;
        if name.contains("://") {
            bail!("-o takes a plain file; for anything else, pipe the documents on");
        }
        let format = self.to.or(Format::of_file(&name)).unwrap_or_default();
        let delimiter = if name.ends_with(".tsv") { b'\t' } else { b',' };
        let delivery = Delivery { format, delimiter, pace_per_s: self.pace };
        let mut output = open(path, format, self.pace.is_some())?;
        generate::write(&settings, delivery, &mut output)?;
        output.finish().map(|()| Outcome::Clean)
    }
}

fn open(path: Option<&Path>, format: Format, is_live: bool) -> Result<Box<dyn Output>> {
    let plain = || -> Result<Box<dyn Output>> {
        Ok(match path {
            Some(path) => {
                Box::new(OutputFile::create(path, if is_live { Appears::AsWritten } else { Appears::Whole })?)
            }
            None => check_printable(format).map(|()| Box::new(Writer(std::io::stdout())))?,
        })
    };
    let Some(container) = Container::of(format, path) else { return plain() };
    let batching = Batching { is_live, ..Batching::new(container, path) };
    match path.filter(|path| container.is_in_parts(path, is_live)) {
        Some(folder) => {
            let open = || PartFolder::open(folder, container.extension(), false, false);
            let warn = Arc::new(|why| console::say("warning", &Wording::default().word(why)));
            batching.in_parts(open, InputOptions::default().read_settings(), warn)
        }
        None if is_live && container == Container::Parquet => {
            bail!("Parquet can be read only once it is finished; with --pace, give -o a folder, or use --to arrow")
        }
        None => batching.onto(plain()?),
    }
}
