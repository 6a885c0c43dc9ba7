//! Paths, equality and patterns.

use serde_json::Value;

/// A value reduced to what equality sees.
pub enum Key {
    Null,
    /// As a plain decimal with no spare zeros.
    Number(String),
    Text {
        text: String,
        spells: Option<String>,
    },
    Array(Vec<Key>),
    /// Sorted by name, without nulls.
    Object(Vec<(String, Key)>),
}

impl Key {
    pub fn new(value: &Value, fold_case: bool) -> Key {
        let text = |text: &str| {
            let text = if fold_case { text.to_lowercase() } else { text.to_owned() };
            Key::Text { spells: decimal(&text), text }
        };
        match (wrapped(value), value) {
            (Some(("$oid" | "$date", inner)), _) => text(inner),
            (Some((_, digits)), _) => Key::Number(decimal(digits).expect("a wrapped number is a plain decimal")),
            (_, Value::Null) => Key::Null,
            (_, Value::Bool(flag)) => text(&flag.to_string()),
            (_, Value::String(string)) => text(string),
            (_, Value::Number(number)) => Key::Number(plain_number(number)),
            (_, Value::Array(items)) => Key::Array(items.iter().map(|item| Key::new(item, fold_case)).collect()),
            (_, Value::Object(fields)) => {
                let present = fields.iter().filter(|(_, value)| !value.is_null());
                let mut fields: Vec<_> =
                    present.map(|(name, value)| (name.clone(), Key::new(value, fold_case))).collect();
                fields.sort_by(|a, b| a.0.cmp(&b.0));
                Key::Object(fields)
            }
        }
    }

    /// A top-level field, an array compared whole.
    pub fn whole(doc: &Value, name: &str, fold_case: bool) -> Key {
        field(doc, name).map_or(Key::Null, |value| Key::new(value, fold_case))
    }

    /// Not `PartialEq`, because it is not transitive: `"34"` and `"34.0"` both equal 34, but not each other.
    pub fn equals(&self, other: &Key) -> bool {
        match (self, other) {
            (Key::Number(a), Key::Number(b)) | (Key::Text { text: a, .. }, Key::Text { text: b, .. }) => a == b,
            (Key::Number(number), Key::Text { spells, .. }) | (Key::Text { spells, .. }, Key::Number(number)) => {
                spells.as_ref() == Some(number)
            }
            (Key::Array(a), Key::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.equals(b)),
            (Key::Object(a), Key::Object(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && a.1.equals(&b.1))
            }
            _ => false,
        }
    }
}

/// The tag and text of an Extended JSON value.
pub fn wrapped(value: &Value) -> Option<(&str, &str)> {
    let (tag, inner) = value.as_object()?.iter().next().filter(|(tag, _)| tag.starts_with('$'))?;
    Some((tag, inner.as_str()?))
}

pub fn plain_number(number: &serde_json::Number) -> String {
    // A double's `Display` is its shortest decimal, never with an exponent.
    let text = number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |x| x.to_string());
    decimal(&text).expect("a number prints as a plain decimal")
}

/// The one spelling of the value that `text` spells, if it is a plain JSON decimal.
fn decimal(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let short = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    Some(if short == "-0" { "0" } else { short }.to_owned())
}

pub fn field<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    value.get(name).or_else(|| value.get(format!("@{name}")))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Everything at a dotted path, with arrays opened at each step.
pub fn each_at<'a>(doc: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![doc], |found, step| {
        found.into_iter().filter_map(|value| field(value, step)).flat_map(items).collect()
    })
}

fn numeric(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| decimal(value.as_str()?)?.parse().ok())
}

pub fn integer_at(doc: &Value, name: &str) -> Option<i64> {
    field(doc, name).and_then(numeric).map(|number| number as i64)
}

pub fn accepts(pattern: &Value, subject: &Value, fold_case: bool) -> bool {
    let is_bound = |name: &String| matches!(name.trim_start_matches('@'), "min" | "max");
    match pattern {
        Value::Null => true,
        Value::String(text) if text.is_empty() => true,
        Value::Array(choices) => choices.is_empty() || choices.iter().any(|one| accepts(one, subject, fold_case)),
        Value::Object(leaves) if !leaves.is_empty() && leaves.keys().all(is_bound) => {
            let bound = |name| field(pattern, name).and_then(numeric);
            let range = bound("min").unwrap_or(f64::MIN)..=bound("max").unwrap_or(f64::MAX);
            items(subject).iter().filter_map(numeric).any(|number| range.contains(&number))
        }
        Value::Object(leaves) => {
            let holds_in = |item: &Value| {
                leaves.iter().all(|(name, leaf)| {
                    accepts(leaf, field(item, name.trim_start_matches('@')).unwrap_or(&Value::Null), fold_case)
                })
            };
            // Wildcards alone also accept an array with no items.
            items(subject).iter().any(holds_in) || holds_in(&Value::Null)
        }
        value => {
            let wanted = Key::new(value, fold_case);
            items(subject).iter().any(|item| wanted.equals(&Key::new(item, fold_case)))
        }
    }
}

#[test]
fn equality_follows_the_documented_examples() {
    use serde_json::json;
    let examples = [
        (json!(34), json!(34.0), true),
        (json!(34), json!("34.0"), true),
        (json!("007"), json!(7), false),
        (json!("1.10"), json!("1.1"), false),
        (json!(true), json!("true"), true),
        (json!(9007199254740993_i64), json!(9007199254740992_i64), false),
        (json!({"a": 1, "b": [2, 3], "c": null}), json!({"b": [2, 3], "a": "1"}), true),
        (json!({"b": [2, 3]}), json!({"b": [3, 2]}), false),
        (json!(null), json!(null), false),
    ];
    for (a, b, equal) in examples {
        assert_eq!(Key::new(&a, false).equals(&Key::new(&b, false)), equal, "{a} and {b}");
    }
}

#[test]
fn an_object_pattern_must_hold_within_one_item() {
    use serde_json::json;
    let pets = json!([{"kind": "cat", "years": 2}, {"kind": "dog", "years": "9"}]);
    assert!(accepts(&json!({"kind": ["dog", "hen"], "years": {"min": 9}, "name": null}), &pets, false));
    assert!(!accepts(&json!({"kind": "cat", "years": {"min": 9}}), &pets, false));
}
