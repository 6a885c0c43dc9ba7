//! The plan's operators at work, and the rows on their way out.

use super::diagnosis::{self, Witness};
use super::engine::Downstream;
use super::report::Report;
use super::stream::Stream;
use crate::document::geometry::Place;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::error::{Error, Result};
use crate::expr::Scope;
use crate::filter::{Dedup, ENDED_US};
use crate::join::{Join, LEFT, RIGHT, Rows};
use crate::lookup::{Listener, Lookups};
use crate::plan::{Node, Operator, Plan, Port};
use crate::render::{Encoding, Piece, Table};
use crate::state::Store;
use std::io::Write;

const BUFFER_BYTES: usize = 128 << 10;

/// Rows gather here, and leave in large writes.
struct Sink<'r> {
    output: &'r mut dyn Write,
    buffer: Vec<u8>,
    rows: u64,
}

impl Sink<'_> {
    fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let written = self.output.write_all(&self.buffer).and_then(|()| self.output.flush());
        self.buffer.clear();
        written.map_err(|error| Error::io("cannot write the rows", &error))
    }
}

/// What a node's rows go through.
struct Outlet<'r> {
    node: &'r Node,
    once: Option<Dedup>,
    table: Option<Table>,
    scratch: Vec<u8>,
}

struct Emit<'e, 'r> {
    outlet: &'e mut Outlet<'r>,
    sink: &'e mut Sink<'r>,
}

impl Outlet<'_> {
    fn is_repeat(&mut self, pair: [Option<Record>; 2]) -> bool {
        let (Some(once), Some(dedup)) = (&self.node.once, &mut self.once) else { return false };
        let scope = Scope { slots: self.node.row.slots(pair), ..self.node.row.scope };
        let time_us = pair.iter().flatten().map(|record| record.span().start_us).max().unwrap_or(0);
        self.scratch.clear();
        once.tolerances
            .write_identity(&mut self.scratch, once.values.iter().map(|value| value.eval(&scope)), Place::NOWHERE)
            .is_some()
            && dedup
                .admit(Record::at(&self.scratch, 0), Span { start_us: time_us, end_us: time_us }, i64::MIN, [0; 2])
                .is_some()
    }
}

impl Rows for Emit<'_, '_> {
    #[inline(always)]
    fn row(&mut self, pair: [Option<Record>; 2]) -> Result<()> {
        let Self { outlet, sink } = self;
        if outlet.once.is_some() && outlet.is_repeat(pair) {
            return Ok(());
        }
        let (row, whole_bytes) = (&outlet.node.row, sink.buffer.len());
        let written = match &mut outlet.table {
            None => row.write(&mut sink.buffer, row.slots(pair)),
            Some(table) => {
                outlet.scratch.clear();
                row.write(&mut outlet.scratch, row.slots(pair))
                    .and_then(|()| table.write(&mut sink.buffer, &outlet.scratch))
            }
        };
        written.inspect_err(|_| sink.buffer.truncate(whole_bytes))?;
        sink.rows += 1;
        if sink.buffer.len() >= BUFFER_BYTES { sink.flush() } else { Ok(()) }
    }
}

pub struct Stage<'r> {
    pub join: Option<Join>,
    /// What the records looked like, gathered only while nothing has matched.
    pub witness: Witness,
    outlet: Outlet<'r>,
}

pub struct Graph<'r> {
    plan: &'r Plan,
    pub stages: Vec<Stage<'r>>,
    sink: Sink<'r>,
}

impl<'r> Graph<'r> {
    pub fn new(plan: &'r Plan, output: &'r mut dyn Write) -> Self {
        let mut sink = Sink { output, buffer: Vec::new(), rows: 0 };
        let stages = plan.nodes.iter().map(|node| {
            node.row.encoding.start_file(&mut sink.buffer, &node.row.names);
            let table = if let Encoding::CsvLeaves(style) = node.row.encoding {
                Some(Table::new(style, &node.row.names))
            } else {
                None
            };
            let join = if let Operator::Join(conditions) = &node.operator {
                Some(Join::new((**conditions).clone()))
            } else {
                None
            };
            let once = node.once.as_ref().map(|once| Dedup::new(once.tolerances));
            Stage { join, witness: Witness::default(), outlet: Outlet { node, once, table, scratch: Vec::new() } }
        });
        Self { plan, stages: stages.collect(), sink }
    }

