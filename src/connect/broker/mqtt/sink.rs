//! Publishes rows, and sends again those that a lost connection left unacknowledged.

use super::super::{fresh_name, outage::Outage};
use super::{Address, link::Link};
use crate::connect::Output;
use crate::connect::Warn;
use crate::error::{Error, Result, bail};
use crate::render::messages;
use rumqttc::{Packet, Publish, QoS};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// How many rows may await their acknowledgement: Mosquitto's own default.
const WINDOW: usize = 20;
const WAIT: Duration = Duration::from_millis(50);
/// A broker that drops the connection at a row this many times will not take it.
const MAX_SENDINGS: u32 = 10;

pub struct TopicWriter {
    link: Link,
    address: Address,
    unacknowledged: VecDeque<Publish>,
    last_id: u16,
    /// How often the oldest row has been sent again.
    sendings: u32,
    listened: Instant,
    failure: Option<Error>,
}

impl TopicWriter {
    pub fn new(address: &Address, patience: Duration, warn: Warn) -> Result<Self> {
        if !rumqttc::valid_topic(&address.topic) {
            bail!("{}: rows go to one topic, so it can have no + or #", address.name);
        }
        let client_id = address.setting("client_id").map_or_else(fresh_name, String::from);
        let outage = Outage::new(&address.name, patience, move |message| warn(message));
        let mut link = Link::new(address, &client_id, false, outage)?;
        link.connect()?;
        let (address, unacknowledged, listened) = (address.clone(), VecDeque::new(), Instant::now());
        Ok(Self { link, address, unacknowledged, last_id: 0, sendings: 0, listened, failure: None })
    }

    /// Takes the acknowledgements that have come, or tries once to connect.
    fn listen(&mut self, mut wait: Duration) -> Result<()> {
        if !self.link.is_up() && self.link.connect()?.is_some() && !self.unacknowledged.is_empty() {
            self.sendings += 1;
            if self.sendings > MAX_SENDINGS {
                bail!("{}: the broker hangs up at a row; it may be too large, or not allowed", self.address.name);
            }
            self.link.outage.warn(format!("up to {} row(s) are sent a second time", self.unacknowledged.len()));
            self.link.write(self.unacknowledged.iter().cloned().map(Packet::Publish));
        }
        self.link.keep_alive();
        while let Some(packet) = self.link.read(std::mem::take(&mut wait)) {
            if let Packet::PubAck(answer) = packet {
                self.unacknowledged.retain(|row| row.pkid != answer.pkid);
                self.sendings = 0;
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
}

impl Write for TopicWriter {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        let mut rows = messages(frames).peekable();
        while rows.peek().is_some() {
            self.listen_until(WAIT, |sink| sink.unacknowledged.len() < WINDOW)?;
            let sent = self.unacknowledged.len();
            for (_, row) in rows.by_ref().take(WINDOW - sent) {
                self.last_id = self.last_id % u16::MAX + 1;
                let message = Publish::new(&self.address.topic, QoS::AtLeastOnce, row);
                self.unacknowledged.push_back(Publish { pkid: self.last_id, ..message });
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
}
