//! What a run tells besides its rows: counts, warnings, rejected documents, and samples for whoever watches.

mod locator;
mod observer;
mod report;
mod snapshot;
mod stats;
mod unreadable;

pub use locator::Locator;
pub use observer::{Observer, printable};
pub use report::{Report, Totals};
pub use snapshot::{InputCounts, Sampler, Samples, Snapshot, StepCounts};
pub use stats::{Counts, Progress, Stats};
