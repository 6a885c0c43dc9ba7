//! A pattern and a subject flattened to hashes, for a quick refusal and for the inverted index.
//!
//! A pattern's leaves are conditions that any subject it accepts must meet; they need not be all of them.
//! As words, a leaf is its path, a count, then that many value hashes, or for a count of zero a range's
//! two bounds. A subject's term is a path, a value's hash, and the value as a number or NaN.
//!
//! A long list's count has [`SORTED`] set. Its hashes are then in order, and are followed by the offset in the list of
//! each one's choice, and the offset of the list in the pattern.

use super::{FEW, WIDE_BYTES, is_wildcard, range};
use crate::document::equality::{self, Case, mix};
use crate::document::number::{Number, short_int, to_f64};
use crate::document::{Kind, Value, local_name, word};

const SORTED: u64 = 1 << 63;

#[derive(Debug, Clone, Copy)]
pub struct Term {
    pub path: u64,
    pub hash: u64,
    pub number: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Leaf<'a> {
    pub path: u64,
    is_range: bool,
    words: &'a [u8],
    /// Empty unless its hashes are sorted.
    offsets: &'a [u8],
}

impl<'a> Leaf<'a> {
    #[inline]
    pub fn range(self) -> Option<[f64; 2]> {
        self.is_range.then(|| [f64::from_bits(word(self.words, 0)), f64::from_bits(word(self.words, 8))])
    }

    /// The hashes of the values that a leaf which is no range allows.
    #[inline]
    pub fn choices(self) -> impl ExactSizeIterator<Item = u64> + Clone + 'a {
        self.words.as_chunks().0.iter().map(|hash| u64::from_le_bytes(*hash))
    }

    /// Where a sorted leaf's list has the choices with this hash.
    pub(super) fn offsets_of(self, hash: u64) -> impl Iterator<Item = usize> + 'a {
        let hashes = self.words.as_chunks().0;
        let alike = (hashes.partition_point(|own| u64::from_le_bytes(*own) < hash)..hashes.len())
            .take_while(move |&number| hashes[number] == hash.to_le_bytes());
        alike.map(move |number| word(self.offsets, 8 * number) as usize)
    }

    /// Whether any of a subject's terms meets it.
    #[inline(always)]
    fn is_met(self, terms: impl Iterator<Item = Term>) -> bool {
        let mut terms = terms.filter(|term| term.path == self.path);
        match self.range() {
            Some([min, max]) => terms.any(|term| (min..=max).contains(&term.number)),
            None if self.offsets.is_empty() => terms.any(|term| self.choices().any(|hash| hash == term.hash)),
            None => terms.any(|term| self.offsets_of(term.hash).next().is_some()),
        }
    }
}

#[inline]
pub fn pattern_leaves(mut terms: &[u8]) -> impl Iterator<Item = Leaf<'_>> {
    std::iter::from_fn(move || {
        let (head, rest) = terms.split_first_chunk::<16>()?;
        let count = (word(head, 8) & !SORTED) as usize;
        let (words, mut offsets);
        ((words, terms), offsets) = (rest.split_at_checked(if count == 0 { 16 } else { count * 8 })?, &[][..]);
        if word(head, 8) & SORTED != 0 {
            (offsets, terms) = terms.split_at_checked(count * 8 + 8)?;
        }
        Some(Leaf { path: word(head, 0), is_range: count == 0, words, offsets })
    })
}

/// Where a part of a pattern starts in that.
fn offset_in(pattern: Value, part: Value) -> Option<u64> {
    let offset = part.data.as_ptr().addr().checked_sub(pattern.data.as_ptr().addr())?;
    (offset < pattern.data.len()).then_some(offset as u64)
}

/// The sorted leaf among a pattern's `terms` that was made of this list in it.
pub(super) fn leaf_of_list<'t>(terms: &'t [u8], pattern: Value, list: Value) -> Option<Leaf<'t>> {
    let offset = offset_in(pattern, list)?.to_le_bytes();
    pattern_leaves(terms).find(|leaf| leaf.offsets.ends_with(&offset))
}

