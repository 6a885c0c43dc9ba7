//! The rows that a table would not take, which wait in the store until the job has reported them.
//!
//! A load puts them there in its own transaction. The checkpoint that covers their report deletes them, so after a crash
//! each is still reported once.

use super::store::{Cell, Session};
use crate::connect::RefusedRow;
use crate::error::{Error, Result};

/// The version and the piece of a batch. A table loads its pieces in this order.
pub type Piece = [i64; 2];

pub fn create_table(session: &mut Session) -> Result<()> {
    let bytes = session.dialect.bytes_type;
    let columns =
        format!("name TEXT, version BIGINT, piece BIGINT, refusals {bytes}, PRIMARY KEY (name, version, piece)");
    session.execute(&format!("CREATE TABLE docjoin_refused ({columns})"), &[])
}

/// Each refusal is a row's line, and why it was refused.
pub fn put(session: &mut Session, table: &str, [version, piece]: Piece, refusals: &[(&str, String)]) -> Result<()> {
    let refusals = postcard::to_stdvec(refusals).map_err(Error::new)?;
    let row = [table.into(), version.into(), piece.into(), Cell::Bytes(refusals.into())];
    session.execute("INSERT INTO docjoin_refused VALUES ($1, $2, $3, $4)", &row)
}

/// Those of the next piece that has any.
pub fn after(session: &mut Session, table: &str, [version, piece]: Piece) -> Result<Option<(Piece, Vec<RefusedRow>)>> {
    let next = "SELECT version, piece, refusals FROM docjoin_refused WHERE name = $1 AND (version, piece) > ($2, $3) \
        ORDER BY version, piece LIMIT 1";
    let Some(found) = session.run(next, &[table.into(), version.into(), piece.into()])?.pop() else { return Ok(None) };
    let refusals: Vec<(&str, String)> =
        postcard::from_bytes(found[2].bytes()).map_err(|error| format!("docjoin_refused is damaged: {error}"))?;
    let rows = refusals.into_iter().map(|(line, why)| RefusedRow { row: line.into(), why: why.into() });
    Ok(Some(([0, 1].map(|at| found[at].integer().unwrap_or(0)), rows.collect())))
}

pub fn delete_through(session: &mut Session, table: &str, [version, piece]: Piece) -> Result<()> {
    let delete = "DELETE FROM docjoin_refused WHERE name = $1 AND (version, piece) <= ($2, $3)";
    session.execute(delete, &[table.into(), version.into(), piece.into()])
}
