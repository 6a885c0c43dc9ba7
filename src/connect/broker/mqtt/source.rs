//! Reads an MQTT subscription. In a session that outlasts the run, a message is acknowledged only once its rows or a
//! checkpoint hold it.

use super::super::blocks::BlockBuilder;
use super::super::outage::Outage;
use super::super::subscription::{Subscription, resumed};
use super::super::{fresh_name, numbered_name};
use super::Address;
use super::link::{Link, Session};
use super::retained::Retained;
use super::wire::Version;
use crate::connect::block::Origin;
use crate::connect::position::{decode_mark, encode_mark};
use crate::connect::{BlockSender, Confirmation, ReadSettings};
use crate::error::{Result, bail};
use crate::message::{Setting, message};
use foldhash::HashMap;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, PubAck, Publish, RetainForwardRule, Subscribe, SubscribeReasonCode};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// How long a message is waited for: only briefly while an acknowledgement may have to be sent.
const WAITS: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(50)];
/// The run's own session outlasts `--retry-for` by this much, since a lost connection takes a while to notice.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);
/// The limit on messages in flight that a broker of MQTT 5 is taken to have if it names none.
const LEAST_IN_FLIGHT: usize = 10;

#[derive(Default, Serialize, Deserialize)]
struct Mark {
    /// The client id that was made up. One in the URL is used in its place, and not stored.
    client_id: String,
    is_subscribed: bool,
    messages: u64,
    #[serde(default)]
    retained: Retained,
}

/// The part of a [`Mark`] that an acknowledgement needs.
#[derive(Deserialize)]
struct Count {
    messages: u64,
}

#[derive(PartialEq)]
enum Naming {
    Unsaved,
    Saving,
    Settled,
}

/// A message that has not been acknowledged.
#[derive(Clone, Copy)]
struct Owed {
    number: u64,
    packet_id: u16,
    payload_hash: u64,
}

pub struct TopicReader {
    address: Address,
    link: Link,
    mark: Mark,
    /// Connecting waits until a checkpoint holds the client id, or the session could never be found again.
    naming: Naming,
    /// Those of this connection, and by packet id those of an earlier one, which the broker will send again.
    owed: VecDeque<Owed>,
    expected: HashMap<u16, Owed>,
    /// The number of the last message whose rows so far are safe, and of the last that no future row needs.
    read: u64,
    done: u64,
    has_met_stray: bool,
    has_met_limit: bool,
}

impl TopicReader {
    pub fn new(address: &Address, how: &ReadSettings, sender: Arc<dyn BlockSender>) -> Result<Self> {
        let (resumed, named) = (resumed::<Mark>(address, how)?, address.setting("client_id"));
        let naming = if how.has_state && resumed.is_none() { Naming::Unsaved } else { Naming::Settled };
        let mark = resumed.unwrap_or_else(|| Mark { client_id: fresh_name(), ..Mark::default() });
        let client_id = named.map_or(mark.client_id.clone(), |named| numbered_name(named, how.twin));
        let session = match how.has_state || named.is_some() {
            true => Session::Lasting,
            false => Session::Run(how.patience.saturating_add(EXPIRY_MARGIN)),
        };
        let outage = Outage::new(&address.name, how.patience, move |message| sender.warn(message));
        let link = Link::new(address, &client_id, session, outage, how.cancellation.clone())?;
        let (owed, expected, read, done, has_met_stray, has_met_limit) = Default::default();
        let address = address.clone();
        Ok(Self { address, link, mark, naming, owed, expected, read, done, has_met_stray, has_met_limit })
    }

    fn is_lasting(&self) -> bool {
        self.link.session == Session::Lasting
    }

    fn seal(&mut self, builder: &mut BlockBuilder) {
        builder.messages.is_urgent = self.is_lasting();
        builder.seal(encode_mark(&self.mark), None);
    }

    fn connect(&mut self) -> Result<()> {
        let Some(has_session) = self.link.connect()? else { return Ok(()) };
        self.expected.extend(self.owed.drain(..).map(|owed| (owed.packet_id, owed)));
        self.expected.retain(|_, _| has_session);
        if self.mark.is_subscribed && !has_session {
            self.link.outage.warn("the broker has lost the session, so messages published in the meantime are missing");
        }
        self.mark.is_subscribed &= has_session;
        if !self.mark.is_subscribed {
            // A session from an earlier run may have the subscription, and has then had the retained messages.
            let filter = Filter::new(&self.address.topic, QoS::AtLeastOnce);
            let filter = Filter { retain_forward_rule: RetainForwardRule::OnNewSubscribe, ..filter };
            self.link.write([Packet::Subscribe(Subscribe { pkid: 1, ..Subscribe::new(filter, None) })]);
        }
        Ok(())
    }

