//! Groups, sessions and ordered rows behind one face. Each takes its records one after another, so the work is shared
//! out by key, to shards.

use super::extent::Window;
use super::groups::{Grouping, Groups};
use super::ordered::Ordered;
use super::ordering::Ordering;
use super::prefetch;
use super::sessions::Sessions;
use crate::document::record::Record;
use crate::error::Result;
use crate::operator::rows::Rows;
use crate::state::Disk;

const GROUP: usize = 64;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a shard has one, in a box")]
pub enum Windows<'p> {
    Groups(Groups<'p>),
    Sessions(Sessions<'p>),
    Ordered(Ordered<'p>),
}

impl<'p> Windows<'p> {
    pub fn grouped(grouping: &'p Grouping, disk: &Disk) -> Self {
        match grouping.window {
            Window::Session { gap_us } => Self::Sessions(Sessions::new(grouping, gap_us, disk)),
            _ => Self::Groups(Groups::new(grouping, disk)),
        }
    }

    pub fn ordered(ordering: &'p Ordering, disk: &Disk) -> Self {
        Self::Ordered(Ordered::new(ordering, disk))
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Groups(groups) => groups.memory_bytes(),
            Self::Sessions(sessions) => sessions.memory_bytes(),
            Self::Ordered(ordered) => ordered.memory_bytes(),
        }
    }

    /// When the earliest open session began.
    pub fn earliest_session_us(&self) -> Option<i64> {
        if let Self::Sessions(sessions) = self { sessions.earliest_start_us() } else { None }
    }

    pub fn spill(&mut self, disk: &Disk) {
        match self {
            Self::Groups(groups) => groups.spill(disk),
            Self::Sessions(sessions) => sessions.spill(disk),
            Self::Ordered(ordered) => ordered.spill(disk),
        }
    }

    pub fn push(&mut self, records: &[Record], rows: &mut impl Rows) -> Result<()> {
        records.chunks(GROUP).try_for_each(|group| {
            prefetch(group.iter().copied());
            match self {
                Self::Groups(groups) => groups.take(group, rows)?,
                Self::Sessions(sessions) => sessions.take(group),
                Self::Ordered(ordered) => ordered.take_all(group, rows)?,
            }
            rows.check()
        })
    }

    /// Writes the rows that the watermark makes final, and returns their watermark.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        match self {
            Self::Groups(groups) => groups.advance(watermark_us, rows).map(|()| watermark_us),
            Self::Sessions(sessions) => sessions.advance(watermark_us, rows),
            Self::Ordered(ordered) => ordered.advance(watermark_us, rows),
        }
    }
}
