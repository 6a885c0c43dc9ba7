//! The rows that have not reached the store, and what holds them up.

use super::store::Activity;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Any shorter wait for a lock is usual, and so is any shorter transaction.
const USUAL_LOCK: Duration = Duration::from_secs(1);
const USUAL_TRANSACTION: Duration = Duration::from_secs(3);

/// A base table's rows that are in no committed batch.
#[derive(Clone, Copy, Default)]
pub struct Uncommitted {
    pub rows: u64,
    /// When the oldest of them came.
    since: Option<Instant>,
}

/// Why the store is taking nothing.
pub enum Obstacle {
    /// Another client has had its lock for this long.
    Lock(Duration),
    /// One of docjoin's has been under way for this long.
    Transaction(Duration),
}

pub struct Backlog {
    /// That of the session which commits batches, then those of the tracks.
    sessions: Vec<Activity>,
    tables: Mutex<Vec<Uncommitted>>,
}

impl Backlog {
    pub(super) fn new(sessions: Vec<Activity>, tables: usize) -> Self {
        Self { sessions, tables: vec![Uncommitted::default(); tables].into() }
    }

    fn tables(&self) -> MutexGuard<'_, Vec<Uncommitted>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, table: usize, rows: u64) {
        let table = &mut self.tables()[table];
        (table.rows, table.since) = (table.rows + rows, table.since.or(Some(Instant::now())));
    }

    /// So many of each table's are in a batch that was `sealed` then.
    pub(super) fn commit(&self, rows: impl Iterator<Item = u64>, sealed: Instant) {
        for (table, rows) in self.tables().iter_mut().zip(rows) {
            table.rows = table.rows.saturating_sub(rows);
            table.since = table.since.max(Some(sealed)).filter(|_| table.rows > 0);
        }
    }

    pub fn rows(&self, table: usize) -> u64 {
        self.tables()[table].rows
    }

    /// How long a base table's rows have waited for a commit that is under way.
    pub fn overdue(&self, table: usize) -> Option<Duration> {
        Some(self.tables()[table].since?.max(self.sessions.first()?.get()?.since).elapsed())
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        let all = || self.sessions.iter().filter_map(Activity::get);
        let locked = all().filter_map(|it| it.locked_out).min().map(|since| since.elapsed());
        let longest = all().map(|it| it.since.elapsed()).max();
        let lock = locked.filter(|&time| time >= USUAL_LOCK).map(Obstacle::Lock);
        lock.or(longest.filter(|&time| time >= USUAL_TRANSACTION).map(Obstacle::Transaction))
    }
}
