//! Stage 1, the message filter: the part that depends on order. It drops what is late, then what repeats.

mod clock;
mod dedup;
mod held;
mod leaps;
mod schema;
mod times;

pub use clock::{BatchTimes, Clock, ENDED_US, Verdict};
pub use dedup::{Dedup, Tolerances};
pub use held::{Held, HeldRecords};
pub use schema::Schema;
pub use times::{Candidate, Times};

#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub lateness_us: Option<i64>,
    pub watermark_step_us: Option<i64>,
    pub dedup: Option<Tolerances>,
    /// A duplicate stands in for the document that it repeats.
    pub prefer_last: bool,
    /// Unless its time is earlier than that document's.
    pub prefer_newest: bool,
}
