//! Turns a batch's rows, which wait in the store as lines of JSON, into cells, and inserts those.

use super::catalog::{Base, Type};
use super::store::{Cell, Session};
use crate::document::number::Decimal;
use crate::document::{Value, time};
use crate::error::{Error, Result};
use jiter::{Jiter, Peek};
use std::collections::BTreeSet;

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

/// Adds a row's cells to `cells`, then its partition's start, which it returns. If its time is out of range, it adds none.
fn add_cells<'l>(cells: &mut Vec<Cell<'l>>, line: &'l str, base: &Base) -> Result<Option<i64>> {
    let (mut parser, first) = (Jiter::new(line.as_bytes()), cells.len());
    let mut last_value = "";
    for (index, (_, column)) in base.columns.iter().enumerate() {
        let key = if index == 0 { parser.next_object_bytes() } else { parser.next_key_bytes() };
        key.map_err(damaged)?.ok_or_else(|| damaged("a row is too short"))?;
        last_value = &line[parser.current_index()..];
        cells.push(cell(&mut parser, line, *column)?);
    }
    // A time that no date can spell comes as a bare count, which would be read in another unit.
    let Some(&Cell::Time(time_us)) = cells.last().filter(|_| last_value.contains(':')) else {
        cells.truncate(first);
        return Ok(None);
    };
    let start_us = time_us - time_us.rem_euclid(base.partition_us);
    cells.push(Cell::Time(start_us));
    Ok(Some(start_us))
}

/// Inserts the rows that the table will take, and adds their partitions to `partitions_us`. Returns the other lines, each
/// with why it was refused.
pub fn insert<'l>(
    session: &mut Session,
    table: &str,
    base: &Base,
    lines: &'l [u8],
    partitions_us: &mut BTreeSet<i64>,
) -> Result<Vec<(&'l str, String)>> {
    let (mut cells, mut offered, mut refused) = (Vec::new(), Vec::new(), Vec::new());
    for line in str::from_utf8(lines).map_err(damaged)?.lines() {
        match add_cells(&mut cells, line, base)? {
            Some(start_us) => offered.push((line, start_us)),
            None => refused.push((line, "its time is out of range".into())),
        }
    }
    let mut refusals = session.offer(table, base.columns.len() + 1, &cells)?.into_iter().peekable();
    for (row, (line, start_us)) in offered.into_iter().enumerate() {
        match refusals.next_if(|refusal| refusal.row == row) {
            Some(refusal) => refused.push((line, refusal.why)),
            None => _ = partitions_us.insert(start_us),
        }
    }
    Ok(refused)
}
