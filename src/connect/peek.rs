//! Reads a stream's first bytes, to tell its format.

use crate::format::{Compression, SAMPLE_BYTES, wants_more_to_sniff};
use std::io::{self, Cursor, Read};

const HEAD_BYTES: usize = 4096;

/// A stream whose first bytes have been read.
pub struct Peeked {
    /// How many blank bytes came before the head, and how many of them were line feeds. A long run is not kept.
    blank: (u64, u64),
    pub head: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

/// Whether these first bytes of a live stream show what it is.
fn tells(head: &[u8]) -> bool {
    match head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start() {
        _ if head.len() >= 10 && Compression::of(head).is_some() => true,
        text if b"<?xml".starts_with(text) => false,
        text if text.starts_with(b"<?xml") => text.contains(&b'>'),
        [b'{' | b'[' | b'<', ..] => {
            head.len() >= 5 || head.ends_with(b"}") || head.ends_with(b"}\n") || head.ends_with(b">")
        }
        _ if head.iter().take(4).any(|&byte| byte < 9) => head.len() >= 10 || head == b"\x05\0\0\0\0",
        text => text.trim_ascii_end().contains(&b'\n') || text.len() >= 64,
    }
}

impl Peeked {
    /// A live stream is asked for no more than it takes to tell what it is, since more may be long in coming. With
    /// `passes_pages`, that is told by what follows any error pages.
    pub fn new(rest: Box<dyn Read + Send>, is_live: bool, passes_pages: bool) -> io::Result<Self> {
        let (mut peeked, mut buffer) = (Self { blank: (0, 0), head: Vec::new(), rest }, [0; HEAD_BYTES]);
        loop {
            peeked.drop_blank_start();
            let head = &peeked.head[..];
            let is_enough = head.trim_ascii_start().len() >= HEAD_BYTES || (is_live && tells(head));
            if is_enough && !(passes_pages && head.len() < SAMPLE_BYTES && wants_more_to_sniff(head)) {
                return Ok(peeked);
            }
            match peeked.rest.read(&mut buffer) {
                Ok(0) => return Ok(Self { rest: Box::new(io::empty()), ..peeked }),
                Ok(length) => peeked.head.extend_from_slice(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Leaves enough of it that a first row keeps its indentation.
    fn drop_blank_start(&mut self) {
        while self.head.get(..2 * HEAD_BYTES).is_some_and(|start| start.iter().all(|byte| b" \t\r\n".contains(byte))) {
            self.blank.0 += HEAD_BYTES as u64;
            self.blank.1 += bytecount::count(&self.head[..HEAD_BYTES], b'\n') as u64;
            self.head.drain(..HEAD_BYTES);
        }
    }

    /// All of the stream. What was dropped comes back with its length and its lines, so that positions hold.
    pub fn whole(self) -> Box<dyn Read + Send> {
        let (bytes, lines) = self.blank;
        let blank = io::repeat(b' ').take(bytes - lines).chain(io::repeat(b'\n').take(lines));
        Box::new(blank.chain(Cursor::new(self.head)).chain(self.rest))
    }
}
