//! A consumer group's offsets, and the note that each is committed with.

use super::super::places::{Place, Places};
use super::client::{ANSWER, Listener};
use crate::connect::position::decode_mark;
use crate::connect::{Confirmation, Horizon};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// An offset's metadata, as JSON. Another program's offsets have none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    fingerprint: Option<u64>,
    /// How many partitions the topic had when the group began.
    pub partitions: usize,
    /// Present if documents still waited. The run had then read up to the offset that comes with it.
    pub replay: Option<(Horizon, i64)>,
}

pub type Committed = BTreeMap<i32, (Place, Note)>;

pub struct Group {
    pub name: String,
    topic: String,
    /// What the group had when this run began.
    pub found: Committed,
    /// What it may be told, and what it has been.
    safe: Committed,
    told: Committed,
}

impl Group {
    pub fn new(name: String, topic: &str) -> Self {
        let (found, safe, told) = Default::default();
        Self { name, topic: topic.into(), found, safe, told }
    }

    pub fn fetch(&self, consumer: &BaseConsumer<Listener>, partition_count: usize) -> KafkaResult<Committed> {
        let (mut list, mut committed) = (TopicPartitionList::new(), Committed::new());
        list.add_partition_range(&self.topic, 0, partition_count as i32 - 1);
        for element in consumer.committed_offsets(list, ANSWER)?.elements() {
            element.error()?;
            let Offset::Offset(next) = element.offset() else { continue };
            let note: Note = serde_json::from_str(element.metadata()).unwrap_or_default();
            committed.insert(element.partition(), (Place { next, fingerprint: note.fingerprint }, note));
        }
        Ok(committed)
    }

    /// The time before which documents may have been left to the last run. A cluster commits in parts, and each part's
    /// horizon held for the whole job.
    pub fn found_horizon_us(&self) -> Option<i64> {
        self.found.values().filter_map(|(_, note)| Some(note.replay?.0.time_us)).max()
    }

    /// `partition_count` is the topic's at the start of this run.
    pub fn confirm(&mut self, confirmation: &Confirmation, partition_count: usize) {
        let Some(done) = confirmation.done.as_deref().and_then(decode_mark::<Places>) else { return };
        let read: Places = decode_mark(&confirmation.read).unwrap_or_default();
        let counts = self.found.values().map(|(_, note)| note.partitions);
        let (partitions, found_us) = (counts.min().unwrap_or(partition_count), self.found_horizon_us());
        let with_note = |(partition, place): (i32, Place)| {
            let (earlier, read) = (self.found.get(&partition).and_then(|it| it.1.replay), read.get(&partition));
            let replay = confirmation.horizon.zip(read).map(|(horizon, read)| {
                let time_us = horizon.time_us.max(found_us.unwrap_or(i64::MIN));
                // Until the replay has caught up, the run before this one is still the further.
                let (Horizon { watermark_us, .. }, read) = earlier
                    .filter(|earlier| earlier.1 >= read.next && earlier.0.watermark_us > horizon.watermark_us)
                    .unwrap_or((horizon, read.next));
                (Horizon { time_us, watermark_us }, read)
            });
            (partition, (place, Note { fingerprint: place.fingerprint, partitions, replay }))
        };
        self.safe = done.into_iter().map(with_note).collect();
    }

    /// Only `held` partitions are committed, since another member may be further on in the others. It waits, because
    /// librdkafka does not tell this client how a commit in the background went.
    pub fn commit(&mut self, consumer: &BaseConsumer<Listener>, held: impl Iterator<Item = i32>) -> KafkaResult<()> {
        let own: Committed = held.filter_map(|partition| Some((partition, *self.safe.get(&partition)?))).collect();
        if own.is_empty() || own == self.told {
            return Ok(());
        }
        let mut list = TopicPartitionList::new();
        for (&partition, (place, note)) in &own {
            let mut element = list.add_partition(&self.topic, partition);
            element.set_offset(Offset::Offset(place.next))?;
            element.set_metadata(serde_json::to_string(note).unwrap_or_default());
        }
        consumer.commit(&list, CommitMode::Sync).map(|()| self.told = own)
    }
}
