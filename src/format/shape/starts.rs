//! Guesses where the next documents start, for a [lockstep](super::lockstep) walk.

use super::Lexer;
use super::vector::{Instructions, LANES, Lanes, Work};
use crate::document::{ones, same_bytes};
use crate::format::MAX_RUN;

/// The gap between two documents, then the opening of the second.
#[derive(Default)]
pub(super) struct Marker {
    pub bytes: Vec<u8>,
    gap_bytes: usize,
    /// Where the byte is that is looked for beside the first: a tag's first letter, or else the opening's first byte.
    telling_at: usize,
}

impl Marker {
    /// It takes `least_bytes` of the opening, and a few more if that makes it no slower to compare.
    pub fn set(&mut self, gap: &[u8], opening: &[u8], least_bytes: usize) {
        const SHORT_BYTES: usize = 16;
        let opening = &opening[..opening.len().min(least_bytes.max(SHORT_BYTES.saturating_sub(gap.len())))];
        self.bytes.clear();
        self.bytes.extend([gap, opening].into_iter().flatten());
        self.gap_bytes = gap.len();
        self.telling_at = gap.len() + usize::from(opening.get(1).is_some_and(u8::is_ascii_alphabetic));
    }

    pub fn gap(&self) -> &[u8] {
        &self.bytes[..self.gap_bytes]
    }

    /// Where the opening is, of the first marker from `from` on. One very near the end is missed.
    #[inline(always)]
    fn find(&self, instructions: impl Instructions, bytes: &[u8], mut from: usize) -> Option<usize> {
        let (first, telling) = (*self.bytes.first()?, *self.bytes.get(self.telling_at)?);
        loop {
            let chunk = |at: usize| bytes.get(at..at + 2 * LANES);
            let (firsts, tellings) = (chunk(from)?, chunk(from + self.telling_at)?);
            let mut pairs = 0;
            for at in [0, LANES] {
                let both = Lanes::at(instructions, firsts, at)
                    .equal(first)
                    .min(Lanes::at(instructions, tellings, at).equal(telling));
                pairs |= u64::from(both.bits()) << at;
            }
            for at in ones(pairs) {
                if same_bytes(bytes.get(from + at..from + at + self.bytes.len())?, &self.bytes) {
                    return Some(from + at + self.gap_bytes);
                }
            }
            from += 2 * LANES;
        }
    }
}

/// Lists `at` and the starts after it, up to a run's worth. Gives the offset before which no other is left to be found.
pub(super) struct Search<'s, L> {
    pub bytes: &'s [u8],
    pub at: usize,
    pub marker: &'s Marker,
    /// This much of each document is passed over.
    pub least_bytes: usize,
    pub starts: &'s mut Vec<u32>,
    pub lexer: L,
}

impl<L: Lexer> Work for Search<'_, L> {
    type Output = usize;

    #[inline(always)]
    fn run(self, instructions: impl Instructions) -> usize {
        let Self { bytes, mut at, marker, least_bytes, starts, lexer } = self;
        loop {
            starts.push(at as u32);
            if starts.len() == MAX_RUN {
                return at + 1;
            }
            let next = match lexer.stated_bytes(&bytes[at..]) {
                Some(length) => at.checked_add(length.max(1)),
                None => marker.find(instructions, bytes, at + least_bytes.max(1)),
            };
            match next.filter(|&next| next < bytes.len()) {
                Some(next) => at = next,
                None => return bytes.len(),
            }
        }
    }
}
