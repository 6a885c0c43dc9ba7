//! How the processes of a cluster hand each other records and turns. For a lone process, all of it comes straight back.

use crate::connect::Share;
use crate::error::{Error, ErrorKind, Result};
use crate::source::Queues;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ops::Deref;
use std::sync::Arc;

/// What a packet holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Label {
    /// Records that one of dedup's shards is asked about, and which of them were duplicates.
    Questions {
        lane: usize,
        shard: usize,
    },
    Duplicates {
        lane: usize,
    },
    Records {
        side: usize,
        shard: usize,
    },
    Votes {
        shard: usize,
    },
    /// No bytes: the sender's watermark for each side.
    Watermarks([i64; 2]),
}

pub struct Packet {
    /// Where it goes; once it has come, where it came from.
    pub rank: usize,
    /// A shard takes its packets in this order, which is that of the inputs.
    pub order: u64,
    pub label: Label,
    pub bytes: Bytes,
}

pub enum Bytes {
    Own(Vec<u8>),
    /// A part of the buffer that they were received in.
    #[cfg(feature = "cluster")]
    Received(crate::cluster::Body),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            #[cfg(feature = "cluster")]
            Self::Received(body) => body,
        }
    }
}

impl Packet {
    pub fn new(rank: usize, order: u64, label: Label, bytes: Vec<u8>) -> Self {
        Self { rank, order, label, bytes: Bytes::Own(bytes) }
    }
}

/// Whether the run should end.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ending {
    pub is_stopping: bool,
    /// No more input could make a row, as after a `LIMIT`.
    pub is_done: bool,
}

/// Every process must make the same calls to [`Self::swap`] and [`Self::gather`], in the same order. Any call fails
/// once a peer has failed or gone.
pub trait Exchange {
    fn share(&self) -> Share;

    /// Has waits for a peer spent on scanning these.
    fn scan_while_waiting(&mut self, _queues: &Arc<Queues>) {}

    /// Sends each packet to its rank. Returns those that all have sent to this one, in order.
    fn swap(&mut self, packets: Vec<Packet>) -> Result<Vec<Packet>>;

    /// Says something to all, and returns what each has said, by rank. If that `is_last`, a peer may then go.
    fn gather(&mut self, own: Vec<u8>, is_last: bool) -> Result<Vec<Vec<u8>>>;

    /// Says something to all without waiting. Returns the last that each has said so, by rank: nothing if it has not.
    fn post(&mut self, own: Vec<u8>) -> Vec<Vec<u8>> {
        vec![own]
    }

    /// Tells the others what came of this process's turn.
    fn announce_turn(&mut self, _turn: u64, _outcome: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        Ok(())
    }

    /// What came of another process's turn.
    fn await_turn(&mut self, turn: u64) -> Result<Vec<u8>>;

    /// Tells the others this process's view. Returns whether any is stopping, and whether all are done.
    fn poll(&mut self, own: Ending) -> Result<Ending>;

    /// This process has `count` checkpoints on the disk. Returns how many all have, without waiting.
    fn commit(&mut self, count: u64) -> Result<u64>;

    /// Tells the others why, if this process is the cause of the run's end.
    fn fail(&mut self, _error: &Error) {}
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value)
        .map_err(|error| Error::of(ErrorKind::Cluster, format!("a message to a peer cannot be written: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| Error::of(ErrorKind::Cluster, format!("a peer's message cannot be read: {error}")))
}

/// The exchange of a cluster of one.
pub struct Alone;

impl Exchange for Alone {
    fn share(&self) -> Share {
        Share::WHOLE
    }

    fn swap(&mut self, packets: Vec<Packet>) -> Result<Vec<Packet>> {
        Ok(packets)
    }

    fn gather(&mut self, own: Vec<u8>, _: bool) -> Result<Vec<Vec<u8>>> {
        Ok(vec![own])
    }

    fn await_turn(&mut self, turn: u64) -> Result<Vec<u8>> {
        Err(Error::of(ErrorKind::Cluster, format!("turn {turn} is another process's, and there is none")))
    }

    fn poll(&mut self, own: Ending) -> Result<Ending> {
        Ok(own)
    }

    fn commit(&mut self, count: u64) -> Result<u64> {
        Ok(count)
    }
}
