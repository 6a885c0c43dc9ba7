//! Works out what can be known of a document just after an update, from a later version and the changes in between.

use bson::{Bson, Document};
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Debug, Clone, Copy)]
enum Step<'p> {
    Name(&'p str),
    Index(usize),
}

impl Step<'_> {
    /// The hash of a path that ends here. A document's own is that of its `_id`.
    fn hash(self, parent: u64) -> u64 {
        match self {
            Self::Name(name) => xxh3_64_with_seed(name.as_bytes(), parent),
            Self::Index(index) => xxh3_64_with_seed(&index.to_le_bytes(), parent),
        }
    }
}

/// The steps of a dotted path in an update's description. That spells out any path where a name has a dot or is a number.
fn steps<'p>(path: &'p str, description: &'p Document) -> Vec<Step<'p>> {
    let spelt = |step: &'p Bson| match step {
        Bson::Int32(index) => Step::Index(*index as usize),
        name => Step::Name(name.as_str().unwrap_or_default()),
    };
    let dotted = |(depth, step): (usize, &'p str)| match step.parse::<usize>() {
        Ok(index) if depth > 0 && index.to_string() == step => Step::Index(index),
        _ => Step::Name(step),
    };
    match description.get_document("disambiguatedPaths").and_then(|paths| paths.get_array(path)) {
        Ok(steps) => steps.iter().map(spelt).collect(),
        Err(_) => path.split('.').enumerate().map(dotted).collect(),
    }
}

/// For each field of each document, the number of the last change to it.
#[derive(Default)]
pub(super) struct LastChanges(HashMap<u64, u64>);

impl LastChanges {
    /// A change with no description is to the whole document.
    pub fn note(&mut self, number: u64, identity: u64, description: Option<&Document>) {
        let Some(description) = description else {
            self.0.insert(identity, number);
            return;
        };
        let set = description.get_document("updatedFields").into_iter().flat_map(Document::keys).map(String::as_str);
        let listed = |name| description.get_array(name).into_iter().flatten();
        let truncated = listed("truncatedArrays").filter_map(|array| array.as_document()?.get_str("field").ok());
        for path in set.chain(listed("removedFields").filter_map(Bson::as_str)).chain(truncated) {
            let mut steps = steps(path, description);
            // An array with an item taken out would look whole, so the change counts for all of it.
            while steps.pop_if(|step| matches!(step, Step::Index(_))).is_some() {}
            self.0.insert(steps.iter().fold(identity, |parent, step| step.hash(parent)), number);
        }
    }

    /// Removes what has changed since the change of this number. Returns whether there was any.
    pub fn remove_since(&self, number: u64, path: u64, value: &mut Bson) -> bool {
        let has_changed = |path| self.0.get(&path).is_some_and(|last| *last > number);
        let mut has_removed = false;
        match value {
            Bson::Document(fields) if has_changed(path) => (*fields, has_removed) = (Document::new(), true),
            Bson::Document(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    let path = Step::Name(&name).hash(path);
                    has_removed |= has_changed(path) || self.remove_since(number, path, &mut value);
                    fields.extend((!has_changed(path)).then_some((name, value)));
                }
            }
            Bson::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    has_removed |= self.remove_since(number, Step::Index(index).hash(path), item);
                }
            }
            _ => {}
        }
        has_removed
    }
}

fn set(mut place: &mut Bson, steps: &[Step], value: Bson) {
    for step in steps {
        match step {
            Step::Name(_) if place.as_document().is_none() => *place = Document::new().into(),
            Step::Index(_) if place.as_array().is_none() => *place = Bson::Array(Vec::new()),
            _ => {}
        }
        place = match (place, *step) {
            (Bson::Document(fields), Step::Name(name)) => fields.entry(name.to_owned()).or_insert(Bson::Null),
            (Bson::Array(items), Step::Index(index)) => {
                items.resize(items.len().max(index + 1), Bson::Null);
                &mut items[index]
            }
            _ => return,
        };
    }
    *place = value;
}

/// Puts in the values that an event has itself: those of the document's key, and those that the update set.
pub(super) fn add_own_values(document: &mut Bson, key: Document, description: &Document) {
    for (path, value) in key {
        set(document, &path.split('.').map(Step::Name).collect::<Vec<_>>(), value);
    }
    for (path, value) in description.get_document("updatedFields").into_iter().flatten() {
        set(document, &steps(path, description), value.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use bson::{bson, doc};

    /// The image of `own`, where `later` changes have led to `current`.
    fn image(own: Document, later: &[Option<Document>], mut current: Bson) -> Bson {
        let mut last = LastChanges::default();
        last.note(1, 7, Some(&own));
        last.note(9, 8, None);
        (2..).zip(later).for_each(|(number, change)| last.note(number, 7, change.as_ref()));
        last.remove_since(1, 7, &mut current);
        add_own_values(&mut current, doc! { "_id": 7 }, &own);
        current
    }

    fn setting(fields: Document) -> Document {
        doc! { "updatedFields": fields }
    }

    #[test]
    fn only_what_changed_later_is_left_out() {
        let later = [Some(setting(doc! { "n": 2, "at.city": "b", "lines.0.count": 2, "tags.1": "new" }))];
        let current = bson!({
            "_id": 7, "k": 1, "at": { "city": "b", "land": "x" }, "lines": [{ "sku": 5, "count": 2 }], "tags": ["a", "new"], "n": 2
        });
        let wanted = bson!({ "_id": 7, "k": 1, "at": { "land": "x" }, "lines": [{ "sku": 5 }], "n": 1 });
        assert_eq!(image(setting(doc! { "n": 1 }), &later, current), wanted);
    }

    #[test]
    fn a_shortened_array_and_a_removed_item_are_later_changes() {
        let later = doc! { "removedFields": ["a.0"], "truncatedArrays": [{ "field": "b.0", "newSize": 0 }] };
        let current = bson!({ "_id": 7, "a": [null], "b": [[]], "c": [1] });
        assert_eq!(image(doc! {}, &[Some(later)], current), bson!({ "_id": 7, "c": [1] }));
    }

    #[test]
    fn after_a_replacement_only_the_updates_own_values_are_known() {
        let mut own = setting(doc! { "a.b": 1, "l.1": 2, "m.1": 3, "x.y": 4 });
        own.insert("disambiguatedPaths", doc! { "m.1": ["m", "1"], "x.y": ["x.y"] });
        let wanted = bson!({ "_id": 7, "a": { "b": 1 }, "l": [null, 2], "m": { "1": 3 }, "x.y": 4 });
        assert_eq!(image(own, &[None], bson!({ "_id": 7, "k": 9 })), wanted);
    }
}
