//! When each document is stamped, and which documents repeat the one before.

use super::Settings;
use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A repeat is stamped at most this far from its original.
pub const REPEAT_WINDOW_MS: i64 = 5_000;

/// The greatest duplicate ratio that the window leaves room for.
pub fn most_duplicates(rate_per_s: f64) -> f64 {
    1.0 - 1.0 / ((rate_per_s * REPEAT_WINDOW_MS as f64 / 1e3).floor() + 1.0)
}

/// All that a document is made from, so that any thread can make it.
#[derive(Debug, Clone)]
pub struct Moment {
    pub index: u64,
    /// How many originals came before the one that this is, or repeats.
    pub original: u64,
    pub time_ms: i64,
    /// A generator that gives an original and its repeats the same values.
    pub content: Rng,
    /// A generator that gives every document different values.
    pub noise: Rng,
}

pub struct Timeline<'s> {
    settings: &'s Settings,
    rng: Rng,
    index: u64,
    original: Option<Moment>,
    /// Repeats that were drawn when the original was too old; made up later, to keep the ratio.
    owed_repeats: u64,
}

impl<'s> Timeline<'s> {
    pub fn new(settings: &'s Settings) -> Self {
        let rng = Rng::with_seed(xxh3_64_with_seed(settings.kind.name.as_bytes(), settings.seed));
        Self { settings, rng, index: 0, original: None, owed_repeats: 0 }
    }
}

impl Iterator for Timeline<'_> {
    type Item = Moment;

    fn next(&mut self) -> Option<Moment> {
        let Settings { start_ms, rate_per_s, disorder_ms, duplicate_ratio, .. } = *self.settings;
        let index = self.index;
        self.index = index.checked_add(1)?;
        let now_ms = start_ms.saturating_add((index as f64 * 1e3 / rate_per_s) as i64);
        let time_ms = now_ms - self.rng.i64(0..=disorder_ms);
        let noise = self.rng.fork();
        self.owed_repeats += u64::from(self.rng.f64() < duplicate_ratio);
        match &self.original {
            Some(original) if self.owed_repeats > 0 && now_ms - disorder_ms - original.time_ms <= REPEAT_WINDOW_MS => {
                self.owed_repeats -= 1;
                let time_ms =
                    original.time_ms + (time_ms - original.time_ms).clamp(-REPEAT_WINDOW_MS, REPEAT_WINDOW_MS);
                Some(Moment { index, time_ms, noise, ..original.clone() })
            }
            last => {
                let original = last.as_ref().map_or(0, |last| last.original + 1);
                self.original = Some(Moment { index, original, time_ms, content: self.rng.fork(), noise });
                self.original.clone()
            }
        }
    }
}
