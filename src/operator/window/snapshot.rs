//! A shard of groups, of sessions or of ordered rows in a checkpoint.

use super::groups::{Bucket, Groups};
use super::ordered::Ordered;
use super::sessions::Sessions;
use super::windows::Windows;
use crate::error::Result;
use crate::state::snapshot::{Convert, Reader, Writer, converted};
use crate::state::{Keyed, Sorted};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct GroupsHead {
    next_start_us: i64,
    last_row: u64,
    /// Those of the buckets that follow.
    starts_us: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
struct RowsHead {
    last_row: u64,
}

impl Windows<'_> {
    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        match self {
            Self::Groups(Groups { next_start_us, rows, buckets, .. }) => {
                let starts_us = buckets.keys().copied().collect();
                out.value(&GroupsHead { next_start_us: *next_start_us, last_row: *rows, starts_us })?;
                buckets.values().try_for_each(|bucket| bucket.groups.snapshot(out))
            }
            Self::Sessions(Sessions { rows, owners, open, agenda, .. }) => {
                out.value(&RowsHead { last_row: *rows })?;
                owners.snapshot(out)?;
                open.snapshot(out)?;
                agenda.snapshot(out)
            }
            Self::Ordered(Ordered { waiting, slides, .. }) => {
                waiting.snapshot(out)?;
                slides.iter().try_for_each(|slide| {
                    out.value(&RowsHead { last_row: slide.rows })?;
                    slide.partitions.snapshot(out)
                })
            }
        }
    }

    pub fn restore(&mut self, input: &mut Reader, convert: &mut Convert) -> Result<()> {
        match self {
            Self::Groups(own) => {
                let starts_us;
                GroupsHead { next_start_us: own.next_start_us, last_row: own.rows, starts_us } = input.value()?;
                for start_us in starts_us {
                    let (groups, items_bytes) = Keyed::restore(input)?;
                    let held_bytes = items_bytes + groups.memory_bytes();
                    own.buckets.insert(start_us, Bucket { groups, held_bytes });
                    own.held_bytes += held_bytes;
                    input.disk_for(own.held_bytes).inspect(|disk| own.spill(disk));
                }
            }
            Self::Sessions(own) => {
                RowsHead { last_row: own.rows } = input.value()?;
                own.owners = Keyed::restore(input)?.0;
                own.open = Sorted::restore(input, |_, session| Ok(Some(session)))?;
                own.agenda = Sorted::restore(input, |_, ()| Ok(Some(())))?;
            }
            Self::Ordered(own) => {
                own.waiting = Sorted::restore(input, |_, records: Vec<u8>| converted(0, &records, convert))?;
                for slide in &mut own.slides {
                    RowsHead { last_row: slide.rows } = input.value()?;
                    (slide.partitions, slide.held_bytes) = Keyed::restore(input)?;
                }
            }
        }
        Ok(())
    }
}
