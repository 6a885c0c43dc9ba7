//! A filter with which the server passes quickly over the documents that spell a key only in known ways.
//!
//! It is a `$jsonSchema`, which the server checks on the stored bytes. Looking a name up in a list is about five times
//! as fast as matching it, so only an object with a name that the sample lacks meets a regular expression.

use super::query::is_plain_name;
use crate::document::{Builder, Kind, Value, local_name};
use bson::{Bson, Document, doc};
use std::collections::{BTreeMap, BTreeSet};

/// Each step doubles the schema, since it may lead to an object or to an array of them.
const MAX_STEPS: usize = 6;
const MAX_NEIGHBOURS: usize = 500;

/// For each step of the key's path, names that stand beside it and that it cannot select.
pub(super) struct Neighbours(Vec<BTreeSet<String>>);

fn escaped(name: &str) -> String {
    name.chars().map(|c| format!("\\x{{{:x}}}", u32::from(c))).collect()
}

/// A regular expression for the names that have the step's local name.
pub(super) fn ending(step: &str) -> String {
    format!("(^|[:@]){}$", escaped(&String::from_utf8_lossy(local_name(step.as_bytes()))))
}

/// The schema of a value that fits `object`, or is an array of such values.
fn one_or_many(mut object: Document) -> Document {
    let mut item = object.clone();
    item.insert("not", doc! { "type": "array" });
    object.insert("items", item);
    object
}

impl Neighbours {
    pub fn of(documents: &[Builder], steps: &[&str]) -> Self {
        let mut levels = vec![BTreeSet::new(); steps.len().min(MAX_STEPS)];
        documents.iter().for_each(|document| Self::gather(document.value(), steps, &mut levels));
        Self(levels)
    }

    fn gather(value: Value, steps: &[&str], levels: &mut [BTreeSet<String>]) {
        let Some(((step, steps), (level, levels))) = steps.split_first().zip(levels.split_first_mut()) else { return };
        value.each_item(|item| {
            for (name, child) in item.members().filter(|_| item.kind == Kind::Object) {
                if local_name(name) == local_name(step.as_bytes()) {
                    Self::gather(child, steps, levels);
                } else if level.len() < MAX_NEIGHBOURS {
                    level.extend(str::from_utf8(name).ok().filter(|name| is_plain_name(name)).map(String::from));
                }
            }
        });
    }

    /// It passes every document that has the key elsewhere than under the dotted `names`, and perhaps others.
    pub fn unfamiliar(&self, names: &BTreeSet<String>, steps: &[&str]) -> Document {
        if steps.len() > MAX_STEPS {
            return doc! {};
        }
        let names = names.iter().map(|name| name.split('.').collect()).collect::<Vec<Vec<&str>>>();
        doc! { "$nor": [{ "$jsonSchema": self.schema(&Vec::from_iter(&names), steps, 0) }] }
    }

    /// That of an object at `depth`, which all of `names` go through.
    fn schema(&self, names: &[&Vec<&str>], steps: &[&str], depth: usize) -> Document {
        let mut known: BTreeMap<&str, Vec<&Vec<&str>>> = BTreeMap::new();
        for &name in names {
            name.get(depth).into_iter().for_each(|part| known.entry(part).or_default().push(name));
        }
        let Some((step, neighbours)) = steps.get(depth).zip(self.0.get(depth)) else {
            // Only the key's own text can lie below it.
            return if known.is_empty() {
                doc! { "properties": { "#text": { "not": {} } } }
            } else {
                doc! {}
            };
        };
        let listed = neighbours.iter().map(String::as_str).chain(known.keys().copied());
        let listed: Document = listed.map(|name| (name.to_string(), Bson::from(doc! {}))).collect();
        let spelt = known.keys().map(|name| escaped(name)).collect::<Vec<_>>().join("|");
        let new_spelling = format!("(?s)^(?!(?:{spelt})\\z).*{}", ending(step));
        let below = |(name, names): (&&str, &Vec<&Vec<&str>>)| {
            (name.to_string(), Bson::from(one_or_many(self.schema(names, steps, depth + 1))))
        };
        doc! {
            "properties": known.iter().map(below).collect::<Document>(),
            "anyOf": [
                { "properties": listed, "additionalProperties": false },
                { "patternProperties": { new_spelling: { "not": {} } } },
            ],
        }
    }
}
