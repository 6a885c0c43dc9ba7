//! `RANK`, `DENSE_RANK` and `ROW_NUMBER`.

use super::{Analytic, pick, values};
use crate::document::equality::Case;
use crate::document::order::Rank;
use crate::document::record::Record;
use crate::expr::{Function, SortKey};
use crate::state::Keyed;
use std::cmp::Ordering;

fn compare(key: &SortKey<usize>, a: &Rank, b: &Rank) -> Ordering {
    let missing_first = if key.nulls_first { b.is_missing().cmp(&a.is_missing()) } else { Ordering::Equal };
    missing_first.then_with(|| a.sort(b, key.descends))
}

/// Each record's rank. `batch` has the whole of each partition that it has any of.
pub(super) fn ranks(analytic: &Analytic, case: Case, batch: &[Record]) -> Vec<i64> {
    let mut partitions = Keyed::default();
    let numbered = batch
        .iter()
        .enumerate()
        .map(|(turn, record)| (partitions.find(&pick(&values(*record), &analytic.partition), case, || ()), turn));
    let mut entries: Vec<(usize, usize)> = numbered.collect();
    let keys = batch
        .iter()
        .flat_map(|record| analytic.order.iter().map(|by| Rank::of(record.slot(by.key), analytic.aggregate.zone)));
    let (keys, width): (Vec<Rank>, _) = (keys.collect(), analytic.order.len());
    let order = |a: &(usize, usize), b: &(usize, usize)| {
        let pairs = keys[a.1 * width..].iter().zip(&keys[b.1 * width..]);
        let mut orders = analytic.order.iter().zip(pairs).map(|(by, (a, b))| compare(by, a, b));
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
