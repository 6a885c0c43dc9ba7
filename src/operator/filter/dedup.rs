//! Remembers what has passed, to recognise what repeats it in key, place and time.

use crate::document::equality::{self, Case, equal_whole, mix};
use crate::document::geometry::{Place, Radius, Space};
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Kind, Value, pack, word};
use crate::error::Result;
use crate::state::snapshot::{Reader, Writer, unchanged};
use crate::state::{Disk, Index, Layout, Query, Scratch, Spill, Store, Structure};

/// Comparing a place with this many others is quicker than keeping a tree of them.
const FEW: usize = 24;

#[derive(Debug, Clone, Copy)]
pub struct Tolerances {
    /// How many keys an identity has, in its first slots.
    pub keys: usize,
    pub case: Case,
    pub radius_m: Option<f64>,
    pub space: Space,
    pub window_us: Option<i64>,
}

impl Tolerances {
    fn index(&self, structure: Structure) -> Index {
        Index::new(Layout {
            structure,
            window_us: self.window_us.map(|window_us| 2 * window_us),
            by_span: false,
            space: Some(self.space).filter(|_| structure == Structure::Tree),
            radius_m: self.radius_m.unwrap_or(0.0),
            radius_slot: None,
            terms: None,
        })
    }

    /// The hash of an identity's keys as they are spelt, if that is another than its own.
    pub fn spelling_hash(&self, identity: Record) -> Option<u64> {
        equality::spelling_hash_of_all(identity.slots().take(self.keys).map(|key| key.1), self.case)
    }

    /// Appends the record that dedup compares, and returns where it starts; `None` if a key or the place is lacking.
    #[inline(always)]
    pub fn write_identity<'v>(
        &self,
        out: &mut Vec<u8>,
        keys: impl Iterator<Item = Value<'v>> + Clone,
        place: Place,
    ) -> Option<usize> {
        let place = if self.radius_m.is_some() {
            Some(place.first()).filter(|place| !place.is_nowhere())?
        } else {
            Place::NOWHERE
        };
        let hash =
            keys.clone().try_fold(0, |sum, key| (!key.is_null()).then(|| mix(sum, equality::hash(key, self.case))))?;
        let at = out.len();
        record::start(out, Some(Span::default()), place);
        keys.for_each(|key| pack(out, b"", key));
        record::finish(out, at, &[hash]);
        Some(at)
    }
}

#[derive(Debug)]
pub struct Dedup {
    tolerances: Tolerances,
    radius: Option<Radius>,
    /// Each record's span runs from its time to when it is forgotten.
    store: Store,
    /// By key and time, which mostly leaves few to compare places with. Once it has not, by place too.
    index: Index,
    has_tree: bool,
    scratch: Scratch,
    /// Whether it came from a checkpoint, and so may have keys under the hash of their spelling.
    is_resumed: bool,
    /// The time of the record that the last identity repeated, or its own.
    original_us: i64,
}

