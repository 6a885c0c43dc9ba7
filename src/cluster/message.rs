//! What one process sends another, and its bytes on the wire.

use std::io::Write;
use std::ops::Deref;
use timely::bytes::arc::Bytes;
use timely::communication::Bytesable;

#[derive(Clone)]
pub struct Message<Head> {
    /// The sender's rank.
    pub from: usize,
    pub head: Head,
    pub body: Body,
}

/// A message's bytes. Those from a peer stay in the buffer that the socket was read into, and keep all of it alive.
#[derive(Clone)]
pub enum Body {
    Own(Vec<u8>),
    Received(Bytes),
}

impl Body {
    pub fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Own(bytes) => bytes,
            Self::Received(bytes) => bytes.to_vec(),
        }
    }
}

impl Deref for Body {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Received(bytes) => bytes,
        }
    }
}

/// A message as timely carries it. On the wire it is the header's length, the header, the body and [`WHOLE`].
pub enum Packet {
    Whole {
        header: Vec<u8>,
        body: Body,
    },
    /// Its sender was lost before all of it had come.
    Cut,
}

const LENGTH_BYTES: usize = size_of::<u64>();
/// Not zero, which is what a link fills up a message with when its sender is lost.
const WHOLE: u8 = 1;

impl Bytesable for Packet {
    fn from_bytes(mut bytes: Bytes) -> Self {
        let Some((length, [rest @ .., WHOLE])) = bytes.split_first_chunk() else { return Self::Cut };
        let Some((header, body)) = rest.split_at_checked(u64::from_le_bytes(*length) as usize) else {
            return Self::Cut;
        };
        let (header, body_bytes) = (header.to_vec(), body.len());
        bytes.extract_to(LENGTH_BYTES + header.len());
        Self::Whole { header, body: Body::Received(bytes.extract_to(body_bytes)) }
    }

    fn length_in_bytes(&self) -> usize {
        match self {
            Self::Whole { header, body } => LENGTH_BYTES + header.len() + body.len() + 1,
            Self::Cut => 0,
        }
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        if let Self::Whole { header, body } = self {
            // The writer is a slice with room for `length_in_bytes`.
            let parts = [&(header.len() as u64).to_le_bytes()[..], header, body, &[WHOLE]];
            let _ = parts.into_iter().try_for_each(|part| writer.write_all(part));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use timely::bytes::arc::BytesMut;

    #[test]
    fn a_packet_arrives_whole_or_is_known_to_be_cut() {
        let (packet, mut sent) = (Packet::Whole { header: vec![1, 1], body: Body::Own(vec![1; 5]) }, Vec::new());
        packet.into_bytes(&mut sent);
        assert_eq!(sent.len(), packet.length_in_bytes());
        for cut in 0..=sent.len() {
            let mut received = sent.clone();
            received[cut..].fill(0);
            match Packet::from_bytes(BytesMut::from(received).freeze()) {
                Packet::Whole { header, body } => {
                    assert_eq!((cut, header, &*body), (sent.len(), vec![1, 1], &[1; 5][..]))
                }
                Packet::Cut => assert!(cut < sent.len()),
            }
        }
    }
}
