//! What an index is on, and what a probe asks of it.

use super::extent::Extent;
use crate::document::geometry::{Bounds, Place, Space};
use crate::document::number::to_f64;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::state::Grid;
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    /// A hash of key, grid cell and time bucket: for instants and points under fixed tolerances.
    Hash,
    /// An R-tree for each key: for spans, areas and varying radii.
    Tree,
    /// Key and grid cell, then time order: for the closest in time.
    Timeline,
    /// An inverted index on pattern leaves.
    Leaves,
}

#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub structure: Structure,
    /// The length of the time window that a probe asks for, if time is indexed.
    pub window_us: Option<i64>,
    /// Whether a record is found anywhere in its span, or only at its start.
    pub by_span: bool,
    /// Set if place is indexed.
    pub space: Option<Space>,
    /// The fixed radius that a grid is made for.
    pub radius_m: f64,
    /// The slot with a record's own radius.
    pub radius_slot: Option<usize>,
    /// The slot with a pattern's or subject's terms, and whether the stored records are the patterns.
    pub terms: Option<(usize, bool)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    pub record: Record<'a>,
    pub window: Span,
    pub margin_m: f64,
}

impl Layout {
    pub(super) fn grid(&self) -> Option<Grid> {
        self.space.map(|space| Grid::new(self.radius_m, 2.0, space))
    }

    pub(super) fn stores_patterns(&self) -> bool {
        self.terms.is_some_and(|terms| terms.1)
    }

    pub(super) fn terms_of<'r>(&self, record: Record<'r>) -> &'r [u8] {
        self.terms.map_or(&[], |(slot, _)| record.slot(slot).data)
    }

    pub(super) fn time_axis(&self, span: Span) -> Option<[f64; 2]> {
        self.window_us.map(|_| Extent::time_axis(span.start_us, span.end_us))
    }

    pub(super) fn stored_time_axis(&self, record: Record) -> Option<[f64; 2]> {
        let span = record.span();
        self.time_axis(if self.by_span { span } else { Span { end_us: span.start_us, ..span } })
    }

    /// The boxes that a record is filed under.
    #[inline]
    pub(super) fn stored_extents(&self, record: Record, time: Option<[f64; 2]>) -> SmallVec<[Extent; 2]> {
        self.extents(record, time, self.radius_slot.and_then(|slot| to_f64(record.slot(slot))).unwrap_or(0.0))
    }

    /// The boxes that cover a record's place, and the margin around it.
    #[inline(always)]
    pub(super) fn extents(&self, record: Record, time: Option<[f64; 2]>, margin_m: f64) -> SmallVec<[Extent; 2]> {
        let (Some(point), Some(space)) = (record.point(), self.space) else {
            return self.any_extents(record, time, margin_m);
        };
        let mut extents = SmallVec::new();
        Place::Point(point).cover(space, margin_m, |bounds| extents.push(Extent::around(bounds, time)));
        extents
    }

    fn any_extents(&self, record: Record, time: Option<[f64; 2]>, margin_m: f64) -> SmallVec<[Extent; 2]> {
        const MAX_ENTRIES: usize = 100_000;
        let Some(space) = self.space else { return SmallVec::from_elem(Extent::new([None, None, time]), 1) };
        let mut all = SmallVec::<[Bounds; 2]>::new();
        record.place().cover(space, margin_m, |bounds| all.push(bounds));
        if all.len() > 2 && all.len() * record.hashes().len() > MAX_ENTRIES {
            all = SmallVec::from_elem(all.iter().fold(Bounds::EMPTY, |sum, bounds| sum.with(*bounds)), 1);
        }
        all.iter().map(|&bounds| Extent::around(bounds, time)).collect()
    }
}
