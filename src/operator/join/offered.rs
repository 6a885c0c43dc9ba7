//! Finds a left record's partners among the candidates that a table on disk or on a server offers.

use super::conditions::LEFT;
use super::probe::{Best, Obstacles, Partners, Prober};
use super::side::Side;
use crate::document::record::{Record, UNMATCHABLE};
use crate::error::Result;
use crate::state::Stored;

/// Takes a candidate and the number that its table knows it by. Returns whether more are wanted.
pub type Offer<'o> = &'o mut dyn FnMut(u64, Record) -> Result<bool>;

pub trait Candidates: Sync {
    /// Offers each candidate of `left` once, in the table's order. `number` is its place among the records pushed.
    fn offer(&self, number: usize, left: Record, offer: Offer) -> Result<()>;

    /// The candidate that the table knows by this number has made a row.
    fn matched(&mut self, number: u64);
}

pub(super) struct Offered<C>(pub C);

impl<C: Candidates> Partners for Offered<C> {
    type Search = ();

    #[inline]
    fn each_match(
        &self,
        prober: Prober,
        (): &mut (),
        _: &mut Obstacles,
        mut visit: impl FnMut(usize, Record) -> Result<bool>,
    ) -> Result<()> {
        let once = prober.conditions.once.as_ref();
        let wants_first =
            once.is_some_and(|once| once.spent_side == Some(LEFT) && once.has_values(LEFT, prober.record));
        self.0.offer(prober.number, prober.record, &mut |id, right| {
            if !right.has(UNMATCHABLE) && prober.conditions.hold(prober.record, right) {
                Ok(visit(id as usize, right)? && !wants_first)
            } else {
                Ok(true)
            }
        })
    }

    fn best_match<'p>(&self, prober: Prober<'p>, (): &mut (), obstacles: &mut Obstacles) -> Result<Option<Best<'p>>> {
        let mut best = None::<Best>;
        self.each_match(prober, &mut (), obstacles, |id, right| {
            let gap = prober.conditions.gap(prober.record, right);
            if best.as_ref().is_none_or(|best| gap <= best.gap) {
                best = Some(Best { gap, id, record: Stored::copy(right) });
            }
            Ok(true)
        })?;
        Ok(best)
    }

    fn mark_matched(&mut self, _: &mut Side, id: usize) {
        self.0.matched(id as u64);
    }
}
