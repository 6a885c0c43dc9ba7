//! `ROW_NUMBER`, `RANK` and `DENSE_RANK`, counted along rows that are in order.

use super::Analytic;
use crate::document::{Datum, pack};
use crate::expr::Function;

#[derive(Debug, Clone, Copy, Default)]
pub struct Ranks {
    pub number: i64,
    pub rank: i64,
    pub dense_rank: i64,
}

impl Ranks {
    /// Goes on to the next row.
    pub fn count(&mut self, is_tie: bool) {
        self.number += 1;
        if !is_tie {
            (self.rank, self.dense_rank) = (self.number, self.dense_rank + 1);
        }
    }

    pub fn of(self, function: Function) -> i64 {
        match function {
            Function::Rank => self.rank,
            Function::DenseRank => self.dense_rank,
            _ => self.number,
        }
    }

    pub(super) fn pack<'c>(self, calls: impl Iterator<Item = &'c Analytic>, out: &mut Vec<u8>) {
        calls.for_each(|call| pack(out, b"", Datum::int(self.of(call.aggregate.function)).value()));
    }
}
