//! Hashes the keys of many rows, one column at a time.

use crate::document::equality::mix;
use crate::document::{Kind, Value, same_bytes};

/// Mixes the `hash` of each value into its row's. Text can take long to read, and often repeats the row before.
#[inline(always)]
pub fn mix_column<'v>(hashes: &mut [u64], column: impl Iterator<Item = Value<'v>>, hash: impl Fn(Value) -> u64) {
    let mut last: Option<(&[u8], u64)> = None;
    for (sum, value) in hashes.iter_mut().zip(column) {
        let own = match last {
            Some((text, known)) if value.kind == Kind::Text && same_bytes(text, value.data) => known,
            _ => hash(value),
        };
        if value.kind == Kind::Text {
            last = Some((value.data, own));
        }
        *sum = mix(*sum, own);
    }
}
