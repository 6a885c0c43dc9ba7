//! Any function with `OVER`, along one whole partition. Cursors only go forward, so each row is added to a frame once
//! and taken out once.

use super::accumulator::Accumulator;
use super::aggregate::is_null;
use super::ranks::Ranks;
use super::sort::Row;
use super::{Analytic, values};
use crate::document::number::Number;
use crate::document::order::{Class, Rank};
use crate::document::{Datum, pack};
use crate::error::Result;
use crate::expr::{Bound, Function};
use crate::state::{Disk, Growth, Spillable, Store};
use std::cmp::Ordering;

/// Rows in order. Each has its number and its dense rank for a group.
pub(super) struct Partition {
    rows: Store,
    count: i64,
    disk: Disk,
}

/// A place between two rows.
#[derive(Clone, Copy, Default, PartialEq)]
struct Cursor {
    offset: usize,
    /// How many rows are before it, apart from those whose nulls the call ignores.
    counted: i64,
}

/// One call, on its way along the partition.
struct Walk<'w> {
    call: &'w Analytic,
    start: Cursor,
    end: Cursor,
    /// Before the row whose value is given.
    picked: Cursor,
    accumulator: Accumulator,
    growth: Growth,
    /// The result, while the frame stays the same.
    result: Option<Datum<'static>>,
}

/// Where a row is, as a `RANGE` measures it, and what one second or one of the bound's own is in that measure.
fn measure(call: &Analytic, row: Row, bound: Bound) -> Option<(Class, Number, f64)> {
    let value = row.record.slot(call.order.first()?.key);
    let class = Rank::of(value, call.aggregate.zone).quantity()?;
    match (class, Number::of(value), bound) {
        (Class::Number, Some(number), _) => Some((class, number, 1.0)),
        // An epoch is also the number that it is spelt as.
        (Class::Time(_), Some(number), Bound::Number(_)) => Some((Class::Time(0), number, 1.0)),
        (Class::Time(time_us), ..) => Some((Class::Time(0), Number::Int(time_us), 1e6)),
        (Class::Clock(clock_us), ..) => Some((Class::Clock(0), Number::Int(clock_us), 1e6)),
        _ => None,
    }
}

/// How a row lies against a bound of the frame of the `current` one.
fn against(call: &Analytic, bound: Bound, current: Row) -> impl Fn(Row) -> Ordering {
    let own = matches!(bound, Bound::Us(_) | Bound::Number(_)).then(|| measure(call, current, bound)).flatten();
    let ([number, peers], sign) =
        (current.group, if call.order.first().is_some_and(|by| by.descends) { -1 } else { 1 });
    move |row| {
        let other = own.and_then(|own| measure(call, row, bound).filter(|other| (other.0, other.2) == (own.0, own.2)));
        let (from, to, reach) = match (bound, own.zip(other)) {
            (Bound::Rows(rows), _) => return (row.group[0] - number).cmp(&rows),
            (Bound::Peers(groups), _) => return (row.group[1] - peers).cmp(&groups),
            (Bound::Us(reach_us), Some((own, other))) => (own.1, other.1, reach_us as f64 / (1e6 / own.2)),
            (Bound::Number(reach), Some((own, other))) => (own.1, other.1, reach * own.2),
            // No distance lies between values of two kinds, and a null is within reach of its peers alone.
            _ => return row.group[1].cmp(&peers),
        };
        match (from, to) {
            (Number::Int(from), Number::Int(to)) => {
                (((i128::from(to) - i128::from(from)) * sign) as f64).partial_cmp(&reach)
            }
            _ => (to.to_f64() * sign as f64).partial_cmp(&(from.to_f64() * sign as f64 + reach)),
        }
        .unwrap_or(Ordering::Equal)
    }
}

/// Which of so many buckets a row is in. The first buckets take the rows that are left over.
fn tile(number: i64, count: i64, buckets: i64) -> i64 {
    let (size, larger) = (count / buckets, count % buckets);
    match number - 1 - larger * (size + 1) {
        ..0 => (number - 1) / (size + 1) + 1,
        beyond => larger + beyond / size.max(1) + 1,
    }
}

impl Cursor {
    /// Goes past each next row for as long as `passes` says so. That is also told how many would then be counted.
    fn advance(&mut self, rows: &Partition, call: &Analytic, mut passes: impl FnMut(Row, Self) -> bool) -> Result<()> {
        while self.offset < rows.rows.end() {
            let stored = rows.rows.get(self.offset);
            rows.disk.check()?;
            let (row, aggregate) = (Row::read(stored.record()), &call.aggregate);
            let is_ignored = aggregate.modifiers.ignores_nulls && is_null(aggregate.subject(&values(row.record)));
            let offset = self.offset + stored.record().bytes().len();
            let next = Self { offset, counted: self.counted + i64::from(!is_ignored) };
            if !passes(row, next) {
                break;
            }
            *self = next;
        }
        Ok(())
    }
}

impl<'w> Walk<'w> {
    fn new(call: &'w Analytic) -> Self {
        let (start, end, picked, growth) = Default::default();
        Self { call, start, end, picked, accumulator: call.aggregate.start(), growth, result: None }
    }

