//! Session windows: rows of one key that are at most a gap apart.

use super::accumulator::Accumulator;
use super::{Grouping, Results, next_row};
use crate::document::record::Record;
use crate::document::{Members, Value};
use crate::error::Result;
use crate::operator::rows::Rows;
use crate::state::{Collection, Disk, Growth, Keyed, Sorted, Spillable};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Session {
    start_us: i64,
    end_us: i64,
    first_row: u64,
    rows: u64,
    /// The time of its entry in the agenda, which was once its end.
    due_us: i64,
    #[serde(with = "serde_bytes")]
    pub keys: Box<[u8]>,
    pub group: Vec<Accumulator>,
}

impl Session {
    fn is_near(&self, time_us: i64, reach_us: i64) -> bool {
        (self.start_us - reach_us..=self.end_us + reach_us).contains(&time_us)
    }

    #[inline(always)]
    fn add(&mut self, grouping: &Grouping, row: &Taken) {
        (self.start_us, self.end_us) = (self.start_us.min(row.time_us), self.end_us.max(row.time_us));
        grouping.add(&mut self.group, row.number, row.values);
        self.rows += 1;
    }
}

/// A row on its way to its session.
struct Taken<'t> {
    number: u64,
    time_us: i64,
    /// Its key's entry among the owners.
    entry: usize,
    values: &'t [Value<'t>],
}

impl Spillable for Session {
    fn heap_bytes(&self) -> usize {
        self.keys.len() + self.group.heap_bytes()
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        self.group.collections()
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        self.group.collections_mut()
    }
}

#[derive(Debug)]
pub struct Sessions<'p> {
    grouping: &'p Grouping,
    gap_us: i64,
    /// A number for each key that has an open session.
    pub(super) owners: Keyed<i64>,
    /// By owner, and by a time within the session.
    pub(super) open: Sorted<2, Session>,
    /// Times and owners. An entry that no session is due at is dropped when it comes up.
    pub(super) agenda: Sorted<2>,
    pub(super) rows: u64,
    /// Those in `open` that are about to be written, by their end, their first row and their key there.
    closed: Sorted<4>,
    results: Results,
    /// This shard's share. One watermark can close any number of sessions, so it watches its own size meanwhile.
    disk: Disk,
}

