//! The sampled rows under a possible header, which the rows above them are compared with.

use super::content::{Content, has_value};
use std::borrow::Cow;

/// A row's cells, trimmed.
pub(super) type Texts<'b> = Vec<Cow<'b, str>>;

const MAX_LABEL_ROWS: usize = 4;

pub(super) struct Body<'r> {
    /// The first rows, for as long as they have no number or time. They may be labels.
    pub leading: Vec<&'r Texts<'r>>,
    /// The rows after those.
    pub rows: Vec<&'r Texts<'r>>,
    /// What each column of `rows` mostly holds.
    pub columns: Vec<Content>,
}

/// The units of pure numbers, which are numbers themselves.
pub(super) fn is_scale(text: &str) -> bool {
    matches!(text, "1" | "0.001" | "1e-3" | "1e-6" | "1e-9")
}

impl<'r> Body<'r> {
    pub fn under(header: &Texts, below: &'r [Texts<'r>]) -> Self {
        let is_wordy = |row: &Texts| {
            let has_units = row.iter().filter(|cell| super::content::is_unit(cell)).count() >= 2;
            row.iter().all(|cell| !Content::of(cell).is_value() || (has_units && is_scale(cell)))
        };
        // Files that were put together repeat their first rows.
        let others = || below.iter().filter(|row| *row != header);
        let mut leading: Vec<&Texts> = Vec::new();
        for row in others().take_while(|row| is_wordy(row)) {
            leading.extend((!leading.contains(&row)).then_some(row));
        }
        let is_text = leading.len() > MAX_LABEL_ROWS;
        leading.truncate(MAX_LABEL_ROWS);
        let is_comment = |row: &Texts| row.first().is_some_and(|cell| cell.starts_with('#')) && !has_value(row);
        let rows = others().filter(|row| is_text || !(leading.contains(row) || is_comment(row)));
        let mut body = Self { rows: rows.collect(), leading, columns: Vec::new() };
        body.columns = (0..header.len()).map(|column| body.usual_content(column)).collect();
        body
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &'r str> {
        self.rows.iter().filter_map(move |row| row.get(column)).map(|cell| &**cell)
    }

    fn usual_content(&self, column: usize) -> Content {
        let mut counts = [0; 4];
        self.cells(column).for_each(|cell| counts[Content::of(cell) as usize] += 1);
        match counts {
            [0, 0, 0, _] => Content::Missing,
            [words, numbers, times, _] if words >= numbers + times => Content::Words,
            [_, numbers, times, _] if times > numbers => Content::Time,
            _ => Content::Number,
        }
    }

    /// The columns of numbers or times in which `row` has words, other than those that the data has there too.
    pub fn worded_columns(&self, row: &Texts) -> Vec<usize> {
        let is_worded = |&column: &usize| {
            self.columns[column].is_value()
                && Content::of(&row[column]) == Content::Words
                && self.cells(column).all(|cell| cell != row[column])
        };
        (0..row.len().min(self.columns.len())).filter(is_worded).collect()
    }
}
