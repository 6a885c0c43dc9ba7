//! Makes progress safe: takes checkpoints, resumes from one, and tells brokers what they need not send again.

use super::depot::{Depot, Home};
use super::engine::{Context, Downstream, Driver, Moment, Works, drive};
use super::graph::Graph;
use super::pace::Pace;
use super::report::Report;
use super::stream::Stream;
use super::vault::Vault;
use crate::connect::broker::Protocol;
use crate::connect::{Acknowledgement, Location, Resuming, url};
use crate::error::{Error, Result, bail};
use crate::spec::{Spec, StateOptions};
use crate::state::Tape;
use std::fs::File;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, UNIX_EPOCH};

pub struct Keeper<'r> {
    context: Context<'r>,
    vault: Option<Home<'r>>,
    pace: Pace,
    committing: Committing,
}

/// The last checkpoint, on its way to the disk.
#[derive(Default)]
pub(super) struct Committing(Option<JoinHandle<Result<()>>>);

impl Committing {
    pub fn start(&mut self, commit: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let thread = std::thread::Builder::new().name("checkpoint".into()).spawn(commit);
        thread.map(|thread| self.0 = Some(thread)).map_err(|error| Error::io("cannot start a thread", &error))
    }

    pub fn is_under_way(&self) -> bool {
        self.0.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    pub fn finish(&mut self) -> Result<()> {
        let failed = |_| Err(Error::new("writing a checkpoint failed"));
        self.0.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(failed))
    }
}

impl Drop for Committing {
    /// The folder's lock must outlast all writing to it.
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

/// A file's name, size and time of writing.
pub(super) type Stamp = (String, Option<(u64, Duration)>);

fn stamps(locations: &[Location]) -> Vec<Stamp> {
    let stamp = |location: &Location| {
        let metadata = location.metadata()?;
        Some((metadata.len(), metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default()))
    };
    locations.iter().map(|location| (location.name(), stamp(location))).collect()
}

/// Refuses to go on in files that are not those that were read.
pub(super) fn keep_stamps(stream: &Stream, tape: &mut Tape) -> Result<()> {
    let then = tape.pass(stream.stamps.get_or_init(|| stamps(&stream.locations)).clone())?;
    let now = stream.stamps.get_or_init(Vec::new);
    match then.iter().find(|stamp| !now.contains(stamp)).or(now.iter().find(|stamp| !then.contains(stamp))) {
        Some((name, _)) => bail!(
            "the input {name} has changed since the checkpoint; remove the --state folder to start again. For files that grow or keep coming, give --follow from the start"
        ),
        None => Ok(()),
    }
}

/// What a crash costs, where that is more than nothing.
pub(super) fn promises(job: &Spec, streams: &[Stream]) -> Vec<String> {
    let inputs = streams.iter().flat_map(|stream| &stream.locations).filter_map(|location| match location {
        _ if location.is_pipe() => Some(format!(
            "{} cannot be read again, so at most once: after a restart the rows written stay, and documents read since the last checkpoint are forgotten",
            location.name()
        )),
        Location::Broker(address) if address.protocol == Protocol::Mqtt => Some(format!(
            "{} gives each message at least once: after a crash, those not yet acknowledged come again. Those published at QoS 0, or past the broker's queue limit, can be lost",
            address.name
        )),
        _ => None,
    });
    let outputs = job.outputs().filter_map(|output| {
        let is_file = output.target.as_ref().is_some_and(|path| crate::connect::can_be_cut(path));
        let name = output.target.as_ref().map_or("stdout".into(), |path| url::redacted(&path.to_string_lossy()));
        (!is_file).then(|| {
            format!("{name} gets each row at least once: after a crash, those since the last checkpoint come again")
        })
    });
    let flag = if job.outputs().any(|output| output.stored.is_some()) { "--warehouse" } else { "--state" };
    let mut all: Vec<String> = inputs.chain(outputs).map(|promise| format!("{flag}: {promise}")).collect();
    all.dedup();
    all
}

impl<'r> Keeper<'r> {
    pub fn new(context: Context<'r>, depot: Option<&'r dyn Depot>, report: &mut Report) -> Result<Self> {
        let open = |options: &StateOptions| match depot {
            Some(depot) => Ok(Home::Store(depot)),
            None => Vault::open(
                options.folder.clone(),
                context.job.release_identity.as_deref().unwrap_or_default(),
                &mut |message| report.warn(message),
            )
            .map(Home::Folder),
        };
        let vault = context.job.state.as_ref().map(open).transpose()?;
        Ok(Self { context, vault, pace: Pace::new(), committing: Committing::default() })
    }

