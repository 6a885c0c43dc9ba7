//! Makes a store fit a script: creates what is missing, finishes what a crash left, and rebuilds changed views.

use super::build::{RETIRED, build, definition, is_own};
use super::catalog::{Content, StoredTable};
use super::store::{Cell, Session};
use super::update::Update;
use super::{now_us, provisional, refused};
use crate::checkpoint::{self, Manifest, Name, Part};
use crate::error::{Result, bail};
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_128;

/// Raise it with any change to the `docjoin_` tables, or to what a batch holds.
const FORMAT: i64 = 2;

/// Refuses a checkpoint that cannot serve the job.
pub type CheckJob<'c> = &'c mut dyn FnMut(&Part) -> Result<()>;

/// The last checkpoint.
pub struct LastCheckpoint {
    /// Zero before the first.
    pub version: i64,
    pub arrived_us: i64,
    pub manifest: Option<Manifest>,
}

/// As format 1 has them. [`migrate`] adds the rest.
fn create_own_tables(session: &mut Session) -> Result<()> {
    let dialect = session.dialect;
    let (bytes, now) = (dialect.bytes_type, dialect.now_us);
    let freshness = (dialect.from_microseconds)("freshness_us");
    for statement in [
        format!(
            "CREATE TABLE docjoin_job (format BIGINT, state_format BIGINT, identity TEXT, version BIGINT, \
             arrived_us BIGINT, manifest {bytes})"
        ),
        format!("CREATE TABLE docjoin_chunks (hash {bytes} PRIMARY KEY, content {bytes})"),
        format!("CREATE TABLE docjoin_batches (piece BIGINT PRIMARY KEY, name TEXT, version BIGINT, lines {bytes})"),
        "CREATE TABLE docjoin_tables (name TEXT PRIMARY KEY, refresh TEXT, definition TEXT, version BIGINT)".into(),
        "CREATE TABLE docjoin_pending (name TEXT, version BIGINT, since_us BIGINT, arrived_us BIGINT, \
         PRIMARY KEY (name, version))"
            .into(),
        "CREATE TABLE docjoin_changes (name TEXT, version BIGINT, partition_us BIGINT)".into(),
        format!(
            "CREATE VIEW docjoin_staleness AS SELECT name, refresh, {freshness} AS freshness, \
             ({now} - freshness_us) / 1e6 AS age_s, COALESCE(({now} - oldest_us) / 1e6, 0) AS pending_s, \
             CASE WHEN oldest_us IS NULL THEN 0 ELSE 1 END AS is_stale \
             FROM (SELECT t.name, t.refresh, COALESCE(MIN(p.since_us), j.arrived_us) AS freshness_us, \
             MIN(p.arrived_us) AS oldest_us FROM docjoin_job j CROSS JOIN docjoin_tables t \
             LEFT JOIN docjoin_pending p ON p.name = t.name GROUP BY t.name, t.refresh, j.arrived_us) AS s"
        ),
    ] {
        session.execute(&statement, &[])?;
    }
    let job = [(checkpoint::FORMAT as i64).into(), "".into(), now_us().into()];
    session.execute("INSERT INTO docjoin_job VALUES (1, $1, $2, 0, $3, NULL)", &job)
}

/// Brings docjoin's own tables to the present format.
fn migrate(session: &mut Session) -> Result<()> {
    match session.integers("SELECT format FROM docjoin_job", &[])?.pop() {
        Some(FORMAT) => return Ok(()),
        Some(1) => {}
        Some(format) => bail!("it has format {format}, and this docjoin reads format {FORMAT}; upgrade docjoin"),
        None => bail!("docjoin_job has been emptied, so how far the input was read is not known"),
    }
    refused::create_table(session)?;
    let listed = session.run("SELECT name FROM docjoin_tables", &[])?.concat();
    for name in listed.iter().map(Cell::text) {
        if is_own(session, name)? {
            (session.dialect.identify_rows)(session, name)?;
        }
    }
    ["docjoin_job", "docjoin_changes"].iter().try_for_each(|name| (session.dialect.identify_rows)(session, name))?;
    session.execute("UPDATE docjoin_job SET format = $1", &[FORMAT.into()])
}

pub fn read_chunk(session: &mut Session, hash: &[u8]) -> Result<Vec<u8>> {
    let found = session.run("SELECT content FROM docjoin_chunks WHERE hash = $1", &[Cell::Bytes(hash.into())])?;
    let content = found.iter().flatten().next().map_or(&[][..], Cell::bytes);
    if xxh3_128(content).to_le_bytes() != hash {
        bail!("the checkpoint in docjoin_chunks is damaged");
    }
    Ok(content.into())
}

fn read_job(session: &mut Session) -> Result<LastCheckpoint> {
    let job =
        session.run("SELECT state_format, identity, version, arrived_us, manifest FROM docjoin_job", &[])?.concat();
    let state_format = job[0].integer().unwrap_or(0) as u64;
    let [version, arrived_us] = [2, 3].map(|at| job[at].integer().unwrap_or(0));
    checkpoint::check_format(state_format, &"its checkpoint")?;
    let manifest = match state_format {
        _ if version == 0 => None,
        checkpoint::FORMAT => {
            let hash = &job[4].bytes()[..job[4].bytes().len().min(16)];
            Some(Manifest::decode(&read_chunk(session, hash)?, &"its checkpoint")?)
        }
        _ => Some(checkpoint::v1::manifest_in_warehouse(job[4].bytes(), job[1].text())),
    };
    Ok(LastCheckpoint { version, arrived_us, manifest })
}

