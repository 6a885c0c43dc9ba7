//! What a run tells besides its rows: counts, warnings, rejected documents, and samples for whoever watches.

mod allowance;
mod candidates;
mod locator;
mod observer;
mod places;
mod report;
mod rows;
mod snapshot;
mod stats;
mod unreadable;

pub use candidates::CandidateCounter;
pub use locator::Locator;
pub use observer::{Observer, printable};
pub use places::{PlaceSample, PlaceSampler, PlaceSamples};
pub use report::{Report, Totals};
pub use rows::{LATEST_ROWS, RowSampler, RowSamples};
pub use snapshot::{InputCounts, ProcessCounts, Samples, Snapshot, StepCounts};
pub use stats::{Counts, Progress, Stats};
