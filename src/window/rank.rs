//! `RANK`, `DENSE_RANK` and `ROW_NUMBER`.

use super::{Analytic, pick, values};
use crate::document::Value;
use crate::document::equality::{Case, sort_order};
use crate::document::record::Record;
use crate::expr::{Function, SortKey};
use crate::state::Keyed;
use std::cmp::Ordering;

fn compare(key: &SortKey<usize>, a: Value, b: Value) -> Ordering {
    let reverses = if a.is_null() || b.is_null() { key.nulls_first } else { key.descends };
    if reverses { sort_order(b, a) } else { sort_order(a, b) }
}

/// Each record's rank. `batch` has the whole of each partition that it has any of.
pub(super) fn ranks(analytic: &Analytic, case: Case, batch: &[Record]) -> Vec<i64> {
    let mut partitions = Keyed::default();
    let numbered = batch
        .iter()
        .enumerate()
        .map(|(turn, record)| (partitions.find(&pick(&values(*record), &analytic.partition), case, || ()), turn));
    let mut entries: Vec<(usize, usize)> = numbered.collect();
    let order = |a: &(usize, usize), b: &(usize, usize)| {
        let mut orders = analytic.order.iter().map(|by| compare(by, batch[a.1].slot(by.key), batch[b.1].slot(by.key)));
        a.0.cmp(&b.0).then_with(|| orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
    };
    entries.sort_by(order);
    let mut ranks = vec![0; batch.len()];
    for partition in entries.chunk_by(|a, b| a.0 == b.0) {
        let mut ahead = 0;
        for (dense, ties) in (1..).zip(partition.chunk_by(|a, b| order(a, b).is_eq())) {
            for (number, entry) in (ahead + 1..).zip(ties) {
                ranks[entry.1] = match analytic.aggregate.function {
                    Function::Rank => ahead + 1,
                    Function::DenseRank => dense,
                    _ => number,
                };
            }
            ahead += ties.len() as i64;
        }
    }
    ranks
}
