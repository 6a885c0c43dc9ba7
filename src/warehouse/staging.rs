//! Where rows and checkpoints enter the store.
//!
//! One transaction commits a checkpoint and makes the rows before it a batch. What is too large to hold until then is
//! written ahead, and counts only from that commit.

use super::catalog::{self, StoredTable};
use super::provisional;
use super::refused::{self, Piece};
use super::schema::{LastCheckpoint, read_chunk};
use super::store::{Cell, Session};
use super::updater::Updater;
use crate::checkpoint::{Chunk, Commit, FORMAT, Inventory, Manifest, Part, Store};
use crate::connect::{Output, RefusedRow};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::{Message, Setting, message};
use crate::schedule::ancestors;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How much of a table's rows, or of a checkpoint, is buffered in memory.
const BUFFERED_BYTES: usize = 2 << 20;

type Hash = [u8; 16];

/// A table's rows since the last checkpoint.
#[derive(Default)]
struct BufferedRows {
    lines: Vec<u8>,
    rows: u64,
    /// The last piece whose refused rows the job has fetched in that time.
    reported: Option<Piece>,
}

/// What the job's own thread uses.
struct Buffers {
    buffered: Vec<BufferedRows>,
    /// By table, the last piece whose refused rows the job has fetched.
    fetched: Vec<Piece>,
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
    /// Whether the last checkpoint was of a finished load, and by table, whether it has any provisional rows.
    has_finished_load: bool,
    has_provisional_rows: Vec<bool>,
}

struct Inner {
    name: String,
    tables: Arc<[StoredTable]>,
    ancestors: Vec<Vec<usize>>,
    updater: Arc<Updater>,
    session: Mutex<Session>,
    buffers: Mutex<Buffers>,
    next_piece: AtomicI64,
}

#[derive(Clone)]
pub struct Staging(Arc<Inner>);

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
        locked(&self.session).writing(work).map_err(|error| self.failed(error))
    }

    fn failed(&self, error: Error) -> Error {
        if !error.is_fault() {
            return error;
        }
        let why = message!(error.message(), "; the same command resumes from the last batch");
        Error::of(ErrorKind::Warehouse, why).about(Setting::Warehouse.with(&self.name))
    }

    fn put_rows(&self, session: &mut Session, table: usize, version: i64, lines: &[u8]) -> Result<()> {
        let (piece, name) = (self.next_piece.fetch_add(1, Ordering::Relaxed), self.tables[table].name.as_str());
        let row = [piece.into(), name.into(), version.into(), bytes(lines)];
        session.execute("INSERT INTO docjoin_batches VALUES ($1, $2, $3, $4)", &row)
    }

    /// A table refuses rows when it is updated, after their checkpoint. This fetches those of one piece.
    fn fetch_refused(&self, table: usize) -> Result<Vec<RefusedRow>> {
        let has_more = &self.updater.has_refused_rows[table];
        if !has_more.swap(false, Ordering::Relaxed) {
            return Ok(Vec::new());
        }
        let mut buffers = locked(&self.buffers);
        let found = refused::after(&mut locked(&self.session), &self.tables[table].name, buffers.fetched[table]);
        let Some((piece, rows)) = found.map_err(|error| self.failed(error))? else { return Ok(Vec::new()) };
        has_more.store(true, Ordering::Relaxed);
        (buffers.fetched[table], buffers.buffered[table].reported) = (piece, Some(piece));
        Ok(rows)
    }

    /// Notes the batch under each table that now lacks it.
    fn put_pending(&self, session: &mut Session, rows: &[u64], times: [i64; 3]) -> Result<()> {
        let lacks = |&index: &usize| self.ancestors[index].iter().chain([&index]).any(|&base| rows[base] > 0);
        let entry = |index: usize| [self.tables[index].name.as_str().into()].into_iter().chain(times.map(Cell::from));
        let cells: Vec<Cell> = (0..self.tables.len()).filter(lacks).flat_map(entry).collect();
        session.insert("docjoin_pending", 4, &cells)
    }
}