    /// Gives CSV its columns, from a side's first record or from its end.
    fn introduce(&mut self, port: Port, first: Option<Record>) -> Result<()> {
        let outlet = &mut self.stages[port.node].outlet;
        match (&mut outlet.table, outlet.node.row.pieces.get(port.side)) {
            (Some(table), Some(&Piece::Slot { index, .. })) => Ok(table.introduce(
                &mut self.sink.buffer,
                port.side,
                first.map_or(&[], |first| first.slot(index).data),
            )?),
            _ => Ok(()),
        }
    }

    /// Shows an enrichment its table's records: all, or if `is_sample`, the first few.
    pub fn meet_table(&mut self, records: &mut dyn Iterator<Item = Record>, is_sample: bool) -> Result<()> {
        let first = records.next();
        self.introduce(Port { node: 0, side: RIGHT }, first)?;
        let Stage { join: Some(join), witness, .. } = &mut self.stages[0] else { return Ok(()) };
        witness.is_partial = is_sample;
        first.into_iter().chain(records).for_each(|record| witness.observe(join.conditions(), RIGHT, record));
        Ok(())
    }

    pub fn set_table(&mut self, table: Store) -> Result<()> {
        let Stage { join: Some(join), outlet, .. } = &mut self.stages[0] else { return Ok(()) };
        join.set_table(table, &mut Emit { outlet, sink: &mut self.sink })
    }

    /// Writes the rows of an enrichment's records, whose table is kept elsewhere.
    pub fn look_up(&mut self, records: &[Record], lookups: &mut Lookups, listener: &mut dyn Listener) -> Result<()> {
        records.iter().take(1).try_for_each(|first| self.introduce(Port { node: 0, side: LEFT }, Some(*first)))?;
        let Stage { join: Some(join), witness, outlet } = &mut self.stages[0] else { return Ok(()) };
        lookups.enrich(records, join, &mut Emit { outlet, sink: &mut self.sink }, listener)?;
        records
            .iter()
            .take_while(|_| join.matches == 0)
            .for_each(|record| witness.observe(join.conditions(), LEFT, *record));
        Ok(())
    }

    pub fn write(&mut self, pair: [Option<Record>; 2]) -> Result<()> {
        Emit { outlet: &mut self.stages[0].outlet, sink: &mut self.sink }.row(pair)
    }

    /// A file that `closes` gets its last bytes; one cut short by a fault is left visibly so.
    pub fn finish(&mut self, closes: bool, is_complete: bool) -> Result<()> {
        if closes {
            self.plan.nodes.iter().for_each(|node| node.row.encoding.end_file(&mut self.sink.buffer));
        }
        if is_complete { self.sink.flush() } else { self.flush() }
    }
}

impl Downstream for Graph<'_> {
    fn push(&mut self, port: Port, batch: &[u8], offsets: &[usize], _: &mut Report) -> Result<()> {
        let mut records = offsets.iter().map(|&offset| Record::at(batch, offset));
        records.clone().take(1).try_for_each(|first| self.introduce(port, Some(first)))?;
        let Stage { join, witness, outlet } = &mut self.stages[port.node];
        let mut emit = Emit { outlet, sink: &mut self.sink };
        let Some(join) = join else { return records.try_for_each(|record| emit.row([Some(record), None])) };
        join.push(port.side, batch, offsets, &mut emit)?;
        if join.matches == 0 {
            records.for_each(|record| witness.observe(join.conditions(), port.side, record));
        }
        Ok(())
    }

    fn advance(&mut self, port: Port, watermark_us: i64) -> Result<()> {
        if watermark_us == ENDED_US {
            self.introduce(port, None)?;
        }
        let Stage { join: Some(join), outlet, .. } = &mut self.stages[port.node] else { return Ok(()) };
        join.advance(port.side, watermark_us, &mut Emit { outlet, sink: &mut self.sink })?;
        if let Some(once) = &mut outlet.once {
            once.expire(join.output_watermark_us());
        }
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        let bytes = |stage: &Stage| {
            stage.join.as_ref().map_or(0, Join::memory_bytes)
                + stage.outlet.once.as_ref().map_or(0, Dedup::memory_bytes)
        };
        self.stages.iter().map(bytes).sum()
    }

    fn rows(&self) -> u64 {
        self.sink.rows
    }

    fn flush(&mut self) -> Result<()> {
        // A header alone waits, so that a job which fails to start has written nothing.
        if self.sink.rows > 0 { self.sink.flush() } else { Ok(()) }
    }

    fn tick(&mut self, streams: &[Stream], report: &mut Report) -> Result<()> {
        diagnosis::warn_of_stall(streams, self, report);
        Ok(())
    }
}