/// The checkpoint, with all that a check of its job reads.
fn with_sources(session: &mut Session, manifest: Manifest) -> Result<Part> {
    let sources = manifest.sections.iter().filter(|section| Name::is_source(section.0));
    let hashes = sources.flat_map(|section| &section.1.chunks).map(|chunk| chunk.hash);
    let read = |hash: u128| Ok((hash, read_chunk(session, &hash.to_le_bytes())?));
    let chunks = hashes.map(read).collect::<Result<BTreeMap<_, _>>>()?;
    Ok(Part { manifest, get_chunk: Box::new(move |chunk| Ok(chunks.get(&chunk.hash).cloned().unwrap_or_default())) })
}

/// A base table that is no longer declared keeps its rows, which cannot be made again. It may be declared again.
fn retire_undeclared(session: &mut Session, tables: &[StoredTable], notes: &mut Vec<String>) -> Result<()> {
    let waiting = "SELECT 1 FROM docjoin_batches WHERE name = $1 UNION SELECT 1 FROM docjoin_refused WHERE name = $1";
    for entry in session.run("SELECT name FROM docjoin_tables WHERE refresh = 'load'", &[])?.concat() {
        let name = entry.text();
        if tables.iter().any(|table| table.name == name) {
            continue;
        } else if !session.run(waiting, &[name.into()])?.is_empty() {
            bail!(
                "the table {name} is no longer declared, and has rows waiting to be loaded; run the job once as it was"
            );
        }
        session.execute("UPDATE docjoin_tables SET refresh = $1 WHERE name = $2", &[RETIRED.into(), name.into()])?;
        provisional::forget(session, name)?;
        notes.push(format!("the table {name} is no longer declared; it keeps its rows, and gets no more"));
    }
    Ok(())
}

/// For each table, whether the store has it as the script declares it.
fn survey(session: &mut Session, tables: &[StoredTable], last: &LastCheckpoint) -> Result<Vec<bool>> {
    let (listed, mut is_current) =
        (session.run("SELECT name, refresh, definition FROM docjoin_tables", &[])?, Vec::new());
    for table in tables {
        let (name, is_own) = (&table.name, is_own(session, &table.name)?);
        let listed = listed.iter().find(|entry| entry[0].text() == name);
        let entry = listed.filter(|_| is_own);
        if entry.is_none() && session.exists(name)? {
            bail!("it has a {name} that docjoin did not create, and will not replace; choose another name");
        }
        let (is_base, definition) = (table.node.sources.is_empty(), definition(table));
        let [refresh, stored] = [1, 2].map(|column| listed.map_or("", |listed| listed[column].text()));
        let has_rows = last.version > 0 && (refresh == "load" || (refresh == RETIRED && is_own));
        let has_key = matches!(&table.content, Content::Base(base) if !base.key.is_empty());
        if has_rows && !is_own {
            bail!("the table {name} is gone, and its rows cannot be made again; give the job another warehouse");
        } else if has_rows && !(is_base && ((stored.is_empty() && !has_key) || stored == definition)) {
            let stored = if stored.is_empty() { "no key" } else { stored };
            let definition = if is_base { &definition } else { "a view" };
            bail!("the table {name} has {stored}, and would now have {definition}; give the new one another name");
        } else if has_rows {
            let entry = [table.refresh().into(), definition.as_str().into(), name.as_str().into()];
            session.execute("UPDATE docjoin_tables SET refresh = $1, definition = $2 WHERE name = $3", &entry)?;
        }
        let is_same = has_rows || (is_own && refresh == table.refresh() && stored == definition);
        is_current.push(is_same && table.node.sources.iter().all(|&source| is_current[source]));
    }
    Ok(is_current)
}

/// Afterwards every table reflects the last checkpoint.
pub fn prepare(
    session: &mut Session,
    tables: &[StoredTable],
    check: CheckJob,
    notes: &mut Vec<String>,
) -> Result<LastCheckpoint> {
    let (last, is_current) = session.writing(|session| {
        let is_new = !session.exists("docjoin_job")?;
        if is_new {
            create_own_tables(session)?;
        }
        migrate(session)?;
        provisional::create_table(session)?;
        if is_new {
            // In this transaction, so that a script which is refused leaves nothing.
            let last = read_job(session)?;
            let is_current = survey(session, tables, &last)?;
            build(session, tables, &is_current, last.version, notes)?;
        }
        if let Some(manifest) = read_job(session)?.manifest {
            check(&with_sources(session, manifest)?)?;
        }
        let last = read_job(session)?;
        // The rows after the checkpoint will be made again.
        session.execute("DELETE FROM docjoin_batches WHERE version > $1", &[last.version.into()])?;
        retire_undeclared(session, tables, notes)?;
        survey(session, tables, &last).map(|is_current| (last, is_current))
    })?;
    // A view that is gone or changed misses changes from here on, so it must not be taken for current later.
    session.writing(|session| {
        for entry in session
            .run("SELECT name FROM docjoin_tables WHERE refresh NOT IN ('load', $1)", &[RETIRED.into()])?
            .concat()
        {
            if !tables.iter().zip(&is_current).any(|(table, is_current)| *is_current && table.name == entry.text()) {
                session.execute("UPDATE docjoin_tables SET definition = '' WHERE name = $1", &[entry])?;
            }
        }
        Ok(())
    })?;
    for index in (0..tables.len()).filter(|&index| is_current[index]) {
        Update { tables, index }.run(session, last.version)?;
    }
    session.writing(|session| build(session, tables, &is_current, last.version, notes)).map(|()| last)
}
