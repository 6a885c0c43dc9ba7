//! Message brokers, as inputs and as outputs.
#![cfg_attr(not(all(feature = "kafka", feature = "mqtt")), allow(dead_code, unused_variables))]

mod address;
mod blocks;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "mqtt")]
mod mqtt;
mod places;
mod subscription;

pub use address::{Address, Dependence, KEY_PLACEHOLDER, Protocol};
pub use places::{Place, Places, with_other_partitions};

use super::outage;
use super::{BlockSender, Output, ReadSettings};
use crate::connect::Warn;
use crate::error::{Error, ErrorKind, Result};
use crate::stop::Stop;
use std::sync::Arc;
use std::thread::Scope;
use std::time::Duration;

fn lacks(protocol: Protocol) -> Error {
    let (name, feature) = if protocol == Protocol::Kafka { ("Kafka", "kafka") } else { ("MQTT", "mqtt") };
    Error::of(
        ErrorKind::MissingFeature,
        format!("this docjoin was built without {name}; build it again with --features {feature}"),
    )
}

/// The client runs on a thread of `scope`.
pub fn read<'s>(
    address: &Address,
    how: &ReadSettings,
    sender: &Arc<dyn BlockSender>,
    scope: &'s Scope<'s, '_>,
) -> Result<()> {
    if let Some(format) = how.format.filter(|format| format.is_columnar()) {
        let why = crate::message::message!("a broker's messages cannot be read as ", format.name());
        return Err(crate::Error::invalid(crate::message::Setting::Format, why));
    }
    match address.protocol {
        #[cfg(feature = "kafka")]
        Protocol::Kafka => {
            subscription::read(kafka::TopicReader::new(address, how, sender.clone())?, address, how, sender, scope)
        }
        #[cfg(feature = "mqtt")]
        Protocol::Mqtt => {
            subscription::read(mqtt::TopicReader::new(address, how, sender.clone())?, address, how, sender, scope)
        }
        #[allow(unreachable_patterns)]
        protocol => Err(lacks(protocol)),
    }
}

/// It takes whole rows, framed as [`crate::render::messages`] reads them.
pub fn open_sink(address: &Address, patience: Duration, warn: Warn, stop: &Stop) -> Result<Box<dyn Output>> {
    match address.protocol {
        #[cfg(feature = "kafka")]
        Protocol::Kafka => Ok(Box::new(kafka::TopicWriter::new(address, patience, warn, stop)?)),
        #[cfg(feature = "mqtt")]
        Protocol::Mqtt => Ok(Box::new(mqtt::TopicWriter::new(address, patience, warn, stop)?)),
        #[allow(unreachable_patterns)]
        protocol => Err(lacks(protocol)),
    }
}

/// A name that no other client has, within the 23 letters and digits that every MQTT broker takes.
fn fresh_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("docjoin{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// A client name of its own for each input, since two under one name would each get only some of the messages.
fn numbered_name(name: &str, twin: usize) -> String {
    if twin == 0 { name.into() } else { format!("{name}-{}", twin + 1) }
}

/// Refuses an address whose settings its protocol does not take.
fn check(address: &Address) -> Result<()> {
    match address.protocol {
        #[cfg(feature = "kafka")]
        Protocol::Kafka => kafka::check(address),
        #[cfg(feature = "mqtt")]
        Protocol::Mqtt => mqtt::check(address),
        #[allow(unreachable_patterns)]
        protocol => Err(lacks(protocol)),
    }
}
