//! Reads an MQTT subscription. In a persistent session, a message is acknowledged only once its rows or a checkpoint
//! hold it.

use super::super::blocks::BlockBuilder;
use super::super::outage::Outage;
use super::super::subscription::{Subscription, resumed};
use super::super::{fresh_name, numbered_name};
use super::{Address, link::Link};
use crate::connect::block::Origin;
use crate::connect::position::{decode_mark, encode_mark};
use crate::connect::{BlockSender, ReadSettings};
use crate::error::{Result, bail};
use crate::message::{Setting, message};
use rumqttc::{Packet, PubAck, Publish, QoS, Subscribe, SubscribeReasonCode};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// How long a message is waited for: only briefly while an acknowledgement may have to be sent.
const WAITS: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(50)];

#[derive(Default, Serialize, Deserialize)]
struct Mark {
    /// The client id that was made up for `--state`. One in the URL is used in its place, and not stored.
    client_id: String,
    is_subscribed: bool,
    messages: u64,
}

#[derive(PartialEq)]
enum Naming {
    Unsaved,
    Saving,
    Settled,
}

pub struct TopicReader {
    address: Address,
    link: Link,
    mark: Mark,
    /// Connecting waits until a checkpoint holds the client id, or the session could never be found again.
    naming: Naming,
    is_persistent: bool,
    /// The number and packet id of each message that this connection is owed an acknowledgement for.
    owed: VecDeque<(u64, u16)>,
    has_met_stray: bool,
}

impl TopicReader {
    pub fn new(address: &Address, how: &ReadSettings, sender: Arc<dyn BlockSender>) -> Result<Self> {
        let (resumed, named) = (resumed::<Mark>(address, how)?, address.setting("client_id"));
        let naming = if how.has_state && resumed.is_none() { Naming::Unsaved } else { Naming::Settled };
        let mark = resumed.unwrap_or_else(|| Mark { client_id: fresh_name(), ..Mark::default() });
        let client_id = named.map_or(mark.client_id.clone(), |named| numbered_name(named, how.twin));
        let is_persistent = how.has_state || named.is_some();
        let outage = Outage::new(&address.name, how.patience, move |message| sender.warn(message));
        let link = Link::new(address, &client_id, is_persistent, outage)?;
        let (address, owed) = (address.clone(), VecDeque::new());
        Ok(Self { address, link, mark, naming, is_persistent, owed, has_met_stray: false })
    }

    fn seal(&mut self, builder: &mut BlockBuilder) {
        builder.seal(encode_mark(&self.mark), None);
    }

    fn connect(&mut self) -> Result<()> {
        let Some(has_session) = self.link.connect()? else { return Ok(()) };
        if has_session && !self.owed.is_empty() {
            self.link.outage.warn(format!("up to {} message(s) will come a second time", self.owed.len()));
        }
        self.owed.clear();
        if self.mark.is_subscribed && !has_session {
            self.link.outage.warn(match self.is_persistent {
                true => message!("the broker has lost the session, so messages published in the meantime are missing"),
                false => message!(
                    "messages published in the meantime are missing; ",
                    Setting::State,
                    " or ?client_id= keeps a session"
                ),
            });
        }
        self.mark.is_subscribed &= has_session;
        // Subscribing again would bring the retained messages again.
        if !self.mark.is_subscribed {
            let subscribe = Subscribe { pkid: 1, ..Subscribe::new(&self.address.topic, QoS::AtLeastOnce) };
            self.link.write([Packet::Subscribe(subscribe)]);
        }
        Ok(())
    }

    fn take(&mut self, message: &Publish, builder: &mut BlockBuilder) {
        if self.address.covers(&message.topic) {
            let payload = builder.decode(Some(&message.payload));
            if builder.needs_new_block(&payload) {
                self.seal(builder);
            }
            self.mark.messages += 1;
            let timestamp_us = Some(jiff::Timestamp::now().as_microsecond());
            let origin = Origin { topic: &message.topic, key: None, timestamp_us };
            builder.add(payload, origin, None, self.mark.messages);
        } else if !std::mem::replace(&mut self.has_met_stray, true) {
            let topic = &message.topic;
            self.link.outage.warn(format!("its client_id is also subscribed to {topic}; such messages are dropped"));
        }
        self.owed.extend((message.qos != QoS::AtMostOnce).then_some((self.mark.messages, message.pkid)));
    }

    fn acknowledge(&mut self, messages: u64) {
        let count = self.owed.partition_point(|owed| owed.0 <= messages);
        self.link.write(self.owed.drain(..count).map(|owed| Packet::PubAck(PubAck::new(owed.1))));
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
        let (mut wait, mut has_news) = (WAITS[usize::from(self.owed.is_empty())], false);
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
        // With no session nothing is sent again, so waiting would only fill the broker's queue.
        if has_news && !self.is_persistent {
            self.acknowledge(u64::MAX);
        }
        Ok(true)
    }

    fn keep_alive(&mut self) {
        self.link.keep_alive();
    }

    fn confirm(&mut self, mark: &[u8], _: bool) {
        self.naming = Naming::Settled;
        decode_mark(mark).into_iter().for_each(|mark: Mark| self.acknowledge(mark.messages));
    }

    fn is_urgent(&self) -> bool {
        self.is_persistent
    }
}
