//! Turns a backlog's pieces into the bytes of one file or stream, on several threads.

use super::backlog::{Backlog, Piece};
use super::workers::Workers;
use super::{Batching, Container, parquet};
use crate::error::{Error, Result};
use crate::render::arrow::{Columns, VALUE};
use crate::stop::Stop;
use ::parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory};
use ::parquet::file::writer::SerializedFileWriter;
use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Field, Schema};
use std::io::{self, Write};

/// Each writes to memory, from where the bytes are passed on.
#[allow(clippy::large_enum_variant, reason = "an output has one")]
enum Writer {
    Parquet(SerializedFileWriter<Vec<u8>>, ArrowRowGroupWriterFactory),
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
}

enum Encoded {
    RowGroup(Vec<ArrowColumnChunk>),
    Batch(RecordBatch),
}

pub struct Encoder {
    columns: Columns,
    writer: Writer,
    workers: Workers<Encoded>,
    stop: Stop,
}

impl Batching {
    pub(super) fn backlog(&mut self) -> Backlog {
        let is_parquet = self.container == Container::Parquet;
        let piece_bytes = if is_parquet { parquet::ROW_GROUP_BYTES } else { Backlog::BATCH_BYTES };
        Backlog::new(std::mem::take(&mut self.types), piece_bytes, self.scratch.clone())
    }
}

impl Encoder {
    pub fn new(batching: &Batching, mut columns: Columns) -> io::Result<Self> {
        if batching.container == Container::Parquet && columns.schema.fields().is_empty() {
            // Readers refuse a file that has no column.
            columns.schema = Schema::new(vec![Field::new(VALUE, DataType::Null, true)]).into();
        }
        let schema = &columns.schema;
        let writer = match batching.container {
            Container::Parquet => parquet::open(schema).map(|(file, groups)| Writer::Parquet(file, groups))?,
            Container::ArrowFile => Writer::File(FileWriter::try_new(Vec::new(), schema).map_err(io::Error::other)?),
            Container::ArrowStream => {
                Writer::Stream(StreamWriter::try_new(Vec::new(), schema).map_err(io::Error::other)?)
            }
        };
        Ok(Self { columns, writer, workers: Workers::new(batching.threads), stop: batching.stop.clone() })
    }

    /// Starts on the pieces that can be taken, and writes those that are done.
    pub fn write(&mut self, backlog: &mut Backlog, out: &mut dyn Write) -> io::Result<()> {
        let most_rows = if let Writer::Parquet(..) = self.writer { usize::MAX } else { self.columns.batch_rows() };
        while let Some(piece) = backlog.take(most_rows).map_err(io::Error::other)? {
            while self.workers.is_full() || self.workers.has_result() {
                self.write_next(out)?;
            }
            self.start(piece).map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// Writes all of the backlog.
    pub fn write_all(&mut self, backlog: &mut Backlog, out: &mut dyn Write) -> io::Result<()> {
        backlog.cut().map_err(io::Error::other)?;
        self.write(backlog, out)?;
        while !self.workers.is_idle() {
            self.write_next(out)?;
        }
        self.pass_on(out)
    }

    fn start(&mut self, piece: Piece) -> Result<()> {
        self.stop.check_overdue()?;
        let columns = self.columns.clone();
        let Writer::Parquet(_, groups) = &self.writer else {
            return self.workers.start(move || piece.into_batch(&columns).map(Encoded::Batch));
        };
        // A row group's number matters only to encryption.
        let writers = groups.create_column_writers(0).map_err(Error::new)?;
        self.workers.start(move || parquet::row_group(&piece.read()?, &columns, writers).map(Encoded::RowGroup))
    }

    fn write_next(&mut self, out: &mut dyn Write) -> io::Result<()> {
        match (self.workers.next().map_err(io::Error::other)?, &mut self.writer) {
            (Some(Encoded::RowGroup(chunks)), Writer::Parquet(file, _)) => {
                let mut group = file.next_row_group()?;
                chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                group.close()?;
            }
            (Some(Encoded::Batch(batch)), Writer::File(file)) => file.write(&batch).map_err(io::Error::other)?,
            (Some(Encoded::Batch(batch)), Writer::Stream(stream)) => stream.write(&batch).map_err(io::Error::other)?,
            _ => {}
        }
        self.pass_on(out)
    }

    /// Hands over the bytes that are ready.
    pub fn pass_on(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let bytes = match &mut self.writer {
            Writer::Parquet(file, _) => file.inner_mut(),
            Writer::File(file) => file.get_mut(),
            Writer::Stream(stream) => stream.get_mut(),
        };
        out.write_all(bytes.drain(..).as_slice())
    }

    /// Writes a file's footer, or the mark of a stream's end.
    pub fn close(mut self, out: &mut dyn Write) -> io::Result<()> {
        match &mut self.writer {
            Writer::Parquet(file, _) => drop(file.finish()?),
            Writer::File(file) => file.finish().map_err(io::Error::other)?,
            Writer::Stream(stream) => stream.finish().map_err(io::Error::other)?,
        }
        self.pass_on(out).and_then(|()| out.flush())
    }
}
