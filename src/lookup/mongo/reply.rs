//! The documents that one query found, and the numbers that they are known by.
//!
//! A number is the document's record id, which is its place in a dump, above a tag that a change can name it by.

use crate::connect::mongo::identity;
use crate::format::bson::write::end_document;
use bson::RawDocument;

const TAG_BITS: u32 = 24;
/// The type and name of the field that `showRecordId` adds last.
const RECORD_ID: &[u8] = b"\x12$recordId\0";

/// Two documents may share a tag, which only costs one a needless lookup when the other changes.
pub(super) fn tag(document: &RawDocument) -> u64 {
    tag_in(identity(document))
}

pub(super) fn tag_in(number: u64) -> u64 {
    number & ((1 << TAG_BITS) - 1)
}

/// Zero where the server does not tell.
pub(super) fn record_id_in(number: u64) -> u64 {
    number >> TAG_BITS
}

#[derive(Default)]
pub(super) struct Reply {
    pub documents: Vec<u8>,
    /// Where each document starts, and its number.
    numbers: Vec<(usize, u64)>,
}

impl Reply {
    pub fn push(&mut self, document: &RawDocument, has_record_id: bool) {
        let (start, fields) = (self.documents.len(), &document.as_bytes()[..document.as_bytes().len() - 1]);
        let split = fields.split_last_chunk().filter(|_| has_record_id);
        let split = split.and_then(|(rest, id)| Some((rest.strip_suffix(RECORD_ID)?, u64::from_le_bytes(*id))));
        let (fields, record_id) = split.unwrap_or((fields, 0));
        self.documents.extend_from_slice(fields);
        end_document(&mut self.documents, start);
        self.numbers.push((start, record_id << TAG_BITS | tag(document)));
    }

    /// The number of the document that holds the byte at `offset`.
    pub fn number_at(&self, offset: usize) -> u64 {
        self.numbers[..self.numbers.partition_point(|entry| entry.0 <= offset)].last().map_or(0, |entry| entry.1)
    }
}
