//! What a crash costs a job that has checkpoints, where that is more than nothing.

use crate::connect::broker::Protocol;
use crate::connect::{Location, can_be_cut, url};
use crate::message::{Message, Setting, message};
use crate::spec::Spec;

/// `locations` are those of its streams.
pub fn promises<'l>(job: &Spec, locations: impl Iterator<Item = &'l Location>) -> Vec<Message> {
    let inputs = locations.filter_map(|location| match location {
        _ if location.is_pipe() => Some(format!(
            "{} cannot be read again, so at most once: after a restart the rows written stay, and documents read since the last checkpoint are forgotten",
            location.name()
        )),
        Location::Broker(address) if address.protocol == Protocol::Mqtt => Some(format!(
            "{} gives each message at least once: after a crash, those not yet acknowledged come again. Those published at QoS 0, or past the broker's queue limit, can be lost",
            address.name
        )),
        _ => None,
    });
    let outputs = job
        .outputs()
        .filter(|output| !output.target.as_deref().is_some_and(|path| can_be_cut(path) || path.is_dir()))
        .map(|output| {
            let name = output.target.as_ref().map_or("stdout".into(), |path| url::redacted(&path.to_string_lossy()));
            format!("{name} gets each row at least once: after a crash, those since the last checkpoint come again")
        });
    let setting = if job.outputs().any(|output| output.stored.is_some()) { Setting::Warehouse } else { Setting::State };
    let mut all: Vec<Message> = inputs.chain(outputs).map(|promise| message!(setting, ": {promise}")).collect();
    all.dedup();
    all
}
