//! What an observer that watches is shown at each tick: the counts, and a few rows and places.
//!
//! Samples are copied as bytes, and paid for from allowances that each tick tops up. So a slow stream or a short
//! burst is seen whole, and a fast one costs the same at any speed.

use super::budget::Spiller;
use super::engine::Downstream;
use super::graph::{Graph, Stage};
use super::report::Report;
use super::stream::Stream;
use super::{Counts, Run};
use crate::document::record::Record;
use crate::operator::filter::ENDED_US;
use crate::plan::{Node, Plan, Shown};
use std::collections::BTreeMap;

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
pub struct Tap {
    rows: u64,
    row_allowance: isize,
    place_allowances: [isize; 2],
    samples: Samples,
}

fn price(bytes: usize) -> isize {
    (1 + bytes / SAMPLE_BYTES) as isize
}

impl Tap {
    fn new(rows: u64) -> Self {
        Self { rows, row_allowance: ROWS.0, place_allowances: [PLACES.0; 2], samples: Samples::default() }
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

    fn take(&mut self) -> Samples {
        self.row_allowance = (self.row_allowance + ROWS.1).min(ROWS.0);
        self.place_allowances = self.place_allowances.map(|allowance| (allowance + PLACES.1).min(PLACES.0));
        std::mem::take(&mut self.samples)
    }
}

fn input_counts(stream: &Stream) -> InputCounts {
    let known = |time_us: i64| (time_us > i64::MIN && time_us < ENDED_US).then_some(time_us);
    InputCounts {
        counts: stream.counts,
        read_bytes: stream.reader.read_bytes,
        newest_us: known(stream.times.greatest_us),
        watermark_us: known(stream.sieve.watermark_us(None)),
        has_ended: stream.has_ended,
    }
}

fn step(stage: &mut Stage) -> (StepCounts, Samples) {
    let written = stage.outlet.sink.as_ref().map(|sink| sink.rows);
    let matches = stage.matches();
    let tap = stage.outlet.tap.get_or_insert_with(|| Box::new(Tap::new(written.unwrap_or(0))));
    (StepCounts { rows: written.unwrap_or(tap.rows), matches }, tap.take())
}

/// Does nothing unless the observer watches. The first call starts the sampling.
pub fn show(graph: &mut Graph, streams: &[Stream], report: &mut Report) {
    if !report.observer.watches() {
        return;
    }
    let (steps, samples) = graph.stages.iter_mut().map(step).unzip();
    let numbered = |stream: &Stream| (stream.source.number, input_counts(stream));
    let inputs: BTreeMap<_, _> = streams.iter().map(numbered).chain(graph.tables().map(numbered)).collect();
    let state_bytes = graph.memory_bytes() + streams.iter().map(|stream| stream.state_bytes()).sum::<usize>();
    let inputs = inputs.into_values().collect();
    report.observer.snapshot(Snapshot { inputs, steps, samples, state_bytes: state_bytes as u64 });
}

impl Run<'_> {
    /// Has records carry their places even where nothing compares them, so that a watcher sees them.
    pub fn watched_plan(&mut self) -> &Plan {
        let Plan { sources, nodes } = &mut self.plan;
        for source in sources.iter_mut().filter(|source| !self.job.inputs[source.number].is_table) {
            // An area would change a join's index.
            let is_joined = nodes[source.port.node].conditions().is_some();
            source.dissector.shown = if is_joined { Shown::Points } else { Shown::Places };
        }
        &self.plan
    }
}
