//! Where rows and checkpoints enter the store.
//!
//! One transaction commits a checkpoint and makes the rows before it a batch. What is too large to hold until then is
//! written ahead, and counts only from that commit.

use super::catalog::{self, Table};
use super::schema::{Kept, read_chunk};
use super::store::{Cell, Session};
use super::updater::Updater;
use crate::checkpoint::{Chunk, Commit, FORMAT, Manifest, Part, Store, Survey};
use crate::connect::Output;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::{Message, Setting, message};
use crate::schedule::ancestors;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How much of a table's rows, or of a checkpoint, is held in memory.
const HELD_BYTES: usize = 2 << 20;

type Hash = [u8; 16];

/// A table's rows since the last checkpoint.
#[derive(Default)]
struct Held {
    lines: Vec<u8>,
    rows: u64,
}

/// What the job's own thread uses.
struct Intake {
    held: Vec<Held>,
    /// Of the last checkpoint, which may still be on its way.
    version: i64,
    arrived_us: i64,
    /// The chunks in the store, once that checkpoint is.
    stored: BTreeSet<Hash>,
    /// The chunks of the next checkpoint, and those of them that are yet to be written.
    used: BTreeSet<Hash>,
    chunks: Vec<(Hash, Vec<u8>)>,
    /// That of the checkpoint which the run begins with.
    manifest: Option<Manifest>,
}

struct Inner {
    name: String,
    tables: Arc<[Table]>,
    ancestors: Vec<Vec<usize>>,
    updater: Arc<Updater>,
    session: Mutex<Session>,
    intake: Mutex<Intake>,
    next_piece: AtomicI64,
}

#[derive(Clone)]
pub struct Dock(Arc<Inner>);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn bytes(bytes: &[u8]) -> Cell<'_> {
    Cell::Bytes(bytes.into())
}

fn put_chunks(session: &mut Session, chunks: &[(Hash, Vec<u8>)]) -> Result<()> {
    let put = "INSERT INTO docjoin_chunks VALUES ($1, $2) ON CONFLICT DO NOTHING";
    chunks.iter().try_for_each(|(hash, content)| session.execute(put, &[bytes(hash), bytes(content)]))
}

impl Inner {
    fn writing(&self, work: impl FnOnce(&mut Session) -> Result<()>) -> Result<()> {
        locked(&self.session).writing(work).map_err(|error| {
            let why = message!(error.message(), "; the same command resumes from the last batch");
            Error::of(ErrorKind::Warehouse, why).about(Setting::Warehouse.with(&self.name))
        })
    }

    fn put_rows(&self, session: &mut Session, table: usize, version: i64, lines: &[u8]) -> Result<()> {
        let (piece, name) = (self.next_piece.fetch_add(1, Ordering::Relaxed), self.tables[table].name.as_str());
        let row = [piece.into(), name.into(), version.into(), bytes(lines)];
        session.execute("INSERT INTO docjoin_batches VALUES ($1, $2, $3, $4)", &row)
    }

    /// Notes the batch under each table that now lacks it.
    fn put_pending(&self, session: &mut Session, rows: &[u64], times: [i64; 3]) -> Result<()> {
        let lacks = |&index: &usize| self.ancestors[index].iter().chain([&index]).any(|&base| rows[base] > 0);
        let entry = |index: usize| [self.tables[index].name.as_str().into()].into_iter().chain(times.map(Cell::from));
        let cells: Vec<Cell> = (0..self.tables.len()).filter(lacks).flat_map(entry).collect();
        session.insert("docjoin_pending", 4, &cells)
    }
}

impl Dock {
    pub(super) fn new(
        name: String,
        tables: Arc<[Table]>,
        mut session: Session,
        kept: Kept,
        updater: Arc<Updater>,
    ) -> Result<Self> {
        let hashes = session.run("SELECT hash FROM docjoin_chunks", &[])?.concat();
        let intake = Intake {
            held: tables.iter().map(|_| Held::default()).collect(),
            version: kept.version,
            arrived_us: kept.arrived_us,
            manifest: kept.manifest,
            used: BTreeSet::new(),
            chunks: Vec::new(),
            stored: hashes.iter().filter_map(|hash| hash.bytes().try_into().ok()).collect(),
        };
        let (ancestors, session, intake) = (ancestors(&catalog::nodes(&tables)), session.into(), intake.into());
        Ok(Self(Arc::new(Inner { name, tables, ancestors, updater, session, intake, next_piece: AtomicI64::new(0) })))
    }

    /// Takes the rows of a base table, as whole lines of JSON.
    pub fn output(&self, table: usize) -> Box<dyn Output> {
        Box::new(Rows { dock: self.clone(), table })
    }
}

impl Store for Dock {
    fn name(&self) -> Message {
        message!(Setting::Warehouse.with(&self.0.name))
    }

