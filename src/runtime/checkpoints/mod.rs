//! Takes a checkpoint between epochs, and acknowledges brokers once every process has it on disk.
//!
//! All processes take one after the same epoch and under the same number, and none begins the next before then.

mod sinks;
#[cfg(test)]
mod tests;

use super::context::Context;
use super::enrich::Enricher;
use super::exchange::{Exchange, decode, encode};
use super::hashing::install_key;
use super::job_state::{JobState, all_inputs};
use super::loads::Loads;
use super::replay::{self, NOTHING};
use super::restore::Restore;
use super::sink::Sink;
use super::snapshot::{self, open_files};
use crate::checkpoint::{
    self, Committer, FileEntry, Inventory, Label, Manifest, Name, Origin, OutputFiles, PartWriter, Stamp, Store,
};
use crate::connect::{Location, PartFolder, PartList, Resuming};
use crate::document::hasher::HashKey;
use crate::error::{Result, bail};
use crate::format::Format;
use crate::message::{Message, message};
use crate::source::{Confirming, Source};
use std::time::{Duration, Instant};

const USUAL_INTERVAL: Duration = Duration::from_secs(5);
/// Unless told otherwise, the job works at least this many times as long as its checkpoints take.
const WORK_RATIO: u32 = 20;
/// With no checkpoints, how often brokers hear of the rows that have been written.
const ACKNOWLEDGEMENT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Checkpoints<'r, 's> {
    context: Context<'r>,
    store: Option<&'s mut (dyn Store + 'static)>,
    committer: Option<Committer>,
    files: OutputFiles,
    /// The job, as each checkpoint describes it.
    description: Vec<u8>,
    /// By input, what its files were like when the run began.
    stamps: Vec<Vec<Stamp>>,
    /// That of the next checkpoint.
    label: Label,
    /// How many this run has taken.
    taken: u64,
    /// What brokers hear once every process has committed the last.
    pending: Option<Vec<Confirming>>,
    /// The parts that then appear in their folders.
    parts: Vec<PartList>,
    /// Whether any output is a folder of parts.
    has_parts: bool,
    last: Instant,
    /// When every process last had one in its store.
    pub concluded: Option<Instant>,
    /// How long the last checkpoint held the job up.
    cost: Duration,
    /// How far the job had got then, so that an idle job writes nothing.
    progress: Vec<(u64, i64, u64)>,
    pub loads: Loads,
}

fn progress(sources: &[Source]) -> Vec<(u64, i64, u64)> {
    // A change stream's position moves although no document comes, and an old one expires.
    let position = |source: &Source| match &source.stitcher.position {
        crate::connect::SourcePosition::Server(bytes) => xxhash_rust::xxh3::xxh3_64(bytes),
        _ => 0,
    };
    sources
        .iter()
        .map(|source| (source.stitcher.read_bytes, source.filter.clock.watermark_us, position(source)))
        .collect()
}

/// Those of the live inputs. Any other is known to have no pipe or broker, with no look at each of its files.
fn live_locations<'s>(sources: &'s [Source]) -> impl Iterator<Item = &'s Location> {
    sources.iter().filter(|source| source.size_bytes.is_none()).flat_map(|source| &source.locations)
}

fn has_pipe(sources: &[Source]) -> bool {
    live_locations(sources).any(Location::is_pipe)
}

