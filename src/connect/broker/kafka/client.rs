//! Collects the errors and assignments that librdkafka reports by callback, for the thread that polls.

use super::{Address, settings};
use crate::error::{Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList, client::Client};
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
    pub is_closing: bool,
    pub delivered: u64,
    pub undelivered: Option<KafkaError>,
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
        match outcome {
            Ok(_) => self.events().delivered += 1,
            Err((error, _)) => drop(self.events().undelivered.get_or_insert(error.clone())),
        }
    }
}

/// The topic's partitions, or why it cannot be used. Fails if no broker answers. `poll` lets the callbacks run.
pub fn reach(client: &Client<Listener>, address: &Address, poll: impl Fn()) -> Result<Result<Vec<i32>, Code>> {
    let started = Instant::now();
    loop {
        if let Ok(metadata) = client.fetch_metadata(Some(&address.topic), ANSWER) {
            let Some(topic) = metadata.topics().first() else { return Ok(Err(Code::UnknownTopicOrPartition)) };
            let partitions = topic.partitions().iter().map(|partition| partition.id()).collect();
            return Ok(topic.error().map_or(Ok(partitions), |error| Err(error.into())));
        }
        (0..20).for_each(|_| poll());
        let cause = client.context().cause(address, "no answer")?;
        if started.elapsed() >= FIRST_ANSWER {
            bail!("{}: no broker can be reached: {cause}", address.name);
        }
    }
}
