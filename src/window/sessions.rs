//! Session windows: rows of one key that are at most a gap apart.

use super::accumulator::Accumulator;
use super::keyed::Keyed;
use super::{Grouping, Results, pick, values};
use crate::document::Members;
use crate::document::record::Record;
use crate::error::Result;
use crate::join::Rows;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

#[derive(Debug)]
struct Session {
    start_us: i64,
    end_us: i64,
    first_row: u64,
    rows: u64,
    /// The time of its entry in the agenda, which was once its end.
    due_us: i64,
    keys: Box<[u8]>,
    group: Vec<Accumulator>,
    held_bytes: usize,
}

#[derive(Debug)]
pub struct Sessions<'p> {
    grouping: &'p Grouping,
    gap_us: i64,
    /// A number for each key that has an open session.
    owners: Keyed<u64>,
    /// By owner, and by a time within the session.
    open: BTreeMap<(u64, i64), Session>,
    /// Times and owners. An entry that no session is due at is dropped when it comes up.
    agenda: BinaryHeap<Reverse<(i64, u64)>>,
    rows: u64,
    held_bytes: usize,
    results: Results,
}

impl<'p> Sessions<'p> {
    pub fn new(grouping: &'p Grouping, gap_us: i64) -> Self {
        let (owners, open, agenda, results) = Default::default();
        Self { grouping, gap_us, owners, open, agenda, rows: 0, held_bytes: 0, results }
    }

    pub fn memory_bytes(&self) -> usize {
        self.held_bytes + self.owners.memory_bytes() + 16 * self.agenda.len()
    }

    /// The keys of the owner's sessions on either side of `time_us` that come within `reach_us` of it.
    fn around(&self, owner: u64, time_us: i64, reach_us: i64) -> [Option<(u64, i64)>; 2] {
        let (before, after) =
            (self.open.range(..=(owner, time_us)).next_back(), self.open.range((owner, time_us + 1)..).next());
        [before, after].map(|entry| {
            let is_near =
                |session: &Session| (session.start_us - reach_us..=session.end_us + reach_us).contains(&time_us);
            entry.filter(|(key, session)| key.0 == owner && is_near(session)).map(|entry| *entry.0)
        })
    }

    pub fn take(&mut self, record: Record) {
        let (grouping, values, time_us) = (self.grouping, values(record), record.span().start_us);
        self.rows += 1;
        let number = self.owners.find(&pick(&values, &grouping.keys), grouping.case, || self.rows);
        let owner = *self.owners.entry(number).1;
        let [before, after] = self.around(owner, time_us, self.gap_us);
        let absorbed = after.filter(|_| before.is_some()).and_then(|after| self.open.remove(&after));
        let session = self.open.entry(before.or(after).unwrap_or((owner, time_us))).or_insert_with(|| {
            let keys: Box<[u8]> = self.owners.entry(number).0.0.into();
            let held_bytes = size_of::<Session>() + keys.len() + grouping.start_bytes();
            self.held_bytes += held_bytes;
            self.agenda.push(Reverse((time_us, owner)));
            let (start_us, end_us, due_us) = (time_us, time_us, time_us);
            Session {
                start_us,
                end_us,
                due_us,
                first_row: self.rows,
                rows: 0,
                keys,
                group: grouping.start(),
                held_bytes,
            }
        });
        if let Some(mut other) = absorbed {
            // The smaller goes into the larger, so that no row is moved often.
            if other.rows > session.rows {
                std::mem::swap(&mut other.group, &mut session.group);
            }
            grouping.merge(&mut session.group, &other.group);
            (session.end_us, session.first_row) = (other.end_us, session.first_row.min(other.first_row));
            session.rows += other.rows;
            session.held_bytes += other.held_bytes;
        }
        (session.start_us, session.end_us) = (session.start_us.min(time_us), session.end_us.max(time_us));
        let added_bytes = grouping.add(&mut session.group, self.rows, &values);
        session.rows += 1;
        session.held_bytes += added_bytes;
        self.held_bytes += added_bytes;
    }

    /// Returns the watermark of its rows.
    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<i64> {
        let (limit_us, mut closed) = (watermark_us.saturating_sub(self.gap_us), Vec::new());
        while let Some(&Reverse((due_us, owner))) = self.agenda.peek() {
            let [before, after] = self.around(owner, due_us, 0);
            let entry = before.or(after).and_then(|key| Some((key, self.open.get_mut(&key)?)));
            match entry.filter(|entry| entry.1.due_us == due_us) {
                None => {}
                Some((_, session)) if session.end_us > due_us => {
                    session.due_us = session.end_us;
                    self.agenda.push(Reverse((session.end_us, owner)));
                }
                Some((key, _)) if due_us < limit_us => closed.extend(self.open.remove(&key)),
                Some(_) => break,
            }
            self.agenda.pop();
        }
        closed.sort_by_key(|session| (session.end_us, session.first_row));
        for Session { start_us, end_us, keys, group, held_bytes, .. } in closed {
            self.held_bytes -= held_bytes;
            self.grouping.write(&mut self.results, [start_us, end_us, end_us], (Members(&keys), &group), rows)?;
        }
        self.owners.sweep(|&owner| self.open.range((owner, i64::MIN)..=(owner, i64::MAX)).next().is_some());
        Ok(self.agenda.peek().map_or(watermark_us, |first| first.0.0.min(watermark_us)))
    }
}
