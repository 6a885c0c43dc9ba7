//! A collection as a stream of BSON: its documents, and when followed, its inserts and updates.

use super::{Attempt, Server, if_allowed, is_passing};
use crate::connect::{Block, BlockSender, Cancellation, Part, ReadSettings, SourcePosition};
use crate::error::{Result, bail};
use crate::format::Format;
use crate::message::Setting;
use bson::{Bson, RawDocumentBuf, doc};
use foldhash::HashSet;
use mongodb::change_stream::event::ResumeToken;
use mongodb::options::Hint;
use mongodb::sync::{ChangeStream, Cursor};
use std::io::{self, Read};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

const CHUNK_BYTES: usize = 256 << 10;

struct Follow {
    changes: Option<ChangeStream<RawDocumentBuf>>,
    token: Option<ResumeToken>,
    /// The ids that the scan gave. Changes made during it come again as events, until those have caught up.
    scanned: HashSet<u64>,
}

/// How far a scan has got.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct ScanPosition {
    last: Option<RawDocumentBuf>,
    is_scanned: bool,
    token: Option<ResumeToken>,
}

pub struct Scan {
    server: Server,
    cursor: Option<Cursor<RawDocumentBuf>>,
    /// In `_id` order a scan can go on after a restart. A view has no such order.
    is_ordered: bool,
    last: Option<RawDocumentBuf>,
    is_scanned: bool,
    follow: Option<Follow>,
    ready: io::Cursor<Vec<u8>>,
    cancellation: Cancellation,
}

impl Scan {
    /// `from` is what [`Self::place`] gave.
    pub fn start(server: Server, how: &ReadSettings, from: Option<&[u8]>) -> Result<Self> {
        let (follows, cancellation) = (how.follows, how.cancellation.clone());
        let from = from
            .map(bson::deserialize_from_slice::<ScanPosition>)
            .transpose()
            .map_err(|error| format!("{}: {error}", server.name))?;
        let ScanPosition { last, is_scanned, token } = from.unwrap_or_default();
        if !follows {
            server.check_exists()?;
        }
        let watch = || match follows.then(|| server.watch(token.clone())).transpose() {
            Err(error) if !is_passing(&error) => Ok(Err(error)),
            other => other.map(Ok),
        };
        let follow = match server.persist(&mut |_| cancellation.check(), watch)? {
            Ok(changes) => changes.map(|changes| Follow {
                token: changes.resume_token().or(token),
                changes: Some(changes),
                scanned: HashSet::default(),
            }),
            Err(error) => {
                bail!(Input: server.failure(&error).message(), "; ", Setting::Follow, " needs a change stream, and so a replica set")
            }
        };
        let indexes =
            server.persist(&mut |_| cancellation.check(), || if_allowed(server.collection.list_index_names().run()))?;
        let is_ordered = indexes.is_some_and(|names| names.iter().any(|name| name == "_id_"));
        if !is_ordered && !is_scanned && last.is_some() {
            bail!(State: &server.name, ": a view's scan cannot be resumed; remove the ", Setting::State, " folder to start again");
        }
        Ok(Self {
            server,
            cursor: None,
            is_ordered,
            last,
            is_scanned,
            follow,
            ready: io::Cursor::default(),
            cancellation,
        })
    }

    fn place(&self) -> Result<Vec<u8>> {
        let (last, token) = (
            self.last.clone().filter(|_| !self.is_scanned),
            self.follow.as_ref().and_then(|follow| follow.token.clone()),
        );
        bson::serialize_to_vec(&ScanPosition { last, is_scanned: self.is_scanned, token })
            .map_err(|error| format!("{}: {error}", self.server.name).into())
    }

    fn open_cursor(&self) -> Attempt<Cursor<RawDocumentBuf>> {
        let find = self.server.collection.find(doc! {});
        if !self.is_ordered {
            return find.run();
        }
        // A bound on the index, since `$gt` would pass over every `_id` of another type.
        let last = self.last.as_ref().and_then(|last| Bson::try_from(last.get("_id").ok()??).ok());
        let find = find.hint(Hint::Keys(doc! { "_id": 1 }));
        match last {
            Some(id) => find.min(doc! { "_id": id }).run(),
            None => find.run(),
        }
    }

