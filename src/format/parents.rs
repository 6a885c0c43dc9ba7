//! The fields of the envelope around a record, which `$parent` reads.
//!
//! Those before the record are gathered on the way to it. If one that the job reads is not among them, a second scan
//! runs ahead from the record, and delivers nothing. What it learns stays in the frame, so an envelope is read twice
//! and not once for each record.

use super::{Format, ParentField, Reading};
use crate::document::{Builder, Kind, Members, Value, pack};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// What a look ahead has found in the rest of one level.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Later {
    /// The first wanted field of each name, packed.
    pub fields: Vec<u8>,
    /// No more will be found.
    pub is_complete: bool,
}

fn object(fields: &[u8]) -> Value<'_> {
    Value::new(Kind::Object, fields)
}

/// Where a field is, as far as is known. Levels count from the outermost.
#[derive(PartialEq)]
pub(super) enum FieldLocation {
    /// Before the record, or nowhere.
    NotLater,
    Later(usize),
    Unknown,
}

impl ParentField {
    fn is_in(&self, fields: &[u8]) -> bool {
        self.name.as_ref().is_some_and(|name| !object(fields).children(name.as_bytes()).is_empty())
    }

    /// Whether it need not be looked for after a record that has these levels.
    fn is_settled_by(&self, levels: &[&[u8]], format: Format) -> bool {
        let is_attribute = format == Format::Xml && self.name.as_ref().is_some_and(|name| name.starts_with('@'));
        is_attribute || levels.iter().rev().skip(self.skipped).any(|fields| self.is_in(fields))
    }

    /// Searches the rest of each of `depth` levels, the nearest first.
    pub(super) fn find_later(&self, later: &[Later], depth: usize) -> FieldLocation {
        for level in (0..depth.saturating_sub(self.skipped)).rev() {
            match later.get(level) {
                Some(rest) if self.is_in(&rest.fields) || (rest.is_complete && self.name.is_none()) => {
                    return FieldLocation::Later(level);
                }
                Some(rest) if rest.is_complete => {}
                _ => return FieldLocation::Unknown,
            }
        }
        FieldLocation::NotLater
    }
}

/// The envelope at one place in a scan.
#[derive(Default)]
pub(super) struct Parents {
    /// Each level's wanted fields, the innermost first.
    packed: Builder,
    pub depth: usize,
    /// The fields that the job reads, and that have not come yet.
    pub lacking: Vec<ParentField>,
    /// A record here must wait for a look ahead.
    pub are_incomplete: bool,
    /// Set if this scan is a look ahead.
    search: Option<Search>,
    /// That look ahead has learnt all that it has to.
    pub ends_look_ahead: bool,
}

struct Search {
    /// One for each level around the waiting record.
    later: Vec<Later>,
    /// How many of those levels are still open.
    open: usize,
}

impl Parents {
    #[inline(always)]
    pub fn value(&self) -> Value<'_> {
        Value::new(Kind::Array, &self.packed.bytes)
    }

    /// The envelope as a look ahead from here sees it. `known` is what earlier looks have found.
    pub fn start_search(&self, known: &[Later]) -> Self {
        let later = known.iter().cloned().chain(std::iter::repeat(Later::default())).take(self.depth).collect();
        Self { search: Some(Search { later, open: self.depth }), lacking: self.lacking.clone(), ..Self::default() }
    }

    pub fn end_search(&mut self) -> Option<Vec<Later>> {
        Some(self.search.take()?.later)
    }

    /// Takes each open level's fields so far, from the outermost in. Forgets the `later` of levels that have closed.
    pub fn set<'f>(&mut self, reading: &Reading, levels: impl Iterator<Item = &'f [u8]>, later: &mut Vec<Later>) {
        if reading.parent_want.is_empty() {
            return;
        }
        let levels: SmallVec<[&[u8]; 8]> = levels.collect();
        self.depth = levels.len();
        if let Some(Search { later, open }) = &mut self.search {
            *open = self.depth.min(*open);
            later[*open..].iter_mut().for_each(|closed| closed.is_complete = true);
            let is_known = |field: &ParentField| field.find_later(later, later.len()) != FieldLocation::Unknown;
            self.ends_look_ahead = self.lacking.iter().all(is_known);
            return;
        }
        later.truncate(self.depth);
        self.lacking.clear();
        let fields = reading.parent_fields.iter();
        self.lacking.extend(fields.filter(|field| !field.is_settled_by(&levels, reading.format)).cloned());
        let places: SmallVec<[_; 4]> = self.lacking.iter().map(|field| field.find_later(later, self.depth)).collect();
        self.are_incomplete = places.contains(&FieldLocation::Unknown);
        self.packed.clear();
        for (level, fields) in levels.iter().enumerate().rev() {
            self.packed.open(b"", Kind::Object);
            self.packed.bytes.extend_from_slice(fields);
            let here = self.lacking.iter().zip(&places).filter(|pair| *pair.1 == FieldLocation::Later(level));
            let mut rest = later.get(level).map_or(&[][..], |rest| &rest.fields);
            let mut members = Members(rest);
            while let Some((name, _)) = members.next() {
                let member = &rest[..rest.len() - members.0.len()];
                let is_read = here.clone().any(|(field, _)| field.name.is_none() || field.is_in(member));
                if is_read && object(fields).get(name) == Value::MISSING {
                    self.packed.bytes.extend_from_slice(member);
                }
                rest = members.0;
            }
            self.packed.close();
        }
    }

    /// Sets one of the innermost level's `fields`; a later one replaces an earlier.
    pub fn set_field(&mut self, fields: &mut Vec<u8>, name: &[u8], value: Value) {
        let earlier = std::mem::take(fields);
        let kept = Members(&earlier).filter(|member| member.0 != name);
        kept.chain([(name, value)]).for_each(|(name, value)| pack(fields, name, value));
        if let Some(Search { later, open }) = &mut self.search
            && let Some(rest) = later[..*open].get_mut(self.depth.wrapping_sub(1))
            && object(&rest.fields).get(name) == Value::MISSING
        {
            pack(&mut rest.fields, name, value);
        }
    }
}
