//! Kafka, through librdkafka.

mod client;
mod partitions;
mod settings;
mod sink;
mod source;

pub use settings::check;
pub use sink::Sink;
pub use source::Source;

use super::Address;
