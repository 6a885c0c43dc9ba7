//! Reads a Kafka topic, and commits only what has been acknowledged.

use super::super::blocks::BlockBuilder;
use super::super::outage::Outage;
use super::super::places::Places;
use super::super::subscription::{Subscription, resumed};
use super::super::{fresh_name, numbered_name};
use super::client::{ANSWER, Listener, is_passing};
use super::group::Group;
use super::partitions::{Arrival, Partitions};
use super::{Address, settings};
use crate::connect::block::Origin;
use crate::connect::position::encode_mark;
use crate::connect::{BlockSender, Cancellation, Confirmation, Horizon, ReadSettings, Share};
use crate::document::{Datum, Kind};
use crate::error::{Error, Result};
use crate::message::{Setting, message};
use rdkafka::Offset;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Message};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const WAIT: Duration = Duration::from_millis(20);
/// A partition that is silent for this long, while others are not, is named.
const STALL: Duration = Duration::from_secs(5);

const USUAL: [(&str, &str); 8] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("session.timeout.ms", "10000"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.queue.backoff.ms", "10"),
    ("topic.metadata.refresh.interval.ms", "30000"),
    // Only its log tells that a topic has a new id.
    ("debug", "topic"),
];

pub struct TopicReader {
    pub(super) address: Address,
    pub(super) consumer: Arc<BaseConsumer<Listener>>,
    pub(super) group: Option<Group>,
    pub(super) partitions: Partitions,
    pub(super) share: Share,
    pub(super) cancellation: Cancellation,
    /// Whether a checkpoint gave its places.
    pub(super) is_resumed: bool,
    /// Whether it has been given partitions yet, and whether other members of its group have some.
    pub(super) has_started: bool,
    pub(super) has_company: bool,
    /// When to look for new partitions, where no group does.
    pub(super) listing: Option<Instant>,
    /// How many the topic had at the start; zero until then.
    pub(super) partition_count: usize,
    /// Since when it has been waiting to be given partitions.
    pub(super) joining: Option<Instant>,
    /// When to ask again whether the broker answers, after a fault.
    pub(super) retry: Option<Instant>,
    /// For each partition that is being read again, how far the last run had got in time and in offsets.
    pub(super) replays: BTreeMap<i32, (Horizon, i64)>,
    pub(super) outage: Outage,
    /// What the run was last told that the watermark waits for.
    awaited: Vec<u32>,
    has_missed_commit: bool,
    has_ended: bool,
    warns_of_stall: bool,
}

fn fingerprint(message: &BorrowedMessage) -> u64 {
    let time_ms = message.timestamp().to_millis().unwrap_or_default();
    let parts = [message.key(), message.payload()].into_iter().flatten();
    parts.fold(time_ms as u64, |seed, bytes| xxh3_64_with_seed(bytes, seed))
}

impl TopicReader {
    pub fn new(address: &Address, how: &ReadSettings, sender: Arc<dyn BlockSender>) -> Result<Self> {
        let group = address.setting("group").map(|group| Group::new(numbered_name(group, how.twin), &address.topic));
        let mut config = settings::config(address, &USUAL);
        // librdkafka assigns partitions only under a group's name, though it need not join that.
        config.set("group.id", group.as_ref().map_or_else(fresh_name, |group| group.name.clone()));
        // It would jump over a gap in silence.
        config.set("auto.offset.reset", "error").set_log_level(RDKafkaLogLevel::Debug);
        let consumer = config.create_with_context(Listener::default());
        let mut places: Places = resumed(address, how)?.unwrap_or_default();
        let is_resumed = !places.is_empty();
        places.retain(|&partition, _| how.share.has(partition as usize));
        Ok(Self {
            address: address.clone(),
            consumer: Arc::new(consumer.map_err(|error| settings::describe(address, &error))?),
            group,
            partitions: Partitions::new(places, how.follows, how.idle),
            share: how.share,
            cancellation: how.cancellation.clone(),
            is_resumed,
            has_started: false,
            has_company: false,
            listing: None,
            partition_count: 0,
            joining: None,
            retry: None,
            replays: BTreeMap::new(),
            outage: Outage::new(&address.name, how.patience, move |message| sender.warn(message)),
            awaited: Vec::new(),
            has_missed_commit: false,
            has_ended: false,
            warns_of_stall: how.can_stall,
        })
    }

