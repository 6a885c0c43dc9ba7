//! A thread for each input, which opens its files in turn and reads those that can only be read in order.

use super::lanes::{Lanes, Piece};
use super::scan::Block;
use super::stream::Stream;
use crate::connect::{self, Body, Location, Part};
use crate::error::{Error, Result, bail};
use crate::format::Format;
use encoding_rs::Encoding;
use std::io::{ErrorKind, Read};
use std::sync::Arc;

struct Pump {
    lanes: Arc<Lanes>,
    /// Several, if one stream feeds several inputs.
    targets: Vec<usize>,
    format: Option<Format>,
    encoding: Option<&'static Encoding>,
}

/// Starts the pumps, and returns how many inputs read the same bytes, at most.
///
/// They are never joined: one that waits on a quiet pipe cannot be woken, and ends at its next read.
pub fn start(streams: &[Stream], lanes: &Arc<Lanes>) -> Result<usize> {
    let names = |stream: &Stream| stream.locations.iter().map(Location::name).collect::<Vec<_>>();
    let how = |stream: &Stream| (stream.input.options.format, stream.input.options.encoding);
    let mut readers = 1;
    for (lane, stream) in streams.iter().enumerate() {
        let is_handed = stream.locations.iter().any(|location| matches!(location, Location::Reader(..)));
        let is_alike = |other: &usize| *other == lane || (!is_handed && names(&streams[*other]) == names(stream));
        let alike: Vec<usize> = (0..streams.len()).filter(is_alike).collect();
        readers = readers.max(alike.len());
        let targets = if stream.size_bytes.is_none() { alike } else { vec![lane] };
        if targets.iter().any(|&other| how(&streams[other]) != how(stream)) {
            bail!("one stream has one format and encoding; give --format and --encoding for both sides alike");
        }
        if targets[0] == lane {
            let ((format, encoding), locations) = (how(stream), stream.locations.clone());
            let pump = Pump { lanes: lanes.clone(), targets, format, encoding };
            let spawned = std::thread::Builder::new().name("read".into()).spawn(move || pump.run(&locations));
            spawned.map_err(|error| Error::io("cannot start a thread", &error))?;
        }
    }
    Ok(readers)
}

impl Pump {
    fn run(&self, locations: &[Location]) {
        // A caller's reader may panic, and the run must still end.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            locations.iter().try_for_each(|location| self.part(location))
        }));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::new("reading an input failed")));
        let _ = self.send(false, |_| Piece::Last(outcome.clone()));
    }

    /// `piece` is told whether it is asked for the last time.
    fn send(&self, may_merge: bool, mut piece: impl FnMut(bool) -> Piece) -> Result<()> {
        let is_open =
            self.targets.iter().all(|lane| self.lanes.push(*lane, piece(Some(lane) == self.targets.last()), may_merge));
        if is_open { Ok(()) } else { Err(Error::interrupted()) }
    }

    fn part(&self, location: &Location) -> Result<()> {
        match connect::open(location, self.format, self.encoding)? {
            (part, Body::File(file, range)) => {
                self.send(false, |_| Piece::File(part.clone(), range.start, file.clone(), range.clone()))
            }
            (part, Body::Stream(mut stream)) => self.stream(&part, &mut stream, location.size_bytes().is_none()),
        }
    }

    /// A live stream's bytes go on as they come. Any other is cut at fixed offsets, as a file is.
    fn stream(&self, part: &Arc<Part>, stream: &mut dyn Read, is_live: bool) -> Result<()> {
        let (mut buffer, mut offset) = (self.lanes.buffer(), 0);
        loop {
            let (mut length, mut is_last, mut failure) = (0, false, None);
            while !is_last && failure.is_none() && length < buffer.len() && !(is_live && length > 0) {
                match stream.read(&mut buffer[length..]) {
                    Ok(read) => (length, is_last) = (length + read, read == 0),
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => failure = Some(Error::new(format!("{}: {error}", part.name))),
                }
            }
            self.send(is_live, |is_only_copy| {
                let buffer = if is_only_copy && length > buffer.len() / 8 {
                    std::mem::replace(&mut buffer, self.lanes.buffer())
                } else {
                    buffer[..length].to_vec()
                };
                Piece::Block(Block { part: part.clone(), offset, buffer, length, is_last })
            })?;
            offset += length as u64;
            if is_last || failure.is_some() {
                return failure.map_or(Ok(()), Err);
            }
        }
    }
}
