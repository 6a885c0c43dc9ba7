//! The join's state, and what records and watermarks do to it.

use super::conditions::{Conditions, LEFT, RIGHT};
use super::followed::Followed;
use super::indexed::Indexed;
use super::offered::{Candidates, Offered};
use super::probe::{Partners, Probe};
use super::revised::Revised;
use super::side::Side;
use super::superseded;
use super::tracked::Tracked;
use super::tracks::Tracks;
use super::unrepeated::Unrepeated;
use super::versions::Versions;
use crate::document::record::{self, RETIRED, Record};
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::morsel;
use crate::operator::rows::Collector;
use crate::state::{Disk, Spill, Store};

/// Left records that are due to choose probe again in batches of about this size.
const DUE_BYTES: usize = 2 << 20;
/// While no more than this many wait for their nearest in time, each is looked at whenever the watermark moves.
const CLOSELY_WATCHED: usize = 256;

#[derive(Debug)]
pub struct Join {
    pub(super) conditions: Conditions,
    pub(super) sides: [Side; 2],
    /// Present under `latest_by`.
    pub(super) versions: Option<Versions>,
    /// Present where left keys are tracked. Their records then wait there, and not in their side.
    pub(super) tracks: Option<Box<Tracks>>,
    /// Present where its records are changes.
    revised: Option<Box<Revised>>,
    /// The keys of a table that keeps changing.
    followed: Followed,
    /// Whether the right side is a table, which is no part of the state.
    pub(super) has_table: bool,
    /// Whether too many left records wait for their nearest in time for each to be watched closely.
    pub(super) is_crowded: bool,
    pub matches: u64,
    /// Set once any of its state has gone there.
    disk: Option<Disk>,
}

impl Join {
    pub fn new(conditions: Conditions) -> Self {
        let sides = [LEFT, RIGHT].map(|side| Side::new(&conditions, side));
        let versions = Versions::new(&conditions);
        let tracks = conditions.tracking.clone().map(|tracking| Box::new(Tracks::new(tracking, conditions.case)));
        let (revised, followed) = (conditions.takes_changes.then(Box::default), Followed::default());
        Self {
            versions,
            tracks,
            revised,
            followed,
            has_table: false,
            conditions,
            sides,
            is_crowded: false,
            matches: 0,
            disk: None,
        }
    }

    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    pub fn memory_bytes(&self) -> usize {
        self.sides.iter().map(Side::memory_bytes).sum::<usize>()
            + self.versions.as_ref().map_or(0, Versions::memory_bytes)
            + self.tracks_bytes()
            + self.revised.as_deref().map_or(0, Revised::memory_bytes)
            + self.followed.memory_bytes()
    }

    fn tracks_bytes(&self) -> usize {
        self.tracks.as_deref().map_or(0, Tracks::memory_bytes)
    }

    /// Without any table, which has a budget of its own.
    pub fn state_bytes(&self) -> usize {
        if self.has_table { self.tracks_bytes() } else { self.memory_bytes() }
    }

