//! Kafka, through librdkafka.

mod assignment;
mod client;
mod group;
mod partitions;
mod settings;
mod sink;
mod source;

pub use settings::check;
pub use sink::TopicWriter;
pub use source::TopicReader;

use super::Address;
