//! One table's update. Its rows and the record of how far it has got change in one transaction.

use super::catalog::{Base, Content, PARTITION_START, StoredTable, View};
use super::fill::Fill;
use super::load::Load;
use super::rows::Rows;
use super::store::{Cell, Dialect, Session, quoted};
use super::{now_us, provisional, refused};
use crate::error::{Error, Result};
use std::collections::BTreeSet;

/// Where SQLite works out a view's new rows, before it takes its turn to write.
const DRAFT: &str = "temp.docjoin_draft";

pub fn named(table: &StoredTable, error: Error) -> Error {
    let kind = if matches!(table.content, Content::Base(_)) { "table" } else { "view" };
    error.about(format!("the {kind} {} failed", table.name))
}

/// SQLite takes a partition for a few rows, and would join two by nested loops. Copies get an index on the join's keys.
fn copies_sources(dialect: &Dialect, view: &View) -> bool {
    let query = view.query.to_ascii_lowercase();
    dialect.guesses_sizes && query.contains("join") && query.contains(PARTITION_START)
}

/// A view's query, with `source` giving what each of its sources' names stands for.
pub fn select(
    dialect: &Dialect,
    tables: &[StoredTable],
    index: usize,
    view: &View,
    source: impl Fn(usize) -> String,
) -> String {
    let how = if copies_sources(dialect, view) { "MATERIALIZED" } else { "NOT MATERIALIZED" };
    let define = |&at: &usize| format!("{} AS {how} (SELECT * FROM {})", quoted(&tables[at].name), source(at));
    let sources: Vec<String> = tables[index].node.sources.iter().map(define).collect();
    format!("WITH {} SELECT * FROM ({}) AS docjoin_query", sources.join(", "), view.query)
}

pub struct Update<'t> {
    pub tables: &'t [StoredTable],
    pub index: usize,
}

/// What an update has done.
pub struct Updated {
    /// The one that its table has reached.
    pub version: i64,
    pub has_refused_rows: bool,
}

/// What one update of a view covers.
struct Refresh {
    version: i64,
    partitions_us: BTreeSet<i64>,
}

