//! Measures how much time and memory filtering before a join saves, on generated streams or on the user's own input.

mod baseline;
mod index;
pub mod sweep;
pub mod tolerances;

const NAME: &str = "selectivity";

// The job that the engine and the baseline both run.
const NEAR_M: f64 = 100.0;
const WITHIN_MS: i64 = 60_000;
const LATENESS_MS: i64 = 2_000;
const DEDUP_RADIUS_M: f64 = 25.0;
const DEDUP_WINDOW_MS: i64 = super::generate::REPEAT_WINDOW_MS;
