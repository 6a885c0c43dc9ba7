//! Takes all that one process holds of a job back to a checkpoint. It only reads, so a refusal leaves no trace.

use super::admission::Deduplicator;
use super::budget::Spiller;
use super::context::Context;
use super::job_state::JobState;
use super::sharding::Sharding;
use super::stage::Stage;
use super::votes::Ballot;
use crate::checkpoint::{
    Convert, CountsSection, Name, OperatorMapping, OperatorSection, Origin, Shards, SourceMapping, SourceSection,
    Stamp, TableSection,
};
use crate::document::record::{self, COPIED, Record};
use crate::error::{Result, bail};
use crate::message::Setting;
use crate::operator::Shard;
use crate::operator::filter::{Dedup, Held};
use crate::operator::join::{LEFT, RIGHT};
use crate::operator::window::KeptCalls;
use crate::plan::Route;
use crate::source::Source;
use crate::state::snapshot::{converted, unchanged};
use crate::state::{Sorted, Spill};
use std::time::{Duration, UNIX_EPOCH};

pub struct Restore<'a> {
    pub context: Context<'a>,
    pub origin: &'a Origin,
    /// By input, what its files are like now.
    pub stamps: &'a [Vec<Stamp>],
}

fn apply(convert: &Option<Convert>, record: Record, out: &mut Vec<u8>) -> Result<()> {
    match convert {
        Some(convert) => convert(record, out),
        None => unchanged(LEFT, record, out),
    }
}

