//! Which of a collection's fields a job looks up by, and which it needs back.

use crate::connect::mongo::{Attempt, Server, if_allowed};
use crate::document::equality::Case;
use crate::document::{Builder, Kind, Value};
use crate::expr::{Expr, Path, PathStep, Root};
use crate::format::bson::unpack;
use crate::plan::SourcePlan;
use bson::{Document, doc};
use mongodb::results::CollectionType;
use std::collections::BTreeSet;

const SAMPLE_DOCUMENTS: i64 = 100;

pub struct Fields {
    /// Which of the job's keys is sent to the server.
    pub(super) key: usize,
    pub(super) key_path: Path,
    /// Its dotted names: as typed, and as sampled documents spell it with `@`, a prefix or `#text`.
    pub(super) key_names: Vec<String>,
    pub(super) projection: Option<Document>,
    /// Whether the server can tell each document's place in the order of a dump.
    pub(super) has_record_ids: bool,
    /// Whether a collation may compare runs of digits as numbers.
    pub(super) may_order_digits: bool,
    /// The first few documents.
    pub sample: Vec<u8>,
    /// The command that makes the index which the key lacks.
    pub missing_index: Option<String>,
}

/// Whether a query can use the name as one step, and as nothing else.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.starts_with('$') && !name.contains(['.', '\0']) && !name.bytes().all(|byte| byte.is_ascii_digit())
}

/// Adds the dotted names under which `value` has what `steps` select.
fn spellings(value: Value, steps: &[&str], so_far: &str, all: &mut BTreeSet<String>) {
    value.each_item(|item| match steps.split_first() {
        Some((step, rest)) => {
            for (name, child) in item.children(step.as_bytes()) {
                spellings(child, rest, &format!("{so_far}.{}", String::from_utf8_lossy(name)), all);
            }
        }
        None => all.extend(
            [so_far[1..].into(), format!("{}.#text", &so_far[1..])]
                .into_iter()
                .take(1 + usize::from(!item.get(b"#text").is_null())),
        ),
    });
}

/// The server looks into an array, but not into an array within it.
fn nests_arrays(value: Value, steps: &[&str]) -> bool {
    value.items().any(|item| match steps.split_first() {
        _ if item.kind == Kind::Array => true,
        Some((step, rest)) => item.children(step.as_bytes()).iter().any(|child| nests_arrays(child.1, rest)),
        None => false,
    })
}

fn names_of(steps: &[&str], documents: &[Builder]) -> BTreeSet<String> {
    let mut all = BTreeSet::from([steps.join(".")]);
    documents.iter().for_each(|document| spellings(document.value(), steps, "", &mut all));
    all
}

impl Fields {
    /// `None` if no key is a plain path that the server can follow and compare as docjoin does.
    pub fn choose(server: &Server, source: &SourcePlan) -> Attempt<Option<Self>> {
        let dissector = &source.dissector;
        let plain = |(key, (expr, case)): (usize, &(Expr, Case))| match expr {
            Expr::Path(path) if *case == Case::Exact && path.root == Root::Document && !path.is_document() => path
                .steps
                .iter()
                .all(|step| matches!(step, PathStep::Name(name) if is_plain_name(name)))
                .then(|| (key, path.clone())),
            _ => None,
        };
        let mut keys: Vec<(usize, Path)> = dissector.keys.iter().enumerate().filter_map(plain).collect();
        let (mut sample, mut documents) = (Vec::new(), Vec::new());
        for document in server.collection.find(doc! {}).limit(SAMPLE_DOCUMENTS).run()? {
            let document = document?;
            documents.extend(unpack(document.as_bytes()));
            sample.extend(Some(document.as_bytes()).filter(|_| sample.len() < 1 << 20).unwrap_or_default());
        }
        keys.retain(|(_, path)| {
            let steps: Vec<&str> = path.names().collect();
            !documents.iter().any(|document| nests_arrays(document.value(), &steps))
        });
        let listing = server.database.list_collections().filter(doc! { "name": server.collection.name() }).run();
        let listing = if_allowed(listing.and_then(|mut cursor| cursor.next().transpose()))?.flatten();
        let has_record_ids = listing.as_ref().is_some_and(|listing| {
            listing.collection_type == CollectionType::Collection && listing.options.clustered_index.is_none()
        });
        let may_order_digits = listing.is_none_or(|listing| {
            listing.options.collation.is_some_and(|collation| collation.numeric_ordering == Some(true))
        });
        // A view has no indexes to list, and a user may not be allowed to.
        let listed = if_allowed(server.collection.list_indexes().run().and_then(Iterator::collect::<Attempt<Vec<_>>>))?;
        let is_indexed = |name: &String| {
            listed.as_ref().is_none_or(|indexes| {
                indexes
                    .iter()
                    .any(|index| index.keys.keys().next().is_some_and(|first| first == name || first == "$**"))
            })
        };
        let named =
            keys.into_iter().map(|(key, path)| (key, names_of(&path.names().collect::<Vec<_>>(), &documents), path));
        let Some((key, key_names, key_path)) = named.min_by_key(|(_, names, _)| !names.iter().all(is_indexed)) else {
            return Ok(None);
        };
        let collection = serde_json::Value::from(server.collection.name());
        let create = |name: &String| {
            format!("db.getCollection({collection}).createIndex({{{}: 1}})", serde_json::Value::from(name.as_str()))
        };
        let missing: Vec<String> = key_names.iter().filter(|name| !is_indexed(name)).map(create).collect();
        let (missing_index, projection) =
            ((!missing.is_empty()).then(|| missing.join("; ")), projection(source, &documents));
        Ok(Some(Self {
            key,
            key_path,
            key_names: key_names.into_iter().collect(),
            projection,
            has_record_ids,
            may_order_digits,
            sample,
            missing_index,
        }))
    }
}

/// `None` for whole documents.
fn projection(source: &SourcePlan, documents: &[Builder]) -> Option<Document> {
    let dissector = Some(&source.dissector).filter(|dissector| dissector.schema.is_none())?;
    let read = dissector.conditions().into_iter().chain(dissector.fields().map(|field| &field.expr));
    // Changes name a document by its whole `_id`.
    let mut names = BTreeSet::from(["_id".to_string()]);
    for path in read.flat_map(Expr::paths).flat_map(Path::with_index_paths).filter(|path| path.root == Root::Document) {
        let leading: Vec<&str> = path.leading_names().into_iter().take_while(|name| is_plain_name(name)).collect();
        // Where names have prefixes, unsampled documents may well have others.
        let spelt = names_of(Some(&leading[..]).filter(|leading| !leading.is_empty())?, documents);
        names.extend(Some(spelt).filter(|spelt| spelt.len() == 1)?);
    }
    // The server refuses a path beside one that it lies within.
    let is_outermost = |name: &&String| !name.match_indices('.').any(|(at, _)| names.contains(&name[..at]));
    Some(names.iter().filter(is_outermost).map(|name| (name.clone(), 1.into())).collect())
}
