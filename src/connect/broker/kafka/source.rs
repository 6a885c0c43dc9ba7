//! Reads a Kafka topic as a member of a consumer group. It chooses where each partition starts, and commits only what
//! has been acknowledged.
//!
//! A process of a cluster joins no group: it takes its partitions by their numbers, and only commits to the group.

use super::super::blocks::BlockBuilder;
use super::super::outage::Outage;
use super::super::subscription::{Subscription, resumed};
use super::super::{fresh_name, numbered_name};
use super::client::{ANSWER, Listener, reach};
use super::partitions::Partitions;
use super::{Address, settings};
use crate::connect::block::Origin;
use crate::connect::position::Offsets;
use crate::connect::position::{decode_mark, encode_mark};
use crate::connect::{BlockSender, ReadSettings, Share};
use crate::document::{Datum, Kind};
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::{Offset, TopicPartitionList};
use std::sync::Arc;
use std::time::{Duration, Instant};

const WAIT: Duration = Duration::from_millis(20);
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// A group waits for a member that crashed, but not usually for this long.
const JOINING: Duration = Duration::from_secs(60);
/// A partition that is silent for this long, while others are not, is named.
const STALL: Duration = Duration::from_secs(5);
/// How often a process of a cluster looks for new partitions.
const LIST_INTERVAL: Duration = Duration::from_secs(30);

const USUAL: [(&str, &str); 7] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("session.timeout.ms", "10000"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.queue.backoff.ms", "10"),
    ("topic.metadata.refresh.interval.ms", "30000"),
];

/// The group's offset in a partition, and where that begins and ends.
type PartitionOffsets = (Option<i64>, (i64, i64));

pub struct TopicReader {
    address: Address,
    consumer: Arc<BaseConsumer<Listener>>,
    /// `None` where the URL names none. Such a group is made up, and nothing is committed to it.
    group: Option<String>,
    partitions: Partitions,
    share: Share,
    /// When to look for new partitions, where no group does.
    listing: Option<Instant>,
    /// How many the topic had at the start; zero until then.
    partition_count: usize,
    /// What the run was last told that the watermark waits for.
    awaited: Vec<u32>,
    /// Since when this member has been waiting for the group to give it partitions.
    joining: Option<Instant>,
    /// When to ask again whether the broker answers, after a fault.
    probe: Option<Instant>,
    /// The offsets of the last acknowledgement.
    safe: Offsets,
    has_missed_commit: bool,
    has_ended: bool,
    warns_of_stall: bool,
    outage: Outage,
}

/// Whether librdkafka recovers from this error. After others, such as a batch that it cannot read, it would skip
/// messages.
fn is_passing(code: Code) -> bool {
    use Code::*;
    let network = [BrokerTransportFailure, AllBrokersDown, DestroyBroker, Resolve, SSL, Authentication];
    let waits = [OperationTimedOut, TimedOutQueue, RequestTimedOut, NetworkException, BrokerNotAvailable];
    let leaders = [LeaderNotAvailable, NotLeaderForPartition, ReplicaNotAvailable, UnknownTopicOrPartition];
    let coordinators = [CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator, WaitingForCoordinator];
    let groups = [RebalanceInProgress, UnknownMemberId, IllegalGeneration, PollExceeded, AssignmentLost];
    [&network[..], &waits, &leaders, &coordinators, &groups, &[UnknownPartition]].concat().contains(&code)
}

impl TopicReader {
    pub fn new(address: &Address, how: &ReadSettings, sender: Arc<dyn BlockSender>) -> Result<Self> {
        let group = address.setting("group").map(|group| numbered_name(group, how.twin));
        let mut config = settings::config(address, &USUAL);
        // librdkafka would jump over a gap in silence.
        config.set("group.id", group.clone().unwrap_or_else(fresh_name)).set("auto.offset.reset", "error");
        let consumer = config.create_with_context(Listener::default());
        Ok(Self {
            address: address.clone(),
            consumer: Arc::new(consumer.map_err(|error| settings::describe(address, &error))?),
            group,
            partitions: Partitions::new(resumed(address, how)?.unwrap_or_default(), how.follows, how.idle),
            share: how.share,
            listing: None,
            partition_count: 0,
            awaited: Vec::new(),
            joining: None,
            probe: None,
            safe: Offsets::new(),
            has_missed_commit: false,
            has_ended: false,
            warns_of_stall: how.can_stall,
            outage: Outage::new(&address.name, how.patience, move |message| sender.warn(message)),
        })
    }

    fn failure(&self, error: &KafkaError) -> Error {
        settings::describe(&self.address, error).into()
    }

    fn list(&self, places: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        let add = |(partition, offset)| list.add_partition_offset(&self.address.topic, partition, offset);
        places.into_iter().try_for_each(add).map(|()| list)
    }

