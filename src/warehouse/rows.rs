//! Turns a batch's rows, which wait in the store as lines of JSON, into cells.

use super::catalog::{Base, Type};
use super::store::{Cell, Refusal};
use crate::document::number::Decimal;
use crate::document::{Value, time};
use crate::error::{Error, Result};
use crate::render::DELETION;
use jiter::{Jiter, Peek};

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(format!("a batch in docjoin_batches is damaged: {why}"))
}

fn number(spelling: &str) -> Cell<'_> {
    spelling.parse().map_or(Cell::Number(spelling), Cell::Integer)
}

/// Extended JSON stands for the value that it wraps. Any other object or array is stored as JSON text.
fn container(json: &str) -> Cell<'_> {
    let unwrap = || {
        let (key, text) = json.strip_prefix("{\"$")?.strip_suffix("\"}")?.split_once("\":\"")?;
        let is_number = crate::document::number::json_number_bytes(text.as_bytes()) == Some(text.len());
        match key {
            _ if text.contains(['"', '\\']) => None,
            "numberLong" | "numberInt" | "numberDouble" | "numberDecimal" if is_number => Some(number(text)),
            "oid" | "date" | "numberDouble" => Some(text.into()),
            _ => None,
        }
    };
    unwrap().unwrap_or(json.into())
}

fn cell<'l>(parser: &mut Jiter<'l>, line: &'l str, column: Type) -> Result<Cell<'l>> {
    let (peek, start) = (parser.peek().map_err(damaged)?, parser.current_index());
    parser.known_skip(peek).map_err(damaged)?;
    let json = &line[start..parser.current_index()];
    let cell = match peek {
        Peek::Null => Cell::Null,
        Peek::True | Peek::False => Cell::Boolean(peek == Peek::True),
        Peek::String if json.contains('\\') => {
            Cell::Text(serde_json::from_str::<String>(json).map_err(damaged)?.into())
        }
        Peek::String => json[1..json.len() - 1].into(),
        Peek::Array | Peek::Object => container(json),
        _ => number(json),
    };
    Ok(match &cell {
        Cell::Text(text) if column == Type::Time => {
            time::instant_us(Value::text(text), &time::UTC).map_or(cell, Cell::Time)
        }
        // SQLite keeps a fraction as a double, which is sure of only so many digits.
        Cell::Number(digits)
            if column == Type::Decimal
                && Decimal::json(digits.as_bytes()).is_some_and(|it| it.digit_count() > f64::DIGITS as usize) =>
        {
            (*digits).into()
        }
        _ => cell,
    })
}

/// Adds a row's cells to `cells`, then its partition's start, which it returns. That is null if its time is out of range.
fn add_cells<'l>(cells: &mut Vec<Cell<'l>>, line: &'l str, base: &Base) -> Result<Option<i64>> {
    let (mut parser, mut last_value) = (Jiter::new(line.as_bytes()), "");
    for (index, (_, column)) in base.columns.iter().enumerate() {
        let key = if index == 0 { parser.next_object_bytes() } else { parser.next_key_bytes() };
        key.map_err(damaged)?.ok_or_else(|| damaged("a row is too short"))?;
        last_value = &line[parser.current_index()..];
        cells.push(cell(&mut parser, line, *column)?);
    }
    // A time that no date can spell comes as a bare count, which would be read in another unit.
    let start_us = match cells.last() {
        Some(&Cell::Time(time_us)) if last_value.contains(':') => Some(time_us - time_us.rem_euclid(base.partition_us)),
        _ => None,
    };
    cells.push(start_us.map_or(Cell::Null, Cell::Time));
    Ok(start_us)
}

/// Each of `values` is JSON already.
pub fn json_line<'n>(names: impl Iterator<Item = &'n str>, values: &[Cell]) -> String {
    let member = |(name, value): (&str, &Cell)| format!("{}:{}", serde_json::Value::from(name), value.text());
    format!("{{{}}}", names.zip(values).map(member).collect::<Vec<_>>().join(","))
}

pub struct Row<'l> {
    pub line: &'l str,
    /// `None` if it deletes the row that has its key.
    pub partition_us: Option<i64>,
    is_refused: bool,
}

/// One piece of a batch.
#[derive(Default)]
pub struct Rows<'l> {
    rows: Vec<Row<'l>>,
    /// Row after row, a cell for each of the table's columns.
    pub cells: Vec<Cell<'l>>,
    /// Lines, each with why it was refused.
    pub refused: Vec<(&'l str, String)>,
}

impl<'l> Rows<'l> {
    pub fn parse(base: &Base, lines: &'l [u8]) -> Result<Self> {
        let (mut all, rowtime) = (Self::default(), base.columns.len() - 1);
        for line in str::from_utf8(lines).map_err(damaged)?.lines() {
            let (is_deletion, first) = (line.as_bytes().starts_with(&DELETION), all.cells.len());
            let line = &line[if is_deletion { DELETION.len() } else { 0 }..];
            let start_us = add_cells(&mut all.cells, line, base)?;
            let cells = &mut all.cells[first..];
            let needs_time = !is_deletion || base.key.iter().any(|&at| at >= rowtime);
            let why = match base.key.iter().zip(base.key_names()).find(|key| cells[*key.0] == Cell::Null) {
                _ if needs_time && start_us.is_none() => Some("its time is out of range".into()),
                null => null.map(|(_, name)| format!("{name} is null, and is in the table's key")),
            };
            if let Some(why) = why {
                all.cells.truncate(first);
                // No row was stored under such a key.
                all.refused.extend((!is_deletion).then_some((line, why)));
                continue;
            }
            if is_deletion {
                // No other value may be held against it.
                (0..cells.len()).filter(|at| !base.key.contains(at)).for_each(|at| cells[at] = Cell::Null);
            }
            all.rows.push(Row { line, partition_us: start_us.filter(|_| !is_deletion), is_refused: false });
        }
        Ok(all)
    }

    /// Those that have cells.
    pub fn offered(&self) -> &[Row<'l>] {
        &self.rows
    }

    pub fn refuse(&mut self, refusals: Vec<Refusal>) {
        for Refusal { row, why } in refusals {
            self.rows[row].is_refused = true;
            self.refused.push((self.rows[row].line, why));
        }
    }

    pub fn taken(&self) -> impl Iterator<Item = &Row<'l>> {
        self.rows.iter().filter(|row| !row.is_refused)
    }
}
