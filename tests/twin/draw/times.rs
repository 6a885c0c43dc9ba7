//! The spellings of an instant.

use fastrand::Rng;
use serde_json::{Value, json};

/// Times and bounds are mostly whole ticks, so that many pairs sit exactly on a bound.
pub const TICK_US: i64 = 500_000;
const SECOND_US: i64 = 1_000_000;
/// 2026-03-04T00:00:00Z. Every time drawn falls on this day.
const MIDNIGHT_US: i64 = 1_772_582_400 * SECOND_US;
pub const ORIGIN_US: i64 = MIDNIGHT_US + 5 * 3600 * SECOND_US;
pub const SPELLINGS: u32 = 8;

pub fn spell(time_us: i64, spelling: u32) -> Value {
    let is_whole_ms = time_us % 1000 == 0;
    match spelling {
        0 if time_us % SECOND_US == 0 => json!(time_us / SECOND_US),
        0 if is_whole_ms => json!(time_us as f64 / 1e6),
        1 if is_whole_ms => json!(time_us / 1000),
        2 if is_whole_ms => json!((time_us / 1000).to_string()),
        3 if is_whole_ms => json!({"$date": format!("2026-03-04T{}Z", clock(time_us))}),
        4 => json!(format!("2026-03-04T{}Z", clock(time_us))),
        5 => json!(format!("2026-03-04 {}+01:00", clock(time_us + 3600 * SECOND_US))),
        // Nanoseconds, to be floored.
        6 => json!(time_us * 1000 + 999),
        _ => json!(time_us),
    }
}

fn clock(time_us: i64) -> String {
    let seconds = (time_us - MIDNIGHT_US) / SECOND_US;
    let fraction = match time_us % SECOND_US {
        0 => String::new(),
        us if us % 1000 == 0 => format!(".{:03}", us / 1000),
        us => format!(".{us:06}"),
    };
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Now and then a microsecond off the tick, to fall just inside or outside a bound.
pub fn near_tick_us(rng: &mut Rng, tick: i64) -> i64 {
    ORIGIN_US + tick * TICK_US + if super::chance(rng, 10) { rng.i64(-1..=1) } else { 0 }
}
