//! A socket as timely's threads see it: one that never fails, since they panic if it does.
//!
//! When a peer is lost, writes go nowhere, and reads give what timely takes for an orderly end. Its threads then
//! return and can be joined, and the mesh learns of the loss from [`Status`].

use super::connection::{Connection, Incoming};
use socket2::{SockRef, TcpKeepalive};
use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use timely::communication::allocator::zero_copy::stream::Stream;

/// A host that acknowledges nothing for this long is gone. A process that dies is noticed at once.
#[cfg(target_os = "linux")]
const SILENCE: Duration = Duration::from_secs(15);
const PROBE_INTERVAL: Duration = Duration::from_secs(3);

/// The timely channel of the mesh's messages. All other frames are timely's own reports of progress.
pub const MESSAGE_CHANNEL: usize = 0;
/// A frame's header is six big-endian numbers. The first is its channel, and the fifth its length.
const HEADER_BYTES: usize = 48;
/// A frame of no length ends the stream.
const LAST_FRAME: [u8; HEADER_BYTES] = [0; HEADER_BYTES];

/// What the mesh shares with the two threads of a link.
pub struct Status {
    pub connection: Arc<Connection>,
    /// When the peer's stream ended, well or badly. All that it sent had been handed to timely by then.
    pub ended: OnceLock<Instant>,
}

impl Status {
    /// Ends any read or write that is waiting.
    pub fn disconnect(&self) {
        // It fails only if the peer has gone first.
        let _ = self.connection.socket.shutdown(Shutdown::Both);
    }
}

pub struct Link {
    frames: Frames<Incoming>,
    pub status: Arc<Status>,
    /// Nothing is sent on it. Its receiver learns when the last link has been dropped.
    in_use: Sender<()>,
}

impl Link {
    pub fn new(connection: Connection, in_use: Sender<()>) -> io::Result<Self> {
        let (options, probes) = (SockRef::from(&connection.socket), TcpKeepalive::new().with_time(PROBE_INTERVAL));
        options.set_tcp_keepalive(&probes.with_interval(PROBE_INTERVAL))?;
        #[cfg(target_os = "linux")]
        options.set_tcp_user_timeout(Some(SILENCE))?;
        connection.socket.set_read_timeout(None)?;
        Self::sharing(Arc::new(Status { connection: connection.into(), ended: OnceLock::new() }), in_use)
    }

    fn sharing(status: Arc<Status>, in_use: Sender<()>) -> io::Result<Self> {
        Ok(Self { frames: Frames::new(Incoming::new(status.connection.clone())?), status, in_use })
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.frames.read(buffer)?;
        if self.frames.has_ended {
            self.status.ended.get_or_init(Instant::now);
        }
        Ok(length)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A connection that cannot be written cannot be read either, so the reading thread reports the loss.
        let _ = self.status.connection.send(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Self::sharing(self.status.clone(), self.in_use.clone())
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.status.connection.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // It fails only if the peer has gone first.
        let _ = self.status.connection.socket.shutdown(how);
        Ok(())
    }
}

/// Gives whole frames and then [`LAST_FRAME`], wherever `source` ends or fails.
///
/// A report of progress is held back until all of it has come. A message can be large, so it goes straight into
/// timely's buffer, and is filled up with zeros if it is cut short. Its last byte tells whether that happened.
struct Frames<R> {
    source: R,
    /// Bytes to give before any more are read.
    ready: VecDeque<u8>,
    /// How much of the present message has not been given.
    message_bytes: usize,
    is_broken: bool,
    has_ended: bool,
}

impl<R: Read> Frames<R> {
    fn new(source: R) -> Self {
        Self { source, ready: VecDeque::new(), message_bytes: 0, is_broken: false, has_ended: false }
    }

    /// `None` if the source has no further frame.
    fn start_frame(&mut self) -> Option<()> {
        let mut header = [0; HEADER_BYTES];
        self.source.read_exact(&mut header).ok()?;
        let field = |number: usize| usize::try_from(u64::from_be_bytes(header.as_chunks().0[number])).ok();
        let (channel, length) = (field(0)?, field(4).filter(|&length| length > 0)?);
        let mut frame = header.to_vec();
        if channel == MESSAGE_CHANNEL {
            self.message_bytes = length;
        } else {
            (&mut self.source).take(length as u64).read_to_end(&mut frame).ok().filter(|&read| read == length)?;
        }
        self.ready = frame.into();
        Some(())
    }

    fn read_message(&mut self, buffer: &mut [u8]) -> usize {
        while !self.is_broken {
            match self.source.read(buffer) {
                Ok(length @ 1..) => return length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => self.is_broken = true,
            }
        }
        buffer.fill(0);
        buffer.len()
    }
}

impl<R: Read> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_between_frames = self.ready.is_empty() && self.message_bytes == 0 && !self.has_ended;
        if is_between_frames && (self.is_broken || self.start_frame().is_none()) {
            (self.ready, self.has_ended) = (LAST_FRAME.into(), true);
        }
        if !self.ready.is_empty() || self.message_bytes == 0 {
            return self.ready.read(buffer);
        }
        let room = self.message_bytes.min(buffer.len());
        let length = self.read_message(&mut buffer[..room]);
        self.message_bytes -= length;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use timely::communication::networking::MessageHeader;

    fn frame(channel: usize, body: &[u8]) -> Vec<u8> {
        let length = body.len();
        let mut bytes = Vec::new();
        let header = MessageHeader { channel, source: 1, target_lower: 2, target_upper: 3, length, seqno: 4 };
        header.write_to(&mut bytes).unwrap();
        [&bytes, body].concat()
    }

    #[test]
    fn a_stream_cut_anywhere_gives_whole_frames_and_an_orderly_end() {
        let (message, progress) = (frame(MESSAGE_CHANNEL, b"message"), frame(7, b"progress"));
        let sent = [&message[..], &progress, &frame(0, b"")].concat();
        for cut in 0..=sent.len() {
            let mut expected = match cut {
                ..HEADER_BYTES => Vec::new(),
                _ if cut < message.len() => [&message[..cut], &vec![0; message.len() - cut]].concat(),
                _ if cut < message.len() + progress.len() => message.clone(),
                _ => [&message[..], &progress].concat(),
            };
            expected.extend(LAST_FRAME);
            let mut given = Vec::new();
            Frames::new(&sent[..cut]).read_to_end(&mut given).unwrap();
            assert_eq!(given, expected, "cut at {cut}");
        }
    }
}
