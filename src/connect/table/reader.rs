//! Runs a table's query on a thread of its own, and gives the rows as a stream that a checkpoint can go on in.

use super::address::{Database, Table};
use crate::connect::cancel::CHECK_INTERVAL;
use crate::connect::position::decode_mark;
use crate::connect::stream::stream;
use crate::connect::{BlockSender, Part, ReadSettings, ReadingThread, SourcePosition, encode_mark};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::Format;
use crate::message::Setting;
use crate::stop::Stop;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;
use xxhash_rust::xxh3::Xxh3Default;

const CHUNK_BYTES: usize = 64 << 10;
const WAITING_CHUNKS: usize = 4;

/// Its fields are dropped in this order, so that the thread has stopped sending by the time that it is waited for.
struct Rows {
    /// An empty chunk follows the last.
    chunks: Receiver<Result<Vec<u8>>>,
    stop: Stop,
    _thread: ReadingThread,
    ready: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.stop.ask();
    }
}

impl Read for Rows {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.has_ended && self.ready.position() == self.ready.get_ref().len() as u64 {
            self.ready = match self.chunks.recv_timeout(CHECK_INTERVAL) {
                Ok(chunk) => Cursor::new(chunk.map_err(io::Error::other)?),
                Err(RecvTimeoutError::Timeout) => return Err(io::ErrorKind::Interrupted.into()),
                Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("its query failed")),
            };
            self.has_ended = self.ready.get_ref().is_empty();
        }
        self.ready.read(buffer)
    }
}

#[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
fn scan(table: &Table, patience: Duration, stop: &Stop, give: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
    match &table.database {
        #[cfg(feature = "sqlite")]
        Database::Sqlite { file, name } => super::sqlite::scan(file, name.as_deref(), patience, stop, give),
        #[cfg(feature = "postgres")]
        Database::Postgres { url, name } => super::postgres::scan(url, name, stop, give),
        #[cfg(not(feature = "sqlite"))]
        Database::Sqlite { .. } => Err(lacks("SQLite", "sqlite")),
        #[cfg(not(feature = "postgres"))]
        Database::Postgres { .. } => Err(lacks("PostgreSQL", "postgres")),
    }
}

#[cfg(not(all(feature = "postgres", feature = "sqlite")))]
fn lacks(database: &str, feature: &str) -> Error {
    let why = format!("this docjoin was built without {database}; build it again with --features {feature}");
    Error::of(ErrorKind::MissingFeature, why)
}

pub fn open(table: &Arc<Table>, how: &ReadSettings) -> Result<(Arc<Part>, Box<dyn Read + Send>)> {
    let ((sender, chunks), stop) = (sync_channel(WAITING_CHUNKS), Stop::default());
    let (scanned, patience, asked) = (table.clone(), how.patience, stop.clone());
    let thread = ReadingThread::spawn(false, move || {
        let send = |chunk: &mut Vec<u8>| sender.send(Ok(std::mem::take(chunk))).map_err(|_| Error::interrupted());
        let mut chunk = Vec::new();
        let outcome = scan(&scanned, patience, &asked, &mut |line| {
            chunk.extend_from_slice(line);
            if chunk.len() >= CHUNK_BYTES { send(&mut chunk) } else { Ok(()) }
        });
        let outcome = outcome.and_then(|()| if chunk.is_empty() { Ok(()) } else { send(&mut chunk) });
        let _ = sender.send(outcome.map(|()| chunk).map_err(|it| it.about(&scanned.shown).or_kind(ErrorKind::Input)));
    })?;
    let rows = Rows { chunks, stop, _thread: thread, ready: Cursor::default(), has_ended: false };
    Ok((Arc::new(Part::new(table.shown.clone(), Format::Json)), Box::new(how.cancellation.guard(rows))))
}

/// How much has been read. A table has no offset to go back to, so that much is read again, and must be the same.
#[derive(Serialize, Deserialize)]
struct Mark {
    bytes: u64,
    hash: u64,
}

struct Hashed<'h>(Box<dyn Read + Send>, &'h RefCell<Xxh3Default>);

impl Read for Hashed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.borrow_mut().update(&buffer[..length]))
    }
}

pub fn read(table: &Arc<Table>, how: &ReadSettings, sender: &dyn BlockSender) -> Result<()> {
    let ((part, rows), hasher, mut offset) = (open(table, how)?, RefCell::new(Xxh3Default::new()), 0);
    let mut rows = Hashed(rows, &hasher);
    if let SourcePosition::Server(mark) = &how.from {
        let mark: Option<Mark> = decode_mark(mark);
        let again = &mut rows.by_ref().take(mark.as_ref().map_or(0, |mark| mark.bytes));
        offset = io::copy(again, &mut io::sink()).map_err(|error| Error::reading(&part.name, error))?;
        if mark.is_none_or(|mark| (mark.bytes, mark.hash) != (offset, hasher.borrow().digest())) {
            bail!(State: "the rows that were read from ", &part.name, " have changed since the checkpoint, or come in another order; remove the ", Setting::State, " folder to start again");
        }
    }
    let position = |bytes, _| SourcePosition::Server(encode_mark(&Mark { bytes, hash: hasher.borrow().digest() }));
    stream((&part, &mut rows), offset, false, sender, position)
}
