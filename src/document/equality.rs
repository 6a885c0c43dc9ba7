//! Equality of values, and a hash that agrees with equality.
//!
//! Equality is not transitive (`"34"` = `34` = `"34.0"`, yet the two texts differ), so a hash only finds
//! candidates, and each is then compared. A value with a [`Sense`] also equals whatever is only spelt as it is, so an
//! index files it under the hash of each.

use super::hasher::Hasher;
use super::number::{Decimal, bare_int, json_number_bytes, short_int};
use super::plain::bson_as_wrapper;
use super::{Datum, Kind, Sense, Value, same_bytes, time, uuid};
use foldhash::HashMap;
use smallvec::SmallVec;

pub use super::hasher::mix;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize)]
pub enum Case {
    #[default]
    Exact,
    Fold,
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
pub fn equal_text(a: &[u8], b: &[u8]) -> bool {
    same_bytes(a, b) || ((uuid::has_capitals(a) || uuid::has_capitals(b)) && a.eq_ignore_ascii_case(b))
}

/// Equality of keys and of `=`: an array matches when any item does.
#[inline(always)]
pub fn equal(a: Value, b: Value, case: Case) -> bool {
    match (a.kind, b.kind) {
        (Kind::Text, Kind::Text) if case == Case::Exact => equal_text(a.data, b.data),
        (Kind::Text, Kind::Text) => any_equal(a, b, case),
        _ => compared_int(a).and_then(|a| Some(a == compared_int(b)?)).unwrap_or_else(|| any_equal(a, b, case)),
    }
}

/// The short whole number that a value equals, where that is quickly seen.
#[inline(always)]
fn compared_int(value: Value) -> Option<i64> {
    match value.kind {
        Kind::Text => short_int(value.data).filter(|_| json_number_bytes(value.data).is_some()),
        _ => bare_int(value),
    }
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

/// The same for any two values that mean the same, under the job's key.
#[inline(always)]
pub fn hash(value: Value, case: Case) -> u64 {
    Hasher::with_installed(|hasher| hasher.value(value, case))
}

/// Any two values that are [`equal_whole`] share one of these.
#[inline]
pub fn hashes(value: Value, case: Case) -> impl Iterator<Item = u64> + Clone + use<> {
    Hasher::with_installed(|hasher| hasher.all_of(value, case))
}

#[inline]
pub fn hash_int(int: i64) -> u64 {
    Hasher::with_installed(|hasher| hasher.int(int))
}

/// The mix of the keys' [spellings](Hasher::spelling), unless that is also the mix of their hashes.
pub fn spelling_hash_of_all<'v>(keys: impl Iterator<Item = Value<'v>> + Clone, case: Case) -> Option<u64> {
    let is_other = keys.clone().any(is_respelt);
    is_other.then(|| Hasher::with_installed(|hasher| keys.fold(0, |sum, key| mix(sum, hasher.spelling(key, case)))))
}

/// Whether [`Hasher::value`] and [`Hasher::spelling`] may differ.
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

impl Hasher {
    #[inline(always)]
    pub fn value(&self, value: Value, case: Case) -> u64 {
        match (value.kind, value.data.first()) {
            // Text that starts so is no number and no time.
            (Kind::Text, Some(b':'..)) if case == Case::Exact && !uuid::has_capitals(value.data) => {
                self.bytes(value.data)
            }
            (Kind::Opaque, _) => self.bytes(value.data),
            (Kind::Int32 | Kind::Int64, _) => self.int(value.int()),
            (Kind::Number, _) if let Some(int) = short_int(value.data) => self.int(int),
            _ => self.any(value, case, false),
        }
    }

    /// The hash that a value would have with no sense given to it, and with a UUID taken for its wrapper or its letters.
    /// Checkpoints of format 1 have their keys under this one.
    pub fn spelling(&self, value: Value, case: Case) -> u64 {
        if is_respelt(value) { self.any(value, case, true) } else { self.value(value, case) }
    }

