//! The distinct values at a path, as hashes: all of them, or the fraction that every path would keep alike.

use crate::document::equality::{self, Case};
use crate::document::{Kind, Value};
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

/// Tells apart texts that hash alike and yet are not equal, such as `"1.1"` and `"1.10"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spelling(u32);

impl Spelling {
    /// Of a value that is not text, or that has come in several spellings.
    const ANY: Self = Self(0);

    pub fn agrees(self, other: Self) -> bool {
        self == other || self == Self::ANY || other == Self::ANY
    }
}

#[derive(Default)]
pub struct Distinct {
    /// Only hashes with this many leading zeros are kept.
    pub halvings: u32,
    pub kept: HashMap<u64, Spelling>,
}

impl Distinct {
    /// Takes a plain scalar, and returns whether that took more room.
    pub fn add(&mut self, value: Value, case: Case) -> bool {
        // Hashed again, since the estimate needs leading bits that are even for consecutive integers.
        let hash = xxh3_64(&equality::hash(value, case).to_le_bytes());
        if hash.leading_zeros() < self.halvings {
            return false;
        }
        let may_vary = value.kind == Kind::Text && matches!(value.data.first(), Some(b'-' | b'0'..=b'9'));
        let spelling = match may_vary {
            true if case == Case::Fold => Spelling(xxh3_64(value.as_str().to_lowercase().as_bytes()) as u32 | 1),
            true => Spelling(xxh3_64(value.data) as u32 | 1),
            false => Spelling::ANY,
        };
        let before = self.kept.len();
        let known = self.kept.entry(hash).or_insert(spelling);
        if *known != spelling {
            *known = Spelling::ANY;
        }
        self.kept.len() > before
    }

    /// Forgets about half, and returns how many that was.
    pub fn halve(&mut self) -> usize {
        let before = self.kept.len();
        self.halvings += 1;
        self.kept.retain(|hash, _| hash.leading_zeros() >= self.halvings);
        self.kept.shrink_to_fit();
        before - self.kept.len()
    }

    pub fn estimate(&self) -> u64 {
        scaled(self.kept.len() as u64, self.halvings)
    }

    pub fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.kept.len() < other.kept.len() { (self, other) } else { (other, self) };
        few.kept.iter().any(|(hash, spelling)| many.kept.get(hash).is_some_and(|other| other.agrees(*spelling)))
    }
}

/// How many values `kept` stand for.
pub fn scaled(kept: u64, halvings: u32) -> u64 {
    kept.saturating_mul(2u64.saturating_pow(halvings))
}
