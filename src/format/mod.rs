//! Reads and writes JSON, XML, BSON and CSV: bytes to packed documents, and packed values back to bytes.
//!
//! Parquet and Arrow are no streams of documents, so their rows are packed first, and those are scanned.
//!
//! Each format has a folder. The types here have a case for each, and are how the shared code reaches them.

#[cfg(feature = "arrow")]
pub mod arrow;
pub mod bson;
mod candidates;
pub mod csv;
mod discover;
mod first_value;
pub mod json;
mod look_ahead;
mod nested;
pub mod packed;
mod page;
mod parents;
mod reading;
mod records;
mod scanner;
mod shape;
mod sniff;
mod transcode;
#[cfg(any(test, fuzzing))]
pub mod twin;
mod utf8;
pub mod xml;

pub use candidates::RecordHints;
pub use discover::{Discovery, Tentative, discover};
pub use first_value::{FirstValue, preamble_bytes};
pub use look_ahead::PATIENCE;
pub use page::is_error_answer;
pub use reading::{ParentField, Projection, Reading};
pub use records::{RecordPath, Records};
pub use scanner::{Ending, Fault, Reason, Receiver, Scanner};
pub use sniff::{Compression, refuse_foreign, sniff, sniff_columnar, sniff_encoding, wants_more_to_sniff};
pub use transcode::{Transcoder, read_text};

use crate::document::{Reached, Value};
use crate::error::{bail, suggestion};
use crate::message::{Message, Setting, message};
use scanner::Scan;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use utf8::Utf8Runs;

/// A format of documents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Format {
    /// JSON of any layout when read, and one document a line when written.
    #[default]
    Json,
    /// XML.
    Xml,
    /// BSON documents, one after another.
    Bson,
    /// CSV, with any delimiter.
    Csv,
    /// Parquet, with GeoParquet. It needs the cargo feature `arrow`.
    Parquet,
    /// Arrow IPC, as a file or as a stream. It needs the cargo feature `arrow`.
    Arrow,
}

impl Format {
    pub(crate) const ALL: [Format; 6] = [Self::Json, Self::Xml, Self::Bson, Self::Csv, Self::Parquet, Self::Arrow];

    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "json" | "ndjson" | "jsonl" | "geojson" => Self::Json,
            "xml" => Self::Xml,
            "bson" => Self::Bson,
            "csv" | "tsv" => Self::Csv,
            "parquet" | "geoparquet" | "parq" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            _ => bail!(
                "'{name}' is not ndjson, json, xml, bson, csv, parquet or arrow{}",
                suggestion(name, ["ndjson", "xml", "bson", "csv", "parquet", "arrow"])
            ),
        })
    }

    /// By extension, looking past `.gz` and `.zst`.
    pub(crate) fn of_file(name: &str) -> Option<Self> {
        let mut extensions = name.rsplit('.').take(name.matches('.').count()).map(str::to_ascii_lowercase);
        match extensions.find(|extension| !matches!(extension.as_str(), "gz" | "zst" | "zstd"))?.as_str() {
            "atom" | "rss" | "gpx" | "cap" | "kml" | "gml" | "osm" => Some(Self::Xml),
            other => Self::parse(other).ok(),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        ["json", "xml", "bson", "csv", "parquet", "arrow"][self as usize]
    }

    /// Whether it keeps values by column, in batches of rows.
    pub(crate) fn is_columnar(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    /// What it is called, if its rows cannot be read without a header or a schema.
    pub(crate) fn with_header(self) -> Option<&'static str> {
        [None, None, None, Some("CSV"), Some("Parquet"), Some("Arrow")][self as usize]
    }

    /// Whether it has lines and an encoding.
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Json | Self::Xml | Self::Csv)
    }
}

/// All that a scan must remember of the bytes before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Frame {
    Json(json::Frame),
    Xml(xml::Frame),
    Bson(bson::Frame),
    Csv(csv::Frame),
    /// The rest of the file has been rejected.
    Abandoned,
    Packed(packed::Frame),
}

impl Frame {
    pub fn new(format: Format) -> Self {
        match format {
            Format::Json => Self::Json(json::Frame::default()),
            Format::Xml => Self::Xml(xml::Frame::default()),
            Format::Bson => Self::Bson(bson::Frame::default()),
            Format::Csv => Self::Csv(csv::Frame::default()),
            Format::Parquet | Format::Arrow => Self::Packed(packed::Frame::default()),
        }
    }

