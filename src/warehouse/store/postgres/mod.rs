//! A warehouse in one schema of a PostgreSQL database.

mod driver;
mod reshape;

use super::{Address, Cell, Dialect, Driver, LOCKED, Opened, POLL, Session, quoted, sessions};
use crate::connect::postgres::{Connection, connect};
use crate::error::{Result, bail};
use crate::warehouse::catalog::Type;
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_64;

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
    to_json: |value| format!("COALESCE(CAST(to_json({value}) AS TEXT), 'null')"),
    now_us: "extract(epoch FROM clock_timestamp()) * 1e6",
    find_name: "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
        WHERE n.nspname = current_schema() AND c.relname = CAST($1 AS TEXT)",
    find_index: "SELECT 1 FROM pg_indexes \
        WHERE schemaname = current_schema() AND tablename = CAST($1 AS TEXT) AND indexname = CAST($2 AS TEXT)",
    list_columns: "SELECT CAST(attname AS TEXT) FROM pg_attribute \
        WHERE attrelid = format('%I.%I', current_schema(), CAST($1 AS TEXT))::regclass \
        AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    // No publication takes in such a table, so no subscriber meets one that it lacks.
    create_draft: "CREATE UNLOGGED TABLE",
    temporary_schema: "pg_temp",
    // Nothing vacuums a temporary table.
    clear: "TRUNCATE",
    row_id: "ctid",
    set_key,
    replace: reshape::replace,
    stop_deferring,
    identify_rows: reshape::identify_rows,
};

fn set_key(session: &mut Session, table: &str, constraint: &str, columns: &str) -> Result<()> {
    let alter = format!("ALTER TABLE {} DROP CONSTRAINT IF EXISTS {constraint}", session.path(table));
    if columns.is_empty() {
        return session.execute(&alter, &[]).and_then(|()| reshape::identify_rows(session, table));
    }
    session.execute(
        &format!("{alter}, ADD CONSTRAINT {constraint} PRIMARY KEY ({columns}), REPLICA IDENTITY DEFAULT"),
        &[],
    )
}

/// Another table's foreign key to this one stays deferred, since the rows that it needs are yet to come back.
fn stop_deferring(session: &mut Session, path: &str) -> Result<Vec<String>> {
    let statements = "SELECT format('SET CONSTRAINTS %s.%I IMMEDIATE', connamespace::regnamespace, conname) \
        FROM pg_constraint WHERE conrelid = $1::text::regclass AND condeferred";
    Ok(session.run(statements, &[path.into()])?.iter().flatten().map(|sql| sql.text().into()).collect())
}

pub fn open(address: &Address, count: usize) -> Result<Opened> {
    let mut clients = connect(&address.location, count, &address.stop)?;
    for client in &mut clients {
        client.run("SET TIME ZONE 'UTC'", &[])?;
        // Ends the query of a process that was killed. Servers before 14 lack it, and finish the query first.
        let _ = client.run("SET client_connection_check_interval = 500", &[]);
        if let Some(schema) = &address.schema {
            client.run(&format!("SET search_path = {}", quoted(schema)), &[])?;
        }
    }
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
fn lock(clients: &mut [Connection], schema: &str) -> Result<()> {
    let (key, asked) = ([Cell::Integer(xxh3_64(format!("docjoin {schema}").as_bytes()) as i64)], Instant::now());
    while clients[0].run("SELECT 1 WHERE pg_try_advisory_lock($1)", &key)?.is_empty() {
        if asked.elapsed() > LOCK_TIME {
            bail!("{LOCKED}");
        }
        std::thread::sleep(POLL);
    }
    for (index, client) in clients.iter_mut().enumerate() {
        client.run("SELECT pg_advisory_lock_shared($1)", &key)?;
        if index == 0 {
            client.run("SELECT pg_advisory_unlock($1)", &key)?;
        }
    }
    Ok(())
}
