//! Stage 3, aggregation: a symmetric streaming join. Each record probes the other side, then waits for it.
//!
//! Records come a side at a time. So the other side stands still while they probe it, and they can do that on all
//! threads, whatever their keys. A table is a side that has ended.

mod backlog;
mod checks;
mod conditions;
mod crowds;
mod followed;
mod indexed;
mod offered;
mod once;
mod operator;
mod pending;
mod probe;
mod revised;
mod side;
mod snapshot;
mod superseded;
#[cfg(test)]
mod tests;
mod tracked;
mod tracks;
mod unrepeated;
mod versions;

pub use checks::Check;
pub use conditions::{Choice, Conditions, JoinType, LEFT, Near, Once, RIGHT, Tracking};
pub use offered::{Candidates, Offer};
pub use operator::Join;
