//! A job from its start to its end.

use super::admission::Admission;
use super::checkpoints::Checkpoints;
use super::context::Context;
use super::exchange::{Alone, Exchange};
use super::graph::Graph;
use super::job_state::{self, JobState};
use super::sequencer::Boundary;
use super::{driver, pool, replay};
use crate::checkpoint::{self, Description, Folder, Part, Store};
use crate::connect::{Location, Output, url};
use crate::diagnosis;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::{Setting, message};
use crate::observe::{Observer, Report, Stats};
use crate::plan::{Division, Plan, Shown};
use crate::source::{Source, describe_reading};
use crate::spec::{InputSpec, Spec};
use crate::state::Disk;
use crate::stop::Stop;
use std::sync::{Arc, Mutex, PoisonError};

/// A job that is ready to run.
pub struct Run<'j> {
    job: &'j Spec,
    plan: Arc<Plan>,
    /// Each input's files.
    locations: Vec<Vec<Location>>,
    division: Division,
    /// Where checkpoints are kept. It holds any lock until the outputs are finished.
    store: Mutex<Option<Box<dyn Store>>>,
    /// Whether the store was refused because only the spec's `literal` steps can go on from it.
    pub needs_literal_plan: bool,
}

/// An input's files and addresses. A polled table is not live itself: it is loaded anew from each answer.
fn locate(input: &InputSpec) -> Result<Vec<Location>> {
    let (mut locations, options) = (input.input.expand(input.options.follow)?, &input.options);
    let (is_alone, poll) = (locations.len() == 1, input.own(Setting::Poll));
    for location in &mut locations {
        let Location::Http { address, polls, .. } = location else { continue };
        let name = url::redacted(address);
        let why = match options.poll_us {
            None if options.follow => {
                message!(Setting::Follow, " cannot tell when {name} changes; give ", poll.clone().with("1min"))
            }
            Some(..=0) => message!(poll.clone(), " needs a pause between requests, such as 1s"),
            Some(_) if !is_alone => {
                message!(
                    "under ",
                    poll.clone(),
                    ", {name} is an input by itself; to merge it with others, use UNION ALL in `docjoin run`"
                )
            }
            period => {
                *polls = period.is_some() && !input.is_table;
                continue;
            }
        };
        return Err(Error::invalid(poll, why));
    }
    Ok(locations)
}

