//! Writes rows to a Kafka topic. librdkafka retries by itself, in order and without duplicates.
//!
//! A broker refuses a whole batch for one row's sake, or for its size. Such rows are sent again in ever smaller
//! groups, and only one that fails alone is refused.

use super::super::outage::Outage;
use super::client::{Listener, Returned, reach};
use super::{Address, settings};
use crate::connect::{Output, RefusedRow, Warn};
use crate::error::{Error, Result, bail};
use crate::render::messages;
use crate::stop::Stop;
use foldhash::HashSet;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use std::io::{self, Write};
use std::time::{Duration, Instant};

const WAIT: Duration = Duration::from_millis(1);
/// Rows that go unacknowledged for this long mean that the broker is away.
const STALL: Duration = Duration::from_secs(5);

const USUAL: [(&str, &str); 5] = [
    ("enable.idempotence", "true"),
    // `--retry-for` alone limits how long a row is tried.
    ("message.timeout.ms", "0"),
    ("queue.buffering.max.kbytes", "16384"),
    // A larger row has a batch to itself, so it seldom takes others with it.
    ("batch.size", "65536"),
    // Puts a key in the partition that Java's producer would.
    ("partitioner", "murmur2_random"),
];

pub struct TopicWriter {
    address: Address,
    producer: BaseProducer<Listener>,
    sent: u64,
    answered: u64,
    /// When a row was last answered for, or none was waiting.
    moved: Instant,
    outage: Outage,
    stop: Stop,
    refused: Vec<RefusedRow>,
    failure: Option<Error>,
}

/// Whether other rows could fare better.
fn is_of_row(error: &KafkaError) -> bool {
    use Code::*;
    let codes = [MessageSizeTooLarge, MessageBatchTooLarge, InvalidMessage, InvalidRecord, InvalidDifferentRecord];
    error.rdkafka_error_code().is_some_and(|code| codes.contains(&code))
}

impl TopicWriter {
    pub fn new(address: &Address, patience: Duration, warn: Warn, stop: &Stop) -> Result<Self> {
        if address.setting("group").is_some() {
            bail!("{}: group= is for reading; leave it out of an output", address.name);
        }
        let producer = settings::config(address, &USUAL).create_with_context(Listener::default());
        let producer: BaseProducer<Listener> = producer.map_err(|error| settings::describe(address, &error))?;
        let poll = || stop.check().map(|()| producer.poll(WAIT));
        // A missing topic is no error yet, since some brokers create a topic on first use.
        if let Err(code @ Code::TopicAuthorizationFailed) = reach(producer.client(), address, poll)? {
            bail!("{}: {code}", address.name);
        }
        Ok(Self {
            address: address.clone(),
            producer,
            sent: 0,
            answered: 0,
            moved: Instant::now(),
            outage: Outage::new(&address.name, patience, move |message| warn(message)),
            stop: stop.clone(),
            refused: Vec::new(),
            failure: None,
        })
    }

