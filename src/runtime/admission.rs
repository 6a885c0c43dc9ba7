//! Drops an epoch's duplicates, shard by shard.
//!
//! A record stays with the process that read it. Only a *question* goes to the shard of its key, which answers if the
//! record repeats another.

use super::budget::Spiller;
use super::exchange::{Exchange, Label, Packet};
use super::sequencer::TurnBatch;
use super::sharding::Sharding;
use crate::connect::Share;
use crate::document::record::{self, Record};
use crate::document::time::{FOREVER_US, Span};
use crate::document::word;
use crate::error::Result;
use crate::observe::Report;
use crate::operator::filter::{Candidate, Dedup, ENDED_US, Held, HeldRecords, Tolerances};
use crate::plan::{Placing, shard_of};
use crate::source::{Accepted, Source};
use crate::state::{Disk, Spill};
use rayon::prelude::*;

/// A question is a record's sequence, its time, its end, the watermark and its packed locator, in 8 little-endian
/// bytes each, then its identity. An answer is a duplicate's sequence, then its original's sequence and packed locator.
const QUESTION_BYTES: usize = 40;
const ANSWER_BYTES: usize = 24;

/// One source's dedup.
pub struct Deduplicator {
    pub tolerances: Tolerances,
    pub sharding: Sharding,
    /// This process's shards.
    pub shards: Vec<Dedup>,
    /// Present where the last duplicate is preferred.
    pub held: Option<HeldRecords>,
}

impl Deduplicator {
    fn new(source: &Source, share: Share) -> Option<Self> {
        let (tolerances, held) = (source.plan.rules.dedup?, source.plan.rules.prefer_last.then(HeldRecords::default));
        let mut new =
            Self { tolerances, sharding: Sharding::first_for_dedup(tolerances.keys, share), shards: Vec::new(), held };
        new.set_sharding(new.sharding);
        Some(new)
    }

    /// Forgets what its shards hold.
    pub fn set_sharding(&mut self, sharding: Sharding) {
        (self.sharding, self.shards) = (sharding, sharding.own().map(|_| Dedup::new(self.tolerances)).collect());
    }

    fn ask(&self, lane: usize, accepted: &mut Accepted) -> Vec<Packet> {
        let Accepted { batch, clock, watermarks_us, originals, .. } = accepted;
        if watermarks_us.is_empty() {
            let mut clock = clock.clone();
            watermarks_us.extend(
                batch.candidates.iter().map(|(candidate, _)| (clock.watermark_us, clock.reach(candidate.time_us)).0),
            );
        }
        let mut questions = vec![Vec::new(); self.sharding.count];
        for (number, (candidate, _)) in batch.candidates.iter().enumerate() {
            let Some(identity) = candidate.identity_at.map(|at| Record::at(&batch.records.bytes, at)) else { continue };
            let (sequence, locator) =
                (batch.first_sequence + number as u64, originals.get(number).map_or(0, |it| it.packed_locator));
            let words =
                [sequence as i64, candidate.time_us, candidate.span.end_us, watermarks_us[number], locator as i64];
            let as_spelt =
                (self.sharding.placing == Placing::BySpelling).then(|| self.tolerances.spelling_hash(identity));
            let bytes =
                &mut questions[shard_of(as_spelt.flatten().unwrap_or(identity.first_hash()), self.sharding.count)];
            if bytes.is_empty() {
                let share = (2 * batch.candidates.len()).div_ceil(self.sharding.count).min(batch.candidates.len());
                bytes.reserve((share * (QUESTION_BYTES + identity.bytes().len().min(256))).next_power_of_two());
            }
            bytes.extend_from_slice(words.map(i64::to_le_bytes).as_flattened());
            bytes.extend_from_slice(identity.bytes());
        }
        let asked = questions.into_iter().enumerate().filter(|entry| !entry.1.is_empty());
        asked
            .map(|(shard, bytes)| {
                Packet::new(self.sharding.rank_of(shard), batch.first_sequence, Label::Questions { lane, shard }, bytes)
            })
            .collect()
    }

    /// Has each shard answer its questions, and then forget what `watermark_us` has passed.
    fn answer(&mut self, lane: usize, packets: &[Packet], hosts: usize, watermark_us: i64) -> Vec<Packet> {
        let mut by_shard = vec![Vec::new(); self.shards.len()];
        for packet in packets {
            match packet.label {
                Label::Questions { lane: its, shard } if its == lane => {
                    by_shard[self.sharding.own_index(shard)].push(packet)
                }
                _ => {}
            }
        }
        let asked: Vec<_> = self.shards.iter_mut().zip(by_shard).filter(|entry| !entry.1.is_empty()).collect();
        let answers = asked.into_par_iter().flat_map_iter(|(shard, packets)| {
            let mut answers = vec![Vec::new(); hosts];
            packets.into_iter().for_each(|packet| answer_each(shard, &packet.bytes, &mut answers[packet.rank]));
            if watermark_us < ENDED_US {
                shard.expire(watermark_us);
            }
            let answered = answers.into_iter().enumerate().filter(|entry| !entry.1.is_empty());
            answered.map(|(rank, bytes)| Packet::new(rank, 0, Label::Duplicates { lane }, bytes))
        });
        let answers = answers.collect();
        if watermark_us == ENDED_US {
            self.set_sharding(self.sharding);
        }
        answers
    }

