//! Gets a CSV's header to name the columns that later rows have added.

use super::context::Context;
use crate::connect::{Appears, Output, OutputFile, can_be_cut, identity};
use crate::error::{Error, Result};
use crate::files::Positioned;
use crate::render::CsvColumns;
use crate::source::Source;
use crate::spec::OutputOptions;
use crate::state::Disk;
use crate::state::snapshot::{CHUNK_BYTES, Reader, Writer};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use tempfile::SpooledTempFile;

const MEMORY_BYTES: usize = 1 << 20;

/// When the header is final.
pub enum Header {
    /// At the first row, since the job may never end. A row with another field is refused.
    First,
    /// At the end of a finite job, whose rows wait in a [`Spool`] until then.
    Last {
        /// Whether they are written even if the job fails or is stopped, as they would have been without the wait.
        is_always_written: bool,
    },
    /// This file grows while pipes are read, and is written again at their end if it has gained columns.
    Rewritten(PathBuf),
}

impl Header {
    pub fn choose(Context { job, .. }: Context, output: &OutputOptions, sources: &[Source]) -> (Self, Option<Spool>) {
        let mut live = sources.iter().flat_map(|source| &source.locations).filter(|it| it.size_bytes().is_none());
        let file = output.target.as_ref().filter(|target| can_be_cut(target));
        if live.clone().next().is_none() {
            let beside = file.and_then(|file| identity::resolve(file).parent().map(Path::to_owned));
            let folder = job.state.as_ref().map(|state| state.folder.clone()).or(beside);
            let spool = Spool::new(folder.unwrap_or_else(Disk::usual_folder));
            return (Self::Last { is_always_written: job.state.is_none() && file.is_none() }, Some(spool));
        }
        let file = file.filter(|_| job.state.is_none() && live.all(|location| location.is_pipe()));
        (file.cloned().map_or(Self::First, Self::Rewritten), None)
    }
}

/// Rows that wait for their header or their schema, in a nameless file once they are many.
pub struct Spool {
    rows: SpooledTempFile,
    /// What a failed write has left beyond this does not count.
    length: u64,
    folder: PathBuf,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self { rows: SpooledTempFile::new_in(MEMORY_BYTES, &folder), length: 0, folder }
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::writing(
            format!(
                "cannot keep the rows of CSV, Parquet or Arrow in {} until their columns are known",
                self.folder.display()
            ),
            error,
        )
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn append(&mut self, rows: &[u8]) -> Result<()> {
        let written = self.rows.seek(io::SeekFrom::Start(self.length)).and_then(|_| self.rows.write_all(rows));
        written.map(|()| self.length += rows.len() as u64).map_err(|error| self.failure(&error))
    }

    /// Hands on the bytes in pieces of one size, each with its offset.
    pub fn read(&mut self, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        self.rows.rewind().map_err(|error| self.failure(&error))?;
        let mut piece = Vec::new();
        (0..self.length).step_by(CHUNK_BYTES).try_for_each(|offset| {
            piece.resize((self.length - offset).min(CHUNK_BYTES as u64) as usize, 0);
            self.rows.read_exact(&mut piece).map_err(|error| self.failure(&error))?;
            take(offset, &piece)
        })
    }

    pub fn snapshot(&mut self, out: &mut Writer) -> Result<()> {
        self.read(|offset, piece| out.entry(&[offset as i64], |entry| entry.write_all(piece).map_err(Error::new)))?;
        out.end()
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        while let Some((_, piece)) = input.entry::<1>()? {
            self.append(piece)?;
        }
        Ok(())
    }
}

/// Replaces the file at `path`, which `output` has written, by one that has all the columns.
pub fn rewrite(path: &Path, output: &mut dyn Output, columns: &CsvColumns) -> Result<()> {
    let Some(narrow) = output.file().and_then(|file| file.handle()) else { return Ok(()) };
    let mut wide = OutputFile::create(path, Appears::Whole)?;
    let copied = io::copy(&mut Positioned(&narrow, 0), &mut columns.widening(&mut wide));
    copied.map_err(|error| Error::writing("cannot write the rows", &error))?;
    wide.finish()
}
