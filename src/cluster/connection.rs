//! A connection to a peer as plain bytes, whether or not it is encrypted.

use super::cipher::{Cipher, is_forgery};
use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Connection {
    pub socket: TcpStream,
    /// `None` if the bytes never leave this machine.
    cipher: Option<Cipher>,
    is_altered: AtomicBool,
}

impl Connection {
    pub fn new(socket: TcpStream, cipher: Option<Cipher>) -> Self {
        Self { socket, cipher, is_altered: false.into() }
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        match &self.cipher {
            Some(cipher) => cipher.send(&self.socket, bytes),
            None => (&self.socket).write_all(bytes),
        }
    }

    /// Whether bytes have come that are not what the peer sent.
    pub fn is_altered(&self) -> bool {
        self.is_altered.load(Ordering::Relaxed)
    }
}

/// Reads what the peer sends.
pub struct Incoming {
    connection: Arc<Connection>,
    socket: BufReader<TcpStream>,
    /// The last record that was decrypted.
    record: Cursor<Vec<u8>>,
}

impl Incoming {
    pub fn new(connection: Arc<Connection>) -> io::Result<Self> {
        Ok(Self { socket: BufReader::new(connection.socket.try_clone()?), connection, record: Cursor::default() })
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Connection { cipher: Some(cipher), is_altered, .. } = &*self.connection else {
            return self.socket.read(buffer);
        };
        if self.record.position() == self.record.get_ref().len() as u64 {
            let note = |error: &io::Error| _ = is_altered.fetch_or(is_forgery(error), Ordering::Relaxed);
            self.record = Cursor::new(cipher.receive(&mut self.socket).inspect_err(note)?);
        }
        self.record.read(buffer)
    }
}
