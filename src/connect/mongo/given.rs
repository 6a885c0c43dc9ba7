//! Remembers which documents a scan has given, among those that the server will send again when it is resumed.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Past this many documents, only their number and checksum are kept.
const MAX_HASHES: usize = 1 << 18;

#[derive(Default, Clone, Serialize, Deserialize)]
pub(super) struct Given {
    count: u64,
    /// Signed, as BSON's numbers are.
    sum: i64,
    /// Eight bytes for each document.
    #[serde(with = "serde_bytes")]
    hashes: Vec<u8>,
}

impl Given {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn stored_bytes(&self) -> usize {
        self.hashes.len()
    }

    pub fn add(&mut self, hash: u64) {
        (self.count, self.sum) = (self.count + 1, self.sum.wrapping_add_unsigned(hash));
        if self.count <= MAX_HASHES as u64 {
            self.hashes.extend(hash.to_le_bytes());
        } else {
            self.hashes = Vec::new();
        }
    }

    /// Forgets older documents, but keeps at least the last `count`.
    pub fn keep_last(&mut self, count: usize) {
        if self.count >= 2 * count as u64 {
            std::mem::take(self).each_hash().rev().take(count).rev().for_each(|hash| self.add(hash));
        }
    }

    fn each_hash(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator {
        self.hashes.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes))
    }

    pub fn repeats(&self) -> Repeats {
        if self.count > MAX_HASHES as u64 {
            return Repeats::First { count: self.count, sum: self.sum };
        }
        let mut counts = HashMap::default();
        self.each_hash().for_each(|hash| *counts.entry(hash).or_default() += 1);
        Repeats::Anywhere(counts)
    }
}

/// The documents that a resumed scan has yet to pass over.
pub(super) enum Repeats {
    /// By hash, how many.
    Anywhere(HashMap<u64, u32>),
    /// They must come before any other.
    First { count: u64, sum: i64 },
}

impl Repeats {
    /// Whether the next document is one of them.
    pub fn take(&mut self, hash: u64) -> bool {
        match self {
            Self::Anywhere(counts) => {
                counts.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
            }
            Self::First { count: 0, .. } => false,
            Self::First { count, sum } => {
                (*count, *sum) = (*count - 1, sum.wrapping_sub_unsigned(hash));
                true
            }
        }
    }

    /// Whether all that were passed over had been given. Ask at a document that is no repeat, or at the end.
    pub fn were_given(&self) -> bool {
        matches!(self, Self::Anywhere(_) | Self::First { count: 0, sum: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is new in `again`, after `earlier` was given.
    fn resume(earlier: impl IntoIterator<Item = u64>, again: impl IntoIterator<Item = u64>) -> Option<Vec<u64>> {
        let mut given = Given::default();
        earlier.into_iter().for_each(|hash| given.add(hash));
        let stored = bson::serialize_to_vec(&given).unwrap();
        let mut repeats = bson::deserialize_from_slice::<Given>(&stored).unwrap().repeats();
        let new = again.into_iter().filter(|hash| !repeats.take(*hash)).collect();
        repeats.were_given().then_some(new)
    }

    #[test]
    fn a_few_documents_are_known_in_any_order_and_as_often_as_they_came() {
        assert_eq!(resume([1, 2, 2, u64::MAX], [5, 2, u64::MAX, 2, 2]), Some(vec![5, 2]));
    }

    #[test]
    fn many_documents_must_come_first_again() {
        let many = MAX_HASHES as u64 + 1;
        assert_eq!(resume(0..many, (0..many).rev().chain([7])), Some(vec![7]));
        assert_eq!(resume(0..many, 1..many + 2), None);
        assert_eq!(resume(0..many, 0..many - 1), None);
    }

    #[test]
    fn only_older_documents_are_forgotten() {
        let mut given = Given::default();
        for hash in 0..100 {
            given.add(hash);
            given.keep_last(4);
        }
        let mut repeats = given.repeats();
        assert!((96..100).all(|hash| repeats.take(hash)) && !repeats.take(90));
    }
}
