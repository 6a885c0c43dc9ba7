//! Writes all that one process holds of a job into its part of a checkpoint.

use super::job_state::{JobState, all_inputs};
use super::sharding::Sharding;
use super::stage::Stage;
use crate::checkpoint::{
    CountsSection, Name, OpenFiles, OperatorSection, PartWriter, Shards, SinkSection, SourceSection, Stamp,
    TableSection,
};
use crate::error::Result;
use crate::operator::join::RIGHT;

pub fn open_files<'s>(state: &'s mut JobState) -> OpenFiles<'s> {
    state.graph.sinks().map(|sink| sink.output.file()).chain(state.report.files().map(Some)).collect()
}

fn shards(Sharding { count, placing, .. }: Sharding) -> Shards {
    Shards { count, placing }
}

/// `stamps` are by input.
pub fn write(state: &mut JobState, stamps: &[Vec<Stamp>], part: &mut PartWriter) -> Result<()> {
    for (source, dedup) in state.sources.iter().zip(&state.admission.0) {
        let (input, sharding) = (source.plan.number, dedup.as_ref().map(|dedup| shards(dedup.sharding)));
        let section = SourceSection { files: stamps[input].clone(), progress: source.progress(), dedup: sharding };
        part.value(Name::Source(input), &section)?;
        let Some(dedup) = dedup else { continue };
        for (number, shard) in dedup.sharding.own().zip(&dedup.shards) {
            part.section(Name::Dedup(input, number), |out| shard.snapshot(out))?;
        }
        dedup.held.iter().try_for_each(|held| part.section(Name::Held(input), |out| held.records.snapshot(out)))?;
    }
    state.graph.stages.iter_mut().try_for_each(|stage| write_stage(stage, stamps, part))?;
    let inputs = all_inputs(&state.sources, &state.graph).into_iter();
    let inputs = inputs.map(|input| (input.plan.number, input.filter.counts)).collect();
    part.value(Name::Counts, &CountsSection { inputs, totals: state.report.totals.clone() })
}

fn write_stage(stage: &mut Stage, stamps: &[Vec<Stamp>], part: &mut PartWriter) -> Result<()> {
    let (node, output) = (stage.number, &stage.output);
    let section = OperatorSection {
        shards: shards(stage.sharding),
        route: OperatorSection::route_of(stage.node, stage.route),
        watermarks_us: stage.watermarks_us,
        output_watermark_us: output.watermark_us,
        next_sequence: output.next_sequence,
        matches: stage.matches().unwrap_or(0),
    };
    part.value(Name::Operator(node), &section)?;
    let stored = stage.sharding.own().zip(&stage.shards).zip(&stage.ballots).filter(|_| stage.node.has_state());
    for ((number, shard), ballots) in stored {
        part.section(Name::Shard(node, number), |out| shard.snapshot(out))?;
        if ballots.len() > 0 {
            part.section(Name::Ballots(node, number), |out| ballots.snapshot(out))?;
        }
    }
    output.once.iter().try_for_each(|once| part.section(Name::Once(node), |out| once.snapshot(out)))?;
    if let Some(sink) = &mut stage.output.sink {
        if let Some(spool) = sink.spool.as_mut().filter(|spool| !spool.is_empty()) {
            part.section(Name::Spool(node), |out| spool.snapshot(out))?;
        }
        let csv = sink.table.as_ref().map(|table| table.layout.clone());
        let parts = sink.output.parts().map(|folder| folder.list.clone());
        part.value(Name::Sink(node), &SinkSection { rows: sink.rows, csv, mark: sink.output.mark(), parts })?;
    }
    let Some(enricher) = &mut stage.enricher else { return Ok(()) };
    let input = enricher.table.plan.number;
    let must_stay = stage.node.conditions().is_some_and(|conditions| conditions.join_type.writes_unmatched(RIGHT));
    let section = TableSection {
        files: must_stay.then(|| stamps[input].clone()),
        matched: enricher.lookups.as_mut().and_then(|lookups| lookups.table.matched_bits().cloned()),
        resolved: enricher.table.stitcher.hint.resolved,
    };
    part.value(Name::Table(input), &section)
}
