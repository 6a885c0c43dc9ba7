//! Which of a topic's partitions the reader has, and where it starts in each.
//!
//! A consumer group gives them out. With no group, or in a cluster, the reader takes its own by their numbers.
//! A job whose rows are made of several messages takes them all, whatever the group gives it. It is still a member,
//! since a group that has any takes commits from no one else.

use super::super::blocks::BlockBuilder;
use super::super::places::Place;
use super::client::{ANSWER, is_passing, reach};
use super::group::Committed;
use super::settings;
use super::source::TopicReader;
use crate::connect::Share;
use crate::error::{Result, bail};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// A group waits for a member that crashed, but not usually for this long.
const JOINING: Duration = Duration::from_secs(60);
/// How often new partitions are looked for, where no group does that.
const LIST_INTERVAL: Duration = Duration::from_secs(2);

impl TopicReader {
    pub(super) fn list(&self, places: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        let add = |(partition, offset)| list.add_partition_offset(&self.address.topic, partition, offset);
        places.into_iter().try_for_each(add).map(|()| list)
    }

    fn is_member(&self) -> bool {
        self.group.is_some() && self.share == Share::WHOLE
    }

    pub(super) fn subscribe(&mut self) -> Result<()> {
        let poll = || self.cancellation.check().map(|()| drop(self.consumer.poll(Duration::from_millis(1))));
        self.partition_count = match reach(self.consumer.client(), &self.address, poll)? {
            Ok(partitions) => partitions.len().max(1),
            Err(Code::UnknownTopicOrPartition) => bail!("{}: there is no such topic", self.address.name),
            Err(code) if is_passing(code) => 1,
            Err(code) => bail!("{}: {code}", self.address.name),
        };
        self.joining = Some(Instant::now());
        if self.is_member() {
            return self.consumer.subscribe(&[&self.address.topic]).map_err(|error| self.failure(&error));
        }
        // A count that is only a guess would leave partitions unread.
        self.listing = Some(Instant::now());
        Ok(())
    }

    fn count_partitions(&self) -> KafkaResult<usize> {
        let metadata = self.consumer.fetch_metadata(Some(&self.address.topic), ANSWER)?;
        let topic = metadata.topics().first().ok_or(KafkaError::MetadataFetch(Code::UnknownTopicOrPartition))?;
        topic.error().map_or(Ok(topic.partitions().len()), |error| Err(KafkaError::MetadataFetch(error.into())))
    }

    /// Takes this process's own partitions whenever the topic's have changed.
    fn list_own(&mut self) -> Result<()> {
        let own: Vec<i32> = match self.count_partitions() {
            Ok(count) => self.share.of(count).map(|partition| partition as i32).collect(),
            Err(error) => return self.note_failure(&error),
        };
        if self.joining.is_some() || self.retry.is_some() || !self.partitions.held().eq(own.iter().copied()) {
            self.consumer.context().events().offered = Some(own);
        }
        self.listing = self.partitions.follows.then(|| Instant::now() + LIST_INTERVAL);
        Ok(())
    }

    /// Notes a failed request to the broker, which is safe to repeat.
    fn note_failure(&mut self, error: &KafkaError) -> Result<()> {
        self.partitions.note_unreachable();
        self.retry = Some(Instant::now() + RETRY_INTERVAL);
        self.outage.note_failure(&self.consumer.context().cause(&self.address, &error.to_string())?)
    }

    pub(super) fn takes_all(&self) -> bool {
        self.is_member() && self.address.is_read_whole
    }

    /// How many partitions the topic has, the group's offsets, and where each that is to be read begins and ends.
    fn survey(&self, offered: &[i32]) -> KafkaResult<(usize, Committed, BTreeMap<i32, Range<i64>>)> {
        let count = self.count_partitions()?;
        let offered: Vec<i32> = if self.takes_all() { (0..count as i32).collect() } else { offered.into() };
        // While this run has a partition, it knows better than the group.
        let is_new = self.joining.is_some() || offered.iter().any(|&partition| !self.partitions.was_held(partition));
        let committed = self.group.as_ref().filter(|_| is_new).map(|group| group.fetch(&self.consumer, count));
        let bounds = offered.iter().filter(|&&partition| (partition as usize) < count);
        let bounds = bounds.map(|&partition| {
            let (first, end) = self.consumer.fetch_watermarks(&self.address.topic, partition, ANSWER)?;
            Ok((partition, first..end))
        });
        Ok((count, committed.transpose()?.unwrap_or_default(), bounds.collect::<KafkaResult<_>>()?))
    }

    /// Whether a partition that has no offset is read from its end. One that was added after the job first ran is not.
    fn starts_at_end(&self, partition: i32, committed: &Committed) -> bool {
        let partition = partition as usize;
        settings::starts_at_end(&self.address)
            && !self.is_resumed
            && partition < self.partition_count
            && committed.values().all(|(_, note)| partition < note.partitions)
    }

