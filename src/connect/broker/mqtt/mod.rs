//! MQTT at QoS 1: version 5, or 3.1.1 with a broker that has no other.

mod link;
mod retained;
mod sink;
mod socket;
mod source;
mod topic;
mod wire;

pub use sink::TopicWriter;
pub use source::TopicReader;

use super::Address;
use crate::error::{Result, bail, suggestion};

const SETTINGS: [&str; 4] = ["client_id", "ca", "cert", "key"];

fn is_secure(address: &Address) -> bool {
    address.name.starts_with("mqtts:")
}

fn host_and_port(address: &Address) -> Result<(&str, u16)> {
    let usual_port = if is_secure(address) { 8883 } else { 1883 };
    // An IPv6 address has colons of its own, in brackets.
    match address.hosts.rsplit_once(':').filter(|split| !split.1.ends_with(']')) {
        _ if address.hosts.contains(',') => bail!("{}: MQTT takes one host", address.name),
        None => Ok((&address.hosts, usual_port)),
        Some((host, port)) if let Ok(port) = port.parse() => Ok((host, port)),
        Some(_) => bail!("{}: the port is not a number up to 65535", address.name),
    }
}

pub fn check(address: &Address) -> Result<()> {
    let name = &address.name;
    for (setting, value) in &address.settings {
        if !SETTINGS.contains(&&**setting) {
            bail!("{name}: MQTT's settings are client_id, ca, cert and key{}", suggestion(setting, SETTINGS));
        }
        if value.is_empty() {
            bail!("{name}: {setting}= needs a value");
        }
        if setting != "client_id" && !is_secure(address) {
            bail!("{name}: {setting}= is for TLS, which needs mqtts://");
        }
    }
    if address.setting("cert").is_some() != address.setting("key").is_some() {
        bail!("{name}: cert= and key= go together");
    }
    if !rumqttc::valid_filter(&address.topic) {
        bail!("{name}: a wildcard stands for a whole level, and # comes last, as in hall/+/door/#");
    }
    host_and_port(address).map(drop)
}
