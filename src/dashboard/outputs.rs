//! What is kept of an output's rows: the latest, and the spread of each numeric column.

use super::cells::{self, Cells, MAX_COLUMNS, RowReader};
use super::history::{History, Measure, Spread};
use super::latest::Latest;
use crate::observe::{LATEST_ROWS, RowSamples};
use serde_json::{Value, json};

/// For each output, how many numeric columns are plotted.
const MAX_PLOTTED: usize = 8;

/// Each row's number, and its bytes unless it was too large.
#[derive(Default)]
pub struct LatestRows(pub Latest<(u64, Vec<u8>), LATEST_ROWS>);

impl LatestRows {
    /// The newest row comes first.
    pub fn to_json(&self, reader: &RowReader) -> Value {
        let read =
            |(number, bytes): &(u64, Vec<u8>)| (*number, (!bytes.is_empty()).then(|| reader.read_written(bytes)));
        let rows = Vec::from_iter(self.0.0.iter().rev().map(read));
        let mut fullest: Vec<&Cells> = rows.iter().flat_map(|row| &row.1).collect();
        // A row with no nulls knows the columns' order.
        fullest.sort_by_key(|cells| std::cmp::Reverse(cells.len()));
        let mut columns: Vec<&str> = Vec::new();
        for (name, _) in fullest.into_iter().flatten() {
            columns.extend((columns.len() < MAX_COLUMNS && !columns.contains(&name.as_str())).then_some(name.as_str()));
        }
        let arrange = |cells: &Cells| -> Value {
            let cell = |column: &&str| json!(cells.iter().find(|cell| cell.0 == *column).map(|cell| &cell.1));
            columns.iter().map(cell).collect()
        };
        let rows = rows.iter().map(|(number, cells)| json!({ "number": number, "cells": cells.as_ref().map(arrange) }));
        json!({ "columns": columns, "rows": Value::from_iter(rows) })
    }
}

struct Column {
    step: usize,
    name: String,
    /// Since the start.
    spread: Spread,
}

/// Those of all the outputs, in the order in which they first came.
#[derive(Default)]
pub struct NumericColumns {
    all: Vec<Column>,
    /// The steps that have had rows which were not read.
    sampled_steps: std::collections::BTreeSet<usize>,
}

impl NumericColumns {
    pub fn add(&mut self, step: usize, rows: &RowSamples, reader: &RowReader, history: &mut History) {
        if rows.drawn.len() < rows.count || rows.drawn.iter().any(Vec::is_empty) {
            self.sampled_steps.insert(step);
        }
        let weight = rows.count as f64 / rows.drawn.len() as f64;
        for (name, cell) in rows.drawn.iter().flat_map(|row| reader.read_written(row)) {
            if let Some(value) = cells::number(&cell)
                && let Some(column) = self.find(step, name)
            {
                self.all[column].spread.add(value, weight);
                history.add(Measure::Column(column), value, weight);
            }
        }
    }

    fn find(&mut self, step: usize, name: String) -> Option<usize> {
        let known = self.all.iter().position(|column| column.step == step && column.name == name);
        if known.is_some() || self.all.iter().filter(|column| column.step == step).count() == MAX_PLOTTED {
            return known;
        }
        self.all.push(Column { step, name, spread: Spread::EMPTY });
        Some(self.all.len() - 1)
    }

    pub fn to_json(&self) -> Value {
        Value::from_iter(self.all.iter().map(|Column { step, name, spread }| {
            json!({ "step": step, "name": name, "spread": spread.to_json(), "is_sample": self.sampled_steps.contains(step) })
        }))
    }
}