    pub(super) fn failure(&self, error: &KafkaError) -> Error {
        settings::describe(&self.address, error).into()
    }

    pub(super) fn seal(&mut self, builder: &mut BlockBuilder) {
        // Until the group has said otherwise, the watermark stays where it is.
        if self.joining.is_none() && self.partition_count > 0 {
            self.awaited = self.partitions.awaited();
        }
        builder.seal(encode_mark(&self.partitions.places), Some(self.awaited.clone()));
    }

    /// A message past the end is taken only if the broker's end has moved past it too. Some brokers report too early an
    /// end.
    fn check_end(&mut self, partition: i32, offset: i64) {
        if let Ok((_, end)) = self.consumer.fetch_watermarks(&self.address.topic, partition, ANSWER)
            && end <= offset
        {
            self.outage.warn(message!("partition {partition}: the broker gave a wrong end offset, so messages from offset {offset} on were not read; ", Setting::Follow, " reads them all"));
        }
    }

    fn take(&mut self, message: &BorrowedMessage, builder: &mut BlockBuilder) {
        let (partition, offset, fingerprint) = (message.partition(), message.offset(), fingerprint(message));
        let was_idle = self.partitions.is_idle(partition);
        match self.partitions.judge(partition, offset, fingerprint) {
            Arrival::New => {}
            Arrival::Unwanted => return,
            Arrival::PastEnd => return self.check_end(partition, offset),
            Arrival::Changed => {
                let start = self.start_anew(partition, offset + 1, builder);
                self.partitions.places.insert(partition, start);
                self.consumer.context().events().is_in_doubt = true;
                return;
            }
        }
        // What the last run never read is late if it would have been so then, since its rows have been written.
        let replay = self.replays.extract_if(partition..=partition, |_, replay| offset >= replay.1).next();
        builder.messages.watermark = replay.map(|(_, (horizon, _))| (partition as u32, horizon.watermark_us));
        let payload = builder.decode(message.payload());
        if was_idle || replay.is_some() || builder.needs_new_block(&payload) {
            self.seal(builder);
        }
        let key = message.key().map(|key| match str::from_utf8(key) {
            Ok(text) => Datum::text(text),
            // BSON's binary: its type, length and subtype, then the bytes.
            Err(_) => Datum::owned(Kind::Tagged, [&[5][..], &(key.len() as u32).to_le_bytes(), &[0], key].concat()),
        });
        let time = message.timestamp().to_millis().and_then(|time_ms| jiff::Timestamp::from_millisecond(time_ms).ok());
        let (key, timestamp_us) = (key.as_ref().map(Datum::value), time.map(jiff::Timestamp::as_microsecond));
        let origin = Origin { topic: &self.address.topic, key, timestamp_us };
        builder.add(payload, origin, Some(partition as u32), offset as u64);
        self.partitions.pass(partition, offset, fingerprint);
    }

    fn heed(&mut self, error: &KafkaError) -> Result<()> {
        match error {
            KafkaError::PartitionEOF(partition) => self.partitions.catch_up(*partition),
            // librdkafka looks for a group's coordinator even if it is to join none.
            KafkaError::MessageConsumption(Code::GroupAuthorizationFailed) if self.group.is_none() => {}
            // An offset may be gone. Starting again from the same ones finds out what has happened.
            KafkaError::MessageConsumption(code) if *code == Code::AutoOffsetReset || is_passing(*code) => {
                self.partitions.note_unreachable();
                self.consumer.context().events().is_in_doubt = true;
            }
            _ => return Err(self.failure(error)),
        }
        Ok(())
    }

    fn commit(&mut self) -> Option<KafkaError> {
        self.group.as_mut()?.commit(&self.consumer, self.partitions.held()).err()
    }

    /// One that fails while the group or the broker changes is made again after that.
    pub(super) fn commit_or_warn(&mut self) {
        if let Some(error) = self.commit().filter(|error| !error.rdkafka_error_code().is_some_and(is_passing))
            && !std::mem::replace(&mut self.has_missed_commit, true)
        {
            self.outage.warn(format!("the group's offsets were not committed: {error}"));
        }
    }