    fn seal(&mut self, builder: &mut BlockBuilder) {
        // Until the group has said otherwise, the watermark stays where it is.
        if self.joining.is_none() && self.partition_count > 0 {
            self.awaited = self.partitions.awaited();
        }
        builder.seal(encode_mark(&self.partitions.next), Some(self.awaited.clone()));
    }

    fn subscribe(&mut self) -> Result<()> {
        let poll = || drop(self.consumer.poll(Duration::from_millis(1)));
        self.partition_count = match reach(self.consumer.client(), &self.address, poll)? {
            Ok(partitions) => partitions.len().max(1),
            Err(Code::UnknownTopicOrPartition) => bail!("{}: there is no such topic", self.address.name),
            Err(code) if is_passing(code) => 1,
            Err(code) => bail!("{}: {code}", self.address.name),
        };
        self.joining = Some(Instant::now());
        if self.share == Share::WHOLE {
            return self.consumer.subscribe(&[&self.address.topic]).map_err(|error| self.failure(&error));
        }
        // A count that is only a guess would leave partitions unread.
        self.listing = Some(Instant::now());
        Ok(())
    }

    /// Outside a group, assigns this process its own partitions whenever the topic's have changed.
    fn list_own(&mut self) -> Result<()> {
        self.listing = Some(Instant::now() + PROBE_INTERVAL);
        let metadata = match self.consumer.fetch_metadata(Some(&self.address.topic), ANSWER) {
            Ok(metadata) => metadata,
            Err(error) => return self.note_failure(&error),
        };
        let Some(topic) = metadata.topics().first().filter(|topic| topic.error().is_none()) else { return Ok(()) };
        let own: Vec<i32> = self.share.of(topic.partitions().len()).map(|partition| partition as i32).collect();
        if self.joining.is_some() || !self.partitions.held().eq(own.iter().copied()) {
            self.consumer.context().events().offered = Some(own);
        }
        self.listing = self.partitions.follows.then(|| Instant::now() + LIST_INTERVAL);
        Ok(())
    }

    fn survey(&self, partitions: &[i32]) -> KafkaResult<Vec<PartitionOffsets>> {
        let mut list = self.list(partitions.iter().map(|&partition| (partition, Offset::Invalid)))?;
        if self.group.is_some() && !partitions.is_empty() {
            list = self.consumer.committed_offsets(list, ANSWER)?;
        }
        let survey = |&partition: &i32| {
            let element = list.find_partition(&self.address.topic, partition);
            let committed = element.map(|element| element.error().map(|()| element.offset())).transpose()?;
            let committed = if let Some(Offset::Offset(offset)) = committed { Some(offset) } else { None };
            Ok((committed, self.consumer.fetch_watermarks(&self.address.topic, partition, ANSWER)?))
        };
        partitions.iter().map(survey).collect()
    }

    /// Notes a failed request to the broker, which is safe to repeat.
    fn note_failure(&mut self, error: &KafkaError) -> Result<()> {
        self.probe = Some(Instant::now() + PROBE_INTERVAL);
        self.outage.note_failure(&self.consumer.context().cause(&self.address, &error.to_string())?)
    }

    /// Starts to read the partitions that the group has given.
    fn start_partitions(&mut self, offered: &[i32]) -> Result<()> {
        let surveyed = match self.survey(offered) {
            Ok(surveyed) => surveyed,
            Err(error) => return self.note_failure(&error),
        };
        let mut places = Vec::new();
        for (&partition, (committed, (first, end))) in offered.iter().zip(surveyed) {
            let own = self.partitions.next.get(&partition).copied();
            // The checkpoint is the authority at the start. Later, another member may have gone further.
            let known = if self.partitions.was_held(partition) { own.max(committed) } else { own.or(committed) };
            let start = known.unwrap_or(if settings::starts_at_end(&self.address) { end } else { first });
            if start > end {
                bail!(State: &self.address.name, ": partition {partition} ends at offset {end}, but was read up to {start}; ", "if the topic was made anew, start again with a new group and ", Setting::State, " folder"
                );
            }
            if start < first {
                let last = first - 1;
                self.outage.warn(format!("partition {partition}: offsets {start} to {last} were deleted unread"));
            }
            places.push((partition, start.max(first), end));
        }
        self.consumer.context().events().offered = None;
        let starts = self.list(places.iter().map(|place| (place.0, Offset::Offset(place.1))));
        starts.and_then(|starts| self.consumer.assign(&starts)).map_err(|error| self.failure(&error))?;
        if let Some(group) = &self.group
            && offered.len() < self.partition_count
            && self.share == Share::WHOLE
        {
            let (own, all) = (offered.len(), self.partition_count);
            self.outage
                .warn(format!("the group {group} has other members, so this run reads {own} of {all} partitions"));
        }
        self.partitions.hold(&places);
        (self.joining, self.probe) = (None, None);
        self.outage.end();
        self.commit_or_warn();
        Ok(())
    }

