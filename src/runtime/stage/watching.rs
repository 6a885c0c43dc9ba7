//! What a stage does only while the run is watched.

use super::Stage;
use crate::document::record::Record;
use crate::observe::{CandidateCounter, PlaceSampler, RowSampler, Samples, StepCounts};

impl Stage<'_> {
    /// Its counts, and its samples since the last call. The first call starts the sampling.
    pub fn show(&mut self, is_live: bool) -> (StepCounts, Samples) {
        let (matches, output) = (self.matches(), &mut self.output);
        let places = output.sampler.get_or_insert_with(|| PlaceSampler::new(self.node).into()).take();
        let sampler =
            output.sink.as_mut().map(|sink| sink.sampler.get_or_insert_with(|| RowSampler::new(is_live).into()));
        let samples = Samples { rows: sampler.map(|sampler| sampler.take()).unwrap_or_default(), places };
        let counter = self.node.conditions().map(|it| self.candidates.get_or_insert_with(|| CandidateCounter::new(it)));
        let candidates = counter.map(|counter| counter.counts.clone()).unwrap_or_default();
        (StepCounts { rows: output.sink.as_ref().map_or(output.rows, |sink| sink.rows), matches, candidates }, samples)
    }

    /// Tries a few of the records that a shard has just taken against what it holds of the other side.
    pub(super) fn count_candidates(&mut self, side: usize, shard: usize, records: &[Record]) {
        let Some(counter) = &mut self.candidates else { return };
        if let Some(lookups) = self.enricher.as_mut().and_then(|enricher| enricher.lookups.as_mut()) {
            counter.try_some(side, records, true, |record, offer| lookups.peek_one(record, |other| _ = offer(other)));
        } else if let Some(join) = self.shards[self.sharding.own_index(shard)].join() {
            counter.try_some(side, records, false, |_, offer| join.held_records(1 - side).all(offer).then_some(()));
        }
    }
}
