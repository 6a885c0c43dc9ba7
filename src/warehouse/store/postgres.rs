//! A warehouse in one schema of a PostgreSQL database.

use super::{Address, Cell, Dialect, Driver, LOCKED, Opened, quoted, sessions, time_text};
use crate::error::{Error, Result, bail};
use crate::warehouse::catalog::Type;
use postgres::types::{ToSql, Type as Sent};
use postgres::{Client, Config, NoTls, Row};
use std::io::Write;
use std::time::{Duration, Instant, SystemTime};
use xxhash_rust::xxh3::xxh3_64;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// How long the server is given to notice that the process before this one has died.
const LOCK_TIME: Duration = Duration::from_secs(3);

const DIALECT: Dialect = Dialect {
    has_one_writer: false,
    guesses_sizes: false,
    begin_reading: "BEGIN ISOLATION LEVEL REPEATABLE READ",
    begin_writing: "BEGIN ISOLATION LEVEL READ COMMITTED",
    bytes_type: "BYTEA",
    column_type: |column| match column {
        Type::Any | Type::Text => "TEXT",
        Type::Integer => "BIGINT",
        Type::Double => "DOUBLE PRECISION",
        Type::Number | Type::Decimal => "NUMERIC",
        Type::Boolean => "BOOLEAN",
        Type::Time => "TIMESTAMPTZ",
    },
    to_seconds: |time| format!("CAST(extract(epoch FROM {time}) AS BIGINT)"),
    from_microseconds: |time_us| format!("to_timestamp({time_us} / 1e6)"),
    now_us: "extract(epoch FROM clock_timestamp()) * 1e6",
    find_name: "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
        WHERE n.nspname = current_schema() AND c.relname = CAST($1 AS TEXT)",
    find_index: "SELECT 1 FROM pg_indexes \
        WHERE schemaname = current_schema() AND tablename = CAST($1 AS TEXT) AND indexname = CAST($2 AS TEXT)",
};

fn failed(error: postgres::Error) -> Error {
    Error::new(match (error.as_db_error(), std::error::Error::source(&error)) {
        (Some(said), _) => [Some(said.message()), said.detail()].into_iter().flatten().collect::<Vec<_>>().join(": "),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    })
}

pub fn open(address: &Address, count: usize) -> Result<Opened> {
    // The parser's message, and the host that it finds after a stray @, could quote part of the password.
    let config = address.location.parse::<Config>().ok().filter(|_| address.location.matches('@').count() < 2);
    let Some(mut config) = config else {
        bail!("write postgres://user:password@host:port/database, with %40 for @ and the like in the password")
    };
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIME));
    let connect = |_| {
        let mut client = config.connect(NoTls).map_err(failed)?;
        client.run("SET TIME ZONE 'UTC'", &[])?;
        // Ends the query of a process that was killed. Servers before 14 lack it, and finish the query first.
        let _ = client.run("SET client_connection_check_interval = 500", &[]);
        if let Some(schema) = &address.schema {
            client.run(&format!("SET search_path = {}", quoted(schema)), &[])?;
        }
        Ok(client)
    };
    let mut clients = (0..count).map(connect).collect::<Result<Vec<Client>>>()?;
    let found = clients[0].run("SELECT CAST(current_schema() AS TEXT)", &[])?;
    let schema = address.schema.as_deref().or(found.iter().flatten().next().map(Cell::text)).unwrap_or_default();
    if schema.is_empty() {
        bail!("no schema in the connection's search_path exists; create it first");
    }
    lock(&mut clients, schema)?;
    let drivers = clients.into_iter().map(|client| Box::new(client) as Box<dyn Driver>).collect();
    Ok(Opened { sessions: sessions(drivers, &DIALECT, schema), lock: None })
}

/// Every connection holds the lock, so no commit of a killed process can land after the next one has begun.
fn lock(clients: &mut [Client], schema: &str) -> Result<()> {
    let (key, asked) = ([Cell::Integer(xxh3_64(format!("docjoin {schema}").as_bytes()) as i64)], Instant::now());
    while clients[0].run("SELECT 1 WHERE pg_try_advisory_lock($1)", &key)?.is_empty() {
        if asked.elapsed() > LOCK_TIME {
            bail!("{LOCKED}");
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    for (index, client) in clients.iter_mut().enumerate() {
        client.run("SELECT pg_advisory_lock_shared($1)", &key)?;
        if index == 0 {
            client.run("SELECT pg_advisory_unlock($1)", &key)?;
        }
    }
    Ok(())
}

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
            // PostgreSQL's text cannot hold it.
            0 => out.extend("\u{fffd}".as_bytes()),
            _ => out.push(byte),
        }),
    }
}

impl Driver for Client {
    fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell<'static>>>> {
        let owned: Vec<_> = parameters.iter().map(parameter).collect();
        let rows = self.query(sql, &owned.iter().map(|parameter| &**parameter).collect::<Vec<_>>()).map_err(failed)?;
        rows.iter().map(|row| (0..row.len()).map(|at| cell(row, at)).collect()).collect()
    }

    fn insert(&mut self, table: &str, width: usize, cells: &[Cell]) -> Result<()> {
        let mut text = Vec::new();
        for (index, cell) in cells.iter().enumerate() {
            write_cell(&mut text, cell);
            text.push(if (index + 1) % width == 0 { b'\n' } else { b'\t' });
        }
        let mut copy = self.copy_in(&format!("COPY {table} FROM STDIN")).map_err(failed)?;
        copy.write_all(&text).map_err(|error| error.to_string())?;
        copy.finish().map(drop).map_err(failed)
    }
}
