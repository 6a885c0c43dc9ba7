//! Keys, patterns and their subjects.
//!
//! No nested field shares a name with a top-level one, so that record discovery has only one choice.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{chance, pick};

/// A few families of keys that are equal, or nearly so. Arrays inside them have two items: XML has no array of one.
pub fn key_pool(rng: &mut Rng) -> Vec<Value> {
    let mut families = [
        json!([34, 34.0, "34", "34.0", "34.00", {"$numberLong": "34"}, {"$numberInt": "34"}, "+34", "34."]),
        json!([7, "7", "007", -7, "-7", 70, 0.7]),
        json!([1.1, "1.1", "1.10", {"$numberDecimal": "1.10"}, {"$numberDouble": "1.1"}, 11]),
        json!([0, -0.0, "0", "-0", "0.0", "", false, "false"]),
        json!([1000, 1000.0, "1000", "1e3", 1e21, "1000000000000000000000"]),
        json!([9007199254740992_i64, 9007199254740993_i64, "9007199254740993", 9007199254740992.0]),
        json!([true, "true", 1, "1", "null"]),
        json!([{"$oid": "5c51b5ad53a0811540b8c270"}, "5c51b5ad53a0811540b8c270", "5C51B5AD53A0811540B8C270"]),
        json!([{"$date": "2026-03-04T05:00:00Z"}, "2026-03-04T05:00:00Z", "2026-03-04T06:00:00+01:00"]),
        json!(["hall", "Hall", "HALL", "hall 3", "yard"]),
        json!(["café", "CAFÉ", "cafe", "a\"b", "a\\b", "a<&>b", "🚌"]),
        json!([{"a": 1, "b": "u"}, {"b": "u", "a": "1"}, {"a": 1.0, "b": "U", "c": null}, {"a": "1.0", "b": "u"}, {"a": 1}]),
        json!([{"a": [1, 2]}, {"a": [2, 1]}, {"a": ["1", 2.0]}, {"a": 1}, {"a": {"b": 1}}, {"a": {"b": "1"}}]),
    ];
    rng.shuffle(&mut families);
    families[..rng.usize(2..4)].iter().filter_map(Value::as_array).flatten().cloned().collect()
}

/// Some keys belong to a stretch of time, so that in a long job keys keep appearing and dying out.
pub fn single_key(rng: &mut Rng, pool: &[Value], tick: i64) -> Value {
    match rng.u32(..100) {
        0..5 => Value::Null,
        5..35 => json!(format!("{}-{}", pick(rng, &["key", "key", "Key"]), tick / 16)),
        _ => pick(rng, pool),
    }
}

pub fn join_key(rng: &mut Rng, pool: &[Value], tick: i64) -> Value {
    if chance(rng, 20) {
        (0..rng.u32(..4)).map(|_| single_key(rng, pool, tick)).collect()
    } else {
        single_key(rng, pool, tick)
    }
}

pub fn dedup_key(rng: &mut Rng, pool: &[Value], tick: i64) -> Value {
    if chance(rng, 15) {
        pick(rng, &[json!(["hall", 34]), json!([34, "hall"]), json!(["hall", "34.0"])])
    } else {
        single_key(rng, pool, tick)
    }
}

fn work(rng: &mut Rng) -> Value {
    json!(pick(rng, &["nurse", "nurse", "Nurse", "chef", "CHEF", "pilot"]))
}

fn city(rng: &mut Rng) -> Value {
    json!(pick(rng, &["Évry", "évry", "Oslo"]))
}

fn pet_kind(rng: &mut Rng) -> Value {
    json!(pick(rng, &["cat", "dog", "Dog"]))
}

fn age(rng: &mut Rng) -> Value {
    pick(rng, &[json!(9), json!(18), json!("18"), json!(34), json!(34.0), json!("34.0"), json!(40.5), json!("old")])
}

type Draw = fn(&mut Rng) -> Value;

/// An object with each field present by chance.
fn object(rng: &mut Rng, percent: u32, fields: &[(&str, Draw)]) -> Value {
    let present: Vec<_> = fields.iter().filter(|_| chance(rng, percent)).collect();
    present.iter().map(|(name, draw)| (*name, draw(rng))).collect()
}

fn one_or_several(rng: &mut Rng, draw: Draw) -> Value {
    if chance(rng, 35) { (0..rng.u32(..4)).map(|_| draw(rng)).collect() } else { draw(rng) }
}

pub fn subject(rng: &mut Rng) -> Value {
    object(
        rng,
        85,
        &[
            ("work", |rng| one_or_several(rng, work)),
            ("age", |rng| if chance(rng, 10) { json!([age(rng), age(rng)]) } else { age(rng) }),
            ("home", |rng| object(rng, 90, &[("city", city), ("floors", age)])),
            ("pets", |rng| (0..rng.u32(..4)).map(|_| json!({"kind": pet_kind(rng), "years": age(rng)})).collect()),
        ],
    )
}

pub fn pattern(rng: &mut Rng) -> Value {
    if chance(rng, 3) {
        return pick(rng, &[Value::Null, json!({})]);
    }
    let fields: [(&str, Draw); 4] = [
        ("work", |rng| leaf(rng, work)),
        ("age", |rng| leaf(rng, age_or_range)),
        ("home", |rng| json!({"city": leaf(rng, city)})),
        ("pets", |rng| {
            one_or_several(rng, |rng| json!({"kind": leaf(rng, pet_kind), "years": leaf(rng, age_or_range)}))
        }),
    ];
    object(rng, 50, &fields)
}

fn leaf(rng: &mut Rng, draw: Draw) -> Value {
    if chance(rng, 8) { pick(rng, &[Value::Null, json!(""), json!({})]) } else { one_or_several(rng, draw) }
}

fn age_or_range(rng: &mut Rng) -> Value {
    let low = pick(rng, &[json!(9), json!("10"), json!(18), json!(34)]);
    let high = pick(rng, &[json!(18), json!("34"), json!(40), json!(40.5)]);
    match rng.u32(..5) {
        0 => json!({"min": low}),
        1 => json!({"max": high}),
        2 => json!({"min": low, "max": high}),
        _ => age(rng),
    }
}
