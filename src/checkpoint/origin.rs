//! The checkpoint that a run goes on from, as one process sees it.

use super::edit::{self, Description, Mapping, StoredInput};
use super::ledger::Ledger;
use super::manifest::{Label, Name, Part};
use super::outputs::{FileEntry, Role};
use super::sections::{OperatorSection, SinkSection, SourceSection};
use super::store::Store;
use super::v1;
use crate::connect::{PartList, Share};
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
    /// Its load had finished, and another begins, which is counted by itself.
    pub is_reopened: bool,
    share: Share,
    disk: Disk,
}

/// Which of a part's sections serve which pieces of the job. With `may_reopen`, its inputs have not ended for good.
fn mapping(part: &Part, job: &Spec, plan: &Plan, may_reopen: bool) -> Result<Mapping> {
    let stored = Description::decode(&part.manifest.job)?;
    let input = |(number, source): (usize, &edit::Source)| match source.is_table {
        true => Ok(StoredInput::default()),
        false => Ok(StoredInput::of(&part.value::<SourceSection>(Name::Source(number))?.progress)),
    };
    let mut inputs = stored.sources.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
    inputs.iter_mut().for_each(|input| input.has_ended &= !may_reopen);
    edit::map(&stored, &inputs, part.manifest.label.hosts > 1, job, plan)
}

/// Refuses a job that the checkpoint cannot serve, as far as that shows before any state is read.
pub fn check(part: &Part, job: &Spec, plan: &Plan) -> Result<()> {
    if v1::section_of(part, job)?.is_some() {
        return Ok(());
    }
    match mapping(part, job, plan, false) {
        // An edit applies to the next load, if there is one.
        Err(_) if part.manifest.is_load() && has_news(part, job, plan)? => Ok(()),
        outcome => outcome.map(drop),
    }
}

fn has_news(part: &Part, job: &Spec, plan: &Plan) -> Result<bool> {
    let (mapping, mut has_news) = (mapping(part, job, plan, true)?, false);
    for (source, input) in plan.sources.iter().zip(&job.inputs).filter(|entry| !entry.1.is_table) {
        let locations = input.input.expand(input.options.follow)?;
        if !Ledger::suits(&locations) {
            return Ok(false);
        }
        // A new input alone is no reason to let a query begin at the end of an old one.
        let Some(from) = mapping.sources[source.number].as_ref().map(|stored| stored.from) else { continue };
        let (ledger, section): (Ledger, SourceSection) =
            (part.value(Name::Ledger(from))?, part.value(Name::Source(from))?);
        has_news |=
            ledger.next_load(Some(&section.progress), (input, source), &locations, &Default::default())?.has_news();
    }
    Ok(has_news)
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
        // A warehouse has had its checkpoint checked.
        let has_warehouse = job.state.as_ref().is_some_and(|state| state.warehouse.is_some());
        let mapping = mapping(&parts[0], job, plan, has_warehouse).map_err(|error| error.about(&name))?;
        Ok(Self { parts, mapping, is_reopened: false, share, disk })
    }

    /// If its inputs had ended, goes back to where they paused, or with no such pause, to no state. Returns whether so.
    pub fn reopen(&mut self) -> Result<bool> {
        let part = &mut self.parts[0];
        if part.manifest.has_finished_load() {
            let mut files: Vec<FileEntry> = part.value(Name::Files)?;
            part.manifest.sections = part.manifest.paused();
            // What has been reported since stays, but rows are made again.
            let is_rows = |entry: &FileEntry| matches!(entry.role, Some(Role::Rows(_)));
            files.retain(|entry| !is_rows(entry));
            files.extend(part.value::<Vec<FileEntry>>(Name::Files)?.into_iter().filter(is_rows));
            part.manifest.put_value(Name::Files, &files)?;
            self.is_reopened = true;
        } else {
            let streams = self.mapping.sources.iter().flatten().filter_map(|it| part.section(Name::Source(it.from)));
            for mut section in streams {
                self.is_reopened |= section.value::<SourceSection>()?.progress.has_ended;
            }
            if self.is_reopened {
                self.mapping.sources.fill(None);
                self.mapping.operators.fill(None);
            }
        }
        Ok(self.is_reopened)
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

    /// The rows that waited for a node's output in the process of this rank, or with none, in all that this one
    /// stands in for.
    pub fn spools(&self, node: usize, rank: Option<usize>) -> Vec<Reader<'_>> {
        let is_wanted = |own: usize| rank.map_or(self.share.has(own), |rank| rank == own);
        let parts = self.parts.iter().filter(|part| is_wanted(part.manifest.label.rank));
        parts.filter_map(|part| part.section(Name::Spool(node))).collect()
    }

    /// What the processes that this one stands in for have written to folders.
    pub fn part_lists(&self) -> Result<Vec<PartList>> {
        let mut lists = Vec::new();
        for part in self.parts.iter().filter(|part| self.share.has(part.manifest.label.rank)) {
            let nodes = part.manifest.sections.keys().filter_map(|name| name.strip_prefix("sink/")?.parse().ok());
            for node in nodes {
                lists.extend(part.value::<SinkSection>(Name::Sink(node))?.parts);
            }
        }
        Ok(lists)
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
