//! One function over a sliding frame. Each row is added once and taken out once, however long the frame.

use super::accumulator::Accumulator;
use super::aggregate::is_null;
use super::{Analytic, pick};
use crate::document::equality::Case;
use crate::document::{Datum, Value};
use crate::expr::{Frame, Function};
use crate::state::{Collection, Disk, Keyed, Queue, Spillable};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Framed {
    time_us: i64,
    row: u64,
    /// What it takes to remove the row.
    subject: Datum<'static>,
}

impl Spillable for Framed {
    fn heap_bytes(&self) -> usize {
        self.subject.value().data.len()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Partition {
    /// Empty where no row ever leaves.
    frame: Queue<Framed>,
    accumulator: Accumulator,
}

impl Spillable for Partition {
    #[inline]
    fn heap_bytes(&self) -> usize {
        self.frame.memory_bytes() + self.accumulator.heap_bytes()
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        self.accumulator.collections().chain([&self.frame as &dyn Collection])
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        self.accumulator.collections_mut().chain([&mut self.frame as &mut dyn Collection])
    }
}

impl Partition {
    #[inline]
    fn add(&mut self, Analytic { aggregate, frame: reach, .. }: &Analytic, time_us: i64, row: u64, values: &[Value]) {
        let slides = !matches!(reach, Frame::RangeUs(None) | Frame::Rows(None));
        aggregate.add(&mut self.accumulator, row, values, slides);
        if !slides {
            return;
        }
        // An ignored row has no place in the frame, and yet it is one row further on.
        let is_ignored = aggregate.modifiers.ignores_nulls && is_null(aggregate.subject(values));
        if !is_ignored {
            self.frame.push_back(Framed { time_us, row, subject: aggregate.trace(values).into_owned() });
        }
        while let length = self.frame.len() as u64 + u64::from(is_ignored)
            && let Some(left) = self.frame.pop_front_if(|oldest| match *reach {
                Frame::RangeUs(range_us) => range_us.is_some_and(|range_us| oldest.time_us < time_us - range_us),
                Frame::Rows(rows) => rows.is_some_and(|rows| length - 1 > rows),
                Frame::Between(_) => false,
            })
        {
            aggregate.remove(&mut self.accumulator, left.row, left.subject.value());
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Slide {
    pub partitions: Keyed<Partition>,
    pub rows: u64,
    pub held_bytes: usize,
}

impl Slide {
    pub fn memory_bytes(&self) -> usize {
        self.partitions.memory_bytes() + self.held_bytes
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.partitions.spill(disk);
        self.held_bytes = 0;
    }

    /// The number of a row's partition.
    pub fn find(&mut self, analytic: &Analytic, case: Case, values: &[Value]) -> usize {
        self.partitions.find(&pick(values, &analytic.partition), case, || {
            let partition = Partition { frame: Queue::default(), accumulator: analytic.aggregate.start() };
            self.held_bytes += partition.heap_bytes();
            partition
        })
    }

    /// Adds a row, and returns the number of its partition.
    pub fn add(&mut self, analytic: &Analytic, case: Case, time_us: i64, values: &[Value]) -> usize {
        let number = self.find(analytic, case, values);
        let partition = self.partitions.entry(number).1;
        let before_bytes = partition.heap_bytes();
        self.rows += 1;
        partition.add(analytic, time_us, self.rows, values);
        self.held_bytes = (self.held_bytes + partition.heap_bytes()).saturating_sub(before_bytes);
        number
    }

    pub fn result(&mut self, analytic: &Analytic, number: usize, values: &[Value]) -> Datum<'static> {
        let (aggregate, Partition { frame, accumulator }) = (&analytic.aggregate, self.partitions.entry(number).1);
        if aggregate.function != Function::Lag {
            return aggregate.result(accumulator).into_owned();
        }
        let is_ignored = aggregate.modifiers.ignores_nulls && is_null(aggregate.subject(values));
        let earlier = (frame.len() as u64).checked_sub(u64::from(!is_ignored));
        let lagged = frame.front().filter(|_| analytic.frame == Frame::Rows(earlier));
        lagged.map_or_else(|| Datum::from(aggregate.default(values)).into_owned(), |lagged| lagged.subject.clone())
    }

    pub fn expire(&mut self, analytic: &Analytic, watermark_us: i64) {
        let Frame::RangeUs(Some(range_us)) = analytic.frame else { return };
        self.partitions.sweep(|partition| {
            let is_in_reach = partition.frame.back().is_some_and(|last| last.time_us + range_us >= watermark_us);
            let freed_bytes = if is_in_reach { 0 } else { partition.heap_bytes() };
            self.held_bytes = self.held_bytes.saturating_sub(freed_bytes);
            is_in_reach
        });
    }
}
