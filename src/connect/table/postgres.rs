//! The rows of a PostgreSQL table or view.

use super::row::{Give, write_blob, write_row};
use crate::connect::postgres::{connect, failed};
use crate::connect::quoted;
use crate::document::{Datum, Value};
use crate::error::Result;
use crate::expr::split_outside_quotes;
use crate::format::json;
use crate::stop::Stop;
use futures_util::TryStreamExt;
use tokio_postgres::types::Type;
use tokio_postgres::{Column, Row};

/// Doubles keep all their digits. The last two settings have an unchanged table come in the same order each time.
const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL TIME ZONE 'UTC'; SET LOCAL extra_float_digits = 3; \
    SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0";

/// `name` or `schema.name`, where a part with a dot in it is in double quotes.
fn quoted_path(name: &str) -> String {
    let quote = |part: &str| match part.strip_prefix('"').and_then(|part| part.strip_suffix('"')) {
        Some(inner) => quoted(&inner.replace("\"\"", "\"")),
        None => quoted(part),
    };
    split_outside_quotes(name, &['.']).into_iter().map(quote).collect::<Vec<_>>().join(".")
}

/// The server spells all but these, so that types from extensions need no code here.
fn selected(column: &Column) -> String {
    match (quoted(column.name()), column.type_()) {
        (cell, &Type::BYTEA | &Type::FLOAT8) => cell,
        (cell, _) => format!("CAST(pg_catalog.to_json({cell}) AS TEXT)"),
    }
}

fn write_cell(out: &mut Vec<u8>, row: &Row, at: usize, stored: &Type) -> Result<(), tokio_postgres::Error> {
    let written = match *stored {
        Type::BYTEA => row.try_get::<_, Option<&[u8]>>(at)?.map(|blob| write_blob(out, blob)),
        Type::FLOAT8 => row.try_get::<_, Option<f64>>(at)?.map(|it| json::write::value(out, Datum::double(it).value())),
        Type::TIMESTAMPTZ | Type::TIMESTAMPTZ_ARRAY => {
            row.try_get::<_, Option<&str>>(at)?.map(|times| out.extend(times.replace("+00:00\"", "Z\"").as_bytes()))
        }
        _ => row.try_get::<_, Option<&str>>(at)?.map(|text| json::write::compact(out, text.as_bytes())),
    };
    if written.is_none() {
        json::write::value(out, Value::NULL);
    }
    Ok(())
}

/// The socket is read only while a row is waited for, so the server sends no faster than rows are taken.
pub fn scan(url: &str, name: &str, stop: &Stop, give: Give) -> Result<()> {
    let (connection, table) = (connect(url, 1, stop)?.remove(0), quoted_path(name));
    let client = &connection.client;
    connection.wait_unless_asked(async {
        client.batch_execute(BEGIN).await.map_err(failed)?;
        let described = client.prepare(&format!("SELECT * FROM {table}")).await.map_err(failed)?;
        let columns = described.columns();
        let query = format!("SELECT {} FROM {table}", columns.iter().map(selected).collect::<Vec<_>>().join(", "));
        let mut rows = std::pin::pin!(client.query_raw(&query, [0; 0]).await.map_err(failed)?);
        let mut line = Vec::new();
        while let Some(row) = rows.try_next().await.map_err(failed)? {
            let cell = |out: &mut Vec<u8>, at: usize| write_cell(out, &row, at, columns[at].type_()).map_err(failed);
            write_row(&mut line, columns.iter().map(Column::name), cell)?;
            give(&line)?;
        }
        Ok(())
    })?
}
