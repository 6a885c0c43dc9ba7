//! Operators over rows that are taken back and replaced, such as the groups of `EMIT CHANGES`.
//!
//! A *change* is a run of records with one sequence: withdrawals of earlier rows, and new rows. An operator here takes a
//! whole change before it writes its own, so no row shows the state in between.

mod current;
mod groups;
mod outcome;
mod ranks;
mod serials;
mod sorted_list;

pub use current::Current;
pub use outcome::Outcome;
pub use serials::Serials;

use super::rows::Rows;
use super::window::{Grouping, Ordering};
use crate::document::record::Record;
use crate::error::Result;
use crate::state::Disk;
use crate::state::snapshot::{Reader, Writer};
use current::{Latest, Net};
use groups::Groups;
use ranks::Ranks;

#[derive(Debug)]
enum Kind<'p> {
    Latest(Latest),
    Net(Net),
    Groups(Groups<'p>),
    Ranks(Ranks<'p>),
}

/// The one shard of such an operator.
#[derive(Debug)]
pub struct Revising<'p> {
    kind: Kind<'p>,
    outcome: Outcome,
    /// That of the change which is being taken.
    sequence: u64,
}

macro_rules! each_kind {
    ($kind:expr, $own:ident => $work:expr) => {
        match $kind {
            Kind::Latest($own) => $work,
            Kind::Net($own) => $work,
            Kind::Groups($own) => $work,
            Kind::Ranks($own) => $work,
        }
    };
}

impl<'p> Revising<'p> {
    fn new(kind: Kind<'p>) -> Self {
        Self { kind, outcome: Outcome::default(), sequence: 0 }
    }

    pub fn current(current: &Current) -> Self {
        Self::new(match *current {
            Current::Latest { key, case } => Kind::Latest(Latest::new(key, case)),
            Current::Net { by_time } => Kind::Net(Net::new(by_time)),
        })
    }

    pub fn grouped(grouping: &'p Grouping) -> Self {
        Self::new(Kind::Groups(Groups::new(grouping)))
    }

    pub fn ranked(ordering: &'p Ordering) -> Self {
        Self::new(Kind::Ranks(Ranks::new(ordering)))
    }

    pub fn memory_bytes(&self) -> usize {
        each_kind!(&self.kind, own => own.memory_bytes())
    }

    pub fn spill(&mut self, disk: &Disk) {
        each_kind!(&mut self.kind, own => own.spill(disk))
    }

    /// It falls between two changes.
    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        each_kind!(&self.kind, own => own.snapshot(out))
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        each_kind!(&mut self.kind, own => own.restore(input))
    }

    pub fn push(&mut self, records: &[Record], rows: &mut impl Rows) -> Result<()> {
        for &record in records {
            if std::mem::replace(&mut self.sequence, record.sequence()) != record.sequence() {
                self.end_change(rows)?;
            }
            match &mut self.kind {
                Kind::Latest(latest) => latest.take(record, &mut self.outcome),
                Kind::Net(net) => net.take(record),
                Kind::Groups(groups) => groups.take(record),
                Kind::Ranks(ranks) => ranks.take(record),
            }
        }
        Ok(())
    }

    fn end_change(&mut self, rows: &mut impl Rows) -> Result<()> {
        match &mut self.kind {
            Kind::Latest(_) | Kind::Net(_) => {}
            Kind::Groups(groups) => groups.revise(&mut self.outcome),
            Kind::Ranks(ranks) => ranks.revise(&mut self.outcome),
        }
        self.outcome.write(rows).and_then(|()| rows.check())
    }

    /// A watermark never falls inside a change. Returns that of the rows.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        self.end_change(rows)?;
        match &mut self.kind {
            Kind::Net(net) => return net.advance(watermark_us, rows),
            Kind::Latest(latest) => latest.advance(watermark_us),
            Kind::Groups(groups) => groups.advance(watermark_us),
            Kind::Ranks(ranks) => ranks.sweep(),
        }
        Ok(watermark_us)
    }
}