    /// Moves the frame to that of the `current` row.
    fn slide(&mut self, rows: &Partition, current: Row) -> Result<()> {
        let Self { call, start, end, accumulator, growth, .. } = self;
        let (aggregate, [from, to], before) = (&call.aggregate, call.frame.bounds(), [*start, *end]);
        let slides = from != Bound::Unbounded;
        let accumulates = !aggregate.function.is_positional() && aggregate.function != Function::NthValue;
        if slides {
            let lies = against(call, from, current);
            start.advance(rows, call, |row, next| {
                let leaves = lies(row).is_lt();
                if leaves && accumulates && next.offset <= end.offset {
                    aggregate.remove(accumulator, row.group[0] as u64, aggregate.trace(&values(row.record)).value());
                }
                leaves
            })?;
            *end = if start.offset > end.offset { *start } else { *end };
        }
        let lies = against(call, to, current);
        end.advance(rows, call, |row, _| {
            let enters = to == Bound::Unbounded || lies(row).is_le();
            if enters && accumulates {
                aggregate.add(accumulator, row.group[0] as u64, &values(row.record), slides);
                if growth.is_tight(&rows.disk, accumulator.heap_bytes()) {
                    accumulator.spill_collections(&rows.disk);
                    *growth = Growth::since(accumulator.heap_bytes());
                }
            }
            enters
        })?;
        self.result.take_if(|_| before != [self.start, self.end]);
        Ok(())
    }

    /// Packs the value of the row that is counted as `wanted`, if there is one. No later call wants an earlier row.
    fn pick(&mut self, rows: &Partition, wanted: i64, out: &mut Vec<u8>) -> Result<bool> {
        let (aggregate, mut is_found) = (&self.call.aggregate, false);
        self.picked.advance(rows, self.call, |row, next| {
            is_found = next.counted == wanted && wanted > 0;
            if is_found {
                pack(out, b"", aggregate.subject(&values(row.record)));
            }
            next.counted < wanted
        })?;
        Ok(is_found)
    }

    fn pack_result(&mut self, rows: &Partition, current: Row, ranks: Ranks, out: &mut Vec<u8>) -> Result<()> {
        let (aggregate, count) = (&self.call.aggregate, rows.count as f64);
        let parameter = aggregate.modifiers.count().map_or(0, |count| i64::try_from(count).unwrap_or(i64::MAX));
        self.slide(rows, current)?;
        let result = match aggregate.function {
            function if function.is_rank() => Datum::int(ranks.of(function)),
            Function::Ntile => Datum::int(tile(ranks.number, rows.count, parameter.max(1))),
            Function::PercentRank => Datum::double((ranks.rank - 1) as f64 / (count - 1.0).max(1.0)),
            Function::CumeDist => Datum::double(self.end.counted as f64 / count),
            Function::Lag | Function::Lead if parameter == 0 => aggregate.subject(&values(current.record)).into(),
            // The frame of the first two is the row itself.
            Function::Lag | Function::Lead | Function::NthValue => {
                let wanted = match aggregate.function {
                    Function::Lag => Some(self.start.counted + 1 - parameter),
                    Function::Lead => self.end.counted.checked_add(parameter),
                    _ => self.start.counted.checked_add(parameter).filter(|wanted| *wanted <= self.end.counted),
                };
                if wanted.map_or(Ok(false), |wanted| self.pick(rows, wanted, out))? {
                    return Ok(());
                }
                aggregate.default(&values(current.record)).into()
            }
            _ => self.result.get_or_insert_with(|| aggregate.result(&self.accumulator).into_owned()).value().into(),
        };
        pack(out, b"", result.value());
        Ok(())
    }
}

impl Partition {
    pub fn new(disk: &Disk) -> Self {
        Self { rows: Store::default(), count: 0, disk: disk.clone() }
    }

    pub fn push(&mut self, row: Row, ranks: Ranks) -> Result<()> {
        self.rows.push_with(|bytes| Row { group: [ranks.number, ranks.dense_rank], ..row }.write(bytes));
        self.rows.spill_if_tight(&self.disk);
        self.count += 1;
        self.disk.check()
    }

    /// Shows each row with the calls' results added to its values, and leaves room for the next partition.
    pub fn finish(&mut self, calls: &[&Analytic], mut visit: impl FnMut(Row, Ranks) -> Result<()>) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut walks = Vec::from_iter(calls.iter().map(|call| Walk::new(call)));
        let (mut offset, mut ranks, mut values) = (0, Ranks::default(), Vec::new());
        while offset < self.rows.end() {
            let stored = self.rows.get(offset);
            self.disk.check()?;
            let row = Row::read(stored.record());
            ranks.count(row.group[1] == ranks.dense_rank);
            row.values.clone_into(&mut values);
            walks.iter_mut().try_for_each(|walk| walk.pack_result(self, row, ranks, &mut values))?;
            visit(Row { values: &values, ..row }, ranks)?;
            offset += stored.record().bytes().len();
        }
        (self.rows, self.count) = Default::default();
        Ok(())
    }
}
