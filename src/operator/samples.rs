//! Records for the operators' unit tests.

use super::rows::Collected;
use crate::document::equality::{self, Case, mix};
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Value, pack};

/// A record for each key and time, numbered in order. The key is its one slot.
pub fn records<'k>(entries: impl IntoIterator<Item = (&'k str, i64)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (sequence, (key, time_us)) in (0..).zip(entries) {
        let (at, span, key) = (bytes.len(), Span { start_us: time_us, end_us: time_us }, Value::text(key));
        record::start(&mut bytes, Some(span), Place::NOWHERE);
        pack(&mut bytes, b"", key);
        record::finish(&mut bytes, at, &[mix(0, equality::hash(key, Case::Exact))]);
        record::set_timing(&mut bytes, at, span, sequence);
    }
    bytes
}

/// Takes the rows so far, as their records' times.
pub fn times(rows: &mut Collected) -> Vec<[Option<i64>; 2]> {
    rows.drain(..).map(|pair| pair.map(|bytes| Some(Record::at(&bytes?, 0).span().start_us))).collect()
}
