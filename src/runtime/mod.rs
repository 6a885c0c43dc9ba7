//! Runs a plan: threads, back-pressure and the clock live here and nowhere below.

mod budget;
mod depot;
mod diagnosis;
#[cfg(feature = "cluster")]
mod divided;
mod engine;
mod enrich;
mod graph;
mod judge;
mod keeper;
mod lanes;
mod outlet;
mod pace;
mod post;
mod pump;
mod reader;
mod referral;
mod report;
mod sampler;
mod scan;
mod schedule;
mod stats;
mod stream;
mod table;
mod tally;
mod unreadable;
mod vault;
mod watch;

pub use depot::{Commit, Depot};
pub use report::{Observer, printable};
pub use sampler::{Bounds, Cut, Inspector, Sampled, describe_reading, sample, scan_whole};
pub use stats::{Counts, Progress, Stats};
#[cfg(feature = "dashboard")]
pub use {
    report::Locator,
    watch::{Samples, Snapshot},
};

use crate::connect::{Location, Output};
use crate::error::{ErrorKind, Result, bail};
use crate::plan::{Division, Plan};
use crate::spec::Spec;
use crate::state::Disk;
use engine::{Context, Downstream, Driver, Works};
use graph::Graph;
use keeper::Keeper;
use report::Report;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use stream::Stream;

/// How often progress is shown and the clock consulted.
const TICK: Duration = Duration::from_millis(20);

/// A job that is ready to run.
pub struct Run<'j> {
    job: &'j Spec,
    plan: Plan,
    /// Each input's files.
    locations: Vec<Vec<Location>>,
    /// Present in a cluster.
    division: Option<Division>,
    lock: Option<std::fs::File>,
    depot: Option<Box<dyn Depot>>,
}

impl<'j> Run<'j> {
    pub fn prepare(job: &'j Spec) -> Result<Self> {
        let mut plan = Plan::compile(job)?;
        let locations: Vec<_> =
            job.inputs.iter().map(|input| input.input.expand(input.options.follow)).collect::<Result<_>>()?;
        let division = job.cluster.as_ref().map(|_| Division::new(job, &mut plan, &locations)).transpose()?;
        let run = Self { job, plan, locations, division, lock: None, depot: None };
        for (locations, table) in run.locations.iter().zip(&job.inputs).filter(|entry| entry.1.is_table) {
            locations
                .iter()
                .filter_map(Location::broker)
                .try_for_each(|address| address.check_table(table.options.follow))?;
        }
        run.refuse_shared_pipes().map(|()| run)
    }

    /// A table is read by itself, so it would leave nothing in a pipe for the next reader.
    fn refuse_shared_pipes(&self) -> Result<()> {
        let is_pipe = |location: &&Location| match location {
            Location::Path(_) => location.size_bytes().is_none(),
            other => matches!(other, Location::Stdin),
        };
        let tables = self.locations.iter().zip(&self.job.inputs).filter(|entry| entry.1.is_table);
        for name in tables.flat_map(|entry| entry.0).filter(is_pipe).map(Location::name) {
            if self.locations().filter(is_pipe).filter(|other| other.name() == name).count() > 1 {
                bail!("{name} can be read only once, and a table needs it to itself for each join; save it to a file");
            }
        }
        Ok(())
    }

    /// Takes the `--state` folder, so that no other run of the job touches that or the outputs.
    pub fn lock_state(&mut self) -> Result<()> {
        let own = self.job.state.as_ref().filter(|state| state.warehouse.is_none());
        let lock = own.map(|state| match &self.job.cluster {
            Some(cluster) => vault::lock_seat(&state.folder, cluster.rank),
            None => vault::lock(&state.folder),
        });
        lock.transpose().map(|lock| self.lock = lock)
    }

    /// Has checkpoints kept there, instead of in a folder.
    pub fn keep_in(&mut self, depot: Box<dyn Depot>) {
        self.depot = Some(depot);
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.locations.iter().flatten()
    }

    /// A table is read whole before the first row, so it cannot make a job live.
    pub fn is_live(&self) -> bool {
        let streams = self.locations.iter().zip(&self.job.inputs).filter(|entry| !entry.1.is_table);
        streams.flat_map(|entry| entry.0).any(|location| location.size_bytes().is_none())
    }

    pub fn explain(&self) -> Result<String> {
        let inputs = self.job.inputs.iter().zip(&self.plan.sources).zip(&self.locations);
        let readings = inputs
            .map(|((input, source), locations)| describe_reading(input, source, locations))
            .collect::<Result<Vec<_>>>()?;
        Ok(crate::plan::explain(self.job, &self.plan, &readings, self.division.as_ref()))
    }