    /// After a fault, finds out whether every partition can be read again.
    fn probe(&mut self) -> Result<()> {
        let mut asked: Vec<i32> = self.partitions.held().collect();
        asked.extend(asked.is_empty().then_some(0));
        // A position also counts the marks of transactions, which are no messages.
        let positions = self.consumer.position().unwrap_or_default();
        for partition in asked {
            let position = positions.find_partition(&self.address.topic, partition).and_then(|at| at.offset().to_raw());
            match self.consumer.fetch_watermarks(&self.address.topic, partition, ANSWER) {
                Ok((_, end)) => self.partitions.compare(partition, position, end),
                Err(error) => return self.note_failure(&error),
            }
        }
        (self.probe, self.consumer.context().events().trouble) = (None, None);
        if self.joining.is_none_or(|since| since.elapsed() < JOINING) {
            self.outage.end();
            self.commit_or_warn();
        }
        Ok(())
    }

    /// Acts on what the callbacks have heard.
    fn handle_events(&mut self) -> Result<()> {
        if self.listing.is_some_and(|due| due <= Instant::now()) {
            self.list_own()?;
        }
        let mut events = self.consumer.context().events();
        let offered = events.offered.clone();
        if std::mem::take(&mut events.is_revoked) {
            self.joining = Some(Instant::now());
        }
        drop(events);
        match offered {
            _ if self.probe.is_some_and(|due| Instant::now() < due) => Ok(()),
            Some(offered) => self.start_partitions(&offered),
            None if self.probe.is_some() => self.probe(),
            None if self.joining.is_some_and(|since| since.elapsed() >= JOINING) => {
                self.outage.note_failure("the consumer group has not let this run join")
            }
            None => Ok(()),
        }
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
        let (partition, offset) = (message.partition(), message.offset());
        let (was_idle, had_ended) = (self.partitions.is_idle(partition), self.partitions.has_ended(partition));
        if !self.partitions.admits(partition, offset) {
            if !had_ended && self.partitions.has_ended(partition) {
                self.check_end(partition, offset);
            }
            return;
        }
        let payload = builder.decode(message.payload());
        if was_idle || builder.needs_new_block(&payload) {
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
        self.partitions.next.insert(partition, offset + 1);
    }

    fn heed(&mut self, error: &KafkaError) -> Result<()> {
        match error {
            KafkaError::PartitionEOF(partition) => self.partitions.catch_up(*partition),
            // The offset has been deleted. Starting again from the same offsets reports how many messages were lost.
            KafkaError::MessageConsumption(Code::AutoOffsetReset) => {
                if self.joining.is_none() {
                    self.consumer.context().events().offered.get_or_insert(self.partitions.held().collect());
                }
            }
            KafkaError::MessageConsumption(code) if is_passing(*code) => {
                self.partitions.note_unreachable();
                self.probe.get_or_insert_with(Instant::now);
            }
            _ => return Err(self.failure(error)),
        }
        Ok(())
    }

    /// Only partitions that this member has are committed, since another may be further on in the others.
    /// It waits, because librdkafka does not tell this client how a commit in the background went.
    fn commit(&self) -> Option<KafkaError> {
        let safe = |partition| Some((partition, Offset::Offset(*self.safe.get(&partition)?)));
        let list = self.list(self.partitions.held().filter_map(safe)).ok().filter(|list| list.count() > 0)?;
        self.group.as_ref().and_then(|_| self.consumer.commit(&list, CommitMode::Sync).err())
    }

    /// One that fails while the group or the broker changes is made again after that.
    fn commit_or_warn(&mut self) {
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
            if started.elapsed() >= 3 * ANSWER {
                return self.outage.warn(format!("the group's offsets were not committed: {error}"));
            }
            (0..10).for_each(|_| {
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
        while !has_drained && !builder.has_enough() {
            match consumer.poll(std::mem::take(&mut wait)) {
                Some(Ok(message)) => self.take(&message, builder),
                Some(Err(error)) => {
                    self.heed(&error)?;
                    has_drained = self.probe.is_some();
                }
                None => has_drained = true,
            }
            has_drained |= self.joining.is_none() && !self.partitions.have_more();
        }
        let was_joining = self.joining.is_some();
        self.handle_events()?;
        if has_drained && self.probe.is_none() {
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
        if !builder.is_empty() || (is_member && (was_joining || self.awaited != self.partitions.awaited())) {
            self.seal(builder);
        }
        self.has_ended = is_member && !self.partitions.have_more();
        Ok(!self.has_ended)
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
            self.partitions.keep_only(&offered);
        }
    }

    fn confirm(&mut self, mark: &[u8], is_last: bool) {
        self.safe = decode_mark(mark).unwrap_or_default();
        if is_last {
            self.commit_last();
        } else if self.joining.is_none() && self.probe.is_none() {
            self.commit_or_warn();
        }
    }

    fn is_urgent(&self) -> bool {
        false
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
