//! A few records, with their slots unpacked and their keys hashed.

use crate::document::Value;
use crate::document::equality::Case;
use crate::document::hasher::Hasher;
use crate::document::record::Record;
use crate::state::mix_column;

pub(super) struct Batch<'r> {
    values: Vec<Value<'r>>,
    width: usize,
    keys: Vec<Value<'r>>,
    key_count: usize,
    /// Of each record's keys, as a `Keyed` has them.
    pub hashes: Vec<u64>,
}

impl<'r> Batch<'r> {
    /// Unpacks the slots up to the last of `keys` and `others`.
    pub fn new<'s>(
        records: &[Record<'r>],
        (keys, case): (&'s [usize], Case),
        others: impl IntoIterator<Item = &'s usize>,
    ) -> Self {
        let width = keys.iter().chain(others).max().map_or(0, |last| last + 1);
        let (mut values, mut hashes) = (vec![Value::MISSING; records.len() * width], vec![0; records.len()]);
        for (record, row) in records.iter().zip(values.chunks_exact_mut(width.max(1))) {
            for (place, (_, value)) in row.iter_mut().zip(record.slots()) {
                *place = value;
            }
        }
        let mut picked = Vec::with_capacity(records.len() * keys.len());
        values.chunks_exact(width.max(1)).for_each(|row| picked.extend(keys.iter().map(|&slot| row[slot])));
        Hasher::with_installed(|hasher| {
            for &slot in keys {
                mix_column(&mut hashes, values.chunks_exact(width).map(|row| row[slot]), |key| hasher.value(key, case));
            }
        });
        Self { values, width, keys: picked, key_count: keys.len(), hashes }
    }

    #[inline(always)]
    pub fn values(&self, row: usize) -> &[Value<'r>] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn keys(&self, row: usize) -> &[Value<'r>] {
        &self.keys[row * self.key_count..][..self.key_count]
    }
}
