//! Opens one file or stream, and undoes its compression and encoding.

use super::Location;
use crate::document::{Builder, Kind, Value};
use crate::error::{Error, Result};
use crate::format::{self, Compression, Format};
use encoding_rs::Encoding;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// One file or stream of an input.
#[derive(Debug)]
pub struct Part {
    pub name: String,
    pub format: Format,
    origin: Builder,
}

/// The object that `$file` is read from.
pub fn origin(name: &str) -> Builder {
    let mut origin = Builder::default();
    origin.open(b"", Kind::Object);
    origin.leaf(b"$file", Value::text(name));
    origin.close();
    origin
}

impl Part {
    pub fn new(name: String, format: Format) -> Self {
        Self { origin: origin(&name), name, format }
    }

    pub fn origin(&self) -> Value<'_> {
        self.origin.value()
    }
}

pub enum Body {
    /// Bytes that need no decoding, which any thread can read at any offset.
    File(Arc<File>, Range<u64>),
    Stream(Box<dyn Read + Send>),
}

#[cfg(unix)]
pub(super) fn stdin_file() -> io::Result<File> {
    std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
pub(super) fn stdin_file() -> io::Result<File> {
    std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned().map(File::from)
}

/// Reads at a position of its own, so that one open file can serve several readers.
struct Positioned<F>(F, u64);

impl<F: std::ops::Deref<Target = File>> Read for Positioned<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let length = std::os::unix::fs::FileExt::read_at(&*self.0, buffer, self.1)?;
        #[cfg(windows)]
        let length = std::os::windows::fs::FileExt::seek_read(&*self.0, buffer, self.1)?;
        self.1 += length as u64;
        Ok(length)
    }
}

pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    Positioned(file, offset).read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the file shrank while it was read"),
        _ => error,
    })
}

/// A stream with its first bytes in hand.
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
        Location::Path(path) => File::open(path)?,
        Location::MongoDb { .. } => return Err(io::ErrorKind::Unsupported.into()),
        Location::Reader(_, reader) => {
            return reader
                .lock()
                .ok()
                .and_then(|mut reader| reader.take())
                .map(Body::Stream)
                .ok_or(io::Error::other("it has been read already"));
        }
    };
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > 0 {
        let range = file.stream_position()?..metadata.len();
        return Ok(Body::File(Arc::new(file), range));
    }
    // A larger pipe means fewer wake-ups. If it is refused, or this is no pipe, the size stays.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
    Ok(Body::Stream(Box::new(file)))
}

#[cfg(feature = "mongodb")]
fn scan_collection(address: &str, follows: bool, patience: Duration) -> Result<Box<dyn Read + Send>> {
    use super::mongo::{Scan, Server};
    Ok(Box::new(Scan::start(Server::connect(address, patience)?, follows)?))
}

#[cfg(not(feature = "mongodb"))]
fn scan_collection(_: &str, _: bool, _: Duration) -> Result<Box<dyn Read + Send>> {
    Err(super::url::lacks_mongodb())
}

/// Blocks until a live input has shown its first bytes.
pub fn open(
    location: &Location,
    format: Option<Format>,
    encoding: Option<&'static Encoding>,
) -> Result<(Arc<Part>, Body)> {
    let name = location.name();
    if let Location::MongoDb { address, follows, patience } = location {
        return scan_collection(address, *follows, *patience)
            .map(|scan| (Arc::new(Part::new(name, Format::Bson)), Body::Stream(scan)));
    }
    let (fail, refuse) =
        (|error: io::Error| Error::io(&name, &error), |why: String| Error::new(format!("{name}: {why}")));
    let (mut direct, stream): (_, Box<dyn Read + Send>) = match connect(location).map_err(fail)? {
        Body::File(file, range) => {
            (Some(Body::File(file.clone(), range.clone())), Box::new(Positioned(file, range.start)))
        }
        Body::Stream(stream) => (None, stream),
    };
    let is_live = direct.is_none();
    let mut peeked = Peeked::new(stream, is_live).map_err(fail)?;
    if let Some(compression) = Compression::of(&peeked.head) {
        let plain: Box<dyn Read + Send> = match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(peeked.whole())),
            Compression::Zstd => Box::new(zstd::Decoder::new(peeked.whole()).map_err(fail)?),
        };
        (direct, peeked) = (None, Peeked::new(plain, is_live).map_err(fail)?);
    }
    format::refuse_foreign(&peeked.head).map_err(refuse)?;
    let format = format.or(Format::of_file(&name));
    if format.unwrap_or_else(|| format::sniff(&peeked.head)) != Format::Bson {
        let encoding =
            if encoding.is_some() { encoding } else { format::sniff_encoding(&peeked.head).map_err(refuse)? };
        // UTF-8 passes as it is, so that a bad byte rejects its document instead of being replaced.
        if let Some(encoding) = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8) {
            let text = format::Transcoder::new(encoding, peeked.whole());
            (direct, peeked) = (None, Peeked::new(Box::new(text), is_live).map_err(fail)?);
        }
    }
    let part = Part::new(name.clone(), format.unwrap_or_else(|| format::sniff(&peeked.head)));
    Ok((Arc::new(part), direct.unwrap_or_else(|| Body::Stream(peeked.whole()))))
}
