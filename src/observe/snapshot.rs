//! What an observer that watches is shown at each tick: the counts, and a few rows and places.

use super::places::PlaceSamples;
use super::rows::RowSamples;
use super::stats::Counts;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Snapshot {
    /// In the order of the job's inputs.
    pub inputs: Vec<InputCounts>,
    /// In the order of the plan's nodes, as are the samples.
    pub steps: Vec<StepCounts>,
    pub samples: Vec<Samples>,
    /// It has the counts of any earlier runs, and none of this run's streams. A run has one such.
    pub is_baseline: bool,
    pub state_bytes: u64,
    pub peak_state_bytes: u64,
    /// Whether some of the state has gone to disk.
    pub has_spilled: bool,
    /// When every process last had a checkpoint on disk.
    pub checkpointed_us: Option<i64>,
    /// Why the job seems to be finding nothing.
    pub diagnosis: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct InputCounts {
    pub counts: Counts,
    /// By path.
    pub unreadable: BTreeMap<String, u64>,
    pub read_bytes: u64,
    /// Known only for plain files.
    pub total_bytes: Option<u64>,
    /// When its last bytes came.
    pub heard_us: Option<i64>,
    pub newest_us: Option<i64>,
    /// An input that has ended has none.
    pub watermark_us: Option<i64>,
    pub has_ended: bool,
}

#[derive(Debug, Clone, Default)]
pub struct StepCounts {
    pub rows: u64,
    /// Only a join has these.
    pub matches: Option<u64>,
    pub candidates: CandidateCounts,
}

/// What has become of a sample of a join's records, and of the pairs that they make with the other side's.
#[derive(Debug, Clone, Default)]
pub struct CandidateCounts {
    /// For each side, how many records were looked at, and how many of them could match nothing.
    pub sides: [[u64; 2]; 2],
    /// For each of the join's checks, the pairs that passed those before it and failed it. The last passed them all.
    pub pairs: Vec<u64>,
}

/// What one step has met since the tick before.
#[derive(Debug, Default)]
pub struct Samples {
    pub rows: RowSamples,
    pub places: PlaceSamples,
}

/// What one of a cluster's processes has done.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProcessCounts {
    pub documents: u64,
    pub rows: u64,
    pub state_bytes: u64,
    /// By step.
    pub matches: Vec<u64>,
}
