//! The hashes of words and bytes, under a key that each job has to itself, so that input cannot be made to collide.
//!
//! Records carry their hashes, so all that works on a job's records must have its key. Every thread of a run's pool
//! has it [installed](HashKey::install), and no other thread may hash a value for the run.

use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_secret, xxh3_128_with_seed};

const SECRET_BYTES: usize = 192;

/// Mixes two hashes. Stable across runs and machines.
#[inline(always)]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b.rotate_left(23) ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64 ^ a.rotate_left(31).wrapping_add(b)
}

/// The default is no key at all, which is what state of format 1 was hashed with.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashKey(#[serde(with = "serde_bytes")] pub [u8; 16]);

impl std::fmt::Debug for HashKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("HashKey")
    }
}

impl HashKey {
    pub fn random() -> std::io::Result<Self> {
        let mut key = Self::default();
        getrandom::fill(&mut key.0).map(|()| key).map_err(std::io::Error::other)
    }

    /// The one that this thread hashes with.
    pub fn installed() -> Self {
        Hasher::with_installed(|hasher| hasher.key)
    }

    pub fn install(self) {
        INSTALLED.set(Hasher::new(self));
    }
}

pub struct Hasher {
    key: HashKey,
    words: [u64; 2],
    /// xxh3 has collisions that hold for any seed, but not for any secret.
    secret: Option<[u8; SECRET_BYTES]>,
}

thread_local! {
    static INSTALLED: RefCell<Hasher> = const { RefCell::new(Hasher::UNKEYED) };
}

impl Hasher {
    /// For what must not depend on the key, such as which process writes a row.
    pub const UNKEYED: Self = Self { key: HashKey([0; 16]), words: [0; 2], secret: None };

    pub fn new(key: HashKey) -> Self {
        if key == HashKey::default() {
            return Self::UNKEYED;
        }
        let draw = |number: usize| xxh3_128_with_seed(&key.0, number as u64);
        let secret = std::array::from_fn(|at| draw(1 + at / 16).to_le_bytes()[at % 16]);
        Self { key, words: [draw(0) as u64, (draw(0) >> 64) as u64], secret: Some(secret) }
    }

    #[inline(always)]
    pub fn with_installed<T>(work: impl FnOnce(&Self) -> T) -> T {
        INSTALLED.with_borrow(work)
    }

    /// `tag` keeps words of different kinds apart.
    #[inline(always)]
    pub fn word(&self, word: u64, tag: u64) -> u64 {
        mix(word ^ self.words[0], tag ^ self.words[1])
    }

    /// What to mix a value's parts into.
    #[inline(always)]
    pub fn seed(&self, tag: u64) -> u64 {
        tag ^ self.words[0]
    }

    #[inline(always)]
    pub fn bytes(&self, bytes: &[u8]) -> u64 {
        match &self.secret {
            Some(secret) => xxh3_64_with_secret(bytes, secret),
            None => xxh3_64(bytes),
        }
    }
}