    fn refuse(&mut self, row: &[u8], error: &KafkaError) {
        let why = match error.rdkafka_error_code() {
            Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::QueueFull) => {
                format!("its {} bytes are too many; see message.max.bytes, in the URL and on the broker", row.len())
            }
            _ => format!("{error}; a compacted topic takes no message without a key"),
        };
        self.refused.push(RefusedRow { row: row.into(), why: why.into() });
    }

    fn take_reports(&mut self, wait: Duration) -> Result<()> {
        self.stop.check_overdue()?;
        let (listener, before) = (self.producer.context(), self.answered);
        self.producer.poll(wait);
        // Each poll takes one delivery report, and silence means a stall only once none is left.
        while std::mem::replace(&mut self.answered, listener.events().answered) < self.answered {
            self.producer.poll(Duration::ZERO);
        }
        if self.answered > before || self.answered == self.sent {
            (self.moved, listener.events().trouble) = (Instant::now(), None);
            self.outage.end();
        } else if self.moved.elapsed() >= STALL && self.is_queue_quiet() {
            self.outage.note_failure(&listener.cause(&self.address, "the broker acknowledges no rows")?)?;
        }
        Ok(())
    }

    /// librdkafka counts the events that wait for a poll among the messages in flight.
    fn is_queue_quiet(&self) -> bool {
        self.producer.in_flight_count() as u64 <= self.sent - self.answered
    }

    fn send(&mut self, key: Option<&[u8]>, row: &[u8]) -> Result<()> {
        loop {
            // No row is empty, so that stands for a tombstone.
            let payload = Some(row).filter(|row| !row.is_empty());
            let record = BaseRecord::<[u8], [u8]> { key, payload, ..BaseRecord::to(&self.address.topic) };
            match self.producer.send(record).map_err(|refused| refused.0) {
                Ok(()) => self.sent += 1,
                Err(KafkaError::MessageProduction(Code::QueueFull)) if self.sent > self.answered => {
                    self.take_reports(WAIT)?;
                    continue;
                }
                Err(error @ KafkaError::MessageProduction(Code::QueueFull | Code::MessageSizeTooLarge)) => {
                    self.refuse(row, &error);
                }
                Err(error) => return Err(settings::describe(&self.address, &error).into()),
            }
            return Ok(());
        }
    }

    /// Waits until every row has been answered for, and gives those that came back.
    fn await_answers(&mut self) -> Result<Vec<Returned>> {
        while self.answered < self.sent {
            self.take_reports(WAIT)?;
        }
        let returned = self.producer.context().events().take_returned();
        match returned.iter().filter_map(|row| row.error.as_ref()).find(|error| !is_of_row(error)) {
            Some(error) => Err(settings::describe(&self.address, error).into()),
            None => Ok(returned),
        }
    }

    /// Sends the rows that failed again. A later row of the same key follows them once more, so that it stays the last.
    fn resend(&mut self, returned: &[Returned]) -> Result<()> {
        let mut resent_keys = HashSet::default();
        for run in returned.chunk_by(|a, b| a.error.is_some() == b.error.is_some()) {
            if run[0].error.is_none() {
                let overtakers = run.iter().filter(|row| resent_keys.contains(&row.key.as_deref()));
                self.deliver(&overtakers.collect::<Vec<_>>())?;
                continue;
            }
            let refused_before = self.refused.len();
            run.chunks(run.len().div_ceil(2)).try_for_each(|half| self.deliver(&Vec::from_iter(half)))?;
            if self.refused.len() - refused_before < run.len() {
                resent_keys.extend(run.iter().filter_map(|row| row.key.as_deref()).map(Some));
            }
        }
        Ok(())
    }

    fn deliver(&mut self, rows: &[&Returned]) -> Result<()> {
        rows.iter().try_for_each(|row| self.send(row.key.as_deref(), &row.row))?;
        let returned = self.await_answers()?;
        match (rows, &returned[..]) {
            ([_], [Returned { row, error: Some(error), .. }]) => self.refuse(row, error),
            _ => self.resend(&returned)?,
        }
        Ok(())
    }

    /// Hears the broker, and if it has failed any row or `settles`, finishes with all so far.
    fn listen(&mut self, settles: bool) -> Result<()> {
        self.take_reports(Duration::ZERO)?;
        if !settles && self.producer.context().events().returned.is_empty() {
            return Ok(());
        }
        self.await_answers().and_then(|returned| self.resend(&returned))
    }

    /// A failure is final, so that no row follows a missing one.
    fn unless_failed(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> io::Result<()> {
        if self.failure.is_none() {
            self.failure = work(self).err();
        }
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }
}

impl Write for TopicWriter {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        self.flush()?;
        self.unless_failed(|sink| messages(frames).try_for_each(|(key, row)| sink.send(key, row)))?;
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_failed(|sink| sink.listen(false))
    }
}

impl Output for TopicWriter {
    fn settle(&mut self) -> io::Result<()> {
        self.unless_failed(|sink| sink.listen(true))
    }

    fn take_refused(&mut self) -> Vec<RefusedRow> {
        std::mem::take(&mut self.refused)
    }
}
