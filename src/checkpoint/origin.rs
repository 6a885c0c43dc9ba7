//! The checkpoint that a run goes on from, as one process sees it.

use super::edit::{self, Description, Mapping, StoredInput};
use super::manifest::{Label, Name, Part};
use super::sections::{OperatorSection, SourceSection};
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
    disk: Disk,
}

/// Which of a part's sections serve which pieces of the job.
fn mapping(part: &Part, job: &Spec, plan: &Plan) -> Result<Mapping> {
    let stored = Description::decode(&part.manifest.job)?;
    let input = |(number, source): (usize, &edit::Source)| match source.is_table {
        true => Ok(StoredInput::default()),
        false => Ok(StoredInput::of(&part.value::<SourceSection>(Name::Source(number))?.progress)),
    };
    let inputs = stored.sources.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
    edit::map(&stored, &inputs, part.manifest.label.hosts > 1, job, plan)
}

/// Refuses a job that the checkpoint cannot serve, as far as that shows before any state is read.
pub fn check(part: &Part, job: &Spec, plan: &Plan) -> Result<()> {
    if v1::section_of(part, job)?.is_some() { Ok(()) } else { mapping(part, job, plan).map(drop) }
}

impl Origin {
    /// Refuses a checkpoint that cannot serve the job.
    pub fn open(
        store: &mut dyn Store,
        Label { number, hosts, .. }: Label,
        (job, plan, division): (&Spec, &Plan, &Division),
        disk: Disk,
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
        let mapping = mapping(&parts[0], job, plan).map_err(|error| error.about(&name))?;
        Ok(Self { parts, mapping, share, disk })
    }

    /// Whether one of the processes that wrote it had this one's rank.
    pub fn has_own_part(&self) -> bool {
        self.parts[0].manifest.label.rank == self.share.rank
    }

    /// Above the sequence of every record that these parts' sources and nodes have numbered.
    pub fn next_sequence(&self) -> Result<u64> {
        let mut next = 0;
        for part in &self.parts {
            let stored = Description::decode(&part.manifest.job)?;
            for mut section in (0..stored.sources.len()).filter_map(|input| part.section(Name::Source(input))) {
                next = next.max(section.value::<SourceSection>()?.progress.clock.next_sequence);
            }
            for mut section in (0..stored.nodes).filter_map(|node| part.section(Name::Operator(node))) {
                next = next.max(section.value::<OperatorSection>()?.next_sequence);
            }
        }
        Ok(next)
    }

    /// The stored nodes that have a [`Name::Spool`].
    pub fn spooled_nodes(&self) -> impl Iterator<Item = usize> {
        let names = self.parts[0].manifest.sections.keys();
        names.filter_map(|name| name.strip_prefix("sink/")?.strip_suffix("/spool")?.parse().ok())
    }

    /// From the first part that has it.
    pub fn section(&self, name: Name) -> Result<Reader<'_>> {
        let reader = self.parts.iter().find_map(|part| part.section(name));
        let mut reader = reader.ok_or_else(|| misfit(format_args!("it has no section {name}")))?;
        reader.disk = Some(self.disk.clone());
        Ok(reader)
    }

    /// From every part, each with whether this process carries on what its writer counted.
    pub fn values<T: DeserializeOwned>(&self, name: Name) -> Result<Vec<(T, bool)>> {
        self.parts.iter().map(|part| Ok((part.value(name)?, self.share.has(part.manifest.label.rank)))).collect()
    }
}
