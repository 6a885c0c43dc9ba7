//! Says why a run has found nothing or too little, or is holding on to everything.

mod keys;
mod outcome;
mod paths;
mod running;
mod sample;

pub use outcome::{JoinOutcome, explain_outcome, warn_of_growth, warn_of_idle_spans, warn_of_paths, warn_of_stall};
pub use running::RunningDiagnosis;
pub use sample::JoinSample;
