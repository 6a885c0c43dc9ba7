//! The checkpoint that a run goes on from, as one process sees it.

use super::manifest::{Label, Name, Part};
use super::mapping::Mapping;
use super::store::Store;
use super::v1;
use crate::connect::Share;
use crate::error::{Result, bail};
use crate::plan::{Division, Plan};
use crate::spec::Spec;
use crate::state::Disk;
use crate::state::snapshot::{Reader, misfit};
use serde::de::DeserializeOwned;

pub struct Origin {
    /// Those that this process needs. The first is its own, or with none of its own, any one.
    pub parts: Vec<Part>,
    pub mapping: Mapping,
    share: Share,
    disk: Option<Disk>,
}

impl Origin {
    /// Refuses a checkpoint that cannot serve the job.
    pub fn open(
        store: &mut dyn Store,
        Label { number, hosts, .. }: Label,
        (job, plan, division): (&Spec, &Plan, &Division),
        disk: Option<Disk>,
    ) -> Result<Self> {
        let (share, name) = (job.share(), store.name());
        // On as many processes as before, every shard stays where it was.
        let needed = if hosts == share.hosts { 1 } else { hosts };
        let open = |rank: usize| match store.open(number, rank)? {
            Some(part) => v1::migrated(part, job, plan, division).map_err(|error| error.about(&name)),
            None => {
                bail!(State: "rank {rank}'s checkpoint {number} is not in ", &name, " on this host; to resume on another number of processes, all must see one folder, or a copy of it")
            }
        };
        let parts: Vec<Part> = (0..needed).map(|nth| (share.rank + nth) % hosts).map(open).collect::<Result<_>>()?;
        let mapping = Mapping::new(&parts[0].manifest.job, job, plan).map_err(|error| error.about(&name))?;
        Ok(Self { parts, mapping, share, disk })
    }

    /// Whether one of the processes that wrote it had this one's rank.
    pub fn has_own_part(&self) -> bool {
        self.parts[0].manifest.label.rank == self.share.rank
    }

    /// From the first part that has it.
    pub fn section(&self, name: Name) -> Result<Reader<'_>> {
        let reader = self.parts.iter().find_map(|part| part.section(name));
        let mut reader = reader.ok_or_else(|| misfit(format_args!("it has no section {name}")))?;
        reader.disk = self.disk.clone();
        Ok(reader)
    }

    /// From every part, each with whether this process carries on what its writer counted.
    pub fn values<T: DeserializeOwned>(&self, name: Name) -> Result<Vec<(T, bool)>> {
        self.parts.iter().map(|part| Ok((part.value(name)?, self.share.has(part.manifest.label.rank)))).collect()
    }
}
