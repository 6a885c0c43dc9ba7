//! One shard of an operator, of any kind: its state, and what it does with records and watermarks.

use super::changes::Revising;
use super::filter::ENDED_US;
use super::join::Join;
use super::morsel::{self, Map};
use super::plan::Operator;
use super::rows::{Collector, Rows, alone};
use super::window::{Results, Windows};
use crate::document::record::Record;
use crate::document::{Datum, Kind, Value, word};
use crate::error::Result;
use crate::operator::window::KeptCalls;
use crate::state::snapshot::{Convert, Reader, Writer};
use crate::state::{Disk, Spill};

#[derive(Debug)]
pub enum Shard<'p> {
    Pass,
    Unnest,
    /// How many more rows may pass.
    Limit(u64),
    Join(Box<Join>),
    Windows(Box<Windows<'p>>),
    Revising(Box<Revising<'p>>),
}

/// Makes each record of a side a row.
struct Pass(usize);

impl Map for Pass {
    #[inline(always)]
    fn rows(&self, record: Record, rows: &mut impl Rows) -> Result<()> {
        rows.row(alone(self.0, record))
    }
}

struct Unnest;

impl Map for Unnest {
    fn rows(&self, record: Record, rows: &mut impl Rows) -> Result<()> {
        let (array, mut results) = (record.slot(0), Results::default());
        let mut write = |number: i64, item: Value| {
            results.start(None);
            results.add(item);
            results.add(Datum::int(number).value());
            rows.check().and_then(|()| rows.row([Some(record), Some(results.finish())]))
        };
        match array.kind {
            Kind::Opaque => {
                let series = word(array.data, 0) as i64..=word(array.data, 8) as i64;
                (1..).zip(series).try_for_each(|(number, item)| write(number, Datum::int(item).value()))
            }
            _ if array.is_null() => Ok(()),
            _ => (1..).zip(array.items()).try_for_each(|(number, item)| write(number, item)),
        }
    }
}

impl<'p> Shard<'p> {
    /// `disk` has the shard's share of the budget.
    pub fn new(operator: &'p Operator, disk: &Disk) -> Self {
        match operator {
            Operator::Pass => Self::Pass,
            Operator::Unnest => Self::Unnest,
            Operator::Limit(rows) => Self::Limit(*rows),
            Operator::Join(conditions) => Self::Join(Box::new(Join::new((**conditions).clone()))),
            Operator::Current(current) => Self::Revising(Box::new(Revising::current(current))),
            Operator::Group(grouping) if operator.revises() => Self::Revising(Box::new(Revising::grouped(grouping))),
            Operator::Order(ordering) if operator.revises() => Self::Revising(Box::new(Revising::ranked(ordering))),
            Operator::Group(grouping) => Self::Windows(Box::new(Windows::grouped(grouping, disk))),
            Operator::Order(ordering) => Self::Windows(Box::new(Windows::ordered(ordering, disk))),
        }
    }

    pub fn join(&self) -> Option<&Join> {
        if let Self::Join(join) = self { Some(join) } else { None }
    }

    pub fn windows(&mut self) -> Option<&mut Windows<'p>> {
        if let Self::Windows(windows) = self { Some(windows) } else { None }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Pass | Self::Unnest | Self::Limit(_) => 0,
            Self::Join(join) => join.memory_bytes(),
            Self::Windows(windows) => windows.memory_bytes(),
            Self::Revising(revising) => revising.memory_bytes(),
        }
    }

    /// Without any table.
    pub fn state_bytes(&self) -> usize {
        self.join().map_or_else(|| self.memory_bytes(), Join::state_bytes)
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        match self {
            Self::Pass | Self::Unnest | Self::Limit(_) => {}
            Self::Join(join) => join.spill(disk, what),
            Self::Windows(windows) => windows.spill(disk),
            Self::Revising(revising) => revising.spill(disk),
        }
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        match self {
            Self::Pass | Self::Unnest => Ok(()),
            Self::Limit(room) => out.value(room),
            Self::Join(join) => join.snapshot(out),
            Self::Windows(windows) => windows.snapshot(out),
            Self::Revising(revising) => revising.snapshot(out),
        }
    }

    pub fn restore(&mut self, input: &mut Reader, convert: &mut Convert, calls: &KeptCalls) -> Result<()> {
        match self {
            Self::Pass | Self::Unnest => Ok(()),
            Self::Limit(room) => input.value().map(|stored| *room = stored),
            Self::Join(join) => join.restore(input, convert),
            Self::Windows(windows) => windows.restore(input, convert, calls),
            Self::Revising(revising) => revising.restore(input),
        }
    }

    /// Takes a side's next records. The rows are the same however the records are divided between calls.
    pub fn push(&mut self, side: usize, records: &[Record], collector: &mut impl Collector) -> Result<()> {
        match self {
            Self::Pass => morsel::run(&mut Pass(side), records, collector),
            Self::Unnest => morsel::run(&mut Unnest, records, collector),
            Self::Limit(room) => {
                let taken = (*room).min(records.len() as u64);
                *room -= taken;
                morsel::run(&mut Pass(side), &records[..taken as usize], collector)
            }
            Self::Join(join) => join.push(side, records, collector),
            Self::Windows(windows) => windows.push(records, collector),
            Self::Revising(revising) => revising.push(records, collector),
        }
    }

    /// The watermark of `side` has moved. Writes the rows that this makes final, and returns their watermark.
    pub fn advance(&mut self, side: usize, watermarks_us: [i64; 2], collector: &mut impl Collector) -> Result<i64> {
        let least_us = watermarks_us[0].min(watermarks_us[1]);
        match self {
            Self::Limit(0) => Ok(ENDED_US),
            Self::Pass | Self::Unnest | Self::Limit(_) => Ok(least_us),
            Self::Join(join) => {
                join.advance(side, watermarks_us[side], collector)?;
                Ok(if least_us == ENDED_US { ENDED_US } else { join.output_watermark_us() })
            }
            Self::Windows(windows) => windows.advance(least_us, collector),
            Self::Revising(revising) => revising.advance(least_us, collector),
        }
    }
}