    fn interval(&self) -> Option<Duration> {
        let bases = self.0.tables.iter().filter(|table| table.node.sources.is_empty());
        Some(Duration::from_micros(bases.map(|table| table.node.period_us).min().unwrap_or(0) as u64))
    }

    fn has_failed(&self) -> bool {
        self.0.updater.has_failed()
    }

    /// A transaction leaves nothing torn, so only the last checkpoint is kept.
    fn survey(&mut self, _: &mut dyn FnMut(String)) -> Result<Survey> {
        let label = locked(&self.0.intake).manifest.as_ref().map(|manifest| manifest.label);
        let next_number = label.map_or(0, |label| label.number + 1);
        Ok(Survey { sound: label.into_iter().collect(), has_damage: false, next_number })
    }

    fn last_job(&self) -> Option<Vec<u8>> {
        locked(&self.0.intake).manifest.as_ref().map(|manifest| manifest.job.clone())
    }

    fn open(&mut self, _: u64, _: usize) -> Result<Option<Part>> {
        let (dock, manifest) = (self.clone(), locked(&self.0.intake).manifest.take());
        let get_chunk = Box::new(move |chunk: &Chunk| {
            read_chunk(&mut locked(&dock.0.session), &chunk.hash.to_le_bytes())
                .map_err(|error| error.about(dock.name()))
        });
        Ok(manifest.map(|manifest| Part { manifest, get_chunk }))
    }

    fn put_chunk(&mut self, _: u64, bytes: &[u8]) -> Result<Chunk> {
        let (chunk, mut intake) = (Chunk::of(bytes), locked(&self.0.intake));
        let hash = chunk.hash.to_le_bytes();
        if intake.used.insert(hash) && !intake.stored.contains(&hash) {
            intake.chunks.push((hash, bytes.into()));
        }
        if intake.chunks.iter().map(|chunk| chunk.1.len()).sum::<usize>() >= HELD_BYTES {
            self.0.writing(|session| put_chunks(session, &std::mem::take(&mut intake.chunks)))?;
        }
        Ok(chunk)
    }

    /// The manifest is a chunk too, and `docjoin_job` has its hash.
    fn seal(&mut self, manifest: &Manifest) -> Result<Commit> {
        let manifest = self.put_chunk(0, &manifest.encode()?)?.hash.to_le_bytes();
        let (inner, intake) = (self.0.clone(), &mut *locked(&self.0.intake));
        let held: Vec<Held> = intake.held.iter_mut().map(std::mem::take).collect();
        let (version, since_us) = (intake.version + 1, intake.arrived_us);
        let arrived_us = super::now_us().max(since_us);
        let unused: Vec<Hash> = intake.stored.difference(&intake.used).copied().collect();
        let chunks = std::mem::take(&mut intake.chunks);
        (intake.version, intake.arrived_us, intake.stored) = (version, arrived_us, std::mem::take(&mut intake.used));
        Ok(Box::new(move || {
            let rows: Vec<u64> = held.iter().map(|held| held.rows).collect();
            inner.writing(|session| {
                for (table, held) in held.iter().enumerate().filter(|entry| !entry.1.lines.is_empty()) {
                    inner.put_rows(session, table, version, &held.lines)?;
                }
                inner.put_pending(session, &rows, [version, since_us, arrived_us])?;
                put_chunks(session, &chunks)?;
                let drop_chunk = "DELETE FROM docjoin_chunks WHERE hash = $1";
                unused.iter().try_for_each(|hash| session.execute(drop_chunk, &[bytes(hash)]))?;
                session.execute(
                    "UPDATE docjoin_job SET version = $1, arrived_us = $2, manifest = $3, state_format = $4",
                    &[version.into(), arrived_us.into(), bytes(&manifest), (FORMAT as i64).into()],
                )
            })?;
            inner.updater.arrive(version, arrived_us, &rows);
            Ok(())
        }))
    }
}

struct Rows {
    dock: Dock,
    table: usize,
}

impl Write for Rows {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let inner = &self.dock.0;
        let mut intake = locked(&inner.intake);
        let (version, held) = (intake.version + 1, &mut intake.held[self.table]);
        held.rows += memchr::memchr_iter(b'\n', lines).count() as u64;
        held.lines.extend_from_slice(lines);
        if held.lines.len() >= HELD_BYTES {
            let written = inner.writing(|session| inner.put_rows(session, self.table, version, &held.lines));
            written.map_err(io::Error::other)?;
            held.lines.clear();
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Rows {
    fn finish(self: Box<Self>) -> Result<()> {
        match locked(&self.dock.0.intake).held[self.table].rows {
            0 => Ok(()),
            rows => bail!("{rows} row(s) came after the last batch of {}", self.dock.0.tables[self.table].name),
        }
    }
}
