//! Sixteen bytes at a time, with the instructions that every x86-64 and aarch64 processor has.

use wide::u8x16;

pub const LANES: usize = 16;

#[derive(Debug, Clone, Copy)]
pub struct Lanes(u8x16);

/// A yes or no for each lane.
#[derive(Debug, Clone, Copy)]
pub struct Marks(u8x16);

impl Lanes {
    #[inline(always)]
    pub fn new(bytes: &[u8; LANES]) -> Self {
        Self(u8x16::from_array(*bytes))
    }

    #[inline(always)]
    pub fn same(self, other: Self) -> Marks {
        Marks(self.0.simd_eq(other.0))
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> Marks {
        Marks(self.0.simd_eq(u8x16::splat(byte)))
    }

    #[inline(always)]
    pub fn at_most(self, byte: u8) -> Marks {
        Marks(self.0.min(u8x16::splat(byte)).simd_eq(self.0))
    }

    #[inline(always)]
    pub fn digits(self) -> Marks {
        Self(self.0 - u8x16::splat(b'0')).at_most(9)
    }

    /// A bit for each byte that is not ASCII.
    #[inline(always)]
    pub fn high_bits(self) -> u32 {
        self.0.to_bitmask()
    }
}

impl Marks {
    /// The first lane is the lowest bit.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.to_bitmask()
    }
}

impl std::ops::BitOr for Marks {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The first byte from `at` that `mark` picks out; `None` if the end comes too near first.
#[inline(always)]
pub fn find(bytes: &[u8], mut at: usize, mark: impl Fn(Lanes) -> Marks) -> Option<usize> {
    // Two vectors at a time: longer values vary in length, and each further round is a branch to mispredict.
    while let Some([a, b]) = bytes.get(at..at + 2 * LANES).map(|pair| pair.as_chunks().0) {
        let bits = mark(Lanes::new(a)).bits() | mark(Lanes::new(b)).bits() << LANES;
        if bits != 0 {
            return Some(at + bits.trailing_zeros() as usize);
        }
        at += 2 * LANES;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_agree_with_single_bytes() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5000 {
            let bytes: [u8; LANES] =
                std::array::from_fn(|_| if random.bool() { random.u8(..) } else { random.u8(40..60) });
            let (lanes, probe) = (Lanes::new(&bytes), bytes[random.usize(..LANES)]);
            let slow =
                |test: &dyn Fn(u8) -> bool| (0..LANES).map(|lane| u32::from(test(bytes[lane])) << lane).sum::<u32>();
            assert_eq!(lanes.equal(probe).bits(), slow(&|byte| byte == probe));
            assert_eq!(lanes.at_most(probe).bits(), slow(&|byte| byte <= probe));
            assert_eq!(lanes.digits().bits(), slow(&|byte| byte.is_ascii_digit()));
            assert_eq!(lanes.high_bits(), slow(&|byte| !byte.is_ascii()));
        }
    }
}
