//! Opens one file or stream, and undoes its compression and encoding.

use super::input::stdin_file;
use super::{Location, Part, ReadSettings, pipe};
use crate::error::{Error, ErrorKind, Result};
use crate::files::Positioned;
use crate::format::{self, Compression, Format};
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

pub enum Body {
    /// Bytes that need no decoding, which any thread can read at any offset.
    File(Arc<File>, Range<u64>),
    Stream(Box<dyn Read + Send>),
}

/// A stream whose first bytes have been read, to tell its format.
struct Peeked {
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

impl Peeked {
    /// A live stream is asked for no more than it takes to tell what it is, since more may be long in coming.
    fn new(mut rest: Box<dyn Read + Send>, is_live: bool) -> io::Result<Self> {
        const HEAD_BYTES: usize = 4096;
        let tells = |head: &[u8]| match head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start() {
            _ if head.len() >= 10 && Compression::of(head).is_some() => true,
            text if b"<?xml".starts_with(text) => false,
            text if text.starts_with(b"<?xml") => text.contains(&b'>'),
            [b'{' | b'[' | b'<', ..] => {
                head.len() >= 5 || head.ends_with(b"}") || head.ends_with(b"}\n") || head.ends_with(b">")
            }
            _ if head.iter().take(4).any(|&byte| byte < 9) => head.len() >= 10 || head == b"\x05\0\0\0\0",
            text => text.trim_ascii_end().contains(&b'\n') || text.len() >= 64,
        };
        let (mut head, mut buffer) = (Vec::new(), [0; HEAD_BYTES]);
        while head.len() < HEAD_BYTES && !(is_live && tells(&head)) {
            match rest.read(&mut buffer) {
                Ok(0) => return Ok(Self { head, rest: Box::new(io::empty()) }),
                Ok(length) => head.extend_from_slice(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { head, rest })
    }

    fn whole(self) -> Box<dyn Read + Send> {
        Box::new(Cursor::new(self.head).chain(self.rest))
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
    use super::mongo::{Scan, Server};
    Ok(Box::new(Scan::start(Server::connect(address, how.patience)?, how, None)?))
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
    let (mut is_plain, format, encoding) = (true, how.format, how.encoding);
    let mut peeked = Peeked::new(Box::new(how.cancellation.guard(stream)), is_live).map_err(fail)?;
    if let Some(compression) = Compression::of(&peeked.head) {
        let plain: Box<dyn Read + Send> = match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(peeked.whole())),
            Compression::Zstd => Box::new(zstd::Decoder::new(peeked.whole()).map_err(fail)?),
        };
        (is_plain, peeked) = (false, Peeked::new(plain, is_live).map_err(fail)?);
    }
    format::refuse_foreign(&peeked.head).map_err(refuse)?;
    let format = format.or(Format::of_file(name));
    if format.unwrap_or_else(|| format::sniff(&peeked.head)) != Format::Bson {
        let encoding = if encoding.is_some() {
            encoding
        } else {
            format::sniff_encoding(&peeked.head).map_err(|why| Error::of(ErrorKind::Input, why).about(name))?
        };
        // UTF-8 passes as it is, so that a bad byte rejects its document instead of being replaced.
        if let Some(encoding) = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8) {
            let text = format::Transcoder::new(encoding, peeked.whole());
            (is_plain, peeked) = (false, Peeked::new(Box::new(text), is_live).map_err(fail)?);
        }
    }
    let part = Part::new(name.into(), format.unwrap_or_else(|| format::sniff(&peeked.head)));
    Ok((Arc::new(part), is_plain, peeked.whole()))
}
