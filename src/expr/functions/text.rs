//! Functions of text. Positions count characters from one.

use super::search::{count_occurrences, each_occurrence, piece};
use super::{
    Function, MANY, Outcome, array, count, cutting, function, items, joined, optional, text, text_bytes, text_part,
    truth,
};
use crate::document::equality::{self, Case};
use crate::document::{Datum, Kind, Value, append};
use crate::expr::casts::int;
use crate::failure::{fail, within_limit};
use foldhash::HashMap;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use std::borrow::Cow;

/// Of the product of the lengths, which is what an edit distance costs.
const MAX_EDIT_CELLS: usize = 100_000_000;

pub(super) static FUNCTIONS: &[Function] = &[
    function("lower lcase", [1, 1], |a, _| match ascii(a[0]) {
        Some(text) => Some(Datum::owned(Kind::Text, text.to_ascii_lowercase())),
        None => each_text(a[0], str::to_lowercase),
    }),
    function("upper ucase", [1, 1], |a, _| match ascii(a[0]) {
        Some(text) => Some(Datum::owned(Kind::Text, text.to_ascii_uppercase())),
        None => each_text(a[0], str::to_uppercase),
    }),
    function("normalize", [1, 2], |a, _| {
        let normalize = normalizer(a.get(1).map_or("NFC", |form| form.as_str()))?;
        each_text(a[0], |text| normalize(text).into())
    })
    .checking(|constants| match constants[1].map(normalizer) {
        Some(None) => Err("normalize() takes the form 'NFC', 'NFD', 'NFKC' or 'NFKD'".into()),
        _ => Ok(()),
    }),
    cutting("trim btrim", [1, 2], |a, _| trimmed(a, true, true)),
    cutting("ltrim", [1, 2], |a, _| trimmed(a, true, false)),
    cutting("rtrim", [1, 2], |a, _| trimmed(a, false, true)),
    function("length len char_length character_length", [1, 1], |a, _| {
        let characters = || Some(a[0].to_text()?.chars().count());
        count(ascii(a[0]).map(<[u8]>::len).or_else(characters).or_else(|| items(a[0]).map(Iterator::count))?)
    }),
    cutting("substr substring", [2, 3], |a, _| substring(a)),
    cutting("left", [2, 2], |a, _| substring(&[a[0], Value::new(Kind::Number, b"1"), a[1]])),
    cutting("right", [2, 2], |a, _| substring(&[a[0], Datum::int(-int(a[1])?.max(0)).value(), a[1]])),
    cutting("replace", [3, 3], |a, _| replaced(&text_bytes(&a[0])?, &text_bytes(&a[1])?, &text_bytes(&a[2])?)),
    function("concat", [1, MANY], |a, _| joined(&a.iter().filter_map(text_bytes).collect::<Vec<_>>(), b"")),
    function("||", [2, 2], |a, _| match (a[0].kind, a[1].kind) {
        (Kind::Array, Kind::Array) => array(a[0].items().chain(a[1].items())),
        _ => joined(&[text_bytes(&a[0])?, text_bytes(&a[1])?], b""),
    }),
    function("starts_with prefix startswith", [2, 2], |a, _| truth(a[0].to_text()?.starts_with(&*a[1].to_text()?))),
    function("ends_with suffix endswith", [2, 2], |a, _| truth(a[0].to_text()?.ends_with(&*a[1].to_text()?))),
    function("contains", [2, 2], |a, _| match a[0].kind {
        Kind::Array => truth(equality::equal(a[0], a[1], Case::Exact)),
        _ => truth(a[0].to_text()?.contains(&*a[1].to_text()?)),
    }),
    function("strpos instr", [2, 2], |a, _| position(a[0], a[1], 0)),
    function("position locate", [2, 3], |a, _| {
        position(a[1], a[0], usize::try_from(optional(a, 2, 1, int)?).ok()?.saturating_sub(1))
    }),
    cutting("split_part", [3, 3], |a, _| {
        let (whole, separator, nth) = (text_bytes(&a[0])?, text_bytes(&a[1])?, int(a[2])?);
        let from_one = if nth < 0 { count_occurrences(&whole, &separator) as i64 + nth + 2 } else { nth };
        let range = piece(&whole, &separator, usize::try_from(from_one).ok()?.checked_sub(1)?)?;
        text_part(whole, range)
    }),
    cutting("split_index", [3, 3], |a, _| {
        let whole = text_bytes(&a[0])?;
        let range = piece(&whole, &text_bytes(&a[1])?, usize::try_from(int(a[2])?).ok()?)?;
        text_part(whole, range)
    }),
    cutting("split", [2, 2], |a, _| array(a[0].to_text()?.split(&*a[1].to_text()?).map(Value::text))),
    cutting("string_split str_split string_to_array", [2, 2], |a, _| {
        let (whole, separator) = (a[0].to_text()?, a[1].to_text()?);
        let has_letters = separator.is_empty() && !whole.is_empty();
        array(whole.split(&*separator).filter(|part| !(has_letters && part.is_empty())).map(Value::text))
    }),
    function("concat_ws", [2, MANY], |a, _| {
        let parts: Vec<_> = a[1..].iter().flat_map(|part| part.items()).filter_map(|part| text_bytes(&part)).collect();
        joined(&parts, &text_bytes(&a[0])?)
    }),
    function("strlen octet_length", [1, 1], |a, _| count(text_bytes(&a[0])?.len())),
    function("lpad", [2, 3], |a, _| padded(a, true)),
    function("rpad", [2, 3], |a, _| padded(a, false)),
    function("repeat", [2, 2], |a, _| {
        let (once, times) = (a[0].to_text()?, usize::try_from(int(a[1])?).unwrap_or(0));
        within_limit(once.len().saturating_mul(times)).map(|_| Datum::text(once.repeat(times)))
    }),
    function("reverse", [1, 1], |a, _| text(a[0].to_text()?.chars().rev().collect::<String>())),
    function("initcap", [1, 1], |a, _| each_text(a[0], capitalised)),
    function("strip_accents", [1, 1], |a, _| {
        let is_letter = |c: &char| !('\u{300}'..='\u{36f}').contains(c);
        let (decompose, compose) = (normalizer("NFD")?, normalizer("NFC")?);
        each_text(a[0], |text| compose(&decompose(text).chars().filter(is_letter).collect::<String>()).into())
    }),
    function("ascii unicode ord", [1, 1], |a, _| count(a[0].to_text()?.chars().next().map_or(0, |c| c as usize))),
    function("chr", [1, 1], |a, _| text(char::from_u32(int(a[0])?.try_into().ok()?)?)),
    cutting("translate", [3, 3], |a, _| {
        let (from, to, mut changes) = (a[1].to_text()?, a[2].to_text()?, HashMap::default());
        for (from, to) in from.chars().zip(to.chars().map(Some).chain(std::iter::repeat(None))) {
            changes.entry(from).or_insert(to);
        }
        text(a[0].to_text()?.chars().filter_map(|c| changes.get(&c).map_or(Some(c), |to| *to)).collect::<String>())
    }),
    function("levenshtein editdist3", [2, 2], |a, _| count(compared(a, strsim::levenshtein)?)),
    function("jaro_similarity", [2, 2], |a, _| super::float(compared(a, strsim::jaro)?)),
    function("jaro_winkler_similarity", [2, 2], |a, _| super::float(compared(a, strsim::jaro_winkler)?)),
];

