//! A cluster's checkpoints. Every process takes one after the same turn, in a folder of its own and under the same
//! number. One counts once all have it on the disk, and the next is not begun before then.
//!
//! A tape has its [`Label`], the seats that its writer carries, the inputs' stamps and places, the writer's shards and,
//! from rank 0, what is not divided.

use super::letters::{COMMITS, Mesh};
use super::peers::Peers;
use super::seats::Seat;
use super::shards::{Handover, Shards, keep_undivided};
use super::turns::Turns;
use crate::connect::{Acknowledgement, Share};
use crate::error::{Error, Result, bail};
use crate::plan::{Division, Placing};
use crate::runtime::engine::{Context, Moment, Works};
use crate::runtime::keeper::{Committing, Stamp, keep_stamps};
use crate::runtime::pace::Pace;
use crate::runtime::report::Report;
use crate::runtime::stream::Stream;
use crate::runtime::vault::{self, Vault};
use crate::state::Tape;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    hosts: usize,
    pub shards: Shards,
    /// In all the job's runs.
    pub turns: u64,
    placing: Placing,
}

/// What one process finds in the folders of its own rank, and of the departed ranks that it stands in for.
#[derive(Default, Serialize, Deserialize)]
struct Survey {
    /// Each sound checkpoint's number, rank and label.
    found: Vec<(u64, usize, Label)>,
    next_number: u64,
    has_damage: bool,
}

pub struct Saver<'r> {
    context: Context<'r>,
    division: &'r Division,
    own: Share,
    vault: Option<Vault>,
    /// The checkpoint that the run goes on from.
    pub origin: Option<(u64, Label)>,
    pub shards: Shards,
    pub placing: Placing,
    /// Those of departed ranks.
    pub carried: Vec<Seat>,
    pace: Pace,
    /// How many this run has begun.
    begun: u64,
    committing: Committing,
    /// What brokers hear once all have committed, and whether that is the last.
    pending: Option<(Vec<Acknowledgement>, bool)>,
}

impl<'r> Saver<'r> {
    pub fn new(context: Context<'r>, division: &'r Division) -> Self {
        let own = context.job.share();
        let (shards, pace) = (Shards::new(own.hosts, context.job.state.is_some()), Pace::new());
        let (carried, committing) = Default::default();
        Self {
            context,
            division,
            own,
            vault: None,
            origin: None,
            shards,
            placing: Placing::ByMeaning,
            carried,
            pace,
            begun: 0,
            committing,
            pending: None,
        }
    }

