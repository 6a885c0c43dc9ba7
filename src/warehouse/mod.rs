//! Stored tables and the views on them, in SQLite or PostgreSQL.
//!
//! Rows enter through the [`Staging`], which commits them in batches with the job's checkpoints. The threads of the
//! [`Updater`] then load those batches and refresh the views, in the order that `schedule` picks.

mod backlog;
mod build;
pub mod catalog;
mod fill;
mod load;
mod provisional;
mod refused;
mod rows;
mod schema;
mod staging;
pub mod store;
mod update;
mod updater;

pub use backlog::Obstacle;
pub use staging::Staging;
pub use updater::Updater;

use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::Setting;
use crate::schedule::Settings;
use catalog::StoredTable;
use std::sync::Arc;
use store::{Address, Opened, Session};

pub struct Warehouse {
    pub staging: Staging,
    pub updater: Arc<Updater>,
    /// What opening it did that its user should know of.
    pub notes: Vec<String>,
    /// Connections for the caller's own queries.
    pub readers: Vec<Session>,
    name: String,
    _lock: Option<std::fs::File>,
}

impl Warehouse {
    /// `check` sees any checkpoint before a table is touched.
    pub fn open(
        address: &Address,
        tables: &[StoredTable],
        settings: Settings,
        check: schema::CheckJob,
        readers: usize,
    ) -> Result<Self> {
        let name = address.name();
        let mut open = || {
            let Opened { mut sessions, lock } = address.open(1 + readers + settings.tracks)?;
            let (mut first, mut notes, tables) = (sessions.remove(0), Vec::new(), Arc::<[StoredTable]>::from(tables));
            let last = schema::prepare(&mut first, &tables, check, &mut notes)?;
            let activities = [&first].into_iter().chain(&sessions).map(|session| session.activity.clone()).collect();
            let backlog = backlog::Backlog::new(activities, tables.len());
            let updater = Arc::new(Updater::new(tables.clone(), settings, last.arrived_us, backlog));
            let staging = Staging::new(name.clone(), tables, first, last, updater.clone())?;
            let readers = sessions.split_off(settings.tracks);
            let warehouse = Self { staging, updater, notes, readers, name: name.clone(), _lock: lock };
            sessions.into_iter().try_for_each(|session| warehouse.updater.start_track(session))?;
            Ok(warehouse)
        };
        open().map_err(|error: Error| match error.is_fault() {
            true => error.or_kind(ErrorKind::Warehouse).about(Setting::Warehouse.with(&name)),
            false => Error::interrupted(),
        })
    }

    /// Returns once every table reflects every batch, or the run's stop is overdue. The next run then does the rest.
    pub fn finish(&mut self) -> Result<()> {
        self.updater.drain();
        match self.updater.failure.get() {
            Some(error) if !error.is_fault() => Err(Error::interrupted()),
            Some(error) => {
                bail!(Warehouse: Setting::Warehouse.with(&self.name), ": ", error.message(), "; what was read is kept for the next run")
            }
            None => Ok(()),
        }
    }
}

impl Drop for Warehouse {
    /// The lock must outlast all writing.
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

fn now_us() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