    fn start_partitions(&mut self, offered: &[i32], builder: &mut BlockBuilder) -> Result<()> {
        let (count, committed, bounds) = match self.survey(offered) {
            Ok(surveyed) => surveyed,
            Err(error) => return self.note_failure(&error),
        };
        let is_first = !std::mem::replace(&mut self.has_started, true);
        if is_first {
            self.partition_count = count;
            if let Some(group) = self.group.as_mut().filter(|_| !self.is_resumed) {
                group.found.clone_from(&committed);
                builder.messages.horizon_us = group.found_horizon_us();
                self.replays =
                    committed.iter().filter_map(|(&partition, it)| Some((partition, it.1.replay?))).collect();
            }
            // Until the start is kept, a crash would have the next run start at a later end.
            builder.messages.is_urgent = settings::starts_at_end(&self.address);
        }
        let (mut places, mut starts) = (Vec::new(), Vec::new());
        for (partition, Range { start: first, end }) in bounds {
            let (own, group) = (self.partitions.places.get(&partition), committed.get(&partition).map(|it| &it.0));
            // The checkpoint is the authority at the start. Later, another member may have gone further.
            let known = match self.partitions.was_held(partition) {
                // Rows that this run has yet to write need the messages that another member has committed.
                _ if self.takes_all() && !is_first => own,
                true => group.into_iter().chain(own).max_by_key(|place| place.next),
                false => own.or(group),
            };
            let start = if self.starts_at_end(partition, &committed) { end } else { first };
            let mut place = known.copied().unwrap_or(Place::at(start));
            if place.next > end {
                place = self.start_anew(partition, place.next, builder);
            }
            if place.next < first {
                let (next, last) = (place.next, first - 1);
                self.outage.warn(format!("partition {partition}: offsets {next} to {last} were deleted unread"));
                place = Place::at(first);
            }
            // The message before the next is read again, for its fingerprint.
            starts.push((partition, Offset::Offset(first.max(place.next - 1))));
            places.push((partition, place, first..end));
        }
        self.consumer.context().events().settle();
        self.list(starts).and_then(|starts| self.consumer.assign(&starts)).map_err(|error| self.failure(&error))?;
        self.has_company = self.is_member() && places.len() < count;
        let is_shared = self.is_member() && offered.len() < count && self.joining.is_some();
        if let Some(group) = self.group.as_ref().filter(|_| is_shared) {
            let outcome = match self.takes_all() {
                true => "but this job needs every partition, so each member writes all the rows".into(),
                false => format!("so this run reads {} of {count} partitions", places.len()),
            };
            self.outage.warn(format!("the group {} has other members, {outcome}", group.name));
        }
        self.partitions.hold(places);
        (self.joining, self.retry) = (None, None);
        self.outage.end();
        self.seal(builder);
        self.commit_or_warn();
        Ok(())
    }

    /// The partition does not hold what was read from it. Returns its start.
    pub(super) fn start_anew(&mut self, partition: i32, next: i64, builder: &mut BlockBuilder) -> Place {
        self.outage.warn(format!(
            "partition {partition} does not have the message that was read before offset {next}, as when a topic is \
             deleted and made again; it is read from its start"
        ));
        // The rows that were written were of other messages.
        self.replays.clear();
        self.group.iter_mut().for_each(|group| group.found.clear());
        builder.messages.horizon_us = Some(i64::MIN);
        Place::default()
    }

    /// Acts on what the callbacks have heard.
    pub(super) fn handle_events(&mut self, builder: &mut BlockBuilder) -> Result<()> {
        if std::mem::take(&mut self.consumer.context().events().is_revoked) {
            self.joining = Some(Instant::now());
        }
        if self.retry.is_some_and(|due| Instant::now() < due) {
            return Ok(());
        }
        if self.listing.is_some_and(|due| due <= Instant::now()) {
            self.list_own()?;
        }
        let events = self.consumer.context().events();
        let (offered, is_in_doubt) = (events.offered.clone(), events.is_in_doubt || self.retry.is_some());
        drop(events);
        match (offered, self.joining) {
            (Some(offered), _) => self.start_partitions(&offered, builder),
            (None, None) if is_in_doubt => self.start_partitions(&Vec::from_iter(self.partitions.held()), builder),
            (None, Some(since)) if since.elapsed() >= JOINING => {
                self.outage.note_failure("the consumer group has not let this run join")
            }
            (None, Some(_)) if is_in_doubt => match self.count_partitions() {
                Ok(_) => {
                    self.retry = None;
                    self.consumer.context().events().is_in_doubt = false;
                    Ok(())
                }
                Err(error) => self.note_failure(&error),
            },
            (None, _) => Ok(()),
        }
    }
}