impl Update<'_> {
    /// Loads a base table up to `version`, or brings a view to where its sources are.
    pub fn run(&self, session: &mut Session, version: i64) -> Result<Updated> {
        let reached = match &self.table().content {
            Content::Base(base) => session.writing(|session| self.load(session, base, version)),
            Content::View(view) => self.refresh(session, view),
        };
        reached.map_err(|error| named(self.table(), error))
    }

    fn table(&self) -> &StoredTable {
        &self.tables[self.index]
    }

    fn name(&self) -> Cell<'_> {
        self.table().name.as_str().into()
    }

    fn load(&self, session: &mut Session, base: &Base, version: i64) -> Result<Updated> {
        let until = [self.name(), version.into()];
        let batches = "FROM docjoin_batches WHERE name = $1 AND version <= $2";
        let (name, mut has_refused_rows, mut latest) = (&self.table().name, false, None);
        let mut load = Load { name, index: self.index, base, partitions_us: BTreeSet::new() };
        let mut is_provisional = false;
        // A batch's pieces may be written while the last of the batch before is still on its way.
        for found in session.run(&format!("SELECT version, piece {batches} ORDER BY version, piece"), &until)? {
            let piece = [0, 1].map(|at| found[at].integer().unwrap_or(0));
            if latest.replace(piece[0]) != Some(piece[0]) {
                provisional::take_back(session, &mut load)?;
                is_provisional = provisional::is_marked(session, name, piece[0])?;
            }
            let lines = session.run("SELECT lines FROM docjoin_batches WHERE piece = $1", &found[1..])?.concat();
            let Some(lines) = lines.first().map(Cell::bytes).filter(|&lines| lines != provisional::MARK) else {
                continue;
            };
            let (mut rows, mut undo) = (Rows::parse(base, lines)?, is_provisional.then(Vec::new));
            load.put(session, &mut rows, undo.as_mut())?;
            undo.map_or(Ok(()), |undo| provisional::keep(session, name, piece[1], &undo))?;
            if !rows.refused.is_empty() {
                has_refused_rows = true;
                refused::put(session, name, piece, &rows.refused)?;
            }
        }
        let mut partitions_us = load.partitions_us;
        session.execute(&format!("DELETE {batches}"), &until)?;
        if let Some(latest) = latest {
            partitions_us.extend(self.drop_old(session, base)?);
            self.record(session, &Refresh { version: latest, partitions_us })?;
        }
        Ok(Updated { version, has_refused_rows })
    }

    /// Drops the partitions past `retain`. That counts from the newest partition, so that old data can be loaded, but
    /// never from one in the future.
    fn drop_old(&self, session: &mut Session, base: &Base) -> Result<Vec<i64>> {
        let Some(retain_us) = base.retain_us else { return Ok(Vec::new()) };
        let (table, seconds) = (session.path(&self.table().name), session.dialect.to_seconds);
        let newest = format!("SELECT {} FROM {table} WHERE partition_start <= $1", seconds("MAX(partition_start)"));
        let Some(newest_s) = session.integers(&newest, &[Cell::Time(now_us())])?.pop() else { return Ok(Vec::new()) };
        let old = format!("FROM {table} WHERE partition_start <= $1");
        let limit = [Cell::Time(newest_s * 1_000_000 - retain_us - base.partition_us)];
        let dropped_s = session.integers(&format!("SELECT DISTINCT {} {old}", seconds("partition_start")), &limit)?;
        session.execute(&format!("DELETE {old}"), &limit)?;
        Ok(dropped_s.into_iter().map(|start_s| start_s * 1_000_000).collect())
    }

    fn refresh(&self, session: &mut Session, view: &View) -> Result<Updated> {
        let (table, is_drafted) = (session.path(&self.table().name), session.dialect.has_one_writer);
        let source = |at: usize| {
            let path = session.path(&self.tables[at].name);
            match (view.is_partitioned, copies_sources(session.dialect, view)) {
                (true, true) => path + " WHERE likelihood(partition_start = $1, 0.01)",
                (true, false) => path + " WHERE partition_start = $1",
                (false, _) => path,
            }
        };
        let query = select(session.dialect, self.tables, self.index, view, source);
        let clear =
            format!("DELETE FROM {table}{}", if view.is_partitioned { " WHERE partition_start = $1" } else { "" });
        let parts = |step: &Refresh| match view.is_partitioned {
            true => step.partitions_us.iter().map(|&start_us| vec![Cell::Time(start_us)]).collect(),
            false => vec![Vec::new()],
        };
        let write = |session: &mut Session, step: &Refresh, query: &str, parameters: &[Vec<Cell>]| {
            parts(step).iter().try_for_each(|part| session.execute(&clear, part))?;
            let (version, partitions_us) = (step.version, view.is_partitioned.then_some(&step.partitions_us));
            let fill = Fill { table: self.table(), index: self.index, version, partitions_us, query, parameters };
            let has_refused_rows = fill.run(session)?;
            // Last, since its insert has all deferred constraints checked.
            self.record(session, step).map(|()| Updated { version, has_refused_rows })
        };
        let unchanged = Updated { version: 0, has_refused_rows: false };
        if !is_drafted {
            return session.reading(|session| match self.step(session)? {
                Some(step) => write(session, &step, &query, &parts(&step)),
                None => Ok(unchanged),
            });
        }
        let drafted = session.reading(|session| {
            let Some(step) = self.step(session)? else { return Ok(None) };
            session.execute(&format!("CREATE TABLE {DRAFT} AS SELECT * FROM {table} WHERE 0"), &[])?;
            let fill = format!("INSERT INTO {DRAFT} {query}");
            parts(&step).iter().try_for_each(|part| session.execute(&fill, part)).map(|()| Some(step))
        })?;
        let Some(step) = drafted else { return Ok(unchanged) };
        let written =
            session.writing(|session| write(session, &step, &format!("SELECT * FROM {DRAFT}"), &[Vec::new()]));
        let dropped = session.execute(&format!("DROP TABLE {DRAFT}"), &[]);
        written.and_then(|updated| dropped.map(|()| updated))
    }

    /// `None` if there is nothing new, or if one source has moved on without the others since the job was picked.
    fn step(&self, session: &mut Session) -> Result<Option<Refresh>> {
        let (mut version, mut first_lacked) = (0, i64::MAX);
        for &source in &self.table().node.sources {
            let name = [self.tables[source].name.as_str().into()];
            let reflected = session.integers("SELECT version FROM docjoin_tables WHERE name = $1", &name)?;
            let lacked = session.integers("SELECT MIN(version) FROM docjoin_pending WHERE name = $1", &name)?;
            version = reflected.into_iter().fold(version, i64::max);
            first_lacked = lacked.into_iter().fold(first_lacked, i64::min);
        }
        let own = session.integers("SELECT MIN(version) FROM docjoin_pending WHERE name = $1", &[self.name()])?;
        if first_lacked <= version || own.iter().all(|&lacked| lacked > version) {
            return Ok(None);
        }
        let changed = session.integers("SELECT partition_us FROM docjoin_changes WHERE name = $1", &[self.name()])?;
        Ok(Some(Refresh { version, partitions_us: changed.into_iter().collect() }))
    }

    fn record(&self, session: &mut Session, step: &Refresh) -> Result<()> {
        let until = [self.name(), step.version.into()];
        session.execute("DELETE FROM docjoin_pending WHERE name = $1 AND version <= $2", &until)?;
        session.execute("DELETE FROM docjoin_changes WHERE name = $1 AND version <= $2", &until)?;
        session
            .execute("UPDATE docjoin_tables SET version = $1 WHERE name = $2", &[step.version.into(), self.name()])?;
        let readers =
            self.tables.iter().filter(|view| view.is_partitioned() && view.node.sources.contains(&self.index));
        let mut changes = Vec::new();
        for view in readers {
            let change = |&start_us: &i64| [view.name.as_str().into(), step.version.into(), start_us.into()];
            changes.extend(step.partitions_us.iter().flat_map(change));
        }
        if changes.is_empty() { Ok(()) } else { session.insert("docjoin_changes", 3, &changes) }
    }
}