impl Dedup {
    pub fn new(tolerances: Tolerances) -> Self {
        let Tolerances { radius_m, space, .. } = tolerances;
        Self {
            tolerances,
            radius: radius_m.map(|radius_m| Radius::new(radius_m, space)),
            store: Store::default(),
            index: tolerances.index(Structure::Hash),
            has_tree: false,
            scratch: Scratch::default(),
            is_resumed: false,
            original_us: 0,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.store.memory_bytes() + self.index.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk, what: Spill) {
        self.store.spill(disk);
        if what == Spill::Everything {
            self.index.spill(disk);
        }
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        self.store.snapshot(out)
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        (self.store, self.is_resumed) = (Store::restore(input, 0, &mut unchanged)?.0, true);
        self.index.rebuild(&self.store);
        Ok(())
    }

    /// Returns the note of the earliest record that `identity` repeats; failing that, remembers it with `note`.
    /// It suppresses others until the watermark has passed both its window and `lifetime`.
    pub fn admit(&mut self, identity: Record, lifetime: Span, watermark_us: i64, note: [u64; 2]) -> Option<[u64; 2]> {
        let Tolerances { keys, case, space, .. } = self.tolerances;
        let time_us = lifetime.start_us;
        self.index.prepare(identity, &self.store);
        self.index.settle();
        self.original_us = time_us;
        let window = self.last_window();
        let agrees = |earlier: Record| {
            let span = earlier.span();
            (window.start_us..=window.end_us).contains(&span.start_us)
                && span.end_us >= watermark_us
                && earlier.slots().zip(identity.slots()).take(keys).all(|(a, b)| equal_whole(a.1, b.1, case))
                && self.radius.as_ref().is_none_or(|radius| earlier.place().is_near(identity.place(), radius, space))
        };
        let (mut earliest, mut met) = (None::<(usize, [u64; 2])>, 0);
        let as_spelt = self.is_resumed.then(|| self.tolerances.spelling_hash(identity)).flatten().map(|hash| {
            let mut bytes = identity.bytes().to_vec();
            record::set_hash(&mut bytes, hash);
            bytes
        });
        for record in [identity].into_iter().chain(as_spelt.as_deref().map(Record::whole)) {
            let query = Query { record, window, margin_m: self.tolerances.radius_m.unwrap_or(0.0) };
            let _is_prepared = self.index.probe(query, &mut self.scratch, |offset| {
                met += 1;
                if earliest.is_none_or(|earliest| offset < earliest.0)
                    && let held = self.store.get(offset)
                    && agrees(held.record())
                {
                    self.original_us = held.record().span().start_us;
                    let note = held.record().slot(keys).data;
                    earliest = Some((offset, [word(note, 0), word(note, 8)]));
                }
                true
            });
        }
        if met > FEW && self.radius.is_some() && !std::mem::replace(&mut self.has_tree, true) {
            self.index = self.tolerances.index(Structure::Tree);
            self.index.rebuild(&self.store);
        }
        if let Some((_, note)) = earliest {
            return Some(note);
        }
        let offset = self.store.push_with(|bytes| {
            let at = bytes.len();
            bytes.extend_from_slice(identity.bytes());
            pack(bytes, b"", Value::new(Kind::Opaque, note.map(u64::to_le_bytes).as_flattened()));
            record::finish(bytes, at, &[identity.first_hash()]);
            record::set_timing(bytes, at, Span { start_us: time_us, end_us: window.end_us.max(lifetime.end_us) }, 0);
        });
        self.index.insert(self.store.get(offset).record(), offset, &self.store);
        None
    }

    /// The times at which the last identity is a repeat from now on.
    pub fn last_window(&self) -> Span {
        let around = |window_us| Span { start_us: self.original_us - window_us, end_us: self.original_us + window_us };
        self.tolerances.window_us.map_or(Span::ALWAYS, around)
    }

    pub fn expire(&mut self, watermark_us: i64) {
        let can_expire = self.tolerances.window_us.is_some() && watermark_us > i64::MIN;
        if can_expire
            && self.store.is_due_for_sweep()
            && self.store.sweep(|record| record.span().end_us >= watermark_us)
        {
            self.index.rebuild(&self.store);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::samples;

    #[test]
    fn a_duplicate_names_the_earliest_within_its_window_and_is_not_remembered_itself() {
        let tolerances =
            Tolerances { keys: 1, case: Case::Exact, radius_m: None, space: Space::Globe, window_us: Some(10) };
        let (mut dedup, bytes) =
            (Dedup::new(tolerances), samples::records([("a", 0), ("b", 1), ("a", 10), ("a", 11), ("a", 5)]));
        let admit =
            |record: Record| dedup.admit(record, record.span(), i64::MIN, [record.sequence(), 0]).map(|note| note[0]);
        assert_eq!(
            record::list(&bytes).into_iter().map(admit).collect::<Vec<_>>(),
            [None, None, Some(0), None, Some(0)]
        );
    }
}