impl Staging {
    pub(super) fn new(
        name: String,
        tables: Arc<[StoredTable]>,
        mut session: Session,
        last: LastCheckpoint,
        updater: Arc<Updater>,
    ) -> Result<Self> {
        let hashes = session.run("SELECT hash FROM docjoin_chunks", &[])?.concat();
        let has_provisional_rows = tables.iter().map(|table| provisional::has_any(&mut session, &table.name));
        let buffers = Buffers {
            has_provisional_rows: has_provisional_rows.collect::<Result<_>>()?,
            has_finished_load: last.manifest.as_ref().is_some_and(Manifest::has_finished_load),
            buffered: tables.iter().map(|_| BufferedRows::default()).collect(),
            fetched: vec![[0; 2]; tables.len()],
            version: last.version,
            arrived_us: last.arrived_us,
            manifest: last.manifest,
            used: BTreeSet::new(),
            chunks: Vec::new(),
            stored: hashes.iter().filter_map(|hash| hash.bytes().try_into().ok()).collect(),
        };
        let (ancestors, session, buffers) = (ancestors(&catalog::nodes(&tables)), session.into(), buffers.into());
        Ok(Self(Arc::new(Inner { name, tables, ancestors, updater, session, buffers, next_piece: AtomicI64::new(0) })))
    }

    /// Takes the rows of a base table, as whole lines of JSON.
    pub fn output(&self, table: usize) -> Box<dyn Output> {
        Box::new(Rows { staging: self.clone(), table, refused: Vec::new() })
    }
}

impl Store for Staging {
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

    fn has_refusals(&self) -> bool {
        !self.has_failed() && self.0.updater.has_refused_rows.iter().any(|has| has.load(Ordering::Relaxed))
    }

    fn report_refusals(&self, report: &mut dyn FnMut(&str, RefusedRow) -> Result<()>) -> Result<()> {
        let mut views = self.0.tables.iter().enumerate().filter(|entry| !entry.1.node.sources.is_empty());
        views.try_for_each(|(index, view)| {
            self.0.fetch_refused(index)?.into_iter().try_for_each(|row| report(&view.name, row))
        })
    }

    fn drain(&self) {
        self.0.updater.drain();
    }

    /// A transaction leaves nothing torn, so only the last checkpoint is kept.
    fn inventory(&mut self, _: &mut dyn FnMut(String)) -> Result<Inventory> {
        let label = locked(&self.0.buffers).manifest.as_ref().map(|manifest| manifest.label);
        let next_number = label.map_or(0, |label| label.number + 1);
        Ok(Inventory { sound: label.into_iter().collect(), has_damage: false, next_number })
    }

    fn last_job(&self) -> Option<Vec<u8>> {
        locked(&self.0.buffers).manifest.as_ref().map(|manifest| manifest.job.clone())
    }

    fn open(&mut self, _: u64, _: usize) -> Result<Option<Part>> {
        let (staging, manifest) = (self.clone(), locked(&self.0.buffers).manifest.take());
        let get_chunk = Box::new(move |chunk: &Chunk| {
            read_chunk(&mut locked(&staging.0.session), &chunk.hash.to_le_bytes())
                .map_err(|error| error.about(staging.name()))
        });
        Ok(manifest.map(|manifest| Part { manifest, get_chunk }))
    }

    fn put_chunk(&mut self, _: u64, bytes: &[u8]) -> Result<Chunk> {
        let (chunk, mut buffers) = (Chunk::of(bytes), locked(&self.0.buffers));
        let hash = chunk.hash.to_le_bytes();
        if buffers.used.insert(hash) && !buffers.stored.contains(&hash) {
            buffers.chunks.push((hash, bytes.into()));
        }
        if buffers.chunks.iter().map(|chunk| chunk.1.len()).sum::<usize>() >= BUFFERED_BYTES {
            self.0.writing(|session| put_chunks(session, &std::mem::take(&mut buffers.chunks)))?;
        }
        Ok(chunk)
    }

