//! Publishes rows, and sends again those that a lost connection left unacknowledged.
//!
//! MQTT 3.1.1 can refuse a message only by hanging up. So after a lost connection the rows go one at a time, and one
//! at which the broker keeps hanging up is refused.

use super::super::{fresh_name, outage::Outage};
use super::Address;
use super::link::{Link, Session};
use super::topic;
use crate::connect::{Cancellation, Output, RefusedRow, Warn};
use crate::error::{Error, Result, bail};
use crate::render::messages;
use crate::stop::Stop;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, PingReq, PubAck, PubAckReason, Publish};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// How many rows may await their acknowledgement, unless the broker takes fewer: Mosquitto's own default.
const WINDOW: usize = 20;
const WAIT: Duration = Duration::from_millis(50);
/// A broker that answers a ping, and then drops the connection at a row, this many times will not take the row.
const MAX_HANGUPS: u32 = 3;

pub struct TopicWriter {
    link: Link,
    address: Address,
    unacknowledged: VecDeque<Publish>,
    last_id: u16,
    /// Whether those rows are from before the connection was lost, and whether the first has been sent again.
    is_resending: bool,
    is_first_resent: bool,
    hangups: u32,
    listened: Instant,
    stop: Stop,
    refused: Vec<RefusedRow>,
    failure: Option<Error>,
}

impl TopicWriter {
    pub fn new(address: &Address, patience: Duration, warn: Warn, stop: &Stop) -> Result<Self> {
        if !rumqttc::valid_topic(&address.topic) {
            bail!("{}: rows go to one topic, so it can have no + or #", address.name);
        }
        let client_id = address.setting("client_id").map_or_else(fresh_name, String::from);
        let (outage, own_stop) = (Outage::new(&address.name, patience, move |message| warn(message)), stop.clone());
        let cancellation = Cancellation::new(move || own_stop.check_overdue());
        let mut link = Link::new(address, &client_id, Session::None, outage, cancellation)?;
        link.connect()?;
        Ok(Self {
            link,
            address: address.clone(),
            unacknowledged: VecDeque::new(),
            last_id: 0,
            is_resending: false,
            is_first_resent: false,
            hangups: 0,
            listened: Instant::now(),
            stop: stop.clone(),
            refused: Vec::new(),
            failure: None,
        })
    }

    fn refuse(&mut self, row: &[u8], why: impl Into<crate::message::Message>) {
        self.refused.push(RefusedRow { row: row.into(), why: why.into() });
    }

    fn reconnect(&mut self) -> Result<()> {
        if self.link.connect()?.is_none() {
            return Ok(());
        }
        self.hangups += u32::from(std::mem::take(&mut self.is_first_resent));
        if let Some(first) = self.unacknowledged.pop_front_if(|_| self.hangups >= MAX_HANGUPS) {
            self.hangups = 0;
            self.refuse(&first.payload, "the broker hangs up at it; it may be too large, or not allowed");
        }
        if !self.is_resending && !self.unacknowledged.is_empty() {
            self.link.outage.warn(format!("up to {} row(s) are sent a second time", self.unacknowledged.len()));
        }
        self.is_resending = !self.unacknowledged.is_empty();
        // Its answer shows that the connection is sound, and has the first row sent.
        self.link.write([Packet::PingReq(PingReq)]);
        Ok(())
    }

    fn take_answer(&mut self, PubAck { pkid, reason, properties }: PubAck) -> Result<()> {
        let at = self.unacknowledged.iter().position(|row| row.pkid == pkid);
        let Some(row) = at.and_then(|at| self.unacknowledged.remove(at)) else { return Ok(()) };
        (self.is_first_resent, self.hangups) = (false, 0);
        self.is_resending &= !self.unacknowledged.is_empty();
        match reason {
            PubAckReason::Success | PubAckReason::NoMatchingSubscribers => {}
            PubAckReason::TopicNameInvalid if self.address.around_keys.len() > 1 => {
                self.refuse(&row.payload, "the broker does not take the topic that its key gives")
            }
            PubAckReason::NotAuthorized | PubAckReason::TopicNameInvalid => {
                bail!("{}: the broker does not let this user publish to the topic", self.address.name)
            }
            _ => {
                let why = properties.and_then(|it| it.reason_string).unwrap_or_else(|| format!("{reason:?}"));
                self.refuse(&row.payload, format!("the broker did not take its {} bytes: {why}", row.payload.len()));
            }
        }
        Ok(())
    }

    /// Takes the acknowledgements that have come, or tries once to connect.
    fn listen(&mut self, mut wait: Duration) -> Result<()> {
        self.stop.check_overdue()?;
        if !self.link.is_up() {
            self.reconnect()?;
        }
        self.link.keep_alive();
        while let Some(packet) = self.link.read(std::mem::take(&mut wait)) {
            if let Packet::PubAck(answer) = packet {
                self.take_answer(answer)?;
            }
            if self.is_resending && !std::mem::replace(&mut self.is_first_resent, true) {
                self.link.write(self.unacknowledged.front().cloned().map(Packet::Publish));
            }
        }
        self.listened = Instant::now();
        Ok(())
    }

    /// A failure is final, so that the end of the run does not wait all over again.
    fn listen_until(&mut self, wait: Duration, is_done: impl Fn(&Self) -> bool) -> io::Result<()> {
        while self.failure.is_none() && !is_done(self) {
            self.failure = self.listen(wait).err();
        }
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }

    /// How many more rows may be sent now.
    fn room(&self) -> usize {
        let window = self.link.in_flight.unwrap_or(WINDOW).clamp(1, WINDOW);
        if self.is_resending { 0 } else { window.saturating_sub(self.unacknowledged.len()) }
    }
}

impl Write for TopicWriter {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        let mut rows = messages(frames).peekable();
        while rows.peek().is_some() {
            self.listen_until(WAIT, |sink| sink.room() > 0)?;
            let (sent, limit_bytes) = (self.unacknowledged.len(), self.link.packet_bytes);
            for (key, row) in rows.by_ref().take(self.room()) {
                let topic = match topic::of_row(&self.address, key) {
                    Ok(topic) => topic,
                    Err(why) => {
                        self.refuse(row, why);
                        continue;
                    }
                };
                self.last_id = self.last_id % u16::MAX + 1;
                let message = Publish::new(topic, QoS::AtLeastOnce, row.to_vec(), None);
                let message = Publish { pkid: self.last_id, ..message };
                match message.size() {
                    bytes if bytes <= limit_bytes => self.unacknowledged.push_back(message),
                    bytes => {
                        self.refuse(row, format!("its packet has {bytes} bytes, and the broker takes {limit_bytes}"))
                    }
                }
            }
            self.link.write(self.unacknowledged.range(sent..).cloned().map(Packet::Publish));
        }
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let listened = self.listened;
        self.listen_until(Duration::ZERO, |sink| sink.listened > listened || listened.elapsed() < WAIT)
    }
}

impl Output for TopicWriter {
    fn settle(&mut self) -> io::Result<()> {
        self.listen_until(WAIT, |sink| sink.unacknowledged.is_empty())
    }

    fn take_refused(&mut self) -> Vec<RefusedRow> {
        std::mem::take(&mut self.refused)
    }
}
