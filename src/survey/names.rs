//! Splits a field's name into words, and measures how alike two names are.

use crate::document::local_name;
use crate::expr::{Path, PathStep};

const IDENTIFIERS: [&str; 12] =
    ["id", "ids", "identifier", "key", "uuid", "guid", "code", "ref", "no", "nr", "sku", "serial"];
pub const LATITUDES: [&str; 2] = ["lat", "latitude"];
pub const LONGITUDES: [&str; 4] = ["lon", "lng", "long", "longitude"];

/// The words of `icaoId`, `station_id` or `cap:VehicleRef`, in lower case.
pub fn words(name: &[u8]) -> Vec<String> {
    let (mut words, mut before) = (Vec::<String>::new(), ' ');
    for c in String::from_utf8_lossy(local_name(name)).chars() {
        let is_new = !before.is_alphanumeric()
            || (c.is_uppercase() && before.is_lowercase())
            || c.is_numeric() != before.is_numeric();
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if !is_new => word.extend(c.to_lowercase()),
            _ => words.push(c.to_lowercase().collect()),
        }
        before = c;
    }
    words
}

pub fn has_word(name: &[u8], known: &[&str]) -> bool {
    words(name).iter().any(|word| known.contains(&word.as_str()))
}

pub fn is_identifier_word(word: &str) -> bool {
    IDENTIFIERS.contains(&word)
}

pub fn is_identifier(name: &[u8]) -> bool {
    words(name).last().is_some_and(|word| is_identifier_word(word))
}

pub fn is_coordinate(name: &[u8]) -> bool {
    [&LATITUDES[..], &LONGITUDES, &["coordinates", "coord", "coords", "bbox"]].iter().any(|known| has_word(name, known))
}

/// From 0 to 1: the share of words that the two have in common. `zip` and `zipcode` are one word.
pub fn likeness(a: &[String], b: &[String]) -> f64 {
    let starts = |long: &str, short: &str| short.len() >= 3 && long.starts_with(short);
    let met = |these: &[String], those: &[String]| {
        these.iter().filter(|a| those.iter().any(|b| *a == b || starts(a, b) || starts(b, a))).count()
    };
    (met(a, b) + met(b, a)) as f64 / (a.len() + b.len()).max(1) as f64
}

/// One name as a path spells it.
pub fn step(name: &str) -> String {
    Path { steps: vec![PathStep::Name(name.into())], ..Path::default() }.to_string()
}
