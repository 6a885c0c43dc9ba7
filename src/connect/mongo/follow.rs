//! A collection's inserts and updates, each as the document that it left, and its deletions.

use super::changes::{ChangeStream, Event, Images};
use super::identity;
use super::server::{Attempt, Server, code_of, lasting};
use super::updates::{Updates, deleted};
use crate::error::{Error, ErrorKind};
use crate::message::{Message, Setting, message};
use bson::{RawDocument, RawDocumentBuf, Timestamp};
use foldhash::HashSet;
use futures_util::future::try_join_all;
use xxhash_rust::xxh3::xxh3_64;

/// How many updated or deleted documents are asked for at once.
const IN_FLIGHT: usize = 8;
const HISTORY_LOST: i32 = 286;
const NO_REPLICA_SET: i32 = 40573;

/// A change that is made during the scan may be seen by that too, and should still come only once.
#[derive(Default)]
struct Overlap {
    /// The hashes of the documents that the scan gave.
    scanned: HashSet<u64>,
    /// The documents that a change has given since. Their later changes must follow, or an old version would be the last.
    changed: HashSet<u64>,
    /// When the scan ended.
    end: Option<Timestamp>,
}

impl Overlap {
    fn is_repeat(&mut self, document: &RawDocument) -> bool {
        self.changed.insert(identity(document)) && self.scanned.contains(&xxh3_64(document.as_bytes()))
    }
}

pub(super) struct Follow {
    /// Where the stream goes on after what has been given.
    pub token: Option<RawDocumentBuf>,
    stream: Option<ChangeStream>,
    /// How many events have been taken.
    count: u64,
    pub updates: Updates,
    overlap: Option<Overlap>,
}

fn cannot_go_on(why: &str) -> mongodb::error::Error {
    let why = message!("{why}; to read the collection anew, start again without any old ", Setting::State, " folder");
    lasting(Error::of(ErrorKind::Input, why))
}

/// Says what to do about a failure that no later attempt can mend.
fn explained(error: mongodb::error::Error) -> mongodb::error::Error {
    match code_of(&error) {
        Some(HISTORY_LOST) => {
            cannot_go_on("the server's oplog no longer reaches back to the last change that was read")
        }
        Some(NO_REPLICA_SET) => needs("a change stream, and so a replica set"),
        _ => error,
    }
}

fn needs(what: &str) -> mongodb::error::Error {
    lasting(Error::of(ErrorKind::Input, message!(Message::from(Setting::Follow), " needs {what}")))
}

fn lacks_document(event: &Event) -> bool {
    event.is_update() && event.document().is_none()
}

impl Follow {
    pub fn after(token: Option<RawDocumentBuf>) -> Self {
        Self { token, stream: None, count: 0, updates: Updates::default(), overlap: None }
    }

    /// The token for the changes from now on. Take it before the scan begins.
    pub async fn first_token(server: &Server) -> Attempt<Option<RawDocumentBuf>> {
        if server.listing().await?.get_str("type").is_ok_and(|kind| kind != "collection") {
            return Err(needs("a change stream, which a view or a time series does not have"));
        }
        Ok(ChangeStream::open(server, None, Images::Own).await.map_err(explained)?.token)
    }

    pub fn note_scanned(&mut self, document: &RawDocument) {
        self.overlap.get_or_insert_default().scanned.insert(xxh3_64(document.as_bytes()));
    }

    /// Waits a moment for changes, and gives some. What was given before a failure counts.
    pub async fn read(&mut self, server: &Server, ready: &mut Vec<u8>) -> Attempt<()> {
        self.try_read(server, ready).await.map_err(explained)
    }

    async fn try_read(&mut self, server: &Server, ready: &mut Vec<u8>) -> Attempt<()> {
        if let Some(Overlap { end: end @ None, .. }) = &mut self.overlap {
            *end = Some(server.time().await?);
        }
        let mut stream = match self.stream.take() {
            Some(mut stream) if stream.events.is_empty() => stream.fetch().await.map(|()| stream)?,
            Some(stream) => stream,
            None => ChangeStream::open(server, self.token.as_deref(), Images::Own).await?,
        };
        if stream.events.front().is_some_and(Event::is_last) {
            return Err(cannot_go_on("the collection was dropped or renamed while it was followed"));
        }
        let (mut updates, mut deletions, mut count) = (Vec::new(), Vec::new(), 0);
        for event in stream.events.iter().take_while(|event| !event.is_last()) {
            count += 1;
            updates.extend(lacks_document(event).then_some((self.count + count as u64, event)));
            deletions.extend(event.is_deletion().then_some(event));
            if updates.len() + deletions.len() == IN_FLIGHT {
                break;
            }
        }
        let mut updated = self.updates.documents(server, &updates).await?.into_iter();
        let mut deleted = try_join_all(deletions.into_iter().map(|event| deleted(server, event))).await?.into_iter();
        for event in stream.events.drain(..count) {
            let updated = match event.is_deletion() {
                true => deleted.next(),
                false => lacks_document(&event).then(|| updated.next()).flatten(),
            };
            self.overlap.take_if(|overlap| overlap.end < Some(event.time()));
            if let Some(document) = updated.as_deref().or(event.document())
                && !self.overlap.as_mut().is_some_and(|overlap| overlap.is_repeat(document))
            {
                ready.extend_from_slice(document.as_bytes());
            }
            (self.token, self.count) = (event.token(), self.count + 1);
        }
        if stream.events.is_empty() {
            self.token = stream.token.clone();
            self.overlap.take_if(|overlap| overlap.end < stream.time());
        }
        self.stream = Some(stream);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use bson::rawdoc;

    #[test]
    fn a_change_that_the_scan_saw_is_left_out_unless_an_older_one_has_come_since() {
        let version = |id: i32, number: i32| rawdoc! { "_id": id, "n": number };
        let mut follow = Follow::after(None);
        [version(1, 0), version(2, 1)].iter().for_each(|scanned| follow.note_scanned(scanned));
        let mut overlap = follow.overlap.unwrap();
        let changes = [version(1, 0), version(1, 1), version(2, 0), version(2, 1)];
        assert_eq!(changes.map(|change| overlap.is_repeat(&change)), [true, false, false, false]);
    }
}
