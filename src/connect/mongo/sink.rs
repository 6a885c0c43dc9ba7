//! Rows into a collection: inserts, or upserts and deletions by key. Each can be repeated after a failure without doubling.

use super::server::{Attempt, PASSING_CODES, Server, code_of, lasting, passing};
use super::{fields, stored};
use crate::connect::{Output, RefusedRow, Warn};
use crate::error::{Error, Result};
use crate::format::bson::write::end_document;
use crate::message::{Message, Setting, message};
use crate::render::DELETION;
use bson::oid::ObjectId;
use bson::{Bson, Document, RawArrayBuf, RawDocument, RawDocumentBuf, rawdoc};
use mongodb::options::{Acknowledgment, WriteConcern};
use std::io::{self, Write};

const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// A command may be 16 KiB larger than a document, which leaves an upsert this much for its query.
const MAX_QUERY_BYTES: usize = 8 << 10;
/// What a command holds, unless its one row is larger. The reply must have room for a reason for each row.
const COMMAND_BYTES: usize = 4 << 20;
const COMMAND_ROWS: usize = 10_000;

const DUPLICATE_KEY: i32 = 11000;
/// With these, a whole command fails for one row: it is too deep, no valid BSON, or too large.
const UNREADABLE_CODES: [i32; 3] = [15, 22, 10334];

/// Whether a write error is due to its row, and not to the server or the collection.
fn is_rows_own(code: i32) -> bool {
    // A value's type, name, depth or size; its `_id`, shard key or index keys; a validator.
    let is_named = matches!(code, 2 | 9 | 14 | 15 | 22 | 28 | 52..=57 | 61 | 66 | 121 | 171 | 201);
    // Higher codes stand for single checks, nearly all of values. These are of disk space, names and routing.
    is_named || (code >= 10_000 && ![13297, 13388, 14031, 46841].contains(&code))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Insert,
    /// Insert, where an earlier run may have written the same rows. Finding one of those stored is no fault.
    Resume,
    /// A document that holds only its `_id` comes before each row, or after a [`DELETION`].
    Upsert,
}

/// Takes whole BSON rows.
pub struct Sink {
    server: Server,
    mode: Mode,
    warn: Warn,
    refused: Vec<RefusedRow>,
}

/// A row, and what stands for it in an `insert`, `update` or `delete` command.
struct Statement<'r> {
    row: &'r RawDocument,
    sent: RawDocumentBuf,
    deletes: bool,
}

/// Why the server refused the statement at this place in a command.
struct Refusal {
    place: usize,
    code: i32,
    why: String,
}

/// `row` with the `_id` of `key` in place of its own. With `_id` first, no field of a row can be an operator.
fn with_id(key: &RawDocument, row: &RawDocument) -> Option<RawDocumentBuf> {
    let mut bytes = key.as_bytes()[..key.as_bytes().len() - 1].to_vec();
    fields(row).filter(|field| field.0 != "_id").for_each(|field| bytes.extend_from_slice(field.1));
    end_document(&mut bytes, 0);
    RawDocumentBuf::from_bytes(bytes).ok()
}

/// The rows' own faults in a reply. Any other becomes an error, such as that of a server which stops in mid-command.
fn refusals(reply: &Document) -> Attempt<Vec<Refusal>> {
    let errors = reply.get_array("writeErrors").into_iter().flatten().chain(reply.get("writeConcernError"));
    let refusal = |error: &Document| {
        let (code, why) = (error.get_i32("code").unwrap_or_default(), error.get_str("errmsg").unwrap_or_default());
        match error.get_i32("index") {
            _ if PASSING_CODES.contains(&code) => Err(passing(why)),
            Ok(place) if is_rows_own(code) => Ok(Refusal { place: place as usize, code, why: why.into() }),
            _ => Err(lasting(Error::new(why))),
        }
    };
    errors.filter_map(Bson::as_document).map(refusal).collect()
}