impl Restore<'_> {
    /// The tables must have been loaded.
    pub fn all(&self, state: &mut JobState) -> Result<()> {
        let mapping = &self.origin.mapping;
        if !self.origin.is_reopened {
            self.counts(state)?;
        }
        for lane in 0..state.sources.len() {
            let source = &mut state.sources[lane];
            let Some(mapping) = &mapping.sources[source.plan.number] else { continue };
            self.source(source, state.admission.0[lane].as_mut(), mapping)?;
            self.spill_if_tight(state);
        }
        for (node, mapping) in mapping.operators.iter().enumerate() {
            mapping.iter().try_for_each(|mapping| self.stage(&mut state.graph.stages[node], mapping))?;
            self.spill_if_tight(state);
        }
        self.context.check_disk()
    }

    fn spill_if_tight(&self, state: &mut impl Spiller) {
        if self.context.disk.is_tight(state.state_bytes()) {
            state.spill(self.context.disk, Spill::Everything);
        }
    }

    /// They replace what loading the tables has counted.
    fn counts(&self, state: &mut JobState) -> Result<()> {
        let sources = &self.origin.mapping.sources;
        let renumber = |stored| sources.iter().position(|source| source.as_ref().is_some_and(|it| it.from == stored));
        let mut sum = CountsSection::default();
        for (section, _) in self.origin.values::<CountsSection>(Name::Counts)?.into_iter().filter(|part| part.1) {
            section.inputs.into_iter().for_each(|(input, counts)| sum.inputs.entry(input).or_default().add(counts));
            sum.totals.add(section.totals, renumber);
        }
        let tables = state.graph.stages.iter_mut().flat_map(|stage| &mut stage.enricher).map(|it| &mut it.table);
        for input in state
            .sources
            .iter_mut()
            .map(|it| (it.plan.number, &mut it.filter.counts))
            .chain(tables.map(|it| (it.plan.number, &mut it.filter.counts)))
        {
            let stored = sources[input.0].as_ref().and_then(|source| sum.inputs.get(&source.from));
            stored.inspect(|stored| *input.1 = **stored);
        }
        state.report.totals = sum.totals;
        Ok(())
    }

    fn source(&self, source: &mut Source, dedup: Option<&mut Deduplicator>, mapping: &SourceMapping) -> Result<()> {
        let (origin, from, share) = (self.origin, mapping.from, self.context.job.share());
        let mut section: SourceSection = origin.section(Name::Source(from))?.value()?;
        if !source.loading.is_on {
            Stamp::check(&section.files, &self.stamps[source.plan.number], origin.has_own_part())?;
        }
        if section.progress.has_ended && source.locations.iter().any(|location| location.is_pipe()) {
            bail!(State: source.input.input.name(), " had ended at the checkpoint, so the job takes no more from it; remove the ", Setting::State, " folder to start again");
        }
        mapping.adapt(&mut section.progress, source.plan);
        source.restore(section.progress);
        source.checkpointed = Some(UNIX_EPOCH + Duration::from_micros(origin.parts[0].manifest.taken_us.max(0) as u64));
        let Some((dedup, Shards { count, placing })) = dedup.zip(section.dedup) else {
            return Ok(());
        };
        dedup.set_sharding(Sharding::new(count, placing, &Route::Keys(Vec::new()), share));
        for (own, number) in dedup.sharding.own().enumerate() {
            dedup.shards[own].restore(&mut origin.section(Name::Dedup(from, number))?)?;
            if self.context.disk.is_tight(dedup.shards.iter().map(Dedup::memory_bytes).sum()) {
                dedup.shards[own].spill(self.context.disk, Spill::Everything);
            }
        }
        // Rank 0 alone reads such an input.
        if let Some(held) = dedup.held.as_mut().filter(|_| share.rank == 0) {
            held.records = Sorted::restore(&mut origin.section(Name::Held(from))?, |_, held: Held| {
                let record = converted(LEFT, &held.record, &mut |_, record, out| apply(&mapping.held, record, out))?;
                Ok(record.map(|record| Held { record, ..held }))
            })?;
        }
        Ok(())
    }

    fn stage(&self, stage: &mut Stage, mapping: &OperatorMapping) -> Result<()> {
        let sections = self.origin.values::<OperatorSection>(Name::Operator(mapping.from))?;
        let all = || sections.iter().map(|part| &part.0);
        // A process with no shards has watermarks that are ahead. The least is safe, since it is soon told again.
        for side in [LEFT, RIGHT] {
            let least_us = all().map(|section| section.watermarks_us[side]).min().unwrap_or(i64::MIN);
            stage.watermarks_us[side] = stage.watermarks_us[side].max(least_us);
        }
        stage.output.watermark_us = all().map(|section| section.output_watermark_us).min().unwrap_or(i64::MIN);
        stage.output.next_sequence = all().map(|section| section.next_sequence).max().unwrap_or(0);
        stage.sample.resume();
        stage.sample.is_moot = all().any(|section| section.matches > 0);
        if stage.node.has_state() {
            self.shards(stage, &sections[0].0, mapping)?;
        }
        if let Some(Shard::Join(join)) = stage.shards.first_mut() {
            join.matches = sections.iter().filter(|part| part.1).map(|part| part.0.matches).sum();
        }
        // Such an operator has one shard, and only the process that runs it has anything more to restore.
        if stage.shards.is_empty() {
            return Ok(());
        }
        if let Some(once) = stage.output.once.as_mut() {
            once.restore(&mut self.origin.section(Name::Once(mapping.from))?)?;
        }
        self.table(stage)
    }

    fn shards(&self, stage: &mut Stage, stored: &OperatorSection, mapping: &OperatorMapping) -> Result<()> {
        let (Shards { count, placing }, route) = (stored.shards, stage.route);
        let route_now = OperatorSection::route_of(stage.node, route);
        if count > 1 && stored.route != route_now {
            bail!(State: "the state is in {count} shards by ", &stored.route, ", and this job needs it by {route_now}; run the job as it was, or start again in another folder");
        }
        // A lone process's join has one shard, which a cluster splits. No other state is ever divided anew.
        let splits = count == 1 && stage.sharding.count > 1 && stage.node.conditions().is_some();
        if !splits && (count > 1 || stage.sharding.count > 1) {
            stage.set_sharding(Sharding::new(count, placing, route, self.context.job.share()));
        }
        let check_keys = |keys: Record| apply(&mapping.check_keys, keys, &mut Vec::new());
        let check_keys = mapping.check_keys.as_ref().map(|_| &check_keys as &dyn Fn(Record) -> Result<()>);
        let (sharding, calls) =
            (stage.sharding, KeptCalls { kept: &mapping.calls, stored: mapping.stored_calls, check_keys });
        for (own, number) in sharding.own().enumerate() {
            let (mut homes, mut seen) = (Vec::new(), 0);
            let mut convert = |side: usize, record: Record, out: &mut Vec<u8>| {
                let at = out.len();
                apply(&mapping.records[side], record, out)?;
                if splits && out.len() > at {
                    sharding.homes(route, side, Record::at(out, at), &mut homes);
                    // Every shard sees the records in one order, so all agree on where one goes that may go anywhere.
                    homes.extend(homes.is_empty().then_some(seen % sharding.count as u64));
                    seen += 1;
                    match homes.contains(&(number as u64)) {
                        true if homes.len() > 1 => record::mark(out, at, COPIED),
                        true => {}
                        false => out.truncate(at),
                    }
                }
                Ok(())
            };
            let name = Name::Shard(mapping.from, if splits { 0 } else { number });
            stage.shards[own].restore(&mut self.origin.section(name)?, &mut convert, &calls)?;
            let ballots = self.origin.section(Name::Ballots(mapping.from, number)).ok();
            if let Some((mut input, conditions)) = ballots.zip(stage.node.conditions()) {
                let mut convert = |side: usize, record: Record, out: &mut _| apply(&mapping.records[side], record, out);
                stage.ballots[own] = Sorted::restore(&mut input, |_, it: Ballot| it.edited(conditions, &mut convert))?;
            }
            self.spill_if_tight(stage);
        }
        Ok(())
    }

    fn table(&self, stage: &mut Stage) -> Result<()> {
        let Some(enricher) = &mut stage.enricher else { return Ok(()) };
        let input = enricher.table.plan.number;
        let Some(mapping) = &self.origin.mapping.sources[input] else { return Ok(()) };
        let section: TableSection = self.origin.section(Name::Table(mapping.from))?.value()?;
        enricher.table.stitcher.hint.resolved |= mapping.resolved(section.resolved);
        let Some(files) = section.files else { return Ok(()) };
        Stamp::check(&files, &self.stamps[input], true)?;
        match (enricher.lookups.as_mut().and_then(|lookups| lookups.table.matched_bits()), section.matched) {
            (Some(bits), Some(stored)) => *bits = stored,
            (None, None) => {}
            _ => {
                bail!(State: "a right or full join's table must stay in memory or on disk as it was at the checkpoint; give the same ", Setting::Memory)
            }
        }
        Ok(())
    }
}
