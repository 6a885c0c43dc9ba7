//! Encrypts and authenticates one connection under the cluster's secret, by the Noise protocol.

use sha2::{Digest, Sha256};
use snow::{Builder, HandshakeState, StatelessTransportState};
use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};

/// The secret is mixed in after the key exchange, so that a recording is of no use for guessing it.
const PATTERN: &str = "Noise_NNpsk2_25519_AESGCM_SHA256";
const SECRET_POSITION: u8 = 2;
const TAG_BYTES: usize = 16;
/// Each of the two handshake messages is a public key and a tag.
const HANDSHAKE_BYTES: usize = 32 + TAG_BYTES;
/// Noise's longest message, less its tag.
const MAX_RECORD_BYTES: usize = u16::MAX as usize - TAG_BYTES;
const LENGTH_BYTES: usize = size_of::<u16>();

/// A record is two Noise messages: its length, then its bytes. A plain length that was changed on the way could leave
/// the reader waiting for bytes that never come.
pub struct Cipher {
    noise: StatelessTransportState,
    /// How many messages have gone each way, which is the next one's nonce.
    sent: AtomicU64,
    received: AtomicU64,
}

/// Whether reading failed because the bytes are not what a holder of the secret sent.
pub fn is_forgery(error: &io::Error) -> bool {
    error.kind() == ErrorKind::InvalidData
}

fn failed(error: snow::Error) -> io::Error {
    io::Error::new(if matches!(error, snow::Error::Decrypt) { ErrorKind::InvalidData } else { ErrorKind::Other }, error)
}

fn start(is_caller: bool, secret: &[u8], prologue: &[u8]) -> Result<HandshakeState, snow::Error> {
    let key: [u8; 32] = Sha256::digest(secret).into();
    let builder = Builder::new(PATTERN.parse()?).psk(SECRET_POSITION, &key)?.prologue(prologue)?;
    if is_caller { builder.build_initiator() } else { builder.build_responder() }
}

impl Cipher {
    /// Agrees on keys with the peer. `prologue` is what the two have said in the open, which this authenticates.
    ///
    /// The caller learns here whether the peer has the same secret, and the peer from the first record that it reads.
    pub fn agree(mut socket: impl Read + Write, is_caller: bool, secret: &[u8], prologue: &[u8]) -> io::Result<Self> {
        let (mut noise, mut message) = (start(is_caller, secret, prologue).map_err(failed)?, [0; HANDSHAKE_BYTES]);
        while !noise.is_handshake_finished() {
            if noise.is_my_turn() {
                noise.write_message(&[], &mut message).map_err(failed)?;
                socket.write_all(&message)?;
            } else {
                socket.read_exact(&mut message)?;
                // Sent back, it fails at the peer too, which then knows why the call has ended.
                noise
                    .read_message(&message, &mut [])
                    .inspect_err(|_| _ = socket.write_all(&message))
                    .map_err(failed)?;
            }
        }
        let noise = noise.into_stateless_transport_mode().map_err(failed)?;
        Ok(Self { noise, sent: 0.into(), received: 0.into() })
    }

    fn encrypt(&self, plain: &[u8], message: &mut [u8]) -> io::Result<usize> {
        self.noise.write_message(self.sent.fetch_add(1, Ordering::Relaxed), plain, message).map_err(failed)
    }

    fn decrypt(&self, mut socket: impl Read, plain: &mut [u8]) -> io::Result<usize> {
        let mut message = vec![0; plain.len() + TAG_BYTES];
        socket.read_exact(&mut message)?;
        self.noise.read_message(self.received.fetch_add(1, Ordering::Relaxed), &message, plain).map_err(failed)
    }

    /// Sends `bytes` in as few records as hold them.
    pub fn send(&self, mut socket: impl Write, bytes: &[u8]) -> io::Result<()> {
        let mut record = vec![0; LENGTH_BYTES + bytes.len().min(MAX_RECORD_BYTES) + 2 * TAG_BYTES];
        bytes.chunks(MAX_RECORD_BYTES).try_for_each(|plain| {
            let head_bytes = self.encrypt(&(plain.len() as u16).to_be_bytes(), &mut record)?;
            let body_bytes = self.encrypt(plain, &mut record[head_bytes..])?;
            socket.write_all(&record[..head_bytes + body_bytes])
        })
    }

    /// Reads one record, and no byte past it.
    pub fn receive(&self, mut socket: impl Read) -> io::Result<Vec<u8>> {
        let mut length = [0; LENGTH_BYTES];
        self.decrypt(&mut socket, &mut length)?;
        let mut plain = vec![0; u16::from_be_bytes(length).into()];
        self.decrypt(socket, &mut plain).map(|_| plain)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};

    pub fn sockets() -> [TcpStream; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        [TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0]
    }

    /// The caller's cipher and its peer's.
    pub fn pair() -> [Cipher; 2] {
        let agree = |socket, is_caller| Cipher::agree(socket, is_caller, b"sesame", b"hello").unwrap();
        let [first, second] = sockets();
        let peer = std::thread::spawn(move || agree(second, false));
        [agree(first, true), peer.join().unwrap()]
    }

    fn sent(cipher: &Cipher, bytes: &[u8]) -> Vec<u8> {
        let mut wire = Vec::new();
        cipher.send(&mut wire, bytes).map(|()| wire).unwrap()
    }

    #[test]
    fn any_length_arrives_whole() {
        let [caller, peer] = pair();
        for length in [1, MAX_RECORD_BYTES, MAX_RECORD_BYTES + 1] {
            let bytes: Vec<u8> = (0..length).map(|at| at as u8).collect();
            let mut wire = io::Cursor::new(sent(&caller, &bytes));
            let records = (0..length.div_ceil(MAX_RECORD_BYTES)).flat_map(|_| peer.receive(&mut wire).unwrap());
            assert_eq!(Vec::from_iter(records), bytes);
        }
    }

    #[test]
    fn a_change_to_any_byte_is_noticed_with_no_wait_for_more() {
        let [caller, peer] = pair();
        let wire = sent(&caller, b"document");
        for at in 0..wire.len() {
            let mut changed = wire.clone();
            changed[at] ^= 1;
            assert!(is_forgery(&peer.receive(&changed[..]).unwrap_err()), "byte {at}");
            peer.received.store(0, Ordering::Relaxed);
        }
        assert_eq!(peer.receive(&wire[..]).unwrap(), b"document");
    }

    #[test]
    fn a_record_is_good_only_once_and_for_its_own_reader() {
        let ([caller, peer], [_, stranger]) = (pair(), pair());
        let wire = sent(&caller, b"document");
        assert!(peer.receive(&wire[..]).is_ok());
        assert!([caller, peer, stranger].iter().all(|reader| is_forgery(&reader.receive(&wire[..]).unwrap_err())));
    }
}
