//! Equality and order of values, and a hash that agrees with equality.
//!
//! Equality is not transitive (`"34"` = `34` = `"34.0"`, yet the two texts differ), so a hash only finds
//! candidates, and each is then compared.

use super::number::{self, Decimal, short_int};
use super::{Kind, Value, same_bytes, time};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::cmp::Ordering;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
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

fn bool_text(value: Value) -> Value {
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
    let (a, b) = (without_lone_array(a).plain(), without_lone_array(b).plain());
    let (a, b) = (bool_text(a.value()), bool_text(b.value()));
    let same = |a: Value, b: Value| (a.is_null() && b.is_null()) || equal_whole(a, b, case);
    match (a.kind, b.kind) {
        (Kind::Text, Kind::Text) => a.data == b.data || (case == Case::Fold && folded(a.data) == folded(b.data)),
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

/// Equality of keys and of `=`: an array matches when any item does.
#[inline(always)]
pub fn equal(a: Value, b: Value, case: Case) -> bool {
    if a.kind == Kind::Text && b.kind == Kind::Text && case == Case::Exact {
        return same_bytes(a.data, b.data);
    }
    any_equal(a, b, case)
}

fn any_equal(a: Value, b: Value, case: Case) -> bool {
    const SHORT_BYTES: usize = 512;
    if a.kind == Kind::Array && b.kind == Kind::Array && a.data.len().min(b.data.len()) > SHORT_BYTES {
        let mut by_hash: HashMap<u64, SmallVec<[Value; 1]>> = HashMap::default();
        a.each_item(|item| by_hash.entry(hash(item, case)).or_default().push(item));
        let equals =
            |b: Value| by_hash.get(&hash(b, case)).is_some_and(|all| all.iter().any(|a| equal_whole(*a, b, case)));
        return b.any_item(&mut |b| !b.is_null() && equals(b));
    }
    a.any_item(&mut |a| b.any_item(&mut |b| equal_whole(a, b, case)))
}

/// The same for any two values that are [`equal_whole`].
#[inline(always)]
pub fn hash(value: Value, case: Case) -> u64 {
    match (value.kind, value.data.first()) {
        // Text that starts so is no number and no time.
        (Kind::Text, Some(b':'..)) if case == Case::Exact => xxh3_64(value.data),
        (Kind::Opaque, _) => xxh3_64(value.data),
        (Kind::Int32 | Kind::Int64, _) => hash_int(value.int()),
        (Kind::Number, _) if let Some(int) = short_int(value.data) => hash_int(int),
        _ => hash_any(value, case),
    }
}

#[inline]
pub fn hash_int(int: i64) -> u64 {
    mix(int as u64, 1)
}

fn hash_any(value: Value, case: Case) -> u64 {
    let plain = without_lone_array(value).plain();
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
            None if case == Case::Fold => xxh3_64(&folded(value.data)),
            None => xxh3_64(value.data),
        }),
    }
}

/// The order of two scalars, or `None` where they have none. Numeric text is a number; beside a time, so is a time.
pub fn order(a: Value, b: Value) -> Option<Ordering> {
    let (a, b) = (a.plain(), b.plain());
    let (a, b) = (a.value(), b.value());
    if a.kind == Kind::Time || b.kind == Kind::Time {
        return Some(time::instant_us(a)?.cmp(&time::instant_us(b)?));
    }
    number::compare(a, b).or_else(|| {
        let (a, b) = (bool_text(a), bool_text(b));
        (a.kind == Kind::Text && b.kind == Kind::Text).then(|| a.data.cmp(b.data))
    })
}

/// An order of all values, for sorting: numbers, then times, text, whatever else, and last null.
pub fn sort_order(a: Value, b: Value) -> Ordering {
    let (a, b) = (a.plain(), b.plain());
    let (a, b) = (a.value(), b.value());
    let class = |value: Value| match value.kind {
        _ if number::Number::of(value).is_some() => 0,
        Kind::Time => 1,
        Kind::Text | Kind::Bool => 2,
        Kind::Missing | Kind::Null => 4,
        _ => 3,
    };
    let classes = [class(a), class(b)];
    classes[0]
        .cmp(&classes[1])
        .then_with(|| if classes[0] == 3 { a.data.cmp(b.data) } else { order(a, b).unwrap_or(Ordering::Equal) })
}
