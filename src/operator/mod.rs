//! Every kind of operator behind one face: records and watermarks in, rows out.

pub mod filter;
pub mod join;
pub mod window;

use crate::document::record::Record;
use crate::document::{Datum, Kind};
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::join::{Conditions, Join, LEFT, Rows};
use crate::operator::window::{Grouping, Groups, Ordered, Ordering, Results, Sessions, Window};
use crate::state::{Disk, Spill, Tape};

#[derive(Debug)]
pub enum Operator {
    /// A row for each record, on the side that it came from. With two sides, that is their union.
    Pass,
    /// A row for each item of the first slot. Its results are the item, and its number from one.
    Unnest,
    Limit(u64),
    Join(Box<Conditions>),
    Group(Grouping),
    Order(Ordering),
}

/// An operator at work.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a job has few operators")]
pub enum Machine<'p> {
    Pass,
    Unnest(Results),
    /// How many more rows may pass.
    Limit(u64),
    Join(Box<Join>),
    Groups(Groups<'p>),
    Sessions(Sessions<'p>),
    Ordered(Ordered<'p>),
}

fn unnest(record: Record, results: &mut Results, rows: &mut impl Rows) -> Result<()> {
    let array = record.slot(0);
    (1..).zip(array.items().filter(|_| array.kind == Kind::Array || !array.is_null())).try_for_each(|(number, item)| {
        results.start(None);
        results.add(item);
        results.add(Datum::int(number).value());
        rows.row([Some(record), Some(results.finish())])
    })
}

impl<'p> Machine<'p> {
    pub fn new(operator: &'p Operator) -> Self {
        match operator {
            Operator::Pass => Self::Pass,
            Operator::Unnest => Self::Unnest(Results::default()),
            Operator::Limit(rows) => Self::Limit(*rows),
            Operator::Join(conditions) => Self::Join(Box::new(Join::new((**conditions).clone()))),
            Operator::Group(grouping @ Grouping { window: Window::Session { gap_us }, .. }) => {
                Self::Sessions(Sessions::new(grouping, *gap_us))
            }
            Operator::Group(grouping) => Self::Groups(Groups::new(grouping)),
            Operator::Order(ordering) => Self::Ordered(Ordered::new(ordering)),
        }
    }

    pub fn join(&self) -> Option<&Join> {
        if let Self::Join(join) = self { Some(join) } else { None }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Pass | Self::Unnest(_) | Self::Limit(_) => 0,
            Self::Join(join) => join.memory_bytes(),
            Self::Groups(groups) => groups.memory_bytes(),
            Self::Sessions(sessions) => sessions.memory_bytes(),
            Self::Ordered(ordered) => ordered.memory_bytes(),
        }
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        match self {
            Self::Pass | Self::Unnest(_) | Self::Limit(_) => {}
            Self::Join(join) => join.spill(disk, what),
            Self::Groups(groups) => groups.spill(disk),
            Self::Sessions(sessions) => sessions.spill(disk),
            Self::Ordered(ordered) => ordered.spill(disk),
        }
    }

    pub fn keep(&mut self, tape: &mut Tape, has_table: bool) -> Result<()> {
        match self {
            Self::Pass | Self::Unnest(_) => Ok(()),
            Self::Limit(room) => tape.value(room),
            Self::Join(join) => join.keep(tape, has_table),
            Self::Groups(groups) => groups.keep(tape),
            Self::Sessions(sessions) => sessions.keep(tape),
            Self::Ordered(ordered) => ordered.keep(tape),
        }
    }

    /// Takes the records at `offsets` in `batch`, in order.
    pub fn push(&mut self, side: usize, batch: &[u8], offsets: &[usize], rows: &mut impl Rows) -> Result<()> {
        let mut records = offsets.iter().map(|&offset| Record::at(batch, offset));
        let pair = |record| if side == LEFT { [Some(record), None] } else { [None, Some(record)] };
        match self {
            Self::Pass => records.try_for_each(|record| rows.row(pair(record))),
            Self::Unnest(results) => records.try_for_each(|record| unnest(record, results, rows)),
            Self::Limit(room) => {
                let taken = (*room).min(offsets.len() as u64);
                *room -= taken;
                records.take(taken as usize).try_for_each(|record| rows.row(pair(record)))
            }
            Self::Join(join) => join.push(side, batch, offsets, rows),
            Self::Groups(groups) => records.try_for_each(|record| groups.take(record, rows)),
            Self::Sessions(sessions) => {
                records.for_each(|record| sessions.take(record));
                Ok(())
            }
            Self::Ordered(ordered) => records.try_for_each(|record| ordered.take(record, rows)),
        }
    }

    /// The watermark of `side` has moved. Writes the rows that this makes final, and returns their watermark.
    pub fn advance(&mut self, side: usize, watermarks_us: [i64; 2], rows: &mut impl Rows) -> Result<i64> {
        let least_us = watermarks_us[0].min(watermarks_us[1]);
        match self {
            Self::Limit(0) => Ok(ENDED_US),
            Self::Pass | Self::Unnest(_) | Self::Limit(_) => Ok(least_us),
            Self::Join(join) => {
                join.advance(side, watermarks_us[side], rows)?;
                Ok(if least_us == ENDED_US { ENDED_US } else { join.output_watermark_us() })
            }
            Self::Groups(groups) => groups.advance(least_us, rows).map(|()| least_us),
            Self::Sessions(sessions) => sessions.advance(least_us, rows),
            Self::Ordered(ordered) => ordered.advance(least_us, rows),
        }
    }
}
