//! One function over a sliding frame. Each row is added once and taken out once, however long the frame.

use super::accumulator::Accumulator;
use super::{Aggregate, Analytic, pick, values};
use crate::document::equality::Case;
use crate::document::record::Record;
use crate::document::{Datum, Value};
use crate::expr::{Frame, Function};
use crate::state::{Disk, Keyed};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::collections::VecDeque;

#[derive(Debug, Serialize, Deserialize)]
struct Framed {
    time_us: i64,
    row: u64,
    subject: Datum<'static>,
}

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

    /// Adds a row, and returns the number of its partition.
    fn add(&mut self, analytic: &Analytic, case: Case, time_us: i64, values: &[Value]) -> usize {
        let Analytic { aggregate, partition, frame: reach, .. } = analytic;
        let new = || Partition { frame: VecDeque::new(), accumulator: aggregate.start() };
        let number = self.partitions.find(&pick(values, partition), case, new);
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

    fn result(&mut self, analytic: &Analytic, number: usize, values: &[Value]) -> Datum<'static> {
        let (aggregate, Partition { frame, accumulator }) = (&analytic.aggregate, self.partitions.entry(number).1);
        if aggregate.function != Function::Lag {
            return aggregate.result(accumulator).into_owned();
        }
        let lagged = frame.front().filter(|_| analytic.frame == Frame::Rows(Some(frame.len() as u64 - 1)));
        let default = || aggregate.arguments.get(1).map_or(Datum::NULL, |&slot| Datum::from(values[slot]).into_owned());
        lagged.map_or_else(default, |lagged| lagged.subject.clone())
    }

    /// Takes all the records of one time, and adds their results to `column`.
    pub fn take(&mut self, analytic: &Analytic, case: Case, peers: &[Record], column: &mut Vec<Datum>) {
        let mut waiting = SmallVec::<[usize; 8]>::new();
        for &record in peers {
            let values = values(record);
            let number = self.add(analytic, case, record.span().start_us, &values);
            match analytic.frame {
                Frame::Rows(_) => column.push(self.result(analytic, number, &values)),
                Frame::RangeUs(_) => waiting.push(number),
            }
        }
        column.extend(waiting.into_iter().map(|number| self.result(analytic, number, &[])));
    }

    pub fn expire(&mut self, analytic: &Analytic, watermark_us: i64) {
        let Frame::RangeUs(Some(range_us)) = analytic.frame else { return };
        self.partitions.sweep(|Partition { frame, .. }| {
            let is_in_reach = frame.back().is_some_and(|last| last.time_us + range_us >= watermark_us);
            let freed_bytes = if is_in_reach { 0 } else { frame.iter().map(Framed::bytes).sum() };
            self.held_bytes = self.held_bytes.saturating_sub(freed_bytes);
            is_in_reach
        });
    }
}
