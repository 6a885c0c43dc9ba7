//! Records that wait to go on in the order of time, and then of their input.
//!
//! They are kept in sorted pieces. Where pieces overlap, those that are taken out are merged, and what is not yet due
//! goes back. So an input that is nearly in order costs a copy, and one in no order a merge sort.

use crate::document::record::{self, Record};
use crate::state::Sorted;

const PIECE_BYTES: usize = if cfg!(test) { 256 } else { 32 << 10 };
/// About this many are taken out at once, so that a backlog on disk is never all in memory.
const BATCH_PIECES: usize = if cfg!(test) { 3 } else { 64 };

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// By the turn of their first record.
    pub pieces: Sorted<2, Vec<u8>>,
}

pub(super) fn turn(record: Record) -> [i64; 2] {
    [record.span().start_us, record.sequence() as i64]
}

fn in_order<'r>(records: impl Iterator<Item = Record<'r>>) -> Vec<Record<'r>> {
    let mut turns = Vec::from_iter(records.map(|record| (turn(record), record)));
    turns.sort_by_key(|entry| entry.0);
    turns.into_iter().map(|entry| entry.1).collect()
}

impl Backlog {
    pub fn first_us(&self) -> Option<i64> {
        self.pieces.first().map(|[start_us, _]| start_us)
    }

    pub fn hold(&mut self, records: &[Record]) {
        self.hold_sorted(&in_order(records.iter().copied()));
    }

    fn hold_sorted(&mut self, mut records: &[Record]) {
        while let Some(&first) = records.first() {
            let sizes = records.iter().scan(0, |bytes, record| {
                (*bytes < PIECE_BYTES).then(|| *bytes += record.bytes().len()).map(|()| *bytes)
            });
            let (count, bytes) = sizes.enumerate().last().unwrap_or_default();
            let (mut piece, (own, later)) = (Vec::with_capacity(bytes), records.split_at(count + 1));
            own.iter().for_each(|record| piece.extend_from_slice(record.bytes()));
            self.pieces.insert(turn(first), piece);
            records = later;
        }
    }

    /// Takes out the first few pieces, if they start with a record that `is_due`. Give them to [`Self::due`].
    pub fn take_pieces(&mut self, is_due: impl Fn(Record) -> bool) -> Option<Vec<Vec<u8>>> {
        let next = || {
            let first = self.pieces.first()?;
            self.pieces.read(first, |piece| is_due(Record::at(piece, 0)))?.then(|| self.pieces.remove(first))?
        };
        Some(Vec::from_iter(std::iter::from_fn(next).take(BATCH_PIECES))).filter(|pieces| !pieces.is_empty())
    }

    /// The records of `pieces` whose turn has come, in order. It keeps the others.
    pub fn due<'p>(&mut self, pieces: &'p [Vec<u8>], is_due: impl Fn(Record) -> bool) -> Vec<Record<'p>> {
        let (mut records, next) =
            (in_order(pieces.iter().flat_map(|piece| record::all(piece).map(|entry| entry.1))), self.pieces.first());
        let has_turn = |record: &&Record| is_due(**record) && next.is_none_or(|next| turn(**record) < next);
        let count = records.iter().take_while(has_turn).count();
        self.hold_sorted(&records[count..]);
        records.truncate(count);
        records
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operator::samples;

    #[test]
    fn records_go_on_in_order_however_they_came() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes = samples::records((0..900).map(|_| ("k", random.i64(0..60))));
        let (mut backlog, all, mut taken) = (Backlog::default(), record::list(&bytes), Vec::new());
        all.chunks(70).for_each(|batch| backlog.hold(batch));
        for limit_us in [0, 25, 60] {
            let is_due = |record: Record| record.span().start_us < limit_us;
            while let Some(pieces) = backlog.take_pieces(is_due) {
                taken.extend(backlog.due(&pieces, is_due).into_iter().map(turn));
            }
            let mut expected = Vec::from_iter(all.iter().copied().filter(|&record| is_due(record)).map(turn));
            expected.sort_unstable();
            assert_eq!(taken, expected);
        }
    }
}
