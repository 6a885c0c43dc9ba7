//! What one rank has counted and written. When a run has fewer processes, another rank carries that for it.

use crate::connect::{Appears, Extent, OutputFile, Resuming};
use crate::error::{Error, Result};
use crate::runtime::engine::Works;
use crate::runtime::report::Recollection;
use crate::runtime::{Counts, Stats};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::PathBuf;

#[derive(Clone, Serialize, Deserialize)]
struct Written {
    path: PathBuf,
    is_draft: bool,
    extent: Extent,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    pub rank: usize,
    /// By lane.
    counts: Vec<[u64; 6]>,
    /// By sink.
    rows: Vec<u64>,
    /// The sinks', then the ledgers'.
    files: Vec<Option<Written>>,
    past: Recollection,
    /// Its files have been closed by the rank that carries it.
    is_closed: bool,
}

fn files<'w>(works: &'w mut Works) -> Vec<Option<&'w mut OutputFile>> {
    works.graph.sinks().map(|sink| sink.output.file()).chain(works.report.ledgers().map(Some)).collect()
}

impl Seat {
    pub fn of(rank: usize, works: &mut Works) -> Result<Self> {
        let written = |file: Option<&mut OutputFile>| {
            let Some(file) = file else { return Ok(None) };
            let (path, is_draft) = file.whereabouts();
            Ok(file.extent()?.map(|extent| Written { path, is_draft, extent }))
        };
        let files = files(works).into_iter().map(written).collect::<Result<_>>()?;
        let counts = works.streams.iter().map(|stream| stream.counts.numbers()).collect();
        let rows = works.graph.sinks().map(|sink| sink.rows).collect();
        Ok(Self { rank, counts, rows, files, past: works.report.past.clone(), is_closed: false })
    }

    pub fn restore_counts(&self, works: &mut Works) {
        works
            .streams
            .iter_mut()
            .zip(&self.counts)
            .for_each(|(stream, counts)| stream.counts = Counts::from_numbers(*counts));
    }

    /// Takes this process's files back to where they were.
    pub fn restore_files(self, works: &mut Works) -> Result<()> {
        for (sink, rows) in works.graph.sinks().zip(self.rows) {
            sink.rows = rows;
            sink.omit_header();
        }
        works.report.past = self.past;
        let mut pairs = files(works).into_iter().zip(self.files).filter_map(|(file, written)| file.zip(written));
        pairs.try_for_each(|(file, written)| file.resume(written.extent, Resuming::Cut))
    }

    /// Cuts the files of a rank that has left back to the checkpoint, and finishes them.
    pub fn close(&mut self, works: &mut Works) -> Result<()> {
        if std::mem::replace(&mut self.is_closed, true) {
            return Ok(());
        }
        let footers: Vec<Vec<u8>> = works.graph.sinks().map(|sink| sink.footer()).collect();
        for (number, written) in self.files.iter().enumerate() {
            let Some(Written { path, is_draft, extent }) = written else { continue };
            if !OutputFile::was_begun(path) && extent.0 == 0 {
                continue;
            } else if !OutputFile::was_begun(path) {
                works.report.warn(&format!(
                    "rank {} has left, and its file {} is not on this host; only its first {} bytes count, so cut it there",
                    self.rank,
                    path.display(),
                    extent.0
                ));
                continue;
            }
            let mut file = OutputFile::create(path, if *is_draft { Appears::WholeAtLast } else { Appears::AsWritten })?;
            file.resume(*extent, Resuming::Cut)?;
            let closed = file.write_all(footers.get(number).map_or(&[], Vec::as_slice));
            let closed = closed.and_then(|()| file.handle().map_or(Ok(()), |handle| handle.sync_data()));
            closed.map_err(|error| Error::io(path.display(), &error))?;
            file.finish()?;
        }
        Ok(())
    }

    pub fn add_to(&self, stats: &mut Stats, works: &Works) {
        for (stream, counts) in works.streams.iter().zip(&self.counts) {
            let input = stream.source.number;
            stats.inputs[input].add(Counts::from_numbers(*counts));
            self.past
                .unreadable(input)
                .into_iter()
                .for_each(|(path, count)| *stats.unreadable[input].entry(path).or_default() += count);
        }
        stats.rows += self.rows.iter().sum::<u64>();
    }
}
