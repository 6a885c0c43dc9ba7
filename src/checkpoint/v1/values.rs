//! Reads the values, records and entries of format 1, and copies them into sections.

use super::layout::KeyedEntry;
use crate::document::Members;
use crate::document::equality::{self, Case, mix};
use crate::document::record;
use crate::error::Result;
use crate::state::snapshot::{Reader, Writer, decode, encode, misfit};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub struct Values<'r>(pub Reader<'r>);

/// What a frozen value is today. Their fields are matched by name.
pub fn recode<T: DeserializeOwned>(frozen: &impl Serialize) -> Result<T> {
    let mut bytes = Vec::new();
    encode(frozen, &mut bytes).and_then(|()| decode(&bytes))
}

/// The hash that keys have today. Format 1 has a UUID under the hash of its wrapper or of its capitals.
///
/// Its times and its numbers with separators are plain text, and are still found by their spelling: see
/// [`equality::spelling_hash_of_all`].
fn rehash(keys: Members, count: usize, stored: u64) -> u64 {
    let keys = keys.take(count).map(|key| key.1);
    let is_its_case = |case: &Case| equality::spelling_hash_of_all(keys.clone(), *case) == Some(stored);
    let case = [Case::Exact, Case::Fold].into_iter().find(is_its_case);
    case.map_or(stored, |case| keys.fold(0, |sum, key| mix(sum, equality::hash(key, case))))
}

impl Values<'_> {
    pub fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        postcard::from_bytes(self.0.item()?).map_err(misfit)
    }

    pub fn recoded<Frozen: Serialize + DeserializeOwned, T: DeserializeOwned>(&mut self) -> Result<T> {
        recode(&self.next::<Frozen>()?)
    }

    pub fn skip(&mut self) -> Result<()> {
        self.0.item().map(drop)
    }

    pub fn skip_entries(&mut self) -> Result<()> {
        while self.next::<Option<()>>()?.is_some() {}
        Ok(())
    }

    /// The first `keys` slots of each are its keys. With `is_timed`, those that have no sequence get one.
    pub fn records(&mut self, out: &mut Writer, keys: usize, is_timed: bool) -> Result<()> {
        let (mut left_bytes, mut sequence): (usize, u64) = (self.next()?, 0);
        while left_bytes > 0 {
            let stored = self.0.record()?.ok_or_else(|| misfit("its records end too soon"))?;
            left_bytes = left_bytes.saturating_sub(stored.bytes().len());
            let mut bytes = if is_timed { record::timed(stored, sequence) } else { stored.bytes().into() };
            record::set_hash(&mut bytes, rehash(stored.slots(), keys, stored.first_hash()));
            out.bytes(&bytes)?;
            sequence += 1;
        }
        out.end()?;
        out.value(&self.next::<usize>()?)
    }

    /// `write` appends what an entry holds.
    fn entries<T: DeserializeOwned>(
        &mut self,
        out: &mut Writer,
        write: impl Fn(T, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        while let Some((key, value)) = self.next::<Option<(Vec<i64>, T)>>()? {
            out.entry(&key, |entry| write(value, entry))?;
        }
        out.end()
    }

    pub fn sorted<T: Serialize + DeserializeOwned>(&mut self, out: &mut Writer) -> Result<()> {
        self.entries(out, |value: T, entry| encode(&value, entry))
    }

    pub fn sorted_records(&mut self, out: &mut Writer) -> Result<()> {
        self.entries(out, |records: Vec<u8>, entry| {
            entry.extend(records);
            Ok(())
        })
    }

    pub fn keyed<T: Serialize + DeserializeOwned>(&mut self, out: &mut Writer) -> Result<()> {
        self.entries(out, |(hash, keys, item): KeyedEntry<T>, entry| {
            encode(&(rehash(Members(&keys), usize::MAX, hash), &keys, item), entry)
        })?;
        out.value(&json!({ "next_serial": self.next::<i64>()?, "kept": self.next::<usize>()? }))
    }
}
