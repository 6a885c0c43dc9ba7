//! Where rows and checkpoints enter the store.
//!
//! One transaction commits a checkpoint and makes the rows before it a batch. What is too large to hold until then is
//! written ahead, and counts only from that commit.

use super::catalog::{self, Table};
use super::schema::Kept;
use super::store::{Cell, Session};
use super::updater::Updater;
use crate::connect::Output;
use crate::error::{Error, Result, bail};
use crate::runtime::{Commit, Depot};
use crate::schedule::ancestors;
use crate::state::{Disk, Tape};
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_128;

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
    manifest: Vec<Hash>,
    /// That of the checkpoint which the run began with.
    state_format: u64,
    /// The chunks in the store, once that checkpoint is.
    stored: BTreeSet<Hash>,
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
            Error::new(format!("--warehouse {}: {error}; the same command resumes from the last batch", self.name))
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
            state_format: kept.state_format,
            manifest: kept.manifest.as_chunks().0.into(),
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

impl Depot for Dock {
    fn interval(&self) -> Duration {
        let bases = self.0.tables.iter().filter(|table| table.node.sources.is_empty());
        Duration::from_micros(bases.map(|table| table.node.period_us).min().unwrap_or(0) as u64)
    }

    fn has_failed(&self) -> bool {
        self.0.updater.has_failed()
    }

    fn has_checkpoint(&self) -> bool {
        locked(&self.0.intake).version > 0
    }

    fn load(&self, disk: Option<Disk>, keep: &mut dyn FnMut(&mut Tape) -> Result<()>) -> Result<()> {
        let mut hashes = locked(&self.0.intake).manifest.clone().into_iter();
        let mut fill = |chunk: &mut Vec<u8>| {
            let Some(hash) = hashes.next() else {
                bail!("--warehouse {}: the checkpoint ends too soon for this job", self.0.name)
            };
            let found =
                locked(&self.0.session).run("SELECT content FROM docjoin_chunks WHERE hash = $1", &[bytes(&hash)]);
            *chunk = found?.iter().flatten().next().map_or(&[][..], Cell::bytes).into();
            if xxh3_128(chunk).to_le_bytes() != hash {
                bail!("--warehouse {}: the checkpoint in docjoin_chunks is damaged", self.0.name);
            }
            Ok(())
        };
        let state_format = locked(&self.0.intake).state_format;
        keep(&mut Tape::reading(&mut fill, disk, state_format))
    }

    fn save(&self, keep: &mut dyn FnMut(&mut Tape) -> Result<()>) -> Result<Commit> {
        let (inner, stored) = (self.0.clone(), std::mem::take(&mut locked(&self.0.intake).stored));
        let (mut manifest, mut chunks, mut held_bytes) = (Vec::<Hash>::new(), Vec::new(), 0);
        let mut take = |chunk: &[u8]| {
            let hash = xxh3_128(chunk).to_le_bytes();
            manifest.push(hash);
            if !stored.contains(&hash) {
                chunks.push((hash, chunk.to_vec()));
                held_bytes += chunk.len();
            }
            if held_bytes >= HELD_BYTES {
                inner.writing(|session| put_chunks(session, &chunks))?;
                (chunks, held_bytes) = (Vec::new(), 0);
            }
            Ok(())
        };
        let mut tape = Tape::writing(&mut take);
        keep(&mut tape).and_then(|()| tape.cut())?;

        let mut intake = locked(&self.0.intake);
        let held: Vec<Held> = intake.held.iter_mut().map(std::mem::take).collect();
        let (version, since_us) = (intake.version + 1, intake.arrived_us);
        let arrived_us = super::now_us().max(since_us);
        (intake.version, intake.arrived_us, intake.stored) = (version, arrived_us, manifest.iter().copied().collect());
        let unused: Vec<Hash> = stored.difference(&intake.stored).copied().collect();
        Ok(Box::new(move |outputs| {
            let synced = outputs.iter().try_for_each(std::fs::File::sync_data);
            synced.map_err(|error| Error::io("cannot write the rows", &error))?;
            let rows: Vec<u64> = held.iter().map(|held| held.rows).collect();
            inner.writing(|session| {
                for (table, held) in held.iter().enumerate().filter(|entry| !entry.1.lines.is_empty()) {
                    inner.put_rows(session, table, version, &held.lines)?;
                }
                inner.put_pending(session, &rows, [version, since_us, arrived_us])?;
                put_chunks(session, &chunks)?;
                let drop_chunk = "DELETE FROM docjoin_chunks WHERE hash = $1";
                unused.iter().try_for_each(|hash| session.execute(drop_chunk, &[bytes(hash)]))?;
                let job = [
                    version.into(),
                    arrived_us.into(),
                    bytes(manifest.as_flattened()),
                    (crate::state::VERSION as i64).into(),
                ];
                session.execute(
                    "UPDATE docjoin_job SET version = $1, arrived_us = $2, manifest = $3, state_format = $4",
                    &job,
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
