//! A hash of keys that is blind to leading zeros, case, spaces and Unicode normalisation.

use super::{Key, values};
use crate::document::equality::{self, Case, mix};
use crate::document::{Kind, Value, word};
use icu_normalizer::ComposingNormalizerBorrowed;
use smallvec::SmallVec;

const ONES: u64 = u64::MAX / 255;

/// `None` if one of the values is an array. Keys that differ in other ways may share a hash too.
#[inline(always)]
pub fn hash(key: Key) -> Option<u64> {
    values(key).try_fold(0, |sum, value| {
        let hash = match value.kind {
            Kind::Text | Kind::Number => of_text(value.data),
            Kind::Array => return None,
            _ => of_other(value),
        };
        Some(mix(sum, hash))
    })
}

#[inline(never)]
fn of_other(value: Value) -> u64 {
    if matches!(value.kind, Kind::Int32 | Kind::Int64) {
        return of_text(itoa::Buffer::new().format(value.int()).as_bytes());
    }
    value.to_text().map_or_else(|| equality::hash(value, Case::Fold), |text| of_text(text.as_bytes()))
}

#[inline(always)]
fn of_text(text: &[u8]) -> u64 {
    match of_words(text) {
        (hash, true) => hash,
        _ => of_words(&loosened(text)).0,
    }
}

/// Hashes eight bytes at a time, blind to leading zeros and to ASCII's case. Says whether all were visible ASCII.
#[inline(always)]
fn of_words(mut text: &[u8]) -> (u64, bool) {
    while let [b'0', rest @ ..] = text {
        text = rest;
    }
    let last = match text.len() {
        ..8 => text.iter().fold(ONES * u64::from(b'~'), |word, &byte| word << 8 | u64::from(byte)),
        length => word(text, length - 8),
    };
    let words = text[..text.len().saturating_sub(1)].as_chunks().0.iter().map(|chunk| u64::from_le_bytes(*chunk));
    let (hash, outside) = words.chain([last]).fold((0, 0), |(hash, outside), word| {
        (mix(hash, word | (ONES * 0x20)), outside | word | word.wrapping_sub(ONES * 0x21))
    });
    (hash, outside & (ONES * 0x80) == 0)
}

#[inline(never)]
fn loosened(text: &[u8]) -> SmallVec<[u8; 64]> {
    if text.is_ascii() {
        return text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    }
    let normal = ComposingNormalizerBorrowed::new_nfkc().normalize(str::from_utf8(text).unwrap_or_default());
    let letters = normal.chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase);
    // A sigma at the end of a word has a lower case of its own.
    letters.map(|c| if c == 'ς' { 'σ' } else { c }).collect::<String>().into_bytes().into()
}
