//! Which of a collection's fields a job looks up by, and which it needs back.

use super::changes::Watch;
use super::familiar::Neighbours;
use super::query::is_plain_name;
use super::spellings::Spellings;
use crate::connect::mongo::{Attempt, Server, if_allowed};
use crate::document::equality::Case;
use crate::document::{Builder, Kind, Value, Want};
use crate::expr::{Expr, Path, PathStep, Root};
use crate::format::bson::unpack;
use crate::plan::SourcePlan;
use bson::{Document, doc};
use futures_util::TryStreamExt;
use mongodb::IndexModel;
use std::collections::BTreeMap;

/// How many fields a query names that it does not want.
const MAX_UNREAD: usize = 200;
const SAMPLE_DOCUMENTS: i64 = 100;

pub struct Fields {
    /// Which of the job's keys is sent to the server.
    pub(super) key: usize,
    pub(super) key_path: Path,
    pub(super) spellings: Spellings,
    pub(super) neighbours: Neighbours,
    /// Started before the spellings were looked for, so that none falls in between.
    pub(super) watch: Watch,
    pub(super) projection: Document,
    /// Whether the server can tell each document's place in the order of a dump.
    pub(super) has_record_ids: bool,
    /// Whether a collation may compare runs of digits as numbers.
    pub(super) may_order_digits: bool,
    /// The first few documents.
    pub sample: Vec<u8>,
    /// The command that makes the index which the key lacks.
    pub missing_index: Option<String>,
}

impl Fields {
    /// `None` if no key is a plain path that the server can follow and compare as docjoin does.
    pub async fn choose(server: &Server, source: &SourcePlan) -> Attempt<Option<Self>> {
        let dissector = &source.dissector;
        let plain = |(key, (expr, case)): (usize, &(Expr, Case))| match expr {
            Expr::Path(path) if *case == Case::Exact && path.root == Root::Document && !path.is_document() => path
                .steps
                .iter()
                .all(|step| matches!(step, PathStep::Name(name) if is_plain_name(name)))
                .then(|| (key, path.clone())),
            _ => None,
        };
        let listing = server.listing().await?;
        let (mut sample, mut documents) = (Vec::new(), Vec::new());
        let mut first = server.collection.find(doc! {}).limit(SAMPLE_DOCUMENTS).await?;
        while let Some(document) = first.try_next().await? {
            documents.extend(unpack(document.as_bytes()));
            sample.extend(Some(document.as_bytes()).filter(|_| sample.len() < 1 << 20).unwrap_or_default());
        }
        let options = listing.get_document("options").ok();
        let has_record_ids = listing.get_str("type").is_ok_and(|kind| kind == "collection")
            && options.is_some_and(|options| !options.contains_key("clusteredIndex"));
        let may_order_digits = options.is_none_or(|options| {
            options
                .get_document("collation")
                .is_ok_and(|collation| collation.get_bool("numericOrdering").unwrap_or(false))
        });
        // A view has no indexes to list, and a user may not be allowed to.
        let listed: Option<Vec<IndexModel>> =
            if_allowed(async { server.collection.list_indexes().await?.try_collect().await }.await)?;
        let is_indexed = |name: &String| {
            listed.as_ref().is_none_or(|indexes| {
                indexes
                    .iter()
                    .any(|index| index.keys.keys().next().is_some_and(|first| first == name || first == "$**"))
            })
        };
        let sampled = |(key, path): (usize, Path)| {
            let steps: Vec<&str> = path.names().collect();
            let mut spellings = Spellings::of(&steps);
            documents.iter().for_each(|document| spellings.learn(document.value(), &steps));
            (!spellings.is_incomplete).then_some((key, spellings, path))
        };
        let keys = dissector.keys.iter().enumerate().filter_map(plain).filter_map(sampled);
        let Some((key, mut spellings, key_path)) = keys.min_by_key(|key| !key.1.names.iter().all(is_indexed)) else {
            return Ok(None);
        };
        let watch = Watch::start(server, key_path.clone()).await.map_err(mongodb::error::Error::custom)?;
        let steps: Vec<&str> = key_path.names().collect();
        let neighbours = Neighbours::of(&documents, &steps);
        spellings.survey(server, &steps, &neighbours).await?;
        let collection = serde_json::Value::from(server.collection.name());
        let create = |name: &String| {
            format!("db.getCollection({collection}).createIndex({{{}: 1}})", serde_json::Value::from(name.as_str()))
        };
        let missing: Vec<String> = spellings.names.iter().filter(|name| !is_indexed(name)).map(create).collect();
        let (missing_index, projection) =
            ((!missing.is_empty()).then(|| missing.join("; ")), projection(source, &documents));
        let fields = Self {
            key,
            key_path,
            spellings,
            neighbours,
            watch,
            projection,
            has_record_ids,
            may_order_digits,
            sample,
            missing_index,
        };
        Ok(Some(fields).filter(|fields| !fields.spellings.is_incomplete))
    }
}

/// Leaves out the sampled fields that the job does not read. A list of those that it does read would miss any that a
/// later document spells with `@` or a prefix.
fn projection(source: &SourcePlan, documents: &[Builder]) -> Document {
    let dissector = &source.dissector;
    let mut want = if dissector.schema.is_some() { Want::WHOLE.clone() } else { Want::default() };
    // Changes name a document by its whole `_id`.
    want.descend(b"_id").take_whole();
    let read = dissector.conditions().into_iter().chain(dissector.fields().map(|field| &field.expr));
    for path in read.flat_map(Expr::paths).flat_map(Path::with_index_paths).filter(|path| path.root == Root::Document) {
        path.leading_names().iter().fold(&mut want, |want, name| want.descend(name.as_bytes())).take_whole();
    }
    let mut unread = BTreeMap::new();
    documents.iter().for_each(|document| weigh_unread(document.value(), &want, "", &mut unread));
    let mut unread: Vec<(String, usize)> = unread.into_iter().collect();
    unread.sort_by_key(|field| std::cmp::Reverse(field.1));
    unread.into_iter().take(MAX_UNREAD).map(|(name, _)| (name, 0.into())).collect()
}

/// Adds up the bytes under each dotted name that is not wanted.
fn weigh_unread(value: Value, want: &Want, so_far: &str, unread: &mut BTreeMap<String, usize>) {
    value.each_item(|item| {
        for (name, child) in item.members().filter(|_| item.kind == Kind::Object) {
            let Some(plain) = str::from_utf8(name).ok().filter(|name| is_plain_name(name)) else { continue };
            match want.child(name) {
                Some(want) => weigh_unread(child, want, &format!("{so_far}{plain}."), unread),
                None => *unread.entry(format!("{so_far}{plain}")).or_default() += name.len() + child.data.len(),
            }
        }
    });
}
