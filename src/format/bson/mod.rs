//! BSON: concatenated documents, as `mongodump` writes them.

mod lex;
mod parse;
pub mod write;

pub(super) use parse::parse;

use super::scanner::{Progress, Scan};
use super::{Anchor, Flaw, nested};
use crate::document::Want;
use crate::message::message;
use lex::BsonLexer;
use serde::{Deserialize, Serialize};

/// The field that a followed collection adds to a document that has been deleted, with the time of that.
pub const DELETED_AT: &str = "$deleted";

const WITHIN: &str = "a BSON file";

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Frame {
    /// What is left of a document that is too large to hold.
    skipping_bytes: usize,
    /// The last document was rejected, so its length may be wrong too.
    #[serde(default)]
    doubts_length: bool,
}

/// The length that `bytes` starts with.
#[inline]
pub(super) fn stated_bytes(bytes: &[u8]) -> Option<i64> {
    bytes.first_chunk().map(|length| i32::from_le_bytes(*length).into())
}

pub(super) fn scan(scan: &mut Scan, frame: &mut Frame) -> Progress {
    let reading = scan.reading;
    scan.anchor =
        Some(Anchor { frame: super::Frame::Bson(Frame::default()), marker: Vec::new(), lead_bytes: 0, depth: 0 });
    scan.parents.set(reading, [].into_iter(), &mut Vec::new());
    loop {
        let skipped_bytes = frame.skipping_bytes.min(scan.rest().len());
        (scan.at, frame.skipping_bytes) = (scan.at + skipped_bytes, frame.skipping_bytes - skipped_bytes);
        let rest = scan.rest();
        if frame.skipping_bytes > 0 {
            return (scan.is_last() && reading.is_one_part).then(|| scan.abandon(Flaw::Incomplete, WITHIN))?;
        }
        if frame.doubts_length && !are_documents(rest, scan)? {
            return scan.abandon(
                Flaw::Malformed(0, "invalid BSON: the document before this has the wrong length".into()),
                WITHIN,
            );
        }
        frame.doubts_length = false;
        if reading.records.is_top() && scan.gap() == Some(b"") && scan.deliver_run::<BsonLexer>(rest.len(), 0, None) {
            continue;
        }
        let length = match stated_bytes(rest) {
            Some(length @ ..5) => {
                return scan
                    .abandon(Flaw::Malformed(0, message!("invalid BSON: no document is {length} bytes long")), WITHIN);
            }
            Some(length)
                if length as usize > reading.max_document_bytes
                    && rest.len() >= reading.max_document_bytes.min(1024) =>
            {
                scan.reject(Flaw::too_large(reading.max_document_bytes), None);
                (frame.skipping_bytes, frame.doubts_length) = (length as usize, true);
                continue;
            }
            Some(length) if length as usize <= rest.len() => length as usize,
            _ if scan.is_last() && !rest.is_empty() => {
                return scan.abandon(Flaw::Incomplete, WITHIN);
            }
            _ => return None,
        };
        let (document, end) = (&rest[..length], scan.at + length);
        let parsed = if !reading.records.is_top() {
            parse(document, Some(Want::WHOLE), scan.packer).map(|_| {
                let whole = std::mem::take(&mut scan.packer.builder);
                nested::deliver(scan, whole.value(), end)
            })
        } else if scan.shapes.scan(BsonLexer::default(), reading, rest, scan.packer).is_some() {
            scan.deliver(end, None);
            Ok(())
        } else {
            scan.shapes
                .parse(document, scan.packer, |packer| parse(document, Some(&reading.want), packer))
                .map(|_| scan.deliver(end, None))
        };
        match parsed {
            Ok(()) => {}
            // A wrong length would make nonsense of all that follows.
            Err(flaw) if !are_documents(&rest[length..], scan)? => return scan.abandon(flaw, WITHIN),
            Err(flaw) => scan.reject(flaw, Some(end)),
        }
        scan.at = end;
    }
}

/// Whether `bytes` start with top-level documents, or with the end. An embedded one looks the same, but for what follows
/// it. `None` if that cannot be told yet.
fn are_documents(mut bytes: &[u8], scan: &Scan) -> Option<bool> {
    const CHAIN: usize = 3;
    for number in 0..CHAIN {
        let Some((length, &kind)) = stated_bytes(bytes).zip(bytes.get(4)) else {
            return if bytes.is_empty() && (number > 0 || scan.is_last()) {
                scan.is_settled().then_some(true)
            } else {
                scan.is_last().then_some(false)
            };
        };
        let is_long = length > MONGODB_MAX_BYTES;
        if length < 5 || (kind == 0) != (length == 5) || (is_long && !matches!(kind, 0x01..=0x13)) {
            return Some(false);
        }
        match bytes.get(length as usize - 1) {
            // Too long to wait for.
            _ if is_long => return Some(number == 0 && length as usize <= scan.reading.max_document_bytes),
            Some(0) => bytes = &bytes[length as usize..],
            Some(_) => return Some(false),
            None => return scan.is_last().then_some(number == 0),
        }
    }
    Some(true)
}

const MONGODB_MAX_BYTES: i64 = 16 << 20;

/// The first place in `block` from which several lengths in a row lead to a document's last byte.
pub(super) fn guess_start(block: &[u8]) -> Option<usize> {
    const CHAIN: usize = 4;
    let next = |at: usize| {
        let length = stated_bytes(&block[at..]).filter(|length| (6..=MONGODB_MAX_BYTES).contains(length))? as usize;
        let document = block.get(at..at + length)?;
        (matches!(document[4], 0x01..=0x13 | 0x7f | 0xff) && document[length - 1] == 0).then_some(at + length)
    };
    memchr::memchr_iter(0, block)
        .map(|zero| zero + 1)
        .find(|&start| (0..CHAIN).try_fold(start, |at, _| next(at)).is_some())
}

/// One whole document, packed; `None` if it is not valid.
pub fn unpack(document: &[u8]) -> Option<crate::document::Builder> {
    let mut packer = super::shape::Packer::default();
    parse(document, Some(Want::WHOLE), &mut packer).ok().map(|_| packer.builder)
}
