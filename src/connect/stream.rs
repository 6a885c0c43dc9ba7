//! Cuts a stream of bytes into blocks, in order.

use super::{Block, BlockSender, Part, SourcePosition};
use crate::error::{Error, Result};
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

pub(super) fn skip(stream: &mut dyn Read, bytes: u64) -> io::Result<()> {
    match io::copy(&mut stream.take(bytes), &mut io::sink())? == bytes {
        true => Ok(()),
        false => Err(io::Error::other("it is shorter than at the checkpoint")),
    }
}

/// A live stream's bytes go on as they come. Any other is cut at fixed offsets, as a file is.
/// `position` is told where each block ends, and whether it is the last.
pub(super) fn stream(
    (part, stream): (&Arc<Part>, &mut dyn Read),
    mut offset: u64,
    is_live: bool,
    sender: &dyn BlockSender,
    position: impl Fn(u64, bool) -> SourcePosition,
) -> Result<()> {
    let mut buffer = sender.buffer();
    loop {
        let (mut length, mut is_last, mut failure) = (0, false, None);
        while !is_last && failure.is_none() && length < buffer.len() && !(is_live && length > 0) {
            match stream.read(&mut buffer[length..]) {
                Ok(read) => (length, is_last) = (length + read, read == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => failure = Some(Error::reading(&part.name, error)),
            }
        }
        let position = position(offset + length as u64, is_last);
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
