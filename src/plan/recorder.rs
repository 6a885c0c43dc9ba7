//! Writes the record of one document or row: its span, place, keys, slots and hashes.

use super::Dissector;
use crate::document::equality::{self, Case, mix};
use crate::document::geometry::Place;
use crate::document::hasher::Hasher;
use crate::document::place::PlaceReader;
use crate::document::record::{self, DELETION, RETIRED, UNMATCHABLE};
use crate::document::time::Span;
use crate::document::{Builder, Kind, Value};
use crate::expr::Scope;
use crate::message::Message;
use crate::render::Original;

const MAX_KEY_COMBINATIONS: usize = 100_000;

/// A dissector, with the buffers that it writes records by.
pub struct Recorder<'d> {
    pub dissector: &'d Dissector,
    places: PlaceReader,
    hashes: Vec<u64>,
}

impl<'d> Recorder<'d> {
    pub fn new(dissector: &'d Dissector) -> Self {
        Self { dissector, places: PlaceReader::new(dissector.scope.space), hashes: Vec::new() }
    }

    /// Appends the record of the document or row in `scope`. If the selection drops it, it is marked as retired.
    #[inline(always)]
    pub fn write(
        &mut self,
        out: &mut Builder,
        scope: &Scope,
        (span, place): (Span, Place),
        original: Option<&Original>,
    ) -> Result<(), Message> {
        let is_dropped = self.dissector.selection.as_ref().is_some_and(|selection| !selection.holds(scope));
        if is_dropped && !self.dissector.has_successors {
            record::add_retired(&mut out.bytes);
            return Ok(());
        }
        self.write_whole(out, scope, (span, place), original, is_dropped)
    }

    /// Appends the record of a deletion, which no selection hides.
    pub fn write_deletion(&mut self, out: &mut Builder, scope: &Scope, span: Span) -> Result<(), Message> {
        let record_at = out.bytes.len();
        self.write_whole(out, scope, (span, Place::NOWHERE), None, false)?;
        record::set_change(&mut out.bytes, record_at, DELETION, 0);
        Ok(())
    }

    #[inline(always)]
    fn write_whole(
        &mut self,
        out: &mut Builder,
        scope: &Scope,
        (span, place): (Span, Place),
        original: Option<&Original>,
        is_dropped: bool,
    ) -> Result<(), Message> {
        let (Self { dissector, places, hashes }, record_at) = (self, out.bytes.len());
        let joined_place = match &dissector.compared_place {
            Some(expr) => places
                .read(expr.value(scope, &mut None), || expr.place_context(scope))
                .map_or(Place::NOWHERE, |read| read.0),
            None => dissector.carried(place),
        };
        hashes.clear();
        hashes.push(0);
        record::start(&mut out.bytes, dissector.is_timed.then_some(span), joined_place);
        for (key, case) in &dissector.keys {
            let holder = &mut None;
            let key = key.value(scope, holder);
            Hasher::with_installed(|hasher| hash_key(hasher, key, *case, hashes))?;
            out.leaf(b"", key);
        }
        let can_match = dissector.write_slots(out, scope, original)?;
        record::finish(&mut out.bytes, record_at, hashes);
        let is_lost = dissector.is_placed && joined_place.is_nowhere();
        if !can_match
            || hashes.is_empty()
            || is_lost
            || is_dropped
            || dissector.guard.as_ref().is_some_and(|guard| !guard.holds(scope))
        {
            record::mark(&mut out.bytes, record_at, if is_dropped { RETIRED } else { UNMATCHABLE });
        }
        Ok(())
    }
}

#[inline(always)]
pub(super) fn has_one_hash(key: Value) -> bool {
    key.kind != Kind::Array && !key.is_null() && !equality::is_respelt(key)
}

/// Extends each of `hashes` by each of the key's items. A null key leaves none.
#[inline(always)]
pub(super) fn hash_key(hasher: &Hasher, key: Value, case: Case, hashes: &mut Vec<u64>) -> Result<(), Message> {
    match &mut hashes[..] {
        [only] if has_one_hash(key) => *only = mix(*only, hasher.value(key, case)),
        _ => *hashes = combinations(hasher, key, case, hashes)?,
    }
    Ok(())
}

fn combinations(hasher: &Hasher, key: Value, case: Case, hashes: &[u64]) -> Result<Vec<u64>, Message> {
    let mut items = Vec::new();
    key.each_item(|item| items.extend(hasher.all_of(item, case).filter(|_| !item.is_null())));
    items.sort_unstable();
    items.dedup();
    if hashes.len() * items.len() > MAX_KEY_COMBINATIONS {
        return Err("its keys have more than the limit of 100,000 combinations".into());
    }
    Ok(hashes.iter().flat_map(|&hash| items.iter().map(move |&item| mix(hash, item))).collect())
}
