//! WriterQueue a batch's rows, which wait in the store as lines of JSON, into cells to insert.

use super::catalog::{Base, Type};
use super::store::Cell;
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

/// Each row's cells, then its partition's start, which is also added to `partitions_us`.
pub fn cells<'l>(lines: &'l [u8], base: &Base, partitions_us: &mut BTreeSet<i64>) -> Result<Vec<Cell<'l>>> {
    let mut cells = Vec::new();
    for line in str::from_utf8(lines).map_err(damaged)?.lines() {
        let mut parser = Jiter::new(line.as_bytes());
        for (index, (_, column)) in base.columns.iter().enumerate() {
            let key = if index == 0 { parser.next_object_bytes() } else { parser.next_key_bytes() };
            key.map_err(damaged)?.ok_or_else(|| damaged("a row is too short"))?;
            cells.push(cell(&mut parser, line, *column)?);
        }
        let Some(&Cell::Time(time_us)) = cells.last() else { return Err(damaged("a row has no time")) };
        let start_us = time_us - time_us.rem_euclid(base.partition_us);
        partitions_us.insert(start_us);
        cells.push(Cell::Time(start_us));
    }
    Ok(cells)
}
