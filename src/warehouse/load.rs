//! Changes a base table's rows: appends them, or upserts and deletes them by its key.
//!
//! Rows that must be found in the table go into a temporary one first, so that a few statements do for any number.

use super::catalog::Base;
use super::rows::{Rows, json_line};
use super::store::{Cell, Refusal, Session, listed, quoted, sift};
use crate::error::Result;
use crate::render::DELETION;
use std::collections::BTreeSet;
use std::ops::Range;

pub struct Load<'l> {
    pub name: &'l str,
    /// The table's, among all.
    pub index: usize,
    pub base: &'l Base,
    /// Those that have gained or lost a row.
    pub partitions_us: BTreeSet<i64>,
}

/// The temporary table's columns that stand for these of the table's.
fn staged(columns: impl Iterator<Item = usize>) -> String {
    listed(columns.map(|at| format!("c{at}")))
}

impl Load<'_> {
    fn width(&self) -> usize {
        self.base.columns.len() + 1
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.base.stored_columns().map(|column| quoted(column.0))
    }

    /// Takes the rows that the table will take, in order. `undo` gains the lines that [`Self::undo`] needs.
    pub fn put(&mut self, session: &mut Session, rows: &mut Rows, undo: Option<&mut Vec<u8>>) -> Result<()> {
        let mut replaced = Vec::new();
        if self.base.key.is_empty() {
            rows.refuse(session.offer(&session.path(self.name), self.width(), &rows.cells)?);
        } else {
            let stage = self.stage(session)?;
            self.fill(session, &stage, 0, rows)?;
            replaced = self.find_replaced(session, &stage, undo.is_some())?;
            rows.refuse(self.upsert(session, &stage, rows.offered().len())?);
        }
        self.partitions_us.extend(rows.taken().filter_map(|row| row.partition_us));
        if let Some(undo) = undo {
            // With no key, a row is found by all its values.
            let mark = if self.base.key.is_empty() { &[][..] } else { &DELETION };
            rows.taken().for_each(|row| undo.extend([mark, row.line.as_bytes(), b"\n"].concat()));
            replaced.iter().for_each(|line| undo.extend(line.bytes().chain([b'\n'])));
        }
        Ok(())
    }

    /// Takes back what [`Self::put`] did. `next` gives each call's lines, from the last call to the first.
    pub fn undo(
        &mut self,
        session: &mut Session,
        mut next: impl FnMut(&mut Session) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        let (stage, mut count) = (self.stage(session)?, 0);
        while let Some(lines) = next(session)? {
            let mut rows = Rows::parse(self.base, &lines)?;
            if !self.base.key.is_empty() {
                self.put(session, &mut rows, None)?;
            } else {
                self.fill(session, &stage, count, &mut rows)?;
                self.partitions_us.extend(rows.taken().filter_map(|row| row.partition_us));
                count += rows.offered().len();
            }
            if let Some((line, why)) = rows.refused.first() {
                return Err(format!("its provisional row {line} cannot be taken back: {why}").into());
            }
        }
        if count > 0 { self.delete_alike(session, &stage) } else { Ok(()) }
    }

    /// The path of an empty temporary table, for rows with their numbers.
    fn stage(&self, session: &mut Session) -> Result<String> {
        let dialect = session.dialect;
        let stage = format!("{}.docjoin_stage_{}", dialect.temporary_schema, self.index);
        let columns = self.base.stored_columns().enumerate();
        let columns = listed(columns.map(|(at, (_, kind))| format!("c{at} {}", (dialect.column_type)(kind))));
        let create =
            format!("CREATE TABLE IF NOT EXISTS {stage} (n INTEGER PRIMARY KEY, is_deletion INTEGER, {columns})");
        session.execute(&create, &[])?;
        session.execute(&format!("{} {stage}", dialect.clear), &[]).map(|()| stage)
    }

    fn fill(&self, session: &mut Session, stage: &str, first_number: usize, rows: &mut Rows) -> Result<()> {
        let (mut values, mut cells) = (std::mem::take(&mut rows.cells).into_iter(), Vec::new());
        for (row, number) in rows.offered().iter().zip(first_number as i64..) {
            cells.extend([number, row.partition_us.is_none().into()].map(Cell::Integer));
            cells.extend(values.by_ref().take(self.width()));
        }
        session.offer(stage, 2 + self.width(), &cells).map(|refusals| rows.refuse(refusals))
    }

    /// Notes the partitions of the table's rows that have the staged keys, and if asked to, returns those rows as lines.
    fn find_replaced(&mut self, session: &mut Session, stage: &str, wants_lines: bool) -> Result<Vec<String>> {
        let (key, staged_key) = (listed(self.base.key_names().map(quoted)), staged(self.base.key.iter().copied()));
        let found = format!("FROM {} WHERE ({key}) IN (SELECT {staged_key} FROM {stage})", session.path(self.name));
        let start_s = (session.dialect.to_seconds)("partition_start");
        let starts_s = session.integers(&format!("SELECT DISTINCT {start_s} {found}"), &[])?;
        self.partitions_us.extend(starts_s.into_iter().map(|start_s| start_s.saturating_mul(1_000_000)));
        if !wants_lines {
            return Ok(Vec::new());
        }
        let names = || self.base.columns.iter().map(|column| column.0.as_str());
        let values = listed(names().map(|name| (session.dialect.to_json)(&quoted(name))));
        Ok(session.run(&format!("SELECT {values} {found}"), &[])?.iter().map(|row| json_line(names(), row)).collect())
    }

    /// Of each key only the last row counts, unless the table refuses one. The rows are then offered by ranges.
    fn upsert(&self, session: &mut Session, stage: &str, count: usize) -> Result<Vec<Refusal>> {
        let (table, key) = (session.path(self.name), listed(self.base.key_names().map(quoted)));
        let staged_key = staged(self.base.key.iter().copied());
        let last = format!(
            "SELECT MAX(n) FROM {stage} WHERE n >= CAST($1 AS BIGINT) AND n < CAST($2 AS BIGINT) GROUP BY {staged_key}"
        );
        let last = format!("FROM {stage} WHERE n IN ({last}) AND is_deletion");
        let delete = format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {staged_key} {last} = 1)");
        let others = self.names().enumerate().filter(|column| !self.base.key.contains(&column.0));
        let others = listed(others.map(|(_, name)| format!("{name} = excluded.{name}")));
        let action = if others.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {others}") };
        let values = staged(0..self.width());
        let upsert =
            format!("INSERT INTO {table} SELECT {values} {last} = 0 ORDER BY n ON CONFLICT ({key}) DO {action}");
        // A constraint that waited for the commit could not be traced to its row.
        let checks = (session.dialect.stop_deferring)(session, &table)?;
        checks.iter().try_for_each(|check| session.execute(check, &[]))?;
        session.offering(|session| {
            let mut offer = |rows: Range<usize>| {
                let bounds = [rows.start, rows.end].map(|row| Cell::Integer(row as i64));
                session.attempt([(&*delete, &bounds[..]), (&*upsert, &bounds[..])])
            };
            sift(0..count, |rows| match offer(rows)? {
                // What fails with no row, such as a trigger that names a missing column, is no row's fault.
                Err(why) => offer(0..0)?.map(|()| Err(why)).map_err(Into::into),
                taken => Ok(taken),
            })
        })
    }

    /// Deletes one of the table's rows for each staged row that has the same values.
    fn delete_alike(&self, session: &mut Session, stage: &str) -> Result<()> {
        let (table, id, values) = (session.path(self.name), session.dialect.row_id, staged(0..self.width()));
        let renamed = listed(self.names().enumerate().map(|(at, name)| format!("{name} AS c{at}")));
        let both = format!(
            "SELECT {id} AS id, 0 AS is_staged, {renamed} FROM {table} WHERE partition_start IN (SELECT c{} FROM {stage}) \
             UNION ALL SELECT NULL, 1, {values} FROM {stage}",
            self.width() - 1
        );
        let counted = format!(
            "SELECT id, is_staged, row_number() OVER (PARTITION BY {values} ORDER BY is_staged) AS nth, \
             SUM(is_staged) OVER (PARTITION BY {values}) AS wanted FROM ({both}) AS b"
        );
        let ids = format!("SELECT id FROM ({counted}) AS c WHERE is_staged = 0 AND nth <= wanted");
        session.execute(&format!("DELETE FROM {table} WHERE {id} IN ({ids})"), &[])
    }
}

