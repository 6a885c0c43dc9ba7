//! Stage 3, aggregation: a symmetric streaming join. Each record probes the other side, then waits for it.

mod answer;
mod choice;
mod conditions;
mod side;
mod versions;

pub use answer::Offer;
pub use conditions::{Choice, Conditions, JoinType, LEFT, Near, RIGHT};

use crate::document::record::{MATCHED, RETIRED, Record, UNMATCHABLE};
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::state::{Disk, Query, Spill, Store, Tape, Visit, format_1, keep};
use foldhash::HashSet;
use side::Side;
use versions::{Step, Versions};

/// How many records probe together, so that their cache misses overlap.
const GROUP: usize = 128;

/// Takes a join's rows. It may block, which is how a slow reader slows the job.
pub trait Rows {
    fn row(&mut self, pair: [Option<Record>; 2]) -> Result<()>;
}

#[derive(Debug)]
pub struct Join {
    conditions: Conditions,
    sides: [Side; 2],
    /// Present under `--latest-by`.
    versions: Option<Versions>,
    /// The offsets that the present probe has matched.
    found: Vec<usize>,
    /// The same for a group of probes, each with its probe's number.
    pairs: Vec<(u32, usize)>,
    /// How far the last search for a nearest place had to go.
    search_m: f64,
    pub matches: u64,
}

impl Join {
    pub fn new(conditions: Conditions) -> Self {
        let sides = [LEFT, RIGHT].map(|side| Side::new(&conditions, side));
        Self {
            versions: Versions::new(&conditions),
            conditions,
            sides,
            found: Vec::new(),
            pairs: Vec::new(),
            search_m: 1.0,
            matches: 0,
        }
    }

    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    pub fn memory_bytes(&self) -> usize {
        self.sides.iter().map(Side::memory_bytes).sum::<usize>()
            + self.versions.as_ref().map_or(0, Versions::memory_bytes)
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.sides.iter_mut().for_each(|side| side.spill(disk, what));
        self.versions.iter_mut().for_each(|versions| versions.spill(disk));
    }

    /// A table is loaded again, so it is kept only where its unmatched records are to be written.
    pub fn keep(&mut self, tape: &mut Tape, has_table: bool) -> Result<()> {
        keep!(tape, self.matches, self.search_m);
        if has_table && !self.conditions.join_type.writes_unmatched(RIGHT) {
            return tape.value(&mut self.sides[LEFT].watermark_us);
        }
        self.sides.iter_mut().try_for_each(|side| side.keep(tape))?;
        self.versions.iter_mut().try_for_each(|versions| versions.keep(tape))?;
        if tape.is_reading() {
            for side in [LEFT, RIGHT] {
                let mut store = std::mem::take(&mut self.sides[side].store);
                if tape.version() == 1 {
                    format_1::rehash(&mut store, self.conditions.keys.len());
                }
                self.make_ready_for(&store);
                self.sides[side].store = store;
            }
            self.sides.iter_mut().for_each(Side::reindex);
        }
        Ok(())
    }

    /// Readies the indexes for any areas in `store`.
    fn make_ready_for(&mut self, store: &Store) {
        store.each(|_, record| self.sides.iter_mut().for_each(|side| side.index.make_ready_for(record, &side.store)));
    }

    /// No row that is yet to come has an earlier time.
    pub fn output_watermark_us(&mut self) -> i64 {
        self.sides[LEFT].floor_us().min(self.sides[RIGHT].floor_us())
    }

    /// Takes a whole table as the right side, in place of any before it.
    pub fn set_table(&mut self, table: Store, rows: &mut impl Rows) -> Result<()> {
        let left_watermark_us = self.sides[LEFT].watermark_us;
        *self = Self { matches: self.matches, ..Self::new(self.conditions.clone()) };
        if let Some(versions) = &mut self.versions {
            table.each(|_, record| versions.hold(RIGHT, record));
        } else {
            self.make_ready_for(&table);
            self.sides[RIGHT].adopt(table, &self.conditions);
        }
        self.advance(RIGHT, ENDED_US, rows)?;
        self.advance(LEFT, left_watermark_us, rows)
    }

