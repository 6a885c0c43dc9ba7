//! Where formats end: bytes in, packed documents out, and packed values back to bytes.

pub mod bson;
mod candidates;
pub mod csv;
mod discover;
pub mod json;
mod packer;
mod parents;
mod records;
mod scanner;
mod shape;
mod sniff;
mod transcode;
#[cfg(any(test, fuzzing))]
pub mod twin;
pub mod xml;

pub use discover::{Discovery, FirstValue, Landmarks, SAMPLE_BYTES, UNFINISHED, discover};
pub use parents::{PATIENCE, ParentField};
pub use records::{RecordPath, Records};
pub use scanner::{Anchor, Ending, Fault, Found, Frame, Reading, Reason, Receiver, Scanner};
pub use sniff::{Compression, refuse_foreign, sniff, sniff_encoding};
pub use transcode::Transcoder;

use crate::error::{bail, suggestion};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Json,
    Xml,
    Bson,
    Csv,
}

impl Format {
    pub const ALL: [Format; 4] = [Self::Json, Self::Xml, Self::Bson, Self::Csv];

    pub fn parse(name: &str) -> Result<Self, String> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "json" | "ndjson" | "jsonl" | "geojson" => Self::Json,
            "xml" => Self::Xml,
            "bson" => Self::Bson,
            "csv" | "tsv" => Self::Csv,
            _ => bail!(
                "'{name}' is not ndjson, json, xml, bson or csv{}",
                suggestion(name, ["ndjson", "xml", "bson", "csv"])
            ),
        })
    }

    /// By extension, looking past `.gz` and `.zst`.
    pub fn of_file(name: &str) -> Option<Self> {
        let mut extensions = name.rsplit('.').take(name.matches('.').count()).map(str::to_ascii_lowercase);
        match extensions.find(|extension| !matches!(extension.as_str(), "gz" | "zst" | "zstd"))?.as_str() {
            "atom" | "rss" | "gpx" | "cap" | "kml" | "gml" | "osm" => Some(Self::Xml),
            other => Self::parse(other).ok(),
        }
    }

    pub fn name(self) -> &'static str {
        ["json", "xml", "bson", "csv"][self as usize]
    }
}

/// Why a parser gave up on a document. Offsets count from the document's start.
#[derive(Debug, Clone, PartialEq)]
enum Flaw {
    /// The bytes end before it does.
    Incomplete,
    Malformed(usize, String),
    Limit(usize, String),
}

impl Flaw {
    fn too_deep(at: usize) -> Self {
        Self::Limit(at, format!("nested deeper than the limit of {} levels", crate::document::MAX_DEPTH))
    }

    fn too_large(max_bytes: usize) -> Self {
        let limit = crate::document::units::size_text(max_bytes);
        Self::Limit(0, format!("the document is larger than the limit of {limit}; see --max-document"))
    }

    fn not_utf8(at: usize) -> Self {
        Self::Malformed(at, "the text is not UTF-8; name its encoding, such as --encoding windows-1252".into())
    }
}

/// The stretches of a buffer that are valid UTF-8, each checked once.
struct Utf8Runs<'b> {
    bytes: &'b [u8],
    start: usize,
    run: &'b str,
}

impl<'b> Utf8Runs<'b> {
    fn new(bytes: &'b [u8]) -> Self {
        Self { bytes, start: 0, run: "" }
    }

    /// The text from `at` up to the first byte that is not UTF-8.
    #[inline]
    fn from(&mut self, at: usize) -> &'b str {
        match at.checked_sub(self.start).and_then(|inside| self.run.get(inside..)) {
            Some(text) if !text.is_empty() => text,
            _ => self.check(at),
        }
    }

    fn check(&mut self, at: usize) -> &'b str {
        let rest = &self.bytes[at..];
        let run = simdutf8::compat::from_utf8(rest)
            .or_else(|error| simdutf8::compat::from_utf8(&rest[..error.valid_up_to()]));
        (self.start, self.run) = (at, run.unwrap_or_default());
        self.run
    }
}

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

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
