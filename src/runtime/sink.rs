//! One output: its rows gather in a buffer, and leave in large writes.

use super::csv_header::{self, Header, Spool};
use super::refusals::Refusals;
use crate::connect::{Output, OutputFile, RefusedRow};
use crate::document::record::Record;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::message::{Message, Wording};
use crate::observe::RowSampler;
use crate::operator::{Pair, change_of};
use crate::render::{CsvColumns, CsvLayout, Encoding, FEATURE_SEPARATOR, Piece, RowShape, View};
use crate::state::Disk;
use crate::state::snapshot::Reader;
use std::io::Write;

const BUFFER_BYTES: usize = 128 << 10;

pub struct Sink<'r> {
    row: &'r RowShape,
    pub output: &'r mut dyn Output,
    /// No row leaves once it has failed.
    disk: &'r Disk,
    /// Present where a CSV takes its columns from its rows.
    pub table: Option<CsvColumns>,
    header: Header,
    /// While it is present, the rows go there and not to the output.
    pub spool: Option<Spool>,
    buffer: Vec<u8>,
    scratch: Vec<u8>,
    /// Those that the output has taken, or has yet to answer for.
    pub rows: u64,
    pub refusals: Refusals,
    /// Present while the run is watched.
    pub sampler: Option<Box<RowSampler>>,
    /// Whether the output has any of its bytes. A checkpoint writes the header before there is a row.
    is_begun: bool,
    /// Whether it writes a collection of features, and this run has yet to give it one.
    awaits_feature: bool,
}

impl<'r> Sink<'r> {
    pub fn new(row: &'r RowShape, output: &'r mut dyn Output, disk: &'r Disk, wording: Wording) -> Self {
        let buffer = if row.is_message { Vec::new() } else { row.header() };
        let sides = if row.is_pair { &row.names[..] } else { &[] };
        let table =
            if let Encoding::CsvLeaves(style) = row.encoding { Some(CsvColumns::new(style, sides)) } else { None };
        let refusals = Refusals::new(wording);
        Self {
            row,
            output,
            disk,
            table,
            header: Header::First,
            spool: None,
            buffer,
            scratch: Vec::new(),
            rows: 0,
            refusals,
            sampler: None,
            is_begun: false,
            awaits_feature: row.features.is_some() && !row.is_message,
        }
    }

    /// Lets a CSV gain columns, if `choose` finds a way to write its header later. With `is_spooled`, a finite job's
    /// packed rows wait likewise.
    pub fn with_header(mut self, is_spooled: bool, choose: impl FnOnce() -> (Header, Option<Spool>)) -> Self {
        if let Some(table) = &mut self.table {
            (self.header, self.spool) = choose();
            table.may_grow = !matches!(self.header, Header::First);
        } else if is_spooled && self.output.parts().is_none() {
            (self.header, self.spool) = choose();
        }
        self
    }

    #[inline(always)]
    pub fn write(&mut self, view: &View, pair: Pair) -> Result<()> {
        let whole_bytes = self.buffer.len();
        let written = match &mut self.table {
            None => self.row.write(&mut self.buffer, view, pair).inspect_err(|_| self.buffer.truncate(whole_bytes)),
            Some(table) => {
                self.scratch.clear();
                let leaves = self.row.write(&mut self.scratch, view, pair);
                leaves.and_then(|()| table.write(&mut self.buffer, &self.scratch))
            }
        };
        if let Err(why) = written {
            return self.refuse(view, pair, &why);
        }
        if let Some(sampler) = self.sampler.as_mut().filter(|_| change_of(pair).0 == 0) {
            let row = if self.table.is_some() { &self.scratch } else { &self.buffer[whole_bytes..] };
            sampler.add(self.rows, row, &[row.len()]);
        }
        self.count(whole_bytes, 1)
    }

    /// Follows the rows that the buffer has gained from `start` on.
    #[inline(always)]
    fn count(&mut self, start: usize, rows: u64) -> Result<()> {
        if self.awaits_feature && self.buffer.get(start) == Some(&FEATURE_SEPARATOR) {
            self.begin_features(start)?;
        }
        self.rows += rows;
        if self.buffer.len() >= BUFFER_BYTES { self.send() } else { Ok(()) }
    }

    /// Drops the separator at `start`, unless an earlier run has written a feature.
    #[cold]
    fn begin_features(&mut self, start: usize) -> Result<()> {
        self.awaits_feature = false;
        let extent = self.output.file().map(OutputFile::extent).transpose()?.flatten();
        if extent.map_or(self.rows == 0, |extent| extent.0 <= self.row.header().len() as u64) {
            self.buffer.remove(start);
        }
        Ok(())
    }

    #[cold]
    fn refuse(&mut self, view: &View, pair: Pair, why: &Message) -> Result<()> {
        self.refusals.push(&self.row.as_json(view, pair), Format::Json, why)
    }

    /// Follows each call of the output, which may have heard of refusals even if it failed.
    fn heed(&mut self, outcome: std::io::Result<()>) -> Result<()> {
        for RefusedRow { row, why } in self.output.take_refused() {
            self.rows = self.rows.saturating_sub(1);
            self.refusals.push(&row, self.row.encoding.copies().unwrap_or(Format::Csv), &why)?;
        }
        outcome.map_err(|error| Error::writing("cannot write the rows", &error))
    }

