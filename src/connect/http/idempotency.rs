//! Gives each row a key that no other row has, and that it has again when a restart makes it again.
//!
//! A row's number would not do: two live inputs may take other turns after a restart, and a server would then drop a new
//! row for an old one's key. So a key is made of the row's content, and of how many equal rows came before it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// Counting starts afresh, under a new salt, after this many different rows. That bounds the memory.
const MAX_COUNTED: usize = 1 << 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    /// Sets these keys apart from those of other jobs, outputs and processes.
    #[serde(with = "serde_bytes")]
    salt: [u8; 32],
    /// By a hash of the row. Two rows that share one only share a count.
    counts: BTreeMap<u64, u64>,
}

impl Keys {
    /// The same `seed` gives the same keys. With none, they are new.
    pub fn new(seed: Option<&[u8]>) -> std::io::Result<Self> {
        let mut salt = Sha256::digest(seed.unwrap_or_default()).into();
        if seed.is_none() {
            getrandom::fill(<[u8; 32]>::as_mut_slice(&mut salt)).map_err(std::io::Error::other)?;
        }
        Ok(Self { salt, counts: BTreeMap::new() })
    }

    /// Spelt as a UUID of version 8, since some servers take nothing but a UUID.
    pub fn next(&mut self, row: &[u8]) -> String {
        if self.counts.len() >= MAX_COUNTED {
            *self = Self { salt: Sha256::digest(self.salt).into(), counts: BTreeMap::new() };
        }
        let count = self.counts.entry(xxhash_rust::xxh3::xxh3_64(row)).or_default();
        *count += 1;
        let mut key =
            Sha256::new().chain_update(self.salt).chain_update(count.to_le_bytes()).chain_update(row).finalize();
        (key[6], key[8]) = (key[6] & 0x0f | 0x80, key[8] & 0x3f | 0x80);
        [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&key[group])).join("-")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn keyed(mut keys: Keys, rows: &[u32]) -> BTreeSet<(String, u32)> {
        rows.iter().map(|&row| (keys.next(&row.to_le_bytes()), row)).collect()
    }

    #[test]
    fn rows_that_come_again_in_another_order_have_the_same_keys() {
        let (mut random, mut keys) = (fastrand::Rng::with_seed(1), Keys::new(None).unwrap());
        let mut rows: Vec<u32> = (0..2000).map(|_| random.u32(..500)).collect();
        rows.iter().for_each(|row| drop(keys.next(&row.to_le_bytes())));
        let first = keyed(keys.clone(), &rows);
        random.shuffle(&mut rows);
        assert_eq!((first.len(), first), (rows.len(), keyed(keys, &rows)));
    }

    #[test]
    fn equal_rows_differ_however_far_apart_and_memory_is_bounded() {
        let mut keys = Keys::new(Some(b"job")).unwrap();
        let rows = [0, 0].into_iter().chain(1..MAX_COUNTED + 10).chain([0, 0]);
        let all: BTreeSet<String> = rows.clone().map(|row| keys.next(&row.to_le_bytes())).collect();
        assert_eq!((all.len(), keys.counts.len()), (rows.count(), 11));
    }
}
