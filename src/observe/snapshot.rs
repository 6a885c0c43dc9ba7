//! What an observer that watches is shown at each tick: the counts, and a few rows and places.
//!
//! Samples are copied as bytes, and each tick allows a few more of them, up to a limit. So a slow stream or a short
//! burst is seen whole, and a fast one costs the same at any speed.

use super::stats::Counts;
use crate::document::record::Record;
use crate::plan::Node;

/// The most samples that an allowance holds, and how many a tick adds.
const ROWS: (isize, isize) = (100, 2);
const PLACES: (isize, isize) = (400, 2);
/// A larger sample counts as several.
const SAMPLE_BYTES: usize = 4 << 10;
/// A row of larger records is sampled without its content.
const MAX_ROW_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct Snapshot {
    /// In the order of the job's inputs.
    pub inputs: Vec<InputCounts>,
    /// In the order of the plan's nodes, as are the samples.
    pub steps: Vec<StepCounts>,
    pub samples: Vec<Samples>,
    pub state_bytes: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct InputCounts {
    pub counts: Counts,
    pub read_bytes: u64,
    pub newest_us: Option<i64>,
    /// An input that has ended has none.
    pub watermark_us: Option<i64>,
    pub has_ended: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StepCounts {
    pub rows: u64,
    /// Only a join has them.
    pub matches: Option<u64>,
}

/// What one step has met since the tick before.
#[derive(Debug, Default)]
pub struct Samples {
    /// Each row's number from one, and what [`crate::render::RowShape::write`] makes of it.
    pub rows: Vec<(u64, Option<Vec<u8>>)>,
    /// For each side, packed places.
    pub places: [Vec<Vec<u8>>; 2],
    /// The two places of a row.
    pub matches: Vec<[[f64; 2]; 2]>,
}

/// Takes one step's samples.
pub struct Sampler {
    pub rows: u64,
    row_allowance: isize,
    place_allowances: [isize; 2],
    samples: Samples,
}

fn price(bytes: usize) -> isize {
    (1 + bytes / SAMPLE_BYTES) as isize
}

impl Sampler {
    pub fn new(rows: u64) -> Self {
        Self { rows, row_allowance: ROWS.0, place_allowances: [PLACES.0; 2], samples: Samples::default() }
    }

    /// How many of the next rows it would sample, at most.
    pub fn wanted_rows(&self) -> usize {
        self.row_allowance.max(0) as usize
    }

    #[inline(always)]
    pub fn row(&mut self, node: &Node, pair: [Option<Record>; 2]) {
        self.rows += 1;
        if self.row_allowance > 0 {
            self.sample_row(node, pair);
        }
    }

    #[cold]
    fn sample_row(&mut self, node: &Node, pair: [Option<Record>; 2]) {
        let mut bytes = Vec::new();
        if let Some(row) = &node.row {
            let fits = pair.iter().flatten().map(|record| record.bytes().len()).sum::<usize>() <= MAX_ROW_BYTES;
            let is_written = fits && row.write_fields(&mut bytes, &node.view, pair).is_ok();
            self.samples.rows.push((self.rows, is_written.then(|| bytes.clone())));
        }
        self.row_allowance -= price(bytes.len());
        if let [Some(left), Some(right)] = pair.map(|record| record?.place().middle()) {
            self.samples.matches.push([left, right]);
            // A table that is looked up shows its places only here.
            self.places(1, pair[1].into_iter().filter(|_| node.table.is_some()));
        }
    }

    pub fn places<'r>(&mut self, side: usize, records: impl Iterator<Item = Record<'r>>) {
        let allowance = &mut self.place_allowances[side];
        for place in records.take((*allowance).max(0) as usize).map(Record::place) {
            if *allowance <= 0 {
                break;
            }
            let packed = place.to_packed();
            *allowance -= price(packed.len());
            self.samples.places[side].extend((!packed.is_empty()).then_some(packed));
        }
    }

    pub fn take(&mut self) -> Samples {
        self.row_allowance = (self.row_allowance + ROWS.1).min(ROWS.0);
        self.place_allowances = self.place_allowances.map(|allowance| (allowance + PLACES.1).min(PLACES.0));
        std::mem::take(&mut self.samples)
    }
}
