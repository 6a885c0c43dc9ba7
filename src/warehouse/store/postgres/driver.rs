//! Cells to and from PostgreSQL's types.

use super::super::{Cell, Driver, Outcome, Refusal, sift, time_text};
use crate::connect::postgres::{Connection, failed};
use crate::error::Result;
use futures_util::SinkExt;
use std::io::Cursor;
use std::time::{Duration, SystemTime};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type as Sent};

fn parameter<'c>(cell: &'c Cell) -> Box<dyn ToSql + Sync + 'c> {
    match cell {
        Cell::Null => Box::new(None::<i64>),
        Cell::Integer(integer) => Box::new(*integer),
        Cell::Boolean(truth) => Box::new(*truth),
        Cell::Number(spelling) => Box::new(*spelling),
        Cell::Text(text) => Box::new(&**text),
        Cell::Bytes(bytes) => Box::new(&**bytes),
        Cell::Time(time_us) => {
            let (epoch, distance) = (SystemTime::UNIX_EPOCH, Duration::from_micros(time_us.unsigned_abs()));
            Box::new(if *time_us < 0 { epoch.checked_sub(distance) } else { epoch.checked_add(distance) })
        }
    }
}

fn cell(row: &Row, at: usize) -> Result<Cell<'static>> {
    let cell = match *row.columns()[at].type_() {
        Sent::INT8 => row.try_get::<_, Option<i64>>(at).map(|found| found.map(Cell::Integer)),
        Sent::TEXT => row.try_get::<_, Option<String>>(at).map(|found| found.map(|text| Cell::Text(text.into()))),
        Sent::BYTEA => row.try_get::<_, Option<Vec<u8>>>(at).map(|found| found.map(|bytes| Cell::Bytes(bytes.into()))),
        _ => Ok(None),
    };
    Ok(cell.map_err(failed)?.unwrap_or(Cell::Null))
}

/// In COPY's text format.
fn write_cell(out: &mut Vec<u8>, cell: &Cell) {
    match cell {
        Cell::Null | Cell::Bytes(_) => out.extend(b"\\N"),
        Cell::Integer(integer) => out.extend(itoa::Buffer::new().format(*integer).as_bytes()),
        Cell::Number(spelling) => out.extend(spelling.as_bytes()),
        Cell::Boolean(truth) => out.extend(if *truth { &b"true"[..] } else { b"false" }),
        Cell::Time(time_us) => out.extend(time_text(*time_us).as_bytes()),
        Cell::Text(text) => text.bytes().for_each(|byte| match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }),
    }
}

/// Whether a row's own values are at fault: for a type, a constraint, the size of an index's entry, or a trigger.
fn is_refusal(state: &SqlState) -> bool {
    // That one means that the table no longer has the rows' columns.
    *state != SqlState::BAD_COPY_FILE_FORMAT
        && (["22", "23"].iter().any(|class| state.code().starts_with(class))
            || [SqlState::PROGRAM_LIMIT_EXCEEDED, SqlState::RAISE_EXCEPTION, SqlState::ASSERT_FAILURE].contains(state))
}

fn judge<T>(inserted: Result<T, tokio_postgres::Error>) -> Result<Outcome> {
    match inserted {
        Ok(_) => Ok(Ok(())),
        Err(error) if error.code().is_some_and(is_refusal) => Ok(Err(failed(error).to_string())),
        Err(error) => Err(failed(error)),
    }
}

impl Connection {
    fn query(&self, sql: &str, parameters: &[Cell]) -> Result<Result<Vec<Row>, tokio_postgres::Error>> {
        let owned: Vec<_> = parameters.iter().map(parameter).collect();
        let parameters: Vec<_> = owned.iter().map(|parameter| &**parameter).collect();
        self.wait(self.client.query(sql, &parameters))
    }

    fn execute(&self, statements: &str) -> Result<()> {
        self.wait(self.client.batch_execute(statements))?.map_err(failed)
    }

    async fn copy(&self, table: &str, width: usize, cells: &[Cell<'_>]) -> Result<u64, tokio_postgres::Error> {
        let mut text = Vec::new();
        for (index, cell) in cells.iter().enumerate() {
            write_cell(&mut text, cell);
            text.push(if (index + 1) % width == 0 { b'\n' } else { b'\t' });
        }
        let mut sink = std::pin::pin!(self.client.copy_in(&format!("COPY {table} FROM STDIN")).await?);
        sink.send(Cursor::new(text)).await?;
        sink.finish().await
    }
}

impl Driver for Connection {
    fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell<'static>>>> {
        let rows = self.query(sql, parameters)?.map_err(failed)?;
        rows.iter().map(|row| (0..row.len()).map(|at| cell(row, at)).collect()).collect()
    }

    fn attempt(&mut self, sql: &str, parameters: &[Cell]) -> Result<Outcome> {
        judge(self.query(sql, parameters)?)
    }

    fn insert(&mut self, table: &str, width: usize, cells: &[Cell]) -> Result<Vec<Refusal>> {
        sift(0..cells.len() / width, |rows| {
            // A constraint that waited for the commit could not be traced to its row.
            self.execute("SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT docjoin")?;
            let outcome = judge(self.wait(self.copy(table, width, &cells[rows.start * width..rows.end * width]))?)?;
            self.execute(if outcome.is_ok() { "RELEASE docjoin" } else { "ROLLBACK TO docjoin; RELEASE docjoin" })?;
            Ok(outcome)
        })
    }
}
