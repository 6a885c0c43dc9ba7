//! Finds the record that a withdrawal takes back.

use crate::document::record::Record;
use crate::state::Sorted;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// The same for two records that have one time and content.
pub(super) fn digest(record: Record) -> [i64; 2] {
    let hash = xxh3_128_with_seed(record.content(), record.span().start_us as u64);
    [(hash >> 64) as i64, hash as i64]
}

/// A number for each record that stands, by its digest.
#[derive(Debug, Default)]
pub struct Serials(pub Sorted<3>);

impl Serials {
    pub fn add(&mut self, record: Record, serial: i64) {
        let [high, low] = digest(record);
        self.0.insert([high, low, serial], ());
    }

    /// That of the oldest record like this one, which no longer stands. `None` if there is none.
    pub fn withdraw(&mut self, record: Record) -> Option<i64> {
        let [high, low] = digest(record);
        let key = self.0.first_in([high, low, i64::MIN]..=[high, low, i64::MAX])?;
        self.0.remove(key).map(|()| key[2])
    }
}
