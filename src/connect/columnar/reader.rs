//! One file or stream of Parquet or Arrow, from its first bytes to its last rows.

use super::batches::{Batches, Failure, decoding};
use super::parquet::{self, ParquetFile};
use super::region::Region;
use super::{ipc, partitions, projection};
use crate::connect::{Block, BlockSender, Part, ReadSettings, SourcePosition};
use crate::error::{Error, Result};
use crate::format::Format;
use crate::format::arrow::{Layout, Rows};
use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

pub struct Columnar {
    part: Arc<Part>,
    content: Content,
    /// A followed file that has been copied. Reading on in it shows whether it has been written anew.
    followed: Option<Box<dyn Read + Send>>,
}

enum Content {
    File(Region),
    /// Nothing of it has been read.
    Stream(Box<dyn Read + Send>),
    /// A file's index is at its end, so one that comes as a stream is copied first.
    Copying(Box<dyn Read + Send>, Arc<File>),
    ArrowStream(Box<ipc::Stream>),
    Parquet(ParquetFile),
    Batches(Box<dyn RecordBatchReader + Send>),
    Taken,
}

fn damaged<T>(why: &str) -> Result<T, Failure> {
    Err(Failure::Damage(why.into()))
}

impl Columnar {
    fn new(part: &Arc<Part>, content: Content) -> Self {
        Self { part: part.clone(), content, followed: None }
    }

    pub fn of_file(part: &Arc<Part>, file: Arc<File>, range: Range<u64>) -> Result<Self> {
        Ok(Self::new(part, Content::File(Region::new(file, range))))
    }

    /// Its first read must bring its first eight bytes, if it has that many.
    pub fn of_stream(part: &Arc<Part>, stream: Box<dyn Read + Send>) -> Result<Self> {
        Ok(Self::new(part, Content::Stream(stream)))
    }

    pub fn of_batches(part: &Arc<Part>, batches: Box<dyn RecordBatchReader + Send>) -> Self {
        Self::new(part, Content::Batches(batches))
    }

    pub fn part(&self) -> &Arc<Part> {
        &self.part
    }

    /// `None` if it cannot be had.
    pub fn into_schema(mut self) -> Option<SchemaRef> {
        decoding(|| self.schema()).ok()
    }

    /// Reads as far as the schema. After an [`ErrorKind::WouldBlock`], it can be asked again.
    fn schema(&mut self) -> Result<SchemaRef, Failure> {
        let magic = if self.part.format == Format::Parquet { parquet::MAGIC } else { ipc::FILE_MAGIC };
        loop {
            self.content = match &mut self.content {
                Content::Parquet(file) => return Ok(file.schema.clone()),
                Content::Batches(batches) => return Ok(batches.schema()),
                Content::ArrowStream(stream) => return stream.schema(),
                Content::Taken => return damaged("it has been read already"),
                Content::File(region) => match (self.part.format, region.has(magic, 0)) {
                    (_, true) if !region.ends_with(magic) => return damaged("it is cut short, or still being written"),
                    (Format::Parquet, true) => Content::Parquet(ParquetFile::open(region.clone())?),
                    (Format::Parquet, _) if region.has(b"PARE", 0) => return damaged("it is encrypted"),
                    (Format::Parquet, _) => return damaged("it does not start as such a file does"),
                    (_, true) => return ipc::file_schema(region),
                    (_, false) => Content::ArrowStream(Box::new(ipc::Stream::new(Box::new(region.clone())))),
                },
                Content::Stream(stream) => {
                    let mut head = [0; 8];
                    let length = stream.read(&mut head)?;
                    let rest = std::mem::replace(stream, Box::new(io::empty()));
                    let whole = Box::new(Cursor::new(head[..length].to_vec()).chain(rest));
                    match self.part.format == Format::Parquet || head.starts_with(magic) {
                        true => Content::Copying(whole, tempfile::tempfile()?.into()),
                        false => Content::ArrowStream(Box::new(ipc::Stream::new(whole))),
                    }
                }
                Content::Copying(stream, copy) => {
                    let copied = io::copy(stream, copy);
                    let region = Region::new(copy.clone(), 0..copy.stream_position()?);
                    // A followed file never ends, but this one has all that it will have.
                    let is_whole = || match self.part.format {
                        Format::Parquet => ParquetFile::open(region.clone()).is_ok(),
                        _ => ipc::file_schema(&region).is_ok(),
                    };
                    match copied {
                        Err(error) if error.kind() != ErrorKind::WouldBlock || !is_whole() => return Err(error.into()),
                        Err(_) => self.followed = Some(std::mem::replace(stream, Box::new(io::empty()))),
                        Ok(_) => {}
                    }
                    Content::File(region)
                }
            }
        }
    }

