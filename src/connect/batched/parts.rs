//! Rows as a series of files. Each has the types of the one before, widened to hold its own rows.

use super::Batching;
use super::backlog::Backlog;
use super::encoder::Encoder;
use crate::connect::{Location, Output, PartFolder, ReadSettings, Warn, arrow_schema};
use crate::error::{Error, Result};
use arrow_schema::SchemaRef;
use std::io::{self, Write};
use std::time::Duration;

/// Of packed rows, which are several times the size that they have in Parquet.
const PART_BYTES: usize = 128 << 20;
/// How long a live job's row waits for others. A job with checkpoints ends its parts at those.
const PART_TIME: Duration = Duration::from_secs(5);

pub struct Parts {
    batching: Batching,
    folder: PartFolder,
    backlog: Backlog,
    /// That of the last part.
    schema: Option<SchemaRef>,
    /// For an earlier run's last part. It is taken at the first row.
    reading: Option<ReadSettings>,
    warn: Warn,
}

impl Parts {
    pub fn new(mut batching: Batching, folder: PartFolder, reading: ReadSettings, warn: Warn) -> Self {
        Self { backlog: batching.backlog(), batching, folder, schema: None, reading: Some(reading), warn }
    }

    /// Takes on the types of an earlier run's last part, if its reader has left that there.
    fn begin(&mut self, reading: &ReadSettings) {
        self.schema = arrow_schema(&Location::Path(self.folder.last_part()), reading);
        self.schema.iter().for_each(|schema| self.backlog.types.go_on_from(schema));
    }

    fn write_part(&mut self) -> io::Result<()> {
        let columns = self.backlog.types.columns(false);
        let (schema, mut encoder) = (columns.schema.clone(), Encoder::new(&self.batching, columns)?);
        self.folder.add(|file| encoder.write_all(&mut self.backlog, file).and_then(|()| encoder.close(file)))?;
        let Some(before) = self.schema.replace(schema.clone()) else { return Ok(()) };
        let is_same = |field: &&arrow_schema::FieldRef| {
            before.field_with_name(field.name()).is_ok_and(|old| {
                old.data_type().equals_datatype(field.data_type())
                    && old.extension_type_name() == field.extension_type_name()
            })
        };
        if let Some(changed) = schema.fields().iter().find(|field| !is_same(field)) {
            let (name, part) = (changed.name(), self.folder.last_part());
            (self.warn)(format!(
                "the column {name} is new or has a wider type from {} on. Have the folder's readers unite the parts' \
                schemas, or keep one type with CAST",
                part.display()
            ).into());
        }
        Ok(())
    }
}

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(reading) = self.reading.take() {
            self.begin(&reading);
        }
        self.backlog.add(bytes).map_err(io::Error::other)?;
        if self.backlog.added_bytes >= PART_BYTES {
            self.write_part()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let is_timed = self.batching.is_live && !self.folder.has_checkpoints;
        if is_timed && self.backlog.has_waited(PART_TIME) { self.settle() } else { Ok(()) }
    }
}

impl Output for Parts {
    fn settle(&mut self) -> io::Result<()> {
        if self.backlog.is_empty() { Ok(()) } else { self.write_part() }
    }

    /// Readers refuse an empty folder, so a job with no rows leaves a part with none, unless others may yet come.
    fn end(&mut self) -> io::Result<()> {
        let may_go_on = self.batching.is_live && self.folder.has_checkpoints;
        if self.folder.is_empty() && !may_go_on { self.write_part() } else { self.settle() }
    }

    fn parts(&mut self) -> Option<&mut PartFolder> {
        Some(&mut self.folder)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end().map_err(|error| Error::writing("cannot write the rows", &error))
    }
}
