//! A socket as timely's threads see it. They panic when one fails, so a link notes the loss and never returns instead.

use socket2::{SockRef, TcpKeepalive};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

/// A host that acknowledges nothing for this long is gone. A process that dies is noticed at once.
const SILENCE: Duration = Duration::from_secs(15);
const PROBE_INTERVAL: Duration = Duration::from_secs(3);

/// When each direction ended, well or badly.
#[derive(Default)]
pub struct Ends {
    /// All that the peer sent has been handed to timely by then.
    pub reading: OnceLock<Instant>,
    pub writing: OnceLock<Instant>,
}

pub struct Link {
    socket: TcpStream,
    pub ends: Arc<Ends>,
}

impl Link {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        let (options, probes) = (SockRef::from(&socket), TcpKeepalive::new().with_time(PROBE_INTERVAL));
        options.set_tcp_keepalive(&probes.with_interval(PROBE_INTERVAL))?;
        #[cfg(target_os = "linux")]
        options.set_tcp_user_timeout(Some(SILENCE))?;
        socket.set_read_timeout(None)?;
        Ok(Self { socket, ends: Arc::default() })
    }
}

fn or_halt(end: &OnceLock<Instant>, mut transfer: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    loop {
        match transfer() {
            Ok(bytes @ 1..) => return Ok(bytes),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            _ => break,
        }
    }
    end.get_or_init(Instant::now);
    loop {
        std::thread::park();
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        or_halt(&self.ends.reading, || self.socket.read(buffer))
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Timely's goodbye would have the peer wait for the socket's end before it hands on the letters that came with
        // it, and a link never reports that end. No write is partial, so each begins with a header.
        if MessageHeader::try_read(bytes).is_some_and(|header| header.length == 0) || bytes.is_empty() {
            return Ok(bytes.len());
        }
        or_halt(&self.ends.writing, || self.socket.write_all(bytes).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { socket: self.socket.try_clone()?, ends: self.ends.clone() })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // It fails only if the peer has gone first.
        let _ = self.socket.shutdown(how);
        self.ends.writing.get_or_init(Instant::now);
        Ok(())
    }
}
