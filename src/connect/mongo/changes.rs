//! A collection's change stream, a batch of events at a time.

use super::identity;
use super::server::{Attempt, Server, passing};
use bson::{Document, RawDocument, RawDocumentBuf, Timestamp, doc};
use futures_util::TryStreamExt;
use mongodb::options::AggregateOptions;
use mongodb::raw_batch_cursor::RawBatchCursor;
use std::collections::VecDeque;
use std::time::Duration;

/// How long the server waits for a change before it answers that there is none.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// Which document comes with an update.
#[derive(Clone, Copy, PartialEq)]
pub enum Images {
    None,
    /// As the update left it, if the collection keeps such post-images.
    Own,
    /// As it is when the event is read.
    Current,
}

pub struct Event(RawDocumentBuf);

impl Event {
    /// The document's `_id` and shard key. An event about the whole collection has none.
    pub fn key(&self) -> Option<&RawDocument> {
        self.0.get_document("documentKey").ok()
    }

    pub fn document(&self) -> Option<&RawDocument> {
        self.0.get_document("fullDocument").ok()
    }

    /// Whether the collection was dropped or renamed.
    pub fn is_last(&self) -> bool {
        matches!(self.kind(), "drop" | "rename" | "dropDatabase" | "invalidate")
    }

    pub(super) fn is_update(&self) -> bool {
        self.kind() == "update"
    }

    pub(super) fn is_deletion(&self) -> bool {
        self.kind() == "delete"
    }

    /// The document before a deletion, if the collection keeps such pre-images.
    pub(super) fn document_before(&self) -> Option<&RawDocument> {
        self.0.get_document("fullDocumentBeforeChange").ok()
    }

    pub(super) fn wall_time(&self) -> bson::DateTime {
        self.0.get_datetime("wallTime").unwrap_or(bson::DateTime::from_millis(1000 * i64::from(self.time().time)))
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        self.0.get("txnNumber").is_ok_and(|number| number.is_some())
    }

    pub(super) fn identity(&self) -> Option<u64> {
        self.key().map(identity)
    }

    /// All the events of a transaction have the same.
    pub(super) fn time(&self) -> Timestamp {
        self.0.get_timestamp("clusterTime").unwrap_or(Timestamp { time: 0, increment: 0 })
    }

    /// Where a stream goes on after this event.
    pub(super) fn token(&self) -> Option<RawDocumentBuf> {
        self.0.get_document("_id").ok().map(RawDocument::to_owned)
    }

    /// What an update set and removed. It is left out beside a document, and if it is too large by itself.
    pub(super) fn description(&self) -> Option<Document> {
        self.0.get_document("updateDescription").ok()?.try_into().ok()
    }

    fn kind(&self) -> &str {
        self.0.get_str("operationType").unwrap_or_default()
    }
}

/// The driver's own type hides where a batch ends, so that taking the events at hand would mean waiting for one more.
pub struct ChangeStream {
    cursor: RawBatchCursor,
    /// Those that have been fetched and not yet taken.
    pub events: VecDeque<Event>,
    /// Where a stream goes on after `events`. It moves with the server's log even while the collection is quiet.
    pub(super) token: Option<RawDocumentBuf>,
}

/// The stage that drops an update's pre-image, and its description where that could make the event too large. An event may be hardly larger
/// than a document, and the stream cannot get past one that is.
fn within_size_limit() -> Document {
    let list = |name: &str| doc! { "$ifNull": [format!("$updateDescription.{name}"), []] };
    let members = |name: &str| doc! { "$objectToArray": { "$ifNull": [format!("$updateDescription.{name}"), {}] } };
    let entries =
        [members("updatedFields"), members("disambiguatedPaths"), list("removedFields"), list("truncatedArrays")];
    // `$bsonSize` itself fails on what is too large, so it is given one entry at a time.
    let sizes = doc! { "$map": { "input": { "$concatArrays": entries.to_vec() }, "in": { "$bsonSize": { "entry": "$$this" } } } };
    let (has_document, is_too_large) =
        (doc! { "$eq": [{ "$type": "$fullDocument" }, "object"] }, doc! { "$gt": [{ "$sum": sizes }, 16 << 20] });
    let description = doc! { "$cond": [{ "$or": [has_document, is_too_large] }, "$$REMOVE", "$updateDescription"] };
    let before = doc! { "$cond": [{ "$eq": ["$operationType", "delete"] }, "$fullDocumentBeforeChange", "$$REMOVE"] };
    doc! { "$set": { "updateDescription": description, "fullDocumentBeforeChange": before } }
}

impl ChangeStream {
    /// The changes after a token, or from now on.
    pub async fn open(server: &Server, after: Option<&RawDocument>, images: Images) -> Attempt<Self> {
        let mut options = match images {
            Images::None => doc! { "showExpandedEvents": true },
            // That option also has an update say whether `a.1` is an item, a field or one name.
            Images::Own => {
                doc! { "showExpandedEvents": true, "fullDocument": "whenAvailable", "fullDocumentBeforeChange": "whenAvailable" }
            }
            Images::Current => doc! { "fullDocument": "updateLookup" },
        };
        if let Some(token) = after {
            options.insert("resumeAfter", Document::try_from(token)?);
        }
        let pipeline = [doc! { "$changeStream": options }, within_size_limit()];
        let waiting = AggregateOptions::builder().max_await_time(LONGEST_WAIT).build();
        let cursor = server.collection.aggregate(pipeline).with_options(waiting).batch().await?;
        let mut stream = Self { cursor, events: VecDeque::new(), token: None };
        stream.fetch().await.map(|()| stream)
    }

    /// Waits a moment for more events.
    pub async fn fetch(&mut self) -> Attempt<()> {
        let batch = self.cursor.try_next().await?.ok_or_else(|| passing("the change stream was closed"))?;
        for event in batch.doc_slices()? {
            self.events.extend(event?.as_document().map(|event| Event(event.to_owned())));
        }
        let cursor = batch.as_raw_document().get_document("cursor")?;
        self.token = Some(cursor.get_document("postBatchResumeToken")?.to_owned());
        Ok(())
    }

    /// The time up to which the server's log has been fetched. A token starts with that, in hex, after a byte of type.
    pub(super) fn time(&self) -> Option<Timestamp> {
        let digits = self.token.as_ref()?.get_str("_data").ok()?.strip_prefix("82")?;
        let number = |at: usize| u32::from_str_radix(digits.get(at..at + 8)?, 16).ok();
        Some(Timestamp { time: number(0)?, increment: number(8)? })
    }
}

impl Server {
    /// The time of the server's latest write.
    pub(super) async fn time(&self) -> Attempt<Timestamp> {
        Ok(self.hello().await?.get_timestamp("operationTime")?)
    }
}
