//! Looks at the start of an input, outside any run.

use crate::connect::{self, Body, Location, Part, read_at};
use crate::document::{Value, Want};
use crate::error::{Error, Result};
use crate::format::{Ending, Fault, Format, Found, Frame, Reading, Receiver, SAMPLE_BYTES, Scanner};
use crate::plan::{InputOptions, JobInput, Source};
use std::io::Read;
use std::sync::Arc;

/// Up to `max_bytes` of a file or stream, decoded, and whether that is all of it.
pub fn read_start(
    location: &Location,
    options: &InputOptions,
    max_bytes: usize,
) -> Result<(Arc<Part>, Vec<u8>, Ending)> {
    let (part, body) = connect::open(location, options.format, options.encoding)?;
    let mut bytes = Vec::new();
    let read = match body {
        Body::File(file, range) => {
            bytes.resize((range.end - range.start).min(max_bytes as u64) as usize, 0);
            read_at(&file, range.start, &mut bytes)
        }
        Body::Stream(stream) => stream.take(max_bytes as u64).read_to_end(&mut bytes).map(drop),
    };
    read.map_err(|error| Error::io(&part.name, &error))?;
    let ending = if bytes.len() < max_bytes { Ending::End } else { Ending::More };
    Ok((part, bytes, ending))
}

/// An input's format and records, in words. A live input is left unread.
pub fn describe_reading(input: &JobInput, source: &Source, locations: &[Location]) -> Result<String> {
    let Some(first) =
        locations.first().filter(|first| first.size_bytes().is_some() && !matches!(first, Location::MongoDb { .. }))
    else {
        return Ok(source
            .named_records(Format::Xml)
            .map_or("found when the first documents come".into(), |records| records.to_string()));
    };
    let (part, bytes, ending) = read_start(first, &input.options, SAMPLE_BYTES)?;
    Ok(format!(
        "{}, {}",
        part.format.name(),
        source.records(part.format, &bytes, ending).unwrap_or_default().in_words()
    ))
}

/// Shows each whole document in `bytes`, and the fields of its envelope.
pub fn scan_whole(reading: &Reading, bytes: &[u8], visit: impl FnMut(Value, Value)) {
    struct Visitor<F>(F);
    impl<F: FnMut(Value, Value)> Receiver for Visitor<F> {
        fn document(&mut self, found: &Found) {
            self.0(found.value, found.parents);
        }

        fn fault(&mut self, _: Fault) {}

        fn note(&mut self, _: String) {}
    }
    let reading =
        Reading { want: Want::WHOLE.clone(), parent_want: Want::WHOLE.clone(), shortcuts: None, ..reading.clone() };
    Scanner::default().scan(&reading, &mut Frame::new(reading.format), bytes, Ending::End, &mut Visitor(visit));
}
