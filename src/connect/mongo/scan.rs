//! Reads a collection's documents, in an order that lets it go on after a failure with none missed or doubled.

use super::given::{Given, Repeats};
use super::server::{Attempt, Server, lasting};
use super::{fields, identity};
use crate::error::{Error, ErrorKind};
use crate::message::{Setting, message};
use bson::{Bson, Document, RawDocument, RawDocumentBuf, doc};
use mongodb::Cursor;
use mongodb::options::Hint;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Each shard may have a document with the same `_id`.
const MAX_SHARDS: usize = 256;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Order {
    Id,
    /// That of a time series, by the field of this name.
    Time(String),
    /// Whichever a view gives. It can only be read again from its start.
    Own,
}

impl Order {
    fn of(listing: &Document) -> Self {
        let options = listing.get_document("options").ok();
        let time_field = options.and_then(|options| options.get_document("timeseries").ok()?.get_str("timeField").ok());
        let has_index =
            listing.contains_key("idIndex") || options.is_none_or(|options| options.contains_key("clusteredIndex"));
        match time_field {
            Some(name) => Self::Time(name.into()),
            None if has_index && listing.get_str("type").is_ok_and(|kind| kind == "collection") => Self::Id,
            None => Self::Own,
        }
    }

    fn field(&self) -> Option<&str> {
        match self {
            Self::Id => Some("_id"),
            Self::Time(name) => Some(name),
            Self::Own => None,
        }
    }
}

/// How far a scan has got.
#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub is_scanned: bool,
    /// The last document's place in the order: a document that has the order's field.
    last: Option<RawDocumentBuf>,
    /// Absent before the first document, and in state of format 1.
    order: Option<Order>,
    /// Tells the collection from a later one of the same name.
    uuid: Option<Bson>,
    given: Given,
    /// The greatest `_id` to read.
    end: Option<RawDocumentBuf>,
}

pub(super) struct Scan {
    pub progress: Progress,
    cursor: Option<(Cursor<RawDocumentBuf>, Repeats)>,
}

fn cannot_resume(why: &str) -> mongodb::error::Error {
    let why = message!("the scan cannot go on, since {why}; start again, without any old ", Setting::State, " folder");
    lasting(Error::of(ErrorKind::Input, why))
}

fn value_in(document: &Option<RawDocumentBuf>, name: &str) -> Attempt<Option<Bson>> {
    let value = document.as_ref().map(|document| document.get(name)).transpose()?.flatten();
    Ok(value.map(Bson::try_from).transpose()?)
}

/// Tells a document from the others in its place. A time series may give its fields in another order the next time.
fn fingerprint(document: &RawDocument, has_unique_id: bool) -> u64 {
    match has_unique_id {
        true => identity(document),
        false => fields(document).map(|field| xxh3_64(field.1)).fold(0, u64::wrapping_add),
    }
}

impl Progress {
    /// Checks that the collection is still the one that the scan began in.
    fn check(&mut self, server: &Server, listing: &Document) -> Attempt<Order> {
        let (order, uuid) = (Order::of(listing), listing.get_document("info").ok().and_then(|info| info.get("uuid")));
        if self.order.as_ref().is_some_and(|known| *known != order)
            || self.uuid.as_ref().zip(uuid).is_some_and(|(known, uuid)| known != uuid)
        {
            return Err(cannot_resume("the collection has been replaced"));
        }
        // Format 1 kept only the last document.
        if let Some(last) = self.last.as_ref().filter(|_| self.given.is_empty()) {
            if order != Order::Id || server.is_sharded {
                return Err(cannot_resume("an earlier docjoin began it in no fixed order"));
            }
            self.given.add(identity(last));
        }
        (self.order, self.uuid) = (Some(order.clone()), uuid.cloned());
        Ok(order)
    }

    fn advance(&mut self, order: &Order, document: &RawDocument, hash: u64) {
        if let Some((_, field)) = order.field().and_then(|name| fields(document).find(|field| field.0 == name)) {
            let place = [&(field.len() as u32 + 5).to_le_bytes(), field, &[0]].concat();
            if *order == Order::Id {
                // Which `_id`s are equal only the server knows, given its collation and its types of number.
                self.given.keep_last(MAX_SHARDS);
            } else if self.last.as_ref().is_none_or(|last| last.as_bytes() != place) {
                self.given = Given::default();
            }
            self.last = RawDocumentBuf::from_bytes(place).ok();
        }
        self.given.add(hash);
    }
}

impl Scan {
    pub fn new(progress: Progress) -> Self {
        Self { progress, cursor: None }
    }

    /// Leaves out the documents that get a greater `_id` than any has now. A change stream will give those.
    pub async fn end_at_greatest_id(&mut self, server: &Server) -> Attempt<()> {
        let id = |direction: i32| doc! { "_id": direction };
        self.progress.end = server.collection.find_one(doc! {}).sort(id(-1)).projection(id(1)).await?;
        self.progress.is_scanned = self.progress.end.is_none();
        Ok(())
    }

    async fn open(&mut self, server: &Server) -> Attempt<(Cursor<RawDocumentBuf>, Repeats)> {
        let progress = &mut self.progress;
        let order = progress.check(server, &server.listing().await?)?;
        let last = order.field().map(|name| value_in(&progress.last, name)).transpose()?.flatten();
        let find = match &order {
            // A filter would pass over every `_id` of another type, which `$expr` and a bound on the index do not.
            Order::Id => {
                let end = value_in(&progress.end, "_id")?;
                let filter = end.map(|end| doc! { "$expr": { "$lte": ["$_id", { "$literal": end }] } });
                let find = server.collection.find(filter.unwrap_or_default());
                // The router merges its shards' documents only if it is asked to sort.
                let find = find.hint(Hint::Keys(doc! { "_id": 1 })).sort(doc! { "_id": 1 });
                mongodb::action::Action::optional(find, last, |find, id| find.min(doc! { "_id": id }))
            }
            Order::Time(name) => {
                let filter = last.map(|time| doc! { name: { "$gte": time } });
                server.collection.find(filter.unwrap_or_default()).sort(doc! { name: 1 }).allow_disk_use(true)
            }
            Order::Own => server.collection.find(doc! {}),
        };
        Ok((find.await?, progress.given.repeats()))
    }

    /// Gives documents until they have `enough_bytes` or have ended. What was given before a failure counts.
    pub async fn read(
        &mut self,
        server: &Server,
        enough_bytes: usize,
        mut give: impl FnMut(&RawDocument),
    ) -> Attempt<()> {
        let (mut cursor, mut repeats) = match self.cursor.take() {
            Some(open) => open,
            None => self.open(server).await?,
        };
        let progress = &mut self.progress;
        let order = progress.order.clone().unwrap_or(Order::Own);
        // The progress is copied for each block, which must not cost more than the block does.
        let mut left_bytes = enough_bytes.max(progress.given.stored_bytes());
        let has_changed = || cannot_resume("the documents that it had read have changed, or come in another order");
        while left_bytes > 0 {
            if !cursor.advance().await? {
                repeats.were_given().then_some(()).ok_or_else(has_changed)?;
                *progress = Progress { is_scanned: true, ..Progress::default() };
                return Ok(());
            }
            let document = cursor.current();
            let hash = fingerprint(document, order == Order::Id && !server.is_sharded);
            if !repeats.take(hash) {
                repeats.were_given().then_some(()).ok_or_else(has_changed)?;
                progress.advance(&order, document, hash);
                left_bytes = left_bytes.saturating_sub(document.as_bytes().len());
                give(document);
            }
        }
        self.cursor = Some((cursor, repeats));
        Ok(())
    }
}
