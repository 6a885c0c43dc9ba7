//! Where a node's rows go: to its sink, and as records to the nodes that read it.

use super::graph::{self, Stage};
use super::report::{Report, keep_extent};
use super::tally::Screen;
use super::watch::Tap;
use crate::connect::{Output, Resuming, Share};
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Builder, Datum};
use crate::error::{Error, Result};
use crate::message::message;
use crate::operator::filter::{Dedup, ENDED_US};
use crate::operator::join::Rows;
use crate::plan::{Consumer, Node, Recorder};
use crate::render::{Encoding, Piece, RowShape, Table, View};
use crate::state::{Disk, Tape, keep};
use smallvec::SmallVec;

const BUFFER_BYTES: usize = 128 << 10;

/// Rows gather here, and leave in large writes.
pub struct Sink<'r> {
    row: &'r RowShape,
    pub output: &'r mut dyn Output,
    /// No row leaves once it has failed.
    disk: Option<&'r Disk>,
    table: Option<Table>,
    buffer: Vec<u8>,
    scratch: Vec<u8>,
    pub rows: u64,
}

impl<'r> Sink<'r> {
    pub fn new(row: &'r RowShape, output: &'r mut dyn Output, disk: Option<&'r Disk>) -> Self {
        let mut buffer = Vec::new();
        if !row.is_message {
            row.encoding.start_file(&mut buffer, &row.names);
        }
        let sides = if row.is_pair { &row.names[..] } else { &[] };
        let table = if let Encoding::CsvLeaves(style) = row.encoding { Some(Table::new(style, sides)) } else { None };
        Self { row, output, disk, table, buffer, scratch: Vec::new(), rows: 0 }
    }

    #[inline(always)]
    fn write(&mut self, view: &View, pair: [Option<Record>; 2]) -> Result<()> {
        let whole_bytes = self.buffer.len();
        let written = match &mut self.table {
            None => self.row.write(&mut self.buffer, view, pair),
            Some(table) => {
                self.scratch.clear();
                let leaves = self.row.write(&mut self.scratch, view, pair);
                leaves.and_then(|()| table.write(&mut self.buffer, &self.scratch))
            }
        };
        written.inspect_err(|_| self.buffer.truncate(whole_bytes))?;
        self.rows += 1;
        if self.buffer.len() >= BUFFER_BYTES { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.disk.map_or(Ok(()), Disk::check)?;
        let written = self.output.write_all(&self.buffer).and_then(|()| self.output.flush());
        self.buffer.clear();
        written.map_err(|error| Error::io("cannot write the rows", &error))
    }

    /// Returns once every row so far has been taken.
    pub fn settle(&mut self) -> Result<()> {
        self.send()?;
        self.output.settle().map_err(|error| Error::io("cannot write the rows", &error))
    }

    /// A run before this one has written it.
    pub fn omit_header(&mut self) {
        self.buffer.clear();
    }

    pub fn footer(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if !self.row.is_message {
            self.row.encoding.end_file(&mut bytes);
        }
        bytes
    }

    pub fn keep_output(&mut self, tape: &mut Tape, resuming: Resuming) -> Result<()> {
        self.omit_header();
        keep_extent(self.output.file(), tape, resuming)
    }

    /// A header alone waits, so that a job which fails to start has written nothing.
    pub fn flush(&mut self) -> Result<()> {
        match self.rows {
            // A broker's client must hear of faults while no rows come, too.
            _ if self.row.is_message && self.buffer.is_empty() => {
                self.output.flush().map_err(|error| Error::io("cannot write the rows", &error))
            }
            0 => Ok(()),
            _ => self.send(),
        }
    }

    /// A file that `closes` gets its last bytes; one cut short by a fault is left visibly so.
    pub fn finish(&mut self, closes: bool, is_complete: bool) -> Result<()> {
        if closes {
            self.buffer.extend(self.footer());
        }
        if is_complete || self.row.is_message { self.settle() } else { self.flush() }
    }
}

/// Gathers a batch of records for one consumer.
struct Feeder<'r> {
    consumer: &'r Consumer,
    recorder: Recorder<'r>,
    records: Builder,
    offsets: Vec<usize>,
    sequence: u64,
    /// More than one where other processes number rows too.
    stride: u64,
}

impl Feeder<'_> {
    fn add(&mut self, view: &View, pair: [Option<Record>; 2]) -> Result<()> {
        let (span, offset) =
            (if self.consumer.is_timed { View::span(pair) } else { Span::default() }, self.records.bytes.len());
        let span = if self.consumer.has_spans { span } else { Span { end_us: span.start_us, ..span } };
        self.recorder
            .write(&mut self.records, &view.scope(pair), (span, Place::NOWHERE), None)
            .map_err(|why| message!("a row cannot go on: ", why))?;
        record::set_timing(&mut self.records.bytes, offset, span, self.sequence);
        self.sequence += self.stride;
        self.offsets.push(offset);
        Ok(())
    }

    fn send(&mut self, later: &mut [Stage], report: &mut Report) -> Result<()> {
        let sent = graph::push(later, self.consumer.port, &self.records.bytes, &self.offsets, report);
        self.records.clear();
        self.offsets.clear();
        sent
    }
}

