//! `GROUP BY`, over the whole input or in tumbling and hopping windows.

use super::accumulator::{Accumulator, Aggregate};
use super::{Results, next_row, pick, values};
use crate::document::equality::Case;
use crate::document::record::Record;
use crate::document::{Datum, Members, Value};
use crate::error::Result;
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Rows;
use crate::state::{Disk, Keyed};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Window {
    /// The whole input.
    None,
    /// A tumbling window advances by its size.
    Hopping {
        size_us: i64,
        advance_us: i64,
    },
    Session {
        gap_us: i64,
    },
}

/// A group's results are its window's start and end, its keys, then its aggregates.
/// `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Grouping<K = usize> {
    pub keys: Vec<K>,
    pub aggregates: Vec<Aggregate<K>>,
    pub window: Window,
    pub emits_changes: bool,
    pub case: Case,
}

impl Grouping {
    pub(super) fn start(&self) -> Vec<Accumulator> {
        self.aggregates.iter().map(Aggregate::start).collect()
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

    pub(super) fn merge(&self, group: &mut [Accumulator], other: &[Accumulator]) {
        self.aggregates.iter().zip(group).zip(other).for_each(|((aggregate, into), from)| aggregate.merge(into, from));
    }

    /// `times_us` are the window's start and end, and the row's time.
    pub(super) fn write(
        &self,
        results: &mut Results,
        [start_us, end_us, time_us]: [i64; 3],
        (keys, group): (Members, &[Accumulator]),
        rows: &mut impl Rows,
    ) -> Result<()> {
        results.start(Some(time_us));
        [start_us, end_us].into_iter().for_each(|edge_us| results.add(Datum::time(edge_us).value()));
        keys.for_each(|key| results.add(key.1));
        self.aggregates.iter().zip(group).for_each(|(aggregate, from)| results.add(aggregate.result(from).value()));
        rows.row([None, Some(results.finish())])
    }
}

#[derive(Debug, Default)]
pub(super) struct Bucket {
    pub groups: Keyed<Vec<Accumulator>>,
    pub held_bytes: usize,
}

#[derive(Debug)]
pub struct Groups<'p> {
    grouping: &'p Grouping,
    /// A pane is the longest stretch that no window's edge cuts. A row goes into one, and windows merge them.
    pane_us: i64,
    /// Panes by their start; or, where changes are written, whole windows.
    pub(super) buckets: BTreeMap<i64, Bucket>,
    /// Every window that starts earlier has been written.
    pub(super) next_start_us: i64,
    /// The number of the last row; zero before the first.
    pub(super) rows: u64,
    pub(super) held_bytes: usize,
    results: Results,
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The start of the first window that ends after `time_us`.
fn first_start_us(time_us: i64, size_us: i64, advance_us: i64) -> i64 {
    ((time_us - size_us).div_euclid(advance_us) + 1) * advance_us
}

impl<'p> Groups<'p> {
    pub fn new(grouping: &'p Grouping) -> Self {
        let pane_us = match grouping.window {
            Window::Hopping { size_us, advance_us } => greatest_common_divisor(size_us, advance_us),
            _ => 1,
        };
        let (buckets, results) = Default::default();
        Self { grouping, pane_us, buckets, next_start_us: i64::MIN, rows: 0, held_bytes: 0, results }
    }

    pub fn memory_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn spill(&mut self, disk: &Disk) {
        for bucket in self.buckets.values_mut() {
            bucket.groups.spill(disk);
            bucket.held_bytes = 0;
        }
        self.held_bytes = 0;
    }

    #[inline]
    pub fn take(&mut self, record: Record, rows: &mut impl Rows) -> Result<()> {
        let (values, time_us) = (values(record), record.span().start_us);
        self.rows = next_row(self.rows, record);
        rows.set_order([0, 0, self.rows as i64]);
        match self.grouping.window {
            Window::Hopping { size_us, advance_us } if self.grouping.emits_changes => {
                let starts_us = (first_start_us(time_us, size_us, advance_us)..=time_us).step_by(advance_us as usize);
                starts_us.into_iter().try_for_each(|start_us| {
                    self.add([start_us, start_us + size_us, start_us + size_us - 1], &values, rows)
                })
            }
            Window::Hopping { size_us, advance_us }
                if advance_us > size_us && time_us.rem_euclid(advance_us) >= size_us =>
            {
                Ok(())
            }
            Window::Hopping { .. } => self.add([time_us - time_us.rem_euclid(self.pane_us), 0, 0], &values, rows),
            _ => self.add([0, 0, time_us], &values, rows),
        }
    }

