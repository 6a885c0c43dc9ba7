//! A warehouse in a SQLite file, in WAL mode so that readers and the writer never wait for each other.

mod triggers;

use super::{Address, Cell, Dialect, Driver, LOCKED, Opened, Outcome, POLL, Refusal, Session, sessions, time_text};
use crate::error::{Error, Result, bail};
use crate::stop::Stop;
use crate::warehouse::catalog::{ROW_ID, Type};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, Value};
use rusqlite::{ErrorCode, ToSql, params_from_iter};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

/// After how many steps of its virtual machine a statement looks whether the run has to stop.
const STEPS_PER_CHECK: i32 = 10_000;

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
    to_json: |value| {
        // Only quote() is sure to keep every digit of a double.
        let unusual = format!("WHEN 'real' THEN quote({value}) WHEN 'blob' THEN json_quote(hex({value}))");
        format!("CASE typeof({value}) {unusual} ELSE json_quote({value}) END")
    },
    // The user's own, perhaps older, SQLite runs this.
    now_us: "(julianday('now') - 2440587.5) * 86400e6",
    find_name: "SELECT 1 FROM sqlite_master WHERE name = $1 COLLATE NOCASE",
    find_index: "SELECT 1 FROM sqlite_master WHERE type = 'index' AND tbl_name = $1 AND name = $2",
    list_columns: "SELECT name FROM pragma_table_info($1, 'main') ORDER BY cid",
    create_draft: "CREATE TABLE",
    temporary_schema: "temp",
    clear: "DELETE FROM",
    row_id: ROW_ID,
    set_key: |_, _, _, _| Ok(()),
    replace,
    stop_deferring: |_, _| Ok(Vec::new()),
    identify_rows: |_, _| Ok(()),
};

struct Connection {
    file: rusqlite::Connection,
    /// How long another program's write is waited for.
    patience: Duration,
    stop: Stop,
}

/// See [`Dialect::replace`]. Indexes and triggers are dropped with a table, so they are made again.
fn replace(session: &mut Session, name: &str, draft: &str) -> Result<Vec<String>> {
    let attached = "SELECT type || ' ' || name, sql FROM sqlite_master \
        WHERE tbl_name = $1 COLLATE NOCASE AND type IN ('index', 'trigger') AND sql IS NOT NULL ORDER BY rowid";
    let (attached, mut lost) = (session.run(attached, &[name.into()])?, Vec::new());
    session.execute(&format!("DROP TABLE IF EXISTS {}", session.path(name)), &[])?;
    for create in session.run("SELECT sql FROM sqlite_master WHERE name = $1", &[draft.into()])?.concat() {
        let columns = create.text().split_once('(').unwrap_or_default().1;
        session.execute(&format!("CREATE TABLE {} ({columns}", session.path(name)), &[])?;
    }
    for [object, sql] in attached.iter().map(|row| [row[0].text(), row[1].text()]) {
        match session.execute(sql, &[]) {
            Err(error) if error.to_string().starts_with("no such column") => lost.push(object.into()),
            made => made.map_err(|error| error.about(format!("your {object} does not fit its new columns")))?,
        }
    }
    Ok(lost)
}

fn failed(error: rusqlite::Error) -> Error {
    match error {
        _ if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => Error::interrupted(),
        rusqlite::Error::SqlInputError { msg, .. } => Error::new(msg),
        other => Error::new(other.to_string()),
    }
}

pub fn open(address: &Address, count: usize) -> Result<Opened> {
    // Absolute, so that no name is taken for one of SQLite's special ones.
    let path = Path::new(&address.location);
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(|error| error.to_string())?;
    // It holds the job's state, so a new one is its owner's alone. SQLite gives its other files the same mode.
    let mut private = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    // If this fails, the file is there, or SQLite says what is wrong.
    drop(private.clone().write(true).create_new(true).open(&path));
    let first = connect(&path, address, "FULL")?;
    // Not the database itself: closing any handle of that would drop SQLite's own locks.
    let lock = private
        .write(true)
        .create(true)
        .open(path.with_added_extension("lock"))
        .map_err(|error| Error::io("its lock", &error))?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => bail!("{LOCKED}"),
        Err(TryLockError::Error(error)) => return Err(Error::io("its lock", &error)),
    }
    let others = (1..count).map(|_| connect(&path, address, "NORMAL"));
    let drivers = [Ok(first)].into_iter().chain(others).collect::<Result<_>>()?;
    Ok(Opened { sessions: sessions(drivers, &DIALECT, "main"), lock: Some(lock) })
}

