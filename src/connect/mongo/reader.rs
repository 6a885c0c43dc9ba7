//! A collection as a stream of BSON: its documents, and when followed, its changes.

use super::follow::Follow;
use super::scan::{Progress, Scan};
use super::server::Server;
use crate::connect::{Block, BlockSender, Cancellation, Part, ReadSettings, SourcePosition};
use crate::error::Result;
use crate::format::Format;
use bson::RawDocumentBuf;
use std::io::{self, Read};
use std::sync::Arc;

const CHUNK_BYTES: usize = 256 << 10;

/// The change stream's part of a position. The scan's fields stand beside it, in one document.
#[derive(Default, serde::Deserialize)]
struct FollowPosition {
    token: Option<RawDocumentBuf>,
}

pub struct Reader {
    server: Server,
    scan: Scan,
    follow: Option<Follow>,
    ready: io::Cursor<Vec<u8>>,
    cancellation: Cancellation,
}

impl Reader {
    /// `from` is what [`Self::position`] gave.
    pub fn start(address: &str, how: &ReadSettings, from: Option<&[u8]>) -> Result<Self> {
        let server = Server::connect(address, how.patience, how.cancellation.clone())?;
        let decode = |bytes| {
            bson::error::Result::Ok((bson::deserialize_from_slice(bytes)?, bson::deserialize_from_slice(bytes)?))
        };
        let from = from.map(decode).transpose().map_err(|error| format!("{}: {error}", server.name))?;
        let (progress, FollowPosition { mut token }): (Progress, _) = from.unwrap_or_default();
        let mut scan = Scan::new(progress);
        if how.follows && token.is_none() {
            token = server.persist(async || Follow::first_token(&server).await)?;
            if !scan.progress.is_scanned {
                server.persist(async || scan.end_at_greatest_id(&server).await)?;
            }
        }
        let (follow, cancellation) = (how.follows.then(|| Follow::after(token)), how.cancellation.clone());
        Ok(Self { server, scan, follow, ready: io::Cursor::default(), cancellation })
    }

    fn position(&self) -> Result<Vec<u8>> {
        let position = bson::serialize_to_raw_document_buf(&self.scan.progress);
        let mut position = position.map_err(|error| format!("{}: {error}", self.server.name))?;
        if let Some(token) = self.follow.as_ref().and_then(|follow| follow.token.clone()) {
            position.append(bson::cstr!("token"), token);
        }
        Ok(position.into_bytes())
    }

    /// Adds the next documents to `ready`, if any come within a moment. Returns false once there can be no more.
    fn refill(&mut self) -> Result<bool> {
        let Self { server, scan, follow, ready, cancellation } = self;
        cancellation.check()?;
        let ready = ready.get_mut();
        match follow {
            _ if !scan.progress.is_scanned => server.persist(async || {
                let give = |document: &bson::RawDocument| {
                    ready.extend_from_slice(document.as_bytes());
                    follow.iter_mut().for_each(|follow| follow.note_scanned(document));
                };
                scan.read(server, CHUNK_BYTES, give).await
            }),
            Some(follow) => server.persist(async || follow.read(server, ready).await),
            None => return Ok(false),
        }
        .map(|()| true)
    }
}

/// Each block ends with a document, so that the server can go on from there. A block may also be empty, and only move
/// the position: a quiet collection's would otherwise fall behind the oplog's start.
pub fn read(address: &str, how: &ReadSettings, sender: &dyn BlockSender) -> Result<()> {
    let from = if let SourcePosition::Server(position) = &how.from { Some(&position[..]) } else { None };
    let mut reader = Reader::start(address, how, from)?;
    let part = Arc::new(Part::new(reader.server.name.clone(), Format::Bson));
    let (mut offset, mut sent_position, mut has_warned) = (0, Vec::new(), false);
    loop {
        let is_last = !reader.refill()?;
        if !has_warned && reader.follow.as_ref().is_some_and(|follow| follow.updates.has_left_out) {
            has_warned = true;
            sender.warn(advise_post_images(&reader.server).into());
        }
        let (buffer, position) = (std::mem::take(reader.ready.get_mut()), reader.position()?);
        let length = buffer.len();
        if length > 0 || is_last || position != sent_position {
            sent_position.clone_from(&position);
            let (part, position) = (part.clone(), SourcePosition::Server(position));
            sender.send(Block { part, offset, buffer, length, is_last, position, messages: None })?;
        }
        offset += length as u64;
        if reader.scan.progress.is_scanned {
            sender.catch_up();
        }
        if is_last {
            return Ok(());
        }
    }
}

fn advise_post_images(server: &Server) -> String {
    let (name, collection) = (&server.name, serde_json::Value::from(server.collection.name()));
    format!(
        "{name}: an update lacks fields that were changed again before it was read; to have the server keep each \
         version, run db.runCommand({{collMod: {collection}, changeStreamPreAndPostImages: {{enabled: true}}}})"
    )
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            self.ready = io::Cursor::default();
            while self.refill().map_err(io::Error::other)? && self.ready.get_ref().is_empty() {}
        }
        self.ready.read(buffer)
    }
}