impl<'j> Run<'j> {
    pub fn prepare(job: &'j Spec) -> Result<Self> {
        let mut plan = Plan::compile(job)?;
        let mut locations: Vec<_> = job.inputs.iter().map(locate).collect::<Result<_>>()?;
        replay::fit_brokers(&plan, job.state.is_some(), &mut locations)?;
        if job.cluster.is_some() && job.state.is_none() {
            checkpoint::align(job, &mut plan, None);
        }
        let division = Division::new(job, &mut plan, &locations)?;
        let run =
            Self { job, plan: Arc::new(plan), locations, division, store: Mutex::default(), needs_literal_plan: false };
        for (locations, table) in run.locations.iter().zip(&job.inputs).filter(|entry| entry.1.is_table) {
            locations
                .iter()
                .filter_map(Location::broker)
                .try_for_each(|address| address.check_table(table.options.follow))
                .map_err(|error| error.or_kind(ErrorKind::Input))?;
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
                bail!(Input: "{name} can be read only once, and a table needs it to itself for each join; save it to a file");
            }
        }
        Ok(())
    }

    /// Takes the `--state` folder, so that no other run of the job touches that or the outputs.
    pub fn lock_state(&mut self) -> Result<()> {
        if let Some(state) = self.job.state.as_ref().filter(|state| state.warehouse.is_none()) {
            let folder = Folder::lock(&state.folder, self.job.share())?;
            folder.last_manifest().iter().try_for_each(|manifest| self.check_plan(manifest))?;
            self.keep_in(Box::new(folder))?;
        }
        Ok(())
    }

    /// Has checkpoints kept there, instead of in a folder.
    pub fn keep_in(&mut self, store: Box<dyn Store>) -> Result<()> {
        self.align(store.last_job().as_deref())?;
        self.store = Mutex::new(Some(store));
        Ok(())
    }

    /// Refuses a checkpoint that cannot serve the job. A store that has to change to fit the job asks this first.
    pub fn check(&mut self, part: &Part) -> Result<()> {
        self.check_plan(&part.manifest)?;
        self.align(Some(&part.manifest.job))?;
        checkpoint::check(part, self.job, &self.plan)
    }

    fn check_plan(&mut self, stored: &checkpoint::Manifest) -> Result<()> {
        self.needs_literal_plan = self.job.literal.is_some() && stored.began_in_format_1();
        if self.needs_literal_plan {
            Err(Error::of(ErrorKind::State, "the state is that of another plan"))
        } else {
            Ok(())
        }
    }

    /// Has records go to the shards that the stored job sent them to. Format 1 has no description, and needs none.
    fn align(&mut self, stored: Option<&[u8]>) -> Result<()> {
        if let (Some(plan), Ok(stored)) = (Arc::get_mut(&mut self.plan), stored.map(Description::decode).transpose()) {
            checkpoint::align(self.job, plan, stored.as_ref());
            self.division = Division::new(self.job, plan, &self.locations)?;
        }
        Ok(())
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.locations.iter().flatten()
    }

    /// Those of one input.
    pub fn locations_of(&self, input: usize) -> &[Location] {
        &self.locations[input]
    }

    pub fn schema_files(&self) -> impl Iterator<Item = &std::path::PathBuf> {
        self.plan.sources.iter().flat_map(|source| &source.dissector.schema).flat_map(|schema| &schema.files)
    }

    /// A table is read whole before the first row, so it cannot make a job live.
    pub fn is_live(&self) -> bool {
        let streams = self.locations.iter().zip(&self.job.inputs).filter(|entry| !entry.1.is_table);
        streams.flat_map(|entry| entry.0).any(|location| location.size_bytes().is_none())
    }

    /// What is known of the types of the rows that a step writes.
    #[cfg(feature = "arrow")]
    pub fn row_types(&self, step: usize) -> crate::render::arrow::Types {
        crate::plan::row_types(self.job, step, &self.locations)
    }

    pub fn explain(&self) -> Result<String> {
        let inputs = self.job.inputs.iter().zip(&self.plan.sources).zip(&self.locations);
        let readings = inputs
            .map(|((input, source), locations)| describe_reading(input, source, locations))
            .collect::<Result<Vec<_>>>()?;
        Ok(crate::plan::explain(self.job, &self.plan, &readings, self.job.cluster.as_ref().map(|_| &self.division)))
    }

    /// Has records carry their places even where nothing compares them, so that a watcher sees them.
    pub fn watched_plan(&mut self) -> &Plan {
        if let Some(Plan { sources, nodes }) = Arc::get_mut(&mut self.plan) {
            for source in sources.iter_mut().filter(|source| !self.job.inputs[source.number].is_table) {
                // An area would change a join's index.
                let is_joined = nodes[source.port.node].conditions().is_some();
                source.dissector.shown = if is_joined { Shown::Points } else { Shown::Places };
            }
        }
        &self.plan
    }

    fn exchange<'r>(&'r self, context: Context<'r>) -> Result<Box<dyn Exchange + 'r>> {
        match &context.job.cluster {
            None => Ok(Box::new(Alone)),
            #[cfg(feature = "cluster")]
            Some(cluster) => Ok(Box::new(super::peers::Peers::join(context, cluster, &self.locations)?)),
            #[cfg(not(feature = "cluster"))]
            Some(_) => {
                bail!(MissingFeature: "this docjoin was built without ", Setting::Cluster, "; build it with the cargo feature `cluster`")
            }
        }
    }

    /// `outputs` stand for the job's, in order. Once `stop` is asked, writes the rows that are final and returns an error.
    pub fn execute(
        &self,
        outputs: Vec<&mut (dyn Output + '_)>,
        observer: &mut dyn Observer,
        stop: &Stop,
    ) -> Result<Stats> {
        let Self { job, plan, locations, division, .. } = self;
        let scratch = job.state.as_ref().map_or_else(Disk::usual_folder, |state| state.folder.clone());
        let disk = &Disk::new(scratch, job.tuning.budget_bytes());
        pool::on_pool(job.tuning.threads, |pool| {
            pool.broadcast(|_| disk.failure().install());
            let context = Context { job, plan, division, pool, stop, disk };
            let source = |input: usize| Source::new(&job.inputs[input], &plan.sources[input], locations[input].clone());
            let sources: Vec<Source> =
                (0..job.inputs.len()).filter(|&input| !job.inputs[input].is_table).map(source).collect();
            let graph = Graph::new(
                context,
                outputs.into_iter().map(|output| output as &mut dyn Output).collect(),
                &sources,
                source,
            );
            let (admission, report) = (Admission::new(&sources, job.share()), Report::new(job, observer)?);
            self.run(context, JobState::new(sources, admission, graph, report))
        })
    }

    fn run<'r>(&'r self, context: Context<'r>, mut state: JobState<'r, '_>) -> Result<Stats> {
        let Context { job, plan, .. } = context;
        diagnosis::warn_of_idle_spans(job, plan, &mut state.report);
        diagnosis::warn_of_growth(&state.sources, plan, &mut state.report);
        state.show_snapshot(context.disk, false);
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut exchange, mut checkpoints) =
            (self.exchange(context)?, Checkpoints::new(context, store.as_deref_mut()));
        let begun = checkpoints.begin(&mut state, &mut *exchange).inspect_err(|error| exchange.fail(error));
        if job.state.is_some() {
            // The outputs are still as the run before left them.
            begun.clone()?;
        }
        state.show_snapshot(context.disk, true);
        let driven = begun.and_then(|()| driver::drive(context, &mut state, &mut checkpoints, &mut *exchange));
        state.checkpointed = checkpoints.concluded;
        state.diagnose(context, true);
        state.show_snapshot(context.disk, false);
        let (stats, has_last_checkpoint) = (state.stats(), driven.is_ok());
        let rows =
            context.check_disk().and(driven).and_then(|boundary| Ok((boundary, state.gather_totals(&mut *exchange)?)));
        // Whatever is cut short by a stop fails in its own words.
        let is_cut_short = |error: &Error| {
            context.stop.is_overdue() || (context.stop.is_asked() && *error.kind() == ErrorKind::Cluster)
        };
        let rows = rows.map_err(|error| if is_cut_short(&error) { Error::interrupted() } else { error });
        let rows = rows.inspect_err(|error| exchange.fail(error));
        let rows = rows
            .and_then(|(boundary, rows)| if boundary == Boundary::End { Ok(rows) } else { Err(Error::interrupted()) });

        // Rows and rejects that are final are written however the run ends. Only a checkpoint can undo a file's closing.
        let may_close = self.is_live() && (job.state.is_none() || has_last_checkpoint);
        let written = state.graph.finish(rows.is_ok() || may_close, rows.is_ok());
        let written = written.and(state.graph.report_refusals(&mut state.report));
        let JobState { sources, graph, mut report, .. } = state;
        let inputs = job_state::all_inputs(&sources, &graph);
        match rows.as_ref().ok().filter(|_| job.share().rank == 0) {
            Some(&rows) if rows == 0 || sources.iter().all(|source| source.has_ended) => {
                diagnosis::explain_outcome(job, plan, &inputs, &job_state::joins(&graph), &mut report)
            }
            Some(_) => diagnosis::warn_of_paths(&inputs, &mut report),
            None => {}
        }
        let reported = report.finish(&stats);
        rows.and(written).and(reported).map(|()| stats)
    }
}
