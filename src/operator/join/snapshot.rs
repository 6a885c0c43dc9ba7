//! A join's shard in a checkpoint. Its records are its state: indexes and deadlines are worked out from them again.

use super::conditions::{Conditions, LEFT, RIGHT};
use super::operator::Join;
use super::side::Side;
use super::versions::{Standing, Versions, side_of};
use crate::error::Result;
use crate::state::snapshot::{Convert, Reader, Writer, converted};
use crate::state::{Keyed, Sorted, Store};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct JoinHead {
    is_crowded: bool,
}

#[derive(Serialize, Deserialize)]
struct SideHead {
    watermark_us: i64,
}

#[derive(Serialize, Deserialize)]
struct VersionsHead {
    watermarks_us: [i64; 2],
    /// Without them, as in format 1, each key has only the sequence of its version in force.
    #[serde(default)]
    has_standings: bool,
}

impl Join {
    /// The table is then loaded again.
    fn has_only_tracks(&self) -> bool {
        self.has_table && self.tracks.is_some()
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        self.tracks.iter().try_for_each(|tracks| tracks.snapshot(out))?;
        if self.has_only_tracks() {
            return Ok(());
        }
        out.value(&JoinHead { is_crowded: self.is_crowded })?;
        self.sides.iter().try_for_each(|side| side.snapshot(out))?;
        self.versions.iter().try_for_each(|versions| versions.snapshot(out))
    }

    pub fn restore(&mut self, input: &mut Reader, convert: &mut Convert) -> Result<()> {
        self.tracks.iter_mut().try_for_each(|tracks| tracks.restore(input, convert))?;
        if self.has_only_tracks() {
            return Ok(());
        }
        JoinHead { is_crowded: self.is_crowded } = input.value()?;
        for side in [LEFT, RIGHT] {
            self.sides[side].restore(side, &self.conditions, input, convert)?;
        }
        self.versions.iter_mut().try_for_each(|versions| versions.restore(input, convert))
    }
}

impl Side {
    fn snapshot(&self, out: &mut Writer) -> Result<()> {
        out.value(&SideHead { watermark_us: self.watermark_us })?;
        self.store.snapshot(out)?;
        // When a record next looks for its nearest in time cannot be worked out, and the order of rows rests on it.
        if self.due_at_start { self.due.snapshot(out) } else { out.end() }
    }

    fn restore(
        &mut self,
        side: usize,
        conditions: &Conditions,
        input: &mut Reader,
        convert: &mut Convert,
    ) -> Result<()> {
        SideHead { watermark_us: self.watermark_us } = input.value()?;
        let (store, has_same_offsets) = Store::restore(input, side, convert)?;
        self.adopt(store, conditions);
        let due = Sorted::restore(input, |_, ()| Ok(has_same_offsets.then_some(())))?;
        if due.len() > 0 {
            self.due = due;
        }
        Ok(())
    }
}

impl Versions {
    fn snapshot(&self, out: &mut Writer) -> Result<()> {
        out.value(&VersionsHead { watermarks_us: self.watermarks_us, has_standings: true })?;
        self.held.snapshot(out)?;
        self.standings.iter().try_for_each(|standings| standings.snapshot(out))
    }

    fn restore(&mut self, input: &mut Reader, convert: &mut Convert) -> Result<()> {
        let VersionsHead { watermarks_us, has_standings } = input.value()?;
        self.watermarks_us = watermarks_us;
        self.held = Sorted::restore(input, |[_, kind, _], record: Vec<u8>| converted(side_of(kind), &record, convert))?;
        for standings in &mut self.standings {
            if has_standings {
                *standings = Keyed::restore(input)?.0;
                continue;
            }
            Keyed::restore(input)?.0.each(|_, mut keys, &current| {
                standings.find(&[keys.next_value()], self.case, || Standing { current, latest: None });
            });
        }
        Ok(())
    }
}