    /// Adds documents to `ready`. What was added before a failure stays.
    fn scan_some(&mut self) -> Attempt<()> {
        let mut repeated = self.last.as_deref().filter(|_| self.cursor.is_none()).map(super::identity);
        let mut cursor = self.cursor.take().map_or_else(|| self.open_cursor(), Ok)?;
        while self.ready.get_ref().len() < CHUNK_BYTES {
            if !cursor.advance()? {
                self.is_scanned = true;
                return Ok(());
            }
            let document = cursor.current();
            if repeated.take().is_none_or(|last| last != super::identity(document)) {
                self.ready.get_mut().extend_from_slice(document.as_bytes());
                self.follow.iter_mut().for_each(|follow| follow.scanned.extend([xxh3_64(document.as_bytes())]));
                self.last = Some(document.to_owned());
            }
        }
        self.cursor = Some(cursor);
        Ok(())
    }

    /// Waits a moment for one change. Returns false once the collection is dropped or renamed.
    fn await_change(&mut self) -> Attempt<bool> {
        let Some(follow) = &mut self.follow else { return Ok(false) };
        let mut changes = follow.changes.take().map_or_else(|| self.server.watch(follow.token.clone()), Ok)?;
        let event = changes.next_if_any()?;
        let is_alive = changes.is_alive();
        (follow.token, follow.changes) = (changes.resume_token().or(follow.token.take()), Some(changes));
        match event.as_ref().map(|event| event.get_document("fullDocument")) {
            Some(Ok(document)) if !follow.scanned.remove(&xxh3_64(document.as_bytes())) => {
                self.ready.get_mut().extend_from_slice(document.as_bytes())
            }
            Some(_) => {}
            None => follow.scanned = HashSet::default(),
        }
        Ok(is_alive || event.is_some())
    }

    fn refill(&mut self) -> Result<()> {
        let (server, cancellation) = (self.server.clone(), self.cancellation.clone());
        self.ready.get_mut().clear();
        self.ready.set_position(0);
        while self.ready.get_ref().is_empty() {
            cancellation.check()?;
            if !self.is_scanned {
                let scanned = server.persist(&mut |_| cancellation.check(), || match self.scan_some() {
                    Err(error) if is_passing(&error) && !self.is_ordered && self.last.is_some() => Ok(Err(error)),
                    other => other.map(Ok),
                });
                scanned?.map_err(|error| format!("{}; a view's scan cannot be resumed", server.failure(&error)))?;
            } else if self.follow.is_none() {
                break;
            } else if !server.persist(&mut |_| cancellation.check(), || self.await_change())? {
                bail!("{}: the collection was dropped or renamed while it was followed", server.name);
            }
        }
        Ok(())
    }
}

/// Each block ends with a document, so that the server can go on from there.
pub fn read(address: &str, how: &ReadSettings, sender: &dyn BlockSender) -> Result<()> {
    let from = if let SourcePosition::Server(place) = &how.from { Some(&place[..]) } else { None };
    let mut scan = Scan::start(Server::connect(address, how.patience)?, how, from)?;
    let (part, mut offset) = (Arc::new(Part::new(scan.server.name.clone(), Format::Bson)), 0);
    loop {
        scan.refill()?;
        let (buffer, position) = (std::mem::take(scan.ready.get_mut()), SourcePosition::Server(scan.place()?));
        let length = buffer.len();
        sender.send(Block {
            part: part.clone(),
            offset,
            buffer,
            length,
            is_last: length == 0,
            position,
            messages: None,
        })?;
        offset += length as u64;
        if length == 0 {
            return Ok(());
        }
    }
}

impl Read for Scan {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            self.refill().map_err(io::Error::other)?;
        }
        self.ready.read(buffer)
    }
}
