//! Finds the names under which a collection has a key. The path `k` also selects `@k`, `c:k` and the `#text` of each,
//! while the server finds only the names that it is given.

use crate::connect::mongo::{Attempt, Server};
use crate::document::{Kind, Value, local_name};
use crate::format::bson::unpack;
use bson::{Document, doc};
use std::collections::BTreeSet;

/// A collection up to this size is looked through whole. In a larger one, an index finds the documents that have the
/// key under none of the known names, and only those are.
const SMALL_DOCUMENTS: u64 = 50_000;
/// With more names than this, a query would be no quicker than loading the collection.
const MAX_NAMES: usize = 100;

#[derive(Debug, Clone, Default)]
pub(super) struct Spellings {
    /// Dotted, as a query takes them.
    pub names: BTreeSet<String>,
    /// Some document has the key where no query can look: in an array within an array, or under a name with a dot.
    pub is_incomplete: bool,
}

/// Whether a query can use the name as one step, and as nothing else.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.starts_with('$') && !name.contains(['.', '\0']) && !name.bytes().all(|byte| byte.is_ascii_digit())
}

impl Spellings {
    pub fn of(steps: &[&str]) -> Self {
        Self { names: BTreeSet::from([steps.join(".")]), is_incomplete: false }
    }

    /// Adds the names under which `document` has what `steps` select.
    pub fn learn(&mut self, document: Value, steps: &[&str]) {
        self.learn_within(document, steps, "");
    }

    fn learn_within(&mut self, value: Value, steps: &[&str], so_far: &str) {
        self.is_incomplete |= value.items().any(|item| item.kind == Kind::Array) || self.names.len() > MAX_NAMES;
        value.each_item(|item| match steps.split_first() {
            Some((step, rest)) => {
                for (name, child) in item.children(step.as_bytes()) {
                    match str::from_utf8(name).ok().filter(|name| is_plain_name(name)) {
                        Some(name) => self.learn_within(child, rest, &format!("{so_far}.{name}")),
                        None => self.is_incomplete = true,
                    }
                }
            }
            None if self.names.len() > MAX_NAMES => {}
            None => {
                let name = &so_far[1..];
                self.names.extend([name.into()]);
                self.names.extend((!item.get(b"#text").is_null()).then(|| format!("{name}.#text")));
            }
        });
    }

    /// Learns from one document for each way in which the collection spells the key.
    pub async fn survey(&mut self, server: &Server, steps: &[&str]) -> Attempt<()> {
        // That name is the server's own.
        if steps == ["_id"] {
            return Ok(());
        }
        let is_small = server.collection.count_documents(doc! {}).limit(SMALL_DOCUMENTS).await? < SMALL_DOCUMENTS;
        let filter = if is_small {
            doc! {}
        } else {
            self.lacking_any()
        };
        let pipeline = [doc! { "$match": filter }].into_iter().chain(examples(steps));
        let (mut found, mut count) = (server.collection.aggregate(pipeline).await?, 0);
        while found.advance().await? {
            unpack(found.current().as_bytes()).into_iter().for_each(|example| self.learn(example.value(), steps));
            count += 1;
        }
        self.is_incomplete |= count > MAX_NAMES;
        Ok(())
    }

    /// The documents that have no scalar under any of the names.
    fn lacking_any(&self) -> Document {
        let lacks = |name: &String| doc! { "$or": [{ name: null }, { name: { "$type": "object" } }] };
        doc! { "$and": self.names.iter().map(lacks).collect::<Vec<_>>() }
    }
}

/// The stages that keep one document for each combination of names along the path, and of what is found there.
fn examples(steps: &[&str]) -> Vec<Document> {
    let mut stages = vec![doc! { "$project": { "whole": "$$ROOT", "value": "$$ROOT", "way": [] } }];
    for step in steps {
        let local = String::from_utf8_lossy(local_name(step.as_bytes()));
        let members =
            doc! { "$objectToArray": { "$cond": [{ "$eq": [{ "$type": "$value" }, "object"] }, "$value", {}] } };
        let has_local_name = doc! { "$regexMatch": { "input": "$$this.k", "regex": ending(&local) } };
        let selected = doc! { "$filter": { "input": members, "cond": has_local_name } };
        // A name is told by its hash, since the collection's collation may call two names equal.
        let way = doc! { "$concatArrays": ["$way", [{ "$toHashedIndexKey": "$member.k" }, { "$isArray": "$value" }]] };
        stages.extend([
            doc! { "$set": { "member": selected } },
            doc! { "$unwind": { "path": "$member", "preserveNullAndEmptyArrays": true } },
            doc! { "$set": { "way": way, "value": "$member.v" } },
            doc! { "$unwind": { "path": "$value", "preserveNullAndEmptyArrays": true } },
        ]);
    }
    let found = vec![doc! { "$isArray": "$value" }, doc! { "$in": [{ "$type": "$value.#text" }, ["missing", "null"]] }];
    stages.extend([
        doc! { "$group": { "_id": { "way": "$way", "found": found }, "example": { "$first": "$whole" } } },
        doc! { "$limit": MAX_NAMES as i32 + 1 },
        doc! { "$replaceWith": "$example" },
    ]);
    stages
}

/// A regular expression for the names that have this local name.
fn ending(local: &str) -> String {
    let escaped: String = local.chars().map(|c| format!("\\x{{{:x}}}", u32::from(c))).collect();
    format!("(^|[:@]){escaped}$")
}
