//! Packed rows that wait to be batches, and the types that they have shown.

use crate::document::{Members, Value};
use crate::error::{Error, Result};
use crate::files::{read_at, write_at};
use crate::render::arrow::{Columns, Types};
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Pieces beyond this wait in a nameless file.
const MEMORY_BYTES: usize = 32 << 20;
/// How long a live stream's first rows wait for others, since their types will be final.
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// How long any later row waits for others to share its batch.
const LATER_WAIT: Duration = Duration::from_millis(5);

/// Whole rows, which one thread turns into a batch or a row group.
pub struct Piece {
    rows: usize,
    place: Place,
}

enum Place {
    Memory(Vec<u8>),
    File { file: Arc<File>, offset: u64, length: usize },
}

impl Piece {
    pub fn read(self) -> Result<Vec<u8>> {
        match self.place {
            Place::Memory(bytes) => Ok(bytes),
            Place::File { file, offset, length } => {
                let mut bytes = vec![0; length];
                let read = read_at(&file, offset, &mut bytes).map(|()| bytes);
                read.map_err(|error| Error::writing("cannot read back the rows that waited for their types", &error))
            }
        }
    }

    pub fn into_batch(self, columns: &Columns) -> Result<arrow_array::RecordBatch> {
        columns.batch(rows(&self.read()?))
    }
}

pub fn rows(bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    Members(bytes).map(|row| row.1)
}

pub struct Backlog {
    pub types: Types,
    /// Whether new rows can still change the types.
    observes: bool,
    /// A piece ends with the row that takes it to this size, so the same rows always give the same pieces.
    piece_bytes: usize,
    /// The piece that is being filled. After its whole rows may come the start of another.
    open: Vec<u8>,
    whole_bytes: usize,
    whole_rows: usize,
    pieces: VecDeque<Piece>,
    memory_bytes: usize,
    /// With its length.
    file: Option<(Arc<File>, u64)>,
    folder: PathBuf,
    /// When the oldest row came that has not been cut off.
    since: Option<Instant>,
    /// How much has come since then.
    pub added_bytes: usize,
}

impl Backlog {
    /// Suits a batch of Arrow.
    pub const BATCH_BYTES: usize = 4 << 20;

    pub fn new(types: Types, piece_bytes: usize, folder: PathBuf) -> Self {
        let (open, whole_bytes, whole_rows, pieces, memory_bytes, file, since, added_bytes) = Default::default();
        let observes = !types.are_fixed();
        Self {
            types,
            observes,
            piece_bytes,
            open,
            whole_bytes,
            whole_rows,
            pieces,
            memory_bytes,
            file,
            folder,
            since,
            added_bytes,
        }
    }

    /// Takes rows, which may be cut anywhere.
    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        self.since = self.since.or_else(|| (!bytes.is_empty()).then(Instant::now));
        self.added_bytes += bytes.len();
        self.open.extend_from_slice(bytes);
        loop {
            let mut rest = Members(&self.open[self.whole_bytes..]);
            while self.whole_bytes < self.piece_bytes {
                let Some((_, row)) = rest.next() else { return Ok(()) };
                if self.observes {
                    self.types.observe(row)?;
                }
                (self.whole_bytes, self.whole_rows) = (self.open.len() - rest.0.len(), self.whole_rows + 1);
            }
            self.close_piece()?;
        }
    }

    fn close_piece(&mut self) -> Result<()> {
        let (length, rows) = (std::mem::take(&mut self.whole_bytes), std::mem::take(&mut self.whole_rows));
        let place = if self.memory_bytes < MEMORY_BYTES {
            self.memory_bytes += length;
            let mut next = Vec::with_capacity(self.open.len());
            next.extend(self.open.drain(length..));
            Place::Memory(std::mem::replace(&mut self.open, next))
        } else {
            self.spill(length).map_err(|error| {
                let folder = self.folder.display();
                Error::writing(format!("cannot keep the rows in {folder} until their types are known"), &error)
            })?
        };
        self.pieces.push_back(Piece { rows, place });
        Ok(())
    }

    fn spill(&mut self, length: usize) -> io::Result<Place> {
        let (file, offset) = match self.file.take() {
            Some(file) => file,
            None => (Arc::new(tempfile::tempfile_in(&self.folder)?), 0),
        };
        write_at(&file, offset, self.open.drain(..length).as_slice())?;
        self.file = Some((file.clone(), offset + length as u64));
        Ok(Place::File { file, offset, length })
    }

    /// Lets all the rows so far be taken.
    pub fn cut(&mut self) -> Result<()> {
        (self.since, self.added_bytes) = (None, 0);
        if self.whole_rows > 0 { self.close_piece() } else { Ok(()) }
    }

    /// Makes the types final.
    pub fn fix_types(&mut self, more_may_come: bool) -> Columns {
        self.observes = false;
        self.types.columns(more_may_come)
    }

    pub fn has_fixed_types(&self) -> bool {
        !self.observes
    }

    pub fn is_empty(&self) -> bool {
        self.whole_rows == 0 && self.pieces.is_empty()
    }

    pub fn has_waited(&self, time: Duration) -> bool {
        self.since.is_some_and(|since| since.elapsed() >= time)
    }

    /// Whether a live stream's rows should leave now.
    pub fn is_due(&self) -> bool {
        self.has_waited(if self.observes { FIRST_WAIT } else { LATER_WAIT })
    }

    /// The oldest piece that is full or cut off, or its first `most_rows`.
    pub fn take(&mut self, most_rows: usize) -> Result<Option<Piece>> {
        let Some(piece) = self.pieces.pop_front() else {
            self.file = None;
            return Ok(None);
        };
        if let Place::Memory(bytes) = &piece.place {
            self.memory_bytes -= bytes.len();
        }
        if piece.rows <= most_rows {
            return Ok(Some(piece));
        }
        let (rows, mut bytes) = (piece.rows - most_rows, piece.read()?);
        let mut rest = Members(&bytes);
        rest.nth(most_rows - 1);
        let rest = bytes.split_off(bytes.len() - rest.0.len());
        self.memory_bytes += rest.len();
        self.pieces.push_front(Piece { rows, place: Place::Memory(rest) });
        Ok(Some(Piece { rows: most_rows, place: Place::Memory(bytes) }))
    }
}