    /// Takes rows that are rendered already. While the run is watched, `ends` has where each ends.
    pub fn append(&mut self, rendered: &[u8], rows: u64, ends: &[usize]) -> Result<()> {
        self.sampler.iter_mut().for_each(|sampler| sampler.add(self.rows, rendered, ends));
        self.buffer.extend_from_slice(rendered);
        self.count(self.buffer.len() - rendered.len(), rows)
    }

    /// Gives CSV its columns, from a side's first record or from its end.
    pub fn note_first(&mut self, side: usize, first: Option<Record>) -> Result<()> {
        match (&mut self.table, self.row.pieces.get(side)) {
            (Some(table), Some(&Piece::Slot { index, .. })) if self.row.is_pair => {
                let refused =
                    table.note_first(&mut self.buffer, side, first.map_or(&[], |first| first.slot(index).data));
                self.rows = self.rows.saturating_sub(refused.len() as u64);
                refused.iter().try_for_each(|(row, why)| self.refusals.push(row, Format::Csv, why))
            }
            _ => Ok(()),
        }
    }

    fn send(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.disk.check()?;
        self.is_begun = true;
        if let Some(spool) = &mut self.spool {
            return spool.append(&std::mem::take(&mut self.buffer));
        }
        let written = self.output.write_all(&self.buffer).and_then(|()| self.output.flush());
        self.buffer.clear();
        self.heed(written)
    }

    /// Writes the rows that have waited for their header. The columns are then final.
    fn release(&mut self) -> Result<()> {
        if self.spool.is_some() {
            self.send()?;
        }
        let Some(mut spool) = self.spool.take() else { return Ok(()) };
        let mut copy = |out: &mut dyn Write| {
            spool.read(|_, rows| out.write_all(rows).map_err(|error| Error::writing("cannot write the rows", &error)))
        };
        let Some(table) = &mut self.table else { return copy(&mut self.output) };
        table.may_grow = false;
        copy(&mut table.widening(&mut *self.output))
    }

    /// No more rows will come.
    pub fn end(&mut self) -> Result<()> {
        self.release()?;
        if self.row.encoding != Encoding::Packed {
            return Ok(());
        }
        self.send()?;
        let ended = self.output.end();
        self.heed(ended)
    }

    /// Whether rows wait for their header, and would be lost with no checkpoint.
    pub fn holds_rows(&self) -> bool {
        self.table.as_ref().is_some_and(CsvColumns::has_waiting_rows)
    }

    /// Returns once every row so far has been taken or refused.
    pub fn settle(&mut self) -> Result<()> {
        self.send()?;
        let settled = self.output.settle();
        self.heed(settled)
    }

    /// Goes on after the header, and in the columns, that a run before this one has written or spooled.
    pub fn resume(&mut self, csv: Option<CsvLayout>, spooled: Vec<Reader>) -> Result<()> {
        self.is_begun = true;
        self.buffer.clear();
        if let Some((table, layout)) = self.table.as_mut().zip(csv) {
            table.layout = layout;
            if spooled.is_empty() && table.has_columns() {
                (table.may_grow, self.spool) = (false, None);
            }
        }
        for mut spooled in spooled.into_iter().filter(|_| self.table.is_some() || self.row.encoding == Encoding::Packed)
        {
            self.spool.get_or_insert_with(|| Spool::new(Disk::usual_folder())).restore(&mut spooled)?;
        }
        Ok(())
    }

    pub fn footer(&self) -> Vec<u8> {
        if self.row.is_message { Vec::new() } else { self.row.footer() }
    }

    /// A header alone waits, so that a job which fails to start has written nothing.
    pub fn flush(&mut self) -> Result<()> {
        // An edit has made the job live, so its end may never come.
        if matches!(self.header, Header::First) {
            self.release()?;
        }
        match self.rows {
            // While no rows come, too, a broker's client must hear of faults, and a batch that is due must leave.
            _ if (self.row.is_message || self.row.encoding == Encoding::Packed) && self.buffer.is_empty() => {
                let flushed = self.output.flush();
                self.heed(flushed)
            }
            0 if !self.is_begun => Ok(()),
            _ => self.send(),
        }
    }

    /// A file that `closes` gets its last bytes; one cut short by a fault is left visibly so.
    pub fn finish(&mut self, closes: bool, is_complete: bool) -> Result<()> {
        if closes {
            self.buffer.extend(self.footer());
            // Even with no row, the file must not keep what an earlier job wrote.
            self.output.file().map(OutputFile::extent).transpose()?;
        }
        if let Header::Last { is_always_written: true } = self.header {
            self.release()?;
        }
        // A folder needs no closing, and a job that fails with no rows must leave it empty.
        if closes && self.row.encoding == Encoding::Packed && self.output.parts().is_none() {
            self.end()?;
        }
        if is_complete || closes || self.row.is_message { self.settle() } else { self.flush() }?;
        match (&self.header, &self.table) {
            (Header::Rewritten(path), Some(table)) if table.has_grown => csv_header::rewrite(path, self.output, table),
            _ => Ok(()),
        }
    }
}
