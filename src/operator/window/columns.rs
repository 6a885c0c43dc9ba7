//! Adds many rows to their groups, one aggregate at a time. Their cache misses overlap, and branches go one way.

use super::accumulator::Accumulator;
use super::aggregate::Aggregate;
use crate::document::Value;
use crate::expr::Function;
use crate::state::Keyed;
use std::hint::black_box;
use std::mem::discriminant;

type Groups = Keyed<Vec<Accumulator>>;

/// A row that has found its group.
#[derive(Clone, Copy)]
pub(super) struct Placed<'p> {
    pub row: u64,
    pub group: usize,
    pub values: &'p [Value<'p>],
}

/// Returns roughly how many bytes the rows take.
pub(super) fn add(aggregates: &[Aggregate], groups: &mut Groups, all: &[Placed]) -> usize {
    let Some(first) = all.first() else { return 0 };
    let (mut chosen, mut added_bytes) = (Vec::from_iter(all), 0);
    for (at, aggregate) in aggregates.iter().enumerate() {
        let (takes_nulls, mut count) = (!groups.item(first.group)[at].ignores_nulls(), 0);
        // With no branch, since a `FILTER` makes nulls that cannot be predicted.
        for placed in all {
            chosen[count] = placed;
            count += usize::from(takes_nulls | !aggregate.subject(placed.values).is_null());
        }
        prefetch(aggregate, chosen[..count].iter().map(|placed| (&groups.item(placed.group)[at], placed.values)));
        for placed in &chosen[..count] {
            added_bytes += aggregate.add(&mut groups.item_mut(placed.group)[at], placed.row, placed.values, false);
        }
    }
    added_bytes
}

/// Loads what these rows will change.
#[inline(always)]
fn prefetch<'a>(
    aggregate: &Aggregate,
    rows: impl ExactSizeIterator<Item = (&'a Accumulator, &'a [Value<'a>])> + Clone,
) {
    rows.clone().for_each(|(accumulator, _)| _ = black_box(discriminant(accumulator)));
    match aggregate.function {
        Function::CountDistinct => {
            let mut homes: Vec<&i64> = Vec::with_capacity(rows.len());
            for (accumulator, values) in rows {
                if let Accumulator::Distinct(seen, _) = accumulator {
                    homes.extend(seen.home(aggregate.subject(values)));
                }
            }
            black_box(homes.into_iter().fold(0, |sum, home| sum ^ home));
        }
        Function::Min | Function::Max => {
            let best = rows.filter_map(|(accumulator, _)| match accumulator {
                Accumulator::Best(contenders, None) => contenders.back(),
                _ => None,
            });
            black_box(best.clone().fold(0, |sum, best| sum ^ best.row));
            black_box(best.filter_map(|best| best.by.value().data.first()).fold(0, |sum, byte| sum ^ byte));
        }
        _ => {}
    }
}