    /// Whether it stands between the records of an envelope, of which it has only the wanted fields.
    pub fn is_in_envelope(&self) -> bool {
        match self {
            Self::Json(frame) => frame.is_in_envelope(),
            Self::Xml(frame) => frame.is_in_envelope(),
            Self::Bson(_) | Self::Csv(_) | Self::Packed(_) | Self::Abandoned => false,
        }
    }

    fn scan(&mut self, scan: &mut Scan) {
        scan.shapes.leave_bytes();
        match self {
            Self::Json(frame) => json::scan(scan, frame),
            Self::Xml(frame) => xml::scan(scan, frame),
            Self::Bson(frame) => bson::scan(scan, frame),
            Self::Csv(frame) => csv::scan(scan, frame),
            Self::Packed(frame) => packed::scan(scan, frame),
            Self::Abandoned => scan.pass_rest(),
        };
        scan.shapes.leave_bytes();
        if scan.is_abandoned {
            (*self, scan.anchor) = (Self::Abandoned, None);
        }
    }
}

/// How to guess where a record starts in a block further on, and the frame to expect there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Anchor {
    pub frame: Frame,
    /// The bytes around a record's start, which lies `lead_bytes` into them.
    marker: Vec<u8>,
    lead_bytes: usize,
    /// Anchors nearer the top level are right more often.
    depth: usize,
}

impl Anchor {
    /// For a block that is known to start with one of the packed rows.
    pub fn at_row() -> Self {
        Self { frame: Frame::Packed(packed::Frame::default()), marker: Vec::new(), lead_bytes: 0, depth: 0 }
    }

    pub fn guess(&self, block: &[u8]) -> Option<usize> {
        let mut marks = memchr::memmem::find_iter(block, &self.marker);
        match self.frame {
            Frame::Bson(_) => bson::guess_start(block),
            Frame::Xml(_) => {
                marks.find(|at| block.get(at + self.marker.len()).is_some_and(|&byte| xml::ends_name(byte)))
            }
            _ => marks.next().map(|at| at + self.lead_bytes),
        }
    }
}

/// A document that a scan has found.
pub struct Found<'a> {
    pub range: Range<usize>,
    pub raw: &'a [u8],
    /// The wanted parts, unless they are in `reached`.
    pub value: Value<'a>,
    pub reached: Option<Reached<'a>>,
    /// An array of the wanted fields of each level of the envelope, the innermost first.
    pub parents: Value<'a>,
    pub context: Context<'a>,
}

/// For XML, what is declared outside a record.
type Context<'a> = Option<&'a xml::Frame>;

/// Why a parser gave up on a document. Offsets count from the document's start.
#[derive(Debug, Clone, PartialEq)]
enum Flaw {
    /// The bytes end before it does.
    Incomplete,
    Malformed(usize, Message),
    Limit(usize, Message),
}

impl Flaw {
    fn too_deep(at: usize) -> Self {
        Self::Limit(at, message!("nested deeper than the limit of ", crate::document::MAX_DEPTH, " levels"))
    }

    fn too_large(max_bytes: usize) -> Self {
        let limit = crate::document::units::size_text(max_bytes);
        Self::Limit(0, message!("the document is larger than the limit of {limit}; see ", Setting::MaxDocument))
    }

    /// Where it is, or 0.
    fn at(&self) -> usize {
        if let Self::Malformed(at, _) | Self::Limit(at, _) = self { *at } else { 0 }
    }

    fn not_utf8(at: usize) -> Self {
        Self::Malformed(
            at,
            message!("the text is not UTF-8; name its encoding, such as ", Setting::Encoding.with("windows-1252")),
        )
    }
}

/// The most documents in a *run*: those that follow each other, and are scanned and handed on together.
pub const MAX_RUN: usize = u64::BITS as usize;

/// How much of an input's first value is looked at.
pub const SAMPLE_BYTES: usize = 1 << 20;

/// How far ahead the end of a rejected record is looked for, where what lies in it could pass for records.
fn reach_bytes(reading: &Reading) -> usize {
    2 * reading.max_document_bytes + 8 * SAMPLE_BYTES
}

/// No document can have a member of this name, which marks the values that the sample cuts short.
pub const UNFINISHED: &[u8] = b"\xff";

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

fn starts_with_any_case(bytes: &[u8], start: &str) -> bool {
    bytes.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline]
fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| is_space(byte)) {
        at += 1;
    }
    at
}