    /// Takes out the `duplicates`, which are in order, and any records that must be held.
    fn remove(
        &mut self,
        accepted: &mut Accepted,
        duplicates: &mut &[[u64; 3]],
        source: &mut Source,
        report: &mut Report,
    ) -> Result<()> {
        let Accepted { batch, watermarks_us, originals, ahead, .. } = accepted;
        let mut kept = 0;
        for (number, &watermark_us) in watermarks_us.iter().enumerate() {
            let (sequence, range) = (batch.first_sequence + number as u64, batch.passing[number].clone());
            let record = Record::whole(&batch.records.bytes[range.clone()]);
            let Candidate { time_us, identity_at, .. } = batch.candidates[number].0;
            if let Some((&[_, original, locator], rest)) =
                duplicates.split_first().filter(|first| first.0[0] == sequence)
            {
                *duplicates = rest;
                source.filter.counts.passed -= 1;
                source.filter.counts.duplicates += 1;
                self.held.iter_mut().for_each(|held| held.replace(original, record, time_us, watermark_us));
                if let Some((own, of)) =
                    originals.get(number).and_then(|own| Some((own, source.filter.locate(locator)?)))
                {
                    report.duplicate(&own.locator, &own.bytes, &of)?;
                }
            } else if let Some(held) = &mut self.held {
                let until_us = self.tolerances.window_us.map_or(FOREVER_US, |window_us| time_us + window_us);
                let new = Held {
                    record: record.bytes().into(),
                    until_us: identity_at.map_or(i64::MIN, |_| until_us),
                    floor_us: watermark_us,
                    newest_us: source.plan.rules.prefer_newest.then_some(time_us),
                    is_ahead: ahead.binary_search(&number).is_ok(),
                };
                held.hold(sequence, new);
            } else {
                (batch.passing[kept], kept) = (range, kept + 1);
            }
        }
        batch.passing.truncate(kept);
        Ok(())
    }
}

fn answer_each(shard: &mut Dedup, mut questions: &[u8], answers: &mut Vec<u8>) {
    while !questions.is_empty() {
        let [sequence, start_us, end_us, watermark_us, locator] = [0, 8, 16, 24, 32].map(|at| word(questions, at));
        let (identity, lifetime) =
            (Record::at(questions, QUESTION_BYTES), Span { start_us: start_us as i64, end_us: end_us as i64 });
        if let Some([original, locator]) = shard.admit(identity, lifetime, watermark_us as i64, [sequence, locator]) {
            answers.extend_from_slice([sequence, original, locator].map(u64::to_le_bytes).as_flattened());
        }
        questions = &questions[QUESTION_BYTES + identity.bytes().len()..];
    }
}

/// By lane, the dedup of each source that has one.
pub struct Admission(pub Vec<Option<Deduplicator>>);

impl Admission {
    pub fn new(sources: &[Source], share: Share) -> Self {
        Self(sources.iter().map(|source| Deduplicator::new(source, share)).collect())
    }

    pub fn admit(
        &mut self,
        batches: &mut [TurnBatch],
        sources: &mut [Source],
        exchange: &mut dyn Exchange,
        report: &mut Report,
    ) -> Result<()> {
        if self.0.iter().all(Option::is_none) {
            return Ok(());
        }
        let asking: Vec<_> =
            batches.iter_mut().filter_map(|batch| Some((self.0[batch.lane].as_ref()?, batch))).collect();
        let questions =
            asking.into_par_iter().flat_map_iter(|(dedup, batch)| dedup.ask(batch.lane, &mut batch.accepted));
        let (questions, mut answers) = (exchange.swap(questions.collect())?, Vec::new());
        for (lane, dedup) in self.each() {
            answers.extend(dedup.answer(
                lane,
                &questions,
                exchange.share().hosts,
                sources[lane].filter.clock.watermark_us,
            ));
        }
        let answers = exchange.swap(answers)?;
        for (lane, dedup) in self.each() {
            let own = answers.iter().filter(|packet| packet.label == Label::Duplicates { lane });
            let own = own.flat_map(|packet| packet.bytes.as_chunks::<ANSWER_BYTES>().0);
            let mut duplicates: Vec<[u64; 3]> = own.map(|answer| [0, 8, 16].map(|at| word(answer, at))).collect();
            duplicates.sort_unstable();
            let (mut own, rest) = (batches.iter_mut().filter(|batch| batch.lane == lane), &mut &duplicates[..]);
            own.try_for_each(|batch| dedup.remove(&mut batch.accepted, rest, &mut sources[lane], report))?;
        }
        Ok(())
    }

    fn each(&mut self) -> impl Iterator<Item = (usize, &mut Deduplicator)> {
        self.0.iter_mut().enumerate().filter_map(|(lane, dedup)| Some((lane, dedup.as_mut()?)))
    }

    /// Hands on the held records that nothing can stand in for any more. Returns the watermark of those yet to come.
    pub fn release(
        &mut self,
        lane: usize,
        watermark_us: i64,
        mut take: impl FnMut(&[Record]) -> Result<()>,
    ) -> Result<i64> {
        let Some(held) = self.0[lane].as_mut().and_then(|dedup| dedup.held.as_mut()) else { return Ok(watermark_us) };
        while let Some(bytes) = held.release(watermark_us) {
            take(&record::list(&bytes))?;
        }
        Ok(held.floor_us().unwrap_or(watermark_us))
    }
}

impl Spiller for Admission {
    fn state_bytes(&self) -> usize {
        let bytes = |dedup: &Deduplicator| {
            dedup.shards.iter().map(Dedup::memory_bytes).sum::<usize>()
                + dedup.held.as_ref().map_or(0, HeldRecords::memory_bytes)
        };
        self.0.iter().flatten().map(bytes).sum()
    }

    fn spill(&mut self, disk: &Disk, what: Spill) {
        for dedup in self.0.iter_mut().flatten() {
            dedup.shards.iter_mut().for_each(|shard| shard.spill(disk, what));
            dedup.held.iter_mut().for_each(|held| held.spill(disk));
        }
    }
}
