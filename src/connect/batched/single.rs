//! One file or stream of batches.
//!
//! Its types are final before its first byte. Unless the plan knows them, the rows wait for them: to their end, or in a
//! live stream for a moment.

use super::backlog::Backlog;
use super::encoder::Encoder;
use super::{Batching, Container};
use crate::connect::{Output, OutputFile};
use crate::error::{Error, Result};
use crate::files::Positioned;
use arrow_ipc::reader::StreamReader;
use std::io::{self, Write};

pub struct Single {
    batching: Batching,
    output: Box<dyn Output>,
    backlog: Backlog,
    /// Present from when the types are final, until the last byte is written.
    encoder: Option<Encoder>,
    /// It has had all its rows, or has failed. Any row after that would follow a gap.
    has_ended: bool,
}

impl Single {
    pub fn new(mut batching: Batching, output: Box<dyn Output>) -> Self {
        Self { backlog: batching.backlog(), batching, output, encoder: None, has_ended: false }
    }

    fn is_stream(&self) -> bool {
        self.batching.container == Container::ArrowStream
    }

    /// Whether rows leave as they come.
    fn is_prompt(&self) -> bool {
        self.is_stream() && self.batching.is_live
    }

    /// The file, if an earlier run has written to it.
    fn begun_file(&mut self) -> io::Result<Option<std::fs::File>> {
        let Some(file) = self.output.file() else { return Ok(None) };
        Ok(file.extent().map_err(io::Error::other)?.filter(|extent| extent.0 > 0).and_then(|_| file.handle()))
    }

    fn begin(&mut self) -> io::Result<Encoder> {
        let mut columns = self.backlog.fix_types(self.is_prompt());
        let Some(file) = self.begun_file()? else { return Encoder::new(&self.batching, columns) };
        if !self.is_stream() {
            return Err(io::Error::other("an earlier run has finished the file; write to another, or to a folder"));
        }
        columns.schema = StreamReader::try_new(Positioned(&file, 0), None).map_err(io::Error::other)?.schema();
        let mut encoder = Encoder::new(&self.batching, columns)?;
        // The file has its schema.
        encoder.pass_on(&mut io::sink()).map(|()| encoder)
    }

    /// Writes the pieces that are full, or with `is_all`, every row.
    fn encode(&mut self, is_all: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.has_ended, true) {
            return Ok(());
        }
        let mut encoder = self.encoder.take().map_or_else(|| self.begin(), Ok)?;
        let write = if is_all { Encoder::write_all } else { Encoder::write };
        write(&mut encoder, &mut self.backlog, &mut self.output)?;
        (self.encoder, self.has_ended) = (Some(encoder), false);
        if is_all { self.output.flush() } else { Ok(()) }
    }
}

impl Write for Single {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.backlog.add(bytes).inspect_err(|_| self.has_ended = true).map_err(io::Error::other)?;
        if self.backlog.has_fixed_types() {
            self.encode(false)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.is_prompt() && self.backlog.is_due() { self.encode(true) } else { Ok(()) }
    }
}

impl Output for Single {
    fn settle(&mut self) -> io::Result<()> {
        if self.is_prompt() && (self.encoder.is_some() || !self.backlog.is_empty()) {
            self.encode(true)?;
        }
        self.output.settle()
    }

    fn end(&mut self) -> io::Result<()> {
        if self.has_ended
            || (!self.is_stream() && self.encoder.is_none() && self.backlog.is_empty() && self.begun_file()?.is_some())
        {
            return Ok(());
        }
        self.encode(true)?;
        self.has_ended = true;
        // A stream's end is marked after the last checkpoint, so that a later run can go on from there.
        let is_file = !self.is_stream();
        self.encoder.take_if(|_| is_file).map_or(Ok(()), |encoder| encoder.close(&mut self.output))
    }

    fn file(&mut self) -> Option<&mut OutputFile> {
        self.output.file()
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let closed = self.end().and_then(|()| self.encoder.take().map_or(Ok(()), |it| it.close(&mut self.output)));
        closed.map_err(|error| Error::writing("cannot write the rows", &error))?;
        self.output.finish()
    }
}