/// The address's write concern, with a majority's journal for what it leaves open.
fn write_concern(server: &Server) -> WriteConcern {
    let mut concern = server.database.write_concern().cloned().unwrap_or_default();
    if *concern.w.get_or_insert(Acknowledgment::Majority) == Acknowledgment::Majority {
        concern.journal.get_or_insert(true);
        // Asked for a majority, a standalone server answers before its journal is written, even with `j`.
        concern.w = Some(if server.is_standalone { Acknowledgment::Nodes(1) } else { Acknowledgment::Majority });
    }
    concern
}

impl Sink {
    pub fn new(server: Server, mode: Mode, warn: Warn) -> Self {
        Self { server, mode, warn, refused: Vec::new() }
    }

    fn statement<'r>(&self, rows: &mut &'r [u8]) -> Option<Statement<'r>> {
        let deletes = rows.strip_prefix(&DELETION).inspect(|rest| *rows = rest).is_some();
        let mut next = || {
            let length = u32::from_le_bytes(*rows.first_chunk()?);
            RawDocument::from_bytes(rows.split_off(..length as usize)?).ok()
        };
        let first = next()?;
        let id = first.get("_id").ok()?.map(bson::RawBson::from);
        if deletes {
            return Some(Statement {
                row: first,
                sent: rawdoc! { "q": { "_id": { "$eq": id? } }, "limit": 1 },
                deletes,
            });
        } else if self.mode == Mode::Upsert {
            let row = next()?;
            let sent = rawdoc! { "q": { "_id": { "$eq": id? } }, "u": with_id(first, row)?, "upsert": true };
            return Some(Statement { row, sent, deletes });
        }
        // An `_id` made here, once, is how a second attempt finds the rows of the first.
        let sent = with_id(&rawdoc! { "_id": id.unwrap_or(ObjectId::new().into()) }, first)?;
        Some(Statement { row: first, sent, deletes })
    }

    /// Runs one command once, with the statements at `places`.
    async fn attempt(&self, batch: &[Statement<'_>], places: &[usize], comment: ObjectId) -> Attempt<Vec<Refusal>> {
        let name = self.server.collection.name();
        let concern = bson::serialize_to_raw_document_buf(&write_concern(&self.server))?;
        let statements: RawArrayBuf = places.iter().map(|&place| batch[place].sent.as_ref() as &RawDocument).collect();
        let mut command = match self.mode {
            _ if batch.iter().any(|statement| statement.deletes) => {
                rawdoc! { "delete": name, "deletes": statements, "ordered": true }
            }
            Mode::Upsert => rawdoc! { "update": name, "updates": statements, "ordered": true },
            _ => rawdoc! { "insert": name, "documents": statements, "ordered": false, "comment": comment },
        };
        command.append(bson::cstr!("writeConcern"), concern);
        let refused = refusals(&self.server.database.run_raw_command(command).await?)?.into_iter();
        Ok(refused.filter_map(|refusal| Some(Refusal { place: *places.get(refusal.place)?, ..refusal })).collect())
    }

    /// Those of `places` whose rows are not in the collection.
    async fn unstored(&self, batch: &[Statement<'_>], places: Vec<usize>) -> Attempt<Vec<usize>> {
        let rows: Vec<&RawDocument> = places.iter().map(|&place| batch[place].sent.as_ref()).collect();
        let stored = stored::are_stored(&self.server, &rows).await?;
        Ok(places.into_iter().zip(stored).filter(|(_, is_stored)| !is_stored).map(|(place, _)| place).collect())
    }

    /// Writes a batch. An attempt that `is_repeated` inserts only what the earlier ones did not.
    async fn write_batch(
        &self,
        batch: &[Statement<'_>],
        comment: ObjectId,
        is_repeated: bool,
    ) -> Attempt<Vec<Refusal>> {
        let mut places: Vec<usize> = (0..batch.len()).collect();
        if is_repeated && self.mode != Mode::Upsert {
            stored::check_ended(&self.server, comment).await?;
            places = self.unstored(batch, places).await?;
        }
        let mut refused = if places.is_empty() { Vec::new() } else { self.attempt(batch, &places, comment).await? };
        if self.mode == Mode::Resume && refused.iter().any(|refusal| refusal.code == DUPLICATE_KEY) {
            let unstored = self.unstored(batch, refused.iter().map(|refusal| refusal.place).collect()).await?;
            let unstored: foldhash::HashSet<usize> = unstored.into_iter().collect();
            refused.retain(|refusal| unstored.contains(&refusal.place));
        }
        Ok(refused)
    }

    /// The refusals of a batch, or `None` if the server cannot read one of its several rows and does not say which.
    fn send(&self, batch: &[Statement]) -> Result<Option<Vec<Refusal>>> {
        let (comment, mut is_repeated, mut has_warned) = (ObjectId::new(), false, false);
        let mut waiting = |message: &str| {
            if !std::mem::replace(&mut has_warned, true) {
                (self.warn)(message.into());
            }
            Ok(())
        };
        self.server.persist_aloud(&mut waiting, async || {
            match self.write_batch(batch, comment, std::mem::replace(&mut is_repeated, true)).await {
                Err(error) if let Some(code) = code_of(&error).filter(|code| UNREADABLE_CODES.contains(code)) => {
                    let why =
                        if code == 15 { "it is nested too deep for MongoDB".into() } else { error.kind.to_string() };
                    Ok((batch.len() == 1).then(|| vec![Refusal { place: 0, code, why }]))
                }
                other => other.map(Some),
            }
        })
    }

    fn refuse(&mut self, statement: &Statement, why: Message) {
        self.refused.push(RefusedRow { row: statement.row.as_bytes().into(), why });
    }

    fn write_statements(&mut self, mut rest: &[Statement]) -> Result<()> {
        let mut most_rows = COMMAND_ROWS;
        while !rest.is_empty() {
            let sizes = rest.iter().take(most_rows).scan(0, |bytes, statement| {
                *bytes += statement.sent.as_bytes().len();
                Some(*bytes)
            });
            let batch = &rest[..sizes.take_while(|&bytes| bytes <= COMMAND_BYTES).count().max(1)];
            let Some(refused) = self.send(batch)? else {
                most_rows = batch.len() / 2;
                continue;
            };
            // Upserts keep their order, so the server stops at the first that it refuses.
            let done = refused.first().filter(|_| self.mode == Mode::Upsert).map_or(batch.len(), |last| last.place + 1);
            for Refusal { place, code, why } in refused {
                let why = match why.contains("index: _id_ ") && self.mode != Mode::Upsert {
                    true => message!("{why}; to replace such documents, give ", Setting::OutputKey),
                    // The server leaves out the words of all but the first few.
                    false if why.is_empty() => message!("MongoDB's error {code}"),
                    false => why.into(),
                };
                self.refuse(&batch[place], why);
            }
            (rest, most_rows) = (&rest[done..], COMMAND_ROWS.min(2 * done));
        }
        Ok(())
    }

    fn write_rows(&mut self, mut rows: &[u8]) -> Result<()> {
        let most_bytes = MAX_DOCUMENT_BYTES + if self.mode == Mode::Upsert { MAX_QUERY_BYTES } else { 0 };
        let mut statements = Vec::new();
        while !rows.is_empty() {
            let statement = self.statement(&mut rows);
            let statement =
                statement.ok_or_else(|| format!("{}: a row is not a whole BSON document", self.server.name))?;
            match statement.sent.as_bytes().len() {
                bytes if bytes > most_bytes => {
                    self.refuse(&statement, message!("it has {bytes} bytes, which is past MongoDB's limit of 16 MiB"))
                }
                _ => statements.push(statement),
            }
        }
        statements.chunk_by(|a, b| a.deletes == b.deletes).try_for_each(|alike| self.write_statements(alike))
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

impl Output for Sink {
    fn take_refused(&mut self) -> Vec<RefusedRow> {
        std::mem::take(&mut self.refused)
    }
}
