//! One function over a sliding frame. Each row is added once and taken out once, however long the frame.

use super::accumulator::Accumulator;
use super::{Aggregate, Analytic, pick};
use crate::document::equality::Case;
use crate::document::{Datum, Value};
use crate::expr::{Frame, Function};
use crate::state::{Disk, Keyed};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

#[derive(Debug, Serialize, Deserialize)]
struct Framed {
    time_us: i64,
    row: u64,
    subject: Datum<'static>,
}

/// A frame starts with room for four rows.
const EMPTY_FRAME_BYTES: usize = 4 * size_of::<Framed>();

impl Framed {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.subject.value().data.len()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Partition {
    /// Empty where no row ever leaves.
    frame: VecDeque<Framed>,
    accumulator: Accumulator,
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
            self.held_bytes += EMPTY_FRAME_BYTES;
            Partition { frame: VecDeque::new(), accumulator: analytic.aggregate.start() }
        })
    }

    /// Adds a row, and returns the number of its partition.
    pub fn add(&mut self, analytic: &Analytic, case: Case, time_us: i64, values: &[Value]) -> usize {
        let (Analytic { aggregate, frame: reach, .. }, number) = (analytic, self.find(analytic, case, values));
        let Partition { frame, accumulator } = self.partitions.entry(number).1;
        let slides = !matches!(reach, Frame::RangeUs(None) | Frame::Rows(None));
        self.rows += 1;
        let added_bytes = aggregate.add(accumulator, self.rows, values, slides);
        if !slides {
            self.held_bytes += added_bytes;
            return number;
        }
        let framed = Framed { time_us, row: self.rows, subject: Datum::from(aggregate.subject(values)).into_owned() };
        self.held_bytes += framed.bytes();
        frame.push_back(framed);
        while let length = frame.len() as u64
            && let Some(left) = frame.pop_front_if(|oldest| match *reach {
                Frame::RangeUs(range_us) => range_us.is_some_and(|range_us| oldest.time_us < time_us - range_us),
                Frame::Rows(rows) => rows.is_some_and(|rows| length - 1 > rows),
            })
        {
            Aggregate::remove(accumulator, left.row, left.subject.value());
            self.held_bytes = self.held_bytes.saturating_sub(left.bytes());
        }
        number
    }

    pub fn result(&mut self, analytic: &Analytic, number: usize, values: &[Value]) -> Datum<'static> {
        let (aggregate, Partition { frame, accumulator }) = (&analytic.aggregate, self.partitions.entry(number).1);
        if aggregate.function != Function::Lag {
            return aggregate.result(accumulator).into_owned();
        }
        let lagged = frame.front().filter(|_| analytic.frame == Frame::Rows(Some(frame.len() as u64 - 1)));
        let default = || aggregate.arguments.get(1).map_or(Datum::NULL, |&slot| Datum::from(values[slot]).into_owned());
        lagged.map_or_else(default, |lagged| lagged.subject.clone())
    }

    pub fn expire(&mut self, analytic: &Analytic, watermark_us: i64) {
        let Frame::RangeUs(Some(range_us)) = analytic.frame else { return };
        self.partitions.sweep(|Partition { frame, .. }| {
            let is_in_reach = frame.back().is_some_and(|last| last.time_us + range_us >= watermark_us);
            let freed_bytes =
                if is_in_reach { 0 } else { frame.iter().map(Framed::bytes).sum::<usize>() + EMPTY_FRAME_BYTES };
            self.held_bytes = self.held_bytes.saturating_sub(freed_bytes);
            is_in_reach
        });
    }
}
