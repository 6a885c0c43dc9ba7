//! `docjoin bench`

use super::generate::{check_duplicates, ratio};
use super::{Outcome, check_apart, console, print, semi_stream, staleness};
use crate::api::{Input, JobBuilder};
use crate::bench::report::Report;
use crate::bench::selectivity::sweep::Sweep;
use crate::bench::selectivity::tolerances::{Tolerances, Typed};
use crate::bench::semi_stream::Trial;
use crate::connect::identity::STDOUT;
use crate::document::units;
use crate::error::{Error, Result, bail};
use crate::flags::{FLAGS, InputFlags, Optionally};
use crate::options::INPUT_OPTIONS;
use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand, value_parser};
use std::path::PathBuf;

const SELECTIVITY_EXAMPLES: &str = "\
Examples:
  docjoin bench selectivity --out results
  docjoin bench selectivity --duplicate-ratio 0,50%,99% --count 200000
  docjoin bench selectivity events.xml --time Title.Time --place Title.Location \\
      --dedup-key Target --dedup-radius 5m,25m,100m --dedup-window 1s,5s,1min";

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    bench: Bench,
    /// Also write the figures as JSON and as an SVG plot in this folder
    #[arg(long, value_name = "DIR", global = true)]
    out: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
enum Bench {
    /// What the message filter buys: on generated streams, or at each tolerance on your own input
    Selectivity(Box<Selectivity>),
    /// What lookups in master data cost, by its structure and by how they are made
    SemiStream(semi_stream::Arguments),
    /// How stale each schedule leaves a warehouse's tables, under steady load and in bursts
    Staleness(staleness::Arguments),
    /// One of semi-stream's runs
    #[command(hide = true)]
    Trial { arguments: Vec<std::ffi::OsString> },
}

#[derive(Debug, Args)]
#[command(after_help = SELECTIVITY_EXAMPLES)]
struct Selectivity {
    /// Files, folders or quoted globs, read one after another [default: sweep generated streams]
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// Report the median time of this many runs [default: 3; with an input, 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    runs: Option<u16>,
    #[command(flatten)]
    sweep: SweepFlags,
    #[command(flatten)]
    inputs: ListedFlags,
    /// Fold case in keys
    #[arg(long, requires = "paths", help_heading = "Input options")]
    ignore_case: bool,
    /// How many threads to use [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256), requires = "paths", help_heading = "Input options")]
    threads: Option<u16>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "With no input")]
#[group(conflicts_with = "paths")]
struct SweepFlags {
    /// The duplicate ratios to sweep
    #[arg(long, value_name = "RATIOS", default_value = "0,10%,25%,50%,75%,90%,95%,99%", value_delimiter = ',', value_parser = ratio)]
    duplicate_ratio: Vec<f64>,
    /// How many documents each of the two streams has
    #[arg(short = 'n', long, value_name = "N", default_value_t = 40_000, value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    count: u64,
    /// Another seed gives other documents
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// `filter`'s input options, with lists where it takes one radius and one window.
#[derive(Debug)]
struct ListedFlags {
    others: InputFlags<false>,
    radii: Option<String>,
    windows: Option<String>,
    /// The name of the first that was given.
    given: Option<String>,
}

impl Args for ListedFlags {
    fn augment_args(command: Command) -> Command {
        InputFlags::<false>::augment_args(command)
            .mut_arg("dedup-radius", |flag| flag.value_name("DISTANCES").help("The radii to try, as in 5m,25m,100m"))
            .mut_arg("dedup-window", |flag| flag.value_name("DURATIONS").help("The windows to try, as in 1s,5s,1min"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ListedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = INPUT_OPTIONS
            .iter()
            .map(|option| crate::flags::long_name(option.setting))
            .find(|name| matches.contains_id(name));
        let mut matches = matches.clone();
        let [radii, windows] = ["dedup-radius", "dedup-window"].map(|name| matches.remove_one::<String>(name));
        Ok(Self { others: InputFlags::from_arg_matches(&matches)?, radii, windows, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

fn list<T>(flag: &str, text: Option<&str>, parse: fn(&str) -> Result<T, String>) -> Result<Vec<Typed<T>>> {
    let items = text.into_iter().flat_map(|text| text.split(',')).map(str::trim);
    items.map(|item| Ok((item.into(), parse(item).map_err(|why| format!("{flag}: {why}"))?))).collect()
}

impl Selectivity {
    fn sweep(self) -> Result<Report> {
        if let Some(name) = &self.inputs.given {
            bail!("--{name} is for an input; name a file, or leave it out to sweep generated streams");
        }
        let SweepFlags { duplicate_ratio: duplicate_ratios, count, seed } = self.sweep;
        duplicate_ratios.iter().try_for_each(|&ratio| check_duplicates(ratio, Sweep::rate_per_s()))?;
        Sweep { duplicate_ratios, count, seed, runs: self.runs.unwrap_or(3) }.run()
    }

    fn tolerances(self) -> Result<Report> {
        let job = JobBuilder::filter(Input::paths(self.paths))
            .worded(FLAGS)
            .with(self.threads.map(usize::from), JobBuilder::threads)
            .when(self.ignore_case, JobBuilder::ignore_case);
        let mut job = job.spec()?.dataflow;
        job.inputs[0].options = self.inputs.others.options("input")?;
        let radii_m = list("--dedup-radius", self.inputs.radii.as_deref(), units::distance_m)?;
        let windows_us = list("--dedup-window", self.inputs.windows.as_deref(), units::duration_us)?;
        Tolerances { job, radii_m, windows_us, runs: self.runs.unwrap_or(1) }.run(&mut console::Console::new(false))
    }
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        let input = crate::connect::Input::paths(match &self.bench {
            Bench::Selectivity(flags) => flags.paths.clone(),
            Bench::SemiStream(flags) => flags.table.iter().cloned().collect(),
            Bench::Staleness(_) | Bench::Trial { .. } => Vec::new(),
        });
        check_apart(&input, "standard output", STDOUT.as_ref())?;
        // Before the measuring, so that a bad folder does not waste it.
        if let Some(folder) = &self.out {
            std::fs::create_dir_all(folder)
                .map_err(|error| Error::io(format!("--out {}", folder.display()), &error))?;
        }
        let report = match self.bench {
            Bench::Selectivity(flags) if flags.paths.is_empty() => flags.sweep()?,
            Bench::Selectivity(flags) => flags.tolerances()?,
            Bench::SemiStream(flags) => flags.run()?,
            Bench::Staleness(flags) => flags.run()?,
            Bench::Trial { arguments } => return print(Trial::perform(&arguments)?.as_bytes()),
        };
        if cfg!(debug_assertions) {
            console::say("note", "this is a debug build, so its speeds say little; build with --release");
        }
        let saved = self.out.map_or(Ok(()), |folder| {
            report.files(&folder).iter().try_for_each(|file| check_apart(&input, "--out", file))?;
            report.save(&folder)
        });
        saved.and(print(report.to_text().as_bytes()))
    }
}
