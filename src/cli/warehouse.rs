//! `--warehouse`, around a run.

use super::{console, join};
use crate::connect::url;
use crate::error::{Error, Result};
use crate::schedule::{INHERITANCES, Inheritance, PARTITIONINGS, POLICIES, Partitioning, Policy, Settings};
use crate::spec::{Spec, StateOptions};
use crate::warehouse::Warehouse;
use crate::warehouse::catalog::Table;
use crate::warehouse::store::Address;
use clap::{Args, value_parser};

#[derive(Debug, Args)]
#[command(next_help_heading = "Warehouse")]
pub struct WarehouseFlags {
    /// Keep the script's stored tables and views in this SQLite file, or at postgres://host/database. The same
    /// command resumes from there
    #[arg(long, value_name = "FILE|URL")]
    warehouse: Option<String>,
    /// How many updates run at once [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=64), requires = "warehouse")]
    tracks: Option<u16>,
    /// Which update goes first [default: max-benefit]
    #[arg(long, value_name = "POLICY", value_parser = join::one_of(&POLICIES), requires = "warehouse")]
    schedule: Option<Policy>,
    /// How tracks are set aside, so that long updates do not block short ones [default: none]
    #[arg(long, value_name = "HOW", value_parser = join::one_of(&PARTITIONINGS), requires = "warehouse")]
    partition_tracks: Option<Partitioning>,
    /// How a table takes on the priority of its views [default: sum]
    #[arg(long, value_name = "HOW", value_parser = join::one_of(&INHERITANCES), requires = "warehouse")]
    inherit: Option<Inheritance>,
}

/// A warehouse that has been asked for.
pub struct Wanted<'w> {
    pub flags: &'w WarehouseFlags,
    pub tables: &'w [Table],
}

impl WarehouseFlags {
    pub fn is_given(&self) -> bool {
        self.warehouse.is_some()
    }

    /// Makes the store the home of the job's checkpoints.
    pub fn adopt(&self, job: &mut Spec) {
        if let Some(location) = &self.warehouse {
            let own = || StateOptions { folder: std::env::temp_dir(), every: None, warehouse: None };
            job.state.get_or_insert_with(own).warehouse = Some(url::redacted(location));
        }
    }
}

impl Wanted<'_> {
    pub fn open(&self, job: &Spec) -> Result<Option<Warehouse>> {
        let (Some(location), Some(state)) = (&self.flags.warehouse, &job.state) else { return Ok(None) };
        std::fs::create_dir_all(&state.folder).map_err(|error| Error::io(state.folder.display(), &error))?;
        let usual = Settings::default();
        let settings = Settings {
            tracks: self.flags.tracks.map_or(usual.tracks, usize::from),
            policy: self.flags.schedule.unwrap_or(usual.policy),
            partitioning: self.flags.partition_tracks.unwrap_or(usual.partitioning),
            inheritance: self.flags.inherit.unwrap_or(usual.inheritance),
        };
        let address = Address { location: location.clone(), schema: None, patience: job.tuning.patience };
        let warehouse =
            Warehouse::open(&address, self.tables, settings, job.release_identity.as_deref().unwrap_or_default(), 0)?;
        warehouse.notes.iter().for_each(|note| console::say("note", note));
        Ok(Some(warehouse))
    }
}

/// However the run ended, the tables take in all that it committed.
pub fn finish<T>(warehouse: Option<Warehouse>, outcome: Result<T>) -> Result<T> {
    let Some(mut warehouse) = warehouse else { return outcome };
    let in_own_words = |error: Error| {
        let message = error.clone().worded(crate::sql::wording(super::wording::FLAGS)).to_string();
        Error::of(
            error.kind().clone(),
            message.replace("remove the --state folder", "give the job another --warehouse"),
        )
    };
    warehouse.finish().and(outcome.map_err(in_own_words))
}
