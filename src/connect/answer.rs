//! The whole body of an HTTP answer, kept in a temporary file so that it can be compared before it is read.

use super::decode::decode;
use super::{Cancellation, Part, ReadSettings};
use crate::error::{Error, Result};
use crate::files::Positioned;
use crate::format::{self, Format};
use encoding_rs::Encoding;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

const HEAD_BYTES: u64 = 4096;

/// A `Content-Encoding`.
#[derive(Clone, Copy)]
pub enum Coding {
    Identity,
    Gzip,
    Deflate,
    Zstd,
}

impl Coding {
    pub const ACCEPTED: &str = "gzip, deflate, zstd";

    pub fn parse(name: &str) -> Option<Self> {
        Some(match &*name.trim().to_ascii_lowercase() {
            "" | "identity" => Self::Identity,
            "gzip" | "x-gzip" => Self::Gzip,
            "deflate" => Self::Deflate,
            "zstd" => Self::Zstd,
            _ => return None,
        })
    }

    fn undo(self, file: &Arc<File>) -> io::Result<Box<dyn Read + Send>> {
        let bytes = Positioned(file.clone(), 0);
        Ok(match if file.metadata()?.len() == 0 { Self::Identity } else { self } {
            Self::Identity => Box::new(bytes),
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(flate2::read::ZlibDecoder::new(bytes)),
            Self::Zstd => Box::new(zstd::Decoder::new(bytes)?),
        })
    }
}

pub struct Answer {
    file: Arc<File>,
    coding: Coding,
    content_type: String,
    /// Of the content. The same content may be compressed differently each time.
    pub hash: u64,
    /// It is an HTML page or an error, such as a server gives in place of data.
    pub is_error: bool,
}

impl Answer {
    /// Fails if its compression is corrupt.
    pub fn new(file: File, coding: Coding, content_type: &str, cancellation: &Cancellation) -> io::Result<Self> {
        let (file, mut head, mut hasher) = (Arc::new(file), Vec::new(), Xxh3::new());
        let mut content = cancellation.guard(coding.undo(&file)?);
        content.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let (is_error, mut buffer) = (format::is_error_answer(&head), vec![0; 64 << 10]);
        hasher.update(&head);
        while let length @ 1.. = content.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        Ok(Self { file, coding, content_type: content_type.to_ascii_lowercase(), hash: hasher.digest(), is_error })
    }

    /// Its content as UTF-8 or BSON. `name` is its address, as it may be shown.
    pub fn open(&self, name: &str, how: &ReadSettings) -> Result<(Arc<Part>, Box<dyn Read + Send>)> {
        let (stated_format, charset) = stated(&self.content_type);
        let format = how.format.or(Format::of_file(name)).or(stated_format);
        // JSON has no charset parameter, so a server that adds one has only added its default.
        let encoding = how.encoding.or(charset.filter(|_| format != Some(Format::Json)));
        let content = self.coding.undo(&self.file).map_err(|error| Error::reading(name, error))?;
        let how = ReadSettings { format, encoding, follows: false, ..how.clone() };
        decode(name, content, false, &how).map(|(part, _, stream)| (part, stream))
    }
}

/// What a `Content-Type` tells. Servers claim UTF-8 for anything, so that leaves the encoding to the content.
fn stated(content_type: &str) -> (Option<Format>, Option<&'static Encoding>) {
    let mut pieces = content_type.split(';').map(str::trim);
    let format = match pieces.next().and_then(|media| media.rsplit(['/', '+']).next()) {
        Some("json" | "json-seq" | "jsonl" | "ndjson" | "x-ndjson") => Some(Format::Json),
        Some("xml") => Some(Format::Xml),
        Some("bson") => Some(Format::Bson),
        Some("csv" | "tab-separated-values") => Some(Format::Csv),
        _ => None,
    };
    let label = pieces.find_map(|parameter| parameter.strip_prefix("charset="));
    let charset = label.and_then(|label| Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes()));
    (format, charset.filter(|&charset| charset != encoding_rs::UTF_8))
}
