//! All that goes on around a run: locks, the warehouse, the dashboard, and opening and finishing the outputs.

use super::aligned::Aligned;
use super::cluster::{self, FileLock};
use super::handle::Reporter;
use super::resumable;
use super::serve::Served;
use super::spec::Spec;
use super::warehouse::{WarehouseOptions, with_warehouse_advice};
use super::{overlaps, targets};
use crate::connect::identity::STDOUT;
use crate::connect::{Output, OutputFile};
use crate::error::{Error, ErrorKind, Result};
use crate::observe::{Observer, Stats};
use crate::runtime::Run;
use crate::spec::OutputOptions;
use crate::warehouse::{Warehouse, catalog};
use std::io::{IsTerminal, Write};
use std::path::Path;

pub(super) struct Execution {
    pub spec: Spec,
    pub reporter: Reporter,
    /// Where the rows that have no target go, if that may be a file.
    pub caller_file: Option<&'static Path>,
}

impl Execution {
    pub fn explain(&self) -> Result<String> {
        let Spec { dataflow, warehouse, .. } = &cluster::own_part(self.spec.clone());
        let plan = Run::prepare(dataflow).and_then(|run| run.explain());
        let tables = catalog::explain(warehouse.as_ref().map_or(&[], |warehouse| &warehouse.tables));
        plan.map(|plan| plan + &tables).map_err(|error| error.worded(dataflow.wording))
    }

    /// Has the rows that have no target go to the caller packed, and gives the step that writes them.
    #[cfg(feature = "arrow")]
    pub fn pack_rows(&mut self) -> Option<usize> {
        let mut outputs = self.spec.dataflow.steps.iter_mut().map(|step| step.output.as_mut()).enumerate();
        let (step, output) =
            outputs.find_map(|(step, output)| Some((step, output.filter(|it| it.target.is_none())?)))?;
        let (select, format) = (std::mem::take(&mut output.select), crate::format::Format::Arrow);
        // Each row then stands by itself, as for a broker, and not in the batches of a file.
        *output = OutputOptions { select, format, is_broker: true, ..OutputOptions::default() };
        Some(step)
    }

    /// `caller` takes the rows that have no target.
    pub fn run(self, caller: Box<dyn Output>) -> Result<Stats> {
        let (spec, mut reporter) = (cluster::own_part(self.spec), self.reporter);
        let outcome = run_with_stores(&spec, (caller, self.caller_file), &mut reporter);
        // A sender must not wait for a job that ended before it came to read.
        spec.dataflow.inputs.iter().for_each(|input| input.input.close_channels());
        reporter.handle.status().is_finished = true;
        outcome.map_err(|error| error.worded(spec.dataflow.wording))
    }
}

fn run_with_stores(
    spec: &Spec,
    (caller, caller_file): (Box<dyn Output>, Option<&Path>),
    reporter: &mut Reporter,
) -> Result<Stats> {
    let mut run = Run::prepare(&spec.dataflow)?;
    resumable::check(&spec.dataflow)?;
    let files = overlaps::check(spec, &run, caller_file)?;
    let open = |options: &WarehouseOptions, run: &mut Run| options.open(&spec.dataflow, run, &reporter.handle.stop);
    let opened = run.lock_state().and_then(|()| spec.warehouse.as_ref().map(|it| open(it, &mut run)).transpose());
    if let Some(literal) = spec.dataflow.literal.as_deref().filter(|_| run.needs_literal_plan) {
        let steps = (literal.inputs.clone(), literal.steps.clone());
        let mut spec = spec.clone();
        ((spec.dataflow.inputs, spec.dataflow.steps), spec.dataflow.literal) = (steps, None);
        return run_with_stores(&spec, (caller, caller_file), reporter);
    }
    let mut warehouse = opened?;
    let shared_files = files.iter().filter(|_| spec.dataflow.cluster.is_some());
    let _locks = shared_files.map(|file| FileLock::new(file)).collect::<Result<Vec<_>>>()?;
    if let Some(warehouse) = &warehouse {
        warehouse.notes.iter().for_each(|note| reporter.note(note));
        run.keep_in(Box::new(warehouse.staging.clone()))?;
    }
    let served = Served::start(spec, &mut run, warehouse.as_ref(), reporter)?;

    let is_terminal = caller_file == Some(STDOUT.as_ref()) && std::io::stdout().is_terminal();
    let outcome = run_into_targets(spec, &run, (caller, is_terminal), warehouse.as_ref(), &served, reporter);
    let outcome = match &mut warehouse {
        // However the run ended, the tables take in all that it committed.
        Some(warehouse) => warehouse.finish().and(outcome.map_err(with_warehouse_advice)),
        None => outcome,
    };
    served.finish(outcome.map_err(|error| error.worded(spec.dataflow.wording)), &reporter.handle)
}

fn run_into_targets(
    Spec { dataflow, stats, .. }: &Spec,
    run: &Run,
    (caller, is_terminal): (Box<dyn Output>, bool),
    warehouse: Option<&Warehouse>,
    served: &Served,
    reporter: &mut Reporter,
) -> Result<Stats> {
    let mut caller = Some(caller);
    let mut open_plain = |output: &OutputOptions| match (warehouse.zip(output.stored), &output.target) {
        (Some((warehouse, table)), _) => Ok(warehouse.staging.output(table)),
        (None, Some(target)) => targets::open(target, output, dataflow, run, reporter),
        (None, None) => caller.take().ok_or(Error::new("two streams have no target")),
    };
    let open = |(step, output): (usize, &OutputOptions)| {
        if let Some(container) = output.container() {
            return targets::open_batched((step, output), container, dataflow, run, reporter, || open_plain(output));
        }
        let is_terminal = is_terminal && output.target.is_none();
        let align = |plain| Box::new(Aligned::new(plain, run.is_live(), is_terminal)) as Box<dyn Output>;
        open_plain(output).map(|plain| if output.is_aligned { align(plain) } else { plain })
    };
    let as_output = |error: Error| error.or_kind(ErrorKind::Output);
    let outputs = dataflow.steps.iter().enumerate().filter_map(|(number, step)| Some((number, step.output.as_ref()?)));
    let mut outputs = outputs.map(open).collect::<Result<Vec<_>>>().map_err(as_output)?;
    let stats_file = stats.as_ref().map(|file| OutputFile::create(file, targets::whole(dataflow)));
    let stats_file = stats_file.transpose().map_err(as_output)?;

    let stop = reporter.handle.stop.clone();
    let outcome = served.watch(reporter, |observer| {
        run.execute(outputs.iter_mut().map(|output| &mut **output).collect(), observer, &stop)
    });

    // A live job ends only by being stopped or losing its reader, so its counts are kept then too.
    let has_counts = reporter.has_counted && !outcome.as_ref().is_err_and(Error::is_fault);
    if let Some(file) = stats_file.filter(|_| has_counts) {
        write_stats(&reporter.handle.stats(), file).map_err(as_output)?;
    }
    let stats = outcome?;
    outputs.into_iter().try_for_each(Output::finish).map_err(as_output)?;
    Ok(stats)
}

fn write_stats(stats: &Stats, mut file: OutputFile) -> Result<()> {
    file.write_all(format!("{:#}\n", stats.to_json()).as_bytes()).map_err(Error::new)?;
    file.finish()
}
