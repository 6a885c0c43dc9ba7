//! Copies an output's last rows, and an even sample of all of them.

use super::allowance::Allowance;
use std::collections::VecDeque;

pub const LATEST_ROWS: usize = 20;
/// A larger row is taken without its content.
pub(super) const MAX_ROW_BYTES: usize = 256 << 10;
/// A job that ends may be over in a moment, so it can spare fewer.
const LIVE: Allowance = Allowance::new(16_000, 40);
const FINITE: Allowance = Allowance::new(500, 20);

/// Those of one tick, as the output has them.
#[derive(Debug, Default)]
pub struct RowSamples {
    /// Each with its number from one. It has no bytes if it is too large.
    pub latest: VecDeque<(u64, Vec<u8>)>,
    /// Every one of the tick's `count` rows was as likely to be among these.
    pub drawn: Vec<Vec<u8>>,
    pub count: usize,
}

pub struct RowSampler {
    allowance: Allowance,
    random: fastrand::Rng,
    samples: RowSamples,
}

impl RowSampler {
    pub fn new(is_live: bool) -> Self {
        Self { allowance: if is_live { LIVE } else { FINITE }, random: Default::default(), samples: Default::default() }
    }

    /// Takes the rows that end at `ends`, which follow `earlier` others.
    pub fn add(&mut self, earlier: u64, bytes: &[u8], ends: &[usize]) {
        let RowSamples { latest, drawn, count } = &mut self.samples;
        let row = |nth: usize| {
            let row = &bytes[nth.checked_sub(1).map_or(0, |before| ends[before])..ends[nth]];
            if row.len() <= MAX_ROW_BYTES { row } else { &[] }
        };
        for nth in 0..ends.len() {
            *count += 1;
            if self.allowance.left() > 0 || drawn.is_empty() {
                self.allowance.spend(row(nth).len());
                drawn.push(row(nth).into());
            } else if let Some(replaced) = drawn.get_mut(self.random.usize(..*count)) {
                row(nth).clone_into(replaced);
            }
        }
        for nth in ends.len().saturating_sub(LATEST_ROWS)..ends.len() {
            let mut copy = if latest.len() == LATEST_ROWS { latest.pop_front() } else { None }.unwrap_or_default().1;
            row(nth).clone_into(&mut copy);
            latest.push_back((earlier + nth as u64 + 1, copy));
        }
    }

    pub fn take(&mut self) -> RowSamples {
        self.allowance.tick();
        std::mem::take(&mut self.samples)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rows_are_kept_and_the_others_drawn_evenly() {
        let mut sampler = RowSampler { random: fastrand::Rng::with_seed(1), ..RowSampler::new(false) };
        let bytes = Vec::from_iter((0..100_000u32).flat_map(u32::to_le_bytes));
        for (nth, chunk) in (0..).zip(bytes.chunks(4000)) {
            sampler.add(nth * 1000, chunk, &Vec::from_iter((1..=1000).map(|row| 4 * row)));
        }
        let RowSamples { latest, drawn, count } = sampler.take();
        let value = |row: &Vec<u8>| u64::from(u32::from_le_bytes(row[..].try_into().unwrap()));
        assert!(latest.iter().map(|(number, row)| (*number, value(row) + 1)).eq((99_981..=100_000).map(|n| (n, n))));
        assert_eq!((count, drawn.len()), (100_000, 500));
        assert!((46_000..54_000).contains(&(drawn.iter().map(value).sum::<u64>() / 500)));
    }
}
