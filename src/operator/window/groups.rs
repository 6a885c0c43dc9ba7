//! `GROUP BY`, over the whole input or in tumbling and hopping windows.

use super::accumulator::Accumulator;
use super::aggregate::Aggregate;
use super::batch::Batch;
use super::columns::{self, Placed};
use super::extent::Window;
use super::{Results, gather, next_row};
use crate::document::equality::Case;
use crate::document::record::{Record, WITHDRAWAL};
use crate::document::{Datum, Members, Value};
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Rows;
use crate::state::{Collection, Disk, Growth, Keyed, Panes, Spillable};
use smallvec::SmallVec;

/// A group's results are its window's start and end, its keys, then its aggregates.
/// `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Grouping<K = usize> {
    pub keys: Vec<K>,
    pub aggregates: Vec<Aggregate<K>>,
    pub window: Window,
    pub emits_changes: bool,
    /// Whether its own rows are changes.
    #[serde(default)]
    pub takes_changes: bool,
    /// Whether it has no aggregates, and so writes each group at its first row.
    #[serde(default)]
    pub is_distinct: bool,
    /// Whether it takes each of its rows back as it writes the next. Planning says so where a later step needs that.
    #[serde(skip)]
    pub withdraws: bool,
    pub case: Case,
}

impl Grouping {
    pub(super) fn start(&self) -> Vec<Accumulator> {
        self.aggregates.iter().map(Aggregate::start).collect()
    }

    pub(super) fn batch<'r>(&self, records: &[Record<'r>]) -> Batch<'r> {
        Batch::new(records, (&self.keys, self.case), self.aggregates.iter().flat_map(|aggregate| &aggregate.arguments))
    }

    pub(super) fn start_bytes(&self) -> usize {
        self.aggregates.len() * size_of::<Accumulator>()
    }

    /// Returns roughly how many bytes the row takes.
    #[inline(always)]
    pub(super) fn add(&self, group: &mut [Accumulator], row: u64, values: &[Value]) -> usize {
        let mut added_bytes = 0;
        for (aggregate, into) in self.aggregates.iter().zip(group) {
            added_bytes += aggregate.add(into, row, values, false);
        }
        added_bytes
    }

    pub(super) fn merge(&self, group: &mut [Accumulator], other: &[Accumulator], disk: &Disk) {
        for ((aggregate, into), from) in self.aggregates.iter().zip(group).zip(other) {
            aggregate.merge(into, from, disk);
        }
    }

    /// `times_us` are the window's start and end, and the row's time.
    pub(super) fn write(
        &self,
        results: &mut Results,
        times_us: [i64; 3],
        group: (Members, &[Accumulator]),
        rows: &mut impl Rows,
    ) -> Result<()> {
        self.fill(results, times_us, group);
        rows.row([None, Some(results.finish())])
    }

    /// Adds a row to a group that may be new, and writes the change.
    fn change(
        &self,
        results: &mut Results,
        times_us: [i64; 3],
        (keys, group, is_new): (Members, &mut Vec<Accumulator>, bool),
        row: &Taken,
        rows: &mut impl Rows,
    ) -> Result<usize> {
        if self.withdraws {
            // A withdrawal has its row's time, which is kept after the aggregates.
            let last_us = match group.drain(self.aggregates.len()..).next() {
                Some(Accumulator::Count(last_us)) => last_us,
                _ => times_us[2],
            };
            group.push(Accumulator::Count(times_us[2]));
            if !is_new {
                self.fill(results, [times_us[0], times_us[1], last_us], (keys, group));
                rows.row([None, Some(results.finish_change(WITHDRAWAL, row.number))])?;
            }
        }
        let added_bytes = self.add(group, row.number, row.values);
        self.fill(results, times_us, (keys, group));
        rows.row([None, Some(results.finish_change(0, row.number))]).map(|()| added_bytes)
    }

    fn fill(
        &self,
        results: &mut Results,
        [start_us, end_us, time_us]: [i64; 3],
        (keys, group): (Members, &[Accumulator]),
    ) {
        results.start(Some(time_us));
        [start_us, end_us].into_iter().for_each(|edge_us| results.add(Datum::time(edge_us).value()));
        keys.for_each(|key| results.add(key.1));
        self.aggregates.iter().zip(group).for_each(|(aggregate, from)| results.add(aggregate.result(from).value()));
    }
}