    /// Loads the tables. Then goes back to the latest checkpoint, or takes the first.
    fn begin(&mut self, streams: &mut [Stream], graph: &mut Graph, report: &mut Report) -> Result<()> {
        let (Some(vault), Some(options)) = (&self.vault, &self.context.job.state) else { return graph.open(report) };
        promises(self.context.job, streams).iter().for_each(|promise| report.note(promise));
        if !vault.has_checkpoint() {
            return graph.open(report).and_then(|()| self.save_first(streams, graph, report));
        }
        // What the tables have to report is in the files already.
        report.without_ledgers(|report| graph.open(report))?;
        vault.load(self.context.disk.cloned(), |tape| keep(tape, false, streams, graph, report))?;
        let documents = streams.iter().map(|stream| stream.counts.read).sum::<u64>();
        let (home, hint) = match &options.warehouse {
            Some(name) => (format!("--warehouse {name}"), ""),
            None => (format!("--state {}", options.folder.display()), "; remove the folder to run it again"),
        };
        report.note(&match streams.iter().all(|stream| stream.has_ended) {
            true => format!("the job in {home} had read all its input{hint}"),
            false => {
                format!("resuming from {home}, after {documents} document(s) and {} row(s)", graph.rows())
            }
        });
        self.save_first(streams, graph, report)
    }

    /// A pipe's rows must not be written until a crash would be known for one, or the next run would cut them off.
    fn save_first(&mut self, streams: &mut [Stream], graph: &mut Graph, report: &mut Report) -> Result<()> {
        self.save(streams, graph, report, Moment::Busy)?;
        if streams.iter().flat_map(|stream| &stream.locations).any(Location::is_pipe) {
            self.committing.finish()
        } else {
            Ok(())
        }
    }

    /// Called between blocks.
    fn rest(&mut self, streams: &mut [Stream], graph: &mut Graph, report: &mut Report, moment: Moment) -> Result<()> {
        if moment != Moment::Last {
            let depot = self.vault.as_ref().and_then(Home::depot);
            if depot.is_some_and(Depot::has_failed) {
                bail!("the warehouse has failed");
            }
            let period = depot.map(Depot::interval);
            if self.committing.is_under_way() {
                return Ok(());
            }
            self.committing.finish()?;
            if !self.pace.is_due(self.context.job, streams, period, moment) {
                return Ok(());
            }
        }
        self.save(streams, graph, report, moment)
    }

    fn save(&mut self, streams: &mut [Stream], graph: &mut Graph, report: &mut Report, moment: Moment) -> Result<()> {
        self.committing.finish()?;
        let (started, is_last) = (Instant::now(), moment == Moment::Last);
        let acknowledgements: Vec<Acknowledgement> =
            streams.iter_mut().filter_map(|stream| stream.take_acknowledgement(is_last)).collect();
        if self.vault.is_some() || !acknowledgements.is_empty() {
            graph.settle().and_then(|()| report.flush())?;
        }
        let confirm =
            move || acknowledgements.into_iter().for_each(|acknowledgement| (acknowledgement.confirm)(is_last));
        match &mut self.vault {
            None => confirm(),
            Some(vault) => {
                let draft = vault.save(|tape| keep(tape, is_last, streams, graph, report))?;
                self.context.check_disk()?;
                let files: Vec<File> = graph.files().chain(report.files()).collect();
                self.committing.start(move || draft(&files).map(|()| confirm()))?;
            }
        }
        self.pace.note(started, streams);
        if is_last { self.committing.finish() } else { Ok(()) }
    }
}

impl<'r> Driver<'r> for Keeper<'r> {
    fn start(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()> {
        self.begin(works.streams, works.graph, works.report)
    }

    fn drive(&mut self, works: &mut Works<'_, 'r, '_>) -> Result<()> {
        drive(self.context, works.streams, works.graph, works.report, |streams, graph, report, moment| {
            self.rest(streams, graph, report, moment)
        })
    }
}

/// All of a checkpoint. The outputs come last, so that they are cut only once everything else is known to fit.
fn keep(tape: &mut Tape, is_last: bool, streams: &mut [Stream], graph: &mut Graph, report: &mut Report) -> Result<()> {
    let was_orderly = tape.pass(is_last)?;
    streams.iter().try_for_each(|stream| keep_stamps(stream, tape))?;
    streams.iter_mut().try_for_each(|stream| stream.keep(tape))?;
    let is_pipe = |stream: &&Stream| stream.locations.iter().any(Location::is_pipe);
    if let Some(pipe) = streams.iter().filter(is_pipe).find(|pipe| pipe.has_ended && tape.is_reading()) {
        bail!(
            "{} had ended at the checkpoint, so the job takes no more from it; remove the --state folder to start again",
            pipe.input.input.name()
        );
    }
    graph.keep(tape)?;
    // Rows made from a pipe since the checkpoint cannot be made again.
    let resuming =
        if was_orderly || !streams.iter().any(|stream| is_pipe(&stream)) { Resuming::Cut } else { Resuming::Append };
    report.keep(tape, resuming)?;
    graph.keep_outputs(tape, resuming)
}