    /// That of its meaning, and of its spelling if that is another.
    #[inline]
    pub fn all_of(&self, value: Value, case: Case) -> impl Iterator<Item = u64> + Clone + use<> {
        let meant = self.value(value, case);
        let spelt = is_respelt(value).then(|| self.any(value, case, true)).filter(|spelt| *spelt != meant);
        [meant].into_iter().chain(spelt)
    }

    #[inline(always)]
    fn int(&self, int: i64) -> u64 {
        self.word(int as u64, 1)
    }

    fn any(&self, value: Value, case: Case, as_spelt: bool) -> u64 {
        let hash = |part: Value| if as_spelt { self.spelling(part, case) } else { self.value(part, case) };
        let value = if as_spelt { without_lone_array(value).spelling() } else { without_lone_array(value) };
        let plain = match value.kind {
            _ if !as_spelt || uuid::wrapped(value).is_none() => value.plain(),
            Kind::Tagged => Datum::from(bson_as_wrapper(value).value()).into_owned(),
            _ => value.into(),
        };
        let value = bool_text(plain.value());
        match value.kind {
            Kind::Missing | Kind::Null => 0,
            Kind::Time => self.word(value.int() as u64, 2),
            Kind::Array => value.items().fold(self.seed(3), |sum, item| mix(sum, hash(item))),
            Kind::Object | Kind::Columns => fields(value)
                .iter()
                .fold(self.seed(4), |sum, (name, value)| mix(mix(sum, self.bytes(name)), hash(*value))),
            _ => Decimal::with(value, |decimal| match decimal {
                Some(decimal) => decimal.to_int().map(|int| self.int(int)).unwrap_or_else(|| {
                    let seed = self.word(decimal.magnitude() as u64, decimal.is_negative().into());
                    mix(seed, self.bytes(&decimal.digits().collect::<SmallVec<[u8; 32]>>()))
                }),
                None if value.kind != Kind::Text => self.bytes(value.data),
                None if let Some(time_us) = time::parse_utc_text(value.data) => self.word(time_us as u64, 2),
                None if case == Case::Fold || (!as_spelt && uuid::has_capitals(value.data)) => {
                    self.bytes(&folded(value.data))
                }
                None => self.bytes(value.data),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::hasher::HashKey;
    use crate::document::pack;

    #[test]
    fn the_quick_ways_to_equality_agree_with_the_general_one() {
        let numbers = ["0", "-0", "7", "-7", "7.0", "7e0", "70", "999999999999999999", "9999999999999999999"];
        let texts = numbers.iter().chain(&["007", "-07", "+7", " 7", "-", "", "a", "A"]).map(|text| Value::text(text));
        let words =
            [Datum::int(0), Datum::int(7), Datum::int(-7), Datum::int(999_999_999_999_999_999), Datum::double(7.0)];
        let spelt = numbers.iter().map(|text| Value::new(Kind::Number, text.as_bytes()));
        let values: Vec<_> = texts.chain(spelt).chain(words.iter().map(Datum::value)).collect();
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            for case in [Case::Exact, Case::Fold] {
                assert_eq!(equal(a, b, case), any_equal(a, b, case), "{a:?} and {b:?}");
            }
        }
    }

    #[test]
    fn every_kind_of_value_has_another_hash_under_another_key_and_equal_values_still_agree() {
        let hashers = [0, 1, 2].map(|byte| Hasher::new(HashKey([byte; 16])));
        let mut nulls = Vec::new();
        (0..2).for_each(|_| pack(&mut nulls, b"", Value::NULL));
        let texts = ["name", "34", "0.25", "2026-05-16T14:00:00Z", &"long ".repeat(99)]
            .map(Value::text)
            .map(|text| Datum::from(text).into_owned());
        let others = [Value::new(Kind::Array, &nulls), Value::new(Kind::Object, &[])];
        for value in texts.iter().map(Datum::value).chain(others) {
            let [unkeyed, one, other] = hashers.each_ref().map(|hasher| hasher.value(value, Case::Exact));
            assert!(unkeyed != one && one != other, "{value:?}");
        }
        let hash = |value: Value| hashers[1].value(value, Case::Fold);
        assert_eq!(
            [hash(Value::text("34.0")), hash(Value::text("NAME"))],
            [hash(Datum::int(34).value()), hash(Value::text("name"))]
        );
    }
}