/// A row on its way to its group.
struct Taken<'t> {
    number: u64,
    time_us: i64,
    values: &'t [Value<'t>],
    keys: &'t [Value<'t>],
    hash: u64,
}

/// A group of a window that has several panes.
#[derive(serde::Serialize, serde::Deserialize)]
struct Merged {
    /// Its first pane, and its serial there.
    first_seen: [i64; 2],
    group: Vec<Accumulator>,
}

impl Spillable for Merged {
    fn heap_bytes(&self) -> usize {
        self.group.heap_bytes()
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        self.group.collections()
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        self.group.collections_mut()
    }
}

#[derive(Debug)]
pub struct Groups<'p> {
    grouping: &'p Grouping,
    /// Where changes are written, each is a whole window.
    pub(super) panes: Panes<Vec<Accumulator>>,
    /// Every window that starts earlier has been written. Of windows that share a start, it goes by their last panes.
    pub(super) next_start_us: i64,
    /// The number of the last row; zero before the first.
    pub(super) rows: u64,
    results: Results,
    /// The groups of the rows at hand.
    found: Vec<usize>,
    /// This shard's share, for the windows that it merges.
    disk: Disk,
}

impl<'p> Groups<'p> {
    pub fn new(grouping: &'p Grouping, disk: &Disk) -> Self {
        let (panes, results, found) = Default::default();
        Self { grouping, panes, next_start_us: i64::MIN, rows: 0, results, found, disk: disk.clone() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.panes.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.panes.spill(disk);
    }

    pub fn take(&mut self, records: &[Record], rows: &mut impl Rows) -> Result<()> {
        let grouping = self.grouping;
        let batch = grouping.batch(records);
        let taken = Vec::from_iter(records.iter().enumerate().map(|(at, &record)| {
            self.rows = next_row(self.rows, record);
            let (values, keys, hash) = (batch.values(at), batch.keys(at), batch.hashes[at]);
            Taken { number: self.rows, time_us: record.span().start_us, values, keys, hash }
        }));
        let mut rest = &taken[..];
        while let [first @ Taken { time_us, .. }, ..] = rest {
            rows.set_order([0, 0, first.number as i64]);
            let count = match grouping.window {
                Window::None => {
                    let count = if grouping.emits_changes { 1 } else { rest.len() };
                    self.add([0, 0, *time_us], &rest[..count], rows).map(|()| count)?
                }
                window if grouping.emits_changes => {
                    for [start_us, end_us] in window.around(*time_us) {
                        self.add([start_us, end_us, end_us - 1], &rest[..1], rows)?;
                    }
                    1
                }
                window => {
                    let pane_us = window.pane(*time_us);
                    let count = rest.iter().take_while(|row| pane_us.contains(&row.time_us)).count();
                    // Windows that advance by more than their size leave gaps.
                    if window.around(*time_us).next().is_some() {
                        self.add([pane_us.start, 0, 0], &rest[..count], rows)?;
                    }
                    count
                }
            };
            rest = &rest[count..];
        }
        Ok(())
    }

    /// Adds rows to one pane. All find their groups before any is added, so that their cache misses overlap.
    fn add<'t>(&mut self, times_us: [i64; 3], taken: &[Taken<'t>], rows: &mut impl Rows) -> Result<()> {
        let Self { grouping, panes, results, found, .. } = self;
        panes.change(times_us[0], |groups| {
            let (before, before_bytes, mut is_new) = (groups.len(), groups.memory_bytes(), false);
            let mut firsts = Vec::new();
            if taken.len() > 1 {
                groups.prefetch_hashed(taken.iter().map(|row| row.hash), Vec::len);
            }
            found.clear();
            found.extend(taken.iter().map(|row| {
                groups.skip_to_serial(row.number as i64);
                groups.find_hashed(row.hash, row.keys, grouping.case, || {
                    is_new = true;
                    firsts.extend(grouping.is_distinct.then_some(row.number));
                    grouping.start()
                })
            }));
            let mut firsts = firsts.into_iter().peekable();
            let mut added_bytes =
                groups.memory_bytes() - before_bytes + (groups.len() - before) * grouping.start_bytes();
            if !grouping.emits_changes && !grouping.is_distinct {
                let place = |(row, &group): (&Taken<'t>, _)| Placed { row: row.number, group, values: row.values };
                let placed = Vec::from_iter(taken.iter().zip(&*found).map(place));
                return (added_bytes + columns::add(&grouping.aggregates, groups, &placed), Ok(()));
            }
            let written = taken.iter().zip(&*found).try_for_each(|(row, &number)| {
                let (keys, group) = groups.entry(number);
                if firsts.next_if_eq(&row.number).is_some() {
                    rows.set_order([0, 0, row.number as i64]);
                    return grouping.write(results, [0; 3], (keys, group), rows);
                }
                if grouping.emits_changes {
                    added_bytes += grouping.change(results, times_us, (keys, group, is_new), row, rows)?;
                }
                Ok(())
            });
            (added_bytes, written)
        })
    }

    /// Writes the groups of the panes that start in `times_us[0]..times_us[1]`.
    fn write(&mut self, times_us: [i64; 3], rows: &mut impl Rows) -> Result<()> {
        let (grouping, panes) = (self.grouping, &self.panes);
        let starts_us: SmallVec<[i64; 1]> = panes.starts_us(times_us[0]..times_us[1]).collect();
        // In the order of the pane, and then of the row, in which each group was first seen.
        let mut write = |[pane_us, serial]: [i64; 2], keys: Members, group: &[Accumulator]| {
            rows.set_order([times_us[1], pane_us, serial]);
            grouping.write(&mut self.results, times_us, (keys, group), rows)
        };
        if let [pane_us] = starts_us[..] {
            return panes.try_each(pane_us, |serial, keys, group| write([pane_us, serial], keys, group));
        }
        let (mut merged, mut held_bytes, mut growth) = (Keyed::default(), 0, Growth::default());
        for pane_us in starts_us {
            panes.try_each(pane_us, |serial, keys, group| {
                let keys = gather(keys.map(|key| key.1));
                let number = merged.find(&keys, grouping.case, || {
                    held_bytes += grouping.start_bytes();
                    Merged { first_seen: [pane_us, serial], group: grouping.start() }
                });
                let into = &mut merged.entry(number).1.group;
                let before_bytes = into.heap_bytes();
                grouping.merge(into, group, &self.disk);
                held_bytes = (held_bytes + into.heap_bytes()).saturating_sub(before_bytes);
                if growth.is_tight(&self.disk, merged.memory_bytes() + held_bytes) {
                    merged.spill(&self.disk);
                    (held_bytes, growth) = (0, Growth::since(merged.memory_bytes()));
                }
                Ok(())
            })?;
        }
        merged.try_each(|_, keys, Merged { first_seen, group }| write(*first_seen, keys, group))
    }

    fn first_pane_us(&self) -> Option<i64> {
        self.panes.starts_us(i64::MIN..i64::MAX).next()
    }

    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<()> {
        let grouping = self.grouping;
        match grouping.window {
            Window::None if watermark_us < ENDED_US || grouping.emits_changes || grouping.is_distinct => {}
            Window::None => self.write_whole(rows)?,
            window if grouping.emits_changes => {
                while let Some(start_us) = self.first_pane_us()
                    && window.first(start_us, start_us)[1] <= watermark_us
                {
                    self.panes.forget_before(start_us + 1);
                }
            }
            window => {
                while let Some(pane_us) = self.first_pane_us()
                    && let [start_us, end_us] = window.first(pane_us, self.next_start_us)
                    && end_us <= watermark_us
                {
                    self.write([start_us, end_us, end_us - 1], rows)?;
                    let needed_from_us;
                    (self.next_start_us, needed_from_us) = window.after([start_us, end_us]);
                    self.panes.forget_before(needed_from_us);
                }
            }
        }
        Ok(())
    }

    fn write_whole(&mut self, rows: &mut impl Rows) -> Result<()> {
        let grouping = self.grouping;
        match () {
            // With no GROUP BY there is one group, even of no rows.
            () if self.rows == 0 && grouping.keys.is_empty() => {
                grouping.write(&mut self.results, [0; 3], (Members(&[]), &grouping.start()), rows)
            }
            () => self.write([0, 1, 0], rows).map(|()| self.panes.forget_before(1)),
        }
    }
}