#[inline]
pub fn subject_terms(terms: &[u8]) -> impl Iterator<Item = Term> + Clone {
    let terms = terms.as_chunks::<24>().0.iter();
    terms.map(|term| Term { path: word(term, 0), hash: word(term, 8), number: f64::from_bits(word(term, 16)) })
}

/// False only if the pattern cannot accept the subject.
#[inline]
pub fn may_accept(pattern: &[u8], subject: &[u8]) -> bool {
    if pattern.len().min(subject.len()) > WIDE_BYTES {
        return wide_may_accept(pattern, subject);
    }
    pattern_leaves(pattern).all(|leaf| leaf.is_met(subject_terms(subject)))
}

#[inline(never)]
fn wide_may_accept(pattern: &[u8], subject: &[u8]) -> bool {
    let (mut leaves, mut by_path) = (pattern_leaves(pattern), Vec::new());
    leaves.by_ref().take(FEW).all(|leaf| leaf.is_met(subject_terms(subject)))
        && leaves.all(|leaf| {
            if by_path.is_empty() {
                by_path.extend(subject_terms(subject));
                by_path.sort_unstable_by_key(|term| term.path);
            }
            let from = by_path.partition_point(|term| term.path < leaf.path);
            leaf.is_met(by_path[from..].iter().copied().take_while(|term| term.path == leaf.path))
        })
}

#[inline(always)]
fn bit(path: u64, hash: u64) -> u32 {
    1 << ((path ^ hash) % 32)
}

/// A bit for each value that a pattern demands, or for each that a subject lacks. If a pattern and a subject
/// share one, it cannot accept.
#[inline]
pub fn clashes(terms: &[u8], is_pattern: bool) -> u32 {
    if !is_pattern {
        return !subject_terms(terms).fold(0, |bits, term| bits | bit(term.path, term.hash));
    }
    let demands = pattern_leaves(terms).filter(|leaf| !leaf.is_range && leaf.choices().len() == 1);
    demands.fold(0, |bits, leaf| bits | bit(leaf.path, word(leaf.words, 0)))
}

/// Extends a path's hash by one name. Like a path, it ignores prefixes, case and outer spaces.
#[inline(always)]
pub(super) fn descend(path: u64, name: &[u8]) -> u64 {
    // Nearly every name is only letters, and needs one pass.
    let letters = name.iter().try_fold(0, |sum, &byte| (byte as i8 > b'@' as i8).then(|| fold(sum, byte)));
    mix(path, letters.unwrap_or_else(|| fold_any(name)))
}

#[inline(always)]
fn fold(sum: u64, byte: u8) -> u64 {
    sum.rotate_left(7) ^ u64::from(byte | 0x20)
}

#[inline(never)]
fn fold_any(name: &[u8]) -> u64 {
    let name = local_name(name).trim_ascii();
    if name.is_ascii() {
        name.iter().copied().fold(0, fold)
    } else {
        String::from_utf8_lossy(name).to_lowercase().bytes().fold(0, fold)
    }
}

#[inline(always)]
fn push<const COUNT: usize>(out: &mut Vec<u8>, words: [u64; COUNT]) {
    out.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
}

#[inline(always)]
pub(super) fn is_value(choice: Value) -> bool {
    let plain = choice.plain();
    !is_wildcard(plain.value()) && !plain.value().is_container()
}

pub fn write_pattern_terms(out: &mut Vec<u8>, pattern: Value, path: u64, case: Case) {
    write_leaves(out, pattern, pattern, path, case);
}

#[inline(never)]
fn write_sorted_leaf(out: &mut Vec<u8>, list: Value, offset: u64, path: u64, case: Case) {
    let (mut rest, mut choices) = (list.members(), Vec::new());
    while let (at, Some((_, choice))) = (list.data.len() - rest.0.len(), rest.next()) {
        choices.extend(equality::hashes(choice, case).map(|hash| [hash, at as u64]));
    }
    choices.sort_unstable();
    push(out, [path, SORTED | choices.len() as u64]);
    (0..2).for_each(|column| choices.iter().for_each(|choice| push(out, [choice[column]])));
    push(out, [offset]);
}

