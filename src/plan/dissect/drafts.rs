//! The records of a run of documents, while a stencil makes them.

use super::vector::Vector;
use crate::document::Builder;
use crate::document::geometry::{Place, Point};
use crate::document::time::Span;
use crate::format::MAX_RUN;
use crate::operator::filter::Candidate;

pub(super) type All = [Draft; MAX_RUN];

/// One document's record in the making.
#[derive(Default)]
pub(super) struct Draft {
    pub time_us: i64,
    pub span: Span,
    pub point: Option<Point>,
    /// Its place, if that is no point.
    pub shapes: Vec<u8>,
    pub hash: u64,
    pub record: Builder,
    /// Where the record of its identity starts, after its own.
    pub identity_at: Option<usize>,
}

/// They are kept from one block to the next, for their buffers.
pub struct Drafts(pub(super) Box<All>, pub(super) Vec<Vector>);

impl Default for Drafts {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Draft::default())), Vec::new())
    }
}

#[inline(always)]
pub(super) fn place_of(point: Option<Point>, shapes: &[u8]) -> Place<'_> {
    point.map_or(Place::Shapes(shapes), Place::Point)
}

impl Drafts {
    /// Appends the finished record of this number.
    #[inline(always)]
    pub(super) fn take(&mut self, number: usize, out: &mut Vec<u8>) -> Candidate {
        const KEPT_BYTES: usize = 16 << 10;
        let (draft, record_at) = (&mut self.0[number % MAX_RUN], out.len());
        out.extend_from_slice(&draft.record.bytes);
        if draft.record.bytes.len() > KEPT_BYTES {
            (draft.record, draft.shapes) = Default::default();
        }
        let identity_at = draft.identity_at.map(|at| record_at + at);
        Candidate { time_us: draft.time_us, span: draft.span, record_at, identity_at }
    }
}