fn replaced(whole: &[u8], from: &[u8], to: &[u8]) -> Outcome {
    let found = if from.is_empty() { return joined(&[whole], b"") } else { count_occurrences(whole, from) };
    let length = (whole.len() - found * from.len()).saturating_add(found.saturating_mul(to.len()));
    let (mut changed, mut done) = (Vec::with_capacity(within_limit(length)?), 0);
    each_occurrence(whole, from, |at| {
        append(&mut changed, &whole[std::mem::replace(&mut done, at + from.len())..at]);
        append(&mut changed, to);
        true
    });
    append(&mut changed, &whole[done..]);
    Some(Datum::owned(Kind::Text, changed))
}

/// The text, if it is ASCII, in which a character is a byte.
#[inline(always)]
fn ascii(value: Value<'_>) -> Option<&[u8]> {
    (value.kind == Kind::Text && value.data.is_ascii()).then_some(value.data)
}

/// Changes text, or each item of an array, so that `lower(tags) = 'x'` still means any item.
fn each_text(value: Value, change: impl Fn(&str) -> String) -> Outcome {
    if value.kind != Kind::Array {
        return text(change(&value.to_text()?));
    }
    let mut changed = Vec::new();
    value.each_item(|item| changed.push(item.to_text().map_or(Datum::NULL, |item| Datum::text(change(&item)))));
    array(changed)
}