    #[inline(always)]
    fn add(&mut self, times_us: [i64; 3], values: &[Value], rows: &mut impl Rows) -> Result<()> {
        let (grouping, bucket) = (self.grouping, self.buckets.entry(times_us[0]).or_default());
        let (before, before_bytes) = (bucket.groups.len(), bucket.groups.memory_bytes());
        bucket.groups.skip_to_serial(self.rows as i64);
        let number = bucket.groups.find(&pick(values, &grouping.keys), grouping.case, || grouping.start());
        let new_bytes =
            if number == before { bucket.groups.memory_bytes() - before_bytes + grouping.start_bytes() } else { 0 };
        let (keys, group) = bucket.groups.entry(number);
        let added_bytes = new_bytes + grouping.add(group, self.rows, values);
        bucket.held_bytes += added_bytes;
        self.held_bytes += added_bytes;
        if grouping.emits_changes { grouping.write(&mut self.results, times_us, (keys, group), rows) } else { Ok(()) }
    }

    fn forget_before(&mut self, start_us: i64) {
        while let Some(first) = self.buckets.first_entry().filter(|first| *first.key() < start_us) {
            self.held_bytes -= first.remove().held_bytes;
        }
    }

    /// Writes the groups of the buckets that start in `times_us[0]..times_us[1]`.
    fn write(&mut self, times_us: [i64; 3], rows: &mut impl Rows) -> Result<()> {
        let (grouping, mut panes) = (self.grouping, self.buckets.range(times_us[0]..times_us[1]));
        // In the order of the pane, and then of the row, in which each group was first seen.
        let mut write = |[pane_us, serial]: [i64; 2], keys: Members, group: &[Accumulator]| {
            rows.set_order([times_us[0], pane_us, serial]);
            grouping.write(&mut self.results, times_us, (keys, group), rows)
        };
        if panes.clone().nth(1).is_none() {
            return panes.try_for_each(|(&pane_us, pane)| {
                pane.groups.try_each(|serial, keys, group| write([pane_us, serial], keys, group))
            });
        }
        let (mut merged, disk) = (Keyed::default(), panes.clone().find_map(|pane| pane.1.groups.disk()));
        for (&pane_us, pane) in panes {
            pane.groups.each(|serial, keys, group| {
                let keys: super::Values = keys.map(|key| key.1).collect();
                let number = merged.find(&keys, grouping.case, || ([pane_us, serial], grouping.start()));
                grouping.merge(&mut merged.entry(number).1.1, group);
                disk.filter(|disk| disk.is_tight(merged.memory_bytes() + merged.len() * grouping.start_bytes()))
                    .inspect(|disk| merged.spill(disk));
            });
        }
        merged.try_each(|_, keys, (first_seen, group)| write(*first_seen, keys, group))
    }

    pub fn advance(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<()> {
        let grouping = self.grouping;
        match grouping.window {
            Window::Hopping { size_us, .. } if grouping.emits_changes => {
                self.forget_before(watermark_us.saturating_sub(size_us - 1));
            }
            Window::Hopping { size_us, advance_us } => {
                while let Some(&pane_us) = self.buckets.keys().next()
                    && let start_us = self.next_start_us.max(first_start_us(pane_us, size_us, advance_us))
                    && start_us + size_us <= watermark_us
                {
                    self.write([start_us, start_us + size_us, start_us + size_us - 1], rows)?;
                    self.next_start_us = start_us + advance_us;
                    self.forget_before(self.next_start_us);
                }
            }
            _ if watermark_us < ENDED_US || grouping.emits_changes => {}
            // With no GROUP BY there is one group, even of no rows.
            _ if self.rows == 0 && grouping.keys.is_empty() => {
                grouping.write(&mut self.results, [0; 3], (Members(&[]), &grouping.start()), rows)?;
            }
            _ => {
                self.write([0, 1, 0], rows)?;
                self.forget_before(1);
            }
        }
        Ok(())
    }
}
