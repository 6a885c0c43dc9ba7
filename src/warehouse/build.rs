//! Creates the tables that a store lacks, rebuilds changed views, and drops those that are no longer declared.

use super::catalog::{Content, StoredTable};
use super::fill::Fill;
use super::store::{Session, listed, quoted};
use super::{refused, update};
use crate::document::units::duration_text;
use crate::error::Result;
use xxhash_rust::xxh3::xxh3_64;

/// How a base table that is no longer declared is kept up to date.
pub const RETIRED: &str = "none";

/// The name of an index that docjoin puts on each table that it creates, to tell those from a user's own.
fn mark(name: &str) -> String {
    format!("docjoin_{:016x}", xxh3_64(name.as_bytes()))
}

pub fn is_own(session: &mut Session, name: &str) -> Result<bool> {
    Ok(!session.run(session.dialect.find_index, &[name.into(), mark(name).as_str().into()])?.is_empty())
}

/// What the table's rows depend on. An earlier docjoin stored none for a base table.
pub fn definition(table: &StoredTable) -> String {
    match &table.content {
        Content::View(view) => view.query.clone(),
        Content::Base(base) => {
            let columns: String =
                base.columns.iter().map(|(name, kind)| format!("{name}{}, ", kind.suffix())).collect();
            format!("{columns}in partitions of {}{}", duration_text(base.partition_us), base.key_text())
        }
    }
}

/// Takes a table out of docjoin's own tables.
fn forget(session: &mut Session, name: &str) -> Result<()> {
    let books = ["docjoin_tables", "docjoin_pending", "docjoin_changes"];
    books.iter().try_for_each(|book| session.execute(&format!("DELETE FROM {book} WHERE name = $1"), &[name.into()]))
}

fn draft_name(index: usize) -> String {
    format!("docjoin_draft_{index}")
}

fn draft(session: &mut Session, tables: &[StoredTable], index: usize, is_current: &[bool]) -> Result<()> {
    let body = match &tables[index].content {
        Content::Base(base) => {
            let declare = |(name, kind)| format!("{} {}", quoted(name), (session.dialect.column_type)(kind));
            let key = (!base.key.is_empty()).then(|| format!("PRIMARY KEY ({})", listed(base.key_names().map(quoted))));
            format!("({})", listed(base.stored_columns().map(declare).chain(key)))
        }
        Content::View(view) => {
            let source =
                |at: usize| session.path(&if is_current[at] { tables[at].name.clone() } else { draft_name(at) });
            format!("AS {}", update::select(session.dialect, tables, index, view, source))
        }
    };
    session.execute(&format!("{} {} {body}", session.dialect.create_draft, session.path(&draft_name(index))), &[])
}

fn drop_draft(session: &mut Session, index: usize) -> Result<()> {
    session.execute(&format!("DROP TABLE {}", session.path(&draft_name(index))), &[])
}

/// Returns whether the table has refused any of its draft's rows.
fn publish(
    session: &mut Session,
    table: &StoredTable,
    index: usize,
    version: i64,
    notes: &mut Vec<String>,
) -> Result<bool> {
    let (name, mark) = (table.name.as_str(), mark(&table.name));
    let refresh = session.run("SELECT refresh FROM docjoin_tables WHERE name = $1", &[name.into()])?.concat();
    // The mark's key depends on how the table is refreshed.
    if refresh != [table.refresh().into()] && is_own(session, name)? {
        session.execute(&format!("DROP INDEX {}", session.path(&mark)), &[])?;
    }
    let lost = (session.dialect.replace)(session, name, &draft_name(index))?;
    if let Content::Base(base) = &table.content {
        (session.dialect.set_key)(session, name, &format!("{mark}_key"), &listed(base.key_names().map(quoted)))?;
    }
    notes.extend(
        lost.iter().map(|object| format!("your {object} has been dropped, with a column that {name} no longer has")),
    );
    let query = &format!("SELECT * FROM {}", session.path(&draft_name(index)));
    let has_refused =
        Fill { table, index, version, partitions_us: None, query, parameters: &[Vec::new()] }.run(session)?;
    drop_draft(session, index)?;
    if !is_own(session, name)? {
        let key = if table.is_partitioned() { "(partition_start)" } else { "((1 + 0)) WHERE 1 = 0" };
        session.execute(&format!("CREATE INDEX {mark} ON {} {key}", quoted(name)), &[])?;
    }
    forget(session, name)?;
    let definition = definition(table);
    let entry = [table.name.as_str().into(), table.refresh().into(), definition.as_str().into()];
    session.execute("INSERT INTO docjoin_tables VALUES ($1, $2, $3, 0)", &entry).map(|()| has_refused)
}

/// All the drafts come first, so that the old tables can be read until the last moment. `version` is the last
/// checkpoint's.
pub fn build(
    session: &mut Session,
    tables: &[StoredTable],
    is_current: &[bool],
    version: i64,
    notes: &mut Vec<String>,
) -> Result<()> {
    let outdated = || tables.iter().enumerate().filter(|entry| !is_current[entry.0]);
    for (index, table) in outdated() {
        draft(session, tables, index, is_current).map_err(|error| update::named(table, error))?;
    }
    for entry in
        session.run("SELECT name FROM docjoin_tables WHERE refresh <> $1 ORDER BY name", &[RETIRED.into()])?.concat()
    {
        match tables.iter().position(|table| table.name == entry.text()) {
            Some(index) if is_current[index] || tables[index].node.sources.is_empty() => {}
            Some(_) => notes.push(format!("the view {} has been rebuilt", entry.text())),
            None => {
                if is_own(session, entry.text())? {
                    session.execute(&format!("DROP TABLE {}", session.path(entry.text())), &[])?;
                }
                forget(session, entry.text())?;
                refused::delete_all(session, entry.text())?;
                notes.push(format!("the view {} is no longer declared, and has been dropped", entry.text()));
            }
        }
    }
    let mut differs_from_draft = vec![false; tables.len()];
    for (index, table) in outdated() {
        let is_stale = table.node.sources.iter().any(|&source| differs_from_draft[source]);
        let mut finish = || {
            if is_stale {
                drop_draft(session, index)?;
                draft(session, tables, index, &vec![true; tables.len()])?;
            }
            publish(session, table, index, version, notes)
        };
        differs_from_draft[index] = finish().map_err(|error| update::named(table, error))? || is_stale;
    }
    Ok(())
}
