//! Functions of objects, which other dialects call structs and maps.

use super::{Function, MANY, Outcome, array, container, copy, function, items, truth};
use crate::document::{Datum, Kind, Value};
use foldhash::HashMap;

pub(super) static FUNCTIONS: &[Function] = &[
    // Names and values in turn.
    function("::struct named_struct", [0, MANY], |a, _| of_pairs(a)),
    function("::map as_map map_from_arrays", [0, MANY], |a, _| match *a {
        [names, values] if names.kind == Kind::Array => object(names.items().zip(items(values)?)),
        _ => of_pairs(a),
    }),
    function("map_keys struct_keys", [1, 1], |a, _| array(members(a[0])?.map(|member| member.0))),
    function("map_values", [1, 1], |a, _| array(members(a[0])?.map(|member| member.1))),
    function("map_entries", [1, 1], |a, _| {
        let entry = |(key, value)| container(Kind::Object, [("key", key), ("value", value)]).unwrap_or(Datum::NULL);
        array(members(a[0])?.map(entry))
    }),
    function("map_concat map_union struct_concat", [1, MANY], |a, _| {
        object(a.iter().filter_map(|it| members(*it)).flatten())
    }),
    function("map_contains", [2, 2], |a, _| {
        let name = a[1].to_text()?;
        truth(members(a[0])?.any(|member| member.0.data == name.as_bytes()))
    }),
    function("struct_extract map_extract_value", [2, 2], |a, _| copy(a[0].child(a[1].to_text()?.as_bytes())?)),
    function("str_to_map split_to_map", [1, 3], |a, _| {
        let mark = |at: usize, default: &'static str| a.get(at).map_or(Some(default.into()), |mark| mark.to_text());
        let (whole, between, within) = (a[0].to_text()?, mark(1, ",")?, mark(2, "=")?);
        object(whole.split(&*between).filter(|entry| !entry.is_empty()).map(|entry| match entry.split_once(&*within) {
            Some((name, value)) => (Value::text(name), Value::text(value)),
            None => (Value::text(entry), Value::NULL),
        }))
    }),
];

/// With their names as text.
fn members(object: Value<'_>) -> Option<impl Iterator<Item = (Value<'_>, Value<'_>)>> {
    object.is_object().then(|| object.members().map(|(name, value)| (Value::new(Kind::Text, name), value)))
}

fn of_pairs(a: &[Value]) -> Outcome {
    object(a.as_chunks().0.iter().map(|&[name, value]| (name, value)))
}

/// A name that comes again keeps its place and takes the later value. A member with no name is left out.
fn object<'v>(members: impl Iterator<Item = (Value<'v>, Value<'v>)>) -> Outcome {
    let (mut kept, mut places) = (Vec::new(), HashMap::default());
    for (name, value) in members.filter_map(|(name, value)| Some((name.to_text()?, value))) {
        match *places.entry(name.clone()).or_insert(kept.len()) {
            place if place == kept.len() => kept.push((name, value)),
            place => kept[place].1 = value,
        }
    }
    container(Kind::Object, kept.iter().map(|(name, value)| (name.as_bytes(), *value)))
}