/// `pattern` is a part of the `whole`.
fn write_leaves(out: &mut Vec<u8>, whole: Value, pattern: Value, path: u64, case: Case) {
    let plain = pattern.plain();
    let (spelt, pattern) = (pattern, plain.value());
    if is_wildcard(pattern) {
        return;
    }
    if pattern.is_object() {
        match range(pattern) {
            Some([min, max]) if min.is_null() && max.is_null() => {}
            Some([min, max]) => {
                let number = |bound: Value, open: f64| if bound.is_null() { Some(open) } else { to_f64(bound) };
                // A range of times or clocks has no numbers to be indexed by.
                if let (Some(min), Some(max)) = (number(min, f64::NEG_INFINITY), number(max, f64::INFINITY)) {
                    push(out, [path, 0, min.to_bits(), max.to_bits()]);
                }
            }
            None => {
                pattern.members().for_each(|(name, inner)| write_leaves(out, whole, inner, descend(path, name), case))
            }
        }
    } else if pattern.kind != Kind::Array && !equality::is_respelt(spelt) {
        push(out, [path, 1, equality::hash(pattern, case)]);
    } else if pattern.kind != Kind::Array || pattern.items().all(is_value) {
        if pattern.kind == Kind::Array
            && pattern.data.len() > WIDE_BYTES
            && let Some(offset) = offset_in(whole, pattern)
        {
            return write_sorted_leaf(out, pattern, offset, path, case);
        }
        let choices = if pattern.kind == Kind::Array { pattern } else { spelt };
        let at = out.len();
        push(out, [path, 0]);
        for choice in choices.items() {
            push(out, [equality::hash(choice, case)]);
            if equality::is_respelt(choice) {
                equality::hashes(choice, case).skip(1).for_each(|hash| push(out, [hash]));
            }
        }
        let count = (out.len() - at) as u64 / 8 - 2;
        out[at + 8..at + 16].copy_from_slice(&count.to_le_bytes());
    } else if let [only] = pattern.items().take(2).collect::<smallvec::SmallVec<[_; 2]>>()[..] {
        write_leaves(out, whole, only, path, case);
    }
}

#[inline(always)]
pub fn write_subject_terms(out: &mut Vec<u8>, subject: Value, path: u64, case: Case) {
    // The commonest kind is tested for by itself, since a jump by kind is hard to predict.
    let is_word = subject.kind == Kind::Text && subject.data.first().is_some_and(u8::is_ascii_alphabetic);
    if is_word && !equality::is_respelt(subject) {
        return push(out, [path, equality::hash(subject, case), f64::NAN.to_bits()]);
    }
    match subject.kind {
        Kind::Number if let Some(int) = short_int(subject.data) => {
            push(out, [path, equality::hash_int(int), (int as f64).to_bits()])
        }
        Kind::Text | Kind::Tagged if equality::is_respelt(subject) => write_respelt_terms(out, subject, path, case),
        Kind::Text | Kind::Number | Kind::Int32 | Kind::Int64 | Kind::Double | Kind::Bool | Kind::Time => {
            push(
                out,
                [path, equality::hash(subject, case), Number::of(subject).map_or(f64::NAN, Number::to_f64).to_bits()],
            );
        }
        Kind::Missing | Kind::Null | Kind::Opaque => {}
        _ => write_nested_terms(out, subject, path, case),
    }
}

#[inline(never)]
fn write_respelt_terms(out: &mut Vec<u8>, subject: Value, path: u64, case: Case) {
    let number = to_f64(subject).unwrap_or(f64::NAN).to_bits();
    equality::hashes(subject, case).for_each(|hash| push(out, [path, hash, number]));
}

fn write_nested_terms(out: &mut Vec<u8>, subject: Value, path: u64, case: Case) {
    for (name, inner) in subject.members() {
        write_subject_terms(out, inner, if subject.kind == Kind::Array { path } else { descend(path, name) }, case);
    }
    let plain = subject.plain();
    if !plain.value().is_container() {
        write_subject_terms(out, plain.value(), path, case);
    }
}
