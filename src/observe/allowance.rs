//! Bounds what sampling may cost.

/// A larger sample counts as several.
const SAMPLE_BYTES: usize = 4 << 10;

/// Each tick allows a few more samples, up to a limit. So a slow stream or a short burst is seen whole, and a fast one
/// costs the same at any speed.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    left: isize,
    most: isize,
    per_tick: isize,
}

impl Allowance {
    pub const fn new(most: isize, per_tick: isize) -> Self {
        Self { left: most, most, per_tick }
    }

    #[inline(always)]
    pub fn left(&self) -> usize {
        self.left.max(0) as usize
    }

    pub fn spend(&mut self, sample_bytes: usize) {
        self.left -= (1 + sample_bytes / SAMPLE_BYTES) as isize;
    }

    pub fn tick(&mut self) {
        self.left = (self.left + self.per_tick).min(self.most);
    }
}
