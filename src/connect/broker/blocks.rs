//! Gathers messages into blocks of one format.

use crate::connect::block::Origin;
use crate::connect::{Block, Messages, Part, ReadSettings, SourcePosition};
use crate::format::{self, Format, Transcoder};
use encoding_rs::Encoding;
use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

const BLOCK_BYTES: usize = 256 << 10;
const BLOCK_MESSAGES: usize = 4096;

/// A message's content, as BSON or UTF-8.
pub struct Payload<'p> {
    /// `None` if any will do, since it is not to be scanned.
    format: Option<Format>,
    bytes: Cow<'p, [u8]>,
    flaw: Option<crate::message::Message>,
}

pub struct BlockBuilder {
    /// One for each format.
    parts: [Arc<Part>; Format::ALL.len()],
    named_format: Option<Format>,
    encoding: Option<&'static Encoding>,
    /// The format of the block being filled.
    format: Format,
    buffer: Vec<u8>,
    pub messages: Messages,
    pub sealed: std::collections::VecDeque<Block>,
}

impl BlockBuilder {
    pub fn new(name: &str, how: &ReadSettings) -> Self {
        Self {
            parts: Format::ALL.map(|format| Arc::new(Part::new(name.into(), format))),
            named_format: how.format,
            encoding: how.encoding,
            format: how.format.unwrap_or_default(),
            buffer: Vec::new(),
            messages: Messages::default(),
            sealed: Default::default(),
        }
    }

    /// `None` is a tombstone, which alone is both empty and sound.
    pub fn decode<'p>(&self, bytes: Option<&'p [u8]>) -> Payload<'p> {
        let flawed = |why| Payload { format: None, bytes: bytes.unwrap_or_default().into(), flaw: Some(why) };
        let Some(bytes) = bytes else { return Payload { format: None, bytes: Cow::default(), flaw: None } };
        let bytes = match after_schema_id(bytes).filter(|_| self.named_format != Some(Format::Bson)) {
            Some((_, rest)) if is_json(rest) => rest,
            Some((id, _)) => {
                let why = "is not JSON, and may be Avro or Protobuf; have it written with the JSON Schema serializer";
                return flawed(
                    format!("the message has Confluent's header for schema {id}, but what follows {why}").into(),
                );
            }
            None => bytes,
        };
        if bytes.trim_ascii().is_empty() {
            return flawed("the message is empty".into());
        }
        if self.named_format.unwrap_or_else(|| format::sniff(head(bytes))) == Format::Bson {
            return Payload { format: Some(Format::Bson), bytes: bytes.into(), flaw: None };
        }
        let text = match self.encoding.map_or_else(|| format::sniff_encoding(head(bytes)), |named| Ok(Some(named))) {
            Ok(Some(encoding)) if encoding != encoding_rs::UTF_8 => {
                let mut text = Vec::new();
                if let Err(error) = Transcoder::new(encoding, bytes).read_to_end(&mut text) {
                    return flawed(error.into());
                }
                Cow::Owned(text)
            }
            Ok(_) => Cow::Borrowed(bytes),
            Err(why) => return flawed(why),
        };
        // Any stray text would pass for a CSV header, and so give neither a row nor a reject. So CSV is never guessed.
        let sniffed = || if format::sniff(head(&text)) == Format::Xml { Format::Xml } else { Format::Json };
        Payload { format: Some(self.named_format.unwrap_or_else(sniffed)), bytes: text, flaw: None }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.all.is_empty()
    }

    /// Whether the block being filled must be sealed before `payload` is added.
    pub fn needs_new_block(&self, payload: &Payload) -> bool {
        !self.is_empty() && payload.format.is_some_and(|format| format != self.format)
    }

    /// Whether there is enough to hand on.
    pub fn has_enough(&self) -> bool {
        self.buffer.len() >= BLOCK_BYTES || self.messages.all.len() >= BLOCK_MESSAGES || !self.sealed.is_empty()
    }

    pub fn add(&mut self, payload: Payload, origin: Origin, partition: Option<u32>, offset: u64) {
        let start = self.buffer.len();
        self.format = payload.format.unwrap_or(self.format);
        self.buffer.extend_from_slice(&payload.bytes);
        self.messages.add(start..self.buffer.len(), origin, (partition, offset), payload.flaw);
        // A separator, so that every offset in a message, its end too, belongs to no other.
        self.buffer.push(b'\n');
    }

    /// Ends the block. `mark` is the position after it. A block with no messages carries only that and `awaited`.
    pub fn seal(&mut self, mark: Vec<u8>, awaited: Option<Vec<u32>>) {
        let (buffer, mut messages) = (std::mem::take(&mut self.buffer), std::mem::take(&mut self.messages));
        messages.awaited = awaited;
        self.sealed.push_back(Block {
            part: self.parts[self.format as usize].clone(),
            offset: 0,
            length: buffer.len(),
            buffer,
            is_last: false,
            position: SourcePosition::Server(mark),
            messages: Some(Box::new(messages)),
        });
    }
}

/// The schema's id and the rest, if the message starts as Confluent's serializers have it: a zero, then the id in four
/// bytes. Taking ids to be below 2^24 tells that from UTF-16, and BSON's length is borne out by its last byte.
fn after_schema_id(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let [0, 0, high, middle, low, ref rest @ ..] = *bytes else { return None };
    let bson_bytes = u32::from_le_bytes([0, 0, high, middle]) as usize;
    let is_bson = bson_bytes.checked_sub(1).and_then(|last| bytes.get(last)) == Some(&0);
    (!is_bson).then_some((u32::from_be_bytes([0, high, middle, low]), rest))
}

/// Protobuf starts with a count, and Avro with a length or number, which may pass for white space.
fn is_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii(), [b'{', .., b'}'] | [b'[', .., b']'])
}

/// Enough to sniff. A leading brace settles the format and the encoding, and is the usual case.
fn head(bytes: &[u8]) -> &[u8] {
    let is_json = bytes.starts_with(b"{\"") && bytes.get(3).is_some_and(|&byte| byte >= b' ');
    &bytes[..bytes.len().min(if is_json { 1 } else { 4096 })]
}

#[cfg(test)]
mod tests {
    use super::after_schema_id;

    #[test]
    fn bson_and_utf_16_that_start_with_zeros_have_no_schema_id() {
        let bson = bson::rawdoc! { "k": "x".repeat(65_536 - 13) };
        assert!(bson.as_bytes().starts_with(&[0, 0, 1, 0]));
        assert_eq!([bson.as_bytes(), b"\0{\0 \0}"].map(after_schema_id), [None; 2]);
        assert_eq!(after_schema_id(b"\0\0\x01\0\x02{}"), Some((65_538, &b"{}"[..])));
    }
}
