//! Opens one file or stream, and undoes its compression and encoding.

use super::input::stdin_file;
use super::peek::Peeked;
use super::{Location, Part, ReadSettings, pipe};
use crate::error::{Error, ErrorKind, Result};
use crate::files::Positioned;
use crate::format::{self, Compression, Format};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub enum Body {
    /// Bytes that need no decoding, which any thread can read at any offset.
    File(Arc<File>, Range<u64>),
    Stream(Box<dyn Read + Send>),
}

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

fn connect(location: &Location) -> io::Result<Body> {
    let mut file = match location {
        Location::Stdin => stdin_file()?,
        Location::Path(path) => pipe::open(path)?,
        Location::Broker(_) => {
            return Err(io::Error::other(
                "a broker cannot be sampled; save some of it to a file with `docjoin filter`, and give that file",
            ));
        }
        Location::MongoDb { .. } | Location::Followed(_) => return Err(io::ErrorKind::Unsupported.into()),
        Location::Reader(_, reader) => {
            return reader.take().map(Body::Stream).ok_or(io::Error::other("it has been read already"));
        }
    };
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > 0 {
        let range = file.stream_position()?..metadata.len();
        return Ok(Body::File(Arc::new(file), range));
    }
    Ok(Body::Stream(Box::new(pipe::reader(file))))
}

#[cfg(feature = "mongodb")]
fn scan_collection(address: &str, how: &ReadSettings) -> Result<Box<dyn Read + Send>> {
    Ok(Box::new(super::mongo::Reader::start(address, how, None)?))
}

#[cfg(not(feature = "mongodb"))]
fn scan_collection(_: &str, _: &ReadSettings) -> Result<Box<dyn Read + Send>> {
    Err(super::url::lacks_mongodb())
}

/// Blocks until a live input has shown its first bytes.
pub fn open(location: &Location, how: &ReadSettings) -> Result<(Arc<Part>, Body)> {
    let name = location.name();
    if let Location::MongoDb { address, .. } = location {
        return scan_collection(address, how).map(|scan| (Arc::new(Part::new(name, Format::Bson)), Body::Stream(scan)));
    }
    let (direct, stream): (_, Box<dyn Read + Send>) =
        match connect(location).map_err(|error| Error::io(&name, &error))? {
            Body::File(file, range) => {
                (Some(Body::File(file.clone(), range.clone())), Box::new(Positioned(file, range.start)))
            }
            Body::Stream(stream) => (None, stream),
        };
    let (part, is_plain, stream) = decode(&name, stream, direct.is_none(), how)?;
    Ok((part, direct.filter(|_| is_plain).unwrap_or(Body::Stream(stream))))
}

/// Also returns whether the bytes needed no decoding.
pub(super) fn decode(
    name: &str,
    stream: Box<dyn Read + Send>,
    is_live: bool,
    how: &ReadSettings,
) -> Result<(Arc<Part>, bool, Box<dyn Read + Send>)> {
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
    if format.unwrap_or_else(|| format::sniff(&peeked.head)) != Format::Bson {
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
