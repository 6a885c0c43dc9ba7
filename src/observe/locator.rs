//! Where a document is in its input.

use crate::connect::Part;
use crate::format::Format;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub struct Locator {
    pub part: Arc<Part>,
    /// A line; in BSON a byte offset; in Parquet and Arrow a row; from a broker, the message's offset or number.
    pub position: u64,
    /// From a broker, the message's partition, if it has one.
    #[serde(with = "in_a_tuple")]
    pub message: Option<Option<u32>>,
}

/// CBOR has only one null, so it would read `Some(None)` back as `None`.
mod in_a_tuple {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(message: &Option<Option<u32>>, serializer: S) -> Result<S::Ok, S::Error> {
        message.map(|partition| (partition,)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<u32>>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|(partition,)| partition))
    }
}

impl Locator {
    pub fn at(part: Arc<Part>, position: u64) -> Self {
        Self { part, position, message: None }
    }

    pub(super) fn to_json(&self) -> Map<String, Value> {
        let unit = match (self.part.format, self.message) {
            (Format::Bson, _) | (_, Some(_)) => "offset",
            (Format::Parquet | Format::Arrow, _) => "row",
            _ => "line",
        };
        let partition = self.message.flatten().map(|partition| ("partition".into(), partition.into()));
        [("input".into(), self.part.name.clone().into())]
            .into_iter()
            .chain(partition)
            .chain([(unit.into(), self.position.into())])
            .collect()
    }
}

impl std::fmt::Display for Locator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { part, position, .. } = self;
        match self.message {
            Some(Some(partition)) => write!(f, "{}:partition {partition}, offset {position}", part.name),
            Some(None) => write!(f, "{}:message {position}", part.name),
            None if part.format == Format::Bson => write!(f, "{}:byte {position}", part.name),
            // A fault of the file as a whole.
            None if part.format.is_columnar() && *position == 0 => f.write_str(&part.name),
            None if part.format.is_columnar() => write!(f, "{}:row {position}", part.name),
            None => write!(f, "{}:{position}", part.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::snapshot::{chunks_of, reader_of};

    #[test]
    fn a_checkpoint_tells_a_line_from_a_message_with_no_partition() {
        for message in [None, Some(None), Some(Some(3))] {
            let locator = Locator { message, ..Locator::at(Arc::new(Part::new("feed".into(), Format::Json)), 7) };
            let restored: Locator = reader_of(chunks_of(|out| out.value(&locator))).value().unwrap();
            assert_eq!(restored.to_string(), locator.to_string());
        }
    }
}
