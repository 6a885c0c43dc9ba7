//! The rows that only the end of a load has made, such as those of a window that was still open.
//!
//! The next load goes on from before that end, and makes them again. So what undoes them waits in the store, and is
//! applied in one transaction with the table's next batch.

use super::load::Load;
use super::store::{Cell, Session};
use crate::error::Result;

/// A piece of a batch that says that its rows are provisional.
pub const MARK: &[u8] = b"provisional";

pub fn create_table(session: &mut Session) -> Result<()> {
    if session.exists("docjoin_provisional")? {
        return Ok(());
    }
    let columns = format!("name TEXT, piece BIGINT, lines {}, PRIMARY KEY (name, piece)", session.dialect.bytes_type);
    session.execute(&format!("CREATE TABLE docjoin_provisional ({columns})"), &[])
}

pub fn is_marked(session: &mut Session, table: &str, version: i64) -> Result<bool> {
    let find = format!(
        "SELECT 1 FROM docjoin_batches WHERE name = $1 AND version = $2 AND length(lines) = {} AND lines = $3",
        MARK.len()
    );
    Ok(!session.run(&find, &[table.into(), version.into(), Cell::Bytes(MARK.into())])?.is_empty())
}

pub fn has_any(session: &mut Session, table: &str) -> Result<bool> {
    Ok(!session.run("SELECT 1 FROM docjoin_provisional WHERE name = $1 LIMIT 1", &[table.into()])?.is_empty())
}

pub fn keep(session: &mut Session, table: &str, piece: i64, undo: &[u8]) -> Result<()> {
    let row = [table.into(), piece.into(), Cell::Bytes(undo.into())];
    session.execute("INSERT INTO docjoin_provisional VALUES ($1, $2, $3)", &row)
}

/// Makes them final.
pub fn forget(session: &mut Session, table: &str) -> Result<()> {
    session.execute("DELETE FROM docjoin_provisional WHERE name = $1", &[table.into()])
}

pub fn take_back(session: &mut Session, load: &mut Load) -> Result<()> {
    if !has_any(session, load.name)? {
        return Ok(());
    }
    let (name, last) = ([load.name.into()], "SELECT MAX(piece) FROM docjoin_provisional WHERE name = $1");
    let take = format!("DELETE FROM docjoin_provisional WHERE name = $1 AND piece = ({last}) RETURNING lines");
    load.undo(session, |session| Ok(session.run(&take, &name)?.concat().first().map(|lines| lines.bytes().into())))
}
