//! Collects the errors and assignments that librdkafka reports by callback, for the thread that polls.

use super::{Address, settings};
use crate::error::{Result, bail};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::Message;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList, client::Client};
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a broker has to answer a question.
pub const ANSWER: Duration = Duration::from_secs(2);
/// How long the first connection may take.
const FIRST_ANSWER: Duration = Duration::from_secs(6);

#[derive(Default)]
pub struct Events {
    /// What last went wrong with a connection, in librdkafka's words.
    pub trouble: Option<String>,
    pub is_login_refused: bool,
    /// The partitions that the group has just given, until they are taken up.
    pub offered: Option<Vec<i32>>,
    pub is_revoked: bool,
    /// The partitions may no longer hold what was read from them, or may be out of reach.
    pub is_in_doubt: bool,
    pub is_closing: bool,
    /// Whether a line has been logged. A poll that takes one gives nothing, though more may be waiting.
    pub has_logged: bool,
    /// How many rows have been delivered or have failed.
    pub answered: u64,
    /// Those that failed, and the later ones of their keys that did not. Those of one partition are in order.
    pub returned: Vec<Returned>,
    failed_keys: BTreeSet<Vec<u8>>,
}

pub struct Returned {
    pub key: Option<Vec<u8>>,
    pub row: Vec<u8>,
    pub error: Option<KafkaError>,
}

impl Events {
    /// The partitions have been checked, and are taken up.
    pub fn settle(&mut self) {
        (self.offered, self.is_in_doubt, self.trouble) = (None, false, None);
    }

    pub fn take_returned(&mut self) -> Vec<Returned> {
        self.failed_keys.clear();
        std::mem::take(&mut self.returned)
    }
}

/// Whether librdkafka recovers from this error. After others, such as a batch that it cannot read, it would skip
/// messages.
pub fn is_passing(code: Code) -> bool {
    use Code::*;
    let network = [BrokerTransportFailure, AllBrokersDown, DestroyBroker, Resolve, SSL, Authentication];
    let waits = [OperationTimedOut, TimedOutQueue, RequestTimedOut, NetworkException, BrokerNotAvailable];
    let leaders = [LeaderNotAvailable, NotLeaderForPartition, ReplicaNotAvailable, UnknownTopicOrPartition];
    let coordinators = [CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator, WaitingForCoordinator];
    let groups = [RebalanceInProgress, UnknownMemberId, IllegalGeneration, PollExceeded, AssignmentLost];
    let topics = [UnknownPartition, UnknownTopic, UnknownTopicId];
    [&network[..], &waits, &leaders, &coordinators, &groups, &topics].concat().contains(&code)
}

#[derive(Default)]
pub struct Listener(Mutex<Events>);

impl Listener {
    pub fn events(&self) -> MutexGuard<'_, Events> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the broker cannot be used, or else `otherwise`. Fails if trying again would not help.
    pub fn cause(&self, address: &Address, otherwise: &str) -> Result<String> {
        let events = self.events();
        let cause = settings::without_secrets(address, events.trouble.as_deref().unwrap_or(otherwise));
        if events.is_login_refused { bail!("{}: {cause}", address.name) } else { Ok(cause) }
    }
}

impl ClientContext for Listener {
    /// librdkafka would go on at the same offsets in a topic that was made anew. Its first id replaces one of zeros.
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        let mut events = self.events();
        events.has_logged = true;
        events.is_in_doubt |=
            line.split_once(" changed id from ").is_some_and(|ids| !ids.1.starts_with(&"A".repeat(22)));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (mut events, code) = (self.events(), error.rdkafka_error_code());
        // "All brokers are down" says less than the error before it, which is kept.
        if !matches!(code, Some(Code::PartitionEOF | Code::AllBrokersDown)) && !events.is_login_refused {
            events.trouble = Some(reason.into());
            // A broker that stops during a login gives the same code as one that refuses it.
            events.is_login_refused = code == Some(Code::Authentication) && !reason.contains("Local: ");
        }
    }
}

impl ConsumerContext for Listener {
    /// The partitions are only noted here, since finding where to start can fail and be tried again.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let mut events = self.events();
        if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && !events.is_closing {
            events.offered = Some(partitions.elements().iter().map(|element| element.partition()).collect());
        } else {
            (events.offered, events.is_revoked) = (None, true);
            let _ = consumer.unassign();
        }
    }
}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult, (): ()) {
        let (mut events, error) = (self.events(), outcome.as_ref().err().map(|failed| failed.0.clone()));
        let (Ok(message) | Err((_, message))) = outcome;
        events.answered += 1;
        if error.is_some() || message.key().is_some_and(|key| events.failed_keys.contains(key)) {
            let (key, row) = (message.key().map(Vec::from), message.payload().unwrap_or_default().into());
            events.failed_keys.extend(key.clone());
            events.returned.push(Returned { key, row, error });
        }
    }
}

/// The topic's partitions, or why it cannot be used. Fails if no broker answers. `poll` lets the callbacks run,
/// and fails once the run is stopped.
pub fn reach(
    client: &Client<Listener>,
    address: &Address,
    poll: impl Fn() -> Result<()>,
) -> Result<Result<Vec<i32>, Code>> {
    let started = Instant::now();
    loop {
        if let Ok(metadata) = client.fetch_metadata(Some(&address.topic), ANSWER / 2) {
            let Some(topic) = metadata.topics().first() else { return Ok(Err(Code::UnknownTopicOrPartition)) };
            let partitions = topic.partitions().iter().map(|partition| partition.id()).collect();
            return Ok(topic.error().map_or(Ok(partitions), |error| Err(error.into())));
        }
        (0..20).try_for_each(|_| poll())?;
        let cause = client.context().cause(address, "no answer")?;
        if started.elapsed() >= FIRST_ANSWER {
            bail!("{}: no broker can be reached: {cause}", address.name);
        }
    }
}