    pub fn table_records(&self) -> impl Iterator<Item = Record<'_>> {
        self.sides[RIGHT].store.resident_records()
    }

    /// Takes the records at `offsets` in `batch`, in order.
    pub fn push(&mut self, side: usize, batch: &[u8], offsets: &[usize], rows: &mut impl Rows) -> Result<()> {
        if let Some(versions) = self.versions.as_mut().filter(|versions| !versions.is_over()) {
            offsets.iter().for_each(|&offset| versions.hold(side, Record::at(batch, offset)));
            return Ok(());
        }
        for group in offsets.chunks(GROUP) {
            let records = group.iter().map(|&offset| Record::at(batch, offset));
            if self.sides[1 - side].store.is_empty() {
                self.sides[side].index.warm(records.clone());
            } else if self.match_group(side, records.clone().filter(|record| !record.has(UNMATCHABLE))) {
                self.take_matched(side, records, rows)?;
                continue;
            }
            records.into_iter().try_for_each(|record| self.take(side, record, rows))?;
        }
        Ok(())
    }

    /// Fills `pairs` with the matches of a group of records, in order. Returns false if they must go one by one.
    #[inline]
    fn match_group<'r>(&mut self, side: usize, records: impl Iterator<Item = Record<'r>>) -> bool {
        let Self { conditions, pairs, sides, .. } = self;
        let Side { index, store, .. } = &mut sides[1 - side];
        let mut group = [Record::whole(&[]); GROUP];
        let count = group.iter_mut().zip(records).map(|(place, record)| *place = record).count();
        let records = &group[..count];
        let needs_all = conditions.choice.is_none() && conditions.join_type.writes_pairs();
        let Some(stored) = store.resident().filter(|_| needs_all) else { return false };
        if !index.gather(records.iter().map(|&record| conditions.query(side, record)), pairs) {
            return false;
        }
        let byte = |at: usize| stored.get(at).copied().unwrap_or(0);
        std::hint::black_box(
            pairs.iter().fold(0, |sum, pair| sum ^ byte(pair.1) ^ byte(pair.1 + 60) ^ byte(pair.1 + 120)),
        );
        pairs.retain(|&(probe, offset)| {
            let (record, stored) = (records[probe as usize], Record::at(stored, offset));
            let (left, right) = if side == LEFT { (record, stored) } else { (stored, record) };
            !stored.has(RETIRED) && conditions.hold(left, right)
        });
        pairs.sort_unstable_by_key(|&(probe, offset)| u64::from(probe) << 48 | offset as u64);
        pairs.dedup();
        true
    }

    #[inline]
    fn take_matched<'r>(
        &mut self,
        side: usize,
        records: impl Iterator<Item = Record<'r>>,
        rows: &mut impl Rows,
    ) -> Result<()> {
        let (mut probe, mut next) = (0, 0);
        for record in records {
            if record.has(UNMATCHABLE) {
                self.give_up(side, record, rows)?;
                continue;
            }
            self.found.clear();
            while let Some(pair) = self.pairs.get(next).filter(|pair| pair.0 == probe) {
                self.found.push(pair.1);
                next += 1;
            }
            probe += 1;
            self.conclude(side, record, rows)?;
        }
        Ok(())
    }

    #[inline]
    fn take(&mut self, side: usize, record: Record, rows: &mut impl Rows) -> Result<()> {
        if record.has(UNMATCHABLE | RETIRED) {
            return self.give_up(side, record, rows);
        }
        if record.has_shapes() {
            self.sides.iter_mut().for_each(|side| side.index.make_ready_for(record, &side.store));
        }
        if self.conditions.choice.is_some() {
            return self.take_for_choice(side, record, rows);
        }
        self.probe(side, self.conditions.query(side, record));
        self.conclude(side, record, rows)
    }

    /// Writes a record's rows with what it has `found`, and stores it if more can come.
    #[inline(always)]
    fn conclude(&mut self, side: usize, record: Record, rows: &mut impl Rows) -> Result<()> {
        let window = self.conditions.window(side, record.span());
        let (matched, join_type) = (!self.found.is_empty(), self.conditions.join_type);
        self.matches += self.found.len() as u64;
        if !join_type.writes_pairs() && side == LEFT && matched {
            return if join_type == JoinType::Semi { rows.row([Some(record), None]) } else { Ok(()) };
        }
        let other = &mut self.sides[1 - side];
        for &offset in &self.found {
            let held = other.store.get(offset);
            let stored = Some(held.record());
            match join_type {
                JoinType::Anti => {}
                JoinType::Semi => rows.row([stored, None])?,
                _ => rows.row(if side == LEFT { [Some(record), stored] } else { [stored, Some(record)] })?,
            }
            if join_type != JoinType::Inner {
                other.store.mark(offset, if join_type.writes_pairs() { MATCHED } else { RETIRED });
            }
        }
        if window.end_us >= other.watermark_us {
            self.sides[side].hold(record, window.end_us, matched);
        } else if !matched {
            self.give_up(side, record, rows)?;
        }
        Ok(())
    }

    /// Fills `found`, in the order of storing.
    #[inline]
    fn probe(&mut self, side: usize, query: Query) {
        let Self { conditions, found, sides, .. } = self;
        let Side { index, store, .. } = &mut sides[1 - side];
        found.clear();
        if store.is_empty() {
            return;
        }
        // Semi and anti joins need only a left record's first match, and are done with it then.
        let after_match = match (conditions.join_type.writes_pairs(), side) {
            (true, _) => Visit::Next,
            (false, LEFT) => Visit::Stop,
            (false, _) => Visit::Remove,
        };
        let mut seen = query.record.has_several_keys().then(HashSet::default);
        index.probe(query, store, |offset| {
            let held = store.get(offset);
            let stored = held.record();
            let (left, right) = if side == LEFT { (query.record, stored) } else { (stored, query.record) };
            if stored.has(RETIRED) {
                Visit::Remove
            } else if seen.as_mut().is_none_or(|seen| seen.insert(offset)) && conditions.hold(left, right) {
                found.push(offset);
                after_match
            } else {
                Visit::Next
            }
        });
        if found.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
    }

    /// No match can come for this record.
    fn give_up(&self, side: usize, record: Record, rows: &mut impl Rows) -> Result<()> {
        if !self.conditions.join_type.writes_unmatched(side) || record.has(MATCHED | RETIRED) {
            return Ok(());
        }
        rows.row(if side == LEFT { [Some(record), None] } else { [None, Some(record)] })
    }

    /// No record of `side` will start before `watermark_us`. Writes the rows that this makes final.
    pub fn advance(&mut self, side: usize, watermark_us: i64, rows: &mut impl Rows) -> Result<()> {
        match &mut self.versions {
            None => self.sides[side].watermark_us = watermark_us,
            Some(versions) => {
                let watermarks_us = versions.advance(side, watermark_us);
                while let Some(steps) = self.versions.as_mut().and_then(Versions::next_steps) {
                    for step in steps {
                        match step {
                            Step::Take { side, record } => self.take(side, Record::at(&record, 0), rows)?,
                            Step::End { side, sequence, end_us } => {
                                self.sides[side].cut_short(sequence, end_us, &self.conditions)
                            }
                        }
                    }
                }
                [self.sides[LEFT].watermark_us, self.sides[RIGHT].watermark_us] = watermarks_us;
            }
        }
        // Left first: a waiting left record may yet choose a right one.
        self.settle(LEFT, self.sides[RIGHT].watermark_us, rows)?;
        let left_floor_us =
            if self.conditions.choice.is_some() { self.sides[LEFT].floor_us() } else { self.sides[LEFT].watermark_us };
        self.settle(RIGHT, left_floor_us, rows)
    }

    /// Finishes with the records of `side` that no partner starting from `floor_us` can match.
    fn settle(&mut self, side: usize, floor_us: i64, rows: &mut impl Rows) -> Result<()> {
        let is_over = floor_us == ENDED_US;
        let (end, mut next) = (if self.sides[side].writes_later { self.sides[side].store.end() } else { 0 }, 0);
        // One that is put off is due at the floor or later, so it does not come up again here.
        while let Some(offset) = if is_over { (next < end).then_some(next) } else { self.sides[side].pop_due(floor_us) }
        {
            let held = self.sides[side].store.get(offset);
            next = offset + held.record().bytes().len();
            if held.record().has(RETIRED) {
                continue;
            }
            if self.conditions.choice.is_some() && side == LEFT {
                self.decide_stored(offset, rows)?;
            } else {
                self.give_up(side, held.record(), rows)?;
                if !is_over {
                    self.sides[side].store.mark(offset, RETIRED);
                }
            }
        }
        if is_over {
            self.sides[side].forget_all(&self.conditions);
        } else if self.sides[side].store.is_due_for_sweep()
            && (floor_us > i64::MIN || !self.conditions.join_type.writes_pairs())
        {
            if side == RIGHT && self.conditions.keeps_latest_only() {
                self.retire_superseded(floor_us, rows)?;
            }
            self.sides[side].sweep(&self.conditions, floor_us);
        }
        Ok(())
    }
}
