//! The rows that a table would not take, which wait in the store until the job has reported them.
//!
//! An update puts them there in its own transaction. The checkpoint that covers their report deletes them, so after a
//! crash each is still reported once. A view offers the same rows at each refresh, so it also keeps their hashes.

use super::store::{Cell, Session};
use crate::connect::RefusedRow;
use crate::error::{Error, Result};
use std::collections::{BTreeMap, BTreeSet};
use xxhash_rust::xxh3::xxh3_64;

/// Under this version, a piece is one of a view's partitions, and has the hashes of the rows that it lacks.
const LEFT_OUT: i64 = -1;

/// The version and the piece of a batch. A table loads its pieces in this order.
pub type Piece = [i64; 2];

pub fn create_table(session: &mut Session) -> Result<()> {
    let bytes = session.dialect.bytes_type;
    let columns =
        format!("name TEXT, version BIGINT, piece BIGINT, refusals {bytes}, PRIMARY KEY (name, version, piece)");
    session.execute(&format!("CREATE TABLE docjoin_refused ({columns})"), &[])
}

fn damaged(error: postcard::Error) -> Error {
    Error::new(format!("docjoin_refused is damaged: {error}"))
}

fn insert(session: &mut Session, table: &str, [version, piece]: Piece, content: &impl serde::Serialize) -> Result<()> {
    let content = postcard::to_stdvec(content).map_err(Error::new)?;
    let row = [table.into(), version.into(), piece.into(), Cell::Bytes(content.into())];
    session.execute("INSERT INTO docjoin_refused VALUES ($1, $2, $3, $4)", &row)
}

/// Each refusal is a row's line, and why it was refused.
pub fn put(session: &mut Session, table: &str, piece: Piece, refusals: &[(&str, String)]) -> Result<()> {
    insert(session, table, piece, &refusals)
}

/// Puts any as the next piece of a view's version.
pub fn append(session: &mut Session, view: &str, version: i64, refusals: &[(String, String)]) -> Result<()> {
    if refusals.is_empty() {
        return Ok(());
    }
    let last = "SELECT MAX(piece) FROM docjoin_refused WHERE name = $1 AND version = $2";
    let last = session.integers(last, &[view.into(), version.into()])?.pop().unwrap_or(0);
    insert(session, view, [version, last + 1], &refusals)
}

/// Those of the next piece that has any.
pub fn after(session: &mut Session, table: &str, [version, piece]: Piece) -> Result<Option<(Piece, Vec<RefusedRow>)>> {
    let next = "SELECT version, piece, refusals FROM docjoin_refused WHERE name = $1 AND (version, piece) > ($2, $3) \
        ORDER BY version, piece LIMIT 1";
    let Some(found) = session.run(next, &[table.into(), version.into(), piece.into()])?.pop() else { return Ok(None) };
    let refusals: Vec<(&str, String)> = postcard::from_bytes(found[2].bytes()).map_err(damaged)?;
    let rows = refusals.into_iter().map(|(line, why)| RefusedRow { row: line.into(), why: why.into() });
    Ok(Some(([0, 1].map(|at| found[at].integer().unwrap_or(0)), rows.collect())))
}

pub fn delete_through(session: &mut Session, table: &str, [version, piece]: Piece) -> Result<()> {
    let delete = "DELETE FROM docjoin_refused WHERE name = $1 AND version >= 0 AND (version, piece) <= ($2, $3)";
    session.execute(delete, &[table.into(), version.into(), piece.into()])
}

pub fn delete_all(session: &mut Session, table: &str) -> Result<()> {
    session.execute("DELETE FROM docjoin_refused WHERE name = $1", &[table.into()])
}

/// The rows that some of a view's partitions lack, by their hashes.
#[derive(Default)]
pub struct LeftOut {
    /// How many of each they lacked before this refresh.
    before: BTreeMap<u64, usize>,
    by_partition_us: BTreeMap<i64, Vec<u64>>,
}

impl LeftOut {
    /// Takes those of these partitions, or of all, out of the store.
    pub fn take(session: &mut Session, view: &str, partitions_us: Option<&BTreeSet<i64>>) -> Result<Self> {
        let (mut left_out, all) = (Self::default(), "FROM docjoin_refused WHERE name = $1 AND version = $2");
        let mut starts_us = session.integers(&format!("SELECT piece {all}"), &[view.into(), LEFT_OUT.into()])?;
        starts_us.retain(|start_us| partitions_us.is_none_or(|partitions_us| partitions_us.contains(start_us)));
        for start_us in starts_us {
            let delete = format!("DELETE {all} AND piece = $3 RETURNING refusals");
            for hashes in session.run(&delete, &[view.into(), LEFT_OUT.into(), start_us.into()])?.concat() {
                let hashes: Vec<u64> = postcard::from_bytes(hashes.bytes()).map_err(damaged)?;
                hashes.into_iter().for_each(|hash| *left_out.before.entry(hash).or_default() += 1);
            }
        }
        Ok(left_out)
    }

    /// Returns whether the row is news.
    pub fn add(&mut self, partition_us: i64, line: &str) -> bool {
        let hash = xxh3_64(line.as_bytes());
        self.by_partition_us.entry(partition_us).or_default().push(hash);
        self.before.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    }

    /// Stores those that were added, and returns whether there are any.
    pub fn put(&self, session: &mut Session, view: &str) -> Result<bool> {
        for (&start_us, hashes) in &self.by_partition_us {
            insert(session, view, [LEFT_OUT, start_us], hashes)?;
        }
        Ok(!self.by_partition_us.is_empty())
    }
}
