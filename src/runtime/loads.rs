//! Lets a warehouse job over files go on with the files that come after it has finished.
//!
//! The files that one run finds new are a *load*. At their end the sources pause, with their watermarks where they are,
//! and a checkpoint is taken. Only then do they end. The last checkpoint keeps the paused one, and the next load goes on
//! from that, as if its files had followed at once. The warehouse takes back the rows that the end made.

use super::context::Context;
use super::job_state::JobState;
use crate::checkpoint::{Ledger, Load, Name, Origin, PartWriter, Sections, SourceSection, Stamp};
use crate::connect::Cancellation;
use crate::error::{Result, bail};
use crate::message::Setting;
use crate::operator::Operator;
use crate::operator::filter::Clock;
use crate::plan::Plan;
use crate::source::Source;

#[derive(Default)]
pub struct Loads {
    /// By lane, each with its input's number. A job of another kind has none.
    loads: Vec<(usize, Load)>,
    /// The load before this one had finished.
    is_new: bool,
    /// By lane, whether no state depends on its watermark, so that a new load may start at any time.
    is_timeless: Vec<bool>,
    /// The next checkpoint is that of the pause.
    pub is_pausing: bool,
    paused: Sections,
}

/// Whether a node, or one after it, has forgotten or written anything because of a watermark.
fn heeds_watermark(plan: &Plan, node: usize) -> bool {
    let mut is_reached = vec![false; plan.nodes.len()];
    is_reached[node] = true;
    plan.nodes.iter().enumerate().any(|(number, node)| {
        if !is_reached[number] {
            return false;
        }
        node.consumers.iter().for_each(|consumer| is_reached[consumer.port.node] = true);
        node.waits_for_watermark()
            || node.once.is_some()
            || matches!(node.operator, Operator::Order(_))
            || node.conditions().is_some_and(|conditions| conditions.uses_time() || node.has_state())
    })
}

/// `None` if the checkpoint has no ledger, and does not show that the source's files have been read either.
fn plan_load(source: &Source, origin: Option<&Origin>, cancellation: &Cancellation) -> Result<Option<Load>> {
    let next = |ledger: Ledger, progress, locations| {
        ledger.next_load(progress, (source.input, source.plan), locations, cancellation)
    };
    let stored = origin.and_then(|origin| Some((origin, origin.mapping.sources[source.plan.number].as_ref()?.from)));
    let Some((origin, from)) = stored else { return next(Ledger::default(), None, &source.locations).map(Some) };
    let SourceSection { files, progress, .. } = origin.section(Name::Source(from))?.value()?;
    if let Ok(mut ledger) = origin.section(Name::Ledger(from)) {
        return next(ledger.value()?, Some(&progress), &source.locations).map(Some);
    }
    let known = std::collections::BTreeSet::from_iter(files.iter().map(|stamp| (stamp.length, stamp.modified)));
    let mut read = source.locations.clone();
    read.retain(|location| Some(Stamp::of(location)).is_some_and(|now| known.contains(&(now.length, now.modified))));
    if !progress.has_ended || read.len() != files.len() {
        return Ok(None);
    }
    next(next(Ledger::default(), None, &read)?.ledger, None, &source.locations).map(Some)
}

/// Any other job would read the files of an unfinished load in another order, or from their start.
fn refuse_unfinished(origin: &Origin) -> Result<()> {
    for source in origin.mapping.sources.iter().flatten().filter(|_| !origin.parts[0].manifest.has_finished_load()) {
        if let Ok(mut ledger) = origin.section(Name::Ledger(source.from))
            && !ledger.value::<Ledger>()?.is_plain()
        {
            bail!(Warehouse: "a load of files into the ", Setting::Warehouse, " is unfinished, and the job now has an input of another kind; run it once as it was");
        }
    }
    Ok(())
}

impl Loads {
    /// Finds what is new in the sources' files, and with any, takes a finished `origin` back to its pause.
    pub fn begin(&mut self, context: Context, origin: Option<&mut Origin>, state: &mut JobState) -> Result<()> {
        if context.job.state.as_ref().is_none_or(|state| state.warehouse.is_none()) {
            return Ok(());
        } else if !state.sources.iter().all(|source| Ledger::suits(&source.locations)) {
            return origin.as_deref().map_or(Ok(()), refuse_unfinished);
        }
        let stop = context.stop.clone();
        let cancellation = Cancellation::new(move || stop.check());
        let loads = state.sources.iter().map(|source| plan_load(source, origin.as_deref(), &cancellation));
        let Some(loads) = loads.collect::<Result<Option<Vec<Load>>>>()? else { return Ok(()) };
        let has_news = loads.iter().any(Load::has_news);
        for (source, mut load) in state.sources.iter_mut().zip(loads) {
            load.notes.drain(..).for_each(|note| state.report.note(note));
            load.warnings.drain(..).for_each(|warning| state.report.warn(warning));
            source.locations.clone_from(&load.locations);
            source.loading.begin(load.queue());
            self.is_timeless
                .push(source.plan.rules.dedup.is_none() && !heeds_watermark(context.plan, source.plan.port.node));
            self.loads.push((source.plan.number, load));
        }
        match origin {
            None => _ = self.resumed(state),
            // What is kept of the pause has the numbers of the plan that wrote it.
            Some(origin) if has_news || origin.mapping.is_replanned => {
                self.is_new = origin.reopen()?;
                let has_state = context.plan.nodes.iter().any(|node| node.has_state());
                if self.is_new && has_state && origin.mapping.operators.iter().all(Option::is_none) {
                    state.report.note("the last run kept nothing of its windows and joins, so these start empty");
                }
            }
            Some(origin) => self.paused = origin.parts[0].manifest.paused(),
        }
        Ok(())
    }

    /// Sets the restored sources to their first new file. Returns whether that begins a load after a finished one.
    pub fn resumed(&self, state: &mut JobState) -> bool {
        for ((source, (_, load)), &is_timeless) in state.sources.iter_mut().zip(&self.loads).zip(&self.is_timeless) {
            source.stitcher.position = load.start();
            if !self.is_new {
                continue;
            }
            source.stitcher.read_bytes = 0;
            source.size_bytes = load.queue().map(|file| file.0.size_bytes()).sum();
            // An empty envelope is taken for one document when no other file follows it.
            source.stitcher.hint.readings.iter_mut().for_each(|it| _ = it.take_if(|reading| reading.records.is_top()));
            source.stitcher.hint.anchor = None;
            if is_timeless {
                let Clock { next_sequence, lateness_us, step_us, .. } = source.filter.clock;
                source.filter.clock = Clock { next_sequence, step_us, ..Clock::new(lateness_us) };
                source.filter.times = Default::default();
            }
        }
        state.graph.sinks().filter(|_| self.is_new).for_each(|sink| sink.rows = 0);
        self.is_new
    }

    /// Adds its own sections to a checkpoint that has all the others.
    pub fn snapshot(&mut self, part: &mut PartWriter) -> Result<()> {
        if std::mem::take(&mut self.is_pausing) {
            self.paused = part.manifest.sections.clone();
        } else {
            part.manifest.keep_paused(&self.paused);
        }
        self.loads.iter().try_for_each(|(input, load)| part.value(Name::Ledger(*input), &load.ledger))
    }
}