    /// The manifest is a chunk too, and `docjoin_job` has its hash.
    fn seal(&mut self, manifest: &Manifest) -> Result<Commit> {
        let (has_finished_load, is_load) = (manifest.has_finished_load(), manifest.is_load());
        // Some of its sections are those of an earlier checkpoint.
        locked(&self.0.buffers).used.extend(manifest.chunks().map(|chunk| chunk.hash.to_le_bytes()));
        let manifest = self.put_chunk(0, &manifest.encode()?)?.hash.to_le_bytes();
        let (inner, buffers) = (self.0.clone(), &mut *locked(&self.0.buffers));
        let buffered: Vec<BufferedRows> = buffers.buffered.iter_mut().map(std::mem::take).collect();
        let (version, since_us) = (buffers.version + 1, buffers.arrived_us);
        let (arrived_us, sealed) = (super::now_us().max(since_us), Instant::now());
        let had_finished_load = std::mem::replace(&mut buffers.has_finished_load, has_finished_load);
        // The end of a load replaces the provisional rows of the one before, if only by none.
        let is_marked = |(buffered, has_rows): (&BufferedRows, &bool)| {
            has_finished_load && !had_finished_load && (buffered.rows > 0 || *has_rows)
        };
        let marks: Vec<bool> = buffered.iter().zip(&buffers.has_provisional_rows).map(is_marked).collect();
        let unused: Vec<Hash> = buffers.stored.difference(&buffers.used).copied().collect();
        let chunks = std::mem::take(&mut buffers.chunks);
        (buffers.version, buffers.arrived_us, buffers.stored) =
            (version, arrived_us, std::mem::take(&mut buffers.used));
        Ok(Box::new(move || {
            let rows: Vec<u64> = buffered.iter().zip(&marks).map(|(it, &mark)| it.rows.max(mark.into())).collect();
            inner.writing(|session| {
                for (table, buffered) in buffered.iter().enumerate().filter(|entry| !entry.1.lines.is_empty()) {
                    inner.put_rows(session, table, version, &buffered.lines)?;
                }
                for table in (0..marks.len()).filter(|&table| marks[table]) {
                    inner.put_rows(session, table, version, provisional::MARK)?;
                }
                for (table, buffered) in inner.tables.iter().zip(&buffered) {
                    // A job that has gained a live input will not go back to before the end of its files.
                    if had_finished_load && !is_load {
                        provisional::forget(session, &table.name)?;
                    }
                    buffered.reported.map_or(Ok(()), |piece| refused::delete_through(session, &table.name, piece))?;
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
            inner.updater.backlog.commit(buffered.iter().map(|table| table.rows), sealed);
            Ok(())
        }))
    }
}

struct Rows {
    staging: Staging,
    table: usize,
    /// Those that have been fetched, and that the job has yet to take.
    refused: Vec<RefusedRow>,
}

impl Write for Rows {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let inner = &self.staging.0;
        let mut buffers = locked(&inner.buffers);
        let (version, buffered) = (buffers.version + 1, &mut buffers.buffered[self.table]);
        let rows = memchr::memchr_iter(b'\n', lines).count() as u64;
        buffered.rows += rows;
        inner.updater.backlog.add(self.table, rows);
        buffered.lines.extend_from_slice(lines);
        if buffered.lines.len() >= BUFFERED_BYTES {
            let written = inner.writing(|session| inner.put_rows(session, self.table, version, &buffered.lines));
            written.map_err(io::Error::other)?;
            buffered.lines.clear();
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.refused.extend(self.staging.0.fetch_refused(self.table).map_err(io::Error::other)?);
        Ok(())
    }
}

impl Output for Rows {
    fn take_refused(&mut self) -> Vec<RefusedRow> {
        std::mem::take(&mut self.refused)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        match locked(&self.staging.0.buffers).buffered[self.table].rows {
            0 => Ok(()),
            rows => bail!("{rows} row(s) came after the last batch of {}", self.staging.0.tables[self.table].name),
        }
    }
}