fn connect(path: &Path, address: &Address, synchronous: &str) -> Result<Box<dyn Driver>> {
    let (mut file, stop) = (rusqlite::Connection::open(path).map_err(failed)?, address.stop.clone());
    file.busy_timeout(POLL).map_err(failed)?;
    file.progress_handler(STEPS_PER_CHECK, Some(move || stop.is_overdue())).map_err(failed)?;
    for (option, is_on) in [
        // Or a misspelt "column" would be taken for text.
        (DbConfig::SQLITE_DBCONFIG_DQS_DML, false),
        (DbConfig::SQLITE_DBCONFIG_DQS_DDL, false),
    ] {
        file.set_db_config(option, is_on).map_err(failed)?;
    }
    let mut connection = Connection { file, patience: address.patience, stop: address.stop.clone() };
    if connection.run("PRAGMA journal_mode = WAL", &[])? != [[Cell::from("wal")]] {
        bail!("SQLite cannot keep a write-ahead log there; put the file on a local disk");
    }
    connection.run(&format!("PRAGMA synchronous = {synchronous}"), &[])?;
    connection.run(&format!("PRAGMA journal_size_limit = {}", 64 << 20), &[])?;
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

/// Whether a row's own values are at fault. A function in a user's index or trigger fails with no code of its own.
fn is_refusal(error: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch, Unknown};
    matches!(error.sqlite_error_code(), Some(ConstraintViolation | TooBig | TypeMismatch | Unknown))
}

impl Connection {
    fn judge<T>(&self, inserted: rusqlite::Result<T>) -> Result<Outcome> {
        match inserted {
            Ok(_) => Ok(Ok(())),
            Err(error) if !is_refusal(&error) => Err(failed(error)),
            Err(error) if self.file.is_autocommit() => {
                bail!("{error}: your ON CONFLICT ROLLBACK undoes the whole update; without it, one row is refused")
            }
            Err(error) => Ok(Err(failed(error).to_string())),
        }
    }

    fn query(&self, sql: &str, parameters: &[Cell]) -> rusqlite::Result<Vec<Vec<Cell<'static>>>> {
        let mut statement = self.file.prepare_cached(sql)?;
        let width = statement.column_count();
        let cell = |value: Value| match value {
            Value::Integer(integer) => Cell::Integer(integer),
            Value::Text(text) => Cell::Text(text.into()),
            Value::Blob(bytes) => Cell::Bytes(bytes.into()),
            Value::Null | Value::Real(_) => Cell::Null,
        };
        let rows = statement
            .query_map(params_from_iter(parameters), |row| (0..width).map(|at| row.get(at).map(cell)).collect());
        rows.and_then(Iterator::collect)
    }
}

impl Driver for Connection {
    /// SQLite's own wait for a lock cannot be cut short, so it is brief and repeated.
    fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell<'static>>>> {
        let asked = Instant::now();
        loop {
            self.stop.check_overdue()?;
            match self.query(sql, parameters) {
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && asked.elapsed() < self.patience =>
                {
                    // It does not always wait, as where that could be a deadlock.
                    std::thread::sleep(Duration::from_millis(1))
                }
                outcome => return outcome.map_err(failed),
            }
        }
    }

    fn attempt(&mut self, sql: &str, parameters: &[Cell]) -> Result<Outcome> {
        self.stop.check_overdue()?;
        self.judge(self.query(sql, parameters))
    }

    /// Only a constraint with `ON CONFLICT FAIL` keeps the rows before its own.
    fn has_undone(&self) -> bool {
        self.file.changes() == 0
    }

    fn confine_triggers(&mut self, is_on: bool) -> Result<()> {
        if is_on { self.copy_triggers() } else { self.drop_copies() }
    }

    fn insert(&mut self, table: &str, width: usize, cells: &[Cell]) -> Result<Vec<Refusal>> {
        // Not from the cache, or a fault in the schema would show at the first row, and be blamed on that.
        let statement = self.file.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; width].join(", ")));
        let (mut statement, mut refusals) = (statement.map_err(failed)?, Vec::new());
        for (row, cells) in cells.chunks(width).enumerate() {
            let outcome = self.judge(statement.execute(params_from_iter(cells)))?;
            refusals.extend(outcome.err().map(|why| Refusal { row, why }));
        }
        Ok(refusals)
    }
}
