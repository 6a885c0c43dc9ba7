//! The flags of `docjoin run`.

use super::shared::{JobFlags, Optionally, TableFlags, one_of};
use crate::api::JobBuilder;
use crate::api::kind::Script;
use crate::error::Result;
use crate::schedule::{INHERITANCES, Inheritance, PARTITIONINGS, POLICIES, Partitioning, Policy};
use clap::{Args, value_parser};

#[derive(Debug, Args)]
pub struct ScriptFlags {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    table: TableFlags,
    /// The zone of literals, casts, parts such as hour(t), and sources that name none [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = "Running")]
    timezone: Option<String>,
    #[command(flatten)]
    warehouse: WarehouseFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Warehouse")]
struct WarehouseFlags {
    /// Keep the script's stored tables and views in this SQLite file, or at postgres://host/database. The same
    /// command resumes from there
    #[arg(long, value_name = "FILE|URL")]
    warehouse: Option<String>,
    /// How many updates run at once [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=64), requires = "warehouse")]
    tracks: Option<u16>,
    /// Which update goes first [default: max-benefit]
    #[arg(long, value_name = "POLICY", value_parser = one_of(&POLICIES), requires = "warehouse")]
    schedule: Option<Policy>,
    /// How tracks are set aside, so that long updates do not block short ones [default: none]
    #[arg(long, value_name = "HOW", value_parser = one_of(&PARTITIONINGS), requires = "warehouse")]
    partition_tracks: Option<Partitioning>,
    /// How a table takes on the priority of its views [default: sum]
    #[arg(long, value_name = "HOW", value_parser = one_of(&INHERITANCES), requires = "warehouse")]
    inherit: Option<Inheritance>,
}

impl ScriptFlags {
    pub fn apply(self, script: JobBuilder<Script>) -> Result<JobBuilder<Script>> {
        let WarehouseFlags { warehouse, tracks, schedule, partition_tracks, inherit } = self.warehouse;
        let script = script
            .with(self.timezone.as_deref(), JobBuilder::timezone)
            .with(warehouse, JobBuilder::warehouse)
            .with(tracks.map(usize::from), JobBuilder::tracks)
            .with(schedule, JobBuilder::schedule)
            .with(partition_tracks, JobBuilder::partition_tracks)
            .with(inherit, JobBuilder::inherit);
        self.job.apply(self.table.apply(script))
    }
}