impl<'p> Sessions<'p> {
    pub fn new(grouping: &'p Grouping, gap_us: i64, disk: &Disk) -> Self {
        let (owners, open, agenda, closed, results) = Default::default();
        Self { grouping, gap_us, owners, open, agenda, rows: 0, closed, results, disk: disk.clone() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.owners.memory_bytes() + self.open.memory_bytes() + self.agenda.memory_bytes() + self.closed.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.owners.spill(disk);
        self.open.spill(disk);
        self.agenda.spill(disk);
        self.closed.spill(disk);
    }

    pub fn earliest_start_us(&self) -> Option<i64> {
        let keys = self.open.downwards([i64::MIN; 2]..=[i64::MAX; 2]);
        keys.filter_map(|key| self.open.read(key, |session| session.start_us)).min()
    }

    /// The keys of the owner's sessions on either side of `time_us` that come within `reach_us` of it.
    fn around(&self, owner: i64, time_us: i64, reach_us: i64) -> [Option<[i64; 2]>; 2] {
        let before = self.open.downwards([owner, i64::MIN]..=[owner, time_us]).next();
        let is_near = |session: &Session| session.is_near(time_us, reach_us);
        [before, self.open.first_in([owner, time_us + 1]..=[owner, i64::MAX])]
            .map(|key| key.filter(|key| self.open.read(*key, is_near) == Some(true)))
    }

    pub fn take(&mut self, records: &[Record]) {
        let (grouping, batch) = (self.grouping, self.grouping.batch(records));
        self.owners.prefetch_hashed(batch.hashes.iter().copied(), |&owner| owner as usize);
        let taken = Vec::from_iter(records.iter().enumerate().map(|(at, &record)| {
            self.rows = next_row(self.rows, record);
            let entry = self.owners.find_hashed(batch.hashes[at], batch.keys(at), grouping.case, || self.rows as i64);
            Taken { number: self.rows, time_us: record.span().start_us, entry, values: batch.values(at) }
        }));
        // Keys have nothing to do with each other, so each one's rows can be taken together.
        let mut by_key = Vec::from_iter(&taken);
        by_key.sort_by_key(|row| row.entry);
        for mut rest in by_key.chunk_by(|a, b| a.entry == b.entry) {
            while let [misfit, later @ ..] = &rest[self.extend_last(rest)..] {
                self.place(misfit);
                rest = later;
            }
        }
    }

    /// Adds rows of one key to its last session, for as long as they can touch no other. Returns how many it added.
    fn extend_last(&mut self, rows: &[&Taken]) -> usize {
        let Some(&owner) = rows.first().map(|row| self.owners.item(row.entry)) else { return 0 };
        let extend = |key: [i64; 2], session: &mut Session| {
            let mut added = 0;
            while let Some(row) = rows.get(added)
                && [owner, row.time_us] >= key
                && key[0] == owner
                && session.is_near(row.time_us, self.gap_us)
            {
                session.add(self.grouping, row);
                added += 1;
            }
            added
        };
        self.open.update_last([owner, i64::MAX], extend).unwrap_or(0)
    }

    /// Adds a row to the session that it is near, or to a new one. Between two, it joins them.
    fn place(&mut self, row: &Taken) {
        let (grouping, time_us, owner) = (self.grouping, row.time_us, *self.owners.item(row.entry));
        let [before, after] = self.around(owner, time_us, self.gap_us);
        let absorbed = after.filter(|_| before.is_some()).and_then(|after| self.open.remove(after));
        let new = || {
            let keys: Box<[u8]> = self.owners.entry(row.entry).0.0.into();
            self.agenda.insert([time_us, owner], ());
            let (start_us, end_us, due_us) = (time_us, time_us, time_us);
            Some(Session { start_us, end_us, due_us, first_row: row.number, rows: 0, keys, group: grouping.start() })
        };
        self.open.update(before.or(after).unwrap_or([owner, time_us]), new, |session| {
            if let Some(mut other) = absorbed {
                // The smaller goes into the larger, so that no row is moved often.
                if other.rows > session.rows {
                    std::mem::swap(&mut other.group, &mut session.group);
                }
                grouping.merge(&mut session.group, &other.group, &self.disk);
                (session.end_us, session.first_row) = (other.end_us, session.first_row.min(other.first_row));
                session.rows += other.rows;
            }
            session.add(grouping, row);
        });
    }

    /// Writes sessions that end together, in the order that they began.
    fn write_closed(&mut self, rows: &mut impl Rows) -> Result<()> {
        while let Some(([end_us, first_row, owner, time_us], ())) = self.closed.pop_first_if(|_| true)
            && let Some(Session { start_us, keys, group, .. }) = self.open.remove([owner, time_us])
        {
            rows.set_order([0, end_us, first_row]);
            self.grouping.write(&mut self.results, [start_us, end_us, end_us], (Members(&keys), &group), rows)?;
        }
        self.disk.check()
    }

    /// Returns the watermark of its rows.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        let (limit_us, mut growth) = (watermark_us.saturating_sub(self.gap_us), Growth::since(self.memory_bytes()));
        while let Some([due_us, owner]) = self.agenda.first() {
            if self.closed.first().is_some_and(|[end_us, ..]| end_us < due_us) {
                self.write_closed(rows)?;
            }
            let [before, after] = self.around(owner, due_us, 0);
            let due = |key| {
                let due =
                    |session: &Session| (session.due_us == due_us).then_some((key, session.end_us, session.first_row));
                self.open.read(key, due)?
            };
            match before.or(after).and_then(due) {
                None => {}
                Some((key, end_us, _)) if end_us > due_us => {
                    self.open.update(key, || None, |session| session.due_us = end_us);
                    self.agenda.insert([end_us, owner], ());
                }
                Some(([_, time_us], end_us, first_row)) if due_us < limit_us => {
                    self.closed.insert([end_us, first_row as i64, owner, time_us], ());
                }
                Some(_) => break,
            }
            self.agenda.remove([due_us, owner]);
            if growth.is_tight(&self.disk, self.memory_bytes()) {
                self.spill(&self.disk.clone());
                growth = Growth::since(self.memory_bytes());
                rows.check()?;
            }
        }
        self.write_closed(rows)?;
        self.owners.sweep(|&owner| self.open.first_in([owner, i64::MIN]..=[owner, i64::MAX]).is_some());
        Ok(self.agenda.first().map_or(watermark_us, |[due_us, _]| due_us.min(watermark_us)))
    }
}
