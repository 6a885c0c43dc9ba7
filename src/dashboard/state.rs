//! All that the server knows of the job, and the JSON that the page is drawn from. `page/state.d.ts` describes that.

use super::cells::{self, Cells, MAX_COLUMNS, excerpt};
use super::history::{History, Moment};
use super::inbox::{Ending, Inbox, Latest, Messages, Reject, Rejects};
use super::layout::Layout;
use super::map::{Layer, rounded};
use super::seconds_between;
use super::stored::Stored;
use crate::format::{Format, bson, json};
use crate::observe::{Progress, Samples, Snapshot};
use crate::plan::Port;
use serde_json::{Value, json};

/// For each output, how many numeric columns are plotted.
const MAX_SERIES: usize = 8;

#[derive(Default)]
struct StepSamples {
    /// Each row's number, and its cells unless it was too large.
    rows: Latest<(u64, Option<Cells>), 20>,
    layers: [Layer; 2],
}

pub struct JobState {
    pub layout: Layout,
    pub stored: Stored,
    pub started_us: i64,
    /// When the job last reported its counts.
    pub heard_us: i64,
    pub snapshot: Snapshot,
    pub ending: Option<Ending>,
    has_counts: bool,
    now_us: i64,
    progress: Option<Progress>,
    history: History,
    samples: Vec<StepSamples>,
    /// The step and the column of each series in the history.
    series: Vec<(usize, String)>,
    matches: Latest<[[f64; 2]; 2], 200>,
    rejects: Rejects,
    messages: Messages,
}

fn reject_to_json(reject: &Reject) -> Value {
    let as_json = || bson::unpack(&reject.raw).map(|document| json::write::tree(document.value()).to_string());
    let document = match reject.format {
        Format::Bson => as_json().unwrap_or_else(|| reject.raw.escape_ascii().to_string()),
        Format::Parquet | Format::Arrow => crate::format::packed::row_as_json(&reject.raw),
        _ => String::from_utf8_lossy(&reject.raw).split_whitespace().collect::<Vec<_>>().join(" "),
    };
    let (spot, document) = (excerpt(&reject.spot, 400), excerpt(&document, 300));
    json!({ "spot": spot, "reason": reject.reason.name(), "message": reject.message, "document": document })
}

impl StepSamples {
    /// The newest row comes first.
    fn table(&self) -> Value {
        let rows = self.rows.0.iter().rev();
        let mut fullest: Vec<&Cells> = rows.clone().flat_map(|row| &row.1).collect();
        // A row with no nulls knows the columns' order.
        fullest.sort_by_key(|cells| std::cmp::Reverse(cells.len()));
        let mut columns: Vec<&str> = Vec::new();
        for (name, _) in fullest.into_iter().flatten() {
            columns.extend((columns.len() < MAX_COLUMNS && !columns.contains(&name.as_str())).then_some(name.as_str()));
        }
        let arrange = |cells: &Cells| -> Value {
            columns
                .iter()
                .map(|column| json!(cells.iter().find(|cell| cell.0 == *column).map(|cell| &cell.1)))
                .collect()
        };
        let rows: Value =
            rows.map(|(number, cells)| json!({ "number": number, "cells": cells.as_ref().map(arrange) })).collect();
        json!({ "columns": columns, "rows": rows })
    }
}

impl JobState {
    pub fn new(layout: Layout, stored: Stored, now_us: i64) -> Self {
        let (inputs, steps) =
            (vec![Default::default(); layout.inputs.len()], vec![Default::default(); layout.steps.len()]);
        let mut job = Self {
            samples: layout.steps.iter().map(|_| StepSamples::default()).collect(),
            layout,
            stored,
            started_us: now_us,
            heard_us: now_us,
            snapshot: Snapshot { inputs, steps, ..Snapshot::default() },
            ending: None,
            has_counts: false,
            now_us,
            progress: None,
            history: History::default(),
            series: Vec::new(),
            matches: Latest::default(),
            rejects: Latest::default(),
            messages: Latest::default(),
        };
        job.update(Inbox::default(), now_us);
        job
    }

