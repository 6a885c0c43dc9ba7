//! How far each partition of a Kafka topic has been read.

use crate::connect::SourcePosition;
use crate::connect::position::{decode_mark, encode_mark};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The offset of the next message.
    pub next: i64,
    /// A hash of the message before that. A topic that was made anew has another there.
    pub fingerprint: Option<u64>,
}

impl Place {
    pub fn at(next: i64) -> Self {
        Self { next, fingerprint: None }
    }
}

/// By partition.
pub type Places = BTreeMap<i32, Place>;

/// One process's position, with the partitions of the others as `shared` has them.
pub fn with_other_partitions(own: &SourcePosition, shared: &SourcePosition) -> SourcePosition {
    let places = |position: &SourcePosition| match position {
        SourcePosition::Server(bytes) => decode_mark(bytes).unwrap_or_default(),
        _ => Places::new(),
    };
    SourcePosition::Server(encode_mark(&places(shared).into_iter().chain(places(own)).collect::<Places>()))
}
