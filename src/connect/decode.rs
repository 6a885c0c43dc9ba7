//! Undoes a stream's compression and encoding, and tells its format.

use super::columnar::Columnar;
use super::peek::Peeked;
use super::{Part, ReadSettings};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{self, Compression, Format};
use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

/// Ends a decompressed stream at a fault in its compression, which costs only the rest of that file.
struct UntilDamaged {
    decoder: Box<dyn Read + Send>,
    damage: Arc<OnceLock<String>>,
}

impl Read for UntilDamaged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_from_below = |error: &io::Error| {
            error.raw_os_error().is_some() || error.get_ref().is_some_and(|inner| inner.is::<Error>())
        };
        match if self.damage.get().is_some() { Ok(0) } else { self.decoder.read(buffer) } {
            Err(error) if !is_from_below(&error) => {
                self.damage.get_or_init(|| format!("the rest cannot be unpacked: {error}"));
                Ok(0)
            }
            outcome => outcome,
        }
    }
}

/// A part, whether its bytes needed no decoding, and the bytes.
type Decoded = (Arc<Part>, bool, Box<dyn Read + Send>);

/// The bytes that a scanner takes.
pub(super) fn decode(name: &str, stream: Box<dyn Read + Send>, is_live: bool, how: &ReadSettings) -> Result<Decoded> {
    match unwrap(name, stream, is_live, how)? {
        (part, _, stream) if part.format.is_columnar() => {
            Columnar::of_stream(&part, stream).map(|columnar| (part, false, columnar.into_packed(how)))
        }
        decoded => Ok(decoded),
    }
}

/// The same, except that Parquet and Arrow stay as they are.
pub(super) fn unwrap(name: &str, stream: Box<dyn Read + Send>, is_live: bool, how: &ReadSettings) -> Result<Decoded> {
    let (fail, refuse) = (|error| Error::reading(name, error), |why: String| Error::new(format!("{name}: {why}")));
    let (mut is_plain, format, encoding) = (true, how.format.or(Format::of_file(name)), how.encoding);
    let (peek, damage) = (|stream| Peeked::new(stream, is_live, format.is_none()).map_err(fail), Arc::default());
    let mut peeked = peek(Box::new(how.cancellation.guard(stream)))?;
    if let Some(compression) = Compression::of(&peeked.head) {
        let decoder: Box<dyn Read + Send> = match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(peeked.whole())),
            Compression::Zstd => Box::new(zstd::Decoder::new(peeked.whole()).map_err(fail)?),
        };
        // The rest of a followed file may yet come.
        let plain = if how.follows { decoder } else { Box::new(UntilDamaged { decoder, damage: Arc::clone(&damage) }) };
        (is_plain, peeked) = (false, peek(plain)?);
    }
    format::refuse_foreign(&peeked.head).map_err(refuse)?;
    let format = format::sniff_columnar(&peeked.head).or(format);
    if format.unwrap_or_else(|| format::sniff(&peeked.head)).is_text() {
        let encoding = if encoding.is_some() {
            encoding
        } else {
            format::sniff_encoding(&peeked.head).map_err(|why| Error::of(ErrorKind::Input, why).about(name))?
        };
        // UTF-8 passes as it is, so that a bad byte rejects its document instead of being replaced.
        if let Some(encoding) = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8) {
            let text = format::Transcoder::new(encoding, peeked.whole());
            (is_plain, peeked) = (false, peek(Box::new(text))?);
        }
    }
    let mut part = Part::new(name.into(), format.unwrap_or_else(|| format::sniff(&peeked.head)));
    part.damage = damage;
    Ok((Arc::new(part), is_plain, peeked.whole()))
}
