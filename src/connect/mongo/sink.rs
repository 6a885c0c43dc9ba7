//! Rows into a collection: inserts, or upserts by key. Either can be repeated after a failure without doubling.

use super::{Attempt, Server};
use crate::connect::Warn;
use crate::error::{Result, bail};
use crate::format::bson::write::end_document;
use crate::message::Setting;
use bson::oid::ObjectId;
use bson::{Bson, Document, RawArrayBuf, RawDocument, RawDocumentBuf, doc, rawdoc};
use foldhash::HashSet;
use std::io::{self, Write};

/// A command is capped at 16 MiB.
const COMMAND_BYTES: usize = 4 << 20;
const DUPLICATE_KEY: i32 = 11000;

/// Takes whole BSON rows. With `is_keyed`, a document that holds only its `_id` comes before each.
pub struct Sink {
    server: Server,
    is_keyed: bool,
    warn: Warn,
}

/// `row` with the `_id` of `key` in place of its own. With `_id` first, no field of a row can be an operator.
fn with_id(key: &RawDocument, row: &RawDocument) -> Option<RawDocumentBuf> {
    let mut bytes = key.as_bytes()[..key.as_bytes().len() - 1].to_vec();
    let mut at = 4;
    for element in row.iter_elements() {
        let (element, start) = (element.ok()?, at);
        at += element.key().len() + 2 + element.size();
        bytes.extend(row.as_bytes().get(start..at).filter(|_| element.key().as_str() != "_id").unwrap_or_default());
    }
    end_document(&mut bytes, 0);
    RawDocumentBuf::from_bytes(bytes).ok()
}

impl Sink {
    pub fn new(server: Server, is_keyed: bool, warn: Warn) -> Self {
        Self { server, is_keyed, warn }
    }

    /// Adds a row to the `insert` or `update` command being built.
    fn statement(&self, rows: &mut &[u8]) -> Option<RawDocumentBuf> {
        let mut next = || {
            let length = u32::from_le_bytes(*rows.first_chunk()?);
            RawDocument::from_bytes(rows.split_off(..length as usize)?).ok()
        };
        let first = next()?;
        if self.is_keyed {
            let id = bson::RawBson::from(first.get("_id").ok()??);
            return Some(rawdoc! { "q": { "_id": { "$eq": id } }, "u": with_id(first, next()?)?, "upsert": true });
        }
        // An `_id` made here, once, is what makes a second attempt harmless.
        let id = first.get("_id").ok()?.map_or_else(|| ObjectId::new().into(), bson::RawBson::from);
        with_id(&rawdoc! { "_id": id }, first)
    }

    fn send(&self, statements: RawArrayBuf) -> Result<()> {
        let (name, concern) = (self.server.collection.name(), self.server.database.write_concern());
        let concern = concern
            .and_then(|concern| bson::serialize_to_raw_document_buf(concern).ok())
            .unwrap_or(rawdoc! { "w": "majority", "j": true });
        let command = if self.is_keyed {
            rawdoc! { "update": name, "updates": statements.clone(), "ordered": true, "writeConcern": concern }
        } else {
            rawdoc! { "insert": name, "documents": statements.clone(), "ordered": false, "writeConcern": concern }
        };
        let (mut attempts, mut has_warned) = (0, false);
        let mut waiting = |message: &str| {
            if !std::mem::replace(&mut has_warned, true) {
                (self.warn)(message.into());
            }
            Ok(())
        };
        let reply = self.server.persist(&mut waiting, || {
            attempts += 1;
            self.attempt(command.clone())
        })?;
        // An insert that was repeated collides with itself, and that is no fault if every row is there as it was sent.
        let is_written = attempts > 1
            && !self.is_keyed
            && reply.contains_key("writeErrors")
            && self.server.persist(&mut waiting, || self.are_stored(&statements))?;
        let errors = reply.get_array("writeErrors").into_iter().flatten().filter(|_| !is_written);
        match errors.chain(reply.get("writeConcernError")).find_map(Bson::as_document) {
            Some(error) if error.get_i32("code").is_ok_and(|code| code == DUPLICATE_KEY) && !self.is_keyed => {
                bail!(Output: &self.server.name, ": ", error.get_str("errmsg").unwrap_or_default(), "; to replace such documents, give ", Setting::OutputKey
                )
            }
            Some(error) => bail!("{}: {}", self.server.name, error.get_str("errmsg").unwrap_or_default()),
            None => Ok(()),
        }
    }

    fn are_stored(&self, rows: &RawArrayBuf) -> Attempt<bool> {
        let mut absent: HashSet<&[u8]> = HashSet::default();
        let mut ids = Vec::new();
        for row in rows.into_iter().flatten().filter_map(|row| row.as_document()) {
            absent.insert(row.as_bytes());
            ids.extend(row.get("_id")?.map(Bson::try_from).transpose()?);
        }
        let primary = mongodb::options::ReadPreference::Primary.into();
        for stored in self.server.collection.find(doc! { "_id": { "$in": ids } }).selection_criteria(primary).run()? {
            absent.remove(stored?.as_bytes());
        }
        Ok(absent.is_empty())
    }

    /// Runs the command once. A server that stops in mid-command says so inside its reply, which becomes an error here.
    fn attempt(&self, command: RawDocumentBuf) -> Attempt<Document> {
        let reply = self.server.database.run_raw_command(command).run()?;
        let errors = reply
            .get_array("writeErrors")
            .into_iter()
            .flatten()
            .chain(reply.get("writeConcernError"))
            .filter_map(|error| error.as_document());
        match errors
            .into_iter()
            .find(|error| error.get_i32("code").is_ok_and(|code| super::PASSING_CODES.contains(&code)))
        {
            Some(error) => Err(io::Error::other(error.get_str("errmsg").unwrap_or_default()).into()),
            None => Ok(reply),
        }
    }

    fn write_rows(&self, mut rows: &[u8]) -> Result<()> {
        let mut statements = RawArrayBuf::new();
        while !rows.is_empty() {
            let statement = self
                .statement(&mut rows)
                .ok_or_else(|| format!("{}: a row is not a whole BSON document", self.server.name))?;
            if !statements.is_empty() && statements.as_bytes().len() + statement.as_bytes().len() > COMMAND_BYTES {
                self.send(std::mem::take(&mut statements))?;
            }
            statements.push(statement);
        }
        if statements.is_empty() { Ok(()) } else { self.send(statements) }
    }
}

impl Write for Sink {
    fn write(&mut self, rows: &[u8]) -> io::Result<usize> {
        self.write_rows(rows).map(|()| rows.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