    pub fn update(&mut self, news: Inbox, now_us: i64) {
        self.now_us = now_us;
        if news.snapshot.is_some() || news.progress.is_some() {
            self.heard_us = now_us;
        }
        if let Some(snapshot) = news.snapshot {
            // A resumed job's counts do not start from zero, and the first jump must not be drawn as a rate.
            if !std::mem::replace(&mut self.has_counts, true) {
                self.history = History::default();
            }
            self.snapshot = snapshot;
        }
        (self.progress, self.ending) = (news.progress.or(self.progress), news.ending);
        self.rejects.add(news.rejects.0);
        self.messages.add(news.messages.0);
        for (step, samples) in news.samples.0.into_iter().flat_map(|tick| tick.into_iter().enumerate()) {
            self.add_samples(step, samples);
        }
        let inputs = self.snapshot.inputs.iter();
        let written = self.layout.steps.iter().zip(&self.snapshot.steps).filter(|step| step.0.output.is_some());
        self.history.add_moment(Moment {
            time_us: now_us,
            read: inputs.clone().map(|input| input.counts.read).collect(),
            lags_s: inputs.clone().map(|input| Some(seconds_between(input.watermark_us?, now_us))).collect(),
            dropped: inputs.map(|input| input.counts.rejected + input.counts.late).sum(),
            rows: written.map(|step| step.1.rows).sum(),
            state_bytes: self.snapshot.state_bytes,
            staleness_s: self.stored.staleness_s(),
        });
    }

    fn add_samples(&mut self, step: usize, samples: Samples) {
        self.matches.add(samples.matches.into_iter().map(|ends| ends.map(|at| at.map(rounded))));
        for (layer, places) in self.samples[step].layers.iter_mut().zip(samples.places) {
            places.iter().for_each(|place| layer.add(place));
        }
        for (number, bytes) in samples.rows {
            let output = self.layout.steps[step].output.as_ref();
            let cells = output.zip(bytes).map(|(output, bytes)| output.reader.read(&bytes));
            for (column, cell) in cells.iter().flatten() {
                if let Some(number) = cells::number(cell)
                    && let Some(series) = self.series_of(step, column)
                {
                    self.history.add_number(series, number);
                }
            }
            self.samples[step].rows.push((number, cells));
        }
    }

    fn series_of(&mut self, step: usize, column: &str) -> Option<usize> {
        let known = self.series.iter().position(|series| series.0 == step && series.1 == column);
        if known.is_some() || self.series.iter().filter(|series| series.0 == step).count() == MAX_SERIES {
            return known;
        }
        self.series.push((step, column.into()));
        Some(self.series.len() - 1)
    }

    fn inputs_to_json(&self) -> Value {
        let inputs = self.layout.inputs.iter().zip(&self.snapshot.inputs).map(|(input, now)| {
            json!({
                "role": input.role,
                "name": input.name,
                "is_table": input.is_table,
                "has_ended": now.has_ended,
                "counts": now.counts.named().into_iter().collect::<Value>(),
            })
        });
        inputs.collect()
    }

    fn steps_to_json(&self) -> Value {
        let steps = self.layout.steps.iter().zip(&self.snapshot.steps).zip(&self.samples).map(|((step, now), samples)| {
            json!({
                "title": step.title,
                "feeds": step.feeds,
                "rows": now.rows,
                "matches": now.matches,
                "output": step.output.as_ref().map(|output| json!({ "name": output.name, "table": samples.table() })),
            })
        });
        steps.collect()
    }

    /// `span` is one of [`super::history::SPANS`].
    pub fn to_json(&self, span: usize) -> Value {
        let (status, error) = match &self.ending {
            None => ("running", None),
            Some(Ending::Finished) => ("finished", None),
            Some(Ending::Stopped) => ("stopped", None),
            Some(Ending::Failed(message)) => ("failed", Some(excerpt(message, 1000))),
        };
        let share = |progress: Progress| Some(progress.read_bytes as f64 / progress.total_bytes?.max(1) as f64);
        let layer = |(name, port): &(String, Port)| self.samples[port.node].layers[port.side].to_json(name);
        let messages = self.messages.0.iter().rev().map(|(level, text)| json!({ "level": level, "text": text }));
        json!({
            "status": status,
            "error": error,
            "started_ms": self.started_us / 1000,
            "now_ms": self.now_us / 1000,
            "silent_s": seconds_between(self.heard_us, self.now_us),
            "share_read": self.progress.and_then(share),
            "inputs": self.inputs_to_json(),
            "steps": self.steps_to_json(),
            "stored": self.stored.to_json(),
            "history": self.history.to_json(span),
            "series": self.series.iter().map(|(step, column)| json!({ "step": step, "column": column })).collect::<Value>(),
            "is_planar": self.layout.is_planar,
            "layers": self.layout.layers.iter().map(layer).collect::<Value>(),
            "matches": self.matches.0,
            "rejects": self.rejects.0.iter().rev().map(reject_to_json).collect::<Value>(),
            "messages": messages.collect::<Value>(),
        })
    }
}
