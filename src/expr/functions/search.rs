//! Finds text in text. In UTF-8, bytes that are the same as some text are that text, so nothing is decoded.

use std::ops::Range;

/// Calls `visit` with the start of each occurrence, until it gives false. Empty text is found between all characters.
#[inline(always)]
pub(super) fn each_occurrence(whole: &[u8], part: &[u8], mut visit: impl FnMut(usize) -> bool) {
    match *part {
        [] => _ = (0..=whole.len()).filter(|&at| whole.get(at).is_none_or(|byte| starts_character(*byte))).all(visit),
        // Separators stand close together, where a call of `memchr` for each costs more than it saves.
        [byte] => {
            const LOW: u64 = u64::MAX / 255 * 0x7f;
            let (words, rest) = whole.as_chunks::<8>();
            for (number, word) in words.iter().enumerate() {
                let other = u64::from_le_bytes(*word) ^ (u64::MAX / 255 * u64::from(byte));
                if !crate::document::ones(!(((other & LOW) + LOW) | other | LOW)).all(|bit| visit(8 * number + bit / 8))
                {
                    return;
                }
            }
            (whole.len() - rest.len()..whole.len()).filter(|&at| whole[at] == byte).all(visit);
        }
        _ => _ = memchr::memmem::find_iter(whole, part).all(visit),
    }
}

#[inline(always)]
fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

pub(super) fn count_occurrences(whole: &[u8], part: &[u8]) -> usize {
    let mut count = 0;
    each_occurrence(whole, part, |_| {
        count += 1;
        true
    });
    count
}

/// Where the piece of this number is, from zero, among those that `separator` cuts `whole` into.
#[inline]
pub(super) fn piece(whole: &[u8], separator: &[u8], nth: usize) -> Option<Range<usize>> {
    let (mut passed, mut piece) = (0, 0..whole.len());
    each_occurrence(whole, separator, |at| {
        if passed == nth {
            piece.end = at;
            return false;
        }
        (passed, piece.start) = (passed + 1, at + separator.len());
        true
    });
    (passed == nth).then_some(piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_those_of_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let [whole, separator]: [String; 2] = [30, 3]
                .map(|most| (0..random.usize(..most)).map(|_| ['a', '/', '.', 'é', '\0'][random.usize(..5)]).collect());
            let nth = random.usize(..8);
            let found = piece(whole.as_bytes(), separator.as_bytes(), nth).map(|range| &whole[range]);
            assert_eq!(found, whole.split(&separator).nth(nth), "{whole:?} {separator:?}");
            assert_eq!(count_occurrences(whole.as_bytes(), separator.as_bytes()), whole.matches(&separator).count());
        }
    }
}
