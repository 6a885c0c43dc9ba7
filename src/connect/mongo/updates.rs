//! Finds the document as an update left it, where the collection keeps no post-images.
//!
//! For five minutes, by default, the server can read a document as it was at any time. That is exact, unless the update
//! is older, or shares its time with others in a transaction. Then a later version is read, and a second change stream
//! runs ahead to tell which of its fields have changed in between.

use super::changes::{ChangeStream, Event, Images};
use super::image::{LastChanges, add_own_values};
use super::server::{Attempt, Server, if_allowed};
use bson::{Bson, Document, RawDocumentBuf, Timestamp, doc};
use futures_util::future::try_join_all;

/// A document as it was at some time.
struct Snapshot {
    time: Timestamp,
    /// `None` if it had been deleted.
    document: Option<RawDocumentBuf>,
}

/// The changes that come after the event in hand.
struct Ahead {
    stream: ChangeStream,
    last_changes: LastChanges,
    /// The number of the event that the stream began after.
    start: u64,
    /// The number of the last event that has been noted, and the time up to which all have.
    number: u64,
    time: Option<Timestamp>,
    /// Whether the collection was dropped or renamed.
    has_ended: bool,
}

#[derive(Default)]
pub(super) struct Updates {
    ahead: Option<Ahead>,
    /// The time of the versions that stand in for those which the server has forgotten.
    recent: Option<Timestamp>,
    /// Whether a document has had to do without some field.
    pub has_left_out: bool,
}

/// `None` if the server cannot read at that time.
async fn read_at(server: &Server, event: &Event, time: Timestamp) -> Attempt<Option<Snapshot>> {
    let key = event.key().map(Document::try_from).transpose()?.unwrap_or_default();
    let filter: Document = key.into_iter().map(|(path, value)| (path, doc! { "$eq": value }.into())).collect();
    let concern = doc! { "level": "snapshot", "atClusterTime": time };
    let find = doc! { "find": server.collection.name(), "filter": filter, "limit": 1, "readConcern": concern };
    let Some(mut found) = if_allowed(server.database.run_cursor_command(find).await)? else { return Ok(None) };
    Ok(Some(Snapshot { time, document: found.advance().await?.then(|| found.current().to_owned()) }))
}

/// The document that a deletion has removed, or failing that its `_id`, with the time of the deletion.
pub(super) async fn deleted(server: &Server, event: &Event) -> Attempt<RawDocumentBuf> {
    let before = match event.time() {
        Timestamp { time, increment: 0 } => Timestamp { time: time.saturating_sub(1), increment: u32::MAX },
        Timestamp { time, increment } => Timestamp { time, increment: increment - 1 },
    };
    let document = match event.document_before() {
        Some(document) => Some(document.to_owned()),
        None => read_at(server, event, before).await?.and_then(|snapshot| snapshot.document),
    };
    let mut document = document.or(event.key().map(ToOwned::to_owned)).unwrap_or_default();
    document.append(bson::raw::CString::try_from(crate::format::bson::DELETED_AT)?, event.wall_time());
    Ok(document)
}

/// Reads the documents of all the updates that have none yet, at once.
async fn fill(
    server: &Server,
    updates: &mut [(&Event, Option<Snapshot>)],
    time_of: impl Fn(&Event) -> Option<Timestamp>,
) -> Attempt<()> {
    let reads = updates.iter_mut().filter(|update| update.1.is_none()).filter_map(|(event, snapshot)| {
        let time = time_of(event)?;
        Some(async move { read_at(server, event, time).await.map(|found| *snapshot = found) })
    });
    try_join_all(reads).await.map(drop)
}

impl Ahead {
    async fn after(server: &Server, event: &Event, number: u64) -> Attempt<Self> {
        let stream = ChangeStream::open(server, event.token().as_deref(), Images::None).await?;
        Ok(Self { stream, last_changes: LastChanges::default(), start: number, number, time: None, has_ended: false })
    }

    /// Notes every change up to and at `time`.
    async fn advance(&mut self, server: &Server, time: Timestamp) -> Attempt<()> {
        let mut is_drained = false;
        loop {
            while let Some(event) = self.stream.events.pop_front_if(|event| event.time() <= time) {
                self.number += 1;
                self.has_ended |= event.is_last();
                let description = event.description();
                event
                    .identity()
                    .into_iter()
                    .for_each(|id| self.last_changes.note(self.number, id, description.as_ref()));
            }
            let fetched = self.stream.time();
            if self.has_ended || fetched > Some(time) || (is_drained && fetched == Some(time)) {
                self.time = Some(time);
                return Ok(());
            }
            self.stream.fetch().await?;
            // A router also answers with nothing while it waits for a shard.
            is_drained = self.stream.events.is_empty() && !server.is_sharded;
        }
    }
}

impl Updates {
    /// The document for each of `updates`. Their numbers count all the stream's events.
    pub async fn documents(&mut self, server: &Server, updates: &[(u64, &Event)]) -> Attempt<Vec<RawDocumentBuf>> {
        let mut found: Vec<_> = updates.iter().map(|update| (update.1, None)).collect();
        fill(server, &mut found, |event| Some(event.time())).await?;
        fill(server, &mut found, |event| self.recent.filter(|recent| *recent >= event.time())).await?;
        if found.iter().any(|update| update.1.is_none()) {
            self.recent = Some(server.time().await?);
            fill(server, &mut found, |event| self.recent.max(Some(event.time()))).await?;
        }
        let mut documents = Vec::new();
        for (&(number, _), (event, snapshot)) in updates.iter().zip(found) {
            self.ahead.take_if(|ahead| ahead.number < number);
            documents.push(match snapshot {
                Some(Snapshot { time, document: Some(exact) })
                    if time == event.time() && !event.is_in_transaction() =>
                {
                    exact
                }
                Some(Snapshot { time, document: Some(later) }) => {
                    let known = self.unchanged_fields(server, (number, event), time, later).await?;
                    with_own_values(known, event)?
                }
                _ => {
                    self.has_left_out = true;
                    with_own_values(Bson::Null, event)?
                }
            });
        }
        Ok(documents)
    }

    /// The fields of the version at `time` that no change since the event has touched.
    async fn unchanged_fields(
        &mut self,
        server: &Server,
        (number, event): (u64, &Event),
        time: Timestamp,
        version: RawDocumentBuf,
    ) -> Attempt<Bson> {
        // If an attempt fails, the next has a new stream.
        let mut ahead = match self.ahead.take().filter(|ahead| ahead.start <= number && ahead.time <= Some(time)) {
            Some(ahead) => ahead,
            None => Ahead::after(server, event, number).await?,
        };
        if ahead.time < Some(time) {
            ahead.advance(server, time).await?;
        }
        // A version that was read after a drop is another collection's.
        let version = Document::try_from(version.as_ref()).ok().filter(|_| !ahead.has_ended);
        let mut known = version.map_or(Bson::Null, Bson::from);
        self.has_left_out |= known == Bson::Null;
        self.has_left_out |= ahead.last_changes.remove_since(number, event.identity().unwrap_or_default(), &mut known);
        self.ahead = Some(ahead);
        Ok(known)
    }
}

fn with_own_values(mut known: Bson, event: &Event) -> Attempt<RawDocumentBuf> {
    let key = event.key().map(Document::try_from).transpose()?.unwrap_or_default();
    add_own_values(&mut known, key, &event.description().unwrap_or_default());
    Ok(known.as_document().map(RawDocumentBuf::try_from).transpose()?.unwrap_or_default())
}
