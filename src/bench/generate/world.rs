//! The venues and the words that all streams of one seed share, so that they can be joined.

use super::Settings;
use fastrand::Rng;
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const AGES: Range<i32> = 15..80;
pub const SEXES: [&str; 2] = ["F", "M"];
pub const WORKS: [&str; 8] = ["nurse", "teacher", "engineer", "student", "driver", "chef", "farmer", "artist"];
/// Some need escaping in JSON, XML or CSV, and some are not ASCII, as in real text.
pub const WORDS: [&str; 22] = [
    "open", "stage", "north", "hall", "tour", "free", "entry", "café", "talk", "demo", "late", "gate", "music",
    "robot", "garden", "전시", "workshop", "\"live\"", "R&D", "family", "market", "film",
];

const TOWN: Spot = Spot { lat_microdegrees: 36_630_000, lon_microdegrees: 127_460_000 };
const TOWN_REACH_MICRODEGREES: i32 = 50_000;
/// Two fixes of one spot are then under 15 m apart.
const FIX_ERROR_MICRODEGREES: i32 = 50;

#[derive(Debug, Clone, Copy)]
pub struct Spot {
    pub lat_microdegrees: i32,
    pub lon_microdegrees: i32,
}

impl Spot {
    pub fn of_venue(settings: &Settings, venue: u64) -> Self {
        TOWN.venue(settings, venue, TOWN_REACH_MICRODEGREES)
    }

    /// Where a venue is, in a town with this middle.
    pub fn venue(self, settings: &Settings, venue: u64, reach_microdegrees: i32) -> Self {
        self.around(&mut Rng::with_seed(xxh3_64_with_seed(&venue.to_le_bytes(), settings.seed)), reach_microdegrees)
    }

    pub fn around(self, rng: &mut Rng, reach_microdegrees: i32) -> Self {
        let mut shift = || rng.i32(-reach_microdegrees..=reach_microdegrees);
        Self { lat_microdegrees: self.lat_microdegrees + shift(), lon_microdegrees: self.lon_microdegrees + shift() }
    }

    /// The spot as a receiver reports it.
    pub fn fix(self, rng: &mut Rng) -> Self {
        self.around(rng, FIX_ERROR_MICRODEGREES)
    }
}

/// Draws a `u32`, since a `usize` would give other documents on another machine.
pub fn pick<'w>(rng: &mut Rng, words: &[&'w str]) -> &'w str {
    words[rng.u32(..words.len() as u32) as usize]
}

/// One of `0..count`, rank `k` about as often as `(k + 1)^-skew`: the continuous form of Zipf's law.
pub fn rank(rng: &mut Rng, count: u64, skew: f64) -> u64 {
    let (share, end, power) = (rng.f64(), count as f64 + 1.0, 1.0 - skew);
    let position = match skew {
        0.0 => 1.0 + share * count as f64,
        _ if power.abs() < 1e-6 => end.powf(share),
        _ => (1.0 + share * (end.powf(power) - 1.0)).powf(power.recip()),
    };
    ((position - 1.0) as u64).min(count.saturating_sub(1))
}
