//! Writes rows to a Kafka topic. librdkafka retries by itself, in order and without duplicates.

use super::super::outage::Outage;
use super::client::{Listener, reach};
use super::{Address, settings};
use crate::connect::Output;
use crate::connect::Warn;
use crate::error::{Error, Result, bail};
use crate::render::messages;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use std::io::{self, Write};
use std::time::{Duration, Instant};

const WAIT: Duration = Duration::from_millis(1);
/// Rows that go unacknowledged for this long mean that the broker is away.
const STALL: Duration = Duration::from_secs(5);

const USUAL: [(&str, &str); 4] = [
    ("enable.idempotence", "true"),
    // `--retry-for` alone limits how long a row is tried.
    ("message.timeout.ms", "0"),
    ("queue.buffering.max.kbytes", "16384"),
    // Puts a key in the partition that Java's producer would.
    ("partitioner", "murmur2_random"),
];

pub struct TopicWriter {
    address: Address,
    producer: BaseProducer<Listener>,
    sent: u64,
    delivered: u64,
    /// When a row was last acknowledged, or none was waiting.
    moved: Instant,
    outage: Outage,
    failure: Option<Error>,
}

impl TopicWriter {
    pub fn new(address: &Address, patience: Duration, warn: Warn) -> Result<Self> {
        if address.setting("group").is_some() {
            bail!("{}: group= is for reading; leave it out of an output", address.name);
        }
        let producer = settings::config(address, &USUAL).create_with_context(Listener::default());
        let producer: BaseProducer<Listener> = producer.map_err(|error| settings::describe(address, &error))?;
        // A missing topic is no error yet, since some brokers create a topic on first use.
        if let Err(code @ Code::TopicAuthorizationFailed) = reach(producer.client(), address, || producer.poll(WAIT))? {
            bail!("{}: {code}", address.name);
        }
        let outage = Outage::new(&address.name, patience, move |message| warn(message));
        Ok(Self {
            address: address.clone(),
            producer,
            sent: 0,
            delivered: 0,
            moved: Instant::now(),
            outage,
            failure: None,
        })
    }

    fn refusal(&self, error: &KafkaError) -> Error {
        let is_large = error.rdkafka_error_code() == Some(Code::MessageSizeTooLarge);
        let hint = if is_large { "; see message.max.bytes, in the URL and on the broker" } else { "" };
        format!("{}{hint}", settings::describe(&self.address, error)).into()
    }

    fn take_reports(&mut self, wait: Duration) -> Result<()> {
        let (listener, before) = (self.producer.context(), self.delivered);
        self.producer.poll(wait);
        // Each poll takes one delivery report, and silence means a stall only once none is left.
        while std::mem::replace(&mut self.delivered, listener.events().delivered) < self.delivered {
            self.producer.poll(Duration::ZERO);
        }
        let undelivered = listener.events().undelivered.take();
        if let Some(error) = undelivered {
            return Err(self.refusal(&error));
        }
        if self.delivered > before || self.delivered == self.sent {
            (self.moved, listener.events().trouble) = (Instant::now(), None);
            self.outage.end();
        } else if self.moved.elapsed() >= STALL && self.is_queue_quiet() {
            self.outage.note_failure(&listener.cause(&self.address, "the broker acknowledges no rows")?)?;
        }
        Ok(())
    }

    /// librdkafka counts the events that wait for a poll among the messages in flight.
    fn is_queue_quiet(&self) -> bool {
        self.producer.in_flight_count() as u64 <= self.sent - self.delivered
    }

    /// A failure is final, so that no row follows a missing one.
    fn listen(&mut self, wait: Duration) -> io::Result<()> {
        if self.failure.is_none() {
            self.failure = self.take_reports(wait).err();
        }
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }
}

impl Write for TopicWriter {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        self.listen(Duration::ZERO)?;
        for (key, row) in messages(frames) {
            loop {
                let record =
                    BaseRecord::<[u8], [u8]> { key, payload: Some(row), ..BaseRecord::to(&self.address.topic) };
                match self.producer.send(record).map_err(|refused| refused.0) {
                    Ok(()) => break,
                    Err(KafkaError::MessageProduction(Code::QueueFull)) if self.sent > self.delivered => {}
                    Err(error) => {
                        // The rows before it are final.
                        self.settle()?;
                        self.failure = Some(self.refusal(&error));
                    }
                }
                self.listen(WAIT)?;
            }
            self.sent += 1;
        }
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.listen(Duration::ZERO)
    }
}

impl Output for TopicWriter {
    fn settle(&mut self) -> io::Result<()> {
        self.listen(Duration::ZERO)?;
        while self.delivered < self.sent {
            self.listen(WAIT)?;
        }
        Ok(())
    }
}