impl<'r, 's> Checkpoints<'r, 's> {
    pub fn new(context: Context<'r>, store: Option<&'s mut (dyn Store + 'static)>) -> Self {
        let (share, files) = (context.job.share(), OutputFiles::new(context.job, context.plan));
        let label = Label { rank: share.rank, hosts: share.hosts, ..Label::default() };
        let (committer, stamps, taken, pending, cost, progress) = Default::default();
        let description =
            store.as_ref().map_or(Vec::new(), |_| checkpoint::describe(context.job, context.plan).encode());
        Self {
            context,
            store,
            committer,
            files,
            description,
            stamps,
            label,
            taken,
            pending,
            parts: Vec::new(),
            has_parts: false,
            last: Instant::now(),
            concluded: None,
            cost,
            progress,
            loads: Loads::default(),
        }
    }

    /// Loads the tables, goes back to any checkpoint, and takes the run's first.
    pub fn begin(&mut self, state: &mut JobState<'r, '_>, exchange: &mut dyn Exchange) -> Result<()> {
        let Context { job, plan, division, disk, .. } = self.context;
        self.has_parts = state.graph.sinks().any(|sink| sink.output.parts().is_some());
        let Some(store) = self.store.as_deref_mut() else {
            install_key(self.context, None, exchange)?;
            return state.graph.each_table(&mut state.report, Enricher::open);
        };
        let inventory = store.inventory(&mut |warning| state.report.warn(warning))?;
        let inventories = exchange.gather(encode(&inventory)?, false)?;
        let inventories: Vec<Inventory> = inventories.iter().map(|bytes| decode(bytes)).collect::<Result<_>>()?;
        let (chosen, name) = (checkpoint::choose(&inventories, store.name())?, store.name());
        self.label.number = inventories.iter().map(|inventory| inventory.next_number).max().unwrap_or(0);
        self.label.follows = chosen.map(|chosen| chosen.number);
        let mut origin =
            chosen.map(|label| Origin::open(store, label, (job, plan, division), disk.clone())).transpose()?;
        install_key(self.context, origin.as_ref().map(|origin| origin.parts[0].manifest.hash_key), exchange)?;
        self.loads.begin(self.context, origin.as_mut(), state)?;

        let locations = live_locations(&state.sources);
        checkpoint::promises(job, locations).into_iter().for_each(|promise| state.report.note(promise));
        let inputs = all_inputs(&state.sources, &state.graph).into_iter();
        self.stamps = inputs.map(|input| input.locations.iter().map(Stamp::of).collect()).collect();
        match origin {
            Some(origin) => self.resume(origin, name, state, exchange)?,
            None => state.graph.each_table(&mut state.report, Enricher::open)?,
        }
        state.graph.sinks().filter_map(|sink| sink.output.parts()).try_for_each(PartFolder::begin)?;
        self.committer =
            Some(Committer::new(open_files(state).iter().flatten().flat_map(|file| file.handle()).collect())?);
        self.take(state, exchange, false)?;
        // Until this one counts, the next run would cut off a pipe's rows, and would not know of a new rank's files.
        // Nor would it have the mark that an output has begun with, or the names of its parts.
        let has_mark = self.has_parts || state.graph.sinks().any(|sink| sink.output.mark().is_some());
        let is_needed =
            has_mark || has_pipe(&state.sources) || chosen.iter().chain([&self.label]).any(|label| label.hosts > 1);
        if is_needed { self.await_commit(exchange) } else { Ok(()) }
    }

    fn resume(
        &mut self,
        origin: Origin,
        name: Message,
        state: &mut JobState<'r, '_>,
        exchange: &mut dyn Exchange,
    ) -> Result<()> {
        let (job, mapping) = (self.context.job, &origin.mapping);
        // What the tables have to report is in the files already.
        state.report.without_files(|report| state.graph.each_table(report, Enricher::open))?;
        Restore { context: self.context, origin: &origin, stamps: &self.stamps }.all(state)?;
        let stored = origin.values::<Vec<FileEntry>>(Name::Files)?;
        let stored: Vec<FileEntry> = stored.into_iter().flat_map(|part| part.0).collect();
        let roles: Vec<_> = stored.iter().map(|entry| entry.role).collect();
        self.files.claim(stored, mapping, job, &open_files(state))?;
        let continued = sinks::resume(&mut state.graph, &origin, &roles, &self.files)?;

        // Once all have answered, the checkpoint fits in every process. Only then is a file touched.
        let own = state.graph.stages.iter().map(|stage| stage.output.next_sequence).max().unwrap_or(0);
        let own = if mapping.is_replanned { origin.next_sequence()? } else { own };
        let mut is_replanned = false;
        for bytes in exchange.gather(encode(&(own, mapping.is_replanned))?, false)? {
            let (next_sequence, is_its_replanned): (u64, bool) = decode(&bytes)?;
            state.graph.first_sequence = state.graph.first_sequence.max(next_sequence);
            is_replanned |= is_its_replanned;
        }
        if is_replanned {
            // An operator's records may now be numbered by another source or node, and must still follow the stored.
            let next_sequence = state.graph.first_sequence;
            let clocks = state.sources.iter_mut().map(|source| &mut source.filter.clock.next_sequence);
            let nodes = state.graph.stages.iter_mut().map(|stage| &mut stage.output.next_sequence);
            clocks.chain(nodes).for_each(|own| *own = next_sequence.max(*own));
        }
        // Rows made from a pipe since the checkpoint cannot be made again.
        let Manifest { is_last, label: Label { hosts, .. }, .. } = origin.parts[0].manifest;
        let resuming = if is_last || !has_pipe(&state.sources) { Resuming::Cut } else { Resuming::Append };
        sinks::restore_marks(&mut state.graph, &origin, self.label.rank, resuming == Resuming::Cut)?;
        self.files.resume(open_files(state), resuming)?;
        let spools = |node, rank| if continued.contains(&node) { Vec::new() } else { origin.spools(node, Some(rank)) };
        self.files.close_others(|name| origin.section(name), spools, resuming, &mut state.report)?;

        let is_new_load = self.loads.resumed(state);
        let (documents, rows) = (state.progress().documents, state.graph.rows());
        let has_folder = job.state.as_ref().is_some_and(|state| state.warehouse.is_none());
        let hint = if has_folder { "; remove the folder to run it again" } else { "" };
        state.report.note(match state.sources.iter().all(|source| source.has_ended) {
            true => message!("the job in ", name, " had read all its input{hint}"),
            false if is_new_load => message!("loading what is new into ", name),
            false if hosts.max(self.label.hosts) > 1 => {
                message!("resuming from ", name, ", as {hosts} process(es) left it")
            }
            false => message!("resuming from ", name, ", after {documents} document(s) and {rows} row(s)"),
        });
        mapping.notes.iter().for_each(|note| state.report.note(note));
        Ok(())
    }

    pub fn is_due(&self, sources: &[Source], is_quiet: bool) -> bool {
        let usual = match self.store {
            Some(_) => USUAL_INTERVAL.max(WORK_RATIO * self.cost),
            // Each acknowledgement ends a part.
            None if self.has_parts => USUAL_INTERVAL,
            None => (WORK_RATIO * self.cost).clamp(ACKNOWLEDGEMENT_INTERVAL, USUAL_INTERVAL),
        };
        let asked = self.context.job.state.as_ref().and_then(|options| options.every);
        let interval = asked.or_else(|| self.store.as_ref()?.interval()).unwrap_or(usual);
        let blocks = || sources.iter().map(|source| &source.unacknowledged);
        let is_awaited = blocks().any(|blocks| blocks.is_urgent);
        // A watermark that moves can free blocks that have been waiting.
        let heeds_progress = self.store.is_some() || blocks().any(|blocks| !blocks.is_empty());
        let soonest = self.cost * if is_quiet { 1 } else { WORK_RATIO };
        self.pending.is_none()
            && self.last.elapsed() >= if is_awaited { soonest.min(interval) } else { interval }
            && (blocks().any(|blocks| blocks.has_news)
                || self.store.as_ref().is_some_and(|store| store.has_refusals())
                || (heeds_progress && self.progress != progress(sources)))
    }

    /// Takes the last checkpoint as far as it can go without waiting. Called after every epoch.
    pub fn attend(&mut self, exchange: &mut dyn Exchange) -> Result<()> {
        if self.store.as_ref().is_some_and(|store| store.has_failed()) {
            bail!(Warehouse: "the warehouse has failed");
        }
        if self.pending.is_some() && self.is_committed(false)? && exchange.commit(self.taken)? >= self.taken {
            self.conclude()?;
        }
        Ok(())
    }

    fn is_committed(&mut self, waits: bool) -> Result<bool> {
        self.committer.as_mut().map_or(Ok(true), |committer| committer.has_ended(waits))
    }

    /// Every process calls it at the same point.
    fn await_commit(&mut self, exchange: &mut dyn Exchange) -> Result<()> {
        self.is_committed(true)?;
        exchange.gather(Vec::new(), false).and_then(|_| self.conclude())
    }

    /// Every process has committed the last checkpoint.
    fn conclude(&mut self) -> Result<()> {
        let Some(confirmations) = self.pending.take() else { return Ok(()) };
        self.concluded = self.store.as_ref().map(|_| Instant::now());
        std::mem::take(&mut self.parts).iter().try_for_each(PartList::publish)?;
        confirmations.into_iter().for_each(|confirm| confirm(self.context.stop));
        // After this run's second, no run can fall back to a checkpoint that a departed rank had a part in.
        self.store.iter_mut().filter(|_| self.taken == 2).for_each(|store| store.remove_departed());
        Ok(())
    }

    /// Ends the run's checkpoints. Every process calls it after the same epoch.
    pub fn take_last(&mut self, state: &mut JobState, exchange: &mut dyn Exchange) -> Result<()> {
        self.take(state, exchange, true)?;
        self.store.iter().for_each(|store| store.drain());
        while self.store.as_ref().is_some_and(|store| store.has_refusals()) {
            self.take(state, exchange, true)?;
        }
        Ok(())
    }

    /// For each source, the time from which a next run would need its documents again, to write any process's rows.
    fn needed_from_us(&self, state: &mut JobState, exchange: &mut dyn Exchange) -> Result<Vec<i64>> {
        let has_broker = state.sources.iter().flat_map(|source| &source.locations).any(|it| it.broker().is_some());
        let mut least_us = vec![NOTHING; state.sources.len()];
        if self.store.is_none() && has_broker {
            let sources = state.sources.iter().map(|source| source.plan);
            let own_us = replay::needed_from_us(self.context.plan, &mut state.graph.stages, sources);
            for bytes in exchange.gather(encode(&own_us)?, false)? {
                least_us.iter_mut().zip(decode::<Vec<i64>>(&bytes)?).for_each(|(least, its)| *least = its.min(*least));
            }
        }
        Ok(least_us)
    }

    /// Every process calls it after the same epoch.
    pub fn take(&mut self, state: &mut JobState, exchange: &mut dyn Exchange, is_last: bool) -> Result<()> {
        self.await_commit(exchange)?;
        let started = Instant::now();
        state.graph.sinks().try_for_each(Sink::settle)?;
        if let Some(store) = &self.store {
            let (report, wording) = (&mut state.report, self.context.job.wording);
            store
                .report_refusals(&mut |view, it| report.refuse(view, &it.row, Format::Json, &wording.word(&it.why)))?;
        }
        state.graph.report_refusals(&mut state.report).and_then(|()| state.report.flush())?;
        if let Some((store, committer)) = self.store.as_deref_mut().zip(self.committer.as_mut()) {
            let (label, taken_us) = (self.label, jiff::Timestamp::now().as_microsecond());
            let job = self.description.clone();
            let mut manifest =
                Manifest { label, job, taken_us, is_last, hash_key: HashKey::installed(), ..Manifest::default() };
            let mut put_chunk = |bytes: &[u8]| store.put_chunk(label.number, bytes);
            let mut part = PartWriter { manifest: &mut manifest, put_chunk: &mut put_chunk };
            snapshot::write(state, &self.stamps, &mut part)?;
            part.value(Name::Files, &self.files.snapshot(open_files(state))?)?;
            self.loads.snapshot(&mut part)?;
            self.context.check_disk()?;
            committer.start(store.seal(&manifest)?);
            self.parts = state.graph.sinks().filter_map(|sink| Some(sink.output.parts()?.list.clone())).collect();
            self.label = Label { number: label.number + 1, follows: Some(label.number), ..label };
        }
        let needed_us = self.needed_from_us(state, exchange)?;
        let release = |(source, needed_us): (&mut Source, i64)| {
            source.unacknowledged.release(needed_us, &source.filter.clock, is_last)
        };
        self.pending = Some(state.sources.iter_mut().zip(needed_us).filter_map(release).collect());
        self.taken += 1;
        (self.last, self.cost, self.progress) = (Instant::now(), started.elapsed(), progress(&state.sources));
        if is_last { self.await_commit(exchange) } else { Ok(()) }
    }
}
