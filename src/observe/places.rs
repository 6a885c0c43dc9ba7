//! Copies a few of a step's places, with what each is the place of.

use super::allowance::Allowance;
use super::rows::MAX_ROW_BYTES;
use crate::document::record::{self, Record, TIMED};
use crate::document::{Datum, pack};
use crate::operator::join::{LEFT, RIGHT};
use crate::operator::{Operator, Pair};
use crate::plan::Node;

const PLACES: Allowance = Allowance::new(2000, 2);
/// A table's places are drawn once, and all belong on the map.
const TABLE_PLACES: Allowance = Allowance::new(16_000, 0);
const ROWS: Allowance = Allowance::new(200, 2);
const MAX_SLOT_BYTES: usize = 4 << 10;

#[derive(Debug)]
pub struct PlaceSample {
    /// Packed.
    pub place: Vec<u8>,
    pub time_us: Option<i64>,
    /// The step's row with only this record in it, if it has rows of its records.
    pub fields: Vec<u8>,
    /// The record's slots, unless they are large.
    pub slots: Vec<u8>,
}

/// Those of one tick.
#[derive(Debug, Default)]
pub struct PlaceSamples {
    pub sides: [Vec<PlaceSample>; 2],
    /// Whether the right side's are of a table that takes the place of the last.
    pub has_new_table: bool,
    /// The two places of a row.
    pub matches: Vec<[[f64; 2]; 2]>,
    /// Those of tracks, each with its name.
    pub events: Vec<(String, PlaceSample)>,
}

pub struct PlaceSampler<'n> {
    node: &'n Node,
    sides: [Allowance; 2],
    rows: Allowance,
    samples: PlaceSamples,
}

impl<'n> PlaceSampler<'n> {
    pub fn new(node: &'n Node) -> Self {
        let rows = if node.conditions().is_some() { ROWS } else { Allowance::new(0, 0) };
        Self { node, sides: [PLACES; 2], rows, samples: PlaceSamples::default() }
    }

    /// How many of the next rows it would look at, at most.
    pub fn wanted_rows(&self) -> usize {
        self.rows.left()
    }

    fn is_tracking(&self) -> bool {
        self.node.conditions().is_some_and(|conditions| conditions.tracking.is_some())
    }

    fn sample(&self, side: usize, pair: Pair) -> Option<PlaceSample> {
        let (Node { operator, row, view, feeds, .. }, record) = (self.node, pair[side]?);
        let place = Some(record.place().to_packed()).filter(|place| !place.is_empty())?;
        let has_own_rows = matches!((operator, feeds.len()), (Operator::Join(_), _) | (Operator::Pass, 1));
        let mut fence = Vec::new();
        if side == RIGHT && self.is_tracking() {
            // A row expects the slots of an event after the fence's own.
            record::start(&mut fence, None, record.place());
            fence.extend_from_slice(record.slots().0);
            (0..2).for_each(|_| pack(&mut fence, b"", Datum::NULL.value()));
            record::finish(&mut fence, 0, &[]);
        }
        let pair = if fence.is_empty() { pair } else { [None, Some(Record::whole(&fence))] };
        let mut fields = Vec::new();
        if let Some(row) = row.as_ref().filter(|_| has_own_rows && record.change() == 0)
            && (row.write_fields(&mut fields, view, pair).is_err() || fields.len() > 4 * MAX_ROW_BYTES)
        {
            fields = Vec::new();
        }
        let slots = Some(record.slots().0).filter(|slots| slots.len() <= MAX_SLOT_BYTES).unwrap_or_default().into();
        Some(PlaceSample { place, time_us: record.has(TIMED).then(|| record.span().start_us), fields, slots })
    }

    #[inline(always)]
    pub fn row(&mut self, pair: Pair) {
        if self.rows.left() > 0 {
            self.sample_row(pair);
        }
    }

    #[cold]
    fn sample_row(&mut self, pair: Pair) {
        self.rows.spend(pair.iter().flatten().map(|record| record.bytes().len()).sum());
        if let Some(right) = pair[RIGHT].filter(|_| self.is_tracking()) {
            // The event's name is the last slot but one.
            let event = right.slot(right.slots().count().saturating_sub(2)).as_str().into();
            self.samples.events.extend(self.sample(LEFT, pair).map(|sample| (event, sample)));
        } else if let [Some(left), Some(right)] = pair.map(|record| record?.place().middle()) {
            self.samples.matches.push([left, right]);
            // A table that is looked up shows its places only here.
            self.add(RIGHT, pair[RIGHT].into_iter().filter(|_| self.node.table.is_some()));
        }
    }

    /// Takes the last of them that it can afford.
    pub fn add_latest(&mut self, side: usize, records: &[Record]) {
        self.add(side, records[records.len().saturating_sub(self.sides[side].left())..].iter().copied());
    }

    pub fn add<'r>(&mut self, side: usize, records: impl Iterator<Item = Record<'r>>) {
        for record in records {
            if self.sides[side].left() == 0 {
                break;
            }
            let sample = self.sample(side, [LEFT, RIGHT].map(|own| (own == side).then_some(record)));
            self.sides[side].spend(sample.as_ref().map_or(0, |sample| sample.place.len() + sample.fields.len()));
            self.samples.sides[side].extend(sample);
        }
    }

    pub fn set_table<'r>(&mut self, records: impl Iterator<Item = Record<'r>>) {
        let usual = std::mem::replace(&mut self.sides[RIGHT], TABLE_PLACES);
        (self.samples.sides[RIGHT], self.samples.has_new_table) = (Vec::new(), true);
        self.add(RIGHT, records);
        self.sides[RIGHT] = usual;
    }

    pub fn take(&mut self) -> PlaceSamples {
        self.sides.iter_mut().chain([&mut self.rows]).for_each(Allowance::tick);
        std::mem::take(&mut self.samples)
    }
}