    /// Leaves any table where it is.
    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.tracks.iter_mut().for_each(|tracks| tracks.spill(disk));
        if !self.has_table {
            self.spill_sides(disk, what);
        }
    }

    fn spill_sides(&mut self, disk: &Disk, what: Spill) {
        self.sides.iter_mut().for_each(|side| side.spill(disk, what));
        self.versions.iter_mut().for_each(|versions| versions.spill(disk));
        self.revised.iter_mut().for_each(|revised| revised.spill(disk));
        self.followed.spill(disk);
        self.disk.get_or_insert_with(|| disk.clone());
    }

    /// A backlog of versions on disk may all go on at one watermark, and must not end up in memory.
    fn spill_if_tight(&mut self) {
        if let Some(disk) = self.disk.clone().filter(|disk| disk.is_tight(self.memory_bytes())) {
            self.spill_sides(&disk, Spill::Everything);
        }
    }

    /// No row that is yet to come has an earlier time.
    pub fn output_watermark_us(&mut self) -> i64 {
        let left_us = self.left_floor_us();
        // An event has its left record's time. But the rows do not end before both inputs, or one would be left unread.
        if self.tracks.is_some() && left_us < ENDED_US { left_us } else { left_us.min(self.sides[RIGHT].floor_us()) }
    }

    /// The left input has reached this time, if only with a duplicate. Keys are lost by it.
    pub fn note_input_time(&mut self, time_us: i64) {
        self.tracks.iter_mut().for_each(|tracks| tracks.reach(time_us));
    }

    /// No left record that is yet to come, or yet to find its partners, starts before this.
    fn left_floor_us(&mut self) -> i64 {
        let waiting_us = self.tracks.as_ref().and_then(|tracks| tracks.backlog.first_us());
        self.sides[LEFT].floor_us().min(waiting_us.unwrap_or(ENDED_US))
    }

    /// Takes a whole table as the right side, in place of any before it.
    pub fn set_table(&mut self, table: Store, collector: &mut impl Collector) -> Result<()> {
        let left_watermark_us = self.sides[LEFT].watermark_us;
        let (matches, tracks, disk) = (self.matches, self.tracks.take(), table.disk().cloned());
        *self = Self { matches, tracks, disk, has_table: true, ..Self::new(self.conditions.clone()) };
        if self.versions.is_some() {
            table.each(|_, record| {
                self.versions.iter_mut().for_each(|versions| versions.hold(RIGHT, record));
                self.spill_if_tight();
            });
        } else {
            self.sides[RIGHT].adopt(table, &self.conditions);
        }
        self.advance(RIGHT, ENDED_US, collector)?;
        self.advance(LEFT, left_watermark_us, collector)
    }

    /// Changes the table by some more records. Past the share of memory that `disk` has, it goes there.
    pub fn update_table(&mut self, records: &[Record], disk: &Disk) {
        self.followed.update(&self.conditions, &mut self.sides[RIGHT], records);
        if disk.is_tight(self.memory_bytes() - self.tracks_bytes()) {
            self.spill_sides(disk, Spill::Everything);
        }
    }

    pub fn table_records(&self) -> impl Iterator<Item = Record<'_>> {
        self.held_records(RIGHT)
    }

    /// Those of a side that are in memory, and can still match.
    pub fn held_records(&self, side: usize) -> impl Iterator<Item = Record<'_>> {
        self.sides[side].store.resident_records().filter(|record| !record.has(RETIRED))
    }

    /// Takes a side's next records.
    pub fn push(&mut self, side: usize, records: &[Record], collector: &mut impl Collector) -> Result<()> {
        if let Some(revised) = &mut self.revised {
            for &record in records {
                let [left, right] = &mut self.sides;
                let sides = if side == LEFT { [left, right] } else { [right, left] };
                let matches = revised.take(&self.conditions, (side, record), sides, collector)?;
                self.matches += if record.change() == 0 { matches as u64 } else { 0 };
            }
            return Ok(());
        } else if let Some(versions) = self.versions.as_mut().filter(|versions| !versions.is_over()) {
            records.iter().for_each(|&record| versions.hold(side, record));
            return Ok(());
        }
        self.probe_index(side, records, collector)
    }

    /// Takes left records whose table is kept elsewhere, and offers their candidates.
    pub fn push_with(
        &mut self,
        records: &[Record],
        candidates: impl Candidates,
        collector: &mut impl Collector,
    ) -> Result<()> {
        self.probe(LEFT, records, Offered(candidates), collector)
    }

    /// Gives `probe` the tracked records whose turn has come, and whose partners have all come, a batch at a time.
    pub fn with_due_tracks(
        &mut self,
        left_watermark_us: i64,
        mut probe: impl FnMut(&mut Self, &[Record]) -> Result<()>,
    ) -> Result<()> {
        let right_watermark_us = self.sides[RIGHT].watermark_us;
        // A record that starts at the watermark is due, since any other of its time will come later in the input.
        let is_due = |conditions: &Conditions, left: Record| {
            left.span().start_us <= left_watermark_us
                && conditions.window(LEFT, left.span()).end_us < right_watermark_us
        };
        while let Self { tracks: Some(tracks), conditions, .. } = self
            && let Some(pieces) = tracks.backlog.take_pieces(|left| is_due(conditions, left))
        {
            let due = tracks.backlog.due(&pieces, |left| is_due(conditions, left));
            probe(self, &due)?;
            self.tracks.iter_mut().for_each(|tracks| tracks.spill_if_tight());
        }
        Ok(())
    }

    fn advance_tracks(&mut self, collector: &mut impl Collector) -> Result<()> {
        self.with_due_tracks(self.sides[LEFT].watermark_us, |join, records| {
            join.sides[RIGHT].prepare_for(records);
            join.probe(LEFT, records, Indexed, collector)
        })?;
        let limit_us = Some(self.left_floor_us()).filter(|&limit_us| limit_us < ENDED_US);
        self.tracks.iter_mut().try_for_each(|tracks| tracks.advance(limit_us, collector))
    }

    fn probe_index(&mut self, side: usize, records: &[Record], collector: &mut impl Collector) -> Result<()> {
        if let Some(tracks) = self.tracks.as_mut().filter(|_| side == LEFT) {
            tracks.backlog.hold(records);
            return Ok(());
        }
        if !records.is_empty() {
            self.sides[1 - side].prepare_for(records);
        }
        match self.conditions.once.clone() {
            Some(once) => self.probe(side, records, Unrepeated(&once), collector),
            None => self.probe(side, records, Indexed, collector),
        }
    }

    fn probe(
        &mut self,
        side: usize,
        records: &[Record],
        partners: impl Partners,
        collector: &mut impl Collector,
    ) -> Result<()> {
        let (floor_us, is_crowded) = (self.partners_floor_us(side), self.is_crowded);
        let [left, right] = &mut self.sides;
        let (conditions, matches) = (&self.conditions, &mut self.matches);
        if let Some((tracking, tracks)) =
            conditions.tracking.as_ref().zip(self.tracks.as_mut()).filter(|_| side == LEFT)
        {
            return morsel::run(
                &mut Tracked { conditions, tracking, right, tracks, partners, matches },
                records,
                collector,
            );
        }
        let (own, other) = if side == LEFT { (left, right) } else { (right, left) };
        morsel::run(
            &mut Probe { conditions, side, own, other, partners, floor_us, is_crowded, matches },
            records,
            collector,
        )
    }

    /// No record that could still match one of `side` starts before this. A left record that waits to choose is one.
    fn partners_floor_us(&mut self, side: usize) -> i64 {
        if side == RIGHT && self.conditions.left_waits() {
            self.left_floor_us()
        } else {
            self.sides[1 - side].watermark_us
        }
    }

    /// No record of `side` will start before `watermark_us`. Writes the rows that this makes final.
    pub fn advance(&mut self, side: usize, watermark_us: i64, collector: &mut impl Collector) -> Result<()> {
        // Any record may yet be withdrawn, or lose its partner, so none is ever done with.
        if let Some(revised) = &mut self.revised {
            return revised.end_change(collector);
        }
        match self.versions.as_mut().map(|versions| versions.advance(side, watermark_us)) {
            None => self.sides[side].watermark_us = watermark_us,
            Some(watermarks_us) => {
                self.take_versions(collector)?;
                [self.sides[LEFT].watermark_us, self.sides[RIGHT].watermark_us] = watermarks_us;
            }
        }
        self.is_crowded = self.sides[LEFT].scheduled() >= CLOSELY_WATCHED;
        // Left first: a waiting left record may yet choose a right one.
        self.advance_tracks(collector)?;
        self.settle(LEFT, collector)?;
        self.settle(RIGHT, collector)
    }

    fn take_versions(&mut self, collector: &mut impl Collector) -> Result<()> {
        while let Some(released) = self.versions.as_mut().and_then(Versions::release) {
            for ending in released.endings {
                self.sides[ending.side].cut_short(ending.sequence, ending.end_us, &self.conditions);
            }
            for side in [RIGHT, LEFT] {
                self.probe_index(side, &record::list(&released.records[side]), collector)?;
            }
            self.spill_if_tight();
        }
        Ok(())
    }

    /// Finishes with the records of `side` that no later partner can match.
    fn settle(&mut self, side: usize, collector: &mut impl Collector) -> Result<()> {
        let (floor_us, chooses) = (self.partners_floor_us(side), side == LEFT && self.conditions.choice.is_some());
        let (is_over, mut next, mut choosing) = (floor_us == ENDED_US, 0, Vec::new());
        let end = if self.sides[side].writes_later { self.sides[side].store.end() } else { 0 };
        // One that is stored again is due at the floor or later, so it does not come up again here.
        while let Some(offset) = if is_over { (next < end).then_some(next) } else { self.sides[side].pop_due(floor_us) }
        {
            let stored = self.sides[side].store.get(offset);
            next = offset + stored.record().bytes().len();
            match stored.record() {
                record if record.has(RETIRED) => continue,
                record if chooses => choosing.extend_from_slice(record.bytes()),
                record => self.conditions.write_unmatched(side, record, collector)?,
            }
            if !is_over {
                self.sides[side].store.mark(offset, RETIRED);
            }
            if choosing.len() >= DUE_BYTES {
                self.probe_index(LEFT, &record::list(&std::mem::take(&mut choosing)), collector)?;
            }
        }
        self.probe_index(LEFT, &record::list(&choosing), collector)?;
        let (conditions, own) = (&self.conditions, &mut self.sides[side]);
        if is_over {
            own.forget_all(conditions);
        } else if own.store.is_due_for_sweep() && (floor_us > i64::MIN || !conditions.join_type.writes_pairs()) {
            if side == RIGHT && conditions.keeps_latest_only() {
                superseded::retire(&mut own.store, conditions, floor_us, collector)?;
            }
            own.sweep(conditions, floor_us);
        }
        Ok(())
    }
}