    fn folder(&self) -> Option<&'r Path> {
        self.context.job.state.as_ref().map(|state| state.folder.as_path())
    }

    fn vault_of(&self, folder: &Path, rank: usize) -> Result<Vault> {
        Vault::new(vault::seat_folder(folder, rank), self.context.job.release_identity.as_deref().unwrap_or_default())
    }

    fn survey(&self, folder: &Path, report: &mut Report) -> Result<Survey> {
        let mut survey = Survey::default();
        for rank in vault::seats(folder).into_iter().filter(|&rank| self.own.has(rank)) {
            let mut vault = self.vault_of(folder, rank)?;
            survey.next_number = survey.next_number.max(vault.next_number);
            for number in vault.numbers.clone().into_iter().rev() {
                // An older file is kept only for the chunks that later ones share.
                let is_wanted = survey.found.iter().filter(|found| found.1 == rank).count() < 2;
                if is_wanted && vault.choose(number, &mut |message| report.warn(message))? {
                    let mut label = self.label(0);
                    vault.load(None, |tape| tape.value(&mut label))?;
                    survey.found.push((number, rank, label));
                } else {
                    survey.has_damage |= is_wanted;
                }
            }
        }
        Ok(survey)
    }

    /// Agrees with the others on the latest checkpoint that every one of its writers has.
    pub fn open(&mut self, peers: &mut Peers, report: &mut Report) -> Result<()> {
        let Some(folder) = self.folder() else { return Ok(()) };
        let surveys = peers.confer(&self.survey(folder, report)?, self.context)?;
        let found: Vec<_> = surveys.iter().flat_map(|survey| &survey.found).collect();
        let lacking = |number, label: Label| (0..label.hosts).find(|&rank| !found.contains(&&(number, rank, label)));
        let whole = found.iter().filter(|found| lacking(found.0, found.2).is_none());
        self.origin = whole.max_by_key(|found| found.0).map(|found| (found.0, found.2));
        // Nothing is read until all have the first checkpoint, so a part of that one is worth nothing.
        let partial = found.iter().filter(|found| found.2.turns > 0).max_by_key(|found| found.0);
        match (self.origin, partial) {
            (Some((_, label)), _) => (self.shards, self.placing) = (label.shards, label.placing),
            (None, Some(&&(number, _, label))) => bail!(
                "--state {} has no sound checkpoint {number} of rank {}. To resume on another number of processes, all must see one folder; to start again, remove it on every host",
                folder.display(),
                lacking(number, label).unwrap_or(0)
            ),
            (None, None) if surveys.iter().any(|survey| survey.has_damage) => {
                bail!("every checkpoint in --state {} is damaged; remove the folder to start again", folder.display())
            }
            (None, None) => {}
        }
        let mut vault = self.vault_of(folder, self.own.rank)?;
        if let Some((number, _)) = self.origin.filter(|origin| self.own.rank < origin.1.hosts) {
            vault.choose(number, &mut |_| {})?;
        }
        vault.next_number = surveys.iter().map(|survey| survey.next_number).max().unwrap_or(0);
        self.vault = Some(vault);
        Ok(())
    }

    fn label(&self, turns: u64) -> Label {
        Label { hosts: self.own.hosts, shards: self.shards, turns, placing: self.placing }
    }

    /// Goes back to the checkpoint. The files come last, so that they are cut only once all else is known to fit.
    pub fn resume(&mut self, turns: &mut Turns, works: &mut Works) -> Result<()> {
        let (Some(folder), Some((number, label))) = (self.folder(), self.origin) else { return Ok(()) };
        let ranks = if label.hosts == self.own.hosts { self.own.rank..self.own.rank + 1 } else { 0..label.hosts };
        let mut seats = Vec::new();
        for rank in ranks {
            let unseen = |_| {
                Error::new(format!(
                    "rank {rank}'s checkpoint {number} is not in --state {} on this host; to resume on another number of processes, all must see one folder",
                    folder.display()
                ))
            };
            let mut vault = self.vault_of(folder, rank).map_err(unseen)?;
            vault.choose(number, &mut |_| {}).map_err(unseen)?;
            let handover = Handover { writer: Share { rank, hosts: label.hosts }, own: self.own };
            vault.load(self.context.disk.cloned(), |tape| {
                tape.pass(label)?;
                seats.extend(tape.pass(Vec::<Seat>::new())?.into_iter().filter(|seat| self.own.has(seat.rank)));
                seats.iter().filter(|seat| seat.rank == self.own.rank).for_each(|seat| seat.restore_counts(works));
                keep(handover, self.division, turns, works, tape)
            })?;
        }
        for mut seat in seats {
            if seat.rank == self.own.rank {
                seat.restore_files(works)?;
            } else {
                seat.close(works)?;
                self.carried.push(seat);
            }
        }
        works.report.note(&match works.streams.iter().all(|stream| stream.has_ended) {
            true => format!(
                "the job in --state {} had read all its input; remove the folder to run it again",
                folder.display()
            ),
            false => format!("resuming from --state {}, as {} process(es) left it", folder.display(), label.hosts),
        });
        Ok(())
    }

    /// Whether every process has the last checkpoint on the disk.
    pub fn is_clear(&self) -> bool {
        self.pending.is_none()
    }

    pub fn is_due(&self, streams: &[Stream], moment: Moment) -> bool {
        self.is_clear() && self.pace.is_due(self.context.job, streams, None, moment)
    }

    /// Every level must have finished with all `turns_in_all`, and the checkpoint before must be clear.
    pub fn save(&mut self, turns: &mut Turns, turns_in_all: u64, works: &mut Works, is_last: bool) -> Result<()> {
        let (started, label) = (Instant::now(), self.label(turns_in_all));
        let acknowledgements =
            works.streams.iter_mut().filter_map(|stream| stream.take_acknowledgement(is_last)).collect();
        works.graph.settle().and_then(|()| works.report.flush())?;
        if let Some(vault) = &mut self.vault {
            let draft = vault.save(|tape| {
                tape.pass(label)?;
                tape.pass([&[Seat::of(self.own.rank, works)?], &self.carried[..]].concat())?;
                keep(Handover { writer: self.own, own: self.own }, self.division, turns, works, tape)
            })?;
            self.context.check_disk()?;
            let files: Vec<_> = works.graph.files().chain(works.report.files()).collect();
            self.committing.start(move || draft.commit(&files))?;
        }
        (self.begun, self.pending) = (self.begun + 1, Some((acknowledgements, is_last)));
        self.pace.note(started, works.streams);
        Ok(())
    }

    /// Takes the last checkpoint as far as it can go without waiting.
    pub fn attend(&mut self, mesh: &mut Mesh) -> Result<()> {
        if self.is_clear() || self.committing.is_under_way() {
            return Ok(());
        }
        self.committing.finish()?;
        mesh.close_before(COMMITS, self.begun);
        if let Some((acknowledgements, is_last)) = self.pending.take_if(|_| mesh.frontier(COMMITS) >= self.begun) {
            acknowledgements.into_iter().for_each(|acknowledgement| (acknowledgement.confirm)(is_last));
            self.remove_departed();
        }
        Ok(())
    }

    /// After this run's second checkpoint, none can fall back to one that a departed rank had a part in.
    fn remove_departed(&self) {
        let Some(folder) = self.folder().filter(|_| self.begun == 2) else { return };
        let departed: BTreeSet<usize> = self.carried.iter().map(|seat| seat.rank).collect();
        // What stays only takes up space.
        departed.into_iter().for_each(|rank| drop(std::fs::remove_dir_all(vault::seat_folder(folder, rank))));
    }
}

fn keep(handover: Handover, division: &Division, turns: &mut Turns, works: &mut Works, tape: &mut Tape) -> Result<()> {
    let Handover { writer, own } = handover;
    let taken = UNIX_EPOCH + tape.pass(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO))?;
    for (lane, stream) in works.streams.iter_mut().enumerate() {
        // Each host may have a copy of its own, written at another time.
        if writer.has(own.rank) {
            keep_stamps(stream, tape)?
        } else {
            drop(tape.pass(Vec::<Stamp>::new())?)
        }
        stream.checkpointed = Some(taken).filter(|_| tape.is_reading()).or(stream.checkpointed);
        turns.keep_lane(lane, stream, tape)?;
    }
    handover.keep(division, works, tape)?;
    if writer.rank == 0 && own.rank == 0 { keep_undivided(works, tape) } else { Ok(()) }
}
