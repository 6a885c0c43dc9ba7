//! Gathers the rows that one change makes, and writes them as one change: the withdrawals first, and no row that is both
//! withdrawn and made.

use super::serials::digest;
use crate::document::record::{self, WITHDRAWAL};
use crate::error::Result;
use crate::operator::rows::{Pair, Pairs, Rows};
use foldhash::HashMap;

#[derive(Debug, Default)]
pub struct Outcome {
    rows: Pairs,
    /// For each of those, the kind of change that it is.
    changes: Vec<u8>,
    /// The sequence of the last change that was written. It need only differ from the one before.
    sequence: u64,
    scratch: Vec<u8>,
}

impl Outcome {
    pub fn add(&mut self, change: u8, pair: Pair) {
        self.rows.push(pair);
        self.changes.push(change);
    }

    pub fn write(&mut self, rows: &mut impl Rows) -> Result<()> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let all = Vec::from_iter(Pairs::read(&self.rows.0).zip(self.changes.drain(..)));
        let key = |pair: Pair| pair.map(|record| record.map(digest));
        let sign = |change: u8| if change == 0 { 1 } else { -1 };
        let mut gains = HashMap::<_, i64>::default();
        all.iter().for_each(|&(pair, change)| *gains.entry(key(pair)).or_default() += sign(change));
        self.sequence += 1;
        let (withdrawn, made) = (all.iter().filter(|row| row.1 & WITHDRAWAL != 0), all.iter().filter(|row| row.1 == 0));
        for &(mut pair, change) in withdrawn.chain(made) {
            let Some(gain) = gains.get_mut(&key(pair)).filter(|gain| gain.signum() == sign(change)) else { continue };
            *gain -= sign(change);
            if let Some(first) = pair.iter_mut().flatten().next() {
                first.bytes().clone_into(&mut self.scratch);
                record::set_change(&mut self.scratch, 0, change, self.sequence);
                *first = record::Record::whole(&self.scratch);
            }
            rows.row(pair)?;
        }
        self.rows.0.clear();
        Ok(())
    }
}
