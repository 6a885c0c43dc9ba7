//! The rows of a SQLite table or view.

use super::row::{Give, write_blob, write_row};
use crate::connect::cancel::CHECK_INTERVAL;
use crate::connect::quoted;
use crate::document::{Datum, Value};
use crate::error::{Error, Result, bail, suggestion};
use crate::format::json;
use crate::stop::Stop;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use std::path::Path;
use std::time::{Duration, Instant};

/// A database is a whole number of pages, each a multiple of this.
const LEAST_PAGE_BYTES: u64 = 512;
/// How many of SQLite's instructions run between two looks at whether the rows are still wanted.
const CHECK_INSTRUCTIONS: i32 = 10_000;

/// SQLite has no such types. A column's declaration tells what its text or its numbers stand for.
#[derive(Clone, Copy, PartialEq)]
enum Declared {
    Json,
    Boolean,
    Other,
}

fn failed(error: rusqlite::Error) -> Error {
    Error::new(error.to_string())
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    // With a folder before it, no name is taken for a URI or for `:memory:`.
    let connection = Connection::open_with_flags(Path::new(".").join(file), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(CHECK_INTERVAL).map(|()| connection)
}

fn touch(connection: &Connection) -> rusqlite::Result<()> {
    connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))
}

/// SQLite itself is asked, since closing the file in any other way would drop the locks that it has on it.
pub fn is_database(file: &Path) -> bool {
    let has_pages = |size_bytes: u64| size_bytes > 0 && size_bytes.is_multiple_of(LEAST_PAGE_BYTES);
    file.metadata().is_ok_and(|metadata| metadata.is_file() && has_pages(metadata.len()))
        && open(file).is_ok_and(|connection| {
            touch(&connection).err().is_none_or(|error| error.sqlite_error_code() != Some(ErrorCode::NotADatabase))
        })
}

fn pairs(connection: &Connection, query: &str, values: impl rusqlite::Params) -> Result<Vec<(String, String)>> {
    let mut statement = connection.prepare(query).map_err(failed)?;
    statement.query_map(values, |row| Ok((row.get(0)?, row.get(1)?))).and_then(Iterator::collect).map_err(failed)
}

fn choose(connection: &Connection, wanted: Option<&str>) -> Result<String> {
    let query = r"SELECT name, type FROM pragma_table_list
        WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";
    let all = pairs(connection, query, [])?;
    let fits = |(name, kind): &&(String, String)| wanted.map_or(kind != "view", |it| it.eq_ignore_ascii_case(name));
    let names: Vec<&str> = all.iter().map(|entry| entry.0.as_str()).collect();
    match (&all.iter().filter(fits).collect::<Vec<_>>()[..], wanted) {
        ([only], _) => Ok(only.0.clone()),
        _ if all.is_empty() => bail!("the database has no tables"),
        (_, None) => bail!("add ?table=NAME to choose one of {}", names.join(", ")),
        (_, Some(wanted)) => {
            bail!("it has no table {wanted}, only {}{}", names.join(", "), suggestion(wanted, names.iter().copied()))
        }
    }
}

fn write_cell(out: &mut Vec<u8>, cell: ValueRef, declared: Declared) {
    let is_json = |text| serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok();
    match cell {
        ValueRef::Null => json::write::value(out, Value::NULL),
        ValueRef::Integer(bit @ (0 | 1)) if declared == Declared::Boolean => {
            json::write::value(out, Value::bool(bit == 1))
        }
        ValueRef::Integer(integer) => json::write::value(out, Datum::int(integer).value()),
        ValueRef::Real(real) => json::write::value(out, Datum::double(real).value()),
        // SQLite does not check that text is UTF-8.
        ValueRef::Text(bytes) if str::from_utf8(bytes).is_err() => write_blob(out, bytes),
        ValueRef::Text(text) if declared == Declared::Json && is_json(text) => json::write::compact(out, text),
        ValueRef::Text(text) => json::write::string(out, text),
        ValueRef::Blob(bytes) => write_blob(out, bytes),
    }
}

/// Waits up to `patience` for a writer to let go of the file.
pub fn scan(file: &Path, name: Option<&str>, patience: Duration, stop: &Stop, give: Give) -> Result<()> {
    file.metadata().map_err(|error| Error::io(file.display(), &error))?;
    let (mut connection, asked, started) = (open(file).map_err(failed)?, stop.clone(), Instant::now());
    connection.progress_handler(CHECK_INSTRUCTIONS, Some(move || asked.is_asked())).map_err(failed)?;
    connection.execute_batch("BEGIN").map_err(failed)?;
    while let Err(error) = touch(&connection) {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() >= patience {
            return Err(failed(error));
        }
        stop.check()?;
    }
    let name = choose(&connection, name)?;
    let columns = pairs(&connection, "SELECT name, upper(type) FROM pragma_table_xinfo(?) WHERE hidden <> 1", [&name])?;
    let read = |(name, declared): &(String, String)| match (quoted(name), declared.as_str()) {
        // The flag 8 asks for SQLite's binary JSON.
        (cell, "JSON" | "JSONB") => (format!("iif(json_valid({cell}, 8), json({cell}), {cell})"), Declared::Json),
        (cell, "BOOL" | "BOOLEAN") => (cell, Declared::Boolean),
        (cell, _) => (cell, Declared::Other),
    };
    let (cells, declared): (Vec<_>, Vec<_>) = columns.iter().map(read).unzip();
    let query = format!("SELECT {} FROM {}", cells.join(", "), quoted(&name));
    let mut statement = connection.prepare(&query).map_err(failed)?;
    let (mut rows, mut line) = (statement.query([]).map_err(failed)?, Vec::new());
    while let Some(row) = rows.next().map_err(failed)? {
        write_row(&mut line, columns.iter().map(|column| column.0.as_str()), |out, column| {
            row.get_ref(column).map(|cell| write_cell(out, cell, declared[column])).map_err(failed)
        })?;
        give(&line)?;
    }
    Ok(())
}