/// What puts text into the Unicode normalisation form of this name.
fn normalizer(form: &str) -> Option<fn(&str) -> Cow<'_, str>> {
    Some(match form.to_ascii_uppercase().as_str() {
        "NFC" => |text| ComposingNormalizerBorrowed::new_nfc().normalize(text),
        "NFKC" => |text| ComposingNormalizerBorrowed::new_nfkc().normalize(text),
        "NFD" => |text| DecomposingNormalizerBorrowed::new_nfd().normalize(text),
        "NFKD" => |text| DecomposingNormalizerBorrowed::new_nfkd().normalize(text),
        _ => return None,
    })
}

fn trimmed(a: &[Value], start: bool, end: bool) -> Outcome {
    let listed = match a.get(1) {
        Some(characters) => Some(characters.to_text()?),
        None => None,
    };
    let unwanted = |c: char| listed.as_ref().map_or(c.is_whitespace(), |listed| listed.contains(c));
    each_text(a[0], |text| {
        text.trim_start_matches(|c| start && unwanted(c)).trim_end_matches(|c| end && unwanted(c)).into()
    })
}

/// Counts characters from one, or from the end if the start is negative.
fn substring(a: &[Value]) -> Outcome {
    let whole = a[0].to_text()?;
    let start = match int(a[1])? {
        from_end @ ..0 => (whole.chars().count() as i64).saturating_add(from_end).max(0),
        from_one => from_one - 1,
    };
    let end = start.saturating_add(a.get(2).map_or(Some(i64::MAX), |length| int(*length))?);
    text(whole.chars().take(end.max(0) as usize).skip(start.max(0) as usize).collect::<String>())
}

fn position(whole: Value, part: Value, skipped: usize) -> Outcome {
    let whole = whole.to_text()?;
    let start = whole.char_indices().nth(skipped).map_or(whole.len(), |found| found.0);
    count(whole[start..].find(&*part.to_text()?).map_or(0, |at| whole[..start + at].chars().count() + 1))
}

/// Text that is too long already is cut.
fn padded(a: &[Value], at_start: bool) -> Outcome {
    let (whole, filler) = (a[0].to_text()?, a.get(2).map_or(Some(" ".into()), |filler| filler.to_text())?);
    let length = within_limit(usize::try_from(int(a[1])?).unwrap_or(0))?;
    let padding: String = filler.chars().cycle().take(length.saturating_sub(whole.chars().count())).collect();
    let kept: String = whole.chars().take(length).collect();
    text(if at_start { padding + &kept } else { kept + &padding })
}

fn capitalised(text: &str) -> String {
    let words = text.split_inclusive(|c: char| !c.is_alphanumeric());
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + &rest.to_lowercase()
    };
    words.map(capitalised).collect()
}

fn compared<T>(a: &[Value], measure: fn(&str, &str) -> T) -> Option<T> {
    let (first, second) = (a[0].to_text()?, a[1].to_text()?);
    if first.len().saturating_mul(second.len()) > MAX_EDIT_CELLS {
        return fail(
            "two texts are too long to compare by their edits: the limit is 100,000,000 for the product of their lengths",
        );
    }
    Some(measure(&first, &second))
}
