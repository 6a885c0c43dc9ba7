//! One job at each duplicate ratio, three ways: with the filter off, with it on, and by the baseline.

use super::{DEDUP_RADIUS_M, DEDUP_WINDOW_MS, LATENESS_MS, NAME, NEAR_M, WITHIN_MS, baseline};
use crate::bench::generate::{self, Delivery, EVENTS, Settings, StreamKind, VISITORS};
use crate::bench::report::{Cell, Figure, Panel, Report, Series, column};
use crate::bench::timed;
use crate::error::{Error, Result, bail};
use crate::{Input, Job, Stats};
use indicatif::HumanCount;
use serde_json::json;
use std::fs::File;
use std::path::Path;

const SELECT: &str =
    "left.Message AS event, left.Title.Topic AS topic, right.Id AS visitor, right.Profile.Name AS name";
/// A smaller gain is within the noise of timing.
const LEAST_GAIN: f64 = 1.05;

#[derive(Debug)]
pub struct Sweep {
    pub duplicate_ratios: Vec<f64>,
    /// In each of the two streams.
    pub count: u64,
    pub seed: u64,
    pub runs: u16,
}

/// On one thread, as the baseline is.
fn join_flags() -> String {
    format!(
        "--left-time Title.Time --left-place Title.Location --right-time Time --right-place Current.Location \
         --lateness {LATENESS_MS}ms --match Target=Profile --near {NEAR_M}m --within {WITHIN_MS}ms --threads 1"
    )
}

fn filter_flags() -> String {
    format!("--left-dedup-key Id --left-dedup-radius {DEDUP_RADIUS_M}m --left-dedup-window {DEDUP_WINDOW_MS}ms")
}

fn dissect(paths: [&Path; 2], flags: &str) -> Result<(Stats, Vec<u8>)> {
    let flags = flags.split_whitespace().chain(["--select", SELECT]);
    let mut rows = Vec::new();
    Ok((Job::join(Input::path(paths[0]), Input::path(paths[1]), flags)?.run(&mut rows)?, rows))
}

fn sorted_lines(rows: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = rows.split_inclusive(|&byte| byte == b'\n').collect();
    lines.sort_unstable();
    lines
}

fn percent(ratio: f64) -> String {
    format!("{}%", (ratio * 1e4).round() / 1e2)
}

impl Sweep {
    /// Both streams have the visitors' rate, so that they cover the same time.
    pub fn rate_per_s() -> f64 {
        Settings::new(&VISITORS, 0).rate_per_s
    }

    pub fn run(&self) -> Result<Report> {
        let folder = tempfile::tempdir().map_err(|error| Error::io("cannot make a temporary folder", &error))?;
        let [events, visitors] = ["events.ndjson", "visitors.ndjson"].map(|name| folder.path().join(name));
        self.generate(&VISITORS, 0.0, &visitors)?;
        let rows = self.duplicate_ratios.iter().map(|&ratio| {
            self.generate(&EVENTS, ratio, &events)?;
            self.measure(ratio, [&events, &visitors])
        });
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let count = HumanCount(self.count);
        Ok(Report {
            name: NAME,
            title: format!("Filter selectivity: {count} events joined to {count} visitors, on one thread"),
            settings: json!({
                "count": self.count, "seed": self.seed, "runs": self.runs, "rate_per_s": Self::rate_per_s(),
                "join": join_flags(), "filter": filter_flags(), "select": SELECT,
            }),
            notes: self.notes(&rows),
            panels: self.panels(&rows),
            rows,
        })
    }

    fn generate(&self, kind: &'static StreamKind, duplicate_ratio: f64, path: &Path) -> Result<()> {
        let (seed, rate_per_s, usual) = (self.seed, Self::rate_per_s(), Settings::new(kind, self.count));
        let settings = Settings { seed, rate_per_s, duplicate_ratio, disorder_ms: LATENESS_MS, ..usual };
        let mut file = File::create(path).map_err(|error| Error::io(path.display(), &error))?;
        generate::write(&settings, Delivery::NDJSON, &mut file)
    }

