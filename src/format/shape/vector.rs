//! Thirty-two bytes at a time: with AVX2 where the processor has it, and else with what every processor has.
//!
//! This is the one module with `unsafe` code. Every use rests on one fact: an [`avx2::Avx2`] is only made once the
//! processor has been found to have those instructions.

use wide::u8x32;

pub const LANES: usize = 32;

/// A set of instructions. Holding a value of it proves that the processor has them.
pub trait Instructions: Copy {
    type Vector: Copy;

    /// Never inlined, so that the work has the registers to itself.
    fn run<W: Work>(self, work: W) -> W::Output;
    fn load(self, bytes: &[u8; LANES]) -> Self::Vector;
    /// All ones in each lane that is equal.
    fn equal(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Each lane's top bit; the first lane's is the lowest.
    fn bits(self, a: Self::Vector) -> u32;
    /// Starts to bring the bytes at this distance into the nearest cache. They need not exist.
    #[inline(always)]
    fn fetch(self, _bytes: &[u8], _at: usize) {}
}

/// Work that is compiled once for each set of instructions. All that it calls must be `#[inline(always)]` to gain.
pub trait Work {
    type Output;

    fn run(self, instructions: impl Instructions) -> Self::Output;
}

/// The instructions to work with. By default, the best that the processor has.
#[derive(Debug, Clone, Copy)]
pub enum Processor {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
}

impl Default for Processor {
    fn default() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = avx2::Avx2::detect() {
            return Self::Avx2(avx2);
        }
        Self::Baseline
    }
}

impl Processor {
    #[inline(always)]
    pub fn run<W: Work>(self, work: W) -> W::Output {
        match self {
            Self::Baseline => Baseline.run(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.run(work),
        }
    }
}

#[derive(Clone, Copy)]
struct Baseline;

impl Instructions for Baseline {
    type Vector = u8x32;

    #[inline(never)]
    fn run<W: Work>(self, work: W) -> W::Output {
        work.run(self)
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> u8x32 {
        u8x32::from(*bytes)
    }

    #[inline(always)]
    fn equal(self, a: u8x32, b: u8x32) -> u8x32 {
        a.simd_eq(b)
    }

    #[inline(always)]
    fn min(self, a: u8x32, b: u8x32) -> u8x32 {
        a.min(b)
    }

    #[inline(always)]
    fn or(self, a: u8x32, b: u8x32) -> u8x32 {
        a | b
    }

    #[inline(always)]
    fn xor(self, a: u8x32, b: u8x32) -> u8x32 {
        a ^ b
    }

    #[inline(always)]
    fn bits(self, a: u8x32) -> u32 {
        a.to_bitmask()
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2 {
    use super::{Instructions, LANES, Work};
    use std::arch::x86_64::{self as arch, __m256i};

    /// Its field is private, so only [`Self::detect`] makes one.
    #[derive(Debug, Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        pub fn detect() -> Option<Self> {
            let has_bits = is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2");
            (is_x86_feature_detected!("avx2") && has_bits && is_x86_feature_detected!("popcnt")).then_some(Self(()))
        }
    }

    impl Instructions for Avx2 {
        type Vector = __m256i;

        #[inline(always)]
        fn run<W: Work>(self, work: W) -> W::Output {
            #[inline(never)]
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn enabled<W: Work>(avx2: Avx2, work: W) -> W::Output {
                work.run(avx2)
            }
            // SAFETY: `self` proves that the processor has these four features.
            unsafe { enabled(self, work) }
        }

        #[inline(always)]
        fn load(self, bytes: &[u8; LANES]) -> __m256i {
            // SAFETY: `self` proves AVX2. The load needs no alignment, and reads the 32 bytes that `bytes` has.
            unsafe { arch::_mm256_loadu_si256(bytes.as_ptr().cast()) }
        }

        #[inline(always)]
        fn equal(self, a: __m256i, b: __m256i) -> __m256i {
            // SAFETY: `self` proves AVX2.
            unsafe { arch::_mm256_cmpeq_epi8(a, b) }
        }

        #[inline(always)]
        fn min(self, a: __m256i, b: __m256i) -> __m256i {
            // SAFETY: `self` proves AVX2.
            unsafe { arch::_mm256_min_epu8(a, b) }
        }

        #[inline(always)]
        fn or(self, a: __m256i, b: __m256i) -> __m256i {
            // SAFETY: `self` proves AVX2.
            unsafe { arch::_mm256_or_si256(a, b) }
        }

        #[inline(always)]
        fn xor(self, a: __m256i, b: __m256i) -> __m256i {
            // SAFETY: `self` proves AVX2.
            unsafe { arch::_mm256_xor_si256(a, b) }
        }

        #[inline(always)]
        fn bits(self, a: __m256i) -> u32 {
            // SAFETY: `self` proves AVX2.
            unsafe { arch::_mm256_movemask_epi8(a) as u32 }
        }

        #[inline(always)]
        fn fetch(self, bytes: &[u8], at: usize) {
            // SAFETY: a prefetch is a hint, which neither faults nor reads, whatever the address.
            unsafe { arch::_mm_prefetch::<{ arch::_MM_HINT_T0 }>(bytes.as_ptr().wrapping_add(at).cast()) }
        }
    }
}

/// Bytes; or from a test of them, all ones for yes and zero for no.
#[derive(Clone, Copy)]
pub struct Lanes<I: Instructions>(I, I::Vector);

impl<I: Instructions> Lanes<I> {
    #[inline(always)]
    pub fn new(instructions: I, bytes: &[u8; LANES]) -> Self {
        Self(instructions, instructions.load(bytes))
    }