    fn driver<'r>(&'r self, context: Context<'r>, report: &mut Report) -> Result<Box<dyn Driver<'r> + 'r>> {
        match self.job.cluster.as_ref().zip(self.division.as_ref()) {
            None => Ok(Box::new(Keeper::new(context, self.depot.as_deref(), report)?)),
            #[cfg(feature = "cluster")]
            Some((cluster, division)) => {
                Ok(Box::new(divided::Member::join(context, cluster, division, &self.locations)?))
            }
            #[cfg(not(feature = "cluster"))]
            Some(_) => bail!("this docjoin was built without --cluster; build it with the cargo feature `cluster`"),
        }
    }

    /// `outputs` stand for the job's, in order. Once `stop` is set, writes the rows that are final and returns an error.
    pub fn execute(
        &self,
        outputs: Vec<&mut (dyn Output + '_)>,
        observer: &mut dyn Observer,
        stop: &AtomicBool,
    ) -> Result<Stats> {
        let Self { job, plan, locations, .. } = self;
        let scratch = || job.state.as_ref().map_or_else(std::env::temp_dir, |state| state.folder.clone());
        let disk = job.tuning.memory_bytes.map(|budget_bytes| Disk::new(scratch(), budget_bytes));
        let context = Context { job, plan, stop, disk: disk.as_ref() };
        let outputs = outputs.into_iter().map(|output| output as &mut dyn Output).collect();
        let stream = |input: usize, lane: usize| {
            Stream::new(&job.inputs[input], &plan.sources[input], locations[input].clone(), lane)
        };
        let (mut graph, mut report) =
            (Graph::new(context, outputs, |input| stream(input, 0)), Report::new(job, observer)?);
        let streamed = (0..job.inputs.len()).filter(|&input| !job.inputs[input].is_table);
        let mut streams: Vec<Stream> = streamed.enumerate().map(|(lane, input)| stream(input, lane)).collect();
        diagnosis::warn_of_idle_spans(job, plan, &mut report);
        diagnosis::warn_of_growth(&streams, plan, &mut report);
        watch::show(&mut graph, &streams, &mut report);
        let mut driver = self.driver(context, &mut report)?;
        let mut works = Works { streams: &mut streams, graph: &mut graph, report: &mut report };
        let started = driver.start(&mut works);
        if job.state.is_some() {
            // The outputs are still as the run before left them.
            started.clone()?;
        }
        let outcome = started.and_then(|()| driver.drive(&mut works));
        let outcome = context.check_disk().and(outcome);
        // Rows and rejects that are final are written however the run ends. Only a checkpoint can undo a file's closing.
        let is_stopped =
            outcome.as_ref().is_err_and(|error| job.state.is_none() || *error.kind() == ErrorKind::Interrupted);
        let written = graph.finish(outcome.is_ok() || (self.is_live() && is_stopped), outcome.is_ok());
        watch::show(&mut graph, &streams, &mut report);
        let inputs = all_inputs(&streams, &graph);
        let mut stats = Stats {
            inputs: inputs.iter().map(|input| input.counts).collect(),
            unreadable: (0..inputs.len()).map(|input| report.past.unreadable(input)).collect(),
            rows: graph.rows(),
            peak_state_bytes: report.past.peak_state_bytes as u64,
            roles: job.inputs.iter().map(|input| input.role.clone()).collect(),
            times: inputs.iter().map(|input| input.times).collect(),
        };
        let rows =
            driver.account(&mut stats, &mut Works { streams: &mut streams, graph: &mut graph, report: &mut report });
        match rows.filter(|_| outcome.is_ok()) {
            Some(rows) if rows == 0 || streams.iter().all(|stream| stream.has_ended) => {
                diagnosis::explain_outcome(job, plan, &all_inputs(&streams, &graph), &graph, &mut report)
            }
            Some(_) => diagnosis::warn_of_paths(&all_inputs(&streams, &graph), &mut report),
            None => {}
        }
        let reported = report.finish(&stats);
        outcome.and(written).and(reported).map(|()| stats)
    }
}

/// Streams and tables, in the job's order.
fn all_inputs<'a, 'r>(streams: &'a [Stream<'r>], graph: &'a Graph<'r>) -> Vec<&'a Stream<'r>> {
    let mut inputs: Vec<&Stream> = streams.iter().chain(graph.tables()).collect();
    inputs.sort_by_key(|input| input.source.number);
    inputs
}

fn now_us() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
