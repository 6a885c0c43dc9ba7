//! Decides whether the job wants a document, and notes the watched paths that resolve in it.

use crate::document::Kind;
use crate::document::place::PlaceReader;
use crate::expr::Scope;
use crate::plan::Dissector;
use crate::plan::timing::Refusal;

pub(super) struct Screen<'d> {
    dissector: &'d Dissector,
    has_checks: bool,
    /// A bit for each watched path.
    watched: u64,
}

impl<'d> Screen<'d> {
    pub fn new(dissector: &'d Dissector) -> Self {
        let Dissector { keep, require, schema, projections, watched, .. } = dissector;
        let deletes = dissector.deletions.as_ref().is_some_and(|it| it.condition.is_some() || it.time.is_some());
        let has_checks =
            deletes || keep.is_some() || !require.is_empty() || schema.is_some() || !projections.is_empty();
        Self { dissector, has_checks, watched: u64::MAX.unbounded_shr(u64::BITS - watched.len() as u32) }
    }

    /// If not, every document passes, and none has anything new to show.
    #[inline]
    pub fn is_needed(&self, resolved: u64) -> bool {
        self.has_checks || self.watched & !resolved != 0
    }

    /// If the document is a deletion, any time that its source has stamped it with.
    #[inline]
    pub fn finds_deletion(&self, scope: &Scope) -> Option<Option<i64>> {
        self.dissector.deletions.as_ref()?.find(scope)
    }

    /// Sets the bits of the watched paths that a document has.
    #[inline]
    pub fn note_resolved(&self, scope: &Scope, resolved: &mut u64, places: &mut PlaceReader) {
        for bit in crate::document::ones(self.watched & !*resolved) {
            let path = &self.dissector.watched[bit];
            let resolves = match path.is_document() {
                true => places.finds_place(scope.document, path.place_context(scope)),
                false => path.resolve(scope).value().kind != Kind::Missing,
            };
            *resolved |= u64::from(resolves) << bit;
        }
    }

    #[inline]
    pub fn passes(&self, scope: &Scope, resolved: &mut u64, places: &mut PlaceReader) -> Result<bool, Refusal> {
        let Dissector { keep, require, schema, projections, .. } = self.dissector;
        self.note_resolved(scope, resolved, places);
        let is_wanted = keep.as_ref().is_none_or(|keep| keep.holds(scope))
            && require.iter().all(|required| !required.eval(scope).value().is_null())
            && schema.as_ref().is_none_or(|schema| schema.accepts(scope.document));
        if is_wanted || projections.decide_keeping {
            projections.check(scope, places)?;
        }
        Ok(is_wanted)
    }
}