    /// Those from `at` on, or zeros if there are too few.
    #[inline(always)]
    pub fn at(instructions: I, bytes: &[u8], at: usize) -> Self {
        Self::new(instructions, bytes.get(at..).and_then(<[u8]>::first_chunk).unwrap_or(&[0; LANES]))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min(self.1, other.1))
    }

    #[inline(always)]
    pub fn same(self, other: Self) -> Self {
        Self(self.0, self.0.equal(self.1, other.1))
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> Self {
        self.same(Self::new(self.0, &[byte; LANES]))
    }

    #[inline(always)]
    pub fn at_most(self, byte: u8) -> Self {
        Self(self.0, self.0.equal(self.0.min(self.1, self.0.load(&[byte; LANES])), self.1))
    }

    /// With these bits of each byte turned over.
    #[inline(always)]
    pub fn flipped(self, bits: u8) -> Self {
        Self(self.0, self.0.xor(self.1, self.0.load(&[bits; LANES])))
    }

    #[inline(always)]
    pub fn digits(self) -> Self {
        self.flipped(b'0').at_most(9)
    }

    /// A bit for each yes, or for each byte that is not ASCII. The first lane's is the lowest.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.bits(self.1)
    }
}

impl<I: Instructions> std::ops::BitOr for Lanes<I> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0, self.0.or(self.1, other.1))
    }
}

impl<I: Instructions> std::ops::BitXor for Lanes<I> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(self.0, self.0.xor(self.1, other.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Comparison;

    impl Work for Comparison {
        type Output = ();

        fn run(self, instructions: impl Instructions) {
            let mut random = fastrand::Rng::with_seed(4);
            for _ in 0..5000 {
                let bytes: [u8; LANES] =
                    std::array::from_fn(|_| if random.bool() { random.u8(..) } else { random.u8(40..60) });
                let (lanes, probe) = (Lanes::new(instructions, &bytes), bytes[random.usize(..LANES)]);
                let slow = |test: &dyn Fn(u8) -> bool| {
                    (0..LANES).map(|lane| u32::from(test(bytes[lane])) << lane).sum::<u32>()
                };
                assert_eq!(lanes.equal(probe).bits(), slow(&|byte| byte == probe));
                assert_eq!(lanes.at_most(probe).bits(), slow(&|byte| byte <= probe));
                assert_eq!((lanes.digits() | lanes.equal(probe)).bits(), slow(&|b| b.is_ascii_digit() || b == probe));
                assert_eq!(lanes.bits(), slow(&|byte| !byte.is_ascii()));
            }
        }
    }

    #[test]
    fn lanes_agree_with_single_bytes() {
        Processor::Baseline.run(Comparison);
        Processor::default().run(Comparison);
    }
}
