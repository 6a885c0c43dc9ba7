//! Finds a left record's partners among the candidates that a table on disk or on a server offers.

use super::conditions::{LEFT, RIGHT};
use super::crowds::FEW;
use super::probe::{Best, Chosen, Obstacles, Partners, Prober, Taken};
use super::side::Side;
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::error::Result;
use crate::state::Stored;

/// Takes a candidate and the number that its table knows it by. Returns whether more are wanted.
pub type Offer<'o> = &'o mut dyn FnMut(u64, Record) -> Result<bool>;

pub trait Candidates: Sync {
    /// Offers each candidate of `left` once, in the table's order. `number` is its place among the records pushed.
    fn offer(&self, number: usize, left: Record, offer: Offer) -> Result<()>;

    /// Whether records that are alike always have the same candidates.
    fn is_fixed(&self) -> bool;

    /// The candidate that the table knows by this number has made a row.
    fn matched(&mut self, number: u64);
}

pub(super) struct Offered<C>(pub C);

impl<C: Candidates> Partners for Offered<C> {
    type Search = ();

    const SKIPS_REPEATS: bool = true;

    #[inline]
    fn each_match(
        &self,
        prober: Prober,
        (): &mut (),
        obstacles: &mut Obstacles,
        mut visit: impl FnMut(usize, Record) -> Result<Taken>,
    ) -> Result<()> {
        let Prober { conditions, other, record, number, .. } = prober;
        let (once, window) =
            (conditions.once.as_ref().filter(|_| other.is_dense), conditions.window(LEFT, record.span()));
        let likeness = once.filter(|_| self.0.is_fixed()).and_then(|once| once.likeness(conditions, LEFT, record));
        // After a probe just like this one, a match only shows that it has any.
        let is_known = likeness.as_ref().is_some_and(|likeness| other.probes.window_of(likeness) == Some(window));
        let needs_one_row =
            once.is_some_and(|once| once.sole_side == Some(LEFT)) && !conditions.join_type.writes_unmatched(RIGHT);
        let (mut count, mut has_values) = (0usize, true);
        self.0.offer(number, record, &mut |id, right| {
            if right.has(UNMATCHABLE) || !conditions.hold(record, right) {
                return Ok(true);
            }
            let Taken { wants_more, repeats } = visit(id as usize, right)?;
            (count, has_values) = (count + 1, has_values && repeats.is_some());
            Ok(wants_more && !is_known && !(needs_one_row && repeats == Some(Span::ALWAYS)))
        })?;
        obstacles.crowded += if conditions.once.is_some() { count.saturating_sub(FEW) } else { 0 };
        obstacles.probes.extend(likeness.filter(|_| has_values && count > FEW).map(|likeness| (likeness, window)));
        Ok(())
    }

    fn best_matches<'p>(&self, prober: Prober<'p>, (): &mut (), obstacles: &mut Obstacles) -> Result<Chosen<'p>> {
        let (mut best, most) = (Chosen::new(), prober.conditions.most_chosen());
        self.each_match(prober, &mut (), obstacles, |id, right| {
            let gap = prober.conditions.gap(prober.record, right);
            let at = best.partition_point(|better| better.gap < gap);
            if at < most {
                best.truncate(most - 1);
                best.insert(at, Best { gap, id, record: Stored::copy(right) });
            }
            Ok(Taken { wants_more: true, repeats: None })
        })?;
        Ok(best)
    }

    fn mark_matched(&mut self, _: &mut Side, id: usize) {
        self.0.matched(id as u64);
    }
}
