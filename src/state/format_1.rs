//! Brings the keys in a checkpoint of format 1 up to date: it has a UUID under the hash of its wrapper or its capitals.
//!
//! Its times and its numbers with separators are plain text there, and are found by their spelling: see
//! [`equality::spelling_hash`].

use super::Store;
use crate::document::equality::{self, Case, mix};
use crate::document::{Members, record};

/// The hash that these keys have now, if `stored` is the one that they had and that has changed.
pub fn new_hash(keys: Members, count: usize, stored: u64) -> Option<u64> {
    let keys = keys.take(count).map(|key| key.1);
    let is_its_case = |case: &Case| equality::spelling_hash_of_all(keys.clone(), *case) == Some(stored);
    let case = [Case::Exact, Case::Fold].into_iter().find(is_its_case)?;
    Some(keys.fold(0, |sum, key| mix(sum, equality::hash(key, case))))
}

/// The first `keys` slots of each record are its keys.
pub fn rehash(store: &mut Store, keys: usize) {
    let mut changed = Vec::new();
    store.each(|offset, record| {
        changed.extend(new_hash(record.slots(), keys, record.first_hash()).map(|hash| (offset, hash)))
    });
    changed.into_iter().for_each(|(offset, hash)| store.edit(offset, |bytes| record::set_hash(bytes, hash)));
}
