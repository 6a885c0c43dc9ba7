//! The threads that run updates, one for each track, and the scheduler that they share.

use super::backlog::Backlog;
use super::catalog::{self, StoredTable};
use super::now_us;
use super::store::Session;
use super::update::Update;
use crate::error::{Error, Result};
use crate::schedule::{Assignment, Scheduler, Settings, TableStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The longest that an idle track sleeps, so that a clock which is set does not strand it.
const MAX_SLEEP_US: i64 = 1_000_000;
/// Both stores parse and plan by recursion.
const STACK_BYTES: usize = 16 << 20;

pub struct Updater {
    pub tables: Arc<[StoredTable]>,
    pub backlog: Backlog,
    scheduler: Mutex<Scheduler>,
    changed: Condvar,
    tracks: Mutex<Vec<JoinHandle<()>>>,
    /// The first update that failed.
    pub(super) failure: OnceLock<Error>,
    /// By table, whether the store may have refused rows that the job has not fetched.
    pub(super) has_refused_rows: Vec<AtomicBool>,
}

impl Updater {
    pub(super) fn new(tables: Arc<[StoredTable]>, settings: Settings, arrived_us: i64, backlog: Backlog) -> Self {
        let scheduler = Scheduler::new(&catalog::nodes(&tables), settings, arrived_us).into();
        // An earlier run may have left some.
        let has_refused_rows = tables.iter().map(|_| true.into()).collect();
        Self {
            tables,
            backlog,
            scheduler,
            changed: Condvar::new(),
            tracks: Mutex::default(),
            failure: OnceLock::new(),
            has_refused_rows,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Scheduler> {
        self.scheduler.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tell(&self, news: impl FnOnce(&mut Scheduler)) {
        news(&mut self.lock());
        self.changed.notify_all();
    }

    /// How fresh each table is.
    pub fn statuses(&self) -> Vec<TableStatus> {
        self.lock().statuses(now_us())
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub(super) fn arrive(&self, version: i64, arrived_us: i64, rows: &[u64]) {
        self.tell(|scheduler| scheduler.arrive(version, arrived_us, rows));
    }

    /// Nothing more will arrive. Returns once every track has ended, well or badly.
    pub(super) fn drain(&self) {
        self.tell(Scheduler::drain);
        let tracks = std::mem::take(&mut *self.tracks.lock().unwrap_or_else(PoisonError::into_inner));
        if tracks.into_iter().map(JoinHandle::join).filter(Result::is_err).count() > 0 {
            self.failure.get_or_init(|| Error::new("an update ended abnormally"));
        }
    }

    /// Gives `session` a thread that runs updates.
    pub(super) fn start_track(self: &Arc<Self>, session: Session) -> Result<()> {
        let (updater, thread) = (self.clone(), std::thread::Builder::new().name("track".into()));
        let track = thread.stack_size(STACK_BYTES).spawn(move || updater.work(session));
        let track = track.map_err(|error| Error::io("cannot start a thread", &error))?;
        self.tracks.lock().unwrap_or_else(PoisonError::into_inner).push(track);
        Ok(())
    }

    /// Waits for an update to run. `None` once all is done.
    fn await_update(&self) -> Option<Assignment> {
        let mut scheduler = self.lock();
        while !scheduler.is_drained() {
            let now_us = now_us();
            if let Some(start) = scheduler.next(now_us) {
                self.changed.notify_all();
                return Some(start);
            }
            let sleep_us = scheduler.wake_us(now_us).map_or(MAX_SLEEP_US, |wake_us| MAX_SLEEP_US.min(wake_us - now_us));
            let woken = self.changed.wait_timeout(scheduler, Duration::from_micros(sleep_us as u64));
            scheduler = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    /// Runs updates on one track until there are no more.
    fn work(&self, mut session: Session) {
        while let Some(start) = self.await_update() {
            let (started, waited) = (Instant::now(), session.waited);
            let reached = Update { tables: &self.tables, index: start.table }.run(&mut session, start.version);
            let cost_us = started.elapsed().saturating_sub(session.waited - waited).as_micros() as i64;
            self.tell(|scheduler| match reached {
                Ok(updated) => {
                    self.has_refused_rows[start.table].fetch_or(updated.has_refused_rows, Ordering::Relaxed);
                    scheduler.finish(start, updated.version, cost_us, now_us());
                }
                Err(error) => {
                    self.failure.get_or_init(|| error);
                    scheduler.abandon(start);
                }
            });
        }
    }
}
