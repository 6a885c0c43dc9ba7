//! What every benchmark returns: rows of figures, shown as a table and saved as JSON and an SVG plot.

mod plot;

pub use plot::{Panel, Series};

use crate::connect::{Appears, OutputFile};
use crate::error::{Error, Result};
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;

/// A measured value. Its kind says how the table shows it, while JSON has the plain number.
#[derive(Debug, Clone)]
pub enum Figure {
    Count(u64),
    Bytes(u64),
    Seconds(f64),
    PerSecond(f64),
    /// From 0 to 1, shown as a percentage.
    Share(f64),
    Factor(f64),
    /// A setting as it was typed, and its value.
    Setting(String, f64),
    Name(&'static str),
}

impl Figure {
    fn number(&self) -> f64 {
        match *self {
            Self::Count(whole) | Self::Bytes(whole) => whole as f64,
            Self::Seconds(real) | Self::PerSecond(real) | Self::Share(real) | Self::Factor(real) => real,
            Self::Setting(_, real) => real,
            Self::Name(_) => f64::NAN,
        }
    }

    fn to_json(&self) -> Value {
        match *self {
            Self::Count(whole) | Self::Bytes(whole) => whole.into(),
            Self::Name(name) => name.into(),
            _ => self.number().into(),
        }
    }

    fn to_text(&self) -> String {
        match self {
            Self::Count(count) => HumanCount(*count).to_string(),
            Self::Bytes(bytes) => HumanBytes(*bytes).to_string(),
            Self::Seconds(seconds) => format!("{seconds:.3}"),
            Self::PerSecond(rate) => HumanCount(rate.round() as u64).to_string(),
            Self::Share(share) => format!("{:.1}%", share * 100.0),
            Self::Factor(factor) => format!("{factor:.2}x"),
            Self::Setting(typed, _) => typed.clone(),
            Self::Name(name) => (*name).into(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Cell {
    /// Its name in JSON.
    key: &'static str,
    /// Its column's heading, of one line or several.
    heading: &'static str,
    figure: Figure,
}

impl Cell {
    pub fn new(key: &'static str, heading: &'static str, figure: Figure) -> Self {
        Self { key, heading, figure }
    }
}

/// The figures under one key, a row each.
pub fn column(rows: &[Vec<Cell>], key: &str) -> Vec<f64> {
    rows.iter().flatten().filter(|cell| cell.key == key).map(|cell| cell.figure.number()).collect()
}

#[derive(Debug)]
pub struct Report {
    /// The files' stem.
    pub name: &'static str,
    pub title: String,
    /// What is needed to repeat the measurement.
    pub settings: Value,
    /// Each has the same keys in the same order.
    pub rows: Vec<Vec<Cell>>,
    /// Lines under the table.
    pub notes: Vec<String>,
    pub panels: Vec<Panel>,
}

impl Report {
    pub fn to_text(&self) -> String {
        let first = self.rows.first().map_or(&[][..], Vec::as_slice);
        let heading_lines = first.iter().map(|cell| cell.heading.lines().count()).max().unwrap_or(0);
        // Headings are aligned at the bottom, next to the figures.
        let headings = (0..heading_lines).rev().map(|from_last| {
            first.iter().map(|cell| cell.heading.lines().nth_back(from_last).unwrap_or_default().into()).collect()
        });
        let figures = self.rows.iter().map(|row| row.iter().map(|cell| cell.figure.to_text()).collect());
        let lines: Vec<Vec<String>> = headings.chain(figures).collect();
        let width = |at| lines.iter().filter_map(|line| line.get(at)).map(|text: &String| text.chars().count()).max();
        let widths: Vec<usize> = (0..first.len()).filter_map(width).collect();
        let mut text = format!("{}\n\n", self.title);
        for line in &lines {
            let cells: Vec<_> = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}")).collect();
            text += cells.join("  ").trim_end();
            text.push('\n');
        }
        if !self.notes.is_empty() {
            text += &format!("\n{}\n", self.notes.join("\n"));
        }
        text
    }

    fn to_json(&self) -> Value {
        let row = |row: &Vec<Cell>| row.iter().map(|cell| (cell.key, cell.figure.to_json())).collect::<Value>();
        json!({
            "bench": self.name,
            "title": self.title,
            "version": env!("CARGO_PKG_VERSION"),
            "machine": {
                "os": std::env::consts::OS,
                "arch": std::env::consts::ARCH,
                "cores": std::thread::available_parallelism().map_or(1, usize::from),
            },
            "settings": self.settings,
            "rows": self.rows.iter().map(row).collect::<Value>(),
            "notes": self.notes,
        })
    }

    pub fn files(&self, folder: &Path) -> [std::path::PathBuf; 2] {
        ["json", "svg"].map(|extension| folder.join(self.name).with_extension(extension))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let texts = [format!("{:#}\n", self.to_json()), plot::svg(&self.title, &self.panels)?];
        self.files(folder).iter().zip(texts).try_for_each(|(path, text)| {
            let mut file = OutputFile::create(path, Appears::Whole)?;
            file.write_all(text.as_bytes()).map_err(|error| Error::new(error.to_string()))?;
            file.finish()
        })
    }
}
