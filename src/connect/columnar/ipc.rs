//! Arrow IPC: files, and streams whose batches are taken as they come.

use super::batches::{Batches, Failure};
use super::region::Region;
use crate::document::Want;
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileReader, StreamDecoder};
use arrow_schema::{Schema, SchemaRef};
use std::io::Read;

pub(super) const FILE_MAGIC: &[u8] = b"ARROW1";
const CHUNK_BYTES: usize = 64 << 10;

pub(super) fn file_schema(region: &Region) -> Result<SchemaRef, Failure> {
    Ok(FileReader::try_new_buffered(region.clone(), None)?.schema())
}

pub(super) fn file_batches(region: Region, schema: &Schema, want: &Want) -> Result<Batches, Failure> {
    let wanted = (0..schema.fields().len()).filter(|&at| want.child(schema.field(at).name().as_bytes()).is_some());
    Ok(Box::new(FileReader::try_new_buffered(region, Some(wanted.collect()))?.map(|batch| Ok(batch?))))
}

pub(super) struct Stream {
    bytes: Box<dyn Read + Send>,
    decoder: StreamDecoder,
    unread: Buffer,
    /// A batch that came while the schema was waited for.
    ready: Option<RecordBatch>,
}

impl Stream {
    pub fn new(bytes: Box<dyn Read + Send>) -> Self {
        Self { bytes, decoder: StreamDecoder::new(), unread: Buffer::default(), ready: None }
    }

    pub fn schema(&mut self) -> Result<SchemaRef, Failure> {
        loop {
            if let Some(schema) = self.decoder.schema() {
                return Ok(schema);
            } else if !self.advance()? {
                return Err(Failure::Damage("it ends before its schema".into()));
            }
        }
    }

    /// Decodes some more. Returns false at the end.
    fn advance(&mut self) -> Result<bool, Failure> {
        if self.unread.is_empty() {
            let mut chunk = vec![0; CHUNK_BYTES];
            let length = self.bytes.read(&mut chunk)?;
            if length == 0 {
                return Ok(self.decoder.finish().map(|()| false)?);
            }
            self.unread = Buffer::from(&chunk[..length]);
        }
        // One stream may follow another, as when a program is run again and again into one pipe.
        if self.decoder.is_finished() {
            self.decoder = StreamDecoder::new();
        }
        match self.decoder.decode(&mut self.unread) {
            Err(_) if self.decoder.is_finished() => {}
            batch => self.ready = batch?,
        }
        Ok(true)
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_none() {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(failure) => return Some(Err(failure)),
            }
        }
        self.ready.take().map(Ok)
    }
}
