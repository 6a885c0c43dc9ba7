//! An input at work: its bytes are cut into blocks, scanned on any thread, and put back in order.
//!
//! What comes out is batches of records that are neither malformed nor late, and a watermark.

mod content;
mod excerpt;
mod filtering;
mod following;
mod loading;
mod parked;
mod preview;
mod queues;
mod readers;
mod running;
mod sampler;
mod scan;
mod schedule;
mod stitcher;
mod unacknowledged;

pub use content::{Content, Hashed, Prefix, version};
pub use filtering::Accepted;
pub use loading::Queued;
pub use preview::{describe_reading, field_names, scan_whole};
pub use queues::{FEW_THREADS, Next, Queues};
pub use readers::SourceReaders;
pub use running::{Progress, Source};
pub use sampler::{Bounds, Cut, Inspector, Sampled, sample};
pub use scan::Scanned;
pub use schedule::Schedule;
pub use stitcher::StitcherState;
pub use unacknowledged::Confirming;

use std::time::Duration;

/// How often progress is shown and the clock consulted.
pub const TICK: Duration = Duration::from_millis(20);

pub fn now_us() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
