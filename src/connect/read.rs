//! Reads an input's files and streams in turn, from a position on.

use super::{
    Block, BlockSender, Body, Cancellation, Location, Part, Plain, ReadSettings, SourcePosition, broker, follow, open,
};
use crate::error::{Error, Result};
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

pub fn read(locations: &[Location], how: &ReadSettings, sender: &Arc<dyn BlockSender>) -> Result<()> {
    let run = sender.clone();
    let how = &ReadSettings { cancellation: Cancellation::new(move || run.check()), ..how.clone() };
    let (first, offset) =
        if let SourcePosition::Parts { number, offset } = how.from { (number, offset) } else { (0, 0) };
    locations.iter().enumerate().skip(first).try_for_each(|(number, location)| match location {
        Location::Followed(path) => follow::read(path, how, sender),
        Location::Broker(address) => broker::read(address, how, sender),
        #[cfg(feature = "mongodb")]
        Location::MongoDb { address, .. } if locations.len() == 1 => super::mongo::read(address, how, &**sender),
        _ => part(location, number, if number == first { offset } else { 0 }, how, &**sender),
    })
}

fn part(location: &Location, number: usize, offset: u64, how: &ReadSettings, sender: &dyn BlockSender) -> Result<()> {
    match open(location, how)? {
        (part, Body::File(file, range)) => {
            let unread = range.end.min(range.start + offset)..range.end;
            sender.send_plain(Plain { part, number, file, start: range.start, unread, share: how.share })
        }
        (_, Body::Stream(_)) if !how.share.has(number) => Ok(()),
        (part, Body::Stream(mut stream)) => {
            let is_live = location.size_bytes().is_none();
            skip(&mut stream, offset).map_err(|error| Error::io(&part.name, &error))?;
            let position =
                |_: &[u8], end, is_last| SourcePosition::in_parts(number, if is_live { 0 } else { end }, is_last);
            self::stream((&part, &mut stream), offset, is_live, sender, position)
        }
    }
}

pub(super) fn skip(stream: &mut dyn Read, bytes: u64) -> io::Result<()> {
    match io::copy(&mut stream.take(bytes), &mut io::sink())? == bytes {
        true => Ok(()),
        false => Err(io::Error::other("it is shorter than at the checkpoint")),
    }
}

/// A live stream's bytes go on as they come. Any other is cut at fixed offsets, as a file is.
/// `position` is shown each block's bytes, where they end, and whether they are the last.
pub(super) fn stream(
    (part, stream): (&Arc<Part>, &mut dyn Read),
    mut offset: u64,
    is_live: bool,
    sender: &dyn BlockSender,
    mut position: impl FnMut(&[u8], u64, bool) -> SourcePosition,
) -> Result<()> {
    let mut buffer = sender.buffer();
    loop {
        let (mut length, mut is_last, mut failure) = (0, false, None);
        while !is_last && failure.is_none() && length < buffer.len() && !(is_live && length > 0) {
            match stream.read(&mut buffer[length..]) {
                Ok(read) => (length, is_last) = (length + read, read == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => failure = Some(Error::new(format!("{}: {error}", part.name))),
            }
        }
        let position = position(&buffer[..length], offset + length as u64, is_last);
        let bytes = if length > buffer.len() / 8 {
            std::mem::replace(&mut buffer, sender.buffer())
        } else {
            buffer[..length].to_vec()
        };
        sender.send(Block { part: part.clone(), offset, buffer: bytes, length, is_last, position, messages: None })?;
        offset += length as u64;
        if is_last || failure.is_some() {
            return failure.map_or(Ok(()), Err);
        }
    }
}
