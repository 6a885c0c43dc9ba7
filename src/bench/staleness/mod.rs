//! How stale each schedule leaves a warehouse's tables.

mod real;
mod simulated;
mod tally;
mod workload;

pub use simulated::ROWS as SIMULATED_ROWS;
pub use tally::{MEASURES, Measure};
pub use workload::{CYCLE_TICKS, HIERARCHIES, Hierarchy, LOADS, Load};

use super::report::{Cell, Figure, Panel, Report, Series};
use crate::document::units::duration_text;
use crate::error::Result;
use crate::schedule::{INHERITANCES, Inheritance, PARTITIONINGS, POLICIES, Partitioning, Policy, Settings};
use serde_json::json;
use tally::{POINTS, Tally};
use workload::Workload;

#[derive(Debug, Clone)]
pub enum Stage {
    Simulated,
    Sqlite,
    Postgres(String),
}

pub struct Staleness {
    pub stage: Stage,
    pub hierarchies: Vec<Hierarchy>,
    pub loads: Vec<Load>,
    pub schedules: Vec<Settings>,
    pub measure: Measure,
    pub ticks: u32,
    pub tick_us: i64,
    /// In a tick, on average.
    pub rows: u64,
    pub seeds: std::ops::Range<u64>,
}

fn name<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|entry| entry.1 == value).map_or("", |entry| entry.0)
}

fn names(settings: Settings) -> [&'static str; 3] {
    let Settings { policy, partitioning, inheritance, .. } = settings;
    [name(&POLICIES, policy), name(&PARTITIONINGS, partitioning), name(&INHERITANCES, inheritance)]
}

impl Staleness {
    fn trial(&self, hierarchy: Hierarchy, load: Load, settings: Settings) -> Result<Tally> {
        let mut tally = Tally::new(self.measure);
        for seed in self.seeds.clone() {
            let workload = Workload::new(hierarchy, load, (self.ticks, self.tick_us), self.rows, seed);
            match &self.stage {
                Stage::Simulated => simulated::run(&workload, settings, &mut tally),
                Stage::Sqlite => real::run(&workload, settings, None, &mut tally)?,
                Stage::Postgres(server) => real::run(&workload, settings, Some(server), &mut tally)?,
            }
            tally.rewind();
        }
        tally.responses_s.sort_by(f64::total_cmp);
        Ok(tally)
    }

    fn row(&self, workload: [&'static str; 2], settings: Settings, tally: &Tally, fifo: f64) -> Vec<Cell> {
        let ([policy, partitioning, inheritance], responses_s) = (names(settings), &tally.responses_s);
        let response_ms = |at: usize| Figure::Seconds(responses_s.get(at).map_or(f64::NAN, |time_s| time_s * 1000.0));
        vec![
            Cell::new("hierarchy", "hierarchy", Figure::Name(workload[0])),
            Cell::new("load", "load", Figure::Name(workload[1])),
            Cell::new("schedule", "schedule", Figure::Name(policy)),
            Cell::new("partition_tracks", "partition\ntracks", Figure::Name(partitioning)),
            Cell::new("inherit", "inherit", Figure::Name(inheritance)),
            Cell::new("mean", "mean", Figure::Seconds(tally.mean())),
            Cell::new("least", "least", Figure::Seconds(tally.least)),
            Cell::new("greatest", "greatest", Figure::Seconds(tally.greatest)),
            Cell::new("variance", "variance", Figure::Seconds(tally.variance())),
            Cell::new(
                "weighted",
                "weighted\ntotal",
                Figure::Seconds(tally.weighted / self.seeds.clone().count() as f64),
            ),
            Cell::new("of_fifo", "of\nfifo's", Figure::Factor(tally.weighted / fifo)),
            Cell::new("query_median_ms", "query ms\nmedian", response_ms(responses_s.len() / 2)),
            Cell::new("query_p95_ms", "query ms\n95%", response_ms(responses_s.len() * 95 / 100)),
        ]
    }

    /// A schedule's name, by the settings in which the schedules differ.
    fn label(&self, settings: Settings) -> String {
        let differs =
            |&at: &usize| at == 0 || self.schedules.iter().any(|other| names(*other)[at] != names(settings)[at]);
        (0..3).filter(differs).map(|at| names(settings)[at]).collect::<Vec<_>>().join(", ")
    }

    /// `progress` hears of each trial before it starts, and may stop the run.
    pub fn run(&self, progress: &mut dyn FnMut(&str) -> Result<()>) -> Result<Report> {
        let (mut rows, mut panels) = (Vec::new(), Vec::new());
        for (&hierarchy, &load) in
            self.hierarchies.iter().flat_map(|one| self.loads.iter().map(move |load| (one, load)))
        {
            let workload = [name(&HIERARCHIES, hierarchy), name(&LOADS, load)];
            let mut trial = |settings: Settings| {
                progress(&format!("{}: {}", workload.join(", "), names(settings).join(", ")))?;
                self.trial(hierarchy, load, settings)
            };
            let tallies = self.schedules.iter().map(|&settings| trial(settings)).collect::<Result<Vec<_>>>()?;
            let is_plain = |own: &Settings| own.policy == Policy::Fifo && own.partitioning == Partitioning::None;
            let fifo = match self.schedules.iter().position(is_plain) {
                Some(at) => tallies[at].weighted,
                None => {
                    let (policy, partitioning, inheritance) = (Policy::Fifo, Partitioning::None, Inheritance::None);
                    trial(Settings { policy, partitioning, inheritance, ..self.schedules[0] })?.weighted
                }
            };
            let results = || self.schedules.iter().copied().zip(&tallies);
            rows.extend(results().map(|(settings, tally)| self.row(workload, settings, tally, fifo)));
            let time_s =
                |point: usize| (i64::from(self.ticks) * self.tick_us * point as i64 / POINTS as i64) as f64 / 1e6;
            panels.push(Panel {
                title: workload.join(", "),
                x_label: "seconds",
                y_label: "staleness, weighted by priority",
                ticks: (0..POINTS).map(|point| time_s(point).to_string()).collect(),
                logarithmic: false,
                series: results()
                    .map(|(settings, tally)| Series { name: self.label(settings), values: tally.line() })
                    .collect(),
            });
        }
        let (stage, place) = match self.stage {
            Stage::Simulated => ("simulated", "simulated on a virtual clock"),
            Stage::Sqlite => ("sqlite", "measured on SQLite"),
            Stage::Postgres(_) => ("postgres", "measured on PostgreSQL"),
        };
        let (measure, tracks) = (name(&MEASURES, self.measure), self.schedules[0].tracks);
        let mut notes = vec![
            format!(
                "12 tables on {tracks} track(s); {} periods of {}, with {} rows in each on average; {} seed(s).",
                self.ticks,
                duration_text(self.tick_us),
                self.rows,
                self.seeds.clone().count()
            ),
            format!(
                "Staleness is {measure}{}, over all tables and the whole time. The total is Σ priority × ∫ staleness dt.",
                if self.measure == Measure::Binary { "" } else { ", in seconds" }
            ),
        ];
        notes.extend(
            matches!(self.stage, Stage::Simulated).then(|| "The times of updates and queries are modelled.".into()),
        );
        let settings = json!({
            "stage": stage, "staleness": measure, "tracks": tracks, "periods": self.ticks,
            "period_s": self.tick_us as f64 / 1e6, "rows": self.rows, "seeds": self.seeds.clone().collect::<Vec<_>>(),
        });
        Ok(Report {
            name: "staleness",
            title: format!("Staleness by schedule, {place}"),
            settings,
            rows,
            notes,
            panels,
        })
    }
}
