//! Equality of values, and a hash that agrees with equality.
//!
//! Equality is not transitive (`"34"` = `34` = `"34.0"`, yet the two texts differ), so a hash only finds
//! candidates, and each is then compared. A value with a [`Sense`] also equals whatever is only spelt as it is, so an
//! index files it under the hash of each.

use super::number::{Decimal, short_int};
use super::plain::bson_as_wrapper;
use super::{Datum, Kind, Sense, Value, same_bytes, time, uuid};
use foldhash::HashMap;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize)]
pub enum Case {
    #[default]
    Exact,
    Fold,
}

/// Mixes two hashes. Stable across runs and machines.
#[inline(always)]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b.rotate_left(23) ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64 ^ a.rotate_left(31).wrapping_add(b)
}

fn folded(text: &[u8]) -> SmallVec<[u8; 64]> {
    if text.is_ascii() {
        return text.iter().map(u8::to_ascii_lowercase).collect();
    }
    // Through upper case, so that ß meets SS and both sigmas meet.
    String::from_utf8_lossy(text).to_lowercase().to_uppercase().to_lowercase().into_bytes().into()
}

pub(super) fn bool_text(value: Value) -> Value {
    match (value.kind, value.data) {
        (Kind::Bool, [0]) => Value::text("false"),
        (Kind::Bool, _) => Value::text("true"),
        _ => value,
    }
}

/// The members that count, by name: null is missing, and a repeated name keeps its last value.
fn fields(object: Value<'_>) -> SmallVec<[(&[u8], Value<'_>); 8]> {
    let mut fields: SmallVec<[_; 8]> = object.members().collect();
    fields.reverse();
    fields.sort_by_key(|field| field.0);
    fields.dedup_by_key(|field| field.0);
    fields.retain(|field| !field.1.is_null());
    fields
}

/// The item of an array of one, which XML cannot tell from a lone child.
fn without_lone_array(value: Value) -> Value {
    let mut items = value.members();
    match (value.kind, items.next(), items.next()) {
        (Kind::Array, Some((_, only)), None) => without_lone_array(only),
        _ => value,
    }
}

/// Equality with arrays compared whole. Null equals nothing.
pub fn equal_whole(a: Value, b: Value, case: Case) -> bool {
    if a.kind == b.kind && matches!(a.kind, Kind::Text | Kind::Number | Kind::ObjectId) && same_bytes(a.data, b.data) {
        return true;
    }
    let (a, b) = (without_lone_array(a), without_lone_array(b));
    match [a, b].map(|value| value.sense().filter(|sense| matches!(sense, Sense::Time(_) | Sense::Number(_)))) {
        [None, None] => equal_in_sense(a, b, case),
        senses => {
            let is_time = |sense: &Option<Sense>| matches!(sense, Some(Sense::Time(_)));
            let is_as_fine = || !senses.iter().any(is_time) || time::finer_digits(a) == time::finer_digits(b);
            // `1.250` that means 1250 is the text '1.250', but is not the number 1.25.
            let are_text = || [a, b].iter().all(|it| it.spelling().plain().value().kind == Kind::Text);
            let may_match_as_spelt = || senses.contains(&None) && (senses.iter().any(is_time) || are_text());
            (equal_in_sense(a, b, case) && is_as_fine())
                || (may_match_as_spelt() && equal_in_sense(a.spelling(), b.spelling(), case))
        }
    }
}

fn equal_in_sense(a: Value, b: Value, case: Case) -> bool {
    let (a, b) = (a.plain(), b.plain());
    let (a, b) = (bool_text(a.value()), bool_text(b.value()));
    let same = |a: Value, b: Value| (a.is_null() && b.is_null()) || equal_whole(a, b, case);
    match (a.kind, b.kind) {
        (Kind::Text, Kind::Text) => {
            equal_text(a.data, b.data) || (case == Case::Fold && folded(a.data) == folded(b.data))
        }
        (Kind::Time, Kind::Time) => a.data == b.data,
        (Kind::Time, Kind::Text) => time::parse_utc_text(b.data) == Some(a.int()),
        (Kind::Text, Kind::Time) => time::parse_utc_text(a.data) == Some(b.int()),
        (Kind::Double, Kind::Double) => a.double() == b.double(),
        (Kind::Array, Kind::Array) => {
            a.items().count() == b.items().count() && a.items().zip(b.items()).all(|(a, b)| same(a, b))
        }
        _ if a.is_object() && b.is_object() => {
            let (a, b) = (fields(a), fields(b));
            a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
        }
        _ => Decimal::with(a, |a| a.is_some_and(|a| Decimal::with(b, |b| b.is_some_and(|b| a.compare(&b).is_eq())))),
    }
}

#[inline(always)]
fn equal_text(a: &[u8], b: &[u8]) -> bool {
    same_bytes(a, b) || ((uuid::has_capitals(a) || uuid::has_capitals(b)) && a.eq_ignore_ascii_case(b))
}

/// Equality of keys and of `=`: an array matches when any item does.
#[inline(always)]
pub fn equal(a: Value, b: Value, case: Case) -> bool {
    if a.kind == Kind::Text && b.kind == Kind::Text && case == Case::Exact {
        return equal_text(a.data, b.data);
    }
    any_equal(a, b, case)
}