#[cfg(all(test, feature = "sqlite"))]
mod tests {
    use super::*;
    use crate::warehouse::catalog::Type;
    use crate::warehouse::store::Address;
    use std::collections::BTreeMap;

    /// By key, a row's value and its partition's number.
    type Table = BTreeMap<i64, [i64; 2]>;

    fn read(session: &mut Session) -> Table {
        let rows = session.run("SELECT k, v, unixepoch(partition_start) FROM t", &[]).unwrap();
        let numbers = rows.iter().map(|row| [0, 1, 2].map(|at| row[at].integer().unwrap()));
        numbers.map(|[k, v, start_s]| (k, [v, start_s])).collect()
    }

    #[test]
    fn changes_equal_those_made_one_by_one_and_can_be_undone() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let location = folder.path().join("w.db").to_str().unwrap().into();
        let address = Address { location, schema: None, patience: Default::default(), stop: Default::default() };
        let session = &mut address.open(1).unwrap().sessions.remove(0);
        let columns = "k INTEGER PRIMARY KEY, v INTEGER CHECK (v >= 0), rowtime TEXT, partition_start TEXT";
        session.execute(&format!("CREATE TABLE t ({columns})"), &[]).unwrap();
        let columns = [("k", Type::Integer), ("v", Type::Integer), ("rowtime", Type::Time)];
        let columns = columns.map(|(name, kind)| (name.into(), kind)).into();
        let (base, mut naive) =
            (Base { columns, partition_us: 1_000_000, retain_us: None, key: vec![0] }, Table::new());
        for round in 0..200 {
            let (before, mut lines, mut undo) = (naive.clone(), Vec::new(), Vec::new());
            for _ in 0..random.u8(..10) {
                let (k, v, second) = (random.i64(0..8), random.i64(-2..10), random.i64(0..10));
                if random.u8(..3) == 0 {
                    lines.extend(
                        DELETION.into_iter().chain(format!("{{\"k\":{k},\"v\":-1,\"rowtime\":null}}\n").bytes()),
                    );
                    naive.remove(&k);
                } else {
                    lines.extend(
                        format!("{{\"k\":{k},\"v\":{v},\"rowtime\":\"1970-01-01T00:00:0{second}Z\"}}\n").bytes(),
                    );
                    naive.extend((v >= 0).then_some((k, [v, second])));
                }
            }
            let mut load = Load { name: "t", index: 0, base: &base, partitions_us: BTreeSet::new() };
            session.writing(|session| load.put(session, &mut Rows::parse(&base, &lines)?, Some(&mut undo))).unwrap();
            assert_eq!(read(session), naive);
            let mut changed = before.iter().chain(&naive).filter(|row| before.get(row.0) != naive.get(row.0));
            assert!(changed.all(|row| load.partitions_us.contains(&(row.1[1] * 1_000_000))));
            if round % 4 == 0 {
                let mut undo = Some(undo);
                session.writing(|session| load.undo(session, |_| Ok(undo.take()))).unwrap();
                naive = before;
                assert_eq!(read(session), naive);
            }
        }
    }
}