    /// Whether it comes of a subscription that another program left in the session. After a prefix that starts with
    /// `$`, each broker has its own rules for what a filter matches.
    fn is_stray(&self, topic: &str) -> bool {
        self.is_lasting() && !self.address.topic.starts_with('$') && !self.address.covers(topic)
    }

    fn take(&mut self, message: &Publish, builder: &mut BlockBuilder) {
        let (topic, payload_hash) = (String::from_utf8_lossy(&message.topic), xxh3_64(&message.payload));
        // A broker cannot use a packet id again before it is acknowledged.
        if let Some(owed) = self.expected.remove(&message.pkid).filter(|owed| owed.payload_hash == payload_hash) {
            return self.owed.push_back(owed);
        }
        if self.is_stray(&topic) {
            if !std::mem::replace(&mut self.has_met_stray, true) {
                self.link
                    .outage
                    .warn(format!("its client_id is also subscribed to {topic}; such messages are dropped"));
            }
        } else {
            let payload = builder.decode(Some(&message.payload));
            if builder.needs_new_block(&payload) {
                self.seal(builder);
            }
            if self.mark.retained.is_new(&message.topic, &message.payload, message.retain) {
                self.mark.messages += 1;
                let timestamp_us = Some(jiff::Timestamp::now().as_microsecond());
                builder.add(payload, Origin { topic: &topic, key: None, timestamp_us }, None, self.mark.messages);
            }
        }
        let owed = Owed { number: self.mark.messages, packet_id: message.pkid, payload_hash };
        self.owed.extend((message.qos != QoS::AtMostOnce).then_some(owed));
    }

    /// How many messages may go unacknowledged for as long as they are needed. The rest of the broker's limit keeps
    /// messages coming. MQTT 3.1.1 does not tell that limit, which may be one.
    fn max_held(&self) -> usize {
        if self.link.version == Version::V5 { self.link.in_flight.unwrap_or(LEAST_IN_FLIGHT) / 2 } else { 0 }
    }

    fn acknowledge(&mut self) {
        let [done, read] = [self.done, self.read].map(|last| self.owed.partition_point(|owed| owed.number <= last));
        let count = done.max(read.saturating_sub(self.max_held()));
        if count > done && !std::mem::replace(&mut self.has_met_limit, true) {
            self.link.outage.warn(message!(
                "more messages wait in the job than the broker keeps in flight, so a restart forgets the oldest; ",
                Setting::State,
                " keeps them all"
            ));
        }
        self.link.write(self.owed.drain(..count).map(|owed| Packet::PubAck(PubAck::new(owed.packet_id, None))));
    }
}

impl Subscription for TopicReader {
    fn gather(&mut self, builder: &mut BlockBuilder) -> Result<bool> {
        match self.naming {
            Naming::Unsaved => {
                self.naming = Naming::Saving;
                self.seal(builder);
            }
            Naming::Saving => std::thread::sleep(WAITS[0]),
            Naming::Settled if !self.link.is_up() => self.connect()?,
            Naming::Settled => self.link.keep_alive(),
        }
        let is_answered = self.owed.back().is_none_or(|last| last.number <= self.read);
        let (mut wait, mut has_news) = (WAITS[usize::from(is_answered)], false);
        while let Some(packet) = (!builder.has_enough()).then(|| self.link.read(wait)).flatten() {
            match packet {
                Packet::Publish(message) => self.take(&message, builder),
                Packet::SubAck(answer) => {
                    match answer.return_codes[..] {
                        [SubscribeReasonCode::Success(QoS::AtMostOnce)] => {
                            self.link.outage.warn("the broker grants only QoS 0, so messages can be lost")
                        }
                        [SubscribeReasonCode::Success(_)] => {}
                        _ => bail!("{}: the broker refused the subscription", self.address.name),
                    }
                    self.mark.is_subscribed = true;
                }
                _ => continue,
            }
            (wait, has_news) = (Duration::ZERO, true);
        }
        if has_news {
            self.seal(builder);
        }
        // No later run has this session, so waiting would only fill the broker's queue.
        if has_news && !self.is_lasting() {
            (self.read, self.done) = (u64::MAX, u64::MAX);
            self.acknowledge();
        }
        Ok(true)
    }

    fn keep_alive(&mut self) {
        self.link.keep_alive();
    }

    fn confirm(&mut self, confirmation: Confirmation) {
        let number = |mark: &[u8]| decode_mark(mark).map_or(0, |count: Count| count.messages);
        self.read = self.read.max(number(&confirmation.read));
        self.done = self.done.max(confirmation.done.as_deref().map_or(0, number));
        self.naming = Naming::Settled;
        self.acknowledge();
    }
}