fn any_equal(a: Value, b: Value, case: Case) -> bool {
    const SHORT_BYTES: usize = 512;
    if a.kind == Kind::Array && b.kind == Kind::Array && a.data.len().min(b.data.len()) > SHORT_BYTES {
        let mut by_hash: HashMap<u64, SmallVec<[Value; 1]>> = HashMap::default();
        a.each_item(|item| hashes(item, case).for_each(|hash| by_hash.entry(hash).or_default().push(item)));
        let candidates = |b: Value| hashes(b, case).filter_map(|hash| by_hash.get(&hash)).flatten();
        let equals = |b: Value| candidates(b).any(|a| equal_whole(*a, b, case));
        return b.any_item(&mut |b| !b.is_null() && equals(b));
    }
    a.any_item(&mut |a| b.any_item(&mut |b| equal_whole(a, b, case)))
}

/// The same for any two values that mean the same.
#[inline(always)]
pub fn hash(value: Value, case: Case) -> u64 {
    match (value.kind, value.data.first()) {
        // Text that starts so is no number and no time.
        (Kind::Text, Some(b':'..)) if case == Case::Exact && !uuid::has_capitals(value.data) => xxh3_64(value.data),
        (Kind::Opaque, _) => xxh3_64(value.data),
        (Kind::Int32 | Kind::Int64, _) => hash_int(value.int()),
        (Kind::Number, _) if let Some(int) = short_int(value.data) => hash_int(int),
        _ => hash_any(value, case, false),
    }
}

/// The hash that a value would have with no sense given to it, and with a UUID taken for its wrapper or its letters.
/// Checkpoints of format 1 have their keys under this one.
pub fn spelling_hash(value: Value, case: Case) -> u64 {
    if is_respelt(value) { hash_any(value, case, true) } else { hash(value, case) }
}

/// The mix of the keys' [`spelling_hash`]es, unless that is also the mix of their hashes.
pub fn spelling_hash_of_all<'v>(keys: impl Iterator<Item = Value<'v>> + Clone, case: Case) -> Option<u64> {
    keys.clone().any(is_respelt).then(|| keys.fold(0, |sum, key| mix(sum, spelling_hash(key, case))))
}

/// Whether [`hash`] and [`spelling_hash`] may differ.
#[inline(always)]
pub fn is_respelt(value: Value) -> bool {
    match value.kind {
        Kind::Text => uuid::has_capitals(value.data),
        Kind::Tagged | Kind::Object | Kind::Columns | Kind::Array => holds_respelt(value),
        _ => false,
    }
}

fn holds_respelt(value: Value) -> bool {
    match value.spelt() {
        Some(spelt) => matches!(spelt.sense, Sense::Time(_) | Sense::Number(_)) || is_respelt(spelt.spelling),
        None => uuid::wrapped(value).is_some() || value.members().any(|member| is_respelt(member.1)),
    }
}

/// Any two values that are [`equal_whole`] share one of these.
#[inline]
pub fn hashes(value: Value, case: Case) -> impl Iterator<Item = u64> + Clone + use<> {
    let meant = hash(value, case);
    let spelt = is_respelt(value).then(|| hash_any(value, case, true)).filter(|spelt| *spelt != meant);
    [meant].into_iter().chain(spelt)
}

#[inline]
pub fn hash_int(int: i64) -> u64 {
    mix(int as u64, 1)
}

fn hash_any(value: Value, case: Case, as_spelt: bool) -> u64 {
    let hash = |part: Value, case: Case| if as_spelt { spelling_hash(part, case) } else { hash(part, case) };
    let value = if as_spelt { without_lone_array(value).spelling() } else { without_lone_array(value) };
    let plain = match value.kind {
        _ if !as_spelt || uuid::wrapped(value).is_none() => value.plain(),
        Kind::Tagged => Datum::from(bson_as_wrapper(value).value()).into_owned(),
        _ => value.into(),
    };
    let value = bool_text(plain.value());
    match value.kind {
        Kind::Missing | Kind::Null => 0,
        Kind::Time => mix(value.int() as u64, 2),
        Kind::Array => value.items().fold(3, |sum, item| mix(sum, hash(item, case))),
        Kind::Object | Kind::Columns => {
            fields(value).iter().fold(4, |sum, (name, value)| mix(mix(sum, xxh3_64(name)), hash(*value, case)))
        }
        _ => Decimal::with(value, |decimal| match decimal {
            Some(decimal) => decimal.to_int().map(hash_int).unwrap_or_else(|| {
                let seed = mix(decimal.magnitude() as u64, decimal.is_negative().into());
                mix(seed, xxh3_64(&decimal.digits().collect::<SmallVec<[u8; 32]>>()))
            }),
            None if value.kind != Kind::Text => xxh3_64(value.data),
            None if let Some(time_us) = time::parse_utc_text(value.data) => mix(time_us as u64, 2),
            None if case == Case::Fold || (!as_spelt && uuid::has_capitals(value.data)) => xxh3_64(&folded(value.data)),
            None => xxh3_64(value.data),
        }),
    }
}