    /// A group that is changing takes no commit, so the last one waits for it a little.
    fn commit_last(&mut self) {
        let started = Instant::now();
        self.has_ended = true;
        while let Some(error) = self.commit() {
            if started.elapsed() >= 3 * ANSWER || self.cancellation.check().is_err() {
                return self.outage.warn(format!("the group's offsets were not committed: {error}"));
            }
            (0..5).for_each(|_| {
                self.keep_alive();
                std::thread::sleep(WAIT);
            });
        }
    }
}

impl Subscription for TopicReader {
    fn gather(&mut self, builder: &mut BlockBuilder) -> Result<bool> {
        if self.partition_count == 0 && self.awaited.is_empty() {
            // Reports the partitions as busy, so that `--idle` cannot pass over a backlog while the group forms.
            self.awaited = vec![self.share.mute_partition()];
            self.seal(builder);
            return Ok(true);
        } else if self.partition_count == 0 {
            self.subscribe()?;
        }
        let (consumer, mut wait, mut has_drained) = (self.consumer.clone(), WAIT, false);
        let is_in_doubt = || consumer.context().events().is_in_doubt;
        while !has_drained && !builder.has_enough() {
            match consumer.poll(std::mem::take(&mut wait)) {
                // It is fetched again once the partitions have been checked.
                Some(Ok(_)) if is_in_doubt() => has_drained = true,
                Some(Ok(message)) => self.take(&message, builder),
                Some(Err(KafkaError::PartitionEOF(_))) if is_in_doubt() => {}
                // An outage leaves many errors, and one check of the partitions must do for them all.
                Some(Err(error)) => self.heed(&error)?,
                None => has_drained = !std::mem::take(&mut consumer.context().events().has_logged),
            }
            has_drained |= self.joining.is_none() && !self.partitions.have_more();
        }
        self.handle_events(builder)?;
        if has_drained && self.retry.is_none() {
            self.partitions.note_silence();
        }
        if self.warns_of_stall
            && !builder.is_empty()
            && let Some(partition) = self.partitions.silent_for(STALL)
        {
            self.warns_of_stall = false;
            self.outage.warn(message!(
                "partition {partition} is silent, so the watermark has stalled and rows may be waiting; ",
                Setting::Idle.with("DURATION"),
                " lets it advance"
            ));
        }
        let is_member = self.joining.is_none();
        if !builder.is_empty() || (is_member && self.awaited != self.partitions.awaited()) {
            self.seal(builder);
        }
        self.has_ended = is_member && !self.partitions.have_more();
        Ok(!self.has_ended)
    }

    fn has_caught_up(&self) -> Option<bool> {
        Some(self.partition_count > 0 && self.joining.is_none() && self.partitions.have_caught_up())
    }

    /// While the run is behind, librdkafka's own threads keep the membership alive. After the end, the group's
    /// changes are still answered, so that the last commit counts.
    fn keep_alive(&mut self) {
        if !self.has_ended {
            return;
        }
        let _ = self.consumer.poll(Duration::ZERO);
        let offered = self.consumer.context().events().offered.take();
        if let Some(offered) = offered {
            let ends = self.list(offered.iter().map(|&partition| (partition, Offset::End)));
            let _ = ends.and_then(|ends| self.consumer.assign(&ends).and_then(|()| self.consumer.pause(&ends)));
            if !self.takes_all() {
                self.partitions.keep_only(&offered);
            }
        }
    }

    fn confirm(&mut self, mut confirmation: Confirmation) {
        // It would say nothing of the rows that other members have yet to write.
        confirmation.horizon.take_if(|_| self.has_company);
        self.group.iter_mut().for_each(|group| group.confirm(&confirmation, self.partition_count));
        if confirmation.is_last {
            self.commit_last();
        } else if self.joining.is_none() && self.retry.is_none() {
            self.commit_or_warn();
        }
    }
}

impl Drop for TopicReader {
    /// Leaving the group waits for every offer to be answered.
    fn drop(&mut self) {
        let mut events = self.consumer.context().events();
        events.is_closing = true;
        if events.offered.take().is_some() {
            let _ = self.consumer.unassign();
        }
    }
}
