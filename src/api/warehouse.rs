//! The warehouse that a script's stored tables and views are kept in.

use crate::connect::url;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Setting, message};
use crate::runtime::Run;
use crate::schedule::Settings;
use crate::spec::{Spec, Written, check_extension};
use crate::stop::Stop;
use crate::warehouse::Warehouse;
use crate::warehouse::catalog::StoredTable;
use crate::warehouse::store::Address;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WarehouseOptions {
    #[serde(serialize_with = "without_secrets")]
    pub location: String,
    pub schedule: Settings,
    pub tables: Vec<StoredTable>,
}

fn without_secrets<S: Serializer>(location: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&url::without_secrets(location))
}

impl WarehouseOptions {
    pub fn check(&self) -> Result<()> {
        // libpq's other syntax would name a new SQLite file, password and all.
        if ["host=", "hostaddr=", "dbname=", "user=", "password="].iter().any(|name| self.location.starts_with(name)) {
            let why = "write PostgreSQL's settings as postgres://user@host/database, or put ./ before a file's name";
            return Err(Error::bad_value(Setting::Warehouse, why));
        }
        check_extension(Setting::Warehouse, self.location.as_ref(), Written::Sqlite)?;
        let refusal = || Error::invalid(Setting::Tracks, message!(Setting::Tracks, " is from 1 to 64"));
        (1..=64).contains(&self.schedule.tracks).then_some(()).ok_or_else(refusal)
    }

    pub fn open(&self, job: &Spec, run: &mut Run, stop: &Stop) -> Result<Warehouse> {
        // State that is spilled goes there.
        if let Some(folder) = job.state.as_ref().map(|state| &state.folder) {
            let made = std::fs::create_dir_all(folder);
            made.map_err(|error| Error::io(folder.display(), &error).or_kind(ErrorKind::State))?;
        }
        let address = Address {
            location: self.location.clone(),
            schema: None,
            patience: job.tuning.patience,
            stop: stop.clone(),
        };
        Warehouse::open(&address, &self.tables, self.schedule, &mut |part| run.check(part), 0)
    }
}

/// What finds fault with a checkpoint does not know where that is kept, and speaks of a folder.
pub fn with_warehouse_advice(error: Error) -> Error {
    if *error.kind() != ErrorKind::State {
        return error;
    }
    let advice = " (this job's checkpoints are in its warehouse; to start again, give the job another ";
    Error::of(ErrorKind::State, message!(error.message(), advice, Setting::Warehouse, ")"))
}
