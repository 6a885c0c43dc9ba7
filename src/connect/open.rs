//! Opens one file or stream.

use super::columnar::Columnar;
use super::decode::unwrap;
use super::http::Fetcher;
use super::input::stdin_file;
use super::{Body, Location, Part, ReadSettings, pipe, table};
use crate::error::{Error, Result};
use crate::files::Positioned;
use crate::format::Format;
use std::io::{self, BufRead, Read, Seek};
use std::sync::Arc;

fn connect(location: &Location) -> io::Result<Body> {
    let mut file = match location {
        Location::Stdin => stdin_file()?,
        Location::Path(path) => pipe::open(path)?,
        Location::Broker(_) => {
            return Err(io::Error::other(
                "a broker cannot be sampled; save some of it to a file with `docjoin filter`, and give that file",
            ));
        }
        Location::MongoDb { .. } | Location::Http { .. } | Location::Table(_) | Location::Followed(_) => {
            return Err(io::ErrorKind::Unsupported.into());
        }
        Location::Constant { text, .. } => return Ok(Body::Stream(Box::new(io::Cursor::new(text.clone())))),
        Location::Reader(_, reader) => {
            return reader.take().ok_or(io::Error::other("it has been read already"));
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
    if let Location::Table(table) = location {
        return table::open(table, how).map(|(part, rows)| (part, Body::Stream(rows)));
    }
    if let Location::Http { address, .. } = location {
        let answer = Fetcher::new(address, how, Arc::new(drop))?.fetch()?;
        return answer.open(&name, how).map(|(part, content)| (part, Body::Stream(content)));
    }
    let (direct, stream): (_, Box<dyn Read + Send>) =
        match connect(location).map_err(|error| Error::io(&name, &error))? {
            Body::File(file, range) => {
                (Some(Body::File(file.clone(), range.clone())), Box::new(Positioned(file, range.start)))
            }
            Body::Stream(stream) => (None, stream),
            Body::Columnar(columnar) => return Ok((columnar.part().clone(), Body::Columnar(columnar))),
        };
    if matches!(location, Location::Reader(_, shared) if shared.is_packed) {
        return Ok((Arc::new(Part::new(name, Format::Arrow)), Body::Stream(Box::new(how.cancellation.guard(stream)))));
    }
    let is_live = direct.is_none() && location.size_bytes().is_none();
    let (part, is_plain, stream) = unwrap(&name, stream, is_live, how)?;
    let body = match (direct.filter(|_| is_plain), part.format.is_columnar()) {
        (Some(Body::File(file, range)), true) => Body::Columnar(Columnar::of_file(&part, file, range)?),
        (_, true) => Body::Columnar(Columnar::of_stream(&part, stream)?),
        (direct, false) => direct.unwrap_or(Body::Stream(stream)),
    };
    Ok((part, body))
}

/// The schema of a file of Parquet or Arrow, or of batches. Nothing that can be read only once is touched.
#[cfg(feature = "arrow")]
pub fn arrow_schema(location: &Location, how: &ReadSettings) -> Option<arrow_schema::SchemaRef> {
    if let Location::Reader(_, shared) = location
        && shared.schema.is_some()
    {
        return shared.schema.clone();
    }
    location.is_at_hand().then_some(())?;
    if let (_, Body::Columnar(columnar)) = open(location, how).ok()? { columnar.into_schema() } else { None }
}

/// What tells data in memory from any other, as a file's size and time do.
pub fn memory_hash(location: &Location, how: &ReadSettings) -> Option<u64> {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    let stream = match connect(Some(location).filter(|location| location.is_in_memory())?).ok()? {
        Body::Stream(stream) => stream,
        Body::Columnar(columnar) => columnar.into_packed(how),
        Body::File(..) => return None,
    };
    let mut stream = io::BufReader::new(stream);
    while let Some(bytes) = stream.fill_buf().ok().filter(|bytes| !bytes.is_empty()) {
        let length = bytes.len();
        hasher.update(bytes);
        stream.consume(length);
    }
    Some(hasher.digest())
}
