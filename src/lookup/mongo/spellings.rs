//! Finds the names under which a collection has a key. The path `k` also selects `@k`, `c:k` and the `#text` of each,
//! while the server finds only the names that it is given.

use super::familiar::{Neighbours, ending};
use super::query::is_plain_name;
use crate::connect::mongo::{Attempt, Server, if_allowed};
use crate::document::{Kind, Value};
use crate::format::bson::unpack;
use bson::{Document, doc};
use std::collections::BTreeSet;

/// With more names than this, a query would be no quicker than loading the collection.
const MAX_NAMES: usize = 100;

#[derive(Debug, Clone, Default)]
pub(super) struct Spellings {
    /// Dotted, as a query takes them.
    pub names: BTreeSet<String>,
    /// Some document has the key where no query can look: in an array within an array, or under a name with a dot.
    pub is_incomplete: bool,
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

    /// Learns every way in which the collection spells the key. A document may have a second spelling beside the usual
    /// one, which no index shows, so the server looks at them all.
    pub async fn survey(&mut self, server: &Server, steps: &[&str], neighbours: &Neighbours) -> Attempt<()> {
        // That name is the server's own.
        if steps == ["_id"] {
            return Ok(());
        }
        // The filter only saves time, so a server that refuses it is asked without.
        match if_allowed(self.learn_among(server, steps, neighbours.unfamiliar(&self.names, steps)).await)? {
            Some(()) => Ok(()),
            None => self.learn_among(server, steps, doc! {}).await,
        }
    }

    /// Learns from one document for each way in which those that pass the filter spell the key.
    async fn learn_among(&mut self, server: &Server, steps: &[&str], filter: Document) -> Attempt<()> {
        let pipeline = [doc! { "$match": filter }].into_iter().chain(examples(steps));
        let (mut found, mut count) = (server.collection.aggregate(pipeline).await?, 0);
        while found.advance().await? {
            unpack(found.current().as_bytes()).into_iter().for_each(|example| self.learn(example.value(), steps));
            count += 1;
        }
        self.is_incomplete |= count > MAX_NAMES;
        Ok(())
    }
}

/// The stages that keep one document for each combination of names along the path, and of what is found there.
fn examples(steps: &[&str]) -> Vec<Document> {
    let mut stages = vec![doc! { "$project": { "whole": "$$ROOT", "value": "$$ROOT", "way": [] } }];
    for step in steps {
        let members =
            doc! { "$objectToArray": { "$cond": [{ "$eq": [{ "$type": "$value" }, "object"] }, "$value", {}] } };
        let has_local_name = doc! { "$regexMatch": { "input": "$$this.k", "regex": ending(step) } };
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
