//! Puts a view's rows in its table, without those that a user's index, constraint or trigger refuses.
//!
//! One statement does it, unless that fails. The rows are then kept in a numbered draft, and offered by ranges.

use super::catalog::{PARTITION_START, StoredTable};
use super::refused::{self, LeftOut};
use super::rows::json_line;
use super::store::{Cell, Outcome, Refusal, Session, listed, quoted, sift};
use crate::error::Result;
use std::collections::BTreeSet;
use std::ops::Range;

/// The refusals among this many rows are held in memory, and stored as one piece.
const PIECE_ROWS: usize = 10_000;

pub struct Fill<'f> {
    pub table: &'f StoredTable,
    /// The table's, among all.
    pub index: usize,
    /// The one that the rows are of.
    pub version: i64,
    /// The partitions that have been cleared for them, unless all have.
    pub partitions_us: Option<&'f BTreeSet<i64>>,
    /// It gives the rows, when it is run with each list of parameters.
    pub query: &'f str,
    pub parameters: &'f [Vec<Cell<'f>>],
}

impl Fill<'_> {
    /// Returns whether any row was refused.
    pub fn run(&self, session: &mut Session) -> Result<bool> {
        let (name, path) = (&self.table.name, session.path(&self.table.name));
        let mut left_out = LeftOut::take(session, name, self.partitions_us)?;
        // A constraint that waited for the commit could not be traced to its row.
        let checks = (session.dialect.stop_deferring)(session, &path)?;
        let insert = format!("INSERT INTO {path} {}", self.query);
        let inserts = self.parameters.iter().map(|parameters| (insert.as_str(), &parameters[..]));
        let all = inserts.chain(checks.iter().map(|check| (check.as_str(), &[][..])));
        session.offering(|session| {
            if session.attempt(all)?.is_ok() {
                return Ok(false);
            }
            checks.iter().try_for_each(|check| session.execute(check, &[]))?;
            self.offer_by_ranges(session, &mut left_out)?;
            left_out.put(session, name)
        })
    }

    /// Returns how many rows there are. A fault of the query's own shows here, where no row can be blamed for it.
    fn draft(&self, session: &mut Session, name: &str) -> Result<usize> {
        let (draft, table) = (session.path(name), session.path(&self.table.name));
        let columns = format!("SELECT CAST(0 AS BIGINT) AS docjoin_row, * FROM {table} WHERE 1 = 0");
        session.execute(&format!("{} {draft} AS {columns}", session.dialect.create_draft), &[])?;
        session.execute(&format!("CREATE INDEX {name}_rows ON {name} (docjoin_row)"), &[])?;
        let mut count = 0;
        for parameters in self.parameters {
            let numbered = format!("SELECT {count} + row_number() OVER () - 1, * FROM ({}) AS q", self.query);
            session.execute(&format!("INSERT INTO {draft} {numbered}"), parameters)?;
            count = session.integers(&format!("SELECT MAX(docjoin_row) + 1 FROM {draft}"), &[])?.pop().unwrap_or(0);
        }
        Ok(count as usize)
    }

    fn offer_by_ranges(&self, session: &mut Session, left_out: &mut LeftOut) -> Result<()> {
        let (name, draft) = (&self.table.name, format!("docjoin_offered_{}", self.index));
        let (count, draft) = (self.draft(session, &draft)?, session.path(&draft));
        let columns = session.run(session.dialect.list_columns, &[name.as_str().into()])?.concat();
        let listed = |spell: fn(&str) -> String| listed(columns.iter().map(|column| spell(&quoted(column.text()))));
        let range = format!("FROM {draft} WHERE docjoin_row >= $1 AND docjoin_row < $2 ORDER BY docjoin_row");
        let insert = format!("INSERT INTO {} SELECT {} {range}", session.path(name), listed(str::to_string));
        let bounds = |rows: Range<usize>| [rows.start, rows.end].map(|row| Cell::Integer(row as i64));
        let offer =
            |session: &mut Session, rows| -> Result<Outcome> { session.attempt([(&*insert, &bounds(rows)[..])]) };
        // What fails with no row, such as a trigger that names a missing column, is no row's fault.
        offer(session, 0..0)??;

        let start_s =
            if self.table.is_partitioned() { (session.dialect.to_seconds)(PARTITION_START) } else { "0".into() };
        let read = format!("SELECT {start_s}, {} {range}", listed(session.dialect.to_json));
        for first in (0..count).step_by(PIECE_ROWS) {
            let mut news = Vec::new();
            for Refusal { row, why } in sift(first..count.min(first + PIECE_ROWS), |rows| offer(session, rows))? {
                let cells = session.run(&read, &bounds(row..row + 1))?.concat();
                let Some((start_s, values)) = cells.split_first() else { continue };
                let line = json_line(columns.iter().map(Cell::text), values);
                if left_out.add(start_s.integer().unwrap_or(0).saturating_mul(1_000_000), &line) {
                    news.push((line, why));
                }
            }
            refused::append(session, name, self.version, &news)?;
        }
        session.execute(&format!("DROP TABLE {draft}"), &[])
    }
}
