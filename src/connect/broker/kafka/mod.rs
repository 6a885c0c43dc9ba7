//! Kafka, through librdkafka.

mod client;
mod partitions;
mod settings;
mod sink;
mod source;

pub use settings::check;
pub use sink::TopicWriter;
pub use source::TopicReader;

use super::Address;