    /// The rows after the first `skipped`.
    fn rows(&mut self, skipped: u64, how: &ReadSettings) -> Result<RowSource, Failure> {
        let schema = self.schema()?;
        if projection::is_too_deep(&schema) {
            return damaged("its columns are nested too deeply");
        }
        let constants = partitions::columns(&self.part.name, |name| schema.column_with_name(name).is_none());
        let want = projection::want(how.projection.as_deref(), &schema, &constants);
        let (next_row, batches): (_, Batches) = match std::mem::replace(&mut self.content, Content::Taken) {
            Content::Parquet(file) => file.batches(&want, skipped, how.threads)?,
            Content::File(region) => (0, ipc::file_batches(region, &schema, &want)?),
            Content::ArrowStream(stream) => (0, stream),
            Content::Batches(batches) => (0, Box::new(batches.map(|it| Ok(it.map_err(io::Error::other)?)))),
            _ => return damaged("it has been read already"),
        };
        let layout = Arc::new(Layout { want, constants, block_bytes: how.block_bytes });
        Ok(RowSource { layout, batches, next_row, skipped, ready: Vec::new().into_iter() })
    }

    /// Its rows, packed whole, as a stream.
    pub fn into_packed(self, how: &ReadSettings) -> Box<dyn Read + Send> {
        let how = ReadSettings { projection: None, threads: 1, ..how.clone() };
        Box::new(Reader { columnar: self, how, skipped: 0, source: None, packed: Cursor::default() })
    }

    /// Sends the rows that follow the first `skipped`, for the pool to pack. It is the input's part `number`.
    pub fn send(
        self,
        (number, skipped): (usize, u64),
        is_live: bool,
        how: &ReadSettings,
        sender: &dyn BlockSender,
    ) -> Result<()> {
        let (part, mut end) = (self.part.clone(), skipped);
        let mut reader = Reader { columnar: self, how: how.clone(), skipped, source: None, packed: Cursor::default() };
        let block = |rows: Range<u64>, is_last| Block {
            part: part.clone(),
            offset: rows.start,
            buffer: Vec::new(),
            length: (rows.end - rows.start) as usize,
            is_last,
            position: SourcePosition::in_parts(number, if is_live { 0 } else { rows.end }, is_last),
            messages: None,
        };
        while let Some(rows) = reader.next_rows().map_err(|error| Error::reading(&part.name, error))? {
            end = rows.numbers().end;
            sender.send_rows(block(rows.numbers(), false), Box::new(move || rows.pack()))?;
        }
        sender.send(block(end..end, true))
    }
}

struct RowSource {
    layout: Arc<Layout>,
    batches: Batches,
    /// How many of the file's rows come before the next batch.
    next_row: u64,
    skipped: u64,
    ready: std::vec::IntoIter<Rows>,
}

impl RowSource {
    fn next_rows(&mut self) -> Result<Option<Rows>, Failure> {
        loop {
            if let Some(rows) = self.ready.find_map(|rows| rows.after(self.skipped)) {
                return Ok(Some(rows));
            }
            let Some(batch) = self.batches.next().transpose()? else {
                let is_short = self.next_row < self.skipped;
                return if is_short {
                    Err(io::Error::other("it is shorter than at the checkpoint").into())
                } else {
                    Ok(None)
                };
            };
            let start = self.next_row;
            self.next_row += batch.num_rows() as u64;
            self.ready = Rows::cut(&self.layout, batch, start).map_err(Failure::Damage)?.into_iter();
        }
    }
}

struct Reader {
    columnar: Columnar,
    how: ReadSettings,
    skipped: u64,
    source: Option<RowSource>,
    packed: Cursor<Vec<u8>>,
}

impl Reader {
    /// Damage ends the rows, and is noted in the part.
    fn next_rows(&mut self) -> io::Result<Option<Rows>> {
        let Self { columnar, how, skipped, source, .. } = self;
        let part = columnar.part.clone();
        let next = || match source {
            _ if part.damage().is_some() => Ok(None),
            Some(source) => source.next_rows(),
            None => source.insert(columnar.rows(*skipped, how)?).next_rows(),
        };
        match decoding(next) {
            Ok(rows) => Ok(rows),
            Err(Failure::Io(error)) => Err(error),
            Err(Failure::Damage(why)) => {
                let what = if source.take().is_some_and(|source| source.next_row > 0) { "the rest" } else { "this" };
                let format = if part.format == Format::Parquet { "Parquet" } else { "Arrow" };
                part.damage.get_or_init(|| format!("{what} cannot be read as {format}: {why}"));
                Ok(None)
            }
        }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.packed.position() == self.packed.get_ref().len() as u64 {
            match (self.next_rows()?, &mut self.columnar.followed) {
                (Some(rows), _) => self.packed = Cursor::new(rows.pack()),
                (None, Some(followed)) => _ = io::copy(followed, &mut io::sink())?,
                (None, None) => {}
            }
        }
        self.packed.read(buffer)
    }
}
