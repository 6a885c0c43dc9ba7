//! `docjoin bench staleness`

use super::{console, signals};
use crate::bench::report::Report;
use crate::bench::staleness::{
    CYCLE_TICKS, HIERARCHIES, Hierarchy, LOADS, Load, MEASURES, Measure, SIMULATED_ROWS, Stage, Staleness,
};
use crate::document::units;
use crate::error::{Error, Result, bail};
use crate::schedule::{INHERITANCES, Inheritance, PARTITIONINGS, POLICIES, Partitioning, Policy, Settings};
use crate::warehouse::store;
use clap::{Args, value_parser};
use std::io::IsTerminal;
use std::sync::atomic::Ordering;

const EXAMPLES: &str = "\
Examples:
  docjoin bench staleness --simulate --out results
  docjoin bench staleness --simulate --schedule max-benefit --inherit none,sum,max,max-plus
  docjoin bench staleness --load bursts --schedule fifo,max-benefit --postgres postgres://localhost/scratch";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Run the scheduler on a seeded virtual clock, instead of against a temporary SQLite file
    #[arg(long)]
    simulate: bool,
    /// Measure in a scratch schema of this database
    #[arg(long, value_name = "URL", conflicts_with = "simulate")]
    postgres: Option<String>,
    /// How the 12 tables are stacked [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = crate::flags::one_of(&HIERARCHIES))]
    hierarchy: Vec<Hierarchy>,
    /// How the rows come [default: both]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = crate::flags::one_of(&LOADS))]
    load: Vec<Load>,
    /// The policies to try [default: all]
    #[arg(long, value_name = "POLICIES", value_delimiter = ',', value_parser = crate::flags::one_of(&POLICIES))]
    schedule: Vec<Policy>,
    /// The partitionings to try with each [default: run's]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = crate::flags::one_of(&PARTITIONINGS))]
    partition_tracks: Vec<Partitioning>,
    /// The inheritances to try with each [default: run's]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = crate::flags::one_of(&INHERITANCES))]
    inherit: Vec<Inheritance>,
    /// How many updates run at once
    #[arg(long, value_name = "N", default_value_t = Settings::default().tracks as u16, value_parser = value_parser!(u16).range(1..=64))]
    tracks: u16,
    /// Which definition is reported
    #[arg(long, value_name = "NAME", default_value = "pending", value_parser = crate::flags::one_of(&MEASURES))]
    staleness: Measure,
    /// How often batches come [default: 100ms; simulated, 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration_us)]
    period: Option<i64>,
    /// How many periods a trial lasts. A burst takes 8 in every 40 [default: 40; simulated, 160]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    periods: Option<u32>,
    /// The mean number of rows in a period. Simulated, 10000 keep about 1.7 tracks busy [default: 10000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=10_000_000))]
    rows: Option<u64>,
    /// Another seed deals out other priorities, periods and volumes
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// Report on this many seeds together [default: 1; simulated, 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    runs: Option<u32>,
}

fn or_else<T>(given: Vec<T>, usual: impl IntoIterator<Item = T>) -> Vec<T> {
    if given.is_empty() { usual.into_iter().collect() } else { given }
}

impl Arguments {
    pub(super) fn run(self) -> Result<Report> {
        let (stage, (tick_us, ticks, rows, runs)) = match self.postgres {
            Some(url) if !store::is_server(&url) => bail!("--postgres takes postgres://host/database"),
            _ if self.simulate => (Stage::Simulated, (1_000_000, 4 * CYCLE_TICKS, SIMULATED_ROWS, 10)),
            server => (server.map_or(Stage::Sqlite, Stage::Postgres), (100_000, CYCLE_TICKS, 10_000, 1)),
        };
        let tick_us = self.period.unwrap_or(tick_us);
        if !(1000..=3_600_000_000).contains(&tick_us) {
            bail!("--period is from 1ms to 1h");
        }
        let (usual, mut schedules) = (Settings::default(), Vec::new());
        let partitionings = or_else(self.partition_tracks, [usual.partitioning]);
        let inheritances = or_else(self.inherit, [usual.inheritance]);
        for policy in or_else(self.schedule, POLICIES.map(|entry| entry.1)) {
            for &partitioning in &partitionings {
                let tracks = self.tracks.into();
                schedules.extend(inheritances.iter().map(|&inheritance| Settings {
                    tracks,
                    policy,
                    partitioning,
                    inheritance,
                }));
            }
        }
        let bench = Staleness {
            stage,
            hierarchies: or_else(self.hierarchy, HIERARCHIES.map(|entry| entry.1)),
            loads: or_else(self.load, LOADS.map(|entry| entry.1)),
            schedules,
            measure: self.staleness,
            ticks: self.periods.unwrap_or(ticks),
            tick_us,
            rows: self.rows.unwrap_or(rows),
            seeds: u64::from(self.seed)..u64::from(self.seed) + u64::from(self.runs.unwrap_or(runs)),
        };
        // Stopping by an error, and not by the signal, lets the scratch data be removed.
        let stop = signals::flag()?;
        bench.run(&mut |trial| {
            if !self.simulate && std::io::stderr().is_terminal() {
                console::say("measuring", trial);
            }
            if stop.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
        })
    }
}
