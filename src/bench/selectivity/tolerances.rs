//! The message filter on one input, at each combination of radius and window.

use super::NAME;
use crate::bench::report::{Cell, Figure, Panel, Report, Series, column};
use crate::bench::timed;
use crate::connect::Location;
use crate::error::{Result, bail};
use crate::observe::{Observer, printable};
use crate::runtime::Run;
use crate::spec::Spec;
use serde_json::json;
use std::collections::HashSet;

/// A tolerance as it was typed, and its value.
pub type Typed<T> = (String, T);

#[derive(Debug)]
pub struct Tolerances {
    /// A filter with all its other options.
    pub job: Spec,
    pub radii_m: Vec<Typed<f64>>,
    pub windows_us: Vec<Typed<i64>>,
    pub runs: u16,
}

/// An empty list still gives one row, with that tolerance unset.
fn choices<T: Clone>(list: &[Typed<T>]) -> Vec<Option<Typed<T>>> {
    if list.is_empty() { vec![None] } else { list.iter().cloned().map(Some).collect() }
}

fn spellings<T>(list: &[Typed<T>]) -> Vec<String> {
    list.iter().map(|typed| typed.0.clone()).collect()
}

/// Passes each message on once, however many runs raise it.
struct Unrepeated<'o> {
    observer: &'o mut dyn Observer,
    heard: HashSet<String>,
}

impl Observer for Unrepeated<'_> {
    fn warning(&mut self, message: &str) {
        if self.heard.insert(message.into()) {
            self.observer.warning(message);
        }
    }

    fn note(&mut self, message: &str) {
        if self.heard.insert(message.into()) {
            self.observer.note(message);
        }
    }
}

impl Tolerances {
    pub fn run(mut self, observer: &mut dyn Observer) -> Result<Report> {
        let (mut rows, mut observer) = (Vec::new(), Unrepeated { observer, heard: HashSet::new() });
        for radius in choices(&self.radii_m) {
            for window in choices(&self.windows_us) {
                let options = &mut self.job.inputs[0].options;
                options.dedup_radius_m = radius.as_ref().map(|radius| radius.1);
                options.dedup_window_us = window.as_ref().map(|window| window.1);
                let radius =
                    radius.clone().map(|(typed, m)| Cell::new("radius_m", "radius", Figure::Setting(typed, m)));
                let window =
                    window.map(|(typed, us)| Cell::new("window_s", "window", Figure::Setting(typed, us as f64 / 1e6)));
                rows.push(radius.into_iter().chain(window).chain(self.measure(&mut observer)?).collect());
            }
        }
        let input = printable(&self.job.inputs[0].input.name()).to_string();
        Ok(Report {
            name: NAME,
            title: format!("Filter selectivity on {input}"),
            settings: json!({
                "input": input, "radii": spellings(&self.radii_m), "windows": spellings(&self.windows_us),
                "runs": self.runs, "threads": self.job.tuning.threads,
            }),
            notes: Vec::new(),
            panels: self.panels(&rows),
            rows,
        })
    }

    fn measure(&self, observer: &mut dyn Observer) -> Result<Vec<Cell>> {
        let run = Run::prepare(&self.job)?;
        if let Some(once) = run.locations().find(|at| matches!(at, Location::Stdin) || at.size_bytes().is_none()) {
            bail!("{} can be read only once, and each row reads the input again; save it to a file first", once.name());
        }
        let run = || run.execute(vec![&mut crate::connect::Writer(std::io::sink())], observer, &Default::default());
        let [(stats, seconds)] = timed(self.runs, [run])?;
        let counts = stats.inputs[0];
        let mut cells = counts.named().map(|(fate, count)| Cell::new(fate, fate, Figure::Count(count))).to_vec();
        cells.extend([
            Cell::new("pass_ratio", "pass ratio", Figure::Share(counts.passed as f64 / counts.read.max(1) as f64)),
            Cell::new("seconds", "seconds", Figure::Seconds(seconds)),
            Cell::new("peak_state_bytes", "peak state", Figure::Bytes(stats.peak_state_bytes)),
        ]);
        Ok(cells)
    }

    /// Windows run along the axis, with a line for each radius; or radii, where at most one window was given.
    fn panels(&self, rows: &[Vec<Cell>]) -> Vec<Panel> {
        let (radii, windows) = (spellings(&self.radii_m), spellings(&self.windows_us));
        let (x_label, ticks, line_label, lines) = match windows.len() > 1 || radii.is_empty() {
            true => ("dedup window", windows, "radius", radii),
            false => ("dedup radius", radii, "window", windows),
        };
        let name = |line: usize| lines.get(line).map_or(format!("any {line_label}"), |at| format!("{line_label} {at}"));
        let panel = |title, y_label, key, scale: f64| {
            let values: Vec<f64> = column(rows, key).iter().map(|value| value * scale).collect();
            let series = values.chunks(ticks.len().max(1)).enumerate();
            let series = series.map(|(line, values)| Series { name: name(line), values: values.into() }).collect();
            Panel { title: String::from(title), x_label, y_label, ticks: ticks.clone(), logarithmic: false, series }
        };
        vec![
            panel("What the filter lets through", "% of the documents read", "pass_ratio", 100.0),
            panel("Peak state", "bytes", "peak_state_bytes", 1.0),
        ]
    }
}
