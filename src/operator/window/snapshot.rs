//! A shard of groups, of sessions or of ordered rows in a checkpoint.

use super::accumulator::Accumulator;
use super::groups::Groups;
use super::ordered::Ordered;
use super::sessions::{Session, Sessions};
use super::slide::Slide;
use super::windows::Windows;
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::error::Result;
use crate::state::snapshot::{Convert, Reader, Writer, converted, misfit};
use crate::state::{Keyed, Sorted};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct GroupsHead {
    next_start_us: i64,
    last_row: u64,
    /// Those of the panes that follow.
    starts_us: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
struct RowsHead {
    last_row: u64,
}

/// Which of the stored aggregates, or calls with `OVER`, the job that resumes goes on with.
pub struct KeptCalls<'k> {
    /// For each of its own, the stored one.
    pub kept: &'k [Option<usize>],
    /// How many are stored.
    pub stored: usize,
    /// Fails for a record of a group's keys that the job cannot go on with.
    pub check_keys: Option<CheckKeys<'k>>,
}

type CheckKeys<'k> = &'k dyn Fn(Record) -> Result<()>;

impl KeptCalls<'_> {
    fn adapt(&self, keys: &[u8], group: &mut Vec<Accumulator>) -> Result<()> {
        if let Some(check_keys) = self.check_keys {
            let mut bytes = Vec::new();
            record::start(&mut bytes, None, Place::NOWHERE);
            bytes.extend_from_slice(keys);
            record::finish(&mut bytes, 0, &[]);
            check_keys(Record::whole(&bytes))?;
        }
        if !self.kept.iter().copied().eq((0..self.stored).map(Some)) {
            // A group that withdraws has its last time after its aggregates.
            let places = self.kept.iter().copied().chain((self.stored..group.len()).map(Some));
            let mut stored: Vec<_> = group.drain(..).map(Some).collect();
            let kept = places.map(|from| stored.get_mut(from?)?.take()).collect::<Option<_>>();
            *group = kept.ok_or_else(|| misfit("a group lacks an aggregate"))?;
        }
        Ok(())
    }
}

/// Writes a record as one that waits.
fn put(record: Record, out: &mut Writer) -> Result<()> {
    out.entry(&[record.span().start_us], |entry| {
        entry.extend_from_slice(record.bytes());
        Ok(())
    })
}

impl Windows<'_> {
    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        match self {
            Self::Groups(Groups { next_start_us, rows, panes, .. }) => {
                let starts_us: Vec<i64> = panes.starts_us(i64::MIN..i64::MAX).collect();
                out.value(&GroupsHead {
                    next_start_us: *next_start_us,
                    last_row: *rows,
                    starts_us: starts_us.clone(),
                })?;
                starts_us.into_iter().try_for_each(|start_us| panes.snapshot(start_us, out))
            }
            Self::Sessions(Sessions { rows, owners, open, agenda, .. }) => {
                out.value(&RowsHead { last_row: *rows })?;
                owners.snapshot(out)?;
                open.snapshot(out)?;
                agenda.snapshot(out)
            }
            Self::Ordered(Ordered { waiting, leaders, over, .. }) => {
                if let Some(leaders) = leaders {
                    leaders.try_each(i64::MAX, |record| put(record, out))?;
                }
                waiting.snapshot_by(1, out)?;
                if let Some(leads) = &over.leads {
                    leads.try_each(|record| put(record, out))?;
                    out.end()?;
                }
                over.slides.iter().try_for_each(|slide| {
                    out.value(&RowsHead { last_row: slide.rows })?;
                    slide.partitions.snapshot(out)
                })
            }
        }
    }

    pub fn restore(&mut self, input: &mut Reader, convert: &mut Convert, calls: &KeptCalls) -> Result<()> {
        match self {
            Self::Groups(own) => {
                let starts_us;
                GroupsHead { next_start_us: own.next_start_us, last_row: own.rows, starts_us } = input.value()?;
                for start_us in starts_us {
                    own.panes.restore(start_us, input, |keys, group| calls.adapt(keys, group))?;
                    input.disk_for(own.memory_bytes()).inspect(|disk| own.spill(disk));
                }
            }
            Self::Sessions(own) => {
                RowsHead { last_row: own.rows } = input.value()?;
                own.owners = Keyed::restore(input)?.0;
                own.open = Sorted::restore(input, |_, mut session: Session| {
                    calls.adapt(&session.keys, &mut session.group).map(|()| Some(session))
                })?;
                own.agenda = Sorted::restore(input, |_, ()| Ok(Some(())))?;
            }
            Self::Ordered(own) => {
                while let Some(([time_us], records)) = input.entry()? {
                    let records = converted(0, records, convert)?.unwrap_or_default();
                    record::all(&records).for_each(|entry| own.admit(&[entry.1], |_| time_us));
                    input.disk_for(own.memory_bytes()).inspect(|disk| own.spill(disk));
                }
                while let Some(leads) = &mut own.over.leads
                    && let Some(([_], record)) = input.entry()?
                {
                    converted(0, record, convert)?.and_then(|record| leads.hold(Record::whole(&record)));
                    input.disk_for(own.memory_bytes()).inspect(|disk| own.spill(disk));
                }
                for stored in 0..calls.stored {
                    let mut dropped = Slide::default();
                    let place = calls.kept.iter().position(|kept| *kept == Some(stored));
                    let slide = place.map_or(&mut dropped, |place| &mut own.over.slides[place]);
                    RowsHead { last_row: slide.rows } = input.value()?;
                    (slide.partitions, slide.held_bytes) = Keyed::restore(input)?;
                }
            }
        }
        Ok(())
    }
}
