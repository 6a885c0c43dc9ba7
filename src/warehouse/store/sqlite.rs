//! A warehouse in a SQLite file, in WAL mode so that readers and the writer never wait for each other.

use super::{Address, Cell, Dialect, Driver, LOCKED, Opened, sessions, time_text};
use crate::error::{Error, Result, bail};
use crate::warehouse::catalog::Type;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, Value};
use rusqlite::{Connection, ToSql, params_from_iter};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const DIALECT: Dialect = Dialect {
    has_one_writer: true,
    guesses_sizes: true,
    begin_reading: "BEGIN",
    begin_writing: "BEGIN IMMEDIATE",
    bytes_type: "BLOB",
    column_type: |column| match column {
        // NUMERIC would turn a long decimal into a double.
        Type::Any | Type::Decimal => "",
        Type::Integer | Type::Boolean => "INTEGER",
        Type::Double => "REAL",
        Type::Number => "NUMERIC",
        Type::Text | Type::Time => "TEXT",
    },
    to_seconds: |time| format!("unixepoch({time})"),
    from_microseconds: |time_us| format!("strftime('%Y-%m-%d %H:%M:%f', {time_us} / 1e6, 'unixepoch')"),
    // The user's own, perhaps older, SQLite runs this.
    now_us: "(julianday('now') - 2440587.5) * 86400e6",
    find_name: "SELECT 1 FROM sqlite_master WHERE name = $1 COLLATE NOCASE",
    find_index: "SELECT 1 FROM sqlite_master WHERE type = 'index' AND tbl_name = $1 AND name = $2",
};

fn failed(error: rusqlite::Error) -> Error {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => Error::new(msg),
        other => Error::new(other.to_string()),
    }
}

pub fn open(address: &Address, count: usize) -> Result<Opened> {
    // Absolute, so that no name is taken for one of SQLite's special ones.
    let path = Path::new(&address.location);
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(|error| error.to_string())?;
    let first = connect(&path, address.patience, "FULL")?;
    // Not the database itself: closing any handle of that would drop SQLite's own locks.
    let lock = File::create(path.with_added_extension("lock")).map_err(|error| Error::io("its lock", &error))?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => bail!("{LOCKED}"),
        Err(TryLockError::Error(error)) => return Err(Error::io("its lock", &error)),
    }
    let others = (1..count).map(|_| connect(&path, address.patience, "NORMAL"));
    let drivers = [Ok(first)].into_iter().chain(others).collect::<Result<_>>()?;
    Ok(Opened { sessions: sessions(drivers, &DIALECT, "main"), lock: Some(lock) })
}

fn connect(path: &Path, patience: Duration, synchronous: &str) -> Result<Box<dyn Driver>> {
    let mut connection = Connection::open(path).map_err(failed)?;
    connection.busy_timeout(patience.min(Duration::from_secs(86_400))).map_err(failed)?;
    for (option, is_on) in [
        // Or a misspelt "column" would be taken for text.
        (DbConfig::SQLITE_DBCONFIG_DQS_DML, false),
        // So that a user's own view of a table outlasts that table's rebuilding.
        (DbConfig::SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, true),
    ] {
        connection.set_db_config(option, is_on).map_err(failed)?;
    }
    if connection.run("PRAGMA journal_mode = WAL", &[])? != [[Cell::from("wal")]] {
        bail!("SQLite cannot keep a write-ahead log there; put the file on a local disk");
    }
    let settings = format!("PRAGMA synchronous = {synchronous}; PRAGMA journal_size_limit = {};", 64 << 20);
    connection.execute_batch(&settings).map_err(failed)?;
    Ok(Box::new(connection))
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Cell::Null => place.assign_null(),
            Cell::Integer(integer) => place.assign_int(*integer),
            Cell::Boolean(truth) => place.assign_int((*truth).into()),
            // A number that a double would spoil, such as a long identifier, stays as it was spelt.
            Cell::Number(spelling) => match spelling.parse::<f64>() {
                Ok(real) if real.is_finite() && spelling.contains(['.', 'e', 'E']) => place.assign_real(real),
                _ => place.assign_transient_text(spelling),
            },
            Cell::Text(text) => place.assign_transient_text(text),
            Cell::Bytes(bytes) => place.assign_transient_blob(bytes),
            Cell::Time(time_us) => place.assign_transient_text(time_text(*time_us)),
        }
    }
}

impl Driver for Connection {
    fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell<'static>>>> {
        let mut statement = self.prepare_cached(sql).map_err(failed)?;
        let width = statement.column_count();
        let cell = |value: Value| match value {
            Value::Integer(integer) => Cell::Integer(integer),
            Value::Text(text) => Cell::Text(text.into()),
            Value::Blob(bytes) => Cell::Bytes(bytes.into()),
            Value::Null | Value::Real(_) => Cell::Null,
        };
        let rows = statement
            .query_map(params_from_iter(parameters), |row| (0..width).map(|at| row.get(at).map(cell)).collect());
        rows.and_then(Iterator::collect).map_err(failed)
    }

    fn insert(&mut self, table: &str, width: usize, cells: &[Cell]) -> Result<()> {
        let sql = format!("INSERT INTO {table} VALUES ({})", vec!["?"; width].join(", "));
        let mut statement = self.prepare_cached(&sql).map_err(failed)?;
        cells.chunks(width).try_for_each(|row| statement.execute(params_from_iter(row)).map(drop)).map_err(failed)
    }
}