pub struct Outlet<'r> {
    pub node: &'r Node,
    pub sink: Option<Sink<'r>>,
    pub once: Option<Dedup>,
    /// Present while the run is watched.
    pub tap: Option<Box<Tap>>,
    /// Present where several shards can find one row.
    pub screen: Option<Box<Screen<'r>>>,
    feeders: Vec<Feeder<'r>>,
    /// No row that is yet to come has an earlier time.
    pub watermark_us: i64,
    scratch: Vec<u8>,
}

impl<'r> Outlet<'r> {
    pub fn new(node: &'r Node, sink: Option<Sink<'r>>) -> Self {
        let feeders = node.consumers.iter().map(|consumer| {
            let (records, offsets) = Default::default();
            Feeder { consumer, recorder: Recorder::new(&consumer.dissector), records, offsets, sequence: 0, stride: 1 }
        });
        let once = node.once.as_ref().map(|once| Dedup::new(once.tolerances));
        Self {
            node,
            sink,
            once,
            tap: None,
            screen: None,
            feeders: feeders.collect(),
            watermark_us: i64::MIN,
            scratch: Vec::new(),
        }
    }

    pub fn keep(&mut self, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.watermark_us);
        self.feeders.iter_mut().try_for_each(|feeder| tape.value(&mut feeder.sequence))?;
        self.once.iter_mut().try_for_each(|once| once.keep(tape))?;
        let Some(sink) = &mut self.sink else { return Ok(()) };
        keep!(tape, sink.rows);
        sink.table.iter_mut().try_for_each(|table| table.keep(tape))
    }

    /// Numbers the next rows from `least` or later, with numbers that are this process's alone.
    pub fn number_from(&mut self, least: u64, share: Share) {
        for feeder in &mut self.feeders {
            feeder.stride = share.hosts as u64;
            feeder.sequence = feeder.sequence.max(least.next_multiple_of(feeder.stride) + share.rank as u64);
        }
    }

    /// Gives CSV its columns, from a side's first record or from its end.
    pub fn introduce(&mut self, side: usize, first: Option<Record>) -> Result<()> {
        let Some(Sink { row, table: Some(table), buffer, .. }) = &mut self.sink else { return Ok(()) };
        let Some(&Piece::Slot { index, .. }) = row.pieces.get(side).filter(|_| row.is_pair) else { return Ok(()) };
        Ok(table.introduce(buffer, side, first.map_or(&[], |first| first.slot(index).data))?)
    }

    fn is_repeat(&mut self, pair: [Option<Record>; 2]) -> bool {
        let (Some(once), Some(dedup)) = (&self.node.once, &mut self.once) else { return false };
        let (scope, time_us) = (self.node.view.scope(pair), View::span(pair).start_us);
        self.scratch.clear();
        let values: SmallVec<[Datum; 4]> = once.values.iter().map(|value| value.eval(&scope)).collect();
        let instant = Span { start_us: time_us, end_us: time_us };
        once.tolerances.write_identity(&mut self.scratch, values.iter().map(Datum::value), Place::NOWHERE).is_some()
            && dedup.admit(Record::at(&self.scratch, 0), instant, i64::MIN, [0; 2]).is_some()
    }
}

/// An outlet, with the stages that its rows can reach.
pub struct Emit<'e, 'r, 'o> {
    pub outlet: &'e mut Outlet<'r>,
    pub later: &'e mut [Stage<'r>],
    pub report: &'e mut Report<'o>,
}

impl Emit<'_, '_, '_> {
    #[inline(never)]
    fn feed(&mut self, pair: [Option<Record>; 2]) -> Result<()> {
        self.outlet.feeders.iter_mut().try_for_each(|feeder| {
            feeder.add(&self.outlet.node.view, pair)?;
            if feeder.records.bytes.len() >= BUFFER_BYTES { feeder.send(self.later, self.report) } else { Ok(()) }
        })
    }

    /// Hands on the rows so far.
    pub fn send(&mut self) -> Result<()> {
        self.outlet.feeders.iter_mut().try_for_each(|feeder| feeder.send(self.later, self.report))
    }

    /// Hands on the rows so far, then their watermark.
    pub fn advance(&mut self, watermark_us: i64) -> Result<()> {
        self.send()?;
        if watermark_us <= self.outlet.watermark_us {
            return Ok(());
        }
        self.outlet.watermark_us = watermark_us;
        if let Some(once) = &mut self.outlet.once {
            once.expire(watermark_us);
        }
        let mut told =
            self.outlet.node.consumers.iter().filter(|consumer| consumer.is_timed || watermark_us == ENDED_US);
        told.try_for_each(|consumer| graph::advance(self.later, consumer.port, watermark_us, self.report))
    }
}

impl Rows for Emit<'_, '_, '_> {
    #[inline(always)]
    fn row(&mut self, pair: [Option<Record>; 2]) -> Result<()> {
        if self.outlet.screen.as_mut().is_some_and(|screen| !screen.admits(pair)) {
            return Ok(());
        }
        if self.outlet.once.is_some() && self.outlet.is_repeat(pair) {
            return Ok(());
        }
        if let Some(sink) = &mut self.outlet.sink {
            sink.write(&self.outlet.node.view, pair)?;
        }
        if let Some(tap) = &mut self.outlet.tap {
            tap.row(self.outlet.node, pair);
        }
        if self.outlet.feeders.is_empty() { Ok(()) } else { self.feed(pair) }
    }
}
