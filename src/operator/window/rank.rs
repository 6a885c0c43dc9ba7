//! `RANK`, `DENSE_RANK` and `ROW_NUMBER`.

use super::sort::{Keys, Row, Sorter};
use super::{Analytic, pick, values};
use crate::document::equality::Case;
use crate::document::{Datum, pack};
use crate::error::Result;
use crate::expr::Function;
use crate::state::{Disk, Keyed};

/// Ranks rows. It must be given the whole of each partition that it is given any of.
pub(super) struct Ranking<'p> {
    analytic: &'p Analytic,
    case: Case,
    /// Each goes by the turn of the first of its rows to come.
    partitions: Keyed<u64>,
    sorter: Sorter<'p>,
    disk: Disk,
}

impl<'p> Ranking<'p> {
    pub fn new(analytic: &'p Analytic, case: Case, disk: &Disk) -> Self {
        let sorter = Sorter::new(Keys { by: &analytic.order, zone: analytic.aggregate.zone }, disk);
        Self { analytic, case, partitions: Keyed::default(), sorter, disk: disk.clone() }
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        let number = self.partitions.find(&pick(&values(row.record), &self.analytic.partition), self.case, || row.turn);
        let group = [*self.partitions.entry(number).1 as i64, 0];
        if self.disk.is_tight(self.partitions.memory_bytes()) {
            self.partitions.spill(&self.disk);
        }
        self.sorter.push(Row { group, ..row })
    }

    pub fn has_one_partition(&self) -> bool {
        self.analytic.partition.is_empty()
    }

    /// Shows each row with its rank, which is also added to its values.
    pub fn finish(self, mut visit: impl FnMut(Row, i64) -> Result<()>) -> Result<()> {
        drop(self.partitions);
        let (mut partition, [mut number, mut rank, mut dense_rank], mut values) = (None, [0; 3], Vec::new());
        self.sorter.finish(&mut |row, is_tie| {
            if partition.replace(row.group) != Some(row.group) {
                (number, dense_rank) = (0, 0);
            }
            number += 1;
            if !is_tie {
                (rank, dense_rank) = (number, dense_rank + 1);
            }
            let result = match self.analytic.aggregate.function {
                Function::Rank => rank,
                Function::DenseRank => dense_rank,
                _ => number,
            };
            row.values.clone_into(&mut values);
            pack(&mut values, b"", Datum::int(result).value());
            visit(Row { values: &values, ..row }, result)
        })
    }
}