    fn measure(&self, ratio: f64, paths: [&Path; 2]) -> Result<Vec<Cell>> {
        let flags = [join_flags(), format!("{} {}", join_flags(), filter_flags())];
        let jobs = flags.each_ref().map(|flags| move || dissect(paths, flags));
        let [((off, _), off_s), ((on, rows), on_s)] = timed(self.runs, jobs)?;
        let [(baseline, baseline_s)] = timed(self.runs, [|| baseline::run(paths)])?;
        let [rows, baseline_rows] = [&rows, &baseline.rows].map(|rows| sorted_lines(rows));
        if rows != baseline_rows {
            let (at, ours, theirs) = (percent(ratio), rows.len(), baseline_rows.len());
            bail!(
                "at {at} duplicates, the job's {ours} rows are not the baseline's {theirs}; this is a bug in docjoin"
            );
        }
        let speed = |seconds: f64| Figure::PerSecond(2.0 * self.count as f64 / seconds);
        Ok(vec![
            Cell::new("duplicate_ratio", "dupli-\ncates", Figure::Setting(percent(ratio), ratio)),
            Cell::new("events_passed", "events\npassed", Figure::Count(on.inputs[0].passed)),
            Cell::new("pairs_off", "pairs\noff", Figure::Count(baseline.pairs)),
            Cell::new("pairs_on", "pairs\non", Figure::Count(baseline.fresh_pairs)),
            Cell::new("rows_off", "rows\noff", Figure::Count(off.rows)),
            Cell::new("rows_on", "rows\non", Figure::Count(on.rows)),
            Cell::new("documents_per_s_off", "docs/s\noff", speed(off_s)),
            Cell::new("documents_per_s_on", "docs/s\non", speed(on_s)),
            Cell::new("documents_per_s_baseline", "docs/s\nbaseline", speed(baseline_s)),
            Cell::new("gain_over_off", "on /\noff", Figure::Factor(off_s / on_s)),
            Cell::new("gain_over_baseline", "on /\nbaseline", Figure::Factor(baseline_s / on_s)),
            Cell::new("peak_state_bytes_off", "state\noff", Figure::Bytes(off.peak_state_bytes)),
            Cell::new("peak_state_bytes_on", "state\non", Figure::Bytes(on.peak_state_bytes)),
            Cell::new("peak_state_bytes_baseline", "state\nbaseline", Figure::Bytes(baseline.peak_state_bytes(paths)?)),
        ])
    }

    fn notes(&self, rows: &[Vec<Cell>]) -> Vec<String> {
        let mut notes = vec![
            "off, on: the dissected job without and with the duplicate filter.".into(),
            "pairs: near in time and place, as the baseline counts them. rows: those that the pattern accepts too."
                .into(),
            "baseline: builds every tree, joins by time and place, then filters. Its rows were the same as on's."
                .into(),
            format!(
                "Speeds are medians of {} run(s). The baseline's state is a lower bound: its trees alone.",
                self.runs
            ),
        ];
        for (key, subject) in [("gain_over_off", "The filter"), ("gain_over_baseline", "Dissection")] {
            let gains = self.duplicate_ratios.iter().zip(column(rows, key));
            let unpaid: Vec<_> = gains.filter(|gain| gain.1 < LEAST_GAIN).map(|gain| percent(*gain.0)).collect();
            if !unpaid.is_empty() {
                notes.push(format!("{subject} does not pay in speed (under {LEAST_GAIN}x) at {}.", unpaid.join(", ")));
            }
        }
        notes
    }

    fn panels(&self, rows: &[Vec<Cell>]) -> Vec<Panel> {
        let panel = |title: &str, y_label, logarithmic, lines: &[(&str, &str)]| Panel {
            title: title.into(),
            x_label: "duplicates among the events",
            y_label,
            ticks: self.duplicate_ratios.iter().copied().map(percent).collect(),
            logarithmic,
            series: lines.iter().map(|&(name, key)| Series { name: name.into(), values: column(rows, key) }).collect(),
        };
        let three_ways = |title, y_label, logarithmic, stem: &str| {
            let [on, off, baseline] = ["on", "off", "baseline"].map(|way| format!("{stem}_{way}"));
            let lines = [("filter on", &*on), ("filter off", &off), ("baseline: trees, join first", &baseline)];
            panel(title, y_label, logarithmic, &lines)
        };
        let stages = [
            ("rows, filter on", "rows_on"),
            ("rows, filter off", "rows_off"),
            ("pairs that the baseline joins", "pairs_off"),
            ("events that pass the filter", "events_passed"),
        ];
        let gains = [("over the baseline", "gain_over_baseline"), ("over filter off", "gain_over_off")];
        vec![
            panel("What each stage lets through", "count (log scale)", true, &stages),
            three_ways("Throughput", "documents a second", false, "documents_per_s"),
            three_ways("Peak state", "bytes (log scale)", true, "peak_state_bytes"),
            panel("Speed with the filter on", "times as fast", false, &gains),
        ]
    }
}
