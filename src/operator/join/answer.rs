//! A left record's rows, when its candidates come from a table that is kept elsewhere.

use super::{Choice, Join, JoinType, LEFT, Rows};
use crate::document::record::{Record, UNMATCHABLE};
use crate::error::Result;
use std::cmp::Reverse;

/// Takes a candidate and the number that its table knows it by. Returns whether more are wanted.
pub type Offer<'o> = &'o mut dyn FnMut(u64, Record) -> Result<bool>;

impl Join {
    /// `candidates` offers each once, in the table's order. `matched` hears the numbers of those that made a row.
    #[inline]
    pub fn answer(
        &mut self,
        left: Record,
        candidates: impl FnOnce(Offer) -> Result<()>,
        mut matched: impl FnMut(u64),
        rows: &mut impl Rows,
    ) -> Result<()> {
        let (conditions, join_type) = (&self.conditions, self.conditions.join_type);
        let (mut count, mut best) = (0, None::<((u64, Reverse<u64>), u64, Vec<u8>)>);
        let mut offer = |number: u64, right: Record| {
            if right.has(UNMATCHABLE) || !conditions.hold(left, right) {
                return Ok(true);
            }
            count += 1;
            let gap = match conditions.choice {
                _ if !join_type.writes_pairs() => return Ok(false),
                None => {
                    matched(number);
                    return rows.row([Some(left), Some(right)]).map(|()| true);
                }
                Some(Choice::NearestPlace) => left
                    .place()
                    .distance_m(right.place(), conditions.space, f64::INFINITY)
                    .map_or(u64::MAX, |distance_m| distance_m.abs().to_bits()),
                Some(_) => right.span().start_us.abs_diff(left.span().start_us),
            };
            if best.as_ref().is_none_or(|best| (gap, Reverse(count)) < best.0) {
                best = Some(((gap, Reverse(count)), number, right.bytes().into()));
            }
            Ok(true)
        };
        if !left.has(UNMATCHABLE) {
            candidates(&mut offer)?;
        }
        self.matches += if best.is_some() { 1 } else { count };
        match best {
            Some((_, number, right)) => {
                matched(number);
                rows.row([Some(left), Some(Record::at(&right, 0))])
            }
            None if count == 0 => self.give_up(LEFT, left, rows),
            None if join_type == JoinType::Semi => rows.row([Some(left), None]),
            None => Ok(()),
        }
    }
}
